//! Reads YAML for a bump, decides which of its jobs move, and checks the result.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::Run;
use super::keys::User;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Files, Sources};
use crate::base::value::Map;
use crate::cli::Failure;
use crate::disk::{self, Disk};
use crate::inferencex::layout::CHANGELOG;
use crate::project::check;
use crate::project::cluster::Clusters;
use crate::rewrite::bump::{self, Job, Texts, Unit};
use crate::srt::{self, RecipeFile};
use crate::yaml;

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
        let options =
            check::Options { levels: &self.project.config.levels, target: self.project.config.target, cluster };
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
                    || recipe.selected(&user.selector).iter().any(|it| it.selector() == variant.selector())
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
