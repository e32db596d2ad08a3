//! Values such as `@fabric.socket-ifname`, which InferenceX's launcher replaces before srtctl reads the recipe.

use super::Deployment;
use crate::base::value::{Node, Value};

/// The family and the name of a text that is a placeholder as a whole.
#[inline]
pub(crate) fn parts(text: &str) -> Option<(&str, &str)> {
    let (family, name) = text.strip_prefix('@')?.split_once('.')?;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (is_word(family) && is_word(name)).then_some((family, name))
}

impl Deployment {
    /// Visits each text value at any depth, in the roles too.
    pub(crate) fn for_each_text<'a>(&'a self, visit: &mut impl FnMut(&'a Node, &'a str)) {
        let of_roles = self.roles.iter().flat_map(|role| role.flags.iter().chain(&role.env));
        for entry in self.fields.iter().chain(of_roles) {
            visit_texts(&entry.node, visit);
        }
    }
}

fn visit_texts<'a>(node: &'a Node, visit: &mut impl FnMut(&'a Node, &'a str)) {
    match &node.value {
        Value::Str(text) => visit(node, text),
        Value::List(items) => items.iter().for_each(|item| visit_texts(item, visit)),
        Value::Map(map) => map.iter().for_each(|entry| visit_texts(&entry.node, visit)),
        _ => {}
    }
}
