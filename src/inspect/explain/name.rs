//! What the name that a user asks about means at one point.

use std::fmt;

use crate::base::limits;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::{self, RoleKind};
use crate::expr::{ReadOnly, Reference, Setting, Shape};
use crate::inspect::View;
use crate::inspect::values::{Stated, flag_path};
use crate::srt::{self, RolePart, Schema};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(in crate::inspect) struct Name {
    pub(in crate::inspect) role: Option<RoleKind>,
    /// Never empty.
    pub(in crate::inspect) keys: Vec<Text>,
    /// The expression that reads it, which decides which constant it means.
    pub(in crate::inspect) read_at: Option<Span>,
}

#[derive(Clone)]
pub(super) enum Subject {
    Setting(Setting, Vec<Text>),
    ReadOnly(ReadOnly),
    Constant,
    Workers,
    Capacity,
}

impl Name {
    /// Takes the language's paths, and those of the YAML. A key in quotes may hold dots.
    pub(super) fn parse(text: &str) -> Option<Name> {
        let mut keys = vec![Text::default()];
        let mut quoted = false;
        for c in text.trim().chars() {
            match c {
                '"' => quoted = !quoted,
                '.' if !quoted => keys.push(Text::default()),
                _ => keys.last_mut()?.push(c),
            }
        }
        let is_path = !quoted && keys.len() <= limits::NESTING.max && keys.iter().all(|key| !key.is_empty());
        if !is_path {
            return None;
        }
        let in_yaml = srt::role_part(&keys[usize::from(keys[0] == "srt")..]).map(|(role, part, rest)| {
            let head = match part {
                RolePart::Nodes => "nodes",
                RolePart::Workers => "workers",
                RolePart::Gpus => "gpus",
                RolePart::Env => "env",
                RolePart::Flags => "flags",
            };
            (Some(role), [&[head.into()], rest].concat())
        });
        let (role, keys) = in_yaml.unwrap_or_else(|| match RoleKind::named(&keys[0]).filter(|_| keys.len() > 1) {
            Some(role) => (Some(role), keys[1..].to_vec()),
            None => (None, keys),
        });
        Some(Name { role, keys, read_at: None })
    }

    pub(in crate::inspect) fn of(role: Option<RoleKind>, keys: &[&str]) -> Name {
        Name { role, keys: keys.iter().copied().map(Text::from).collect(), read_at: None }
    }

    pub(super) fn of_setting(setting: Setting, keys: impl IntoIterator<Item = Text>, role: Option<RoleKind>) -> Name {
        let head = (setting != Setting::Let).then(|| setting.name().into());
        let role = role.filter(|_| setting.is_per_role() || setting == Setting::Let);
        Name { role, keys: head.into_iter().chain(keys).collect(), read_at: None }
    }

    pub(super) fn of_reference(reference: &Reference, role: Option<RoleKind>) -> Option<Name> {
        match reference {
            Reference::Setting { setting, role: own, keys } => {
                Some(Self::of_setting(*setting, keys.clone(), own.or(role)))
            }
            Reference::ReadOnly(name) => Some(Self::of(None, &[name.name()])),
            Reference::Variable { name, .. } => Some(Self::of(role, &[name])),
            Reference::Super | Reference::OfRule(_) => None,
        }
    }

    /// `flags` and `env` have many slots, each with a history of its own.
    pub(super) fn is_whole_section(&self) -> bool {
        self.keys.len() == 1 && matches!(Setting::named(&self.keys[0]), Some(Setting::Flags | Setting::Env))
    }

