//! The master key that a job of source belongs to.

use compact_str::format_compact;
use foldhash::HashSet;

use crate::base::source::Span;
use crate::base::value::{Node, Text};
use crate::language::matrix::Family;

/// What one job says about its key. The name also depends on the families before it, which `KeyNames` knows.
pub(crate) enum KeyChoice {
    /// The job states no key, so the family's name is its key.
    Unstated(Text, Span),
    OfRecipe(Text, Span),
    OfVariant {
        key: (Text, Span),
        variant: Text,
    },
}

impl KeyChoice {
    /// The choice of a job with this `inferencex` block.
    pub(crate) fn of(family: &Family, block: &Node) -> Self {
        let stated = block.as_map().and_then(|block| block.get("key")).filter(|key| !key.is_null());
        match (stated, family.variant) {
            (None, _) => Self::Unstated(family.name().into(), family.recipe.span),
            (Some(key), None) => Self::OfRecipe(key.to_text(), key.span),
            (Some(key), Some(variant)) => {
                Self::OfVariant { key: (key.to_text(), key.span), variant: variant.name.clone() }
            }
        }
    }
}

/// Must see the families in the order of the source.
#[derive(Default)]
pub(crate) struct KeyNames {
    /// A recipe comes before its variants, so this holds the keys that a variant may have inherited.
    stated_by_recipes: HashSet<(Text, Span)>,
}

impl KeyNames {
    /// The key, and the place that names it.
    pub(crate) fn of(&mut self, choice: KeyChoice) -> (Text, Span) {
        match choice {
            KeyChoice::OfVariant { key, variant } if self.stated_by_recipes.contains(&key) => {
                (format_compact!("{}-{variant}", key.0), key.1)
            }
            KeyChoice::OfVariant { key, .. } => key,
            KeyChoice::Unstated(name, span) => (name, span),
            KeyChoice::OfRecipe(name, span) => {
                self.stated_by_recipes.insert((name.clone(), span));
                (name, span)
            }
        }
    }
}
