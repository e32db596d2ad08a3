//! Override files: a `base`, with `override_NAME` variants and `zip_override_NAME` groups laid over it.

use super::read::{Budget, Expanded, is_recipe};
use super::{python, zip_traps};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::yaml::Document;

const PREFIX: &str = "override_";
pub(super) const ZIP_PREFIX: &str = "zip_override_";

fn is_variant(entry: &Entry) -> bool {
    entry.key.starts_with(PREFIX) || entry.key.starts_with(ZIP_PREFIX)
}

/// Also true of a file whose `base` is misspelt, or holds too little to be a recipe without its variants.
pub(super) fn is_override_file(root: &Map) -> bool {
    let holds_recipe = |entry: &Entry| entry.node.as_map().is_some_and(is_recipe);
    match root.entry("base") {
        Some(base) => holds_recipe(base) || root.iter().any(is_variant) || is_recipe(root),
        None => root.iter().any(is_variant) && !is_recipe(root) && root.iter().any(holds_recipe),
    }
}

/// Gives the base and the variants.
pub(super) fn expand(
    document: &Document,
    root: &Map,
    diagnostics: &mut Vec<Diagnostic>,
) -> (Option<Expanded>, Vec<Expanded>) {
    let (mut base, span) = match root.entry("base") {
        Some(Entry { node: Node { value: Value::Map(map), .. }, key_span, .. }) => (map.clone(), *key_span),
        other => {
            diagnostics.push(other.map_or_else(|| missing_base(root), not_a_map));
            return (None, Vec::new());
        }
    };
    if let (Some(schema), None) = (root.entry("schema"), base.get("schema")) {
        base.push(schema.clone());
    }
    report_ignored_keys(document, root, diagnostics);

    // Sorting by key also puts every zip group after the other variants.
    let mut variants: Vec<&Entry> = root.iter().filter(|entry| is_variant(entry)).collect();
    variants.sort_by_key(|entry| &entry.key);
    let mut expansion = Expansion {
        root,
        base: &base,
        base_weight: base.size(size_of::<Node>()),
        budget: Budget::default(),
        jobs: Vec::new(),
        diagnostics,
    };
    if let Err(limit) = variants.into_iter().try_for_each(|entry| expansion.variant(entry)) {
        diagnostics.push(limit);
        return (None, Vec::new());
    }
    let jobs = expansion.jobs;
    (Some(Expanded { selector: "base".into(), span, fields: base }), jobs)
}

