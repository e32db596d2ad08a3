//! Reads and parses the roots and the files that they import.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::{FileId, Files, Sources, Span, Unreadable, normalize};
use crate::catalog::{Checkpoint, ConfigError, read_config};
use crate::syntax::{self, ast};

/// A file whose recipes are built.
pub(crate) struct Root {
    pub(crate) path: PathBuf,
    /// Relative to the project. Its folder is the folder of its outputs.
    pub(crate) relative: PathBuf,
}

pub(super) struct Module {
    pub(super) file: FileId,
    pub(super) tree: ast::File,
    /// Its index among the roots.
    pub(super) root: Option<usize>,
    /// It is the site file, or that imports it.
    pub(super) is_of_site: bool,
    /// Modules that come before this one.
    pub(super) imports: Vec<usize>,
    /// What the `config` of each of its models describes, by the place of the path. `None` if that has a fault.
    pub(super) configs: Vec<(Span, Option<Arc<Checkpoint>>)>,
    /// Where its syntax errors are.
    pub(super) faults: Vec<Span>,
    /// A declaration may be lost to a syntax error or a failed import, so an unknown name proves nothing.
    pub(super) incomplete: bool,
    /// The files in its longest chain of imports, itself included.
    depth: usize,
}

/// Every module comes after those that it imports, and the site file comes before all others.
pub(super) fn load(
    roots: &[Root],
    site: Option<&Path>,
    files: &dyn Files,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Vec<Module>, Unreadable> {
    let mut added = Vec::new();
    for root in roots {
        added.push(sources.add(&root.path, files.bytes(&root.path)?));
    }
    let (parsed, faults): (Vec<Module>, Vec<_>) = added.into_par_iter().map(|file| parse(file, sources)).unzip();
    diagnostics.extend(faults.into_iter().flatten());

    let mut loader =
        Loader { files, sources, diagnostics, states: HashMap::default(), modules: Vec::new(), chain: Vec::new() };
    let identities: Vec<PathBuf> = roots.iter().map(|root| files.identity(&root.path)).collect();
    for (index, module) in parsed.into_iter().enumerate() {
        loader.states.entry(identities[index].clone()).or_insert(State::Parsed(Module { root: Some(index), ..module }));
    }
    if let Some(site) = site {
        let identity = files.identity(site);
        if !loader.states.contains_key(&identity) {
            loader.add(site.into(), files.bytes(site)?, identity.clone());
        }
        if let Some(index) = loader.link(identity) {
            for own in loader.modules[index].imports.clone().into_iter().chain([index]) {
                loader.modules[own].is_of_site = true;
            }
        }
    }
    for identity in identities {
        loader.link(identity);
    }
    Ok(loader.modules)
}

fn parse(file: Result<FileId, Diagnostic>, sources: &Sources) -> (Module, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let (file, tree) = match file {
        Ok(file) => (file, syntax::parse(sources.file(file), &mut diagnostics)),
        Err(fault) => {
            let file = fault.span.file;
            diagnostics.push(fault);
            (file, ast::File::default())
        }
    };
    let faults: Vec<Span> = diagnostics.iter().map(|diagnostic| diagnostic.span).collect();
    let is_inside_a_statement = |fault: &Span| {
        let after = tree.statements.partition_point(|statement| statement.span.start <= fault.start);
        after > 0 && tree.statements[after - 1].span.contains(*fault)
    };
    let incomplete = !faults.iter().all(is_inside_a_statement);
    (
        Module {
            file,
            tree,
            root: None,
            is_of_site: false,
            imports: Vec::new(),
            configs: Vec::new(),
            faults,
            incomplete,
            depth: 1,
        },
        diagnostics,
    )
}

/// Each plain text that a model of this file states as its `config`.
fn config_paths(tree: &ast::File) -> impl Iterator<Item = (&str, Span)> {
    let models = tree.statements.iter().filter_map(|statement| match &statement.kind {
        ast::StatementKind::Declaration(declaration) if declaration.kind == ast::DeclarationKind::Model => {
            Some(&declaration.body.statements)
        }
        _ => None,
    });
    models.flatten().filter_map(|statement| {
        let ast::StatementKind::Assign { path, value } = &statement.kind else { return None };
        let ast::ExprKind::Str(text) = &value.kind else { return None };
        (path.segments[0].text == "config").then_some((text.plain()?.as_str(), value.span))
    })
}

enum State {
    Parsed(Module),
    Linking,
    Linked(usize),
}

struct Loader<'a> {
    files: &'a dyn Files,
    sources: &'a mut Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    states: HashMap<PathBuf, State>,
    modules: Vec<Module>,
    /// The imports being followed, each with the identity of the file that it stands in.
    chain: Vec<(PathBuf, Span)>,
}

