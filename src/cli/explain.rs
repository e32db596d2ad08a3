//! `recipec explain`.

use std::path::Path;

use super::scope::{Format, Scope, split_selector};
use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{Sources, is_source_or_yaml};
use crate::base::suggest;
use crate::disk::Disk;
use crate::expr::Setting;
use crate::inspect::{Refusal, explain};
use crate::project::{Inputs, Project, Search, Wanted};
use crate::rules;

/// Say where a value comes from, or what a rule finds
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec explain decode.batch recipes/ --recipe bs64-2p3d --variant mtp
  recipec explain flags.tp-size recipes/         Every value that it takes, and from which line
  recipec explain memory job.yaml                The memory fraction, and what fits, term by term
  recipec explain image --key 'dsr1-*'           In the jobs of some master keys
  recipec explain world-size                     A rule's page
  recipec explain                                Every rule")]
pub(super) struct Args {
    /// A value, such as memory, decode.batch, flags.tp-size, env.NAME or srt.dynamo.version, or a rule
    #[arg(value_name = "NAME")]
    name: Option<String>,
    #[command(flatten)]
    scope: Scope,
    /// List what the engines demand of their flags, with the releases in which each demand was seen
    #[arg(long, conflicts_with = "name")]
    demands: bool,
    /// How to print the explanation
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
}

pub(super) fn run(Args { name, mut scope, demands, format }: Args) -> Outcome {
    let as_json = format == Format::Json;
    if demands {
        return terminal::print(&explain::demand_list(as_json)).map(|()| Status::Success);
    }
    let is_bare = scope.paths.is_empty() && scope.selection().is_empty();
    let name = match name {
        None if is_bare => {
            return terminal::print(&explain::rule_list(site().as_ref(), as_json)).map(|()| Status::Success);
        }
        None => return Err(no_name()),
        Some(first) => name_among_paths(first, &mut scope)?,
    };
    let page = explain::rule_page(&name, as_json).or_else(|| explain::demand_page(&name, as_json));
    if let Some(page) = page.as_ref().filter(|_| is_bare) {
        return terminal::print(page).map(|()| Status::Success);
    }
    // A project's rule is most often looked up while it has findings, which would stop the explanation of a value.
    if !name.contains('.') && Setting::named(&name).is_none() {
        let sources = || Project::open(&scope.paths, Search::of(Wanted::Source, None), &Disk).ok();
        let own = |project: Option<Project>| explain::own_rule_page(&name, &project?, as_json);
        if let Some(page) = own(site().filter(|_| is_bare)).or_else(|| own(sources())) {
            return terminal::print(&page).map(|()| Status::Success);
        }
    }
    let (mut repeats_name, mut suggests) = (false, false);
    let outcome = scope.run(|inventory, selection, _| match explain::explain(inventory, selection, &name) {
        Ok(explanation) => Ok(if as_json { explanation.json() } else { explanation.human() }),
        Err(refusal @ Refusal::Call(_)) => page.ok_or(refusal),
        Err(refusal @ Refusal::Name { has_suggestion, .. }) => {
            (repeats_name, suggests) = (true, has_suggestion);
            page.ok_or(refusal)
        }
        Err(refusal) => Err(refusal),
    });
    match (outcome, suggest::nearest(&name, rules::all().map(|rule| rule.id.name())).filter(|_| is_bare)) {
        (Err(Failure::Message(_)), Some(rule)) if !suggests => {
            Err(Failure::Message(format!("there is no rule or value `{name}`; did you mean `{rule}`?")))
        }
        (Err(Failure::Message(message)), None) if is_bare && !repeats_name => {
            Err(Failure::Message(format!("there is no rule `{name}`, and {message}")))
        }
        (outcome, _) => outcome,
    }
}

/// The project around the current folder, with no file but its site's.
fn site() -> Option<Project> {
    Some(Project::read(Inputs::around(Path::new("."), &Disk).ok()?, &Disk, &Sources::default()))
}

/// The paths may also come first, as they do for the other commands.
fn name_among_paths(first: String, scope: &mut Scope) -> Result<String, Failure> {
    let is_path = |path: &Path| path.exists() || split_selector(path).is_some() || is_source_or_yaml(path);
    let is_surely_path = first.contains('/') && Path::new(&first).exists() || is_source_or_yaml(Path::new(&first));
    match scope.paths.iter().position(|path| !is_path(path)).filter(|_| is_path(Path::new(&first))) {
        Some(at) => Ok(std::mem::replace(&mut scope.paths[at], first.into()).to_string_lossy().into_owned()),
        None if is_surely_path => Err(no_name()),
        None => Ok(first),
    }
}

fn no_name() -> Failure {
    Failure::Message("name the value to explain, as in `recipec explain decode.batch recipes/`".into())
}
