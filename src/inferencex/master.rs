//! A master config's entries and rows, read leniently: what has the wrong type counts as absent.

use super::layout::ScriptName;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::EngineKind;
use crate::engine::Layout;
use crate::srt::deployment::integer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scenario {
    Fixed,
    Agentic,
    Video,
}

impl Scenario {
    pub(crate) const ALL: [Scenario; 3] = [Self::Fixed, Self::Agentic, Self::Video];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Fixed => "fixed-seq-len",
            Self::Agentic => "agentic-coding",
            Self::Video => "video-generation",
        }
    }
}

/// A map of a master or of the changelog, with the place for a finding about all of it.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub(crate) map: &'a Map,
    pub(crate) span: Span,
}

impl<'a> Block<'a> {
    pub(crate) fn of_entry(entry: &'a Entry) -> Option<Self> {
        Some(Self { map: entry.node.as_map()?, span: entry.key_span })
    }

    pub(crate) fn of_item(item: &'a Node) -> Option<Self> {
        let map = item.as_map()?;
        Some(Self { map, span: map.iter().next().map_or(item.span, |first| first.key_span) })
    }

    pub(crate) fn get(self, name: &str) -> Option<&'a Node> {
        self.map.get(name).filter(|node| !node.is_null())
    }

    pub(crate) fn text(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    pub(crate) fn number(self, name: &str) -> Option<i64> {
        integer(self.get(name)?)
    }

    pub(crate) fn is_on(self, name: &str) -> bool {
        self.get(name).is_some_and(|node| node.as_bool() == Some(true) || node.as_str() == Some("true"))
    }

    pub(crate) fn items(self, name: &str) -> &'a [Node] {
        self.get(name).and_then(|node| node.as_list()).unwrap_or_default()
    }

    pub(crate) fn block(self, name: &str) -> Option<Self> {
        Self::of_entry(self.map.entry(name)?)
    }

    /// A field's value, or the block if the field is left out.
    pub(crate) fn span_of(self, name: &str) -> Span {
        self.get(name).map_or(self.span, |node| node.span)
    }

    /// The parallel sizes of a single-node row or of a pool, with their defaults.
    pub(crate) fn layout(self) -> Layout {
        let size = |name| self.number(name).unwrap_or(1).max(1);
        let (tp, pp, pcp, dp_attention) = (size("tp"), size("pp"), size("pcp-size"), self.is_on("dp-attn"));
        let (dp, gpus) = (if dp_attention { tp } else { 1 }, tp.saturating_mul(pp).saturating_mul(pcp));
        Layout { tp, ep: size("ep"), dp, pp, dcp: size("dcp-size"), pcp, dp_attention, gpus }
    }

    /// The GPUs in each worker of a single-node row or of a pool.
    pub(crate) fn gpus(self) -> i64 {
        self.number("gpus-per-worker").or(self.number("gpus")).unwrap_or_else(|| self.layout().gpus)
    }

    /// The field that tells most of [`Block::gpus`].
    pub(crate) fn gpus_field(self) -> &'static str {
        ["gpus-per-worker", "gpus"].into_iter().find(|name| self.get(name).is_some()).unwrap_or("tp")
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) name: &'a str,
    pub(crate) fields: Block<'a>,
}

pub(crate) fn keys(master: &Map) -> impl Iterator<Item = Key<'_>> {
    master.iter().filter_map(|entry| Some(Key { name: &entry.key, fields: Block::of_entry(entry)? }))
}

impl<'a> Key<'a> {
    pub(crate) fn is_multinode(self) -> bool {
        self.fields.is_on("multinode")
    }

    pub(crate) fn framework(self) -> &'a str {
        self.fields.text("framework").unwrap_or_default()
    }

    /// srt-slurm's name for the engine behind the framework.
    pub(crate) fn engine_name(self) -> &'a str {
        match self.framework().trim_start_matches("dynamo-").trim_start_matches("llmd-").trim_end_matches("-disagg") {
            "trt" => "trtllm",
            name => name,
        }
    }

    /// The engine that the framework's name stands for, if srt-slurm starts that framework in a 1.x tree too.
    pub(crate) fn engine(self) -> Option<EngineKind> {
        match self.framework().trim_start_matches("dynamo-") {
            "trt" => Some(EngineKind::Trtllm),
            name => EngineKind::named(name),
        }
    }

    pub(crate) fn workloads(self) -> impl Iterator<Item = (Scenario, Block<'a>)> {
        let items =
            move |scenario: Scenario| self.fields.block("scenarios").map_or(&[][..], |all| all.items(scenario.name()));
        let blocks =
            move |scenario| items(scenario).iter().filter_map(Block::of_item).map(move |item| (scenario, item));
        Scenario::ALL.into_iter().flat_map(blocks)
    }

    pub(crate) fn rows(self) -> impl Iterator<Item = Row<'a>> {
        self.workloads().flat_map(move |(scenario, workload)| {
            let items = workload.items("search-space").iter().filter_map(Block::of_item);
            items.map(move |fields| Row { key: self, scenario, workload, fields })
        })
    }
}

