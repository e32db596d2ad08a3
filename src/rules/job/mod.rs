//! What srtctl, Slurm and the hardware demand of a job, apart from its engine's flags.

/// A small recipe for a rule's page: a name and a model, then the lines given.
macro_rules! example {
    ($($line:literal),+ $(,)?) => {
        &[("job.yaml", concat!(
            "name: demo\nmodel: {path: my-model, container: my-image, precision: fp8}\n",
            $($line, "\n"),+
        ))]
    };
    (one_worker $(, $line:literal)* $(,)?) => {
        example!("resources: {gpu_type: b200, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1}" $(, $line)*)
    };
    (power_on_port $port:literal $(, $line:literal)*) => {
        example!(
            one_worker,
            "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4]}",
            "telemetry:",
            "  enabled: true",
            "  dcgm_exporter:",
            "    container_image: dcgm-exporter",
            $port
            $(, $line)*
        )
    };
    (schema_2 $(, $line:literal)* $(,)?) => {
        example!("schema: 2", "resources: {gpu_type: b200, gpus_per_node: 1}" $(, $line)*)
    };
}

mod benchmark;
mod concurrencies;
mod dp_layout;
mod dynamo_source;
mod env_placeholder;
mod fact_unit;
mod frontend;
mod hardware_fact;
mod image_build;
mod label_mismatch;
mod literal_variable;
mod malformed_name;
mod mooncake_store;
mod mount;
mod near_miss;
mod node_allocation;
pub(super) mod other_options;
mod placement;
mod profiling;
mod reserved_port;
mod role_engine;
mod services;
mod slurm_option;
mod telemetry;
mod template;
mod topology;

use super::{Check, Rule};
use crate::base::diagnostic::{Diagnostic, Severity};
use crate::base::source::{Edit, Span};
use crate::base::suggest;
use crate::base::value::Node;
use crate::engine::Origin;
use crate::srt::Common;
use crate::srt::deployment::Field;

pub(super) const RULES: &[&Rule] = &[
    &benchmark::RULE,
    &concurrencies::RULE,
    &dp_layout::RULE,
    &dynamo_source::RULE,
    &env_placeholder::RULE,
    &fact_unit::RULE,
    &frontend::RULE,
    &hardware_fact::RULE,
    &label_mismatch::RULE,
    &literal_variable::RULE,
    &malformed_name::RULE,
    &mooncake_store::RULE,
    &mount::RULE,
    &near_miss::RULE,
    &node_allocation::RULE,
    &placement::RULE,
    &profiling::RULE,
    &reserved_port::RULE,
    &role_engine::RULE,
    &services::RULE,
    &slurm_option::RULE,
    &telemetry::RULE,
    &topology::RULE,
];

/// An error if the job is sure to fail, and else a warning.
fn error_if(certain: bool) -> Severity {
    if certain { Severity::Error } else { Severity::Warning }
}

impl Rule {
    /// Findings about absent fields share the span of their section, so the message is what tells them apart.
    /// Its numbers do not, since one shared line gives other numbers in each job that it reaches.
    fn at(&self, severity: Severity, span: Span, message: impl Into<String>) -> Diagnostic {
        let message = message.into();
        self.id.finding(severity, span, &message).subject(message.replace(|it: char| it.is_ascii_digit(), ""))
    }

    fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.at(Severity::Error, span, message)
    }

    /// A finding if a field holds text that is none of the `known` names.
    fn unknown_name<'a>(
        &self,
        severity: Severity,
        field: Field,
        known: impl IntoIterator<Item = &'a str> + Clone,
    ) -> Option<Diagnostic> {
        let name = field.text().filter(|name| known.clone().into_iter().all(|known| known != *name))?;
        let all: Vec<&str> = known.into_iter().collect();
        let finding = self.at(severity, field.span, format!("srtctl knows no `{name}` for {field}"));
        let nearest =
            suggest::nearest(name, all.iter().copied()).or_else(|| all.iter().copied().find(|it| name.starts_with(it)));
        Some(finding.help(format!("write one of {}", all.join(", "))).suggest(nearest))
    }
}

trait JobFinding {
    /// Points at a field as well, if the recipe states it.
    fn with_field(self, field: Field, message: impl Into<String>) -> Self;

    /// Offers to write other text for a value that YAML spells out itself.
    fn with_new_text(self, job: &Common, node: &Node, text: String) -> Self;
}

impl JobFinding for Diagnostic {
    fn with_field(self, field: Field, message: impl Into<String>) -> Self {
        if field.is_set() { self.related(field.span, message) } else { self }
    }

    fn with_new_text(self, job: &Common, node: &Node, text: String) -> Self {
        if job.origin == Origin::Source || node.indirect {
            return self;
        }
        self.fix(format!("write `{text}`"), vec![Edit { span: node.span, text }])
    }
}
