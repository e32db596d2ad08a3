//! A 2.x fragment that sets what the launcher writes.

use super::Pair;
use super::examples::{FRAGMENT, FRAGMENT_MASTER};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::inferencex::fragment;
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::FragmentField,
    checks: &[],
    summary: "a recipe in a 2.x InferenceX tree that sets a field which the launcher writes",
    why: "The launcher fills in the model, the image, the precision, the workload and the switch for telemetry from \
          the master row, and hands the row's variables to the client. It refuses a recipe that states one of them, \
          even with the same value, so this is an error. Only a single-node variant may name its point, with `CONC`, \
          `SPEC_DECODING`, `KV_OFFLOADING` and `TOTAL_CPU_DRAM_GB` in `benchmark.env`.",
    bad: &[FRAGMENT_MASTER, fragment!("tensor-parallel-size", "benchmark: {env: {ISL: '8192'}}\n")],
    good: &[FRAGMENT],
};

pub(super) fn check(Pair { row, reference, job }: Pair, diagnostics: &mut Vec<Diagnostic>) {
    for path in fragment::launcher_fields(row.scenario, row.key.is_multinode()) {
        if let Some(entry) = job.fields.entry_at(&path) {
            let path = path.join(".");
            let message = format!("the launcher writes `{path}`, and refuses a recipe that sets it");
            let mut diagnostic = RULE.id.error(entry.key_span, message).help("remove it");
            diagnostic.path = Some(path);
            diagnostics.push(diagnostic.related(reference.span, "this row runs the recipe"));
        }
    }
}
