//! The rules that files declare, and what the site file gives to every other file and to plain YAML.

use foldhash::HashMap;

use super::constants::declared_twice;
use super::names::{Resolver, Space};
use crate::base::source::Span;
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

    pub(super) fn site_facts(&mut self) -> SiteFacts {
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
        site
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
