//! Where a value comes from. Points that get one value from the same lines are told together.

mod demand;
mod memory;
mod name;
mod reads;
mod render;
mod rule;
mod trace;
mod yaml;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

pub(crate) use self::demand::{demand_list, demand_page};
pub(super) use self::name::Name;
use self::name::Subject;
pub(crate) use self::rule::{own_rule_page, rule_list, rule_page};
pub(super) use self::trace::trace;
use self::trace::{Step, Trace};
use super::inventory::{Inventory, Row};
use super::select::{Refusal, Selection};
use super::show::skip_reason;
use super::values::canonical;
use super::view::View;
use crate::base::source::Span;
use crate::base::suggest;
use crate::base::value::Value;
use crate::base::wording::listing;
use crate::engine::RoleKind;
use crate::expr::{ReadOnly, Setting};
use crate::language::eval::history::Verdict;
use crate::rules;

pub(crate) struct Explanation<'a> {
    inventory: &'a Inventory<'a>,
    name: Name,
    groups: Vec<Group<'a>>,
    /// Only for `memory`.
    sums: Option<memory::Sums<'a>>,
}

/// One value from one origin.
struct Group<'a> {
    first: Trace,
    /// Each with the number of findings that have it, out of `findings`.
    steps: Vec<(Step, usize)>,
    reads: Vec<Read>,
    findings: usize,
    /// The concurrencies, for each row and role.
    points: Vec<(&'a Row<'a>, Option<RoleKind>, Vec<i64>)>,
}

/// A name that the value depends on.
struct Read {
    name: Name,
    /// More than one where the points of a group differ.
    values: Vec<Option<Value>>,
    origin: Option<Span>,
}

/// One trace, which holds at all of its points.
struct Finding<'a> {
    row: &'a Row<'a>,
    role: Option<RoleKind>,
    points: Vec<i64>,
    trace: Trace,
    reads: Vec<Read>,
}

pub(crate) fn explain<'a>(
    inventory: &'a Inventory<'a>,
    selection: &Selection,
    asked: &str,
) -> Result<Explanation<'a>, Refusal> {
    let mut name = Name::parse(asked).ok_or_else(|| {
        let message = format!("`{asked}` is no name of a value: write one such as `decode.batch` or `flags.tp-size`");
        Refusal::Name { message, has_suggestion: false }
    })?;
    if name.is_whole_section() {
        let message = format!("`{asked}` has many values: add a key, or see them all with `recipec show`");
        return Err(Refusal::Name { message, has_suggestion: false });
    }
    let rows = selection.rows(inventory)?;
    let sums = memory::is_asked(&name).then(|| memory::Sums::of(inventory, &rows, selection.conc, name.role));
    if sums.is_some() {
        name.keys.truncate(1);
    }
    let findings: Vec<Finding> =
        rows.par_iter().flat_map_iter(|row| findings(inventory, row, selection.conc, &name)).collect();
    let is_open_ended =
        !matches!(Setting::named(&name.keys[0]), Some(setting) if name.keys.len() == 1 && setting != Setting::Srt);
    let is_found = |it: &Finding| {
        it.trace.value.is_some() || it.trace.failed || !it.trace.steps.is_empty() || it.trace.derivation.is_some()
    };
    if findings.is_empty() || is_open_ended && !findings.iter().any(is_found) {
        return Err(nothing_found(inventory, &rows, selection.conc, &name));
    }

    let mut groups: IndexMap<_, Vec<Finding>> = IndexMap::new();
    for finding in findings {
        let Trace { value, failed, derivation, steps, .. } = &finding.trace;
        let mut origin: Vec<Span> = steps.iter().filter(|it| it.verdict == Verdict::Won).map(|it| it.span).collect();
        origin.extend(finding.reads.iter().filter(|_| derivation.is_some()).filter_map(|read| read.origin));
        groups.entry((value.as_ref().map(canonical), *failed, origin)).or_default().push(finding);
    }
    let mut groups: Vec<Group> = groups.into_values().filter_map(Group::of).collect();
    // Equal values stand together, and the points that have none come last.
    let value = |group: &Group| group.first.value.as_ref().map(canonical);
    let order: IndexSet<_> = groups.iter().map(value).collect();
    groups.sort_by_cached_key(|group| (group.first.value.is_none(), order.get_index_of(&value(group))));
    Ok(Explanation { inventory, name, groups, sums })
}

