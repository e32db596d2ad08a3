//! The flags that InferenceX reads itself. Its 2.x launcher knows each by one or two spellings, and no defaults but 1
//! and off.

use super::{FlagPath, Flags, Layout, of};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Text, Value};
use crate::catalog::EngineKind;

/// The names of a master's `kv-offload-backend`, each with the words by which flags, variables or fields turn it on.
/// The words are in lower case, with dashes.
pub(crate) const OFFLOAD_BACKENDS: [(&str, &[&str]); 5] = [
    ("hicache", &["enable-hierarchical-cache"]),
    ("mooncake", &["mooncakestore", "mooncake-store", "mooncake-kv-store", "storage-backend mooncake"]),
    ("lmcache", &["lmcache"]),
    ("vllm-simple", &["simplecpuoffload", "simple-kv-offload"]),
    ("native", &["host-cache-size", "kv-offloading-size", "offloadingconnector", "enable-hierarchical-cache"]),
];

/// What InferenceX knows of an engine.
pub(crate) trait EngineRows {
    /// The flags that the launcher compares with a single-node row of this layout.
    fn row_flags(&self, flags: &Map, layout: Layout) -> Vec<RowFlag>;

    /// Fills in what a row leaves open, from the flags that it is compared with.
    fn settle_row(&self, _: &Map, row: Layout) -> Layout {
        row
    }

    /// Why no flags can suit a row of this layout, if none can.
    fn refuses_row(&self, _: Layout) -> Option<String> {
        None
    }

    /// A master's `framework` for it, where that is not its name in recipes. Dynamo's prefix is not part of it.
    fn framework(&self, _is_disaggregated: bool) -> Option<&'static str> {
        None
    }

    /// The flag that names a KV transfer library, in the words of a master's `kv-p2p-transfer`.
    fn transfer_flag(&self) -> Option<FlagPath> {
        None
    }

    /// The flags that keep KV cache in host memory, each with a word that its value must hold, if there is one.
    fn offloading_flags(&self) -> &'static [(FlagPath, &'static str)] {
        &[]
    }
}

/// A flag that the launcher compares with a single-node row.
pub(crate) struct RowFlag {
    /// The first is the one to write.
    spellings: &'static [&'static str],
    value: Value,
    is_required: bool,
    /// The engine may not run what the flag states, so `value` is written in its place.
    is_overruled: bool,
}

impl RowFlag {
    pub(super) fn optional(spellings: &'static [&'static str], value: impl Into<Value>) -> Self {
        Self { spellings, value: value.into(), is_required: false, is_overruled: false }
    }

    pub(super) fn required(spellings: &'static [&'static str], value: i64) -> Self {
        Self { is_required: true, ..Self::optional(spellings, value) }
    }

    pub(super) fn overruled(self) -> Self {
        Self { is_overruled: true, ..self }
    }

    fn may_be_left_out(&self) -> bool {
        !self.is_required && matches!(self.value, Value::Int(1) | Value::Bool(false))
    }
}

/// Why the launcher does not take these flags for a row with this layout, and the flag at fault if one is stated.
pub(crate) fn disagreement(engine: EngineKind, flags: &Map, row: Layout) -> Option<(Option<Span>, String)> {
    if let Some(why) = of(engine).refuses_row(row) {
        return Some((None, why));
    }
    of(engine).row_flags(flags, of(engine).settle_row(flags, row)).into_iter().find_map(|flag| {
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

pub(super) fn other_spelling<'a>(engine: EngineKind, flags: &'a Map, name: &str) -> Option<&'a Entry> {
    let slot = of(engine).slot(name).name;
    flags.iter().find(|entry| of(engine).slot(&entry.key).name == slot)
}

/// Spells the parallel flags as the launcher reads them, and states the sizes that other flags only imply.
pub(crate) fn respell(engine: EngineKind, flags: &mut Map, span: Span) {
    for flag in of(engine).row_flags(flags, of(engine).layout(flags)) {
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
        // A stated size stays, so that a layout which the launcher cannot match is refused and not changed.
        let value = if flag.is_overruled {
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
pub(crate) fn transfer(engine: EngineKind, flags: &Map) -> Option<Node> {
    let named = Flags::new(engine, flags).at(of(engine).transfer_flag()?)?.node.clone();
    named.as_str().is_some_and(|name| !name.eq_ignore_ascii_case("default")).then_some(named)
}

/// The key of a flag by which a role keeps KV cache in host memory, and the place of its value.
pub(crate) fn offloading(engine: EngineKind, flags: &Map) -> Option<(Text, Span)> {
    let flags = Flags::new(engine, flags);
    of(engine).offloading_flags().iter().find_map(|(path, word)| {
        let (entry, is_off) = (flags.at(path)?, |text: &str| matches!(text, "0" | "false"));
        let value = entry.node.to_text();
        (!is_off(&value) && value.contains(word)).then(|| (entry.key.clone(), entry.node.span))
    })
}

/// The model name that a client must send to a server which a script starts. The engine itself reads the flag then, so
/// every spelling counts, as does the first of a list. [`super::served_name`] is what srtctl reads.
pub(crate) fn name_for_client(engine: EngineKind, flags: &Map) -> Option<&Node> {
    let resolved = of(engine).takes_command_line().then(|| Flags::new(engine, flags))?;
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
