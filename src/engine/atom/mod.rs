//! AMD's ATOM: its spelling of the typed settings, and what its flags mean.

mod checks;

use super::command::{self, option};
use super::inferencex::{EngineRows, RowFlag};
use super::twin::EngineTwin;
use super::{
    Cap, Command, Engine, FlagPath, Flags, Images, Layout, Method, Parallel, RoleKind, Settings, Speculative, Syntax,
    Word, product,
};
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Notes, Release};

pub(super) struct Atom;

const TP: FlagPath = &["tensor-parallel-size"];
const DP: FlagPath = &["data-parallel-size"];
const PP: FlagPath = &["pipeline-parallel-size"];
const DCP: FlagPath = &["decode-context-parallel-size"];
const PCP: FlagPath = &["prefill-context-parallel-size"];
const EXPERT_PARALLEL: FlagPath = &["enable-expert-parallel"];
const DP_ATTENTION: FlagPath = &["enable-dp-attention"];
/// With it, the GPUs at hand stand in for a wider worker.
const SIMULATED_EXPERTS: FlagPath = &["fake-eplb"];

const METHOD: FlagPath = &["method"];
const TOKENS: FlagPath = &["num-speculative-tokens"];
const DRAFT: FlagPath = &["draft-model"];
const ACCEPTED: FlagPath = &["spec-decode-acceptance-length"];
const ACCEPTED_RATE: FlagPath = &["spec-decode-acceptance-rate"];

const SERVED_NAME: &str = "served-model-name";
/// A key of srtctl's, from which it makes `kv-transfer-config`.
const CONNECTORS: &str = "extra-kv-connectors";

impl Engine for Atom {
    fn kind(&self) -> EngineKind {
        EngineKind::Atom
    }

