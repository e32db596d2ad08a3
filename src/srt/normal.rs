//! One spelling for jobs that run the same.

use foldhash::{HashMap, HashSet};

use super::Deployment;
use super::deployment::{integer, key};
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::engine::{self, Engine, Flags, Stated};

/// The document, with one spelling for all that srtctl and the engine treat alike.
pub(crate) fn document(deployment: &Deployment) -> Map {
    let mut normal = deployment.clone();
    let node = |value: Value| Node::derived(value, deployment.span);
    for (role, original) in normal.roles.iter_mut().zip(&deployment.roles) {
        for count in [&mut role.nodes, &mut role.workers].into_iter().flatten() {
            count.node.value = integer(&count.node).map_or_else(|| count.node.value.clone(), Value::Int);
        }
        if original.worker_count() > 0 {
            role.gpus = Some(Entry::new("", node(deployment.gpus_per_worker(original).into())));
        }
        if let Some(engine) = deployment.engine.map(engine::of).filter(|engine| engine.takes_command_line()) {
            role.flags = normal_flags(engine, &original.flags);
        }
    }
    let mut document = super::document(normal);
    let mut set = |field, value| document.set_at(&deployment.get(field).path(), node(value));
    set(key::GPUS_PER_NODE, deployment.gpus_per_node().into());
    if let Some(engine) = deployment.engine {
        set(key::ENGINE_TYPE, engine.name().into());
    }
    if let Some((_, Some(points))) = deployment.concurrencies() {
        set(deployment.concurrencies_key(), Value::List(points.into_iter().map(|point| node(point.into())).collect()));
    }
    document
}

fn normal_flags(engine: &dyn Engine, flags: &Map) -> Map {
    let deciding = deciding_keys(engine, flags);
    let normal = |stated: Stated| {
        let (name, negated) = slot(engine, stated);
        let is_object = stated.entry.node.as_str().is_some_and(|text| text.trim_start().starts_with('{'));
        let node = stated.json().ok().filter(|_| is_object).unwrap_or(&stated.entry.node).clone();
        Entry { key: if negated { format!("no-{name}").into() } else { name }, key_span: stated.entry.key_span, node }
    };
    let flags = Flags::new(engine.kind(), flags);
    flags.iter().filter(|stated| stated.is_passed() && deciding.contains(&stated.entry.key)).map(normal).collect()
}

/// For each flag, the one of its spellings that takes effect: srtctl sorts the keys, and the engine keeps the last.
pub(crate) fn deciding_keys(engine: &dyn Engine, flags: &Map) -> HashSet<Text> {
    let mut deciding: HashMap<Text, (bool, Text)> = HashMap::default();
    for stated in Flags::new(engine.kind(), flags).iter() {
        let known = deciding.entry(slot(engine, stated).0).or_default();
        *known = std::mem::take(known).max((stated.is_passed(), stated.entry.key.clone()));
    }
    deciding.into_values().map(|(_, key)| key).collect()
}

/// A flag's name, for an abbreviation too, and whether the key negates it.
fn slot(engine: &dyn Engine, stated: Stated) -> (Text, bool) {
    match stated.flag.filter(|_| stated.inner.is_none()) {
        Some(flag) => (flag.name.into(), stated.negated),
        None => {
            let slot = engine.slot(&stated.entry.key);
            (slot.name, slot.negated)
        }
    }
}
