//! A row that lists other concurrencies than its recipe runs.

use std::collections::BTreeSet;

use super::examples::{MULTI_NODE_MASTER, RECIPE};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::inferencex::master::{Row, listed};
use crate::inferencex::references::{Kind, Reference};
use crate::rules::Rule;
use crate::srt::Deployment;

pub(super) const RULE: Rule = Rule {
    id: RuleId::ConcListMismatch,
    checks: &[],
    summary: "a master row whose concurrencies are not those of its recipe",
    why: "With `sa-bench` the recipe's list is what runs, while accuracy jobs are picked from the master's. A row that \
          lists only the recipe's highest concurrency is a known shorthand and passes. It is a warning, since the job \
          does run.",
    bad: &[multi_node_master!("v0.5.12", "[1, 2]", "1"), RECIPE],
    good: &[MULTI_NODE_MASTER],
};

/// `jobs` are all that the reference selects, which may share out the row's list.
pub(super) fn check(row: Row, reference: &Reference, jobs: &[&Deployment], diagnostics: &mut Vec<Diagnostic>) {
    let lists = jobs.iter().filter(|job| job.benchmark_type() == "sa-bench").filter_map(|job| job.concurrencies());
    let lists: Vec<_> = lists.filter_map(|(node, values)| Some((node.span, values?))).collect();
    let Some((first, _)) = lists.first().filter(|_| reference.kind == Kind::Recipe) else { return };
    let sorted = |values: Vec<i64>| Vec::from_iter(BTreeSet::from_iter(values));
    let (stated, run) =
        (sorted(row.concurrencies()), sorted(lists.iter().flat_map(|(_, values)| values.clone()).collect()));
    if !stated.is_empty() && stated != run && !(stated.len() == 1 && stated.last() == run.last()) {
        let message = format!("the row lists concurrency {}, but its recipe runs {}", listed(&stated), listed(&run));
        let diagnostic = RULE.id.warning(row.concurrencies_span(), message);
        let help = format!("write `conc-list: [{}]`, or change the recipe", listed(&run));
        diagnostics.push(diagnostic.related(*first, "the recipe's list is here").help(help));
    }
}
