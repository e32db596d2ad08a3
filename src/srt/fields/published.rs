//! The JSON Schemas that a checkout of srt-slurm publishes, which may be newer than the catalog.

use serde_json::Value as Json;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::srt::{Common, Schema};

/// A schema may refer to itself, so a search of it needs an end.
const MOST_FORMS: usize = 256;

#[derive(Default)]
pub(crate) struct Published {
    /// Null where the checkout lacks the file.
    pub(crate) recipe: Json,
    pub(crate) cluster: Json,
}

impl Published {
    /// Drops the findings about keys and names that the catalog lacks, and that the checkout has.
    pub(crate) fn excuse(&self, job: &Common, found: &mut Vec<Diagnostic>) {
        if job.target.schema == Schema::V2 {
            found.retain(|finding| !self.answers(job, finding));
        }
    }

    pub(crate) fn has_cluster_key(&self, key: &str) -> bool {
        self.cluster["properties"].get(key).is_some()
    }

    fn answers(&self, job: &Common, finding: &Diagnostic) -> bool {
        let (RuleId::UnknownKey | RuleId::WrongType, Some(path)) = (finding.rule, &finding.path) else { return false };
        let path: Vec<&str> = path.split('.').collect();
        let forms = self.forms_at(job, &path);
        if finding.rule == RuleId::UnknownKey {
            return !forms.is_empty();
        }
        let stated = job.fields.get_at(&path).and_then(|node| node.as_str());
        stated.is_some_and(|name| forms.iter().any(|form| lists(form, name)))
    }

    /// The forms that the value at a path may take. The items of a list have no step of their own.
    fn forms_at(&self, job: &Common, path: &[&str]) -> Vec<&Json> {
        // A file is an override file if it has `base`, and else the recipe itself.
        let mut forms = self.forms_of(self.recipe.get("else").unwrap_or(&self.recipe));
        for (at, key) in path.iter().enumerate() {
            if path[..at].last() == Some(&"engine") {
                let stated = job.fields.get_at(&[&path[..at], &["type"]].concat()).and_then(|node| node.as_str());
                forms.retain(|form| lists(&form["properties"]["type"], stated.unwrap_or("sglang")));
            }
            // The schema takes any name for a role, but srtctl does not.
            let is_role = path[..at] == ["roles"] && super::at(Schema::V2, &path[..=at]).is_some();
            let mut below = Vec::new();
            for form in forms {
                let value = if is_role { form.get("additionalProperties") } else { form["properties"].get(key) };
                below.extend(value.map(|value| self.forms_of(value)).unwrap_or_default());
            }
            below.truncate(MOST_FORMS);
            forms = below;
        }
        forms
    }

    /// Follows references, and goes into alternatives and the items of lists.
    fn forms_of<'s>(&'s self, schema: &'s Json) -> Vec<&'s Json> {
        let (mut forms, mut next) = (vec![schema], 0);
        while next < forms.len().min(MOST_FORMS) {
            let form = forms[next];
            next += 1;
            forms.extend(form["$ref"].as_str().and_then(|name| self.recipe.pointer(name.strip_prefix('#')?)));
            forms.extend(form["anyOf"].as_array().into_iter().flatten());
            forms.extend(form.get("items"));
        }
        forms
    }
}

fn lists(form: &Json, name: &str) -> bool {
    form["enum"].as_array().is_some_and(|names| names.iter().any(|listed| listed == name))
}
