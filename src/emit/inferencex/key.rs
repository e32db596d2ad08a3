//! Sorts jobs into master keys, and derives what a whole key has in common.

use compact_str::format_compact;
use indexmap::IndexMap;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::EngineKind;
use crate::inferencex::master::Scenario;
use crate::language::matrix::{Band, Family};
use crate::srt::{Extras, Job, Workload};

/// The jobs of one master entry.
pub(super) struct KeyJobs<'a> {
    pub(super) name: Text,
    pub(super) span: Span,
    /// Never empty.
    pub(super) members: Vec<Member<'a>>,
    pub(super) multinode: bool,
    /// The fields that all its jobs agree on, in the order of a master.
    pub(super) shared: Map,
}

/// A job that InferenceX can run.
#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub(super) family: &'a Family<'a>,
    pub(super) band: &'a Band<'a>,
    pub(super) job: &'a Job,
    pub(super) engine: EngineKind,
    pub(super) workload: Workload,
}

pub(super) fn gather<'a>(families: &[&'a Family<'a>], diagnostics: &mut Vec<Diagnostic>) -> Vec<KeyJobs<'a>> {
    let mut keys: IndexMap<Text, (Span, Vec<Member>)> = IndexMap::new();
    // A recipe comes before its variants, so this holds the keys that a variant may have inherited.
    let mut stated_by_recipes = foldhash::HashSet::default();
    for &family in families {
        for (band, job) in family.bands.iter().flat_map(|band| band.jobs.iter().map(move |job| (band, job))) {
            let member = match Member::new(family, band, job) {
                Ok(Some(member)) => member,
                Ok(None) => continue,
                Err(fault) => {
                    diagnostics.push(fault);
                    continue;
                }
            };
            let (name, span) = match (member.setting("key").map(|key| (key.to_text(), key.span)), family.variant) {
                (None, _) => (family.name().into(), family.recipe.span),
                (Some(key), Some(variant)) if stated_by_recipes.contains(&key) => {
                    (format_compact!("{}-{}", key.0, variant.name), key.1)
                }
                (Some(key), Some(_)) => key,
                (Some(key), None) => {
                    stated_by_recipes.insert(key.clone());
                    key
                }
            };
            keys.entry(name).or_insert((span, Vec::new())).1.push(member);
        }
    }
    let unite =
        |(name, (span, members))| KeyJobs::new(name, span, members).map_err(|fault| diagnostics.push(fault)).ok();
    keys.into_iter().filter_map(unite).collect()
}

impl<'a> KeyJobs<'a> {
    fn new(name: Text, span: Span, members: Vec<Member<'a>>) -> Result<Self, Diagnostic> {
        let multinode = members.iter().any(|member| member.needs_srt_slurm());
        let first = members[0];
        let shared = first.entry_fields(multinode)?;
        for member in &members {
            if member.family.root != first.family.root {
                let fault = RuleId::OutputPath
                    .error(member.family.recipe.span, format!("two files give the InferenceX key `{name}`"));
                return Err(fault.related(span, "the other is here").help("give one of them another `inferencex.key`"));
            }
            let own = member.entry_fields(multinode)?;
            if let Some((one, other)) = shared.iter().zip(&own).find(|(one, other)| one.node.value != other.node.value)
            {
                let (field, values) = (&one.key, [one, other].map(|entry| entry.node.to_text()));
                let message = format!(
                    "the key `{name}` can have one `{field}`, but its jobs have `{}` and `{}`",
                    values[0], values[1]
                );
                let fault =
                    RuleId::MasterEntry.error(member.span(), message).related(other.node.span, "one follows from here");
                return Err(fault
                    .related(one.node.span, "the other from here")
                    .help("give this band an `inferencex.key` of its own"));
            }
            if let Some(stated) = member.setting("multinode").filter(|stated| stated.as_bool() != Some(multinode)) {
                let fault =
                    RuleId::MasterEntry.error(stated.span, format!("`{name}` has jobs that only srt-slurm can start"));
                return Err(fault.help("remove `multinode`, or give those bands an `inferencex.key` of their own"));
            }
        }
        Ok(Self { name, span, members, multinode, shared })
    }

