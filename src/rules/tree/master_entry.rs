//! Fields of one master entry that contradict each other.

use super::examples::{MASTER, SCRIPT};
use super::master_row;
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::inferencex::master::{Block, Key, Row, Scenario, is_plain_setting};
use crate::inferencex::{Tree, layout};
use crate::rules::Rule;

pub(super) const RULE: Rule = Rule {
    id: RuleId::MasterEntry,
    checks: &[],
    summary: "fields of an InferenceX master entry that do not fit together",
    why: "One entry that InferenceX refuses stops the sweep of every key. So these are errors: a row without exactly \
          one of `conc-list` and a range, a `dcp-size` that does not divide `tp`, `router` or `kv-p2p-transfer` on \
          both the entry and a row, an agentic scenario without a `cluster:` runner, and KV offloading that cannot be \
          sized. So is what InferenceX accepts but cannot run: a single-node row larger than its node, `_` in \
          `model-prefix`, and an additional setting that is not a plain `NAME=value`. An empty search space and an `ep` \
          that does not divide `tp` are warnings, and so is a repeated concurrency in 1.x.\n\nA tree whose rows name \
          their recipes also refuses: a repeated concurrency, half a range beside a list, pools in an aggregated \
          entry, `num-nodes` anywhere else, `cpu-power` without `power` on a multi-node row, a path with `..`, and a \
          selector that does not name one variant.",
    bad: &[single_node_master!("b200", "{tp: 8, conc-start: 64, conc-end: 4}"), SCRIPT],
    good: &[MASTER],
};

pub(super) fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
    let message = message.into();
    RULE.id.error(span, message.clone()).help(help).subject(message)
}

fn warning(span: Span, message: impl Into<String>, help: &str) -> Diagnostic {
    RULE.id.warning(span, message).help(help)
}

pub(super) fn missing(span: Span, name: &str, why: &str, help: &str) -> Diagnostic {
    RuleId::MissingKey.error(span, format!("{why} needs `{name}`")).help(help).subject(name)
}

/// An entry that is being built has no tree.
pub(super) fn check(key: Key, tree: Option<&Tree>, diagnostics: &mut Vec<Diagnostic>) {
    check_names(key, diagnostics);
    check_scenarios(key, diagnostics);
    check_components(key, tree, diagnostics);
    for row in key.rows() {
        let newer_tree = tree.filter(|tree| tree.names_recipes_in_rows);
        let of_spare_points = if newer_tree.is_some() { Severity::Error } else { Severity::Warning };
        check_concurrencies(row, of_spare_points, diagnostics);
        if let Some(tree) = newer_tree {
            master_row::check(row, tree, diagnostics);
        }
        check_worker(row, diagnostics);
        check_sizes(row, tree, diagnostics);
        check_offloading(row, tree, diagnostics);
        check_settings(row, diagnostics);
    }
}

fn check_names(Key { name, fields }: Key, diagnostics: &mut Vec<Diagnostic>) {
    if name.contains('*') {
        diagnostics.push(error(
            fields.span,
            "a key cannot hold `*`",
            "the changelog uses `*` for patterns: rename the key",
        ));
    }
    if fields.text("model-prefix").is_some_and(|prefix| prefix.contains('_')) {
        let message = "`model-prefix` holds `_`, where launchers cut it off";
        diagnostics.push(error(fields.span_of("model-prefix"), message, "write it without `_`"));
    }
    if fields.is_on("disagg") && !fields.is_on("multinode") {
        let help = "set `multinode: true`, or remove `disagg`";
        diagnostics.push(error(fields.span_of("disagg"), "a single-node entry cannot be disaggregated", help));
    }
}

fn check_scenarios(key: Key, diagnostics: &mut Vec<Diagnostic>) {
    let is_empty = |scenarios: &Block| {
        scenarios.map.iter().all(|entry| entry.node.is_null() || entry.node.as_list().is_some_and(<[_]>::is_empty))
    };
    if let Some(scenarios) = key.fields.block("scenarios").filter(is_empty) {
        diagnostics.push(error(scenarios.span, "the entry has no scenario", "add `fixed-seq-len` or `agentic-coding`"));
    }
    for (scenario, workload) in key.workloads() {
        if let Some(space) = workload.get("search-space").filter(|space| space.as_list().is_some_and(<[_]>::is_empty)) {
            diagnostics.push(warning(
                space.span,
                "this search space runs nothing",
                "add a row, or remove the workload",
            ));
        }
        if scenario == Scenario::Agentic
            && key.fields.text("runner").is_some_and(|label| !label.starts_with("cluster:"))
        {
            let message = "an agentic scenario needs a runner that starts with `cluster:`";
            let diagnostic =
                error(key.fields.span_of("runner"), message, "name one fleet, such as `cluster:b200-dgxc`");
            diagnostics.push(diagnostic.related(workload.span, "the scenario is here"));
        }
    }
}

