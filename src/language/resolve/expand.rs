//! Runs loops, which makes the layers, and finds each layer's parents.

use foldhash::HashMap;

use super::constants::{ambiguous, declared_twice};
use super::load::Module;
use super::unknown::{MOST_SUGGESTIONS, not_imported};
use super::{Child, Layer, LayerId, Member};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits::{self, Limit};
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::Text;
use crate::expr::{self, Constants, Datum, Failed, Ledger, Term};
use crate::syntax::ast::DeclarationKind;

#[derive(Default)]
pub(super) struct Expander {
    pub(super) layers: Vec<Layer>,
    /// The profiles and recipes of each module so far, by name.
    declared: Vec<HashMap<Text, LayerId>>,
    incomplete: Vec<bool>,
    /// Parents that the current module has named: the child, and the name with its place.
    wanted: Vec<(LayerId, Text, Span)>,
    /// Each layer's longest chain of parents, once known.
    depths: Vec<Option<usize>>,
    turns: usize,
    recipes: usize,
    /// A limit was passed, so nothing more is made.
    stopped: bool,
}

impl Expander {
    /// Gives the module's recipes.
    pub(super) fn expand_module(&mut self, module: &Module, members: &[Member], ledger: &mut Ledger) -> Vec<LayerId> {
        let first = self.layers.len();
        let mut children = Vec::new();
        let complete = self.members(members, &mut Vec::new(), &mut children, ledger).is_ok();
        let mut declared = HashMap::<Text, LayerId>::default();
        let mut recipes = Vec::new();
        for child in children {
            let Child::Declare(id) = child else { continue };
            let layer = &self.layers[id];
            match declared.get(&layer.name) {
                Some(&other) => {
                    ledger.fail(declared_twice(&layer.name, layer.span, self.layers[other].span));
                }
                None => {
                    declared.insert(layer.name.clone(), id);
                    recipes.extend((layer.kind == DeclarationKind::Recipe).then_some(id));
                }
            }
        }
        self.declared.push(declared);
        self.incomplete.push(module.incomplete || !complete);
        if self.stopped {
            return Vec::new();
        }

        let visible: Vec<usize> = [self.declared.len() - 1].into_iter().chain(module.imports.iter().copied()).collect();
        let mut unknown = foldhash::HashSet::default();
        for (child, name, span) in std::mem::take(&mut self.wanted) {
            // A loop repeats one mistake many times, and the search for a suggestion is slow.
            let parent = if unknown.contains(&span) { Err(Failed) } else { self.parent(&visible, &name, span, ledger) };
            match parent {
                Ok(parent) => self.layers[child].parents.push(parent),
                Err(Failed) => {
                    unknown.insert(span);
                    self.layers[child].damaged = true;
                }
            }
        }
        self.depths.resize(self.layers.len(), None);
        for id in first..self.layers.len() {
            self.depth(id, &mut Vec::new(), ledger);
        }
        recipes
    }

    /// Makes all that it can, and fails if anything was left out.
    fn members(
        &mut self,
        members: &[Member],
        bindings: &mut Vec<Option<Datum>>,
        children: &mut Vec<Child>,
        ledger: &mut Ledger,
    ) -> Result<(), Failed> {
        let outer = bindings.len();
        let mut result = Ok(());
        for member in members {
            if self.stopped {
                result = Err(Failed);
                break;
            }
            result = self.member(member, bindings, children, ledger).and(result);
        }
        bindings.truncate(outer);
        result
    }

    fn member(
        &mut self,
        member: &Member,
        bindings: &mut Vec<Option<Datum>>,
        children: &mut Vec<Child>,
        ledger: &mut Ledger,
    ) -> Result<(), Failed> {
        match member {
            Member::Let(value) => {
                ledger.spend(size_of::<Datum>(), value.span)?;
                bindings.push(expr::evaluate(value, &mut Constants { bindings, ledger }).ok());
            }
            Member::Unset { kind, name } => {
                children.push(Child::Unset(*kind, text(name, bindings, ledger)?, name.span))
            }
            Member::For { list, filter, members } => {
                let items = match expr::evaluate(list, &mut Constants { bindings, ledger })? {
                    Datum::List(items) => items,
                    other => return Err(ledger.fail(expr::mismatch("a list", &other, list.span))),
                };
                for item in &items.content {
                    self.turns += 1;
                    self.within(limits::LOOP_TURNS, self.turns, list.span, ledger)?;
                    ledger.spend(item.datum.own_bytes(), list.span)?;
                    bindings.push(Some(item.datum.clone()));
                    let wanted = filter
                        .as_ref()
                        .map_or(Ok(true), |filter| expr::expect_bool(filter, &mut Constants { bindings, ledger }));
                    let turn = wanted.and_then(|wanted| {
                        if wanted { self.members(members, bindings, children, ledger) } else { Ok(()) }
                    });
                    bindings.pop();
                    // The other turns would only repeat the fault.
                    turn?;
                }
            }
            Member::Declare { kind, name, parents, body } => {
                let span = name.span;
                self.recipes += usize::from(*kind == DeclarationKind::Recipe);
                self.within(limits::DEPLOYMENTS, self.recipes, span, ledger)?;
                self.within(limits::LOOP_TURNS, self.layers.len() + self.wanted.len() / 2, span, ledger)?;
                let name = text(name, bindings, ledger)?;
                if name.is_empty() {
                    return Err(
                        ledger.fail(RuleId::Declaration.error(span, format!("a {} needs a name", kind.keyword())))
                    );
                }
                let copied = bindings.iter().flatten().map(|datum| size_of::<Datum>() + datum.own_bytes()).sum();
                ledger.spend(copied, span)?;
                let parents: Result<Vec<_>, Failed> =
                    parents.iter().map(|parent| Ok((text(parent, bindings, ledger)?, parent.span))).collect();
                let mut inner = Vec::new();
                let damaged = self.members(&body.members, bindings, &mut inner, ledger).is_err()
                    || parents.is_err()
                    || body.damaged;
                let id = self.layers.len();
                self.wanted.extend(parents.unwrap_or_default().into_iter().map(|(name, span)| (id, name, span)));
                let (body, bindings) = (body.clone(), bindings.clone());
                self.layers.push(Layer {
                    kind: *kind,
                    name,
                    span,
                    body,
                    bindings,
                    parents: Vec::new(),
                    children: inner,
                    damaged,
                });
                children.push(Child::Declare(id));
            }
        }
        Ok(())
    }

