//! A row that describes another deployment than its recipe starts.

use std::fmt::Display;

use super::Pair;
use super::examples::{MULTI_NODE_MASTER, RECIPE};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::catalog::{EngineKind, Hardware};
use crate::engine::{self, RoleKind};
use crate::inferencex::Tree;
use crate::inferencex::master::Block;
use crate::inferencex::references::Kind;
use crate::inferencex::selection::{Drafting, drafting, engine_name};
use crate::rules::Rule;
use crate::srt::Role;
use crate::srt::deployment::{integer, key};

pub(super) const RULE: Rule = Rule {
    id: RuleId::MasterRecipeMismatch,
    checks: &[],
    summary: "a master row that describes another deployment than its recipe starts",
    why: "The recipe decides what runs, and the row decides how the result is labelled and by how many GPUs it is \
          divided. They are compared on worker counts, parallel sizes, nodes, GPUs, sequence lengths, engine, \
          speculation, KV transfer and offloading, the router, the release of Dynamo, and `disagg`. \
          `num-nodes` counts dedicated nodes and those of services too. \
          For vLLM, `tp` may be the tensor-parallel size or its product with the data-parallel \
          size, and data-parallel ranks may be counted as workers. These are warnings, since the job does run. A \
          recipe in the other generation's schema is an error.",
    bad: &[multi_node_master!("v0.5.12", "[4, 8]", "2"), RECIPE],
    good: &[MULTI_NODE_MASTER],
};

pub(super) fn check(pair: Pair, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let generation = tree.generation;
    let Pair { row, reference, job } = pair;
    if job.target.schema != generation {
        let [recipe, tree] = [job.target.schema, generation].map(|schema| schema as u8 + 1);
        let message = format!("the recipe is in schema {recipe}, which this tree's srt-slurm {tree}.x cannot load");
        let diagnostic = RULE.id.error(reference.span, message).related(job.span, "the recipe is here");
        diagnostics.push(diagnostic.help(format!("`recipec import` and `build --srt-slurm {tree}` convert it")));
    }
    let mut comparison = Comparison { pair, diagnostics };
    comparison.node(tree);
    // A single-node row was matched to its variant by all of the following.
    if reference.kind != Kind::Recipe || !row.key.is_multinode() {
        return;
    }
    for (name, stated) in [("isl", job.isl()), ("osl", job.osl())] {
        if let (Some(master), Some(node)) = (row.workload.number(name), stated)
            && let Some(recipe) = integer(node).filter(|recipe| *recipe != master)
        {
            comparison.differs(row.workload, name, master, recipe, node.span);
        }
    }
    comparison.pools();
    comparison.labels();
    super::master_labels::check(pair, diagnostics);
}

