//! Edits the points of one band at a time, and compiles each edit to see that it changes those points and no others.
//!
//! A statement often serves several variants, workloads or recipes. The edit then gets a condition for its own.

use std::collections::{BTreeMap, BTreeSet};

use super::Step;
use crate::base::source::{Edit, FileId, Files, SourceFile, Sources, Span, apply_edits, printable};
use crate::base::value::Text;
use crate::expr::Setting;
use crate::inferencex::master;
use crate::inspect::workers_of;
use crate::language::eval::history::Verdict;
use crate::language::eval::{Point, Stage, Table};
use crate::language::matrix::{Band, Family};
use crate::language::resolve::Action;
use crate::project::{Overlay, Project, Report};
use crate::results::layout::Layout;
use crate::results::measurement::Place;
use crate::srt::{JobId, Workload};
use crate::syntax::{self, spell};

pub(super) struct Editor<'a> {
    project: &'a Project,
    files: &'a dyn Files,
    texts: BTreeMap<FileId, String>,
    /// The project with `texts` laid over it.
    now: Compiled,
}

/// Why a step is not taken.
pub(super) enum Objection {
    /// The band has the edit already.
    Done,
    /// The band would run this layout at the new point, which is not what was advised.
    OtherLayout(Text),
    Fault(String),
}

struct Compiled {
    report: Report,
    bands: Vec<BandState>,
}

/// One band of one variant, at one workload.
struct BandState {
    id: JobId,
    /// The declaration of the band, or of a recipe without bands.
    body: Span,
    /// Other files may inherit it, which the project need not hold.
    is_in_profile: bool,
    /// The declarations of all its layers.
    layers: Vec<Span>,
    points: Vec<i64>,
    skipped: Vec<i64>,
    /// The points of each job, and its layout.
    jobs: Vec<(Vec<i64>, Layout)>,
    conc: Option<Assignment>,
}

/// The statement that gives a band its concurrencies.
struct Assignment {
    statement: Span,
    value: Span,
    /// It stands in a profile, and under no condition.
    is_for_any_recipe: bool,
}

impl<'a> Editor<'a> {
    pub(super) fn new(project: &'a Project, files: &'a dyn Files) -> Self {
        Self { project, files, texts: BTreeMap::new(), now: Compiled::of(project) }
    }

    pub(super) fn make(&mut self, step: &Step) -> Result<(), Objection> {
        let sources = &self.now.report.sources;
        let is_target = |band: &BandState| {
            band.id == step.listed.id && Place::of(sources.file(band.body.file), 0).file == step.listed.place.file
        };
        let at = self.now.bands.iter().position(is_target).ok_or(Objection::Fault("an error hides its band".into()))?;
        let band = &self.now.bands[at];
        if band.points.contains(&step.conc) == step.skip_reason.is_none() {
            return Err(Objection::Done);
        }
        let attempts = match &step.skip_reason {
            Some(reason) => vec![self.now.skip(band, step.conc, reason)],
            None => self.now.additions(band, step.conc),
        };
        let mut objection = Objection::Fault("no statement gives its concurrencies".into());
        for edit in attempts {
            let mut texts = self.texts.clone();
            texts.insert(edit.span.file, edited(sources.file(edit.span.file), &edit));
            let after = Compiled::of(&self.project.edited(&self.overlay(&texts), self.files));
            match after.objection(&self.now, at, step) {
                Some(why) => objection = why,
                None => {
                    (self.texts, self.now) = (texts, after);
                    return Ok(());
                }
            }
        }
        Err(objection)
    }

    /// The new texts, and the findings that they add anywhere in the project.
    pub(super) fn finish(self) -> (Vec<(FileId, String)>, Report) {
        let findings = self.project.inputs.check_edit(&self.overlay(&self.texts), self.files, &Sources::default());
        (self.texts.into_iter().collect(), findings)
    }

    fn overlay(&self, texts: &BTreeMap<FileId, String>) -> Overlay {
        let files = texts.iter().map(|(id, text)| (self.project.sources.file(*id), text));
        files.map(|(file, text)| (file.path.clone(), file.encoding.encode(text))).collect()
    }
}

