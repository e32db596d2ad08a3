//! Finds the edited line behind a changed value, which need not be the line that assigns it.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexSet;

use super::{NEW, OLD};
use crate::base::line_diff;
use crate::base::source::{FileId, SourceFile, Sources, Span, normalize};
use crate::inferencex::layout::CHANGELOG;
use crate::inspect::explain::{Name, trace};
use crate::inspect::inventory::Inventory;
use crate::inspect::values::Stated;
use crate::inspect::view::View;
use crate::language::resolve::GuardKind;
use crate::syntax::ast::DeclarationKind;

/// A value is followed back through this many names.
const NAMES_FOLLOWED: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Line {
    pub(super) file: FileId,
    pub(super) number: usize,
}

/// One edited line: as it was, as it is, or both.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Edit {
    /// Counts the runs of edited lines.
    pub(super) hunk: usize,
    pub(super) lines: [Option<Line>; 2],
}

pub(super) struct Blame<'a> {
    sources: &'a Sources,
    edits: HashMap<Line, Edit>,
}

impl<'a> Blame<'a> {
    pub(super) fn new(trees: [&'a Inventory<'a>; 2]) -> Self {
        let sources = trees[NEW].sources;
        let mut files: std::collections::BTreeMap<PathBuf, [Option<&SourceFile>; 2]> = Default::default();
        for (side, tree) in trees.iter().enumerate() {
            let recipes = tree.project.yaml.iter().filter(|file| file.recipe.is_some()).map(|file| file.id);
            let of_trees = tree.project.trees.iter().flat_map(|tree| tree.documents());
            let of_trees = of_trees.filter(|(path, ..)| *path != Path::new(CHANGELOG)).map(|(_, id, _)| id);
            for id in tree.project.source_files.iter().copied().chain(recipes).chain(of_trees) {
                files.entry(normalize(&sources.file(id).path)).or_default()[side] = Some(sources.file(id));
            }
        }
        let mut blame = Self { sources, edits: HashMap::default() };
        let is_edited = |[old, new]: &[Option<&SourceFile>; 2]| {
            old.zip(*new).is_none_or(|(old, new)| old.text.lines().ne(new.text.lines()))
        };
        files.into_values().filter(is_edited).for_each(|files| blame.compare(files));
        blame
    }

    fn compare(&mut self, files: [Option<&SourceFile>; 2]) {
        let [old, new] = files.map(|file| file.map(SourceFile::lines).unwrap_or_default());
        let [old, new] = [old, new].map(|lines| lines.into_iter().map(str::trim_end).collect::<Vec<_>>());
        for [old_range, new_range] in line_diff::changes(&old, &new) {
            let hunk = self.edits.len();
            let line = |side: usize, at: Option<usize>| Some(Line { file: files[side]?.id, number: at? + 1 });
            for (old_at, new_at) in align(&old, old_range, &new, new_range) {
                let edit = Edit { hunk, lines: [line(OLD, old_at), line(NEW, new_at)] };
                self.edits.extend(edit.lines.into_iter().flatten().map(|line| (line, edit)));
            }
        }
    }

    /// `None` if no line explains it, as when a file was only renamed or `recipec.toml` changed.
    pub(super) fn edit(&self, views: &mut [View; 2], values: [Option<&Stated>; 2]) -> Option<Edit> {
        let [old, new] = [OLD, NEW].map(|side| self.suspects(side, &mut views[side], values));
        let text = |span: &Span| self.sources.text(*span).split_whitespace().collect::<String>();
        // A line may hold several statements, so one that reads differently comes before one that only moved.
        let differing = |own: &[Span], other: &[Span]| {
            let known: IndexSet<String> = other.iter().map(text).collect();
            own.iter().filter(|span| !known.contains(&text(span))).find_map(|span| self.edit_in(*span))
        };
        let [old_heads, new_heads] = [OLD, NEW].map(|side| self.heads(&views[side]));
        let in_heads = || differing(&new_heads, &old_heads).or_else(|| differing(&old_heads, &new_heads));
        let came_with_a_parent = is_in_own_layer(new.first(), &views[NEW], &views[OLD])
            || is_in_own_layer(old.first(), &views[OLD], &views[NEW]);
        came_with_a_parent
            .then(in_heads)
            .flatten()
            .or_else(|| differing(&new, &old))
            .or_else(|| differing(&old, &new))
            .or_else(in_heads)
            .or_else(|| new.iter().chain(&old).find_map(|span| self.edit_in(*span)))
    }

