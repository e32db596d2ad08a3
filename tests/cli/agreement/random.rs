//! Random sources that build, in which flags and variables depend on `conc` in many ways.
#![cfg(unix)]

use fastrand::Rng;

pub(super) struct Engine {
    name: &'static str,
    image: &'static str,
    /// Real flags of the engine. `@` stands for a positive integer.
    flags: &'static [&'static str],
}

const ENGINES: &[Engine] = &[
    Engine {
        name: "sglang",
        image: "lmsysorg/sglang:v0.5.17",
        flags: &[
            "flags.stream-interval = @",
            "flags.scheduler_recv_interval = @",
            "flags.cuda-graph-bs-decode = [1, 1 + @]",
            "flags.disable-radix-cache = @ % 2 == 0",
            "flags.model-loader-extra-config { num_threads = @; enable_multithread_load = true }",
            r#"flags.served-model-name = "tiny \(@)""#,
        ],
    },
    Engine {
        name: "vllm",
        image: "vllm/vllm-openai:v0.27.1",
        flags: &[
            "flags.stream-interval = @",
            "flags.max_num_batched_tokens = 16384 + @",
            "flags.enable-prefix-caching = @ % 2 == 0",
            r#"flags.compilation-config { cudagraph_mode = "FULL_DECODE_ONLY"; cudagraph_capture_sizes = [1, 1 + @] }"#,
        ],
    },
    Engine {
        name: "trtllm",
        image: "nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc21",
        flags: &[
            "flags.stream_interval = @",
            "flags.max_num_tokens = 16384 + @",
            "flags.cuda_graph_config { enable_padding = true; batch_sizes = [1, 1 + @] }",
            "flags.kv_cache_config.enable_block_reuse = @ % 2 == 0",
            "flags.trust_remote_code = true",
        ],
    },
];

/// Statements for any engine. `@` stands for a positive integer, and `?` for a condition.
const SETTINGS: &[&str] = &[
    "batch = 8 * @",
    "context = isl + osl + @",
    "memory = if ? then 0.80 else 0.9",
    "parallel = tp(if ? then 4 else 8)",
    "parallel = if ? then dep(8) else tep(4)",
    "speculative = mtp(1 + @ % 3)",
    "speculative = if ? then mtp(2, acceptance = 2.5) else none",
    "env.NUMBER = @",
    r#"env.TEXT = "it's \(@) of $ALL in \(band)""#,
    r#"env.JSON = "{{\"size\": \(@)}}""#,
    "env.SWITCH = ?",
    "unset env.SHARED",
];

/// Variables that reach the workers through a field of `srt`, and not through `env`.
#[derive(Clone, Copy)]
pub(super) enum Extra {
    Nothing,
    StoreVariables,
    JobVariables,
}

impl Extra {
    pub(super) fn engines(self) -> &'static [Engine] {
        match self {
            // TensorRT-LLM has no Mooncake store.
            Self::StoreVariables => &ENGINES[..2],
            Self::Nothing | Self::JobVariables => ENGINES,
        }
    }

    fn statements(self) -> String {
        let section = match self {
            Self::Nothing => return String::new(),
            Self::StoreVariables => "srt.backend.mooncake_kv_store.env",
            Self::JobVariables => "srt.environment",
        };
        // `env` sets SHARED too, so that the wrong one of the two would show.
        format!(
            "  {section}.SIZE = @\n  {section}.KIND = if ? then \"big\" else \"small\"\n  \
             when ? {{ {section}.SHARED = \"outer\" }}\n"
        )
    }
}

/// An integer of at least 1.
fn integer(random: &mut Rng) -> String {
    let number = random.u32(2..40);
    match random.u8(..8) {
        0 => number.to_string(),
        1 => "conc".into(),
        2 => format!("(conc * {number} / 2)"),
        3 => format!("max(1, conc - {number})"),
        4 => format!("min({number}, {})", integer(random)),
        5 => format!("round-up({}, {number})", integer(random)),
        6 => format!("(1 + conc % {number})"),
        _ => format!("(if {} then {number} else {})", condition(random), integer(random)),
    }
}

fn condition(random: &mut Rng) -> String {
    // Listed points are mostly powers of two, so these bounds fall on them as well as between them.
    let bound = random.choice([4, 8, 12, 16, 24, 32, 48]).unwrap();
    match random.u8(..6) {
        0 => format!("conc > {bound}"),
        1 => format!("conc <= {bound}"),
        2 => format!("conc == {bound}"),
        3 => format!("conc in [{bound}, 64]"),
        4 => format!("(conc * 2 >= {bound} and conc != 32)"),
        _ => format!("(isl == 1024 or conc < {bound})"),
    }
}

fn fill(random: &mut Rng, template: &str) -> String {
    let mut text = String::new();
    for character in template.chars() {
        match character {
            '@' => text += &integer(random),
            '?' => text += &condition(random),
            other => text.push(other),
        }
    }
    text
}

fn statements(random: &mut Rng, engine: &Engine, count: usize) -> String {
    let mut text = String::new();
    for _ in 0..count {
        let choices = if random.bool() { SETTINGS } else { engine.flags };
        let statement = random.choice(choices).unwrap();
        if random.u8(..3) == 0 {
            text += &format!("  when ? {{ {statement} }}\n");
        } else {
            text += &format!("  {statement}\n");
        }
    }
    text
}

/// The engines take turns, and every fourth recipe has a band that is too large for the script to start itself.
pub(super) fn source(extra: Extra, seed: u64, recipes: usize) -> String {
    let random = &mut Rng::with_seed(seed);
    let mut source = String::from("model tiny { repo = \"example/tiny\"; precision = fp8 }\n");
    for (at, engine) in extra.engines().iter().cycle().take(recipes).enumerate() {
        let Engine { name, image, .. } = engine;
        let workload = random.choice(["8k1k", "fixed(1000, 500)", "[1k1k, 8k1k]"]).unwrap();
        let mut body = format!("  model = tiny; hardware = h200; engine = {name}; image = \"{image}\"\n");
        body += &format!("  topology = agg; parallel = tp(8); workload = {workload}; env.SHARED = \"own\"\n");
        body += &statements(random, engine, 5);
        body += &extra.statements();
        if random.u8(..3) == 0 {
            body += &format!("  skip conc == {}, \"it hangs\"\n", random.choice([8, 16]).unwrap());
        }
        let low = random.choice(["4..32", "[2, 12, 16, 50]", "range(8, 32, 12)"]).unwrap();
        body += &format!("  band low {{ conc = {low}\n{}  }}\n", statements(random, engine, 1));
        if random.bool() {
            body += &format!("  band high {{ conc = [32, 64]\n{}  }}\n", statements(random, engine, 2));
        }
        if at % 4 == 0 {
            body += "  band wide { conc = [4, 24, 64]; topology = agg(2) }\n";
        }
        if random.u8(..3) == 0 {
            body += &format!("  variant other {{\n{}  }}\n", statements(random, engine, 2));
        }
        source += &format!("recipe r{at} {{\n{}}}\n", fill(random, &body));
    }
    source
}
