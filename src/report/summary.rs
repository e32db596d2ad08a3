//! The line that ends a run of `check`.

use crate::base::diagnostic::Diagnostic;
use crate::base::wording::counted;

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) files: usize,
    pub(crate) jobs: usize,
    /// What was checked in each InferenceX tree.
    pub(crate) trees: Vec<String>,
    /// YAML found in a folder that is no recipe.
    pub(crate) other_yaml: usize,
    /// YAML found in a folder that `build` wrote.
    pub(crate) generated: usize,
    pub(crate) unreadable: usize,
    pub(crate) fixed: usize,
}

impl Summary {
    pub(crate) fn line(&self, diagnostics: &[Diagnostic]) -> String {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
        let fixable = diagnostics.iter().filter(|diagnostic| diagnostic.fix.is_some()).count();
        let some = |count: usize, noun: &str| (count > 0).then(|| counted(count, noun));
        let both = |parts: [Option<String>; 2]| parts.into_iter().flatten().reduce(|a, b| format!("{a} and {b}"));

        let found = both([some(errors, "error"), some(diagnostics.len() - errors, "warning")]);
        let passed_over = both([some(self.other_yaml, "other YAML file"), some(self.generated, "generated file")]);
        let jobs = if self.jobs > 0 { format!(" ({})", counted(self.jobs, "job")) } else { String::new() };
        let parts = [
            Some(format!(
                "checked {}{jobs}: {}",
                counted(self.files, "file"),
                found.as_deref().unwrap_or("no findings")
            )),
            (!self.trees.is_empty()).then(|| self.trees.join("; ")),
            some(self.fixed, "finding").map(|fixed| format!("fixed {fixed}")),
            (fixable > 0).then(|| format!("`--fix` can repair {fixable}")),
            passed_over.map(|files| format!("passed over {files}")),
            some(self.unreadable, "file").map(|files| format!("could not read {files}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}
