//! What a worker is for, and where its flags were written.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum RoleKind {
    Prefill,
    Decode,
    Agg,
}

impl RoleKind {
    pub(crate) const ALL: [RoleKind; 3] = [Self::Prefill, Self::Decode, Self::Agg];

    pub(crate) fn name(self) -> &'static str {
        ["prefill", "decode", "agg"][self as usize]
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A `.recipe` file. A map among its SGLang or vLLM flags is written as JSON.
    Source,
    /// A complete YAML recipe, or one variant or sweep point of one.
    Yaml,
    /// InferenceX YAML whose launcher adds the model and the benchmark.
    Fragment,
    /// A fragment with all that the launcher adds for one row of a master.
    Completed,
}

impl Origin {
    /// Whether InferenceX's launcher reads it before srtctl does, and adds what only the cluster knows.
    pub(crate) fn is_for_launcher(self) -> bool {
        matches!(self, Self::Fragment | Self::Completed)
    }
}
