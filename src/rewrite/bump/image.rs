//! An image's name in its several spellings, and the version numbers that stand beside it.

use std::str::FromStr;

use super::{Bump, Change, Remark, Unit, site};
use crate::base::source::{SourceFile, Sources, Span};
use crate::base::version::Version;
use crate::catalog::{EngineKind, Release};
use crate::engine::Origin;
use crate::srt::Deployment;
use crate::srt::deployment::key;

#[derive(Clone)]
pub(crate) struct Image(String);

impl FromStr for Image {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match !text.is_empty() && text.chars().all(is_in_name) {
            true => Ok(Self(text.into())),
            false => Err("an image is named as in lmsysorg/sglang:v0.5.17, without spaces or quotes"),
        }
    }
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "._-/:#@+~".contains(c)
}

/// Enroot puts `#` after the registry, where Docker puts `/`.
fn in_docker_spelling(name: &str) -> String {
    name.replacen('#', "/", 1)
}

fn registry(name: &str) -> Option<&str> {
    name.split_once(['/', '#']).map(|(first, _)| first).filter(|first| first.contains(['.', ':']))
}

impl Image {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a text names this image. A digest after it pins the same tag, so it counts too.
    pub(crate) fn is(&self, text: &str) -> bool {
        let without_digest = text.split('@').next().unwrap_or(text);
        [text, without_digest].into_iter().any(|text| in_docker_spelling(text) == in_docker_spelling(&self.0))
    }

    /// An alias such as `dynamo-sglang` is also a framework's name, so it counts only where an image is expected.
    pub(super) fn is_named_by(&self, key: &str, text: &str) -> bool {
        self.is(text) && (!self.is_alias() || key.contains("image") || key.contains("container"))
    }

    fn is_alias(&self) -> bool {
        !self.0.contains([':', '/'])
    }

    /// With the separator after the registry that another name has.
    pub(super) fn spelt_like(&self, other: &str) -> String {
        match (registry(&self.0), registry(other)) {
            (Some(own), Some(others)) => {
                format!("{own}{}{}", &other[others.len()..=others.len()], &self.0[own.len() + 1..])
            }
            _ => self.0.clone(),
        }
    }

    /// Whether a file that cannot be read may name it.
    pub(super) fn may_be_in(&self, bytes: &[u8]) -> bool {
        // The name is ASCII in every encoding that people save, and UTF-16 only adds zeros.
        let text = String::from_utf8_lossy(bytes).replace('\0', "");
        if self.is_alias() { text.contains(&self.0) } else { !self.mentions(&SourceFile::draft("", text)).is_empty() }
    }

    /// Where a file's text names it, be that in a value, a comment or the name of a squashed image.
    pub(crate) fn mentions(&self, file: &SourceFile) -> Vec<Span> {
        if self.is_alias() {
            return Vec::new();
        }
        let docker = in_docker_spelling(&self.0);
        let mut spellings = vec![docker.replacen('/', "#", 1), docker.replace(['/', ':'], "+"), docker];
        spellings.dedup();
        let places = spellings.iter().flat_map(|name| file.text.match_indices(name.as_str()));
        let whole = places.map(|(at, name)| at..at + name.len()).filter(|range| {
            let (before, after) = (&file.text[..range.start], &file.text[range.end..]);
            let goes_on = after
                .trim_start_matches(".sqsh")
                .trim_start_matches('.')
                .starts_with(|c: char| c.is_alphanumeric() || "-_:".contains(c));
            !goes_on && !before.ends_with(|c: char| c.is_alphanumeric() || "-_".contains(c))
        });
        whole.map(|range| Span::new(file.id, range)).collect()
    }
}

/// Moves each stated version of the engine along with the image: `engine-version`, and the one in `identity`.
pub(super) fn versions(
    bump: &Bump,
    engine: EngineKind,
    unit: &Unit,
    sources: &Sources,
    left: &mut Vec<Remark>,
) -> Change {
    let [old, new] = bump.releases(engine).map(|release| match release {
        Release::Exact(version, _) => Some(version),
        _ => None,
    });
    let places = |moving: bool| {
        let jobs = unit.jobs.iter().filter(|(_, moves)| *moves == moving);
        jobs.flat_map(|(job, _)| stated_versions(&job.deployment, engine, sources))
            .collect::<std::collections::BTreeSet<Span>>()
    };
    let (mut change, shared) = (Change::default(), places(false));
    for span in places(true) {
        let stated = sources.text(span).trim_matches(['"', '\'']);
        let may_change = !shared.contains(&span) && !unit.sites.read_only.contains(&span.file);
        let follows = old.is_some() && Version::parse(stated) == old && may_change;
        match new.filter(|_| follows) {
            Some(new) if Some(new) == old => {}
            Some(new) => {
                change.edits.push(site::new_text(sources, span, &new.to_string()));
                change.done.push((span, format!("version {stated} -> {new}")));
            }
            None => left.push((span, format!("{stated} is the old image's version; state the new one's"))),
        }
    }
    change
}

fn stated_versions(job: &Deployment, engine: EngineKind, sources: &Sources) -> Vec<Span> {
    let packages = job.get(key::IDENTITY_FRAMEWORKS).map().into_iter().flatten();
    let own = packages.filter(|entry| entry.key.replace("tensorrt", "trt").replace(['_', '-'], "") == engine.name());
    // The release's place is the image, unless a setting states the release.
    let setting = match job.release {
        Release::Exact(_, span) if job.origin == Origin::Source => Some(span),
        _ => None,
    };
    let setting = setting.filter(|span| Version::parse(sources.text(*span).trim_matches(['"', '\''])).is_some());
    own.map(|entry| entry.node.span).chain(setting).collect()
}
