//! Spells keys, names and text as source that reads back the same.

use std::borrow::Cow;

/// Letters, digits and `_`, with single inner hyphens.
pub(crate) fn is_word(text: &str) -> bool {
    text.split('-')
        .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
}

/// Whether a word means something of its own in an expression.
pub(crate) fn is_keyword(word: &str) -> bool {
    ["if", "then", "else", "and", "or", "not", "in", "true", "false", "null", "super"].contains(&word)
}

/// One segment of a path.
pub(crate) fn key(key: &str) -> Cow<'_, str> {
    // After a `when` block, a section named `else` would be read as its other branch.
    if is_word(key) && key != "else" { key.into() } else { string(key).into() }
}

/// The name of a declaration or of a parent.
pub(crate) fn name(name: &str) -> Cow<'_, str> {
    if name.split('.').all(is_word) { name.into() } else { string(name).into() }
}

/// A string literal, raw where that saves escapes. The text must be [spellable](is_spellable).
pub(crate) fn string(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains(['\'', '\n', '\t']) {
        format!("'{text}'")
    } else {
        format!("\"{}\"", escaped(text))
    }
}

/// Text as it stands between double quotes.
pub(crate) fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n").replace('\t', "\\t")
}

/// No literal can hold a carriage return or a NUL.
pub(crate) fn is_spellable(text: &str) -> bool {
    !text.contains(['\r', '\0'])
}
