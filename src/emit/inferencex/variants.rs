//! One override file for the jobs of a single-node row: what they share, and a variant for each concurrency.

use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};

/// Each job is a whole document with its concurrency. None has a null that another lacks, since null in a variant
/// deletes.
pub(super) fn override_file(jobs: &[(i64, Map)], span: Span) -> Map {
    let mut shared = jobs.first().map(|(_, first)| first.clone()).unwrap_or_default();
    jobs.iter().for_each(|(_, job)| shared = intersection(&shared, job));
    // With one job all is shared, but a file without a variant starts nothing.
    shared.remove_at(super::recipes::CONC);
    let own: Vec<Map> = jobs.iter().map(|(_, job)| difference(job, &shared)).collect();

    let mut file = Map::default();
    file.set("base", Node::derived(shared, span));
    match zipped(&own.iter().collect::<Vec<_>>(), span) {
        Some(lists) => file.set("zip_override_concurrency", Node::derived(lists, span)),
        None => jobs
            .iter()
            .zip(own)
            .for_each(|((conc, _), own)| file.set(format!("override_c{conc}"), Node::derived(own, span))),
    }
    file
}

fn intersection(one: &Map, other: &Map) -> Map {
    let shared = one.iter().filter_map(|entry| match (&entry.node, other.get(&entry.key)?) {
        (one, other) if one.value == other.value => Some(entry.clone()),
        (one, other) => with_map(entry, intersection(one.as_map()?, other.as_map()?)),
    });
    shared.collect()
}

fn difference(job: &Map, shared: &Map) -> Map {
    let own = job.iter().filter_map(|entry| match shared.get(&entry.key) {
        None => Some(entry.clone()),
        Some(shared) => with_map(entry, difference(entry.node.as_map()?, shared.as_map()?)),
    });
    own.collect()
}

fn with_map(entry: &Entry, map: Map) -> Option<Entry> {
    (!map.is_empty()).then(|| Entry::new(entry.key.clone(), Node::derived(map, entry.node.span)))
}

/// The maps as one with a list at each leaf, if they have the same leaves and those are scalars.
fn zipped(maps: &[&Map], span: Span) -> Option<Map> {
    let first = maps.first().filter(|first| !first.is_empty() && maps.iter().all(|map| map.len() == first.len()))?;
    let zip = |entry: &Entry| {
        let nodes: Vec<&Node> = maps.iter().map(|map| map.get(&entry.key)).collect::<Option<_>>()?;
        let node = match nodes.iter().map(|node| node.as_map()).collect::<Option<Vec<_>>>() {
            Some(inner) => Node::derived(zipped(&inner, span)?, span),
            None if nodes.iter().any(|node| node.as_map().is_some() || node.as_list().is_some()) => return None,
            None => Node::derived(nodes.into_iter().cloned().collect::<Vec<_>>(), span),
        };
        Some(Entry::new(entry.key.clone(), node))
    };
    first.iter().map(zip).collect()
}

/// The paths of a document's nulls.
pub(super) fn nulls(document: &Map) -> Vec<String> {
    let mut paths = Vec::new();
    document.walk(&[], &mut |path, entry| paths.extend(entry.node.is_null().then(|| path.join("."))));
    paths
}
