//! What a word means where it stands: a variable, a setting, a declaration or a built-in, in that order.

use foldhash::{HashMap, HashSet};

use super::constants::Definition;
use super::load::Module;
use crate::deployment::RoleKind;
use crate::diagnostic::{Diagnostic, Severity};
use crate::expr::{self, Failed, Function, Ledger, ReadOnly, Reference, Setting, Shape, Term, TermKind};
use crate::source::Span;
use crate::syntax::ast::{self, Name, StatementKind};
use crate::value::Text;
use crate::{limits, suggest};

/// No declared name has more dots than this, which keeps the search for the longest one short.
const MOST_NAME_PARTS: usize = 8;

/// Past this many unknown names the cause is one and the same, and suggestions would only cost time.
const MOST_SUGGESTIONS: usize = 200;

pub(super) struct Resolver<'m> {
    pub(super) modules: &'m [Module],
    /// The constants, models and hardware of each module so far.
    pub(super) definitions: Vec<HashMap<(Space, Text), Definition<'m>>>,
    /// The name of every `let` in a body, in any file. Only these can hide a declaration or a built-in.
    variables: HashSet<&'m str>,
    /// The names that `has` tests for, and that may therefore be defined nowhere.
    pub(super) tested: HashSet<Text>,
    /// The definitions being computed, outermost first.
    pub(super) computing: Vec<Name>,
    pub(super) ledger: Ledger,
    pub(super) doubts: Vec<Diagnostic>,
    pub(super) place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Constant,
    /// Models and hardware.
    Facts,
}

