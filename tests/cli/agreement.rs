//! The commands agree with `check`, and a launch script agrees with its YAML.

mod random;
mod scripts;

use std::collections::BTreeSet;

use crate::bad_examples::bad_examples;
use crate::support::{Run, Sandbox, available};

/// A model and a profile `base` with all that a job needs but its concurrencies.
pub(crate) const DSR1: &str = r#"model dsr1 : deepseek-r1 { repo = "deepseek-ai/DeepSeek-R1"; precision = fp8 }
profile base {
  model = dsr1; hardware = b200; engine = sglang; image = "lmsysorg/sglang:v0.5.16"
  topology = agg; parallel = tp(8); workload = 8k1k
}
"#;

/// The rules that a report for people names as errors.
pub(crate) fn errors_named(run: &Run) -> BTreeSet<String> {
    let mut rules = BTreeSet::new();
    for line in run.stderr.lines() {
        if let Some((rule, _)) = line.strip_prefix("error[").and_then(|rest| rest.split_once("]: ")) {
            rules.insert(rule.to_owned());
        }
    }
    rules
}

/// Makes a repository whose one commit is empty, so that any error from `diff HEAD` is about the work tree.
fn commit_nothing(sandbox: &Sandbox) {
    let identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
    for args in [&["init", "-q", "--template="][..], &["commit", "-q", "--no-verify", "--allow-empty", "-m", "empty"]] {
        Run::of(sandbox.command("git").args(identity).args(args)).exits(0);
    }
}

#[test]
fn the_inspecting_commands_have_the_errors_that_check_has_in_each_bad_example() {
    if !available("git", &["--version"]) {
        return;
    }
    let (mut wrong, mut with_errors) = (String::new(), 0);
    for example in bad_examples() {
        // Only `check` takes `--base`.
        if example.needs_base() {
            continue;
        }
        let sandbox = example.sandbox();
        commit_nothing(&sandbox);
        let expected = errors_named(&sandbox.run(&["check", example.path()]));
        with_errors += usize::from(!expected.is_empty());
        for command in [&["list"][..], &["show"], &["explain", "image"], &["diff", "HEAD"]] {
            let run = sandbox.run(&[command, &[example.path()]].concat());
            let named = errors_named(&run);
            let status = i32::from(!expected.is_empty());
            // Unlike `check`, these commands need a job to print, and exit with 2 if there is none or too many.
            if named != expected || ![Some(status), Some(2)].contains(&run.code) {
                wrong += &format!(
                    "{}: `check` has {expected:?}, but `{}` has {named:?} and exits with {:?}: {}\n",
                    example.rule,
                    command[0],
                    run.code,
                    run.stderr.lines().next().unwrap_or_default()
                );
            }
        }
    }
    assert!(with_errors > 40, "only {with_errors} examples have an error");
    assert!(wrong.is_empty(), "\n{wrong}");
}

#[test]
fn list_refuses_two_jobs_with_one_file() {
    let recipe =
        r#"recipe r : base { file = "job"; band low { conc = 4; batch = 8 }; band high { conc = 64; batch = 64 } }"#;
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{DSR1}{recipe}\n"))]);
    sandbox.run(&["check"]).exits(1).says("error[output-path]");
    sandbox.run(&["list"]).exits(1).says("error[output-path]");
}

#[test]
fn show_offers_only_a_fix_that_check_makes() {
    // 8 is listed, and 20 only lies between the listed points.
    for conc in ["8", "20"] {
        let slip = format!("when conc == {conc} {{ flags.mem-fraction-statc = 0.8 }}");
        let source = format!("{DSR1}recipe r : base {{ conc = [8, 64]; batch = conc; {slip} }}\n");
        let sandbox = Sandbox::with(&[("a.recipe", &source)]);
        let shown = sandbox.run(&["show", "--conc", conc]).exits(1).says("error[engine-flag]");
        let is_offered = shown.stderr.contains("--fix");

        sandbox.run(&["check", "--fix"]).exits(0);
        let is_made = sandbox.read("a.recipe") != source;
        assert_eq!(is_offered, is_made, "whether a fix is offered, and made, at conc {conc}:\n{}", shown.stderr);
    }
}
