//! Decides where in a file each job's new values go: in the base if all jobs agree, and else in their own overrides.

use indexmap::{IndexMap, IndexSet};

use super::patch::Patch;
use super::refusal;
use super::yaml::Assignment;
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text, Value};
use crate::srt::FileKind;
use crate::srt::deployment::Layer;

pub(super) struct JobEdit<'a> {
    /// In an override file, the top-level key that gives this job.
    pub(super) layer: &'a str,
    /// The baseline's whole YAML.
    pub(super) before: Map,
    pub(super) assignments: Vec<Assignment>,
}

impl JobEdit<'_> {
    fn assigned(&self, path: &[Text]) -> Option<&Value> {
        self.assignments.iter().find(|(assigned, _)| assigned == path).map(|(_, value)| value)
    }

    /// The value that the twin should have.
    fn after(&self, path: &[Text]) -> Value {
        self.assigned(path).or_else(|| self.before.get_at(path).map(|node| &node.value)).cloned().unwrap_or_default()
    }
}

fn below(layer: &str, path: &[impl AsRef<str>]) -> Vec<Text> {
    [layer].into_iter().chain(path.iter().map(AsRef::as_ref)).map(Text::from).collect()
}

fn layer_keys(patch: &Patch) -> impl Iterator<Item = (Text, Layer)> {
    let entries = patch.document().root.as_map().into_iter().flatten();
    entries.filter_map(|entry| Some((entry.key.clone(), Layer::of(&entry.key)?)))
}

/// Adds the suffix to every name that the file states. The names that srtctl derives from them follow.
pub(super) fn rename(patch: &mut Patch, kind: FileKind, name: &[&str], suffix: &str) -> Result<(), Diagnostic> {
    fn suffixed(node: &Node, suffix: &str) -> Value {
        match &node.value {
            Value::Str(name) => Value::Str(format!("{name}-{suffix}").into()),
            Value::List(names) => {
                Value::List(names.iter().map(|it| Node::new(suffixed(it, suffix), it.span)).collect())
            }
            other => other.clone(),
        }
    }
    let paths: Vec<Vec<Text>> = match kind {
        FileKind::Override => layer_keys(patch).map(|(layer, _)| below(&layer, name)).collect(),
        FileKind::Plain | FileKind::Sweep => vec![name.iter().copied().map(Text::from).collect()],
    };
    let renamed: Vec<Assignment> =
        paths.into_iter().filter_map(|path| Some((path.clone(), suffixed(patch.get(&path)?, suffix)))).collect();
    patch.set_each(&renamed)
}

pub(super) fn assign(patch: &mut Patch, kind: FileKind, jobs: &[JobEdit]) -> Result<(), Diagnostic> {
    let paths: IndexSet<&[Text]> =
        jobs.iter().flat_map(|job| &job.assignments).map(|(path, _)| path.as_slice()).collect();
    for path in paths {
        if kind == FileKind::Override {
            assign_in_layers(patch, path, jobs)?;
            continue;
        }
        let Some(value) = common(jobs.iter().map(|job| job.after(path))) else {
            let message = format!("`{}` would need another value at each point of the sweep", path.join("."));
            return Err(
                refusal(patch.start(), message).help("tune the sweep's parameters by hand, or write it as a `.recipe`")
            );
        };
        patch.set(path, &value)?;
    }
    Ok(())
}

fn common(mut values: impl Iterator<Item = Value>) -> Option<Value> {
    let first = values.next()?;
    values.all(|value| value == first).then_some(first)
}

fn assign_in_layers(patch: &mut Patch, path: &[Text], jobs: &[JobEdit]) -> Result<(), Diagnostic> {
    let mut layers: IndexMap<&str, Vec<&JobEdit>> = IndexMap::new();
    jobs.iter().for_each(|job| layers.entry(job.layer).or_default().push(job));
    let base = layer_keys(patch).find(|(_, layer)| *layer == Layer::Base).map(|(key, _)| key).unwrap_or_default();

    // A layer that sets the value itself, or removes a section above it, does not see the base's.
    let hides_base = |layer: &str| {
        let at = |depth: usize| patch.get(&below(layer, &path[..depth]));
        layer != base
            && (at(path.len()).is_some() || (1..path.len()).filter_map(at).any(|node| node.as_map().is_none()))
    };
    let (own, inheriting): (Vec<_>, Vec<_>) = layers.into_iter().partition(|(layer, _)| hides_base(layer));
    let shared = common(inheriting.iter().flat_map(|(_, jobs)| jobs).map(|job| job.after(path)));
    if let Some(value) = shared.as_ref().filter(|value| !value.is_null()) {
        patch.set(&below(&base, path), value)?;
    }

    let mut in_layers = Vec::new();
    for (layer, jobs) in own.into_iter().chain(inheriting.into_iter().filter(|_| shared.is_none())) {
        if jobs.iter().all(|job| job.assigned(path).is_none()) {
            continue;
        }
        let (place, values) = (below(layer, path), || jobs.iter().map(|job| job.after(path)));
        let list = |values: &mut dyn Iterator<Item = Value>| {
            Value::List(values.map(|it| Node::new(it, Span::default())).collect())
        };
        let is_zip = Layer::of(layer) == Some(Layer::Zip);
        // A list that is there stays as long, since it may be what gives the group its number of jobs.
        let is_axis = is_zip && patch.get(&place).and_then(|node| node.as_list()).is_some_and(|items| items.len() > 1);
        let value = match common(values()).filter(|_| !is_axis) {
            Some(value @ Value::List(_)) if is_zip => list(&mut [value].into_iter()),
            Some(value) => value,
            None => list(&mut values()),
        };
        in_layers.push((place, value));
    }
    patch.set_each(&in_layers)
}
