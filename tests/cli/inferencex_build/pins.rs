//! A result is what its label says: pinned acceptances, routers and KV stores.

use super::{MASTER, build, built, source};
use crate::support::Sandbox;

const PIN: &str =
    "inferencex.runner = \"cluster:b200-dgxc\"; workload = agentic; speculative = mtp(2, acceptance = 2.27); ";
const RAW_PIN: &str = "inferencex.runner = \"cluster:b200-dgxc\"; workload = agentic; speculative = mtp(2); env.SGLANG_SIMULATE_ACC_LEN = 2.27; ";
const TRTLLM: &str = "engine = trtllm; image = \"my-image\"; topology = agg(2); ";
const VLLM: &str = "engine = vllm; image = \"vllm/vllm-openai:v0.27.1\"; ";
const RECIPES: &str = "build/inferencex/benchmarks/multi_node/srt-slurm-recipes";

fn on(fleet: &str) -> String {
    format!("inferencex.runner = \"cluster:{fleet}\"; ")
}

#[test]
fn every_row_of_a_multi_node_key_has_its_pin_in_the_master() {
    let reasons = ["band wide { topology = agg(2) }", "inferencex.multinode = true; band wide { batch = 8 }"];
    for (engine, reason) in [("", reasons[0]), ("", reasons[1]), (VLLM, reasons[0])] {
        let dynamo = "srt.frontend.type = \"dynamo\"";
        let sandbox = built(&format!("{PIN}{engine}{}{dynamo}; band one {{ }}; {reason}", on("b200-nscale")), "1");
        assert_eq!(sandbox.read(MASTER).matches("- SYNTHETIC_ACCEPTANCE_LENGTH=2.27").count(), 2);
        for file in sandbox.files(RECIPES) {
            let text = sandbox.read(&format!("{RECIPES}/{file}"));
            assert!(!text.contains("2.27"), "{text}");
            assert!(!engine.is_empty() || text.contains("\n  aggregated_environment:\n"), "{text}");
        }
        assert!(sandbox.read("build/srt-slurm/single-one.yaml").contains("2.27"));
    }
}

#[test]
fn a_pin_that_would_miss_its_job_or_reach_an_accuracy_job_fails_the_build() {
    let (wide, own_recipe) = ("topology = agg(2); ", "inferencex.eval-config-file = \"recipes/eval.yaml\"");
    let variant = "inferencex.config-file = \"recipes/a.yaml:override_a\"";
    for (body, version, message) in [
        (format!("{PIN}{wide}{}", on("h200-dgxc")), "1", "the launcher of h200-dgxc does not read `SYNTHETIC"),
        (format!("{PIN}{wide}{}", on("b200-dgxc")), "1", "the launcher of b200-dgxc does not read `SYNTHETIC"),
        (format!("{PIN}{}inferencex.multinode = true", on("gb200-nv")), "1", "dynamo-vllm, not sglang"),
        (format!("{PIN}{wide}{}{variant}", on("gb200-nv")), "1", "variables to an override file"),
        (format!("{RAW_PIN}{wide}{}", on("gb200-nv")), "1", "accuracy jobs would run with this pinned"),
        (format!("{RAW_PIN}{wide}{}{own_recipe}", on("gb300-nv")), "1", "only `when not eval`"),
        (format!("{PIN}{TRTLLM}{}", on("b200-dgxc")), "1", "accuracy jobs would run with this pinned"),
        (format!("{PIN}{TRTLLM}{}{own_recipe}", on("gb200-nv")), "1", "does not read `EVAL_CONFIG_FILE`"),
        (RAW_PIN.into(), "1", "the script's accuracy job would run"),
        (format!("{PIN}workload = 8k1k"), "2", "pins the acceptance of agentic jobs only"),
        (format!("{PIN}unset inferencex; workload = 8k1k; srt.benchmark.type = \"gsm8k\""), "1", "`gsm8k` scores them"),
    ] {
        let (sandbox, run) = build(&body, version);
        run.exits(1).says(message);
        assert!(!sandbox.path("build").exists());
        sandbox.run(&["check", "--srt-slurm", version]).exits(1).says(message);
    }
}

