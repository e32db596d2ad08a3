//! Decides what becomes of each flag and variable that the new release lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::reach::{Met, Reach};
use super::site::{self, Form, Site};
use super::{Bump, Change, Remark, Unit};
use crate::base::source::{Edit, FileId, SourceFile, Sources, Span};
use crate::base::value::Text;
use crate::catalog::{Consequence, Successor};
use crate::engine::{Migration, RankFlags};

struct Migrator<'a> {
    migration: &'a Migration,
    ranks: Option<RankFlags>,
    reach: Reach,
    unit: &'a Unit<'a>,
    sources: &'a Sources,
    changes: BTreeMap<Text, Change>,
    left: &'a mut Vec<Remark>,
}

/// What becomes of one site.
struct Step<'s> {
    site: &'s Site,
    /// The name of the change that it is part of.
    group: Text,
    /// `None` if only its values change.
    successor: Option<Successor>,
    /// Each value that the new release refuses, with its place and what takes that.
    values: Vec<(Span, Text, Successor)>,
    /// What to tell if it is not made.
    by_hand: Vec<Remark>,
}

/// A change for each flag or variable, with all its places. What has no safe edit goes to `left`.
/// `renamed` has the files whose image changes.
pub(super) fn changes(
    bump: &Bump,
    migration: &Migration,
    unit: &Unit,
    renamed: &BTreeSet<FileId>,
    sources: &Sources,
    left: &mut Vec<Remark>,
) -> Vec<Change> {
    let (reach, ranks) = (Reach::of(bump, migration, unit), migration.rank_flags());
    let mut migrator = Migrator { migration, ranks, reach, unit, sources, changes: BTreeMap::new(), left };
    let mut steps = Vec::new();
    for site in &unit.sites.names {
        let moves = migrator.reach.moves(site);
        let is_unused = renamed.contains(&site.key_span.file) && migrator.reach.is_unused(site);
        let Some(step) = (moves || is_unused).then(|| migrator.step(site)).flatten() else { continue };
        if is_unused {
            migrator.leave(&step, "no job uses this line, so the edit cannot be checked");
        } else if unit.sites.read_only.contains(&site.key_span.file) {
            migrator.leave(&step, "its file is not among the given paths");
        } else if !migrator.settle_fallback(bump, &step) {
            steps.push(step);
        }
    }
    migrator.add_flags();
    steps.retain(|step| migrator.may_take(step));
    for (at, step) in steps.iter().enumerate() {
        let is_dropped = |other: &&Step| other.site.block == step.site.block && other.is_drop();
        let empties = step.site.block.is_some_and(|(_, all)| steps[at..].iter().filter(is_dropped).count() == all);
        migrator.take(step, empties);
    }
    migrator.changes.into_values().filter(|change| !change.edits.is_empty()).collect()
}

impl Step<'_> {
    fn is_drop(&self) -> bool {
        self.successor == Some(Successor::Drop)
    }

    fn done(&self) -> Vec<Remark> {
        let key = &self.site.key;
        let of_key = self.successor.as_ref().map(|successor| match successor {
            Successor::Drop => format!("{key} removed"),
            Successor::Invert(name) => format!("{key} -> {name}, with the opposite value"),
            _ => format!("{key} -> {}", Vec::from_iter(successor.names().map(Text::as_str)).join(", ")),
        });
        let mut done = Vec::from_iter(of_key.map(|text| (self.site.key_span, text)));
        for (span, old, successor) in &self.values {
            done.extend(successor.names().map(|new| (*span, format!("{key}: {old} -> {new}"))));
        }
        done
    }
}

