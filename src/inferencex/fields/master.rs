//! The fields of a master config.

use super::{COUNT, Field, Kind, Presence, defaulted, list, optional, required};
use crate::srt::Schema;

/// A whole master config: entries by their key.
pub(crate) const MASTER: Kind = Kind::MapOf(&Kind::Switch { key: "multinode", on: &MULTI_NODE, off: &SINGLE_NODE });

const SINGLE_NODE: Kind = Kind::Record(&[
    ENTRY,
    &[scenarios(Kind::Record(&[&[
        fixed(list(&Kind::Record(&[LENGTHS, &[search_space(list(&SINGLE_FIXED))]]))),
        agentic(list(&Kind::Record(&[&[DRAM_UTILIZATION, search_space(list(&SINGLE_AGENTIC))]]))),
        VIDEO,
    ]]))],
]);

const MULTI_NODE: Kind = Kind::Record(&[
    ENTRY,
    &[
        TRANSFER,
        scenarios(Kind::Record(&[&[
            fixed(list(&Kind::Record(&[LENGTHS, &[REQUIRE_POWER, search_space(list(&MULTI_FIXED))]]))),
            agentic(list(&Kind::Record(&[&[DRAM_UTILIZATION, search_space(list(&MULTI_AGENTIC))]]))),
        ]])),
    ],
]);

const SINGLE_FIXED: Kind = Kind::Record(&[ROW, SIZES, SERVER, &[GPUS_PER_WORKER]]);
const SINGLE_AGENTIC: Kind =
    Kind::Record(&[ROW, SIZES, SERVER, &[GPUS_PER_WORKER, OFFLOADING.with(Presence::Required), OFFLOAD_BACKEND]]);
const MULTI_FIXED: Kind = Kind::Record(&[ROW, POOLS]);
const MULTI_AGENTIC: Kind = Kind::Record(&[ROW, POOLS, SERVER, &[OFFLOADING, OFFLOAD_BACKEND]]);

const VIDEO: Field = optional(
    "video-generation",
    list(&Kind::Record(&[&[
        required("spec", Kind::Text, "The file that defines the prompts, among the video harness's specs."),
        required("set", Kind::Text, "The set of prompts in that file."),
        search_space(list(&Kind::Record(&[ROW, &[required("gpus", COUNT, "The GPUs of the video server.")]]))),
    ]])),
    "Workloads that generate videos.",
)
.only(Schema::V2);

const ENTRY: &[Field] = &[
    required("image", Kind::Text, "The container image that the results are filed under."),
    MODEL,
    MODEL_PREFIX,
    PRECISION,
    FRAMEWORK,
    RUNNER,
    MULTINODE,
    defaulted("disagg", Kind::Bool, "Whether prefill and decode run in separate workers. It needs `multinode`."),
    ROUTER,
    RECIPE_FOLDER,
];

pub(super) const MODEL: Field = required("model", Kind::Text, "The model's Hugging Face repository.");
pub(super) const MODEL_PREFIX: Field =
    required("model-prefix", Kind::Text, "The model's short name in keys, scripts and results. It holds no `_`.");
pub(super) const PRECISION: Field = required("precision", Kind::Text, "The number format of the weights, such as fp8.");
pub(super) const FRAMEWORK: Field =
    required("framework", Kind::Text, "The serving stack, such as sglang, vllm, trt or dynamo-vllm.");
pub(super) const RUNNER: Field =
    required("runner", Kind::Text, "A label of runners.yaml. Agentic scenarios need one that starts with `cluster:`.");
pub(super) const MULTINODE: Field =
    required("multinode", Kind::Bool, "Whether rows describe pools of workers, and not one server on one node.");
pub(super) const RECIPE_FOLDER: Field =
    optional("srt-recipe-dir", Kind::Text, "The folder of this entry's recipes, below `srt-slurm-recipes`.")
        .only(Schema::V2);

const NAME: Field = required("name", Kind::Text, "The component's name.");
const VERSION: Field = required("version", Kind::Text, "Its own release or commit, not that of the image.");

pub(super) const ROUTER: Field =
    optional("router", Kind::Record(&[&[NAME, VERSION]]), "The request router, recorded with the results.");
pub(super) const TRANSFER: Field =
    optional("kv-p2p-transfer", Kind::Text, "What moves the KV cache from prefill to decode, such as nixl.");
pub(super) const DRAM_UTILIZATION: Field =
    optional("dram-utilization", Kind::Fraction, "The share of host memory that KV offloading may fill.");
const OFFLOADING: Field =
    optional("kv-offloading", Kind::Choice(&["none", "dram"]), "Where the KV cache goes when GPU memory is full.");
