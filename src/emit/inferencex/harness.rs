//! The scripts that a 1.x launcher runs for single-node rows. All keys with one script name share that script.

mod arm;

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use super::Writer;
use super::key::{self, KeyJobs, Member};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::printable;
use crate::base::value::Text;
use crate::emit::dispatch::{self, Choice};
use crate::emit::shell::Speller;
use crate::emit::{self};
use crate::inferencex::layout::{self, ScriptName};
use crate::inferencex::master::Scenario;
use crate::language::matrix::{Launch, Segment};
use crate::srt::Extras;

/// The variables that tell apart keys which share a script, with the entry's field for each.
const KEY_VARIABLES: [(&str, &str); 3] = [("FRAMEWORK", "framework"), ("IMAGE", "image"), ("RUNNER_TYPE", "runner")];

/// The jobs that one script runs, each with its key.
type Served<'a> = Vec<(&'a KeyJobs<'a>, Member<'a>)>;

pub(super) fn write(keys: &[KeyJobs], writer: &mut Writer) {
    let mut scripts: IndexMap<(Scenario, String), Served> = IndexMap::new();
    for key in keys.iter().filter(|key| !key.multinode) {
        for &member in &key.members {
            let first_finding = writer.diagnostics.len();
            arm::check_client(member, &mut writer.diagnostics);
            writer.drop_allowed(first_finding, [member].into_iter());
            scripts
                .entry((
                    member.scenario(),
                    file_name(key, member.scenario(), &member.job.extras, member.speculation_label()),
                ))
                .or_default()
                .push((key, member));
        }
    }
    for ((scenario, name), served) in scripts {
        let first = served[0].1;
        let span = first.setting("script").map_or(first.family.recipe.span, |stated| stated.span);
        if name.contains('/') {
            let fault = RuleId::OutputPath
                .error(span, format!("the script `{name}` would not be in {}", layout::script_folder(scenario)));
            writer.diagnostics.push(fault.help("give a file name without a folder"));
        } else if let Some(path) = writer.place(layout::script_folder(scenario), Path::new(&name), span) {
            let speller = Speller::default();
            let choices = choices(&served, &name, &speller);
            let first_finding = writer.diagnostics.len();
            check_points(&served, &choices, &name, &mut writer.diagnostics);
            writer.drop_allowed(first_finding, served.iter().map(|(_, member)| *member));
            let text = text(&served, choices.into_iter().map(|(_, choice)| choice).collect(), scenario, &speller);
            writer.add(first.family, path, text, span, None);
        }
    }
}

/// The name that the runner's launchers try first.
fn file_name(key: &KeyJobs, scenario: Scenario, extras: &Extras, speculation_label: &str) -> String {
    let path = extras.setting("script").map(|stated| stated.to_text().to_string()).unwrap_or_else(|| {
        let name = ScriptName {
            scenario,
            model_prefix: key.text("model-prefix"),
            precision: key.text("precision"),
            framework: key.text("framework"),
            speculates: speculation_label == "mtp",
        };
        name.paths(layout::fleet(key.text("runner"))).swap_remove(0)
    });
    let name = path.strip_prefix(&format!("{}/", layout::script_folder(scenario))).unwrap_or(&path);
    format!("{}.sh", name.trim_end_matches(".sh"))
}

/// Each segment of each band that is this script's, with a job of that band.
fn choices<'a>(served: &Served<'a>, name: &str, speller: &Speller) -> Vec<(Member<'a>, Choice)> {
    let varies = |(_, field): &(&str, &str)| served.iter().any(|(key, _)| key.text(field) != served[0].0.text(field));
    let key_variables: Vec<_> = KEY_VARIABLES.into_iter().filter(varies).collect();
    let mut choices = Vec::new();
    for jobs in served
        .chunk_by(|(key, one), (other_key, other)| std::ptr::eq(one.band, other.band) && key.name == other_key.name)
    {
        let (key, first) = jobs[0];
        let choice = |segment: &Segment| {
            let (extras, speculates) = match &segment.launch {
                Launch::Serve(script) if script.extras.inferencex.is_some() => (&script.extras, script.speculates),
                Launch::Refuse(_) => (&first.job.extras, first.job.speculates()),
                _ => return None,
            };
            let label = key::speculation_label(extras, speculates);
            let stated_key = |extras: &Extras| extras.setting("key").map(|name| name.to_text());
            if file_name(key, first.scenario(), extras, label) != name
                || stated_key(extras) != stated_key(&first.job.extras)
            {
                return None;
            }
            let arm = match &segment.launch {
                Launch::Serve(script) => Ok(arm::of(script, first.scenario(), speller)),
                Launch::Refuse(reason) => Err(reason.clone()),
                Launch::Submit(_) => return None,
            };
            let mut choice = Choice::new(first.band, segment, arm);
            for (_, value) in choice.row.iter_mut().filter(|(name, _)| *name == "SPEC_DECODING") {
                *value = label.into();
            }
            choice.row.extend(key_variables.iter().map(|(name, field)| (*name, Text::from(key.text(field)))));
            Some(choice)
        };
        let of = |segments: &[Segment]| segments.iter().filter_map(choice).collect();
        choices.extend(
            with_accuracy(of(&first.band.segments), of(&first.band.accuracy_segments)).map(|choice| (first, choice)),
        );
    }
    choices
}

