//! The flags that InferenceX reads itself. Its 2.x launcher knows each by one or two spellings, and no defaults but 1
//! and off.

use super::{Flags, Layout, of};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::EngineKind;

/// A flag that the launcher compares with a single-node row.
struct Wanted {
    /// The first is the one to write.
    spellings: &'static [&'static str],
    value: Value,
    is_required: bool,
}

fn wanted(engine: EngineKind, flags: &Map, layout: Layout) -> Vec<Wanted> {
    let flag = |spellings, value: Value| Wanted { spellings, value, is_required: false };
    let required = |spellings, value: i64| Wanted { is_required: true, ..flag(spellings, value.into()) };
    let dp = if layout.dp_attention { layout.dp } else { 1 };
    let ranks = if layout.dp_attention { layout.tp } else { 1 };
    match engine {
        // SGLang refuses the older pair of flags beside this one.
        EngineKind::Sglang if other_spelling(engine, flags, "attn-dp-size").is_some() => vec![
            required(&["tensor-parallel-size"], layout.tp),
            flag(&["attn-dp-size"], ranks.into()),
            flag(&["expert-parallel-size", "ep-size"], layout.ep.into()),
        ],
        EngineKind::Sglang => vec![
            required(&["tensor-parallel-size"], layout.tp),
            flag(&["data-parallel-size"], ranks.into()),
            flag(&["expert-parallel-size", "ep-size"], layout.ep.into()),
            flag(&["enable-dp-attention"], layout.dp_attention.into()),
        ],
        EngineKind::Vllm => vec![
            flag(&["tensor-parallel-size"], (layout.tp / dp.max(1)).into()),
            flag(&["data-parallel-size"], dp.into()),
            flag(&["enable-expert-parallel"], (layout.ep > 1).into()),
            flag(&["decode-context-parallel-size"], layout.dcp.into()),
        ],
        EngineKind::Trtllm => vec![
            required(&["tensor_parallel_size"], layout.tp),
            required(&["moe_expert_parallel_size"], layout.ep),
            flag(&["enable_attention_dp"], layout.dp_attention.into()),
        ],
        EngineKind::Mocker => Vec::new(),
    }
}

impl Wanted {
    fn may_be_left_out(&self) -> bool {
        !self.is_required && matches!(self.value, Value::Int(1) | Value::Bool(false))
    }
}

/// Why the launcher does not take these flags for a row with this layout, and the flag at fault if one is stated.
pub(crate) fn disagreement(engine: EngineKind, flags: &Map, mut row: Layout) -> Option<(Option<Span>, String)> {
    // A row does not say how vLLM's GPUs are split between tensor and data parallelism.
    if let (EngineKind::Vllm, Some(dp @ 2..)) = (engine, flags.get("data-parallel-size").and_then(|node| node.as_int()))
    {
        row.dp = if row.tp % dp == 0 { dp } else { row.dp };
    }
    wanted(engine, flags, row).into_iter().find_map(|flag| {
        let (name, value) = (flag.spellings[0], flag.value.to_text());
        match flag.spellings.iter().find_map(|spelling| flags.entry(spelling)) {
            Some(stated) if stated.node.value == flag.value => None,
            Some(stated) => Some((
                Some(stated.node.span),
                format!("its `{}` is {}, not {value}", stated.key, stated.node.to_json()),
            )),
            None if flag.may_be_left_out() => None,
            None => Some(match other_spelling(engine, flags, name) {
                Some(other) => (Some(other.key_span), format!("the launcher reads `{name}`, not `{}`", other.key)),
                None => (None, format!("it does not state `{name}: {value}`")),
            }),
        }
    })
}

fn other_spelling<'a>(engine: EngineKind, flags: &'a Map, name: &str) -> Option<&'a Entry> {
    let slot = of(engine).slot(name).name;
    flags.iter().find(|entry| of(engine).slot(&entry.key).name == slot)
}

/// Spells the parallel flags as the launcher reads them, and states the sizes that other flags only imply.
pub(crate) fn respell(engine: EngineKind, flags: &mut Map, span: Span) {
    for flag in wanted(engine, flags, of(engine).layout(flags)) {
        let name = flag.spellings[0];
        let Some(stated) = other_spelling(engine, flags, name).cloned() else {
            if !flag.may_be_left_out() {
                flags.set(name, Node::derived(flag.value, span));
            }
            continue;
        };
        if of(engine).slot(&stated.key).negated {
            continue;
        }
        // A stated size stays, so that a layout which the launcher cannot match is refused and not changed. Only an
        // expert-parallel size can be overruled by the engine.
        let is_overruled = flag.spellings.contains(&"ep-size");
        let value = if is_overruled {
            flag.value
        } else {
            super::flags::integer(&stated.node).map_or(stated.node.value.clone(), Value::Int)
        };
        let respelt =
            Entry { key: name.into(), key_span: stated.key_span, node: Node::derived(value, stated.node.span) };
        *flags = std::mem::take(flags)
            .into_iter()
            .map(|entry| if entry.key == stated.key { respelt.clone() } else { entry })
            .collect();
    }
}

/// The KV transfer library that a role names, in the words of a master's `kv-p2p-transfer`.
pub(crate) fn transfer(engine: EngineKind, flags: &Map) -> Option<&Node> {
    let resolved = (engine == EngineKind::Sglang).then(|| Flags::new(engine, flags))?;
    flags.get(&resolved.get("disaggregation-transfer-backend")?.key)
}

/// The model name that a client must send to a server which a script starts. The engine itself reads the flag then, so
/// every spelling counts, as does the first of a list. [`super::served_name`] is what srtctl reads.
pub(crate) fn name_for_client(engine: EngineKind, flags: &Map) -> Option<&Node> {
    let resolved = (engine != EngineKind::Trtllm).then(|| Flags::new(engine, flags))?;
    let names = flags.get(&resolved.get("served-model-name")?.key)?;
    names.as_list().map_or(Some(names), <[Node]>::first)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attention_ranks_get_no_older_flags_beside_them() {
        let (span, mut flags) = (Span::default(), Map::default());
        ["tp-size", "attn-dp-size"].into_iter().for_each(|name| flags.set(name, Node::derived(8_i64, span)));
        respell(EngineKind::Sglang, &mut flags, span);
        let keys: Vec<&str> = flags.iter().map(|entry| entry.key.as_str()).collect();
        assert_eq!(keys, ["tensor-parallel-size", "attn-dp-size"]);
        assert!(disagreement(EngineKind::Sglang, &flags, of(EngineKind::Sglang).layout(&flags)).is_none());
    }
}
