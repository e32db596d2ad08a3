//! The benchmark exists and has the fields that it needs.

use super::{Check, JobFinding, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::value::Value;
use crate::engine::Origin;
use crate::srt::deployment::{Field, Key, key, names};
use crate::srt::{Common, Job, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Benchmark,
    checks: &[Check::Common(check), Check::Job(check_concurrencies)],
    summary: "A benchmark that does not exist, lacks a field or has one out of range",
    why: "Schema 1 checks the benchmark only after every worker has loaded the model, so a missing `osl` costs the \
          whole start-up. Schema 2 also refuses a key that belongs to another type of benchmark. DeepSeek-V4 has no \
          chat template, so `sa-bench` needs a `custom_tokenizer` for it, or no template.\n\nIt is a warning \
          that an unquoted `req_rate` has a fraction, which srtctl cuts off, and that schema 2 names a benchmark that \
          recipec does not know.",
    bad: example!(one_worker, "benchmark: {type: sa-bench, isl: 1024, concurrencies: [4, 8]}"),
    good: example!(one_worker, "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4, 8]}"),
};

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    let (kind, schema) = (job.get(key::BENCHMARK_TYPE), job.target.schema);
    // The launcher gives a fragment its benchmark.
    if job.origin == Origin::Fragment && !kind.is_set() {
        return;
    }
    found.extend(RULE.unknown_name(error_if(schema == Schema::V1), kind, names::benchmarks(schema)));

    let name = job.benchmark_type();
    let own_dataset = name == "sa-bench" && job.get(key::DATASET_NAME).text() == Some("custom");
    let (needed, least): (&[Key], &[(Key, i64)]) = match name {
        "sa-bench" if own_dataset => (&[key::DATASET_PATH], &[(key::NUM_PROMPTS_MULT, 1)]),
        "sa-bench" => (&[key::ISL, key::OSL], &[(key::ISL, 1), (key::OSL, 1), (key::NUM_PROMPTS_MULT, 1)]),
        "sglang-bench" => (&[key::ISL, key::OSL], &[(key::ISL, 1), (key::OSL, 1)]),
        "trace-replay" => (&[key::TRACE_FILE], &[]),
        "custom" if !job.origin.is_for_launcher() => (&[key::BENCHMARK_COMMAND], &[]),
        "mooncake-router" => (&[], &[(key::TTFT_THRESHOLD, 0), (key::ITL_THRESHOLD, 0)]),
        "gsm8k" => (
            &[],
            &[
                (key::NUM_EXAMPLES, 1),
                (key::MAX_TOKENS, 1),
                (key::NUM_THREADS, 1),
                (key::REPEAT, 1),
                (key::NUM_SHOTS, 0),
            ],
        ),
        _ => (&[], &[]),
    };
    for key in needed {
        found.extend(missing(job, job.get(*key)));
    }
    for (field, least) in least.iter().map(|(key, least)| (job.get(*key), *least)) {
        if let Some(value) = field.integer().filter(|value| *value < least) {
            found.push(RULE.error_at(field.span, format!("{field} must be at least {least}, not {value}")));
        }
    }

    match name {
        "sa-bench" => check_sa_bench(job, found),
        "sglang-bench" => check_rate(job, found),
        "mooncake-router" => {
            let workloads = ["mooncake", "conversation", "synthetic", "toolagent"];
            found.extend(RULE.unknown_name(Severity::Error, job.get(key::MOONCAKE_WORKLOAD), workloads));
        }
        "router" if !matches!(job.frontend(), "sglang-router" | "sglang") => {
            let finding = RULE.error_at(kind.span, "the `router` benchmark needs SGLang's router as the frontend");
            found.push(finding.with_field(job.get(key::FRONTEND_TYPE), "the frontend"));
        }
        _ => {}
    }
    if schema == Schema::V2 {
        let entries = job.get(key::BENCHMARK).map().into_iter().flatten();
        for entry in entries.filter(|entry| names::is_foreign_benchmark_key(name, &entry.key, &entry.node)) {
            let message = format!("schema 2 refuses `{}` on the `{name}` benchmark", entry.key);
            found.push(RULE.error_at(entry.key_span, message).with_field(kind, "the type").help("remove it"));
        }
    }
}