    /// A flag, a variable or a field may be named without its section.
    pub(super) fn subject(&self, view: &mut View) -> Option<Subject> {
        let (head, rest) = self.keys.split_first()?;
        let whole = |setting| Some(Subject::Setting(setting, self.keys.clone()));
        let is_field = [Schema::V1, Schema::V2].into_iter().any(|it| srt::fields::at(it, &self.keys).is_some());
        if let Some(setting) = Setting::named(head) {
            let has_key = rest.first().is_none_or(|key| match setting.shape() {
                _ if setting == Setting::Inferencex && view.row.of_key().is_some() => true,
                Shape::Facts => setting.fact_fields().iter().any(|field| field.name == key),
                Shape::Section if setting.parts().is_empty() => true,
                _ => setting.parts().contains(&key.as_str()),
            });
            let mut keys = rest.to_vec();
            keys.iter_mut()
                .take(usize::from(setting == Setting::Flags))
                .for_each(|key| *key = key.trim_start_matches('-').into());
            return if has_key {
                Some(Subject::Setting(setting, keys))
            } else {
                whole(Setting::Srt).filter(|_| is_field)
            };
        }
        if let Some(name) = ReadOnly::named(head).filter(|_| rest.is_empty()) {
            return Some(Subject::ReadOnly(name));
        }
        if let Some((plan, point)) = &mut view.evaluation {
            if point.has_slot(Setting::Let, head) {
                return whole(Setting::Let);
            }
            if rest.is_empty() && view.inventory.project.program.outline.constant(head, self.read_at, plan).is_some() {
                return Some(Subject::Constant);
            }
        }
        match head.as_str() {
            "workers" if rest.is_empty() => return Some(Subject::Workers),
            "capacity" if rest.is_empty() => return Some(Subject::Capacity),
            _ => {}
        }
        for setting in [Setting::Flags, Setting::Env] {
            let is_assigned = view.evaluation.as_mut().is_some_and(|(_, point)| point.has_slot(setting, head));
            let path = Subject::Setting(setting, vec![head.clone()]).path(view);
            if is_assigned || view.values.iter().any(|stated| stated.path.starts_with(&path)) {
                return whole(setting);
            }
        }
        let is_stated =
            view.values.iter().any(|stated| stated.path[0] == "srt" && stated.path[1..].starts_with(&self.keys));
        let is_in_master =
            || view.values.iter().any(|it| it.path[0] == "inferencex" && it.path[1..].starts_with(&self.keys));
        if is_field || is_stated {
            whole(Setting::Srt)
        } else if view.row.of_key().is_some() && is_in_master() {
            whole(Setting::Inferencex)
        } else {
            None
        }
    }
}

impl Subject {
    pub(super) fn is_per_role(&self) -> bool {
        match self {
            Self::Setting(setting, _) => setting.is_per_role() || *setting == Setting::Let,
            Self::Workers => true,
            _ => false,
        }
    }

    /// Its place among a job's values.
    pub(super) fn path(&self, view: &View) -> Vec<Text> {
        let kind = view.job.as_deref().and_then(|job| job.engine);
        let flag = |keys: &[Text]| {
            let head = kind.map_or_else(|| keys[..1].to_vec(), |kind| flag_path(kind, &keys[0]).0);
            [&["flags".into()], &head[..], &keys[1..]].concat()
        };
        match self {
            Self::Setting(Setting::Flags, keys) if !keys.is_empty() => flag(keys),
            Self::Setting(setting, keys) => match setting.cap().and_then(|cap| engine::of(kind?).cap_flag(cap)) {
                Some(path) => flag(&path.iter().copied().map(Text::from).collect::<Vec<_>>()),
                None => [&[setting.name().into()], &keys[..]].concat(),
            },
            Self::ReadOnly(name) => vec![name.name().into()],
            Self::Workers => vec!["workers".into()],
            Self::Constant | Self::Capacity => vec![Text::default()],
        }
    }

    /// The values of a job that it stands for, and how many of their keys it spells.
    pub(super) fn among<'v>(
        &self,
        values: &'v [Stated],
        role: Option<RoleKind>,
        view: &View,
    ) -> (Vec<&'v Stated>, usize) {
        let path = self.path(view);
        let of_role = || values.iter().filter(|stated| stated.role.is_none() || stated.role == role);
        let dotted = path.join(".");
        if let Some(stated) = of_role().find(|stated| stated.setting == Some(&dotted)) {
            return (vec![stated], stated.path.len());
        }
        let others = match self {
            Self::Setting(Setting::Srt, keys) => srt::other_spellings(keys),
            Self::Setting(Setting::Model, _) if view.row.lack().is_some() => {
                return (of_role().filter(|it| it.path == ["inferencex", "model"]).collect(), 2);
            }
            Self::Setting(Setting::Model, _) if !view.row.is_source() => vec![path.clone()],
            _ => Vec::new(),
        };
        let others = others.into_iter().map(|keys| [vec!["srt".into()], keys].concat());
        let below =
            |path: Vec<Text>| (of_role().filter(|it| it.path.starts_with(&path)).collect::<Vec<_>>(), path.len());
        [path].into_iter().chain(others).map(below).find(|(found, _)| !found.is_empty()).unwrap_or_default()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let keys = self.keys.iter().map(|key| if key.contains('.') { format!("\"{key}\"") } else { key.to_string() });
        f.write_str(&self.role.map(|role| role.name().to_owned()).into_iter().chain(keys).collect::<Vec<_>>().join("."))
    }
}
