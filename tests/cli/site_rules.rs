//! Rules that a project declares, and the site file that gives them to plain YAML and to masters.

use serde_json::Value;

use crate::support::{BASE, Sandbox, repository};

const MEMORY: &str = r#"rule whole-node-memory {
  summary = "Too little memory"
  when hardware == gb300 { require has(srt.sbatch_directives.mem), "too little memory" }
}
"#;

const JOB: &str = "name: demo
model: {path: dsr1, container: 'lmsysorg/sglang:v0.5.17', precision: fp4}
resources:
  gpu_type: gb300
  gpus_per_node: 4
  prefill_nodes: 1
  prefill_workers: 1
  decode_nodes: 2
  decode_workers: 2
backend:
  decode_environment: {LEVEL: '3', QUIET: 'false'}
  sglang_config:
    prefill:
      tp-size: 4
      max_running_requests: 8
    decode:
      tp-size: 4
      max-running-requests: '64'
      json-model-override-args: '{\"rope\": {\"factor\": 2}}'
dynamo: {version: '1.2.1'}
benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4, 128]}
";

fn with_site(site: &str) -> Sandbox {
    Sandbox::with(&[("recipec.toml", "site = \"site.recipe\"\n"), ("site.recipe", site), ("job.yaml", JOB)])
}

fn places(findings: &[Value]) -> Vec<String> {
    let text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    let place =
        |it: &Value| format!("{} {} {}:{}", text(it, "severity"), text(it, "rule"), text(it, "file"), it["line"]);
    findings.iter().map(place).collect()
}

/// What a rule with this body finds in [`JOB`].
fn found_by(body: &str) -> Vec<String> {
    places(&with_site(&format!("rule r {{\n{body}\n}}\n")).findings(&["job.yaml"]))
}

#[test]
fn a_site_rule_is_an_error_in_yaml_and_in_source() {
    let sandbox = with_site(MEMORY);
    sandbox.write("a.recipe", format!("{BASE}recipe a : base {{\n  hardware = gb300\n}}\nrecipe b : base {{ }}\n"));
    let expected = ["error whole-node-memory a.recipe:4", "error whole-node-memory job.yaml:4"];
    assert_eq!(places(&sandbox.findings(&[])), expected);
    sandbox.run(&["build", "a.recipe"]).exits(1).says("too little memory");
    sandbox.run(&["list", "job.yaml"]).exits(1);
    sandbox.write("job.yaml", format!("{JOB}sbatch_directives: {{mem: '0'}}\n"));
    sandbox.run(&["check", "job.yaml"]).exits(0);
}

#[test]
fn a_site_rule_is_allowed_levelled_explained_and_printed_like_any_other() {
    let sandbox = with_site(MEMORY);
    sandbox.run(&["explain", "whole-node-memory"]).exits(0).says("Too little memory").says("site.recipe:1");
    sandbox.run(&["explain"]).exits(0).says("whole-node-memory");
    sandbox.run(&["check", "--format", "github"]).exits(1).says("whole-node-memory");
    let sarif: Value = serde_json::from_str(&sandbox.run(&["check", "--format", "sarif"]).stdout).unwrap();
    assert_eq!(sarif["runs"][0]["tool"]["driver"]["rules"][0]["shortDescription"]["text"], "too little memory");

    sandbox.write("allowed.yaml", format!("# recipec: allow whole-node-memory\n{JOB}"));
    sandbox.write("a.recipe", format!("{BASE}recipe a : base {{ hardware = gb300; allow whole-node-memory, \"x\" }}"));
    assert_eq!(places(&sandbox.findings(&["allowed.yaml", "a.recipe"])), [""; 0]);

    sandbox.write("recipec.toml", "site = \"site.recipe\"\n[rules]\nwhole-node-memory = \"warning\"\n");
    assert_eq!(places(&sandbox.findings(&["job.yaml"])), ["warning whole-node-memory job.yaml:4"]);
    sandbox.write("recipec.toml", "site = \"site.recipe\"\n[rules]\nwhole-node-memry = \"off\"\n");
    sandbox.run(&["check"]).exits(2).says("did you mean `whole-node-memory`?");
}

