//! A file's constants, models and hardware. Each is computed when first read, so their order is free.

use std::sync::Arc;

use super::names::{Enclosure, Resolver, Space};
use super::outline::Constant;
use super::{Action, Member};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node};
use crate::base::wording::listing;
use crate::base::{limits, suggest};
use crate::catalog::{FactKind, Hardware, Model};
use crate::expr::{self, Datum, Facts, Failed, Item, Ledger, Lower, Setting};
use crate::syntax::ast::{self, DeclarationKind, Name, StatementKind};

pub(super) struct Definition<'m> {
    pub(super) span: Span,
    state: State<'m>,
}

#[derive(Clone)]
enum State<'m> {
    Constant(&'m ast::Expr),
    Facts(&'m ast::Declaration),
    Computing,
    Done(Result<Datum, Failed>),
}

impl<'m> Resolver<'m> {
    /// Computes a module's definitions, and gives its profiles, recipes and loops.
    pub(super) fn lower_module(&mut self, index: usize) -> Vec<Member> {
        self.enclosure = Enclosure { module: index, ..Enclosure::default() };
        self.definitions.push(Default::default());
        let mut defined = Vec::new();
        let (mut rest, mut rules) = (Vec::new(), Vec::new());
        for statement in &self.modules[index].tree.statements {
            match &statement.kind {
                StatementKind::Import(_) => {}
                StatementKind::Let { name, value } => defined
                    .extend(self.define(Space::Constant, name.clone(), State::Constant(value)).zip(Some(statement))),
                StatementKind::Declaration(declaration)
                    if matches!(declaration.kind, DeclarationKind::Model | DeclarationKind::Hardware) =>
                {
                    if let Ok(name) = self.plain_name(&declaration.name) {
                        defined.extend(self.define(Space::Facts, name, State::Facts(declaration)).zip(Some(statement)));
                    }
                }
                StatementKind::Declaration(declaration) if declaration.kind == DeclarationKind::Rule => {
                    rules.push((declaration, statement.span));
                }
                _ => rest.push(statement),
            }
        }
        for ((space, name), statement) in defined {
            // A definition's faults are reported while it is computed.
            let datum = self.compute(index, space, &name).ok();
            if let StatementKind::Let { value, .. } = &statement.kind {
                self.outline
                    .add(&name, Constant { span: statement.span, expression: value.span, binding: None, value: datum });
            }
        }
        rules.into_iter().for_each(|(declaration, span)| self.rule(declaration, span));
        let mut members = Vec::new();
        rest.into_iter().for_each(|statement| self.member(statement, None, &mut members));
        members
    }

    fn define(&mut self, space: Space, name: Name, state: State<'m>) -> Option<(Space, Name)> {
        let definitions = &mut self.definitions[self.enclosure.module];
        if let Some(first) = definitions.get(&(space, name.text.clone())) {
            self.ledger.fail(declared_twice(&name.text, name.span, first.span));
            return None;
        }
        definitions.insert((space, name.text.clone()), Definition { span: name.span, state });
        Some((space, name))
    }

    fn plain_name(&mut self, template: &ast::Template) -> Result<Name, Failed> {
        match template.plain() {
            Some(text) => Ok(Name { text: text.clone(), quoted: false, span: template.span }),
            None => Err(self.misplaced(template.span, "models and hardware need plain names")),
        }
    }

    /// Where the visible definitions of a name are.
    pub(super) fn definers(&self, space: Space, name: &Name) -> Vec<(usize, Span)> {
        let key = (space, name.text.clone());
        self.visible_modules().filter_map(|module| Some((module, self.definitions[module].get(&key)?.span))).collect()
    }

    /// The value of a visible definition. `elsewhere` passes over this module's.
    pub(super) fn definition(&mut self, space: Space, name: &Name, elsewhere: bool) -> Result<Option<Datum>, Failed> {
        let mut definers = self.definers(space, name);
        definers.retain(|(module, _)| !elsewhere || *module != self.enclosure.module);
        if definers.is_empty() && space == Space::Facts {
            definers.extend(self.site_definer(name));
        }
        match definers.as_slice() {
            [] => Ok(None),
            [(module, _)] => {
                let datum = self.compute(*module, space, name)?;
                self.ledger.spend(datum.own_bytes(), name.span).map(|()| Some(datum))
            }
            several => Err(self.fail(ambiguous(&name.text, name.span, several.iter().map(|(_, span)| *span)))),
        }
    }

    pub(super) fn compute(&mut self, module: usize, space: Space, name: &Name) -> Result<Datum, Failed> {
        let key = (space, name.text.clone());
        let set = |resolver: &mut Self, state| {
            resolver.definitions[module].get_mut(&key).map(|definition| definition.state = state)
        };
        let state = self.definitions[module].get(&key).ok_or(Failed)?.state.clone();
        match state {
            State::Done(result) => return result,
            State::Computing => {
                let cycle: Vec<&Name> =
                    self.computing.iter().skip_while(|other| other.text != name.text).chain([name]).collect();
                let names: Vec<&str> = cycle.iter().map(|name| name.text.as_str()).collect();
                let fault = RuleId::Cycle
                    .error(name.span, format!("`{}` needs its own value: {}", name.text, names.join(" → ")));
                let fault =
                    cycle.iter().fold(fault, |fault, name| fault.related(name.span, "this is part of the cycle"));
                return Err(self.fail(fault));
            }
            State::Constant(_) | State::Facts(_) => {}
        }
        limits::READ_CHAIN.check(self.computing.len(), name.span).map_err(|fault| self.fail(fault))?;
        set(self, State::Computing);
        self.computing.push(name.clone());
        let outer = std::mem::replace(&mut self.enclosure, Enclosure { module, ..Enclosure::default() });
        let result = limits::with_stack(|| match state {
            State::Facts(declaration) => self.facts(name, declaration),
            State::Constant(value) => {
                let term = self.lower(value);
                self.constant(&term)
            }
            State::Computing | State::Done(_) => Err(Failed),
        });
        self.enclosure = outer;
        self.computing.pop();
        set(self, State::Done(result.clone()));
        result
    }

    fn facts(&mut self, name: &Name, declaration: &ast::Declaration) -> Result<Datum, Failed> {
        self.ledger.spend(size_of::<Facts>(), name.span)?;
        let statements = declaration.body.statements.iter();
        self.outline.facts.extend(statements.map(|it| (it.span, declaration.kind, declaration.name.span)));
        let is_model = declaration.kind == DeclarationKind::Model;
        let setting = if is_model { Setting::Model } else { Setting::Hardware };
        let base =
            match declaration.parents.as_slice() {
                [] => Ok(Facts {
                    spelling: name.text.clone(),
                    base: name.text.clone(),
                    built_in: None,
                    stated: Map::default(),
                    checkpoint: None,
                }),
                [base] => self.plain_name(base).and_then(|base| self.base(setting, name, &base)),
                [_, second, ..] => Err(self
                    .fail(RuleId::Declaration.error(second.span, format!("a {} has only one base", setting.name())))),
            };
        let mut stated = Vec::new();
        for assignment in self.fact_assignments(setting, &declaration.body) {
            let entry = match (&assignment.action, assignment.keys.as_slice()) {
                (Action::Set { value, literal }, [key]) => self.constant(value).and_then(|datum| {
                    let item = Item { datum, span: value.span, literal: *literal };
                    self.ledger.spend(item.datum.deep_bytes(), item.span)?;
                    check_fact(setting, &key.text, &item, &mut self.ledger)?;
                    Ok(Entry { key: key.text.clone(), key_span: key.span, node: item.to_node() })
                }),
                _ => Err(self.fail(RuleId::Declaration.error(assignment.span, "a fact is stated as `name = value`"))),
            };
            stated.push(entry);
        }
        let mut facts = Facts { spelling: name.text.clone(), ..base? };
        // An alias names one declaration, and not those that build on it.
        facts.stated.remove("aliases");
        let stated = stated.into_iter().collect::<Result<Vec<_>, _>>()?;
        if declaration.parents.is_empty() {
            self.take_site_facts(is_model, &stated, &mut facts);
        }
        if let Some(config) = stated.iter().rfind(|entry| entry.key == "config") {
            self.take_config(&config.node, &mut facts)?;
        }
        facts.stated.extend(stated);
        if is_model {
            facts.follow_checkpoint();
        }
        self.ledger.spend(facts.stated.memory(), name.span)?;
        if self.modules[self.enclosure.module].faults.iter().any(|fault| declaration.body.span.contains(*fault)) {
            return Err(Failed);
        }
        Ok(if is_model { Datum::Model(Arc::new(facts)) } else { Datum::Hardware(Arc::new(facts)) })
    }

    /// Puts what a model's config says in place of the facts of its base.
    fn take_config(&mut self, path: &Node, facts: &mut Facts) -> Result<(), Failed> {
        let configs = &self.modules[self.enclosure.module].configs;
        let Some((_, checkpoint)) = configs.iter().find(|(span, _)| *span == path.span) else {
            let fault =
                RuleId::ModelConfig.error(path.span, "the path of a config is plain text, as that of an import is");
            return Err(self.fail(fault));
        };
        let checkpoint = checkpoint.clone().ok_or(Failed)?;
        facts.stated.retain(|entry| ["repo", "path", "aliases"].contains(&entry.key.as_str()));
        facts.stated.set("precision", Node::derived(checkpoint.storage.format.precision(), path.span));
        facts.stated.extend(checkpoint.facts.iter().cloned());
        (facts.built_in, facts.checkpoint) = (None, Some(checkpoint));
        Ok(())
    }

    fn base(&mut self, setting: Setting, name: &Name, base: &Name) -> Result<Facts, Failed> {
        // `hardware h200 : h200` adds to the one that it hides.
        let found = self.definition(Space::Facts, base, base.text == name.text)?.or_else(|| expr::built_in(&base.text));
        match (setting, found) {
            (Setting::Model, Some(Datum::Model(facts))) | (Setting::Hardware, Some(Datum::Hardware(facts))) => {
                Ok(Facts::clone(&facts))
            }
            _ if self.visible_modules().any(|module| self.modules[module].incomplete) => Err(Failed),
            _ => {
                let known: Vec<&str> =
                    if setting == Setting::Model { Model::names().collect() } else { Hardware::names().collect() };
                let fault = RuleId::UnknownName
                    .error(base.span, format!("there is no {} named `{}`", setting.name(), base.text))
                    .help(match setting {
                        Setting::Model => {
                            "leave the base out and state `config`, or take a name from `recipec plan --models`".into()
                        }
                        _ => format!("leave the base out, or choose among {}", listing(&known)),
                    });
                Err(self.fail(fault.suggest(suggest::nearest(&base.text, known))))
            }
        }
    }
}

/// Checks the type of a field of `model` or `hardware`.
pub(crate) fn check_fact(setting: Setting, key: &str, item: &Item, ledger: &mut Ledger) -> Result<(), Failed> {
    let Some(field) = setting.fact_fields().iter().find(|field| field.name == key) else { return Err(Failed) };
    let items = match (field.kind, &item.datum) {
        (FactKind::Counts | FactKind::Texts, Datum::List(list)) => list.content.as_slice(),
        (FactKind::Counts | FactKind::Texts, other) => {
            return Err(ledger.fail(expr::mismatch("a list", other, item.span)));
        }
        _ => std::slice::from_ref(item),
    };
    items.iter().try_for_each(|item| match field.kind {
        FactKind::Text | FactKind::Texts => expr::expect_text(&item.datum, item.span, ledger).map(drop),
        FactKind::Switch if matches!(item.datum, Datum::Bool(_)) => Ok(()),
        FactKind::Switch => Err(ledger.fail(expr::mismatch("`true` or `false`", &item.datum, item.span))),
        FactKind::Count | FactKind::Counts => match item.concrete_int(ledger)? {
            0.. => Ok(()),
            negative => Err(ledger.fail(RuleId::Type.error(item.span, format!("`{key}` cannot be {negative}")))),
        },
    })
}

pub(super) fn declared_twice(name: &str, span: Span, first: Span) -> Diagnostic {
    let fault =
        RuleId::Declaration.error(span, format!("`{name}` is declared twice")).related(first, "first declared here");
    if span == first { fault.help(r#"each turn of a loop needs a name of its own, such as "tp\(n)""#) } else { fault }
}

pub(super) fn ambiguous(name: &str, span: Span, places: impl Iterator<Item = Span>) -> Diagnostic {
    let fault = RuleId::Declaration
        .error(span, format!("`{name}` is declared in more than one file"))
        .help("rename one of them");
    places.fold(fault, |fault, place| fault.related(place, "declared here"))
}
