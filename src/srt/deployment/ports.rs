//! The ports that a recipe chooses, and those that srtctl takes for itself.

use std::ops::Range;

use super::{Field, key};
use crate::catalog::EngineKind;
use crate::engine::RoleKind;
use crate::srt::Deployment;

pub(crate) struct OwnPorts {
    pub(crate) ports: Range<i64>,
    /// Completes "srtctl uses it for".
    pub(crate) purpose: &'static str,
    /// The pinned branches of schema 1 number these ports differently.
    pub(crate) in_every_release: bool,
}

impl Deployment {
    /// The port of each exporter and sidecar that runs on the worker nodes.
    pub(crate) fn chosen_ports(&self) -> impl Iterator<Item = (i64, Field<'_>)> + Clone {
        // Schema 2 runs the tachometer unless it is switched off.
        let by_default = self.target.schema == crate::srt::Schema::V2;
        let groups: [(bool, &[super::Key]); 2] = [
            (
                self.get(key::TELEMETRY_ENABLED).is_true(),
                &[key::TELEMETRY_DCGM, key::TELEMETRY_NODE, key::TELEMETRY_CPU],
            ),
            (
                self.get(key::TACHOMETER_ENABLED).boolean().unwrap_or(by_default),
                &[key::TACHOMETER_DCGM, key::TACHOMETER_NODE, key::TACHOMETER_PROCESS],
            ),
        ];
        let exporters = groups.into_iter().filter(|(runs, _)| *runs).flat_map(|(_, exporters)| exporters);
        let ports = exporters.map(|exporter| self.get(*exporter).get(key::PORT)).chain([self.get(key::SIDECAR_PORT)]);
        ports.filter_map(|field| Some((field.integer()?, field)))
    }

    pub(crate) fn own_ports(&self) -> impl Iterator<Item = OwnPorts> {
        let on = |condition: bool, count: i64| if condition { count } else { 0 };
        let nodes_each = |role| self.gpus_per_worker(role).saturating_sub(1) / self.gpus_per_node().max(1) + 1;
        let processes = self.running_roles().map(|role| role.worker_count().saturating_mul(nodes_each(role)));
        let processes = processes.fold(0, i64::saturating_add);
        let (dynamo, since_58) = (self.frontend() == "dynamo", self.is_since(58) != Some(false));
        let (sglang, vllm) = (self.engine == Some(EngineKind::Sglang), self.engine == Some(EngineKind::Vllm));
        let behind_nginx = self.get(key::MULTIPLE_FRONTENDS).boolean() != Some(false) && processes > 1;
        let uses = [
            (8000, 1, "the public endpoint", true),
            (8180, on(behind_nginx, 1), "the frontends behind nginx", true),
            (2379, on(dynamo, 2), "etcd", true),
            (4222, on(dynamo, 1), "NATS", true),
            (8700, on(self.mooncake_master().is_some(), 3), "the Mooncake master", true),
            (5400, on(vllm, processes), "the NIXL side channels", false),
            (6100, on(!dynamo, 1), "the first worker's HTTP server", false),
            (7200, on(sglang && self.workers_of(RoleKind::Prefill) > 0, 1), "the prefill bootstrap", false),
            (7500, on(dynamo, processes), "Dynamo's system servers", false),
            (
                8300,
                on(sglang && self.running_roles().any(|role| nodes_each(role) > 1), 1),
                "SGLang's rendezvous",
                false,
            ),
            (17500, on(sglang && since_58, processes), "SGLang's NCCL rendezvous", false),
        ];
        uses.into_iter().map(|(first, count, purpose, in_every_release): (i64, _, _, _)| OwnPorts {
            ports: first..first.saturating_add(count),
            purpose,
            in_every_release,
        })
    }
}