    fn edit_in(&self, span: Span) -> Option<Edit> {
        let file = self.sources.file(span.file);
        let mut numbers =
            file.line(span.start as usize)..=file.line(span.end.saturating_sub(1).max(span.start) as usize);
        numbers.find_map(|number| self.edits.get(&Line { file: span.file, number }).copied())
    }

    /// The statements that have a say in a value, the nearest first.
    fn suspects(&self, side: usize, view: &mut View, values: [Option<&Stated>; 2]) -> Vec<Span> {
        let Some(any) = values[side].or(values[OLD]).or(values[NEW]) else { return Vec::new() };
        if !view.row.is_source() {
            let mut spans: Vec<Span> = values[side].iter().flat_map(|stated| [stated.span, stated.key_span]).collect();
            // Unless it is stated, a worker's size follows from the counts.
            let is_count = |it: &&Stated| {
                any.path == ["gpus"]
                    && (it.role == any.role && it.path.len() == 1 || it.setting == Some("hardware.gpus-per-node"))
            };
            spans.extend(view.values.iter().filter(is_count).map(|stated| stated.span));
            return spans;
        }
        let mut names = IndexSet::new();
        names.insert(Name { role: any.role, keys: any.path.clone(), read_at: None });
        names.extend(any.setting.map(|setting| Name::of(None, &setting.split('.').collect::<Vec<_>>())));
        let mut spans = Vec::new();
        for at in 0..NAMES_FOLLOWED {
            let Some(name) = names.get_index(at).cloned() else { break };
            let Some(trace) = trace(view, &name) else { continue };
            spans.extend(trace.steps.iter().filter(|step| step.counts).map(|step| step.span));
            spans.extend(trace.steps.iter().flat_map(|step| &step.conditions).map(|(span, _)| *span));
            names.extend(trace.reads);
        }
        let guards = view.evaluation.iter().flat_map(|(plan, _)| &plan.layers).flat_map(|layer| &layer.body.guards);
        spans.extend(guards.filter(|_| any.setting == Some("conc")).filter_map(|guard| match &guard.kind {
            GuardKind::Skip { condition, .. } => Some(condition.span),
            _ => None,
        }));
        // The spelling of a typed setting follows the engine's release, and an agg role follows the topology.
        for keys in [["topology"], ["engine"], ["image"]] {
            let trace = trace(view, &Name::of(None, &keys))
                .filter(|_| any.role.is_some() && values.iter().any(Option::is_none));
            spans.extend(trace.iter().flat_map(|trace| &trace.steps).filter(|step| step.counts).map(|step| step.span));
        }
        spans
    }

    /// The name and the parents of each layer.
    fn heads(&self, view: &View) -> Vec<Span> {
        let layers = view.evaluation.iter().flat_map(|(plan, _)| plan.layers.iter().rev());
        let head =
            |span: Span| Span { end: span.start + self.sources.text(span).find('{').unwrap_or(0) as u32, ..span };
        layers.map(|layer| head(layer.body.span)).collect()
    }
}

/// Whether a statement stands in a profile that only one of two jobs has among its layers.
fn is_in_own_layer(statement: Option<&Span>, view: &View, other: &View) -> bool {
    let (Some(statement), Some((own, _)), Some((other, _))) = (statement, &view.evaluation, &other.evaluation) else {
        return false;
    };
    let mut around = own
        .layers
        .iter()
        .filter(|layer| layer.kind == DeclarationKind::Profile && layer.body.span.contains(*statement));
    around.any(|layer| other.layers.iter().all(|it| (it.kind, &it.name) != (layer.kind, &layer.name)))
}

/// Pairs the lines of a hunk that start with the same word, keeping their order. If there are as many on each side,
/// they pair one by one.
fn align(
    old: &[&str],
    mut old_range: std::ops::Range<usize>,
    new: &[&str],
    new_range: std::ops::Range<usize>,
) -> Vec<(Option<usize>, Option<usize>)> {
    /// A line's counterpart is looked for this far ahead.
    const REACH: usize = 16;
    let one_by_one = old_range.len() == new_range.len();
    let mut pairs = Vec::new();
    for new_at in new_range {
        let word = new[new_at].split_whitespace().next();
        let mut near = old_range.clone().take(REACH);
        let partner = near.find(|at| one_by_one || old[*at].split_whitespace().next() == word);
        if let Some(partner) = partner {
            pairs.extend((old_range.start..partner).map(|at| (Some(at), None)));
            old_range.start = partner + 1;
        }
        pairs.push((partner, Some(new_at)));
    }
    pairs.extend(old_range.map(|at| (Some(at), None)));
    pairs
}
