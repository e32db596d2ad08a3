//! The releases in which a rule was seen to hold, and how sure that makes it for a worker.

use std::fmt;

use smallvec::SmallVec;

use crate::base::version::Version;
use crate::catalog::{Notes, Release};
use crate::engine::Worker;

/// Ranges with both ends included. There is at least one.
#[derive(Clone, PartialEq)]
pub(crate) struct Releases(SmallVec<[(Version, Version); 1]>);

/// A rule applies to a worker.
#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// The worker runs a release in which the rule was seen, so its finding may be an error.
    pub(super) is_sure: bool,
    /// The release whose defaults the rule reads.
    pub(super) release: Option<Version>,
}

impl Releases {
    /// Each text is a release, or two with `..` between them.
    pub(super) fn parse<'a>(texts: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut ranges = SmallVec::new();
        for text in texts {
            let (first, last) = text.split_once("..").unwrap_or((text, text));
            let range = (Version::parse_with_day(first.trim())?, Version::parse_with_day(last.trim())?);
            ranges.push(Some(range).filter(|(first, last)| first <= last)?);
        }
        ranges.sort();
        (!ranges.is_empty()).then_some(Self(ranges))
    }

    pub(crate) fn last(&self) -> Version {
        self.0[self.0.len() - 1].1
    }

    pub(crate) fn ranges(&self) -> &[(Version, Version)] {
        &self.0
    }

    /// A post-release has the code of its release, unless the range names one itself.
    pub(super) fn hold(&self, release: Version) -> bool {
        let is_at_most = |last: Version| release <= last || release.without_post() == last;
        self.0.iter().any(|&(first, last)| first <= release && is_at_most(last))
    }
}

/// A worker's release, with what the catalog knows of its engine's.
pub(super) struct Age {
    release: Release,
    newest: Option<Version>,
    /// What an image that tells no release is taken for.
    assumed: Option<Version>,
}

impl Age {
    pub(super) fn of(worker: &Worker) -> Self {
        let newest = worker.engine.catalog().newest();
        Self {
            release: worker.setup.release,
            newest,
            assumed: Notes::of(worker.engine.kind()).assumed_release().or(newest),
        }
    }
}

/// `None` if the rule is not for this release.
#[inline]
pub(super) fn standing(releases: Option<&Releases>, &Age { release, newest, assumed }: &Age) -> Option<Standing> {
    let stated = release.version();
    let Some(releases) = releases else {
        let is_newer = stated.zip(newest).is_some_and(|(stated, newest)| stated > newest);
        return Some(Standing { is_sure: !is_newer, release: stated.or(assumed) });
    };
    let unsure = |release| Some(Standing { is_sure: false, release: Some(release) });
    match release {
        Release::Exact(release, _) if releases.hold(release) => Some(Standing { is_sure: true, release: stated }),
        Release::AtLeast(release, _) | Release::Nightly(release, _) if releases.hold(release) => unsure(release),
        // An image that tells no release is taken to be recent, so what the engine dropped long ago is not for it.
        Release::Unknown => {
            let assumed = assumed.unwrap_or_else(|| releases.last());
            unsure(releases.0.iter().find(|(_, last)| assumed <= *last)?.0.max(assumed))
        }
        _ if stated > Some(releases.last()) && Some(releases.last()) >= newest => unsure(releases.last()),
        _ => None,
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (first, last)) in self.0.iter().enumerate() {
            f.write_str(if at == 0 { "" } else { ", " })?;
            if first == last { write!(f, "{first}")? } else { write!(f, "{first} to {last}")? }
        }
        Ok(())
    }
}
