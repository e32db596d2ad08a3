//! Input past each limit is refused by name, and the deepest input within the limits is not.
//!
//! An unoptimized build takes minutes to scan as much text as a limit admits. So most of a limit is first used up by
//! ballast, which is only copied, and what a test is about has to fill the rest.

use crate::support::{BASE, RECIPEC, Run, Sandbox};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|at| line(at) + "\n").collect()
}

/// Declares `long`, a text of a million bytes, which would be slow to parse as one string.
fn long_text() -> String {
    format!("let short = \"{}\"\nlet long = \"{}\"\n", "x".repeat(1000), r"\(short)".repeat(1000))
}

fn build(sandbox: &Sandbox) -> Run {
    capped(sandbox, "build --stdout")
}

/// Runs a command on `a.recipe` under a cap of 1 GiB on the data that it may allocate.
fn capped(sandbox: &Sandbox, command: &str) -> Run {
    Run::of(
        sandbox
            .command("bash")
            .args(["-c", &format!(r#"ulimit -d 1048576; exec "$0" {command} a.recipe"#), RECIPEC])
            .env("RAYON_NUM_THREADS", "2"),
    )
}

#[test]
fn source_past_a_limit_is_refused() {
    let in_recipe = |body: String| format!("recipe r : base {{\n{body}\n}}");
    let doubling = |seed: &str, twice: fn(usize) -> String| {
        format!("let v0 = {seed}\n{}", lines(64, |at| format!("let v{at} = {}", twice(at - 1))))
    };
    let cases = [
        ("file size", "#".repeat(17 << 20)),
        ("nesting", format!("let a = {}", "[".repeat(100_000))),
        ("nesting", format!("let v0 = 1\n{}", lines(70, |at| format!("let v{at} = [v{}]", at - 1)))),
        ("nesting", in_recipe(format!("flags{} = 1", ".a".repeat(70)))),
        ("parent chain", format!("profile p0 {{}}\n{}", lines(70, |at| format!("profile p{at} : p{} {{}}", at - 1)))),
        ("parent chain", format!("{}profile p71 {{}}", lines(70, |at| format!("profile p{at} : p{} {{}}", at + 1)))),
        ("expression depth", format!("let a = 1{}", " + 1".repeat(300))),
        ("read chain", format!("{}let v301 = 1", lines(300, |at| format!("let v{at} = v{}", at + 1)))),
        ("read chain", in_recipe(format!("batch = 1\n{}", lines(300, |_| "batch = super + 1".into())))),
        ("value text", doubling("\"x\"", |at| format!("\"\\(v{at})\\(v{at})\""))),
        ("value size", doubling("[1]", |at| format!("v{at} + v{at}"))),
        ("value size", doubling("1", |at| format!("[v{at}, v{at}]"))),
        ("value size", "let a = range(0, 9223372036854775807)".into()),
        (
            "computed values",
            format!("let big = range(1, 60000)\n{}", lines(100, |at| format!("let v{at} = big + [{at}]"))),
        ),
        ("computed values", "let big = range(1, 60000)\nfor a in big if a in big {}".into()),
        ("computed values", in_recipe(format!("flags {{ {} x = 1 {}", "a, b { ".repeat(40), "}".repeat(41)))),
        (
            "computed values",
            format!(
                "{}profile all : base{} {{}}\nrecipe r : all {{ for i in range(1, 20000) {{ band \"\\(i)\" {{}} }} }}",
                lines(500, |at| format!("profile p{at} {{}}")),
                (1..=500).map(|at| format!(", p{at}")).collect::<String>()
            ),
        ),
        (
            "computed values",
            in_recipe(
                lines(2000, |at| format!("env.V{at} = 1"))
                    + &lines(2000, |at| format!("when isl == {at} {{ unset env }}")),
            ),
        ),
        (
            "loop",
            in_recipe("conc = range(1, 1000); skip true, \"\"; for i in range(1, 1001) { band \"\\(i)\" {} }".into()),
        ),
        ("computed values", long_text() + "let texts = [long]\nfor a in range(1, 1000) { for t in texts {} }"),
        ("loop", "for a in range(1, 2000) { for b in range(1, 2000) if false {} }".into()),
        ("deployment", "for a in range(1, 400) { for b in range(1, 400) { recipe \"\\(a)-\\(b)\" : base {} } }".into()),
        ("deployment", in_recipe("for a in range(1, 400) { band \"\\(a)\" {}; variant \"\\(a)\" {} }".into())),
        ("integer", "let a = 9223372036854775807 + 1".into()),
        ("integer", "let a = 99999999999999999999".into()),
        ("decimal", "let a = 0.123456789012 * 0.123456789012".into()),
        ("concurrency", in_recipe("conc = 1048577".into())),
        ("length", in_recipe("workload = fixed(2147483649, 1)".into())),
        ("length", in_recipe("workload = 2097153k1k".into())),
        ("node", in_recipe("nodes = 16777217".into())),
        ("band size", in_recipe("conc = range(1, 1025)".into())),
        ("worker", in_recipe("topology = 1p4097d".into())),
        ("worker size", in_recipe("parallel = tp(4097)".into())),
        ("worker size", in_recipe("parallel = tp(4096, pp = 2)".into())),
    ];
    for (limit, source) in cases {
        let run = build(&Sandbox::with_source(&source));
        let start: String = source.chars().take(80).collect();
        assert!(
            run.code == Some(1) && run.stderr.contains(&format!("past the {limit} limit")),
            "{start}: {:.2000}",
            run.stderr
        );
    }
}

/// Each way gives a little over a quarter of the limit, so one that went uncounted would let the run pass.
#[test]
fn jobs_count_however_they_come_about() {
    let workloads = lines(1000, |at| format!("{at}k1k,"));
    let source = format!(
        r#"profile bands : base {{ for i in range(1, 26) {{ band "\(i)" {{}} }} }}
        for i in range(1, 1000) {{ recipe "inherited\(i)" : bands {{}} }}
        recipe workloads : bands {{ workload = [{workloads}] }}
        recipe points : bands {{ conc = range(1, 1000); batch = conc }}
        recipe tested : bands {{ conc = range(1, 1000); batch = conc; skip conc == 1, "" }}"#
    );
    capped(&Sandbox::with_source(&source), "check").exits(1).says("past the deployment limit");
}

/// Without a count of their own, these would fill the memory or run for hours.
#[test]
fn every_step_and_every_copy_counts_as_a_computed_value() {
    let long = "x".repeat(10_000);
    let copies = lines(55, |at| format!("let copy{at} = text"));
    let constants = format!("let big = range(1, 60000)\n{}{copies}", long_text().replace("long", "text"));
    capped(&Sandbox::with_source(&constants), "check").exits(0);
    let in_loops = |body: String| format!("for i in range(1, 999) {{ for j in range(1, 999) {{ {body} }} }}");
    let sections = |inside: String| format!("{}{inside}{}", "a, b { ".repeat(15), " }".repeat(15));
    let in_flags = |inside: String| format!("recipe r : base {{ flags {{ {} }} }}", sections(inside));
    let cases = [
        in_loops(format!("let t = true; let u = {}t", format!("{}t and ", "not ".repeat(100)).repeat(99))),
        in_loops("let u = text".into()),
        in_loops(format!("let t = text; let u = t in [{}]", "\"\",".repeat(60_000))),
        in_loops("let l = [text]; let u = l == l".into()),
        format!("for i in [1] {{\n{}}}", lines(20_000, |at| format!("let v{at} = i"))),
        in_flags(format!("x = [{}]", "conc,".repeat(9999))),
        in_flags(format!("x = [{}]", "unknown,".repeat(9999))),
        in_flags(format!("{long} = 1")),
        format!("let a = {{ {long} {{ {} }} }}", sections("x = 1".into())),
        lines(1000, |at| format!("hardware h{at} {{ reserved-ports = big }}")),
        format!("hardware h {{ reserved-ports = big }}\n{}", lines(1000, |at| format!("hardware h{at} : h {{}}"))),
        lines(1000, |at| format!("let v{at} = mtp(1, acceptance = big)")),
    ];
    for source in cases {
        let run = build(&Sandbox::with_source(&format!("{constants}{source}")));
        assert!(run.stderr.contains("past the computed values limit"), "{source:.80}: {:.2000}", run.stderr);
    }
}

#[test]
fn text_past_its_limit_is_spelt_out_no_further() {
    let source = format!("let big = range(1, 60000)\nlet a = \"{}\\(1 / 0)\"", "\\(big)".repeat(6000));
    build(&Sandbox::with_source(&source)).exits(1).says("past the value text limit").says("divides by zero");
}

#[test]
fn no_nearest_name_is_sought_among_too_many() {
    let source = |count| format!("{}let a = valeu1", lines(count, |at| format!("let value{at} = 1")));
    build(&Sandbox::with_source(&source(1000))).exits(1).says("did you mean `value1`?");
    build(&Sandbox::with_source(&source(20_000))).exits(1).says("a bare word is a name");
}

#[test]
fn a_flood_of_findings_is_counted_and_keeps_its_columns() {
    let sandbox =
        Sandbox::with(&[("a.recipe", &lines(1005, |at| format!("let v{at:04} = \"é\" + 1;")).replace('\n', ""))]);
    let run = sandbox.run(&["check"]).exits(1).says("error[type]: 5 more in a.recipe").says("1005 errors");
    assert_eq!(run.stderr.matches("does not take").count(), 1000);
    let columns: Vec<_> = sandbox.findings(&[]).iter().map(|finding| finding["column"].as_u64().unwrap()).collect();
    assert_eq!(columns, (0..1005).map(|at| 13 + 20 * at).collect::<Vec<_>>());
}

#[test]
fn a_long_chain_of_imports_is_refused() {
    let sandbox = Sandbox::with(&[("a.recipe", "import \"1.recipe\"\n"), ("71.recipe", "")]);
    (1..=70).for_each(|at| sandbox.write(&format!("{at}.recipe"), format!("import \"{}.recipe\"\n", at + 1)));
    build(&sandbox).exits(1).says("past the import chain limit");
}

/// A megabyte in every job of the profile `heavy`, in a place that no rule searches.
fn heavy(recipes: &str) -> Sandbox {
    let profile = "profile heavy : base { topology = agg(2); flags.served-model-name = long }";
    Sandbox::with_source(&format!("{}{profile}\n{recipes}", long_text()))
}

/// Jobs that leave less than 7 MB of the output limit, and then `count` jobs with a text of 30 kB.
fn after_ballast(count: usize, statement: &str) -> Sandbox {
    heavy(&format!(
        r#"for i in range(1, 530) {{ recipe "ballast\(i)" : heavy {{}} }}
        for i in range(1, {count}) {{ recipe "r\(i)" : base {{ batch = i; {statement} = "{}" }} }}"#,
        r"\(short)".repeat(30)
    ))
}

#[test]
fn check_refuses_values_that_no_output_could_hold() {
    let recipes = |count| heavy(&format!("for i in range(1, {count}) {{ recipe \"r\\(i)\" : heavy {{}} }}"));
    capped(&recipes(540), "check").exits(1).says("past the output size limit");
    capped(&recipes(530), "check").exits(0);
    capped(&after_ballast(300, "flags.served-model-name"), "check").exits(1).says("past the output size limit");
}

#[test]
fn small_jobs_count_towards_the_output_with_their_scripts() {
    for (statement, count) in [("flags.served-model-name", 120), ("setup.a", 240)] {
        let sandbox = after_ballast(count, statement);
        capped(&sandbox, "check").exits(0);
        capped(&sandbox, "build").exits(1).says("past the output size limit");
    }
}

#[test]
fn text_that_is_not_written_counts_for_no_output() {
    // A script gives the engine its own path to the model.
    capped(&after_ballast(150, "flags.model-path"), "check").exits(0);

    let sandbox = after_ballast(300, "flags.served-model-name");
    sandbox.write("recipec.toml", "[outputs]\nsrt-slurm = false\n");
    capped(&sandbox, "check").exits(0);
}

#[test]
fn every_text_that_a_job_holds_counts_as_computed() {
    let with = |statement: &str| {
        let ballast = "band ballast { conc = range(1, 62); client.env.LONG = long }";
        let own = format!("band own {{ conc = range(1, 20); {statement} }}");
        let recipe = format!("recipe r : base {{ topology = agg(2); batch = conc\n{ballast}\n{own} }}");
        capped(&Sandbox::with_source(&(long_text() + &recipe)), "check")
    };
    with("").exits(0);
    let statements = [
        r#"model.repo = long; model.path = "p""#,
        r#"image = long; srt.model.container = "c\(conc)""#,
        r#"name = long; srt.name = "n""#,
        "file = long",
        "client.env.LONG = long",
        "inferencex.model-prefix = long",
    ];
    for statement in statements {
        with(statement).exits(1).says("past the computed values limit");
    }
    let band = r#"recipe r : base { conc = range(1, 1000); batch = conc; band "\(long)" { file = "f\(conc)" } }"#;
    capped(&Sandbox::with_source(&(long_text() + band)), "check").exits(1).says("past the computed values limit");
}

#[test]
fn many_long_jobs_within_the_output_limit_build() {
    let recipes = r#"for i in range(1, 2100) { recipe "r\(i)" : long { batch = i } }"#;
    let long = format!("profile long : base {{ env.LONG = \"{}\" }}", "x".repeat(6000));
    let run = build(&Sandbox::with_source(&format!("{long}\n{recipes}"))).exits(0);
    assert_eq!(run.stdout.matches("---\n").count(), 2100);
}

/// If each key were compared with every other, this would take many minutes.
#[test]
fn many_dotted_keys_of_one_flag_are_checked_in_time() {
    let keys = lines(30_000, |at| format!("flags.\"hf-overrides.k{at}\" = 1"));
    let recipe = format!("recipe r : base {{ engine = vllm; image = \"vllm/vllm-openai:nightly\"\n{keys} }}");
    let sandbox = Sandbox::with_source(&recipe);
    Run::of(sandbox.command("bash").args(["-c", r#"ulimit -t 30; exec "$0" check a.recipe"#, RECIPEC])).exits(0);
}

#[test]
fn the_large_jobs_of_one_recipe_count_together() {
    for body in ["for i in range(1, 2000) { band \"\\(i)\" {} }", "conc = range(1, 1024); batch = conc"] {
        build(&heavy(&format!("recipe r : heavy {{ {body} }}"))).exits(1).says("past the computed values limit");
    }
}

#[test]
fn the_deepest_expressions_in_the_longest_chain_still_build() {
    let chain = lines(200, |_| format!("  batch = super{}", " + 1".repeat(250)));
    let sandbox = Sandbox::with(&[("a.recipe", &format!("{BASE}recipe r : base {{\n  batch = 0\n{chain}}}\n"))]);
    build(&sandbox).exits(0).says("max-running-requests: 50000");
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_refused_memory_names_that_limit_and_writes_nothing() {
    let sandbox =
        heavy(r#"for i in range(1, 500) { recipe "r\(i)" : heavy { flags.served-model-name = "\(long)\(i)" } }"#);
    let before = sandbox.read("a.recipe");
    for command in ["build", "bump lmsysorg/sglang:v0.5.17 lmsysorg/sglang:v0.5.18"] {
        let script = format!(r#"ulimit -v 400000; exec "$0" {command} a.recipe"#);
        let run = Run::of(sandbox.command("bash").args(["-c", &script, RECIPEC]).env("RAYON_NUM_THREADS", "2"));
        run.exits(1).says("past the memory limit");
    }
    assert_eq!((sandbox.files(""), sandbox.read("a.recipe")), (vec!["a.recipe".to_owned()], before));
}

#[test]
fn families_that_wait_for_others_hold_little_memory() {
    let long_name = format!("env.{} = 1", "X".repeat(500_000));
    let cases = [
        ("", r#"for i in range(1, 8000) { recipe "r\(i)" : large { skip true, long } }"#),
        (&long_name, r#"recipe r : large { for v in range(1, 700) { variant "v\(v)" { env.Z = v } } }"#),
    ];
    for (statement, recipes) in cases {
        let source = format!("{}profile large : base {{ {statement} }}\n{recipes}", long_text());
        let (sandbox, script) = (Sandbox::with_source(&source), r#"ulimit -d 262144; exec "$0" check a.recipe"#);
        Run::of(sandbox.command("bash").args(["-c", script, RECIPEC]).env("RAYON_NUM_THREADS", "1")).exits(0);
    }
}