fn findings<'a>(inventory: &'a Inventory<'a>, row: &'a Row<'a>, chosen: Option<i64>, name: &Name) -> Vec<Finding<'a>> {
    let table = row.table();
    let points: Vec<i64> = chosen
        .map_or_else(|| row.points.iter().copied().collect::<IndexSet<_>>().into_iter().collect(), |conc| vec![conc]);
    let mut findings: Vec<Finding> = Vec::new();
    for conc in points.iter().copied().map(Some).chain(points.is_empty().then_some(None)) {
        if skip_reason(row, table.as_ref(), conc).is_some() {
            continue;
        }
        let mut view = View::new(inventory, row, table.as_ref(), conc);
        let Some(subject) = name.subject(&mut view) else { break };
        for role in roles(&mut view, &subject, name.role) {
            let Some(trace) = trace(&mut view, &Name { role, ..name.clone() }) else { continue };
            // Only the master is known of such a row, so nothing can be said to be unset.
            if row.lack().is_some() && trace.value.is_none() {
                continue;
            }
            let reads = trace.reads.iter().filter_map(|name| read(&mut view, name)).collect();
            findings.push(Finding { row, role, points: conc.into_iter().collect(), trace, reads });
        }
        if !view.read_conc() && conc == points.first().copied() {
            findings.iter_mut().for_each(|finding| finding.points = points.clone());
            break;
        }
    }
    findings
}

/// The roles in which to compute a value. One `None` stands for a value that they share.
fn roles(view: &mut View, subject: &Subject, named: Option<RoleKind>) -> Vec<Option<RoleKind>> {
    if !subject.is_per_role() {
        return vec![None];
    }
    let running: Vec<RoleKind> = match view.job.as_deref() {
        Some(job) => job.used_roles().map(|role| role.kind).collect(),
        // An error elsewhere need not keep this value from being explained.
        None => match trace(view, &Name::of(None, &["topology"])).and_then(|trace| trace.value) {
            Some(topology) if !topology.to_text().starts_with("agg") => vec![RoleKind::Prefill, RoleKind::Decode],
            _ => vec![RoleKind::Agg],
        },
    };
    running.into_iter().filter(|role| named.is_none_or(|named| named == *role)).map(Some).collect()
}

fn read(view: &mut View, name: &Name) -> Option<Read> {
    let trace = trace(view, name)?;
    // In an expression, `conc` is the current point and not the list.
    let value = if name.keys == ["conc"] { view.conc.map(Value::Int) } else { trace.value };
    if let (true, Some((_, point))) = (name.keys == ["conc"], &mut view.evaluation) {
        point.read_conc = true;
    }
    let is_variable = matches!(name.subject(view), Some(Subject::Setting(Setting::Let, _)));
    let name = Name { role: name.role.filter(|_| !is_variable), ..name.clone() };
    let origin = trace.steps.iter().find(|step| step.verdict == Verdict::Won).map(|step| step.span);
    Some(Read { name, values: vec![value], origin })
}

