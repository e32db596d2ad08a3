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
use crate::base::value::{Map, Node, Value};
use crate::base::wording::counted;
use crate::inspect::inventory::Kind;
use crate::language::eval::{self, Point, Stage};
use crate::language::matrix::Checker;
use crate::srt::{self, Deployment, Job, Role};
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
    let label = row.label(selection.conc.map(|conc| format!("conc {conc}")).as_slice());
    if let Some((reason, span)) = skip_reason(row, table.as_ref(), conc) {
        return Err(Refusal::Point(format!("{label} is skipped: {reason} ({})", inventory.sources.place(span))));
    }
    let view = View::new(inventory, row, table.as_ref(), conc);
    let is_listed = conc.is_none_or(|conc| row.points.contains(&conc));
    if !is_listed {
        errors.extend(check_unlisted(&view, table.as_ref(), &label));
    }
    let Some(job) = &view.job else { return Err(Refusal::Point(format!("{label} has an error, and gives no job"))) };
    let shape = Shape::of(job, row.file_of(job), if row.is_source() { job.points.clone() } else { row.points.clone() });
    let shown = Shown { view: &view, job, shape, is_listed, sources: inventory.sources };
    Ok(match format {
        Format::Human => shown.human(&label),
        Format::Json => shown.json(selection.conc),
        Format::Yaml => {
            let mut text = String::new();
            yaml::write(&srt::document(job.deployment.clone()), &mut text);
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
    job: &'a Job,
    shape: Shape,
    is_listed: bool,
    sources: &'a Sources,
}

impl Shown<'_> {
    fn human(&self, label: &str) -> String {
        let mut out = format!("{}\n", printable(label));
        self.overview().write(2, &mut out);
        let mut table = Table::new(&[], WIDEST_CELL);
        for (role, shape) in self.job.deployment.running_roles().zip(&self.shape.roles) {
            table.line("");
            table.line(&role_summary(shape));
            self.section(&mut table, "flags", &role.flags);
            self.section(&mut table, "env", &role.env);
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

    fn overview(&self) -> Table {
        let (row, shape, job) = (self.view.row, &self.shape, self.job);
        let text = |node: Option<&Node>| node.map(|node| node.to_text().to_string());
        let model = text(job.model_path()).map(|path| match text(job.precision()) {
            Some(precision) => format!("{path} in {precision}"),
            None => path,
        });
        let per_node = counted(job.gpus_per_node(), "GPU");
        let size = format!("{}: {} on {}", shape.topology(), counted(shape.gpus, "GPU"), counted(shape.nodes, "node"));
        let lines = [
            ("source", Some(self.sources.place(row.span))),
            ("builds", (row.is_source() && self.is_listed).then(|| shape.file.display().to_string())),
            ("srt-slurm", Some(job.target.to_string())),
            ("name", text(job.name())),
            ("model", model),
            ("hardware", shape.hardware.as_ref().map(|name| format!("{name}, {per_node} in a node"))),
            ("engine", engine_title(job)),
            ("image", self.image()),
            ("workload", row.workload.map(|workload| workload.to_string())),
            ("conc", self.points()),
            ("topology", Some(size).filter(|_| !shape.roles.is_empty())),
            ("capacity", shape.capacity.map(|requests| format!("{} at once", counted(requests, "request")))),
        ];
        let mut table = Table::new(&[], WIDEST_CELL);
        lines.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).for_each(|line| table.row(line));
        table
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
            if node.as_map().is_none_or(Map::is_empty) {
                let place = if node.span == self.job.deployment.span { String::new() } else { self.place(node.span) };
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
        let job = self.job;
        let object = |map: &Map| Value::Map(map.clone()).to_serde();
        let role = |(role, shape): (&Role, &RoleShape)| {
            let values = json!({"flags": object(&role.flags), "env": object(&role.env)});
            (role.kind.name().to_owned(), joined(shape.to_json(), values))
        };
        let [(_, srt), _, _, (_, inferencex)] = self.shared_sections();
        let extras = &self.job.extras;
        let rest = json!({
            "conc": conc,
            "listed": self.is_listed,
            "srt_slurm": job.target.to_string(),
            "engine_version": job.release.version().map(|version| version.to_string()),
            "image": self.image(),
            "roles": job.running_roles().zip(&self.shape.roles).map(role).collect::<serde_json::Map<_, _>>(),
            "srt": object(&srt),
            "setup": extras.setup,
            "client": {
                "flags": object(&extras.client_flags),
                "env": object(&extras.client_env),
                "setup": extras.client_setup,
            },
            "inferencex": extras.inferencex.as_ref().map(|_| object(&inferencex)),
        });
        printable_json(&joined(joined(self.view.row.to_json(self.sources), self.shape.to_json()), rest))
    }
}

fn engine_title(job: &Deployment) -> Option<String> {
    let title = engine::of(job.engine?).title();
    Some(job.release.version().map_or_else(|| title.to_owned(), |version| format!("{title} {version}")))
}

fn role_summary(role: &RoleShape) -> String {
    let nodes = match role.nodes {
        Some(0) => " on the prefill nodes".into(),
        Some(nodes) => format!(" on {}", counted(nodes, "node")),
        None => String::new(),
    };
    let workers = format!("{} of {}{nodes}", counted(role.workers, "worker"), counted(role.gpus, "GPU"));
    let capacity = role.capacity.map(|requests| format!("{} in each", counted(requests, "request")));
    let parts: Vec<String> =
        [Some(workers), role.parallel(), role.speculative(), capacity].into_iter().flatten().collect();
    format!("{}: {}", role.kind.name(), parts.join(", "))
}
