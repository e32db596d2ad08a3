//! The profiler suits the engine, and has a section for each role.

use super::{Check, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::engine::{RoleKind, launcher};
use crate::srt::Job;
use crate::srt::deployment::{Field, key};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Profiling,
    checks: &[Check::Job(check)],
    summary: "A profiler that the engine lacks, or profiling sections that do not match the roles",
    why: "srtctl refuses profiling unless each role that runs has a section and no other does. `nsys-time` needs \
          `delay_secs` and `duration_secs` instead. TensorRT-LLM has no `torch` profiler, and under `nsys` srtctl \
          configures vLLM's profiler itself. A selected `worker_index` is one of the role's workers.\n\n\
          An unknown type is a warning: the job runs and records nothing.",
    bad: example!(one_worker, "profiling:", "  type: nsys", "  decode: {start_step: 10, stop_step: 20}"),
    good: example!(one_worker, "profiling:", "  type: nsys", "  aggregated: {start_step: 10, stop_step: 20}"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let kind = job.get(key::PROFILING_TYPE);
    let Some(name) = kind.text().filter(|name| *name != "none") else { return };
    found.extend(RULE.unknown_name(Severity::Warning, kind, ["none", "nsys", "nsys-time", "torch"]));
    if name == "torch" && !job.backend().takes_torch_profiler {
        found.push(RULE.error_at(kind.span, "TensorRT-LLM has no `torch` profiler").help("use `nsys`"));
    }

    let sections = [key::PROFILING_PREFILL, key::PROFILING_DECODE, key::PROFILING_AGG].map(|key| job.get(key));
    let times = [key::PROFILING_DELAY, key::PROFILING_DURATION].map(|key| job.get(key));
    let (needed, refused): (&[Field], &[Field]) = match (name, job.is_disaggregated()) {
        ("nsys-time", _) => (&times, &[]),
        (_, true) => (&sections[..2], &sections[2..]),
        (_, false) => (&sections[2..], &sections[..2]),
    };
    for field in needed.iter().filter(|field| !field.is_set()) {
        found.push(RULE.error_at(kind.span, format!("`{name}` profiling of this job needs {field}")));
    }
    for field in refused.iter().filter(|field| field.is_set()) {
        found.push(RULE.error_at(field.span, format!("{field} is for a role that this job does not have")));
    }

    // TensorRT-LLM records every worker, whatever is selected.
    if name == "nsys" && job.backend().profiles_one_worker {
        for (section, kind) in sections.into_iter().zip(RoleKind::ALL) {
            let (index, workers) = (section.get(key::WORKER_INDEX), job.workers_of(kind));
            let is_selected = section.get(key::CAPTURE_SCOPE).text() == Some("selected");
            if let Some(stated) = index.integer().filter(|it| is_selected && workers > 0 && !(0..workers).contains(it))
            {
                let finding = RULE.error_at(index.span, format!("{} has no worker {stated}", kind.name()));
                found.push(finding.help(format!("its workers are numbered from 0 to {}", workers - 1)));
            }
        }
    }

    let refuses_own_profiler = job.is_since(20);
    if name == "nsys" && job.backend().sets_profiler && refuses_own_profiler != Some(false) {
        for entry in job.roles.iter().filter_map(|role| launcher::profiler(&role.flags)) {
            let message = format!("srtctl sets `{}` itself for `nsys` profiling", entry.key);
            let finding = RULE.at(error_if(refuses_own_profiler.is_some()), entry.key_span, message);
            found.push(
                finding.related(kind.span, "profiling").help("remove the flag, and state the steps under `profiling`"),
            );
        }
    }
}
