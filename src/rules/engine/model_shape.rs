//! Parallel sizes against the model's heads and experts.

use super::{Check, Rule};
use crate::base::diagnostic::{RuleId, Severity};
use crate::catalog::EngineKind;
use crate::engine::{Findings, Knob, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::ModelShape,
    checks: &[Check::Worker(check)],
    summary: "Parallel sizes that the model's heads or experts cannot be split by",
    why: "Attention heads are split over the GPUs of one attention rank, and experts over the expert parallel GPUs. \
          The engine asserts that both come out even when it builds the model, so this is an error. It is checked for \
          the models of the catalog, and for those whose declaration states these facts.",
    bad: example!(sglang, model "qwen3-32b", ["tp-size: 6"]),
    good: example!(sglang, model "qwen3-32b", ["tp-size: 8"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    let Some(model) = worker.model() else { return };
    let (tp, before) = (worker.engine.attention_tp(worker), found.count());
    let heads = model.count("attention-heads").unwrap_or(0);
    let sizes = || worker.knob(Knob::Gpus).chain(worker.knob(Knob::Ranks));
    found.require_multiple(("the number of attention heads", heads), ("the attention TP size", tp), sizes());
    // TensorRT-LLM is not known to assert this.
    let kv_heads = model.grouped_kv_heads().filter(|_| worker.engine.kind() != EngineKind::Trtllm && heads % tp == 0);
    if let Some(kv_heads) = kv_heads.filter(|kv_heads| kv_heads % tp != 0 && tp % kv_heads != 0) {
        let message = format!("{kv_heads} KV heads can be neither split nor copied evenly over {tp} GPUs");
        found.report(Severity::Error, sizes(), message, "make one a multiple of the other");
    }
    worker.engine.check_model(worker, found);
    found.relate_since(before, model.span, || format!("this is `{}`", model.name));
}
