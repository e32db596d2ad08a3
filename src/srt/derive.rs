//! The srt-slurm fields that source's typed settings stand for, and what its `srt` block may not replace.

use compact_str::{CompactStringExt, ToCompactString};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::EngineKind;
use crate::srt::{Backend, Schema, Workload};

/// The client that InferenceX's agentic recipes share.
pub(crate) const AGENTIC_COMMAND: &str = "bash /infmax-workspace/benchmarks/multi_node/agentic_srt.sh";
pub(crate) const AGENTIC_ENV: [(&str, &str); 4] = [
    ("INFMAX_CONTAINER_WORKSPACE", "/infmax-workspace"),
    ("RESULT_DIR", "/logs/agentic"),
    ("PORT", "8000"),
    ("IS_MULTINODE", "true"),
];

pub(crate) struct Implied {
    pub(crate) name_span: Span,
    pub(crate) engine: (EngineKind, Span),
    pub(crate) model_path: Node,
    pub(crate) container: Node,
    pub(crate) precision: Node,
    pub(crate) gpu_type: Node,
    pub(crate) gpus_per_node: Node,
    pub(crate) benchmark: Option<(Workload, Span)>,
    /// The place of `conc`, if the job has any.
    pub(crate) points_span: Option<Span>,
    pub(crate) client_env: Map,
    /// The job is one server that a script also starts, so the YAML must not put Dynamo before it.
    pub(crate) serves_directly: Option<Schema>,
}

/// The implied fields, less those that are unset, with the stated ones laid over them.
///
/// The name and the concurrencies are left blank for [`Labels::fill`].
pub(crate) fn fields(implied: Implied, stated: Map, unset: &[Vec<Text>]) -> Map {
    let mut fields = Map::with_capacity(8 + stated.len());
    let mut imply = |path: &[&str], node: Node| {
        if !unset.iter().any(|unset| unset.len() <= path.len() && unset.iter().zip(path).all(|(a, b)| a == b)) {
            fields.set_at(path, node);
        }
    };
    let (engine, engine_span) = implied.engine;
    imply(&NAME, Node::derived("", implied.name_span));
    imply(&["model", "path"], implied.model_path);
    imply(&["model", "container"], implied.container);
    imply(&["model", "precision"], implied.precision);
    imply(&["resources", "gpu_type"], implied.gpu_type);
    imply(&["resources", "gpus_per_node"], implied.gpus_per_node);
    let backend = Backend::of(Some(engine));
    if let Some(frontend) = backend.only_frontend {
        imply(&["frontend", "type"], Node::derived(frontend, engine_span));
    }
    if let Some(frontend) = implied.serves_directly.and_then(|schema| backend.own_frontend[schema as usize]) {
        imply(&["frontend", "type"], Node::derived(frontend, engine_span));
        imply(&["frontend", "enable_multiple_frontends"], Node::derived(false, engine_span));
    }
    match implied.benchmark {
        Some((Workload::Fixed { isl, osl }, span)) => {
            imply(&["benchmark", "type"], Node::derived("sa-bench", span));
            imply(&["benchmark", "isl"], Node::derived(isl, span));
            imply(&["benchmark", "osl"], Node::derived(osl, span));
        }
        Some((Workload::Agentic, span)) => {
            imply(&["benchmark", "type"], Node::derived("custom", span));
            imply(&["benchmark", "command"], Node::derived(AGENTIC_COMMAND, span));
            AGENTIC_ENV
                .into_iter()
                .for_each(|(name, value)| imply(&["benchmark", "env", name], Node::derived(value, span)));
        }
        None => {}
    }
    implied.client_env.into_iter().for_each(|entry| imply(&["benchmark", "env", &entry.key], entry.node));
    // The agentic client takes its list from the environment. Only telemetry needs it here.
    let is_agentic = matches!(implied.benchmark, Some((Workload::Agentic, _)));
    if let Some(span) = implied.points_span.filter(|_| !is_agentic || is_on(&stated, &["telemetry", "enabled"])) {
        imply(&CONCURRENCIES, Node::derived("", span));
    }
    lay_over(&mut fields, stated);
    with_engine(fields, engine, engine_span)
}

const NAME: [&str; 1] = ["name"];
const CONCURRENCIES: [&str; 2] = ["benchmark", "concurrencies"];

/// Which of the two fields that tell similar jobs apart are implied, and not stated.
pub(crate) struct Labels {
    name: bool,
    concurrencies: bool,
}

impl Labels {
    pub(crate) fn left_by(stated: &Map) -> Self {
        Self { name: stated.get_at(&NAME).is_none(), concurrencies: stated.get_at(&CONCURRENCIES).is_none() }
    }

