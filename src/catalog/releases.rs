//! When a flag, value or variable exists, and which catalogued releases an image may be.

use std::fmt;

use serde::{Deserialize, Deserializer};
use smallvec::SmallVec;

use super::Release;
use crate::base::version::Version;

/// A release as the catalogs spell it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tag(pub(super) Version);

impl<'de> Deserialize<'de> for Tag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&str>::deserialize(deserializer)?;
        Version::parse_with_day(text)
            .map(Tag)
            .ok_or_else(|| serde::de::Error::custom(format!("`{text}` is no release")))
    }
}

/// Ranges of releases, both ends included. No range at all stands for a catalog without history: always.
#[derive(Clone, Debug, Default)]
pub(crate) struct Life(SmallVec<[(Version, Version); 1]>);

impl<'de> Deserialize<'de> for Life {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ranges = Vec::<(Tag, Tag)>::deserialize(deserializer)?;
        Ok(Life(ranges.into_iter().map(|(first, last)| (first.0, last.0)).collect()))
    }
}

impl Life {
    pub(super) fn between(first: Version, last: Version) -> Self {
        Life([(first, last)].into())
    }

    /// Whether any release of the window has it.
    #[inline]
    pub(crate) fn meets(&self, window: Window) -> bool {
        self.0.is_empty() || self.0.iter().any(|&(first, last)| first <= window.to && window.from <= last)
    }

    /// The first release after the window that has it.
    pub(crate) fn next_after(&self, window: Window) -> Option<Version> {
        self.0.iter().map(|range| range.0).find(|&first| first > window.to)
    }

    /// The last release before the window that had it.
    pub(crate) fn last_before(&self, window: Window) -> Option<Version> {
        self.0.iter().map(|range| range.1).rfind(|&last| last < window.from)
    }

    pub(crate) fn first(&self) -> Option<Version> {
        self.0.first().map(|range| range.0)
    }

    pub(crate) fn is_recorded(&self) -> bool {
        !self.0.is_empty()
    }
}

impl fmt::Display for Life {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (first, last)) in self.0.iter().enumerate() {
            f.write_str(if at == 0 { "" } else { ", " })?;
            if first == last { write!(f, "{first}")? } else { write!(f, "{first} to {last}")? }
        }
        Ok(())
    }
}

/// The catalogued releases that an image may behave like.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub(crate) from: Version,
    pub(crate) to: Version,
    /// The image is a release that the catalog covers, so what the window lacks, the image lacks.
    pub(crate) certain: bool,
}

impl Window {
    pub(crate) const ANY: Window =
        Window { from: Version::new(0, 0, 0), to: Version::new(u32::MAX, 0, 0), certain: false };

    /// A release between two catalogued ones may be like either. `catalogued` is sorted.
    pub(super) fn of(release: Release, catalogued: &[Tag]) -> Window {
        let (Some(version), Some(oldest), Some(newest)) = (release.version(), catalogued.first(), catalogued.last())
        else {
            return Window::ANY;
        };
        let (older, rest) = catalogued.split_at(catalogued.partition_point(|tag| tag.0 < version));
        let above = rest.first();
        let below = above.filter(|tag| tag.0 == version).or(older.last());
        let from = below.unwrap_or(oldest).0;
        match release {
            Release::Exact(..) => {
                Window { from, to: above.unwrap_or(newest).0, certain: below.is_some() && above.is_some() }
            }
            _ => Window { from, ..Window::ANY },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Release, Tag, Version, Window};
    use crate::base::source::Span;

    #[test]
    fn a_window_ends_at_the_nearest_catalogued_releases() {
        let minor = |minor| Version::new(0, minor, 0);
        let catalogued = [2, 4, 6].map(|number| Tag(minor(number)));
        let cases =
            [(1, 2, 2, false), (2, 2, 2, true), (3, 2, 4, true), (4, 4, 4, true), (6, 6, 6, true), (7, 6, 6, false)];
        for (stated, from, to, certain) in cases {
            let window = Window::of(Release::Exact(minor(stated), Span::default()), &catalogued);
            assert_eq!(window, Window { from: minor(from), to: minor(to), certain }, "0.{stated}.0");
        }
    }
}
