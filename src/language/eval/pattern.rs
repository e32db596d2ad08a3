//! The part of a job that its neighbours usually share: all but its roles, its name and its concurrencies.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use compact_str::format_compact;

use super::Point;
use crate::base::source::Span;
use crate::base::value::{Map, Node, Text};
use crate::catalog::{EngineKind, Release};
use crate::engine::{Origin, RoleKind};
use crate::expr::{Facts, Failed, Setting, Workload};
use crate::language::resolve::Action;
use crate::srt::derive::{self, Benchmark, Implied, Labels};
use crate::srt::{self, Deployment, Role, Target};

/// A deployment with bare roles, and with blanks for its name and its concurrencies.
pub(crate) struct Pattern {
    deployment: Deployment,
    labels: Labels,
    /// The `image` setting, even where `srt` gives the YAML another container.
    pub(super) image: Text,
    /// The rules that read only the pattern have found nothing in one of its jobs.
    pub(crate) has_passed: AtomicBool,
}

/// All that a pattern depends on beside the assignments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Outline {
    pub(super) workload: Option<Workload>,
    pub(super) is_aggregated: bool,
    /// InferenceX also starts the job by a script.
    pub(super) serves_directly: bool,
    pub(super) name_span: Span,
    /// The place of `conc`, if the job has any.
    pub(super) points_span: Option<Span>,
}

/// The settings that a pattern is made of.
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

impl Pattern {
    pub(super) fn target(&self) -> Target {
        self.deployment.target
    }

    /// `release` is one that the recipe states, and replaces the image's.
    pub(super) fn fill(&self, name: Text, points: &[i64], release: Option<Release>, roles: Vec<Role>) -> Deployment {
        let Deployment { origin, span, target, engine, ref model, ref hardware, ref fields, .. } = self.deployment;
        let (model, hardware, fields) = (model.clone(), hardware.clone(), fields.clone());
        let release = release.unwrap_or(self.deployment.release);
        let mut deployment = Deployment { origin, span, target, engine, release, model, hardware, roles, fields };
        self.labels.fill(&mut deployment.fields, name, points);
        // One layout has a field for variables that the other gives to each role.
        for (role, bare) in deployment.roles.iter_mut().zip(&self.deployment.roles) {
            role.env.extend(bare.env.iter().cloned());
        }
        deployment
    }
}

impl Point<'_> {
    /// `usual` is for a recipe that has no `srt-version`.
    pub(super) fn pattern(&mut self, outline: Outline, usual: Target) -> Result<Arc<Pattern>, Failed> {
        self.shared_pattern(outline, |point| {
            let parts = point.parts(outline.workload, usual)?;
            Ok(point.assemble(parts, outline))
        })
    }

    /// Finds the faults in the settings of a pattern that cannot be made.
    pub(super) fn check_pattern(&mut self, workload: Option<Workload>, usual: Target) {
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

    fn assemble(&mut self, parts: Parts, outline: Outline) -> Pattern {
        let Parts { target, engine, image, gpus_per_node, stated, unset, client_env, .. } = parts;
        let ((model, model_span, model_path), (hardware, hardware_span)) = (parts.model, parts.hardware);
        let span = self.table.plan.recipe.span;
        let workload_span = self.table.steps(Setting::Workload).last().map_or(span, |step| step.assignment.span);
        let release = super::settings::release_of(engine.0, &image);
        let image_text = image.to_text();
        let labels = Labels::left_by(&stated);
        let implied = Implied {
            name_span: outline.name_span,
            engine,
            model_path,
            precision: model.stated.get("precision").cloned().unwrap_or_default(),
            container: image,
            gpu_type: Node::derived(hardware.base.clone(), hardware_span),
            gpus_per_node: Node::derived(gpus_per_node.0, gpus_per_node.1),
            benchmark: outline.workload.map(|workload| match workload {
                Workload::Fixed { isl, osl } => (Benchmark::Fixed { isl, osl }, workload_span),
                Workload::Agentic => (Benchmark::Agentic, workload_span),
            }),
            points_span: outline.points_span,
            client_env,
            serves_directly: outline.serves_directly.then_some(target.schema),
        };
        let roles = RoleKind::ALL.into_iter().filter(|kind| (*kind == RoleKind::Agg) == outline.is_aggregated);
        let mut deployment = Deployment {
            origin: Origin::Source,
            span,
            target,
            engine: Some(engine.0),
            release,
            model: Some(model.into_model(model_span)),
            hardware: Some(hardware.into_hardware(hardware_span)),
            roles: roles.map(|kind| Role::bare(kind, span)).collect(),
            fields: derive::fields(implied, stated, &unset),
        };
        srt::convert(&mut deployment, &mut self.ledger.diagnostics);
        srt::share_sections(&mut deployment);
        Pattern { deployment, labels, image: image_text, has_passed: AtomicBool::new(false) }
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
