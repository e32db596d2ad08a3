//! An agentic run whose pinned acceptance is not the golden one for its draft length.

use super::Pair;
use super::examples::File;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::Node;
use crate::engine;
use crate::inferencex::Tree;
use crate::inferencex::launchers::{PINNED_FRAMEWORKS, Step};
use crate::inferencex::master::Scenario;
use crate::inferencex::references::Kind;
use crate::rules::Rule;
use crate::srt::Schema;

macro_rules! master {
    ($length:literal) => {
        (
            "configs/nvidia-master.yaml",
            concat!(
                "dsv4-fp4-gb200-dynamo-vllm-agentic-mtp:
  image: vllm/vllm-openai:v0.21.0
  model: deepseek-ai/DeepSeek-V4-Pro
  model-prefix: dsv4
  runner: cluster:gb200-nv
  precision: fp4
  framework: dynamo-vllm
  multinode: true
  scenarios:
    agentic-coding:
    - search-space:
      - spec-decoding: mtp
        conc-list: [4]
        decode: {num-worker: 0, tp: 8, ep: 1, dp-attn: false}
        prefill:
          num-worker: 1
          tp: 8
          ep: 1
          dp-attn: false
          additional-settings:
          - CONFIG_FILE=recipes/agg-mtp.yaml
          - SYNTHETIC_ACCEPTANCE=true
          - SYNTHETIC_ACCEPTANCE_LENGTH=",
                $length,
                "\n"
            ),
        )
    };
}

const RECIPE: File = (
    "benchmarks/multi_node/srt-slurm-recipes/agg-mtp.yaml",
    r#"name: agg-mtp
model: {path: deepseek-v4-pro, container: 'vllm/vllm-openai:v0.21.0', precision: fp4}
resources: {gpu_type: gb200, gpus_per_node: 4, agg_nodes: 2, agg_workers: 1}
backend:
  type: vllm
  vllm_config:
    aggregated:
      tensor-parallel-size: 8
      speculative-config: '{"method":"mtp","num_speculative_tokens":2}'
"#,
);

pub(super) const RULE: Rule = Rule {
    id: RuleId::GoldenAcceptance,
    checks: &[],
    summary: "a pinned acceptance that is not the golden one, misses its job, or reaches an accuracy job",
    why: "InferenceX compares speculative agentic runs at a fixed number of accepted tokens, taken from \
          `golden_al_distribution/` by model and draft length. A pin from another draft length makes the result faster \
          or slower than the rules allow. That is a warning, and it is silent for a model that has no golden \
          file.\n\nA pin must also reach every throughput job of its row, and no accuracy job, whose answers it would \
          spoil. Only some 1.x launchers write a master's pin into the recipe, and a 2.x launcher \
          picks the length itself, for agentic jobs only. \
          In a tree that is a warning. Source that would build such a row has an error.",
    bad: &[
        master!("2.49"),
        RECIPE,
        ("golden_al_distribution/dsv4_mtp.yaml", "deepseek-v4-pro:\n  thinking_on: {1: 1.79, 2: 2.27, 3: 2.49}\n"),
    ],
    good: &[master!("2.27")],
};

/// Golden lengths have two decimals.
const TOLERANCE: f64 = 0.005;

/// Why a 1.x launcher does not write the pin of a master's row into its recipe, if it does not.
pub(crate) fn why_pin_is_lost(runner: &str, framework: &str, tree: Option<&Tree>) -> Option<String> {
    if let Some(fleet) = Step::AddsPin.lacking(runner, tree) {
        return Some(format!("the launcher of {fleet} does not read `SYNTHETIC_ACCEPTANCE`"));
    }
    let takers = PINNED_FRAMEWORKS.join(" and ");
    (!PINNED_FRAMEWORKS.contains(&framework)).then(|| format!("the launcher pins only {takers}, not {framework}"))
}

