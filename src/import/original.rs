//! A YAML file to import, read into its jobs.

use std::path::PathBuf;

use super::sweep::Sweep;
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::{SourceFile, Span};
use crate::base::value::Node;
use crate::srt::{self, Deployment, FileKind, Job, ReadOptions};
use crate::yaml::{self, Document};

pub(super) struct Original<'a> {
    pub(super) file: &'a SourceFile,
    /// Below the root of the imported tree.
    pub(super) relative: PathBuf,
    pub(super) document: Document,
    pub(super) kind: FileKind,
    pub(super) jobs: Vec<Job>,
    /// A sweep's parameters and its job with the placeholders still in it, if loops can stand for it.
    pub(super) template: Option<(Sweep, Deployment)>,
    pub(super) warnings: Vec<Diagnostic>,
}

impl<'a> Original<'a> {
    /// `None` for YAML that is no recipe.
    pub(super) fn read(file: &'a SourceFile, relative: PathBuf) -> Result<Option<Self>, Diagnostic> {
        let document = match yaml::read(file) {
            Ok(document) => document,
            Err(fault) if srt::deployment::resembles_recipe(&file.text) => return Err(fault),
            Err(_) => return Ok(None),
        };
        let mut faults = Vec::new();
        let Some(recipe) = srt::read(&document, ReadOptions::default(), &mut faults) else { return Ok(None) };
        let variants = document.root.as_map().into_iter().flatten().filter(|_| recipe.kind == FileKind::Override);
        let malformed: Vec<_> = variants.filter(|entry| entry.node.as_map().is_none()).collect();
        // No `allow` could bring back the jobs that such a fault loses.
        let loses_jobs = |fault: &Diagnostic| {
            recipe.jobs().is_empty()
                || matches!(fault.rule, RuleId::Limit | RuleId::ZipLength)
                || malformed.iter().any(|entry| entry.key_span.to(entry.node.span).contains(fault.span))
        };
        if let Some(fault) = faults.iter().find(|fault| fault.is_error() && loses_jobs(fault)) {
            return Err(fault.clone());
        }
        // Source holds plain jobs, so a fault in the file's own form is told here or never.
        faults.retain(|fault| fault.is_error() || fault.rule == RuleId::IgnoredOverride);
        let as_text = |key: &Node| RuleId::Import.warning(key.span, "this key will be built as text");
        faults.extend(document.non_text_keys.iter().map(as_text));
        faults.iter_mut().for_each(|fault| fault.severity = Severity::Warning);
        if relative
            .iter()
            .any(|part| part.to_str().is_none_or(|part| part.contains(|c: char| c.is_control() || c == '\\')))
        {
            let cause = "its path is not UTF-8, or holds a backslash or a control character";
            return Err(super::describe::refusal(Span::new(file.id, 0..0), cause).help("rename the file"));
        }
        let extension = relative.extension().unwrap_or_default().to_string_lossy();
        if recipe.kind == FileKind::Plain && !matches!(&*extension, "yaml" | "yml") {
            let cause = format!("its name ends in `.{extension}`, and source builds only `.yaml` and `.yml` files");
            let help = format!("rename the file to end in `.{}`", extension.to_lowercase());
            return Err(super::describe::refusal(Span::new(file.id, 0..0), &cause).help(help));
        }
        let template = (recipe.kind == FileKind::Sweep).then(|| template(file)).flatten();
        Ok(Some(Self {
            file,
            relative,
            document,
            kind: recipe.kind,
            jobs: recipe.variants,
            template,
            warnings: faults,
        }))
    }

    pub(super) fn file_name(&self) -> &str {
        self.relative.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }
}

fn template(file: &SourceFile) -> Option<(Sweep, Deployment)> {
    let mut plain = yaml::read(file).ok()?;
    let parameters = plain.root.value.as_map_mut()?.remove("sweep")?;
    let job = srt::read(&plain, ReadOptions::default(), &mut Vec::new())?.variants.pop()?;
    Some((Sweep::of(parameters.node.as_map()?)?, job.deployment))
}
