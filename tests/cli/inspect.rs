//! `list`, `show` and `explain`.

mod explain;
mod list;
mod show;

use serde_json::Value;

use crate::support::Sandbox;

/// The tests count its lines.
pub(crate) const SOURCE: &str = r#"let wide = 8
model demo { repo = "org/demo"; precision = fp8 }

profile common {
  model = demo
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8.post1-cu130"
  workload = 8k1k
  parallel = tp(wide)
  memory = 0.82
  env.GREETING = "hello"
  decode, agg { flags.cuda-graph-max-bs = batch }
  srt.dynamo.version = "0.8.0"
}

recipe split : common {
  topology = 2p3d
  conc = [32, 64, 128]
  prefill.batch = 16
  decode.batch = 128
  let shrink = 4
  variant mtp {
    speculative = mtp(2)
    decode.batch = super / shrink
  }
}

recipe single : common {
  topology = agg
  batch = max(8, conc * 2)
  when conc >= 256 { memory = 0.9 }
  skip conc == 128, "it crashes"
  band low { conc = [1, 32]; parallel = tp(4) }
  band high { conc = 64..512; parallel = dep(8) }
}
"#;

pub(crate) const PLAIN: &str = "\
name: demo
model: {path: my-model, container: \"lmsysorg/sglang:v0.5.8.post1-cu130\", precision: fp8}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 1}
backend:
  sglang_config:
    aggregated:
      tp-size: 8
      max-running-requests: 64
      trust-remote-code: true
benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: \"4x64\"}
";

pub(crate) fn overrides() -> String {
    let base: String = PLAIN.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "base:\n{base}\
         override_big:\n  backend:\n    sglang_config:\n      aggregated:\n        max-running-requests: 256\n\
         zip_override_memory:\n  backend:\n    sglang_config:\n      aggregated:\n        \
         mem-fraction-static: [0.7, 0.8]\n"
    )
}

fn sweep() -> String {
    PLAIN.replace("requests: 64", "requests: \"{batch}\"") + "sweep:\n  batch: [32, 128]\n"
}

fn project() -> Sandbox {
    Sandbox::with(&[
        ("src/demo.recipe", SOURCE),
        ("yaml/plain.yaml", PLAIN),
        ("yaml/many.yaml", &overrides()),
        ("yaml/sweep.yaml", &sweep()),
        ("yaml/other.yaml", "services: {web: {image: nginx}}\n"),
    ])
}

/// The JSON output of a command whose arguments are separated by spaces.
#[track_caller]
pub(crate) fn json(sandbox: &Sandbox, command: &str) -> Value {
    let run = sandbox.run(&words(&format!("{command} --format json"))).exits(0);
    assert_eq!(run.stderr, "");
    serde_json::from_str(&run.stdout).unwrap()
}

pub(crate) fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

/// One field of each item of an array.
#[track_caller]
pub(crate) fn each(array: &Value, pointer: &str) -> Value {
    array.as_array().unwrap().iter().map(|item| item.pointer(pointer).cloned().unwrap_or_default()).collect()
}
