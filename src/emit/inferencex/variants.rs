//! Override files: what several jobs share, and a variant for each.

use std::collections::BTreeSet;
use std::path::Path;

use indexmap::IndexMap;

use super::names::Part;
use crate::base::source::{Sources, Span};
use crate::base::value::{Entry, Map, Node, Value};
use crate::inferencex::fragment::CONC;
use crate::srt::deployment::integer;
use crate::{srt, yaml};

/// A job that a file must hold.
pub(super) struct Item {
    pub(super) part: Part,
    pub(super) document: Map,
    /// The job must have its `name` exactly.
    pub(super) keeps_name: bool,
}

impl Item {
    pub(super) fn is_same_job(&self, other: &Self) -> bool {
        match (&self.part, &other.part) {
            (Part::OfPoint(_), Part::OfPoint(_)) => {
                conc(&self.document) == conc(&other.document) && unnamed(&self.document) == unnamed(&other.document)
            }
            (one, another) => one == another && self.document == other.document,
        }
    }

    /// Whether a file has room for only one of two different jobs.
    pub(super) fn excludes(&self, other: &Self) -> bool {
        let is_one_place = self.part == other.part && !matches!(self.part, Part::OfPoint(_));
        is_one_place || self.part == Part::Whole || other.part == Part::Whole
    }
}

pub(super) fn conc(document: &Map) -> Option<i64> {
    integer(document.get_at(&CONC)?)
}

fn unnamed(document: &Map) -> Map {
    let mut document = document.clone();
    document.remove("name");
    document
}

/// A variant for each concurrency. No job has a null that another lacks, since null in a variant deletes.
pub(super) fn of_one_row(items: &[Item], span: Span) -> Map {
    let base = common(items);
    let own: Vec<Map> = items.iter().map(|item| difference(&item.document, &base)).collect();
    let lists = zipped(&own.iter().collect::<Vec<_>>(), span).filter(|_| nulls(&base).is_empty());
    let mut file = Map::default();
    file.set("base", Node::derived(base, span));
    match lists {
        Some(lists) => file.set("zip_override_concurrency", Node::derived(lists, span)),
        None => {
            for (item, own) in items.iter().zip(own) {
                file.set(format!("override_c{}", conc(&item.document).unwrap_or_default()), Node::derived(own, span));
            }
        }
    }
    file
}

/// Each job in the part that it asks for. The error is the index of a job that srtctl would read differently.
pub(super) fn shared_file(items: &[Item], key: &str, span: Span) -> Result<Map, usize> {
    let base = base_of(items, key, span);
    let own: Vec<Map> = items.iter().map(|item| changes(item, &base)).collect();
    let mut file = Map::default();
    file.set("base", Node::derived(base.clone(), span));

    let mut selectors = vec!["base".to_owned(); items.len()];
    let mut groups: IndexMap<&str, Vec<(usize, usize)>> = IndexMap::new();
    let mut points: IndexMap<&str, Vec<usize>> = IndexMap::new();
    for (at, item) in items.iter().enumerate() {
        match &item.part {
            Part::Whole | Part::Base => {}
            Part::Override(name) => {
                selectors[at] = format!("override_{name}");
                file.set(selectors[at].as_str(), Node::derived(own[at].clone(), span));
            }
            Part::ZipItem(group, index) => groups.entry(group).or_default().push((*index, at)),
            Part::OfPoint(group) => points.entry(group).or_default().push(at),
        }
    }
    for (group, members) in groups {
        // An index that no job asks for repeats a job, so that the later ones keep their place.
        let mut maps = vec![&own[members[0].1]; members.iter().map(|(index, _)| index + 1).max().unwrap_or(0)];
        for &(index, at) in &members {
            (maps[index], selectors[at]) = (&own[at], format!("zip_override_{group}[{index}]"));
        }
        let lists = zip(&maps, Some(&base), span).unwrap_or_default();
        file.set(format!("zip_override_{group}"), Node::derived(lists, span));
    }
    let is_alone = points.len() == 1 && file.len() == 1;
    for (group, members) in points {
        let maps: Vec<&Map> = members.iter().map(|at| &own[*at]).collect();
        let has_same_fields = maps.iter().all(|map| leaves(map) == leaves(maps[0]));
        match zip(&maps, Some(&base), span) {
            Some(lists) if has_same_fields && nulls(&base).is_empty() && nulls(maps[0]).is_empty() => {
                let name = free_name(&file, format!("zip_override_{}", if is_alone { "concurrency" } else { group }));
                members.iter().enumerate().for_each(|(index, at)| selectors[*at] = format!("{name}[{index}]"));
                file.set(name, Node::derived(lists, span));
            }
            _ => {
                for at in members {
                    let conc = conc(&items[at].document).unwrap_or_default();
                    selectors[at] = free_name(&file, format!("override_{group}_c{conc}"));
                    file.set(selectors[at].as_str(), Node::derived(own[at].clone(), span));
                }
            }
        }
    }
    first_misread(&file, items, &selectors).map_or(Ok(file), Err)
}

fn free_name(file: &Map, wanted: String) -> String {
    let numbered = (2..=file.len() + 2).map(|number| format!("{wanted}_{number}"));
    [wanted.clone()].into_iter().chain(numbered).find(|name| file.get(name).is_none()).unwrap_or(wanted)
}

