//! Builds a folder's draft in memory, and drafts again until every job comes back as it was.

use std::path::Path;

use foldhash::HashMap;

use super::compare::compare;
use super::describe::refusal;
use super::folder;
use super::original::Original;
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Sources;
use crate::emit::{self, Outputs};
use crate::language::matrix::Family;
use crate::project::{Edited, InputFile, InputKind, Inputs, NoFiles, Overlay, Project, YamlFile};
use crate::srt::{self, Deployment, FileKind, Job, ReadOptions, Schema};
use crate::syntax;

const DRAFT: &str = "draft.recipe";

pub(super) struct Proof<'a> {
    pub(super) source: String,
    pub(super) jobs: Vec<folder::Job<'a>>,
    pub(super) warnings: Vec<Diagnostic>,
}

/// The source for all of a folder's files that source can stand for, and the refusals of the others.
pub(super) fn folder<'a>(
    originals: &'a [Original],
    taken: &[String],
    schema: Schema,
) -> (Option<Proof<'a>>, Vec<Diagnostic>) {
    let (mut kept, mut refusals): (Vec<&Original>, _) = (originals.iter().collect(), Vec::new());
    while !kept.is_empty() {
        let together = match source(&kept, taken, schema) {
            Ok(proof) => return (Some(proof), refusals),
            Err(together) => together,
        };
        // One job can spoil the draft of all, so each suspect is tried alone.
        let is_blamed = |original: &Original| together.iter().any(|refusal| refusal.span.file == original.file.id);
        let before = kept.len();
        kept.retain(|original| {
            let alone = is_blamed(original).then(|| source(&[original], taken, schema).err()).flatten();
            alone.map(|mut alone| refusals.append(&mut alone)).is_none()
        });
        if kept.len() == before {
            let last = kept.remove(kept.iter().rposition(|original| is_blamed(original)).unwrap_or(0));
            let own = together.iter().find(|refusal| refusal.span.file == last.file.id);
            refusals.push(own.cloned().unwrap_or_else(|| failure(&last.jobs[0].deployment, None)));
        }
    }
    (None, refusals)
}

/// Each round allows a rule for a job or makes a job plain, so the rounds end.
fn source<'a>(originals: &[&'a Original<'a>], taken: &[String], schema: Schema) -> Result<Proof<'a>, Vec<Diagnostic>> {
    let mut jobs = folder::jobs(originals, taken);
    loop {
        let build = Build::of(folder::draft(&jobs, schema)?, schema);
        let (mut refusals, mut warnings, mut has_changed) = (Vec::new(), Vec::new(), false);
        for job in &mut jobs {
            let is_swept = job.original.kind == FileKind::Sweep;
            match build.judge(job, is_swept) {
                Verdict::Same(mut repairs) => warnings.append(&mut repairs),
                Verdict::Allow(mut rules) => {
                    job.allowed.append(&mut rules);
                    has_changed = true;
                }
                Verdict::Differs(refusal) if job.is_plain => refusals.push(refusal),
                Verdict::Differs(_) => {
                    (job.is_plain, job.allowed) = (true, Vec::new());
                    has_changed = true;
                }
            }
        }
        if has_changed {
            continue;
        }
        if refusals.is_empty() && (build.families.len() != jobs.len() || !build.errors.is_empty()) {
            refusals.push(failure(&jobs[0].variant.deployment, build.errors.first()));
        }
        return if refusals.is_empty() { Ok(Proof { source: build.source, jobs, warnings }) } else { Err(refusals) };
    }
}

