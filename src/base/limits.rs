//! The limits that make every run end. Each is far above the largest real use; `docs/limits.md` lists them.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;

const MIB: usize = 1024 * 1024;

pub(crate) const FILE_BYTES: Limit = Limit::new("file size", 16 * MIB, "bytes");
pub(crate) const SOURCE_TOKENS: Limit =
    Limit::new("source size", 500_000, "words, symbols and line breaks in one file");
pub(crate) const PARSE_STEPS: Limit = Limit::new("parsing", 50_000_000, "steps for one file");
pub(crate) const NESTING: Limit = Limit::new("nesting", 64, "levels");
pub(crate) const PARENT_CHAIN: Limit = Limit::new("parent chain", 64, "levels");
pub(crate) const IMPORT_CHAIN: Limit = Limit::new("import chain", 64, "files");
pub(crate) const EXPRESSION_DEPTH: Limit = Limit::new("expression depth", 256, "levels");
pub(crate) const READ_CHAIN: Limit = Limit::new("read chain", 256, "reads");
pub(crate) const YAML_NODES: Limit = Limit::new("YAML size", 1_000_000, "nodes, with aliases expanded");
pub(crate) const YAML_TEXT: Limit = Limit::new("YAML text", 16 * MIB, "bytes, with aliases expanded");
pub(crate) const VALUE_ITEMS: Limit = Limit::new("value size", 65_536, "items");
pub(crate) const VALUE_BYTES: Limit = Limit::new("value text", MIB, "bytes");
pub(crate) const COMPUTED_BYTES: Limit =
    Limit::new("computed values", 128 * MIB, "bytes for one deployment, or for all constants");
pub(crate) const LOOP_TURNS: Limit = Limit::new("loop", 1_000_000, "turns in one run");
pub(crate) const DEPLOYMENTS: Limit = Limit::new("deployment", 100_000, "deployments in one run");
pub(crate) const OUTPUT_BYTES: Limit = Limit::new("output size", 512 * MIB, "bytes in one run");
pub(crate) const INTEGER_BITS: Limit = Limit::new("integer", 64, "bits");
pub(crate) const DECIMAL_DIGITS: Limit = Limit::new("decimal", 18, "digits");
pub(crate) const CONC: Limit = Limit::new("concurrency", 1_048_576, "requests");
pub(crate) const TOKENS: Limit = Limit::new("length", 1 << 31, "tokens");
pub(crate) const BAND_POINTS: Limit = Limit::new("band size", 1024, "points");
pub(crate) const BAND_SEGMENTS: Limit = Limit::new("segment", 64, "segments in a band");
pub(crate) const WORKERS: Limit = Limit::new("worker", 4096, "workers");
pub(crate) const NODES: Limit = Limit::new("node", 1 << 24, "nodes");
pub(crate) const WORKER_GPUS: Limit = Limit::new("worker size", 4096, "GPUs");

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    name: &'static str,
    pub(crate) max: usize,
    unit: &'static str,
}

impl Limit {
    const fn new(name: &'static str, max: usize, unit: &'static str) -> Self {
        Self { name, max, unit }
    }

    /// Refuses `amount` if it is past the limit.
    #[inline]
    pub(crate) fn check(self, amount: usize, span: Span) -> Result<(), Diagnostic> {
        if amount > self.max { Err(self.exceeded(span)) } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn exceeded(self, span: Span) -> Diagnostic {
        RuleId::Limit.error(span, format!("this is past the {} limit of {} {}", self.name, self.max, self.unit))
    }
}

/// Runs one link of a chain of reads with room for the deepest expression, since those two limits multiply.
pub(crate) fn with_stack<T>(link: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(2 * MIB, 8 * MIB, link)
}
