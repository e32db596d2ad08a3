//! `recipec check --fix`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::check::{HEALTHY, places};
use crate::support::{self, Sandbox};

#[test]
fn fixes_keep_comments_line_endings_and_encoding() {
    let broken = HEALTHY.replace("\"4x8\"", "4,8   # 并发\n  req_rate: 2.5").replace('\n', "\r\n");
    let repaired = broken.replace("4,8", "\"4x8\"").replace("2.5", "\"2.5\"");
    let wide = |text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<u8>>();
    let sandbox = Sandbox::with(&[("a.yaml", &broken)]);
    sandbox.write("b.yaml", wide(&broken));

    sandbox.run(&["check"]).exits(1).says("fix: write `\"4x8\"`").says("`--fix` can repair 4");
    assert_eq!(sandbox.read("a.yaml"), broken);
    sandbox.run(&["check", "--fix"]).exits(0).says("no findings; fixed 4 findings");
    assert_eq!(sandbox.read("a.yaml"), repaired);
    assert_eq!(fs::read(sandbox.path("b.yaml")).unwrap(), wide(&repaired));
}

#[test]
fn a_value_that_an_alias_a_zip_list_or_a_placeholder_reaches_is_left() {
    let base: String = HEALTHY.lines().map(|line| format!("  {line}\n")).collect();
    let files = [
        ("alias.yaml", format!("{}environment: {{LIST: *list}}\n", HEALTHY.replace("\"4x8\"", "&list \"4,8\""))),
        ("sweep.yaml", format!("{}sweep: {{c: [\"4,8\"]}}\n", HEALTHY.replace("4x8", "{c}"))),
        ("zip.yaml", format!("base:\n{base}zip_override_a:\n  benchmark: {{concurrencies: [\"4,8\", \"16\"]}}\n")),
    ];
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    assert!(!sandbox.run(&["check"]).exits(1).says("3 errors").stderr.contains("--fix"));
    sandbox.run(&["check", "--fix"]).exits(1).says("3 errors");
    files.iter().for_each(|(name, text)| assert_eq!(&sandbox.read(name), text));
}

#[test]
fn a_fix_that_brings_a_new_finding_is_left_and_the_others_are_made() {
    let text = HEALTHY.replace("\"4x8\"", "\"4,8\"\n  req_rate: 2.5").replace("demo", "demo-conc64");
    let sandbox = Sandbox::with(&[("a.yaml", &text)]);
    assert_eq!(places(&sandbox.findings(&["--fix"])), ["a.yaml:12 concurrencies"]);
    assert_eq!(sandbox.read("a.yaml"), text.replace("2.5", "\"2.5\""));
}

#[test]
fn a_dropped_or_swapped_letter_is_fixed_and_a_changed_one_is_left() {
    let job = |engine: &str, image: &str, flags: &str| {
        format!(
            "name: demo\nmodel: {{path: m, container: \"{image}\", precision: fp8}}\n\
             resources: {{gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}}\n\
             backend:\n  type: {engine}\n  {engine}_config:\n    aggregated: {{{flags}}}\n"
        )
    };
    let cases = [
        ("sglang", "nightly", "mem-fraction-statc: 0.8", "mem-fraction-static: 0.8"),
        ("sglang", "nightly", "fp6-gemm-backend: auto", "fp6-gemm-backend: auto"),
        ("sglang", "nightly", "xsa-decode-backend: trtllm", "xsa-decode-backend: trtllm"),
        ("sglang", "v0.5.17", "attention-backend: flashinfre", "attention-backend: \"flashinfer\""),
        ("trtllm", "mine", "cuda_graph_config: {enable_paddng: true}", "cuda_graph_config: {enable_padding: true}"),
        (
            "vllm",
            "v0.27.1",
            "attention-config: '{\"Backend\": \"FLASHINFER\"}'",
            "attention-config: '{\"Backend\": \"FLASHINFER\"}'",
        ),
    ];
    let sandbox = Sandbox::new();
    for (at, (engine, image, written, _)) in cases.iter().enumerate() {
        sandbox.write(&format!("{at}.yaml"), job(engine, image, written));
    }
    assert_eq!(sandbox.findings(&["--fix"]).len(), 3);
    for (at, (engine, image, _, fixed)) in cases.iter().enumerate() {
        assert_eq!(sandbox.read(&format!("{at}.yaml")), job(engine, image, fixed));
    }
}