/// Where the statement being lowered stands.
#[derive(Default)]
pub(super) struct Place {
    pub(super) module: usize,
    /// The variables and constants of the enclosing loops.
    pub(super) bindings: Vec<Text>,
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
        let (ledger, place, tested) = Default::default();
        Self {
            modules,
            definitions: Vec::new(),
            variables,
            tested,
            computing: Vec::new(),
            ledger,
            doubts: Vec::new(),
            place,
        }
    }

    pub(super) fn fail(&mut self, diagnostic: Diagnostic) -> Failed {
        self.ledger.fail(diagnostic)
    }

    /// This module, then those that it imports.
    pub(super) fn visible_modules(&self) -> impl Iterator<Item = usize> + use<'m> {
        [self.place.module].into_iter().chain(self.modules[self.place.module].imports.iter().copied())
    }

    /// Reads a path as its longest leading name, followed by fields.
    pub(super) fn path(&mut self, path: &ast::Path) -> Result<TermKind, Failed> {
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

    fn bound(&mut self, name: &Name) -> Result<Option<TermKind>, Failed> {
        if let Some(index) = self.place.bindings.iter().rposition(|binding| *binding == name.text) {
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
            Shape::Facts => super::constants::fact_fields(setting).iter().map(|field| field.name).collect(),
            Shape::Section if setting.parts().is_empty() => return Ok(()),
            _ => setting.parts().to_vec(),
        };
        if known.contains(&key.text.as_str()) {
            return Ok(());
        }
        let fault = Diagnostic::error("unknown-name", key.span, format!("`{}` has no `{}`", setting.name(), key.text));
        let fault = if known.is_empty() { fault } else { fault.help(format!("it has {}", suggest::listing(&known))) };
        Err(self.fail(fault.suggest(suggest::nearest(&key.text, known))))
    }

    fn named(&mut self, name: &Name) -> Result<Option<TermKind>, Failed> {
        if name.text == "super" {
            if !self.place.in_assignment {
                return Err(self.fail(Diagnostic::error(
                    "unknown-name",
                    name.span,
                    "`super` has a meaning only in an assigned value",
                )));
            }
            return Ok(Some(TermKind::Read(Reference::Super)));
        }
        if let Some(read_only) = ReadOnly::named(&name.text) {
            return self.dynamic(Reference::ReadOnly(read_only), name.span).map(Some);
        }
        let fixed = self.definition(Space::Facts, name, false)?.or_else(|| expr::built_in(&name.text));
        if self.place.reads_settings && self.variables.contains(name.text.as_str()) {
            self.place.reads.push(name.text.clone());
            return Ok(Some(TermKind::Read(Reference::Variable { name: name.text.clone(), hidden: fixed })));
        }
        Ok(fixed.map(TermKind::Constant))
    }

    fn dynamic(&mut self, reference: Reference, span: Span) -> Result<TermKind, Failed> {
        if self.place.reads_settings {
            return Ok(TermKind::Read(reference));
        }
        let fault = Diagnostic::error("unknown-name", span, format!("`{reference}` has no value here"));
        Err(self.fail(fault.help("constants, declared names, facts and a loop's list can read only constants")))
    }

    fn unknown(&mut self, path: &ast::Path) -> Result<TermKind, Failed> {
        let head = &path.segments[0];
        let variable = || {
            let kind = TermKind::Read(Reference::Variable { name: head.text.clone(), hidden: None });
            fields(Term { kind, span: head.span }, &path.segments[1..])
        };
        if self.place.reads_settings && self.tested.contains(&head.text) {
            return Ok(variable());
        }
        if self.visible_modules().any(|module| self.modules[module].incomplete) {
            return Err(Failed);
        }
        let whole = join(&path.segments);
        let mut fault = Diagnostic::error("unknown-name", path.span, format!("there is nothing named `{whole}`"));
        if self.ledger.diagnostics.len() + self.doubts.len() < MOST_SUGGESTIONS {
            fault = fault.help(self.advice(&whole, &head.text));
        }
        if self.place.reads_settings && !self.place.in_recipe {
            let mut doubt = fault.clone();
            doubt.severity = Severity::Warning;
            self.doubts.push(doubt);
            return Ok(TermKind::Unknown(fault));
        }
        Err(self.fail(fault))
    }

    fn advice(&self, whole: &str, head: &str) -> String {
        let declared =
            self.visible_modules().flat_map(|module| self.definitions[module].keys()).map(|(_, name)| name.as_str());
        let mut known: Vec<&str> = declared.chain(self.variables.iter().copied()).collect();
        // Hash order would make the choice between equally near names differ from run to run.
        known.sort_unstable();
        known.extend(self.place.bindings.iter().map(Text::as_str));
        known.extend(Setting::all().map(|setting| setting.name() as &str));
        known.extend(ReadOnly::ALL.map(ReadOnly::name));
        known.push("super");
        let is_operand = |word: &str| known.contains(&word) || word.parse::<i64>().is_ok();
        let difference = whole.match_indices('-').take(MOST_NAME_PARTS).map(|(at, _)| (&whole[..at], &whole[at + 1..]));
        if let Some((left, right)) = difference.into_iter().find(|(left, right)| is_operand(left) && is_operand(right))
        {
            return format!("a hyphen joins a name; to subtract, write `{left} - {right}`");
        }
        if let Some(function) =
            Function::all().find(|function| function.name() == whole.trim_end_matches(char::is_numeric))
        {
            let argument = Some(&whole[function.name().len()..]).filter(|digits| !digits.is_empty());
            return format!("write `{}({})`", function.name(), argument.unwrap_or("..."));
        }
        known.extend(expr::built_in_names().map(|name| name as &str));
        match suggest::nearest(whole, known.iter().copied()).or_else(|| suggest::nearest(head, known.iter().copied())) {
            Some(name) => format!("did you mean `{name}`? If this is text, write \"{whole}\""),
            None => format!("a bare word is a name; if this is text, write \"{whole}\""),
        }
    }
}

pub(super) fn not_per_role(name: &Name) -> Diagnostic {
    let per_role: Vec<&str> = Setting::all().filter(|setting| setting.is_per_role()).map(Setting::name).collect();
    Diagnostic::error("declaration", name.span, format!("`{}` is not a setting of a role", name.text))
        .help(format!("a role has {}", suggest::listing(&per_role)))
        .suggest(suggest::nearest(&name.text, per_role))
}

fn join(segments: &[Name]) -> Text {
    compact_str::CompactStringExt::join_compact(segments.iter().map(|segment| &segment.text), ".")
}

fn fields(owner: Term, keys: &[Name]) -> TermKind {
    let field = |owner: Term, key: &Name| Term {
        span: owner.span.to(key.span),
        kind: TermKind::Field(Box::new(owner), key.clone()),
    };
    keys.iter().fold(owner, field).kind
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