enum Verdict {
    Same(Vec<Diagnostic>),
    Allow(Vec<&'static str>),
    Differs(Diagnostic),
}

struct Build {
    /// Formatted.
    source: String,
    /// By the name of the file that each family gives: its job as srtctl would read it from the written YAML, and its
    /// errors.
    families: HashMap<String, (Option<Job>, Vec<Diagnostic>)>,
    /// Those of every job, and those that belong to none.
    errors: Vec<Diagnostic>,
}

impl Build {
    fn of(draft: String, schema: Schema) -> Self {
        let mut sources = Sources::default();
        let file = sources.add_text(DRAFT, draft);
        // The compiler will report whatever stops the formatter.
        let source = syntax::format(sources.file(file)).unwrap_or_else(|_| sources.file(file).text.clone());
        let overlay = Overlay::from([(DRAFT.into(), source.clone().into())]);

        let mut inputs =
            Inputs { files: vec![InputFile::named(Path::new(DRAFT), InputKind::Source)], ..Inputs::default() };
        inputs.config.target = super::version(schema).parse().ok();
        inputs.config.outputs = Outputs { srt_slurm: None, launch: None, inferencex: None };
        let project = Project::read(inputs, &Edited::new(&overlay, &NoFiles), &sources);
        let (report, families) = project.check_with(&read_back);
        Self { source, families: families.into_iter().collect(), errors: report.errors().cloned().collect() }
    }

    fn judge(&self, job: &folder::Job, is_swept: bool) -> Verdict {
        let original = &job.variant.deployment;
        let built = self.families.get(&job.file).or_else(|| self.families.get(folder::split_extension(&job.file).0));
        let Some((deployment, errors)) = built else {
            return Verdict::Differs(failure(original, self.errors.first()));
        };

        let may_allow = |error: &Diagnostic| error.rule.can_be_silenced() && !job.allowed.contains(&error.rule.name());
        let Some(deployment) = deployment.as_ref().filter(|_| errors.iter().all(may_allow)) else {
            let cause = errors.iter().find(|error| !may_allow(error)).or(errors.first()).or(self.errors.first());
            return Verdict::Differs(failure(original, cause));
        };
        match compare(original, deployment, is_swept) {
            // The compiler's reason says more, unless it speaks of source that the user has never seen.
            Err(difference) => {
                match errors.iter().find(|error| error.rule == RuleId::UnsupportedField && !error.is_about_source) {
                    Some(cause) => Verdict::Differs(
                        refusal(difference.span, &cause.message).help("change or remove it in the YAML"),
                    ),
                    None => Verdict::Differs(difference),
                }
            }
            Ok(repairs) if errors.is_empty() => Verdict::Same(repairs),
            Ok(_) => {
                let mut rules: Vec<&str> = errors.iter().map(|error| error.rule.name()).collect();
                rules.sort_unstable();
                rules.dedup();
                Verdict::Allow(rules)
            }
        }
    }
}

fn read_back(family: &Family) -> (String, (Option<Job>, Vec<Diagnostic>)) {
    let job = family.jobs().next().filter(|_| family.jobs().count() == 1);
    let name = job.map_or_else(|| family.name(), |job| job.file.display().to_string());
    let written = job.and_then(|job| {
        let (text, _) = emit::recipe_yaml(job.deployment.clone(), "");
        let mut sources = Sources::default();
        let file = sources.add_text(&job.file, text);
        let input = InputFile::named(&job.file, InputKind::Yaml);
        YamlFile::read(sources.file(file), &input, ReadOptions::default()).recipe?.variants.pop()
    });
    (name, (written, family.diagnostics.iter().filter(|found| found.is_error()).cloned().collect()))
}

/// The draft is never written, so its error is told at the YAML.
pub(super) fn failure(original: &Deployment, error: Option<&Diagnostic>) -> Diagnostic {
    let cause = match error.map(|error| (error, &error.path)) {
        // An error of evaluation speaks of an expression, which the user has never seen.
        Some((error, Some(path))) if matches!(error.rule, RuleId::Type | RuleId::Limit) => {
            format!("{}, for `{path}`", error.message)
        }
        Some((error, _)) => error.message.clone(),
        None => "its source builds other files than the original".into(),
    };
    let path = error.and_then(|error| error.path.as_deref()).unwrap_or_default();
    // Source and YAML agree on the last key, if not on the way to it.
    let mut span = None;
    srt::document(original.clone()).walk(&[], &mut |keys, entry| {
        let is_whole = path.strip_prefix("srt.").is_some_and(|path| path == keys.join("."));
        if is_whole || span.is_none() && path.rsplit('.').next() == Some(&entry.key) {
            span = Some(entry.key_span);
        }
    });
    refusal(span.unwrap_or(original.span), &cause).help("change it in the YAML")
}
