//! srt-slurm's two layouts, its override and sweep files, and what it demands of a job. Only this module knows YAML paths.

pub(crate) mod job;

use crate::deployment::{Deployment, Target};
use crate::diagnostic::Diagnostic;
use crate::value::{Map, Text};
use crate::yaml::Document;

/// The jobs of one YAML file.
pub(crate) struct RecipeFile {
    pub(crate) kind: FileKind,
    pub(crate) variants: Vec<Variant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Plain,
    Override,
    Sweep,
}

pub(crate) struct Variant {
    /// The selector of an override variant, or the parameters of a sweep point. Empty for a plain file.
    pub(crate) selector: String,
    pub(crate) deployment: Deployment,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ReadOptions<'a> {
    /// Gives the release for files of its schema.
    pub(crate) target: Option<Target>,
    /// The content of `srtslurm.yaml`, if one was found.
    pub(crate) cluster: Option<&'a Map>,
}

/// Expands a file as srtctl does, and reports the faults of the file as a whole. `None` if it is no recipe.
pub(crate) fn read(document: &Document, options: ReadOptions, diagnostics: &mut Vec<Diagnostic>) -> Option<RecipeFile> {
    todo!()
}

/// Reports unknown, missing and wrongly typed fields.
pub(crate) fn check_fields(deployment: &Deployment, diagnostics: &mut Vec<Diagnostic>) {
    todo!()
}

/// Respells the `fields` of a deployment from source, which may mix both layouts, for its target.
///
/// `frontend.type` comes in with schema 2's meaning. The roles are already in the target's form. A field that the
/// target cannot express is an error at that field.
pub(crate) fn convert(deployment: &mut Deployment, diagnostics: &mut Vec<Diagnostic>) {
    todo!()
}

/// The other layout's paths for the same field. Assigning one spelling in source replaces the others.
pub(crate) fn other_spellings(path: &[Text]) -> Vec<Vec<Text>> {
    todo!()
}

/// The whole YAML document, with its sections in schema order.
pub(crate) fn document(deployment: Deployment) -> Map {
    todo!()
}
