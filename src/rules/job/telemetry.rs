//! Power telemetry and the tachometer are set up as srtctl demands.

use super::{Check, Rule, error_if};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::srt::deployment::{Field, key};
use crate::srt::{Common, Job, Schema};

pub(super) const RULE: Rule = Rule {
    id: RuleId::Telemetry,
    checks: &[Check::Common(check), Check::Job(check_concurrencies)],
    summary: "Power telemetry or a tachometer that srtctl refuses",
    why: "Power telemetry needs a DCGM exporter (in schema 2, the cluster's will do), a sample at least every 3 \
          seconds, a join timeout above four request timeouts and 2 seconds, and no dedicated node for etcd. \
          Schema 1 also needs `sa-bench` with its client on \
          the head node. The tachometer needs `observability.enabled`, and shares neither an exporter nor a folder \
          with telemetry.\n\nRecipes with `provider: dcgm-power` run every day on a fork whose rules differ. For them \
          these are warnings, unless a release is given.",
    bad: example!(power_on_port "    port: 19401", "  default_frequency: 5"),
    good: example!(power_on_port "    port: 19401", "  default_frequency: 1"),
};

const LONGEST_PERIOD_SECONDS: f64 = 3.0;

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    if measures_power(job) {
        let mut report = Report { severity: power_severity(job), found };
        check_collector(job, &mut report);
        if may_have_exporter(job) || job.target.schema == Schema::V1 {
            check_benchmark(job, &mut report);
        }
    }
    if job.get(key::TACHOMETER_ENABLED).boolean().unwrap_or(job.target.schema == Schema::V2) {
        check_tachometer(job, &mut Report { severity: Severity::Error, found });
    }
}

/// Before 1.0.59 the same block runs a metrics scraper, unless its provider says otherwise.
pub(super) fn measures_power(job: &Common) -> bool {
    job.get(key::TELEMETRY_ENABLED).is_true()
        && match job.get(key::TELEMETRY_PROVIDER).text() {
            Some(provider) => provider == "dcgm-power",
            None => job.is_since(59).unwrap_or(!job.get(key::TELEMETRY_SCRAPER_IMAGE).is_set()),
        }
}

struct Report<'a> {
    severity: Severity,
    found: &'a mut Vec<Diagnostic>,
}

impl Report<'_> {
    /// `what` completes a sentence that starts with the field's name.
    fn refuse(&mut self, field: Field, what: &str) {
        let mut finding = RULE.at(self.severity, field.span, format!("{field} {what}"));
        if self.severity == Severity::Warning {
            finding = finding.help("srt-slurm's own releases refuse this, so the recipe runs only on a fork");
        }
        self.found.push(finding);
    }

    fn positive(&mut self, field: Field) {
        if field.number().is_some_and(|number| number <= 0.0) {
            self.refuse(field, "must be above 0");
        }
    }

    fn not_blank(&mut self, field: Field) {
        if field.text() == Some("") {
            self.refuse(field, "must not be empty");
        }
    }

    fn exporter(&mut self, exporter: Field) {
        if !exporter.get(key::BINARY).is_set() {
            self.not_blank(exporter.get(key::IMAGE));
        }
        let port = exporter.get(key::PORT);
        if port.integer().is_some_and(|port| !(1..=65535).contains(&port)) {
            self.refuse(port, "must be from 1 to 65535");
        }
    }

    fn folder(&mut self, field: Field) {
        let Some(path) = field.text() else { return };
        let parts = || path.split('/').filter(|part| !matches!(*part, "" | "."));
        if path.starts_with(['/', '~']) || parts().next().is_none() || parts().any(|part| part == "..") {
            self.refuse(field, "must be a folder below the job's logs");
        }
    }
}

/// In schema 2 the cluster's exporter stands in for one that is left out, but not for a null.
fn may_have_exporter(job: &Common) -> bool {
    let exporter = job.get(key::TELEMETRY_DCGM);
    exporter.is_set() || job.target.schema == Schema::V2 && job.fields.get_at(&exporter.path()).is_none()
}

