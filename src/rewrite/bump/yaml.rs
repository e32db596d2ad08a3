//! The places in a YAML file that a bump may edit.

use super::site::{Form, Literal, Site, Sites};
use crate::base::source::{SourceFile, Span};
use crate::base::value::{Entry, Node, Value};
use crate::srt::deployment::Layer;
use crate::srt::{self, RolePart};
use crate::yaml::Document;

pub(crate) fn sites(file: &SourceFile, document: &Document) -> Sites {
    let mut sites = Sites::default();
    texts("", &document.root, &mut sites);
    let top = || document.root.as_map().into_iter().flatten();
    if top().any(|entry| Layer::of(&entry.key) == Some(Layer::Base)) {
        for layer in top() {
            names(file, &layer.node, &mut Vec::new(), layer.key_span.to(layer.node.span), &mut sites);
        }
    } else {
        names(file, &document.root, &mut Vec::new(), document.root.span, &mut sites);
    }
    // An alias repeats the keys of its anchor, which is where they can be edited.
    sites.names.sort_by_key(|site| (site.key_span, site.entry.is_none()));
    sites.names.dedup_by_key(|site| site.key_span);
    sites
}

fn texts(key: &str, node: &Node, sites: &mut Sites) {
    match &node.value {
        _ if node.indirect => {}
        Value::Str(text) => sites.texts.push(Literal { span: node.span, text: text.clone(), key: key.into() }),
        Value::List(items) => items.iter().for_each(|item| texts(key, item, sites)),
        Value::Map(map) => map.iter().for_each(|entry| texts(&entry.key, &entry.node, sites)),
        _ => {}
    }
}

fn names<'a>(file: &SourceFile, node: &'a Node, path: &mut Vec<&'a str>, region: Span, sites: &mut Sites) {
    let Some(map) = node.as_map() else { return };
    let holds = match srt::role_part(path) {
        Some((role, part @ (RolePart::Flags | RolePart::Env), [])) => Some((Some(role), part == RolePart::Env)),
        _ => (path[..] == srt::SHARED_ENV).then_some((None, true)),
    };
    let Some((role, is_variable)) = holds else {
        for entry in map {
            path.push(&entry.key);
            names(file, &entry.node, path, region, sites);
            path.pop();
        }
        return;
    };
    let is_block = !file.text.get(node.span.range()).unwrap_or_default().starts_with('{');
    sites.names.extend(map.iter().map(|entry| Site {
        key: entry.key.clone(),
        key_span: entry.key_span,
        is_variable,
        role,
        region,
        entry: (!entry.node.indirect && entry.node.span != entry.key_span).then(|| entry.key_span.to(entry.node.span)),
        values: values(entry),
        form: Form::Yaml,
        block: is_block.then_some((node.span, map.len())),
    }));
}

/// A list gives a value for each job of a zip group.
fn values(entry: &Entry) -> Option<Vec<(Span, Value)>> {
    let nodes = entry.node.as_list().unwrap_or(std::slice::from_ref(&entry.node));
    let written = nodes.iter().filter(|node| node.span != entry.key_span);
    written.map(|node| (!node.indirect).then(|| (node.span, node.value.clone()))).collect()
}
