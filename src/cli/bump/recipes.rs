//! Reads YAML recipes and sources for a bump, decides which of their jobs move, and checks the result.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::Run;
use super::keys::User;
use crate::cli::Failure;
use crate::cli::project::Input;
use crate::diagnostic::Diagnostic;
use crate::disk::cluster::Clusters;
use crate::disk::{self, Disk};
use crate::inferencex::layout::CHANGELOG;
use crate::resolve::{self, Root};
use crate::rewrite::bump::{self, Job, Sites, Texts, Unit};
use crate::rewrite::mtp::new_findings;
use crate::source::{FileId, Files, Sources};
use crate::srt::{self, RecipeFile};
use crate::value::Map;
use crate::{check, matrix, syntax, yaml};

impl Run<'_> {
    pub(super) fn yaml_files(&mut self, paths: &[PathBuf]) -> Result<(), Failure> {
        let mut clusters = Clusters::default();
        let given: BTreeSet<PathBuf> = paths.iter().map(|path| Disk.identity(path)).collect();
        let mut seen = BTreeSet::new();
        // The changelog is history, and a link leads to a file that is edited once.
        for path in paths.iter().filter(|path| !path.ends_with(CHANGELOG) && seen.insert(Disk.identity(path))) {
            let Ok(file) = self.sources.add(path, disk::read(path)?) else { continue };
            if check::is_generated(self.sources.file(file)) {
                let remark = "`build` wrote this file: bump its source and build again";
                let first = self.bump.old.mentions(self.sources.file(file)).into_iter().next();
                self.outcome
                    .left
                    .extend(first.filter(|_| !self.keys.users(path).is_empty()).map(|span| (span, remark.into())));
                continue;
            }
            clusters.load_for(path, &mut self.sources)?;
            // A cluster's aliases count only if its file moves too.
            let moves_too = |cluster: &&Map| {
                let file = cluster.iter().next().map(|entry| self.sources.file(entry.key_span.file));
                !self.keys.are_given() && file.is_some_and(|file| given.contains(&Disk.identity(&file.path)))
            };
            let cluster = clusters.of(path).filter(moves_too);
            let refusal = self.yaml_file(file, cluster).err();
            self.refusals.extend(refusal);
        }
        Ok(())
    }

    fn yaml_file(&mut self, file: FileId, cluster: Option<&Map>) -> Result<(), Diagnostic> {
        let text = self.sources.file(file);
        let users = self.keys.users(&text.path);
        let is_used = users.iter().any(|user| user.moves);
        let document = match yaml::read(text) {
            Ok(document) => document,
            Err(fault) if is_used || !self.bump.old.mentions(text).is_empty() => return Err(fault),
            Err(_) => return Ok(()),
        };
        let options = check::Options { config: &self.project.config, target: None, cluster };
        let Some(recipe) = srt::read(&document, options.for_reading(), &mut Vec::new()) else {
            self.searched.extend((!self.keys.are_given()).then_some(file));
            return self.other_yaml(file, &document);
        };
        if self.keys.are_given() && !is_used {
            return Ok(());
        }
        let (mut jobs, mut left) = (Vec::new(), Vec::new());
        for variant in recipe.jobs() {
            let job = Job { deployment: variant.deployment.clone(), image: None };
            let runs_it = |user: &&User| {
                user.selector.is_empty()
                    || recipe.selected(&user.selector).iter().any(|it| it.selector == variant.selector)
            };
            let moves = self.job_moves(&job, users.iter().filter(runs_it))?;
            let user = users.iter().filter(runs_it).find(|user| user.moves && !moves);
            left.extend(user.map(|user| (user.span, left_behind(&job, user))));
            jobs.push((job, moves));
        }

        let cluster_after = cluster.map(|cluster| self.bump.in_values(cluster));
        let options_after = check::Options { cluster: cluster_after.as_ref(), ..options };
        let edited = |texts: &Texts| {
            let mut sources = Sources::default();
            let edited = sources.add_text(&text.path, texts.get(&file).unwrap_or(&text.text).clone());
            (sources, edited)
        };
        let reread = |texts: &Texts| {
            let (sources, edited) = edited(texts);
            let document = yaml::read(sources.file(edited)).ok()?;
            srt::read(&document, options_after.for_reading(), &mut Vec::new()).map(|recipe| jobs_of(&recipe))
        };
        let unit = Unit {
            sites: bump::yaml::sites(text, &document),
            jobs,
            is_selective: self.keys.are_given(),
            reread: &reread,
        };
        let outcome = self.bump.apply(&unit, &self.sources)?;
        let checked = unit.jobs.iter().any(|(_, moves)| *moves).then(|| {
            let (sources, edited) = edited(&outcome.texts);
            (
                check::yaml(text, options).diagnostics,
                check::yaml(sources.file(edited), options_after).diagnostics,
                sources,
            )
        });
        let jobs = unit.jobs;
        self.finish(&jobs, outcome, checked);
        self.outcome.left.append(&mut left);
        self.searched.insert(file);
        Ok(())
    }

    /// A job that names no image, or only a cluster's alias, runs the image of the key that runs it.
    fn job_moves<'u>(&self, job: &Job, users: impl Iterator<Item = &'u User>) -> Result<bool, Diagnostic> {
        let (moving, staying): (Vec<&User>, Vec<&User>) = users.partition(|user| user.moves);
        if !self.bump.runs_old(job) {
            let follows_key = !moving.is_empty() && job.images().all(|image| !image.contains(':'));
            return Ok(follows_key && staying.is_empty());
        }
        match (moving.first(), staying.first().filter(|_| self.keys.are_given())) {
            (Some(moving), Some(staying)) => {
                let message =
                    format!("the recipe of `{}` is also run by `{}`, which keeps its image", moving.key, staying.key);
                let refusal = bump::refusal(moving.span, message).related(staying.span, "the same recipe");
                Err(refusal.help(format!("add `--key {}`, or give each key a recipe of its own", staying.key)))
            }
            (_, staying) => Ok(staying.is_none()),
        }
    }

    pub(super) fn source_files(&mut self, inputs: Vec<Input>) -> Result<(), Failure> {
        let roots: Vec<Root> = inputs.into_iter().map(Root::from).collect();
        let options = matrix::Options { config: &self.project.config, target: None };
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
            let texts = texts.iter().map(|(file, text)| (Disk.identity(&self.sources.file(*file).path), text.as_str()));
            let mut sources = Sources::default();
            Compiled::of(&roots, &Edited(texts.collect()), &mut sources, options)
                .ok()
                .map(|compiled| (compiled, sources))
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

    /// `checked` holds the findings before and after, and the sources of the latter.
    fn finish(
        &mut self,
        jobs: &[(Job, bool)],
        outcome: bump::Outcome,
        checked: Option<(Vec<Diagnostic>, Vec<Diagnostic>, Sources)>,
    ) {
        for (job, moves) in jobs {
            self.engines.extend(job.deployment.engine.filter(|_| *moves));
            self.images.extend(job.images().filter(|_| !self.keys.are_given()).map(str::to_owned));
        }
        if let Some((before, mut after, sources)) = checked {
            after.retain(Diagnostic::is_error);
            let new = new_findings(&before, after);
            self.new_errors.extend((!new.is_empty()).then_some((new, sources)));
        }
        self.add(outcome);
    }
}

