//! The few engine flags that srtctl itself reads.
//!
//! srtctl knows each by one name, written with all dashes or all underscores. It knows none of the engine's aliases,
//! so these are not looked up by slot.

use crate::base::value::{Entry, Map};

#[inline]
fn stated<'a>(flags: &'a Map, spellings: [&str; 2]) -> Option<&'a Entry> {
    spellings.into_iter().filter_map(|key| flags.entry(key)).find(|entry| !entry.node.is_null())
}

/// The sizes from which srtctl lays out the processes of a data-parallel vLLM worker.
pub(crate) struct DataParallel<'a> {
    pub(crate) dp: &'a Entry,
    pub(crate) tp: Option<&'a Entry>,
    pub(crate) pp: Option<&'a Entry>,
    /// srtctl decides which processes are headless, and refuses the key with any value.
    pub(crate) headless: Option<&'a Entry>,
}

pub(crate) fn data_parallel(flags: &Map) -> Option<DataParallel<'_>> {
    Some(DataParallel {
        dp: stated(flags, ["data-parallel-size", "data_parallel_size"])?,
        tp: stated(flags, ["tensor-parallel-size", "tensor_parallel_size"]),
        pp: stated(flags, ["pipeline-parallel-size", "pipeline_parallel_size"]),
        headless: flags.entry("headless"),
    })
}

/// A flag that collides with the one that srtctl adds for `nsys` profiling.
pub(crate) fn profiler(flags: &Map) -> Option<&Entry> {
    flags.iter().find(|entry| entry.key.starts_with("profiler-config") || entry.key.starts_with("profiler_config"))
}

/// The kind of flag that chooses a role's KV transfer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    /// It names a library.
    Backend,
    /// It holds JSON, which names connectors.
    Connector,
    /// A section of a config file, which names a store for the cache. Every kind of role may have one.
    Store,
}

impl Transfer {
    /// What a role must state to send its KV cache through Mooncake.
    pub(crate) fn mooncake_requirement(self) -> &'static str {
        match self {
            Self::Backend => "set `disaggregation-transfer-backend` to `mooncake`",
            Self::Connector => "name a Mooncake connector in `kv-transfer-config`",
            Self::Store => "set `kv_connector_config.connector` to `mooncake-store`",
        }
    }

    /// The flag, and whether it chooses Mooncake.
    pub(crate) fn stated(self, flags: &Map) -> Option<(&Entry, bool)> {
        match self {
            Self::Backend => stated(flags, ["disaggregation-transfer-backend", "disaggregation_transfer_backend"])
                .map(|entry| (entry, entry.node.as_str() == Some("mooncake"))),
            Self::Connector => stated(flags, ["kv-transfer-config", "kv_transfer_config"])
                .map(|entry| (entry, entry.node.to_text().to_lowercase().contains("mooncake"))),
            Self::Store => {
                // A module overrules the connector's short name.
                let config = flags.get("kv_connector_config")?.as_map()?;
                let entry = stated(config, ["connector_module"; 2]).or_else(|| config.entry("connector"))?;
                let name = entry.node.as_str().unwrap_or_default();
                Some((entry, name == "mooncake-store" || name.ends_with(".connectors.mooncake_store")))
            }
        }
    }
}

/// Whether TensorRT-LLM's own server is told where to write its store's settings for its ranks.
pub(crate) fn has_store_folder(flags: &Map) -> bool {
    flags.get_at(&["kv_connector_config", "mooncake_store", "run_dir"]).is_some_and(|node| !node.is_null())
}

/// SGLang's port flags that beat the ones that srtctl adds. The second matters to prefill workers only.
pub(crate) fn sglang_ports(flags: &Map) -> [Option<&Entry>; 2] {
    [stated(flags, ["port"; 2]), stated(flags, ["disaggregation-bootstrap-port", "disaggregation_bootstrap_port"])]
}

/// A flag that asks for weights from anywhere but the GPU memory service, which failover needs.
pub(crate) fn foreign_load_format(flags: &Map) -> Option<&Entry> {
    stated(flags, ["load-format", "load_format"]).filter(|entry| entry.node.as_str() != Some("gms"))
}

pub(crate) fn grpc(flags: &Map) -> Option<&Entry> {
    flags.entry("grpc-mode").filter(|entry| entry.node.as_bool() == Some(true))
}
