//! Moves jobs to another image, with the flags and variables that its release renamed or dropped.
//!
//! Each edit is made to the text and then read back. One that changes what a job runs is left to the user.

mod image;
mod keys;
mod migrate;
mod plan;
mod reach;
mod remarks;
mod site;
mod source;
mod yaml;
mod yaml_files;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use image::Image;
pub(crate) use plan::Plan;

use self::site::{Literal, Sites};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Edit, FileId, Sources, Span, apply_edits};
use crate::base::value::{Map, Value};
use crate::catalog::{EngineKind, Release};
use crate::engine::{self, Migration};
use crate::srt::deployment::key;
use crate::srt::{Job, Role};

pub(crate) struct Bump {
    pub(crate) old: Image,
    pub(crate) new: Image,
}

/// Files that are read together: one YAML file, or all the sources.
struct Unit<'a> {
    sites: Sites,
    /// Each job, and whether it moves to the new image.
    jobs: &'a [(Job, bool)],
    /// For each job of source, the declarations that it is made of.
    bodies: &'a [Vec<Span>],
    /// Only the jobs that move may get the new image, and not whatever else names the old one.
    is_selective: bool,
    /// The same jobs in the same order, from edited text.
    reread: &'a dyn Fn(&Texts) -> Option<Vec<Job>>,
}

/// The new text of each file that changes.
pub(crate) type Texts = BTreeMap<FileId, String>;

/// A line for the user about a place in a file as it was.
type Remark = (Span, String);

#[derive(Default)]
pub(crate) struct Edits {
    pub(crate) texts: Texts,
    done: Vec<Remark>,
    /// What the user must change by hand.
    left: Vec<Remark>,
}

/// Edits that stand or fall together.
#[derive(Clone, Default)]
struct Change {
    edits: Vec<Edit>,
    done: Vec<Remark>,
    /// What to tell if they cannot be made.
    otherwise: Vec<Remark>,
}

impl Change {
    fn by_file(&self) -> Vec<Change> {
        let files: BTreeSet<FileId> = self.edits.iter().map(|edit| edit.span.file).collect();
        let of_file = |file: FileId| {
            let mut part = self.clone();
            part.edits.retain(|edit| edit.span.file == file);
            part.done.retain(|(span, _)| span.file == file);
            part.otherwise.retain(|(span, _)| span.file == file || !files.contains(&span.file));
            part
        };
        files.iter().copied().map(of_file).collect()
    }
}

/// The variables that a role gets. The job's beat its own.
fn all_variables(job: &Job, role: &Role) -> Map {
    let mut env = role.env.clone();
    job.shared_env().into_iter().flatten().for_each(|entry| drop(env.insert(entry.clone())));
    env
}

fn refusal(span: Span, message: impl Into<String>) -> Diagnostic {
    RuleId::Bump.error(span, message)
}

/// Each name that a job gives its image. Source's `image` setting is one, which the YAML need not hold.
fn images(job: &Job) -> impl Iterator<Item = &str> {
    let setting = Some(job.extras.image.as_str()).filter(|image| !image.is_empty());
    setting.into_iter().chain([key::CONTAINER, key::IDENTITY_IMAGE].into_iter().filter_map(|key| job.get(key).text()))
}

impl Bump {
    fn runs_old(&self, job: &Job) -> bool {
        images(job).any(|image| self.old.is(image))
    }

    /// A map as it will be once the file that it came from names the new image.
    fn in_values(&self, map: &Map) -> Map {
        let mut map = map.clone();
        for node in map.nodes_mut() {
            match &mut node.value {
                Value::Str(text) if self.old.is(text) => *text = self.new.spelt_like(text).into(),
                Value::Map(inner) => *inner = self.in_values(inner),
                _ => {}
            }
        }
        map
    }

    /// `None` if the new image does not tell its release.
    fn migration(&self, engine: EngineKind) -> Option<Migration> {
        let [old, new] = self.releases(engine);
        new.version().map(|_| Migration::new(engine::of(engine), old, new))
    }

    fn releases(&self, engine: EngineKind) -> [Release; 2] {
        [&self.old, &self.new].map(|image| engine::of(engine).release_of(image.as_str(), Span::default()))
    }

    fn apply(&self, unit: &Unit, sources: &Sources) -> Result<Edits, Diagnostic> {
        let mut accepted = vec![self.rename_image(unit, sources)?];
        let mut left = Vec::new();
        let engine = unit.jobs.iter().filter(|(_, moves)| *moves).find_map(|(job, _)| job.engine);
        if let Some(engine) = engine {
            accepted.push(image::versions(self, engine, unit, sources, &mut left));
        }
        let renamed = accepted[0].edits.iter().map(|edit| edit.span.file).collect();
        match engine.or(engine::engine_of_image(self.new.as_str())).and_then(|engine| self.migration(engine)) {
            Some(migration) => {
                let changes = migrate::changes(self, &migration, unit, &renamed, sources, &mut left);
                let holds = |changes: &[Change]| {
                    unit.read(changes, sources).is_some_and(|after| unit.means_the_same(&migration, &after))
                };
                accept(changes, &holds, &mut accepted, &mut left);
            }
            None if unit.bodies.is_empty() => {}
            None => {
                let done = unit.respelt(&unit.read(&accepted, sources).unwrap_or_default());
                accepted.push(Change { done, ..Change::default() });
            }
        }
        let start = accepted[0].edits.first().map_or(Span::default(), |edit| edit.span);
        let texts = edited(&accepted, sources).ok_or_else(|| refusal(start, "the edits to this file overlap"))?;
        Ok(Edits { texts, done: accepted.into_iter().flat_map(|change| change.done).collect(), left })
    }

