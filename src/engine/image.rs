//! The engine release that an image's name tells.

use crate::base::source::Span;
use crate::base::version::Version;
use crate::catalog::{DynamoCatalog, EngineKind, Notes, Release};

/// Parts of a tag, with any digits after them, that name a platform and leave the engine's code as released.
const PLATFORMS: &[&str] =
    &["aarch", "amd", "arm", "cu", "cuda", "efa", "mi", "py", "rocm", "runtime", "ubuntu", "x86_"];

/// The images that hold one engine alone.
#[derive(Default)]
pub(crate) struct Images {
    /// The last steps of their repositories.
    pub(super) repositories: &'static [&'static str],
    /// Parts of a name which show that its tag counts the engine's own releases.
    pub(super) makers_marks: &'static [&'static str],
}

pub(super) fn release(engine: EngineKind, image: &str, span: Span) -> Release {
    let image = image.split('@').next().unwrap_or(image);
    let name = image.rsplit(['/', '#']).next().unwrap_or(image);
    let name = [".sqsh", ".sif"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    // Enroot spells `/` and `:` as `+` in the name of a squashed image. A cluster's alias is a tag alone.
    let (repository, tag) = name.rsplit_once([':', '+']).unwrap_or(("", name));
    let parts = || tag.split('-');
    if parts().any(|part| part.starts_with("nightly") || part.starts_with("dev")) {
        // A release of the same day may have been cut after the image was built.
        let day = parts().find_map(day_of).filter(|_| image.contains(engine.name()) && !image.contains("dynamo"));
        let earlier = day.and_then(|day| Notes::of(engine).release_by(day - 1));
        return earlier.map_or(Release::Unknown, |version| Release::Nightly(version, span));
    }
    let is_release = |part: &&str| {
        // A greater first number is CUDA's or Ubuntu's, and two numbers alone are a model's, as in `glm-5.2`.
        part.matches('.').count() >= 2 && Version::parse(part).is_some_and(|version| version.major < 10)
    };
    let Some(spelt) = parts().find(is_release) else { return Release::Unknown };
    let is_dynamo = image.contains("dynamo");
    let version = Version::parse(spelt).and_then(|version| match is_dynamo {
        // Only Dynamo's own runtime images are tagged with its release.
        true if repository.ends_with("-runtime") => DynamoCatalog::get().pinned(version, engine),
        true => None,
        false => Some(version),
    });
    let is_platform = |part: &str| {
        let is_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.' || c == 'x');
        part == engine.name() || PLATFORMS.iter().any(|platform| part.strip_prefix(platform).is_some_and(is_number))
    };
    // The tag of somebody's own image may count its own versions.
    let is_makers = super::of(engine).images().makers_marks.iter().any(|mark| image.contains(mark));
    let is_official = is_dynamo || repository.is_empty() || is_makers;
    match version {
        Some(version) if is_official && parts().all(|part| part == spelt || is_platform(part)) => {
            Release::Exact(version, span)
        }
        Some(version) if !repository.is_empty() && is_official || image.contains(engine.name()) => {
            Release::AtLeast(version, span)
        }
        _ => Release::Unknown,
    }
}

/// The day in a part of a tag such as `20260131`, which may go on with the time.
pub(super) fn day_of(text: &str) -> Option<u32> {
    let is_date = matches!(text.len(), 8 | 12) && text.starts_with("20") && text.bytes().all(|it| it.is_ascii_digit());
    if is_date { text[..8].parse().ok() } else { None }
}

/// The engine in an image that its makers or Dynamo's publish. Anybody else's image may hold several.
pub(crate) fn engine_of_image(image: &str) -> Option<EngineKind> {
    let (repository, _) = image.split_once(':')?;
    let is_named =
        |name: &&str| repository.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with(['/', '#']));
    EngineKind::ALL.into_iter().find(|engine| super::of(*engine).images().repositories.iter().any(is_named))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_tells_its_release_only_when_its_tag_counts_the_engine() {
        use EngineKind::{Sglang, Trtllm, Vllm};
        for (engine, image, expected) in [
            (Sglang, "lmsysorg/sglang:v0.5.8.post1-cu130-runtime", "0.5.8.post1"),
            (Sglang, "lmsysorg/sglang:v0.5.12-rocm700-mi35x@sha256:5027", "0.5.12"),
            (Sglang, "/images/lmsysorg+sglang+v0.5.9.sqsh", "0.5.9"),
            (Sglang, "sglang-v0.5.11-cu130", "0.5.11"),
            (Sglang, "0.5.7", "0.5.7"),
            (Sglang, "lmsysorg/sglang-rocm:v0.5.16-rocm720-mi35x-20260728", "at least 0.5.16"),
            (Sglang, "rocm/sgl-dev:sglang-0.5.9-rocm720-mi35x-mori-0227-2", "at least 0.5.9"),
            (Sglang, "nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.1.1-cuda13", "0.5.10.post1"),
            (Sglang, "lmsysorg/sglang:nightly-dev-cu13-20260520-425dffbd", "a nightly after 0.5.12"),
            (Sglang, "lmsysorg/sglang:nightly-dev-cu13-20260710-cfc66e05", "a nightly after 0.5.14"),
            (Sglang, "lmsysorg/sglang:dev-cu13", "unknown"),
            (Sglang, "dynamo-sglang-0.8.1", "unknown"),
            (Sglang, "example.com/team/server:1.0.1", "unknown"),
            (Vllm, "vllm/vllm-openai:v0.21.0-ubuntu2404", "0.21.0"),
            (Vllm, "vllm/vllm-openai:vllm-x86_64-cu13-0.25.1-7a33ba9", "at least 0.25.1"),
            (Vllm, "vllm/vllm-openai:minimax-m3-perf-arm64-13.0.1-7a67223", "unknown"),
            (Trtllm, "nvcr.io#nvidia/tensorrt-llm/release:1.3.0rc22.post1", "1.3.0rc22.post1"),
            (Trtllm, "nvcr.io#nvidia/ai-dynamo/tensorrtllm-runtime:0.8.1.post1", "1.2.0rc6.post2"),
            (Trtllm, "nvcr.io/nvidia/ai-dynamo/tensorrtllm-runtime:1.1.0-dev.3", "unknown"),
        ] {
            let found = match crate::engine::of(engine).release_of(image, Span::default()) {
                Release::Unknown => "unknown".to_owned(),
                Release::Exact(version, _) => version.to_string(),
                Release::AtLeast(version, _) => format!("at least {version}"),
                Release::Nightly(version, _) => format!("a nightly after {version}"),
            };
            assert_eq!(found, expected, "{image}");
        }
    }
}
