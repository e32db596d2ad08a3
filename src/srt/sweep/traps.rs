//! Placeholders that do not do what they seem to.

use foldhash::{HashMap, HashSet};

use super::Parameter;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::catalog::{EngineKind, FlagKind, Window};
use crate::engine;
use crate::srt::layout::{RolePart, role_part};
use crate::srt::python;
use crate::srt::read::{engine_of, schema_of};

/// What srtctl fills in later, in variables, mounts, commands and prompts.
const LATER_PLACEHOLDERS: &[&str] = &[
    "node",
    "node_id",
    "job_id",
    "run_name",
    "head_node_ip",
    "log_dir",
    "model_path",
    "container_image",
    "gpus_per_node",
    "port",
    "repos",
    "pr_days",
];

/// Suggestions compare every name with every parameter, so a file with more of them gets none.
const SUGGESTED_UP_TO: usize = 256;

pub(super) fn report(template: &Map, parameters: &[Parameter], diagnostics: &mut Vec<Diagnostic>) {
    let by_name = parameters.iter().map(|parameter| (parameter.entry.key.as_str(), parameter)).collect();
    let engine = engine_of(template, schema_of(template));
    let mut search = Search { parameters, by_name, engine, mentioned: HashSet::default(), diagnostics };
    template.walk(&[], &mut |path, entry| search.entry(path, entry));
    for Parameter { entry, values, placeholder } in parameters {
        if !search.mentioned.contains(entry.key.as_str()) && entry.node.as_list().is_some() && values.len() > 1 {
            let message = format!("no value has `{placeholder}`, so each job runs {} times", values.len());
            let fault = RuleId::SweepPlaceholder.warning(entry.key_span, message);
            search.diagnostics.push(fault.help("use the parameter, or remove it"));
        }
    }
}

struct Search<'a> {
    parameters: &'a [Parameter<'a>],
    by_name: HashMap<&'a str, &'a Parameter<'a>>,
    engine: Option<EngineKind>,
    /// The parameters that are used, or that a reported placeholder was meant to use.
    mentioned: HashSet<&'a str>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Search<'a> {
    fn entry(&mut self, path: &[&str], entry: &'a Entry) {
        if let Some(name) = placeholders(&entry.key).find(|name| self.by_name.contains_key(name)) {
            self.mentioned.insert(name);
            let message = format!("`{{{name}}}` stays as it is, since placeholders in keys are not filled in");
            self.diagnostics.push(RuleId::SweepPlaceholder.warning(entry.key_span, message));
        }
        if path == ["name"] {
            if let Some(name) = placeholders(entry.node.as_str().unwrap_or_default()).next() {
                let message = format!("`{{{name}}}` stays as it is, since placeholders in `name` are not filled in");
                let fault = RuleId::SweepPlaceholder.warning(entry.node.span, message);
                self.diagnostics.push(fault.help("remove it; srtctl adds each parameter and its value to the name"));
            }
            return;
        }
        self.value(&entry.node);
        if let Some((_, RolePart::Flags, keys @ [_, ..])) = role_part(path) {
            self.swept_flag(keys, entry);
        }
    }

    fn value(&mut self, node: &'a Node) {
        match &node.value {
            Value::List(items) => {
                for item in items {
                    self.value(item);
                    item.as_map().inspect(|map| map.walk(&[], &mut |_, entry| self.value(&entry.node)));
                }
            }
            Value::Str(text) => placeholders(text).for_each(|name| self.placeholder(name, text, node)),
            Value::Map(map) => {
                if let [only] = map.iter().as_slice()
                    && only.node.is_null()
                    && self.by_name.contains_key(only.key.as_str())
                {
                    self.mentioned.insert(&only.key);
                    let message = format!("without quotes `{{{}}}` is a map, not a placeholder", only.key);
                    let fault = RuleId::SweepPlaceholder.error(node.span, message);
                    self.diagnostics.push(fault.help(format!("write `\"{{{}}}\"`", only.key)));
                }
            }
            _ => {}
        }
    }

    fn placeholder(&mut self, name: &'a str, text: &str, node: &Node) {
        if self.by_name.contains_key(name) {
            self.mentioned.insert(name);
            return;
        }
        let is_shell = text.len() < 4096 && text.contains(&format!("${{{name}}}"));
        if is_shell || LATER_PLACEHOLDERS.contains(&name) || name.starts_with(|c: char| c.is_ascii_digit()) {
            return;
        }
        let names = self.parameters.iter().take(SUGGESTED_UP_TO).map(|parameter| parameter.entry.key.as_str());
        let nearest = suggest::nearest(name, names);
        self.mentioned.extend(nearest);
        let message = format!("`sweep` has no parameter `{name}`, so `{{{name}}}` stays as it is");
        let fault = RuleId::SweepPlaceholder.warning(node.span, message).subject(name);
        self.diagnostics.push(fault.help(format!("add `{name}` to `sweep`")).suggest(nearest));
    }

    /// A swept value arrives as text, which changes the meaning of a switch and of null.
    fn swept_flag(&mut self, keys: &[&str], flag: &Entry) {
        let whole = flag.node.as_str().and_then(|text| text.strip_prefix('{')?.strip_suffix('}'));
        let (Some(parameter), Some(engine)) = (whole.and_then(|name| self.by_name.get(name)), self.engine) else {
            return;
        };
        let engine = engine::of(engine);
        let is_switch = engine.takes_command_line()
            && keys.len() == 1
            && engine
                .catalog()
                .flags
                .get(&engine.slot(&flag.key).name)
                .is_some_and(|known| known.kind_in(Window::ANY) == FlagKind::Bool);
        let Some(value) = parameter.values.iter().find(|value| is_switch || value.is_null()) else { return };
        let text = python::text(value);
        let fault = if is_switch {
            let message = format!(
                "a swept value is always text, so the switch becomes `--{} {text}`, which {} refuses",
                flag.key,
                engine.title()
            );
            RuleId::SweptSwitch.error(flag.node.span, message)
        } else {
            let message = format!("a swept value is always text, so null reaches `{}` as the word `{text}`", flag.key);
            RuleId::SweptSwitch.warning(flag.node.span, message)
        };
        let help = "use an override file, whose variants keep true, false and null";
        self.diagnostics.push(fault.related(value.span, "swept here").help(help));
    }
}

/// Each `name` of a `{name}` in the text.
fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    let is_name =
        |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-' | '.'));
    text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)).filter(is_name)
}
