//! How the launcher of a 2.x tree picks the variant for a single-node point.

use super::fragment::client_variable;
use super::master::{Row, Scenario};
use super::other_engines;
use super::tree::Tree;
use crate::base::source::Span;
use crate::catalog::EngineKind;
use crate::engine::{self, RoleKind};
use crate::srt::deployment::{integer, key};
use crate::srt::{Deployment, Role};

/// The methods of speculation that the launcher takes on one node.
const METHODS: [&str; 6] = ["mtp", "nextn", "eagle", "eagle3", "dspark", "dflash"];

/// The flags that the launcher compares with a row's `dcp-size`. With any other engine that size must be 1.
const DCP_FLAGS: [(&str, &[&str]); 3] = [
    ("sglang", &["dcp-size", "decode-context-parallel-size"]),
    ("vllm", &["decode-context-parallel-size"]),
    ("atom", &["decode-context-parallel-size"]),
];

/// Why a variant is not the one for a point, with the line that shows it.
pub(crate) struct Objection {
    pub(crate) span: Span,
    pub(crate) why: String,
}

fn object(span: Span, why: impl Into<String>) -> Option<Objection> {
    Some(Objection { span, why: why.into() })
}

/// The engine of a role as srt-slurm names it, whether or not recipec has facts about it.
pub(crate) fn engine_name<'a>(job: &'a Deployment, role: &Role) -> &'a str {
    let own = job.get_in_role(role.kind, key::ROLE_ENGINE);
    let of_job = || job.get(key::ENGINE_TYPE).text().or(job.get(key::ENGINE).text());
    let known = || job.engine.map(EngineKind::name);
    own.text().or(own.get(key::TYPE).text()).or_else(known).or_else(of_job).unwrap_or("sglang")
}

/// How a role speculates, as far as its engine's flags are known.
#[derive(PartialEq)]
pub(crate) enum Drafting {
    Unknown,
    Off,
    Method(String),
}

pub(crate) fn drafting(job: &Deployment, role: &Role) -> Drafting {
    let name = engine_name(job, role);
    let method = match (EngineKind::named(name), other_engines::named(name)) {
        (Some(kind), _) => engine::of(kind).speculation(&role.flags, &role.env).map(|it| it.method.name().to_owned()),
        (None, Some(other)) => other.method(&role.flags),
        (None, None) => return Drafting::Unknown,
    };
    method.map_or(Drafting::Off, Drafting::Method)
}

impl Tree {
    /// Tests a variant against one concurrency of a single-node row.
    pub(crate) fn objection(&self, variant: &Deployment, row: Row, conc: i64) -> Option<Objection> {
        if row.scenario == Scenario::Video {
            return None;
        }
        if let Some(objection) = objection(variant, row, conc) {
            return Some(objection);
        }
        let benchmark = variant.get(key::BENCHMARK_TYPE);
        if benchmark.text().is_some_and(|kind| kind != "custom") {
            return object(benchmark.span, "its benchmark is not `custom`");
        }
        let stated = client_variable(variant, "TOTAL_CPU_DRAM_GB")?;
        let budget = self.dram_budget(row).filter(|budget| integer(stated) != Some(*budget))?;
        object(stated.span, format!("it is for TOTAL_CPU_DRAM_GB {}, and the row gets {budget}", stated.to_text()))
    }
}

/// The part of [`Tree::objection`] that needs only the row.
pub(crate) fn objection(variant: &Deployment, row: Row, conc: i64) -> Option<Objection> {
    if let Some(stated) = client_variable(variant, "CONC").filter(|stated| integer(stated) != Some(conc)) {
        return object(stated.span, format!("it is for CONC {}", stated.to_text()));
    }
    let offloading = row.fields.text("kv-offloading").unwrap_or("none");
    if let Some(stated) = client_variable(variant, "KV_OFFLOADING").filter(|it| it.as_str() != Some(offloading)) {
        return object(stated.span, format!("it is for KV_OFFLOADING {}", stated.to_text()));
    }
    // The row gives the counts that a fragment leaves out.
    let is_one_server =
        |role: &Role| role.node_count() == Some(1) && (role.workers.is_none() || role.worker_count() == 1);
    let role = match variant.roles.as_slice() {
        [role] if role.kind == RoleKind::Agg && is_one_server(role) => role,
        _ => return object(variant.span, "it is not one aggregated worker on one node"),
    };
    if let Some(gpus) = role.gpus.as_ref().filter(|gpus| gpus.node.as_int() != Some(row.fields.gpus())) {
        return object(gpus.node.span, format!("its `gpus` is not {}", row.fields.gpus()));
    }
    let name = engine_name(variant, role);
    if row.key.engine_name() != name {
        return object(variant.get(key::ENGINE).span, format!("it runs {name}"));
    }
    match drafting(variant, role) {
        Drafting::Off if row.speculates() => object(role.span, "it does not speculate"),
        Drafting::Method(_) if !row.speculates() => object(role.span, "it speculates"),
        Drafting::Method(method) if !METHODS.contains(&method.as_str()) => {
            object(role.span, format!("it drafts with {method}, and the launcher takes only {}", METHODS.join(", ")))
        }
        _ => sizes_objection(name, role, row),
    }
}

fn sizes_objection(engine: &str, role: &Role, row: Row) -> Option<Objection> {
    let layout = row.fields.layout();
    if layout.pp > 1 || layout.pcp > 1 {
        return object(role.span, "the launcher takes no row with `pp` or `pcp-size` above 1");
    }
    let spellings = DCP_FLAGS.iter().find(|(name, _)| *name == engine).map_or(&[][..], |(_, spellings)| spellings);
    match (spellings.iter().find_map(|spelling| role.flags.entry(spelling)), spellings.first()) {
        (Some(stated), _) if integer(&stated.node) != Some(layout.dcp) => {
            return object(stated.node.span, format!("its `{}` is not {}", stated.key, layout.dcp));
        }
        (None, Some(flag)) if layout.dcp > 1 => {
            return object(role.span, format!("it does not state `{flag}: {}`", layout.dcp));
        }
        (None, None) if layout.dcp > 1 => {
            return object(role.span, format!("the launcher takes no `dcp-size` above 1 for {engine}"));
        }
        _ => {}
    }
    let (span, why) = match EngineKind::named(engine) {
        Some(kind) => engine::inferencex::disagreement(kind, &role.flags, layout)?,
        None => other_engines::named(engine)?.disagreement(&role.flags, layout)?,
    };
    object(span.unwrap_or(role.span), why)
}
