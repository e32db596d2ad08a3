//! InferenceX keys: which ones move, and the recipes and scripts that they run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{Plan, Unit, migrate, refusal};
use crate::base::diagnostic::Diagnostic;
use crate::base::failure::Failure;
use crate::base::source::{FileId, Files, SourceFile, Span, normalize};
use crate::base::suggest::did_you_mean;
use crate::catalog::EngineKind;
use crate::emit::inferencex::splice;
use crate::engine;
use crate::inferencex::layout::{MASTERS, RETIRED};
use crate::inferencex::master::{self, Key};
use crate::inferencex::references::{Kind, matches_pattern};
use crate::project::{InputFile, InputKind, tree};
use crate::srt::Job;
use crate::yaml::{self, Document};

pub(super) struct Keys<'a> {
    /// From `--key`. None chooses every key.
    patterns: &'a [String],
    seen: BTreeSet<String>,
    /// For each recipe, by its identity, the rows that run it.
    users: BTreeMap<PathBuf, Vec<User>>,
}

pub(super) struct User {
    pub(super) key: String,
    /// Where the row names the recipe.
    pub(super) span: Span,
    /// The selectors of the variants that the row runs.
    pub(super) variants: Vec<String>,
    pub(super) moves: bool,
    /// It moves, or runs the new image's release already.
    pub(super) gets_new_release: bool,
}

impl<'a> Keys<'a> {
    pub(super) fn new(patterns: &'a [String]) -> Self {
        Self { patterns, seen: BTreeSet::new(), users: BTreeMap::new() }
    }

    pub(super) fn are_given(&self) -> bool {
        !self.patterns.is_empty()
    }

    pub(super) fn choose(&mut self, name: &str) -> bool {
        self.seen.insert(name.into());
        self.matches(name)
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        !self.are_given() || self.patterns.iter().any(|pattern| matches_pattern(pattern, name))
    }

    pub(super) fn users(&self, identity: &Path) -> &[User] {
        self.users.get(identity).map_or(&[], Vec::as_slice)
    }

    pub(super) fn require_all_found(&self) -> Result<(), Failure> {
        let is_found = |pattern: &&String| self.seen.iter().any(|name| matches_pattern(pattern, name));
        let Some(unknown) = self.patterns.iter().find(|pattern| !is_found(pattern)) else { return Ok(()) };
        let hint = did_you_mean(unknown, self.seen.iter().map(String::as_str));
        Err(Failure::Message(format!("no InferenceX key and no recipe in a .recipe file is named `{unknown}`{hint}")))
    }
}

/// Retired entries record what once ran, so they move only if their file is named.
pub(super) fn is_retired(input: &InputFile, files: &dyn Files) -> bool {
    !input.named && files.identity(&input.path).parent().is_some_and(|folder| folder.ends_with(RETIRED))
}

