//! Slurm takes the job's time limit, and its options for sbatch and srun.

use super::{Check, Rule, other_options};
use crate::base::diagnostic::{Diagnostic, RuleId, Severity};
use crate::base::value::Entry;
use crate::srt::Common;
use crate::srt::deployment::key;

pub(super) const RULE: Rule = Rule {
    id: RuleId::SlurmOption,
    checks: &[Check::Common(check)],
    summary: "A time limit, or an option of sbatch or srun, that Slurm refuses",
    why: "srtctl passes these on as they are. sbatch refuses the job, and srun ends it once it has its nodes. An option \
          that is a slip away from a real one is an error, and so is a count, a size or a time in a form that Slurm \
          does not read. Any other unknown option is a warning, since a site's plugin may add it.\n\nIt is a warning \
          too that the time limit is at most half of the stated wait for the workers, or is a few minutes written as \
          if it were hours: `04:00` is four minutes.",
    bad: example!(one_worker, "slurm: {time_limit: 4h}"),
    good: example!(one_worker, "slurm: {time_limit: \"04:00:00\"}"),
};

const COUNTS: [&str; 7] =
    ["cpus-per-task", "cpus-per-gpu", "mincpus", "ntasks", "ntasks-per-node", "segment", "threads-per-core"];
const SIZES: [&str; 4] = ["mem", "mem-per-cpu", "mem-per-gpu", "tmp"];
const TIME_FORMS: &str = "write \"HH:MM:SS\", \"DAYS-HH:MM:SS\" or a number of minutes, in quotes";

fn check(job: &Common, found: &mut Vec<Diagnostic>) {
    for (program, options) in [("sbatch", key::SBATCH_DIRECTIVES), ("srun", key::SRUN_OPTIONS)] {
        for entry in job.get(options).map().into_iter().flatten() {
            found.extend(other_options::unknown(&RULE, program, entry, Severity::Error).or_else(|| wrong_value(entry)));
        }
    }
    found.extend(time_limit(job));
}

fn wrong_value(entry: &Entry) -> Option<Diagnostic> {
    let (name, text) = (entry.key.as_str(), entry.node.as_str().filter(|text| !text.contains(['$', '{']))?);
    let value = text.trim_matches(['"', '\'']);
    let help = match value.trim_start_matches(|c: char| c.is_ascii_digit()) {
        rest if COUNTS.contains(&name) && (!rest.is_empty() || value.is_empty()) => "write a whole number",
        rest if SIZES.contains(&name) && (rest.len() == value.len() || !is_size_unit(rest)) => {
            "write a whole number of megabytes, or one with K, M, G or T after it"
        }
        _ if matches!(name, "time" | "time-min") && seconds(value).is_none() => TIME_FORMS,
        _ => return None,
    };
    Some(RULE.error_at(entry.node.span, format!("Slurm does not read `{text}` as a value of `{name}`")).help(help))
}

fn is_size_unit(unit: &str) -> bool {
    matches!(unit.to_ascii_uppercase().as_bytes(), [] | [b'K' | b'M' | b'G' | b'T'] | [b'K' | b'M' | b'G' | b'T', b'B'])
}

fn time_limit(job: &Common) -> Option<Diagnostic> {
    let field = job.get(key::TIME_LIMIT);
    let text = field.text().filter(|text| !text.is_empty() && !text.contains(['$', '{']))?;
    let Some(limit) = seconds(text) else {
        return Some(RULE.error_at(field.span, format!("Slurm does not read `{text}` as a time")).help(TIME_FORMS));
    };
    if text.matches(':').count() == 1 && !text.contains('-') && (1..15 * 60).contains(&limit) {
        let finding = RULE.at(Severity::Warning, field.span, format!("Slurm reads `{text}` as minutes and seconds"));
        return Some(finding.help(format!("write \"{text}:00\" for hours and minutes")));
    }
    let (attempts, pause) = (job.get(key::HEALTH_ATTEMPTS), job.get(key::HEALTH_INTERVAL));
    let wait = attempts.integer()?.saturating_mul(pause.integer().unwrap_or(10));
    (limit > 0 && limit.saturating_mul(2) <= wait).then(|| {
        let message =
            format!("the job ends after {} min, but waits up to {} min for its workers", limit / 60, wait / 60);
        let finding = RULE.at(Severity::Warning, field.span, message).related(attempts.span, "the tries of that wait");
        finding.help("allow the time that the workers need to start, and then that of the benchmark")
    })
}

/// The seconds of a time in one of Slurm's forms, or 0 for no limit.
fn seconds(text: &str) -> Option<i64> {
    if ["-1", "infinite", "unlimited"].iter().any(|endless| text.eq_ignore_ascii_case(endless)) {
        return Some(0);
    }
    let number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u32>().ok())?;
    let (days, rest) = text.split_once('-').map_or((None, text), |(days, rest)| (Some(days), rest));
    let parts: Vec<i64> = rest.split(':').map(|part| number(part).map(i64::from)).collect::<Option<_>>()?;
    let units: &[i64] = match (days, parts.len()) {
        (_, 4..) => return None,
        (None, 1 | 2) => &[60, 1],
        _ => &[3600, 60, 1],
    };
    let of_days = i64::from(days.map_or(Some(0), number)?) * 86_400;
    Some(of_days + parts.iter().zip(units).map(|(part, unit)| part * unit).sum::<i64>())
}
