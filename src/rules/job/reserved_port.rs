//! A port that the recipe chooses is free on its nodes.

use super::{Check, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::catalog::EngineKind;
use crate::engine::{RoleKind, launcher};
use crate::srt::deployment::integer;
use crate::srt::{Deployment, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::ReservedPort,
    checks: &[Check::Job(check)],
    summary: "A port that the nodes, srtctl or another exporter already use",
    why: "An exporter that cannot bind its port records nothing, and a required one fails the job. It is an error to \
          use a port that a `hardware` declaration lists in `reserved-ports`, one of srtctl's own, or the same port \
          twice.\n\nIt is a warning when the port is taken on one known cluster only, as 9401 is on a GB300 one, and \
          when a flag moves a port that srtctl has already given to SGLang's router.",
    bad: example!(power_on_port "    port: 8000"),
    good: example!(power_on_port "    port: 19401"),
};

const RESERVED_PORTS: &str = "reserved-ports";

fn check(job: &Job, found: &mut Vec<Diagnostic>) {
    let chosen = job.chosen_ports();
    for (at, (port, field)) in chosen.clone().enumerate() {
        found.extend(reserved(job, port, field.span));
        if let Some((_, earlier)) = chosen.clone().take(at).find(|(earlier, _)| *earlier == port) {
            let finding = RULE.error_at(field.span, format!("{field} and {earlier} are both {port}"));
            found.push(finding.related(earlier.span, "the same port").help("choose another port"));
        }
        if let Some(own) = job.own_ports().find(|own| own.ports.contains(&port)) {
            let severity = error_if(own.in_every_release || job.target.release.is_some());
            let finding = RULE.at(severity, field.span, format!("srtctl uses port {port} for {}", own.purpose));
            found.push(finding.help("choose another port"));
        }
    }
    if job.engine == Some(EngineKind::Sglang) {
        check_flags(job, found);
    }
}

fn reserved(job: &Deployment, port: i64, span: Span) -> Option<Diagnostic> {
    let hardware = job.hardware.as_ref()?;
    let declared = hardware.stated.get(RESERVED_PORTS);
    let ports = hardware.get(RESERVED_PORTS)?.as_list()?;
    let listed = ports.iter().find(|listed| listed.as_int() == Some(port))?;
    let finding = match declared {
        Some(_) => {
            RULE.error_at(span, format!("port {port} is reserved on these nodes")).related(listed.span, "reserved here")
        }
        None => RULE.at(
            Severity::Warning,
            span,
            format!("a system service holds port {port} on some {} clusters", hardware.name),
        ),
    };
    Some(finding.help("choose another port"))
}

fn check_flags(job: &Deployment, found: &mut Vec<Diagnostic>) {
    for role in job.running_roles() {
        let [http, bootstrap] = launcher::sglang_ports(&role.flags);
        for entry in [http, bootstrap.filter(|_| role.kind == RoleKind::Prefill)].into_iter().flatten() {
            found.extend(integer(&entry.node).and_then(|port| reserved(job, port, entry.node.span)));
            if job.frontend() == "sglang-router" {
                let message = format!("`{}` moves a port, but the router is told the one that srtctl chose", entry.key);
                found.push(RULE.at(Severity::Warning, entry.key_span, message).help("remove the flag: srtctl sets it"));
            }
        }
    }
}