#[test]
fn a_finding_points_at_the_value_that_the_condition_read() {
    let cases = [
        (r#"require batch >= 16, "x""#, &[15][..]),
        (r#"require flags.max-running-requests < 8, "x""#, &[15, 18]),
        (r#"decode { require batch * workers > conc, "x" }"#, &[18]),
        (r#"require conc < 100, "x""#, &[21]),
        (r#"require prefill.batch == decode.batch, "x""#, &[15]),
        ("let cap = batch\nrequire decode.cap < 4, \"x\"", &[18]),
        (r#"when env.LEVEL > 2 { require env.QUIET, "x" }"#, &[11]),
        (r#"require flags.json-model-override-args.rope.factor != 2, "x""#, &[19]),
        (r#"require srt.dynamo.source.pypi != "1.2.1", "x""#, &[20]),
        (r#"require starts-with(image, "ours/"), "x""#, &[2]),
        (r#"require topology == agg or workload == 8k1k, "x""#, &[7]),
        (r#"require parallel == dep(4) or speculative != none, "x""#, &[14, 17]),
        (r#"require flags.enable-metrics, "x""#, &[13, 16]),
    ];
    for (body, lines) in cases {
        let expected: Vec<String> = lines.iter().map(|line| format!("error r job.yaml:{line}")).collect();
        assert_eq!(found_by(body), expected, "{body}");
    }
}

#[test]
fn a_default_is_read_and_what_is_unknown_gives_no_finding() {
    for holds in [
        "flags.watchdog-timeout == 300 and not has(flags.watchdog-timeout)",
        "parallel == tp(4) and speculative == none and engine == sglang and model == deepseek-r1",
        r#"since("0.5.17") and not since("0.5.18") and engine-version == "0.5.17""#,
        "model.layers == 61 and hardware.gpus-per-node == 4 and gpus == 4 and precision == fp4",
        "first(env.ABSENT, 2) == 2 and length(env.ABSENT) == 0 and sum([isl, osl]) == 2048",
        "agg.batch > 1000",
        "hardware.dram-mib > 1000000000",
    ] {
        assert_eq!(found_by(&format!("require {holds}, \"x\"")), [""; 0], "{holds}");
    }
    assert_eq!(found_by(r#"require hardware.dram-mib > 1 and isl < 1, "x""#), ["error r job.yaml:21"]);
    assert_eq!(found_by(r#"require srt.health_check.max_attempts > 9, "x""#), ["error r job.yaml:1"]);
    assert_eq!(found_by(r#"when srt.health_check.max_attempts > 9 { require false, "x" }"#), [""; 0]);
}

#[test]
fn the_release_decides_how_sure_a_rule_is() {
    let cases = [
        ("0.5.8..0.5.17", "v0.5.17", Some("error")),
        ("0.5.8..0.5.12", "v0.5.12.post1", Some("error")),
        ("0.5.8..0.5.17", "v0.5.17-patched", Some("warning")),
        ("0.5.8..0.5.17", "v0.5.18", None),
        ("0.5.8..0.5.17", "nightly", Some("warning")),
        ("0.5.8..0.5.12", "nightly", None),
        ("0.5.20..1.0.1", "nightly", Some("warning")),
        ("0.5.20..1.0.1", "v0.5.17", None),
        ("0.5.20..8.0.0", "v9.0.0", Some("warning")),
    ];
    for (releases, tag, expected) in cases {
        let sandbox = with_site(&format!("rule r {{ releases = \"{releases}\"; require isl < 1, \"x\" }}"));
        sandbox.write("job.yaml", JOB.replace("v0.5.17", tag));
        let findings = sandbox.findings(&["job.yaml"]);
        let own = findings.iter().find(|finding| finding["rule"] == "r");
        assert_eq!(own.map(|finding| finding["severity"].as_str().unwrap()), expected, "{releases} on {tag}");
    }
}

#[test]
fn a_faulty_rule_is_an_error_at_its_own_line() {
    let cases = [
        (r#"require btch > 1, "x""#, "unknown-name"),
        (r#"require model.layrs > 1, "x""#, "unknown-name"),
        (r#"require decode.image == "a", "x""#, "unknown-name"),
        (r#"require batch, "x""#, "type"),
        (r#"require 1 + 1, "x""#, "type"),
        (r#"require isl > 1, 5"#, "type"),
        (r#"require image > 3, "x""#, "type"),
        (r#"require isl / (osl - 1024) > 1, "x""#, "type"),
        (r#"require hardware == sglang, "x""#, "type"),
        (r#"level = "fatal"; require isl > 1, "x""#, "type"),
        (r#"releases = "0.6..0.5"; require isl > 1, "x""#, "type"),
        (r#"batch = 4; require isl > 1, "x""#, "declaration"),
        (r#"skip isl > 1, "x""#, "declaration"),
        ("require isl > 1", "syntax"),
    ];
    for (body, rule) in cases {
        assert_eq!(found_by(body), [format!("error {rule} site.recipe:2")], "{body}");
    }
    assert_eq!(found_by(""), ["error declaration site.recipe:1"]);
    assert_eq!(found_by(r#"require not flags.enable-metrcs, "x""#), ["warning engine-flag site.recipe:2"]);
    assert_eq!(found_by(r#"require not has(srt.slurm.time_limt), "x""#), ["warning unknown-key site.recipe:2"]);
    with_site(&MEMORY.repeat(2)).run(&["check"]).exits(1).says("declared twice");
    with_site("rule syntax { require false, \"x\" }").run(&["check"]).exits(1).says("keeps the name");
    Sandbox::with(&[("recipec.toml", "\nsite = \"gone.recipe\"\n")]).run(&["check"]).exits(2).says("recipec.toml:2");
}

#[test]
fn a_long_chain_of_lets_ends_with_a_limit_and_a_wide_one_with_a_result() {
    let chain = |length: usize| {
        let lets: String = (1..length).map(|at| format!("let v{at} = max(v{0}, v{0})\n", at - 1)).collect();
        format!("let v0 = isl\n{lets}require v{} < 1, \"x\"", length - 1)
    };
    assert_eq!(found_by(&chain(200)), ["error r job.yaml:21"]);
    assert!(found_by(&chain(400))[0].starts_with("error limit site.recipe"));
}

#[test]
fn the_examples_of_a_rule_are_tried() {
    let rule = |examples: &str| format!("rule r {{\n  require isl < 5000, \"long\"\n{examples}\n}}\n");
    with_site(&rule("bad { workload = 8k1k }\ngood { workload = 1k1k }")).run(&["check", "site.recipe"]).exits(0);
    for (examples, message) in [
        ("bad { batch = 4 }", "finds nothing in its bad example"),
        ("bad { workload = 8k1k }\ngood { batch = 4 }", "refuses its good example: long"),
        ("bad { workload = eight }", "gives no job: there is nothing named `eight`"),
    ] {
        with_site(&rule(examples)).run(&["check", "site.recipe"]).exits(1).says(message);
    }
}

#[test]
fn a_rule_in_another_file_is_for_that_file_and_its_importers() {
    let recipe = |name: &str| format!("recipe {name} : base {{ hardware = gb300 }}\n");
    let sandbox = Sandbox::with(&[
        ("policy.recipe", &format!("{BASE}{MEMORY}")),
        ("a.recipe", &format!("import \"policy.recipe\"\n{}", recipe("a"))),
        ("b.recipe", &format!("{BASE}{}", recipe("b"))),
        ("job.yaml", JOB),
    ]);
    assert_eq!(places(&sandbox.findings(&[])), ["error whole-node-memory a.recipe:2"]);
    sandbox.run(&["explain", "whole-node-memory"]).exits(0).says("policy.recipe");
}

#[test]
fn the_sites_facts_reach_yaml_by_alias_and_source_by_name() {
    let site = r#"hardware pair { gpus-per-node = 2; memory = 200000000000; aliases = ["Lab"] }
model ours : deepseek-r1 { aliases = ["local"]; path = "/m/ours"; precision = fp4 }
rule only-ours { require model == ours and model == deepseek-r1, "another model" }
"#;
    let sandbox = with_site(site);
    sandbox.write("job.yaml", JOB.replace("gb300", "lab").replace("dsr1", "/data/local/"));
    let run = sandbox.run(&["check", "job.yaml"]).exits(1).says("a pair node has 2 GPUs, not 4");
    assert!(!run.stderr.contains("another model") && !run.stderr.contains("did not run"), "{run:?}");

    sandbox.write("job.yaml", JOB.replace("gb300", "zz9").replace("dsr1", "other"));
    sandbox.run(&["check", "job.yaml"]).says("another model").says("the model `other` and the GPU `zz9`");

    sandbox.write("a.recipe", format!("{BASE}recipe a : base {{ model = ours; parallel = tp(8) }}"));
    sandbox.run(&["build", "--stdout", "a.recipe"]).exits(0).says("/m/ours");
    with_site("hardware a { aliases = [\"x\"] }\nhardware b { aliases = [\"X\"] }").run(&["check"]).says("names two");
}

#[test]
fn imported_source_has_the_findings_of_its_yaml() {
    let facts = "hardware ours : gb300 { aliases = [\"nvl\"] }\nmodel r1 : deepseek-r1 { aliases = [\"local\"] }\n";
    let rule = "rule r { require not (hardware == ours and hardware == gb300 and model == r1), \"known\" }";
    let sandbox = with_site(&format!("{facts}{rule}"));
    let job = JOB.replace("gb300", "nvl").replace("dsr1", "local");
    sandbox.write("yaml/job.yaml", job);
    sandbox.run(&["import", "yaml", "-o", "source"]).exits(0);
    sandbox.run(&["check", "yaml"]).exits(1).says("error[r]: known");
    sandbox.run(&["check", "source"]).exits(1).says("error[r]: known");
    sandbox.write("site.recipe", facts);
    sandbox.run(&["build", "--stdout", "source"]).exits(0).says("gpu_type: nvl");
}

#[test]
fn a_site_rule_runs_on_the_jobs_of_a_master() {
    let master = "a-fp8-h200-sglang:
  image: lmsysorg/sglang:v0.5.17
  model: deepseek-ai/DeepSeek-R1
  model-prefix: a
  runner: h200
  precision: fp8
  framework: sglang
  multinode: false
  srt-recipe-dir: a
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - {tp: 8, conc-list: [4, 64], srt-recipe: a.yaml}
";
    let fragment = "schema: 2
name: a
resources: {gpu_type: h200, gpus_per_node: 8}
engine: sglang
frontend: {type: sglang, enable_multiple_frontends: false}
roles:
  agg:
    nodes: 1
    workers: 1
    gpus: 8
    args:
      tensor-parallel-size: 8
      max-running-requests: 32
";
    let sandbox = Sandbox::with(&[
        ("recipec.toml", "site = \"site.recipe\"\n"),
        ("site.recipe", "rule cap { when model == deepseek-r1 { require batch >= conc, \"below \\(conc)\" } }"),
        ("configs/nvidia-master.yaml", master),
        ("infx/__init__.py", ""),
        ("benchmarks/single_node/srt-slurm-recipes/a/a.yaml", fragment),
    ]);
    let mut findings = sandbox.findings(&[]);
    findings.retain(|finding| finding["rule"] == "cap");
    assert_eq!(places(&findings), ["error cap benchmarks/single_node/srt-slurm-recipes/a/a.yaml:13"]);
    assert_eq!(findings[0]["message"], "below 64");
}

#[test]
fn the_rules_in_the_manual_pass_their_examples() {
    let page = std::fs::read_to_string(repository("docs/site-rules.md")).unwrap();
    let blocks: Vec<&str> = page.split("```recipe\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(blocks.iter().any(|block| block.matches("\n  bad {").count() == 5));
    for block in blocks {
        with_site(block).run(&["check", "--deny-warnings", "site.recipe"]).exits(0);
        with_site(block).run(&["fmt", "--check", "site.recipe"]).exits(0);
    }
}
