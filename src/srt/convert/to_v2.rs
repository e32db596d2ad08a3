//! Schema 1's spellings to schema 2's.

use super::spellings::{DEDICATED, POWER_INTERVAL, RENAMED, TACHOMETER_INTERVAL};
use super::{Conversion, derived, make_text};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::base::version::Version;
use crate::engine::RoleKind;
use crate::srt::layout::old_name;
use crate::srt::{Schema, fields};

/// The last release known to spell `set_visible_devices` as schema 1 does.
const EARLY: Version = Version::new(2, 2, 1);

pub(super) fn convert(job: &mut Conversion) {
    infra(job);
    if job.get(&["backend"]).is_some() {
        kv_events(job);
        mooncake(job);
        backend(job);
    }
    lone_engine_type(job.fields());

    let overrules_version = [&["dynamo", "hash"][..], &["dynamo", "wheel"], &["dynamo", "source"]]
        .iter()
        .any(|path| job.get(path).is_some())
        || job.get(&["dynamo", "top_of_tree"]).is_some_and(|node| fields::boolean(node) == Some(true));
    if overrules_version {
        job.take(&["dynamo", "version"]);
    }
    for (old, new) in DEDICATED {
        if let Some((span, true)) = job.take_switch(old) {
            job.put(new, derived("dedicated", span));
        }
    }
    RENAMED.iter().for_each(|(old, new)| job.rename(old, new));
    telemetry(job);
    unused_benchmark_keys(job);
}

fn backend(job: &mut Conversion) {
    let Some((_, backend)) = job.take_map(&["backend"]) else { return };
    let is_early = job.target().release.is_some_and(|release| release <= EARLY);
    for entry in backend {
        let key = match entry.key.as_str() {
            "set_cuda_visible_devices" if !is_early => "set_visible_devices".into(),
            key if key.ends_with("_config") && fields::at(Schema::V1, &["backend", key]).is_some() => {
                job.refuse_rest(&["backend", key], entry.node.value.into_map().unwrap_or_default());
                continue;
            }
            _ => entry.key.clone(),
        };
        // Unlike a null elsewhere, `connector: null` differs from leaving the key out.
        job.put(&["engine", &key], entry);
    }
}

/// `engine: {type: sglang}` is written `engine: sglang`, and not at all when the roles name their engines.
fn lone_engine_type(fields: &mut Map) {
    let Some(engine) = fields.get_mut("engine") else { return };
    if let Some(name) = engine.as_map().filter(|map| map.len() == 1).and_then(|map| map.get("type")) {
        *engine = name.clone();
        if RoleKind::ALL.iter().any(|role| fields.get_at(&["roles", role.name(), "engine"]).is_some()) {
            fields.remove("engine");
        }
    }
}

fn kv_events(job: &mut Conversion) {
    const PATH: &[&str] = &["backend", "kv_events_config"];
    let mut by_role = match job.get(PATH).and_then(|node| Some((node.span, fields::boolean(node)?))) {
        Some((span, on)) => {
            job.take(PATH);
            ["prefill", "decode"]
                .into_iter()
                .filter(|_| on)
                .map(|role| Entry::new(role, Node::derived(true, span)))
                .collect()
        }
        None => job.take_map(PATH).unwrap_or_default().1,
    };
    for role in RoleKind::ALL {
        if let Some(entry) = by_role.remove(old_name(role)).filter(|_| job.deployment.role(role).is_some()) {
            job.put(&["roles", role.name(), "kv_events"], entry);
        }
    }
    job.refuse_rest(PATH, by_role);
}

fn mooncake(job: &mut Conversion) {
    const PATH: &[&str] = &["backend", "mooncake_kv_store"];
    let Some((span, mut store)) = job.take_map(PATH) else { return };
    let mut settings = Map::default();
    for (old, new) in [
        ("container", &["container"][..]),
        ("master_extra_args", &["args"]),
        ("store_config", &["options", "store_config"]),
    ] {
        if let Some(entry) = store.remove(old).filter(|entry| !entry.node.is_null()) {
            settings.set_at(new, entry.node);
        }
    }
    add_service(job, "mooncake-master", span, settings);
    match store.remove("env").map(|entry| entry.node) {
        Some(Node { value: Value::Map(mut env), .. }) => {
            env.nodes_mut().for_each(make_text);
            job.deployment.roles.iter_mut().for_each(|role| role.env.extend(env.iter().cloned()));
        }
        Some(other) => job.wrong_type("backend.mooncake_kv_store.env", "a map", &other),
        None => {}
    }
    job.refuse_rest(PATH, store);
}

