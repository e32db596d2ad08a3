//! What fits into the workers, for the settings and flags that decide it.

use indexmap::{IndexMap, IndexSet};

use crate::base::source::printable;
use crate::catalog::EngineKind;
use crate::engine::memory::{Fit, gib, rounded};
use crate::engine::{self, Cap, RoleKind};
use crate::lsp::analysis;
use crate::lsp::diagnostics::some_of;
use crate::lsp::plans::Plans;
use crate::lsp::workspace::{Document, Language, Workspace};
use crate::srt::Job;

const MOST_ROWS: usize = 12;
const MOST_PLACES_IN_A_ROW: usize = 4;

/// Whether a key is `parallel`, the request cap or the memory fraction.
pub(super) fn is_about_memory(key: &str) -> bool {
    let is_flag = |kind: EngineKind| {
        let flags = [Cap::Batch, Cap::Memory].into_iter().filter_map(|cap| engine::of(kind).cap_flag(cap)?.last());
        flags.into_iter().any(|flag| engine::dashed(flag) == engine::dashed(key))
    };
    ["memory", "batch", "parallel"].contains(&key) || EngineKind::ALL.into_iter().any(is_flag)
}

/// The estimates of the jobs around `offset`, in one role or in all.
pub(super) fn table(
    workspace: &Workspace,
    document: &Document,
    offset: usize,
    role: Option<RoleKind>,
) -> Option<String> {
    let mut places = IndexMap::<Fit, IndexSet<String>>::new();
    let mut add = |name: String, job: &Job| {
        for kind in job.used_roles().map(|it| it.kind).filter(|kind| role.is_none_or(|role| role == *kind)) {
            if let Some(fit) =
                job.worker(kind).map(|it| Fit::of(it, job.lengths())).filter(|it| it.weights_bytes.is_some())
            {
                places.entry(fit).or_default().insert(printable(format!("{name} {}", kind.name()).trim()));
            }
        }
    };
    match document.language {
        Language::Source => {
            let plans = Plans::using(document, offset, workspace, workspace)?;
            let innermost = plans.layers_at(offset).next_back().map(|layer| layer.body.span);
            plans.visit(innermost, |spot| {
                let workload = spot.band.workload.map(|workload| format!(" {workload}")).unwrap_or_default();
                spot.job().inspect(|job| add(spot.band_name() + &workload, job));
            });
        }
        Language::Yaml => {
            let (jobs, _) = analysis::yaml_jobs(&document.path, workspace)?;
            jobs.iter().for_each(|job| add(if jobs.len() > 1 { job.selector().into() } else { String::new() }, job));
        }
    }
    if let [only] = places.keys().collect::<Vec<_>>()[..] {
        return Some(format!("Estimated memory: {}", only.describe()?));
    }
    let mut lines = vec![
        "| Estimated weights, GiB | KV cache, GiB | Tokens | Requests that fit | In |".to_owned(),
        "|--:|--:|--:|--:|---|".to_owned(),
    ];
    for (fit, places) in places.iter().take(MOST_ROWS) {
        let requests = fit.requests.map(|requests| requests.to_string());
        let figures = [fit.weights_bytes.map(gib), fit.kv_bytes.map(gib), fit.kv_tokens.map(rounded), requests];
        let places = some_of(&places.iter().cloned().collect::<Vec<_>>(), MOST_PLACES_IN_A_ROW).replace('|', "\\|");
        lines.push(format!("| {} | {places} |", figures.map(|it| it.unwrap_or_else(|| "?".into())).join(" | ")));
    }
    lines.extend((places.len() > MOST_ROWS).then(|| format!("| | | | | {} more |", places.len() - MOST_ROWS)));
    (!places.is_empty()).then(|| lines.join("\n"))
}
