//! Schema 2's spellings to schema 1's.

use super::spellings::{DEDICATED, POWER_INTERVAL, RENAMED, TACHOMETER_INTERVAL};
use super::{Conversion, derived};
use crate::base::value::{Entry, Map, Node, Value};
use crate::base::version::Version;
use crate::engine::RoleKind;
use crate::srt::layout::old_name;
use crate::srt::{Schema, fields};

/// The releases in which `telemetry` measures power only if it is told to.
const POWER_BY_PROVIDER: std::ops::RangeInclusive<Version> = Version::new(1, 0, 47)..=Version::new(1, 0, 58);

pub(super) fn convert(job: &mut Conversion) {
    engine(job);
    roles(job);
    services(job);
    frontend_type(job);
    for (old, new) in DEDICATED {
        if let Some(span) = job.get(new).filter(|node| node.as_str() == Some("dedicated")).map(|node| node.span) {
            job.take(new);
            job.put(old, derived(true, span));
        }
    }
    RENAMED.iter().for_each(|(old, new)| job.rename(new, old));
    let is_upstream = |node: &Node| {
        node.as_str().is_some_and(|url| url.trim_end_matches(".git").ends_with("github.com/ai-dynamo/dynamo"))
    };
    if job.get(&["dynamo", "source", "git"]).is_some_and(is_upstream) {
        job.take(&["dynamo", "source", "git"]);
    }
    for section in [["dynamo", "source"], ["frontend", "placement"], ["benchmark", "placement"]] {
        if let Some((_, rest)) = job.take_map(&section) {
            job.refuse_rest(&section, rest);
        }
    }
    telemetry(job);
}

fn engine(job: &mut Conversion) {
    if job.get(&["engine"]).is_some_and(|node| node.as_str().is_some()) {
        return job.rename(&["engine"], &["backend", "type"]);
    }
    for entry in job.take_map(&["engine"]).unwrap_or_default().1 {
        let key =
            if entry.key == "set_visible_devices" { "set_cuda_visible_devices".into() } else { entry.key.clone() };
        if fields::at(Schema::V1, &["backend", &key]).is_none() && fields::at(Schema::V2, &["engine", &key]).is_some() {
            job.unsupported(&format!("engine.{key}"), entry.key_span);
        } else {
            job.put(&["backend", &key], entry);
        }
    }
}

fn roles(job: &mut Conversion) {
    if job.get(&["roles"]).is_none() {
        return;
    }
    for role in RoleKind::ALL {
        if let Some(entry) = job.take(&["roles", role.name(), "kv_events"]) {
            spread_kv_events(job);
            job.fields().set_at(&["backend", "kv_events_config", old_name(role)], entry.node);
        }
        if let Some((_, rest)) = job.take_map(&["roles", role.name()]) {
            job.refuse_rest(&["roles", role.name()], rest);
        }
    }
    if let Some((_, rest)) = job.take_map(&["roles"]) {
        job.refuse_rest(&["roles"], rest);
    }
}

/// Spells `kv_events_config: true` by role, so that one role's own setting can join it.
fn spread_kv_events(job: &mut Conversion) {
    const PATH: &[&str] = &["backend", "kv_events_config"];
    if job.get(PATH).is_some_and(|node| node.as_map().is_none())
        && let Some((span, true)) = job.take_switch(PATH)
    {
        for role in ["prefill", "decode"] {
            job.put(&["backend", "kv_events_config", role], derived(true, span));
        }
    }
}

fn services(job: &mut Conversion) {
    let Some(Entry { node, .. }) = job.take(&["services"]) else { return };
    let Value::List(services) = node.value else { return job.wrong_type("services", "a list", &node) };
    for node in services {
        let Value::Map(mut service) = node.value else { return job.wrong_type("services", "a list of maps", &node) };
        let name = service.remove("name").map(|entry| entry.node.to_text()).unwrap_or_default();
        let kind = service.remove("type").map(|entry| entry.node.to_text()).unwrap_or_default();
        match kind.as_str() {
            "etcd" | "nats" => discovery_service(job, &kind, &mut service),
            "mooncake-master" => {
                const STORE: [&str; 2] = ["backend", "mooncake_kv_store"];
                job.put(&STORE, derived(Map::default(), node.span));
                for (new, old) in [
                    (&["container"][..], "container"),
                    (&["args"], "master_extra_args"),
                    (&["options", "store_config"], "store_config"),
                ] {
                    service.remove_at(new).into_iter().for_each(|entry| job.put(&[STORE[0], STORE[1], old], entry));
                }
            }
            _ => {
                job.unsupported(&format!("services: {name}"), node.span);
                continue;
            }
        }
        job.refuse_rest(&["services"], service);
    }
}

fn discovery_service(job: &mut Conversion, kind: &str, service: &mut Map) {
    let placement = service.get_at(&["placement", "node"]).map(|node| (node.as_str(), node.span));
    if let Some((Some(place @ ("dedicated" | "infra")), span)) = placement {
        job.put(&["infra", "etcd_nats_dedicated_node"], derived(place == "dedicated", span));
        service.remove_at(&["placement", "node"]);
    }
    if kind == "nats"
        && let Some(entry) = service.remove_at(&["options", "max_payload_mb"])
    {
        job.put(&["infra", "nats_max_payload_mb"], entry);
    }
}

fn frontend_type(job: &mut Conversion) {
    const PATH: &[&str] = &["frontend", "type"];
    let Some((name, span)) = job.get(PATH).and_then(|node| Some((node.as_str()?, node.span))) else { return };
    let is_in = |schema| fields::at(schema, PATH).is_some_and(|field| field.choices.contains(&name));
    if name == "sglang-router" {
        job.fields().set_at(PATH, Node::derived("sglang", span));
    } else if name == "sglang" {
        let message = format!(
            "srt-slurm {} cannot run SGLang without a router, which `frontend.type = \"sglang\"` means",
            job.target()
        );
        job.refuse(span, message, "for SGLang's router, write \"sglang-router\"");
    } else if is_in(Schema::V2) && !is_in(Schema::V1) {
        let stated = format!("frontend.type: {name}");
        // The value stays, so that a recipe that allows this for a fork does not become a Dynamo job.
        job.unsupported(&stated, span);
    }
}

fn telemetry(job: &mut Conversion) {
    if let Some(entry) = job.take_positive(POWER_INTERVAL.1, |milliseconds| Value::from_f64(milliseconds / 1000.0)) {
        job.put(POWER_INTERVAL.0, entry);
    }
    if let Some(entry) = job.take_positive(TACHOMETER_INTERVAL.1, |milliseconds| Value::from_f64(1000.0 / milliseconds))
    {
        job.put(TACHOMETER_INTERVAL.0, entry);
    }
    // The scraper of those releases needs an image, so a section without one is about power.
    if job.target().release.is_some_and(|release| POWER_BY_PROVIDER.contains(&release))
        && job.get(&["telemetry", "container_image"]).is_none()
        && job.get(&["telemetry", "provider"]).is_none()
        && let Some(span) = job.get(&["telemetry", "dcgm_exporter"]).map(|node| node.span)
    {
        job.put(&["telemetry", "provider"], derived("dcgm-power", span));
        job.put(POWER_INTERVAL.0, derived(Value::from_f64(1.0), span));
        job.put(&["telemetry", "storage_subdir"], derived("power", span));
    }
}
