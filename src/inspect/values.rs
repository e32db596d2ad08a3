//! A job as a flat list of values under the language's names, the same however each was spelt.

use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::EngineKind;
use crate::engine::{self, Flags, RoleKind};
use crate::srt::deployment::{Key, key};
use crate::srt::{Deployment, Extras, Role};

/// The fields that a setting stands for.
const SETTINGS: [(Key, &str); 6] = [
    (key::CONTAINER, "image"),
    (key::PRECISION, "model.precision"),
    (key::GPU_TYPE, "hardware"),
    (key::GPUS_PER_NODE, "hardware.gpus-per-node"),
    (key::ISL, "isl"),
    (key::OSL, "osl"),
];

#[derive(Clone)]
pub(super) struct Stated {
    pub(super) role: Option<RoleKind>,
    /// Such as `flags`, `tp-size` or `srt`, `benchmark`, `isl`.
    pub(super) path: Vec<Text>,
    /// The setting that is a shorter name for a field.
    pub(super) setting: Option<&'static str>,
    /// A map only if it is empty.
    pub(super) value: Value,
    pub(super) span: Span,
    pub(super) key_span: Span,
}

impl Stated {
    /// Without the role.
    pub(super) fn name(&self) -> String {
        self.setting.map_or_else(|| self.path.join("."), str::to_owned)
    }
}

pub(super) fn of(job: &Deployment, extras: &Extras) -> Vec<Stated> {
    let mut list = List { role: None, values: Vec::with_capacity(160) };
    list.fields(job);
    list.extras(job, extras);
    for role in job.used_roles() {
        list.role = Some(role.kind);
        list.role_values(job, role);
    }
    list.values
}

/// The values of a map, under a path.
pub(super) fn below(path: &[&str], map: &Map) -> Vec<Stated> {
    let mut list = List { role: None, values: Vec::new() };
    list.leaves(path, map);
    list.values
}

struct List {
    role: Option<RoleKind>,
    values: Vec<Stated>,
}

impl List {
    fn push(&mut self, path: &[&str], value: Value, span: Span, key_span: Span) {
        let path = path.iter().copied().map(Text::from).collect();
        self.values.push(Stated { role: self.role, path, setting: None, value, span, key_span });
    }

    fn leaves(&mut self, above: &[&str], map: &Map) {
        map.walk(above, &mut |path, Entry { key_span, node, .. }| {
            if node.as_map().is_none_or(Map::is_empty) {
                self.push(path, node.value.clone(), node.span, *key_span);
            }
        });
    }

    fn fields(&mut self, job: &Deployment) {
        self.leaves(&["srt"], &job.fields);
        // Taking the roles out of a document leaves their sections behind.
        self.values.retain(|stated| stated.value.as_map().is_none());
        let is_at = |stated: &Stated, path: &[&str]| stated.path[1..].iter().eq(path);
        if !job.get(key::GPUS_PER_NODE).is_set() {
            let field = job.get(key::GPUS_PER_NODE);
            self.values.retain(|stated| !is_at(stated, &field.path()));
            self.push(&[&["srt"], &field.path()[..]].concat(), job.gpus_per_node().into(), field.span, field.span);
        }
        for (key, setting) in SETTINGS.into_iter().chain([(job.name_key(), "name"), (job.concurrencies_key(), "conc")])
        {
            let path = job.get(key).path();
            let Some(stated) = self.values.iter_mut().find(|stated| is_at(stated, &path)) else { continue };
            stated.setting = Some(setting);
            if let ("conc", Some((node, Some(points)))) = (setting, job.concurrencies()) {
                stated.value = Value::List(points.into_iter().map(|conc| Node::new(conc, node.span)).collect());
            }
        }
        if let Some(kind) = job.engine {
            let (section, inside) = (job.get(key::ENGINE), job.get(key::ENGINE).get(key::TYPE));
            self.values.retain(|stated| !is_at(stated, &section.path()) && !is_at(stated, &inside.path()));
            self.push(&["engine"], kind.name().into(), inside.span, inside.span);
        }
        self.push(&["srt-version"], (job.target.schema as i64 + 1).into(), job.span, job.span);
    }

    fn extras(&mut self, job: &Deployment, extras: &Extras) {
        if !extras.image.is_empty() && job.container().is_none_or(|node| node.to_text() != extras.image) {
            self.values.iter_mut().for_each(|stated| stated.setting = stated.setting.filter(|name| *name != "image"));
            self.push(&["image"], extras.image.clone().into(), job.span, job.span);
        }
        for (path, lines) in [(&["setup"][..], &extras.setup), (&["client", "setup"], &extras.client_setup)] {
            if !lines.is_empty() {
                let lines = lines.iter().map(|line| Node::new(line.clone(), job.span)).collect();
                self.push(path, Value::List(lines), job.span, job.span);
            }
        }
        self.leaves(&["client", "flags"], &extras.client_flags);
        // A custom benchmark has the client's variables among its fields already.
        let mut client_env = extras.client_env.clone();
        client_env.retain(|entry| self.values.iter().all(|stated| stated.span != entry.node.span));
        self.leaves(&["client", "env"], &client_env);
        extras.inferencex.iter().filter_map(|node| node.as_map()).for_each(|map| self.leaves(&["inferencex"], map));
        if let Some(length) = extras.master_acceptance.as_ref().filter(|_| extras.unpinned_roles.is_none()) {
            self.push(&["inferencex", "acceptance"], length.value.clone(), length.span, length.span);
        }
    }

