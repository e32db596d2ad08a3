//! Every mention of a declared name in a set of files, and which of them mean the same thing.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::collect;
use crate::base::source::{FileId, Files, Sources, Span, normalize};
use crate::base::value::Text;
use crate::lsp::workspace::{Document, Workspace};
use crate::syntax::ast::{self, DeclarationKind, StatementKind};

#[derive(Default)]
pub(in crate::lsp) struct Index {
    pub(in crate::lsp) sources: Sources,
    /// The first is the document that was asked about.
    pub(in crate::lsp) modules: Vec<Module>,
    pub(in crate::lsp) mentions: Vec<Mention>,
    /// The profiles and recipes that each one's layers name as parents, by the spans of their names.
    parents: HashMap<Span, Vec<Span>>,
}

pub(in crate::lsp) struct Module {
    pub(in crate::lsp) file: FileId,
    pub(in crate::lsp) tree: ast::File,
    /// Each import's string, and the index of its module.
    pub(super) imports: Vec<(Span, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::lsp) enum Space {
    /// Profiles and recipes.
    Layer,
    /// Models and hardware.
    Facts,
    Constant,
    /// The variables and constants of a loop.
    Binding,
    /// A `let` in a body.
    Variable,
    Band,
    Variant,
    Rule,
}

impl Space {
    pub(in crate::lsp) fn of(kind: DeclarationKind) -> Self {
        match kind {
            DeclarationKind::Model | DeclarationKind::Hardware => Self::Facts,
            DeclarationKind::Profile | DeclarationKind::Recipe => Self::Layer,
            DeclarationKind::Band => Self::Band,
            DeclarationKind::Variant => Self::Variant,
            DeclarationKind::Rule => Self::Rule,
        }
    }
}

pub(in crate::lsp) struct Mention {
    pub(in crate::lsp) space: Space,
    pub(in crate::lsp) name: Text,
    /// With its quotes, if it has any.
    pub(in crate::lsp) span: Span,
    pub(in crate::lsp) defines: bool,
    /// The name in its one definition. `None` in the spaces that merge across layers, and for an unknown name.
    pub(in crate::lsp) target: Option<Span>,
    /// The name of the profile or recipe that it stands in.
    pub(in crate::lsp) owner: Option<Span>,
    /// It is a parent, as opposed to text that a name is compared with.
    pub(super) inherits: bool,
}

impl Index {
    /// The document and all that it imports.
    pub(in crate::lsp) fn of_file(files: &dyn Files, document: &Document) -> Self {
        Self::load(files, document, Vec::new())
    }

    pub(in crate::lsp) fn of_workspace(workspace: &Workspace, document: &Document) -> Self {
        Self::load(workspace, document, workspace.sources_around(document))
    }

    fn load(files: &dyn Files, document: &Document, others: Vec<PathBuf>) -> Self {
        let mut index = Self::default();
        let mut known = HashMap::default();
        let mut add = |index: &mut Self, path: &Path| {
            *known.entry(files.identity(path)).or_insert_with(|| {
                let added = index.sources.add(normalize(path), files.read(path).ok()?);
                let file = added.unwrap_or_else(|fault| fault.span.file);
                let tree = crate::syntax::parse(index.sources.file(file), &mut Vec::new());
                index.modules.push(Module { file, tree, imports: Vec::new() });
                Some(index.modules.len() - 1)
            })
        };
        for path in [&document.path].into_iter().chain(&others) {
            add(&mut index, path);
        }
        let mut next = 0;
        while let Some(module) = index.modules.get(next) {
            let path = &index.sources.file(module.file).path;
            let imports = module.tree.statements.iter().filter_map(|statement| match &statement.kind {
                StatementKind::Import(name) => Some((name.span, path.parent()?.join(name.text.as_str()))),
                _ => None,
            });
            let imports: Vec<_> = imports.collect();
            let found = imports.into_iter().filter_map(|(span, path)| Some((span, add(&mut index, &path)?))).collect();
            index.modules[next].imports = found;
            next += 1;
        }
        index.mentions = collect::mentions(&index.modules);
        for parent in index.mentions.iter().filter(|mention| mention.inherits && mention.space == Space::Layer) {
            if let Some(child) = parent.owner {
                index.parents.entry(child).or_default().extend(parent.target);
            }
        }
        index
    }

    /// The document's own file, then those that it imports directly.
    pub(in crate::lsp) fn visible_modules(&self) -> impl Iterator<Item = &Module> {
        let imported = self.modules.iter().take(1).flat_map(|module| &module.imports);
        self.modules.iter().take(1).chain(imported.map(|(_, index)| &self.modules[*index]))
    }

