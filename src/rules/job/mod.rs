use super::Rule;
use crate::deployment::Deployment;
use crate::diagnostic::Diagnostic;

pub(super) const RULES: &[&Rule] = &[];

pub(super) fn check(deployment: &Deployment, diagnostics: &mut Vec<Diagnostic>) {}

pub(crate) fn check_labels(deployment: &Deployment, path: &std::path::Path, diagnostics: &mut Vec<Diagnostic>) {}