struct Comparison<'a> {
    pair: Pair<'a>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl Comparison<'_> {
    fn differs(&mut self, block: Block, name: &str, master: impl Display, recipe: impl Display, in_recipe: Span) {
        let message = format!("the master has `{name}: {master}`, but the recipe gives {recipe}");
        self.report(
            block.span_of(name),
            name,
            message,
            in_recipe,
            format!("write `{name}: {recipe}`, or change the recipe"),
        );
    }

    fn report(&mut self, span: Span, subject: &str, message: String, in_recipe: Span, help: String) {
        let diagnostic = RULE.id.warning(span, message).subject(subject).help(help);
        let diagnostic = diagnostic.related(self.pair.reference.span, "the row names its recipe here");
        self.diagnostics.push(diagnostic.related(in_recipe, "the recipe says so here"));
    }

    fn node(&mut self, tree: &Tree) {
        let Pair { row, job, .. } = self.pair;
        let (stated, runner) = (job.get(key::GPU_TYPE), row.key.fields.span_of("runner"));
        let named = stated.text().and_then(|name| Hardware::recognize(name, stated.span));
        if let Some((named, real)) = named.zip(row.hardware()).filter(|(named, real)| named.name != real.name) {
            let message = format!("the runner has {} GPUs, but the recipe is for {}", real.name, named.name);
            return self.report(runner, "runner", message, stated.span, "name the same GPU in both".into());
        }
        let size = job.get(key::GPUS_PER_NODE);
        if let (Some(recipe), Some((real, _))) = (size.integer(), tree.gpus_per_node(row))
            && recipe > real
        {
            let message = format!("the runner's nodes have {real} GPUs, but the recipe counts on {recipe}");
            self.report(runner, "gpus-per-node", message, size.span, format!("set {size} to {real}"));
        }
    }

    fn role(&self, kind: RoleKind) -> Option<Role> {
        self.pair.job.role(kind).filter(|role| role.worker_count() > 0).cloned()
    }

    fn pools(&mut self) {
        let (fields, aggregated) = (self.pair.row.fields, self.role(RoleKind::Agg));
        if let (Some(worker), Some(role)) = (fields.block("worker"), &aggregated) {
            self.pool(worker, role);
            let total = self.pair.job.total_nodes();
            if let (Some(master), Some(stated)) = (fields.number("num-nodes"), &role.nodes)
                && master != total
            {
                self.differs(fields, "num-nodes", master, total, stated.node.span);
            }
        }
        let (Some(prefill), Some(decode)) = (fields.block("prefill"), fields.block("decode")) else { return };
        let Some(role) = aggregated else {
            for (pool, kind) in [(prefill, RoleKind::Prefill), (decode, RoleKind::Decode)] {
                self.role(kind).into_iter().for_each(|role| self.pool(pool, &role));
            }
            return;
        };
        self.pool(prefill, &role);
        if let Some(workers @ 1..) = decode.number("num-worker") {
            let message = format!("the recipe is aggregated, but the master counts {workers} more for decode");
            let help = "write `num-worker: 0`, or the GPUs are counted twice".into();
            self.report(decode.span_of("num-worker"), "num-worker", message, workers_span(&role), help);
        }
    }

    fn pool(&mut self, pool: Block, role: &Role) {
        if let (Some(master), Some(stated)) = (pool.number("gpus-per-worker"), &role.gpus)
            && let Some(recipe) = integer(&stated.node).filter(|recipe| *recipe != master)
        {
            self.differs(pool, "gpus-per-worker", master, recipe, stated.node.span);
        }
        let Some(kind) = EngineKind::named(engine_name(self.pair.job, role)) else {
            if let Some(workers) = pool.number("num-worker").filter(|workers| *workers != role.worker_count()) {
                self.differs(pool, "num-worker", workers, role.worker_count(), workers_span(role));
            }
            return;
        };
        // A pool with `dwdp-size` states its sizes as 1, whatever the flags are.
        if kind == EngineKind::Mocker || pool.number("dwdp-size").is_some_and(|size| size > 1) {
            return;
        }
        let (master, recipe) = (pool.layout(), engine::of(kind).layout(&self.pair.job.engine_flags(role)));
        let has_plain_tp =
            kind == EngineKind::Vllm && recipe.dp > 1 && master.tp.saturating_mul(recipe.dp) == recipe.tp;
        let counts_ranks = |workers| has_plain_tp && workers == role.worker_count().saturating_mul(recipe.dp);
        if let Some(workers) =
            pool.number("num-worker").filter(|workers| *workers != role.worker_count() && !counts_ranks(*workers))
        {
            self.differs(pool, "num-worker", workers, role.worker_count(), workers_span(role));
        }
        let flags = role.flags.iter().next().map_or(role.span, |first| first.key_span);
        let width = |layout: engine::Layout| layout.tp.saturating_mul(layout.pcp);
        if master.tp != recipe.tp && width(master) != width(recipe) && !has_plain_tp {
            self.differs(pool, "tp", master.tp, recipe.tp, flags);
        }
        for (name, master, recipe) in
            [("ep", master.ep, recipe.ep), ("pp", master.pp, recipe.pp), ("dcp-size", master.dcp, recipe.dcp)]
        {
            if master != recipe && name == "dcp-size" && pool.get(name).is_none() {
                // A key that forgets it does so in every row, so this is said once, at the key.
                let message = "the key's results are filed without the context parallelism that its recipe has".into();
                let help = "add the recipe's `dcp-size` to each pool that lacks it".into();
                self.report(self.pair.row.key.fields.span, name, message, flags, help);
            } else if master != recipe {
                self.differs(pool, name, master, recipe, flags);
            }
        }
        if master.dp_attention != recipe.dp_attention {
            self.differs(pool, "dp-attn", master.dp_attention, recipe.dp_attention, flags);
        }
    }

    /// `generating` is the decode or aggregated role, whose drafts are the ones that count.
    fn speculation(&mut self, generating: &Role) {
        let Pair { row, job, .. } = self.pair;
        let recipe = match drafting(job, generating) {
            Drafting::Off if row.speculates() => "none",
            Drafting::Method(_) if !row.speculates() => "mtp",
            _ => return,
        };
        let master = row.fields.text("spec-decoding").unwrap_or("none");
        self.differs(row.fields, "spec-decoding", master, recipe, generating.span);
    }

    fn labels(&mut self) {
        let Pair { row, job, .. } = self.pair;
        let key = row.key.fields;
        let (is_split, first) = match (self.role(RoleKind::Agg), self.role(RoleKind::Decode)) {
            (Some(role), _) => (false, role),
            (None, Some(role)) => (true, role),
            (None, None) => return,
        };
        if key.is_on("disagg") != is_split {
            let (label, shape) = if is_split {
                ("aggregated", "has prefill and decode workers")
            } else {
                ("disaggregated", "is aggregated")
            };
            let message = format!("the key's results are filed as {label}, but this row's recipe {shape}");
            let diagnostic = RULE.id.warning(self.pair.reference.span, message).subject("disagg");
            let diagnostic = diagnostic.related(key.span_of("disagg"), "`disagg` is set for the whole key");
            self.diagnostics.push(
                diagnostic
                    .related(workers_span(&first), "the recipe says so here")
                    .help("move the row to a key of its own"),
            );
        }
        self.speculation(&first);
        let Some(kind) = job.engine else { return };
        if EngineKind::named(row.key.engine_name()).is_some_and(|named| named != kind) {
            let message =
                format!("the master has `framework: {}`, but the recipe runs {}", row.key.framework(), kind.name());
            self.report(key.span_of("framework"), "framework", message, job.span, "name the recipe's engine".into());
        }
        let block = if row.fields.get("kv-p2p-transfer").is_some() { row.fields } else { key };
        if let (Some(master), Some(stated)) =
            (block.text("kv-p2p-transfer"), engine::inferencex::transfer(kind, &first.flags))
            && let Some(recipe) = stated.as_str().filter(|recipe| is_split && !recipe.eq_ignore_ascii_case(master))
        {
            self.differs(block, "kv-p2p-transfer", master, recipe, stated.span);
        }
    }
}

fn workers_span(role: &Role) -> Span {
    role.workers.as_ref().map_or(role.span, |entry| entry.node.span)
}
