//! The paths at which the two layouts keep the same field.

use crate::base::value::Text;
use crate::srt::Schema;

type Path = &'static [&'static str];

/// Fields whose value means the same at schema 1's path and at schema 2's.
pub(super) const RENAMED: &[(Path, Path)] = &[
    (&["frontend", "orchestrator_placement"], &["frontend", "placement", "node"]),
    (&["benchmark", "client_placement"], &["benchmark", "placement", "node"]),
    (&["dynamo", "version"], &["dynamo", "source", "pypi"]),
    (&["dynamo", "wheel"], &["dynamo", "source", "wheel"]),
    (&["dynamo", "hash"], &["dynamo", "source", "rev"]),
    (&["dynamo", "cargo_patches"], &["dynamo", "source", "patches"]),
];

/// A switch of schema 1 that is the placement `dedicated` in schema 2.
pub(super) const DEDICATED: [(Path, Path); 2] = [
    (&["frontend", "dedicated_node"], &["frontend", "placement", "node"]),
    (&["benchmark", "client_dedicated_node"], &["benchmark", "placement", "node"]),
];

/// Seconds between samples in schema 1, and milliseconds in schema 2.
pub(super) const POWER_INTERVAL: (Path, Path) =
    (&["telemetry", "default_frequency"], &["telemetry", "collect_interval_ms"]);

/// Hertz in schema 1, and milliseconds between samples in schema 2.
pub(super) const TACHOMETER_INTERVAL: (Path, Path) =
    (&["observability", "tachometer", "default_frequency"], &["observability", "tachometer", "collect_interval_ms"]);

/// Every other key of `backend` has the same name in `engine`.
const OTHERS: &[(Path, Path)] = &[
    POWER_INTERVAL,
    TACHOMETER_INTERVAL,
    (&["backend", "kv_events_config", "prefill"], &["roles", "prefill", "kv_events"]),
    (&["backend", "kv_events_config", "decode"], &["roles", "decode", "kv_events"]),
    (&["backend", "kv_events_config", "aggregated"], &["roles", "agg", "kv_events"]),
    (&["backend", "set_cuda_visible_devices"], &["engine", "set_visible_devices"]),
];

/// The other layout's paths for the same field. Assigning one spelling in source replaces the others.
pub(crate) fn other_spellings(path: &[Text]) -> Vec<Vec<Text>> {
    let owned = |path: Vec<&str>| path.into_iter().map(Text::from).collect();
    let path: Vec<&str> = path.iter().map(Text::as_str).collect();
    [Schema::V1, Schema::V2].into_iter().flat_map(|schema| respelt(&path, schema)).map(owned).collect()
}

/// Where `schema` keeps what the other layout has at `path`.
pub(crate) fn successor(path: &[&str], schema: Schema) -> Option<String> {
    let section = match (schema, path) {
        (Schema::V2, ["backend"]) => "engine` and `roles",
        (Schema::V2, ["infra"]) => "services",
        (Schema::V2, ["resources", _]) => "roles",
        (Schema::V1, ["engine"]) => "backend",
        (Schema::V1, ["roles"]) => "resources` and `backend",
        (Schema::V1, ["services"]) => "infra",
        (Schema::V1, ["dynamo", "source"]) => "dynamo.version`, `hash` or `wheel",
        (Schema::V1, [section, "placement"]) => return successor(&[section, "placement", "node"], schema),
        _ => return respelt(path, schema).first().map(|path| path.join(".")),
    };
    Some(section.to_owned())
}

/// The spellings in `schema` of a path of the other layout.
fn respelt<'a>(path: &[&'a str], schema: Schema) -> Vec<Vec<&'a str>> {
    let swap = |&(old, new): &(Path, Path)| {
        let (from, to) = if schema == Schema::V2 { (old, new) } else { (new, old) };
        Some([to, path.strip_prefix(from)?].concat())
    };
    let listed: Vec<_> = RENAMED.iter().chain(&DEDICATED).chain(OTHERS).filter_map(swap).collect();
    match path {
        ["backend", "kv_events_config"] => OTHERS
            .iter()
            .filter(|(old, _)| schema == Schema::V2 && old.starts_with(path))
            .map(|(_, new)| new.to_vec())
            .collect(),
        ["backend" | "engine", _, ..] if listed.is_empty() => swap(&(&["backend"], &["engine"])).into_iter().collect(),
        _ => listed,
    }
}
