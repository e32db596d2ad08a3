//! Mounts name a host path and a container path.

use super::{Check, Rule, template};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::suggest;
use crate::srt::Common;
use crate::srt::deployment::key;

pub(super) const RULE: Rule = Rule {
    id: RuleId::Mount,
    checks: &[Check::Common(check)],
    summary: "A mount without a container path, or with a placeholder that srtctl lacks",
    why: "srtctl reads mounts inside the job. An `extra_mount` without a colon ends it, and so does anything in braces \
          in `container_mounts` that is not one of srtctl's placeholders. Write `$HOME` there, not `${HOME}`.",
    bad: example!(one_worker, "extra_mount: [/data/traces]"),
    good: example!(one_worker, "extra_mount: [\"/data/traces:/traces\"]"),
};

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    for mount in job.get(key::EXTRA_MOUNT).items() {
        if let Some(path) = mount.text().filter(|text| !text.contains(':')) {
            let finding = RULE.error_at(mount.span, "this mount has no path in the container");
            found.push(finding.help(format!("write `HOST:CONTAINER`, such as `{path}:{path}`")));
        }
    }
    for entry in job.get(key::CONTAINER_MOUNTS).map().into_iter().flatten() {
        found.extend(placeholder_fault(&entry.key, entry.key_span));
        found.extend(entry.node.as_str().and_then(|path| placeholder_fault(path, entry.node.span)));
    }
}

fn placeholder_fault(path: &str, span: Span) -> Option<Diagnostic> {
    let Some(names) = template::placeholders(path) else {
        let finding = RULE.error_at(span, "srtctl reads the braces in this path as a broken placeholder");
        return Some(finding.help("write `{{` and `}}` for a brace that is no placeholder"));
    };
    let name = names.into_iter().find(|name| !template::IN_MOUNTS.contains(name))?;
    let finding = RULE.error_at(span, format!("srtctl has no placeholder `{{{name}}}` for a mount"));
    Some(match path.contains(&format!("${{{name}}}")) {
        true => finding.help(format!("write `${name}` for a variable")),
        false => finding
            .help(format!("the placeholders are {}", template::IN_MOUNTS.join(", ")))
            .suggest(suggest::nearest(name, template::IN_MOUNTS)),
    })
}
