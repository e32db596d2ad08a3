//! Moves what recipes share into profiles.
//!
//! The first profile holds what all recipes state, and the usual value of each key that all of them set. Every other
//! profile holds only values that are true of each of its recipes, so the order of a recipe's parents never matters.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::folder::Recipe;
use super::setting::{Action, Bond, Key, Setting};

/// A reader cannot keep more parents of one recipe in mind.
const MOST_PROFILES_OF_A_RECIPE: usize = 4;
/// A profile must save this many bytes, after those that naming it takes.
const LEAST_SAVING: usize = 100;
const BYTES_TO_NAME: usize = 16;
/// Keeps the search quick in a folder of thousands.
const MOST_CANDIDATES: usize = 128;
/// These tell recipes apart, so a usual value would mislead.
const NEVER_USUAL: [&str; 6] = ["topology", "conc", "name", "file", "engine", "model"];

pub(super) struct Body {
    pub(super) settings: Vec<Setting>,
    /// The recipes that it applies to.
    pub(super) members: Vec<usize>,
    /// Indexes of profiles.
    pub(super) parents: Vec<usize>,
}

/// Settings that go somewhere together, as each recipe that is still to be given them has them.
struct Fact {
    copies: Vec<(usize, Vec<Setting>)>,
}

/// The profiles, each after its parent, and then a body for each recipe.
pub(super) fn factor(recipes: &[Recipe]) -> (Vec<Body>, Vec<Body>) {
    let mut facts = facts(recipes);
    let first = (recipes.len() > 1).then(|| common(&mut facts, recipes, &[]));
    group(facts, Vec::from_iter(first), recipes)
}

/// The same without the first profile.
pub(super) fn factor_groups(recipes: &[Recipe]) -> (Vec<Body>, Vec<Body>) {
    group(facts(recipes), Vec::new(), recipes)
}

/// Takes out of the bands of a key what the first profile would hold.
pub(super) fn take_common(recipes: &mut [Recipe]) -> Vec<Setting> {
    let mut facts = facts(recipes);
    let common = common(&mut facts, recipes, &["parallel"]);
    recipes.iter_mut().for_each(|recipe| recipe.settings.clear());
    for (recipe, settings) in facts.into_iter().flat_map(|fact| fact.copies) {
        recipes[recipe].settings.extend(settings);
    }
    common.settings
}

fn group(mut facts: Vec<Fact>, mut profiles: Vec<Body>, recipes: &[Recipe]) -> (Vec<Body>, Vec<Body>) {
    let mut parents = vec![0; recipes.len()];
    while let Some(members) = best_group(&facts, &parents) {
        members.iter().for_each(|member| parents[*member] += 1);
        let shared = facts.iter_mut().filter(|fact| fact.covers(&members));
        let settings = shared.flat_map(|fact| fact.take(&members)).collect();
        profiles.push(Body { settings, members, parents: Vec::new() });
    }
    // What a sweep does not vary stands before its loops, where it is not indented so deeply.
    for (at, _) in recipes.iter().enumerate().filter(|(_, recipe)| !recipe.sweep.is_empty()) {
        let is_fixed =
            |fact: &&mut Fact| fact.copies.iter().flat_map(|(_, copy)| copy).all(|setting| setting.bond != Bond::Local);
        let settings = facts.iter_mut().filter(is_fixed).flat_map(|fact| fact.take(&[at])).collect();
        profiles.push(Body { settings, members: vec![at], parents: Vec::new() });
    }
    profiles.sort_by_key(|profile| std::cmp::Reverse(profile.members.len()));
    for at in 1..profiles.len() {
        let wider = (0..at).rev().find(|&wider| is_subset(&profiles[at].members, &profiles[wider].members));
        profiles[at].parents.extend(wider);
    }

    let body = |recipe| Body { settings: Vec::new(), members: vec![recipe], parents: nearest(&profiles, recipe) };
    let mut bodies: Vec<Body> = (0..recipes.len()).map(body).collect();
    for (recipe, settings) in facts.into_iter().flat_map(|fact| fact.copies) {
        bodies[recipe].settings.extend(settings);
    }
    (profiles, bodies)
}

