//! What srtctl does for each engine.

use super::Common;
use crate::catalog::EngineKind;
use crate::engine::launcher::Transfer;

pub(crate) struct Backend {
    /// The section of `backend` that holds its flags in schema 1. `None` if only schema 2 has the engine.
    pub(crate) config: Option<&'static str>,
    /// For each schema, the frontend that serves one worker without Dynamo, by its name in schema 2.
    pub(crate) own_frontend: [Option<&'static str>; 2],
    /// The values of its variables go through Python's formatter.
    pub(crate) formats_variables: bool,
    pub(crate) takes_extra_args: bool,
    pub(crate) takes_kv_events: bool,
    pub(crate) takes_sidecar: bool,
    pub(crate) takes_het_jobs: bool,
    pub(crate) takes_torch_profiler: bool,
    /// Under `nsys`, srtctl configures the engine's own profiler.
    pub(crate) sets_profiler: bool,
    /// srtctl reads the parallel sizes to lay out the processes of a data-parallel worker.
    pub(crate) lays_out_ranks: bool,
    /// The flag in which srtctl looks for a use of its Mooncake master.
    pub(crate) transfer: Option<Transfer>,
}

/// What holds unless an engine's row says otherwise, and for an engine that recipec has no facts about.
const USUAL: Backend = Backend {
    config: None,
    own_frontend: [None; 2],
    formats_variables: true,
    takes_extra_args: false,
    takes_kv_events: false,
    takes_sidecar: false,
    takes_het_jobs: false,
    takes_torch_profiler: true,
    sets_profiler: false,
    lays_out_ranks: false,
    transfer: None,
};

impl Backend {
    pub(crate) fn of(engine: Option<EngineKind>) -> &'static Backend {
        match engine {
            Some(EngineKind::Sglang) => &Backend {
                config: Some("sglang_config"),
                own_frontend: [Some("sglang-router"), Some("sglang")],
                takes_kv_events: true,
                takes_sidecar: true,
                takes_het_jobs: true,
                transfer: Some(Transfer::Backend),
                ..USUAL
            },
            Some(EngineKind::Vllm) => &Backend {
                config: Some("vllm_config"),
                own_frontend: [Some("vllm"); 2],
                takes_kv_events: true,
                takes_sidecar: true,
                sets_profiler: true,
                lays_out_ranks: true,
                transfer: Some(Transfer::Connector),
                ..USUAL
            },
            Some(EngineKind::Trtllm) => &Backend {
                config: Some("trtllm_config"),
                own_frontend: [Some("trtllm_serve"); 2],
                formats_variables: false,
                takes_extra_args: true,
                takes_sidecar: true,
                takes_torch_profiler: false,
                ..USUAL
            },
            Some(EngineKind::Mocker) => &Backend { config: Some("mocker_config"), ..USUAL },
            None => &USUAL,
        }
    }
}

impl Common {
    pub(crate) fn backend(&self) -> &'static Backend {
        Backend::of(self.engine)
    }
}