impl Compiled {
    fn of(project: &Project) -> Self {
        let bands_of = |family: &Family| family.bands.iter().map(BandState::of).collect::<Vec<_>>();
        let (report, families) = project.check_with(&bands_of);
        Self { report, bands: families.into_iter().flatten().collect() }
    }

    /// Why this is not the project `before` with only that one step taken in the band at `target`.
    fn objection(&self, before: &Compiled, target: usize, step: &Step) -> Option<Objection> {
        let errors = Report {
            diagnostics: self.report.errors().cloned().collect(),
            sources: self.report.sources.clone(),
            ..Report::default()
        };
        if let Some(error) = errors.new_since(&before.report, &[]).errors().next() {
            return Some(Objection::Fault(format!(
                "it would give the error `{}`: {}",
                error.rule.name(),
                error.message
            )));
        }
        let sorted = |points: &[i64]| points.iter().copied().collect::<BTreeSet<i64>>();
        for (at, old) in before.bands.iter().enumerate() {
            let mut expected = sorted(&old.points);
            if at == target && !expected.remove(&step.conc) {
                expected.insert(step.conc);
            }
            if self.bands.get(at).is_none_or(|new| new.id != old.id || sorted(&new.points) != expected) {
                return Some(Objection::Fault(match at == target {
                    true => "a `skip` or a later statement would undo it".into(),
                    false => format!("it would also change the points of {}", old.id.label()),
                }));
            }
        }
        let (_, layout) = self.bands[target].jobs.iter().find(|(points, _)| points.contains(&step.conc))?;
        (layout.name() != step.listed.layout.name()).then(|| Objection::OtherLayout(layout.name()))
    }

    fn skip(&self, band: &BandState, conc: i64, reason: &str) -> Edit {
        let sharers = self.bands.iter().filter(|other| other.layers.contains(&band.body));
        let tests = [vec![format!("conc == {conc}")], band.tests_against(sharers, band.is_in_profile)].concat();
        let reason = printable(reason);
        let statement = format!("skip {}, {}", tests.join(" and "), spell::string(&reason));

        let file = self.report.sources.file(band.body.file);
        let brace = band.body.end as usize - 1;
        let end = file.text[..brace].trim_end().len();
        let text = if file.text[end..brace].contains(['\n', '\r']) {
            format!("{}{}  {statement}", file.newline(), indent_at(file, brace))
        } else {
            format!("{} {statement}", if file.text[..end].ends_with(['{', ';']) { "" } else { ";" })
        };
        Edit { span: Span::new(file.id, end..end), text }
    }

    /// The edits to try, the plainest first. The second also spares the bands that read the statement through `super`.
    fn additions(&self, band: &BandState, conc: i64) -> Vec<Edit> {
        let Some(own) = &band.conc else { return Vec::new() };
        let sources = &self.report.sources;
        let mut points = [&band.points[..], &band.skipped, &[conc]].concat();
        points.sort_unstable();
        let list = format!("[{}]", master::listed(&points));

        let edit = |tests: Vec<String>| {
            if !tests.is_empty() {
                let statement = format!("when {} {{ conc = {list} }}", tests.join(" and "));
                return insertion_after(sources.file(own.statement.file), own.statement, &statement);
            }
            let value = sources.text(own.value);
            let is_computed = value.contains(|c: char| c.is_alphabetic() || c == '#') && points.len() > 2;
            Edit { span: own.value, text: if is_computed { format!("({value}) + [{conc}]") } else { list.clone() } }
        };
        let decided = self.bands.iter().filter(|it| it.conc.as_ref().is_some_and(|it| it.statement == own.statement));
        let reached = self.bands.iter().filter(|it| it.layers.iter().any(|layer| layer.contains(own.statement)));
        let tests =
            [band.tests_against(decided, own.is_for_any_recipe), band.tests_against(reached, own.is_for_any_recipe)];
        let mut edits = Vec::from(tests.map(edit));
        edits.dedup();
        edits
    }
}

