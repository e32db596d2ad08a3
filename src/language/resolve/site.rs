//! The rules that files declare, and what the site file gives to every other file and to plain YAML.

use foldhash::HashMap;

use super::constants::declared_twice;
use super::names::{Resolver, Space};
use crate::base::source::Span;
use crate::base::value::{Entry, Node};
use crate::catalog::SiteFacts;
use crate::expr::{Datum, Facts, Failed};
use crate::rules::OwnRules;
use crate::rules::written::{self, Surroundings};
use crate::syntax::ast::{Declaration, Name};

impl Surroundings for Resolver<'_> {
    fn declared(&mut self, name: &Name) -> Result<Option<Datum>, Failed> {
        match self.definition(Space::Constant, name, false)? {
            None => self.definition(Space::Facts, name, false),
            constant => Ok(constant),
        }
    }

    fn may_lack_names(&self) -> bool {
        self.visible_modules().any(|module| self.modules[module].incomplete)
    }

    fn is_damaged(&self, span: Span) -> bool {
        self.modules[self.enclosure.module].faults.iter().any(|fault| span.contains(*fault))
    }
}

impl Resolver<'_> {
    /// Compiles a rule of the module being lowered. `span` is the whole declaration.
    pub(super) fn rule(&mut self, declaration: &Declaration, span: Span) {
        let mut ledger = std::mem::take(&mut self.ledger);
        let rule = written::compile(declaration, span, self, &mut ledger);
        ledger.diagnostics.append(&mut self.ledger.diagnostics);
        self.ledger = ledger;
        self.rules.extend(rule);
    }

    /// The site's model or hardware of a name, for a file that is not the site's own.
    pub(super) fn site_definer(&self, name: &Name) -> Option<(usize, Span)> {
        let key = (Space::Facts, name.text.clone());
        let mut earlier = (0..self.enclosure.module).rev().filter(|module| self.modules[*module].is_of_site);
        earlier.find_map(|module| Some((module, self.definitions[module].get(&key)?.span)))
    }

    /// Gives a declaration without a base the site's facts, if the YAML that it builds would get those.
    pub(super) fn take_site_facts(&self, is_model: bool, stated: &[Entry], facts: &mut Facts) {
        let place = |field| stated.iter().rfind(|entry| entry.key == field)?.node.as_str();
        let span = Span::default();
        if !is_model && let Some(known) = self.site.hardware(&facts.spelling, span) {
            (facts.base, facts.built_in, facts.stated) = (known.name, known.built_in, known.stated);
            facts.stated.set("gpu-type", Node::derived(facts.spelling.clone(), span));
        }
        if is_model && let Some(known) = ["path", "repo"].into_iter().find_map(|it| self.site.model(place(it)?, span)) {
            (facts.base, facts.built_in, facts.checkpoint) = (known.name, known.built_in, known.checkpoint);
            facts.stated = known.stated;
            facts.stated.retain(|fact| !["path", "repo", "precision"].contains(&fact.key.as_str()));
        }
    }

    /// Gathers the site's facts, once its files are lowered.
    pub(super) fn finish_site(&mut self) {
        let mut declared = Vec::new();
        for (module, definitions) in self.definitions.iter().enumerate() {
            if self.modules[module].is_of_site {
                let facts = definitions.iter().filter(|((space, _), _)| *space == Space::Facts);
                declared.extend(facts.map(|((_, name), definition)| (definition.span, module, name.clone())));
            }
        }
        declared.sort();
        let mut site = SiteFacts::default();
        for (span, module, text) in declared {
            let name = Name { text, quoted: false, span };
            let clash = match self.compute(module, Space::Facts, &name) {
                Ok(Datum::Model(facts)) => site.add_model(&name.text, Facts::clone(&facts).into_model(span)),
                Ok(Datum::Hardware(facts)) => site.add_hardware(&name.text, Facts::clone(&facts).into_hardware(span)),
                _ => Ok(()),
            };
            self.ledger.diagnostics.extend(clash.err());
        }
        self.site = site;
    }

    pub(super) fn own_rules(&mut self) -> OwnRules {
        let of_site = self.modules.iter().filter(|module| module.is_of_site).map(|module| module.file);
        let (of_site, mut first) = (of_site.collect::<Vec<_>>(), HashMap::default());
        // Two files may each have a rule of one name, unless one of them is the site's, whose rules come first.
        for rule in &self.rules {
            let own = Some(rule.span.file).filter(|file| !of_site.contains(file));
            match first.get(&(None, &rule.name)).or_else(|| first.get(&(own, &rule.name))) {
                Some(earlier) => drop(self.ledger.fail(declared_twice(&rule.name, rule.name_span, *earlier))),
                None => drop(first.insert((own, &rule.name), rule.name_span)),
            }
        }
        OwnRules::new(std::mem::take(&mut self.rules), of_site, &self.outline.imports)
    }
}
