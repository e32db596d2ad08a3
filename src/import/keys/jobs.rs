//! Compares a built job with the variant that it was imported from.

use super::unit::Unit;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::{Entry, Node};
use crate::engine;
use crate::import::compare::compare;
use crate::srt::{self, Job};

/// The original's flags that the built job lacks in that spelling.
pub(super) fn respelt<'a>(unit: &Unit<'a>, built: &Job) -> Vec<&'a Entry> {
    let Some(engine) = unit.variant.engine.map(engine::of).filter(|engine| engine.takes_command_line()) else {
        return Vec::new();
    };
    let mut respelt = Vec::new();
    for (role, now) in unit.variant.roles.iter().filter_map(|role| Some((role, built.role(role.kind)?))) {
        let deciding = srt::normal::deciding_keys(engine, &role.flags);
        let is_passed = |node: &Node| !node.is_null() && node.as_bool() != Some(false);
        let flags = role.flags.iter().filter(|flag| is_passed(&flag.node) && deciding.contains(&flag.key));
        respelt.extend(flags.filter(|flag| now.flags.get(&flag.key).is_none()));
    }
    respelt
}

/// The dotted paths of what the built job has beyond the original.
pub(super) fn added_fields(unit: &Unit, built: &Job) -> Vec<String> {
    let [original, built] = [unit.variant, built].map(|job| srt::document(job.deployment.clone()));
    let mut added = Vec::new();
    built.walk(&[], &mut |path, _| {
        let parent = &path[..path.len() - 1];
        let is_in_section = parent.is_empty() || original.get_at(parent).is_some_and(|node| node.as_map().is_some());
        // The engine has two spellings, and a name that no row uses is free.
        let is_free = path == ["engine"] || path == ["engine", "type"] || path == ["name"] && unit.is_picked();
        if is_in_section && !is_free && original.get_at(path).is_none() {
            added.push(path.join("."));
        }
    });
    added
}

pub(super) fn same_job(unit: &Unit, built: &Job) -> Result<Vec<Diagnostic>, Diagnostic> {
    let [mut original, mut built] = [unit.variant, built].map(|job| job.deployment.clone());
    if unit.is_picked() {
        original.fields.remove("name");
        built.fields.remove("name");
    }
    // A fragment leaves the size of a node to its cluster, and so does the one that is built.
    let per_node = original.get(srt::deployment::key::GPUS_PER_NODE);
    let mut warnings = compare(&original, &built, false)?;
    warnings.retain(|warning| per_node.is_set() || (warning.rule, warning.span) != (RuleId::Import, per_node.span));
    Ok(warnings)
}
