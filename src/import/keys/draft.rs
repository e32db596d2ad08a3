//! Drafts the source of some master keys: a file for each family of keys, and one for what the files share.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::bundle::{Bundle, KeyUnits};
use super::{band_names, bands, settings, shared};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::Sources;
use crate::import::describe::Declarations;
use crate::import::factor::{self, Body};
use crate::import::family;
use crate::import::folder::Recipe;
use crate::import::names::{self, Names};
use crate::import::print::{self, Declaration};
use crate::import::setting::{Action, Setting};
use crate::inferencex::master::Scenario;
use crate::inferencex::{Tree, layout};
use crate::syntax::spell;

pub(super) struct Drafter<'a> {
    pub(super) tree: &'a Tree,
    pub(super) sources: &'a Sources,
    /// The stems of the files that the source's folder has already.
    pub(super) taken: &'a [String],
}

/// The keys of one file of source.
struct Family<'a> {
    stem: String,
    units: Vec<&'a KeyUnits<'a>>,
    /// For each key, what all its bands state, and then its bands.
    keys: Vec<Recipe>,
    bands: Vec<Vec<Recipe>>,
    /// The models and the hardware that it names.
    declared: IndexSet<String, RandomState>,
}

impl Drafter<'_> {
    /// The name and the text of each file, not yet formatted. Unless they may `share`, each bundle stands alone.
    pub(super) fn draft(&self, bundles: &[&Bundle], share: bool) -> Result<Vec<(String, String)>, Diagnostic> {
        let mut grouped: IndexMap<String, Vec<&KeyUnits>, RandomState> = IndexMap::default();
        for bundle in bundles {
            let first = &bundle.keys[0];
            let stem = if share { family_name(first) } else { names::file_stem(first.key.name) };
            grouped.entry(stem).or_default().extend(&bundle.keys);
        }
        let (mut stems, mut declarations) = (Names::default(), Declarations::default());
        self.taken.iter().for_each(|stem| _ = stems.reserve(stem));
        let mut families = Vec::new();
        for (stem, units) in grouped {
            let own = names::file_stem(units[0].key.name);
            let stem = stems.claim(if units.len() == 1 { [own, stem] } else { [stem, own] });
            families.push(self.family(stem, units, &mut declarations)?);
        }

        let mut names = Names::default();
        families.iter().flat_map(|family| &family.keys).for_each(|key| _ = names.reserve(&key.label));
        let mut profiles = if share { shared_profiles(&mut families) } else { Vec::new() };
        profiles.iter_mut().for_each(|(name, _)| *name = names.claim([name.clone()]));
        let is_shared = |name: &str| share && families.iter().filter(|it| it.declared.contains(name)).count() > 1;
        let shared_names: Vec<String> =
            declarations.declared().filter(|name| is_shared(name)).map(Into::into).collect();
        let shared_file = stems.claim(["shared".to_owned()]) + ".recipe";

        let mut files = Vec::new();
        if !profiles.is_empty() || !shared_names.is_empty() {
            let keys: Vec<&Recipe> = families.iter().flat_map(|family| &family.keys).collect();
            let declare = |(name, body): &(String, Body)| Declaration {
                head: format!("profile {name}"),
                settings: body.settings.clone(),
                roles: family::roles(body.members.iter().map(|member| keys[*member])),
                is_spacious: true,
                bands: Vec::new(),
            };
            let lines = declarations.lines_of(|name| shared_names.iter().any(|shared| shared == name));
            let opening = ["# What the files beside this one share.".to_owned(), lines];
            files.push((shared_file.clone(), print::file(&opening, profiles.iter().map(declare).collect())));
        }
        let mut first_key = 0;
        for family in families {
            let parents_of = |key: usize| -> Vec<&str> {
                profiles.iter().filter(|(_, body)| body.members.contains(&key)).map(|it| it.0.as_str()).collect()
            };
            let parents: Vec<Vec<&str>> = (first_key..first_key + family.keys.len()).map(parents_of).collect();
            first_key += family.keys.len();
            let imports = parents.iter().any(|parents| !parents.is_empty())
                || shared_names.iter().any(|name| family.declared.contains(name));
            let opening = [
                if imports { format!("import {}", spell::string(&shared_file)) } else { String::new() },
                declarations
                    .lines_of(|name| family.declared.contains(name) && shared_names.iter().all(|it| it != name)),
            ];
            let name = format!("{}.recipe", family.stem);
            files.push((name, print::file(&opening, family.declarations(&parents, names.clone()))));
        }
        Ok(files)
    }

    fn family<'a>(
        &self,
        stem: String,
        units: Vec<&'a KeyUnits<'a>>,
        declarations: &mut Declarations,
    ) -> Result<Family<'a>, Diagnostic> {
        let mut jobs = Vec::new();
        for key in &units {
            let mut own = settings::of_key(key, self.tree, self.sources, declarations)?;
            family::follow_batch(&mut own);
            jobs.append(&mut own);
        }
        family::share_roles(&mut jobs);
        let named = jobs.iter().flat_map(|job| &job.settings).filter(|it| it.is("model") || it.is("hardware"));
        let declared = named.filter_map(Setting::value).map(str::to_owned).collect();

        let (mut keys, mut all_bands) = (Vec::new(), Vec::new());
        for key in &units {
            let mut bands = bands::bands(&key.units, jobs.drain(..key.units.len()).collect());
            let (mut settings, roles) = (factor::take_common(&mut bands), family::roles(bands.iter()));
            settings.append(&mut bands::take_common_for_accuracy(&mut bands));
            settings.extend(key.allowed.iter().map(|rule| Setting::bare(Action::Allow((*rule).into()))));
            keys.push(Recipe { label: key.key.name.to_owned(), settings, roles, ..Recipe::default() });
            // A recipe needs no band for its only job.
            all_bands.push(if bands.len() > 1 { bands } else { Vec::new() });
        }
        Ok(Family { stem, units, keys, bands: all_bands, declared })
    }
}