    fn within(&mut self, limit: Limit, amount: usize, span: Span, ledger: &mut Ledger) -> Result<(), Failed> {
        limit.check(amount, span).map_err(|fault| {
            self.stopped = true;
            ledger.fail(fault)
        })
    }

    fn parent(&self, visible: &[usize], name: &Text, span: Span, ledger: &mut Ledger) -> Result<LayerId, Failed> {
        let found = || visible.iter().filter_map(|module| self.declared[*module].get(name).copied());
        match (found().next(), found().count()) {
            (Some(id), 1) => Ok(id),
            (Some(_), _) => Err(ledger.fail(ambiguous(name, span, found().map(|id| self.layers[id].span)))),
            (None, _) if visible.iter().any(|module| self.incomplete[*module]) => Err(Failed),
            (None, _) => {
                let searched = if ledger.diagnostics.len() < MOST_SUGGESTIONS { visible } else { &[] };
                let mut known: Vec<&str> =
                    searched.iter().flat_map(|module| self.declared[*module].keys()).map(Text::as_str).collect();
                known.sort_unstable();
                let fault = RuleId::UnknownName
                    .error(span, format!("there is no profile or recipe named `{name}`"))
                    .help("a file sees its own declarations and those of the files that it imports itself");
                Err(ledger.fail(match self.declared.iter().find_map(|declared| declared.get(name)) {
                    Some(id) => not_imported(fault, self.layers[*id].span),
                    None => fault.suggest(suggest::nearest(name, known)),
                }))
            }
        }
    }

    /// Measures a layer's chain of parents, and cuts it where it is a cycle or too long.
    fn depth(&mut self, id: LayerId, chain: &mut Vec<LayerId>, ledger: &mut Ledger) -> usize {
        if let Some(depth) = self.depths[id] {
            return depth;
        }
        chain.push(id);
        let span = self.layers[id].span;
        let mut deepest = 0;
        let mut parents = std::mem::take(&mut self.layers[id].parents);
        parents.retain(|&parent| {
            let depth = if chain.contains(&parent) {
                Err(self.cycle(chain.iter().skip_while(|other| **other != parent).chain([&parent]), span))
            } else {
                limits::PARENT_CHAIN.check(chain.len(), span).map(|()| self.depth(parent, chain, ledger) + 1)
            };
            match depth.and_then(|depth| limits::PARENT_CHAIN.check(depth, span).map(|()| depth)) {
                Ok(depth) => deepest = deepest.max(depth),
                Err(fault) => {
                    ledger.fail(fault);
                    self.layers[id].damaged = true;
                    return false;
                }
            }
            true
        });
        chain.pop();
        self.layers[id].parents = parents;
        self.depths[id] = Some(deepest);
        deepest
    }

    fn cycle<'a>(&self, cycle: impl Iterator<Item = &'a LayerId>, span: Span) -> Diagnostic {
        let layers: Vec<&Layer> = cycle.map(|id| &self.layers[*id]).collect();
        let names: Vec<&str> = layers.iter().map(|layer| layer.name.as_str()).collect();
        let fault = RuleId::Cycle.error(span, format!("`{}` is its own parent: {}", names[0], names.join(" → ")));
        layers.iter().fold(fault, |fault, layer| fault.related(layer.span, "this is part of the cycle"))
    }
}

fn text(term: &Term, bindings: &[Option<Datum>], ledger: &mut Ledger) -> Result<Text, Failed> {
    let text = expr::evaluate(term, &mut Constants { bindings, ledger })?.to_text();
    ledger.spend(text.len(), term.span).map(|()| text)
}