fn infra(job: &mut Conversion) {
    if job.fields().get("infra").is_none() {
        return;
    }
    let is_dynamo = job.deployment.frontend() == "dynamo";
    let dedicated = job.take_switch(&["infra", "etcd_nats_dedicated_node"]);
    let payload = job.take(&["infra", "nats_max_payload_mb"]).filter(|_| is_dynamo);
    if let Some((_, rest)) = job.take_map(&["infra"]) {
        job.refuse_rest(&["infra"], rest);
    }
    let placement = match dedicated {
        Some((span, true)) if !is_dynamo => {
            let message = "srt-slurm 2.x has a node for etcd and NATS only with the Dynamo frontend".to_owned();
            return job.refuse(span, message, "remove `infra.etcd_nats_dedicated_node`");
        }
        Some((span, true)) => Some(Node::derived("dedicated", span)),
        Some((span, false)) if payload.is_some() => Some(Node::derived("infra", span)),
        _ => None,
    };
    let mut settings = Map::default();
    let mut nats_span = payload.as_ref().map(|entry| entry.key_span);
    if let Some(node) = placement {
        let span = node.span;
        settings.set_at(&["placement", "node"], node);
        add_service(job, "etcd", span, settings.clone());
        let on_nats = |plane: &&str| job.get(&["dynamo", plane]).is_some_and(|node| node.as_str() == Some("nats"));
        nats_span = nats_span.or(["request_plane", "event_plane"].iter().any(on_nats).then_some(span));
    }
    if let Some(entry) = payload {
        settings.set_at(&["options", "max_payload_mb"], entry.node);
    }
    if let Some(span) = nats_span {
        add_service(job, "nats", span, settings);
    }
}

/// Declares the service that has `name` as its name and its type. If source declares it too, its own keys win.
fn add_service(job: &mut Conversion, name: &str, span: Span, settings: Map) {
    if job.fields().get("services").is_none() {
        job.fields().set("services", Node::derived(Vec::new(), span));
    }
    let Some(Node { value: Value::List(services), .. }) = job.fields().get_mut("services") else { return };
    let is_named = |service: &&mut Map| service.get("name").is_some_and(|node| node.as_str() == Some(name));
    match services.iter_mut().filter_map(|node| node.value.as_map_mut()).find(is_named) {
        Some(declared) => {
            let missing: Vec<Entry> = settings.into_iter().filter(|entry| declared.get(&entry.key).is_none()).collect();
            declared.extend(missing);
        }
        None => {
            let head = ["name", "type"].map(|key| Entry::new(key, Node::derived(name, span)));
            services.push(Node::derived(head.into_iter().chain(settings).collect::<Map>(), span));
        }
    }
}

fn telemetry(job: &mut Conversion) {
    let milliseconds = |number: f64| Value::Int((number.round() as i64).max(1));
    if let Some(entry) = job.take_positive(POWER_INTERVAL.0, |seconds| milliseconds(seconds * 1000.0)) {
        job.put(POWER_INTERVAL.1, entry);
    }
    if let Some(entry) = job.take_positive(TACHOMETER_INTERVAL.0, |hertz| milliseconds(1000.0 / hertz)) {
        job.put(TACHOMETER_INTERVAL.1, entry);
    }
    // Power is all that the section measures now. Another provider is left to be reported.
    if job.get(&["telemetry", "provider"]).is_some_and(|node| node.as_str() == Some("dcgm-power")) {
        job.take(&["telemetry", "provider"]);
    }
}

/// Schema 1 ignores the keys of other benchmark types, while schema 2 refuses them unless they have their default.
fn unused_benchmark_keys(job: &mut Conversion) {
    // A fragment states no type, and gets one from its launcher.
    let Some(benchmark_type) = job.get(&["benchmark", "type"]).map(|node| node.to_text()) else { return };
    let Some(benchmark) = job.fields().get_mut("benchmark").and_then(|node| node.value.as_map_mut()) else { return };
    benchmark.retain(|entry| {
        fields::benchmark_uses(&benchmark_type, &entry.key) != Some(false)
            || fields::at(Schema::V2, &["benchmark", &entry.key])
                .is_none_or(|field| field.default == entry.node.to_serde())
    });
}
