//! What the launcher of a 2.x tree writes into a recipe, and how it picks the variant for a single-node point.

use super::master::Row;
use crate::deployment::{Deployment, RoleKind};
use crate::engine;
use crate::source::Span;
use crate::srt::job::integer;
use crate::value::{Map, Node};

type FieldPath = &'static [&'static str];

const ALWAYS_WRITTEN: &[FieldPath] = &[
    &["model", "path"],
    &["model", "container"],
    &["model", "precision"],
    &["identity", "model", "repo"],
    &["identity", "container", "image"],
    &["benchmark", "env", "ISL"],
    &["benchmark", "env", "OSL"],
];

const WRITTEN_ON_ONE_NODE: &[FieldPath] = &[
    &["benchmark", "env", "MODEL"],
    &["benchmark", "env", "RANDOM_RANGE_RATIO"],
    &["benchmark", "env", "USE_CHAT_TEMPLATE"],
];

pub(crate) const CONCURRENCIES: FieldPath = &["benchmark", "concurrencies"];

/// The fields that the launcher sets for a row. A fragment that sets one is refused, whatever its value.
pub(crate) fn launcher_fields(multinode: bool, has_telemetry: bool) -> impl Iterator<Item = FieldPath> {
    let on_one_node = if multinode { &[] } else { WRITTEN_ON_ONE_NODE };
    ALWAYS_WRITTEN.iter().chain(on_one_node).copied().chain(has_telemetry.then_some(CONCURRENCIES))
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
    if engine::of(kind).speculation(&role.flags, &role.env).is_some() != row.speculates() {
        return object(role.span, if row.speculates() { "it does not speculate" } else { "it speculates" }.into());
    }
    let (span, why) = engine::inferencex::disagreement(kind, &role.flags, layout)?;
    object(span.unwrap_or(role.span), why)
}
