//! Where each layout keeps a role's counts, flags and variables: takes them out of a document and puts them back.

use smallvec::{SmallVec, smallvec};

use super::fields::{self, Fields};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::EngineKind;
use crate::engine::{self, Origin, RoleKind};
use crate::srt::{Common, Deployment, Role, Schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RolePart {
    Nodes,
    Workers,
    Gpus,
    Env,
    Flags,
}

pub(super) const PARTS: [RolePart; 5] =
    [RolePart::Nodes, RolePart::Workers, RolePart::Gpus, RolePart::Env, RolePart::Flags];

pub(crate) type FieldPath = SmallVec<[&'static str; 3]>;

/// The path of a part of a role in the deployment's layout.
pub(crate) fn role_path(deployment: &Common, role: RoleKind, part: RolePart) -> FieldPath {
    path_in(deployment.target.schema, deployment.engine.unwrap_or(EngineKind::Sglang), role, part)
}

#[inline]
pub(super) fn path_in(schema: Schema, engine: EngineKind, role: RoleKind, part: RolePart) -> FieldPath {
    if schema == Schema::V2 {
        return smallvec!["roles", role.name(), ["nodes", "workers", "gpus", "env", "args"][part as usize]];
    }
    let by_role = |keys: [&'static str; 3]| keys[role as usize];
    match part {
        RolePart::Nodes => smallvec!["resources", by_role(["prefill_nodes", "decode_nodes", "agg_nodes"])],
        RolePart::Workers => smallvec!["resources", by_role(["prefill_workers", "decode_workers", "agg_workers"])],
        RolePart::Gpus => smallvec!["resources", by_role(["gpus_per_prefill", "gpus_per_decode", "gpus_per_agg"])],
        RolePart::Env => {
            smallvec!["backend", by_role(["prefill_environment", "decode_environment", "aggregated_environment"])]
        }
        RolePart::Flags => {
            // No job in schema 1 has an engine without a section there.
            let config = super::Backend::of(Some(engine)).config.unwrap_or_default();
            smallvec!["backend", config, old_name(role)]
        }
    }
}

/// What schema 1 calls a role everywhere but in `resources`.
pub(super) fn old_name(role: RoleKind) -> &'static str {
    if role == RoleKind::Agg { "aggregated" } else { role.name() }
}

/// The part of a role that a path of either layout leads to or into, and the keys that are left below it.
pub(crate) fn role_part<S: AsRef<str>>(path: &[S]) -> Option<(RoleKind, RolePart, &[S])> {
    let schema = match path.first()?.as_ref() {
        "roles" => Schema::V2,
        "resources" | "backend" => Schema::V1,
        _ => return None,
    };
    let engine =
        path.get(1)?.as_ref().strip_suffix("_config").and_then(EngineKind::named).unwrap_or(EngineKind::Sglang);
    RoleKind::ALL.into_iter().flat_map(|role| PARTS.map(|part| (role, part))).find_map(|(role, part)| {
        let own = path_in(schema, engine, role, part);
        let (start, rest) = path.split_at_checked(own.len())?;
        start.iter().map(AsRef::as_ref).eq(own).then_some((role, part, rest))
    })
}

/// Moves what a job's document says of each role out of it. A null, an empty map or a value of the wrong shape stays.
pub(super) fn take_roles(fields: &mut Map, schema: Schema, engine: Option<EngineKind>) -> Vec<Role> {
    let take_role = |kind: RoleKind| {
        let header =
            fields.entry_at(&["roles", kind.name()]).filter(|_| schema == Schema::V2).map(|entry| entry.key_span);
        let mut take = |part: RolePart| {
            let path = path_in(schema, engine.unwrap_or(EngineKind::Sglang), kind, part);
            let node = fields.get_at(&path)?;
            let belongs = match part {
                RolePart::Flags if schema == Schema::V1 && engine.is_none() => false,
                RolePart::Flags | RolePart::Env => node.as_map().is_some_and(|map| !map.is_empty()),
                _ => !node.is_null(),
            };
            // The section stays although it is empty, since findings about it need its place.
            let (key, section) = path.split_last().filter(|_| belongs)?;
            fields.get_at_mut(section)?.value.as_map_mut()?.remove(key)
        };
        let [nodes, workers, gpus, env, flags] = PARTS.map(&mut take);
        let first = [&flags, &workers, &nodes, &gpus, &env].into_iter().flatten().next()?.key_span;
        let content = |entry: Option<Entry>| entry.and_then(|entry| entry.node.value.into_map()).unwrap_or_default();
        Some(Role {
            kind,
            span: header.unwrap_or(first),
            nodes,
            workers,
            gpus,
            flags: content(flags),
            env: content(env),
        })
    };
    RoleKind::ALL.into_iter().filter_map(take_role).collect()
}

/// The whole YAML document, with its sections in schema order.
pub(crate) fn document(deployment: Deployment) -> Map {
    let Deployment { common: Common { origin, span, target, engine, mut fields, .. }, roles, .. } = deployment;
    let writes_json = origin == Origin::Source && engine.is_some_and(|kind| engine::of(kind).takes_command_line());
    for Role { kind, span, nodes, workers, gpus, mut flags, env } in roles {
        if let Some(kind) = engine.filter(|_| writes_json) {
            engine::of(kind).respell_for_srtctl(&mut flags);
        }
        if writes_json && flags.iter().any(|entry| holds_map(&entry.node)) {
            // srtctl reads a list under one of its own keys as data.
            let own_keys = engine.map_or(&[][..], |kind| engine::of(kind).launcher_keys());
            let keys: Vec<bool> = flags.iter().map(|entry| own_keys.contains(&entry.key.as_str())).collect();
            for (node, is_own) in flags.nodes_mut().zip(keys) {
                if !is_own || node.as_list().is_none() {
                    maps_to_json(node);
                }
            }
        }
        let filled = |map: Map| (!map.is_empty()).then(|| Node::new(map, span));
        let mut put = |part, node: Option<Node>| {
            if let Some(node) = node {
                fields.set_at(&path_in(target.schema, engine.unwrap_or(EngineKind::Sglang), kind, part), node);
            }
        };
        put(RolePart::Nodes, nodes.map(|entry| entry.node));
        put(RolePart::Workers, workers.map(|entry| entry.node));
        put(RolePart::Gpus, gpus.map(|entry| entry.node));
        put(RolePart::Env, filled(env));
        put(RolePart::Flags, filled(flags));
    }
    if target.schema == Schema::V2 {
        fields.set("schema", Node::derived(2, span));
    }
    sort(&mut fields, fields::top(target.schema));
    fields
}

/// Sorts the fields once for many jobs, so that writing each of them copies no section.
pub(crate) fn sort_fields(common: &mut Common) {
    sort(&mut common.fields, fields::top(common.target.schema));
}

#[inline]
fn holds_map(node: &Node) -> bool {
    node.as_map().is_some() || node.as_list().is_some_and(|items| items.iter().any(holds_map))
}

/// srtctl would hand a map to the engine in Python's syntax, also one that is an item of a list.
fn maps_to_json(node: &mut Node) {
    match &mut node.value {
        Value::Map(_) => node.value = Value::Str(node.to_json().into()),
        Value::List(items) => items.iter_mut().for_each(maps_to_json),
        _ => {}
    }
}

/// A section that is in order already is left as it is, so that a shared one is not copied.
fn sort(section: &mut Map, known: &Fields) {
    let mut ranks = SmallVec::<[usize; 16]>::new();
    for (key, node) in section.iter_mut() {
        let rank = known.rank(key);
        if let (Value::Map(map), Some(field)) = (&mut node.value, known.get(rank))
            && !is_sorted(map, &field.children)
        {
            sort(map, &field.children);
        }
        ranks.push(rank);
    }
    if !ranks.is_sorted() {
        section.sort_by_key(|key| known.rank(key));
    }
}

fn is_sorted(section: &Map, known: &Fields) -> bool {
    if known.is_empty() {
        return true;
    }
    let mut last_rank = 0;
    for entry in section {
        let rank = known.rank(&entry.key);
        if rank < last_rank {
            return false;
        }
        if let (Some(map), Some(field)) = (entry.node.as_map(), known.get(rank))
            && !is_sorted(map, &field.children)
        {
            return false;
        }
        last_rank = rank;
    }
    true
}

/// The dotted YAML path of the innermost entry at a span.
pub(crate) fn path_of(deployment: &Deployment, span: Span) -> Option<String> {
    let mut best: Option<(u32, String)> = None;
    let mut consider = |path: &[&str], entry: &Entry| {
        let holder = [entry.key_span, entry.node.span].into_iter().find(|holder| holder.contains(span));
        if let Some(size) = holder.map(|holder| holder.end - holder.start)
            && best.as_ref().is_none_or(|(smallest, above)| {
                // The parts of one expression in source share a span, and then the deeper path tells more.
                size < *smallest || (size == *smallest && path.len() > above.split('.').count())
            })
        {
            best = Some((size, path.join(".")));
        }
    };
    for role in &deployment.roles {
        let path = |part| role_path(deployment, role.kind, part);
        for (part, count) in PARTS.into_iter().zip([&role.nodes, &role.workers, &role.gpus]) {
            count.iter().for_each(|entry| consider(&path(part), entry));
        }
        role.flags.walk(&path(RolePart::Flags), &mut consider);
        role.env.walk(&path(RolePart::Env), &mut consider);
        if role.span == span && deployment.target.schema == Schema::V1 && !role.flags.is_empty() {
            consider(&path(RolePart::Flags), &Entry::new("", Node::new(Value::Null, span)));
        }
    }
    deployment.fields.walk(&[], &mut consider);
    best.map(|(_, path)| path)
}