impl<'a> Group<'a> {
    fn of(findings: Vec<Finding<'a>>) -> Option<Self> {
        let mut steps: IndexMap<_, (Step, usize)> = IndexMap::new();
        let mut reads: IndexMap<_, (Read, IndexSet<Option<String>>)> = IndexMap::new();
        let mut points: IndexMap<_, (&Row, Option<RoleKind>, Vec<i64>)> = IndexMap::new();
        let (mut first, count) = (None, findings.len());
        for finding in findings {
            for step in &finding.trace.steps {
                let key = (step.span, step.verdict, step.value.as_ref().map(canonical));
                steps.entry(key).or_insert_with(|| (step.clone(), 0)).1 += 1;
            }
            for mut read in finding.reads {
                let values = std::mem::take(&mut read.values);
                let (read, seen) = reads.entry((read.name.clone(), read.origin)).or_insert((read, IndexSet::new()));
                read.values.extend(values.into_iter().filter(|value| seen.insert(value.as_ref().map(canonical))));
            }
            let key = (std::ptr::from_ref(finding.row), finding.role);
            points.entry(key).or_insert((finding.row, finding.role, Vec::new())).2.extend(finding.points);
            first.get_or_insert(finding.trace);
        }
        let reads = reads.into_values().map(|(read, _)| read).collect();
        let (steps, points) = (steps.into_values().collect(), points.into_values().collect());
        Some(Self { first: first?, steps, reads, findings: count, points })
    }
}

fn nothing_found(inventory: &Inventory, rows: &[&Row], conc: Option<i64>, name: &Name) -> Refusal {
    /// The names of this many rows are enough to find a slip among.
    const ROWS_SEARCHED: usize = 1000;
    let (mut known, mut roles, mut skipped) = (IndexSet::new(), IndexSet::new(), Vec::new());
    for row in rows.iter().take(ROWS_SEARCHED) {
        let (table, conc) = (row.table(), conc.or(row.points.first().copied()));
        if let Some((reason, span)) = skip_reason(row, table.as_ref(), conc) {
            skipped.push(format!("{} is skipped: {reason} ({})", row.label(&[]), inventory.sources.place(span)));
        }
        let view = View::new(inventory, row, table.as_ref(), conc);
        for stated in &view.values {
            roles.extend(stated.role);
            known.extend([stated.path.join("."), stated.path[1..].join(".")]);
        }
        known.extend(view.evaluation.iter().flat_map(|(_, point)| point.variable_names()).map(str::to_owned));
    }
    if skipped.len() == rows.len() {
        return Refusal::Point(skipped.into_iter().next().unwrap_or_else(|| "there is no job to explain".into()));
    }
    if let Some(lack) = rows[0].lack().filter(|_| rows.iter().all(|row| row.lack().is_some())) {
        return Refusal::Point(format!("the master does not tell `{name}` for {}: {}", rows[0].label(&[]), lack.why));
    }
    if let Some(role) = name.role.filter(|role| !roles.is_empty() && !roles.contains(role)) {
        let names: Vec<&str> = roles.iter().map(|role| role.name()).collect();
        return Refusal::Call(format!("nothing here has {} workers, only {}", role.name(), listing(&names)));
    }
    let parts = Setting::all().flat_map(|it| it.parts().iter().map(move |part| format!("{}.{part}", it.name())));
    known
        .extend(parts.chain(
            RoleKind::ALL.iter().flat_map(|role| ["batch", "memory"].map(|it| format!("{}.{it}", role.name()))),
        ));
    let names = known.iter().map(String::as_str).chain(inventory.project.program.outline.constant_names());
    let names = names.chain(Setting::all().map(|it| it.name())).chain(ReadOnly::ALL.map(ReadOnly::name));
    let names = names.chain(["workers", "capacity"]).chain(rules::all().map(|rule| rule.id.name()));
    let nearest = suggest::nearest(&name.keys.join("."), names);
    let role = name.role.map(|role| format!("{}.", role.name())).unwrap_or_default();
    let message = match nearest {
        Some(rule) if rules::named(rule).is_some() => {
            format!("there is no rule or value `{name}`; did you mean `{rule}`?")
        }
        Some(nearest) => format!("nothing here sets `{name}`; did you mean `{role}{nearest}`?"),
        None => format!(
            "nothing here sets `{name}`; `recipec show` lists a point's values, and `recipec explain` the rules"
        ),
    };
    Refusal::Name { message, has_suggestion: nearest.is_some() }
}
