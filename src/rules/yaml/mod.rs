//! Rules about YAML files as such, their keys and types, and override and sweep files.
//!
//! `yaml` and `srt` find most of these faults while they read, so only their pages are here.

/// An example: a small healthy recipe with more lines after it.
macro_rules! plain {
    ($lines:literal) => {
        &[(
            "demo.yaml",
            concat!(
                r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
                $lines
            ),
        )]
    };
}

/// An example: that recipe as the `base` of an override file.
macro_rules! with_base {
    ($lines:literal) => {
        &[(
            "demo.yaml",
            concat!(
                r#"base:
  name: demo
  model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
  resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
                $lines
            ),
        )]
    };
}

/// An example: source that only one schema can express.
macro_rules! built_for {
    ($version:literal) => {
        &[(
            "demo.recipe",
            concat!(
                r#"recipe demo {
  model = deepseek-r1
  model.repo = "deepseek-ai/DeepSeek-R1"
  model.precision = fp8
  hardware = h200
  engine = sglang
  image = "lmsysorg/sglang:v0.5.8"
  topology = agg
  parallel = tp(8)
  srt.host_setup.commands = ["nvidia-smi -pm 1"]
  srt-version = ""#,
                $version,
                "\"\n}\n"
            ),
        )]
    };
}

mod duplicate_key;

pub(crate) use duplicate_key::check_duplicates;

use super::{Check, Rule};
use crate::base::diagnostic::RuleId;
use crate::srt;

