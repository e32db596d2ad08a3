//! Which built-in model a path, repository or served name stands for. A relative, which shares a name and not a
//! shape, stands for none.

use super::built_in::{self, BuiltIn};
use super::checkpoint::Format;

/// Words that may follow a model's name, because they tell only how it was tuned or packed.
const SAME_MODEL: &[&str] =
    &["base", "chat", "dspark", "hf", "instruct", "it", "local", "model", "mtp", "preview", "thinking", "weights"];

/// Words that mark another model wherever they stand.
const OTHER_MODEL: &[&str] = &[
    "air",
    "dflash",
    "distill",
    "draft",
    "eagle",
    "eagle3",
    "flash",
    "layer",
    "layers",
    "lite",
    "mini",
    "nano",
    "nextn",
    "pruned",
    "reap",
    "small",
    "speculator",
    "tiny",
];

const SEPARATORS: [char; 3] = ['-', '_', ' '];

pub(super) fn recognize(text: &str) -> Option<&'static BuiltIn> {
    let text = text.to_ascii_lowercase();
    let folders: Vec<&str> = text.split(['/', ':']).collect();
    // The last folder that starts a known name decides.
    let (at, (before, model, after)) =
        folders.iter().enumerate().rev().find_map(|(at, folder)| Some((at, find_name(folder)?)))?;
    let model = model?;
    let is_other_size = |word: &str| {
        billions(word).is_some_and(|size| (size * 1e9 / model.official().shape.params.sum() - 1.0).abs() > 0.2)
    };
    let around = [before, after].into_iter().chain(folders[at + 1..].iter().copied());
    if around.flat_map(words).any(|word| OTHER_MODEL.contains(&word) || is_other_size(word)) {
        return None;
    }
    // After a number format, the words tell who quantised it and how.
    let mut named = words(after).take_while(|word| Format::named_in(word, Format::Nvfp4).is_none());
    let is_size = |word: &str| billions(word.strip_prefix('a').unwrap_or(word)).is_some();
    named.all(|word| SAME_MODEL.contains(&word) || is_size(word)).then_some(model)
}

/// The text before the first known name, its model, and the text after it. The model is `None` if the name goes on with
/// a letter, a digit or a further version number.
fn find_name(folder: &str) -> Option<(&str, Option<&'static BuiltIn>, &str)> {
    let starts = folder.match_indices(|c: char| !c.is_alphanumeric()).map(|(at, separator)| at + separator.len());
    for start in std::iter::once(0).chain(starts) {
        let mut longest: Option<(&'static BuiltIn, &str)> = None;
        for model in built_in::all() {
            for rest in model.spellings.iter().filter_map(|spelling| strip_spelling(&folder[start..], spelling)) {
                if longest.is_none_or(|(_, shortest)| rest.len() < shortest.len()) {
                    longest = Some((model, rest));
                }
            }
        }
        if let Some((model, rest)) = longest {
            let ends_here = rest.is_empty() || rest.starts_with(SEPARATORS) || is_format(words(rest).next());
            return Some((&folder[..start], ends_here.then_some(model), rest));
        }
    }
    None
}

/// Whether a word is a number format and nothing more, as in `dsr1fp8`.
fn is_format(word: Option<&str>) -> bool {
    word.is_some_and(|word| word == "fp4" || Format::ALL.iter().any(|format| format.name() == word))
}

/// What follows a spelling at the start of a text. The text may leave out a dash, and write `_` for a dash or a dot.
fn strip_spelling<'t>(text: &'t str, spelling: &str) -> Option<&'t str> {
    spelling.chars().try_fold(text, |rest, letter| match letter {
        '-' => Some(rest.strip_prefix(SEPARATORS).unwrap_or(rest)),
        '.' => rest.strip_prefix(['.', '_']),
        _ => rest.strip_prefix(letter),
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(SEPARATORS).filter(|word| !word.is_empty())
}

/// The number of a word such as `70b`.
fn billions(word: &str) -> Option<f64> {
    word.strip_suffix('b').filter(|number| number.starts_with(|c: char| c.is_ascii_digit()))?.parse().ok()
}