/// Reads the file as srtctl would.
fn first_misread(file: &Map, items: &[Item], selectors: &[String]) -> Option<usize> {
    let (mut text, mut sources) = (String::new(), Sources::default());
    yaml::write(file, &mut text);
    let written = sources.add_text(Path::new("recipe.yaml"), text);
    let document = yaml::read(sources.file(written)).ok();
    let recipe = document.and_then(|document| srt::read(&document, srt::ReadOptions::default(), &mut Vec::new()));
    items.iter().zip(selectors).position(|(item, selector)| {
        let Some([job]) = recipe.as_ref().and_then(|it| <[_; 1]>::try_from(it.selected(selector)).ok()) else {
            return true;
        };
        let read = srt::document(job.deployment.clone());
        let has_name = !item.keeps_name
            || item.document.get("name").is_none_or(|name| read.get("name").is_some_and(|it| it.value == name.value));
        !has_name || unnamed(&read) != unnamed(&item.document)
    })
}

fn base_of(items: &[Item], key: &str, span: Span) -> Map {
    if let Some(item) = items.iter().find(|item| item.part == Part::Base) {
        return item.document.clone();
    }
    let mut base = common(items);
    for item in items {
        lift_nulls(&mut base, &item.document);
    }
    // srtctl names a variant after the base, so a base with the right name saves each its own.
    let stem = items.iter().find_map(|item| match &item.part {
        Part::Override(name) => item.document.get("name")?.as_str()?.strip_suffix(name.as_str())?.strip_suffix('_'),
        _ => None,
    });
    if stem.is_some() || base.get("name").is_none() {
        base.set("name", Node::derived(stem.unwrap_or(key), span));
        base.sort_by_key(|name| !matches!(name, "schema" | "name"));
    }
    base
}

/// A variant cannot state a null. So the base has it, and the variants without it delete or replace it.
fn lift_nulls(base: &mut Map, job: &Map) {
    for entry in job {
        match (base.get_mut(&entry.key).and_then(|node| node.value.as_map_mut()), &entry.node.value) {
            (Some(section), Value::Map(inner)) => lift_nulls(section, inner),
            (None, Value::Null) => drop(base.insert(entry.clone())),
            _ => {}
        }
    }
}

/// What a job's variant must say.
fn changes(item: &Item, base: &Map) -> Map {
    let own = difference(&unnamed(&item.document), &unnamed(base));
    let Some(name) = item.document.entry("name") else { return own };
    let stem = base.get("name").map(|name| name.to_text()).unwrap_or_default();
    let is_implied = match &item.part {
        Part::Override(suffix) if name.node.to_text() == format!("{stem}_{suffix}") => true,
        // The names also give a zip group its length.
        Part::ZipItem(..) => false,
        _ => !item.keeps_name && name.node.to_text() == stem,
    };
    if is_implied { own } else { [name.clone()].into_iter().chain(own).collect() }
}

fn common(items: &[Item]) -> Map {
    let mut shared = items.first().map(|first| first.document.clone()).unwrap_or_default();
    for item in items {
        shared = intersection(&shared, &item.document);
    }
    // The launcher refuses a base that names a concurrency.
    shared.remove_at(&CONC);
    shared
}

fn intersection(one: &Map, other: &Map) -> Map {
    let shared = one.iter().filter_map(|entry| match (&entry.node, other.get(&entry.key)?) {
        (one, other) if one.value == other.value => Some(entry.clone()),
        (one, other) => with_map(entry, intersection(one.as_map()?, other.as_map()?)),
    });
    shared.collect()
}

/// What turns `base` into `job`.
fn difference(job: &Map, base: &Map) -> Map {
    let own = job.iter().filter_map(|entry| match base.get(&entry.key) {
        Some(shared) if shared.value == entry.node.value => None,
        Some(shared) => match entry.node.as_map().zip(shared.as_map()) {
            Some((job, base)) => with_map(entry, difference(job, base)),
            None => Some(entry.clone()),
        },
        None => Some(entry.clone()),
    });
    let deleted = base.iter().filter(|entry| job.get(&entry.key).is_none());
    own.chain(deleted.map(|entry| Entry::new(entry.key.clone(), Node::derived(Value::Null, entry.node.span)))).collect()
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

/// Any maps as one zip group, in which a value that all have is written once. `base` is the section that they change.
///
/// `None` if one lacks a key and there is no such section, since a null would then stay.
fn zip(maps: &[&Map], base: Option<&Map>, span: Span) -> Option<Map> {
    let mut group = Map::default();
    for Entry { key, .. } in maps.iter().copied().flatten() {
        if group.get(key).is_some() {
            continue;
        }
        let shared = base.and_then(|base| base.get(key));
        let section = shared.and_then(|node| node.as_map());
        let unchanged = match (section, shared) {
            (Some(_), _) => Node::derived(Map::default(), span),
            (None, shared) => shared.cloned().unwrap_or_else(|| Node::derived(Value::Null, span)),
        };
        let nodes = maps.iter().map(|map| map.get(key).or(base.map(|_| &unchanged)));
        let nodes: Vec<&Node> = nodes.collect::<Option<_>>()?;
        let inner: Option<Vec<&Map>> = nodes.iter().map(|node| node.as_map()).collect();
        let is_constant =
            nodes.iter().all(|node| node.value == nodes[0].value) && !["name", "CONC"].contains(&key.as_str());
        let node = match inner.and_then(|inner| zip(&inner, section, span)) {
            Some(lists) => Node::derived(lists, span),
            None if is_constant && nodes[0].as_list().is_none() => nodes[0].clone(),
            None if is_constant => Node::derived(vec![nodes[0].clone()], span),
            None => Node::derived(nodes.into_iter().cloned().collect::<Vec<_>>(), span),
        };
        group.set(key.clone(), node);
    }
    Some(group)
}

fn leaves(document: &Map) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    document.walk(&[], &mut |path, _| paths.extend([path.join(".")]));
    paths
}

/// The paths of a document's nulls.
pub(super) fn nulls(document: &Map) -> Vec<String> {
    let mut paths = Vec::new();
    document.walk(&[], &mut |path, entry| paths.extend(entry.node.is_null().then(|| path.join("."))));
    paths
}
