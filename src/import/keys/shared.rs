//! Moves what the keys of several files share into profiles that are named for what those keys have in common.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::import::factor::Body;
use crate::import::names;
use crate::import::setting::{Action, Bond, Key, Setting};

const MOST_PROFILES_OF_A_KEY: usize = 3;
/// A profile in another file must be worth the trip there.
const LEAST_STATEMENTS: usize = 3;
const LEAST_SAVING: usize = 100;
const BYTES_TO_NAME: usize = 16;

/// A key's model, GPU, framework, number of nodes and scenario, each as a word.
pub(super) type Traits = [String; 5];
const MODEL: usize = 0;
const FRAMEWORK: usize = 2;

pub(super) struct Candidate<'a> {
    pub(super) traits: Traits,
    /// Tells the files of source apart.
    pub(super) file: usize,
    /// What all its bands state. The profiles take their settings from here.
    pub(super) settings: &'a mut Vec<Setting>,
}

/// Each profile with its name, the widest first. Its members are places in `keys`.
pub(super) fn profiles(keys: &mut [Candidate]) -> Vec<(String, Body)> {
    let mut classes = classes(keys);
    let mut profiles: Vec<(String, Body)> = Vec::new();
    loop {
        let has_room = |key: &usize| {
            profiles.iter().filter(|(_, body)| body.members.contains(key)).count() < MOST_PROFILES_OF_A_KEY
        };
        classes.retain(|class| class.members.iter().all(has_room));
        // Of classes that save the same, the last has the shortest name.
        let savings = classes.iter().map(|class| class.saving(keys)).enumerate();
        let Some((best, LEAST_SAVING..)) = savings.max_by_key(|(_, saving)| *saving) else { break };
        let class = classes.remove(best);
        let mut settings: Vec<Setting> = class.shared(keys).into_iter().cloned().collect();
        for member in &class.members {
            keys[*member].settings.retain(|own| {
                let shared = settings.iter_mut().find(|shared| shared.meaning() == own.meaning());
                shared.map(|shared| shared.absorb(own)).is_none()
            });
        }
        profiles.push((class.name, Body { settings, members: class.members, parents: Vec::new() }));
    }
    profiles.sort_by_key(|(_, body)| std::cmp::Reverse(body.members.len()));
    profiles
}

/// The keys that agree on some traits.
struct Class {
    name: String,
    members: Vec<usize>,
    has_one_framework: bool,
    has_one_model: bool,
}

/// Those that reach over several files, the ones with the most traits first.
fn classes(keys: &[Candidate]) -> Vec<Class> {
    let mut choices: Vec<usize> = (0..1 << Traits::default().len()).collect();
    choices.sort_by_key(|choice| std::cmp::Reverse(choice.count_ones()));
    let mut classes = Vec::new();
    for choice in choices {
        let is_chosen = |at: usize| choice >> at & 1 == 1;
        let mut alike: IndexMap<Vec<&str>, Vec<usize>, RandomState> = IndexMap::default();
        for (member, key) in keys.iter().enumerate() {
            let chosen = key.traits.iter().enumerate().filter(|(at, _)| is_chosen(*at));
            alike.entry(chosen.map(|(_, word)| word.as_str()).collect()).or_default().push(member);
        }
        alike.retain(|_, members| members.iter().any(|member| keys[*member].file != keys[members[0]].file));
        classes.extend(alike.into_iter().map(|(words, members)| Class {
            name: if words.is_empty() { "every-key".into() } else { names::slug(&words.join("-")) },
            members,
            has_one_framework: is_chosen(FRAMEWORK),
            has_one_model: is_chosen(MODEL),
        }));
    }
    classes
}

impl Class {
    /// Values that are equal by chance stay apart, so that an edit reaches only the keys that it is meant for.
    fn may_share(&self, setting: &Setting) -> bool {
        let path: Vec<&str> = setting.key.path.iter().map(|key| key.as_str()).collect();
        matches!(setting.action, Action::Set(_) | Action::Unset)
            && setting.bond == Bond::Free
            && match path.as_slice() {
                ["flags", ..] => self.has_one_framework && self.has_one_model,
                ["env", ..] | ["engine"] => self.has_one_framework,
                ["inferencex", "model-prefix"] => self.has_one_model,
                ["inferencex", "spellings" | "multinode"] | ["srt" | "client", ..] => true,
                _ => false,
            }
    }

    fn shared<'k>(&self, keys: &'k [Candidate]) -> Vec<&'k Setting> {
        let mut shared: Vec<&Setting> = keys[self.members[0]].settings.iter().filter(|it| self.may_share(it)).collect();
        for member in &self.members[1..] {
            let own = keys[*member].settings.iter().filter(|setting| self.may_share(setting));
            let own: IndexSet<(&Key, &Action), RandomState> = own.map(Setting::meaning).collect();
            shared.retain(|setting| own.contains(&setting.meaning()));
        }
        shared
    }

    fn saving(&self, keys: &[Candidate]) -> usize {
        let shared = self.shared(keys);
        if shared.len() < LEAST_STATEMENTS {
            return 0;
        }
        // The keys of one file would share a profile anyway.
        let files: IndexSet<usize, RandomState> = self.members.iter().map(|member| keys[*member].file).collect();
        let bytes: usize = shared.iter().map(|setting| setting.size()).sum();
        (bytes * (files.len() - 1)).saturating_sub(BYTES_TO_NAME * files.len())
    }
}
