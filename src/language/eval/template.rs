//! The part of a job that its neighbours usually share: all but its roles, its name and its concurrencies.

use std::sync::Arc;

use compact_str::format_compact;

use super::Point;
use super::replay::ENTRY_WEIGHT;
use crate::base::diagnostic::Shared;
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::{Origin, RoleKind};
use crate::expr::{Facts, Failed, Setting};
use crate::language::resolve::Action;
use crate::srt::derive::{self, Implied, Labels};
use crate::srt::{self, Common, Deployment, Role, Target, Workload};

pub(super) struct Template {
    /// With blanks for the name and the concurrencies.
    pub(super) common: Shared<Common>,
    pub(super) labels: Labels,
    /// The `image` setting, even where `srt` gives the YAML another container.
    pub(super) image: Text,
    /// The release that the image tells.
    pub(super) release: Release,
    /// The variables that one layout states in a field, and the other gives to each role.
    pub(super) role_env: Map,
}

/// About how many fields a template has beside those that the recipe states.
const IMPLIED_FIELDS: usize = 16;

/// All that a template depends on beside the assignments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TemplateKey {
    pub(super) workload: Option<Workload>,
    pub(super) is_aggregated: bool,
    /// InferenceX also starts the job by a script.
    pub(super) serves_directly: bool,
    pub(super) name_span: Span,
    /// The place of `conc`, if the job has any.
    pub(super) points_span: Option<Span>,
}

/// The settings that a template is made of.
struct Parts {
    target: Target,
    engine: (EngineKind, Span),
    image: Node,
    model: (Facts, Span, Node),
    hardware: (Facts, Span),
    gpus_per_node: (i64, Span),
    stated: Map,
    unset: Vec<Vec<Text>>,
    client_env: Map,
}

impl Point<'_> {
    /// `usual` is for a recipe that has no `srt-version`.
    pub(super) fn template(&mut self, key: TemplateKey, usual: Target) -> Result<Arc<Template>, Failed> {
        let weight = |_: &Arc<Template>| IMPLIED_FIELDS * ENTRY_WEIGHT;
        self.replayed(&self.table.replays().templates, key, weight, |point| {
            let parts = point.parts(key.workload, usual)?;
            Ok(Arc::new(point.assemble(parts, key)))
        })
    }

    /// Finds the faults in the settings of a template that cannot be made.
    pub(super) fn check_template(&mut self, workload: Option<Workload>, usual: Target) {
        drop(self.parts(workload, usual));
    }

    fn parts(&mut self, workload: Option<Workload>, usual: Target) -> Result<Parts, Failed> {
        // Each is computed before any may end the job, so that one run reports them all.
        let (engine, target, image) = (self.stated_engine(), self.target(usual), self.image());
        let (model, hardware, gpus_per_node) = (self.model(), self.facts(Setting::Hardware), self.gpus_per_node());
        let (mut stated, unset) = (self.section(Setting::Srt, &[]), self.unset_fields());
        derive::refuse_overrides(&mut stated, &mut self.ledger.diagnostics);
        let is_custom = workload == Some(Workload::Agentic) || derive::has_custom_benchmark(&stated);
        let client_env = if is_custom { self.client_env() } else { Map::default() };
        Ok(Parts {
            target: target?,
            engine: engine?,
            image: image?.into_node(),
            model: model?,
            hardware: hardware?,
            gpus_per_node: gpus_per_node?,
            stated,
            unset,
            client_env,
        })
    }

    fn assemble(&mut self, parts: Parts, key: TemplateKey) -> Template {
        let Parts { target, engine, image, gpus_per_node, stated, unset, client_env, .. } = parts;
        let ((model, model_span, model_path), (hardware, hardware_span)) = (parts.model, parts.hardware);
        let span = self.table.plan.recipe.span;
        let workload_span = self.table.steps(Setting::Workload).last().map_or(span, |step| step.assignment.span);
        let release = super::settings::release_of(engine.0, &image);
        let image_text = image.to_text();
        let labels = Labels::left_by(&stated);
        let implied = Implied {
            name_span: key.name_span,
            engine,
            model_path,
            precision: model.stated.get("precision").cloned().unwrap_or_default(),
            container: image,
            gpu_type: Node::derived(
                hardware.stated.get("gpu-type").map_or(hardware.base.clone(), |own| own.to_text()),
                hardware_span,
            ),
            gpus_per_node: Node::derived(gpus_per_node.0, gpus_per_node.1),
            benchmark: key.workload.map(|workload| (workload, workload_span)),
            points_span: key.points_span,
            client_env,
            serves_directly: key.serves_directly.then_some(target.schema),
        };
        let roles = RoleKind::ALL.into_iter().filter(|kind| (*kind == RoleKind::Agg) == key.is_aggregated);
        let (model, hardware) = (model.into_model(model_span), hardware.into_hardware(hardware_span));

        let common = Common {
            origin: Origin::Source,
            span,
            target,
            engine: Some(engine.0),
            model: Some(model),
            hardware: Some(hardware),
            fields: derive::fields(implied, stated, &unset),
        };
        let mut deployment = Deployment { common, release, roles: roles.map(|kind| Role::bare(kind, span)).collect() };
        srt::convert(&mut deployment, &mut self.ledger.diagnostics);
        srt::sort_fields(&mut deployment);
        let role_env = deployment.roles.swap_remove(0).env;
        Template { common: Shared::new(deployment.common), labels, image: image_text, release, role_env }
    }

    /// The model's facts, the place that names it, and srt-slurm's path to it.
    fn model(&mut self) -> Result<(Facts, Span, Node), Failed> {
        let (model, span) = self.facts(Setting::Model)?;
        let from_repo =
            || model.stated.get("repo").map(|repo| Node::derived(format_compact!("hf:{}", repo.to_text()), repo.span));
        let path = model.stated.get("path").cloned().or_else(from_repo);
        let path = path.ok_or_else(|| {
            self.missing("model.repo", "A model needs its Hugging Face `repo`, or the cluster's `path` for it")
        });
        if model.stated.get("precision").is_none() {
            return Err(self.missing("model.precision", "It names the checkpoint's number format, such as `fp8`"));
        }
        Ok((model, span, path?))
    }

    /// The paths below `srt` that are unset, so that nothing is implied there.
    fn unset_fields(&mut self) -> Vec<Vec<Text>> {
        let unsets =
            self.table.steps(Setting::Srt).iter().filter(|step| matches!(step.assignment.action, Action::Unset));
        let holding = unsets.filter(|step| self.holds(step, None).unwrap_or(false));
        holding.map(|step| step.assignment.keys.iter().map(|key| key.text.clone()).collect()).collect()
    }
}
