//! Decides which jobs of the YAML files move, and edits those files.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::keys::User;
use super::{Plan, Texts, Unit, images, refusal, yaml};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, SourceFile, is_script};
use crate::base::value::Map;
use crate::engine::Origin;
use crate::inferencex::layout::CHANGELOG;
use crate::project::{InputFile, InputKind, YamlFile};
use crate::srt::{FileKind, Job, ReadOptions};

impl Plan<'_> {
    pub(super) fn yaml_files(&mut self) -> Result<(), Failure> {
        let (mut inputs, mut given) = (Vec::new(), BTreeSet::new());
        for input in self.inputs.files.iter().filter(|input| input.kind != InputKind::Source) {
            // The changelog is history, and a link leads to a file that is edited once.
            if !input.path.ends_with(CHANGELOG) && given.insert(self.files.identity(&input.path)) {
                inputs.push(InputFile { kind: InputKind::Yaml, ..input.clone() });
            }
        }
        let project = self.read(self.inputs.with_files(inputs))?;
        project.generated.iter().for_each(|file| self.generated_file(*file));
        for file in &project.yaml {
            let text = project.sources.file(file.id);
            let options = project.read_options(&text.path);
            // A cluster's aliases count only if its file moves too.
            let moves_too = |cluster: &Map| {
                let file = cluster.iter().next().map(|entry| project.sources.file(entry.key_span.file));
                !self.keys.are_given() && file.is_some_and(|file| given.contains(&self.files.identity(&file.path)))
            };
            let result = if text.is_generated() {
                self.generated_file(file.id);
                continue;
            } else if options.cluster.is_none_or(moves_too) {
                self.yaml_file(file, options)
            } else {
                let options = ReadOptions { cluster: None, ..options };
                self.yaml_file(&YamlFile::read(text, &file.input, options), options)
            };
            self.refusals.extend(result.err());
        }
        Ok(())
    }

    fn generated_file(&mut self, file: FileId) {
        let file = self.sources.file(file);
        if let Some(span) = self.bump.old.mentions(file).first()
            && !self.keys.users(&self.files.identity(&file.path)).is_empty()
        {
            self.edits.left.push((*span, "`build` wrote this file: bump its source and build again".into()));
        }
    }

    fn yaml_file(&mut self, file: &YamlFile, options: ReadOptions) -> Result<(), Diagnostic> {
        let text = self.sources.file(file.id);
        let users = self.keys.users(&self.files.identity(&text.path));
        let is_used = users.iter().any(|user| user.moves);
        let names_old = || is_used || self.may_name_old(file.id);
        let document = match &file.document {
            Ok(document) => document,
            Err(fault) if names_old() => return Err(fault.clone()),
            Err(fault) if is_script(&text.path) => {
                self.edits.left.push((fault.span, fault.message.clone()));
                return Ok(());
            }
            Err(fault) if file.is_recipe && options.cluster.is_some_and(|it| *it != self.bump.in_values(it)) => {
                self.unread.push(fault.clone());
                return Ok(());
            }
            Err(_) => return Ok(()),
        };
        let hiding = file.faults.iter().find(|fault| fault.is_error() && (is_used || !self.keys.are_given()));
        if let Some(fault) = hiding.filter(|_| names_old()) {
            if file.jobs().is_empty() {
                return Err(fault.clone());
            }
            self.unread.push(fault.clone());
        }
        let Some(recipe) = &file.recipe else {
            self.searched.extend((!self.keys.are_given()).then_some(file.id));
            return self.other_yaml(file.id, document);
        };
        if self.keys.are_given() && !is_used {
            return Ok(());
        }
        let (mut jobs, mut left) = (Vec::new(), Vec::new());
        let runs = |user: &User, job: &Job| user.variants.iter().any(|selector| selector == job.selector());
        let selected_base = recipe.base.iter().filter(|base| users.iter().any(|user| runs(user, base)));
        for job in recipe.jobs().iter().chain(selected_base.take(recipe.variants.len())) {
            let runs_it = |user: &&User| runs(user, job);
            if job.origin == Origin::Fragment && is_used {
                jobs.extend(fragment_jobs(job, users.iter().filter(runs_it).collect(), users));
                continue;
            }
            let moves = self.job_moves(job, users.iter().filter(runs_it))?;
            let user = users.iter().filter(runs_it).find(|user| user.moves && !moves);
            left.extend(user.map(|user| (user.span, left_behind(job, user))));
            jobs.push((job.clone(), moves));
        }

        let cluster_after = options.cluster.map(|cluster| self.bump.in_values(cluster));
        let reread = |texts: &Texts| {
            let edited = SourceFile::draft(&text.path, texts.get(&file.id).unwrap_or(&text.text).clone());
            let options = ReadOptions { cluster: cluster_after.as_ref(), ..options };
            let recipe = YamlFile::read(&edited, &file.input, options).recipe?;
            let after: HashMap<&str, &Job> =
                recipe.variants.iter().chain(&recipe.base).map(|it| (it.selector(), it)).collect();
            if recipe.kind == FileKind::Sweep {
                return Some(recipe.jobs().to_vec());
            }
            jobs.iter().map(|(job, _)| after.get(job.selector()).copied().cloned()).collect()
        };
        let sites = yaml::sites(text, document);
        let unit = Unit { sites, jobs: &jobs, bodies: &[], is_selective: self.keys.are_given(), reread: &reread };
        let edits = self.bump.apply(&unit, &self.sources)?;
        self.add(&jobs, edits);
        self.edits.left.append(&mut left);
        self.searched.insert(file.id);
        Ok(())
    }

    /// A job that names no image, or only a cluster's alias, runs the image of the key that runs it.
    fn job_moves<'u>(&self, job: &Job, users: impl Iterator<Item = &'u User>) -> Result<bool, Diagnostic> {
        let (moving, staying): (Vec<&User>, Vec<&User>) = users.partition(|user| user.moves);
        if !self.bump.runs_old(job) {
            let follows_key = !moving.is_empty() && images(job).all(|image| !image.contains(':'));
            return Ok(follows_key && staying.is_empty());
        }
        match (moving.first(), staying.first().filter(|_| self.keys.are_given())) {
            (Some(moving), Some(staying)) => {
                let message =
                    format!("the recipe of `{}` is also run by `{}`, which keeps its image", moving.key, staying.key);
                let refusal = refusal(moving.span, message).related(staying.span, "the same recipe");
                Err(refusal.help(format!("add `--key {}`, or give each key a recipe of its own", staying.key)))
            }
            (_, staying) => Ok(staying.is_none()),
        }
    }
}

/// A fragment names no image, so it runs that of each key that runs it. It comes once for the keys with the new
/// release, and once under the name of each key that stays. A variant that no row runs moves if all keys of its file
/// do, and holds none of them back.
fn fragment_jobs(job: &Job, own: Vec<&User>, of_file: &[User]) -> Vec<(Job, bool)> {
    let mut jobs = Vec::new();
    if own.iter().any(|user| user.gets_new_release) || of_file.iter().all(|user| user.gets_new_release) {
        jobs.push((job.clone(), true));
    }
    let staying: BTreeSet<&str> =
        own.iter().filter(|user| !user.gets_new_release).map(|user| user.key.as_str()).collect();
    for key in staying {
        let mut job = job.clone();
        job.id.recipe = key.into();
        jobs.push((job, false));
    }
    jobs
}

/// Why a job does not move with a key that runs it.
fn left_behind(job: &Job, user: &User) -> String {
    match images(job).find(|image| image.contains(':')) {
        Some(image) => format!("this recipe of `{}` names `{image}`, which is not the key's old image", user.key),
        None => format!("this recipe of `{}` was not migrated, since a key that keeps its image runs it too", user.key),
    }
}
