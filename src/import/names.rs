//! Names for what the YAML did not name: profiles, models and loop variables.

use foldhash::HashSet;

use super::factor::Body;
use super::folder::Recipe;
use super::setting::Setting;
use crate::engine::RoleKind;
use crate::expr;
use crate::syntax::spell;

/// Longer names make a recipe's first line hard to read.
const LONGEST: usize = 40;
const LONGEST_STEM: usize = 128;

/// The names in use in one scope. Case does not tell two apart, as they may become file names.
#[derive(Clone, Default)]
pub(super) struct Names(HashSet<String>);

impl Names {
    /// Takes the first candidate that is free, or else the first with a number.
    pub(super) fn claim(&mut self, candidates: impl IntoIterator<Item = String>) -> String {
        let candidates: Vec<String> = candidates.into_iter().collect();
        let first = candidates.first().map_or("shared", String::as_str).to_owned();
        let mut all = candidates.into_iter().chain((2..).map(|number| format!("{first}-{number}")));
        all.find(|name| self.reserve(name)).unwrap_or_default()
    }

    /// Whether the name was free.
    pub(super) fn reserve(&mut self, name: &str) -> bool {
        self.0.insert(name.to_lowercase())
    }
}

/// Text as a short lower-case name.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').flat_map(|word| {
        Some(word.split('.').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("."))
            .filter(|word| !word.is_empty())
    });
    let mut slug = String::new();
    for word in words {
        if !slug.is_empty() && slug.len() + word.len() >= LONGEST {
            break;
        }
        slug.extend([if slug.is_empty() { "" } else { "-" }, &word.to_ascii_lowercase()]);
    }
    if slug.is_empty() { "unnamed".into() } else { slug }
}

/// Text as the stem of a file's name that is not hidden.
pub(super) fn file_stem(text: &str) -> String {
    let stem = text.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
    let stem = stem.trim_start_matches(['.', '-']);
    if stem.is_empty() { "unnamed".into() } else { stem[..stem.len().min(LONGEST_STEM)].to_owned() }
}

/// Whether an expression can read this name as a declaration of ours.
pub(crate) fn is_free(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && expr::Setting::named(name).is_none()
        && expr::ReadOnly::named(name).is_none()
        && expr::built_in(name).is_none()
        && RoleKind::named(name).is_none()
        && !spell::is_keyword(name)
}

pub(super) fn variable(parameter: &str) -> String {
    if spell::is_word(parameter) && is_free(parameter) {
        parameter.into()
    } else {
        format!("each-{}", slug(parameter).replace('.', "-"))
    }
}

/// A job's name as source, built on its recipe's where it can be, so that a profile may state it.
pub(super) fn job(name: &str, recipe: &str) -> String {
    match name.split_once(recipe) {
        Some(("", "")) => "recipe".into(),
        Some((before, after)) if recipe.len() > 3 => {
            format!("\"{}\\(recipe){}\"", spell::escaped(before), spell::escaped(after))
        }
        _ => spell::string(name),
    }
}

