//! The master key that a job of source belongs to.

use compact_str::format_compact;
use foldhash::HashSet;

use crate::base::source::Span;
use crate::base::value::{Node, Text};
use crate::language::matrix::Family;

/// Must see the families in the order of the source.
#[derive(Default)]
pub(crate) struct KeyNames {
    /// A recipe comes before its variants, so this holds the keys that a variant may have inherited.
    stated_by_recipes: HashSet<(Text, Span)>,
}

impl KeyNames {
    /// The key of a job with this `inferencex` block, and the place that names it.
    pub(crate) fn of(&mut self, family: &Family, block: &Node) -> (Text, Span) {
        let stated = block.as_map().and_then(|block| block.get("key")).filter(|key| !key.is_null());
        match (stated.map(|key| (key.to_text(), key.span)), family.variant) {
            (None, _) => (family.name().into(), family.recipe.span),
            (Some(key), Some(variant)) if self.stated_by_recipes.contains(&key) => {
                (format_compact!("{}-{}", key.0, variant.name), key.1)
            }
            (Some(key), Some(_)) => key,
            (Some(key), None) => {
                self.stated_by_recipes.insert(key.clone());
                key
            }
        }
    }
}
