//! Small phrases that messages share.

/// "1 file", "2 files".
pub(crate) fn counted<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// Names for a message: "`a`, `b` and `c`".
pub(crate) fn listing(names: &[impl AsRef<str>]) -> String {
    let quoted: Vec<String> = names.iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}

/// The first `most` items, and how many are left.
pub(crate) fn abridged(items: &[impl std::fmt::Display], most: usize, between: &str) -> String {
    let text = items.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(between);
    if items.len() > most { format!("{text} and {} more", items.len() - most) } else { text }
}