/// Names for a profile, best first: what its recipes' own names share, then what it sets.
///
/// `of_jobs` are names for what its jobs have in common, which say more than a flag does.
pub(super) fn profile(profile: &Body, recipes: &[Recipe], of_jobs: &[String]) -> Vec<String> {
    let value = |name| profile.settings.iter().find(|setting| setting.is(name)).and_then(Setting::value);
    if profile.parents.is_empty() && profile.members.len() == recipes.len() {
        let platform = value("hardware").zip(value("engine")).map(|(hardware, engine)| format!("{hardware}-{engine}"));
        return platform.into_iter().chain(["common".into()]).collect();
    }
    if let [only] = profile.members.as_slice() {
        return vec![format!("{}-base", slug(&recipes[*only].label))];
    }
    let marks_members = |has: &dyn Fn(&Recipe) -> bool| {
        recipes.iter().enumerate().all(|(at, recipe)| has(recipe) == profile.members.binary_search(&at).is_ok())
    };
    let mut telling: Vec<&str> =
        words(&recipes[profile.members[0]]).filter(|word| word.len() > 2 && !is_count(word)).collect();
    telling.retain(|word| marks_members(&|recipe| words(recipe).any(|own| own == *word)));
    telling.dedup();
    telling.truncate(2);
    let mut names: Vec<String> = Vec::new();
    for (name, is_aggregated) in [("disagg", false), ("aggregated", true)] {
        let is_such = |recipe: &Recipe| recipe.roles.iter().all(|role| (*role == RoleKind::Agg) == is_aggregated);
        names.extend(marks_members(&is_such).then(|| name.into()));
    }
    names.extend((!telling.is_empty()).then(|| telling.join("-")));
    let typed = ["model", "hardware", "engine", "workload"].into_iter().filter_map(value);
    names.extend(typed.map(|value| value.replace("fixed(", "isl").replace(", ", "-osl")));

    let in_role = |setting: &Setting, name: String| match (setting.key.in_variant, setting.key.role) {
        (true, _) => format!("twin-{name}"),
        (_, Some(role)) => format!("{}-{name}", role.name()),
        _ => name,
    };
    // Decode comes first, as that is where the recipes of a family mostly differ.
    let mut calls: Vec<&Setting> =
        profile.settings.iter().filter(|setting| setting.is("parallel") || setting.is("speculative")).collect();
    calls.sort_by_key(|setting| (setting.key.role == Some(RoleKind::Prefill), setting.is("speculative")));
    names.extend(calls.into_iter().filter_map(|setting| {
        let (function, size) = setting.value()?.split([',', ')']).next()?.split_once('(')?;
        Some(in_role(
            setting,
            if function.ends_with(char::is_numeric) { function.into() } else { format!("{function}{size}") },
        ))
    }));
    names.extend_from_slice(of_jobs);
    // A word that a flag is set to, such as a backend's name, says more than a number does.
    let mut others: Vec<&Setting> = profile.settings.iter().filter(|setting| setting.value().is_some()).collect();
    names.extend(
        value("topology").filter(|_| others.iter().all(|setting| setting.key.path[0] != "flags")).map(str::to_owned),
    );
    let word = |setting: &Setting| {
        let word = setting.value()?.strip_prefix('"')?.strip_suffix('"')?;
        let says_little = word.len() < 5 || RoleKind::named(word).is_some() || word.eq_ignore_ascii_case("default");
        (spell::is_word(word) && word.len() < 20 && !says_little).then(|| word.to_owned())
    };
    others.sort_by_key(|setting| {
        (setting.key.path[0] != "flags", setting.value() != Some("true"), word(setting).is_none())
    });
    names.extend(others.into_iter().take(4).filter_map(|setting| {
        let key = setting.key.path.iter().rfind(|key| *key != "enabled")?.trim_start_matches("enable").to_owned();
        // A port or a timeout makes a long name, and one that is untrue after the first edit.
        let number = setting.value().filter(|value| key.len() < 8 && value.parse::<u32>().is_ok()).unwrap_or_default();
        Some(in_role(setting, word(setting).unwrap_or_else(|| format!("{key}-{number}"))))
    }));
    names.iter().map(|name| slug(name)).chain(["shared".into()]).collect()
}

fn words(recipe: &Recipe) -> impl Iterator<Item = &str> {
    recipe.label.split(['-', '_'])
}

/// Whether a word of a file's name counts workers or requests, which no profile is about.
fn is_count(word: &str) -> bool {
    let letters: String = word.chars().take_while(|c| !c.is_ascii_digit()).collect();
    let is_topology = matches!(expr::built_in(word), Some(expr::Datum::Topology(_))) && letters.is_empty();
    is_topology
        || !word.contains(char::is_alphabetic)
        || ["ctx", "gen", "c", "conc", "b", "bs", "batch"].contains(&letters.as_str())
}
