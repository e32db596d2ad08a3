//! What InferenceX's launcher reads in the flags of engines that recipec has no other facts about.

use crate::base::source::Span;
use crate::base::value::Map;
use crate::engine::Layout;

pub(super) struct OtherEngine {
    name: &'static str,
    /// The flag that names the method of speculation, or that switches MTP on.
    speculation: Option<&'static str>,
    /// `None` for an engine that has no single-node rows.
    sizes: Option<Sizes>,
}

/// For each size of a row, the flags whose product it must be. All of them must be stated.
struct Sizes {
    tp: &'static [&'static str],
    ep: &'static [&'static str],
    pp: &'static [&'static str],
    /// Their product is above 1 exactly with DP attention.
    ranks: &'static [&'static str],
}

const ENGINES: [OtherEngine; 3] = [
    OtherEngine { name: "tilert", speculation: Some("with-mtp"), sizes: None },
    OtherEngine {
        name: "tokenspeed",
        speculation: Some("speculative-algorithm"),
        sizes: Some(Sizes {
            tp: &["attn-tp-size", "data-parallel-size"],
            ep: &["ep-size"],
            pp: &["pipeline-parallel-size"],
            ranks: &["data-parallel-size"],
        }),
    },
    OtherEngine { name: "llamacpp", speculation: None, sizes: Some(Sizes { tp: &[], ep: &[], pp: &[], ranks: &[] }) },
];

pub(super) fn named(name: &str) -> Option<&'static OtherEngine> {
    ENGINES.iter().find(|engine| engine.name == name)
}

impl OtherEngine {
    /// The method of speculation in lower case, if there is one.
    pub(super) fn method(&self, flags: &Map) -> Option<String> {
        let stated = flags.get(self.speculation?)?;
        match stated.as_bool() {
            Some(is_on) => is_on.then(|| "mtp".into()),
            None => stated.as_str().filter(|name| !name.is_empty()).map(str::to_lowercase),
        }
    }

    /// Why the launcher does not take these flags for a single-node row, and the flag at fault if one is stated.
    pub(super) fn disagreement(&self, flags: &Map, row: Layout) -> Option<(Option<Span>, String)> {
        let sizes = self.sizes.as_ref()?;
        let size = |name: &str| flags.get(name)?.as_int();
        let span = |names: &[&str]| Some(flags.get(names.first()?)?.span);
        if let Some(name) = [sizes.tp, sizes.ep, sizes.pp].concat().into_iter().find(|name| size(name).is_none()) {
            return Some((span(&[name]), format!("it does not state `{name}` as an integer")));
        }
        let product = |names: &[&str]| names.iter().filter_map(|name| size(name)).fold(1, i64::saturating_mul);
        for (field, names, wanted) in [("tp", sizes.tp, row.tp), ("ep", sizes.ep, row.ep), ("pp", sizes.pp, row.pp)] {
            if product(names) != wanted {
                return Some((span(names), format!("its `{field}` is {}, not {wanted}", product(names))));
            }
        }
        if (product(sizes.ranks) > 1) != row.dp_attention {
            let why = if row.dp_attention { "it has no DP attention" } else { "it has DP attention" };
            return Some((span(sizes.ranks), why.into()));
        }
        None
    }
}
