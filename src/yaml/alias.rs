//! Which text of a YAML file is shared through an alias.

use foldhash::HashSet;

use super::Document;
use crate::base::source::Span;
use crate::base::value::{Node, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct Aliased {
    /// The start of each shared value, in order, with the furthest end of it and of those before it.
    values: Vec<(u32, u32)>,
    keys: HashSet<Span>,
}

impl Document {
    /// Whether an alias stands for text that a span touches, so that an edit there would change a second place.
    pub(crate) fn is_aliased(&self, span: Span) -> bool {
        let Aliased { values, keys } = self.aliased.get_or_init(|| Aliased::of(&self.root));
        let before = &values[..values.partition_point(|(start, _)| *start < span.end)];
        keys.contains(&span) || before.last().is_some_and(|(_, end)| span.start < *end)
    }
}

impl Aliased {
    fn of(root: &Node) -> Self {
        let mut aliased = Self::default();
        aliased.add(root);
        aliased.values.sort();
        let mut furthest = 0;
        for (_, end) in &mut aliased.values {
            furthest = furthest.max(*end);
            *end = furthest;
        }
        aliased
    }

    fn add(&mut self, node: &Node) {
        match &node.value {
            _ if node.indirect => self.values.push((node.span.start, node.span.end)),
            Value::Map(map) => {
                for entry in map {
                    self.keys.extend(entry.node.indirect.then_some(entry.key_span));
                    self.add(&entry.node);
                }
            }
            Value::List(items) => items.iter().for_each(|item| self.add(item)),
            _ => {}
        }
    }
}
