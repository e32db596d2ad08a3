//! A `$NAME` stands only where a shell will read it.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::{Map, Node, Value};
use crate::engine::{Findings, Origin, Worker};
use crate::srt::{self, Common, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::LiteralVariable,
    checks: &[Check::Common(check_fields), Check::Worker(check_worker), Check::Job(check_client)],
    summary: "A `$NAME` in a flag or a variable, where no shell expands it",
    why: "srtctl and recipec's scripts quote each flag and variable, so the program gets the characters `$PORT` and not \
          a port, and `$PATH:/opt/bin` loses the old path. This is a warning, since a program may expand such text \
          itself. `setup` lines, commands, mounts and the model's path are expanded, and are not checked.",
    bad: example!(one_worker, "environment:", "  LD_LIBRARY_PATH: /opt/lib:$LD_LIBRARY_PATH"),
    good: example!(one_worker, "environment:", "  LD_LIBRARY_PATH: /opt/lib:/usr/local/cuda/lib64"),
};

/// The fields whose values are passed on as they are.
const QUOTED: [&[&str]; 4] = [&srt::SHARED_ENV, &["frontend", "args"], &["frontend", "env"], &["benchmark", "env"]];

/// The dynamic linker expands these itself.
const OF_LINKER: [&str; 3] = ["ORIGIN", "LIB", "PLATFORM"];

fn check_fields(job: &Common, found: &mut Vec<Diagnostic>) {
    for path in QUOTED {
        // A custom command is shell, and may evaluate its variables again.
        if job.origin == Origin::Source
            || path[0] != "benchmark"
            || job.fields.get_at(&["benchmark", "command"]).is_none()
        {
            job.fields.get_at(path).into_iter().for_each(|node| check(node, job.origin, found));
        }
    }
}

fn check_worker(worker: &Worker, found: &mut Findings) {
    let mut own = Vec::new();
    check_all([worker.flags.as_written(), &worker.env], worker.setup.origin, &mut own);
    own.into_iter().for_each(|finding| found.push(finding));
}

fn check_client(job: &Job, found: &mut Vec<Diagnostic>) {
    check_all([&job.extras.client_flags, &job.extras.client_env], job.origin, found);
}

fn check_all(maps: [&Map; 2], origin: Origin, found: &mut Vec<Diagnostic>) {
    maps.into_iter().flatten().for_each(|entry| check(&entry.node, origin, found));
}

fn check(node: &Node, origin: Origin, found: &mut Vec<Diagnostic>) {
    match &node.value {
        Value::Map(map) => {
            // srtctl reads and expands the variables that have its name.
            for entry in map.iter().filter(|entry| !entry.key.starts_with("SRTCTL_")) {
                check(&entry.node, origin, found);
            }
        }
        Value::List(items) => items.iter().for_each(|item| check(item, origin, found)),
        Value::Str(text) if text.contains('$') => found.extend(first_name(text).map(|name| {
            let finding = RULE.id.warning(node.span, format!("no shell expands `${name}` here, so it stays as it is"));
            finding.help(match origin {
                Origin::Source => "write the value out, or use the variable in a `setup` line, which is shell",
                _ => "write the value out",
            })
        })),
        _ => {}
    }
}

/// Only a name in capitals counts, since a `$` before other text is usually part of a pattern or of JSON Schema.
fn first_name(text: &str) -> Option<&str> {
    text.split('$').skip(1).find_map(|rest| {
        let rest = rest.trim_start_matches('{');
        let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let is_variable = name.len() > 1
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && !name.contains(|c: char| c.is_ascii_lowercase());
        (is_variable && !OF_LINKER.contains(&name)).then_some(name)
    })
}