pub(super) const RULES: &[&Rule] = &[
    &duplicate_key::RULE,
    &Rule {
        id: RuleId::YamlSyntax,
        checks: &[],
        summary: "A file that PyYAML refuses",
        why: "srtctl and InferenceX read their files with PyYAML, so nothing in such a file runs. PyYAML is stricter \
              than most editors: it refuses a tab outside quotes and comments, a second document, and an anchor that \
              is defined twice. This is always an error.",
        bad: plain!(
            "backend:
  sglang_config:
    aggregated:
      context-length: 4096
    trust-remote-code: true
      mem-fraction-static: 0.8
"
        ),
        good: plain!(
            "backend:
  sglang_config:
    aggregated:
      context-length: 4096
      trust-remote-code: true
      mem-fraction-static: 0.8
"
        ),
    },
    &Rule {
        id: RuleId::UnknownKey,
        checks: &[Check::Common(srt::check_fields)],
        summary: "A key that its section does not have",
        why: "srtctl and InferenceX refuse a file with an unknown key, so this is an error. With a release, as in \
              `--srt-slurm 1.0.53`, the key must exist in that release; without one, any release or pinned branch will \
              do. In schema 2 it is a warning, since srt-slurm gains keys faster than recipec's catalog. `--fix` \
              corrects a slip of one or two letters when only one key fits.",
        bad: plain!("health_check:\n  max_attemps: 360\n"),
        good: plain!("health_check:\n  max_attempts: 360\n"),
    },
    &Rule {
        id: RuleId::MissingKey,
        checks: &[],
        summary: "A required key that is left out",
        why: "The loader refuses the file, so this is an error. An InferenceX fragment needs no `model`, because its \
              launcher adds one. A fragment is a schema-2 file that states neither a model nor a benchmark to run.",
        bad: &[(
            "demo.yaml",
            r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8"}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#,
        )],
        good: plain!(""),
    },
    &Rule {
        id: RuleId::WrongType,
        checks: &[Check::Job(srt::check_role_fields)],
        summary: "A value of a type that its key does not take",
        why: "The loader refuses the file, so this is an error. It converts `\"8\"` to an integer and `\"true\"` to a \
              boolean, but never a number to text: each variable's value needs quotes if YAML would read it as a \
              number, a boolean or a date. `--fix` adds them. An engine or other name that schema 2 may have gained \
              since recipec's catalog is only a warning.",
        bad: plain!("environment:\n  NCCL_CUMEM_ENABLE: 1\n"),
        good: plain!("environment:\n  NCCL_CUMEM_ENABLE: \"1\"\n"),
    },
    &Rule {
        id: RuleId::UnsupportedField,
        checks: &[],
        summary: "An `srt` field that the srt-slurm version being built cannot express",
        why: "The `srt` block takes the spellings of both schemas, and recipec converts them. Some fields exist in \
              only one schema, and leaving them out would change the job, so this is an error. So is a count, flag or \
              variable of a role under `srt`, where rules and launch scripts would not see it.",
        bad: built_for!("1"),
        good: built_for!("2"),
    },
    &Rule {
        id: RuleId::IgnoredOverride,
        checks: &[],
        summary: "A part of an override file that srtctl passes over",
        why: "srtctl reads only `base` and the keys that start with `override_` or `zip_override_`, so a misspelt \
              prefix drops a variant without a word. It also ignores the content of `override_base`, a zip group's \
              `name` unless that is a list, and item 0 of `zip_override_g` when there is an `override_g_0`. The other \
              jobs run, so this is a warning. A key that holds anchors is not reported.",
        bad: with_base!(
            r#"override_short: {slurm: {time_limit: "00:30:00"}}
overide_long: {slurm: {time_limit: "04:00:00"}}
"#
        ),
        good: with_base!(
            r#"override_short: {slurm: {time_limit: "00:30:00"}}
override_long: {slurm: {time_limit: "04:00:00"}}
"#
        ),
    },
    &Rule {
        id: RuleId::ZipLength,
        checks: &[],
        summary: "A zip group whose lists do not pair up",
        why: "Variant i of a group takes item i of every list, so the lists need one length. A list of one item is \
              repeated. srtctl refuses the file when lengths differ, when a list is empty, and when the group has no \
              list, so this is an error.",
        bad: with_base!(
            "zip_override_wait:
  health_check:
    max_attempts: [60, 120, 240]
    interval_seconds: [20, 10]
"
        ),
        good: with_base!(
            "zip_override_wait:
  health_check:
    max_attempts: [60, 120, 240]
    interval_seconds: [20, 10, 5]
"
        ),
    },
    &Rule {
        id: RuleId::ZipNull,
        checks: &[],
        summary: "A null that does not work in a zip variant",
        why: "srtctl lays a zip variant over the base twice. So a null in the group removes nothing, and a null in the \
              base is lost, which matters for vLLM's `connector` and in TensorRT-LLM's config. The job runs with \
              another value than the file suggests, so this is a warning. `override_` variants have neither fault.",
        bad: with_base!(
            "  slurm: {partition: batch}
zip_override_queue:
  slurm:
    partition: [debug, null]
"
        ),
        good: with_base!(
            "zip_override_queue:
  slurm:
    partition: [debug, null]
"
        ),
    },
    &Rule {
        id: RuleId::ZipQuotes,
        checks: &[],
        summary: "Quoted text that a zip variant turns into a boolean or a number",
        why: "srtctl writes zip variants as YAML 1.2 and reads them back as YAML 1.1. On the way `\"on\"`, `\"off\"`, \
              `\"yes\"`, `\"no\"` and times such as `\"4:00:00\"` lose their quotes, in the base too. Where the loader \
              needs text this is an error. Among engine flags the job starts with another value, and it is a warning.",
        bad: with_base!(
            r#"zip_override_time:
  slurm:
    time_limit: ["1:00:00", "4:00:00"]
"#
        ),
        good: with_base!(
            r#"zip_override_time:
  slurm:
    time_limit: ["01:00:00", "04:00:00"]
"#
        ),
    },
    &Rule {
        id: RuleId::SweepValues,
        checks: &[],
        summary: "A sweep parameter that is no list of values",
        why: "A number in place of the list stops srtctl, and is an error. Text is swept letter by letter, a map key \
              by key, and an empty list leaves the sweep without jobs; these are warnings. A sweep has no `mode`: it \
              always runs every combination. A `sweep` under `benchmark` does nothing, which is a warning too, \
              and an error if a parameter there is no list.",
        bad: plain!(
            r#"sweep:
  tries: 60
health_check: {max_attempts: "{tries}"}
"#
        ),
        good: plain!(
            r#"sweep:
  tries: [60]
health_check: {max_attempts: "{tries}"}
"#
        ),
    },
    &Rule {
        id: RuleId::SweepPlaceholder,
        checks: &[],
        summary: "A placeholder that is not filled in, or a parameter that nothing uses",
        why: "srtctl leaves a `{name}` as it is when `sweep` has no such parameter, and in keys and the recipe's \
              `name`. A parameter that nothing uses runs each job several times. These are warnings. Without quotes, \
              YAML reads `{name}` as a map, which is an error.",
        bad: plain!(
            r#"sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{levle}"}
"#
        ),
        good: plain!(
            r#"sweep:
  level: [INFO, WARN]
environment: {NCCL_DEBUG: "{level}"}
"#
        ),
    },
    &Rule {
        id: RuleId::SweptSwitch,
        checks: &[],
        summary: "A switch or a null that a sweep turns into text",
        why: "A sweep puts every value in as text, so a switch becomes `--flag True` or `--flag False`. SGLang and \
              vLLM refuse both, which is an error. A swept null reaches the engine as the word `None`, which is a \
              warning. Override files keep the types of their values.",
        bad: plain!(
            r#"sweep:
  uncached: [true, false]
backend:
  sglang_config:
    aggregated:
      disable-radix-cache: "{uncached}"
"#
        ),
        good: with_base!(
            "zip_override_cache:
  backend:
    sglang_config:
      aggregated:
        disable-radix-cache: [true, false]
"
        ),
    },
];
