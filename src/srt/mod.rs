//! srt-slurm's two layouts, its override and sweep files, and what it demands of a job.

mod backend;
mod cluster;
mod convert;
pub(crate) mod deployment;
pub(crate) mod derive;
pub(crate) mod fields;
mod job;
mod layout;
pub(crate) mod normal;
mod overrides;
pub(crate) mod placeholder;
mod python;
mod read;
mod sweep;
#[cfg(test)]
mod tests;
mod zip_traps;

pub(crate) use backend::{Backend, add_size_flag, without_size_flag};
pub(crate) use cluster::read_cluster;
pub(crate) use convert::{convert, other_spellings};
pub(crate) use deployment::{Common, Deployment, Role, Schema, Target};
pub(crate) use fields::{Published, check_fields, check_role_fields};
pub(crate) use job::{Extras, Job, JobId, Workload};
pub(crate) use layout::{RolePart, document, path_of, role_part, role_path, sort_fields};
pub(crate) use overrides::has_variants;
pub(crate) use read::{read, recognize, recognize_site};

use crate::base::value::Map;
use crate::catalog::SiteFacts;

/// The paths, in both layouts, of the frontend's flags and of the variables that every role gets.
pub(crate) const FRONTEND_ARGS: [&str; 2] = ["frontend", "args"];
pub(crate) const SHARED_ENV: [&str; 1] = ["environment"];

/// The jobs of one YAML file.
pub(crate) struct RecipeFile {
    pub(crate) kind: FileKind,
    /// What srtctl runs when it is given no selector, in its order.
    pub(crate) variants: Vec<Job>,
    /// The `base` of an override file, which runs only when it is selected.
    pub(crate) base: Option<Job>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileKind {
    Plain,
    Override,
    Sweep,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct ReadOptions<'a> {
    /// Gives the release for files of its schema.
    pub(crate) target: Option<Target>,
    /// What [`read_cluster`] gave for `srtslurm.yaml`, if one was found.
    pub(crate) cluster: Option<&'a Map>,
    pub(crate) site: Option<&'a SiteFacts>,
}

impl RecipeFile {
    /// The variants, or else the base, which is then the only job that the file can give.
    pub(crate) fn jobs(&self) -> &[Job] {
        if self.variants.is_empty() { self.base.as_slice() } else { &self.variants }
    }

    /// The jobs of `file.yaml:SELECTOR`, or all for an empty selector.
    /// None if the selector matches nothing, which srtctl refuses.
    pub(crate) fn selected(&self, selector: &str) -> Vec<&Job> {
        if selector.is_empty() {
            return self.variants.iter().collect();
        }
        if self.kind != FileKind::Override {
            return Vec::new();
        }
        if selector == "base" {
            return self.base.iter().collect();
        }
        let pattern = selector.contains(['*', '?']).then(|| globset::Glob::new(selector).ok()).flatten();
        let pattern = pattern.map(|glob| glob.compile_matcher());
        let matches = |variant: &&Job| match &pattern {
            Some(pattern) => pattern.is_match(variant.key()),
            None => variant.selector() == selector || variant.key() == selector,
        };
        self.variants.iter().filter(matches).collect()
    }
}