impl BandState {
    fn of(band: &Band) -> Self {
        let plan = &*band.plan;
        let table = Table::new(plan, None);
        let history = Point::new(&table, Stage::Conc(band.workload)).history(Setting::Conc, &[], None);
        let conc = history.iter().find(|record| record.verdict == Verdict::Won).and_then(|record| {
            let Action::Set { value, .. } = &record.assignment.action else { return None };
            let statement = record.assignment.span;
            let is_in_recipe = plan.layers.iter().any(|it| it.body.in_recipe && it.body.span.contains(statement));
            let is_for_any_recipe = !is_in_recipe && record.assignment.scope.conditions.is_empty();
            Some(Assignment { statement, value: value.span, is_for_any_recipe })
        });
        let own = plan.band.unwrap_or(plan.recipe);
        Self {
            id: plan.job_id(band.workload, false, None),
            body: own.body.span,
            is_in_profile: !own.body.in_recipe,
            layers: plan.layers.iter().map(|layer| layer.body.span).collect(),
            points: band.points.clone(),
            skipped: band.skipped.iter().filter_map(|point| point.conc).collect(),
            jobs: band.jobs.iter().map(|job| (job.points.clone(), Layout::of_workers(&workers_of(job)))).collect(),
            conc,
        }
    }

    /// The conditions that tell this band from the others.
    fn tests_against<'b>(&self, others: impl Iterator<Item = &'b BandState>, names_recipe: bool) -> Vec<String> {
        let name = |name: Option<&Text>| spell::string(name.map_or("", Text::as_str));
        let tests = |id: &JobId| {
            let workload = match id.workload {
                Some(Workload::Fixed { isl, osl }) if isl % 1024 != 0 || osl % 1024 != 0 => {
                    format!("fixed({isl}, {osl})")
                }
                workload => workload.map(|workload| workload.to_string()).unwrap_or_default(),
            };
            [
                format!("recipe == {}", name(Some(&id.recipe))),
                format!("band == {}", name(id.band.as_ref())),
                format!("variant == {}", name(id.variant.as_ref())),
                format!("workload == {workload}"),
            ]
        };
        let (own, mut is_needed) = (tests(&self.id), [names_recipe, false, false, false]);
        for other in others {
            let other = tests(&other.id);
            let differs = |at: &usize| own[*at] != other[*at];
            if let (Some(first), false) =
                ((0..own.len()).find(differs), (0..own.len()).filter(differs).any(|at| is_needed[at]))
            {
                is_needed[first] = true;
            }
        }
        own.into_iter().zip(is_needed).filter(|(_, is_needed)| *is_needed).map(|(test, _)| test).collect()
    }
}

/// Puts a statement on the next line, or on the same one if that goes on.
fn insertion_after(file: &SourceFile, before: Span, statement: &str) -> Edit {
    let end = before.end as usize;
    let rest = file.text[end..file.line_range(file.line(end)).end].trim_end_matches(['\r', '\n']);
    if rest.trim().is_empty() || rest.trim_start().starts_with('#') {
        let text = format!("{}{}{statement}", file.newline(), indent_at(file, before.start as usize));
        return Edit { span: Span::new(file.id, end + rest.len()..end + rest.len()), text };
    }
    Edit { span: Span::new(file.id, end..end), text: format!("; {statement}") }
}

fn indent_at(file: &SourceFile, offset: usize) -> &str {
    let line = &file.text[file.line_range(file.line(offset))];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// A formatted file stays formatted.
fn edited(file: &SourceFile, edit: &Edit) -> String {
    let text = apply_edits(&file.text, std::slice::from_ref(edit)).unwrap_or_else(|| file.text.clone());
    let was_formatted = syntax::format(file).is_ok_and(|formatted| formatted == file.text);
    was_formatted.then(|| syntax::format(&SourceFile::draft("", text.clone())).ok()).flatten().unwrap_or(text)
}
