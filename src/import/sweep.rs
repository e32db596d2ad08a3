//! A sweep file's parameters, as the variables of `for` loops.

use super::{literal, names};
use crate::base::value::{Map, Text, Value};
use crate::syntax::spell;

/// Empty for a job that is no sweep.
#[derive(Clone, Default)]
pub(super) struct Sweep(Vec<Parameter>);

#[derive(Clone)]
struct Parameter {
    name: Text,
    variable: String,
    /// Each as srtctl puts it in place of the placeholder.
    values: Vec<Text>,
}

impl Sweep {
    /// `None` if a loop cannot give the same jobs under distinct names.
    pub(super) fn of(parameters: &Map) -> Option<Self> {
        let mut variables = names::Names::default();
        let mut sweep = Vec::new();
        for entry in parameters {
            let values: Vec<Text> = entry.node.as_list()?.iter().map(|item| swept(item)).collect::<Option<_>>()?;
            let is_fit = |text: &Text| spell::is_word(&text.replace('.', "_"));
            let distinct: foldhash::HashSet<_> = values.iter().map(|value| value.to_ascii_lowercase()).collect();
            if !is_fit(&entry.key) || !values.iter().all(is_fit) || distinct.len() < values.len() {
                return None;
            }
            let variable = variables.claim([names::variable(&entry.key)]);
            sweep.push(Parameter { name: entry.key.clone(), variable, values });
        }
        Some(Self(sweep))
    }

    /// The heads of the loops, outermost first.
    pub(super) fn loops(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|parameter| {
            let list = parameter.integers().map(|numbers| literal::integers(&numbers)).unwrap_or_else(|| {
                let spelt = |text: &Text| literal::variable(text).map_or_else(|| spell::string(text), str::to_owned);
                format!("[{}]", parameter.values.iter().map(spelt).collect::<Vec<_>>().join(", "))
            });
            format!("for {} in {list}", parameter.variable)
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What srtctl adds to a point's name, as it stands in a string.
    pub(super) fn suffix(&self) -> String {
        self.0.iter().map(|parameter| format!("_{}\\({})", parameter.name, parameter.variable)).collect()
    }

    /// The suffix of each point, in srtctl's order.
    pub(super) fn suffixes(&self) -> Vec<String> {
        self.0.iter().fold(vec![String::new()], |starts, Parameter { name, values, .. }| {
            starts.iter().flat_map(|start| values.iter().map(move |value| format!("{start}_{name}{value}"))).collect()
        })
    }

    fn whole(&self, text: &str) -> Option<&Parameter> {
        let name = text.strip_prefix('{')?.strip_suffix('}')?;
        self.0.iter().find(|parameter| parameter.name == name)
    }

    /// The variable that a value stands for, if it is a positive integer at every point.
    pub(super) fn count(&self, value: &Value) -> Option<&str> {
        let parameter = self.whole(value.as_str()?)?;
        parameter.integers()?.iter().all(|number| *number > 0).then_some(&parameter.variable)
    }

    /// Text that has placeholders, as source.
    pub(super) fn expression(&self, text: &str) -> Option<String> {
        if let Some(parameter) = self.whole(text) {
            return Some(parameter.variable.clone());
        }
        let has = |parameter: &&Parameter| text.contains(&format!("{{{}}}", parameter.name));
        let filled = |text: String, Parameter { name, variable, .. }: &Parameter| {
            text.replace(&format!("{{{name}}}"), &format!("\\({variable})"))
        };
        self.0.iter().find(has)?;
        Some(format!("\"{}\"", self.0.iter().fold(spell::escaped(text), filled)))
    }

    /// Whether source may read one of the variables.
    pub(super) fn is_read_by(&self, source: &str) -> bool {
        let mut words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
        !self.is_empty() && words.any(|word| self.0.iter().any(|parameter| parameter.variable == word))
    }
}

impl Parameter {
    fn integers(&self) -> Option<Vec<i64>> {
        self.values.iter().map(|text| literal::variable(text)?.parse().ok()).collect()
    }
}

/// A scalar in Python's spelling.
fn swept(value: &Value) -> Option<Text> {
    match value {
        Value::Null => Some("None".into()),
        Value::Bool(on) => Some(if *on { "True" } else { "False" }.into()),
        Value::Decimal(_) => value.as_f64().map(|number| Value::from_f64(number).to_text()),
        // As a loop's value, this text would become a boolean.
        Value::Str(text) if matches!(text.as_str(), "true" | "false") => None,
        Value::Int(_) | Value::Str(_) => Some(value.to_text()),
        Value::Date(_) | Value::List(_) | Value::Map(_) => None,
    }
}
