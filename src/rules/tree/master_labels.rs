//! The offloading and the router that a master records, against its recipe. These are findings of
//! `master-recipe-mismatch`.

use super::Pair;
use super::master_recipe_mismatch::RULE;
use crate::base::diagnostic::Diagnostic;
use crate::engine;
use crate::srt::deployment::key;

pub(super) fn check(pair: Pair, diagnostics: &mut Vec<Diagnostic>) {
    diagnostics.extend(hidden_offloading(pair));
    diagnostics.extend(router_version(pair));
}

fn hidden_offloading(Pair { row, job, .. }: Pair) -> Option<Diagnostic> {
    row.fields.text("kv-offloading").filter(|label| *label == "none")?;
    let (flag, span) = job.used_roles().find_map(|role| engine::inferencex::offloading(job.engine?, &role.flags))?;
    let message = format!("the master has `kv-offloading: none`, but the recipe offloads with `{flag}`");
    let finding = RULE.id.warning(row.fields.span_of("kv-offloading"), message).subject("kv-offloading");
    Some(
        finding
            .related(span, "the recipe says so here")
            .help("write `kv-offloading: dram` and its backend, or change the recipe"),
    )
}

fn router_version(Pair { row, job, .. }: Pair) -> Option<Diagnostic> {
    let router = row.fields.block("router").or_else(|| row.key.fields.block("router"))?;
    let is_installed = job.frontend() == "dynamo" && job.get(key::DYNAMO_INSTALL).boolean() != Some(false);
    let recorded = router.text("version").filter(|_| is_installed && router.text("name") == Some("dynamo-router"))?;
    // A commit and a release may be the same code, so only two releases are compared.
    let from_source = [key::DYNAMO_HASH, key::DYNAMO_REV].iter().any(|key| job.get(*key).is_set());
    let stated = [key::DYNAMO_WHEEL, key::DYNAMO_RELEASE].map(|key| job.get(key)).into_iter().find(|it| it.is_set())?;
    let installed = stated.text().filter(|_| !from_source && !job.get(key::DYNAMO_TOP_OF_TREE).is_true())?;
    let letters = |version: &str| version.trim_start_matches('v').replace(['.', '-'], "");
    (recorded.contains('.') && letters(recorded) != letters(installed)).then(|| {
        let message = format!("the master records Dynamo {recorded}, but the recipe installs {installed}");
        let finding = RULE.id.warning(router.span_of("version"), message).subject("router");
        finding.related(stated.span, "the recipe says so here").help("record the version that runs")
    })
}