struct Expansion<'a> {
    root: &'a Map,
    base: &'a Map,
    base_weight: usize,
    budget: Budget,
    jobs: Vec<Expanded>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Expansion<'a> {
    /// The error is a limit, which ends the expansion.
    fn variant(&mut self, entry: &Entry) -> Result<(), Diagnostic> {
        let Some(body) = entry.node.as_map() else {
            self.diagnostics.push(not_a_map(entry));
            return Ok(());
        };
        if let Some(group) = entry.key.strip_prefix(ZIP_PREFIX) {
            return self.zip(group, entry, body);
        }
        self.budget.add_jobs(1, self.base_weight, entry.key_span)?;
        let suffix = &entry.key[PREFIX.len()..];
        let mut fields = self.base.clone();
        if suffix == "base" {
            let fault =
                RuleId::IgnoredOverride.warning(entry.key_span, "srtctl runs `override_base` as the unchanged base");
            self.diagnostics.push(fault.help("give the variant another name"));
        } else {
            merge(&mut fields, body.clone());
            if body.get("name").is_none() {
                fields.set("name", self.name(suffix, entry.key_span));
            }
        }
        self.jobs.push(Expanded { selector: entry.key.to_string(), span: entry.key_span, fields });
        Ok(())
    }

    fn zip(&mut self, group: &str, entry: &Entry, body: &Map) -> Result<(), Diagnostic> {
        let length = match zip_length(entry, body) {
            Ok(length) => length,
            Err(fault) => {
                self.diagnostics.push(fault);
                return Ok(());
            }
        };
        self.budget.add_jobs(
            length,
            self.base_weight + entry.node.size(size_of::<Node>()) / length + repeated_weight(body),
            entry.key_span,
        )?;
        let names = body.entry("name");
        if let Some(name) = names.filter(|name| name.node.as_list().is_none()) {
            let fault = RuleId::IgnoredOverride
                .warning(name.key_span, "srtctl drops the `name` of a zip group unless it is a list");
            self.diagnostics.push(fault.help("write a list with one name for each variant"));
        }
        for index in 0..length {
            let suffix = format!("{group}_{index}");
            let mut intended = self.base.clone();
            let item = slice(body, index);
            merge(&mut intended, item.clone());
            if names.is_none_or(|name| name.node.as_list().is_none()) {
                intended.set("name", self.name(&suffix, entry.key_span));
            }
            // To keep comments, srtctl lays the finished variant over the base once more.
            let mut fields = self.base.clone();
            if let Some((rival, change)) = self.rival(&suffix) {
                let message = format!("`{}` also takes the place of item {index} of `{}`", rival.key, entry.key);
                let fault = RuleId::IgnoredOverride.warning(rival.key_span, message);
                self.diagnostics
                    .push(fault.related(entry.key_span, "this group loses an item").help("rename one of them"));
                merge(&mut fields, change.clone());
                fields.extend(intended.remove("name"));
            } else {
                merge(&mut fields, intended);
                zip_traps::apply(self.base, &item, entry, &mut fields, self.diagnostics);
            }
            self.jobs.push(Expanded { selector: format!("{}[{index}]", entry.key), span: entry.key_span, fields });
        }
        Ok(())
    }

    /// The variant that has the same suffix as an item of a zip group.
    fn rival(&self, suffix: &str) -> Option<(&'a Entry, &'a Map)> {
        let entry = self.root.entry(&format!("{PREFIX}{suffix}"))?;
        Some((entry, entry.node.as_map()?))
    }

    fn name(&self, suffix: &str, variant: Span) -> Node {
        let stated = self.base.get("name");
        let stem = stated.map_or_else(|| "unnamed".into(), |name| python::text(name));
        Node::derived(format!("{stem}_{suffix}").as_str(), stated.map_or(variant, |name| name.span))
    }
}

/// Null deletes a key, a map over a map merges, and anything else replaces.
fn merge(base: &mut Map, change: Map) {
    let mut deleted = foldhash::HashSet::default();
    for entry in change {
        match (base.get_mut(&entry.key).and_then(|node| node.value.as_map_mut()), entry.node.value) {
            (_, Value::Null) => drop(deleted.insert(entry.key)),
            (Some(section), Value::Map(change)) => merge(section, change),
            (_, value) => drop(base.insert(Entry { node: Node { value, ..entry.node }, ..entry })),
        }
    }
    if !deleted.is_empty() {
        base.retain(|entry| !deleted.contains(&entry.key));
    }
}

/// A group with each list replaced by its item at `index`, or by its only item.
fn slice(group: &Map, index: usize) -> Map {
    let pick = |entry: &Entry| {
        let node = match &entry.node.value {
            Value::Map(map) => Node { indirect: entry.node.indirect, ..Node::new(slice(map, index), entry.node.span) },
            Value::List(items) => {
                let mut item = items.get(index).or(items.first()).cloned().unwrap_or_default();
                item.mark_indirect();
                item
            }
            _ => entry.node.clone(),
        };
        Entry { key: entry.key.clone(), key_span: entry.key_span, node }
    };
    group.iter().map(pick).collect()
}

/// The weight of what every item of a group gets.
fn repeated_weight(group: &Map) -> usize {
    let of = |entry: &Entry| match &entry.node.value {
        Value::Map(map) => size_of::<Node>() + repeated_weight(map),
        Value::List(items) if items.len() > 1 => 0,
        other => other.size(size_of::<Node>()),
    };
    group.iter().map(|entry| entry.key.len() + of(entry)).sum()
}