    /// The files with the new image in place of each text that is the old one.
    fn renamed_everywhere(&self, sites: &Sites, sources: &Sources) -> Option<Texts> {
        let named = sites.texts.iter().filter(|it| self.old.is_named_by(&it.key, &it.text));
        let edits = named.map(|it| site::new_text(sources, it.span, &self.new.spelt_like(&it.text))).collect();
        edited(&[Change { edits, ..Change::default() }], sources)
    }

    /// The edits to the image's name, which must reach every job that moves and no other.
    fn rename_image(&self, unit: &Unit, sources: &Sources) -> Result<Change, Diagnostic> {
        let mut all = Change::default();
        for Literal { span, text, .. } in unit.sites.texts.iter().filter(|it| self.old.is_named_by(&it.key, &it.text)) {
            let new = self.new.spelt_like(text);
            let edit = site::new_text(sources, *span, &new);
            if unit.is_selective {
                let after = unit.read(&[Change { edits: vec![edit.clone()], ..Change::default() }], sources);
                let reached = unit.jobs.iter().zip(after.iter().flatten());
                let (moving, staying): (Vec<_>, Vec<_>) = reached
                    .filter(|((job, _), after)| !images(job).eq(images(after)))
                    .partition(|((_, moves), _)| *moves);
                match (moving.first(), staying.first()) {
                    (None, _) => continue,
                    (Some(_), None) => {}
                    (Some(_), Some(((other, _), _))) => {
                        let refusal = refusal(*span, "this image is shared with a job that `--key` does not choose");
                        let help = "choose its key too, or first give the chosen job an image of its own";
                        return Err(refusal.related(other.span, "this job would move too").help(help));
                    }
                }
            }
            all.edits.push(edit);
            all.done.push((*span, format!("{text} -> {new}")));
        }
        let after = unit.read(std::slice::from_ref(&all), sources);
        let is_stuck = |at: usize| after.as_ref().is_none_or(|after| self.runs_old(&after[at]));
        match unit.jobs.iter().enumerate().find(|(at, (_, moves))| *moves && is_stuck(*at)) {
            Some((_, (job, _))) => Err(refusal(job.span, "this job's image cannot be changed where it is named")
                .help("it is put together from parts, or named in a file outside the given paths")),
            None => Ok(all),
        }
    }
}

impl Unit<'_> {
    fn read(&self, changes: &[Change], sources: &Sources) -> Option<Vec<Job>> {
        (self.reread)(&edited(changes, sources)?).filter(|jobs| jobs.len() == self.jobs.len())
    }

    /// Whether each job that is migrated runs what it ran, and each other job is untouched.
    fn means_the_same(&self, migration: &Migration, after: &[Job]) -> bool {
        let meaning = |job: &Job, role: &Role| migration.meaning(&role.flags, &all_variables(job, role));
        self.jobs.iter().zip(after).all(|((before, moves), after)| {
            let roles = || before.roles.iter().zip(&after.roles);
            let is_untouched = before.shared_env() == after.shared_env()
                && roles().all(|(old, new)| old.flags == new.flags && old.env == new.env);
            let is_migrated = || {
                (*moves && before.engine == Some(migration.engine.kind()) || reach::follows(migration, before))
                    && roles().all(|(old, new)| meaning(before, old) == meaning(after, new))
            };
            before.roles.len() == after.roles.len() && (is_untouched || is_migrated())
        })
    }

    /// The flags and variables that settings such as `speculative` no longer write, since they follow the image.
    fn respelt(&self, after: &[Job]) -> Vec<Remark> {
        let mut remarks = Vec::new();
        for (old, new) in self.jobs.iter().zip(after).flat_map(|((job, _), after)| job.roles.iter().zip(&after.roles)) {
            let stated = old.flags.iter().chain(&old.env);
            for entry in stated.filter(|it| new.flags.get(&it.key).or(new.env.get(&it.key)).is_none()) {
                remarks.push((entry.key_span, format!("this line writes no {} for the new image", entry.key)));
            }
        }
        remarks
    }
}

/// Takes the changes that hold. Each test reads the jobs again, so they are tried together, and in parts if that fails.
fn accept(
    mut changes: Vec<Change>,
    holds: &dyn Fn(&[Change]) -> bool,
    accepted: &mut Vec<Change>,
    left: &mut Vec<Remark>,
) {
    if changes.is_empty() || holds(&[accepted.as_slice(), &changes].concat()) {
        return accepted.append(&mut changes);
    }
    if let [only] = changes.as_slice() {
        let parts = only.by_file();
        if parts.len() < 2 {
            return left.extend(only.otherwise.iter().cloned());
        }
        changes = parts;
    }
    let later = changes.split_off(changes.len() / 2);
    accept(changes, holds, accepted, left);
    accept(later, holds, accepted, left);
}

fn edited(changes: &[Change], sources: &Sources) -> Option<Texts> {
    let mut by_file: BTreeMap<FileId, Vec<Edit>> = BTreeMap::new();
    for edit in changes.iter().flat_map(|change| &change.edits) {
        by_file.entry(edit.span.file).or_default().push(edit.clone());
    }
    by_file.into_iter().map(|(file, edits)| Some((file, apply_edits(&sources.file(file).text, &edits)?))).collect()
}