fn is_unknown_to(tree: Option<&Tree>, field: &str) -> bool {
    tree.is_some_and(|tree| tree.validator.lacks(field))
}

fn check_components(key: Key, tree: Option<&Tree>, diagnostics: &mut Vec<Diagnostic>) {
    for name in ["router", "kv-p2p-transfer"].into_iter().filter(|name| key.fields.get(name).is_some()) {
        for stated in key.rows().filter_map(|row| row.fields.get(name)) {
            let diagnostic =
                error(stated.span, format!("`{name}` is on both the entry and this row"), "keep one of the two");
            diagnostics.push(diagnostic.related(key.fields.span_of(name), "the entry's is here"));
        }
    }
    let lacks_transfer = |block: Block| block.get("kv-p2p-transfer").is_none();
    if key.is_multinode()
        && key.fields.is_on("disagg")
        && lacks_transfer(key.fields)
        && !is_unknown_to(tree, "kv-p2p-transfer")
        && let Some(row) = key.rows().find(|row| lacks_transfer(row.fields))
    {
        let help = "add it to the entry or to every row, such as `kv-p2p-transfer: nixl`";
        let diagnostic = missing(key.fields.span_of("disagg"), "kv-p2p-transfer", "a disaggregated entry", help);
        diagnostics.push(diagnostic.related(row.fields.span, "this row has none either"));
    }
    let blocks = key.rows().map(|row| row.fields).chain([key.fields]);
    for component in blocks.flat_map(|block| [block.block("router"), block.block("kv-offload-backend")]).flatten() {
        if component.text("version").is_some_and(|version| version.starts_with("image:")) {
            let help = "give the component's own release or commit";
            diagnostics.push(error(component.span_of("version"), "this version names an image", help));
        }
    }
}

fn check_concurrencies(row: Row, of_spare_points: Severity, diagnostics: &mut Vec<Diagnostic>) {
    let spare = |span, message: &str, help: &str| RULE.id.finding(of_spare_points, span, message).help(help);
    let fields = row.fields;
    let (start, end, list) = (fields.get("conc-start"), fields.get("conc-end"), fields.get("conc-list"));
    let has_points = list.is_some_and(|list| list.as_list().is_none_or(|items| !items.is_empty()));
    let help = "give either `conc-list`, or `conc-start` and `conc-end`";
    let is_misspelt = || fields.map.iter().any(|entry| entry.key.starts_with("conc_"));
    diagnostics.extend(match (start.or(end), start.and(end), list) {
        (_, Some(range), Some(list)) => {
            Some(error(list.span, "the row has both a list and a range", help).related(range.span, "the range is here"))
        }
        (_, None, _) if !has_points && !is_misspelt() => Some(error(fields.span, "the row has no concurrencies", help)),
        (Some(half), None, Some(_)) => Some(spare(half.span, "the row has half a range beside its list", help)),
        _ => None,
    });
    if let (Some(start), Some(end)) = (fields.number("conc-start"), fields.number("conc-end"))
        && start > end
    {
        diagnostics.push(error(
            fields.span_of("conc-start"),
            format!("the range runs from {start} down to {end}"),
            "swap the two",
        ));
    }
    let mut points = row.concurrencies();
    points.sort_unstable();
    if let Some([conc, _]) = points.array_windows().find(|[first, second]| first == second) {
        diagnostics.push(spare(row.concurrencies_span(), &format!("concurrency {conc} is listed twice"), "remove one"));
    }
}

fn check_worker(row: Row, diagnostics: &mut Vec<Diagnostic>) {
    let Some(worker) = row.fields.block("worker") else { return };
    if let Some(pool) = row.pools().nth(1) {
        let diagnostic = error(worker.span, "the row has both `worker` and a pool", "keep `worker`, or both pools");
        diagnostics.push(diagnostic.related(pool.span, "the pool is here"));
    } else if row.key.fields.is_on("disagg") {
        let help = "move the row to a key of its own";
        let diagnostic = error(worker.span, "a disaggregated entry cannot have an aggregated `worker`", help);
        diagnostics.push(diagnostic.related(row.key.fields.span_of("disagg"), "`disagg` is set for the whole key"));
    }
}

