//! A field of a deployment, stated or not, with the place where a finding about it belongs.

use std::fmt;

use super::integer;
use crate::base::source::Span;
use crate::base::value::{Map, Node};
use crate::engine::RoleKind;
use crate::srt::fields::boolean;
use crate::srt::{Common, Deployment};

type Path = &'static [&'static str];

/// A field's path in schema 1 and in schema 2. A layout that lacks the field has an empty path.
#[derive(Clone, Copy)]
pub(crate) struct Key(pub(super) [Path; 2]);

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    /// `None` for a field that is absent or null.
    pub(crate) node: Option<&'a Node>,
    /// A scalar's value, a section's key, or the key of the nearest stated section around an absent field.
    pub(crate) span: Span,
    /// For messages: the path of the section that was asked, and the path below it.
    paths: [Path; 2],
}

impl Common {
    #[inline]
    pub(crate) fn get(&self, key: Key) -> Field<'_> {
        Field::find(Some(&self.fields), self.span, [&[], key.0[self.target.schema as usize]])
    }
}

impl Deployment {
    /// A field of a role in schema 2, other than its counts, flags and variables.
    pub(crate) fn get_in_role(&self, kind: RoleKind, key: Key) -> Field<'_> {
        const ROLES: [Path; 3] = [&["roles", "prefill"], &["roles", "decode"], &["roles", "agg"]];
        let span = self.role(kind).map_or(self.span, |role| role.span);
        let mut role = Field::find(Some(&self.fields), span, [&[], ROLES[kind as usize]]);
        role.span = span;
        role.get(key)
    }
}

impl<'a> Field<'a> {
    #[inline]
    fn find(mut section: Option<&'a Map>, mut span: Span, paths: [Path; 2]) -> Self {
        let mut node = None;
        for key in paths[1] {
            let Some(entry) = section.and_then(|section| section.entry(key)) else {
                return Self { node: None, span, paths };
            };
            (node, span, section) = (Some(&entry.node), entry.key_span, entry.node.as_map());
        }
        let node = node.filter(|node| !node.is_null());
        Self { node, span: node.filter(|_| section.is_none()).map_or(span, |node| node.span), paths }
    }

    /// A field of this section, by one of the keys that are relative to it.
    #[inline]
    pub(crate) fn get(self, key: Key) -> Field<'a> {
        Self::find(self.map(), self.span, [self.paths[1], key.0[1]])
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Field<'a>> + Clone {
        let items = self.node.and_then(|node| node.as_list()).unwrap_or_default();
        items.iter().map(move |item| Self { node: Some(item), span: item.span, ..self })
    }

    pub(crate) fn path(self) -> Vec<&'static str> {
        self.paths.concat()
    }

    #[inline]
    pub(crate) fn is_set(self) -> bool {
        self.node.is_some()
    }

    #[inline]
    pub(crate) fn text(self) -> Option<&'a str> {
        self.node?.as_str()
    }

    #[inline]
    pub(crate) fn map(self) -> Option<&'a Map> {
        self.node?.as_map()
    }

    pub(crate) fn integer(self) -> Option<i64> {
        integer(self.node?)
    }

    pub(crate) fn number(self) -> Option<f64> {
        self.node?.as_f64().or_else(|| self.text()?.trim().parse().ok())
    }

    #[inline]
    pub(crate) fn boolean(self) -> Option<bool> {
        boolean(self.node?)
    }

    #[inline]
    pub(crate) fn is_true(self) -> bool {
        self.boolean() == Some(true)
    }
}

/// The dotted path in backticks.
impl fmt::Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.path().join("."))
    }
}
