//! A table of the final values of one setting, and the jobs that have each.

use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use crate::base::source::{Span, printable};
use crate::base::value::{Node, Text};
use crate::engine::RoleKind;
use crate::expr::{Datum, Reference, Setting};
use crate::lsp::analysis;
use crate::lsp::cursor::Cursor;
use crate::lsp::diagnostics::some_of;
use crate::lsp::keys::without_layer;
use crate::lsp::plans::{Plans, Spot};
use crate::lsp::workspace::{Document, Workspace};
use crate::srt::{self, Job, RolePart};

const MOST_ROWS: usize = 20;
const MOST_PLACES_IN_A_ROW: usize = 6;
const LONGEST_VALUE: usize = 200;

/// A value in one band, with the workload, concurrency and role that it is for.
struct Reading {
    place: [String; 3],
    value: Option<Text>,
}

pub(super) fn in_source(
    workspace: &Workspace,
    document: &Document,
    cursor: &Cursor,
    reference: &Reference,
) -> Option<String> {
    let mut bands = IndexMap::<String, Vec<Reading>>::new();
    let enclosing = cursor.path.first().and_then(|first| RoleKind::named(first));
    Plans::using(document, cursor.word.start, workspace, workspace)?.visit(None, |spot| {
        for role in roles(spot, reference, enclosing) {
            let value = match reference {
                Reference::Setting { setting: Setting::Conc, .. } => Some(format!("{:?}", spot.band.points).into()),
                _ => match spot.point().read(reference, role, Span::default()) {
                    Ok(datum) => datum.as_ref().map(spelling),
                    Err(_) => continue,
                },
            };
            let place = [
                spot.band.workload.map(|workload| workload.to_string()),
                spot.conc.map(|conc| format!("c{conc}")),
                role.map(|role| role.name().into()),
            ];
            bands
                .entry(spot.band_name())
                .or_default()
                .push(Reading { place: place.map(Option::unwrap_or_default), value });
        }
    });
    let rows = bands.into_iter().flat_map(|(band, readings)| {
        let needed = needed_coordinates(&readings);
        readings.into_iter().map(move |Reading { place, value }| {
            let coordinates = needed.iter().map(|at| place[*at].as_str());
            (value, [band.as_str()].into_iter().chain(coordinates).collect::<Vec<_>>().join(" "))
        })
    });
    table(rows)
}

/// The text of a parallelism, `tp8`, would hide most of its arguments.
fn spelling(datum: &Datum) -> Text {
    let Datum::Parallel(parallel) = datum else { return datum.to_text() };
    let sizes = [("ep", parallel.ep), ("dp", parallel.dp), ("pp", parallel.pp), ("dcp", parallel.dcp)];
    let sizes = sizes.into_iter().filter_map(|(name, size)| Some(format!(", {name} = {}", size?)));
    let named: String = sizes.chain(parallel.dp_attention.map(|on| format!(", dp-attention = {on}"))).collect();
    format!("tp({}{named})", parallel.tp).into()
}

/// The roles in which a name is read: the one that is named, else all that the band has.
fn roles(spot: &Spot, reference: &Reference, enclosing: Option<RoleKind>) -> Vec<Option<RoleKind>> {
    let named = match reference {
        Reference::Setting { setting, .. } if !setting.is_per_role() => return vec![None],
        Reference::Setting { role, .. } => role.or(enclosing),
        _ => enclosing,
    };
    let topology = Reference::Setting { setting: Setting::Topology, role: None, keys: Default::default() };
    match spot.point().read(&topology, None, Span::default()) {
        Ok(Some(Datum::Topology(topology))) => {
            topology.roles().map(|(role, _)| Some(role)).filter(|role| named.is_none() || *role == named).collect()
        }
        _ => vec![named.or(Some(RoleKind::Agg))],
    }
}

/// Leaves out the concurrency, the workload and the role wherever the value does not depend on it.
fn needed_coordinates(readings: &[Reading]) -> Vec<usize> {
    let decide_the_value = |coordinates: &[usize]| {
        let mut seen = HashMap::default();
        readings.iter().all(|reading| {
            let place: Vec<&String> = coordinates.iter().map(|at| &reading.place[*at]).collect();
            *seen.entry(place).or_insert(&reading.value) == &reading.value
        })
    };
    [1, 0, 2].into_iter().fold(vec![0, 1, 2], |needed, dropped| {
        let fewer: Vec<usize> = needed.iter().copied().filter(|at| *at != dropped).collect();
        if decide_the_value(&fewer) { fewer } else { needed }
    })
}

/// A file with one job already shows its values.
pub(super) fn in_yaml(workspace: &Workspace, document: &Document, path: &[&str]) -> Option<String> {
    let (jobs, _) = analysis::yaml_jobs(&document.path, workspace).filter(|(jobs, _)| jobs.len() > 1)?;
    let rows = jobs.iter().map(|job| (stated(job, without_layer(path)), job.selector().to_owned()));
    table(rows)
}

fn stated(job: &Job, path: &[&str]) -> Option<Text> {
    let scalar = |node: &Node| node.as_map().is_none().then(|| node.to_text());
    let Some((role, part, keys)) = srt::role_part(path) else { return scalar(job.fields.get_at(path)?) };
    let role = job.role(role)?;
    match part {
        RolePart::Flags if keys.is_empty() => None,
        RolePart::Flags => scalar(&job.worker(role.kind)?.flags.at(keys)?.node),
        RolePart::Env => scalar(role.env.get_at(keys)?),
        RolePart::Nodes => scalar(&role.nodes.as_ref()?.node),
        RolePart::Workers => scalar(&role.workers.as_ref()?.node),
        RolePart::Gpus => scalar(&role.gpus.as_ref()?.node),
    }
}

fn table(rows: impl Iterator<Item = (Option<Text>, String)>) -> Option<String> {
    let mut places = IndexMap::<Option<Text>, IndexSet<String>>::new();
    for (value, place) in rows {
        places.entry(value).or_default().insert(place);
    }
    let first = places.keys().flatten().next()?;
    if places.len() == 1 {
        return Some(format!("Final value: {}", quoted(first)));
    }
    let mut lines = vec!["| Final value | In |".to_owned(), "|---|---|".to_owned()];
    lines.extend(places.iter().take(MOST_ROWS).map(|(value, places)| {
        let places = some_of(&places.iter().map(|place| printable(place)).collect::<Vec<_>>(), MOST_PLACES_IN_A_ROW);
        let cells = [value.as_deref().map_or_else(|| "not set".into(), quoted), places];
        format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    }));
    lines.extend((places.len() > MOST_ROWS).then(|| format!("| {} more | |", places.len() - MOST_ROWS)));
    Some(lines.join("\n"))
}

fn quoted(value: &str) -> String {
    let shown = &value[..value.floor_char_boundary(LONGEST_VALUE)];
    let text = printable(shown) + if shown.len() < value.len() { "…" } else { "" };
    if text.is_empty() || text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}
