//! Runs the rules on a job. The argument of a check is all that it can read, so some results are kept for other jobs.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use super::written::{self, WrittenRule};
use crate::base::diagnostic::{Diagnostic, RuleId, Shared};
use crate::catalog::EngineKind;
use crate::engine::{Findings, Load, Worker};
use crate::srt::deployment::key;
use crate::srt::{Common, Job, placeholder};

pub(super) enum Check {
    /// Runs once for all the jobs that differ only in their roles, name and concurrencies.
    Common(fn(&Common, &mut Vec<Diagnostic>)),
    /// Runs once for all the jobs that have this worker.
    Worker(fn(&Worker, &mut Findings)),
    Load(fn(&Worker, &Load, &mut Findings)),
    /// Prefill, then decode. Its result is kept with the decode worker.
    Pair(fn(&Worker, &Worker, &mut Findings)),
    Job(fn(&Job, &mut Vec<Diagnostic>)),
    /// With the path of the YAML that holds the job.
    Path(fn(&Job, &Path, &mut Vec<Diagnostic>)),
}

/// Every rule's checks, by what they are run on.
#[derive(Default)]
struct Checks {
    of_common: Listed,
    of_worker: Listed,
    of_load: Listed,
    of_pair: Listed,
    of_job: Listed,
}

type Listed = Vec<(RuleId, &'static Check)>;

static CHECKS: LazyLock<Checks> = LazyLock::new(|| {
    let mut checks = Checks::default();
    for rule in super::all() {
        for check in rule.checks {
            let listed = match check {
                Check::Common(_) => &mut checks.of_common,
                Check::Worker(_) => &mut checks.of_worker,
                Check::Load(_) => &mut checks.of_load,
                Check::Pair(_) => &mut checks.of_pair,
                Check::Job(_) | Check::Path(_) => &mut checks.of_job,
            };
            listed.push((rule.id, check));
        }
    }
    checks
});

/// The rules that compute with the parallel sizes. One wrong size would set off them all, so the first error ends them.
const OF_SIZES: [RuleId; 6] = [
    RuleId::WorldSize,
    RuleId::ParallelShape,
    RuleId::ModelShape,
    RuleId::WeightsFit,
    RuleId::StatesFit,
    RuleId::RequestsFit,
];

/// Runs every rule that looks at one job. `path` is that of the YAML that holds it, and `own` are the project's.
pub(crate) fn check(job: &Job, path: &Path, own: &[Arc<WrittenRule>], found: &mut Vec<Diagnostic>) {
    let first = found.len();
    match &job.template {
        Some(template) => found.extend_from_slice(template.findings(|common| check_common(common))),
        None => found.append(&mut check_common(job)),
    }
    for (_, check) in &CHECKS.of_job {
        match check {
            Check::Job(check) => check(job, found),
            Check::Path(check) => check(job, path, found),
            _ => {}
        }
    }
    if job.engine != Some(EngineKind::Mocker) {
        check_roles(job, found);
        written::check_job_demands(job, found);
    }
    written::check_own(own, job, path, found);
    if (job.origin.is_for_launcher() || job.extras.inferencex.is_some()) && found.len() > first {
        let mut own = found.split_off(first);
        drop_findings_on_placeholders(job, &mut own);
        found.append(&mut own);
    }
}

/// Nothing is known of a value that the launcher fills in.
fn drop_findings_on_placeholders(job: &Job, found: &mut Vec<Diagnostic>) {
    job.for_each_text(&mut |node, text| {
        if placeholder::parts(text).is_some() {
            found.retain(|finding| finding.span != node.span);
        }
    });
}

fn check_common(common: &Common) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (_, check) in &CHECKS.of_common {
        if let Check::Common(check) = check {
            check(common, &mut found);
        }
    }
    found
}

fn check_worker(worker: &Shared<Worker>) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (rule, check) in &CHECKS.of_worker {
        if let Check::Worker(check) = check {
            check(worker, &mut Findings::new(*rule, &mut found));
        }
    }
    written::check_worker_demands(worker, &mut found);
    found
}

fn check_pair(prefill: &Worker, decode: &Worker) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for (rule, check) in &CHECKS.of_pair {
        if let Check::Pair(check) = check {
            check(prefill, decode, &mut Findings::new(*rule, &mut found));
        }
    }
    written::check_pair_demands(prefill, decode, &mut found);
    found
}

fn check_roles(job: &Job, found: &mut Vec<Diagnostic>) {
    let client = job.client();
    let mut checked = SmallVec::<[Shared<Worker>; 2]>::new();
    for role in &job.roles {
        let has_load = role.worker_count() > 0;
        let worker = match job.get_in_role(role.kind, key::ROLE_ENGINE).is_set() {
            true => job.own_worker(role),
            false => job.workers.iter().find(|worker| worker.kind == role.kind).cloned(),
        };
        let Some(worker) = worker else { continue };
        if !(has_load || job.leaves_workers_to_row(role)) {
            continue;
        }
        let (load, mut own) = (job.load(role, &client), worker.findings(check_worker).to_vec());
        for (rule, check) in &CHECKS.of_load {
            if let (Check::Load(check), true) = (check, has_load) {
                check(&worker, &load, &mut Findings::new(*rule, &mut own));
            }
        }
        drop_consequences_of_wrong_sizes(&worker, &mut own);
        found.append(&mut own);
        checked.push(worker);
    }
    if let [prefill, decode, ..] = &checked[..]
        && !prefill.generates()
        && prefill.engine.kind() == decode.engine.kind()
    {
        found.append(&mut decode.findings_with(prefill, check_pair));
    }
}

fn drop_consequences_of_wrong_sizes(worker: &Worker, found: &mut Vec<Diagnostic>) {
    if found.is_empty() {
        return;
    }
    let mut has_failed = !worker.has_readable_sizes();
    for rule in OF_SIZES {
        if has_failed {
            found.retain(|finding| finding.rule != rule);
        }
        has_failed |= found.iter().any(|finding| finding.rule == rule && finding.is_error());
    }
}