#[test]
fn a_pin_that_accuracy_jobs_do_not_get_passes() {
    let own_recipe = "inferencex.eval-config-file = \"recipes/eval.yaml\"";
    let raw = "workload = agentic; speculative = mtp(2); when not eval { env.SGLANG_SIMULATE_ACC_LEN = 2.27 }; ";
    built(&format!("{raw}{}", on("b200-dgxc")), "1");
    built(&format!("{PIN}{TRTLLM}{}hardware = gb300", on("gb300-nv")), "1");
    for body in [format!("{raw}topology = agg(2); "), format!("{PIN}{TRTLLM}")] {
        let sandbox = built(&format!("{body}{}{own_recipe}", on("b200-dgxc")), "1");
        let has_pin = |file: &str| sandbox.read(&format!("{RECIPES}/{file}")).contains(".27");
        assert_eq!([has_pin("single.yaml"), has_pin("eval.yaml")], [true, false]);
    }
}

#[test]
fn the_launchers_of_a_checkout_decide() {
    let body = format!("{PIN}topology = agg(2); {}", on("b200-site"));
    let sandbox = Sandbox::with(&[("a.recipe", &source(&body)), ("tree/configs/nvidia-master.yaml", "")]);
    let launcher = "tree/runners/launch_b200-site.sh";
    let into = ["build", "a.recipe", "--srt-slurm", "1", "--into", "tree"];
    sandbox.write(launcher, "# inject_synthetic_acceptance is not called\nsrtctl apply\n");
    sandbox.run(&into).exits(1).says("the launcher of b200-site does not read");
    sandbox.write(launcher, "inject_synthetic_acceptance \"$CONFIG_PATH\"\n");
    sandbox.run(&into).exits(0);
    assert!(!sandbox.run(&["check", "tree"]).stdout.contains("golden-acceptance"));
    sandbox.write(launcher, "srtctl apply\n");
    sandbox.run(&["check", "tree"]).says("warning[golden-acceptance]: this pin reaches no server");
}

#[test]
fn a_router_or_a_store_that_nothing_starts_is_reported() {
    let router = |name: &str| format!("inferencex.router = {{ name = \"{name}\", version = \"1\" }}; ");
    let store = |name: &str| {
        format!(
            "workload = agentic; hardware.dram-mib = 2000000; inferencex {{ runner = \"cluster:b200-dgxc\"; dram-utilization = 0.5; kv-offload-backend.name = \"{name}\" }}; "
        )
    };
    let connector = format!(
        "{VLLM}flags.kv-transfer-config = {{ kv_connector = \"MooncakeStoreConnector\", kv_role = \"kv_both\" }}; "
    );
    for (body, mend, message) in [
        (
            router("sglang-router"),
            "client.setup.a = 'python3 -m sglang_router.launch_router &'",
            "which nothing starts",
        ),
        (
            router("sglang-router") + "topology = agg(2); ",
            "srt.frontend.type = \"sglang-router\"",
            "frontend is `dynamo`",
        ),
        (store("hicache"), "flags.enable-hierarchical-cache = true", "`hicache`, which no worker uses"),
        (store("hicache") + "topology = agg(2); ", "flags.enable-hierarchical-cache = true", "no worker uses"),
        (store("mooncake") + &connector, "setup.a = 'mooncake_master &'", "`mooncake`, which nothing starts"),
    ] {
        let (sandbox, run) = build(&body, "1");
        run.exits(0).says("warning[master-recipe-mismatch]").says(message);
        if body.contains("agg(2)") {
            sandbox.run(&["check", "build/inferencex"]).says(message);
        }
        let run = build(&format!("{body}{mend}"), "1").1.exits(0);
        assert!(!format!("{}{}", run.stdout, run.stderr).contains("filed under"), "{run:?}");
    }
}