    /// Fills the blanks that [`fields`] has left. A field that is unset has none.
    pub(crate) fn fill(&self, fields: &mut Map, name: Text, points: &[i64]) {
        if self.name
            && let Some(blank) = fields.get_at_mut(&NAME)
        {
            blank.value = name.into();
        }
        if self.concurrencies
            && let Some(blank) = fields.get_at_mut(&CONCURRENCIES)
        {
            blank.value = points.iter().map(ToCompactString::to_compact_string).join_compact("x").into();
        }
    }
}

pub(crate) fn with_engine(mut fields: Map, engine: EngineKind, span: Span) -> Map {
    fields.set_at(&["engine", "type"], Node::derived(engine.name(), span));
    fields
}

fn lay_over(base: &mut Map, changes: Map) {
    for entry in changes {
        match (base.get_mut(&entry.key).and_then(|node| node.value.as_map_mut()), entry.node.value) {
            (Some(section), Value::Map(changes)) => lay_over(section, changes),
            (_, value) => drop(base.insert(Entry { node: Node { value, ..entry.node }, ..entry })),
        }
    }
}

fn is_on(fields: &Map, path: &[&str]) -> bool {
    fields.get_at(path).and_then(|node| node.as_bool()) == Some(true)
}

pub(crate) fn has_custom_benchmark(stated: &Map) -> bool {
    stated.get_at(&["benchmark", "type"]).and_then(|node| node.as_str()) == Some("custom")
}

pub(crate) const SPREAD_WORKERS: [&str; 2] = ["resources", "spread_workers"];

pub(crate) fn spreads_workers(stated: &Map) -> bool {
    is_on(stated, &SPREAD_WORKERS)
}

/// The start of the YAML line that lists the concurrencies, which a launch script narrows to one.
pub(crate) const CONCURRENCIES_LINE: &str = "  concurrencies:";

/// Takes out of the `srt` block the two fields that decide how all the rest is read.
pub(crate) fn refuse_overrides(stated: &mut Map, diagnostics: &mut Vec<Diagnostic>) {
    let names_engine = stated.get("engine").is_some_and(|engine| engine.as_map().is_none());
    let engine: &[&str] = if names_engine { &["engine"] } else { &["engine", "type"] };
    for (path, setting) in [(&["schema"][..], "srt-version"), (engine, "engine"), (&["backend", "type"], "engine")] {
        if let Some(entry) = stated.remove_at(path) {
            let message = format!("`srt.{}` follows from a setting, so it cannot be assigned", path.join("."));
            diagnostics.push(RuleId::Declaration.error(entry.key_span, message).help(format!("set `{setting}`")));
        }
    }
}

/// The fewest whole nodes on which srtctl can place these workers, given as their number and the GPUs of each.
pub(crate) fn nodes_needed(sizes: &[(i64, i64)], gpus_per_node: i64, spread: bool) -> i64 {
    let (mut nodes, mut free) = (0, 0);
    for &(workers, gpus) in sizes {
        if gpus >= gpus_per_node || spread {
            (nodes, free) = (nodes + workers * (gpus as u64).div_ceil(gpus_per_node as u64) as i64, 0);
            continue;
        }
        let homeless = workers - (free / gpus).min(workers);
        let added = (homeless as u64).div_ceil((gpus_per_node / gpus) as u64) as i64;
        let on_last_node = if added == 0 { workers } else { homeless - (added - 1) * (gpus_per_node / gpus) };
        (nodes, free) = (nodes + added, if added == 0 { free } else { gpus_per_node } - on_last_node * gpus);
    }
    nodes
}

/// The fields whose variables every worker gets. A later one wins, and each wins over a role's own variables.
pub(crate) fn variable_fields(schema: Schema) -> [&'static [&'static str]; 2] {
    const STORE_ENV: &[&str] = &["backend", "mooncake_kv_store", "env"];
    // Schema 2 has no place for the store's variables, so they are written as each role's own.
    if schema == Schema::V1 { [&super::SHARED_ENV, STORE_ENV] } else { [STORE_ENV, &super::SHARED_ENV] }
}

/// Where srtctl formats the values of variables, it makes one brace of two.
pub(crate) fn undouble_braces(engine: EngineKind, env: &mut Map) {
    if !Backend::of(Some(engine)).formats_variables {
        return;
    }
    for node in env.nodes_mut() {
        if let Some(text) = node.as_str().filter(|text| text.contains("{{")) {
            node.value = text.replace("{{", "{").replace("}}", "}").as_str().into();
        }
    }
}