#[test]
fn a_read_only_file_stops_every_write() {
    let text = HEALTHY.replace("4x8", "4,8");
    let sandbox = Sandbox::with(&[("a.yaml", &text), ("b.yaml", &text)]);
    let mut permissions = fs::metadata(sandbox.path("b.yaml")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("b.yaml"), permissions).unwrap();
    sandbox.run(&["check", "--fix"]).exits(2).says("cannot write b.yaml");
    assert_eq!((sandbox.read("a.yaml"), sandbox.files("").len()), (text, 2));
}

#[test]
fn on_real_recipes_only_reported_lines_change_and_a_second_run_changes_nothing() {
    let Some(corpus) = support::corpus() else { return };
    let sandbox = Sandbox::new();
    for folder in ["srt-slurm/recipes", "inferencex/benchmarks/multi_node/srt-slurm-recipes", "sweeps", "schema2"] {
        sandbox.copy(&corpus.path(folder), &folder.replace('/', "_"));
    }
    let names = sandbox.files("");
    let contents = || names.iter().map(|name| sandbox.read(name)).collect::<Vec<_>>();
    let (old, before) = (contents(), sandbox.findings(&[]));
    let (after, new) = (sandbox.findings(&["--fix"]), contents());

    let identity = |finding: &Value| ["file", "rule", "message"].map(|field| finding[field].to_string());
    let known: BTreeSet<_> = before.iter().map(identity).collect();
    assert!(after.len() < before.len() && after.iter().all(|finding| known.contains(&identity(finding))));
    for ((name, old), new) in names.iter().zip(&old).zip(&new).filter(|((_, old), new)| old != new) {
        let kept: BTreeSet<&str> = new.lines().collect();
        for (line, text) in (1..).zip(old.lines()).filter(|(_, text)| !kept.contains(text)) {
            assert!(before.iter().any(|it| it["file"] == **name && it["line"] == line), "{name}:{line}: {text}");
        }
    }
    sandbox.findings(&["--fix"]);
    assert!(contents() == new);
}

const SOURCE: &str = r#"recipe a {
  model = deepseek-r1
  model.repo = "deepseek-ai/DeepSeek-R1"
  model.precision = fp8
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.12"
  topology = agg
  parallel = tp(8)
  flags.trust-remote-cde = true # needed
}
"#;

#[test]
fn source_is_checked_and_fixed_beside_yaml() {
    let sandbox = Sandbox::with(&[("a.recipe", SOURCE), ("b.yaml", &HEALTHY.replace("4x8", "4,8"))]);
    assert_eq!(places(&sandbox.findings(&[])), ["a.recipe:10 engine-flag", "b.yaml:12 concurrencies"]);
    sandbox.run(&["check", "--fix"]).exits(0).says("checked 2 files (2 jobs): no findings; fixed 2");
    assert_eq!(sandbox.read("a.recipe"), SOURCE.replace("cde", "code"));
}

#[test]
fn one_run_makes_every_harmless_fix_among_many_harmful_ones() {
    let base = "base:
  name: x
  model: {path: dsr1, container: 'lmsysorg/sglang:v0.5.8', precision: fp8}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}
  backend: {sglang_config: {aggregated: {tp-size: 8, max-running-requests: 64}}}
  benchmark: {type: sa-bench, isl: 2048, osl: 1024, concurrencies: '4x8'}
";
    // With its right name, a graph size of 1 draws a warning.
    let variant = |at: usize, key: &str| {
        let size = if at.is_multiple_of(3) { 1 } else { 64 };
        format!("override_v{at}:\n  backend: {{sglang_config: {{aggregated: {{{key}: {size}}}}}}}\n")
    };
    let file = |key: &dyn Fn(usize) -> &'static str| {
        base.to_owned() + &(0..300).map(|at| variant(at, key(at))).collect::<String>()
    };
    let sandbox = Sandbox::with(&[("a.yaml", &file(&|_| "cuda-graph-max-sb"))]);
    let repaired = file(&|at| if at.is_multiple_of(3) { "cuda-graph-max-sb" } else { "cuda-graph-max-bs" });
    sandbox.run(&["check", "--fix"]).says("fixed 200 findings; left 100 findings whose fix would do harm");
    assert_eq!(sandbox.read("a.yaml"), repaired);
    assert!(!sandbox.run(&["check", "--fix"]).stderr.contains("fixed"));
}
