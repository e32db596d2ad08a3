//! Checks a deployment's keys and types as srtctl's loader does.

use smallvec::SmallVec;

use super::{Field, Fields, Type};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::source::{Edit, Span};
use crate::base::suggest;
use crate::base::value::{Entry, Map, Node, Value};
use crate::engine::Origin;
use crate::srt::layout::{self, RolePart};
use crate::srt::{Common, Job, Role, Schema};

/// Reports unknown, missing and wrongly typed fields.
pub(crate) fn check_fields(deployment: &Common, diagnostics: &mut Vec<Diagnostic>) {
    let mut checker = Checker { deployment, diagnostics, path: SmallVec::new(), engine: None };
    checker.section(super::top(deployment.target.schema), &deployment.fields, deployment.span);
}

/// The same for the counts and the variables of the roles.
pub(crate) fn check_role_fields(deployment: &Job, diagnostics: &mut Vec<Diagnostic>) {
    let mut checker = Checker { deployment, diagnostics, path: SmallVec::new(), engine: None };
    deployment.roles.iter().for_each(|role| checker.role(role));
}

pub(super) struct Checker<'a> {
    pub(super) deployment: &'a Common,
    pub(super) diagnostics: &'a mut Vec<Diagnostic>,
    /// The keys that lead to the value in hand.
    pub(super) path: SmallVec<[&'a str; 8]>,
    /// The engine whose section the value is in.
    pub(super) engine: Option<&'a str>,
}

impl<'a> Checker<'a> {
    fn role(&mut self, role: &'a Role) {
        let schema = self.deployment.target.schema;
        for (part, count) in
            [(RolePart::Nodes, &role.nodes), (RolePart::Workers, &role.workers), (RolePart::Gpus, &role.gpus)]
        {
            if let Some(count) = count.as_ref().filter(|count| count.node.as_int().is_none()) {
                self.path = layout::role_path(self.deployment, role.kind, part).as_slice().into();
                if let Some(field) = super::at(schema, &self.path) {
                    self.value(field, &count.node, count.key_span);
                }
            }
        }
        if role.env.iter().any(|entry| entry.node.as_str().is_none()) {
            self.path = layout::role_path(self.deployment, role.kind, RolePart::Env).as_slice().into();
            self.free_map(&Type::Text, &role.env);
        }
    }

    fn section(&mut self, fields: &'static Fields, map: &'a Map, owner: Span) {
        let outer_engine = self.engine;
        if matches!(self.path.last(), Some(&("backend" | "engine"))) {
            // The other keys of an engine that is not known cannot be judged by engine.
            let stated = map.get("type").map_or(Some("sglang"), |node| node.as_str());
            self.engine = stated.filter(|name| fields.named("type").is_some_and(|field| field.choices.contains(name)));
        }
        let mut meant = Vec::new();
        for entry in map {
            let key = entry.key.as_str();
            let found = fields.find(key, self.engine);
            self.path.push(key);
            match found {
                Some(field) if field.exists_in(self.deployment.target.release) => {
                    self.unpublished(field, entry);
                    self.value(field, &entry.node, entry.key_span);
                }
                Some(field) => self.not_in_release(field, entry),
                None => meant.extend(self.unknown(fields, map, entry)),
            }
            self.path.pop();
        }
        for field in fields.iter().filter(|field| field.required) {
            if map.get(field.name).is_none() && !meant.contains(&field.name) {
                self.missing(field, owner);
            }
        }
        self.engine = outer_engine;
    }

    fn value(&mut self, field: &'static Field, node: &'a Node, key_span: Span) {
        for kind in field.types.iter() {
            match (kind, &node.value) {
                (Type::Section, Value::Map(map)) => return self.section(&field.children, map, key_span),
                (Type::Map(item), Value::Map(map)) => return self.free_map(item, map),
                (Type::List(item), Value::List(items)) => return self.list(field, item, items),
                _ => {}
            }
        }
        if !field.types.accept(node, &field.choices) {
            self.wrong_field(field, node);
        }
    }

    fn list(&mut self, field: &'static Field, kind: &Type, items: &'a [Node]) {
        for item in items {
            match &item.value {
                Value::Map(map) if *kind == Type::Section => self.section(&field.children, map, item.span),
                value if kind.accepts(value, &[]) => {}
                _ => self.wrong_part(&format!("each item of `{}`", self.dotted()), kind, item),
            }
        }
    }

    fn free_map(&mut self, kind: &Type, map: &'a Map) {
        for Entry { key, node, .. } in map.iter().filter(|entry| !kind.accepts(&entry.node, &[])) {
            self.path.push(key);
            self.wrong_part(&format!("the value of `{key}`"), kind, node);
            self.path.pop();
        }
    }

