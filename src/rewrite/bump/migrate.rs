//! Decides what becomes of each flag and variable that the new release lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::site::{self, Site};
use super::{Change, Remark, Unit};
use crate::base::source::{FileId, SourceFile, Sources, Span};
use crate::base::value::Text;
use crate::catalog::Successor;
use crate::engine::{Migration, Origin, RankFlags, RoleKind};

/// Which keys, by their places, reach which jobs.
#[derive(Default)]
struct Reach {
    moving: BTreeSet<Span>,
    staying: BTreeSet<Span>,
    /// The master keys behind those of `staying` that are in fragments.
    kept_by: BTreeMap<Span, BTreeSet<Text>>,
    /// Those in a moving role that also states the name that would replace them.
    doubled: BTreeSet<Span>,
    /// Those in a moving role with attention DP ranks, and those in one with whole replicas.
    with_ranks: BTreeSet<Span>,
    with_replicas: BTreeSet<Span>,
    roles_with_ranks: BTreeSet<(FileId, RoleKind)>,
}

impl Reach {
    fn of(migration: &Migration, unit: &Unit) -> Self {
        let (mut reach, engine) = (Self::default(), migration.engine);
        for (job, moves) in unit.jobs {
            let master_key = Some(&job.id.recipe).filter(|key| job.origin == Origin::Fragment && !key.is_empty());
            let (job, shared) = (&job.deployment, job.deployment.shared_env());
            for role in &job.roles {
                let variables = || role.env.iter().chain(shared.into_iter().flatten());
                let keys = || role.flags.iter().chain(variables()).map(|entry| entry.key_span);
                if !moves || job.engine != Some(engine.kind()) {
                    reach.staying.extend(keys());
                    for span in keys() {
                        reach.kept_by.entry(span).or_default().extend(master_key.cloned());
                    }
                    continue;
                }
                reach.moving.extend(keys());
                let layout = engine.layout(&role.flags);
                if layout.dp_attention {
                    reach.with_ranks.extend(keys());
                    reach.roles_with_ranks.extend(keys().map(|span| (span.file, role.kind)));
                } else if layout.dp > 1 {
                    reach.with_replicas.extend(keys());
                }
                let flags = role.flags.iter().map(|entry| (entry, migration.flag(&entry.key)));
                for (entry, successor) in flags.chain(variables().map(|entry| (entry, migration.variable(&entry.key))))
                {
                    let is_stated = |name: &&Text| {
                        let mut others = role.flags.iter().chain(variables()).filter(|other| other.key != entry.key);
                        others.any(|other| engine.slot(&other.key).name == engine.slot(name).name)
                    };
                    if successor.iter().flat_map(Successor::names).any(|name| is_stated(&name)) {
                        reach.doubled.insert(entry.key_span);
                    }
                }
            }
        }
        reach
    }

    /// A key that no job gets, since another replaces it, goes along with its neighbours.
    fn moves(&self, site: &Site) -> bool {
        let within = |spans: &BTreeSet<Span>, region: Span| {
            spans.range(Span { end: region.start, ..region }..).next().is_some_and(|span| region.contains(*span))
        };
        let whole_file = Span { start: 0, end: u32::MAX, ..site.region };
        match [site.key_span, site.region, whole_file]
            .into_iter()
            .find(|region| within(&self.moving, *region) || within(&self.staying, *region))
        {
            Some(region) if region == site.key_span => within(&self.moving, region),
            Some(region) => !within(&self.staying, region),
            None => false,
        }
    }

    fn why_shared(&self, site: &Site) -> String {
        let keys: Vec<String> =
            self.kept_by.get(&site.key_span).into_iter().flatten().map(|key| format!("`{key}`")).collect();
        match keys.as_slice() {
            [] => "a job that keeps its image shares it".into(),
            [key] => {
                format!("{key} keeps its image and shares this line: bump it too, or give it overrides of its own")
            }
            _ => format!("{} keep their images and share this line", keys.join(", ")),
        }
    }

    /// Whether a count of replicas is to count attention DP ranks. A count of 1 means the same either way, and must
    /// keep replacing the counts that it replaced.
    fn counts_ranks(&self, site: &Site) -> bool {
        let mut roles = RoleKind::ALL.into_iter().filter(|role| site.role.is_none_or(|own| own == *role));
        !self.with_replicas.contains(&site.key_span)
            && (self.with_ranks.contains(&site.key_span)
                || roles.any(|role| self.roles_with_ranks.contains(&(site.key_span.file, role))))
    }
}

