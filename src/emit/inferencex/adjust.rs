//! The settings by which source keeps a hand-written entry or recipe just as it was.

use super::key::Member;
use crate::base::value::{Entry, Map, Text};
use crate::engine;
use crate::srt::Deployment;

impl<'a> Member<'a> {
    fn texts(self, setting: &str) -> impl Iterator<Item = &'a str> {
        let items = self.setting(setting).and_then(|list| list.as_list()).unwrap_or_default();
        items.iter().filter_map(|item| item.as_str())
    }

    /// Gives each flag the spelling that `spellings` lists for it.
    pub(super) fn apply_spellings(self, deployment: &mut Deployment) {
        let engine = engine::of(self.engine);
        for spelling in self.texts("spellings") {
            let wanted = engine.slot(spelling);
            let is_its = |key: &Text| {
                let slot = engine.slot(key);
                (&slot.name, slot.negated) == (&wanted.name, wanted.negated)
            };
            let respell = |flag: Entry| if is_its(&flag.key) { Entry { key: spelling.into(), ..flag } } else { flag };
            for role in &mut deployment.roles {
                role.flags = std::mem::take(&mut role.flags).into_iter().map(respell).collect();
            }
        }
    }

    /// Removes from a recipe the fields that `leave-out` lists.
    pub(super) fn leave_out(self, document: &mut Map) {
        for dotted in self.texts("leave-out") {
            let path: Vec<&str> = dotted.split('.').collect();
            let (key, above) = path.split_last().unwrap_or((&"", &[]));
            // A section that this empties stays, since the launcher fills in some of those.
            let section = match above {
                [] => Some(&mut *document),
                _ => document.get_at_mut(above).and_then(|section| section.value.as_map_mut()),
            };
            if let Some(section) = section {
                section.remove(key);
            }
        }
    }

    /// Lays `entry-fields`, `scenario-fields` or `row-fields` over that part of a master entry.
    pub(super) fn lay_fields(self, setting: &str, fields: &mut Map) {
        if let Some(stated) = self.setting(setting).and_then(|stated| stated.as_map()) {
            lay_over(fields, stated);
        }
    }
}

/// Maps merge, and a null removes.
fn lay_over(fields: &mut Map, stated: &Map) {
    for entry in stated {
        match (fields.get_mut(&entry.key).and_then(|node| node.value.as_map_mut()), entry.node.as_map()) {
            (Some(section), Some(inner)) => lay_over(section, inner),
            _ if entry.node.is_null() => drop(fields.remove(&entry.key)),
            _ => drop(fields.insert(entry.clone())),
        }
    }
}
