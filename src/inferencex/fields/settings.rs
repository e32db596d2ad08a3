//! The `inferencex` block of a recipe.

use super::{COUNT, Field, Kind, Presence, defaulted, list, master, optional};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::Map;

/// What the block may state.
pub(crate) const SETTINGS: &[Field] = &[
    master::RUNNER,
    master::MODEL_PREFIX,
    optional("key", Kind::Text, "The key in the master config, in place of the recipe's name."),
    optional("script", Kind::Text, "The file name of the harness script, in place of the one that launchers look for."),
    optional("config-file", Kind::Text, "The path that `CONFIG_FILE` gives for the recipe in 1.x."),
    optional(
        "eval-config-file",
        Kind::Text,
        "The path that `EVAL_CONFIG_FILE` gives for the accuracy job's recipe in 1.x.",
    ),
    master::RECIPE_FOLDER,
    optional("srt-recipe", Kind::Text, "The job's place in 2.x, as FILE or FILE:SELECTOR. Jobs may share a file."),
    optional(
        "srt-variant",
        Kind::Text,
        "The job's variant where its row names only the file, or `none` for a plain file.",
    ),
    optional("eval-srt-recipe", Kind::Text, "The place of the same job with `eval` true, for a multi-node row in 2.x."),
    optional(
        "worker-counts",
        Kind::Choice(&["recipe", "row"]),
        "Which of the two states the number and size of workers in 2.x.",
    ),
    optional("tachometer", Kind::Bool, "Whether a single-node fragment leaves Tachometer on."),
    optional("has-row", Kind::Bool, "False for a job that is written to its recipe file, and that no row runs."),
    optional("spellings", list(&Kind::Text), "The spellings that flags get in InferenceX's recipes."),
    optional("leave-out", list(&Kind::Text), "Fields that InferenceX's recipes do not get, each as a dotted path."),
    optional("entry-fields", FIELDS, "Any fields of the entry, laid over the derived ones. Null removes one."),
    optional("scenario-fields", FIELDS, "Any fields beside `search-space`, laid over the derived ones."),
    optional("row-fields", FIELDS, "Any fields of the row, laid over the derived ones. Null removes one."),
    master::MODEL.with(Presence::Optional),
    master::PRECISION.with(Presence::Optional),
    master::FRAMEWORK.with(Presence::Optional),
    master::MULTINODE.with(Presence::Optional),
    master::SPEC_DECODING,
    master::ROUTER,
    master::TRANSFER,
    master::OFFLOAD_BACKEND,
    master::DRAM_UTILIZATION,
    master::ADDITIONAL_SETTINGS,
    master::REQUIRE_POWER,
    optional("power", Kind::Bool, "Whether the launcher adds power telemetry to a multi-node recipe."),
    optional("cpu-power", Kind::Bool, "Whether CPU power is measured too. A multi-node row then needs `power`."),
    optional("disagg", Kind::Bool, "A multi-node entry's label, in place of the one that follows from `topology`."),
    optional("kv-offloading", Kind::Choice(&["none", "dram"]), "A multi-node row's label. Null leaves it out."),
    optional("num-nodes", COUNT, "An aggregated multi-node row's nodes, in place of the job's. Null leaves them out."),
    GPUS_PER_WORKER,
    optional("prefill", POOL, "Fields of the row's `prefill` pool, in place of those that follow from the job."),
    optional("decode", POOL, "Fields of the row's `decode` pool, in place of those that follow from the job."),
    optional("worker", POOL, "Fields of the row's `worker` pool, in place of those that follow from the job."),
];

const FIELDS: Kind = Kind::MapOf(&Kind::Any);

const GPUS_PER_WORKER: Field =
    optional("gpus-per-worker", COUNT, "The GPUs in each worker, as the row states them. Null leaves them out.");

const POOL: Kind = Kind::Record(&[&[
    optional("num-worker", Kind::Int { min: 0, strict: true }, "How many workers there are."),
    defaulted("tp", COUNT, "The tensor-parallel size."),
    defaulted("ep", COUNT, "The expert-parallel size."),
    defaulted("dp-attn", Kind::Bool, "Whether attention is data-parallel."),
    optional("pp", COUNT, "The pipeline-parallel size."),
    optional("dcp-size", COUNT, "The context-parallel size in decode."),
    optional("pcp-size", COUNT, "The context-parallel size in prefill."),
    optional("dwdp-size", COUNT, "The prefill ranks that share out the weights."),
    optional("hardware", Kind::Text, "This pool's GPU, when the two pools differ."),
    GPUS_PER_WORKER,
    master::ADDITIONAL_SETTINGS,
]]);

/// Master fields that follow from the deployment, with their settings.
const DERIVED: &[(&[&str], &str)] = &[
    (&["tp", "pp", "ep", "dp-attn", "dcp-size", "pcp-size"], "parallel"),
    (&["conc-list", "conc-start", "conc-end", "search-space"], "conc"),
    (&["isl", "osl", "scenarios"], "workload"),
    (&["num-worker"], "topology"),
    (&["image"], "image"),
];

/// Reports unknown, missing and wrongly typed settings. `span` is where a missing one belongs.
pub(crate) fn check_settings(settings: &Map, span: Span, diagnostics: &mut Vec<Diagnostic>) {
    let first = diagnostics.len();
    super::check::settings(settings, SETTINGS, span, diagnostics);
    for diagnostic in diagnostics.iter_mut().skip(first).filter(|diagnostic| diagnostic.rule == RuleId::UnknownKey) {
        let key = diagnostic.path.as_deref().and_then(|path| path.strip_prefix("inferencex.")).unwrap_or_default();
        if let Some((_, setting)) = DERIVED.iter().find(|(names, _)| names.contains(&key)) {
            diagnostic.help = Some(format!("the master's `{key}` is derived: set `{setting}` instead"));
        }
    }
}