/// In the order in which their keys first appear.
fn facts(recipes: &[Recipe]) -> Vec<Fact> {
    type Meaning<'a> = (Option<usize>, Vec<(&'a Key, &'a Action)>);
    let mut by_key: IndexMap<&Key, IndexMap<Meaning, Fact, RandomState>, RandomState> = IndexMap::default();
    for (at, recipe) in recipes.iter().enumerate() {
        let is_bonded = |setting: &&Setting| setting.bond == Bond::Speculation;
        let bonded = [false, true].map(|in_variant| {
            recipe.settings.iter().filter(is_bonded).filter(|setting| setting.key.in_variant == in_variant).collect()
        });
        let single = recipe.settings.iter().filter(|setting| !is_bonded(setting)).map(|setting| vec![setting]);
        for settings in single.chain(bonded).filter(|settings: &Vec<&Setting>| !settings.is_empty()) {
            let owner = settings.iter().any(|setting| setting.bond == Bond::Local).then_some(at);
            let meaning = (owner, settings.iter().map(|setting| setting.meaning()).collect());
            let fact =
                by_key.entry(&settings[0].key).or_default().entry(meaning).or_insert(Fact { copies: Vec::new() });
            if fact.copies.last().is_none_or(|(recipe, _)| *recipe != at) {
                fact.copies.push((at, settings.into_iter().cloned().collect()));
            }
        }
    }
    by_key.into_values().flat_map(IndexMap::into_values).collect()
}

/// `telling` are further settings that are never usual.
fn common(facts: &mut [Fact], recipes: &[Recipe], telling: &[&str]) -> Body {
    let mut setters: HashMap<&Key, usize> = HashMap::default();
    for setting in recipes.iter().flat_map(|recipe| &recipe.settings) {
        *setters.entry(&setting.key).or_default() +=
            usize::from(setting.value().is_some() && setting.bond != Bond::Speculation);
    }
    let is_usual = |fact: &Fact| {
        let setting = &fact.copies[0].1[0];
        setters[&setting.key] == recipes.len()
            && fact.copies.len() >= 3
            && 3 * fact.copies.len() >= 2 * recipes.len()
            && !NEVER_USUAL.iter().chain(telling).any(|name| setting.is(name))
    };
    let shared = facts.iter_mut().filter(|fact| fact.copies.len() == recipes.len() || is_usual(fact));
    let settings = shared.flat_map(|fact| fact.take(&fact.members())).collect();
    Body { settings, members: (0..recipes.len()).collect(), parents: Vec::new() }
}

/// The recipes for which one more profile saves the most.
fn best_group(facts: &[Fact], parents: &[usize]) -> Option<Vec<usize>> {
    // The bytes and the statements that each exact set of recipes shares.
    let mut shared: IndexMap<Vec<usize>, (usize, usize), RandomState> = IndexMap::default();
    for fact in facts.iter().filter(|fact| fact.copies.len() > 1) {
        let mut members = fact.members();
        members.retain(|member| parents[*member] < MOST_PROFILES_OF_A_RECIPE);
        let (bytes, statements) = shared.entry(members).or_default();
        for size in fact.copies[0].1.iter().map(Setting::size).filter(|size| *size > 0) {
            *bytes += size;
            *statements += 1;
        }
    }
    shared.retain(|members, _| members.len() > 1);
    shared.sort_by_cached_key(|members, (bytes, _)| std::cmp::Reverse(*bytes * members.len()));
    let saving = |members: &Vec<usize>| {
        let wider = shared.iter().filter(|(wider, _)| is_subset(members, wider));
        let (bytes, statements) = wider.fold((0, 0), |sum, (_, part)| (sum.0 + part.0, sum.1 + part.1));
        let saving = (bytes * (members.len() - 1)).saturating_sub(BYTES_TO_NAME * (members.len() + 2));
        // A name for one short line hides more than it saves.
        if statements > 2 || bytes > LEAST_SAVING { saving } else { 0 }
    };
    let candidates = shared.keys().take(MOST_CANDIDATES).map(|members| (saving(members), members));
    candidates
        .filter(|(saving, _)| *saving >= LEAST_SAVING)
        .max_by_key(|(saving, _)| *saving)
        .map(|(_, members)| members.clone())
}

/// A recipe's profiles, without those that another of them brings along.
fn nearest(profiles: &[Body], recipe: usize) -> Vec<usize> {
    let own: Vec<usize> =
        (0..profiles.len()).filter(|&at| profiles[at].members.binary_search(&recipe).is_ok()).collect();
    own.iter().copied().filter(|at| !own.iter().any(|other| profiles[*other].parents.contains(at))).collect()
}

/// Both are sorted.
fn is_subset(some: &[usize], all: &[usize]) -> bool {
    some.len() <= all.len() && some.iter().all(|member| all.binary_search(member).is_ok())
}

impl Fact {
    fn members(&self) -> Vec<usize> {
        self.copies.iter().map(|(recipe, _)| *recipe).collect()
    }

    fn covers(&self, members: &[usize]) -> bool {
        members.len() <= self.copies.len() && is_subset(members, &self.members())
    }

    /// One copy for all of `members`, with the comments of each.
    fn take(&mut self, members: &[usize]) -> Vec<Setting> {
        let copies = self.copies.extract_if(.., |(recipe, _)| members.binary_search(recipe).is_ok());
        let merged = copies.map(|(_, settings)| settings).reduce(|mut first, other| {
            first.iter_mut().zip(&other).for_each(|(first, other)| first.absorb(other));
            first
        });
        merged.unwrap_or_default()
    }
}
