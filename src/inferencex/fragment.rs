//! What the launcher of a 2.x tree writes into a recipe, and how it picks the variant for a single-node point.

use super::master::{Row, Scenario};
use crate::base::source::Span;
use crate::base::value::{Map, Node};
use crate::catalog::EngineKind;
use crate::engine::{self, RoleKind};
use crate::srt::Deployment;
use crate::srt::deployment::integer;

const WRITTEN: [&[&str]; 8] = [
    &["model", "path"],
    &["model", "container"],
    &["model", "precision"],
    &["identity", "model", "repo"],
    &["identity", "container", "image"],
    &["benchmark", "concurrencies"],
    &["telemetry", "enabled"],
    &["telemetry", "dcgm_exporter", "port"],
];

/// The client's variables that every job gets from its row, and those of each kind of job.
const OF_ALL: &str = "CONC_LIST DISAGG DURATION EVAL_ONLY FRAMEWORK IMAGE IS_AGENTIC KV_OFFLOAD_BACKEND \
    KV_OFFLOAD_BACKEND_METADATA KV_P2P_TRANSFER MAX_MODEL_LEN MODEL MODEL_PREFIX POWER PRECISION REQUIRE_POWER \
    ROUTER_METADATA RUN_EVAL SCENARIO_TYPE";
const OF_FIXED: &str = "ISL OSL RANDOM_RANGE_RATIO USE_CHAT_TEMPLATE";
const OF_AGENTIC: &str = "AGENTIC_OUTPUT_DIR HF_HUB_CACHE HUGGINGFACE_HUB_CACHE RESULT_DIR";
const OF_SINGLE_NODE: &str = "DCP_SIZE DP_ATTENTION EP_SIZE GPU_COUNT PCP_SIZE PP_SIZE TP";
const OF_MULTI_NODE: &str = "CONC KV_OFFLOADING SPEC_DECODING TOTAL_CPU_DRAM_GB DECODE_DCP_SIZE DECODE_DP_ATTN \
    DECODE_EP DECODE_NUM_WORKERS DECODE_PCP_SIZE DECODE_PP_SIZE DECODE_TP PREFILL_DCP_SIZE PREFILL_DP_ATTN \
    PREFILL_DWDP_SIZE PREFILL_EP PREFILL_NUM_WORKERS PREFILL_PCP_SIZE PREFILL_PP_SIZE PREFILL_TP";
const OF_MULTI_NODE_AGENTIC: &str = "AIPERF_DATASET_MMAP_CACHE_DIR ENABLE_AGENTX_POWER IS_MULTINODE";

/// The fields that the launcher sets for a row. A fragment that sets one is refused, whatever its value.
pub(crate) fn launcher_fields(scenario: Scenario, multinode: bool) -> impl Iterator<Item = Vec<&'static str>> {
    let is_agentic = scenario == Scenario::Agentic;
    let lists = [
        OF_ALL,
        if is_agentic { OF_AGENTIC } else { OF_FIXED },
        if multinode { OF_MULTI_NODE } else { OF_SINGLE_NODE },
        if multinode && is_agentic { OF_MULTI_NODE_AGENTIC } else { "" },
    ];
    let variables = lists.into_iter().flat_map(str::split_whitespace).map(|name| vec!["benchmark", "env", name]);
    WRITTEN.into_iter().map(<[_]>::to_vec).chain(variables)
}

pub(crate) fn has_telemetry(fields: &Map) -> bool {
    fields.get_at(&["telemetry", "enabled"]).and_then(|node| node.as_bool()) == Some(true)
}

/// A variable of the benchmark client.
pub(crate) fn client_variable<'a>(deployment: &'a Deployment, name: &str) -> Option<&'a Node> {
    deployment.fields.get_at(&["benchmark", "env", name])
}

/// Why a variant is not the one for a point, with the line that shows it.
pub(crate) struct Objection {
    pub(crate) span: Span,
    pub(crate) why: String,
}

/// Tests a variant against one concurrency of a single-node row.
pub(crate) fn objection(deployment: &Deployment, row: Row, conc: i64) -> Option<Objection> {
    let object = |span, why: String| Some(Objection { span, why });
    if let Some(stated) = client_variable(deployment, "CONC").filter(|stated| integer(stated) != Some(conc)) {
        return object(stated.span, format!("it is for CONC {}", stated.to_text()));
    }
    let offloading = row.fields.text("kv-offloading").unwrap_or("none");
    if let Some(stated) =
        client_variable(deployment, "KV_OFFLOADING").filter(|stated| stated.as_str() != Some(offloading))
    {
        return object(stated.span, format!("it is for KV_OFFLOADING {}", stated.to_text()));
    }
    let role = match deployment.roles.as_slice() {
        [role] if role.kind == RoleKind::Agg && role.node_count() == Some(1) && role.worker_count() == 1 => role,
        _ => return object(deployment.span, "it is not one aggregated worker on one node".into()),
    };
    let layout = row.fields.layout();
    let gpus = role.gpus.as_ref().map(|entry| &entry.node);
    if gpus.and_then(|gpus| gpus.as_int()) != Some(layout.gpus) {
        return object(gpus.map_or(role.span, |gpus| gpus.span), format!("its `gpus` is not {}", layout.gpus));
    }
    if layout.pp > 1 || layout.pcp > 1 {
        return object(role.span, "the launcher takes no row with `pp` or `pcp-size` above 1".into());
    }
    let kind = deployment.engine?;
    if row.key.engine() != Some(kind) {
        return object(deployment.span, format!("it runs {}", kind.name()));
    }
    if layout.dcp > 1 && kind != EngineKind::Vllm {
        return object(role.span, "the launcher takes a `dcp-size` above 1 only for vLLM".into());
    }
    // A point that stops drafting may keep its row's label.
    let keeps_label = client_variable(deployment, "SPEC_DECODING").is_some_and(|label| label.as_str() == Some("mtp"));
    if (keeps_label || engine::of(kind).speculation(&role.flags, &role.env).is_some()) != row.speculates() {
        return object(role.span, if row.speculates() { "it does not speculate" } else { "it speculates" }.into());
    }
    let (span, why) = engine::inferencex::disagreement(kind, &role.flags, layout)?;
    object(span.unwrap_or(role.span), why)
}
