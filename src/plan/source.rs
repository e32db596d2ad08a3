//! A plan as source: a recipe for each trial, or the one recipe that is written.

use std::fmt::Write;

use super::bands::{Band, Capped};
use super::subject::Subject;
use super::trial::Trial;
use crate::base::value::Value;
use crate::engine::{self, RoleKind, first_day};
use crate::import::slug;
use crate::srt::Workload;
use crate::syntax::spell;

pub(super) fn trials(subject: &Subject, trials: &[Trial]) -> String {
    let mut text = format!("{}profile planned {{\n{}}}\n", declaration(subject), settings(subject));
    for (number, trial) in trials.iter().enumerate() {
        let (topology, roles): (_, &[RoleKind]) = match trial.role {
            RoleKind::Agg => ("agg", &[RoleKind::Agg]),
            _ => ("1p1d", &[RoleKind::Prefill, RoleKind::Decode]),
        };
        let _ = writeln!(text, "recipe trial-{number} : planned {{\n  topology = {topology}; conc = 1");
        let _ =
            writeln!(text, "  parallel = {}; memory = {}; batch = {}", trial.candidate, trial.fraction, trial.batch);
        text.extend(trial.mtp.then(|| format!("  {}\n", speculation(subject))));
        for role in roles {
            let _ = writeln!(text, "  {} {{\n{}  }}", role.name(), flags(subject, *role));
        }
        text += "}\n";
    }
    text
}

pub(super) fn recipe(subject: &Subject, bands: &[Band]) -> String {
    let engine = subject.serving.engine;
    let mut text = String::from(
        "# A first recipe from `recipec plan`. Its bands go by an estimate of memory, and not by speed.\n",
    );
    if bands.iter().any(|band| band.plain.requests.is_none()) {
        text += "# The size of this KV cache is not estimated, so the caps are only cautious guesses.\n";
    }
    let name = slug(&format!("{}-{}-{}", subject.model_name, subject.hardware_name, engine.name()));
    let _ = write!(text, "\n{}recipe {} {{\n{}", declaration(subject), spell::name(&name), settings(subject));
    let _ = write!(text, "  topology = agg\n{}", flags(subject, RoleKind::Agg));
    for Band { name, first, plain, .. } in bands {
        let Trial { candidate, fraction, batch, .. } = plain.trial;
        let _ = write!(text, "\n{}  band {name} {{ conc = {}; ", room(subject, plain, 2), range(*first, plain.last));
        let _ = writeln!(text, "parallel = {candidate}; memory = {fraction}; batch = {batch} }}");
    }
    if bands.iter().any(|band| band.mtp.is_some()) {
        let _ = writeln!(text, "\n  variant mtp {{\n    {}", speculation(subject));
        bands.iter().for_each(|band| text += &twin_band(subject, band));
        text += "  }\n";
    }
    text + "}\n"
}

/// What MTP changes in a band, if anything.
fn twin_band(subject: &Subject, Band { name, first, plain, mtp }: &Band) -> String {
    let Some(mtp) = mtp else { return format!("    unset band {name}\n") };
    let mut changes = Vec::new();
    changes.extend((mtp.last != plain.last).then(|| format!("conc = {}", range(*first, mtp.last))));
    changes.extend((mtp.trial.fraction != plain.trial.fraction).then(|| format!("memory = {}", mtp.trial.fraction)));
    changes.extend((mtp.trial.batch != plain.trial.batch).then(|| format!("batch = {}", mtp.trial.batch)));
    match changes.is_empty() {
        true => String::new(),
        false => format!("{}    band {name} {{ {} }}\n", room(subject, mtp, 4), changes.join("; ")),
    }
}

fn room(subject: &Subject, capped: &Capped, indent: usize) -> String {
    let comment =
        |requests| format!("{:indent$}# Requests of {} tokens that fit: about {requests}.\n", "", subject.length);
    capped.requests.map(comment).unwrap_or_default()
}

fn range(first: i64, last: i64) -> String {
    if first < last { format!("{first}..{last}") } else { last.to_string() }
}

fn declaration(subject: &Subject) -> String {
    subject.declaration.as_ref().map(|text| format!("{text}\n\n")).unwrap_or_default()
}

fn settings(subject: &Subject) -> String {
    let workload = match subject.workload {
        Workload::Fixed { isl, osl } if isl % 1024 == 0 && osl % 1024 == 0 => format!("{}k{}k", isl / 1024, osl / 1024),
        Workload::Fixed { isl, osl } => format!("fixed({isl}, {osl})"),
        Workload::Agentic => "agentic".into(),
    };
    let settings = [
        ("model", subject.model_name.clone()),
        ("hardware", subject.hardware_name.clone()),
        ("engine", subject.serving.engine.name().into()),
        ("image", spell::string(&subject.image)),
        ("workload", workload),
        ("context", subject.context.to_string()),
    ];
    settings.map(|(name, value)| format!("  {name} = {value}\n")).concat()
}

fn flags(subject: &Subject, role: RoleKind) -> String {
    let line = |(path, value): (engine::FlagPath, Value)| format!("  flags.{} = {}\n", path.join("."), value.to_json());
    first_day::flags(subject.serving, role).into_iter().map(line).collect()
}

fn speculation(subject: &Subject) -> String {
    format!("speculative = mtp({})", engine::of(subject.serving.engine).usual_draft_tokens())
}