/// Why a job does not move with a key that runs it.
fn left_behind(job: &Job, user: &User) -> String {
    match job.images().find(|image| image.contains(':')) {
        Some(image) => format!("this recipe of `{}` names `{image}`, which is not the key's old image", user.key),
        None => format!("this recipe of `{}` was not migrated, since a key that keeps its image runs it too", user.key),
    }
}

fn jobs_of(recipe: &RecipeFile) -> Vec<Job> {
    recipe.jobs().iter().map(|variant| Job { deployment: variant.deployment.clone(), image: None }).collect()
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
            let named = |job: &matrix::Job| {
                let key = job.extras.inferencex.as_ref().and_then(|block| block.as_map()?.get("key")?.as_str());
                let names = [family.name()].into_iter().chain(key.map(str::to_owned)).collect();
                (names, Job { deployment: job.deployment.clone(), image: Some(job.extras.image.clone()) })
            };
            family.jobs().map(named).collect::<Vec<_>>()
        });
        Ok(Self { jobs: families.into_iter().flatten().collect(), files: program.root_files.clone(), diagnostics })
    }
}

/// The disk, with new text for some files, by their identities.
struct Edited<'a>(BTreeMap<PathBuf, &'a str>);

impl Files for Edited<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.get(&Disk.identity(path)).map_or_else(|| Disk.read(path), |text| Ok(text.as_bytes().into()))
    }

    fn identity(&self, path: &Path) -> PathBuf {
        Disk.identity(path)
    }
}
