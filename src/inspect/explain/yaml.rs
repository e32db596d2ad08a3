//! A value of a YAML job, which has lines but no assignments.

use super::name::{Name, Subject};
use super::trace::{Step, Tracer};
use crate::base::source::Span;
use crate::base::value::Node;
use crate::expr::Setting;
use crate::inspect::inventory::Kind;
use crate::inspect::shape::{RoleShape, Shape};
use crate::inspect::values::{self, Stated};
use crate::language::eval::history::Verdict;

impl Tracer<'_, '_> {
    /// In YAML a value has one line, and in an override file also the line of the `base` that it replaced.
    pub(super) fn in_yaml(&mut self, subject: &Subject) {
        let (row, sources) = (self.view.row, self.view.inventory.sources);
        let (job, base) = match &row.kind {
            Kind::Yaml { variant, base, .. } => (Some(*variant), *base),
            Kind::Key(own) => (own.job_at(self.view.conc), own.base),
            Kind::Source(_) => return,
        };
        let of_tree = |part: &Stated| row.of_key()?.layer_of(part.span);
        let line = |part: &Stated| match part.key_span.file == part.span.file && part.key_span.start <= part.span.start
        {
            // The launcher copied this value, so only its line tells which field it was.
            _ if part.key_span == part.span && of_tree(part).is_some() => {
                let file = sources.file(part.span.file);
                Span::new(file.id, file.line_range(file.line(part.span.start as usize)))
            }
            true if !sources.text(part.key_span.to(part.span)).contains('\n') => part.key_span.to(part.span),
            _ => part.span,
        };
        let of_base = base.map(|base| values::of(base, &Default::default())).unwrap_or_default();
        let (value, parts) = self.stated(subject);
        let (inherited, _) = subject.among(&of_base, self.role, self.view);
        let mut steps = Vec::new();
        for part in &parts {
            let is_inherited = inherited.iter().any(|old| old.span == part.span);
            let layer = if let Some(layer) = of_tree(part) {
                layer
            } else if is_inherited {
                "base"
            } else if base.is_some() {
                job.map_or("", |job| job.key())
            } else {
                ""
            };
            steps.push(Step::won(line(part), layer, Some(part.value.clone())));
        }
        // A fragment's `base` has defaults in the place of what its row gives.
        let is_replaced = |old: &&&Stated| {
            parts.iter().all(|part| part.span != old.span) && (row.of_key().is_none() || old.span != old.key_span)
        };
        for old in inherited.iter().filter(is_replaced) {
            let step = Step::won(line(old), "base", Some(old.value.clone()));
            steps.push(Step { verdict: Verdict::Replaced, counts: false, ..step });
        }
        steps.dedup_by_key(|step| step.span);
        (self.trace.value, self.trace.steps) = (value, steps);
        if let Subject::Setting(Setting::Workload, _) = subject {
            self.trace.value = row.workload.map(|workload| workload.to_string().as_str().into());
            self.derive("it is the benchmark's two lengths", &[&["isl"], &["osl"]]);
        }
        let Some(job) = job else { return };
        match subject {
            Subject::Setting(setting @ (Setting::Parallel | Setting::Speculative), keys) => {
                let Some((role, worker)) = self.role.and_then(|role| job.role(role).zip(job.worker(role))) else {
                    return;
                };
                let is_parallel = *setting == Setting::Parallel;
                let slots =
                    if is_parallel { worker.engine.parallel_slots() } else { worker.engine.speculative_slots() };
                let stated = slots.iter().filter(|path| worker.flags.at(path).is_some());
                self.trace.reads.extend(stated.map(|path| Name::of(self.role, &[&["flags"], *path].concat())));
                self.trace.derivation = Some("it is read from the flags");
                match keys.first() {
                    None => self.describe_group(*setting),
                    Some(key) => {
                        let shape = RoleShape::of(job, role).to_json();
                        let part = shape[setting.name()].get(key.replace('-', "_")).filter(|part| !part.is_null());
                        self.trace.value = part.map(|part| Node::from_serde(part, job.span).value);
                    }
                }
            }
            Subject::Setting(Setting::Topology, _) => {
                self.trace.value = Some(Shape::of(job, Default::default(), Vec::new()).topology().as_str().into());
                self.trace.derivation = Some("it counts the workers");
                self.trace.reads.extend(job.running_roles().map(|role| Name::of(Some(role.kind), &["workers"])));
            }
            _ => {}
        }
    }
}
