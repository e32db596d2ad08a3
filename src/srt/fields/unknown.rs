//! Says why a key is not known: misspelt, misplaced, or of another engine, release or schema.

use super::check::Checker;
use super::{Field, Fields};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::{Entry, Map};
use crate::base::version::Version;
use crate::engine::Origin;
use crate::srt::Schema;
use crate::srt::convert::successor;
use crate::yaml;

/// The first release known to refuse schema 1's keys. Early 2.x releases still load them.
const REFUSES_OLD_KEYS: Version = Version::new(2, 43, 4);

/// Keys of schema 2 that forks had first, in schema 1.
const FIRST_IN_FORKS: [[&str; 2]; 2] = [["backend", "set_visible_devices"], ["frontend", "container_image"]];

impl Checker<'_> {
    /// Reports a key that is none of `fields`, and gives the field that it was probably meant to be.
    pub(super) fn unknown(&mut self, fields: &'static Fields, map: &Map, entry: &Entry) -> Option<&'static str> {
        let target = self.deployment.target;
        let section = &self.path[..self.path.len() - 1];
        let place = if section.is_empty() { "a recipe".to_owned() } else { format!("`{}`", section.join(".")) };
        let severity =
            if target.schema == Schema::V1 || section == ["roles"] { Severity::Error } else { Severity::Warning };
        let mut fault =
            RuleId::UnknownKey.finding(severity, entry.key_span, format!("{place} has no key `{}`", entry.key));
        fault.subject = entry.key.to_string();

        let available = |field: &&Field| field.suits(self.engine) && field.exists_in(target.release);
        let names = || fields.iter().filter(available).map(|field| field.name);
        let mut meant = None;
        if let (Some(field), Some(engine)) = (fields.named(&entry.key), self.engine) {
            fault.message =
                format!("`{}` is a key of {}, but the engine is {engine}", entry.key, field.engines.join(" and "));
            fault = fault.help(format!("remove it, or set `type: {}`", field.engines.first().unwrap_or(&engine)));
        } else if self.is_of_fork() {
            fault.severity = Severity::Warning;
            fault = fault.help("no 1.x release has it, so the recipe runs only on a fork");
        } else if self.is_of_other_schema() {
            fault = self.of_other_schema(fault);
        } else if let Some(name) =
            suggest::nearest(&entry.key, names()).or_else(|| with_same_words(&entry.key, names()))
        {
            fault = fault.suggest(Some(name));
            meant = Some(name).filter(|name| map.get(name).is_none());
            // The job cannot load without the field that this stands for, whatever a newer release has added.
            if meant.and_then(|name| fields.named(name)).is_some_and(|field| field.required) {
                fault.severity = Severity::Error;
            }
            let is_slip = suggest::nearest_within(&entry.key, [name], 2).is_some()
                && suggest::nearest_within(&entry.key, names().filter(|other| *other != name), 2).is_none();
            if is_slip && meant.is_some() && self.is_editable(&entry.node) {
                fault =
                    fault.fix(format!("rename to `{name}`"), yaml::edit::rename_key(entry, name).into_iter().collect());
            }
        } else if let Some(home) = home_of(super::top(target.schema), &entry.key) {
            fault = fault.help(format!("`{}` belongs {home}; check its indentation", entry.key));
        } else if names().count() <= 6 {
            fault = fault.help(format!("its keys are `{}`", names().collect::<Vec<_>>().join("`, `")));
        } else if target.schema == Schema::V2 {
            fault = fault.help("srtctl refuses it, unless its release is newer than recipec's catalog");
        }
        self.report(fault);
        meant
    }

    /// The section of an engine that no release has may hold any key.
    fn is_of_fork(&self) -> bool {
        let is_of_unknown_engine = matches!(self.path[..], ["backend", _]) && self.engine.is_none();
        self.may_be_for_fork() && (is_of_unknown_engine || FIRST_IN_FORKS.iter().any(|path| self.path[..] == path[..]))
    }

    pub(super) fn may_be_for_fork(&self) -> bool {
        self.deployment.target.schema == Schema::V1 && self.deployment.target.release.is_none()
    }

    fn is_of_other_schema(&self) -> bool {
        let other = if self.deployment.target.schema == Schema::V1 { Schema::V2 } else { Schema::V1 };
        self.deployment.origin != Origin::Source && super::at(other, &self.path).is_some()
    }

    fn of_other_schema(&self, mut fault: Diagnostic) -> Diagnostic {
        let target = self.deployment.target;
        if self.path.as_slice() == ["schema"] {
            // Early 2.x releases take `schema: 1`.
            fault.severity = if target.release.is_some() { Severity::Error } else { Severity::Warning };
            fault.message = "no 1.x release of srt-slurm has the key `schema`".into();
            return fault.help("remove it");
        }
        let (its, ours) = if target.schema == Schema::V1 { (2, 1) } else { (1, 2) };
        fault.message = format!("`{}` is a key of schema {its}, but this recipe is in schema {ours}", self.dotted());
        if target.release >= Some(REFUSES_OLD_KEYS) {
            fault.severity = Severity::Error;
        }
        match successor(&self.path, target.schema) {
            Some(path) => fault.help(format!("schema {ours} has this under `{path}`")),
            None => fault.help(format!("schema {ours} has no such field; remove it")),
        }
    }

    pub(super) fn not_in_release(&mut self, field: &Field, entry: &Entry) {
        let target = self.deployment.target;
        let help = match (field.since.filter(|since| target.release < Some(*since)), field.until, field.fork) {
            (Some(since), ..) => format!("it was added in {since}; use that release or remove the key"),
            (_, Some(until), _) => format!("{until} is the last release with it; use that release or remove the key"),
            (.., Some("unpublished") | None) => "no release has it; remove the key".to_owned(),
            (.., Some(branch)) => format!("only the branch `{branch}` has it"),
        };
        let message = format!("srt-slurm {target} has no key `{}`", self.dotted());
        self.report(RuleId::UnknownKey.error(entry.key_span, message).subject(field.name).help(help));
    }

    /// Warns of a field that real recipes use although no public version has it.
    pub(super) fn unpublished(&mut self, field: &Field, entry: &Entry) {
        if field.fork == Some("unpublished") {
            let message = format!("no release or public branch of srt-slurm has the key `{}`", self.dotted());
            self.report(RuleId::UnknownKey.warning(entry.key_span, message).help("remove it, unless your fork has it"));
        }
    }
}

/// The only name that has all the words of `key`, as `random_range_ratio` has those of `random-ratio`.
fn with_same_words<'a>(key: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut fitting = names.filter(|name| key.split(['-', '_']).all(|word| name.split('_').any(|other| other == word)));
    fitting.next().filter(|_| fitting.next().is_none())
}

/// The place of a key that stands in the wrong section, if only one place near the top has it.
fn home_of(top: &Fields, key: &str) -> Option<String> {
    if top.named(key).is_some() {
        return Some("at the top level".into());
    }
    let mut homes = top.iter().filter(|section| section.children.named(key).is_some());
    homes.next().filter(|_| homes.next().is_none()).map(|section| format!("under `{}`", section.name))
}
