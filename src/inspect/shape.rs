//! What `list` and `diff` keep of each job, since a large run cannot hold all its jobs.

use std::path::PathBuf;

use serde_json::json;

use super::text::abridged;
use crate::base::value::Text;
use crate::catalog::EngineKind;
use crate::engine::memory::Fit;
use crate::engine::{Layout, RoleKind, Speculative};
use crate::inferencex::master::{Block, Row, Scenario};
use crate::inferencex::{Tree, layout};
use crate::srt::deployment::key;
use crate::srt::{Job, Role};

pub(super) struct Shape {
    /// The YAML that holds it, or that `build` writes for it below the srt-slurm output folder. Empty if only a
    /// master describes the job.
    pub(super) file: PathBuf,
    pub(super) name: Option<Text>,
    pub(super) points: Vec<i64>,
    pub(super) engine: Option<EngineKind>,
    pub(super) model: Option<Text>,
    pub(super) hardware: Option<Text>,
    pub(super) roles: Vec<RoleShape>,
    pub(super) gpus: i64,
    pub(super) nodes: Option<i64>,
    /// A master's `spec-decoding`, where no flags tell more.
    pub(super) speculation_label: Option<Text>,
    pub(super) capacity: Option<i64>,
    /// An estimate of the requests that the decode or aggregated workers have room for.
    pub(super) fit: Option<i64>,
}

pub(super) struct RoleShape {
    pub(super) kind: RoleKind,
    /// Zero in a fragment that leaves the number, and with it `gpus`, to a row.
    pub(super) workers: i64,
    /// In each worker.
    pub(super) gpus: i64,
    /// Zero if it shares the prefill nodes.
    pub(super) nodes: Option<i64>,
    pub(super) layout: Option<Layout>,
    pub(super) speculation: Option<Speculative>,
    /// The requests that one worker runs at once, if the recipe states its cap.
    pub(super) capacity: Option<i64>,
    pub(super) memory: Fit,
}

impl Shape {
    pub(super) fn of(job: &Job, file: PathBuf, points: Vec<i64>) -> Self {
        Self {
            file,
            name: job.name().map(|name| name.to_text()),
            points,
            engine: job.engine,
            model: job.model_path().map(|path| path.to_text()),
            hardware: job.get(key::GPU_TYPE).text().map(Text::from),
            roles: job.used_roles().map(|role| RoleShape::of(job, role)).collect(),
            gpus: job.worker_gpus(),
            nodes: Some(job.worker_nodes()),
            speculation_label: None,
            capacity: job.capacity(),
            fit: job.requests_that_fit(),
        }
    }

    /// What a master's row says without its recipe.
    pub(super) fn of_master_row(row: Row, tree: &Tree, points: Vec<i64>) -> Self {
        let (entry, is_multinode) = (row.key.fields, row.key.is_multinode());
        let node_size = tree.gpus_per_node(row).map(|(gpus, _)| gpus);
        let node_size = node_size.or_else(|| layout::gpus_per_node(entry.text("runner")?));
        let role = |(kind, pool): (RoleKind, Option<Block>)| {
            let (pool, workers) = (pool?, pool?.number("num-worker").unwrap_or(1));
            let filled = |size: i64| (pool.gpus().saturating_mul(workers).max(1) - 1) / size + 1;
            let nodes = if is_multinode { node_size.map(filled) } else { Some(1) };
            let (gpus, layout) = (pool.gpus(), Some(pool.layout()));
            (workers > 0).then_some(RoleShape {
                kind,
                workers,
                gpus,
                nodes,
                layout,
                speculation: None,
                capacity: None,
                memory: Fit::default(),
            })
        };
        let block = |name| row.fields.block(name);
        let pools = match block("worker").or((!is_multinode).then_some(row.fields)) {
            Some(only) => vec![(RoleKind::Agg, Some(only))],
            // An aggregated row of 1.x states its workers as prefill workers.
            None if block("decode").and_then(|pool| pool.number("num-worker")) == Some(0) => {
                vec![(RoleKind::Agg, block("prefill"))]
            }
            None => vec![(RoleKind::Prefill, block("prefill")), (RoleKind::Decode, block("decode"))],
        };
        let roles: Vec<RoleShape> = pools.into_iter().filter_map(role).collect();
        let gpus = roles.iter().map(|role| role.gpus.saturating_mul(role.workers)).fold(0, i64::saturating_add);
        Self {
            file: PathBuf::new(),
            name: None,
            points,
            engine: EngineKind::named(row.key.engine_name()),
            model: entry.text("model").map(Text::from),
            hardware: entry.text("runner").map(|label| layout::gpu(layout::fleet(label)).into()),
            gpus,
            nodes: roles.iter().try_fold(0, |sum: i64, role| Some(sum.saturating_add(role.nodes?))),
            roles: if row.scenario == Scenario::Video { Vec::new() } else { roles },
            speculation_label: row.fields.text("spec-decoding").filter(|_| row.speculates()).map(Text::from),
            capacity: None,
            fit: None,
        }
    }

