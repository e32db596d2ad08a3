//! Inlay hints: the GPUs, nodes, request capacity and room in memory of each band, variant and recipe.

use std::collections::BTreeMap;

use gen_lsp_types::{InlayHint, InlayHintParams, Label, Tooltip};
use indexmap::IndexSet;

use super::analysis;
use super::plans::Plans;
use super::workspace::{Document, Language, Workspace};
use super::{Answer, markdown};
use crate::base::source::printable;
use crate::engine::RoleKind;
use crate::lsp::position::EditorPositions;
use crate::srt::Job;
use crate::syntax::ast::DeclarationKind;

/// A profile's variant may be used by hundreds of recipes.
const MOST_TOOLTIP_LINES: usize = 24;

pub(super) fn hints(workspace: &Workspace, params: InlayHintParams) -> Answer<Vec<InlayHint>> {
    let Some(document) = workspace.document(&params.text_document.uri) else { return Ok(Vec::new()) };
    let file = document.file();
    let mut sizes = Sizes::default();
    match document.language {
        Language::Source => sizes.add_source(document, workspace),
        Language::Yaml => sizes.add_yaml(document, workspace),
    }
    let visible = file.offset_of(params.range.start)..=file.offset_of(params.range.end);
    let hints = sizes.0.into_iter().filter(|(offset, _)| visible.contains(offset)).map(|(offset, jobs)| {
        let lines = jobs.iter().take(MOST_TOOLTIP_LINES).map(|(name, size)| format!("- {name}: {}", summary(&[*size])));
        let tooltip = (jobs.len() > 1).then(|| Tooltip::MarkupContent(markdown(lines.collect::<Vec<_>>().join("\n"))));
        let label = Label::String(summary(&jobs.iter().map(|(_, size)| *size).collect::<Vec<_>>()));
        InlayHint::new(file.editor_position(offset), label, None, None, tooltip, Some(true), None, None)
    });
    Ok(hints.collect())
}

/// The name and size of each job, by the offset of its hint.
#[derive(Default)]
struct Sizes(BTreeMap<usize, IndexSet<(String, Size)>>);

impl Sizes {
    /// A variant's jobs count for the variant and for the bands declared in it, and not for those that it inherits.
    fn add_source(&mut self, document: &Document, workspace: &Workspace) {
        let Some(plans) = Plans::of(document, workspace) else { return };
        plans.visit(None, |spot| {
            let (plan, Some(job)) = (&spot.band.plan, spot.job()) else { return };
            let own = &plan.layers[if plan.variant.is_some() { plan.variant_start } else { 0 }..];
            let headings =
                own.iter().filter(|layer| matches!(layer.kind, DeclarationKind::Band | DeclarationKind::Variant));
            let alone = (plan.band.is_none() && plan.variant.is_none()).then_some(&plan.recipe);
            let name =
                spot.band_name() + &spot.band.workload.map(|workload| format!(" {workload}")).unwrap_or_default();
            for heading in headings.chain(alone).filter(|layer| layer.span.file == plans.file) {
                self.add(heading.span.range().end, &name, &job);
            }
        });
    }

    /// The hint ends the line of an override's key, or else the first line.
    fn add_yaml(&mut self, document: &Document, workspace: &Workspace) {
        let Some((jobs, yaml)) = analysis::yaml_jobs(&document.path, workspace) else { return };
        let file = document.file();
        for job in &jobs {
            let key = yaml.root.as_map().and_then(|root| root.entry(job.key()));
            let line = file.line_range(file.line(key.map_or(job.deployment.span, |key| key.key_span).range().start));
            let name = if job.id.row.is_some() { job.id.label() } else { job.selector().to_owned() };
            self.add(line.start + file.text[line].trim_end().len(), &name, job);
        }
    }

    fn add(&mut self, offset: usize, name: &str, job: &Job) {
        if let Some(size) = Size::of(job) {
            self.0.entry(offset).or_default().insert((printable(name), size));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Size {
    gpus: i64,
    nodes: i64,
    /// `None` if the engine's default applies, which depends on memory.
    capacity: Option<i64>,
    /// An estimate of the requests that the KV cache holds.
    fit: Option<i64>,
}

impl Size {
    fn of(job: &Job) -> Option<Self> {
        job.running_roles().find(|role| role.kind != RoleKind::Prefill)?;
        Some(Self {
            gpus: job.worker_gpus(),
            nodes: job.allocation()?.nodes,
            capacity: job.capacity(),
            fit: job.requests_that_fit(),
        })
    }
}

/// Such as `4-8 GPUs, 1 node, capacity 512, about 110 fit`.
fn summary(sizes: &[Size]) -> String {
    let spread = |numbers: Vec<i64>| match (numbers.iter().min(), numbers.iter().max()) {
        (Some(least), Some(most)) if least != most => format!("{least}-{most}"),
        (only, _) => only.map(i64::to_string).unwrap_or_default(),
    };
    let counted = |noun: &str, count: fn(&Size) -> i64| {
        let numbers = spread(sizes.iter().map(count).collect());
        format!("{numbers} {noun}{}", if numbers == "1" { "" } else { "s" })
    };
    let capacity = sizes.iter().map(|size| size.capacity).collect::<Option<_>>();
    let capacity = capacity.map(|all| format!(", capacity {}", spread(all))).unwrap_or_default();
    let fit = sizes.iter().map(|size| size.fit).collect::<Option<_>>();
    let fit = fit.map(|all| format!(", about {} fit", spread(all))).unwrap_or_default();
    format!("{}, {}{capacity}{fit}", counted("GPU", |size| size.gpus), counted("node", |size| size.nodes))
}
