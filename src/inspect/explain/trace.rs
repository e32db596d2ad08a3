//! One value at one point: what it is, the assignments behind it, and the names that those read.

use indexmap::IndexSet;

use super::name::{Name, Subject};
use crate::base::source::Span;
use crate::base::value::{Text, Value};
use crate::engine::RoleKind;
use crate::expr::{Datum, Item, ReadOnly, Reference, Setting};
use crate::inspect::View;
use crate::inspect::shape::RoleShape;
use crate::inspect::values::{Stated, gathered};
use crate::language::eval::history::{Record, Verdict};
use crate::language::resolve::{Layer, Plan};
use crate::syntax::ast::DeclarationKind;

#[derive(Default)]
pub(in crate::inspect) struct Trace {
    /// `None` if it is unset, or has an error.
    pub(super) value: Option<Value>,
    pub(super) failed: bool,
    /// How a value comes about that no assignment gives.
    pub(super) derivation: Option<&'static str>,
    /// The engine's flag that a typed setting stands for.
    pub(super) flag: Option<String>,
    /// The last first.
    pub(in crate::inspect) steps: Vec<Step>,
    pub(in crate::inspect) reads: IndexSet<Name>,
}

#[derive(Clone)]
pub(in crate::inspect) struct Step {
    pub(in crate::inspect) span: Span,
    /// Such as "variant mtp of profile h200".
    pub(super) layer: String,
    pub(super) verdict: Verdict,
    pub(super) value: Option<Value>,
    pub(super) unsets: bool,
    /// It won, or a later assignment reads it as `super`.
    pub(in crate::inspect) counts: bool,
    /// The `when` blocks around it, each with the result that it needs.
    pub(in crate::inspect) conditions: Vec<(Span, bool)>,
}

impl Step {
    pub(super) fn won(span: Span, layer: &str, value: Option<Value>) -> Self {
        Self {
            span,
            layer: layer.into(),
            verdict: Verdict::Won,
            value,
            unsets: false,
            counts: true,
            conditions: Vec::new(),
        }
    }
}

/// `None` if the name means nothing here.
pub(in crate::inspect) fn trace(view: &mut View, name: &Name) -> Option<Trace> {
    let subject = name.subject(view)?;
    let mut tracer = Tracer { view, role: name.role.filter(|_| subject.is_per_role()), trace: Trace::default() };
    match (&subject, tracer.view.row.is_source()) {
        (Subject::Capacity, _) => tracer.capacity(),
        (_, false) => tracer.in_yaml(&subject),
        (Subject::Setting(setting, keys), _) => tracer.setting(&subject, *setting, keys),
        (Subject::ReadOnly(name), _) => tracer.read_only(*name),
        (Subject::Constant, _) => tracer.constant(name),
        (Subject::Workers, _) => {
            tracer.trace.value = tracer.stated(&subject).0;
            tracer.derive("the topology counts the workers", &[&["topology"]]);
        }
    }
    if matches!(&subject, Subject::Setting(setting, _) if setting.cap().is_some()) {
        tracer.trace.flag = Some(subject.path(tracer.view)).filter(|path| path.len() > 1).map(|path| path.join("."));
    }
    Some(tracer.trace)
}

pub(super) struct Tracer<'t, 'a> {
    pub(super) view: &'t mut View<'a>,
    pub(super) role: Option<RoleKind>,
    pub(super) trace: Trace,
}

fn to_value(datum: Datum) -> Value {
    Item::computed(datum, Span::default()).into_node().value
}