impl Family<'_> {
    /// `shared` holds each key's profiles from the shared file.
    fn declarations(self, shared: &[Vec<&str>], mut names: Names) -> Vec<Declaration> {
        let counts: Vec<usize> = self.bands.iter().map(Vec::len).collect();
        let bands: Vec<Recipe> = self.bands.into_iter().flatten().collect();
        let (key_profiles, key_bodies) = factor::factor(&self.keys);
        let (band_profiles, band_bodies) = factor::factor_groups(&bands);
        let [_, gpu, framework, ..] = traits(self.units[0]);
        let mut key_names = Vec::new();
        for (at, profile) in key_profiles.iter().enumerate() {
            let of_all = [names::slug(&format!("{gpu}-{framework}")), "common".into()];
            key_names.push(names.claim(if at == 0 { of_all.into() } else { names::profile(profile, &self.keys, &[]) }));
        }
        let name = |profile| names.claim(names::profile(profile, &bands, &band_names::of_group(profile, &bands)));
        let band_names: Vec<String> = band_profiles.iter().map(name).collect();

        // The profile of all the file's keys brings along the shared ones that all of them have.
        let is_of_all = |name: &&str| !key_profiles.is_empty() && shared.iter().all(|own| own.contains(name));
        let of_all: Vec<&str> = shared[0].iter().copied().filter(is_of_all).collect();
        let mut declarations = Vec::new();
        for (at, (name, body)) in key_names.iter().zip(key_profiles).enumerate() {
            let first = if at == 0 { &of_all[..] } else { &[] };
            let profile = declare(&format!("profile {name}"), first, &key_names, body, &self.keys);
            declarations.push(Declaration { is_spacious: at == 0, ..profile });
        }
        for (name, body) in band_names.iter().zip(band_profiles) {
            declarations.push(declare(&format!("profile {name}"), &[], &band_names, body, &bands));
        }
        let band = |(band, body): (&Recipe, Body)| {
            declare(&format!("band {}", spell::name(&band.label)), &[], &band_names, body, &bands)
        };
        let mut all_bands = bands.iter().zip(band_bodies).map(band);
        for (at, body) in key_bodies.into_iter().enumerate() {
            let own: Vec<&str> = shared[at].iter().copied().filter(|name| !of_all.contains(name)).collect();
            let head = format!("recipe {}", spell::name(&self.keys[at].label));
            let recipe = declare(&head, &own, &key_names, body, &self.keys);
            declarations.push(Declaration {
                is_spacious: true,
                bands: all_bands.by_ref().take(counts[at]).collect(),
                ..recipe
            });
        }
        declarations
    }
}

/// `first` are the parents that come before the body's own, whose names are among `names`.
fn declare(head: &str, first: &[&str], names: &[String], body: Body, recipes: &[Recipe]) -> Declaration {
    let parents: Vec<&str> = first.iter().copied().chain(body.parents.iter().map(|at| names[*at].as_str())).collect();
    Declaration {
        head: if parents.is_empty() { head.to_owned() } else { format!("{head} : {}", parents.join(", ")) },
        roles: family::roles(body.members.iter().map(|member| &recipes[*member])),
        settings: body.settings,
        is_spacious: false,
        bands: Vec::new(),
    }
}

fn shared_profiles(families: &mut [Family]) -> Vec<(String, Body)> {
    let mut candidates = Vec::new();
    for (file, family) in families.iter_mut().enumerate() {
        for (units, key) in family.units.iter().zip(&mut family.keys) {
            candidates.push(shared::Candidate { traits: traits(units), file, settings: &mut key.settings });
        }
    }
    shared::profiles(&mut candidates)
}

fn traits(units: &KeyUnits) -> shared::Traits {
    let text = |field| units.key.fields.text(field).unwrap_or_default();
    let is_agentic = units.key.rows().all(|row| row.scenario == Scenario::Agentic);
    let words = [
        text("model-prefix"),
        layout::gpu(layout::fleet(text("runner"))),
        text("framework"),
        if units.key.is_multinode() { "multi-node" } else { "single-node" },
        if is_agentic { "agentic" } else { "fixed-length" },
    ];
    words.map(str::to_owned)
}

/// The start that the names of a family's keys usually have.
fn family_name(units: &KeyUnits) -> String {
    let [model, gpu, framework, _, scenario] = traits(units);
    let precision = units.key.fields.text("precision").unwrap_or_default();
    let ending = if scenario == "agentic" { "-agentic" } else { "" };
    names::file_stem(&format!("{model}-{precision}-{gpu}-{framework}{ending}"))
}
