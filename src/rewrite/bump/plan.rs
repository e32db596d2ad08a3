//! All that a bump would do to a project, worked out before anything is written.

use std::collections::BTreeSet;

use super::keys::{self, Keys};
use super::{Bump, Edits, Sites, Texts, Unit, images, source};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, Sources};
use crate::base::value::Text;
use crate::catalog::EngineKind;
use crate::emit::inferencex::{KeyChoice, KeyNames};
use crate::language::matrix::Family;
use crate::project::{InputFile, InputKind, Inputs, Overlay, Project, Report};
use crate::srt::Job;
use crate::syntax;

pub(crate) struct Plan<'a> {
    pub(super) bump: Bump,
    pub(super) inputs: Inputs,
    pub(super) files: &'a dyn Files,
    pub(super) keys: Keys<'a>,
    pub(crate) sources: Sources,
    pub(crate) edits: Edits,
    /// If there is any, no file may be changed.
    pub(crate) refusals: Vec<Diagnostic>,
    /// The masters of retired keys, which are left as they are.
    pub(super) retired: Vec<InputFile>,
    /// The files in which the old image should no longer appear.
    pub(super) searched: BTreeSet<FileId>,
    /// The engines of the jobs and keys that move.
    pub(super) engines: BTreeSet<EngineKind>,
    /// The images that jobs and keys run, for a suggestion.
    pub(super) images: BTreeSet<String>,
}

impl<'a> Plan<'a> {
    /// `keys` are the patterns of `--key`.
    pub(crate) fn new(
        bump: Bump,
        keys: &'a [String],
        mut inputs: Inputs,
        files: &'a dyn Files,
    ) -> Result<Self, Failure> {
        let retired = inputs.files.extract_if(.., |input| keys::is_retired(input, files)).collect();
        let mut plan = Self {
            bump,
            inputs,
            files,
            keys: Keys::new(keys),
            sources: Sources::default(),
            edits: Edits::default(),
            refusals: Vec::new(),
            retired,
            searched: BTreeSet::new(),
            engines: BTreeSet::new(),
            images: BTreeSet::new(),
        };
        plan.follow_masters()?;
        plan.yaml_files()?;
        plan.source_files()?;
        plan.keys.require_all_found()?;
        Ok(plan)
    }

    /// The errors that the edits bring, anywhere in the project.
    pub(crate) fn new_errors(&self) -> Report {
        let mut report = self.inputs.check_edit(&self.overlay(&self.edits.texts), self.files, &self.sources);
        report.diagnostics.retain(Diagnostic::is_error);
        report
    }

    /// Reads a part of the project, after the parts that were read before.
    pub(super) fn read(&mut self, part: Inputs) -> Result<Project, Failure> {
        let project = Project::read(part, self.files, &self.sources).complete()?;
        self.sources = project.sources.clone();
        Ok(project)
    }

    fn overlay(&self, texts: &Texts) -> Overlay {
        let files = texts.iter().map(|(file, text)| (self.sources.file(*file), text));
        files.map(|(file, text)| (file.path.clone(), file.encoding.encode(text))).collect()
    }

    fn source_files(&mut self) -> Result<(), Failure> {
        let project = self.read(self.inputs.with_files(self.inputs.of_kind(InputKind::Source).cloned().collect()))?;
        let mut sites = Sites::default();
        for file in project.program.root_files.iter().map(|file| self.sources.file(*file)) {
            let mut faults = Vec::new();
            source::add_sites(&syntax::parse(file, &mut faults), &mut sites);
            if !self.bump.old.mentions(file).is_empty() {
                self.refusals.append(&mut faults);
            }
        }
        let mut jobs = Vec::new();
        for (names, job) in jobs_of(&project) {
            let chosen = names.iter().filter(|name| self.keys.choose(name)).count();
            let moves = chosen > 0 && self.bump.runs_old(&job);
            jobs.push((job, moves));
        }

        let reread = |texts: &Texts| {
            let edited = project.edited(&self.overlay(texts), self.files);
            Some(jobs_of(&edited).into_iter().map(|(_, job)| job).collect())
        };
        let unit = Unit { sites, jobs: &jobs, is_selective: self.keys.are_given(), reread: &reread };
        match self.bump.apply(&unit, &self.sources) {
            Err(refusal) => self.refusals.push(refusal),
            Ok(edits) => self.add(&jobs, edits),
        }
        if !self.keys.are_given() {
            self.searched.extend(&project.program.root_files);
        }
        Ok(())
    }

    /// Takes the edits for some jobs, each of which comes with whether it moves.
    pub(super) fn add(&mut self, jobs: &[(Job, bool)], edits: Edits) {
        for (job, moves) in jobs {
            if *moves {
                self.engines.extend(job.engine);
            }
            if !self.keys.are_given() {
                self.images.extend(images(job).map(str::to_owned));
            }
        }
        self.edits.texts.extend(edits.texts);
        self.edits.done.extend(edits.done);
        self.edits.left.extend(edits.left);
    }
}

/// Each job of the source, after the names by which `--key` chooses it: its family's, its key's, and the stated key,
/// which a variant's key starts with.
fn jobs_of(project: &Project) -> Vec<(Vec<Text>, Job)> {
    let (mut keys, mut jobs) = (KeyNames::default(), Vec::new());
    for family in project.check_with(&Family::clone).1 {
        for job in family.jobs() {
            let mut names = vec![family.name().into()];
            names.extend(job.extras.inferencex.as_ref().map(|block| keys.of(KeyChoice::of(&family, block)).0));
            names.extend(job.extras.setting("key").map(|key| key.to_text()));
            jobs.push((names, job.clone()));
        }
    }
    jobs
}
