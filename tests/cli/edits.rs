//! `bump`, `mtp` and `check --fix` answer for the whole project under its `recipec.toml`, whichever files are named.

use crate::agreement::{DSR1, errors_named};
use crate::support::Sandbox;

const OLD: &str = "lmsysorg/sglang:v0.5.16";

/// A project whose `named.recipe` is [`DSR1`] and then `named`, and whose `importer.recipe` imports that file.
fn project(settings: &str, named: &str, importer: &str) -> Sandbox {
    Sandbox::with(&[
        ("recipec.toml", settings),
        ("named.recipe", &format!("{DSR1}{named}\n")),
        ("other/importer.recipe", &format!("import \"../named.recipe\"\n{importer}\n")),
    ])
}

/// `bump` may mend or avoid the error, or else it must report it and fail, since it writes its files either way.
#[track_caller]
fn assert_bump_hides_no_error(project: &Sandbox, args: &[&str]) {
    project.run(&["check"]).exits(0);
    let bump = project.run(&[&["bump"], args].concat());
    let check = project.run(&["check"]);
    let left = errors_named(&check);
    if left.is_empty() {
        assert!(matches!(bump.code, Some(0 | 1)), "{bump:?}");
        return;
    }
    assert!(
        bump.code == Some(1) && errors_named(&bump).is_superset(&left),
        "`bump` exits with {:?} and says\n{}{}\nbut `check` now says\n{}",
        bump.code,
        bump.stdout,
        bump.stderr,
        check.stderr
    );
}

/// `mtp` and `--fix` promise not to write an edit that brings an error.
#[track_caller]
fn assert_edit_is_refused(project: &Sandbox, args: &[&str]) {
    let before = project.read("named.recipe");
    let edit = project.run(args);
    assert!(
        edit.code == Some(1) && project.read("named.recipe") == before,
        "`{}` exits with {:?} and says\n{}{}\nand `check` now says\n{}",
        args.join(" "),
        edit.code,
        edit.stdout,
        edit.stderr,
        project.run(&["check"]).stderr
    );
}

#[test]
fn bump_sees_a_master_key_whose_jobs_get_two_images() {
    let entry = r#"inferencex { runner = "b200"; model-prefix = "dsr1"; key = "dsr1-fp8-b200-sglang" }"#;
    let recipes = format!(
        "recipe low : base {{ image = \"{OLD}\"; conc = 4..8; {entry} }}\n\
         recipe high : base {{ image = \"{OLD}\"; conc = 64..128; batch = 128; {entry} }}"
    );
    assert_bump_hides_no_error(&project("", &recipes, ""), &[OLD, "lmsysorg/sglang:v0.5.17", "--key", "low"]);
}

#[test]
fn bump_sees_two_jobs_that_get_one_file() {
    let recipes = r#"recipe now : base { conc = 8; file = "job-\(engine-version)" }
recipe next : now { image = "lmsysorg/sglang:v0.5.17" }"#;
    assert_bump_hides_no_error(&project("", recipes, ""), &[OLD, "lmsysorg/sglang:v0.5.17"]);
}

#[test]
fn bump_sees_a_flag_of_an_importer_that_the_new_release_lacks() {
    let project = project("", "", "recipe r : base { conc = 8; flags.cuda-graph-max-bs = 64 }");
    assert_bump_hides_no_error(&project, &[OLD, "lmsysorg/sglang:v1.0.1", "named.recipe"]);
}

#[test]
fn bump_sees_a_warning_of_an_importer_that_the_project_makes_an_error() {
    let (old, new) = ("lmsysorg/sglang:v0.5.12", "lmsysorg/sglang:v0.5.17");
    let project = project(
        "[rules]\nengine-variable = \"error\"\n",
        &format!("profile older : base {{ image = \"{old}\" }}"),
        "recipe r : older { conc = 8; env.SGLANG_ENABLE_SPEC_V2 = 1 }",
    );
    assert_bump_hides_no_error(&project, &[old, new, "named.recipe"]);
}

const BASELINE: &str = "recipe r : base { conc = 8; batch = 64 }";
const DIVIDING_MTP: &[&str] = &["mtp", "named.recipe", "--batch-divisor", "4"];

/// It inherits the twin of [`BASELINE`], where a quarter of its batch leaves some of the eight ranks no request.
const WIDE: &str = "recipe wide : r { parallel = dep(8); batch = 8 }";

#[test]
fn mtp_sees_the_twin_that_an_importer_inherits() {
    let project = project("", BASELINE, WIDE);
    project.run(&["check"]).exits(0);
    assert_edit_is_refused(&project, DIVIDING_MTP);
}

#[test]
fn mtp_sees_a_warning_of_an_importer_that_the_project_makes_an_error() {
    let project = project("[rules]\nconcurrency-over-cap = \"error\"\n", BASELINE, "recipe busy : r { conc = 128 }");
    project.run(&["check"]).exits(0);
    assert_edit_is_refused(&project, DIVIDING_MTP);
}

#[test]
fn mtp_sees_a_file_that_imports_nothing_and_has_the_twins_outputs() {
    let project = project("", BASELINE, "");
    project.write("neighbour.recipe", format!("{DSR1}recipe r-mtp : base {{ conc = 8; speculative = mtp(1) }}\n"));
    project.run(&["check"]).exits(0);
    assert_edit_is_refused(&project, &["mtp", "named.recipe"]);
}

