//! What the words of a label claim, and whether a job bears that out.

use crate::base::source::Span;
use crate::base::value::{Entry, Text};
use crate::base::wording::counted;
use crate::catalog::{EngineKind, Hardware};
use crate::engine::{self, Cap, RoleKind};
use crate::srt::deployment::{integer, key};
use crate::srt::{Job, Role};

pub(super) const TOPICS: usize = 10;
pub(super) const PRECISION_TOPIC: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub(super) word: &'a str,
    says: Says,
}

#[derive(Clone, Copy)]
enum Says {
    /// Prefill and decode.
    Workers(i64, i64),
    /// Input and output, in thousands of tokens.
    Lengths(Option<i64>, Option<i64>),
    Gpu,
    Bits(u8),
    Engine(EngineKind),
    Disaggregated(bool),
    Speculates(bool),
    DraftedTokens(i64),
    Concurrency(i64),
    Batch(i64),
    /// The decode worker's size, and whether it has DP attention.
    DecodeLayout(i64, bool),
}

/// The claims of a name, a file's stem or a folder.
pub(super) fn read(label: &str) -> impl Iterator<Item = Claim<'_>> {
    let mut rest = label;
    let mut previous = "";
    let mut after_generation = false;
    std::iter::from_fn(move || {
        loop {
            let from_word = &rest[rest.bytes().position(|byte| byte.is_ascii_alphanumeric())?..];
            let word = first_word(from_word);
            rest = &from_word[word.len()..];
            let next = first_word(rest.get(1..).unwrap_or_default());
            let before = std::mem::replace(&mut previous, word);
            let is_decode_layout = std::mem::replace(&mut after_generation, number_after("gen", word).is_some());

            if let Some((prefill, decode)) = worker_counts(word, next) {
                return Some(Claim {
                    word: &from_word[..word.len() + 1 + next.len()],
                    says: Says::Workers(prefill, decode),
                });
            }
            let is_qualified = [before, next].iter().any(|it| it.eq_ignore_ascii_case("kv"))
                || ["no", "non"].iter().any(|it| it.eq_ignore_ascii_case(before))
                || next.eq_ignore_ascii_case("off") && word.eq_ignore_ascii_case("mtp");
            if let Some(says) = meaning(word, is_decode_layout).filter(|_| !is_qualified) {
                return Some(Claim { word, says });
            }
        }
    })
}

/// The workers that two words count together, as `ctx1` and `gen3` or `1p` and `3d` do.
fn worker_counts(first: &str, second: &str) -> Option<(i64, i64)> {
    if let Some((prefill, _)) = number_after("ctx", first) {
        return Some((prefill, number_after("gen", second)?.0));
    }
    let counted = |word, role: &str| number_after("", word).filter(|(_, rest)| rest.eq_ignore_ascii_case(role));
    Some((counted(first, "p")?.0, counted(second, "d")?.0))
}

/// The letters and digits with which a text starts.
#[inline]
fn first_word(text: &str) -> &str {
    &text[..text.bytes().take_while(u8::is_ascii_alphanumeric).count()]
}

/// The number that follows `prefix` at the start of a word, and what follows that.
#[inline]
fn number_after<'a>(prefix: &str, word: &'a str) -> Option<(i64, &'a str)> {
    let (start, rest) = word.split_at_checked(prefix.len())?;
    if !rest.as_bytes().first()?.is_ascii_digit() || !start.eq_ignore_ascii_case(prefix) {
        return None;
    }
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse::<u32>().ok()?.into(), rest))
}

