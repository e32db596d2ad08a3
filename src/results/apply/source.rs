//! Edits the points of bands, and compiles the result to see that those points have changed and no others.
//!
//! A statement often serves several variants, workloads or recipes. The edit then gets a condition for its own.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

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

/// A step, with its place among the steps and that of its band among the bands. No edit moves a band.
struct Task<'s> {
    number: usize,
    step: &'s Step<'s>,
    band: usize,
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

    /// Takes the steps that can be taken, and gives the objection to each of the others.
    pub(super) fn make(&mut self, steps: &[Step]) -> Vec<Option<Objection>> {
        let mut objections: Vec<Option<Objection>> = steps.iter().map(|_| None).collect();
        let mut pending = Vec::new();
        for (number, step) in steps.iter().enumerate() {
            match self.now.band_of(step) {
                Some(band) => pending.push(Task { number, step, band }),
                None => objections[number] = Some(Objection::Fault("an error hides its band".into())),
            }
        }
        while !pending.is_empty() {
            let round = self.now.take_round(&mut pending);
            self.make_together(&round, &mut objections);
        }
        objections
    }

    /// Each check compiles the whole project, so tasks are tried together, and in halves only if that fails.
    fn make_together(&mut self, tasks: &[Task], objections: &mut [Option<Objection>]) {
        if let [task] = tasks {
            objections[task.number] = self.make_alone(task).err();
            return;
        }
        let plainest: Option<Vec<Edit>> = tasks.iter().map(|task| self.now.attempts(task).into_iter().next()).collect();
        if plainest.is_none_or(|edits| self.accept(&edits, tasks).is_err()) {
            let (first, second) = tasks.split_at(tasks.len() / 2);
            self.make_together(first, objections);
            self.make_together(second, objections);
        }
    }

    fn make_alone(&mut self, task: &Task) -> Result<(), Objection> {
        if self.now.has_done(task) {
            return Err(Objection::Done);
        }
        let mut outcome = Err(Objection::Fault("no statement gives its concurrencies".into()));
        for edit in self.now.attempts(task) {
            outcome = self.accept(&[edit], std::slice::from_ref(task));
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Keeps the edits if they do their tasks and nothing else.
    fn accept(&mut self, edits: &[Edit], tasks: &[Task]) -> Result<(), Objection> {
        let mut by_file: BTreeMap<FileId, Vec<Edit>> = BTreeMap::new();
        edits.iter().for_each(|edit| by_file.entry(edit.span.file).or_default().push(edit.clone()));
        let mut texts = self.texts.clone();
        texts.extend(by_file.into_iter().map(|(id, edits)| (id, edited(self.now.report.sources.file(id), &edits))));
        let after = Compiled::of(&self.project.edited(&self.overlay(&texts), self.files));
        after.verify(&self.now, tasks)?;
        (self.texts, self.now) = (texts, after);
        Ok(())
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

    fn band_of(&self, step: &Step) -> Option<usize> {
        let file = |band: &BandState| Place::of(self.report.sources.file(band.body.file), 0).file;
        self.bands.iter().position(|band| band.id == step.listed.id && file(band) == step.listed.place.file)
    }

    fn has_done(&self, task: &Task) -> bool {
        self.bands[task.band].points.contains(&task.step.conc) == task.step.skip_reason.is_none()
    }

    /// Takes at least one task, and at most one for each band.
    fn take_round<'s>(&self, pending: &mut Vec<Task<'s>>) -> Vec<Task<'s>> {
        // How many bands take their points from each statement, and how many of those are left out of this round.
        let mut readers: HashMap<Span, (usize, usize)> = HashMap::default();
        for own in self.bands.iter().filter_map(|band| band.conc.as_ref()) {
            let (all, left) = readers.entry(own.statement).or_default();
            (*all, *left) = (*all + 1, *left + 1);
        }
        let mut taken = BTreeSet::new();
        let is_taken = |task: &mut Task| {
            let own = self.bands[task.band].conc.as_ref().filter(|_| task.step.skip_reason.is_none());
            let counts = own.and_then(|own| readers.get_mut(&own.statement));
            // The last reader waits until it has the statement to itself, or that would come to decide nothing.
            if matches!(counts, Some((2.., 1))) || !taken.insert(task.band) {
                return false;
            }
            counts.into_iter().for_each(|(_, left)| *left -= 1);
            true
        };
        pending.extract_if(.., is_taken).collect()
    }

    /// The edits that may do a task, the plainest first.
    fn attempts(&self, task: &Task) -> Vec<Edit> {
        let (band, step) = (&self.bands[task.band], task.step);
        match &step.skip_reason {
            _ if self.has_done(task) => Vec::new(),
            Some(reason) => vec![self.skip(band, step.conc, reason)],
            None => self.additions(band, step.conc),
        }
    }

    /// Fails unless this is the project `before` with only these tasks done.
    fn verify(&self, before: &Compiled, tasks: &[Task]) -> Result<(), Objection> {
        let (diagnostics, sources) = (self.report.errors().cloned().collect(), self.report.sources.clone());
        let new = Report { diagnostics, sources, ..Report::default() }.new_since(&before.report, &[]);
        if let Some(error) = new.errors().next() {
            let (rule, cause) = (error.rule.name(), &error.message);
            return Err(Objection::Fault(format!("it would give the error `{rule}`: {cause}")));
        }
        let changes: HashMap<usize, i64> = tasks.iter().map(|task| (task.band, task.step.conc)).collect();
        let sorted = |points: &[i64]| points.iter().copied().collect::<BTreeSet<i64>>();
        for (at, old) in before.bands.iter().enumerate() {
            let expected = &sorted(&old.points) ^ &changes.get(&at).copied().into_iter().collect::<BTreeSet<i64>>();
            if self.bands.get(at).is_none_or(|new| new.id != old.id || sorted(&new.points) != expected) {
                return Err(Objection::Fault(match changes.contains_key(&at) {
                    true => "a `skip` or a later statement would undo it".into(),
                    false => format!("it would also change the points of {}", old.id.label()),
                }));
            }
        }
        for Task { band, step, .. } in tasks {
            let job = self.bands[*band].jobs.iter().find(|(points, _)| points.contains(&step.conc));
            if let Some(layout) = job.map(|(_, layout)| layout.name()).filter(|name| *name != step.listed.layout.name())
            {
                return Err(Objection::OtherLayout(layout));
            }
        }
        Ok(())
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

    /// The second edit also spares the bands that read the statement through `super`.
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
fn edited(file: &SourceFile, edits: &[Edit]) -> String {
    let text = apply_edits(&file.text, edits).unwrap_or_else(|| file.text.clone());
    let was_formatted = syntax::format(file).is_ok_and(|formatted| formatted == file.text);
    was_formatted.then(|| syntax::format(&SourceFile::draft("", text.clone())).ok()).flatten().unwrap_or(text)
}
