//! One resolved point, with the line behind each value.

use std::path::Path;

use serde_json::json;

use super::inventory::{Inventory, Row};
use super::select::{Refusal, Selection};
use super::shape::{RoleShape, Shape};
use super::text::{Table, abridged, joined};
use super::values::{Stated, literal};
use super::view::View;
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{Sources, Span, printable, printable_json};
use crate::base::value::{Entry, Map, Node, Value};
use crate::base::wording::counted;
use crate::inspect::inventory::Kind;
use crate::language::eval::{self, Point, Stage};
use crate::language::matrix::Checker;
use crate::srt::{self, Extras, Job, Role};
use crate::{engine, yaml};

const WIDEST_CELL: usize = 46;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// Each value with its line
    Human,
    /// One object
    Json,
    /// The job as a plain srt-slurm recipe
    Yaml,
}

/// `errors` gets those that only a concurrency that is not listed brings out.
pub(crate) fn show(
    inventory: &Inventory,
    selection: &Selection,
    format: Format,
    errors: &mut Vec<Diagnostic>,
) -> Result<String, Refusal> {
    let (row, conc) = selection.one(inventory)?;
    let table = row.table();
    let unnamed = selection.conc.filter(|conc| row.named_point() != Some(*conc));
    let label = row.label(unnamed.map(|conc| format!("conc {conc}")).as_slice());
    if let Some((reason, span)) = skip_reason(row, table.as_ref(), conc) {
        return Err(Refusal::Point(format!("{label} is skipped: {reason} ({})", inventory.sources.place(span))));
    }
    let view = View::new(inventory, row, table.as_ref(), conc);
    let is_listed = conc.is_none_or(|conc| row.points.contains(&conc));
    if !is_listed {
        errors.extend(check_unlisted(&view, table.as_ref(), &label));
    }
    let no_job = || match row.lack() {
        Some(lack) => Refusal::Point(format!("{label} gives no job to print: {}", lack.why)),
        None => Refusal::Point(format!("{label} has an error, and gives no job")),
    };
    let job = view.job.as_deref();
    let shape = match (job, row.of_key()) {
        (Some(job), Some(own)) => own.shape(job, row.file_of(job)),
        (Some(job), None) => {
            Shape::of(job, row.file_of(job), if row.is_source() { &job.points } else { &row.points }.clone())
        }
        (None, Some(own)) => Shape::of_master_row(own.row, own.tree, row.points.clone()),
        (None, None) => return Err(no_job()),
    };
    let shown = Shown { view: &view, job, shape, is_listed, sources: inventory.sources };
    Ok(match format {
        Format::Human => shown.human(&label),
        Format::Json => shown.json(selection.conc),
        Format::Yaml => {
            let mut text = String::new();
            yaml::write(&srt::document(job.ok_or_else(no_job)?.deployment.clone()), &mut text);
            text
        }
    })
}

/// Why a point is dropped, if it is. It need not be listed.
pub(super) fn skip_reason(row: &Row, table: Option<&eval::Table>, conc: Option<i64>) -> Option<(String, Span)> {
    let conc = conc.or_else(|| row.listed().next());
    let skipped = Point::new(table?, Stage::At { workload: row.workload, conc }).skipped();
    skipped.ok().flatten().map(|(reason, span)| (reason.into(), span))
}

/// The errors of a concurrency that is not listed, and that `check` therefore does not see.
fn check_unlisted(view: &View, table: Option<&eval::Table>, label: &str) -> Vec<Diagnostic> {
    let (Kind::Source(band), Some(table)) = (&view.row.kind, table) else { return Vec::new() };
    let options = view.inventory.options.of_source(view.row.relative);
    let folder = view.row.relative.parent().unwrap_or(Path::new(""));
    let mut point = band.point(table, view.conc);
    point.check_requirements();
    let naming = band.naming(options.usual_target(), &view.conc);
    let mut found = Checker { band, options, folder }.job(&mut point, view.conc, naming).1.diagnostics;
    let is_known = |it: &Diagnostic| view.inventory.errors.iter().any(|old| (old.span, old.rule) == (it.span, it.rule));
    found.retain(|it| it.is_error() && !is_known(it));
    for error in &mut found {
        // `check --fix` cannot apply the fix of an error that it does not see.
        (error.jobs, error.fix) = (vec![label.to_owned()], None);
    }
    diagnostic::merge(found)
}

