//! What SGLang asserts of its speculation flags.

use super::checks::{PAGE, PP, RANKS, ranks};
use super::{ALGORITHM, DFLASH_BLOCK, DRAFT, DRAFT_TOKENS, DSPARK_BLOCK, OVERLAP, STEPS, TOPK};
use crate::base::diagnostic::Severity::{Error, Warning};
use crate::base::version::Version;
use crate::engine::{Findings, FlagPath, Method, Worker};

pub(super) fn check(worker: &Worker, found: &mut Findings) {
    let (flags, refused) = (&worker.flags, worker.always_refused());
    let Some(speculation) = &worker.speculation else {
        let message = "speculation is off, since no algorithm is stated";
        let stated = worker.entries(&[STEPS, TOPK, DRAFT_TOKENS, DSPARK_BLOCK, DRAFT]);
        return found.report(Warning, stated, message, "add `speculative-algorithm`, or remove these flags");
    };
    let with_algorithm = |paths| worker.entries(paths).chain(flags.at(ALGORITHM));
    let is_eagle = matches!(speculation.method, Method::Mtp | Method::Eagle | Method::Eagle3);
    let (steps, window) = (flags.at(STEPS), worker.count(DRAFT_TOKENS));
    if is_eagle && steps.is_none() && worker.entries(&[TOPK, DRAFT_TOKENS]).next().is_some() {
        let message = "SGLang picks the draft sizes only if none is stated, and the steps are missing";
        found.report(refused, with_algorithm(&[TOPK, DRAFT_TOKENS]), message, "add `speculative-num-steps`");
    }
    if is_eagle && steps.is_some() && flags.at(TOPK).is_none() {
        let message = "SGLang picks the draft sizes only if none is stated, and the topk is missing";
        found.report(Warning, with_algorithm(&[STEPS]), message, "add `speculative-eagle-topk`; 1 drafts a chain");
    }
    if let Some(((_, tokens), (_, block))) = window.zip(worker.count(DFLASH_BLOCK))
        && speculation.method == Method::Dflash
        && tokens != block
    {
        let message = format!("DFlash verifies its block of {block} tokens, not {tokens}");
        found.report(refused, worker.entries(&[DRAFT_TOKENS, DFLASH_BLOCK]), message, "keep one of them");
    }
    let drafts_blocks = matches!(speculation.method, Method::Dspark | Method::Dflash);
    if drafts_blocks && ranks(worker) > 1 && flags.is_on(super::DP_ATTENTION[0]) && !flags.is_on("enable-dp-lm-head") {
        let message = format!("`{}` with DP attention needs a data parallel LM head", speculation.method.name());
        found.report(worker.not_catalogued(), with_algorithm(RANKS), message, "add `enable-dp-lm-head`");
    }
    if let Some((entry, tokens)) = window.filter(|&(_, tokens)| tokens != worker.step_tokens()) {
        let help = format!("set it to {}", worker.step_tokens());
        if is_eagle && steps.is_some() && flags.integer(TOPK) == Some(1) {
            let message = format!("SGLang replaces {tokens} draft tokens by the steps plus one, since topk is 1");
            found.report(Warning, [entry].into_iter().chain(worker.entries(&[STEPS, TOPK])), message, help);
        } else if speculation.method == Method::Dspark {
            let message = format!("DSpark verifies its block plus one token, not {tokens}");
            found.report(refused, worker.entries(&[DRAFT_TOKENS, DSPARK_BLOCK]), message, help);
        }
    }
    if is_eagle && speculation.topk.is_some_and(|topk| topk > 1) {
        check_tree(worker, found);
    }
    let is_old = worker.is_before(Version::new(0, 5, 20));
    if worker.layout.pp > 1 && (is_old || worker.generates()) {
        let message = format!("{} does not combine speculation with pipeline parallelism", worker.title());
        found.report(if is_old { Error } else { Warning }, with_algorithm(&[PP]), message, "remove one of them");
    }
    if speculation.method == Method::Ngram && worker.layout.dp_attention {
        let severity = if worker.is_before(Version::new(0, 5, 12)) { Error } else { Warning };
        let message = "n-gram speculation does not work with DP attention";
        found.report(severity, with_algorithm(RANKS), message, "remove one of them");
    }
    if is_v4(worker) && matches!(speculation.method, Method::Eagle3 | Method::Dflash | Method::Ngram) {
        let message = format!("SGLang does not run DeepSeek-V4 with `{}`", speculation.method.name());
        found.report(worker.not_catalogued(), flags.at(ALGORITHM), message, "use MTP or DSpark");
    }
}

fn is_v4(worker: &Worker) -> bool {
    worker.model().is_some_and(|model| model.name.starts_with("deepseek-v4"))
}

/// What a topk above 1 rules out.
fn check_tree(worker: &Worker, found: &mut Findings) {
    const BACKEND: FlagPath = &["attention-backend"];
    let backend = worker.flags.text(BACKEND);
    let is_paged = worker.count(PAGE).is_some_and(|(_, size)| size > 1);
    let help = "set topk to 1";
    if let Some(backend) =
        backend.filter(|name| *name == "trtllm_mha" || is_paged && !["flashinfer", "fa3", "triton"].contains(name))
    {
        let message = format!("the `{backend}` attention backend cannot verify a tree of drafts here");
        found.report(worker.not_catalogued(), worker.entries(&[TOPK, BACKEND, PAGE]), message, help);
    } else if is_v4(worker) {
        let message = "SGLang cannot verify a tree of drafts on DeepSeek-V4";
        found.report(worker.not_catalogued(), worker.flags.at(TOPK), message, help);
    } else if worker.is_before(Version::new(0, 5, 11))
        && let Some(overlap) =
            worker.variable(OVERLAP).filter(|entry| ["1", "true", "True"].contains(&&*entry.node.to_text()))
    {
        let message = format!("{} cannot overlap scheduling with a tree of drafts", worker.title());
        found.report(Error, worker.entries(&[TOPK]).chain([overlap]), message, help);
    }
}