/// Once the flag is spelt right, it is a cap of 4.
const MISSPELT: &str = "recipe r : base { conc = 8; flags.max-runing-requests = 4 }";
const FIX: &[&str] = &["check", "--fix", "named.recipe"];

#[test]
fn fix_sees_an_error_that_it_would_bring_to_an_importer() {
    assert_edit_is_refused(&project("", MISSPELT, "recipe wide : r { parallel = dep(8) }"), FIX);
}

#[test]
fn fix_sees_a_warning_of_an_importer_that_the_project_makes_an_error() {
    let settings = "[rules]\nconcurrency-over-cap = \"error\"\n";
    assert_edit_is_refused(&project(settings, MISSPELT, "recipe busy : r { conc = 128 }"), FIX);
}

/// Each edit: the named file, an importer that it harms, the rule that says so, and the call.
const HARMFUL_EDITS: &[(&str, &str, &str, &[&str])] = &[
    (
        BASELINE,
        "recipe old : r { flags.cuda-graph-max-bs = 64 }",
        "engine-flag",
        &["bump", OLD, "lmsysorg/sglang:v1.0.1", "named.recipe"],
    ),
    (BASELINE, WIDE, "batch-budget", DIVIDING_MTP),
    (MISSPELT, "recipe wide : r { parallel = dep(8) }", "batch-budget", FIX),
];

#[track_caller]
fn assert_edit_is_made(project: &Sandbox, args: &[&str]) {
    let before = project.read("named.recipe");
    project.run(args).exits(0);
    assert_ne!(project.read("named.recipe"), before, "{args:?}");
}

#[test]
fn an_edit_is_made_if_its_importer_takes_no_harm() {
    for (named, _, _, args) in HARMFUL_EDITS {
        let project = project("", named, "recipe small : r { conc = 4 }");
        assert_edit_is_made(&project, args);
        project.run(&["check"]).exits(0);
    }
}

#[test]
fn an_edit_is_made_if_the_project_excludes_the_importer_or_turns_the_rule_off() {
    for (named, importer, rule, args) in HARMFUL_EDITS {
        for settings in ["exclude = [\"other\"]\n".to_owned(), format!("[rules]\n{rule} = \"off\"\n")] {
            let project = project(&settings, named, importer);
            assert_edit_is_made(&project, args);
            project.run(&["check"]).exits(0);
        }
    }
}

#[test]
fn an_edit_is_made_despite_an_error_that_a_file_which_was_not_named_had_before() {
    for (named, _, _, args) in HARMFUL_EDITS {
        let project = project("", named, "recipe narrow : base { conc = 8; gpus = 4 }");
        project.run(&["check"]).exits(1).says("error[world-size]");
        assert_edit_is_made(&project, args);
    }
}

#[test]
fn without_a_project_an_edit_answers_for_the_importers_below_the_current_folder() {
    let folder = Sandbox::with(&[
        ("lib/named.recipe", DSR1),
        ("lib/middle.recipe", "import \"named.recipe\"\nprofile middle : base { conc = 8 }\n"),
        ("a.recipe", "import \"lib/middle.recipe\"\nrecipe r : middle { flags.cuda-graph-max-bs = 64 }\n"),
    ]);
    folder.run(&["check"]).exits(0);
    folder.run(&["bump", OLD, "lmsysorg/sglang:v1.0.1", "lib/named.recipe"]).exits(1).says("a.recipe:2");
}

#[test]
fn an_error_that_goes_does_not_hide_one_of_its_rule_that_comes() {
    let importer = "recipe early : base { conc = 8; flags.attn-dp-size = 1 }\n\
                    recipe late : base { conc = 8; flags.cuda-graph-max-bs = 64 }";
    let project = project("[rules]\nengine-flag = \"error\"\n", "", importer);
    project.run(&["check"]).exits(1).says("importer.recipe:2").says("1 error");
    project.run(&["bump", OLD, "lmsysorg/sglang:v1.0.1", "named.recipe"]).exits(1).says("importer.recipe:3");
    project.run(&["check"]).exits(1).says("importer.recipe:3").says("1 error");
}

#[test]
fn an_old_error_is_known_again_below_the_lines_that_an_edit_removes() {
    let recipes = "recipe r : base {\n  conc = 8\n  flags.dp-size = 8\n  flags.enable-dp-attention = true\n}\n\
                   recipe narrow : base { conc = 8; gpus = 4 }";
    let project = project("", recipes, "");
    project.run(&["check"]).exits(1).says("error[world-size]");
    project.run(&["bump", OLD, "lmsysorg/sglang:v1.0.1"]).exits(0).says("enable-dp-attention removed");
}

#[test]
fn mtp_writes_the_sound_twins_of_a_call_that_has_a_harmful_one() {
    let project = project("", BASELINE, WIDE);
    project.write("sound.recipe", format!("{DSR1}recipe sound : base {{ conc = 8; batch = 64 }}\n"));
    assert_edit_is_refused(&project, &[DIVIDING_MTP, &["sound.recipe"]].concat());
    assert!(project.read("sound.recipe").contains("variant mtp"));
    project.run(&["check"]).exits(0);
}
