//! Faults in source: each is reported once, at the user's own line, and hides no other.

use serde_json::Value;

use crate::support::{BASE, Sandbox};

fn rule_and_line(finding: &Value) -> (&str, usize) {
    (finding["rule"].as_str().unwrap(), finding["line"].as_u64().unwrap() as usize - BASE.lines().count())
}

#[test]
fn each_fault_names_its_cause() {
    let cases = [
        ("recipe r : bsae {}", "unknown-name", "did you mean `base`?"),
        ("recipe r : base { bacth = 1 }", "unknown-name", "did you mean `batch`?"),
        ("recipe r : base { hardware = h2000 }", "unknown-name", "`h200`"),
        ("recipe r : base { conc = 4; batch = conc-1 }", "unknown-name", "write `conc - 1`"),
        ("recipe r : base { parallel = tp8 }", "unknown-name", "write `tp(8)`"),
        ("recipe r : base { flags.log-level = info }", "unknown-name", "write \"info\""),
        ("recipe r : base { model.pth = \"x\" }", "unknown-name", "did you mean `path`?"),
        ("recipe r : base { unset band nope }", "unknown-name", "no band `nope`"),
        ("recipe r : base { allow wrld-size, \"x\" }", "unknown-name", "did you mean `world-size`?"),
        ("recipe r : base { parallel = tp(8, dp-atention = true) }", "type", "did you mean `dp-attention`?"),
        ("recipe r : base { parallel = 8 }", "type", "`tp(n)`"),
        ("recipe r : base { engine = \"vllm\" }", "type", "without quotes"),
        ("recipe r : base { batch = 0.5 }", "type", "expected an integer"),
        ("recipe r : base { conc = [0] }", "type", "1 or more"),
        ("recipe r : base { conc = [1, 4..8] }", "type", "join lists"),
        ("recipe r : base { conc = 8..4 }", "type", "never ends"),
        ("recipe r : base { env.A = null }", "type", "`unset`"),
        ("recipe r : base { when 1 { batch = 1 } }", "type", "`true` or `false`"),
        ("recipe r : base { let m = { a = 1 }; env = m }", "type", "is a section"),
        ("recipe r : base { let m = { isl = 1 }; srt.benchmark = m }", "type", "`srt.benchmark` is a section"),
        ("recipe r : base { image = \"\" }", "type", "cannot be empty"),
        ("recipe r : base { model = \"a/b\" }", "type", "repo = \"a/b\""),
        ("recipe r : base { workload = 8K1K }", "unknown-name", "did you mean `8k1k`?"),
        ("recipe r : base { workload = 8k1k }", "benchmark", "set `conc`"),
        ("recipe r : base { unset model.repo }", "missing-setting", "no `model.repo`"),
        ("recipe r : base { topology = 1p1d; decode.batch = 1; env.A = batch }", "unset-value", "not set for prefill"),
        ("recipe r : base { env.A = name }", "unset-value", "default cannot be read"),
        ("recipe r : base { env.A = dram }", "unset-value", "`hardware.dram-mib`"),
        ("recipe r : base { nodes = colocate }", "type", "decode.nodes"),
        ("profile unused { batch = 1 + \"a\" }", "type", "does not take"),
        ("recipe r : base { batch = super }", "unset-value", "nothing earlier"),
        ("recipe r : base { batch = 1; name = \"\\(batch)\" }", "unset-value", "decode.batch"),
        ("recipe r : base { unset topology }", "missing-setting", "no `topology`"),
        ("recipe r : base { batch = context; context = batch }", "cycle", "batch → context → batch"),
        ("recipe r : base { when batch > 1 { batch = 2 } }", "cycle", "needs its own value"),
        ("recipe r : base { batch = 1; conc = agg.batch }", "cycle", "`conc` cannot depend"),
        ("let a = b; let b = a", "cycle", "a → b → a"),
        ("profile p : q {}; profile q : p {}", "cycle", "p → q → p"),
        ("import \"a.recipe\"", "cycle", "leads back"),
        ("import \"gone.recipe\"", "import", "gone.recipe"),
        ("recipe r : base { decode { image = \"x\" } }", "declaration", "not a setting of a role"),
        ("recipe r : base { when true { band b {} } }", "declaration", "band == "),
        ("recipe r : base { let batch = 1 }", "declaration", "already the name"),
        ("recipe r : base { isl = 1 }", "declaration", "fixed(isl, osl)"),
        ("recipe r : base { srt.backend.type = \"vllm\" }", "declaration", "set `engine`"),
        ("for n in [1, 2] { recipe r : base {} }", "declaration", "a name of its own"),
        ("recipe r : base { file = \"../../x\" }", "output-path", "leaves the output folder"),
        ("recipe r : base { file = \"/etc/x\" }", "output-path", "leaves the output folder"),
        ("recipe r : base { file = \"X\" }; recipe s : base { file = \"x\" }", "output-path", "two outputs"),
        ("recipe r : base { conc = 1..4; require conc < 4, \"at most \\(conc - 1)\" }", "require", "at most 3"),
        ("recipe r : base { let shrnk = 4 }", "unused-assignment", "nothing reads it"),
        ("recipe r : base { decode.batch = 4 }", "unused-assignment", "lacks this role"),
        ("recipe r : base { parallel = tp(8); gpus = 4 }", "world-size", "8 GPUs"),
    ];
    let sandbox = Sandbox::new();
    for (at, (source, ..)) in cases.iter().enumerate() {
        sandbox.write(&format!("{at}/a.recipe"), format!("{BASE}{source}\n"));
    }
    let findings = sandbox.findings(&[]);
    for (at, (source, rule, says)) in cases.iter().enumerate() {
        let own: Vec<&Value> = findings.iter().filter(|finding| finding["file"] == format!("{at}/a.recipe")).collect();
        assert_eq!(
            own.iter().map(|finding| rule_and_line(finding)).collect::<Vec<_>>(),
            [(*rule, 1)],
            "{source}: {own:#?}"
        );
        let text = format!("{} {}", own[0]["message"].as_str().unwrap(), own[0]["help"].as_str().unwrap_or_default());
        assert!(text.contains(says), "{source}: {text}");
    }
}