    fn role_values(&mut self, job: &Deployment, role: &Role) {
        let counts = [
            ("workers", Some(role.worker_count()), role.workers.as_ref()),
            ("nodes", role.node_count(), role.nodes.as_ref()),
            ("gpus", Some(job.gpus_per_worker(role)), role.gpus.as_ref().or(role.nodes.as_ref())),
        ];
        for (name, count, entry) in counts {
            if job.leaves_workers_to_row(role) && (name == "workers" || name == "gpus" && role.gpus.is_none()) {
                continue;
            }
            let (span, key_span) = entry.map_or((role.span, role.span), |entry| (entry.node.span, entry.key_span));
            count.into_iter().for_each(|count| self.push(&[name], count.into(), span, key_span));
        }
        match job.engine.filter(|kind| engine::of(*kind).takes_command_line()) {
            Some(kind) => self.leaves(&["flags"], &command_line(kind, &role.flags)),
            None => self.leaves(&["flags"], &role.flags),
        }
        for Entry { key, key_span, node } in &role.env {
            self.push(&["env", key], node.to_text().into(), node.span, *key_span);
        }
    }
}

/// The flags that reach an engine's command line, under their catalog names and with JSON opened.
fn command_line(kind: EngineKind, flags: &Map) -> Map {
    let resolved = Flags::new(kind, flags);
    let mut passed: Vec<(usize, _)> = resolved.iter().filter(|stated| stated.is_passed()).enumerate().collect();
    // srtctl sorts the keys, and the engine keeps the last spelling of a flag.
    passed.sort_by_key(|(_, stated)| &stated.entry.key);
    let (mut named, mut order) = (Map::default(), foldhash::HashMap::default());
    for (position, stated) in passed {
        let Entry { key, key_span, node } = stated.entry;
        let (path, negated) = flag_path(kind, key);
        let is_json = node.as_str().is_some_and(|text| text.trim_start().starts_with(['{', '[']));
        let node = match stated.json() {
            _ if negated && node.as_bool().is_some() => Node::new(false, node.span),
            Ok(json) if is_json => json.clone(),
            _ => Node::new(engine::number(node).unwrap_or_else(|| node.value.clone()), node.span),
        };
        let Some((last, parents)) = path.split_last() else { continue };
        order.insert(path[0].clone(), position);
        let section = parents.iter().fold(&mut named, |map, key| map.section(key, *key_span));
        section.insert(Entry { key: last.clone(), key_span: *key_span, node });
    }
    named.sort_by_key(|key| order.get(key).copied());
    named
}

/// Where a spelling of a flag stands below `flags`, and whether it is a `no-NAME`.
pub(super) fn flag_path(kind: EngineKind, key: &str) -> (Vec<Text>, bool) {
    let engine = engine::of(kind);
    let slot = engine.slot(key);
    if !engine.takes_command_line() {
        return (vec![slot.name], false);
    }
    let alone: Map = [Entry::new(key, Node::default())].into_iter().collect();
    let known = Flags::new(kind, &alone).iter().find_map(|stated| stated.flag);
    let mut path: Vec<Text> = slot.name.splitn(crate::base::limits::NESTING.max, '.').map(Text::from).collect();
    path.first_mut().into_iter().zip(known).for_each(|(name, flag)| *name = flag.name.into());
    (path, slot.negated)
}

/// A value as it is printed. Equal values give equal text, whatever their digits and the order of their keys.
pub(super) fn canonical(value: &Value) -> String {
    fn settle(value: &mut Value) {
        match value {
            Value::Decimal(_) => value
                .as_f64()
                .filter(|number| number.is_finite())
                .into_iter()
                .for_each(|it| *value = Value::from_f64(it)),
            Value::List(items) => items.iter_mut().for_each(|item| settle(&mut item.value)),
            Value::Map(map) => {
                map.sort_by_key(|key| Text::from(key));
                map.nodes_mut().for_each(|node| settle(&mut node.value));
            }
            _ => {}
        }
    }
    let mut value = value.clone();
    settle(&mut value);
    literal(&value)
}

/// A value on one line, with text in quotes.
pub(super) fn literal(value: &Value) -> String {
    match value {
        Value::List(items) => format!("[{}]", items.iter().map(|item| literal(item)).collect::<Vec<_>>().join(", ")),
        Value::Map(map) if !map.is_empty() => {
            let entries: Vec<String> = map.iter().map(|it| format!("{} = {}", it.key, literal(&it.node))).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        other => other.to_json(),
    }
}

/// The values at or below a path, as one value.
pub(super) fn gathered(values: &[&Stated], depth: usize) -> Option<Value> {
    let mut map = Map::default();
    for stated in values {
        match stated.path.get(depth..) {
            None | Some([]) => return Some(stated.value.clone()),
            Some(below) => map.set_at(below, Node::new(stated.value.clone(), stated.span)),
        }
    }
    (!map.is_empty()).then_some(Value::Map(map))
}
