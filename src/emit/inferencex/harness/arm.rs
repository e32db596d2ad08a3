//! What a harness script sets up for one segment: the server, as a launch script has it, and the client.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::emit::dispatch::{self, Arm, Choice, Statement};
use crate::emit::inferencex::key::Member;
use crate::emit::server::{self, RunTime};
use crate::emit::shell::Speller;
use crate::engine;
use crate::inferencex::master::Scenario;
use crate::language::eval::Script;

const RUN_TIME: RunTime =
    RunTime { model_path: r#""${MODEL_PATH:-$MODEL}""#, served_name: r#""$MODEL""#, port: r#""$PORT""# };

/// The options of `run_benchmark_serving`. A later one replaces an earlier.
const CLIENT_OPTIONS: [&str; 18] = [
    "model",
    "port",
    "backend",
    "endpoint",
    "input-len",
    "output-len",
    "random-range-ratio",
    "num-prompts",
    "max-concurrency",
    "result-filename",
    "result-dir",
    "bench-serving-dir",
    "server-pid",
    "tokenizer",
    "tokenizer-mode",
    "use-chat-template",
    "dsv4",
    "trust-remote-code",
];

pub(super) fn of(script: &Script, scenario: Scenario, speller: &Speller) -> Arm {
    let extras = &script.extras;
    let mut arm = server::arm(script, RUN_TIME, speller);
    for (name, lines) in [("setup", &extras.setup), ("client_setup", &extras.client_setup)] {
        arm.statements.extend((!lines.is_empty()).then(|| server::function(name, lines)));
    }
    let served_name = engine::inferencex::name_for_client(script.engine.kind(), &script.flags);
    let mut variables = Map::default();
    let mut client = Vec::new();
    if scenario == Scenario::Agentic {
        variables.extend(served_name.map(|name| Entry::new("SERVED_MODEL_NAME", name.clone())));
    } else {
        client.push(served_name.map_or(r#"--model "$MODEL""#.into(), |name| {
            format!(r#"--model {} --tokenizer "$MODEL""#, speller.word(name))
        }));
        let states = |name| extras.client_flags.iter().find(|entry| option(entry) == name);
        if states("backend").is_none() {
            client.push(format!("--backend {}", script.command.client_backend));
        }
        let has_template = states("dsv4").is_some_and(|entry| entry.node.as_bool() == Some(true));
        if script.speculates && !has_template && states("use-chat-template").is_none() {
            client.push("--use-chat-template".into());
        }
    }
    for entry in &extras.client_flags {
        let row = |values: &[Node]| {
            values
                .iter()
                .fold(speller.text(&format!("--{}", option(entry))), |row, value| row + " " + &speller.word(value))
        };
        client.extend(values(&entry.node).map(row));
    }
    variables.extend(extras.client_env.iter().cloned());
    arm.arrays.extend([("client_variables", speller.assignments(&variables)), ("client", client)]);
    arm
}

fn option(entry: &Entry) -> String {
    entry.key.replace('_', "-")
}

/// The words after an option. `None` leaves the option out.
fn values(node: &Node) -> Option<&[Node]> {
    match &node.value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some(&[]),
        Value::List(items) => Some(items),
        _ => Some(std::slice::from_ref(node)),
    }
}

/// Reports client flags that would fail only once the model has loaded.
pub(super) fn check_client(member: Member, diagnostics: &mut Vec<Diagnostic>) {
    for entry in &member.job.extras.client_flags {
        let (Some(values), name) = (values(&entry.node), option(entry)) else { continue };
        let is_split = |text: &str| text.is_empty() || text.contains(|c: char| c.is_whitespace() || "*?[".contains(c));
        if member.scenario() == Scenario::Fixed && !CLIENT_OPTIONS.contains(&name.as_str()) {
            let fault = RuleId::ScriptClient
                .warning(entry.key_span, format!("`run_benchmark_serving` has no option `--{name}`"));
            let fault = fault.help("it gives up on an unknown option, and writes no result");
            diagnostics.push(fault.suggest(suggest::nearest(&name, CLIENT_OPTIONS)));
        } else if member.scenario() == Scenario::Agentic
            && (is_split(&name) || values.iter().any(|value| is_split(&value.to_text())))
        {
            let fault =
                RuleId::ScriptClient.error(entry.node.span, "InferenceX's replay command cannot keep this as one word");
            diagnostics
                .push(fault.help("it is split at spaces and expanded as a pattern: write a value without either"));
        }
    }
}

/// The arrays in which a throughput and an accuracy job may differ, with the names for what is only in one or the
/// other.
const SPLIT_ARRAYS: [(&str, [&str; 2]); 2] =
    [("variables", ["throughput_variables", "accuracy_variables"]), ("server", ["throughput_flags", "accuracy_flags"])];

/// One arm for a throughput job and its accuracy job, unless they differ in more than flags and variables.
pub(super) fn merge(throughput: &Arm, accuracy: &Arm) -> Option<Arm> {
    let mut merged = Arm { statements: throughput.statements.clone(), arrays: Vec::new() };
    for ((name, one), (_, other)) in throughput.arrays.iter().zip(&accuracy.arrays) {
        let (shared, only_one): (Vec<_>, Vec<_>) = one.iter().cloned().partition(|row| other.contains(row));
        merged.arrays.push((name, shared));
        if one != other {
            let (_, names) = SPLIT_ARRAYS.into_iter().find(|(array, _)| array == name)?;
            merged.arrays.extend(
                names.into_iter().zip([only_one, other.iter().filter(|row| !one.contains(row)).cloned().collect()]),
            );
        }
    }
    (throughput.statements == accuracy.statements).then_some(merged)
}

/// Drops the arrays that no arm fills, and gives each arm an empty form of what only others define. Names all that is
/// defined.
pub(super) fn complete(choices: &mut [Choice]) -> Vec<&'static str> {
    let arrays = choices.iter().flat_map(|choice| &choice.arm).flat_map(|arm| &arm.arrays);
    let mut defined: Vec<&str> = arrays.filter(|(_, rows)| !rows.is_empty()).map(|(name, _)| *name).collect();
    for arm in choices.iter_mut().flat_map(|choice| &mut choice.arm) {
        arm.arrays.retain(|(name, _)| defined.contains(name));
    }
    for empty in
        [Statement::variable("config", "''"), server::function("setup", &[]), server::function("client_setup", &[])]
    {
        let name = empty.name;
        if dispatch::define_everywhere(choices, empty) {
            defined.push(name);
        }
    }
    defined
}