/// An item of a search space.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) key: Key<'a>,
    pub(crate) scenario: Scenario,
    pub(crate) workload: Block<'a>,
    pub(crate) fields: Block<'a>,
}

impl<'a> Row<'a> {
    pub(crate) fn concurrencies(self) -> Vec<i64> {
        match (self.fields.items("conc-list"), self.fields.number("conc-start"), self.fields.number("conc-end")) {
            ([], Some(start @ 1..), Some(end)) if start <= end => doubling(start, end),
            (listed, ..) => listed.iter().filter_map(|item| integer(item)).collect(),
        }
    }

    pub(crate) fn concurrencies_span(self) -> Span {
        self.fields.get("conc-list").map_or_else(|| self.fields.span_of("conc-start"), |list| list.span)
    }

    pub(crate) fn speculates(self) -> bool {
        matches!(self.fields.text("spec-decoding"), Some("mtp" | "draft_model"))
    }

    pub(crate) fn offloads(self) -> bool {
        self.fields.text("kv-offloading") == Some("dram")
    }

    pub(crate) fn pools(self) -> impl DoubleEndedIterator<Item = Block<'a>> {
        ["worker", "prefill", "decode"].into_iter().filter_map(move |name| self.fields.block(name))
    }

    pub(crate) fn settings(self) -> impl DoubleEndedIterator<Item = &'a Node> {
        self.pools().flat_map(|pool| pool.items("additional-settings"))
    }

    /// The value of one of `additional-settings`. Both pools share one shell, so the last wins.
    pub(crate) fn setting(self, name: &str) -> Option<(&'a str, Span)> {
        self.settings().rev().find_map(|node| Some((node.as_str()?.strip_prefix(name)?.strip_prefix('=')?, node.span)))
    }

    pub(crate) fn script_name(self) -> Option<ScriptName<'a>> {
        Some(ScriptName {
            scenario: self.scenario,
            model_prefix: self.key.fields.text("model-prefix")?,
            precision: self.key.fields.text("precision")?,
            framework: self.key.fields.text("framework")?,
            speculates: self.fields.text("spec-decoding") == Some("mtp"),
        })
    }
}

/// The value of a master's field in one form, unless it is that field's default.
pub(crate) fn meaning(name: &str, value: &Value) -> Option<Value> {
    let is_default = match name {
        "ep" | "pp" | "dcp-size" | "pcp-size" => value.as_int() == Some(1),
        "dp-attn" | "disagg" => value.as_bool() == Some(false),
        "spec-decoding" => value.as_str() == Some("none"),
        _ => value.is_null() || value.as_list().is_some_and(<[Node]>::is_empty),
    };
    match value.as_list() {
        _ if is_default => None,
        Some(settings) if name == "additional-settings" => {
            // Their order counts only among settings of one name.
            let mut settings = settings.to_vec();
            settings.sort_by_cached_key(|setting| setting.to_text().split('=').next().map(str::to_owned));
            Some(settings.into())
        }
        _ => Some(value.clone()),
    }
}

/// The points of `conc-start` and `conc-end`. `start` is positive.
pub(crate) fn doubling(start: i64, end: i64) -> Vec<i64> {
    std::iter::successors(Some(start), |conc| conc.checked_mul(2)).take_while(|conc| *conc < end).chain([end]).collect()
}

/// Numbers for a message.
pub(crate) fn listed(numbers: &[i64]) -> String {
    numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(", ")
}

/// Whether an additional setting stays one `NAME=value` when it is pasted, unquoted, after `export`.
pub(crate) fn is_plain_setting(setting: &str) -> bool {
    let Some((name, value)) = setting.split_once('=') else { return false };
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !value.contains(|c: char| c.is_whitespace() || c.is_control() || "\"'`$\\;&|<>()".contains(c))
}
