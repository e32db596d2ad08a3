//! Gives a twin recipes of its own in an InferenceX tree, where its baseline names those that it is written to.

use indexmap::{IndexMap, IndexSet};

use crate::rewrite::mtp::key::entry::{twin_folder, twin_reference};
use crate::srt::Job;
use crate::syntax::spell;

/// The statements of the variant for all the jobs of one recipe.
pub(super) fn statements(jobs: &[Job]) -> Vec<String> {
    let mut bands: IndexMap<Option<&str>, Vec<&Job>> = IndexMap::new();
    for job in jobs {
        bands.entry(job.id.band.as_deref()).or_default().push(job);
    }
    let mut statements = Vec::new();
    let named: Vec<&Job> = jobs.iter().filter(|job| job.extras.setting("srt-recipe").is_some()).collect();
    if let Some(folder) = only_value(&named, "srt-recipe-dir") {
        statements.push(format!("inferencex.srt-recipe-dir = {}", spell::string(&twin_folder(folder))));
    }
    for (band, jobs) in bands {
        let assign = |name: &&str| {
            let reference = twin_reference(only_value(&jobs, name)?)?;
            Some(format!("inferencex.{name} = {}", spell::string(&reference)))
        };
        let own: Vec<String> = ["config-file", "eval-config-file"].iter().filter_map(assign).collect();
        match band.map(spell::name) {
            Some(band) if !jobs[0].extras.has_row() => statements.push(format!("unset band {band}")),
            Some(band) if !own.is_empty() => statements.push(format!("band {band} {{ {} }}", own.join("; "))),
            _ => statements.extend(own),
        }
    }
    statements
}

/// The text of an `inferencex` setting, if all these jobs have the same.
fn only_value<'a>(jobs: &[&'a Job], name: &str) -> Option<&'a str> {
    let values: IndexSet<Option<&str>> = jobs.iter().map(|job| job.extras.setting(name)?.as_str()).collect();
    if values.len() == 1 { values[0] } else { None }
}
