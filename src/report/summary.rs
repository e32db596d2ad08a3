//! The line that ends a run of `check`.

use std::collections::BTreeSet;

use crate::base::source::printable;
use crate::base::value::Text;
use crate::base::wording::{abridged, counted};
use crate::project::Report;

/// The most bytes of a model's path that the line repeats.
const LONGEST_NAME: usize = 80;

/// `left_out` is the revision that was compared with, and the number of findings that it had too.
pub(crate) fn summary(
    Report { diagnostics, coverage, .. }: &Report,
    [fixed, not_fixed]: [usize; 2],
    left_out: Option<(&str, usize)>,
    unreadable: usize,
) -> String {
    let trees: Vec<String> = coverage.trees.iter().map(ToString::to_string).collect();
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let fixable = diagnostics.iter().filter(|diagnostic| diagnostic.fix.is_some()).count();
    let some = |count: usize, noun: &str| (count > 0).then(|| counted(count, noun));
    let both = |parts: [Option<String>; 2]| parts.into_iter().flatten().reduce(|a, b| format!("{a} and {b}"));

    let new = if left_out.is_some() { "new " } else { "" };
    let found =
        both([some(errors, &format!("{new}error")), some(diagnostics.len() - errors, &format!("{new}warning"))]);
    let not_recipes = [some(coverage.other_yaml, "other YAML file"), some(coverage.generated, "generated file")];
    let mut kinds: Vec<String> = not_recipes.into_iter().flatten().chain(coverage.passed_over.counts()).collect();
    let last = kinds.pop();
    let passed_over = both([(!kinds.is_empty()).then(|| kinds.join(", ")), last]);
    let jobs = if coverage.jobs > 0 { format!(" ({})", counted(coverage.jobs, "job")) } else { String::new() };
    let parts = [
        Some(format!(
            "checked {}{jobs}: {}",
            counted(coverage.files, "file"),
            found.unwrap_or_else(|| format!("no {new}findings"))
        )),
        left_out.and_then(|(revision, count)| {
            Some(format!("left out {} that {revision} has too", some(count, "finding")?))
        }),
        (!trees.is_empty()).then(|| trees.join("; ")),
        some(fixed, "finding").map(|fixed| format!("fixed {fixed}")),
        some(not_fixed, "finding").map(|left| format!("left {left} whose fix would do harm")),
        (fixable > 0).then(|| format!("`--fix` can repair {fixable}")),
        passed_over.map(|files| format!("passed over {files}")),
        both([named("model", &coverage.unrecognized.models), named("GPU", &coverage.unrecognized.gpus)])
            .map(|unknown| format!("some rules did not run, for lack of facts about {unknown}")),
        some(unreadable, "file").map(|files| format!("could not read {files}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// "the model `a`", or "3 models (`a`, `b` and 1 more)".
fn named(noun: &str, names: &BTreeSet<Text>) -> Option<String> {
    let short = |name: &Text| printable(&name[..name.floor_char_boundary(LONGEST_NAME)]);
    let quoted: Vec<String> = names.iter().map(|name| format!("`{}`", short(name))).collect();
    match quoted.as_slice() {
        [] => None,
        [only] => Some(format!("the {noun} {only}")),
        many => Some(format!("{} ({})", counted(many.len(), noun), abridged(many, 2, ", "))),
    }
}
