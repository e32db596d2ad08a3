//! Release numbers of the engines and of srt-slurm, ordered as Python orders them.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Version {
    pub(crate) major: u32,
    minor: u32,
    patch: u32,
    /// False for a build of the main branch, which precedes the candidates.
    is_tagged: bool,
    /// `u32::MAX` for a final release, which follows its candidates. For a build of the main branch, its day.
    candidate: u32,
    post: u32,
}

impl Version {
    pub(crate) const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch, is_tagged: true, candidate: u32::MAX, post: 0 }
    }

    pub(crate) const fn candidate(self, candidate: u32) -> Self {
        Self { candidate, ..self }
    }

    /// Reads `0.5.8`, `v0.21`, `0.5.8.post1` or `1.3.0rc22.post1`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        fn number(digits: &str) -> Option<u32> {
            digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse().ok())?
        }
        fn suffix<'a>(text: &'a str, mark: &str, absent: u32) -> Option<(&'a str, u32)> {
            let rest = text.trim_end_matches(|c: char| c.is_ascii_digit());
            rest.strip_suffix(mark).map_or(Some((text, absent)), |start| Some((start, number(&text[rest.len()..])?)))
        }
        let (text, post) = suffix(text.strip_prefix('v').unwrap_or(text), ".post", 0)?;
        let (text, candidate) = suffix(text, "rc", u32::MAX)?;
        let mut parts = text.split('.').map(number);
        let (major, minor, patch) = (parts.next()??, parts.next()??, parts.next().unwrap_or(Some(0))?);
        parts.next().is_none().then_some(Self { major, minor, patch, is_tagged: true, candidate, post })
    }

    /// Also reads a build of the main branch, which is spelt with its day: `0.1.7.dev20260822`.
    pub(crate) fn parse_with_day(text: &str) -> Option<Self> {
        Self::parse(text).or_else(|| {
            let (release, day) = text.split_once(".dev")?;
            Some(Self::parse(release)?.on_day(day.parse().ok()?))
        })
    }

    pub(crate) const fn without_post(self) -> Self {
        Self { post: 0, ..self }
    }

    /// The main branch on a day before this release.
    pub(crate) const fn on_day(self, day: u32) -> Self {
        Self { is_tagged: false, candidate: day, ..self }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { major, minor, patch, .. } = self;
        write!(f, "{major}.{minor}.{patch}")?;
        if !self.is_tagged {
            write!(f, ".dev{}", self.candidate)?;
        } else if self.candidate != u32::MAX {
            write!(f, "rc{}", self.candidate)?;
        }
        if self.post != 0 {
            write!(f, ".post{}", self.post)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn releases_keep_their_spelling_and_order() {
        let spellings = ["0.5.8", "0.5.8.post1", "0.5.10", "1.3.0rc2", "1.3.0rc18", "1.3.0rc18.post1", "1.3.0"];
        let versions = spellings.map(|text| Version::parse(text).unwrap());
        assert!(versions.is_sorted());
        assert_eq!(versions.map(|version| version.to_string()), spellings);
    }

    #[test]
    fn other_text_is_no_release() {
        for text in ["", "1", "nightly", "1.2.3.4", "1.+2", "0.5.8-cu130"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
