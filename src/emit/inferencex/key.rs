//! Sorts jobs into master keys, and derives what a whole key has in common.

use compact_str::format_compact;
use indexmap::IndexMap;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::EngineKind;
use crate::emit::inferencex::KeyChoice;
use crate::inferencex::Tree;
use crate::inferencex::master::Scenario;
use crate::language::matrix::{Band, Family};
use crate::srt::{Extras, Job, Schema, Workload};

/// The jobs of one master entry.
pub(super) struct KeyJobs<'a> {
    pub(super) name: Text,
    pub(super) span: Span,
    /// Never empty.
    pub(super) members: Vec<Member<'a>>,
    /// The jobs that are written to their recipe files, and that no row runs.
    pub(super) unlisted: Vec<Member<'a>>,
    pub(super) multinode: bool,
    pub(super) generation: Schema,
    /// The checkout that it is written into.
    pub(super) tree: Option<&'a Tree>,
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

pub(super) fn gather<'a>(
    families: &[&'a Family<'a>],
    generation: Schema,
    tree: Option<&'a Tree>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Vec<KeyJobs<'a>> {
    let mut keys: IndexMap<Text, (Span, Vec<Member>)> = IndexMap::new();
    let mut names = super::KeyNames::default();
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
            let Some(block) = &job.extras.inferencex else { continue };
            let (name, span) = names.of(KeyChoice::of(family, block));
            keys.entry(name).or_insert((span, Vec::new())).1.push(member);
        }
    }
    let unite = |(name, (span, members))| {
        KeyJobs::new(name, span, members, generation, tree).map_err(|fault| diagnostics.push(fault)).ok()
    };
    keys.into_iter().filter_map(unite).collect()
}

impl<'a> KeyJobs<'a> {
    fn new(
        name: Text,
        span: Span,
        members: Vec<Member<'a>>,
        generation: Schema,
        tree: Option<&'a Tree>,
    ) -> Result<Self, Diagnostic> {
        let (members, unlisted): (Vec<_>, Vec<_>) = members.into_iter().partition(|member| member.job.extras.has_row());
        if members.is_empty() {
            let message = format!("`{name}` would have no row, since all its jobs have `has-row = false`");
            let fault = RuleId::MasterEntry.error(span, message);
            return Err(fault.help("to drop the key, write `unset inferencex`"));
        }
        let multinode = members.iter().any(|member| member.needs_srt_slurm(generation));
        let members: Vec<Member> = if multinode || generation == Schema::V1 {
            members
        } else {
            members.into_iter().flat_map(Member::at_points).collect()
        };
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
        Ok(Self { name, span, members, unlisted, multinode, generation, tree, shared })
    }

    pub(super) fn first(&self) -> Member<'a> {
        self.members[0]
    }

    /// The entry's `disagg`.
    pub(super) fn is_split(&self) -> bool {
        let stated = self.members.iter().find_map(|member| member.setting("disagg")?.as_bool());
        stated.unwrap_or_else(|| self.members.iter().any(|member| member.job.deployment.is_disaggregated()))
    }

    /// Whether a job's row gives the number and size of its workers, which its fragment then leaves out.
    pub(super) fn row_owns_counts(&self, member: Member) -> bool {
        let stated = member.setting("worker-counts").map(|place| place.as_str() == Some("row"));
        self.generation == Schema::V2 && stated.unwrap_or(self.tree.is_some_and(|tree| tree.rows_own_counts))
    }

    /// Whether the checkout has dropped a field along with the counts in its fragments.
    pub(super) fn tree_has_dropped(&self, field: &str) -> bool {
        self.tree.is_some_and(|tree| tree.rows_own_counts && tree.validator.lacks(field))
    }

    /// A row's `spec-decoding`. On one node, the 2.x launcher refuses a label that the flags contradict.
    pub(super) fn speculation_label(&self, member: Member<'a>) -> &'a str {
        let is_compared = self.generation == Schema::V2 && !self.multinode;
        if is_compared && !member.job.speculates() { "none" } else { member.speculation_label() }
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
        if job.points.is_empty() && job.extras.has_row() {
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

    /// The whole `inferencex` block, in which a null leaves a field out.
    pub(super) fn settings(self) -> Option<&'a Map> {
        self.job.extras.inferencex.as_ref()?.as_map()
    }

    pub(super) fn is_on(self, name: &str) -> bool {
        self.setting(name).is_some_and(|stated| stated.as_bool() == Some(true))
    }

    /// Source that names its recipe in the tree describes a file there, so that file is changed as little as possible.
    pub(super) fn names_its_recipe(self) -> bool {
        self.setting("srt-recipe").is_some()
    }

    /// The jobs that single-node rows are made of.
    pub(super) fn at_points(self) -> Vec<Self> {
        match &self.band.point_jobs[..] {
            [] => vec![self],
            jobs => jobs.iter().map(|job| Self { job, ..self }).collect(),
        }
    }

    /// The same job where `eval` is true.
    pub(super) fn accuracy(self) -> Self {
        let mut jobs = self.band.accuracy_jobs.iter();
        let job = jobs.find(|job| self.job.points.first().is_none_or(|first| job.points.contains(first)));
        job.map_or(self, |job| Self { job, ..self })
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

    fn needs_srt_slurm(self, generation: Schema) -> bool {
        // In 2.x srt-slurm starts single-node rows too, so it can put Dynamo before one that source asks for.
        let is_left_open = generation == Schema::V1 || self.setting("multinode").is_none();
        !self.job.is_one_server() || self.has_dynamo() && is_left_open || self.is_on("multinode")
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
        let engine =
            crate::engine::of(self.engine).framework(deployment.is_disaggregated()).unwrap_or(self.engine.name());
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
