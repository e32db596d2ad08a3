//! The recipes of a 2.x tree.

use super::{MASTER, SPLIT, build, built};
use crate::support::{Run, Sandbox, available, corpus};

/// The one recipe of a build.
fn only_recipe(sandbox: &Sandbox) -> (String, String) {
    let [path] = &sandbox.files("build/inferencex/benchmarks")[..] else { panic!("not one recipe") };
    (path.clone(), sandbox.read(&format!("build/inferencex/benchmarks/{path}")))
}

#[test]
fn a_fragment_spells_its_layout_as_the_launcher_reads_it() {
    let body =
        r#"flags { tp-size = 8; dp-size = 8; enable-dp-attention = true; moe-a2a-backend = "deepep" }; conc = 64"#;
    let (path, text) = only_recipe(&built(body, "2"));
    assert_eq!(path, "single_node/srt-slurm-recipes/dsr1/sglang/b200-fp8/8k1k/agg-single-variants.yaml");
    for line in ["tensor-parallel-size: 8", "data-parallel-size: 8", "expert-parallel-size: 8", "CONC: [\"64\"]"] {
        assert!(text.contains(line), "{line}: {text}");
    }
    for written_by_launcher in ["model:", "sa-bench", "isl", "concurrencies", "tp-size"] {
        assert!(!text.contains(written_by_launcher), "{written_by_launcher}: {text}");
    }
}

#[test]
fn points_that_differ_in_shape_get_a_variant_each() {
    let (_, text) = only_recipe(&built("batch = conc", "2"));
    assert!(text.contains("max-running-requests: [4, 8, 16]"), "{text}");
    let (_, text) = only_recipe(&built("when conc > 8 { flags.stream-interval = 5 }", "2"));
    assert_eq!(text.matches("\noverride_c").count(), 3, "{text}");
    assert!(text.split_once("override_c16:").unwrap().1.contains("stream-interval: 5"), "{text}");
}

#[test]
fn a_multi_node_row_names_its_fragment() {
    let sandbox = built(SPLIT, "2");
    assert_eq!(only_recipe(&sandbox).0, "multi_node/srt-slurm-recipes/dsr1/sglang/b200-fp8/8k1k/disagg-single.yaml");
    let master = sandbox.read(MASTER);
    assert!(
        master.contains("srt-recipe-dir: dsr1/sglang/b200-fp8/8k1k\n")
            && master.contains("srt-recipe: disagg-single.yaml\n"),
        "{master}"
    );
    assert!(!master.contains("CONFIG_FILE"));
}

#[test]
fn an_aggregated_multi_node_row_has_a_worker_block_and_its_nodes() {
    let master = built("topology = agg(2); inferencex.require-power = true", "2").read(MASTER);
    assert!(master.contains("      osl: 1024\n      require-power: true\n"), "{master}");
    assert!(master.contains("num-nodes: 2\n        worker:\n          num-worker: 2\n"), "{master}");
    assert!(!master.contains("prefill") && !master.contains("decode"), "{master}");
}

#[test]
fn telemetry_is_switched_on_by_the_row() {
    let body = r#"topology = agg(2); client.env { REQUIRE_POWER = 1; OTHER = 1 }
        srt.telemetry { enabled = true; required = true; dcgm_exporter { container_image = "dcgm"; port = 19401 } }"#;
    let sandbox = built(body, "2");
    let (_, text) = only_recipe(&sandbox);
    assert!(sandbox.read(MASTER).contains("power: true") && text.contains("OTHER") && text.contains("required"));
    assert!(["enabled", "19401", "REQUIRE_POWER"].iter().all(|refused| !text.contains(refused)), "{text}");
    sandbox.run(&["build"]).says("leave out `client.env.REQUIRE_POWER`, `srt.telemetry.dcgm_exporter.port`");
}

#[test]
fn a_single_node_job_that_does_not_draft_is_filed_as_such() {
    let sandbox = built("inferencex.spec-decoding = \"mtp\"", "2");
    assert!(!only_recipe(&sandbox).1.contains("SPEC_DECODING") && !sandbox.read(MASTER).contains("spec-decoding"));
    sandbox.run(&["build"]).says("leave out `inferencex.spec-decoding`");
}

#[test]
fn num_nodes_counts_a_dedicated_node() {
    let master = built("topology = agg(2); srt.frontend.placement.node = \"dedicated\"", "2").read(MASTER);
    assert!(master.contains("num-nodes: 3\n"), "{master}");
}

#[test]
fn tachometer_is_off_on_one_node_unless_source_says_otherwise() {
    let text = |body| only_recipe(&built(body, "2")).1;
    assert!(text("").contains("  observability:\n    enabled: false\n    tachometer:\n      enabled: false\n"));
    assert!(!text("inferencex.tachometer = true").contains("observability"));
    assert!(text("srt.observability.tachometer.enabled = true").contains("tachometer:\n      enabled: true\n"));
    assert!(!text(SPLIT).contains("observability"));
}

