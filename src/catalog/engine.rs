//! Which engine, and which release of it: what its facts are looked up by.

use crate::base::source::Span;
use crate::base::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum EngineKind {
    Sglang,
    Vllm,
    Trtllm,
    Atom,
    Mocker,
}

impl EngineKind {
    /// In the order of their declaration, since tables are indexed by it.
    pub(crate) const ALL: [EngineKind; 5] = [Self::Sglang, Self::Vllm, Self::Trtllm, Self::Atom, Self::Mocker];

    /// Its name in recipes and in `catalog/engines.json`, and its flag catalog.
    fn entry(self) -> (&'static str, &'static str) {
        match self {
            Self::Sglang => ("sglang", include_str!("../../catalog/flags-sglang.json")),
            Self::Vllm => ("vllm", include_str!("../../catalog/flags-vllm.json")),
            Self::Trtllm => ("trtllm", include_str!("../../catalog/flags-trtllm.json")),
            Self::Atom => ("atom", include_str!("../../catalog/flags-atom.json")),
            Self::Mocker => ("mocker", r#"{"flags": []}"#),
        }
    }

    pub(crate) fn name(self) -> &'static str {
        self.entry().0
    }

    pub(super) fn flags_json(self) -> &'static str {
        self.entry().1
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|engine| engine.name() == name)
    }
}

/// What is known of the engine's release. The span is the image or the setting that tells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Release {
    #[default]
    Unknown,
    Exact(Version, Span),
    /// A dated or patched build of this release.
    AtLeast(Version, Span),
    /// The main branch, on a day when this was the newest release.
    Nightly(Version, Span),
}

impl Release {
    pub(crate) fn version(self) -> Option<Version> {
        match self {
            Self::Unknown => None,
            Self::Exact(version, _) | Self::AtLeast(version, _) | Self::Nightly(version, _) => Some(version),
        }
    }
}