fn zip_length(group: &Entry, body: &Map) -> Result<usize, Diagnostic> {
    let mut lists = Vec::new();
    body.walk(&[], &mut |_, entry| lists.extend(entry.node.as_list().map(|items| (entry, items.len()))));
    let fault = |span, message| RuleId::ZipLength.error(span, message);
    if lists.is_empty() {
        let name = &group.key[ZIP_PREFIX.len()..];
        return Err(fault(group.key_span, format!("`{}` has no list to take its variants from", group.key))
            .help(format!("list the values that differ, or name a single variant `{PREFIX}{name}`")));
    }
    if let Some((empty, _)) = lists.iter().find(|(_, length)| *length == 0) {
        return Err(fault(
            empty.node.span,
            format!("the list of `{}` is empty, so the group has no variants", empty.key),
        )
        .help("for an empty list as the value, write `[[]]`"));
    }
    // The length that most lists have is probably the intended one.
    lists.retain(|(_, length)| *length > 1);
    let mut counts = foldhash::HashMap::<usize, usize>::default();
    lists.iter().for_each(|(_, length)| *counts.entry(*length).or_default() += 1);
    let Some(&(usual, length)) = lists.iter().rev().max_by_key(|(_, length)| counts[length]) else { return Ok(1) };
    match lists.iter().find(|(_, other)| *other != length) {
        None => Ok(length),
        Some((odd, other)) => {
            let message =
                format!("`{}` has {other} values, but `{}` in the same group has {length}", odd.key, usual.key);
            let help = "give each list one value for each variant, or a single value; \
                        wrap a list that is one value, as in `[[4, 8]]`";
            Err(fault(odd.node.span, message).related(usual.node.span, format!("{length} values")).help(help))
        }
    }
}

fn not_a_map(entry: &Entry) -> Diagnostic {
    RuleId::WrongType
        .error(entry.key_span, format!("`{}` must be a map, but it is {}", entry.key, entry.node.kind()))
        .help("indent its entries below it, or write `{}`")
}

fn missing_base(root: &Map) -> Diagnostic {
    let meant = root.iter().find(|entry| !is_variant(entry) && entry.node.as_map().is_some());
    let span = meant.or(root.iter().next()).map(|entry| entry.key_span).unwrap_or_default();
    RuleId::MissingKey.error(span, "the file has variants, but no `base`").help("put what they share under `base`")
}

/// srtctl passes over every other top-level key without a word. One that holds anchors is there for them.
fn report_ignored_keys(document: &Document, root: &Map, diagnostics: &mut Vec<Diagnostic>) {
    for entry in root.iter().filter(|entry| !is_variant(entry) && !matches!(entry.key.as_str(), "base" | "schema")) {
        let meant = meant_variant(&entry.key);
        if meant.is_none() && document.has_anchor_in(entry) {
            continue;
        }
        let message = format!("srtctl ignores `{}`, which is neither `base` nor a variant", entry.key);
        let fault = RuleId::IgnoredOverride.warning(entry.key_span, message);
        diagnostics.push(match meant {
            Some(name) => fault.suggest(Some(&name)),
            None => fault.help(format!("move it under `base`, or start its name with `{PREFIX}` or `{ZIP_PREFIX}`")),
        });
    }
}

fn meant_variant(key: &str) -> Option<String> {
    key.match_indices(['_', '-']).take(3).find_map(|(at, _)| {
        let (start, name) = key.split_at(at + 1);
        Some(format!("{}{name}", suggest::nearest_within(start, [PREFIX, ZIP_PREFIX], 2)?))
    })
}

/// Whether srtctl reads a document as an override file.
pub(crate) fn has_variants(document: &Document) -> bool {
    document.root.as_map().is_some_and(is_override_file)
}
