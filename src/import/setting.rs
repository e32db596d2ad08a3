//! One line of the source to be written, before it is known which profile or recipe will hold it.

use std::ops::Range;

use crate::base::value::{Entry, Text};
use crate::engine::RoleKind;
use crate::syntax::spell;

#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub(super) key: Key,
    pub(super) action: Action,
    pub(super) bond: Bond,
    /// The bytes of the YAML values that it stands for.
    pub(super) origins: Vec<Range<u32>>,
    pub(super) comments: Vec<Comment>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// It holds only for the MTP twin or, in a master key, for the accuracy job.
    pub(super) in_variant: bool,
    /// `None` is every role, or a setting that is not per role.
    pub(super) role: Option<RoleKind>,
    pub(super) path: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    /// The value as source.
    Set(String),
    Unset,
    Allow(Text),
    /// A paragraph of comment about the whole job.
    Describe(String),
    /// Lines of comment that end the body.
    Remark(String),
    /// Declares the variant, which may state nothing.
    Declare,
}

/// What limits where a setting may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Bond {
    Free,
    /// `speculative` unsets its whole group of slots, so the raw values in that group must stay right after it.
    Speculation,
    /// It reads a loop variable or must come last, so it stays in its recipe or band.
    Local,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Comment {
    /// Whole lines, each with its `#`.
    pub(super) text: String,
    pub(super) ends_line: bool,
}

impl Setting {
    pub(super) fn new(role: Option<RoleKind>, path: &[impl AsRef<str>], action: Action) -> Self {
        let key = Key { in_variant: false, role, path: path.iter().map(|key| key.as_ref().into()).collect() };
        Self { key, action, bond: Bond::Free, origins: Vec::new(), comments: Vec::new() }
    }

    /// A statement that has no path.
    pub(super) fn bare(action: Action) -> Self {
        Self::new(None, &[""; 0], action)
    }

    pub(super) fn value(&self) -> Option<&str> {
        if let Action::Set(value) = &self.action { Some(value) } else { None }
    }

    pub(super) fn is(&self, name: &str) -> bool {
        self.key.path == [name]
    }

    /// What it says, without its comments.
    pub(super) fn meaning(&self) -> (&Key, &Action) {
        (&self.key, &self.action)
    }

    /// Takes over the comments of a setting that this one makes needless.
    pub(super) fn absorb(&mut self, other: &Setting) {
        self.origins.extend_from_slice(&other.origins);
        if self.comments != other.comments {
            self.comments.extend_from_slice(&other.comments);
        }
    }

    /// About the bytes that writing it takes.
    pub(super) fn size(&self) -> usize {
        let key = self.key.path.last().map_or(0, Text::len);
        match &self.action {
            Action::Set(value) => key + value.len() + 8,
            Action::Unset | Action::Allow(_) => key + 24,
            Action::Describe(_) | Action::Remark(_) | Action::Declare => 0,
        }
    }
}

/// Words that name a topic and say nothing about it.
const TOPICS: &str = "aggregated and attention backend cache config configuration cuda decode disagg disaggregation \
    environment flags graphs handling kv limits memory mode model moe mtp optimizations other parallelism performance \
    prefill quantization request settings size specific token tuning variables";

impl Comment {
    /// Whether it only heads a group of keys, as `# Memory and token limits` does.
    pub(super) fn is_heading(&self) -> bool {
        let is_topic = |word: &str| TOPICS.split(' ').any(|topic| topic.eq_ignore_ascii_case(word));
        !self.ends_line && self.text.split(['#', ' ', '-', '/', '&']).filter(|word| !word.is_empty()).all(is_topic)
    }
}

impl Key {
    /// The role and the path, as source.
    pub(super) fn dotted(&self) -> String {
        let keys = self.role.map(RoleKind::name).into_iter().chain(self.path.iter().map(Text::as_str));
        keys.map(spell::key).collect::<Vec<_>>().join(".")
    }
}

pub(super) fn origin(entry: &Entry) -> Range<u32> {
    // Not from its key on: in an override file, the key may stand in the base and the value in a variant.
    entry.node.span.start..entry.node.span.end
}

/// States once what all `roles` state alike, wherever `may_merge` allows.
pub(super) fn merge_roles(
    settings: Vec<Setting>,
    roles: &[RoleKind],
    may_merge: impl Fn(&Setting) -> bool,
) -> Vec<Setting> {
    let mut merged: Vec<Option<Setting>> = Vec::with_capacity(settings.len());
    let mut alike: foldhash::HashMap<_, Vec<usize>> = foldhash::HashMap::default();
    for setting in settings {
        if setting.key.role.is_some() && may_merge(&setting) {
            let meaning = (setting.key.in_variant, setting.key.path.clone(), setting.action.clone());
            alike.entry(meaning).or_default().push(merged.len());
        }
        merged.push(Some(setting));
    }
    for places in alike.into_values().filter(|places| places.len() == roles.len()) {
        let mut settings = places.iter().filter_map(|&place| merged[place].take()).collect::<Vec<_>>().into_iter();
        merged[places[0]] = settings.next().map(|mut first| {
            settings.for_each(|other| first.absorb(&other));
            first.key.role = None;
            first
        });
    }
    merged.into_iter().flatten().collect()
}
