//! The rows that the master keys of an InferenceX tree give: one for each variant that a row of a key runs.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::inventory::{Kind, Row};
use super::shape::Shape;
use super::values::{self, Stated};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Sources, Span, normalize};
use crate::base::value::{Node, Value};
use crate::emit::inferencex::splice;
use crate::engine::Origin;
use crate::inferencex::layout::{MASTERS, RUNNERS};
use crate::inferencex::master::{self, Key};
use crate::inferencex::references::{Kind as ReferenceKind, Reference};
use crate::inferencex::{RowJob, Tree};
use crate::project::Project;
use crate::srt::{Deployment, Job};

pub(super) struct KeyRow<'p> {
    pub(super) tree: &'p Tree,
    pub(super) row: master::Row<'p>,
    /// Its place in its key, from 1.
    pub(super) number: usize,
    pub(super) master: PathBuf,
    /// Empty if there is a `lack`.
    pub(super) jobs: Vec<RowJob<'p>>,
    pub(super) lack: Option<Lack>,
    /// The `base` that its override changes.
    pub(super) base: Option<&'p Deployment>,
    pub(super) is_eval: bool,
    /// Other points of the master's row run other variants.
    pub(super) is_part: bool,
    /// The tree is an input, and not only read for the rows that run some fragments.
    pub(super) is_input: bool,
    /// `build` wrote the entry.
    pub(super) is_generated: bool,
}

/// Why some points of a row have no job that recipec can read.
pub(super) struct Lack {
    /// Completes a sentence about the row.
    pub(super) why: String,
    /// It is a fault that `check` reports, and not the way that the row is meant to run.
    pub(super) is_fault: bool,
    /// The script or the recipe, if the tree has it.
    file: Option<FileId>,
}

pub(super) fn rows(project: &Project) -> Vec<Row<'_>> {
    let relative: HashMap<FileId, &Path> = project.yaml.iter().map(|it| (it.id, it.input.relative.as_path())).collect();
    let around = project.trees_around.iter().map(|tree| (tree, false));
    let mut rows = Vec::new();
    for (tree, is_input) in project.trees.iter().map(|tree| (tree, true)).chain(around) {
        let reader = Reader { tree, is_input, sources: &project.sources, relative: &relative };
        for path in MASTERS {
            let entries = tree.document(path).and_then(|document| document.root.as_map());
            let (Some(file), Some(entries)) = (tree.text(path), entries) else { continue };
            let present = splice::present(project.sources.file(file), entries);
            let is_generated = |key: &Key| present.get(key.name).is_some_and(|entry| entry.source.is_some());
            let keys: Vec<Key> = master::keys(entries).collect();
            rows.par_extend(keys.par_iter().flat_map_iter(|key| reader.key(*key, is_generated(key))));
        }
    }
    rows
}

struct Reader<'a, 'p> {
    tree: &'p Tree,
    is_input: bool,
    sources: &'p Sources,
    /// The paths of the project's YAML files below its root.
    relative: &'a HashMap<FileId, &'p Path>,
}

