//! All that a bump would do to a project, worked out before anything is written.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::keys::{self, Keys};
use super::{Bump, Edits, Sites, Texts, Unit, images, source};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, Sources, Span};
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
    /// The faults that hide jobs which get the new image, so that those are not migrated.
    pub(crate) unread: Vec<Diagnostic>,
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
            unread: Vec::new(),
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

    /// The findings that the edits bring, anywhere in the project. A warning on a line that is left says nothing new.
    pub(crate) fn new_findings(&self) -> Report {
        let mut report = self.inputs.check_edit(&self.overlay(&self.edits.texts), self.files, &self.sources);
        let line = |sources: &Sources, span: Span| {
            let file = sources.file(span.file);
            (file.path.clone(), file.text[file.line_range(file.line(span.start as usize))].to_owned())
        };
        let left: BTreeSet<_> = self.edits.left.iter().map(|(span, _)| line(&self.sources, *span)).collect();
        report.diagnostics.retain(|found| found.is_error() || !left.contains(&line(&report.sources, found.span)));
        report
    }

    /// Whether a file names the old image, even past the point up to which it is text.
    pub(super) fn may_name_old(&self, file: FileId) -> bool {
        self.files.read(&self.sources.file(file).path).is_ok_and(|bytes| self.bump.old.may_be_in(&bytes))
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

    /// The files that import a given one are read too, since its lines reach their jobs. They are never edited.
    fn source_files(&mut self) -> Result<(), Failure> {
        let mut inputs: Vec<InputFile> = self.inputs.of_kind(InputKind::Source).cloned().collect();
        let given: BTreeSet<PathBuf> = inputs.iter().map(|input| self.files.identity(&input.path)).collect();
        inputs.extend(self.inputs.other_importers(self.files));
        let project = self.read(self.inputs.with_files(inputs))?;
        let mut sites = Sites::default();
        for file in project.source_files.iter().map(|file| self.sources.file(*file)) {
            source::add_sites(&syntax::parse(file, &mut Vec::new()), &mut sites);
            if !given.contains(&self.files.identity(&file.path)) {
                sites.read_only.push(file.id);
            }
        }
        let read_only = sites.read_only.clone();
        sites.texts.retain(|text| !read_only.contains(&text.span.file));
        let reread = |texts: &Texts| {
            let edited = project.edited(&self.overlay(texts), self.files);
            Some(jobs_of(&edited).1.into_iter().map(|it| it.job).collect::<Vec<Job>>())
        };

        let (report, read) = jobs_of(&project);
        let is_outside = |job: &Job| read_only.contains(&job.span.file);
        let has_outsiders = read.iter().any(|it| is_outside(&it.job) && self.bump.runs_old(&it.job));
        let renamed = has_outsiders.then(|| reread(&self.bump.renamed_everywhere(&sites, &self.sources)?)).flatten();
        let (mut jobs, mut bodies, mut names) = (Vec::new(), Vec::new(), Vec::new());
        for (at, it) in read.into_iter().enumerate() {
            let is_reached = renamed.as_ref().and_then(|jobs| jobs.get(at)).is_some_and(|it| !self.bump.runs_old(it));
            let is_chosen = it.names.iter().any(|name| self.keys.matches(name));
            let moves = is_chosen && self.bump.runs_old(&it.job) && (is_reached || !is_outside(&it.job));
            jobs.push((it.job, moves));
            bodies.push(it.bodies);
            names.extend(it.names);
        }
        let unit = Unit { sites, jobs: &jobs, bodies: &bodies, is_selective: self.keys.are_given(), reread: &reread };
        let result = self.bump.apply(&unit, &self.sources);
        names.iter().for_each(|name| _ = self.keys.choose(name));

        let edited: BTreeSet<FileId> = result.iter().flat_map(|edits| edits.texts.keys().copied()).collect();
        for fault in report.errors().filter(|fault| hides_jobs(fault)) {
            let file = fault.span.file;
            // A file past the size limit is kept without its text.
            let is_empty = self.sources.file(file).text.is_empty();
            let is_unreadable = matches!(fault.rule, RuleId::Syntax | RuleId::Encoding) || is_empty;
            if is_unreadable && !read_only.contains(&file) && self.may_name_old(file) {
                self.refusals.push(fault.clone());
            } else if edited.iter().any(|edited| project.program.outline.are_connected(file, *edited)) {
                self.unread.push(fault.clone());
            }
        }
        match result {
            Err(refusal) => self.refusals.push(refusal),
            Ok(mut edits) => {
                for (file, text) in &mut edits.texts {
                    *text = syntax::formatted_like(self.sources.file(*file), std::mem::take(text));
                }
                self.add(&jobs, edits);
            }
        }
        if !self.keys.are_given() {
            self.searched.extend(project.program.root_files.iter().filter(|file| !read_only.contains(file)));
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

struct SourceJob {
    /// Those by which `--key` chooses it: its family's, its key's, and the stated key, which a variant's starts with.
    names: Vec<Text>,
    job: Job,
    /// The declarations that it is made of.
    bodies: Vec<Span>,
}

fn jobs_of(project: &Project) -> (Report, Vec<SourceJob>) {
    let (mut keys, mut jobs) = (KeyNames::default(), Vec::new());
    let (report, families) = project.check_with(&Family::clone);
    for family in families {
        for (band, job) in family.bands.iter().flat_map(|band| band.jobs.iter().map(move |job| (band, job))) {
            let mut names = vec![family.name().into()];
            names.extend(job.extras.inferencex.as_ref().map(|block| keys.of(KeyChoice::of(&family, block)).0));
            names.extend(job.extras.setting("key").map(|key| key.to_text()));
            let bodies = band.plan.layers.iter().map(|layer| layer.body.span).collect();
            jobs.push(SourceJob { names, job: Job::clone(job), bodies });
        }
    }
    (report, jobs)
}

/// Whether an error of source may have kept a job from being computed.
fn hides_jobs(fault: &Diagnostic) -> bool {
    let ends_job = matches!(fault.rule, RuleId::MissingSetting | RuleId::UnsupportedSetting);
    ends_job || !fault.rule.can_be_silenced() && fault.rule != RuleId::OutputPath
}
