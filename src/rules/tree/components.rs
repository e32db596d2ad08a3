//! A row's `router` and `kv-offload-backend` are only labels, so nothing else notices if the job has neither.

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::value::{Map, Node, Text, Value};
use crate::engine::inferencex::OFFLOAD_BACKENDS;
use crate::srt::Deployment;

/// Each router's label, with the frontends of srt-slurm that are that router.
const ROUTERS: [(&str, &[&str]); 6] = [
    ("dynamo-router", &["dynamo"]),
    ("sglang-router", &["sglang-router", "sgl-router", "smg"]),
    ("vllm-router", &["vllm-router"]),
    ("atomesh", &["atomesh"]),
    ("tilert-pd-router", &["tilert-router"]),
    ("llm-d-router", &["llm-d"]),
];

/// The stores that need a process beside the server.
const SEPARATE_STORES: [&str; 1] = ["mooncake"];

/// `shell` has the lines of a harness script that starts the job. Without it, srt-slurm starts the job.
pub(crate) fn check_components(
    router: Option<&Node>,
    store: Option<&Node>,
    job: &Deployment,
    shell: Option<&[Text]>,
    diagnostics: &mut Vec<Diagnostic>,
) {
    if router.or(store).is_none() {
        return;
    }
    let beside = match shell {
        Some(lines) => lines.join("\n").to_lowercase(),
        None => ["services", "setup_script"].iter().filter_map(|field| job.fields.get(field)).map(words).collect(),
    };
    let mut report = |label: &Node, message: String, help: String| {
        diagnostics.push(RuleId::MasterRecipeMismatch.warning(label.span, message).subject(label.to_text()).help(help));
    };
    if let Some((label, name)) = router.and_then(name_of).filter(|(_, name)| !mentions(&beside, name)) {
        let frontends = ROUTERS.iter().find(|(known, _)| *known == name).map(|(_, frontends)| *frontends);
        let message = format!("results are filed under the router `{name}`, which nothing starts");
        match frontends {
            _ if beside.contains("router") => {}
            _ if shell.is_some() => {
                report(label, message, "start it in a `client.setup` line, or remove the label".into())
            }
            Some(frontends) if !frontends.contains(&job.frontend()) => {
                let help = format!("the job's frontend is `{}`: change that or the label", job.frontend());
                report(label, message, help);
            }
            _ => {}
        }
    }
    if let Some((label, name)) = store.and_then(name_of) {
        let stated = job.roles.iter().flat_map(|role| [&role.flags, &role.env]).chain([&job.fields]);
        let text: String = stated.map(words_of_map).chain([beside.clone()]).collect();
        let own = OFFLOAD_BACKENDS.iter().filter(|(known, _)| *known == name).flat_map(|(_, marks)| *marks);
        let mut any = OFFLOAD_BACKENDS.iter().flat_map(|(_, marks)| *marks);
        let is_used = match own.clone().next() {
            Some(_) => own.clone().any(|mark| text.contains(mark)),
            None => any.any(|mark| text.contains(mark)) || text.contains("offload"),
        };
        let message = |what| format!("results are filed under the KV store `{name}`, which {what}");
        if !is_used && !mentions(&beside, name) {
            report(label, message("no worker uses"), "set the flags that turn it on, or remove the label".into());
        } else if shell.is_some() && SEPARATE_STORES.contains(&name) && !mentions(&beside, name) {
            report(label, message("nothing starts"), "start it in a `setup` line, or remove the label".into());
        }
    }
}

/// A label is a name, or a map that has one.
fn name_of(label: &Node) -> Option<(&Node, &str)> {
    let name = label.as_map().map_or(Some(label), |map| map.get("name"))?;
    Some((name, name.as_str()?))
}

fn mentions(text: &str, name: &str) -> bool {
    text.replace('_', "-").contains(&name.to_lowercase().replace('_', "-"))
}

/// The keys and values that have an effect, in lower case and with dashes.
fn words_of_map(map: &Map) -> String {
    let is_on = |node: &Node| !matches!(node.value, Value::Null | Value::Bool(false) | Value::Int(0));
    let passed = map.iter().filter(|entry| is_on(&entry.node) && entry.key != "name");
    passed.map(|entry| format!("{} {}", entry.key.to_lowercase().replace('_', "-"), words(&entry.node))).collect()
}

fn words(node: &Node) -> String {
    match &node.value {
        Value::Map(map) => words_of_map(map),
        other => other.to_text().to_lowercase().replace('_', "-").to_string() + " ",
    }
}
