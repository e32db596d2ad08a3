//! Which text of a YAML file is shared through an alias.

use crate::base::source::Span;
use crate::base::value::{Node, Value};

/// Whether an alias stands for text that a span touches, so that an edit there would change a second place.
pub(crate) fn is_aliased(node: &Node, span: Span) -> bool {
    match &node.value {
        _ if node.indirect => node.span.start < span.end && span.start < node.span.end,
        Value::Map(map) => map.iter().any(|it| is_aliased(&it.node, span) || (it.node.indirect && it.key_span == span)),
        Value::List(items) => items.iter().any(|item| is_aliased(item, span)),
        _ => false,
    }
}