impl<'p> Reader<'_, 'p> {
    fn key(&self, key: Key<'p>, is_generated: bool) -> Vec<Row<'p>> {
        let (tree, mut all_jobs, mut rows) = (self.tree, self.tree.jobs(key), Vec::new());
        for (number, row) in (1..).zip(key.rows()) {
            let mut by_variant: IndexMap<_, Vec<RowJob>> = IndexMap::new();
            for job in all_jobs.extract_if(.., |job| job.job.id.row == Some(number)) {
                by_variant.entry((job.is_eval, job.selector().to_owned())).or_default().push(job);
            }
            let measured: Vec<&RowJob> = by_variant.values().flatten().filter(|job| !job.is_eval).collect();
            let mut lacking = row.concurrencies();
            lacking.retain(|conc| measured.iter().all(|job| job.job.id.conc.is_some_and(|own| own != *conc)));
            let lacks_jobs = measured.is_empty() || !lacking.is_empty();
            let is_part = by_variant.keys().filter(|(is_eval, _)| !is_eval).count() + usize::from(lacks_jobs) > 1;
            let bare = || KeyRow {
                tree,
                row,
                number,
                master: normalize(&self.sources.file(key.fields.span.file).path),
                jobs: Vec::new(),
                lack: None,
                base: None,
                is_eval: false,
                is_part,
                is_input: self.is_input,
                is_generated,
            };
            for ((is_eval, _), jobs) in by_variant {
                let base = tree.recipe(&jobs[0].recipe).and_then(|recipe| recipe.base.as_ref());
                let base = base.filter(|base| !std::ptr::eq(*base, jobs[0].variant)).map(|base| &base.deployment);
                rows.push(self.with_jobs(KeyRow { jobs, base, is_eval, ..bare() }));
            }
            if lacks_jobs && self.is_input {
                rows.push(self.without_jobs(KeyRow { lack: Some(self.lack(row)), ..bare() }, lacking));
            }
        }
        rows
    }

    fn with_jobs(&self, own: KeyRow<'p>) -> Row<'p> {
        let RowJob { file, variant, .. } = own.jobs[0];
        let path = self.sources.file(file).path.as_path();
        let relative = self.relative.get(&file).copied().unwrap_or(path);
        let shape = |it: &RowJob| own.shape(&it.job, relative.into());
        Row {
            path: normalize(path),
            relative,
            span: variant.span,
            recipe: path.file_name().unwrap_or_default().to_string_lossy().into(),
            variant: variant.id.variant.clone(),
            points: own.jobs.iter().flat_map(|it| it.job.points.iter().copied()).collect(),
            jobs: own.jobs.iter().map(shape).collect(),
            ..self.without_jobs(own, Vec::new())
        }
    }

    fn without_jobs(&self, own: KeyRow<'p>, points: Vec<i64>) -> Row<'p> {
        let (row, shape) = (own.row, |points| Shape::of_master_row(own.row, self.tree, points));
        let jobs = match row.key.is_multinode() {
            true => vec![shape(points.clone())],
            false => points.iter().map(|conc| shape(vec![*conc])).collect(),
        };
        Row {
            path: own.master.clone(),
            relative: &self.sources.file(row.fields.span.file).path,
            span: row.fields.span,
            recipe: row.key.name.into(),
            keys: vec![row.key.name.into()],
            band: None,
            variant: None,
            workload: row.workload(),
            names_workload: false,
            points,
            skipped: Vec::new(),
            jobs,
            launched: Vec::new(),
            is_stood_for: false,
            kind: Kind::Key(Box::new(own)),
        }
    }

    fn lack(&self, row: master::Row) -> Lack {
        let tree = self.tree;
        let references = tree.references(row);
        let Some(reference) = references.iter().find(|it| it.kind != ReferenceKind::EvalRecipe) else {
            let is_fault = tree.names_recipes_in_rows;
            return Lack { why: "it names no recipe and no script that recipec knows".into(), is_fault, file: None };
        };
        let found = tree.find(reference);
        let path = normalize(&tree.root.join(found.unwrap_or(&reference.paths[0])));
        let path = path.display();
        let (why, is_fault) = match (reference, found) {
            (Reference { kind: ReferenceKind::Script | ReferenceKind::Config, .. }, Some(_)) => {
                (format!("its flags are in a script that recipec does not read: {path}"), false)
            }
            (Reference { kind: ReferenceKind::Script | ReferenceKind::Config, .. }, None) => {
                (format!("its flags are in a script that recipec does not read, and {path} is missing"), false)
            }
            (Reference { may_be_elsewhere: true, .. }, None) => {
                ("its recipe is in another repository, which `recipe-roots` in recipec.toml can name".into(), false)
            }
            (_, None) => (format!("its recipe is missing: {path}"), true),
            (_, Some(found)) if tree.recipe(found).is_none() => (format!("its recipe cannot be read: {path}"), true),
            _ => (format!("it selects no variant, or more than one, of {path}"), true),
        };
        Lack { why, is_fault, file: found.and_then(|path| tree.text(path)) }
    }
}

impl<'p> KeyRow<'p> {
    pub(super) fn job_at(&self, conc: Option<i64>) -> Option<&Job> {
        let mut jobs = self.jobs.iter().map(|it| &it.job);
        jobs.clone().find(|job| conc.is_some_and(|conc| job.points.contains(&conc))).or_else(|| jobs.next())
    }

    /// The row tells what the job cannot, such as the layout of an engine that recipec has no facts about.
    pub(super) fn shape(&self, job: &Job, file: PathBuf) -> Shape {
        let mut shape = Shape::of(job, file, job.points.clone());
        let stated = Shape::of_master_row(self.row, self.tree, Vec::new());
        if shape.roles.is_empty() {
            (shape.gpus, shape.nodes) = (stated.gpus, stated.nodes);
        }
        if job.engine.is_none() {
            shape.speculation_label = stated.speculation_label;
            for role in &mut shape.roles {
                role.layout = stated.roles.iter().find(|it| it.kind == role.kind).and_then(|it| it.layout);
            }
        }
        shape
    }

    /// Adds what the master says to the values of the job at one point, below `inferencex` unless it has a setting.
    pub(super) fn add_values(&self, conc: Option<i64>, values: &mut Vec<Stated>) {
        let (row, job) = (self.row, self.job_at(conc));
        let is_in_job = |name: &str| match job {
            Some(job) if job.origin == Origin::Completed => ["image", "model", "precision"].contains(&name),
            _ => false,
        };
        let is_structure =
            |name: &str| ["scenarios", "search-space", "conc-list", "conc-start", "conc-end"].contains(&name);
        let first = values.len();
        for block in [row.key.fields, row.workload, row.fields] {
            let own = block.map.iter().filter(|entry| !is_in_job(&entry.key) && !is_structure(&entry.key));
            values.extend(values::below(&["inferencex"], &own.cloned().collect()));
        }
        let is_per_point = job.map_or(!row.key.is_multinode(), |job| job.id.conc.is_some());
        let points = if is_per_point { Vec::from_iter(conc) } else { row.concurrencies() };
        let span = row.concurrencies_span();
        let value = Value::List(points.into_iter().map(|conc| Node::new(conc, span)).collect());
        let path = vec!["inferencex".into(), "conc-list".into()];
        values.push(Stated { role: None, path, setting: None, value, span, key_span: span });

        let (of_job, of_master) = values.split_at_mut(first);
        for (field, setting) in [("image", "image"), ("isl", "isl"), ("osl", "osl"), ("conc-list", "conc")] {
            let stated = of_master.iter_mut().find(|it| it.path[1] == field);
            if let (Some(stated), false) = (stated, of_job.iter().any(|it| it.setting == Some(setting))) {
                stated.setting = Some(setting);
            }
        }
    }

    /// Whether two values of one of its fields differ only in form.
    pub(super) fn runs_the_same(&self, stated: &Stated, values: [Option<&Value>; 2]) -> bool {
        match stated.path.as_slice() {
            [block, .., field] if block == "inferencex" => {
                let [old, new] = values.map(|value| master::meaning(field, value?));
                old == new
            }
            // A variant that the launcher picks by the point gets its name from its place in the file.
            _ if stated.setting == Some("name") => {
                let names_only_file = self.row.fields.text("srt-recipe").is_some_and(|name| !name.contains(':'));
                names_only_file && self.base.is_some() && !self.row.key.is_multinode()
            }
            _ => false,
        }
    }

    /// The file of the tree that a value comes from, unless that is the recipe.
    pub(super) fn layer_of(&self, span: Span) -> Option<&'static str> {
        match span.file {
            file if self.jobs.first().is_some_and(|job| job.file == file) => None,
            file if file == self.row.fields.span.file => Some("master"),
            file if Some(file) == self.tree.text(RUNNERS) => Some("runners"),
            _ => Some("shared block"),
        }
    }

    /// Whether a finding is about its entry, or about the variant that it runs.
    pub(super) fn is_concerned(&self, finding: &Diagnostic) -> bool {
        let fields = self.row.key.fields;
        let entry = fields
            .map
            .iter()
            .map(|it| it.node.span)
            .fold(fields.span, |all, it| Span { end: all.end.max(it.end), ..all });
        let places = || finding.related.iter().map(|related| related.span).chain([finding.span]);
        let is_in_master = |span: Span| MASTERS.iter().any(|master| self.tree.text(master) == Some(span.file));
        if places().any(is_in_master) {
            return places().any(|span| entry.contains(span));
        }
        let job = self.jobs.first();
        let reaches = |job: &RowJob| finding.jobs.is_empty() || finding.jobs.iter().any(|it| it == job.selector());
        job.map(|job| job.file).or(self.lack.as_ref().and_then(|lack| lack.file)) == Some(finding.span.file)
            && job.is_none_or(reaches)
    }
}
