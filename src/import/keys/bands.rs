//! Joins the jobs of a key into bands, with expressions in `conc` for what differs.

use foldhash::{HashMap, HashSet};

use super::band_names::{self, is_a_name};
use super::formula;
use super::unit::Unit;
use crate::import::folder::Recipe;
use crate::import::literal;
use crate::import::setting::{Action, Bond, Key, Setting};

/// What one more band and one more condition cost a reader, in bytes of source.
const BAND_COST: usize = 40;
const CONDITION_COST: usize = 20;
/// Keeps the search quick in a row of very many points.
const MOST_JOBS_IN_A_BAND: usize = 32;

/// `jobs` holds the settings of each unit.
pub(super) fn bands(units: &[Unit], mut jobs: Vec<Recipe>) -> Vec<Recipe> {
    follow_conc(units, &mut jobs);
    let mut statements: HashMap<(&Key, &Action), usize> = HashMap::default();
    for setting in jobs.iter().flat_map(|job| &job.settings) {
        *statements.entry(setting.meaning()).or_default() += 1;
    }
    let cost = |settings: &[Setting]| {
        let own = settings.iter().filter(|setting| statements.get(&setting.meaning()) != Some(&jobs.len()));
        let conditions = |setting: &Setting| setting.value().map_or(0, |value| value.matches("if conc <").count());
        BAND_COST + own.map(|setting| setting.size() + CONDITION_COST * conditions(setting)).sum::<usize>()
    };

    // For the first jobs up to each place: the least cost, and the start and the settings of the last band.
    let mut best = vec![(0, 0, Vec::new())];
    for end in 1..=jobs.len() {
        let mut choice = (best[end - 1].0 + cost(&jobs[end - 1].settings), end - 1, jobs[end - 1].settings.clone());
        let starts = (end.saturating_sub(MOST_JOBS_IN_A_BAND)..end - 1).rev();
        for start in starts.take_while(|start| may_follow(&units[*start], &units[start + 1])) {
            let Some(settings) = joined(&units[start..end], &jobs[start..end]) else { break };
            let total = best[start].0 + cost(&settings);
            if total <= choice.0 {
                choice = (total, start, settings);
            }
        }
        best.push(choice);
    }

    let (mut bands, mut members, mut end) = (Vec::new(), Vec::new(), jobs.len());
    while end > 0 {
        let (_, start, mut settings) = std::mem::take(&mut best[end]);
        let points: Vec<i64> = units[start..end].iter().flat_map(|unit| unit.points.iter().copied()).collect();
        match points.as_slice() {
            [] => {}
            [only] => settings.push(Setting::new(None, &["conc"], Action::Set(only.to_string()))),
            _ => settings.push(Setting::new(None, &["conc"], Action::Set(literal::integers(&points)))),
        }
        bands.push(Recipe { settings, roles: jobs[start].roles.clone(), ..Recipe::default() });
        members.push(start..end);
        end = start;
    }
    bands.reverse();
    members.reverse();
    band_names::name(&mut bands, units, &members);
    bands
}

/// Whether the setting may differ within a band. The others make the band what it is.
fn may_vary(setting: &Setting) -> bool {
    let is_tuning = |first: &str| ["flags", "env", "batch", "memory", "context", "client", "srt"].contains(&first);
    setting.bond == Bond::Free && (is_a_name(setting) || setting.key.path.first().is_some_and(|first| is_tuning(first)))
}

fn may_follow(first: &Unit, second: &Unit) -> bool {
    // A multi-node band stays several rows only if its points have different recipes.
    let stay_apart = !first.row.key.is_multinode() || !std::ptr::eq(first.variant, second.variant);
    matches!((&first.points[..], &second.points[..]), ([low], [high]) if low < high)
        && stay_apart
        && [first, second].iter().all(|unit| unit.accuracy.is_none() && !unit.repairs.is_plain)
}

