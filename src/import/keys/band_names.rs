//! Names for bands, from those of upstream's variants and files, and for the profiles that bands share.

use std::ops::Range;

use foldhash::HashMap;

use super::unit::Unit;
use crate::engine::RoleKind;
use crate::import::factor::Body;
use crate::import::folder::Recipe;
use crate::import::names::Names;
use crate::import::setting::{Action, Key, Setting};

/// The settings that give a job its place among InferenceX's recipes.
const RECIPE_NAMES: [&str; 5] = ["srt-recipe", "srt-variant", "config-file", "eval-srt-recipe", "eval-config-file"];

pub(super) fn is_a_name(setting: &Setting) -> bool {
    match setting.key.path.as_slice() {
        [name] => name == "name",
        [block, name] => block == "inferencex" && RECIPE_NAMES.contains(&name.as_str()),
        _ => false,
    }
}

fn bare(word: &str) -> &str {
    word.trim_end_matches(['-', '_'])
}

/// Names each band by the words that its `members` among the units share, and the other bands do not start or end with.
pub(super) fn name(bands: &mut [Recipe], units: &[Unit], members: &[Range<usize>]) {
    let mut split: Vec<Vec<&str>> =
        units.iter().map(|unit| unit.stem().split_inclusive(['-', '_']).collect()).collect();
    if split.iter().any(|words| *words != split[0]) {
        while split.iter().all(|words| words.len() > 1 && words[0] == split[0][0]) {
            split.iter_mut().for_each(|words| _ = words.remove(0));
        }
        while split.iter().all(|words| words.len() > 1 && words.last() == split[0].last()) {
            split.iter_mut().for_each(|words| _ = words.pop());
        }
    }
    let is_one_job = units.iter().all(|unit| std::ptr::eq(unit.variant, units[0].variant));
    let stem = |members: &Range<usize>| {
        let all = &split[members.clone()];
        if is_one_job {
            return String::new();
        }
        let is_shared = |word: &&str| all.iter().all(|words| words.iter().any(|own| bare(own) == bare(word)));
        bare(&all[0].iter().copied().filter(is_shared).collect::<String>()).to_owned()
    };
    let (stems, mut names): (Vec<String>, _) = (members.iter().map(stem).collect(), Names::default());
    for ((band, stem), members) in bands.iter_mut().zip(&stems).zip(members) {
        let mut parts = Vec::from_iter((!stem.is_empty()).then(|| stem.clone()));
        if stem.is_empty() || stems.iter().filter(|other| *other == stem).count() > 1 {
            let ends = [units[members.start].points.first(), units[members.end - 1].points.last()];
            parts.extend(ends.into_iter().flatten().map(|conc| format!("c{conc}")));
            parts.dedup();
        }
        band.label = names.claim([if parts.is_empty() { "unlisted".into() } else { parts.join("-") }]);
    }
    refer_to_names(bands);
}

/// Writes `\(band)` in a name, where that makes it the same for several bands.
fn refer_to_names(bands: &mut [Recipe]) {
    let referring = |band: &Recipe, setting: &Setting| {
        let value = setting.value().filter(|value| is_a_name(setting) && value.starts_with('"'))?;
        let is_edge = |next: Option<char>| next.is_none_or(|next| !next.is_alphanumeric() && !"()".contains(next));
        let (at, _) = value.rmatch_indices(&band.label).find(|(at, label)| {
            is_edge(value[..*at].chars().next_back()) && is_edge(value[at + label.len()..].chars().next())
        })?;
        Some((setting.key.clone(), format!("{}\\(band){}", &value[..at], &value[at + band.label.len()..])))
    };
    let mut users: HashMap<(Key, String), usize> = HashMap::default();
    for band in bands.iter() {
        for reference in band.settings.iter().filter_map(|setting| referring(band, setting)) {
            *users.entry(reference).or_default() += 1;
        }
    }
    for band in bands {
        for at in 0..band.settings.len() {
            if let Some((_, value)) = referring(band, &band.settings[at]).filter(|reference| users[reference] > 1) {
                band.settings[at].action = Action::Set(value);
            }
        }
    }
}

/// Names for what the bands of a profile have in common, best first.
pub(super) fn of_group(profile: &Body, bands: &[Recipe]) -> Vec<String> {
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for (at, band) in bands.iter().enumerate() {
        if profile.members.contains(&at) { inside.push(band) } else { outside.push(band) }
    }
    let (mut telling, mut true_of_all) = (Vec::new(), Vec::new());
    for role in [None, Some(RoleKind::Decode), Some(RoleKind::Prefill), Some(RoleKind::Agg)] {
        let layout = |band: &Recipe| {
            let parallel = band.settings.iter().find(|setting| setting.is("parallel") && setting.key.role == role)?;
            Some(parallel.value()?.split('(').next()?.to_owned())
        };
        let Some(shared) = layout(inside[0]) else { continue };
        if inside.iter().all(|band| layout(band).as_ref() == Some(&shared)) {
            let is_telling = outside.iter().all(|band| layout(band).as_ref() != Some(&shared));
            let name = role.map_or_else(|| shared.clone(), |role| format!("{}-{shared}", role.name()));
            if is_telling { telling.push(name) } else { true_of_all.push(name) }
        }
    }
    let first_points = |bands: &[&Recipe]| -> Vec<i64> { bands.iter().filter_map(|band| first_point(band)).collect() };
    let (own, others) = (first_points(&inside), first_points(&outside));
    if !own.is_empty() && !others.is_empty() {
        telling.extend((own.iter().min() >= others.iter().max()).then(|| "high-concurrency".into()));
        telling.extend((own.iter().max() <= others.iter().min()).then(|| "low-concurrency".into()));
    }
    let is_shared = |word: &&str| inside.iter().all(|band| band.label.split(['-', '_']).any(|own| own == *word));
    let words =
        inside[0].label.split(['-', '_']).filter(|word| word.chars().filter(char::is_ascii_alphabetic).count() > 2);
    telling.into_iter().chain(words.filter(is_shared).map(str::to_owned)).chain(true_of_all).collect()
}

fn first_point(band: &Recipe) -> Option<i64> {
    let points = band.settings.iter().find(|setting| setting.is("conc"))?.value()?;
    points.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