struct Shown<'a> {
    view: &'a View<'a>,
    /// `None` for a row of a key that has only its master.
    job: Option<&'a Job>,
    shape: Shape,
    is_listed: bool,
    sources: &'a Sources,
}

impl Shown<'_> {
    fn human(&self, label: &str) -> String {
        let mut out = format!("{}\n", printable(label));
        self.overview().write(2, &mut out);
        let mut table = Table::new(&[], WIDEST_CELL);
        for shape in &self.shape.roles {
            table.line("");
            table.line(&role_summary(shape));
            shape.memory.describe().inspect(|text| table.line(&format!("  estimate: {text}")));
            if let Some(role) = self.role(shape) {
                self.section(&mut table, "flags", &role.flags);
                self.section(&mut table, "env", &role.env);
            }
        }
        if let Some(lack) = self.view.row.lack() {
            table.line("");
            table.line(&lack.why);
        }
        for (name, map) in self.shared_sections() {
            if !map.is_empty() {
                table.line("");
                table.line(name);
                self.entries(&mut table, &map, 2);
            }
        }
        table.write(0, &mut out);
        out
    }

    fn role(&self, shape: &RoleShape) -> Option<&Role> {
        self.job?.role(shape.kind)
    }

    fn overview(&self) -> Table {
        let (row, shape, job) = (self.view.row, &self.shape, self.job);
        let text = |node: Option<&Node>| node.map(|node| node.to_text().to_string());
        let model = shape.model.as_ref().map(|path| match text(job.and_then(|job| job.precision())) {
            Some(precision) => format!("{path} in {precision}"),
            None => path.to_string(),
        });
        let per_node =
            job.map(|job| format!(", {} in a node", counted(job.gpus_per_node(), "GPU"))).unwrap_or_default();
        let nodes = shape.nodes.map(|nodes| format!(" on {}", counted(nodes, "node"))).unwrap_or_default();
        let size = format!("{}: {}{nodes}", shape.topology(), counted(shape.gpus, "GPU"));
        let engine = shape.engine.map(|kind| engine::of(kind).title()).map(|title| match self.engine_version() {
            Some(version) => format!("{title} {version}"),
            None => title.to_owned(),
        });
        let lines = [
            ("key", row.keys.first().filter(|_| row.is_source()).map(ToString::to_string)),
            ("master", row.of_key().map(|own| self.sources.place(own.row.fields.span))),
            ("source", job.map(|_| self.sources.place(row.span))),
            ("variant", row.of_key().and(row.variant.as_ref()).map(ToString::to_string)),
            ("builds", (row.is_source() && self.is_listed).then(|| shape.file.display().to_string())),
            ("srt-slurm", job.map(|job| job.target.to_string())),
            ("name", shape.name.as_ref().map(ToString::to_string)),
            ("model", model),
            ("hardware", shape.hardware.as_ref().map(|name| format!("{name}{per_node}"))),
            ("engine", engine),
            ("image", self.image()),
            ("workload", row.workload.map(|workload| workload.to_string())),
            ("conc", self.points()),
            ("topology", shape.roles.iter().any(|role| role.workers > 0).then_some(size)),
            ("capacity", shape.capacity.map(|requests| format!("{} at once", counted(requests, "request")))),
            ("fit", shape.fit.map(|requests| format!("about {} in the KV cache", counted(requests, "request")))),
        ];
        let mut table = Table::new(&[], WIDEST_CELL);
        lines.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).for_each(|line| table.row(line));
        table
    }

    fn engine_version(&self) -> Option<String> {
        let of_image = || Some(engine::of(self.shape.engine?).release_of(&self.image()?, self.view.row.span));
        self.job.map(|job| job.release).or_else(of_image)?.version().map(|version| version.to_string())
    }

    fn image(&self) -> Option<String> {
        self.view.values.iter().find(|stated| stated.name() == "image").map(|stated| stated.value.to_text().into())
    }

    fn is_launched(&self) -> bool {
        let row = self.view.row;
        self.view.conc.is_some_and(|conc| row.launched.iter().any(|(from, to)| (*from..=*to).contains(&conc)))
    }

    fn points(&self) -> Option<String> {
        let (conc, listed) = (self.view.conc?, abridged(&self.view.row.points, 64, " "));
        Some(match (self.is_listed, self.view.row.is_source(), self.is_launched()) {
            (true, ..) if self.shape.points == self.view.row.points => listed,
            (true, ..) => format!("{conc}, out of {listed}"),
            (false, false, _) => format!("{listed}; {conc} is not listed"),
            (false, true, true) => format!("{conc}, which is not listed ({listed}); the launch script takes it"),
            (false, true, false) => format!("{conc}, which is not listed ({listed}); the launch script refuses it"),
        })
    }

    /// What the roles share, by the language's section.
    fn shared_sections(&self) -> [(&'static str, Map); 4] {
        ["srt", "setup", "client", "inferencex"].map(|name| {
            let mut map = Map::default();
            for Stated { path, value, span, .. } in self.view.values.iter().filter(|stated| stated.path[0] == name) {
                map.set_at(&path[usize::from(path.len() > 1)..], Node::new(value.clone(), *span));
            }
            (name, map)
        })
    }

    fn section(&self, table: &mut Table, name: &str, map: &Map) {
        if !map.is_empty() {
            table.line(&format!("  {name}"));
            self.entries(table, map, 4);
        }
    }

    fn entries(&self, table: &mut Table, map: &Map, indent: usize) {
        map.walk(&[], &mut |path, entry| {
            let node = &entry.node;
            let items = node.as_list().unwrap_or_default();
            if path == ["services"] && !items.is_empty() && items.iter().all(|item| item.as_map().is_some()) {
                let numbered =
                    items.iter().enumerate().map(|(at, it)| Entry::new(format!("services[{at}]"), it.clone()));
                self.entries(table, &numbered.collect(), indent);
            } else if node.as_map().is_none_or(Map::is_empty) {
                let place = if self.job.is_some_and(|job| job.span == node.span) {
                    String::new()
                } else {
                    self.place(node.span)
                };
                table.row([format!("{:indent$}{}", "", path.join(".")), literal(node), place]);
            }
        });
    }

    /// The file's name is left out where it is the recipe's own, which the overview gives.
    fn place(&self, span: Span) -> String {
        match span.file == self.view.row.span.file {
            true => format!("line {}", self.sources.file(span.file).line(span.start as usize)),
            false => self.sources.place(span),
        }
    }

    fn json(&self, conc: Option<i64>) -> String {
        let (row, no_extras) = (self.view.row, Extras::default());
        let object = |map: &Map| Value::Map(map.clone()).to_serde();
        let role = |shape: &RoleShape| {
            let role = self.role(shape);
            let values = json!({"flags": role.map(|it| object(&it.flags)), "env": role.map(|it| object(&it.env))});
            (shape.kind.name().to_owned(), joined(shape.to_json(), values))
        };
        let [(_, srt), _, _, (_, inferencex)] = self.shared_sections();
        let extras = self.job.map_or(&no_extras, |job| &job.extras);
        let rest = json!({
            "conc": conc,
            "listed": self.is_listed,
            "note": row.lack().map(|lack| &lack.why),
            "srt_slurm": self.job.map(|job| job.target.to_string()),
            "engine_version": self.engine_version(),
            "image": self.image(),
            "roles": self.shape.roles.iter().map(role).collect::<serde_json::Map<_, _>>(),
            "srt": object(&srt),
            "setup": extras.setup,
            "client": {
                "flags": object(&extras.client_flags),
                "env": object(&extras.client_env),
                "setup": extras.client_setup,
            },
            "inferencex": (extras.inferencex.is_some() || row.of_key().is_some()).then(|| object(&inferencex)),
        });
        printable_json(&joined(joined(self.view.row.to_json(self.sources), self.shape.to_json()), rest))
    }
}

fn role_summary(role: &RoleShape) -> String {
    let nodes = match role.nodes {
        Some(0) => " on the prefill nodes".into(),
        Some(nodes) => format!(" on {}", counted(nodes, "node")),
        None => String::new(),
    };
    let workers = match role.workers {
        0 => format!("the workers of its row{nodes}"),
        count => format!("{} of {}{nodes}", counted(count, "worker"), counted(role.gpus, "GPU")),
    };
    let capacity = role.capacity.map(|requests| format!("{} in each", counted(requests, "request")));
    let parts: Vec<String> =
        [Some(workers), role.parallel(), role.speculative(), capacity].into_iter().flatten().collect();
    format!("{}: {}", role.kind.name(), parts.join(", "))
}
