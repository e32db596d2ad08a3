//! A job's name and path say what it runs.

mod claim;

use std::path::Path;

use self::claim::{Claim, PRECISION_TOPIC, TOPICS};
use super::{Check, JobFinding, Rule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::suggest;
use crate::catalog::EngineKind;
use crate::engine;
use crate::expr::PRECISIONS;
use crate::srt::deployment::key;
use crate::srt::{Common, Job};

pub(super) const RULE: Rule = Rule {
    id: RuleId::LabelMismatch,
    checks: &[Check::Path(check), Check::Common(check_image), Check::Common(check_precision)],
    summary: "A name, path or recorded image that disagrees with what the job runs",
    why: "Results are filed under these labels, and a copied recipe often keeps the old ones. The job's name, its \
          file's name and its folders are read for workers (`1p3d`, `ctx1_gen3`; either may count nodes), lengths \
          (`8k1k`), a GPU, a precision, an engine, `agg` or `disagg`, `mtp` or `stp`, `conc64`, `bs64` or `batch64` \
          (within a factor of two of the request cap, or a concurrency), and on TensorRT-LLM `mtp3`, `dep8` and \
          `tep8`. Of a path, the nearest part that speaks counts. `identity.container.image` is compared with the \
          container, unless that is an alias, and an official image with the engine. The precision is compared with \
          the checkpoint's name, and with the known ones for a slip. This is always a warning.",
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
            if at < 2 && label.is_some_and(|label| !label.starts_with(claim.word)) && claim.may_name_kernels(job) {
                continue;
            }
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
    if !reported[PRECISION_TOPIC] {
        found.extend(checkpoint_of_other_precision(job));
    }
}

fn check_image(job: &Common, found: &mut Vec<Diagnostic>) {
    found.extend(recorded_image(job));
    found.extend(image_of_other_engine(job));
}

fn checkpoint_of_other_precision(job: &Job) -> Option<Diagnostic> {
    let path = job.model_path()?;
    let name = path.as_str()?.trim_end_matches('/').rsplit('/').next()?;
    let mut wrong = None;
    for claim in claim::read(name).filter(|claim| claim.topic() == PRECISION_TOPIC) {
        wrong = Some((claim.word, claim.contradiction(job)?));
    }
    let (word, (truth, spans)) = wrong?;
    let finding = RULE.id.warning(*spans.first()?, format!("the checkpoint's name says `{word}`, but {truth}"));
    Some(
        finding
            .related(path.span, "the checkpoint")
            .help("correct whichever is wrong: results are filed under the label"),
    )
}

fn check_precision(job: &Common, found: &mut Vec<Diagnostic>) {
    let field = job.get(key::PRECISION);
    let Some(name) = field.text().map(str::to_ascii_lowercase) else { return };
    // A format of another width, such as `fp6`, is no slip.
    let letters = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_format = ["fp", "bf", "tf", "nf", "int", "mxfp", "nvfp", "mxint"].contains(&letters)
        && ["2", "3", "4", "5", "6", "8", "16", "32"].contains(&&name[letters.len()..]);
    if let (false, Some(nearest)) = (is_format, suggest::nearest_within(&name, PRECISIONS, 1)) {
        found.push(RULE.id.warning(field.span, format!("`{name}` is no known precision")).suggest(Some(nearest)));
    }
}

fn image_of_other_engine(job: &Common) -> Option<Diagnostic> {
    let (container, real) = (job.get(key::CONTAINER), job.engine.filter(|kind| *kind != EngineKind::Mocker)?);
    let held = engine::engine_of_image(container.text()?).filter(|held| *held != real)?;
    let message = format!("this image holds {}, but the engine is {}", held.name(), real.name());
    let kind = job.get(key::ENGINE_TYPE);
    let finding = RULE.id.warning(container.span, message).with_field(kind, "the engine");
    Some(finding.help(format!("use an image of {}, or set {kind} to `{}`", real.name(), held.name())))
}

fn recorded_image(job: &Common) -> Option<Diagnostic> {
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