    fn title(&self) -> &'static str {
        "ATOM"
    }

    fn images(&self) -> Images {
        Images { repositories: &["rocm/atom", "rocm/atom-dev"], makers_marks: &["rocm/atom:", "rocm+atom+"] }
    }

    /// A tag names the releases of ROCm and PyTorch too, so only a number after `atom` is the engine's. Most tags have
    /// a day instead.
    fn release_of(&self, image: &str, span: Span) -> Release {
        let name = image.split('@').next().unwrap_or(image).trim_end_matches(".sqsh");
        let parts = || name.rsplit([':', '+', '/']).next().unwrap_or(name).split(['_', '-']);
        let number = parts().filter_map(|part| part.strip_prefix("atom")).find(|number| number.contains('.'));
        let day = parts().find_map(|part| super::image::day_of(part.trim_start_matches("atom")));
        let Some(version) = number.and_then(|number| Version::parse(number.trim_end_matches(".post"))) else {
            let is_makers = ["rocm/atom", "rocm+atom"].iter().any(|repository| name.contains(repository));
            let earlier = day.and_then(|day| Notes::of(self.kind()).release_by(day)).filter(|_| is_makers);
            return earlier.map_or(Release::Unknown, |version| Release::AtLeast(version, span));
        };
        let is_official = self.images().makers_marks.iter().any(|mark| name.contains(mark));
        match is_official && name.ends_with(&format!("atom{version}")) {
            true => Release::Exact(version, span),
            false => Release::AtLeast(version, span),
        }
    }

    fn syntax(&self) -> Syntax {
        Syntax::Verbatim
    }

    fn cap_flag(&self, cap: Cap) -> Option<FlagPath> {
        Some(match cap {
            Cap::Batch => &["max-num-seqs"],
            Cap::Memory => &["gpu-memory-utilization"],
            Cap::Context => &["max-model-len"],
        })
    }

    fn parallel_slots(&self) -> &'static [FlagPath] {
        &[TP, PP, DCP, EXPERT_PARALLEL, DP_ATTENTION]
    }

    fn write_parallel(&self, parallel: &Parallel, _: Release) -> Result<Settings, String> {
        let (tp, dp_attention) = (parallel.tp, parallel.dp_attention == Some(true));
        let ranks = if dp_attention { tp } else { 1 };
        if let Some(dp) = parallel.dp.filter(|&dp| dp != ranks) {
            return Err(format!(
                "ATOM has one rank for each GPU with DP attention and one without, so `dp` is {ranks}, not {dp}"
            ));
        }
        if let Some(ep) = parallel.ep.filter(|&ep| ep != 1 && ep != tp) {
            return Err(format!("ATOM spreads experts over all {tp} GPUs of a stage, so `ep` is 1 or {tp}, not {ep}"));
        }
        let mut settings = Settings::default();
        settings.flag(TP, Some(tp));
        settings.flag(PP, parallel.pp);
        settings.flag(DCP, parallel.dcp);
        settings.flag(EXPERT_PARALLEL, parallel.ep.is_some_and(|ep| ep > 1).then_some(true));
        settings.flag(DP_ATTENTION, dp_attention.then_some(true));
        Ok(settings)
    }

    fn speculative_slots(&self) -> &'static [FlagPath] {
        &[METHOD, TOKENS, DRAFT, ACCEPTED, ACCEPTED_RATE]
    }

    fn speculative_variables(&self) -> &'static [&'static str] {
        &[]
    }

    fn write_speculative(
        &self,
        speculative: &Speculative,
        _: RoleKind,
        _: bool,
        _: Release,
    ) -> Result<Settings, String> {
        if !matches!(speculative.method, Method::Mtp | Method::Eagle3 | Method::Dspark) {
            return Err(format!("ATOM has no `{}`: it has `mtp`, `eagle3` and `dspark`", speculative.method.name()));
        }
        if speculative.topk.is_some_and(|topk| topk != 1) {
            return Err("ATOM drafts one token at each step, so it takes no `topk`".into());
        }
        let mut settings = Settings::default();
        settings.flag(METHOD, Some(speculative.method.name()));
        settings.flag(DRAFT, speculative.draft.clone());
        settings.flag(TOKENS, Some(speculative.tokens));
        Ok(settings)
    }

    fn pin_acceptance(&self, length: &Node, flags: &mut Map, env: &mut Map) {
        if self.speculation(flags, env).is_some() {
            let stated = Flags::new(self.kind(), flags).at(ACCEPTED).map(|entry| entry.key.clone());
            flags.set(stated.as_deref().unwrap_or(ACCEPTED[0]), Node::derived(length.value.clone(), length.span));
        }
    }

    fn layout_inputs(&self) -> &'static [&'static str] {
        const { &[TP[0], DP[0], PP[0], DCP[0], PCP[0], EXPERT_PARALLEL[0], DP_ATTENTION[0], SIMULATED_EXPERTS[0]] }
    }

    fn speculation_inputs(&self) -> &'static [&'static str] {
        const { &[METHOD[0], TOKENS[0], DRAFT[0]] }
    }

    fn read_layout(&self, flags: &Flags) -> Layout {
        let [tp, dp, pp, dcp, pcp] = [TP, DP, PP, DCP, PCP].map(|path| flags.size(path[0]));
        let (width, dp_attention) = (product(&[tp, dp]), flags.is_on(DP_ATTENTION[0]));
        let is_simulated = dp_attention && flags.is_on(SIMULATED_EXPERTS[0]);
        Layout {
            // DP attention makes a rank of each GPU.
            tp: if dp_attention { width } else { tp },
            dp: if dp_attention { width } else { dp },
            ep: if flags.is_on(EXPERT_PARALLEL[0]) { width } else { 1 },
            pp,
            dcp,
            pcp,
            dp_attention,
            gpus: if is_simulated { tp } else { product(&[width, pp, pcp]) },
        }
    }

    fn read_speculation(&self, flags: &Flags, _: &Map) -> Option<Speculative> {
        let name = flags.text(METHOD)?;
        let tokens = flags.integer(TOKENS).unwrap_or(1);
        (tokens > 0).then(|| Speculative {
            method: Method::ALL.into_iter().find(|method| method.name() == name).unwrap_or(Method::Eagle),
            tokens,
            draft: flags.text(DRAFT).map(Into::into),
            topk: None,
            acceptance: flags.at(ACCEPTED).and_then(|entry| super::number(&entry.node)),
        })
    }

    fn running_requests(&self, cap: i64, layout: &Layout) -> i64 {
        cap.saturating_mul(layout.dp)
    }

    fn command(&self, flags: &Map, release: Release) -> Option<Command> {
        let resolved = Flags::new(self.kind(), flags);
        let [name, host, _] = command::address(&resolved);
        // An older server answers only to what `--model` says, so it cannot load the model from another path.
        let (catalog, window) = (self.catalog(), self.catalog().window(release));
        let is_newer = |since: Version| release.version().is_none() || since <= window.from;
        let has_name = resolved.get(SERVED_NAME).is_some()
            || catalog.flags.get(SERVED_NAME).and_then(|flag| flag.life.first()).is_some_and(is_newer);
        let mut rows = vec![option("--model", if has_name { Word::ModelPath } else { Word::ServedName })];
        rows.extend(has_name.then_some(name));
        // `--port` is another one, which the engine uses inside.
        rows.extend([host, option("--server-port", Word::Port)]);
        rows.extend(command::rows(self.kind(), flags, &["model", SERVED_NAME, "host", "server-port", CONNECTORS]));
        let transfer = flags.get(CONNECTORS).and_then(transfer_config);
        rows.extend(transfer.map(|config| option("--kv-transfer-config", Word::Value(config))));
        let program = &["python3", "-m", "atom.entrypoints.openai_server"];
        Some(Command { program, rows, config: None, client_backend: "vllm" })
    }
}

