//! Input past each limit is refused by name, and the deepest input within the limits is not.

use crate::support::{BASE, RECIPEC, Run, Sandbox};

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|at| line(at) + "\n").collect()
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
            in_recipe(lines(2000, |at| format!("env.V{at} = 1")) + &lines(2000, |at| format!("when isl == {at} {{ unset env }}"))),
        ),
        ("loop", in_recipe("conc = range(1, 1000); skip true, \"\"; for i in range(1, 1001) { band \"\\(i)\" {} }".into())),
        (
            "deployment",
            "profile p : base { for a in range(1, 400) { band \"\\(a)\" {} } }\nfor a in range(1, 400) { recipe \"\\(a)\" : p {} }".into(),
        ),
        ("loop", "for a in range(1, 2000) { for b in range(1, 2000) if false {} }".into()),
        ("deployment", "for a in range(1, 400) { for b in range(1, 400) { recipe \"\\(a)-\\(b)\" : base {} } }".into()),
        ("deployment", in_recipe("for a in range(1, 400) { band \"\\(a)\" {}; variant \"\\(a)\" {} }".into())),
        ("deployment", in_recipe("conc = range(1, 1000); batch = conc; for a in range(1, 101) { band \"\\(a)\" {} }".into())),
        ("integer", "let a = 9223372036854775807 + 1".into()),
        ("integer", "let a = 99999999999999999999".into()),
        ("decimal", "let a = 0.123456789012 * 0.123456789012".into()),
        ("concurrency", in_recipe("conc = 1048577".into())),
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

#[test]
fn a_long_chain_of_imports_is_refused() {
    let sandbox = Sandbox::with(&[("a.recipe", "import \"1.recipe\"\n"), ("71.recipe", "")]);
    (1..=70).for_each(|at| sandbox.write(&format!("{at}.recipe"), format!("import \"{}.recipe\"\n", at + 1)));
    build(&sandbox).exits(1).says("past the import chain limit");
}

/// A megabyte in every job, in a place that no rule searches.
fn heavy(recipes: &str) -> Sandbox {
    let text = "x".repeat(1_000_000);
    Sandbox::with_source(&format!("profile heavy : base {{ flags.served-model-name = \"{text}\" }}\n{recipes}"))
}

#[test]
fn too_much_output_is_refused_before_any_is_spelt_out() {
    let recipes = |count| heavy(&format!("for i in range(1, {count}) {{ recipe \"r\\(i)\" : heavy {{}} }}"));
    capped(&recipes(540), "check").exits(1).says("past the output size limit");
    capped(&recipes(530), "check").exits(0);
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
