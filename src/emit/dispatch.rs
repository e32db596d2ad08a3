//! The part of a script that picks one segment by `CONC` and the master row. Launch and harness scripts share it.

use std::sync::LazyLock;

use compact_str::{ToCompactString, format_compact};
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::Serialize;
use tera::{Context, Tera};

use super::server;
use super::shell::quote;
use crate::base::value::Text;
use crate::engine::{self, Layout, RoleKind};
use crate::expr::Workload;
use crate::language::matrix::{Band, Job, Outcome, Segment};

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
    /// Whole statements, already quoted. They run in order, before the arrays are filled.
    pub(crate) statements: Vec<String>,
    /// Arrays by name. Each row is one or more quoted words, and stands on a line of its own.
    pub(crate) arrays: Vec<(&'static str, Vec<String>)>,
}

impl Choice {
    /// `arm` is called for a segment that runs.
    pub(crate) fn new(band: &Band, segment: &Segment, arm: impl FnOnce(&Job, &[crate::expr::Test]) -> Arm) -> Self {
        let mut row: Row = band.name().map(|name| ("BAND", name.into())).into_iter().collect();
        row.extend(band.workload.into_iter().flat_map(|workload| {
            let (isl, osl) = if let Workload::Fixed { isl, osl } = workload { (isl, osl) } else { (0, 0) };
            [("ISL", isl.to_compact_string()), ("OSL", osl.to_compact_string())]
        }));
        let arm = match &segment.outcome {
            Outcome::Refuse(reason) => Err(reason.clone()),
            Outcome::Run { job, dram_tests } => {
                row.extend(master_row(job));
                Ok(arm(job, dram_tests))
            }
        };
        Self { range: segment.range, row, arm }
    }
}

/// The variables that InferenceX would set for this job, so that a result is never filed under another layout.
fn master_row(job: &Job) -> Row {
    let deployment = &job.deployment;
    let Some(engine) = deployment.engine.map(engine::of) else { return Row::new() };
    let mut row = Row::new();
    let mut sizes = |names: [&'static str; 6], layout: Layout| {
        let [tp, ep, pp, dcp, pcp] =
            [layout.tp, layout.ep, layout.pp, layout.dcp, layout.pcp].map(|size| size.to_compact_string());
        row.extend(names.into_iter().zip([tp, ep, layout.dp_attention.to_compact_string(), pp, dcp, pcp]));
    };
    let is_one_server = job.is_one_server();
    for role in &deployment.roles {
        let layout = engine.layout(&role.flags);
        if role.kind == RoleKind::Agg {
            sizes(["TP", "EP_SIZE", "DP_ATTENTION", "PP_SIZE", "DCP_SIZE", "PCP_SIZE"], layout);
        }
        if role.kind == RoleKind::Decode {
            sizes(
                ["DECODE_TP", "DECODE_EP", "DECODE_DP_ATTN", "DECODE_PP_SIZE", "DECODE_DCP_SIZE", "DECODE_PCP_SIZE"],
                layout,
            );
        } else if !is_one_server {
            sizes(
                [
                    "PREFILL_TP",
                    "PREFILL_EP",
                    "PREFILL_DP_ATTN",
                    "PREFILL_PP_SIZE",
                    "PREFILL_DCP_SIZE",
                    "PREFILL_PCP_SIZE",
                ],
                layout,
            );
        }
    }
    let workers = |kind| deployment.role(kind).map_or(0, |role| role.worker_count());
    if is_one_server {
        row.extend(
            deployment.roles.iter().map(|role| ("GPU_COUNT", engine.layout(&role.flags).gpus.to_compact_string())),
        );
    } else {
        // A master states aggregated workers in its prefill block.
        row.push(("PREFILL_NUM_WORKERS", (workers(RoleKind::Prefill) + workers(RoleKind::Agg)).to_compact_string()));
        row.push(("DECODE_NUM_WORKERS", workers(RoleKind::Decode).to_compact_string()));
    }
    let speculates = deployment.roles.iter().any(|role| engine.speculation(&role.flags, &role.env).is_some());
    let backend =
        job.extras.inferencex.as_ref().and_then(|settings| settings.as_map()?.get_at(&["kv-offload-backend", "name"]));
    row.push(("SPEC_DECODING", if speculates { "mtp" } else { "none" }.into()));
    row.push(("KV_OFFLOADING", if backend.is_some() { "dram" } else { "none" }.into()));
    row.push(("KV_OFFLOAD_BACKEND", backend.map(|name| name.to_text()).unwrap_or_default()));
    row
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
pub(crate) fn render(choices: &[Choice]) -> String {
    let running = || choices.iter().filter(|choice| choice.arm.is_ok());
    let mut common = running().next().map(|choice| choice.row.clone()).unwrap_or_default();
    common.retain(|pair| running().all(|choice| choice.row.contains(pair)));
    let pairs = |row: &mut dyn Iterator<Item = &(&str, Text)>| {
        row.map(|(name, value)| format!(" {name}={}", if value.is_empty() { String::new() } else { quote(value) }))
            .collect::<String>()
    };

    let mut arms = IndexSet::<&Arm, RandomState>::default();
    let offers = choices.iter().map(|choice| {
        let range = choice.range.map_or("any any".into(), |(from, to)| format_compact!("{from} {to}"));
        let row = pairs(&mut choice.row.iter().filter(|pair| !common.contains(pair)));
        match &choice.arm {
            Ok(arm) => format!("offer {} {range}{row}", arms.insert_full(arm).0 + 1),
            Err(reason) => format!("decline {} {range}{row}", quote(reason)),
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
    let is_common = |line: &&String| arms.iter().all(|arm| arm.statements.contains(line));
    // A formula may read `dram`, so it has to wait for an arm that has an amount of its own.
    let mut statements = arms.iter().flat_map(|arm| &arm.statements);
    let shares_dram = statements.all(|line| !line.starts_with(server::SETS_DRAM) || is_common(&line));
    let can_go_first = |line: &&String| is_common(line) && (shares_dram || !line.contains("$(("));
    let before: Vec<String> = first.statements.iter().filter(can_go_first).cloned().collect();
    let mut own: Vec<Vec<String>> =
        arms.iter().map(|arm| arm.statements.iter().filter(|line| !before.contains(line)).cloned().collect()).collect();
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
        ];
        tera.add_raw_templates(templates).expect("the embedded templates parse");
        tera
    });
    let context = Context::from_serialize(view).expect("a view is a plain struct");
    TEMPLATES.render(template, &context).expect("the embedded templates fit their views")
}