impl Plan<'_> {
    fn moves(&mut self, key: Key) -> bool {
        let image = key.fields.text("image").unwrap_or_default();
        let is_chosen = self.keys.choose(key.name);
        self.images.extend(is_chosen.then(|| image.into()));
        is_chosen && self.bump.old.is(image)
    }

    fn runs_new_release(&self, key: Key) -> bool {
        let (Some(kind), Some(image)) = (EngineKind::named(key.engine_name()), key.fields.text("image")) else {
            return false;
        };
        let version = |image| engine::of(kind).release_of(image, Span::default()).version();
        self.bump.new.is(image) || version(image).is_some() && version(image) == version(self.bump.new.as_str())
    }

    /// Adds the recipes of the keys that move, since a master and its recipe must name the same image.
    pub(super) fn follow_masters(&mut self) -> Result<(), Failure> {
        let files = self.files;
        let paths = || self.inputs.files.iter().map(|input| &input.path);
        let masters = paths().filter(|path| MASTERS.iter().any(|master| files.identity(path).ends_with(master)));
        let mut trees = self.inputs.with_files(Vec::new());
        trees.add_trees(masters.filter_map(|path| tree::above(path, files)), files);
        let mut known: BTreeSet<PathBuf> = paths().map(|path| files.identity(path)).collect();
        for tree in self.read(trees)?.trees {
            let is_given = |file: FileId| known.contains(&files.identity(&self.sources.file(file).path));
            let given: Vec<FileId> =
                MASTERS.iter().filter_map(|master| tree.text(master)).filter(|file| is_given(*file)).collect();
            // A launcher may know an image by its name.
            let launchers = tree.launchers().filter_map(|path| tree.text(path));
            self.searched.extend(launchers.filter(|_| !self.keys.are_given()));
            let entries = tree.masters().filter_map(|master| Some((master.iter().next()?.key_span.file, master)));
            let entries = entries.flat_map(|(file, master)| splice::present(self.sources.file(file), master));
            let generated: BTreeSet<Span> = entries.filter_map(|(_, it)| it.source.map(|_| it.span)).collect();
            for key in tree.keys() {
                let is_own = given.contains(&key.fields.span.file) && !generated.contains(&key.fields.span);
                let moves = is_own && self.moves(key);
                self.engines.extend(key.engine().filter(|_| moves));
                let (jobs, gets_new_release) = (tree.jobs(key), moves || self.runs_new_release(key));
                for reference in key.rows().flat_map(|row| tree.references(row)) {
                    let Some(path) = tree.find(&reference) else {
                        let remark =
                            format!("the recipe of `{}` is not in this tree; bump it where it lives", key.name);
                        self.edits
                            .left
                            .extend((moves && reference.kind == Kind::Recipe).then_some((key.fields.span, remark)));
                        continue;
                    };
                    let whole = normalize(&tree.root.join(path));
                    match reference.kind {
                        Kind::Script if moves => self.read_script(key, tree.text(path)),
                        Kind::Script | Kind::Config => {}
                        Kind::Recipe | Kind::EvalRecipe => {
                            let identity = files.identity(&whole);
                            let own = jobs.iter().filter(|job| job.named_at == reference.span);
                            let mut run: Vec<&Job> = own.map(|job| job.variant).collect();
                            // A row with a fault is taken to run all that it could.
                            if run.is_empty() {
                                run = tree.variants(&reference).unwrap_or_default();
                            }
                            let variants = run.iter().map(|job| job.selector().to_owned()).collect();
                            if moves && known.insert(identity.clone()) {
                                self.inputs.files.push(InputFile::found(&whole, InputKind::Yaml));
                            }
                            let user =
                                User { key: key.name.into(), span: reference.span, variants, moves, gets_new_release };
                            self.keys.users.entry(identity).or_default().push(user);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn read_script(&mut self, key: Key, script: Option<FileId>) {
        self.searched.extend(script);
        if let Some((migration, script)) = key.engine().and_then(|engine| self.bump.migration(engine)).zip(script) {
            self.edits.left.extend(migrate::in_script(&migration, self.sources.file(script)));
        }
    }

    /// A master, or any other YAML that is no recipe. With `--key`, only the chosen entries change.
    pub(super) fn other_yaml(&mut self, file: FileId, document: &Document) -> Result<(), Diagnostic> {
        let entries = document.root.as_map();
        let keys: Vec<Key> =
            entries.into_iter().flat_map(master::keys).filter(|key| key.fields.get("image").is_some()).collect();
        let mut moving: Vec<bool> = keys.iter().map(|key| self.moves(*key)).collect();
        let mut sites = super::yaml::sites(self.sources.file(file), document);
        // An entry that `build` wrote must stay in step with its script or its recipes, which only `build` changes.
        let present = entries.map(|master| splice::present(self.sources.file(file), master)).unwrap_or_default();
        for (key, moves) in keys.iter().zip(&mut moving).filter(|(_, moves)| **moves) {
            if let Some(source) = present.get(key.name).and_then(|entry| entry.source) {
                let image = key.fields.span_of("image");
                let remark = format!("`build` wrote this entry: build it again once {source} has the new image");
                self.edits.left.push((image, remark));
                sites.forget_text(image);
                *moves = false;
            }
        }
        if self.keys.are_given() {
            let chosen = keys.iter().zip(&moving).filter(|(_, moves)| **moves);
            sites.keep_texts_in(&chosen.filter_map(|(key, _)| Some(entries?.get(key.name)?.span)).collect::<Vec<_>>());
        }
        let unit = Unit { sites, jobs: &[], bodies: &[], is_selective: false, reread: &|_| Some(Vec::new()) };
        let edits = self.bump.apply(&unit, &self.sources)?;

        // An anchor may carry one entry's image to another.
        let text = edits.texts.get(&file).unwrap_or(&self.sources.file(file).text);
        let edited = SourceFile::draft("", text.clone());
        let edited = yaml::read(&edited).map(|document| document.root).unwrap_or_default();
        for (key, moves) in keys.iter().zip(moving) {
            let image = edited.as_map().and_then(|master| master.get_at(&[key.name, "image"])?.as_str());
            if moves == (image == key.fields.text("image")) {
                let message = format!("`{}` shares its image with another key through an anchor", key.name);
                return Err(refusal(key.fields.span, message).help("choose both keys, or write the image out in each"));
            }
        }
        self.add(&[], edits);
        Ok(())
    }
}
