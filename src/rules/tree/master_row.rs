//! What the validator of a tree whose rows name their recipes demands of a row. These are findings of `master-entry`.

use super::master_entry::{error, missing};
use crate::base::diagnostic::Diagnostic;
use crate::inferencex::Tree;
use crate::inferencex::master::Row;

pub(super) fn check(row: Row, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    check_topology(row, tree, diagnostics);
    check_recipe_names(row, diagnostics);
    let fields = row.fields;
    if row.key.is_multinode() && fields.is_on("cpu-power") && !fields.is_on("power") {
        let help = "add `power: true`, or remove `cpu-power`";
        diagnostics.push(error(fields.span_of("cpu-power"), "`cpu-power` needs `power` on a multi-node row", help));
    }
    if let Some(hardware) = fields.block("prefill").and_then(|pool| pool.get("hardware"))
        && row.offloads()
    {
        let message = "host memory cannot be shared out among pools that name their own `hardware`";
        diagnostics.push(error(hardware.span, message, "remove `hardware`, or do not offload"));
    }
}

fn check_topology(row: Row, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let fields = row.fields;
    if !row.key.is_multinode() || row.key.fields.is_on("disagg") {
        if let Some(nodes) = fields.get("num-nodes") {
            diagnostics.push(error(nodes.span, "only an aggregated multi-node row has `num-nodes`", "remove it"));
        }
    } else if let Some(worker) = fields.block("worker") {
        if fields.get("num-nodes").is_none() && !tree.rows_own_counts && !tree.validator.lacks("num-nodes") {
            let help = "add the nodes of the whole job, a dedicated one included";
            diagnostics.push(missing(worker.span, "num-nodes", "an aggregated multi-node row", help));
        }
    } else if let Some(pool) = row.pools().next() {
        let message = "an aggregated entry cannot have `prefill` and `decode`";
        let diagnostic = error(pool.span, message, "write one `worker` block, or set `disagg: true`");
        diagnostics.push(diagnostic.related(row.key.fields.span_of("disagg"), "`disagg` is off for the whole key"));
    }
}

fn check_recipe_names(row: Row, diagnostics: &mut Vec<Diagnostic>) {
    let names = [(row.key.fields, "srt-recipe-dir"), (row.fields, "srt-recipe"), (row.fields, "eval-srt-recipe")];
    for (block, field) in names {
        let Some(name) = block.text(field) else { continue };
        let (path, selector) = match name.split_once(':') {
            Some((path, selector)) if field != "srt-recipe-dir" => (path, Some(selector)),
            _ => (name, None),
        };
        if path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            let message = format!("`{field}` must be a plain path below its folder");
            diagnostics.push(error(block.span_of(field), message, "write it without `.`, `..` or a spare `/`"));
        }
        if let Some(selector) = selector.filter(|selector| !names_one_variant(selector)) {
            let help = "a selector is `base`, `override_NAME` or `zip_override_NAME[INDEX]`";
            diagnostics.push(error(block.span_of(field), format!("`{selector}` does not name one variant"), help));
        }
    }
}

fn names_one_variant(selector: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && !name.contains(['*', '?', '[', ']']);
    match selector.strip_prefix("zip_override_") {
        Some(item) => item
            .strip_suffix(']')
            .and_then(|item| item.split_once('['))
            .is_some_and(|(name, index)| is_name(name) && index.parse::<usize>().is_ok()),
        None => selector == "base" || selector.strip_prefix("override_").is_some_and(is_name),
    }
}
