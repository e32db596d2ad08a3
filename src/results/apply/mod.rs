//! `--apply`: adds the advised points to their bands, or skips the points that are not worth their GPU time.

mod source;

use std::sync::Arc;

use self::source::{Editor, Objection};
use super::curve::{Curve, REVIEW_POINTS};
use super::join::Change;
use super::listed::{Form, Listed};
use super::point::Point;
use crate::base::source::{FileId, Files};
use crate::inferencex::master;
use crate::project::{Project, Report};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Add,
    Drop,
}

#[derive(Default)]
pub(crate) struct Edits {
    /// The new text of each source file.
    pub(crate) texts: Vec<(FileId, String)>,
    /// What is done, and what to do by hand.
    pub(crate) lines: Vec<String>,
    /// Why an edit is not made.
    pub(crate) refusals: Vec<String>,
    /// The findings that the edits add to the whole project. With an error among them, no text is given.
    pub(crate) new_findings: Report,
}

/// One point to add to a job's band, or to take from it.
struct Step<'c> {
    /// The point itself, or the measured one beside the new one.
    point: &'c Point,
    listed: &'c Arc<Listed>,
    conc: i64,
    /// Why it is dropped. `None` adds it.
    skip_reason: Option<String>,
}

impl Step<'_> {
    /// What follows the line that reports it.
    fn remarks(&self) -> String {
        match (&self.skip_reason, self.point.change()) {
            (Some(reason), Some(Change::Image { .. })) => format!(": {reason}, on another image"),
            (Some(reason), _) => format!(": {reason}"),
            (None, _) => String::new(),
        }
    }
}

/// "conc 8 at 1k1k in dsr1, band low (dsr1.recipe:12)"
fn subject(conc: i64, listed: &Listed) -> String {
    let workload = listed.id.workload.map(|workload| format!(" at {workload}")).unwrap_or_default();
    format!("conc {conc}{workload} in {}", listed.label())
}

pub(crate) fn edits(action: Action, curves: &[Curve], project: &Project, files: &dyn Files) -> Edits {
    let (mut edits, mut steps) = (Edits::default(), Vec::new());
    for curve in curves.iter().filter(|curve| curve.points.iter().any(|point| point.listed().is_some())) {
        match action {
            Action::Add => additions(curve, &mut steps, &mut edits.lines),
            Action::Drop => removals(curve, &mut steps, &mut edits.lines),
        }
    }
    let (in_source, by_hand): (Vec<Step>, Vec<Step>) = steps.into_iter().partition(|it| it.listed.form == Form::Source);
    edits.lines.extend(new_lists(&by_hand));
    if in_source.is_empty() {
        return edits;
    }

    let (mut editor, mut made) = (Editor::new(project, files), Vec::new());
    for (step, objection) in in_source.iter().zip(editor.make(&in_source)) {
        let (verb, done) = if action == Action::Add { ("add", "added") } else { ("skip", "skipped") };
        let subject = subject(step.conc, step.listed);
        match objection {
            None => made.push(format!("{done} {subject}{}", step.remarks())),
            Some(Objection::Done) => {}
            Some(Objection::OtherLayout(layout)) => {
                edits
                    .lines
                    .push(format!("left out {subject}: the band runs {layout} there, and not {}", step.point.layout));
            }
            Some(Objection::Fault(why)) => edits.refusals.push(format!("cannot {verb} {subject}: {why}")),
        }
    }
    (edits.texts, edits.new_findings) = editor.finish();
    if edits.new_findings.errors().next().is_some() {
        edits.texts.clear();
        edits.refusals.push("the edits would give the errors above in other files, so none is written".into());
    } else {
        edits.lines.append(&mut made);
    }
    edits
}

fn additions<'c>(curve: &'c Curve, steps: &mut Vec<Step<'c>>, notes: &mut Vec<String>) {
    for advice in &curve.next {
        let (point, conc) = (&curve.points[advice.beside], advice.conc);
        let name = format!("{} at {conc} of {}", point.layout, curve.series.name());
        match (curve.job_without_result(advice), point.listed()) {
            (Some(listed), _) => {
                notes.push(format!("{name} is listed already, and has only to run: {}", listed.label()))
            }
            (None, Some(listed)) => steps.push(Step { point, listed, conc, skip_reason: None }),
            (None, None) => notes.push(format!("{name} is not added, since no recipe is known for {}", point.name())),
        }
    }
}

