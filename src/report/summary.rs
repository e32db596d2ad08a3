//! The line that ends a run of `check`.

use crate::base::wording::counted;
use crate::project::Report;

pub(crate) fn summary(Report { diagnostics, coverage, .. }: &Report, fixed: usize, unreadable: usize) -> String {
    let trees: Vec<String> = coverage.trees.iter().map(ToString::to_string).collect();
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let fixable = diagnostics.iter().filter(|diagnostic| diagnostic.fix.is_some()).count();
    let some = |count: usize, noun: &str| (count > 0).then(|| counted(count, noun));
    let both = |parts: [Option<String>; 2]| parts.into_iter().flatten().reduce(|a, b| format!("{a} and {b}"));

    let found = both([some(errors, "error"), some(diagnostics.len() - errors, "warning")]);
    let passed_over = both([some(coverage.other_yaml, "other YAML file"), some(coverage.generated, "generated file")]);
    let jobs = if coverage.jobs > 0 { format!(" ({})", counted(coverage.jobs, "job")) } else { String::new() };
    let parts = [
        Some(format!(
            "checked {}{jobs}: {}",
            counted(coverage.files, "file"),
            found.as_deref().unwrap_or("no findings")
        )),
        (!trees.is_empty()).then(|| trees.join("; ")),
        some(fixed, "finding").map(|fixed| format!("fixed {fixed}")),
        (fixable > 0).then(|| format!("`--fix` can repair {fixable}")),
        passed_over.map(|files| format!("passed over {files}")),
        some(unreadable, "file").map(|files| format!("could not read {files}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