    pub(super) fn first(&self) -> Member<'a> {
        self.members[0]
    }

    /// The entry's `disagg`.
    pub(super) fn is_split(&self) -> bool {
        self.members.iter().any(|member| member.job.deployment.is_disaggregated())
    }

    /// One of the shared fields.
    pub(super) fn text(&self, field: &str) -> &str {
        self.shared.get(field).and_then(|node| node.as_str()).unwrap_or_default()
    }
}

impl<'a> Member<'a> {
    /// `None` for a job that has no `inferencex` block.
    fn new(family: &'a Family<'a>, band: &'a Band<'a>, job: &'a Job) -> Result<Option<Self>, Diagnostic> {
        if job.extras.inferencex.as_ref().and_then(|node| node.as_map()).is_none() {
            return Ok(None);
        }
        let span = band.plan.band.unwrap_or(family.recipe).span;
        let missing =
            |name, help: &str| RuleId::MissingSetting.error(span, format!("a master row needs `{name}`")).help(help);
        let workload = job.id.workload.ok_or_else(|| missing("workload", "set it, such as `workload = 8k1k`"))?;
        if job.points.is_empty() {
            return Err(missing("conc", "set it, such as `conc = 4..64`"));
        }
        let engine = job.deployment.engine.filter(|engine| *engine != EngineKind::Mocker).ok_or_else(|| {
            RuleId::UnsupportedSetting
                .error(span, "InferenceX cannot run the mocker")
                .help("write `unset inferencex` here")
        })?;
        Ok(Some(Self { family, band, job, engine, workload }))
    }

    /// The name of its band, or of its recipe.
    pub(super) fn span(self) -> Span {
        self.band.plan.band.unwrap_or(self.family.recipe).span
    }

    pub(super) fn setting(self, name: &str) -> Option<&'a Node> {
        self.job.extras.setting(name)
    }

    pub(super) fn scenario(self) -> Scenario {
        if self.workload == Workload::Agentic { Scenario::Agentic } else { Scenario::Fixed }
    }

    /// The row's `spec-decoding`.
    pub(super) fn speculation_label(self) -> &'a str {
        speculation_label(&self.job.extras, self.job.speculates())
    }

    pub(super) fn hardware_vendor(self) -> Option<&'a str> {
        self.job.deployment.hardware.as_ref()?.get("vendor")?.as_str()
    }

    fn needs_srt_slurm(self) -> bool {
        !self.job.is_one_server()
            || self.has_dynamo()
            || self.setting("multinode").is_some_and(|stated| stated.as_bool() == Some(true))
    }

    fn has_dynamo(self) -> bool {
        self.job.deployment.frontend() == "dynamo"
    }

    fn entry_fields(self, multinode: bool) -> Result<Map, Diagnostic> {
        let deployment = &self.job.deployment;
        let of_model = |name| deployment.model.as_ref()?.stated.get(name);
        let repo = self.setting("model").or_else(|| of_model("repo")).ok_or_else(|| {
            let span = deployment.model.as_ref().map_or(self.span(), |model| model.span);
            RuleId::MissingSetting
                .error(span, "a master entry needs `model.repo`")
                .help("give the model its Hugging Face `repo`")
        })?;
        let engine = if self.engine == EngineKind::Trtllm { "trt" } else { self.engine.name() };
        let framework =
            Node::derived(format_compact!("{}{engine}", if self.has_dynamo() { "dynamo-" } else { "" }), self.span());
        let image =
            Node::derived(self.job.extras.image.clone(), deployment.container().map_or(self.span(), |node| node.span));

        let mut fields = Map::default();
        let values = [
            ("image", Some(&image)),
            ("model", Some(repo)),
            ("model-prefix", self.setting("model-prefix")),
            ("runner", self.setting("runner")),
            ("precision", self.setting("precision").or_else(|| of_model("precision"))),
            ("framework", self.setting("framework").or(Some(&framework))),
        ];
        for (name, node) in values {
            fields.set(name, node.map_or_else(Node::default, |node| Node::derived(node.to_text(), node.span)));
        }
        fields.set("multinode", Node::derived(multinode, self.span()));
        Ok(fields)
    }
}

/// A row's `spec-decoding`: the stated label, or else what the flags say.
pub(super) fn speculation_label(extras: &Extras, speculates: bool) -> &str {
    let stated = extras.setting("spec-decoding").and_then(|label| label.as_str());
    stated.unwrap_or(if speculates { "mtp" } else { "none" })
}
