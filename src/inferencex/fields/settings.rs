//! The `inferencex` block of a recipe.

use super::{Field, Kind, Presence, master, optional};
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
    master::RECIPE_FOLDER,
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
];

/// Master fields that always follow from the deployment, so that an entry cannot misstate it, with their settings.
const DERIVED: &[(&[&str], &str)] = &[
    (&["tp", "pp", "ep", "dp-attn", "dcp-size", "pcp-size"], "parallel"),
    (&["conc-list", "conc-start", "conc-end", "search-space"], "conc"),
    (&["isl", "osl", "scenarios"], "workload"),
    (&["disagg", "prefill", "decode", "worker", "num-worker", "num-nodes"], "topology"),
    (&["image"], "image"),
    (&["kv-offloading"], "inferencex.kv-offload-backend"),
    (&["power"], "srt.telemetry"),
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