#[test]
fn a_pinned_acceptance_is_left_to_the_launcher() {
    let sandbox =
        built("workload = agentic; inferencex.runner = \"cluster:b200\"; speculative = mtp(2, acceptance = 2.3)", "2");
    let (_, text) = only_recipe(&sandbox);
    assert!(text.contains("speculative-algorithm") && !text.contains("SIMULATE"), "{text}");
    assert!(sandbox.read("build/srt-slurm/single.yaml").contains("SGLANG_SIMULATE_ACC_LEN: \"2.3\""));
    sandbox.run(&["build"]).says("`single` leave out `acceptance`, which the launcher sets");

    let (sandbox, run) = build("speculative = mtp(2); env.SGLANG_SIMULATE_ACC_LEN = 2.3", "2");
    run.exits(0).says("warning[golden-acceptance]: a flag or variable pins");
    assert!(only_recipe(&sandbox).1.contains("SGLANG_SIMULATE_ACC_LEN"));
}

#[test]
fn identity_keeps_the_parts_that_the_launcher_fills_in() {
    let (_, text) = only_recipe(&built(&format!("{SPLIT}\nsrt.identity.model.repo = model.repo"), "2"));
    assert!(text.contains("identity:\n  model: {}\n"), "{text}");
}

#[test]
fn a_null_is_not_lost_in_a_zip_group() {
    let (_, text) = only_recipe(&built("flags.stream-interval = null", "2"));
    assert!(text.contains("stream-interval: null") && text.contains("\noverride_c4:"), "{text}");
}

const H200: &str = r#"model dsr1 : deepseek-r1 { repo = "deepseek-ai/DeepSeek-R1-0528"; precision = fp8 }

recipe dsr1-fp8-h200-sglang {
  model = dsr1; hardware = h200; engine = sglang; image = "lmsysorg/sglang:v0.5.12-cu130"
  topology = agg; parallel = tp(8, dp = 1, ep = 1); workload = 8k1k; conc = 4..64
  batch = 256; memory = 0.82
  inferencex { runner = "h200"; model-prefix = "dsr1" }
  env { TORCH_CUDA_ARCH_LIST = "9.0"; PYTHONNOUSERSITE = 1 }
  flags {
    trust-remote-code = true; disable-radix-cache = true; enable-metrics = false; attention-backend = "flashinfer"
    cuda-graph-max-bs = batch; chunked-prefill-size = 32768; max-prefill-tokens = 32768
    stream-interval = 10; decode-log-interval = 1
  }
}
"#;

/// Prints the roles and the client's variables of each variant in a file whose variants differ only in those variables.
const EXPAND: &str = "import json, sys, yaml
file = yaml.safe_load(open(sys.argv[1]))
(group,) = [value for key, value in file.items() if key != 'base']
assert group == {'benchmark': {'env': {'CONC': group['benchmark']['env']['CONC']}}}, group
for conc in group['benchmark']['env']['CONC']:
    sections = map(file['base'].get, ['engine', 'frontend', 'resources', 'roles', 'benchmark'])
    print(json.dumps([conc, *sections], sort_keys=True))
";

#[test]
fn a_real_fragment_is_rebuilt_with_the_same_jobs() {
    let Some(corpus) = corpus().filter(|_| available("python3", &["-c", "import yaml"])) else { return };
    let sandbox = Sandbox::with(&[("h200.recipe", H200)]);
    sandbox.run(&["build"]).exits(0);
    sandbox.run(&["check", "--deny-warnings", "build/inferencex"]).exits(0);
    let jobs = |path: &str| Run::of(sandbox.command("python3").args(["-c", EXPAND, path])).exits(0).stdout;
    let ours = jobs(&format!("build/inferencex/benchmarks/{}", only_recipe(&sandbox).0));
    assert_eq!(ours, jobs(&corpus.path("schema2/inferencex/single-node-fragment.yaml")));
    assert_eq!(ours.lines().count(), 5);
}

#[test]
fn labels_and_client_variables_may_follow_conc_where_the_yaml_does_not() {
    let sandbox = built("client.env.X = conc; when conc > 8 { inferencex.cpu-power = true }", "2");
    let master = sandbox.read(MASTER);
    assert!(
        master.contains("ep: 1, conc-list: [4, 8],") && master.contains("cpu-power: true, conc-list: [16],"),
        "{master}"
    );
    let first = &sandbox.files("build/inferencex/benchmarks")[1];
    assert!(sandbox.read(&format!("build/inferencex/benchmarks/{first}")).contains(r#"X: ["4", "8"]"#));
    assert_eq!(sandbox.files("build/srt-slurm"), ["single.yaml"]);
}