/// What srtctl makes of an aggregated worker's connectors.
fn transfer_config(connectors: &Node) -> Option<Node> {
    match connectors.as_list()? {
        [] => None,
        [only] => Some(only.clone()),
        _ => {
            let kind = Entry::new("kv_connector", Node::derived("multi", connectors.span));
            let config = Map::from_iter([kind, Entry::new("connectors", connectors.clone())]);
            Some(Node::derived(Value::Map(config), connectors.span))
        }
    }
}

impl EngineRows for Atom {
    /// The role's `gpus` is its tensor parallel size, which is compared as for every engine.
    fn row_flags(&self, _: &Map, layout: Layout) -> Vec<RowFlag> {
        vec![
            RowFlag::optional(EXPERT_PARALLEL, layout.ep > 1),
            RowFlag::optional(DP_ATTENTION, layout.dp_attention),
            RowFlag::optional(DCP, layout.dcp),
        ]
    }

    fn refuses_row(&self, row: Layout) -> Option<String> {
        (row.ep != 1 && row.ep != row.tp).then(|| format!("ATOM's `ep` is 1 or {}, and the row has {}", row.tp, row.ep))
    }

    fn framework(&self, is_disaggregated: bool) -> Option<&'static str> {
        is_disaggregated.then_some("atom-disagg")
    }
}

impl super::memory::EngineMemory for Atom {}

impl EngineTwin for Atom {
    fn usual_draft_tokens(&self) -> i64 {
        3
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_number_after_its_name_is_its_release() {
        for (image, expected) in [
            ("rocm/atom:rocm7.2.4_ubuntu24.04_py3.12_pytorch_release_2.10.0_atom0.1.3", "0.1.3"),
            ("rocm/atom:rocm7.2.1-ubuntu24.04-pytorch2.9.1-atom0.1.2@sha256:5027", "0.1.2"),
            ("/images/rocm+atom+rocm7.2.4_atom0.1.5.sqsh", "0.1.5"),
            ("rocm/atom:rocm7.2.2_pytorch_release_2.10.0_atom0.1.2.post", "at least 0.1.2"),
            ("rocm/atom:rocm7.2.4_atom0.1.4_20260612", "at least 0.1.4"),
            ("rocm/atom-dev:atom0.1.5-aiter0.1.16", "at least 0.1.5"),
            ("rocm/atom:rocm7.2.3_atom20260511", "at least 0.1.2"),
            ("rocm/atom-dev:nightly_202610190554", "at least 0.1.7.dev20260822"),
            ("rocm/atom:rocm7.2.2", "unknown"),
            ("example.com/team/server:20261019", "unknown"),
        ] {
            let found = match Atom.release_of(image, Span::default()) {
                Release::Unknown => "unknown".to_owned(),
                Release::Exact(version, _) => version.to_string(),
                Release::AtLeast(version, _) | Release::Nightly(version, _) => format!("at least {version}"),
            };
            assert_eq!(found, expected, "{image}");
        }
    }
}
