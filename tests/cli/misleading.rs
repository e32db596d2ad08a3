//! Source that reads as one thing and builds another: dead lines of profiles, sizes in a wrong unit, a literal `$NAME`.

use crate::support::Sandbox;

/// The messages of one rule, which `build` must print too.
#[track_caller]
fn messages(source: &str, rule: &str) -> Vec<String> {
    let sandbox = Sandbox::with_source(source);
    let found = sandbox.findings(&[]).into_iter().filter(|finding| finding["rule"] == rule);
    let messages: Vec<String> = found.map(|finding| finding["message"].as_str().unwrap().to_owned()).collect();
    messages.iter().fold(sandbox.run(&["build"]), |run, message| run.says(message));
    messages
}

#[test]
fn a_line_that_its_own_profile_always_replaces_is_reported() {
    for (body, dead) in [
        ("decode.batch = 64; batch = 256", Some("batch")),
        ("prefill, decode { batch = 4 }; prefill.batch = 8; decode.batch = 16", Some("batch")),
        ("flags.max_running_requests = 4; batch = 8", Some("flags.max_running_requests")),
        ("flags.tp-size = 4; parallel = tp(8)", Some("flags.tp-size")),
        ("env.A = 1; unset env", Some("env.A")),
        ("when isl > 1 { env.A = 1; env.A = 2 }", Some("env.A")),
        ("when isl > 1 { env.A = 1 }; env.A = 2", Some("env.A")),
        ("band b { memory = 0.8; memory = 0.7 }", Some("memory")),
        ("batch = 256; decode.batch = 64", None),
        ("batch = 64; batch = super / 2", None),
        ("env.A = 1; when isl > 1 { env.A = 2 }", None),
        ("when isl > 1 { env.A = 1 } else { env.A = 2 }", None),
        ("agg.batch = 4; context = 1", None),
        ("batch = 4; batch = 8; allow unused-assignment, \"kept for the record\"", None),
    ] {
        let recipe = "recipe r : base, p { topology = 1p1d; workload = 1k1k; conc = 4; context = 4096 }";
        let expected = Vec::from_iter(dead.map(|name| format!("this assignment to `{name}` has no effect")));
        assert_eq!(messages(&format!("profile p {{ {body} }}\n{recipe}"), "unused-assignment"), expected, "{body}");
    }
    assert_eq!(messages("profile unused { decode.batch = 64; batch = 256 }", "unused-assignment").len(), 1);
}

#[test]
fn a_size_in_another_unit_is_reported_with_its_conversion() {
    for (fact, written, converted) in [
        ("hardware.memory", "288", "288 * gib"),
        ("hardware.memory", "143771", "143771 * gib / 1024"),
        ("hardware.dram-mib", "2048", "2048 * 1024"),
        ("hardware.dram-mib", "2199023255552", "2199023255552 / 1048576"),
        ("model.params", "8", "8 * 1000000000"),
        ("model.max-context", "128", "128 * 1024"),
    ] {
        let source = |value: &str| format!("recipe r : base {{ {fact} = {value} }}");
        assert_eq!(messages(&source(written), "fact-unit").len(), 1, "{fact}");
        Sandbox::with_source(&source(written)).run(&["check"]).says(&format!("write `{converted}`"));
        Sandbox::with_source(&source(converted)).run(&["check", "--deny-warnings"]).exits(0);
    }
}

#[test]
fn a_shell_variable_is_reported_where_no_shell_reads_it() {
    for (line, is_literal) in [
        ("client.flags.server-metrics = 'http://localhost:$PORT/metrics'", true),
        ("client.env.URL = 'http://localhost:${PORT}'", true),
        ("env.PATH = '/opt/bin:$PATH'", true),
        ("flags.download-dir = '$HOME/weights'", true),
        ("flags.json-model-override-args = { a = ['$HOME'] }", true),
        ("srt.environment.A = '$SCRATCH'", true),
        ("srt.frontend.env.A = '$SCRATCH'", true),
        ("setup.a = 'export A=$PORT'", false),
        ("model.path = '$MODELS/tiny'", false),
        ("env.LD_PRELOAD = '/usr/$LIB/a.so'; env.PATTERN = '^a$|$ref|US$ 5'", false),
    ] {
        let found = messages(&format!("recipe r : base {{ {line} }}"), "literal-variable");
        assert_eq!(found.len(), usize::from(is_literal), "{line}");
    }
    let sandbox = Sandbox::with_source("recipe r : base { env.A = '$HOME' }");
    sandbox.write(
        "a.yaml",
        sandbox.run(&["build", "--stdout"]).stdout.split_once("name:").map(|it| format!("name:{}", it.1)).unwrap(),
    );
    sandbox.run(&["check", "a.yaml"]).says("no shell expands `$HOME`");
}