/// Gives all jobs one expression for a setting that follows the concurrency throughout the key.
fn follow_conc(units: &[Unit], jobs: &mut [Recipe]) {
    if units.iter().any(|unit| unit.points.len() != 1 || unit.accuracy.is_some() || unit.repairs.is_plain) {
        return;
    }
    let mut samples: HashMap<&Key, Vec<(i64, &str)>> = HashMap::default();
    for (unit, job) in units.iter().zip(&*jobs) {
        for setting in job.settings.iter().filter(|setting| may_vary(setting)) {
            samples.entry(&setting.key).or_default().extend(setting.value().map(|value| (unit.points[0], value)));
        }
    }
    let mut formulas: HashMap<Key, String> = HashMap::default();
    for (key, mut samples) in samples {
        samples.sort_unstable();
        samples.dedup();
        if samples.len() > 2 {
            formulas.extend(formula::smooth(&samples).map(|formula| (key.clone(), formula)));
        }
    }
    for setting in jobs.iter_mut().flat_map(|job| &mut job.settings) {
        if let Some(formula) = formulas.get(&setting.key).filter(|_| may_vary(setting) && setting.value().is_some()) {
            setting.action = Action::Set(formula.clone());
        }
    }
}

/// The settings of one band for all these jobs, if there are any.
fn joined(units: &[Unit], jobs: &[Recipe]) -> Option<Vec<Setting>> {
    let is_stated = |setting: &&Setting| matches!(setting.action, Action::Set(_) | Action::Unset);
    let by_key = |job| -> HashMap<&Key, &Setting> {
        let job: &Recipe = job;
        job.settings.iter().filter(is_stated).map(|setting| (&setting.key, setting)).collect()
    };
    let stated: Vec<_> = jobs.iter().map(by_key).collect();
    if jobs.iter().zip(&stated).any(|(job, own)| job.roles != jobs[0].roles || own.len() != stated[0].len()) {
        return None;
    }
    let mut settings = Vec::new();
    for first in jobs[0].settings.iter().filter(is_stated) {
        let all: Vec<&Setting> = stated.iter().map(|own| own.get(&first.key).copied()).collect::<Option<_>>()?;
        let mut setting = first.clone();
        if all.iter().any(|other| other.action != first.action) {
            let samples = units.iter().zip(&all).map(|(unit, it)| Some((unit.points[0], it.value()?)));
            let samples: Vec<_> = samples.collect::<Option<_>>()?;
            // A map from a condition does not merge as one that is written out does, and a list is too long for one.
            let is_compound = |value: &str| value.starts_with(['{', '[', '(']) || value.starts_with("range(");
            if !all.iter().all(|it| may_vary(it)) || samples.iter().any(|(_, value)| is_compound(value)) {
                return None;
            }
            setting.action = Action::Set(formula::piecewise(&samples)?);
        }
        all[1..].iter().for_each(|other| setting.absorb(other));
        settings.push(setting);
    }
    let mut seen = HashSet::default();
    let others = jobs.iter().flat_map(|job| &job.settings).filter(|setting| !is_stated(setting));
    settings.extend(others.filter(|setting| seen.insert(setting.meaning())).cloned());
    Some(settings)
}

/// Takes out of the bands what all of them state for their accuracy jobs, unless a band's own setting would win.
pub(super) fn take_common_for_accuracy(bands: &mut [Recipe]) -> Vec<Setting> {
    let is_safe = |wanted: &Setting| {
        let overlaps = |own: &Setting| {
            let (one, other) = (&own.key.path, &wanted.key.path);
            !one.is_empty() && (one.starts_with(other) || other.starts_with(one))
        };
        // A typed setting stands for slots that its path does not show.
        let is_replaced = |own: &Setting| {
            own.meaning() != wanted.meaning() && overlaps(own)
                || own.bond == Bond::Speculation
                || own.is("speculative")
                    && !bands.iter().all(|band| band.settings.iter().any(|it| it.meaning() == own.meaning()))
        };
        bands.iter().all(|band| {
            band.settings.iter().any(|own| own.meaning() == wanted.meaning()) && !band.settings.iter().any(is_replaced)
        })
    };
    let mut common = bands[0].settings.clone();
    common.retain(|setting| setting.key.in_variant && is_safe(setting));
    for band in bands {
        band.settings.retain(|own| common.iter().all(|setting| setting.meaning() != own.meaning()));
    }
    common
}
