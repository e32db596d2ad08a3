//! The GPUs of a node, and what a site adds to them.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;

use super::FactField;
use super::FactKind::{Count, Counts, Text, Texts};
use crate::base::source::Span;
use crate::base::value::{Map, Node};

/// A node's facts under the names of [`Hardware::FIELDS`], laid out as a model's are.
#[derive(Clone, Debug)]
pub(crate) struct Hardware {
    /// srt-slurm's `gpu_type`: the catalog's name, or the declared one if there is no base.
    pub(crate) name: crate::base::value::Text,
    pub(crate) span: Span,
    pub(crate) built_in: Option<&'static Map>,
    /// `gpus-per-node`, `reserved-ports`, `dram-mib` and so on.
    pub(crate) stated: Map,
}

static GPUS: LazyLock<Vec<(String, Map)>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        gpus: IndexMap<String, serde_json::Value>,
    }
    let file: File = super::parse(include_str!("../../catalog/hardware.json"));
    file.gpus.into_iter().map(|(name, entry)| (name, super::facts(Hardware::FIELDS, &entry))).collect()
});

impl Hardware {
    pub(crate) const FIELDS: &[FactField] = &[
        FactField::new("gpus-per-node", Count, "The GPUs in one node"),
        FactField::new("memory", Count, "The memory of one GPU in bytes, such as `288 * gib`").from("memory_bytes"),
        FactField::new("usable-memory", Count, "The part of that memory that an engine sees, in bytes")
            .from("usable_memory_bytes"),
        FactField::new("vendor", Text, "The GPU's maker: nvidia or amd"),
        FactField::new("generation", Text, "The GPU's generation, such as hopper"),
        FactField::new("arch", Text, "The compile target, such as sm90 or gfx950"),
        FactField::new("cpu-arch", Text, "The host's architecture: x86_64 or aarch64"),
        FactField::new("scale-up-gpus", Count, "The GPUs that share one NVLink or XGMI domain")
            .from("scale_up_domain_gpus"),
        FactField::new("native-precisions", Texts, "The precisions that the GPU computes in"),
        FactField::new("emulated-precisions", Texts, "The precisions that load through fallback kernels"),
        FactField::new("reserved-ports", Counts, "The ports that the site's own services hold on every node"),
        FactField::new("dram-mib", Count, "The host memory that a job may use on one node, in MiB"),
        FactField::new("gpu-type", Text, "The `gpu_type` that is written; by default the name of the base"),
        FactField::new("aliases", Texts, "In the site file: the other names that `gpu_type` or a runner has for it"),
    ];

    pub(crate) fn built_in(name: &str) -> Option<&'static Map> {
        GPUS.iter().find(|(known, _)| known == name).map(|(_, facts)| facts)
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        GPUS.iter().map(|(name, _)| name.as_str())
    }

    /// The catalog's hardware for a `gpu_type`.
    pub(crate) fn recognize(text: &str, span: Span) -> Option<Hardware> {
        let text = text.replace('_', "-");
        let (name, facts) = GPUS.iter().find(|(name, _)| name.eq_ignore_ascii_case(&text))?;
        Some(Hardware { name: name.as_str().into(), span, built_in: Some(facts), stated: Map::default() })
    }

    /// The bytes of one GPU that an engine's memory fraction applies to.
    pub(crate) fn usable_memory(&self) -> Option<f64> {
        let of = |facts: &Map| facts.get("usable-memory").or_else(|| facts.get("memory")).map(|bytes| bytes.as_f64());
        // Less than a GiB was meant in another unit, which has its own finding.
        of(&self.stated).or_else(|| of(self.built_in?))?.filter(|bytes| *bytes >= f64::from(1 << 30))
    }

    pub(crate) fn is_amd(&self) -> bool {
        self.get("vendor").is_some_and(|vendor| vendor.as_str() == Some("amd"))
    }

    /// A fact as stated, else as the catalog has it.
    pub(crate) fn get(&self, field: &str) -> Option<&Node> {
        self.stated.get(field).or_else(|| self.built_in?.get(field))
    }
}
