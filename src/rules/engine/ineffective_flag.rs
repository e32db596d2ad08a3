//! Flags that never reach the engine.

use super::{Check, Rule, new_key, new_text, with_fix};
use crate::base::diagnostic::{RuleId, Severity};
use crate::engine::{Findings, Worker};

pub(super) const RULE: Rule = Rule {
    id: RuleId::IneffectiveFlag,
    checks: &[Check::Worker(check)],
    summary: "A flag that does not reach the engine, such as `false` on a switch that is on by default",
    why: "srtctl writes nothing for `false`, so the engine keeps its default. For a switch that is on by default, the \
          job then measures the opposite of what the recipe says. The way to turn it off is `no-NAME: true`, which \
          `build` writes for `false` in source. This is a warning, as is a flag that srtctl drops or that \
          the engine overwrites.",
    bad: example!(vllm, ["tensor-parallel-size: 8", "enable-prefix-caching: false"]),
    good: example!(vllm, ["tensor-parallel-size: 8", "no-enable-prefix-caching: true"]),
};

fn check(worker: &Worker, found: &mut Findings) {
    worker.engine.check_overridden(worker, found);
    // A config file keeps its `false`.
    if !worker.engine.takes_command_line() {
        return;
    }
    for stated in worker.flags.iter().filter(|stated| stated.entry.node.as_bool() == Some(false) && !stated.negated) {
        let (entry, Some(flag)) = (stated.entry, stated.flag) else { continue };
        let (message, off) = match (stated.inner, worker.engine.negation(&entry.key, worker.setup.release)) {
            (Some(_), _) => (format!("srtctl writes nothing for `false`, so `{}` keeps its default", entry.key), None),
            (None, Some(off)) if flag.is_on_by_default(worker.window) && !worker.flags.states(flag) => {
                (format!("srtctl writes nothing for `false`, and `{}` is on by default", entry.key), Some(off))
            }
            _ => continue,
        };
        let finding = found.start(Severity::Warning, entry.node.span, message);
        found.push(match off {
            Some(off) => {
                let advice = format!("write `{off}: true`");
                let edits = [new_key(entry, &off), new_text(worker, &entry.node, "true".into())];
                with_fix(finding.help(&advice), advice, edits)
            }
            None => finding.help("quote it, so that it is passed as text"),
        });
    }
}
