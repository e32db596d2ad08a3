//! What a word means where it stands: a variable, a setting, a declaration or a built-in, in that order.

use foldhash::{HashMap, HashSet};

use super::constants::Definition;
use super::load::Module;
use super::outline::Outline;
use super::unknown::not_per_role;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::Text;
use crate::base::wording::listing;
use crate::base::{limits, suggest};
use crate::catalog::SiteFacts;
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Failed, Ledger, Lower, ReadOnly, Reference, Setting, Shape, Term, TermKind, fields};
use crate::rules::written::WrittenRule;
use crate::srt::Workload;
use crate::syntax::ast::{self, MOST_NAME_PARTS, Name, StatementKind};

pub(super) struct Resolver<'m> {
    pub(super) modules: &'m [Module],
    /// The constants, models and hardware of each module so far.
    pub(super) definitions: Vec<HashMap<(Space, Text), Definition<'m>>>,
    /// The name of every `let` in a body, in any file. Only these can hide a declaration or a built-in.
    pub(super) variables: HashSet<&'m str>,
    /// The names that `has` tests for, and that may therefore be defined nowhere.
    pub(super) tested: HashSet<Text>,
    /// The definitions being computed, outermost first.
    pub(super) computing: Vec<Name>,
    pub(super) ledger: Ledger,
    pub(super) unresolved_names: Vec<Diagnostic>,
    pub(super) enclosure: Enclosure,
    pub(super) outline: Outline,
    /// The rules of all modules so far.
    pub(super) rules: Vec<WrittenRule>,
    /// Empty until the site file is lowered.
    pub(super) site: SiteFacts,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Constant,
    /// Models and hardware.
    Facts,
}

/// Where the statement being lowered stands.
#[derive(Default)]
pub(super) struct Enclosure {
    pub(super) module: usize,
    /// The variables and constants of the enclosing loops.
    pub(super) bindings: Vec<Text>,
    /// The body of the innermost loop.
    pub(super) loop_body: Span,
    /// In a body, as opposed to a constant, a loop's list or a declared name.
    pub(super) reads_settings: bool,
    pub(super) in_assignment: bool,
    pub(super) in_recipe: bool,
    pub(super) reads: Vec<Text>,
}

impl<'m> Resolver<'m> {
    pub(super) fn new(modules: &'m [Module]) -> Self {
        let mut variables = HashSet::default();
        modules.iter().for_each(|module| collect_variables(&module.tree.statements, false, &mut variables));
        let (ledger, enclosure, tested) = Default::default();
        Self {
            modules,
            definitions: Vec::new(),
            variables,
            tested,
            computing: Vec::new(),
            ledger,
            unresolved_names: Vec::new(),
            enclosure,
            outline: Outline::default(),
            rules: Vec::new(),
            site: SiteFacts::default(),
        }
    }