/// One choice serves both kinds of job where they differ only in flags and variables. Otherwise `EVAL_ONLY` chooses.
fn with_accuracy(throughput: Vec<Choice>, mut accuracy: Vec<Choice>) -> impl Iterator<Item = Choice> {
    let only_if = |eval_only: &str, mut choice: Choice| {
        choice.row.push(("EVAL_ONLY", eval_only.into()));
        choice
    };
    let mut choices = Vec::new();
    for choice in throughput {
        let twin = accuracy.iter().position(|twin| twin.range == choice.range && twin.row == choice.row);
        let merged = twin.and_then(|at| match (&choice.arm, &accuracy[at].arm) {
            (Ok(one), Ok(other)) => Some((at, Ok(arm::merge(one, other)?))),
            (Err(reason), Err(_)) => Some((at, Err(reason.clone()))),
            _ => None,
        });
        choices.push(match merged {
            Some((at, arm)) => Choice { arm, ..accuracy.remove(at) },
            None => only_if("false", choice),
        });
    }
    choices.into_iter().chain(accuracy.into_iter().map(move |choice| only_if("true", choice)))
}

/// CI sets no `BAND`, so a listed point must leave one choice by the variables of its row alone.
fn check_points(served: &Served, choices: &[(Member, Choice)], script: &str, diagnostics: &mut Vec<Diagnostic>) {
    let is_told_by_ci = |(name, _): &&(&str, Text)| !matches!(*name, "BAND" | "EVAL_ONLY");
    for (_, member) in served {
        for conc in &member.job.points {
            let takes = |(_, choice): &&(Member, Choice)| {
                choice.arm.is_ok() && choice.range.is_none_or(|(from, to)| (from..=to).contains(conc))
            };
            let (own, others): (Vec<_>, Vec<_>) =
                choices.iter().filter(takes).partition(|(owner, _)| std::ptr::eq(owner.band, member.band));
            let is_alike = |other: &Choice| {
                own.iter()
                    .any(|(_, own)| own.row.iter().filter(is_told_by_ci).eq(other.row.iter().filter(is_told_by_ci)))
            };
            if let Some((other, _)) = others.into_iter().find(|(_, other)| is_alike(other)) {
                let message = format!("at concurrency {conc} the script {script} cannot tell this band from another");
                let fault = RuleId::AmbiguousPoint.error(member.span().max(other.span()), message);
                let help =
                    "InferenceX gives both the same variables: keep their ranges of `conc` apart, or their layouts";
                diagnostics.push(fault.related(member.span().min(other.span()), "the other is here").help(help));
                break;
            }
        }
    }
}

#[derive(Serialize)]
struct View {
    header: String,
    keys: Vec<String>,
    lint: String,
    dispatch: String,
    is_agentic: bool,
    engine: &'static str,
    /// The names of the variables, arrays and functions that some arm defines.
    has: Vec<&'static str>,
}

fn text(served: &Served, mut choices: Vec<Choice>, scenario: Scenario, speller: &Speller) -> String {
    let has = arm::complete(&mut choices);
    let dispatch = dispatch::render(&choices, speller);
    let mut keys: Vec<String> = served.iter().map(|(key, _)| printable(&key.name)).collect();
    keys.dedup();
    let first = served[0].1;
    let view = View {
        header: emit::header(first.family.source),
        keys,
        lint: speller.lint_directive(),
        dispatch,
        is_agentic: scenario == Scenario::Agentic,
        engine: first.engine.name(),
        has,
    };
    dispatch::fill("harness", &view)
}
