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
            let range = (version(first)?, version(last)?);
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

/// A build of the main branch is spelt with its day, as in `0.1.6.dev20260822`.
pub(super) fn version(text: &str) -> Option<Version> {
    match text.trim().split_once(".dev") {
        Some((release, day)) => Some(Version::parse(release)?.on_day(day.parse().ok()?)),
        None => Version::parse(text.trim()),
    }
}

/// `None` if the rule is not for this worker's release.
pub(super) fn standing(releases: Option<&Releases>, worker: &Worker) -> Option<Standing> {
    let (stated, newest) = (worker.setup.release.version(), worker.engine.catalog().newest());
    let assumed = || Notes::of(worker.engine.kind()).assumed_release().or(newest);
    let is_newer = stated.zip(newest).is_some_and(|(stated, newest)| stated > newest);
    let Some(releases) = releases else {
        return Some(Standing { is_sure: !is_newer, release: stated.or_else(assumed) });
    };
    let unsure = |release| Some(Standing { is_sure: false, release: Some(release) });
    match worker.setup.release {
        Release::Exact(release, _) if releases.hold(release) => Some(Standing { is_sure: true, release: stated }),
        Release::AtLeast(release, _) | Release::Nightly(release, _) if releases.hold(release) => unsure(release),
        // An image that tells no release is taken to be recent, so what the engine dropped long ago is not for it.
        Release::Unknown => {
            let assumed = assumed().unwrap_or(releases.last());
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