impl Migrator<'_> {
    /// `None` if the new release takes the site as it is.
    fn step<'s>(&self, site: &'s Site) -> Option<Step<'s>> {
        let (migration, key, title) = (self.migration, &site.key, self.migration.title());
        let slot = migration.engine.slot(key).name;
        let alone = if site.is_variable { migration.variable(key) } else { migration.flag(key) };
        let mut by_hand = Vec::from_iter(
            alone.as_ref().map(|it| (site.key_span, format!("{title} has no `{key}`: {}", it.advice()))),
        );
        let met = self.reach.cases.iter().find(|met| met.key == site.key_span);
        let may_change = !self.reach.is_shared(site) || !matches!(site.form, Form::Yaml);
        let (group, successor) = match (self.ranks, met) {
            (_, Some(met)) if met.case.then == Consequence::Drop => {
                by_hand.push((site.key_span, format!("{title} refuses this `{key}`: remove it")));
                (group_of(met), Some(Successor::Drop).filter(|_| !self.reach.disputed.contains(&site.key_span)))
            }
            (_, Some(met)) => (group_of(met), alone),
            _ if site.is_variable => (key.clone(), alone),
            (Some(flags), _) if slot == flags.switch => (slot, Some(Successor::Drop)),
            (Some(flags), _) if slot == flags.replicas && self.reach.counts_ranks(site) && may_change => {
                (flags.switch.into(), Some(Successor::Rename(flags.ranks.into())))
            }
            _ => (slot, alone),
        };
        let name = if let Some(Successor::Rename(name)) = &successor { name } else { key };
        let mut values = Vec::new();
        for (span, value) in site.values.iter().flatten().filter(|_| !site.is_variable) {
            let Some(next) = migration.value(name, value) else { continue };
            by_hand.push((*span, format!("{title} takes no `{}` for `{name}`: {}", value.to_text(), next.advice())));
            values.push((*span, value.to_text(), next));
        }
        (successor.is_some() || !by_hand.is_empty()).then_some(Step { site, group, successor, values, by_hand })
    }

    fn leave(&mut self, step: &Step, why: &str) {
        self.left.extend(step.by_hand.iter().map(|(span, advice)| (*span, format!("{advice} ({why})"))));
    }

    /// Whether an earlier bump gave the new image its own form of this statement. The old form goes with its last job.
    fn settle_fallback(&mut self, bump: &Bump, step: &Step) -> bool {
        let Form::Source { fallback: Some(fallback), .. } = &step.site.form else { return false };
        if !bump.new.is(&fallback.image) {
            return false;
        }
        if !self.reach.is_shared(step.site) {
            let change = self.changes.entry(step.group.clone()).or_default();
            change.edits.extend(fallback.collapse(self.sources));
            change.done.extend(step.done());
        }
        true
    }

    fn may_take(&mut self, step: &Step) -> bool {
        let (site, reach) = (step.site, &self.reach);
        let can_differ = site.entry.is_some() && !matches!(site.form, Form::Yaml);
        if reach.is_shared(site) && !can_differ {
            let why = reach.why_shared(site);
            self.leave(step, &why);
        } else if step.successor.is_some() && reach.doubled.contains(&site.key_span) {
            self.leave(step, "its successor is stated too");
        } else {
            return true;
        }
        false
    }

    /// `empties` tells that a YAML block has no entry left once this one is removed.
    fn take(&mut self, step: &Step, empties: bool) {
        let (site, is_shared) = (step.site, self.reach.is_shared(step.site));
        let edits = self.edits(step, empties).filter(|edits| !edits.is_empty()).and_then(|edits| {
            let own = (!step.is_drop()).then_some(edits.as_slice());
            if is_shared {
                site.only_for(&self.reach.images, own, self.sources).map(|it| vec![it])
            } else {
                Some(edits)
            }
        });
        let Some(edits) = edits else { return self.left.extend(step.by_hand.iter().cloned()) };
        let is_unknown = |(span, _): &&Remark| step.values.iter().any(|it| it.0 == *span && it.2 == Successor::Unknown);
        self.left.extend(step.by_hand.iter().filter(is_unknown).cloned());
        let scope = if is_shared { ", for the new image only" } else { "" };
        let change = self.changes.entry(step.group.clone()).or_default();
        change.edits.extend(edits);
        change.done.extend(step.done().into_iter().map(|(span, text)| (span, text + scope)));
        change.otherwise.extend(step.by_hand.iter().cloned());
    }

    fn edits(&self, step: &Step, empties: bool) -> Option<Vec<Edit>> {
        let (site, sources) = (step.site, self.sources);
        let mut edits = match &step.successor {
            None => Vec::new(),
            Some(Successor::Rename(name)) => vec![site.rename(name)],
            Some(Successor::Invert(name)) => return site.invert(name),
            Some(Successor::Replace(flags)) => return site.replace(flags, sources),
            Some(Successor::Drop) => return Some(vec![site.remove(empties.then_some("{}"), sources)?]),
            Some(Successor::See(_) | Successor::Unknown) => return None,
        };
        for (span, _, successor) in &step.values {
            edits.extend(successor.names().map(|new| site::new_text(sources, *span, new)));
        }
        Some(edits)
    }

    /// Adds the flags that the cases ask for. Each stands or falls with the edit to the key that its case is about.
    fn add_flags(&mut self) {
        let mut made = BTreeSet::new();
        for met in &self.reach.cases {
            let Consequence::Add { flag, value } = met.case.then else { continue };
            let stated = value.map_or(format!("`{flag}`"), |value| format!("`{flag}` with the value `{value}`"));
            let by_hand = (met.key, format!("in {}, this `{}` needs {stated}", self.migration.title(), met.case.name));
            let Some(edit) = self.addition(met, flag, value) else {
                self.left.push(by_hand);
                continue;
            };
            let change = self.changes.entry(group_of(met)).or_default();
            change.otherwise.push(by_hand);
            if made.insert((edit.span, edit.text.clone())) {
                change
                    .done
                    .push((met.anchor, format!("{flag}{} added", value.map_or(String::new(), |it| format!(": {it}")))));
                change.edits.push(edit);
            }
        }
    }

    fn addition(&self, met: &Met, flag: &str, value: Option<&str>) -> Option<Edit> {
        let sites = &self.unit.sites;
        let is_anchor = |site: &&Site| {
            site.key_span == met.anchor && !sites.read_only.contains(&met.anchor.file) && !self.reach.is_shared(site)
        };
        if let Some(site) = sites.names.iter().find(is_anchor) {
            return site.add_before(flag, value, self.sources);
        }
        let setting = sites.settings.iter().find(is_anchor)?;
        let role = if setting.role.is_some() { String::new() } else { format!("{}.", met.role.name()) };
        setting.add_before(&format!("{role}flags.{flag}"), value, self.sources)
    }
}

fn group_of(met: &Met) -> Text {
    compact_str::format_compact!("the case of {}", met.case.name)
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