/// A change for each flag or variable, with all its places. What has no safe edit goes to `left`.
pub(super) fn changes(migration: &Migration, unit: &Unit, sources: &Sources, left: &mut Vec<Remark>) -> Vec<Change> {
    let (reach, ranks) = (Reach::of(migration, unit), migration.rank_flags());
    let mut steps = Vec::new();
    let mut changes: BTreeMap<Text, Change> = BTreeMap::new();
    for site in unit.sites.names.iter().filter(|site| reach.moves(site)) {
        let (group, successor) = step(migration, ranks, &reach, site);
        let is_shared = reach.staying.contains(&site.key_span);
        match successor {
            Some(successor) if is_shared || reach.doubled.contains(&site.key_span) => {
                let why = if is_shared { reach.why_shared(site) } else { "its successor is stated too".into() };
                left.push((site.key_span, format!("{} ({why})", advice(migration, site, &successor))));
            }
            Some(successor) => steps.push((site, group, successor)),
            None if site.is_variable => {}
            None => rename_values(migration, site, is_shared, sources, changes.entry(group).or_default(), left),
        }
    }
    for (at, (site, group, successor)) in steps.iter().enumerate() {
        let edits = match successor {
            Successor::Rename(name) => Some(vec![site.rename(name)]),
            Successor::Invert(name) => site.invert(name),
            Successor::Replace(flags) => site.replace(flags, sources),
            Successor::Drop => {
                let is_sibling = |(other, _, successor): &&(&Site, Text, Successor)| {
                    other.block == site.block && *successor == Successor::Drop
                };
                let empties =
                    site.block.is_some_and(|(_, entries)| steps[at..].iter().filter(is_sibling).count() == entries);
                site.remove(empties.then_some("{}"), sources).map(|edit| vec![edit])
            }
            Successor::See(_) | Successor::Unknown => None,
        };
        let by_hand = (site.key_span, advice(migration, site, successor));
        let Some(edits) = edits else {
            left.push(by_hand);
            continue;
        };
        let names: Vec<&str> = successor.names().map(Text::as_str).collect();
        let done = match successor {
            Successor::Drop => format!("{} removed", site.key),
            Successor::Invert(name) => format!("{} -> {name}, with the opposite value", site.key),
            _ => format!("{} -> {}", site.key, names.join(", ")),
        };
        let change = changes.entry(group.clone()).or_default();
        change.edits.extend(edits);
        change.done.push((site.key_span, done));
        change.otherwise.extend(is_lacking(migration, site).then_some(by_hand));
    }
    changes.into_values().filter(|change| !change.edits.is_empty()).collect()
}

/// What becomes of a site, and the name of the change that it is part of.
fn step(migration: &Migration, ranks: Option<RankFlags>, reach: &Reach, site: &Site) -> (Text, Option<Successor>) {
    let slot = migration.engine.slot(&site.key).name;
    match ranks {
        _ if site.is_variable => (site.key.clone(), migration.variable(&site.key)),
        Some(flags) if slot == flags.switch => (slot, Some(Successor::Drop)),
        Some(flags)
            if slot == flags.replicas && reach.counts_ranks(site) && !reach.staying.contains(&site.key_span) =>
        {
            (flags.switch.into(), Some(Successor::Rename(flags.ranks.into())))
        }
        _ => (slot, migration.flag(&site.key)),
    }
}

fn is_lacking(migration: &Migration, site: &Site) -> bool {
    site.is_variable || migration.flag(&site.key).is_some()
}

fn advice(migration: &Migration, site: &Site, successor: &Successor) -> String {
    // The switch of attention DP is dropped only together with its count.
    let alone = (!site.is_variable).then(|| migration.flag(&site.key)).flatten();
    format!("{} has no `{}`: {}", migration.title(), site.key, alone.as_ref().unwrap_or(successor).advice())
}

fn rename_values(
    migration: &Migration,
    site: &Site,
    is_shared: bool,
    sources: &Sources,
    change: &mut Change,
    left: &mut Vec<Remark>,
) {
    for (span, value) in site.values.iter().flatten() {
        let Some(successor) = migration.value(&site.key, value) else { continue };
        let (key, old) = (&site.key, value.to_text());
        let by_hand = (*span, format!("{} takes no `{old}` for `{key}`: {}", migration.title(), successor.advice()));
        match successor {
            Successor::Rename(new) if !is_shared => {
                change.edits.push(site::new_text(sources, *span, &new));
                change.done.push((*span, format!("{key}: {old} -> {new}")));
                change.otherwise.push(by_hand);
            }
            _ => left.push(by_hand),
        }
    }
}

/// The flags and variables in a hand-written script that the new release lacks. A script is never edited.
pub(super) fn in_script(migration: &Migration, script: &SourceFile) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut start = 0;
    for line in script.text.split_inclusive('\n') {
        let code = line.split(" #").next().filter(|code| !code.trim_start().starts_with('#')).unwrap_or_default();
        for word in code.split(|c: char| !(c.is_ascii_alphanumeric() || "-_".contains(c))) {
            let successor = match word.strip_prefix("--") {
                // Other programs have flags too, so only a whole name counts.
                Some(flag) => migration.flag(flag).filter(|_| migration.engine.catalog().flags.named(flag).is_some()),
                None => migration.variable(word),
            };
            let remark =
                |successor: Successor| format!("{} has no `{word}`: {}", migration.title(), successor.advice());
            remarks.extend(successor.map(|successor| (Span::new(script.id, start..start), remark(successor))));
        }
        start += line.len();
    }
    remarks
}
