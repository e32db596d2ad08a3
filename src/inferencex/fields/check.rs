//! Checks a value against the definition of its fields.

use smallvec::SmallVec;

use super::{CHANGELOG, Field, Kind, MASTER, Presence, RUNNERS};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::{Edit, Span};
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::inferencex::Tree;

/// Reports the unknown, missing and wrongly typed fields of a whole file.
pub(crate) fn check(root: &Node, kind: &Kind, tree: &Tree, diagnostics: &mut Vec<Diagnostic>) {
    let start = Span { end: root.span.start, ..root.span };
    Checker { tree: Some(tree), path: SmallVec::new(), diagnostics }.value(root, kind, start);
}

pub(super) fn settings(settings: &Map, fields: &[Field], span: Span, diagnostics: &mut Vec<Diagnostic>) {
    let path = SmallVec::from_slice(&["inferencex"]);
    Checker { tree: None, path, diagnostics }.record(settings, &[fields], span);
}

struct Checker<'a> {
    /// `None` in source, which serves both generations.
    tree: Option<&'a Tree>,
    path: SmallVec<[&'a str; 8]>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    /// `owner` is where a missing field of this value belongs.
    fn value(&mut self, node: &'a Node, kind: &Kind, owner: Span) {
        match (kind, &node.value) {
            (Kind::Any, _) | (Kind::Bool, Value::Bool(_)) => {}
            (Kind::Text, Value::Str(text)) if !text.is_empty() => {}
            (Kind::Choice(choices), Value::Str(text)) if choices.contains(&text.as_str()) || self.is_newer(text) => {}
            (Kind::Int { min, .. }, Value::Int(number)) if number >= min => {}
            (Kind::Fraction, value) if value.as_f64().is_some_and(|share| share > 0.0 && share <= 1.0) => {}
            (Kind::List { item: kind, may_be_empty }, Value::List(items)) if *may_be_empty || !items.is_empty() => {
                for item in items {
                    let first_key = item.as_map().and_then(|map| map.iter().next());
                    self.value(item, kind, first_key.map_or(item.span, |entry| entry.key_span));
                }
            }
            (Kind::MapOf(kind), Value::Map(map)) => map.iter().for_each(|entry| self.entry(entry, kind)),
            (Kind::Record(groups), Value::Map(map)) => self.record(map, groups, owner),
            (Kind::Switch { key, on, off }, Value::Map(map)) => {
                let is_on = map.get(key).and_then(|node| node.as_bool()) == Some(true);
                self.value(node, if is_on { on } else { off }, owner);
            }
            _ => self.wrong_type(node, kind),
        }
    }

    /// Whether the tree's validator has a field or a label that recipec does not know.
    fn is_newer(&self, name: &str) -> bool {
        self.tree.is_some_and(|tree| tree.validator.has(name))
            && ![MASTER, RUNNERS, CHANGELOG].iter().any(|file| file.has_field(name))
    }

    fn entry(&mut self, entry: &'a Entry, kind: &Kind) {
        self.path.push(&entry.key);
        self.value(&entry.node, kind, entry.key_span);
        self.path.pop();
    }

    fn record(&mut self, map: &'a Map, groups: &[&[Field]], owner: Span) {
        let tree = self.tree;
        let is_in_validator = |name: &str| tree.is_some_and(|tree| tree.validator.has(name));
        let all = || groups.iter().copied().flatten();
        let fields = || {
            all().filter(|field| tree.is_none_or(|tree| field.is_in(tree.generation)) || is_in_validator(field.name))
        };
        let mut meant = Vec::new();
        for entry in map {
            match fields().find(|field| field.name == entry.key) {
                Some(field) if field.presence == Presence::Optional && entry.node.is_null() => {}
                // The backend was a plain name until the validator got `kv-p2p-transfer`.
                Some(Field { name: "kv-offload-backend", .. })
                    if tree.is_some_and(|tree| tree.validator.lacks("kv-p2p-transfer")) =>
                {
                    self.entry(entry, &Kind::Text)
                }
                Some(field) => self.entry(entry, &field.kind),
                None if self.is_newer(&entry.key) => {}
                None => {
                    let unused = fields().map(|field| field.name).filter(|name| map.get(name).is_none());
                    let nearest = suggest::nearest(&entry.key, unused);
                    meant.extend(nearest);
                    self.unknown(entry, nearest, all().any(|field| field.name == entry.key));
                }
            }
        }
        let is_required = |field: &&Field| match field.presence {
            Presence::Unless(other) => map.get(other).is_none() || fields().all(|field| field.name != other),
            presence => presence == Presence::Required,
        };
        for field in fields().filter(is_required) {
            if map.get(field.name).is_none() && !meant.contains(&field.name) {
                let message = format!("{} has no `{}`", self.name(), field.name);
                let help = format!("add `{}`: {}", field.name, in_passing(field.description));
                self.report(RuleId::MissingKey.error(owner, message).help(help), Some(field.name));
            }
        }
    }

    fn unknown(&mut self, entry: &Entry, nearest: Option<&str>, is_of_other_generation: bool) {
        let message = format!("unknown key `{}` in {}", entry.key, self.name());
        let mut diagnostic = RuleId::UnknownKey.error(entry.key_span, message).suggest(nearest);
        if is_of_other_generation {
            diagnostic = diagnostic.help("only a tree that runs srt-slurm 2.x has this field");
        } else if let Some(name) = nearest.filter(|name| self.tree.is_some() && *name == entry.key.replace('_', "-")) {
            diagnostic = diagnostic
                .help(format!("write `{name}`: InferenceX lets this spelling pass, and then does not read it"));
            if !entry.node.indirect {
                diagnostic =
                    diagnostic.fix(format!("write `{name}`"), vec![Edit { span: entry.key_span, text: name.into() }]);
            }
        }
        self.report(diagnostic, Some(&entry.key));
    }

    fn wrong_type(&mut self, node: &Node, kind: &Kind) {
        let found = match &node.value {
            Value::Str(text) if text.is_empty() => "empty".into(),
            Value::List(items) if items.is_empty() => "an empty list".into(),
            Value::Str(text) if text.len() <= 40 => format!("the text `{text}`"),
            Value::Int(_) | Value::Decimal(_) | Value::Bool(_) => format!("`{}`", node.to_text()),
            other => other.kind().into(),
        };
        let is_coerced = match (kind, node.as_str()) {
            (Kind::Int { min, strict: false }, Some(text)) => text.parse().is_ok_and(|number: i64| number >= *min),
            (Kind::Bool, Some(text)) => matches!(text, "true" | "false"),
            _ => false,
        };
        let severity = if is_coerced && self.tree.is_some() { Severity::Warning } else { Severity::Error };
        let message = format!("{} must be {}, but it is {found}", self.name(), expected(kind));
        let diagnostic = RuleId::WrongType.finding(severity, node.span, message);
        let diagnostic = match (kind, &node.value) {
            _ if is_coerced => diagnostic.help("remove the quotes"),
            (Kind::Choice(choices), Value::Str(text)) => {
                diagnostic.suggest(suggest::nearest(text, choices.iter().copied()))
            }
            (Kind::Text, Value::Int(_) | Value::Decimal(_) | Value::Date(_) | Value::Bool(_)) => {
                diagnostic.help("put it in quotes")
            }
            _ => diagnostic,
        };
        self.report(diagnostic, None);
    }

    /// The value in hand, for a message.
    fn name(&self) -> String {
        self.path.last().map_or_else(|| "this".into(), |key| format!("`{key}`"))
    }

    fn report(&mut self, diagnostic: Diagnostic, key: Option<&str>) {
        let path = self.path.iter().copied().chain(key).collect::<Vec<_>>().join(".");
        let mut diagnostic = diagnostic.subject(key.unwrap_or_default());
        diagnostic.path = Some(path).filter(|path| !path.is_empty());
        self.diagnostics.push(diagnostic);
    }
}

fn expected(kind: &Kind) -> String {
    match kind {
        Kind::Text => "text".into(),
        Kind::Choice(choices) => format!("one of `{}`", choices.join("`, `")),
        Kind::Bool => "true or false".into(),
        Kind::Int { min, .. } => format!("an integer of at least {min}"),
        Kind::Fraction => "a number above 0 and at most 1".into(),
        Kind::List { may_be_empty: true, .. } => "a list".into(),
        Kind::List { may_be_empty: false, .. } => "a list of at least one item".into(),
        Kind::Any | Kind::MapOf(_) | Kind::Record(_) | Kind::Switch { .. } => "a map".into(),
    }
}

/// The first sentence of a description, as part of a message.
fn in_passing(description: &str) -> String {
    let mut sentence = description.split(". ").next().unwrap_or_default().trim_end_matches('.').to_owned();
    if let Some(first) = sentence.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    sentence
}