fn check_concurrencies(job: &Job, found: &mut Vec<Diagnostic>) {
    if job.extras.has_row()
        && matches!(job.benchmark_type(), "sa-bench" | "sglang-bench" | "trace-replay")
        && let Some(finding) = missing(job, job.get(job.concurrencies_key()))
    {
        found.push(if job.origin == Origin::Source {
            finding.help("set `conc`, as in `conc = 4..64`")
        } else {
            finding
        });
    }
}

fn missing(job: &Common, field: Field) -> Option<Diagnostic> {
    if field.is_set() && field.text() != Some("") {
        return None;
    }
    let message = format!("the `{}` benchmark needs {field}", job.benchmark_type());
    Some(RULE.error_at(job.get(key::BENCHMARK_TYPE).span, message).related(field.span, "missing here"))
}

fn check_sa_bench(job: &Common, found: &mut Vec<Diagnostic>) {
    check_rate(job, found);
    found.extend(missing_chat_template(job));
    found.extend(RULE.unknown_name(Severity::Warning, job.get(key::DATASET_NAME), ["random", "custom"]));
    let ratio = job.get(key::RANDOM_RANGE_RATIO);
    if ratio.number().is_some_and(|ratio| !(0.0..=1.0).contains(&ratio)) {
        let finding = RULE.error_at(ratio.span, format!("{ratio} must be from 0 to 1"));
        found.push(finding.help("lengths are drawn between this share of `isl` or `osl` and all of it"));
    }
    let (sleep, wait) = (job.get(key::SLOW_DOWN_SLEEP), job.get(key::SLOW_DOWN_WAIT));
    if sleep.is_set() != wait.is_set() {
        let (stated, missing) = if sleep.is_set() { (sleep, wait) } else { (wait, sleep) };
        found.push(RULE.at(Severity::Warning, stated.span, format!("{stated} has no effect without {missing}")));
    }
}

fn missing_chat_template(job: &Common) -> Option<Diagnostic> {
    let model = job.model.as_ref().filter(|model| {
        model
            .get("architecture")
            .is_some_and(|class| class.as_str().is_some_and(|class| class.starts_with("DeepseekV4")))
    })?;
    let (template, path) = (job.get(key::USE_CHAT_TEMPLATE), job.get(key::MODEL_PATH).text()?);
    // Source gets this benchmark without asking for it, and its scripts run another client.
    let is_applied = template.boolean().unwrap_or(job.origin != Origin::Source);
    if !is_applied || job.get(key::CUSTOM_TOKENIZER).is_set() || job.get(key::TOKENIZER_MODE).is_set() {
        return None;
    }
    // Somebody's copy of the checkpoint may have a template, and older releases of srtctl apply none by default.
    let severity = error_if(template.is_true() && path.contains("deepseek-ai/"));
    let span = if template.is_set() { template.span } else { job.get(key::BENCHMARK_TYPE).span };
    let finding = RULE.at(severity, span, format!("sa-bench applies a chat template, but {} ships none", model.name));
    let help = "name the engine's tokenizer in `benchmark.custom_tokenizer`, or set `use_chat_template` to false";
    Some(finding.related(model.span, "the model").help(help))
}

fn check_rate(job: &Common, found: &mut Vec<Diagnostic>) {
    let rate = job.get(key::REQ_RATE);
    let Some(node) = rate.node else { return };
    let zero_is_refused = job.benchmark_type() == "sglang-bench";
    if let Value::Decimal(digits) = &node.value
        && let Some(number) = node.as_f64().filter(|number| *number > 0.0 && number.fract() > 0.0)
    {
        let runs_as = match number as i64 {
            0 if zero_is_refused => "0, which this benchmark refuses".to_owned(),
            0 => "0, which means no limit".to_owned(),
            whole => whole.to_string(),
        };
        let finding =
            RULE.at(error_if(zero_is_refused && number < 1.0), rate.span, format!("srtctl cuts {digits} to {runs_as}"));
        found.push(finding.help("quote a rate that has a fraction").with_new_text(job, node, format!("\"{digits}\"")));
    } else if rate.number().is_some_and(|number| number < 0.0 || (number == 0.0 && zero_is_refused))
        || (rate.text().is_some_and(|text| !text.is_empty()) && rate.number().is_none())
    {
        found.push(RULE.error_at(rate.span, format!("{rate} must be a number above 0, or `inf`")));
    }
}
