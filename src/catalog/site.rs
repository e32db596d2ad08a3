//! The models and hardware that a site file declares, by the names that its YAML uses for them.

use foldhash::HashMap;

use super::{Hardware, Model};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Text};

#[derive(Default)]
pub(crate) struct SiteFacts {
    /// By each name in lower case, as the next.
    models: HashMap<Text, Model>,
    hardware: HashMap<Text, Hardware>,
}

impl SiteFacts {
    /// Fails if another model has one of its aliases. Models may share a `repo` or a `path`, and the first keeps it.
    pub(crate) fn add_model(&mut self, name: &str, model: Model) -> Result<(), Diagnostic> {
        for (alias, span) in names(name, model.span, &model.stated) {
            let earlier = self.models.insert(without_source(&alias).into(), model.clone());
            refuse_clash(&alias, span, earlier.map(|it| it.span), model.span)?;
        }
        for place in ["repo", "path"].iter().filter_map(|field| model.stated.get(field)?.as_str()) {
            self.models.entry(without_source(&place.to_lowercase()).into()).or_insert_with(|| model.clone());
        }
        Ok(())
    }

    /// Fails if other hardware has one of its aliases.
    pub(crate) fn add_hardware(&mut self, name: &str, hardware: Hardware) -> Result<(), Diagnostic> {
        for (alias, span) in names(name, hardware.span, &hardware.stated) {
            let earlier = self.hardware.insert(alias.clone(), hardware.clone());
            refuse_clash(&alias, span, earlier.map(|it| it.span), hardware.span)?;
        }
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.models.is_empty() && self.hardware.is_empty()
    }

    /// The model that a path or a repository stands for, as a whole or by its last folder.
    pub(crate) fn model(&self, text: &str, span: Span) -> Option<Model> {
        Some(Model { span, ..self.declared_model(text)?.clone() })
    }

    /// The same, with the place of its declared name.
    pub(crate) fn declared_model(&self, text: &str) -> Option<&Model> {
        let text = text.to_lowercase();
        let whole = without_source(&text);
        self.models.get(whole).or_else(|| self.models.get(whole.rsplit('/').next()?))
    }

    pub(crate) fn hardware(&self, text: &str, span: Span) -> Option<Hardware> {
        Some(Hardware { span, ..self.declared_hardware(text)?.clone() })
    }

    pub(crate) fn declared_hardware(&self, text: &str) -> Option<&Hardware> {
        self.hardware.get(text.to_lowercase().as_str())
    }
}

fn without_source(path: &str) -> &str {
    path.strip_prefix("hf:").unwrap_or(path).trim_end_matches('/')
}

/// The declared name and the aliases in lower case. `span` is the name's.
fn names(name: &str, span: Span, stated: &Map) -> Vec<(Text, Span)> {
    let aliases = stated.get("aliases").and_then(|node| node.as_list()).unwrap_or_default();
    let aliases = aliases.iter().filter_map(|node| Some((node.as_str()?, node.span)));
    [(name, span)].into_iter().chain(aliases).map(|(text, span)| (text.to_lowercase().into(), span)).collect()
}

fn refuse_clash(alias: &str, span: Span, earlier: Option<Span>, declared: Span) -> Result<(), Diagnostic> {
    match earlier.filter(|earlier| *earlier != declared) {
        None => Ok(()),
        Some(earlier) => Err(RuleId::Declaration
            .error(span, format!("`{alias}` names two declarations of the site"))
            .related(earlier, "this one has the name too")),
    }
}