    /// `agg`, `agg2` or `1p3d`.
    pub(super) fn topology(&self) -> String {
        let part = |role: &RoleShape| match (role.kind, role.workers) {
            (RoleKind::Prefill, 0) => "?p".to_owned(),
            (RoleKind::Decode, 0) => "?d".to_owned(),
            (RoleKind::Agg, 0 | 1) => "agg".to_owned(),
            (RoleKind::Agg, workers) => format!("agg{workers}"),
            (RoleKind::Prefill, workers) => format!("{workers}p"),
            (RoleKind::Decode, workers) => format!("{workers}d"),
        };
        self.roles.iter().map(part).collect()
    }

    /// One layout if the roles agree, else prefill's and then decode's.
    pub(super) fn parallel(&self) -> String {
        let mut layouts: Vec<String> = self.roles.iter().filter_map(RoleShape::parallel).collect();
        layouts.dedup();
        layouts.join(" / ")
    }

    pub(super) fn speculative(&self) -> Option<String> {
        let of_flags = self.roles.iter().find(|role| role.kind != RoleKind::Prefill).and_then(RoleShape::speculative);
        of_flags.or_else(|| self.speculation_label.as_deref().map(str::to_owned))
    }

    /// "2p3d, 40 GPUs, conc 32 64 128"
    pub(super) fn summary(&self) -> String {
        let points = (!self.points.is_empty()).then(|| format!("conc {}", abridged(&self.points, 12, " ")));
        [self.size()].into_iter().chain(points).collect::<Vec<_>>().join(", ")
    }

    /// "2p3d, tp8, 40 GPUs"
    pub(super) fn size(&self) -> String {
        let parts = [self.topology(), self.parallel(), crate::base::wording::counted(self.gpus, "GPU")];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn yaml(&self) -> Option<String> {
        (!self.file.as_os_str().is_empty()).then(|| crate::emit::portable(&self.file))
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        let roles: serde_json::Map<_, _> =
            self.roles.iter().map(|role| (role.kind.name().to_owned(), role.to_json())).collect();
        json!({
            "name": self.name,
            "yaml": self.yaml(),
            "concurrencies": self.points,
            "engine": self.engine.map(EngineKind::name),
            "model": self.model,
            "hardware": self.hardware,
            "topology": self.topology(),
            "gpus": self.gpus,
            "nodes": self.nodes,
            "capacity": self.capacity,
            "roles": roles,
        })
    }
}

impl RoleShape {
    pub(super) fn of(job: &Job, role: &Role) -> Self {
        let worker = job.worker(role.kind);
        Self {
            kind: role.kind,
            workers: role.worker_count(),
            gpus: job.gpus_per_worker(role),
            nodes: role.node_count(),
            layout: worker.map(|worker| worker.layout),
            speculation: worker.and_then(|worker| worker.speculation.clone()),
            capacity: worker.and_then(|worker| worker.capacity()),
            memory: worker.map(|worker| Fit::of(worker, job.lengths())).unwrap_or_default(),
        }
    }

    pub(super) fn parallel(&self) -> Option<String> {
        self.layout.map(parallel_name)
    }

    pub(super) fn speculative(&self) -> Option<String> {
        self.speculation.as_ref().map(|it| format!("{}({})", it.method.name(), it.tokens))
    }

    pub(super) fn to_json(&self) -> serde_json::Value {
        let parallel = self.layout.map(|Layout { tp, ep, dp, pp, dcp, pcp, dp_attention, .. }| {
            json!({"tp": tp, "ep": ep, "dp": dp, "pp": pp, "dcp": dcp, "pcp": pcp, "dp_attention": dp_attention})
        });
        let speculative = self
            .speculation
            .as_ref()
            .map(|it| json!({"method": it.method.name(), "tokens": it.tokens, "draft": it.draft}));
        json!({
            "workers": (self.workers > 0).then_some(self.workers),
            "gpus_per_worker": (self.workers > 0).then_some(self.gpus),
            "nodes": self.nodes,
            "capacity_per_worker": self.capacity,
            "parallel": parallel,
            "speculative": speculative,
            "memory": self.memory.to_json(),
        })
    }
}

/// `tp8`, `tep8` or `dep8`, then whatever that does not say, as in `tp4+dpa`.
pub(crate) fn parallel_name(layout: Layout) -> String {
    let Layout { tp, ep, dp, pp, dcp, pcp, dp_attention, .. } = layout;
    let all_experts = ep == tp && tp > 1;
    let mut text = match (all_experts, dp_attention) {
        (true, true) => format!("dep{tp}"),
        (true, false) => format!("tep{tp}"),
        (false, true) => format!("tp{tp}+dpa"),
        (false, false) => format!("tp{tp}"),
    };
    let dp = if dp_attention && dp == tp { 1 } else { dp };
    let sizes = [("ep", if all_experts { 1 } else { ep }), ("dp", dp), ("pp", pp), ("dcp", dcp), ("pcp", pcp)];
    text.extend(sizes.into_iter().filter(|(_, size)| *size > 1).map(|(name, size)| format!("+{name}{size}")));
    text
}
