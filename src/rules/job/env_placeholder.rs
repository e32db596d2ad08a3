//! Braces in a worker's variables mean what their author thinks.

use super::{Check, JobFinding, Rule, template};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::suggest;
use crate::base::value::Entry;
use crate::srt::{Deployment, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::EnvPlaceholder,
    checks: &[Check::Job(check)],
    summary: "Braces in a worker's variable that end the job or are never filled in",
    why: "srtctl passes each variable of any worker but TensorRT-LLM's through Python's formatter, inside the job. JSON or \
          a lone brace raises an error there, or is garbled; write `{{` and `}}` for a brace.\n\nOnly `{node}` and \
          `{node_id}` are filled in, and for TensorRT-LLM nothing is. Any other placeholder, such as `{job_id}`, is a \
          warning: it stays as it is, so every job gets the same value.",
    bad: example!(one_worker, "environment:", "  MY_LIMITS: '{\"depth\": 4}'"),
    good: example!(one_worker, "environment:", "  MY_LIMITS: '{{\"depth\": 4}}'"),
};

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    for section in job.variable_sections() {
        for entry in section {
            if let Some(text) = entry.node.as_str()
                && text.bytes().any(|byte| byte == b'{' || byte == b'}')
            {
                found.extend(fault(job, entry, text));
            }
        }
    }
}

fn fault(job: &Deployment, entry: &Entry, text: &str) -> Option<Diagnostic> {
    let is_formatted = job.backend().formats_variables;
    let Some(names) = template::placeholders(text) else {
        let finding = RULE
            .error_at(entry.node.span, format!("srtctl reads the braces in `{}` as a broken placeholder", entry.key));
        let mut finding = finding.help("write `{{` and `}}` for a brace that is no placeholder");
        if serde_json::from_str::<serde_json::Value>(text).is_ok() && !text.contains(char::is_control) {
            let doubled = text.replace('{', "{{").replace('}', "}}").replace('\'', "''");
            finding = finding.with_new_text(job, &entry.node, format!("'{doubled}'"));
        }
        return is_formatted.then_some(finding);
    };
    let filled: &[&str] = if is_formatted { &template::IN_VARIABLES } else { &[] };
    let known = || template::IN_VARIABLES.into_iter().chain(template::IN_MOUNTS);
    // Other words in braces are left for the engine to read.
    let is_meant_for_srtctl = |name: &str| known().any(|it| it == name) || suggest::nearest(name, known()).is_some();
    let name = names.into_iter().find(|name| !filled.contains(name) && is_meant_for_srtctl(name))?;
    let message = format!("srtctl does not fill in `{{{name}}}` here, so `{}` is the same in every job", entry.key);
    Some(RULE.at(Severity::Warning, entry.node.span, message).help(match is_formatted {
        true => "a worker's variables have only `{node}` and `{node_id}`",
        false => "the variables of a TensorRT-LLM worker have no placeholders",
    }))
}