fn meaning(word: &str, is_decode_layout: bool) -> Option<Says> {
    let is = |other: &str| word.eq_ignore_ascii_case(other);
    if let Some((first, rest)) = number_after("", word) {
        let second =
            |between, end: &str| number_after(between, rest).filter(|it| it.1.eq_ignore_ascii_case(end)).map(|it| it.0);
        let workers = second("p", "d").map(|decode| Says::Workers(first, decode));
        return workers.or_else(|| second("k", "k").map(|output| Says::Lengths(Some(first), Some(output))));
    }
    if !word.bytes().any(|byte| byte.is_ascii_digit()) {
        let engine = EngineKind::ALL.into_iter().find(|engine| is(engine.name()));
        return match () {
            () if is("agg") || is("disagg") => Some(Says::Disaggregated(is("disagg"))),
            () if is("mtp") || is("eagle") || is("dspark") => Some(Says::Speculates(true)),
            () if is("stp") || is("nomtp") || is("nospec") => Some(Says::Speculates(false)),
            () => engine.map(Says::Engine),
        };
    }
    let (letters, rest) = word.split_at(word.bytes().take_while(u8::is_ascii_alphabetic).count());
    let said = match (Text::from(letters).to_ascii_lowercase().as_str(), number_after("", rest)) {
        ("mtp", Some((0, ""))) => Some(Says::Speculates(false)),
        ("mtp", Some((tokens, ""))) => Some(Says::DraftedTokens(tokens)),
        ("eagle", _) if rest == "3" => Some(Says::Speculates(true)),
        ("isl", Some((input, "k" | "K"))) => Some(Says::Lengths(Some(input), None)),
        ("conc", Some((conc, ""))) => Some(Says::Concurrency(conc)),
        ("bs" | "batch", Some((batch, ""))) => Some(Says::Batch(batch)),
        ("dep", Some((size, ""))) if is_decode_layout => Some(Says::DecodeLayout(size, true)),
        ("tep", Some((size, ""))) if is_decode_layout => Some(Says::DecodeLayout(size, false)),
        _ => None,
    };
    said.or_else(|| bits(word).map(Says::Bits)).or_else(|| Hardware::names().any(is).then_some(Says::Gpu))
}

/// The width of a precision, since `fp4`, `nvfp4` and `mxfp4` are written for each other.
fn bits(precision: &str) -> Option<u8> {
    const WIDTHS: [(&str, u8); 8] =
        [("fp4", 4), ("nvfp4", 4), ("mxfp4", 4), ("int4", 4), ("fp8", 8), ("mxfp8", 8), ("fp16", 16), ("bf16", 16)];
    WIDTHS.iter().find(|(name, _)| name.eq_ignore_ascii_case(precision)).map(|(_, bits)| *bits)
}

/// What the job does instead, and where it says so.
type Contradiction = Option<(String, Vec<Span>)>;

impl Claim<'_> {
    /// Claims of one topic are alternatives to each other.
    pub(super) fn topic(self) -> usize {
        match self.says {
            Says::Workers(..) => 0,
            Says::Lengths(..) => 1,
            Says::Gpu => 2,
            Says::Bits(_) => PRECISION_TOPIC,
            Says::Engine(_) => 4,
            Says::Disaggregated(_) => 5,
            Says::Speculates(_) | Says::DraftedTokens(_) => 6,
            Says::Concurrency(_) => 7,
            Says::DecodeLayout(..) => 8,
            Says::Batch(_) => 9,
        }
    }

    /// Whether it names an engine after which one of the job's kernels is named too, as `trtllm_mha` is.
    pub(super) fn may_name_kernels(self, job: &Job) -> bool {
        let has_word = |entry: &Entry| {
            entry.key.ends_with("backend")
                && entry
                    .node
                    .as_str()
                    .is_some_and(|value| value.to_ascii_lowercase().contains(&self.word.to_ascii_lowercase()))
        };
        matches!(self.says, Says::Engine(_)) && job.roles.iter().flat_map(|role| &role.flags).any(has_word)
    }

    /// `None` if the claim holds, or if the recipe does not tell.
    pub(super) fn contradiction(self, job: &Job) -> Contradiction {
        let at = |key| vec![job.get(key).span];
        match self.says {
            Says::Workers(prefill, decode) => workers(job, [prefill, decode]),
            Says::Lengths(input, output) => lengths(job, [input, output]),
            Says::Gpu => {
                let real = &job.hardware.as_ref().filter(|hardware| hardware.built_in.is_some())?.name;
                (!real.eq_ignore_ascii_case(self.word)).then(|| (format!("the GPU is {real}"), at(key::GPU_TYPE)))
            }
            Says::Bits(claimed) => {
                let real = job.get(key::PRECISION).text()?;
                (bits(real)? != claimed).then(|| (format!("the precision is {real}"), at(key::PRECISION)))
            }
            Says::Engine(claimed) => {
                // The mocker stands in for any engine.
                let real = job.engine.filter(|real| *real != claimed && *real != EngineKind::Mocker)?;
                Some((format!("the engine is {}", real.name()), at(key::ENGINE_TYPE)))
            }
            Says::Disaggregated(claimed) => {
                let role = job.running_roles().next().filter(|role| (role.kind != RoleKind::Agg) != claimed)?;
                let truth = if claimed { "the job is aggregated" } else { "the job splits prefill and decode" };
                Some((truth.to_owned(), vec![count_span(role)]))
            }
            Says::Speculates(claimed) => speculation(job, claimed, None),
            Says::DraftedTokens(tokens) => speculation(job, true, Some(tokens)),
            Says::Concurrency(claimed) => concurrency(job, claimed),
            Says::Batch(claimed) => batch(job, claimed),
            Says::DecodeLayout(size, dp_attention) => {
                let decode = job.worker(RoleKind::Decode).filter(|it| it.engine.kind() == EngineKind::Trtllm)?;
                let real = decode.layout;
                let truth = || format!("decode is {}{}", if real.dp_attention { "dep" } else { "tep" }, real.tp);
                ((real.tp, real.dp_attention) != (size, dp_attention)).then(|| (truth(), vec![decode.span]))
            }
        }
    }
}

