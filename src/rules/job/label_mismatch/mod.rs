//! A job's name and path say what it runs.

mod claim;

use std::path::Path;

use self::claim::{Claim, TOPICS};
use super::{Check, JobFinding, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::catalog::EngineKind;
use crate::engine;
use crate::srt::deployment::key;
use crate::srt::{Deployment, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::LabelMismatch,
    checks: &[Check::Path(check)],
    summary: "A name, path or recorded image that disagrees with what the job runs",
    why: "Results are filed under these labels, and a copied recipe often keeps the old ones. The job's name, its \
          file's name and its folders are read for workers (`1p3d`, `ctx1_gen3`; either may count nodes), lengths \
          (`8k1k`), a GPU, a precision, an engine, `agg` or `disagg`, `mtp` or `stp`, `conc64`, `bs64` or `batch64` \
          (within a factor of two of the request cap, or a concurrency), and on TensorRT-LLM `mtp3`, `dep8` and \
          `tep8`. Of a path, the nearest part that speaks counts. `identity.container.image` is compared with the \
          container, unless that is an alias, and an official image with the engine. This is always a warning.",
    bad: &[("8k1k/job.yaml", EXAMPLE_1K)],
    good: &[("8k1k/job.yaml", EXAMPLE_8K)],
};

const EXAMPLE_1K: &str =
    example!(one_worker, "benchmark: {type: sa-bench, isl: 1024, osl: 1024, concurrencies: [4]}")[0].1;
const EXAMPLE_8K: &str =
    example!(one_worker, "benchmark: {type: sa-bench, isl: 8192, osl: 1024, concurrencies: [4]}")[0].1;

/// Folders further up than this say where a checkout lies, not what it holds.
const FOLDERS_READ: usize = 7;

/// Compares a job with its name, and with the path of the YAML that holds it.
fn check(job: &Job, path: &Path, found: &mut Vec<Diagnostic>) {
    let name = job.name();
    let folders = path.parent().into_iter().flat_map(|folder| folder.iter().rev()).filter_map(|part| part.to_str());
    let folders = folders.take_while(|folder| !folder.ends_with("recipes")).take(FOLDERS_READ);
    let stem = path.file_stem().and_then(|stem| stem.to_str());

    let mut reported = [false; TOPICS];
    let mut settled_by_path = [false; TOPICS];
    // A name that is also the file's is read once, and speaks for the path as well.
    let name_text = name.and_then(|name| name.as_str());
    let is_file_name = name_text == stem;
    let labels = [(name_text, "the name"), (stem.filter(|_| !is_file_name), "the file name")].into_iter();
    for (at, (label, speaker)) in labels.chain(folders.map(|folder| (Some(folder), "the folder"))).enumerate() {
        // One true claim settles its topic, since `fp4-kv-fp8` or `stp-base-mtp` make several.
        let mut verdicts: [Option<Result<(), Claim>>; TOPICS] = [None; TOPICS];
        for claim in claim::read(label.unwrap_or_default()) {
            let topic = claim.topic();
            if !settled_by_path[topic] && !reported[topic] && !matches!(verdicts[topic], Some(Ok(()))) {
                verdicts[topic] = Some(if claim.contradiction(job).is_some() { Err(claim) } else { Ok(()) });
            }
        }
        for (topic, verdict) in verdicts.into_iter().enumerate() {
            settled_by_path[topic] |= (at > 0 || is_file_name) && verdict.is_some();
            let Some(Err(claim)) = verdict else { continue };
            let Some((truth, spans)) = claim.contradiction(job) else { continue };
            reported[topic] = true;
            let span = name.filter(|_| at == 0).map(|name| name.span).or(spans.first().copied()).unwrap_or(job.span);
            let finding = RULE.id.warning(span, format!("{speaker} says `{}`, but {truth}", claim.word));
            let finding = spans.into_iter().fold(finding, |finding, span| finding.related(span, "what the job runs"));
            found.push(
                finding
                    .subject(topic.to_string())
                    .help("correct whichever is wrong: results are filed under the label"),
            );
        }
    }
    found.extend(recorded_image(job));
    found.extend(image_of_other_engine(job));
}

fn image_of_other_engine(job: &Deployment) -> Option<Diagnostic> {
    let (container, real) = (job.get(key::CONTAINER), job.engine.filter(|kind| *kind != EngineKind::Mocker)?);
    let held = engine::engine_of_image(container.text()?).filter(|held| *held != real)?;
    let message = format!("this image holds {}, but the engine is {}", held.name(), real.name());
    let kind = job.get(key::ENGINE_TYPE);
    let finding = RULE.id.warning(container.span, message).with_field(kind, "the engine");
    Some(finding.help(format!("use an image of {}, or set {kind} to `{}`", real.name(), held.name())))
}

fn recorded_image(job: &Deployment) -> Option<Diagnostic> {
    let (recorded, container) = (job.get(key::IDENTITY_IMAGE), job.get(key::CONTAINER));
    let (said, real) = (image_name(recorded.text()?)?, image_name(container.text()?)?);
    let message = || format!("{recorded} records `{said}`, but the job runs `{real}`");
    (said != real).then(|| RULE.id.warning(recorded.span, message()).related(container.span, "the container"))
}

/// A registry reference in one spelling and without its digest. An alias or a file has no such name.
fn image_name(text: &str) -> Option<String> {
    let name = text.split('@').next()?.trim_start_matches("docker://").replace('#', "/");
    (name.contains(':') && !name.starts_with(['/', '.', '$'])).then(|| name.trim_start_matches("docker.io/").to_owned())
}
