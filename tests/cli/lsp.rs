//! `recipec lsp`, driven through its standard input and output.

mod client;
mod completion;
mod diagnostics;
mod hover;
mod names;
mod neovim;
mod protocol;
mod typing;

/// A profile in a file of its own. Wide characters stand before a name, on its line.
const COMMON: &str = r#"model dsr1 : deepseek-r1 { repo = "deepseek-ai/DeepSeek-R1"; precision = fp8 }
let chunk = 8192

# What every H200 recipe shares.
profile h200-sglang {
  model = dsr1
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8"
  topology = agg
  workload = 1k1k
  let width = 8
  parallel = tp(width)
  env.NOTE = "中文😀"; flags.chunked-prefill-size = chunk
}
"#;

const RECIPE: &str = r#"import "common.recipe"

recipe chat : h200-sglang {
  batch = 64
  band small { conc = [4, 8] }
  band large { conc = 256; topology = agg(2); batch = 256 }
  variant mtp { speculative = mtp(2); batch = super / 2 }
}
"#;

const YAML: &str = r#"name: chat
model: { path: dsr1, container: "lmsysorg/sglang:v0.5.8", precision: fp8 }
resources:
  gpu_type: h200
  gpus_per_node: 8
  agg_nodes: 1
  agg_workers: 1
backend:
  sglang_config:
    aggregated:
      tp-size: 8
      max-running-requests: 64
benchmark: { type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4] }
"#;