impl<'a> Tracer<'_, 'a> {
    /// The value in the finished job, and its parts.
    pub(super) fn stated(&self, subject: &Subject) -> (Option<Value>, Vec<Stated>) {
        let (found, depth) = subject.among(&self.view.values, self.role, self.view);
        (gathered(&found, depth), found.into_iter().cloned().collect())
    }

    fn role_shape(&self) -> Option<RoleShape> {
        let job = self.view.job.as_deref()?;
        Some(RoleShape::of(job, job.role(self.role?)?))
    }

    pub(super) fn derive(&mut self, how: &'static str, inputs: &[&[&str]]) {
        self.trace.derivation = Some(how);
        for keys in inputs {
            let is_per_role = Setting::named(keys[0]).is_some_and(Setting::is_per_role) || keys[0] == "workers";
            self.trace.reads.insert(Name::of(self.role.filter(|_| is_per_role), keys));
        }
    }

    fn read(&mut self, reference: &Reference) {
        let Some((plan, point)) = &mut self.view.evaluation else { return };
        let datum = point.read(reference, self.role, plan.recipe.span);
        self.trace.failed = datum.is_err();
        self.trace.value = datum.ok().flatten().map(to_value);
    }

    fn capacity(&mut self) {
        let Some(job) = self.view.job.as_deref() else { return self.trace.failed = true };
        self.trace.value = job.capacity().map(Value::Int);
        self.role = job.running_roles().map(|role| role.kind).find(|kind| *kind != RoleKind::Prefill);
        let how = "the decode or aggregated workers, times the requests that each runs at once";
        self.derive(how, &[&["workers"], &["batch"], &["parallel"]]);
    }

    fn read_only(&mut self, name: ReadOnly) {
        self.read(&Reference::ReadOnly(name));
        match name {
            ReadOnly::Isl | ReadOnly::Osl => self.derive("a fixed workload gives it", &[&["workload"]]),
            ReadOnly::Eval => self.derive("it is true only in a harness script's accuracy job", &[]),
            ReadOnly::Recipe | ReadOnly::Band | ReadOnly::Variant => self.derive("it is the declared name", &[]),
            ReadOnly::Dram => {
                self.role = self.view.job.as_deref().and_then(|job| job.running_roles().next()).map(|role| role.kind);
                let inputs: [&[&str]; 3] = [&["hardware", "dram-mib"], &["inferencex", "dram-utilization"], &["gpus"]];
                self.derive("the first role's share of the node's host memory, in GB", &inputs);
            }
        }
    }

    fn constant(&mut self, name: &Name) {
        let Some((plan, _)) = &self.view.evaluation else { return };
        let Some(constant) = self.view.outline().constant(&name.keys[0], name.read_at, plan) else {
            return;
        };
        self.trace.value = constant.value(plan).map(to_value);
        self.trace.failed = self.trace.value.is_none();
        let layer = if constant.binding.is_some() { "a loop" } else { "a constant" };
        self.trace.steps.push(Step::won(constant.span, layer, self.trace.value.clone()));
        self.read_constants(constant.expression);
    }

    fn setting(&mut self, subject: &Subject, setting: Setting, keys: &[Text]) {
        let Some((plan, point)) = &mut self.view.evaluation else { return };
        let (plan, records) = (*plan, point.history(setting, keys, self.role));
        let listed = records.iter().find(|record| record.verdict == Verdict::Won).and_then(|it| it.datum.clone());
        self.add_records(plan, records);
        match setting {
            // Read as a name, it would be the current point.
            Setting::Conc => self.trace.value = listed.map(to_value),
            _ => self.read(&Reference::Setting { setting, role: None, keys: keys.to_vec() }),
        }
        let (built, parts) = self.stated(subject);
        let is_assigned = self.trace.steps.iter().any(|step| step.verdict == Verdict::Won && !step.unsets);
        match setting {
            Setting::Parallel | Setting::Speculative if keys.is_empty() => self.describe_group(setting),
            Setting::Model | Setting::Hardware => self.fact(setting, keys),
            Setting::Flags | Setting::Env | Setting::Srt => self.add_implied(plan, setting, built, &parts),
            _ if is_assigned => {}
            _ => self.unassigned(setting, built),
        }
    }

    fn unassigned(&mut self, setting: Setting, built: Option<Value>) {
        let job = self.view.job.as_ref();
        let (value, how, inputs): (_, _, &[&[&str]]) = match setting {
            Setting::Nodes => (
                built,
                "the fewest whole nodes that hold the role's workers",
                &[&["topology"], &["gpus"], &["hardware", "gpus-per-node"]],
            ),
            Setting::Gpus => (None, "the GPUs that the worker's parallelism needs", &[&["parallel"]]),
            Setting::EngineVersion => (None, "it is read from the image's tag", &[&["image"]]),
            Setting::Name => (built, "the stem of the YAML file's name", &[&["file"]]),
            Setting::File => (
                job.and_then(|job| Some(self.view.row.file_of(job).file_stem()?.to_string_lossy().as_ref().into())),
                "the names of the recipe, the band, the workload, the concurrency and the variant",
                &[],
            ),
            Setting::SrtVersion => (
                job.map(|job| job.deployment.target.to_string().as_str().into()),
                "`--srt-slurm`, else recipec.toml, else 2",
                &[],
            ),
            _ => return,
        };
        self.trace.value = self.trace.value.take().or(value);
        self.derive(how, inputs);
    }

    /// Raw flags may have replaced a part of the setting, so its value is read back from the final flags.
    pub(super) fn describe_group(&mut self, setting: Setting) {
        let Some(shape) = self.role_shape() else { return };
        let text = if setting == Setting::Parallel { shape.parallel() } else { shape.speculative() };
        self.trace.value = Some(text.as_deref().unwrap_or("none").into());
    }

    /// A field that no recipe assigns comes from the declaration, or else from the catalog.
    fn fact(&mut self, setting: Setting, keys: &[Text]) {
        let (Some(key), Some(job)) = (keys.first(), self.view.job.as_deref()) else { return };
        let stated = match setting {
            Setting::Model => job.model.as_ref().map(|model| &model.stated),
            _ => job.hardware.as_ref().map(|hardware| &hardware.stated),
        };
        match stated.and_then(|map| map.entry(key)) {
            Some(entry) => {
                if let Some((span, layer)) = self.view.outline().fact_at(entry.key_span, self.view.inventory.sources) {
                    let step = Step::won(span, &layer, Some(entry.node.value.clone()));
                    let expression = entry.node.span;
                    self.trace.steps.insert(0, step);
                    self.read_constants(expression);
                }
            }
            None if self.trace.value.is_some() => self.trace.derivation = Some("the catalog gives it"),
            None => {}
        }
    }

    /// Adds the settings that put a value into the job without assigning it, such as `workload` or a pinned length.
    fn add_implied(&mut self, plan: &Plan<'a>, setting: Setting, built: Option<Value>, parts: &[Stated]) {
        let is_map = matches!(built, Some(Value::Map(_)));
        let mut is_implied = false;
        for part in parts {
            if self.trace.steps.iter().any(|step| step.counts && step.span.contains(part.span)) {
                continue;
            }
            let holder = plan.assignments_backwards().find(|(_, assignment)| assignment.span.contains(part.span));
            let value = Some(part.value.clone()).filter(|_| !is_map);
            let step = match (holder, self.view.outline().fact_at(part.span, self.view.inventory.sources)) {
                (Some((layer, it)), _)
                    if it.setting == Setting::Speculative || setting == Setting::Srt && it.setting != Setting::Let =>
                {
                    self.read_assignment(it);
                    Step::won(it.span, &self.layer_label(layer), value)
                }
                (None, Some((span, layer))) if setting == Setting::Srt => Step::won(span, &layer, value),
                _ => continue,
            };
            for earlier in self.trace.steps.iter_mut().filter(|earlier| !is_map && earlier.verdict == Verdict::Won) {
                (earlier.verdict, earlier.counts) = (Verdict::Replaced, false);
            }
            self.trace.steps.insert(0, step);
            is_implied = true;
        }
        // A pinned length also replaces keys that raw flags gave.
        for step in self
            .trace
            .steps
            .iter_mut()
            .filter(|step| is_map && setting == Setting::Flags && step.verdict == Verdict::Won)
        {
            let is_plain = step.value.as_ref().is_some_and(|value| value.as_map().is_none());
            if is_plain && !parts.iter().any(|part| step.span.contains(part.span)) {
                (step.verdict, step.counts) = (Verdict::Replaced, false);
            }
        }
        if let Some(setting) =
            parts.first().and_then(|part| part.setting).filter(|_| self.trace.steps.is_empty() && !is_map)
        {
            self.derive("a setting gives it", &[&setting.split('.').collect::<Vec<_>>()]);
        }
        // A variable holds a number as text.
        let became_text = built
            .as_ref()
            .zip(self.trace.value.as_ref())
            .is_some_and(|(built, stated)| built.as_str() == Some(&stated.to_text()));
        if built.is_some() && (is_implied || is_map || became_text || self.trace.value.is_none()) {
            self.trace.steps.iter_mut().filter(|step| step.counts && step.unsets && !is_map).for_each(|step| {
                (step.value, step.unsets) = (built.clone(), false);
            });
            self.trace.value = built;
        }
    }

    fn add_records(&mut self, plan: &Plan<'a>, records: Vec<Record>) {
        let mut wants_super = false;
        for Record { assignment, verdict, datum, unsets, .. } in records {
            let counts = verdict == Verdict::Won || verdict == Verdict::Replaced && wants_super;
            if counts {
                wants_super = self.read_assignment(assignment);
            }
            if counts || verdict != Verdict::Replaced {
                assignment.scope.conditions.iter().for_each(|(condition, _)| _ = self.read_term(condition));
            }
            let layer = plan
                .layers
                .iter()
                .rfind(|layer| layer.body.assignments.as_ptr_range().contains(&std::ptr::from_ref(assignment)));
            self.trace.steps.push(Step {
                span: assignment.span,
                layer: layer.map(|layer| self.layer_label(layer)).unwrap_or_default(),
                verdict,
                value: datum.map(to_value),
                unsets,
                counts,
                conditions: assignment.scope.conditions.iter().map(|(term, needed)| (term.span, *needed)).collect(),
            });
        }
    }

    fn layer_label(&self, layer: &Layer) -> String {
        let own = |layer: &Layer| format!("{} {}", layer.kind.keyword(), layer.name);
        let is_nested = matches!(layer.kind, DeclarationKind::Band | DeclarationKind::Variant);
        let layers = self.view.evaluation.iter().flat_map(|(plan, _)| &plan.layers);
        let around =
            layers.filter(|it| is_nested && it.body.span != layer.body.span && it.body.span.contains(layer.body.span));
        let mut around: Vec<&Layer> = around.copied().collect();
        around.sort_by_key(|it| std::cmp::Reverse(it.body.span.start));
        // Each turn of a loop has a name of its own, and the line is the same for all.
        around.retain(|it| it.kind != DeclarationKind::Recipe || it.bindings.is_empty());
        [layer].into_iter().chain(around).map(own).collect::<Vec<_>>().join(" of ")
    }
}