    fn missing(&mut self, field: &'static Field, owner: Span) {
        let launcher_adds = self.deployment.origin.is_for_launcher()
            && matches!(self.path.first().unwrap_or(&field.name), &("model" | "telemetry"));
        if launcher_adds {
            return;
        }
        let place = if self.path.is_empty() { "the recipe".to_owned() } else { format!("`{}`", self.dotted()) };
        let needed: Vec<&str> = field.children.iter().filter(|child| child.required).map(|child| child.name).collect();
        let help = match needed.as_slice() {
            [] => format!("add `{}`. {}", field.name, field.description),
            _ => format!("add `{}` with `{}`", field.name, needed.join("`, `")),
        };
        let message = format!("{place} has no `{}`, which srtctl requires", field.name);
        self.path.push(field.name);
        self.report(RuleId::MissingKey.error(owner, message).subject(field.name).help(help));
        self.path.pop();
    }

    fn wrong_field(&mut self, field: &Field, node: &Node) {
        let takes = |wanted: Type| field.types.iter().any(|kind| *kind == wanted);
        let takes_list = field.types.iter().any(|kind| matches!(kind, Type::List(_)));
        let subject = format!("`{}`", self.dotted());
        let Some(mut fault) = self.wrong_type(&subject, &field.types.describe(&field.choices), node) else { return };
        match &node.value {
            Value::Str(text) if takes(Type::Choice) => {
                let nearest = suggest::nearest(text, field.choices.iter().copied());
                // Schema 2 gains engines and other names faster than the catalog does.
                let may_be_new =
                    nearest.is_none() && field.types.iter().all(|kind| matches!(kind, Type::Choice | Type::Section));
                if may_be_new && self.deployment.target.schema == Schema::V2 {
                    fault.severity = Severity::Warning;
                }
                let later_engines = super::at(Schema::V2, &["engine"]).map_or(&[][..], |engine| &engine.choices);
                if self.may_be_for_fork()
                    && self.path[..] == ["backend", "type"]
                    && later_engines.contains(&text.as_str())
                {
                    fault.severity = Severity::Warning;
                    fault = fault.help("in schema 1, only a fork has this engine");
                }
                fault = fault.suggest(nearest);
            }
            Value::Null if takes(Type::Section) || field.is_map() => {
                fault = fault.help("indent its entries below it, write `{}`, or remove the key");
            }
            Value::Null => fault = fault.help("give it a value, or remove the key"),
            Value::Map(_) | Value::List(_) => {}
            _ if takes(Type::Text) => fault = self.with_quotes(fault, node),
            value if takes_list => fault = fault.help(format!("write `[{}]`", value.to_json())),
            _ => {}
        }
        self.report(fault);
    }

    /// An item of a list, or a value of a free map.
    fn wrong_part(&mut self, subject: &str, kind: &Type, node: &Node) {
        let Some(fault) = self.wrong_type(subject, &kind.describe(&[]), node) else { return };
        let fault = match node.value {
            _ if *kind != Type::Text => fault,
            Value::Null => fault.help("write `\"\"` for empty text"),
            Value::Map(_) | Value::List(_) => fault.help("put it in single quotes"),
            _ => self.with_quotes(fault, node),
        };
        self.report(fault);
    }

    /// `None` for a value that InferenceX's launcher fills in.
    fn wrong_type(&self, subject: &str, expected: &str, node: &Node) -> Option<Diagnostic> {
        let found = match &node.value {
            Value::Str(text)
                if self.deployment.origin.is_for_launcher() && crate::srt::placeholder::parts(text).is_some() =>
            {
                return None;
            }
            Value::Str(text) if text.len() <= 60 => format!("the text `{text}`"),
            Value::Bool(value) => format!("the boolean {value}"),
            Value::Int(_) | Value::Decimal(_) => format!("the number {}", node.to_text()),
            other => other.kind().to_owned(),
        };
        Some(RuleId::WrongType.error(node.span, format!("{subject} must be {expected}, but it is {found}")))
    }

    /// Quotes around the text as it stands keep what YAML would change, as in `1.10` and `4:00:00`.
    fn with_quotes(&self, fault: Diagnostic, node: &Node) -> Diagnostic {
        let fault = fault.help("put it in quotes");
        if !self.is_editable(node) {
            return fault;
        }
        let quote_at = |at: u32| Edit { span: Span { start: at, end: at, ..node.span }, text: "\"".into() };
        fault.fix("put the value in quotes", vec![quote_at(node.span.start), quote_at(node.span.end)])
    }

    pub(super) fn is_editable(&self, node: &Node) -> bool {
        self.deployment.origin != Origin::Source && !node.indirect
    }

    pub(super) fn dotted(&self) -> String {
        self.path.join(".")
    }

    pub(super) fn report(&mut self, mut diagnostic: Diagnostic) {
        diagnostic.path = Some(self.dotted());
        self.diagnostics.push(diagnostic);
    }
}
