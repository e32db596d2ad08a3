//! Runs the `bad` and `good` examples of a project's own rules.

use std::path::{Path, PathBuf};

use super::{Edited, InputFile, InputKind, Overlay, Project};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{Files, Span};
use crate::catalog::EngineKind;
use crate::rules::Levels;
use crate::rules::written::WrittenRule;
use crate::syntax::spell;

struct Trial<'p> {
    rule: &'p WrittenRule,
    is_good: bool,
    /// The example's block.
    span: Span,
    /// Beside the rule's file. It exists only in memory.
    path: PathBuf,
}

/// A fault for each example that does not show what it claims. Only the rules of the named files are tried.
pub(super) fn faults(project: &Project, files: &dyn Files) -> Vec<Diagnostic> {
    let (mut overlay, mut trials) = (Overlay::new(), Vec::new());
    for rule in project.program.rules.all().filter(|rule| project.program.root_files.contains(&rule.span.file)) {
        let file = project.sources.file(rule.span.file);
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        for (is_good, example) in [(false, &rule.examples.bad), (true, &rule.examples.good)] {
            let source = rule.example_source(is_good, &file.text, EngineKind::Sglang);
            let Some((example, source)) = example.as_ref().zip(source) else { continue };
            let path = file.path.with_file_name(format!(".example-{}.recipe", trials.len()));
            overlay.insert(path.clone(), format!("import {}\n{source}", spell::string(&name)).into());
            trials.push(Trial { rule, is_good, span: example.span, path });
        }
    }
    if trials.is_empty() {
        return Vec::new();
    }
    let input = |(at, trial): (usize, &Trial)| InputFile {
        relative: Path::new(&at.to_string()).join("example.recipe"),
        ..InputFile::named(&trial.path, InputKind::Source)
    };
    let mut inputs = project.inputs.with_files(trials.iter().enumerate().map(input).collect());
    (inputs.config.levels, inputs.home) = (Levels::default(), None);
    let report = Project::read(inputs, &Edited::new(&overlay, files), &Default::default()).check();

    let mut found: Vec<Vec<&Diagnostic>> = vec![Vec::new(); trials.len()];
    let places: foldhash::HashMap<&Path, usize> = trials.iter().enumerate().map(|(at, it)| (&*it.path, at)).collect();
    for finding in &report.diagnostics {
        let mut spans = [finding.span].into_iter().chain(finding.related.iter().map(|related| related.span));
        if let Some(at) = spans.find_map(|span| places.get(&*report.sources.file(span.file).path)) {
            found[*at].push(finding);
        }
    }
    trials.iter().zip(found).filter_map(|(trial, found)| trial.fault(&found)).collect()
}

impl Trial<'_> {
    fn fault(&self, found: &[&Diagnostic]) -> Option<Diagnostic> {
        let own = found.iter().find(|finding| self.rule.has_made(finding));
        let is_fatal =
            |it: &&&Diagnostic| it.is_error() && (!it.rule.can_be_silenced() || it.rule == RuleId::MissingSetting);
        let message = match (found.iter().find(is_fatal), own, self.is_good) {
            (Some(fault), ..) => format!("this example gives no job: {}", fault.message),
            (None, None, false) => format!("`{}` finds nothing in its bad example", self.rule.name),
            (None, Some(own), true) => format!("`{}` refuses its good example: {}", self.rule.name, own.message),
            _ => return None,
        };
        let help = "`bad` is laid over DeepSeek-R1 in fp8 on one H200 node with SGLang, and `good` over `bad`";
        Some(RuleId::Declaration.error(self.span, message).help(help))
    }
}