impl Loader<'_> {
    fn add(&mut self, path: PathBuf, bytes: Vec<u8>, identity: PathBuf) {
        let file = self.sources.add(path, bytes);
        let (module, faults) = parse(file, self.sources);
        self.diagnostics.extend(faults);
        self.states.insert(identity, State::Parsed(module));
    }

    /// Follows a parsed file's imports. `None` if that is already under way.
    fn link(&mut self, identity: PathBuf) -> Option<usize> {
        let mut module = match self.states.insert(identity.clone(), State::Linking)? {
            State::Parsed(module) => module,
            State::Linking => return None,
            State::Linked(index) => {
                self.states.insert(identity, State::Linked(index));
                return Some(index);
            }
        };
        let folder = self.sources.file(module.file).path.parent().unwrap_or(Path::new("")).to_owned();
        for statement in &module.tree.statements {
            let ast::StatementKind::Import(name) = &statement.kind else { continue };
            self.chain.push((identity.clone(), name.span));
            match self.import(&folder, name) {
                Ok(index) if module.imports.contains(&index) => {}
                Ok(index) => {
                    module.depth = module.depth.max(self.modules[index].depth + 1);
                    module.imports.push(index);
                }
                Err(fault) => {
                    self.diagnostics.push(fault);
                    module.incomplete = true;
                }
            }
            self.chain.pop();
        }
        module.configs =
            config_paths(&module.tree).map(|(path, span)| (span, self.config(&folder, path, span))).collect();
        self.states.insert(identity, State::Linked(self.modules.len()));
        self.modules.push(module);
        Some(self.modules.len() - 1)
    }

    fn config(&mut self, folder: &Path, path: &str, span: Span) -> Option<Arc<Checkpoint>> {
        let fault = match read_config(&self.shortened(folder.join(path)), span, self.files, self.sources) {
            Ok(checkpoint) => return Some(Arc::new(checkpoint)),
            Err(ConfigError::Fault(fault)) => fault.related(span, "the config is named here"),
            Err(ConfigError::Unreadable(Unreadable { path, error })) => RuleId::ModelConfig
                .error(span, format!("cannot read `{}`: {error}", path.display()))
                .help("the path is relative to this file, and leads to a `config.json` or to its folder"),
        };
        self.diagnostics.push(fault);
        None
    }

    /// The shorter spelling of a path is for messages, and is wrong where `..` follows a linked folder.
    fn shortened(&self, path: PathBuf) -> PathBuf {
        let short = normalize(&path);
        if self.files.identity(&short) == self.files.identity(&path) { short } else { path }
    }

    fn import(&mut self, folder: &Path, name: &ast::Name) -> Result<usize, Diagnostic> {
        limits::IMPORT_CHAIN.check(self.chain.len(), name.span)?;
        let path = self.shortened(folder.join(name.text.as_str()));
        let identity = self.files.identity(&path);
        if !self.states.contains_key(&identity) {
            let bytes = self.files.read(&path).map_err(|error| {
                RuleId::Import
                    .error(name.span, format!("cannot read `{}`: {error}", path.display()))
                    .help("the path is relative to this file, and includes `.recipe`")
            })?;
            self.add(path, bytes, identity.clone());
        }
        let Some(index) = self.link(identity.clone()) else {
            let cycle = self.chain.iter().skip_while(|(file, _)| *file != identity);
            let fault = RuleId::Cycle
                .error(name.span, format!("importing `{}` leads back to this file", name.text))
                .help("move what both files need into a third");
            return Err(cycle.fold(fault, |fault, (_, span)| fault.related(*span, "this import is part of the cycle")));
        };
        limits::IMPORT_CHAIN.check(self.modules[index].depth, name.span).map(|()| index)
    }
}