    /// This module, then those that it imports.
    pub(super) fn visible_modules(&self) -> impl Iterator<Item = usize> + Clone + use<'m> {
        [self.enclosure.module].into_iter().chain(self.modules[self.enclosure.module].imports.iter().copied())
    }

    /// The index of the innermost variable or constant of a loop with this name.
    pub(super) fn binding(&mut self, name: &Name) -> Result<Option<usize>, Failed> {
        self.ledger.spend(self.enclosure.bindings.len() * expr::STEP_BYTES, name.span)?;
        Ok(self.enclosure.bindings.iter().rposition(|binding| *binding == name.text))
    }

    fn bound(&mut self, name: &Name) -> Result<Option<TermKind>, Failed> {
        if let Some(index) = self.binding(name)? {
            return Ok(Some(TermKind::Binding(index)));
        }
        Ok(self.definition(Space::Constant, name, false)?.map(TermKind::Constant))
    }

    fn setting(&mut self, name: &Name, rest: &[Name]) -> Result<Option<Reference>, Failed> {
        let (role, head, keys) = match (RoleKind::named(&name.text), rest) {
            (Some(role), [head, keys @ ..]) => (Some(role), head, keys),
            _ => (None, name, rest),
        };
        let Some(setting) = Setting::named(&head.text).filter(|setting| role.is_none() || setting.is_per_role()) else {
            return if role.is_some() { Err(self.fail(not_per_role(head))) } else { Ok(None) };
        };
        if let Some(key) = keys.first() {
            self.check_key(setting, key)?;
        }
        Ok(Some(Reference::Setting { setting, role, keys: keys.iter().map(|key| key.text.clone()).collect() }))
    }

    /// Refuses a first key that the setting cannot have.
    pub(super) fn check_key(&mut self, setting: Setting, key: &Name) -> Result<(), Failed> {
        let known: Vec<&str> = match setting.shape() {
            Shape::Facts => setting.fact_fields().iter().map(|field| field.name).collect(),
            Shape::Section if setting.parts().is_empty() => return Ok(()),
            _ => setting.parts().to_vec(),
        };
        if known.contains(&key.text.as_str()) {
            return Ok(());
        }
        let fault = RuleId::UnknownName.error(key.span, format!("`{}` has no `{}`", setting.name(), key.text));
        let fault = if known.is_empty() { fault } else { fault.help(format!("it has {}", listing(&known))) };
        Err(self.fail(fault.suggest(suggest::nearest(&key.text, known))))
    }

    fn named(&mut self, name: &Name) -> Result<Option<TermKind>, Failed> {
        if name.text == "super" {
            if !self.enclosure.in_assignment {
                return Err(
                    self.fail(RuleId::UnknownName.error(name.span, "`super` has a meaning only in an assigned value"))
                );
            }
            return Ok(Some(TermKind::Read(Reference::Super)));
        }
        if let Some(read_only) = ReadOnly::named(&name.text) {
            return self.dynamic(Reference::ReadOnly(read_only), name.span).map(Some);
        }
        let fixed = self.definition(Space::Facts, name, false)?.or_else(|| expr::built_in(&name.text));
        if let Some(Datum::Workload(Workload::Fixed { isl, osl })) = fixed {
            limits::TOKENS.check(isl.max(osl) as usize, name.span).map_err(|fault| self.fail(fault))?;
        }
        if self.enclosure.reads_settings && self.variables.contains(name.text.as_str()) {
            self.enclosure.reads.push(name.text.clone());
            return Ok(Some(TermKind::Read(Reference::Variable { name: name.text.clone(), hidden: fixed })));
        }
        Ok(fixed.map(TermKind::Constant))
    }

    fn dynamic(&mut self, reference: Reference, span: Span) -> Result<TermKind, Failed> {
        if self.enclosure.reads_settings {
            return Ok(TermKind::Read(reference));
        }
        let fault = RuleId::UnknownName.error(span, format!("`{reference}` has no value here"));
        Err(self.fail(fault.help("constants, declared names, facts and a loop's list can read only constants")))
    }
}

impl Lower for Resolver<'_> {
    fn ledger(&mut self) -> &mut Ledger {
        &mut self.ledger
    }

    /// Reads a path as its longest leading name, followed by fields.
    fn path(&mut self, path: &ast::Path) -> Result<TermKind, Failed> {
        let segments = &path.segments;
        limits::NESTING.check(segments.len(), path.span).map_err(|fault| self.fail(fault))?;
        let words = segments.iter().take(MOST_NAME_PARTS).take_while(|segment| !segment.quoted).count().max(1);
        for length in (1..=words).rev() {
            let name = Name {
                text: join(&segments[..length]),
                span: segments[0].span.to(segments[length - 1].span),
                quoted: false,
            };
            let kind = match self.bound(&name)? {
                Some(kind) => kind,
                None => match self.setting(&name, &segments[length..])? {
                    Some(reference) => return self.dynamic(reference, path.span),
                    None => match self.named(&name)? {
                        Some(kind) => kind,
                        None => continue,
                    },
                },
            };
            return Ok(fields(Term { kind, span: name.span }, &segments[length..]));
        }
        self.unknown(path)
    }

    fn note_test(&mut self, path: &ast::Path) {
        self.tested.insert(path.segments[0].text.clone());
    }
}

pub(super) fn join(segments: &[Name]) -> Text {
    compact_str::CompactStringExt::join_compact(segments.iter().map(|segment| &segment.text), ".")
}

fn collect_variables<'m>(statements: &'m [ast::Statement], in_body: bool, names: &mut HashSet<&'m str>) {
    for statement in statements {
        match &statement.kind {
            StatementKind::Let { name, .. } if in_body => drop(names.insert(&name.text)),
            StatementKind::Declaration(declaration) => collect_variables(&declaration.body.statements, true, names),
            StatementKind::For { body, .. } => collect_variables(&body.statements, false, names),
            StatementKind::When { then, otherwise, .. } => {
                [then]
                    .into_iter()
                    .chain(otherwise)
                    .for_each(|block| collect_variables(&block.statements, in_body, names));
            }
            _ => {}
        }
    }
}
