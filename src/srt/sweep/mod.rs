//! Sweep files: one job for each combination of the values under `sweep`, put in for `{name}` placeholders.

mod traps;

use super::python;
use super::read::{Budget, Expanded};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::{Entry, Map, Node, Value};

struct Parameter<'a> {
    entry: &'a Entry,
    placeholder: String,
    values: Vec<Node>,
}

pub(super) fn expand(root: &Map, span: Span, diagnostics: &mut Vec<Diagnostic>) -> Vec<Expanded> {
    let mut template = root.clone();
    template.remove("sweep");
    let jobs = root.entry("sweep").map_or(Ok(Vec::new()), |sweep| {
        let parameters = parameters(sweep, diagnostics)?;
        let jobs = jobs(&template, &parameters, span, sweep.key_span)?;
        traps::report(&template, &parameters, diagnostics);
        Ok(jobs)
    });
    jobs.unwrap_or_else(|fault| {
        diagnostics.push(fault);
        Vec::new()
    })
}

/// The loader takes a `sweep` under `benchmark` if each parameter is a list, and then never looks at it.
pub(super) fn misplaced(job: &Map) -> Option<Diagnostic> {
    let entry = job.entry_at(&["benchmark", "sweep"]).filter(|entry| !entry.node.is_null())?;
    let sweep = entry.node.as_map();
    let refused = match sweep.and_then(|sweep| sweep.entry("parameters")) {
        Some(listed) => match listed.node.as_map() {
            Some(parameters) => parameters.iter().find(|it| it.node.as_list().is_none()).map(|it| (it, "a list")),
            None => Some((listed, "a map")),
        },
        None => {
            let mut parameters = sweep.into_iter().flatten().filter(|it| it.key != "mode");
            parameters.find(|it| it.node.as_list().is_none()).map(|it| (it, "a list"))
        }
    };
    let fault = match refused {
        Some((Entry { key, key_span, node }, wanted)) => {
            let message = format!("`{key}` of `benchmark.sweep` must be {wanted}, but it is {}", node.kind());
            RuleId::SweepValues.error(*key_span, message)
        }
        None => RuleId::SweepValues.warning(entry.key_span, "`benchmark.sweep` has no effect"),
    };
    Some(fault.help("move `sweep` to the top level, and write \"{name}\" where each parameter goes"))
}

fn parameters<'a>(sweep: &'a Entry, diagnostics: &mut Vec<Diagnostic>) -> Result<Vec<Parameter<'a>>, Diagnostic> {
    let Some(listed) = sweep.node.as_map() else {
        let message = format!("`sweep` must be a map from names to lists, but it is {}", sweep.node.kind());
        return Err(RuleId::SweepValues.error(sweep.key_span, message));
    };
    let mut parameter = |entry: &'a Entry| {
        let Entry { key, node, .. } = entry;
        let fault = |message: String| RuleId::SweepValues.warning(node.span, message);
        let text = |text: &str| Node::derived(text, node.span);
        let as_list = || format!("write a list, as in `{key}: [{}]`", node.to_text());
        // Python goes through text by its characters, and through a map by its keys.
        let values: Vec<Node> = match &node.value {
            Value::List(items) => items.clone(),
            Value::Str(word) => {
                limits::DEPLOYMENTS.check(word.len(), node.span)?;
                let help = if key == "mode" {
                    "a sweep has no modes; to pair values, use a `zip_override_` group".into()
                } else {
                    as_list()
                };
                diagnostics.push(fault(format!("`{key}` is no list, so srtctl sweeps over its characters")).help(help));
                word.matches(|_| true).map(text).collect()
            }
            Value::Map(map) => {
                let help = "list each parameter directly under `sweep`";
                diagnostics.push(fault(format!("`{key}` is no list, so srtctl sweeps over its keys")).help(help));
                map.iter().map(|entry| text(&entry.key)).collect()
            }
            other => {
                let message = format!("the parameter `{key}` must be a list, but it is {}", other.kind());
                return Err(RuleId::SweepValues.error(node.span, message).help(as_list()));
            }
        };
        if values.is_empty() {
            diagnostics
                .push(fault(format!("`{key}` has no values, so the sweep has no jobs")).help("list at least one"));
        }
        Ok(Parameter { entry, placeholder: format!("{{{key}}}"), values })
    };
    listed.iter().map(&mut parameter).collect()
}

fn jobs(template: &Map, parameters: &[Parameter], span: Span, sweep: Span) -> Result<Vec<Expanded>, Diagnostic> {
    let count = parameters.iter().fold(1_usize, |count, parameter| count.saturating_mul(parameter.values.len()));
    let mut budget = Budget::default();
    budget.add_jobs(count, template.size(size_of::<Node>()) + parameters.len() * size_of::<Node>(), sweep)?;
    let job = |number: usize| {
        // The last parameter changes fastest.
        let mut stride = count;
        let pick = |parameter| {
            let Parameter { values, .. }: &Parameter = parameter;
            stride /= values.len();
            (parameter, &values[number / stride % values.len()])
        };
        let mut point = Point { values: parameters.iter().map(pick).collect(), budget: &mut budget };
        let mut fields = template.clone();
        fields.nodes_mut().try_for_each(|node| point.fill(node))?;
        let selector = point.spelt("=", ", ");
        if let Some(name) = template.get("name") {
            let whole = format!("{}_{}", python::text(name), point.spelt("", "_"));
            fields.set("name", Node::derived(whole.as_str(), name.span));
        }
        budget.add_bytes(2 * selector.len(), sweep)?;
        Ok(Expanded { selector, span, fields })
    };
    (0..count).map(job).collect()
}

struct Point<'a> {
    values: Vec<(&'a Parameter<'a>, &'a Node)>,
    budget: &'a mut Budget,
}

impl Point<'_> {
    fn fill(&mut self, node: &mut Node) -> Result<(), Diagnostic> {
        let mut text = match &mut node.value {
            Value::Map(map) => return map.nodes_mut().try_for_each(|node| self.fill(node)),
            Value::List(items) => return items.iter_mut().try_for_each(|item| self.fill(item)),
            Value::Str(text) if text.contains('{') => text.to_string(),
            _ => return Ok(()),
        };
        // Searching counts too, since a file may have many parameters and many placeholders.
        self.budget.add_bytes(self.values.len() * text.len(), node.span)?;
        for (Parameter { placeholder, .. }, value) in &self.values {
            let uses = text.matches(placeholder.as_str()).count();
            if uses == 0 {
                continue;
            }
            self.budget.add_bytes(uses.saturating_mul(value.size(size_of::<Node>())), node.span)?;
            let replacement = match &value.value {
                Value::List(_) if text == *placeholder => {
                    *node = Node { span: node.span, ..(*value).clone() };
                    node.mark_indirect();
                    return Ok(());
                }
                Value::List(items) => items.iter().map(|item| python::text(item)).collect::<Vec<_>>().join(","),
                other => python::text(other),
            };
            limits::VALUE_BYTES.check(text.len().saturating_add(uses.saturating_mul(replacement.len())), node.span)?;
            text = text.replace(placeholder, &replacement);
            *node = Node::derived(text.as_str(), node.span);
        }
        Ok(())
    }

    fn spelt(&self, between: &str, separator: &str) -> String {
        let pair = |(parameter, value): &(&Parameter, &Node)| {
            format!("{}{between}{}", parameter.entry.key, python::text(value))
        };
        self.values.iter().map(pair).collect::<Vec<_>>().join(separator)
    }
}