/// The dominated points, and then those that only queue, since one of these may be what dominates another.
fn removals<'c>(curve: &'c Curve, steps: &mut Vec<Step<'c>>, notes: &mut Vec<String>) {
    let points = &curve.points;
    // A point that no recipe lists will not be on the next run's curve.
    let mut stays: Vec<bool> = points.iter().map(|point| point.result.link.is_some()).collect();
    let counts = |stays: &[bool]| {
        let counts = |at: usize| stays[at] && points[at].is_sound();
        [curve.frontier_of(&counts, &Point::position).len(), curve.review_frontier(&counts).len()]
    };
    let (least, mut relied_on) = (counts(&stays).map(|count| count.min(REVIEW_POINTS)), Vec::new());

    let dominated = (0..points.len()).filter(|at| points[*at].dominated_by.is_some());
    let queueing = (0..points.len()).filter(|at| points[*at].dominated_by.is_none() && points[*at].queue.is_some());
    for at in dominated.chain(queueing) {
        let point = &points[at];
        let Some(listed) = point.listed().filter(|listed| listed.points.contains(&point.conc())) else { continue };
        let better = point.dominated_by.or(point.queue.as_ref().and_then(|queue| queue.no_better_than));
        let is_repeat =
            |other: &Point| other.conc() == point.conc() && other.listed().is_some_and(|it| Arc::ptr_eq(it, listed));
        stays[at] = false;
        let [frontier, review] = counts(&stays);
        let objection = if frontier < least[0] || review < least[1] {
            Some(format!("the curve would have fewer than {REVIEW_POINTS} frontier points"))
        } else if matches!(point.change(), Some(Change::Values { .. })) {
            Some("its recipe has changed since it ran".to_owned())
        } else if let Some(better) = better.filter(|better| !stays[*better]) {
            Some(format!("{}, which beats it, is not listed", points[better].name()))
        } else if relied_on.contains(&at) {
            Some("a point that it beats is dropped".to_owned())
        } else if points.iter().any(|it| is_repeat(it) && it.dominated_by.is_none() && it.queue.is_none()) {
            Some("another of its results is worth its time".to_owned())
        } else {
            None
        };
        match objection {
            Some(why) => {
                stays[at] = true;
                notes.push(format!("kept {}: {why}", subject(point.conc(), listed)));
            }
            None => {
                relied_on.extend(better);
                steps.push(Step { point, listed, conc: point.conc(), skip_reason: Some(skip_reason(curve, point)) });
            }
        }
    }
}

fn skip_reason(curve: &Curve, point: &Point) -> String {
    let fault =
        point.dominated_by.map_or("only queued".into(), |at| format!("dominated by {}", curve.points[at].name()));
    match point.result.date() {
        Some(date) => format!("{fault} on {date}"),
        None => format!("{fault} in {}", point.result.place.file.rsplit(['/', '\\']).next().unwrap_or_default()),
    }
}

/// For each row of a master and each YAML job, its line and the list that it should have.
fn new_lists(steps: &[Step]) -> Vec<String> {
    let mut lists: Vec<(&Listed, Vec<i64>)> = Vec::new();
    for step in steps {
        let at = lists.iter().position(|(listed, _)| listed.is_beside(step.listed)).unwrap_or_else(|| {
            lists.push((step.listed, step.listed.all_points.clone()));
            lists.len() - 1
        });
        lists[at].1.retain(|conc| *conc != step.conc);
        if step.skip_reason.is_none() {
            lists[at].1.push(step.conc);
        }
    }
    let line = |(listed, mut points): (&Listed, Vec<i64>)| {
        points.sort_unstable();
        let (field, whole) = if listed.form == Form::Master { ("conc-list", "row") } else { ("concurrencies", "job") };
        let (label, old) = (listed.label(), master::listed(&listed.all_points));
        match points.is_empty() {
            true => format!("by hand, in {label}: remove the {whole}, which lists {old}"),
            false => format!("by hand, in {label}: write `{field}: [{}]` in place of {old}", master::listed(&points)),
        }
    };
    lists.into_iter().map(line).collect()
}