fn check_sizes(row: Row, tree: Option<&Tree>, diagnostics: &mut Vec<Diagnostic>) {
    for block in row.pools().chain([row.fields]).filter(|block| block.number("tp").is_some()) {
        let layout = block.layout();
        if layout.tp % layout.dcp != 0 {
            let message = format!("`dcp-size` {} does not divide `tp` {}", layout.dcp, layout.tp);
            diagnostics.push(error(
                block.span_of("dcp-size"),
                message,
                "context parallelism reuses the tensor-parallel GPUs",
            ));
        }
    }
    if let [prefill, decode] = row.pools().collect::<Vec<_>>()[..]
        && prefill.get("hardware").is_some() != decode.get("hardware").is_some()
    {
        let (with, without) = if prefill.get("hardware").is_some() { (prefill, decode) } else { (decode, prefill) };
        let diagnostic = error(without.span, "only one pool names its `hardware`", "name it in both or in neither");
        diagnostics.push(diagnostic.related(with.span_of("hardware"), "the other does here"));
    }
    if row.key.is_multinode() || row.fields.number(row.fields.gpus_field()).is_none() {
        return;
    }
    let layout = row.fields.layout();
    if layout.tp.saturating_mul(layout.pcp) % layout.ep != 0 {
        let message = format!("`ep` {} does not divide `tp` {}", layout.ep, layout.tp);
        diagnostics.push(warning(
            row.fields.span_of("ep"),
            message,
            "experts are spread over the tensor-parallel GPUs",
        ));
    }
    let of_catalog =
        || Some((layout::gpus_per_node(row.key.fields.text("runner")?)?, row.key.fields.span_of("runner")));
    let node_size = tree.and_then(|tree| tree.gpus_per_node(row)).or_else(of_catalog);
    if let Some((gpus, span)) = node_size.filter(|(gpus, _)| row.fields.gpus() > *gpus) {
        let message = format!("the row needs {} GPUs but a node has {gpus}", row.fields.gpus());
        let field = row.fields.gpus_field();
        let help = format!("lower `{field}`, or make the entry multi-node");
        let diagnostic = error(row.fields.span_of(field), message, help);
        diagnostics.push(diagnostic.related(span, "the node's size follows from here"));
    }
}

fn check_offloading(row: Row, tree: Option<&Tree>, diagnostics: &mut Vec<Diagnostic>) {
    let span = row.fields.span_of("kv-offloading");
    let backend = row.fields.get("kv-offload-backend");
    if !row.offloads() {
        if let Some(backend) = backend.filter(|_| row.scenario == Scenario::Agentic) {
            let help = "set `kv-offloading: dram`, or remove the backend";
            diagnostics.push(error(backend.span, "the row names an offload backend but does not offload", help));
        }
        return;
    }
    if backend.is_none() {
        diagnostics.push(missing(
            span,
            "kv-offload-backend",
            "KV offloading",
            "add it to the row, such as `{name: hicache}`",
        ));
    }
    let is_optional = is_unknown_to(tree, "dram-utilization")
        || tree.map_or_else(
            || row.pools().chain([row.fields]).any(|block| block.get("gpus-per-worker").is_some()),
            |tree| tree.rows_own_counts,
        );
    if row.workload.get("dram-utilization").is_none() && !is_optional {
        let diagnostic = missing(
            row.workload.span,
            "dram-utilization",
            "KV offloading",
            "add it beside `search-space`, such as 0.8",
        );
        diagnostics.push(diagnostic.related(span, "this row offloads"));
    }
    let Some(tree) = tree else { return };
    let prefill_gpus = row.pools().next().map(|pool| pool.gpus());
    match (tree.gpus_per_node(row), prefill_gpus, tree.runners("labels")) {
        (Some((node, stated)), Some(gpus), _) if node % gpus != 0 && gpus % node != 0 => {
            let message = format!("host memory cannot be shared out among workers of {gpus} GPUs on nodes of {node}");
            let diagnostic = error(span, message, "a prefill worker must divide a node, or fill whole nodes");
            diagnostics.push(diagnostic.related(stated, "the node's size is here"));
        }
        (None, _, Some(labels)) if tree.runners("clusters").is_none() => {
            let message = "KV offloading needs the runner's host memory, which runners.yaml does not give";
            let diagnostic = error(row.key.fields.span_of("runner"), message, "add the label under `hardware`");
            diagnostics.push(diagnostic.related(tree.runners("hardware").unwrap_or(labels).span, "it belongs here"));
        }
        _ => {}
    }
}

/// The workflow pastes them, unquoted, after `export`.
fn check_settings(row: Row, diagnostics: &mut Vec<Diagnostic>) {
    for (setting, span) in row.settings().filter_map(|node| Some((node.as_str()?, node.span))) {
        if !is_plain_setting(setting) {
            let message = "the launcher's shell would not read this as one `NAME=value`";
            diagnostics.push(error(span, message, "write it without spaces, quotes or shell syntax"));
        } else if let Some((name, value)) = setting.split_once('=')
            && let Some((_, last)) = row.setting(name).filter(|(last, _)| *last != value)
        {
            let diagnostic =
                warning(span, format!("this `{name}` has no effect"), "both pools share one set of variables");
            diagnostics.push(diagnostic.related(last, "this one replaces it"));
        }
    }
}