fn check_collector(job: &Common, report: &mut Report) {
    let exporter = job.get(key::TELEMETRY_DCGM);
    let measures_cpu = job.get(key::TELEMETRY_CPU).is_set() || job.get(key::TELEMETRY_CPU_ENABLED).is_true();
    if !may_have_exporter(job) && !measures_cpu {
        report.refuse(exporter, "is needed to measure power");
    }
    report.exporter(exporter);
    report.folder(job.get(key::TELEMETRY_FOLDER));

    let (period, request) = (job.get(key::TELEMETRY_PERIOD), job.get(key::TELEMETRY_REQUEST_TIMEOUT));
    [period, request, job.get(key::TELEMETRY_STARTUP_TIMEOUT)].into_iter().for_each(|field| report.positive(field));
    let longest = LONGEST_PERIOD_SECONDS * if job.target.schema == Schema::V2 { 1000.0 } else { 1.0 };
    if period.number().is_some_and(|period| period > longest) {
        report.refuse(period, &format!("is the time between samples, and must be at most {longest}"));
    } else if !period.is_set() && job.get(key::TELEMETRY_PROVIDER).is_set() {
        report.refuse(period, &format!("must be stated and at most {longest}: beside `provider` its default is 5"));
    }
    let (join, least) = (job.get(key::TELEMETRY_JOIN_TIMEOUT), 4.0 * request.number().unwrap_or(2.0) + 2.0);
    if join.number().is_some_and(|seconds| seconds <= least) {
        report.refuse(join, &format!("must be above {least}, which is four request timeouts and 2 seconds"));
    }
}

fn check_benchmark(job: &Common, report: &mut Report) {
    let (kind, placement) = (job.get(key::BENCHMARK_TYPE), job.get(key::CLIENT_PLACEMENT));
    match (job.target.schema, job.benchmark_type()) {
        (_, "sa-bench") | (Schema::V2, "custom" | "manual" | "agentic" | "agentx") => {}
        (Schema::V1, _) => report.refuse(kind, "must be `sa-bench` to measure power"),
        (Schema::V2, _) => report.refuse(kind, "must be `sa-bench`, `custom` or `manual` to measure power"),
    }
    if job.target.schema == Schema::V1 && placement.text().is_some_and(|place| place != "head") {
        report.refuse(placement, "must be `head` to measure power");
    }
    if let Some(dedicated) = job.dedicated_discovery() {
        report.refuse(dedicated, "gives etcd and NATS a node of their own, which power telemetry does not allow");
    }
}

/// A launcher writes a fragment's concurrencies, and the `benchmark` rule asks for those of `sa-bench`.
fn check_concurrencies(job: &Job, found: &mut Vec<Diagnostic>) {
    if job.benchmark_type() != "custom" || job.origin.is_for_launcher() || !measures_power(job) {
        return;
    }
    let concurrencies = job.get(job.concurrencies_key());
    if !concurrencies.is_set() {
        let mut report = Report { severity: power_severity(job), found };
        report.refuse(concurrencies, "is needed to measure power, which has a window for each concurrency");
    }
}

/// A `provider` may be meant for a fork, unless the release is known.
fn power_severity(job: &Common) -> Severity {
    error_if(job.target.release.is_some() || !job.get(key::TELEMETRY_PROVIDER).is_set())
}

fn check_tachometer(job: &Common, report: &mut Report) {
    let observability = job.get(key::OBSERVABILITY_ENABLED);
    if job.target.schema == Schema::V1 && !observability.is_true() {
        report.refuse(job.get(key::TACHOMETER_ENABLED), &format!("needs {observability}"));
    }
    report.not_blank(job.get(key::TACHOMETER_BINARY));
    report.positive(job.get(key::TACHOMETER_RATE));
    for field in [key::TACHOMETER_SYNC, key::TACHOMETER_THREADS].map(|key| job.get(key)) {
        if field.integer().is_some_and(|number| number < 0) {
            report.refuse(field, "must not be negative");
        }
    }
    let (folder, dcgm) = (job.get(key::TACHOMETER_FOLDER), job.get(key::TACHOMETER_DCGM));
    report.folder(folder);
    report.exporter(dcgm);
    report.exporter(job.get(key::TACHOMETER_NODE));

    if measures_power(job) {
        if dcgm.is_set() && job.get(key::TELEMETRY_DCGM).is_set() {
            report.refuse(dcgm, "must be left out beside telemetry, whose exporter the tachometer shares");
        }
        let power_folder = job.get(key::TELEMETRY_FOLDER);
        if folder.text().unwrap_or("tachometer") == power_folder.text().unwrap_or("power") {
            let (stated, other) = if folder.is_set() { (folder, power_folder) } else { (power_folder, folder) };
            report.refuse(stated, &format!("must differ from {other}"));
        }
    }
}
