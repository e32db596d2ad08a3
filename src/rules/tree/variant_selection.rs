//! A point of a 2.x tree that does not match exactly one variant of its recipe.

use super::examples::{FRAGMENT, FRAGMENT_MASTER};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::engine;
use crate::inferencex::Tree;
use crate::inferencex::fragment::client_variable;
use crate::inferencex::master::{Row, listed};
use crate::inferencex::references::Reference;
use crate::rules::Rule;
use crate::srt::deployment::integer;
use crate::srt::{Deployment, Job, Role};

pub(super) const RULE: Rule = Rule {
    id: RuleId::VariantSelection,
    checks: &[],
    summary: "a point of a 2.x InferenceX tree that matches no variant of its recipe, or several",
    why: "The launcher picks the variant whose GPUs, engine, speculation, parallel flags and `CONC`, \
          `KV_OFFLOADING` and `TOTAL_CPU_DRAM_GB` in `benchmark.env` agree with the point, and fails unless there is \
          exactly one. On one node it takes no speculation but MTP, EAGLE, DSpark and DFlash. It knows each \
          parallel flag by one or two spellings only, so `tp-size` does not count as `tensor-parallel-size`. A \
          multi-node row must select its one variant by name. This is an error.",
    bad: &[FRAGMENT_MASTER, fragment!("tp-size")],
    good: &[FRAGMENT],
};

pub(super) fn check_multi_node(reference: &Reference, variants: &[&Job], diagnostics: &mut Vec<Diagnostic>) {
    if let [first, second, ..] = variants {
        let message = format!("this selects {} variants, but a multi-node row runs one", variants.len());
        let diagnostic = RULE
            .id
            .error(reference.span, message)
            .help(format!("end the name with a selector, such as `:{}`", first.selector()));
        diagnostics.push(diagnostic.related(second.deployment.span, "this is one of them"));
    }
}

pub(super) fn check(
    row: Row,
    reference: &Reference,
    variants: &[&Job],
    tree: &Tree,
    diagnostics: &mut Vec<Diagnostic>,
) {
    let (mut unmatched, mut ambiguous) = (Vec::new(), Vec::new());
    let matches = |conc| {
        variants.iter().map(|variant| &variant.deployment).filter(move |job| tree.objection(job, row, conc).is_none())
    };
    for conc in row.concurrencies() {
        match matches(conc).take(2).collect::<Vec<_>>()[..] {
            [] => unmatched.push(conc),
            [_] => {}
            _ => ambiguous.push(conc),
        }
    }
    let error = |points: &[i64], count: &str| {
        let message = format!("concurrency {} of this row matches {count} of the recipe", listed(points));
        RULE.id.error(reference.span, message).subject(count)
    };
    if let Some(&conc) = unmatched.first() {
        // The nearest variant is one that is meant for this concurrency and this many GPUs.
        let distance = |job: &&Deployment| {
            let has_other_size = |role: &Role| match (&role.gpus, job.engine) {
                (None, Some(kind)) => engine::of(kind).layout(&role.flags).gpus != row.fields.gpus(),
                _ => job.gpus_per_worker(role) != row.fields.gpus(),
            };
            let is_for_other = client_variable(job, "CONC").is_some_and(|stated| integer(stated) != Some(conc));
            (is_for_other, job.roles.iter().any(has_other_size))
        };
        let nearest = variants.iter().map(|variant| &variant.deployment).min_by_key(distance);
        if let Some(objection) = nearest.and_then(|job| tree.objection(job, row, conc)) {
            let diagnostic =
                error(&unmatched, "no variant").help("add a variant for the point, or correct the nearest");
            diagnostics.push(diagnostic.related(objection.span, format!("this is the nearest, but {}", objection.why)));
        }
    }
    if let Some(&conc) = ambiguous.first() {
        let names = variants.iter().filter(|variant| tree.objection(&variant.deployment, row, conc).is_none());
        let names: Vec<&str> = names.map(|variant| variant.selector()).take(2).collect();
        let help =
            format!("`{}` both fit: give each its own `benchmark.env.CONC`, or add a selector", names.join("` and `"));
        let diagnostic = error(&ambiguous, "several variants").help(help);
        diagnostics.push(
            matches(conc).take(2).fold(diagnostic, |diagnostic, job| diagnostic.related(job.span, "it matches here")),
        );
    }
}
