//! What the launcher of a 2.x tree writes into a recipe.

use super::master::Scenario;
use crate::base::value::{Map, Node};
use crate::srt::Deployment;

/// Where a single-node variant names its concurrency.
pub(crate) const CONC: [&str; 3] = ["benchmark", "env", "CONC"];
/// The launcher gives these to the scripts that install a router or an offload backend.
pub(crate) const COMPONENT_VERSIONS: [&str; 2] = ["ROUTER_VERSION", "KV_OFFLOAD_BACKEND_VERSION"];

const WRITTEN: [&[&str]; 9] = [
    &["model", "path"],
    &["model", "container"],
    &["model", "precision"],
    &["identity", "model", "repo"],
    &["identity", "container", "image"],
    &["benchmark", "concurrencies"],
    &["telemetry", "enabled"],
    &["telemetry", "dcgm_exporter", "port"],
    &["telemetry", "cpu_power_exporter"],
];

/// The client's variables that every job with a language model gets from its row, and those of each kind of job.
const OF_ALL: &str = "CONC_LIST DISAGG DURATION EVAL_ONLY FRAMEWORK IMAGE IS_AGENTIC KV_OFFLOAD_BACKEND \
    KV_OFFLOAD_BACKEND_METADATA KV_P2P_TRANSFER MAX_MODEL_LEN MODEL MODEL_PREFIX POWER PRECISION REQUIRE_POWER \
    ROUTER_METADATA RUN_EVAL SCENARIO_TYPE SPEC_ALGORITHM SPEC_DECODING SPEC_DRAFT_MODEL";
const OF_FIXED: &str = "ISL OSL RANDOM_RANGE_RATIO USE_CHAT_TEMPLATE";
const OF_AGENTIC: &str = "AGENTIC_OUTPUT_DIR ENABLE_AGENTX_POWER HF_HUB_CACHE HUGGINGFACE_HUB_CACHE RESULT_DIR";
const OF_SINGLE_NODE: &str = "DCP_SIZE DP_ATTENTION EP_SIZE GPU_COUNT PCP_SIZE PP_SIZE TP";
const OF_MULTI_NODE: &str = "CONC KV_OFFLOADING TOTAL_CPU_DRAM_GB DECODE_CPU_DRAM_GB DECODE_DCP_SIZE DECODE_DP_ATTN \
    DECODE_EP DECODE_NUM_WORKERS DECODE_PCP_SIZE DECODE_PP_SIZE DECODE_TP PREFILL_DCP_SIZE PREFILL_DP_ATTN \
    PREFILL_DWDP_SIZE PREFILL_EP PREFILL_NUM_WORKERS PREFILL_PCP_SIZE PREFILL_PP_SIZE PREFILL_TP";
const OF_MULTI_NODE_AGENTIC: &str = "AIPERF_DATASET_MMAP_CACHE_DIR IS_MULTINODE";
const OF_VIDEO: &str = "CONC_LIST MODEL REQUIRE_POWER RESULT_DIR RESULT_FILENAME";

/// The fields that the launcher sets for a row. A fragment that sets one is refused, whatever its value.
pub(crate) fn launcher_fields(scenario: Scenario, multinode: bool) -> impl Iterator<Item = Vec<&'static str>> {
    let lists: &[&str] = match (scenario, multinode) {
        (Scenario::Fixed, false) => &[OF_ALL, OF_FIXED, OF_SINGLE_NODE],
        (Scenario::Fixed, true) => &[OF_ALL, OF_FIXED, OF_MULTI_NODE],
        (Scenario::Agentic, false) => &[OF_ALL, OF_AGENTIC, OF_SINGLE_NODE],
        (Scenario::Agentic, true) => &[OF_ALL, OF_AGENTIC, OF_MULTI_NODE, OF_MULTI_NODE_AGENTIC],
        (Scenario::Video, _) => &[OF_VIDEO],
    };
    let names = lists.iter().flat_map(|list| list.split_whitespace());
    let variables = names.map(|name| vec!["benchmark", "env", name]);
    let on_one_node = (!multinode).then(|| vec!["telemetry", "required"]);
    WRITTEN.into_iter().map(<[_]>::to_vec).chain(on_one_node).chain(variables)
}

pub(crate) fn has_telemetry(fields: &Map) -> bool {
    fields.get_at(&["telemetry", "enabled"]).and_then(|node| node.as_bool()) == Some(true)
}

/// A variable of the benchmark client.
pub(crate) fn client_variable<'a>(deployment: &'a Deployment, name: &str) -> Option<&'a Node> {
    deployment.fields.get_at(&["benchmark", "env", name])
}
