//! Moves jobs to another image, with the flags and variables that its release renamed or dropped.
//!
//! Each edit is made to the text and then read back. One that changes what a job runs is left to the user.

mod image;
mod keys;
mod migrate;
mod plan;
mod remarks;
mod site;
mod source;
mod yaml;
mod yaml_files;

use std::collections::BTreeMap;

pub(crate) use image::Image;
pub(crate) use plan::Plan;

use self::site::{Literal, Sites};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Edit, FileId, Sources, Span, apply_edits};
use crate::base::value::{Map, Value};
use crate::catalog::{EngineKind, Release};
use crate::engine::{self, Migration};
use crate::srt::Job;
use crate::srt::deployment::key;

pub(crate) struct Bump {
    pub(crate) old: Image,
    pub(crate) new: Image,
}

/// Files that are read together: one YAML file, or all the sources.
struct Unit<'a> {
    sites: Sites,
    /// Each job, and whether it moves to the new image.
    jobs: &'a [(Job, bool)],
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
        let migration = engine.and_then(|engine| self.migration(engine));
        if let Some(engine) = engine {
            accepted.push(image::versions(self, engine, unit, sources, &mut left));
        }
        if let Some(migration) = &migration {
            let changes = migrate::changes(migration, unit, sources, &mut left);
            let holds = |changes: &[Change]| {
                unit.read(changes, sources).is_some_and(|after| unit.means_the_same(migration, &after))
            };
            if holds(&[accepted.as_slice(), &changes].concat()) {
                accepted.extend(changes);
            } else {
                for change in changes {
                    accepted.push(change);
                    if !holds(&accepted) {
                        left.extend(accepted.pop().into_iter().flat_map(|change| change.otherwise));
                    }
                }
            }
        }
        let start = accepted[0].edits.first().map_or(Span::default(), |edit| edit.span);
        let texts = edited(&accepted, sources).ok_or_else(|| refusal(start, "the edits to this file overlap"))?;
        Ok(Edits { texts, done: accepted.into_iter().flat_map(|change| change.done).collect(), left })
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

    /// Whether each job that moves runs what it ran, and each other job is untouched.
    fn means_the_same(&self, migration: &Migration, after: &[Job]) -> bool {
        self.jobs.iter().zip(after).all(|((before, moves), after)| {
            let migrates = *moves && before.engine == Some(migration.engine.kind());
            before.roles.len() == after.roles.len()
                && before.roles.iter().zip(&after.roles).all(|(before, after)| match migrates {
                    true => {
                        migration.meaning(&before.flags, &before.env) == migration.meaning(&after.flags, &after.env)
                    }
                    false => before.flags == after.flags && before.env == after.env,
                })
        })
    }
}

fn edited(changes: &[Change], sources: &Sources) -> Option<Texts> {
    let mut by_file: BTreeMap<FileId, Vec<Edit>> = BTreeMap::new();
    for edit in changes.iter().flat_map(|change| &change.edits) {
        by_file.entry(edit.span.file).or_default().push(edit.clone());
    }
    by_file.into_iter().map(|(file, edits)| Some((file, apply_edits(&sources.file(file).text, &edits)?))).collect()
}