fn count_span(role: &Role) -> Span {
    role.workers.as_ref().map_or(role.span, |entry| entry.node.span)
}

fn workers(job: &Job, claimed: [i64; 2]) -> Contradiction {
    let roles = [job.role(RoleKind::Prefill)?, job.role(RoleKind::Decode)?];
    let real = roles.map(Role::worker_count);
    if real == claimed || real.contains(&0) || roles.map(Role::node_count) == claimed.map(Some) {
        return None;
    }
    let wrong = roles.into_iter().zip(claimed).filter(|(role, claimed)| role.worker_count() != *claimed);
    let truth = format!("the job has {} prefill and {}", real[0], counted(real[1], "decode worker"));
    Some((truth, wrong.map(|(role, _)| count_span(role)).collect()))
}

fn lengths(job: &Job, claimed: [Option<i64>; 2]) -> Contradiction {
    let fields = [job.isl()?, job.osl()?];
    let real = [integer(fields[0])?, integer(fields[1])?];
    // Both 8000 and 8192 are called 8k.
    let is_wrong = |at: &usize| claimed[*at].is_some_and(|k| real[*at].abs_diff(k * 1024) > (k * 128).unsigned_abs());
    let spans: Vec<Span> = (0..2).filter(is_wrong).map(|at| fields[at].span).collect();
    (!spans.is_empty()).then(|| (format!("the benchmark has {} tokens in and {} out", real[0], real[1]), spans))
}

fn concurrency(job: &Job, claimed: i64) -> Contradiction {
    let (node, values) = job.concurrencies()?;
    let values = values?;
    // Some names give the rounded load of one worker instead, and then there is at least that much for each.
    let (role, worker) = job.running_workers().last()?;
    let is_near = |load: i64| load.abs_diff(claimed) <= claimed.unsigned_abs() / 4;
    let fills_workers = values.iter().any(|conc| *conc >= claimed.saturating_mul(role.worker_count()));
    let is_worker_load = worker.capacity().is_some_and(is_near) && fills_workers;
    (!values.contains(&claimed) && !is_worker_load)
        .then(|| ("that concurrency is not measured".to_owned(), vec![node.span]))
}

fn batch(job: &Job, claimed: i64) -> Contradiction {
    let (role, worker) = job.running_workers().last()?;
    let entry = worker.flags.at(worker.engine.cap_flag(Cap::Batch)?)?;
    let cap = engine::integer(&entry.node).filter(|cap| *cap != claimed)?;
    // People name a batch loosely: by a worker's cap, by a rank's share of it, or by the load that they put on it.

    let running = worker.capacity()?;
    let is_near = (running / worker.layout.dp.max(1) / 2..=cap.saturating_mul(2)).contains(&claimed);
    let is_meant = is_near || claimed == running || job.concurrencies()?.1?.contains(&claimed);
    (!is_meant).then(|| (format!("{}'s request cap is {cap}", role.kind.name()), vec![entry.node.span]))
}

fn speculation(job: &Job, claimed: bool, tokens: Option<i64>) -> Contradiction {
    let kind = job.engine.filter(|kind| *kind != EngineKind::Mocker)?;
    let (_, last) = job.running_workers().last()?;
    let truth = match &last.speculation {
        None if claimed => format!("{} does not speculate", last.kind.name()),
        Some(_) if !claimed => format!("{} speculates", last.kind.name()),
        // Only on TensorRT-LLM do people agree on what the number counts.
        Some(real) if kind == EngineKind::Trtllm && tokens.is_some_and(|tokens| tokens != real.tokens) => {
            format!("{} drafts {}", last.kind.name(), counted(real.tokens, "token"))
        }
        _ => return None,
    };
    Some((truth, vec![last.span]))
}