    /// The definitions in one space that an offset of the document can use.
    pub(in crate::lsp) fn visible_at(&self, space: Space, offset: usize) -> impl Iterator<Item = &Mention> {
        let files: Vec<FileId> = self.visible_modules().map(|module| module.file).collect();
        let mut statements = self.modules.iter().take(1).flat_map(|module| &module.tree.statements);
        let around = statements.find(|statement| touches(statement.span, offset)).map(|statement| statement.span);
        let is_around = move |span: Span| around.is_some_and(|statement| statement.contains(span));
        let owners = self.mentions.iter().filter_map(|mention| mention.owner).filter(|owner| is_around(*owner));
        let layers: HashSet<Span> =
            owners.collect::<HashSet<_>>().into_iter().flat_map(|it| self.lineage(it)).collect();
        let definitions = self.mentions.iter().filter(move |mention| mention.defines && mention.space == space);
        definitions.filter(move |mention| match space {
            Space::Layer => files.contains(&mention.span.file) && !is_around(mention.span),
            Space::Facts | Space::Constant | Space::Rule => files.contains(&mention.span.file),
            Space::Binding => is_around(mention.span) && mention.span.range().end <= offset,
            Space::Variable | Space::Band | Space::Variant => {
                mention.owner.is_some_and(|owner| layers.contains(&owner))
            }
        })
    }

    /// These files, then those that import one of them, directly or not.
    pub(in crate::lsp) fn importers_of(&self, files: impl Iterator<Item = FileId>) -> Vec<&Path> {
        let module_of = |file| self.modules.iter().position(|module| module.file == file);
        let mut reached: indexmap::IndexSet<usize> = files.filter_map(module_of).collect();
        let mut next = 0;
        while let Some(&imported) = reached.get_index(next) {
            let imports_it = |at: &usize| self.modules[*at].imports.iter().any(|(_, index)| *index == imported);
            reached.extend((0..self.modules.len()).filter(imports_it));
            next += 1;
        }
        reached.iter().map(|at| self.sources.file(self.modules[*at].file).path.as_path()).collect()
    }

    pub(super) fn import_at(&self, offset: usize) -> Option<FileId> {
        let (_, index) = self.modules.first()?.imports.iter().find(|(span, _)| touches(*span, offset))?;
        Some(self.modules[*index].file)
    }

    pub(in crate::lsp) fn mention_at(&self, offset: usize) -> Option<&Mention> {
        let file = self.modules.first()?.file;
        self.mentions.iter().find(|mention| mention.span.file == file && touches(mention.span, offset))
    }

    /// All the mentions of what `mention` names, itself included.
    pub(in crate::lsp) fn same_as(&self, mention: &Mention) -> Vec<&Mention> {
        let alike = |other: &&Mention| {
            (other.space, &other.name, other.target) == (mention.space, &mention.name, mention.target)
        };
        let mut found: Vec<&Mention> = self.mentions.iter().filter(alike).collect();
        if matches!(mention.space, Space::Variable | Space::Band | Space::Variant) {
            let owners = self.merging_with(mention.owner, &found.iter().filter_map(|other| other.owner).collect());
            found.retain(|other| other.owner == mention.owner || other.owner.is_some_and(|it| owners.contains(&it)));
        }
        // A profile may test `recipe == "x"` for a recipe that its own file cannot see.
        if let (Space::Layer, Some(target)) = (mention.space, mention.target) {
            let lineage = self.lineage(target);
            let tests =
                self.mentions.iter().filter(|it| it.space == Space::Layer && !it.inherits && it.target.is_none());
            found
                .extend(tests.filter(|it| it.name == mention.name && it.owner.is_some_and(|it| lineage.contains(&it))));
        }
        found
    }

    /// Those of `owners` whose names merge with `start`'s: they meet in some recipe, or both meet a third.
    fn merging_with(&self, start: Option<Span>, owners: &HashSet<Span>) -> HashSet<Span> {
        let meetings = self.parents.keys().map(|layer| &self.lineage(*layer) & owners);
        let mut meetings: Vec<HashSet<Span>> = meetings.filter(|met| met.len() > 1).collect();
        let mut merged: HashSet<Span> = start.into_iter().collect();
        while let Some(at) = meetings.iter().position(|met| !met.is_disjoint(&merged)) {
            merged.extend(meetings.swap_remove(at));
        }
        merged
    }

    /// Whether two profiles or recipes are layers of one recipe.
    pub(super) fn meet(&self, a: Span, b: Span) -> bool {
        a == b || self.merging_with(Some(a), &[a, b].into_iter().collect()).contains(&b)
    }

    /// A profile or recipe with all its ancestors.
    pub(in crate::lsp) fn lineage(&self, layer: Span) -> HashSet<Span> {
        let (mut found, mut waiting) = (HashSet::default(), vec![layer]);
        while let Some(layer) = waiting.pop() {
            if found.insert(layer) {
                waiting.extend(self.parents.get(&layer).into_iter().flatten());
            }
        }
        found
    }
}

/// A cursor just after a word is still on it.
pub(in crate::lsp) fn touches(span: Span, offset: usize) -> bool {
    (span.start as usize..=span.end as usize).contains(&offset)
}
