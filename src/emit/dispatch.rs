//! The part of a script that picks one segment by `CONC` and the master row. Launch and harness scripts share it.

use std::sync::LazyLock;

use compact_str::{ToCompactString, format_compact};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use tera::{Context, Tera};

use super::shell::Speller;
use crate::base::value::Text;
use crate::engine::{Layout, RoleKind};
use crate::language::eval::Script;
use crate::language::matrix::{Band, Launch, Segment};
use crate::srt::{Extras, Job, Workload};

/// The variables that must agree with a choice if they are set, with their values.
pub(crate) type Row = Vec<(&'static str, Text)>;

pub(crate) struct Choice {
    /// `None` takes any `CONC`, and none.
    pub(crate) range: Option<(i64, i64)>,
    pub(crate) row: Row,
    /// The error is the reason for refusing, which the script gives if nothing else takes the point.
    pub(crate) arm: Result<Arm, Text>,
}

/// What a script does once it has made a choice.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Arm {
    /// They run in order, before the arrays are filled.
    pub(crate) statements: Vec<Statement>,
    /// Arrays by name. Each row is one or more quoted words, and stands on a line of its own.
    pub(crate) arrays: Vec<(&'static str, Vec<String>)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Statement {
    /// The variable or the function that it defines or unsets.
    pub(crate) name: &'static str,
    /// Already quoted.
    pub(crate) text: String,
    pub(crate) has_formula: bool,
}

impl Statement {
    /// The variable that gives formulas their `dram`.
    pub(crate) const DRAM: &str = "dram";

    pub(crate) fn variable(name: &'static str, word: &str) -> Self {
        Self { name, text: format!("{name}={word}"), has_formula: false }
    }
}

/// If some arm defines a name, gives the others the `empty` definition of it. Says whether any arm does.
///
/// An arm that lacks a variable must not find it in the caller's environment.
pub(crate) fn define_everywhere(choices: &mut [Choice], empty: Statement) -> bool {
    let defines = |arm: &Arm| arm.statements.iter().any(|statement| statement.name == empty.name);
    let is_defined = choices.iter().flat_map(|choice| &choice.arm).any(defines);
    for arm in choices.iter_mut().flat_map(|choice| &mut choice.arm) {
        if is_defined && !defines(arm) {
            arm.statements.push(empty.clone());
        }
    }
    is_defined
}

impl Choice {
    pub(crate) fn new(band: &Band, segment: &Segment, arm: Result<Arm, Text>) -> Self {
        let mut row: Row = band.name().map(|name| ("BAND", name.into())).into_iter().collect();
        if let Some(workload) = band.workload {
            let (isl, osl) = if let Workload::Fixed { isl, osl } = workload { (isl, osl) } else { (0, 0) };
            row.extend([("ISL", isl.to_compact_string()), ("OSL", osl.to_compact_string())]);
        }
        match &segment.launch {
            Launch::Serve(script) => add_single_node_row(script, &mut row),
            Launch::Submit(job) => add_multi_node_row(job, &mut row),
            Launch::Refuse(_) => {}
        }
        Self { range: segment.range, row, arm }
    }
}

// The variables that InferenceX would set for a job, so that a result is never filed under another layout.
const SIZES: [&str; 6] = ["TP", "EP_SIZE", "DP_ATTENTION", "PP_SIZE", "DCP_SIZE", "PCP_SIZE"];
const PREFILL_SIZES: [&str; 6] =
    ["PREFILL_TP", "PREFILL_EP", "PREFILL_DP_ATTN", "PREFILL_PP_SIZE", "PREFILL_DCP_SIZE", "PREFILL_PCP_SIZE"];
const DECODE_SIZES: [&str; 6] =
    ["DECODE_TP", "DECODE_EP", "DECODE_DP_ATTN", "DECODE_PP_SIZE", "DECODE_DCP_SIZE", "DECODE_PCP_SIZE"];

fn add_single_node_row(script: &Script, row: &mut Row) {
    add_sizes(SIZES, script.layout, row);
    row.push(("GPU_COUNT", script.layout.gpus.to_compact_string()));
    add_labels(script.speculates, &script.extras, row);
}

/// A master states aggregated workers in its prefill block.
fn add_multi_node_row(job: &Job, row: &mut Row) {
    for worker in &job.workers {
        if worker.kind == RoleKind::Agg {
            add_sizes(SIZES, worker.layout, row);
        }
        add_sizes(if worker.kind == RoleKind::Decode { DECODE_SIZES } else { PREFILL_SIZES }, worker.layout, row);
    }
    let first_pool = job.workers_of(RoleKind::Prefill) + job.workers_of(RoleKind::Agg);
    row.push(("PREFILL_NUM_WORKERS", first_pool.to_compact_string()));
    row.push(("DECODE_NUM_WORKERS", job.workers_of(RoleKind::Decode).to_compact_string()));
    add_labels(job.speculates(), &job.extras, row);
}

fn add_sizes(names: [&'static str; 6], layout: Layout, row: &mut Row) {
    let [tp, ep, pp, dcp, pcp] =
        [layout.tp, layout.ep, layout.pp, layout.dcp, layout.pcp].map(|size| size.to_compact_string());
    row.extend(names.into_iter().zip([tp, ep, layout.dp_attention.to_compact_string(), pp, dcp, pcp]));
}

fn add_labels(speculates: bool, extras: &Extras, row: &mut Row) {
    let backend = extras.setting("kv-offload-backend").and_then(|backend| backend.as_map()?.get("name"));
    row.push(("SPEC_DECODING", if speculates { "mtp" } else { "none" }.into()));
    row.push(("KV_OFFLOADING", if backend.is_some() { "dram" } else { "none" }.into()));
    row.push(("KV_OFFLOAD_BACKEND", backend.map(|name| name.to_text()).unwrap_or_default()));
}

#[derive(Serialize)]
struct View {
    needs_conc: bool,
    declines: bool,
    common: String,
    offers: Vec<String>,
    before: Vec<String>,
    arms: Vec<Vec<String>>,
    after: Vec<String>,
}

/// Shell that defines `refuse`, picks exactly one choice or exits with status 2, and runs its arm.
pub(crate) fn render(choices: &[Choice], speller: &Speller) -> String {
    let running = || choices.iter().filter(|choice| choice.arm.is_ok());
    let mut common = running().next().map(|choice| choice.row.clone()).unwrap_or_default();
    common.retain(|pair| running().all(|choice| choice.row.contains(pair)));
    let pairs = |row: &mut dyn Iterator<Item = &(&str, Text)>| {
        row.map(|(name, value)| {
            format!(" {name}={}", if value.is_empty() { String::new() } else { speller.text(value) })
        })
        .collect::<String>()
    };

    let mut arms = IndexSet::<&Arm, RandomState>::default();
    let offers = choices.iter().map(|choice| {
        let range = choice.range.map_or("any any".into(), |(from, to)| format_compact!("{from} {to}"));
        let row = pairs(&mut choice.row.iter().filter(|pair| !common.contains(pair)));
        match &choice.arm {
            Ok(arm) => format!("offer {} {range}{row}", arms.insert_full(arm).0 + 1),
            Err(reason) => format!("decline {} {range}{row}", speller.text(reason)),
        }
    });
    let offers = offers.collect();
    let (before, arms, after) = factor(&arms.into_iter().collect::<Vec<_>>());
    let view = View {
        needs_conc: choices.iter().any(|choice| choice.range.is_some()),
        declines: choices.iter().any(|choice| choice.arm.is_err()),
        common: pairs(&mut common.iter()),
        offers,
        before,
        arms,
        after,
    };
    fill("dispatch", &view)
}

/// Says once what every arm says: the statements before the `case`, and the rows of each array after it.
fn factor(arms: &[&Arm]) -> (Vec<String>, Vec<Vec<String>>, Vec<String>) {
    let Some(first) = arms.first() else { return Default::default() };
    let is_common = |line: &Statement| arms.iter().all(|arm| arm.statements.contains(line));
    // A formula may read `dram`, so it has to wait for an arm that has an amount of its own.
    let shares_dram = arms.iter().flat_map(|arm| &arm.statements).all(|it| it.name != Statement::DRAM || is_common(it));
    let goes_first = |line: &Statement| is_common(line) && (shares_dram || !line.has_formula);
    let shared: Vec<&Statement> = first.statements.iter().filter(|line| goes_first(line)).collect();
    let before = shared.iter().map(|line| line.text.clone()).collect();
    let own_lines =
        |arm: &&Arm| arm.statements.iter().filter(|it| !shared.contains(it)).map(|it| it.text.clone()).collect();
    let mut own: Vec<Vec<String>> = arms.iter().map(own_lines).collect();
    let mut after = Vec::new();
    let names: IndexSet<&str> = arms.iter().flat_map(|arm| &arm.arrays).map(|(name, _)| *name).collect();
    for name in names {
        let rows: Vec<&[String]> = arms
            .iter()
            .map(|arm| arm.arrays.iter().find(|(known, _)| *known == name).map_or(&[][..], |(_, rows)| rows))
            .collect();
        // A command's first row is its program, which has to stay first.
        let can_share = name == "variables" || rows.iter().all(|other| other.first() == rows[0].first());
        let sets: Vec<HashSet<&String>> = rows.iter().skip(1).map(|rows| rows.iter().collect()).collect();
        let common: HashSet<&String> =
            rows[0].iter().filter(|row| can_share && sets.iter().all(|other| other.contains(row))).collect();
        let mut shared: Vec<String> = rows[0].iter().filter(|row| common.contains(row)).cloned().collect();
        let rest: Vec<Vec<String>> =
            rows.iter().map(|rows| rows.iter().filter(|row| !common.contains(row)).cloned().collect()).collect();
        if rest.iter().any(|rows| !rows.is_empty()) {
            let own_name = if shared.is_empty() { name.to_owned() } else { format!("band_{name}") };
            own.iter_mut().zip(rest).for_each(|(lines, rows)| lines.push(array(&own_name, &rows, "    ")));
            if shared.is_empty() {
                continue;
            }
            shared.push(format!("\"${{{own_name}[@]}}\""));
        }
        after.push(array(name, &shared, ""));
    }
    (before, if arms.len() == 1 { Vec::new() } else { own }, after)
}

fn array(name: &str, rows: &[String], indent: &str) -> String {
    match rows {
        [] | [_] => format!("{name}=({})", rows.concat()),
        _ => format!("{name}=(\n{}{indent})", rows.iter().map(|row| format!("{indent}  {row}\n")).collect::<String>()),
    }
}

/// Fills one of our templates. Everything in `view` is already quoted for the shell.
pub(super) fn fill(template: &str, view: &impl Serialize) -> String {
    static TEMPLATES: LazyLock<Tera> = LazyLock::new(|| {
        let mut tera = Tera::new();
        let templates = [
            ("dispatch", include_str!("templates/dispatch.sh.tera")),
            ("launch", include_str!("templates/launch.sh.tera")),
            ("harness", include_str!("inferencex/harness/script.sh.tera")),
        ];
        tera.add_raw_templates(templates).expect("the embedded templates parse");
        tera
    });
    let context = Context::from_serialize(view).expect("a view is a plain struct");
    TEMPLATES.render(template, &context).expect("the embedded templates fit their views")
}