pub(super) const OFFLOAD_BACKEND: Field = optional(
    "kv-offload-backend",
    Kind::Record(&[&[NAME, VERSION.with(Presence::Optional)]]),
    "What offloads the KV cache to host memory, such as hicache or mooncake.",
);

const fn scenarios(kind: Kind) -> Field {
    required("scenarios", kind, "The workloads to run.")
}

const fn fixed(kind: Kind) -> Field {
    optional("fixed-seq-len", kind, "Workloads of random prompts with set lengths.")
}

const fn agentic(kind: Kind) -> Field {
    optional("agentic-coding", kind, "Workloads that replay recorded coding sessions.")
}

const fn search_space(kind: Kind) -> Field {
    required("search-space", kind, "The layouts to measure, each with its concurrencies.")
}

const LENGTHS: &[Field] =
    &[required("isl", COUNT, "Tokens in each prompt."), required("osl", COUNT, "Tokens in each answer.")];

pub(super) const SPEC_DECODING: Field = defaulted(
    "spec-decoding",
    Kind::Choice(&["none", "mtp", "draft_model"]),
    "The label for speculative decoding. Every method is filed as mtp.",
);
pub(super) const REQUIRE_POWER: Field =
    optional("require-power", Kind::Bool, "Whether a run without power figures fails.").only(Schema::V2);

const ROW: &[Field] = &[
    optional("conc-start", COUNT, "The first concurrency of a range that doubles."),
    optional("conc-end", COUNT, "The last concurrency of that range."),
    optional("conc-list", list(&COUNT), "The concurrencies, in place of a range."),
    SPEC_DECODING,
    ROUTER,
    optional("srt-recipe", Kind::Text, "The recipe, as FILE or FILE:SELECTOR below `srt-recipe-dir`.").only(Schema::V2),
    REQUIRE_POWER,
    optional("cpu-power", Kind::Bool, "Whether CPU power is measured too. A multi-node row then needs `power`.")
        .only(Schema::V2),
    optional("num-nodes", COUNT, "The nodes of an aggregated multi-node job, a dedicated one included.")
        .only(Schema::V2),
];

const GPUS_PER_WORKER: Field =
    optional("gpus-per-worker", COUNT, "The GPUs in each worker, for a recipe that does not state them.")
        .only(Schema::V2);

const STRICT_COUNT: Kind = Kind::Int { min: 1, strict: true };

const SIZES: &[Field] = &[
    required("tp", COUNT, "The tensor-parallel size; with DP attention, the GPUs that share the model."),
    defaulted("pp", STRICT_COUNT, "The pipeline-parallel size."),
    defaulted("dcp-size", STRICT_COUNT, "The context-parallel size in decode. It divides `tp`."),
    defaulted("pcp-size", STRICT_COUNT, "The context-parallel size in prefill."),
];

const EP: Field = optional("ep", COUNT, "The expert-parallel size.");
const DP_ATTENTION: Field = optional("dp-attn", Kind::Bool, "Whether attention is data-parallel.");
const SERVER: &[Field] = &[EP, DP_ATTENTION];

const POOLS: &[Field] = &[
    required("prefill", WORKERS, "The prefill workers. In 1.x, also all workers of an aggregated deployment.")
        .with(Presence::Unless("worker")),
    required("decode", WORKERS, "The decode workers. In 1.x, an aggregated deployment has 0.")
        .with(Presence::Unless("worker")),
    optional("worker", AGGREGATED_WORKERS, "The workers of an aggregated deployment.").only(Schema::V2),
    TRANSFER,
    optional("eval-srt-recipe", Kind::Text, "The recipe that accuracy jobs run instead.").only(Schema::V2),
    optional("power", Kind::Bool, "Whether the launcher adds power telemetry to the recipe.").only(Schema::V2),
];

pub(super) const ADDITIONAL_SETTINGS: Field =
    optional("additional-settings", list(&Kind::Text), "Variables for the launcher, each as NAME=value.");

const WORKER_COUNT: Field = required("num-worker", Kind::Int { min: 0, strict: false }, "How many workers there are.");

const WORKERS: Kind = Kind::Record(&[
    SIZES,
    POOL,
    &[
        WORKER_COUNT,
        defaulted("dwdp-size", STRICT_COUNT, "The prefill ranks that share out the weights.").only(Schema::V2),
    ],
]);
const AGGREGATED_WORKERS: Kind = Kind::Record(&[SIZES, POOL, &[WORKER_COUNT.with(Presence::Defaulted)]]);

const POOL: &[Field] = &[
    EP.with(Presence::Required),
    DP_ATTENTION.with(Presence::Required),
    optional("hardware", Kind::Text, "This pool's GPU, when the two pools differ."),
    GPUS_PER_WORKER,
    ADDITIONAL_SETTINGS,
];
