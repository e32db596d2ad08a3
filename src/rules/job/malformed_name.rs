//! The model and the image are named in a form that srtctl can look up.

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::Span;
use crate::engine::{Findings, Worker};
use crate::srt::Common;
use crate::srt::deployment::key;

pub(super) const RULE: Rule = Rule {
    id: RuleId::MalformedName,
    checks: &[Check::Common(check), Check::Worker(check_variables)],
    summary: "A model or an image whose name nothing can look up, or a template's blank that was never filled in",
    why: "srtctl takes all that follows `hf:` as a repository, which is `NAME` or `OWNER/NAME`, and any other model \
          as a folder or an alias. An image's name holds no space, and its tag is not empty. Both fail only inside the \
          job.\n\nIt is a warning that a model, an image, a mount or a variable holds a blank such as `__CACHE_DIR__`. \
          srtctl fills in none, but a script that runs before it may.",
    bad: &[(
        "job.yaml",
        "name: demo\nmodel: {path: \"hf://Qwen/Qwen3-32B\", container: my-image, precision: bf16}\n\
         resources: {gpu_type: b200, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1}\n",
    )],
    good: &[(
        "job.yaml",
        "name: demo\nmodel: {path: \"hf:Qwen/Qwen3-32B\", container: my-image, precision: bf16}\n\
         resources: {gpu_type: b200, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1}\n",
    )],
};

/// What is wrong, and the help.
type Fault = (&'static str, &'static str);

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    let judges: [fn(&str) -> Option<Fault>; 2] = [model_fault, image_fault];
    for (field, judge) in [key::MODEL_PATH, key::CONTAINER].map(|key| job.get(key)).into_iter().zip(judges) {
        let Some(text) = field.text().filter(|text| !text.contains('$')) else { continue };
        let fault =
            || judge(text).map(|(fault, help)| RULE.error_at(field.span, format!("`{text}` {fault}")).help(help));
        found.extend(blank(text, field.span).or_else(fault));
    }
    for mount in job.get(key::EXTRA_MOUNT).items() {
        found.extend(mount.text().and_then(|text| blank(text, mount.span)));
    }
    for entry in job.get(key::CONTAINER_MOUNTS).map().into_iter().flatten() {
        found.extend(blank(&entry.key, entry.key_span).or_else(|| blank(entry.node.as_str()?, entry.node.span)));
    }
}

fn check_variables(worker: &Worker, found: &mut Findings) {
    for entry in worker.env.iter().chain(&worker.setup.shared_env) {
        found.extend(entry.node.as_str().and_then(|text| blank(text, entry.node.span)));
    }
}

fn model_fault(path: &str) -> Option<Fault> {
    const HELP: &str = "write `hf:OWNER/NAME`";
    let Some(repository) = path.strip_prefix("hf:") else {
        let prefix = path.split_once(':')?.0.to_ascii_lowercase();
        let is_meant_for_hub = ["hf", "huggingface", "hub", "http", "https"].contains(&prefix.as_str());
        return is_meant_for_hub.then_some(("is taken for a folder", HELP));
    };
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    // One slash at its end is dropped on the way.
    let mut parts = repository.strip_suffix('/').unwrap_or(repository).split('/');
    // A folder in the container is passed to the engine just the same.
    let is_folder = repository.starts_with('/') && !repository.starts_with("//");
    (!is_folder && (parts.clone().count() > 2 || !parts.all(is_part))).then_some(("names no repository", HELP))
}

fn image_fault(image: &str) -> Option<Fault> {
    // A file may have any name, and so may an alias.
    if image.starts_with(['/', '.', '~']) || !image.contains([':', '/']) {
        return None;
    }
    let name = image.split_once("://").map_or(image, |(_, name)| name);
    let fault = match () {
        () if image.contains(char::is_whitespace) => "holds a space",
        () if image.starts_with("http://") || image.starts_with("https://") => "is a web address",
        () if name.ends_with(':') || name.contains("::") => "has an empty tag",
        () if name.split('@').next()?.rsplit(['/', '#']).next()?.matches(':').count() > 1 => "has two tags",
        () => return None,
    };
    Some((fault, "write `REPOSITORY:TAG`, a path that starts with `/`, or an alias"))
}

/// Finds `__NAME__`, or a whole text in angle brackets.
fn blank(text: &str, span: Span) -> Option<Diagnostic> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
    };
    // The macros of a compiler are spelt alike.
    let is_macro = |at: usize| text[..at].ends_with("-D") || text[..at].ends_with("-U");
    let start = text.as_bytes().windows(2).position(|pair| pair == b"__").filter(|at| !is_macro(*at));
    let underscored = start.and_then(|at| Some(&text[at..at + 4 + text[at + 2..].find("__")?]));
    let bracketed = Some(text).filter(|text| text.starts_with('<') && text.ends_with('>'));
    let blank = underscored.or(bracketed).filter(|blank| is_name(blank.trim_matches(['_', '<', '>'])))?;
    let finding = RULE.at(Severity::Warning, span, format!("srtctl does not fill in `{blank}`"));
    Some(finding.help("write the value that it stands for"))
}
