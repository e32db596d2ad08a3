//! A value of a YAML job, which has lines but no assignments.

use super::name::{Name, Subject};
use super::trace::{Step, Tracer};
use crate::base::value::Node;
use crate::expr::Setting;
use crate::inspect::inventory::Kind;
use crate::inspect::shape::{RoleShape, Shape};
use crate::inspect::values::{self, Stated};
use crate::language::eval::history::Verdict;

impl Tracer<'_, '_> {
    /// In YAML a value has one line, and in an override file also the line of the `base` that it replaced.
    pub(super) fn in_yaml(&mut self, subject: &Subject) {
        let Kind::Yaml { variant, base, .. } = &self.view.row.kind else { return };
        let job = *variant;
        let line = |part: &Stated| match part.key_span.file == part.span.file && part.key_span.start <= part.span.start
        {
            true if !self.view.inventory.sources.text(part.key_span.to(part.span)).contains('\n') => {
                part.key_span.to(part.span)
            }
            _ => part.span,
        };
        let of_base = base.map(|base| values::of(base, &Default::default())).unwrap_or_default();
        let (value, parts) = self.stated(subject);
        let (inherited, _) = subject.among(&of_base, self.role, self.view);
        let mut steps = Vec::new();
        for part in &parts {
            let is_inherited = inherited.iter().any(|old| old.span == part.span);
            let layer = if is_inherited {
                "base"
            } else if base.is_some() {
                variant.key()
            } else {
                ""
            };
            steps.push(Step::won(line(part), layer, Some(part.value.clone())));
        }
        for old in inherited.iter().filter(|old| parts.iter().all(|part| part.span != old.span)) {
            let step = Step::won(line(old), "base", Some(old.value.clone()));
            steps.push(Step { verdict: Verdict::Replaced, counts: false, ..step });
        }
        steps.dedup_by_key(|step| step.span);
        (self.trace.value, self.trace.steps) = (value, steps);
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
            Subject::Setting(Setting::Workload, _) => {
                self.trace.value = self.view.row.workload.map(|workload| workload.to_string().as_str().into());
                self.derive("it is the benchmark's two lengths", &[&["isl"], &["osl"]]);
            }
            _ => {}
        }
    }
}