pub(super) fn check(Pair { row, reference, job }: Pair, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let by_hand = row.setting("SYNTHETIC_ACCEPTANCE_LENGTH").or(row.setting("SYNTHETIC_ACCEPTANCE"));
    if let (Some((_, span)), Schema::V2) = (by_hand, tree.generation) {
        let diagnostic = RULE.id.warning(span, "this row pins its acceptance, which the launcher now does itself");
        return diagnostics.push(diagnostic.help("remove the `SYNTHETIC_ACCEPTANCE` settings"));
    }
    let Some(engine) = job.engine.map(engine::of) else { return };
    // Decode comes after prefill, and it is the role whose drafts count.
    let mut roles = job.roles.iter().rev();
    let Some((role, speculation)) = roles.find_map(|role| Some((role, engine.speculation(&role.flags, &role.env)?)))
    else {
        return;
    };
    let in_recipe = speculation.acceptance.and_then(|length| length.to_text().parse::<f64>().ok());
    let warn = |span, message: String| RULE.id.warning(span, message).subject(speculation.tokens.to_string());
    if reference.kind == Kind::EvalRecipe {
        if in_recipe.is_some() {
            let diagnostic = warn(reference.span, "the recipe of the accuracy job pins its acceptance".into());
            diagnostics.push(
                diagnostic.related(role.span, "this role does").help("remove the pin: forced tokens spoil the answers"),
            );
        }
        return;
    }
    let injected = row.setting("SYNTHETIC_ACCEPTANCE").filter(|(value, _)| *value == "true");
    if let Some(((_, span), runner)) = injected.zip(row.key.fields.text("runner"))
        && tree.generation == Schema::V1
        && let Some(why) = why_pin_is_lost(runner, row.key.framework(), Some(tree))
    {
        let diagnostic = warn(span, format!("this pin reaches no server: {why}"));
        return diagnostics.push(diagnostic.help("pin it in the recipe, and give accuracy jobs an `EVAL_CONFIG_FILE`"));
    }
    // Agentic rows get accuracy jobs only on request, but rows of a fixed length get them by default.
    if in_recipe.is_some()
        && tree.generation == Schema::V1
        && row.scenario == Scenario::Fixed
        && row.setting("EVAL_CONFIG_FILE").is_none()
    {
        let diagnostic =
            warn(reference.span, "the row's accuracy job runs this recipe, which pins its acceptance".into());
        let help = "move the pin to `SYNTHETIC_ACCEPTANCE_LENGTH`, or give accuracy jobs an `EVAL_CONFIG_FILE`";
        return diagnostics.push(diagnostic.related(role.span, "this role does").help(help));
    }
    let model = row.key.fields.text("model-prefix").filter(|_| row.scenario == Scenario::Agentic);
    let curves = model.map(|model| tree.golden_curves(model, speculation.method.name())).unwrap_or_default();
    let golden: Vec<&Node> = curves.iter().filter_map(|curve| curve.get(&speculation.tokens.to_string())).collect();
    let Some(first) = golden.first() else { return };

    let in_master = row.setting("SYNTHETIC_ACCEPTANCE_LENGTH").filter(|_| injected.is_some());
    let in_master = in_master.and_then(|(length, span)| Some((length.parse::<f64>().ok()?, span)));
    let (tokens, expected) = (speculation.tokens, first.to_text());
    let diagnostic = match in_master.or(in_recipe.map(|length| (length, reference.span))) {
        Some((length, span)) => {
            let is_pin = |node: &Node| node.as_f64().is_some_and(|golden| (golden - length).abs() < TOLERANCE);
            if golden.iter().any(|node| is_pin(node)) {
                return;
            }
            let other = curves.iter().copied().flatten().find(|entry| is_pin(&entry.node));
            let whose =
                other.map(|entry| format!(", the golden value for {} draft tokens", entry.key)).unwrap_or_default();
            warn(span, format!("acceptance is pinned at {length}{whose}, but the recipe drafts {tokens}"))
        }
        // Whether a 2.x launcher adds the pin is not known.
        None if tree.generation == Schema::V2 => return,
        None => warn(reference.span, "this speculative agentic run does not pin its acceptance".into()),
    };
    diagnostics.push(
        diagnostic
            .related(role.span, format!("this role drafts {tokens} tokens"))
            .related(first.span, "the golden value is here")
            .help(format!("pin {expected}")),
    );
}
