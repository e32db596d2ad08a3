//! Schema 2's services, host commands and fatal log patterns can be loaded.

use foldhash::HashMap;

use super::{Check, JobFinding, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::srt::deployment::{Service, key};
use crate::srt::{Common, Schema, fields};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Services,
    checks: &[Check::Common(check)],
    summary: "In schema 2, services, host commands or log patterns that srtctl refuses",
    why: "Services have names of their own, and a generic one has a command. There is at most one Mooncake master. \
          etcd and NATS share a node, so both are dedicated or neither. A pool is a service with `nodes`. A terminal \
          service ends the job, so it needs the `manual` benchmark. Host commands are not blank, and the brackets of \
          a fatal log pattern are closed.\n\nAn unknown type of service is a warning, unless it is a slip away from a \
          known one.",
    bad: example!(
        schema_2,
        "roles:",
        "  agg: {nodes: 1, workers: 1}",
        "services:",
        "  - {name: etcd, type: etcd, placement: {node: dedicated}}",
        "  - {name: nats, type: nats}",
    ),
    good: example!(
        schema_2,
        "roles:",
        "  agg: {nodes: 1, workers: 1}",
        "services:",
        "  - {name: etcd, type: etcd, placement: {node: dedicated}}",
        "  - {name: nats, type: nats, placement: {node: dedicated}}",
    ),
};

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    if job.target.schema == Schema::V1 {
        return;
    }
    let mut named: HashMap<&str, Service> = HashMap::default();
    for service in job.services() {
        if let Some((name, first)) = service.name.text().and_then(|name| Some((name, named.insert(name, service)?))) {
            let finding = RULE.error_at(service.name.span, format!("two services are named `{name}`"));
            found.push(finding.related(first.name.span, "the other one"));
        }
    }
    job.services().filter(|service| service.is_enabled()).for_each(|service| check_one(job, service, &named, found));

    let mut masters = job.services().filter(|service| service.is_mooncake_master());
    if let (Some(first), Some(second)) = (masters.next(), masters.next()) {
        let finding = RULE.error_at(second.name.span, "a job has at most one Mooncake master");
        found.push(finding.related(first.name.span, "the first one"));
    }
    let mut sharing = job.services().filter(|it| it.is_discovery() && !it.fields.get(key::EXTERNAL).is_set());
    if let (Some(dedicated), Some(other)) = (job.dedicated_discovery(), sharing.find(|it| !it.is_dedicated())) {
        let finding = RULE.error_at(other.name.span, "etcd and NATS share a node, but only one of them is dedicated");
        found.push(finding.related(dedicated.span, "this one is").help("place both on `dedicated`, or neither"));
    }
    check_host(job, found);
}

fn check_one(job: &Common, service: Service, named: &HashMap<&str, Service>, found: &mut Vec<Diagnostic>) {
    let [pool, terminal, external, command] =
        [key::POOL, key::TERMINAL, key::EXTERNAL, key::COMMAND].map(|key| service.fields.get(key));
    let types = fields::at(Schema::V2, &["services", "type"]).map_or(&[][..], |field| &field.choices);
    if !types.contains(&service.kind) {
        // Newer releases add types, but none that is a slip away from another.
        let is_slip =
            suggest::nearest_within(service.kind, types.iter().copied(), 1 + service.kind.len() / 8).is_some();
        found.extend(RULE.unknown_name(error_if(is_slip), service.fields.get(key::TYPE), types.iter().copied()));
    }
    if service.kind == "generic" && command.items().next().is_none() && !external.is_set() {
        found.push(RULE.error_at(service.name.span, "a generic service needs a `command`"));
    }
    let has_nodes = |name: &str| named.get(name).is_some_and(|owner| owner.fields.get(key::NODES).is_set());
    if let Some(name) = pool.text().filter(|name| !has_nodes(name)) {
        found.push(RULE.error_at(pool.span, format!("no service named `{name}` has `nodes` of its own")));
    }
    if terminal.is_true() && external.is_set() {
        let finding = RULE.error_at(terminal.span, "an external service cannot end the job");
        found.push(finding.related(external.span, "runs elsewhere"));
    }
    if terminal.is_true() && job.benchmark_type() != "manual" {
        let finding =
            RULE.error_at(terminal.span, "a terminal service ends the job, so the benchmark must be `manual`");
        found.push(finding.with_field(job.get(key::BENCHMARK_TYPE), "the benchmark"));
    }
}

fn check_host(job: &Common, found: &mut Vec<Diagnostic>) {
    let commands = job.get(key::HOST_COMMANDS).items().chain(job.get(key::HOST_TEARDOWN).items());
    for command in commands.filter(|command| command.text().is_some_and(|text| text.trim().is_empty())) {
        found.push(RULE.error_at(command.span, format!("{command} holds a blank command")));
    }
    let timeout = job.get(key::HOST_TIMEOUT);
    if timeout.integer().is_some_and(|seconds| seconds < 1) {
        found.push(RULE.error_at(timeout.span, format!("{timeout} must be at least 1")));
    }
    for pattern in job.get(key::FATAL_LOG_PATTERNS).items() {
        if let Some(fault) = pattern.text().and_then(pattern_fault) {
            let finding = RULE.error_at(pattern.span, format!("this is no regular expression: {fault}"));
            found.push(finding.help("put `\\` before a character that should stand for itself"));
        }
    }
}

/// The faults that plain text has when it is read as a pattern. Python's finer syntax is taken on trust.
fn pattern_fault(pattern: &str) -> Option<&'static str> {
    if pattern.starts_with(['*', '+', '?']) {
        return Some("it starts by repeating nothing");
    }
    let (mut groups, mut in_class) = (0_usize, false);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('\\', _) if characters.next().is_none() => return Some("it ends in `\\`"),
            ('[', false) | (']', true) => in_class = !in_class,
            ('(', false) => groups += 1,
            (')', false) if groups == 0 => return Some("a `)` closes nothing"),
            (')', false) => groups -= 1,
            _ => {}
        }
    }
    (in_class || groups > 0).then_some("a bracket is never closed")
}
