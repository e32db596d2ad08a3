//! A config's values, each checked as it is read. A fault points at its key.

use serde_json::{Map, Value};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{SourceFile, Span};

/// Far above any real size, and small enough that a product of a few is exact.
const LARGEST: i64 = 1 << 30;

pub(super) struct Document<'f> {
    file: &'f SourceFile,
    root: Map<String, Value>,
}

/// An object of a document.
#[derive(Clone, Copy)]
pub(super) struct Section<'d> {
    file: &'d SourceFile,
    map: &'d Map<String, Value>,
    /// The key that holds it. Empty for the root.
    key: &'d str,
}

impl<'f> Document<'f> {
    pub(super) fn parse(file: &'f SourceFile) -> Result<Self, Diagnostic> {
        // Python writes these two words for numbers. What stands in for each is as long, so that places stay true.
        let text = file.text.replace("Infinity", "1.00e300").replace("NaN", "0.0");
        match serde_json::from_str(&text) {
            Ok(Value::Object(root)) => Ok(Self { file, root }),
            Ok(_) => Err(RuleId::ModelConfig.error(Span::new(file.id, 0..0), "a model's config is a JSON object")),
            Err(error) => {
                let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                let at = file.text.floor_char_boundary(line + error.column().saturating_sub(1));
                let message = error.to_string();
                let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
                Err(RuleId::ModelConfig.error(Span::new(file.id, at..at), format!("this is not JSON: {cause}")))
            }
        }
    }

    pub(super) fn root(&self) -> Section<'_> {
        Section { file: self.file, map: &self.root, key: "" }
    }
}

impl<'d> Section<'d> {
    /// An error at a key, or at the start of the section if the key is not there.
    pub(super) fn fault(self, key: &str, message: impl Into<String>) -> Diagnostic {
        let find = |key: &str, from: usize| {
            let quoted = format!("\"{key}\"");
            self.file.text[from..].find(&quoted).map(|at| from + at..from + at + quoted.len())
        };
        let section = find(self.key, 0).filter(|_| !self.key.is_empty()).unwrap_or(0..0);
        let place = find(key, section.start).filter(|_| self.map.contains_key(key)).unwrap_or(section);
        RuleId::ModelConfig.error(Span::new(self.file.id, place), message)
    }

    /// A value that is not null.
    pub(super) fn get(self, key: &str) -> Option<&'d Value> {
        self.map.get(key).filter(|value| !value.is_null())
    }

    pub(super) fn keys(self) -> impl Iterator<Item = &'d str> {
        self.map.keys().map(String::as_str)
    }

    pub(super) fn section(self, key: &str) -> Result<Option<Section<'d>>, Diagnostic> {
        match self.map.get_key_value(key) {
            Some((key, Value::Object(map))) => Ok(Some(Section { map, key, ..self })),
            None | Some((_, Value::Null)) => Ok(None),
            Some(_) => Err(self.fault(key, format!("`{key}` must be an object"))),
        }
    }

    /// The first of the keys that is there. It may be 0.
    pub(super) fn count(self, keys: &[&str]) -> Result<Option<i64>, Diagnostic> {
        let Some((key, value)) = keys.iter().find_map(|key| Some((key, self.get(key)?))) else { return Ok(None) };
        match value.as_i64() {
            Some(count @ 0..=LARGEST) => Ok(Some(count)),
            _ => Err(self.fault(key, format!("`{key}` must be a whole number from 0 to {LARGEST}"))),
        }
    }

    /// The first of the keys that is there, if it is not 0.
    pub(super) fn optional(self, keys: &[&str]) -> Result<Option<i64>, Diagnostic> {
        Ok(self.count(keys)?.filter(|count| *count > 0))
    }

    /// A size that the model cannot be counted without.
    pub(super) fn size(self, keys: &[&str]) -> Result<i64, Diagnostic> {
        match (self.count(keys)?, keys.iter().find(|key| self.get(key).is_some())) {
            (Some(size @ 1..), _) => Ok(size),
            (_, Some(key)) => Err(self.fault(key, format!("`{key}` cannot be 0"))),
            (_, None) => Err(self.fault(keys[0], format!("the config has no `{}`", keys.join("` or `")))),
        }
    }

    pub(super) fn switch(self, key: &str) -> Result<Option<bool>, Diagnostic> {
        let read =
            |value: &Value| value.as_bool().ok_or_else(|| self.fault(key, format!("`{key}` must be true or false")));
        self.get(key).map(read).transpose()
    }

    pub(super) fn is_on(self, key: &str) -> Result<bool, Diagnostic> {
        Ok(self.switch(key)? == Some(true))
    }

    pub(super) fn text(self, key: &str) -> Option<&'d str> {
        self.get(key)?.as_str()
    }

    pub(super) fn list(self, key: &str) -> Result<Option<&'d [Value]>, Diagnostic> {
        match self.get(key) {
            Some(Value::Array(items)) => Ok(Some(items)),
            None => Ok(None),
            Some(_) => Err(self.fault(key, format!("`{key}` must be a list"))),
        }
    }

    /// A layer's entry in a list that has one for each layer.
    pub(super) fn of_layer(self, key: &str, layer: usize) -> Result<Option<&'d Value>, Diagnostic> {
        let Some(items) = self.list(key)? else { return Ok(None) };
        let too_short = || self.fault(key, format!("`{key}` has {} entries, but there are more layers", items.len()));
        items.get(layer).map(Some).ok_or_else(too_short)
    }

    /// Refuses an entry of a list that names something that cannot be counted.
    pub(super) fn unknown_entry(self, key: &str, entry: impl std::fmt::Display) -> Diagnostic {
        self.fault(key, format!("recipec cannot count a layer with {entry} in `{key}`"))
    }
}
