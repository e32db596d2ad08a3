//! Loads imports, resolves names, runs loops and orders layers. The result is a [`Program`] of flat assignments.

mod body;
mod constants;
mod expand;
mod load;
mod members;
mod names;
mod outline;
mod plan;
mod site;
mod unknown;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

pub(crate) use body::computed_section;
pub(crate) use constants::check_fact;
pub(crate) use load::Root;
pub(crate) use outline::Outline;
pub(crate) use plan::Plan;

use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Files, Sources, Span, Unreadable};
use crate::base::value::Text;
use crate::catalog::{EngineKind, SiteFacts};
use crate::engine::{RoleKind, Slot};
use crate::expr::{Datum, Setting, Term};
use crate::rules::OwnRules;
use crate::syntax::ast::{DeclarationKind, Name};

/// Reads the site file, the roots and all that they import. The program holds whatever could be understood.
pub(crate) fn resolve(
    roots: &[Root],
    site: Option<&Path>,
    files: &dyn Files,
    sources: &mut Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Program, Unreadable> {
    let modules = load::load(roots, site, files, sources, diagnostics)?;
    let mut resolver = names::Resolver::new(&modules);
    let mut expander = expand::Expander::default();
    let (mut recipes, last_of_site) = (Vec::new(), modules.iter().rposition(|module| module.is_of_site));
    for (index, module) in modules.iter().enumerate() {
        resolver.outline.imports.extend(module.imports.iter().map(|imported| (module.file, modules[*imported].file)));
        let members = resolver.lower_module(index);
        if Some(index) == last_of_site {
            resolver.finish_site();
        }
        let declared = expander.expand_module(module, &members, &mut resolver.ledger);
        if let Some(root) = module.root {
            recipes.extend(declared.into_iter().map(|layer| Recipe { layer, root }));
        }
    }
    recipes.sort_by_key(|recipe| recipe.root);
    let rules = resolver.own_rules();
    diagnostics.append(&mut resolver.ledger.diagnostics);
    Ok(Program {
        layers: expander.layers,
        recipes,
        rules: Arc::new(rules),
        site_facts: Arc::new(resolver.site),
        roots: roots.iter().map(|root| root.relative.clone()).collect(),
        root_files: modules.iter().filter(|module| module.root.is_some()).map(|module| module.file).collect(),
        outline: resolver.outline,
        unresolved_names: resolver.unresolved_names,
    })
}

pub(crate) struct Program {
    pub(crate) layers: Vec<Layer>,
    /// The recipes of the roots, in the order of the roots and then of the source.
    pub(crate) recipes: Vec<Recipe>,
    /// Each root's path, relative to the project.
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) root_files: Vec<FileId>,
    /// Names that a profile reads and nothing here defines. A file outside this run might, so they are only warnings.
    pub(crate) unresolved_names: Vec<Diagnostic>,
    pub(crate) outline: Outline,
    pub(crate) rules: Arc<OwnRules>,
    pub(crate) site_facts: Arc<SiteFacts>,
}

#[derive(Clone, Copy)]
pub(crate) struct Recipe {
    pub(crate) layer: LayerId,
    /// The index in [`Program::roots`] of its file.
    pub(crate) root: usize,
}

pub(crate) type LayerId = usize;

/// A profile, recipe, band or variant. Each turn of a loop makes one, and they share the body.
pub(crate) struct Layer {
    pub(crate) kind: DeclarationKind,
    pub(crate) name: Text,
    /// Of the name.
    pub(crate) span: Span,
    pub(crate) body: Arc<Body>,
    /// The values of the enclosing loops. `None` for one that failed.
    pub(crate) bindings: Vec<Option<Datum>>,
    pub(crate) parents: Vec<LayerId>,
    pub(crate) children: Vec<Child>,
    /// A fault took something away from it, so what seems to be missing may not be.
    pub(crate) damaged: bool,
}

pub(crate) enum Child {
    Declare(LayerId),
    Unset(DeclarationKind, Text, Span),
}

/// A declaration's statements, flattened once.
#[derive(Default)]
pub(crate) struct Body {
    /// The whole declaration.
    pub(crate) span: Span,
    pub(crate) assignments: Vec<Assignment>,
    pub(crate) guards: Vec<Guard>,
    members: Vec<Member>,
    /// The `let` names that its expressions read.
    pub(crate) reads: Vec<Text>,
    /// It is a recipe, or stands in one.
    pub(crate) in_recipe: bool,
    /// Some plan has it, so an assignment that has not won had its chance.
    pub(crate) reached: OnceLock<()>,
    damaged: bool,
}

pub(crate) struct Assignment {
    pub(crate) setting: Setting,
    pub(crate) keys: Vec<Name>,
    pub(crate) scope: Reach,
    pub(crate) action: Action,
    /// The last part of the path.
    pub(crate) key_span: Span,
    /// The whole statement.
    pub(crate) span: Span,
    /// It decided a value in some deployment.
    won: AtomicBool,
    /// A flag's slot on each engine, looked up once.
    pub(crate) slots: [OnceLock<Slot>; EngineKind::ALL.len()],
}

pub(crate) enum Action {
    Set {
        value: Term,
        literal: bool,
    },
    Unset,
    /// Unsets an srt-slurm field because the next assignment is to its spelling in the other layout.
    Respelt,
    /// An empty map literal. It makes a map if there is none, and replaces nothing in one.
    MakeMap,
}

/// Where a statement applies: the role blocks and `when` blocks around it.
#[derive(Clone, Default)]
pub(crate) struct Reach {
    /// Empty outside a role block.
    pub(crate) roles: Vec<RoleKind>,
    /// Each condition with the result that it must have, outermost first.
    pub(crate) conditions: Vec<(Arc<Term>, bool)>,
}

impl Reach {
    #[inline]
    pub(crate) fn includes(&self, role: Option<RoleKind>) -> bool {
        self.roles.is_empty() || role.is_some_and(|role| self.roles.contains(&role))
    }
}

pub(crate) struct Guard {
    pub(crate) kind: GuardKind,
    pub(crate) scope: Reach,
}

pub(crate) enum GuardKind {
    Require { condition: Term, reason: Term },
    Skip { condition: Term, reason: Term },
    Allow(Name),
}

/// A statement that declares, before its loops are run.
enum Member {
    Declare {
        kind: DeclarationKind,
        name: Term,
        parents: Vec<Term>,
        body: Arc<Body>,
    },
    Unset {
        kind: DeclarationKind,
        name: Term,
    },
    For {
        list: Term,
        filter: Option<Term>,
        members: Vec<Member>,
    },
    /// A constant inside a loop.
    Let(Term),
}

impl Assignment {
    pub(crate) fn new(
        setting: Setting,
        keys: Vec<Name>,
        scope: Reach,
        action: Action,
        key_span: Span,
        span: Span,
    ) -> Self {
        Self { setting, keys, scope, action, key_span, span, won: AtomicBool::new(false), slots: Default::default() }
    }

    #[inline]
    pub(crate) fn mark_won(&self) {
        // Every core reads this assignment, and a needless write would take its cache line from the others.
        if !self.has_won() {
            self.won.store(true, Ordering::Relaxed);
        }
    }

    #[inline]
    pub(crate) fn has_won(&self) -> bool {
        self.won.load(Ordering::Relaxed)
    }

    /// As source spells it, without the role.
    pub(crate) fn path(&self) -> String {
        let setting = (self.setting != Setting::Let).then(|| self.setting.name());
        setting.into_iter().chain(self.keys.iter().map(|key| key.text.as_str())).collect::<Vec<_>>().join(".")
    }
}