#[test]
fn one_run_reports_every_independent_fault() {
    let sandbox = Sandbox::with_source(
        "recipe a : base {\n  batch: 4\n  memory = nope\n  flags.trust-remot-code = true\n  context = batch\n}\n\
         recipe b : base {\n  batch = \"4\"\n  env.A = 1 / 0\n}",
    );
    let findings = sandbox.findings(&[]);
    let found: Vec<_> = findings.iter().map(rule_and_line).collect();
    assert_eq!(found, [("syntax", 2), ("unknown-name", 3), ("engine-flag", 4), ("type", 8), ("type", 9)]);
}

#[test]
fn a_fault_that_ends_the_job_hides_no_slip_in_its_flags_and_fields() {
    let faults =
        ["workload = 1", "conc = \"x\"", "topology = 5", "model = 1", "parallel = 1", "image = 1", "nodes = 0"];
    let sandbox = Sandbox::new();
    for (at, fault) in faults.iter().enumerate() {
        let source = format!(
            "recipe r{at} : base {{ workload = 1k1k; conc = 4; context = isl + conc\n  {fault}\n  memory = true\n  \
             flags.trust-remot-code = true\n  srt.slurm.time_limt = \"1:00:00\"\n}}"
        );
        sandbox.write(&format!("{at}.recipe"), format!("{BASE}{source}\n"));
    }
    let findings = sandbox.findings(&[]);
    for (at, fault) in faults.iter().enumerate() {
        let own = findings.iter().filter(|finding| finding["file"] == format!("{at}.recipe"));
        let found: Vec<_> = own.map(rule_and_line).collect();
        assert_eq!(found, [("type", 2), ("type", 3), ("engine-flag", 4), ("unknown-key", 5)], "{fault}");
    }
}

#[test]
fn a_fault_in_one_section_of_srt_hides_none_in_another() {
    let sandbox = Sandbox::with_source(
        "recipe a : base {\n  srt.slurm.time_limit = nope\n  srt.frontend.enable_multiple_frontends = [1]\n}",
    );
    let findings = sandbox.findings(&[]);
    assert_eq!(findings.iter().map(rule_and_line).collect::<Vec<_>>(), [("unknown-name", 2), ("wrong-type", 3)]);
}

#[test]
fn thousands_of_repeats_are_merged_without_losing_a_job() {
    let sandbox = Sandbox::with_source(
        "profile p : base { require false, \"one\"; require false, \"two\"; conc = range(1, 50) }\n\
         for i in range(1, 200) { recipe \"r\\(i)\" : p {} }",
    );
    let expected: Vec<String> =
        (1..=200).flat_map(|i| (1..=50).map(move |conc| format!("r{i} (conc {conc})"))).collect();
    let findings = sandbox.findings(&[]);
    assert_eq!(findings.len(), 2);
    assert!(findings.iter().all(|finding| finding["jobs"] == serde_json::json!(expected)));
}

#[test]
fn a_fault_in_shared_source_is_reported_once_with_its_jobs() {
    let sandbox = Sandbox::with_source(
        "profile p : base { memory = 1.5 }\nrecipe a : p { band x {}; variant v {} }\nrecipe b : p {}",
    );
    let findings = sandbox.findings(&[]);
    assert_eq!(findings.len(), 1);
    assert_eq!(findings[0]["jobs"], serde_json::json!(["a (band x)", "a (band x, variant v)", "b"]));
}

#[test]
fn allow_silences_a_rule_only_where_its_body_applies() {
    let sandbox = Sandbox::with_source(
        "recipe r : base {\n  parallel = tp(8); gpus = 4\n  band a { allow world-size, \"a test\" }\n  band b {}\n}",
    );
    assert_eq!(sandbox.findings(&[])[0]["jobs"], serde_json::json!(["r (band b)"]));
}

#[test]
fn a_profile_may_read_a_name_that_its_users_define() {
    let sandbox = Sandbox::with_source("profile sized : base { batch = size }");
    assert_eq!(sandbox.findings(&["a.recipe"])[0]["severity"], "warning");
    sandbox.write("b.recipe", "import \"a.recipe\"\nrecipe b : sized { let size = 4 }\n");
    assert_eq!(sandbox.findings(&[]), [] as [Value; 0]);
}

#[test]
fn a_name_from_an_import_of_an_import_is_pointed_out() {
    let sandbox = Sandbox::with_source("let size = 4");
    sandbox.write("b.recipe", "import \"a.recipe\"\n");
    sandbox.write("c.recipe", "import \"b.recipe\"\nrecipe r : base { batch = size }\n");
    let findings = sandbox.findings(&["c.recipe"]);
    assert_eq!(findings.iter().map(|it| &it["related"][0]["line"]).collect::<Vec<_>>(), [2, 3]);
    assert!(findings.iter().all(|it| it["help"].as_str().unwrap().contains("not passed on")));
}

#[test]
fn a_fix_is_spelt_as_source() {
    let sandbox = Sandbox::with_source("recipe r : base { flags.trust-remot-code = true }");
    sandbox.run(&["check", "--fix"]).exits(0);
    assert!(sandbox.read("a.recipe").contains("flags.trust-remote-code = true"));
}
