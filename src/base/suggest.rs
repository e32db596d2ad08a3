//! The nearest valid name, for "did you mean".

/// Longer words are no slips of the finger, and comparing them is slow.
const LONGEST_NAME: usize = 128;

/// The candidate within a third of the name's length in edits. Case, and `_` for `-`, cost nothing.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    nearest_within(name, candidates, (name.len() / 3).max(1))
}

/// The first of the nearest candidates, if it is at most `edits` away.
pub(crate) fn nearest_within<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    edits: usize,
) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let fold = |word: &str| word.to_ascii_lowercase().replace('_', "-");
    let folded = fold(name);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= edits)
        .map(|candidate| (strsim::osa_distance(&folded, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= edits)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown name. It is empty if no known one is near.
pub(crate) fn did_you_mean<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    nearest(name, known).map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default()
}
