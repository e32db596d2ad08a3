//! Reads `.recipe` files for a bump, decides which of their jobs move, and checks the result.

use super::Run;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Files, Sources};
use crate::cli::Failure;
use crate::disk::Disk;
use crate::language::matrix;
use crate::language::resolve::{self, Root};
use crate::project::inputs::Input;
use crate::project::overlay::{Edited, Overlay};
use crate::rewrite::bump::{self, Job, Sites, Texts, Unit};
use crate::syntax;

impl Run<'_> {
    pub(super) fn source_files(&mut self, inputs: Vec<Input>) -> Result<(), Failure> {
        let roots: Vec<Root> = inputs.into_iter().map(Root::from).collect();
        let options = self.project.config.options(None);
        let before = Compiled::of(&roots, &Disk, &mut self.sources, options)?;
        let mut sites = Sites::default();
        for file in before.files.iter().map(|file| self.sources.file(*file)) {
            let mut faults = Vec::new();
            bump::source::add_sites(&syntax::parse(file, &mut faults), &mut sites);
            self.refusals.extend(faults.into_iter().filter(|_| !self.bump.old.mentions(file).is_empty()));
        }
        let mut jobs = Vec::new();
        for (names, job) in before.jobs {
            let chosen = names.iter().filter(|name| self.keys.choose(name)).count();
            let moves = chosen > 0 && self.bump.runs_old(&job);
            jobs.push((job, moves));
        }

        let recompile = |texts: &Texts| {
            let overlay: Overlay =
                texts.iter().map(|(file, text)| (self.sources.file(*file).path.clone(), text.clone().into())).collect();
            let mut sources = Sources::default();
            let compiled = Compiled::of(&roots, &Edited { overlay: &overlay, below: &Disk }, &mut sources, options);
            compiled.ok().map(|compiled| (compiled, sources))
        };
        let reread = |texts: &Texts| Some(recompile(texts)?.0.jobs.into_iter().map(|(_, job)| job).collect());
        let unit = Unit { sites, jobs, is_selective: self.keys.are_given(), reread: &reread };
        match self.bump.apply(&unit, &self.sources) {
            Err(refusal) => self.refusals.push(refusal),
            Ok(outcome) => {
                let after = (!outcome.texts.is_empty()).then(|| recompile(&outcome.texts)).flatten();
                let jobs = unit.jobs;
                self.finish(
                    &jobs,
                    outcome,
                    after.map(|(after, sources)| (before.diagnostics, after.diagnostics, sources)),
                );
                self.searched.extend(before.files.into_iter().filter(|_| !self.keys.are_given()));
            }
        }
        Ok(())
    }
}

struct Compiled {
    /// The given files, without what they import.
    files: Vec<FileId>,
    /// Each with the names by which `--key` chooses it.
    jobs: Vec<(Vec<String>, Job)>,
    diagnostics: Vec<Diagnostic>,
}

impl Compiled {
    fn of(roots: &[Root], files: &dyn Files, sources: &mut Sources, options: matrix::Options) -> Result<Self, Failure> {
        let mut diagnostics = Vec::new();
        let program = resolve::resolve(roots, files, sources, &mut diagnostics)?;
        let families = matrix::expand(&program, options, &mut diagnostics, |family| {
            let named = |job: &crate::srt::Job| {
                let key = job.extras.inferencex.as_ref().and_then(|block| block.as_map()?.get("key")?.as_str());
                let names = [family.name()].into_iter().chain(key.map(str::to_owned)).collect();
                (names, Job { deployment: job.deployment.clone(), image: Some(job.extras.image.clone()) })
            };
            family.jobs().map(named).collect::<Vec<_>>()
        });
        Ok(Self { jobs: families.into_iter().flatten().collect(), files: program.root_files.clone(), diagnostics })
    }
}
