//! The twin of a YAML file: the same text, with the speculation edited in.

use super::patch::Patch;
use super::{Baseline, Request, SUFFIX, Twin, flag_value, layers, refusal, speculating_role};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{SourceFile, Span};
use crate::base::value::{Map, Node, Text, Value};
use crate::project::YamlFile;
use crate::rules;
use crate::srt::deployment::key;
use crate::srt::{self, Deployment, Job, ReadOptions, RecipeFile, RolePart};

/// A value for a path in one job's YAML.
pub(super) type Assignment = (Vec<Text>, Value);

/// `of_row` is a complete job that a row makes of the file, which tells what a fragment leaves out.
pub(super) fn twin(
    file: &SourceFile,
    yaml: &YamlFile,
    options: ReadOptions,
    request: &Request,
    of_row: Option<&Job>,
) -> Result<Twin, Diagnostic> {
    let start = Span::new(file.id, 0..0);
    if file.is_generated() {
        return Err(refusal(start, "`build` wrote this file").help("give the `.recipe` file that it names"));
    }
    let document = yaml.document.as_ref().map_err(Diagnostic::clone)?;
    let recipe = yaml.recipe.as_ref().ok_or_else(|| rules::not_a_recipe::finding(file.id))?;
    if recipe.jobs().is_empty() {
        return Err(yaml
            .faults
            .iter()
            .find(|fault| fault.is_error())
            .cloned()
            .unwrap_or_else(|| refusal(start, "the file has no jobs")));
    }
    let in_job = |variant: &Job, mut refusal: Diagnostic| {
        refusal.jobs.extend((recipe.jobs().len() > 1).then(|| variant.selector().to_owned()));
        refusal
    };
    refuse_mixed(recipe.jobs())?;
    let (mut baselines, mut jobs) = (Vec::new(), Vec::new());
    let mut variants = recipe.jobs().to_vec();
    if let Some(of_row) = of_row {
        for variant in &mut variants {
            (variant.deployment.release, variant.deployment.model) = (of_row.release, of_row.model.clone());
        }
    }
    for variant in &variants {
        let baseline = Baseline::new(variant, request).map_err(|it| in_job(variant, it))?;
        let assignments = assignments(&baseline, request).map_err(|it| in_job(variant, it))?;
        jobs.push(layers::JobEdit {
            layer: variant.key(),
            before: srt::document(variant.deployment.clone()),
            assignments,
        });
        baselines.push(baseline);
    }

    let mut patch = Patch::new(file, document.clone());
    let name = recipe.jobs()[0].get(recipe.jobs()[0].name_key()).path();
    layers::rename(&mut patch, recipe.kind, &name, SUFFIX)?;
    layers::assign(&mut patch, recipe.kind, &jobs)?;
    let twins = srt::read(patch.document(), options, &mut Vec::new());
    let twins = verify(twins, recipe, jobs, &name).map_err(|what| {
        refusal(start, format!("the twin cannot be written in this file's layout: {what} would not come out as meant"))
            .help("an anchor or an override shares that value: spell it out in the baseline")
    })?;

    let mut notes = Vec::new();
    for (baseline, twin) in baselines.iter().zip(&twins) {
        let named = |note| if twins.len() > 1 { format!("{}: {note}", twin.selector()) } else { note };
        notes.extend(baseline.notes(twin, request).into_iter().map(named));
    }
    let (text, changes) = patch.finish();
    Ok(Twin { text, changes, notes })
}

/// The twin of such a file would repeat the jobs that speculate already, under new names.
fn refuse_mixed(variants: &[Job]) -> Result<(), Diagnostic> {
    let mut speculating = variants.iter().filter_map(|variant| Some((variant, speculating_role(variant)?)));
    let Some((first, (_, span))) = speculating.next() else { return Ok(()) };
    let count = 1 + speculating.count();
    if count == variants.len() {
        return Ok(());
    }
    let message = format!("the file already speculates in {count} of its {} jobs", variants.len());
    let help =
        "move the other variants to a file of their own, or `recipec import` it and give `mtp` the `.recipe` file";
    let mut refusal = refusal(span, message).help(help);
    refusal.jobs.push(first.selector().to_owned());
    Err(refusal)
}

fn assignments(baseline: &Baseline, request: &Request) -> Result<Vec<Assignment>, Diagnostic> {
    let Baseline { job, engine, .. } = baseline;
    let mut assignments = Vec::new();
    for role in job.used_roles() {
        let [flags_path, env_path] = [RolePart::Flags, RolePart::Env].map(|part| srt::role_path(job, role.kind, part));
        let below =
            |path: &[&str], rest: &[Text]| path.iter().copied().map(Text::from).chain(rest.iter().cloned()).collect();
        let settings = baseline.settings(role.kind)?;

        for (name, value) in settings.env {
            if job.shared_env().and_then(|env| env.get(name)).is_none_or(|node| node.value != value) {
                assignments.push((below(&env_path, &[name.into()]), value));
            }
        }
        for adjustment in baseline.adjustments(role, request)? {
            if flag_value(*engine, role, &adjustment.flag).is_none_or(|old| old != adjustment.value) {
                assignments.push((below(&flags_path, &adjustment.flag), adjustment.value));
            }
        }
        let mut flags = Map::default();
        settings.flags.into_iter().for_each(|(path, value)| flags.set_at(path, Node::new(value, job.span)));
        for entry in flags {
            // A key that is there already, as null or false, is written over in its own spelling.
            let slot = engine.slot(&entry.key).name;
            let key =
                role.flags.iter().map(|it| &it.key).find(|key| engine.slot(key).name == slot).unwrap_or(&entry.key);
            let is_json = engine.takes_command_line() && entry.node.as_map().is_some();
            let value = if is_json { Value::Str(entry.node.to_text()) } else { entry.node.value };
            assignments.push((below(&flags_path, std::slice::from_ref(key)), value));
        }
    }
    if baseline.lacks_chat_template() {
        assignments.push((job.get(key::USE_CHAT_TEMPLATE).path().into_iter().map(Text::from).collect(), true.into()));
    }
    Ok(assignments)
}

/// Gives the twin's jobs if each is its baseline with exactly the assignments, and else names what differs.
fn verify(
    twins: Option<RecipeFile>,
    recipe: &RecipeFile,
    jobs: Vec<layers::JobEdit>,
    name: &[&str],
) -> Result<Vec<Job>, String> {
    let twins = twins
        .map(|it| if it.variants.is_empty() { Vec::from_iter(it.base) } else { it.variants })
        .filter(|it| it.len() == recipe.jobs().len())
        .ok_or("the list of jobs")?;
    let unnamed = |mut document: Map| {
        document.remove_at(name);
        document
    };
    let read = |twin: &Deployment| unnamed(srt::document(twin.clone()));
    for (twin, job) in twins.iter().zip(jobs) {
        let mut meant = unnamed(job.before);
        job.assignments.into_iter().for_each(|(path, value)| meant.set_at(&path, Node::new(value, Span::default())));
        if let Some(path) = first_difference(&meant, &read(&twin.deployment)) {
            return Err(format!("`{path}`"));
        }
    }
    Ok(twins)
}

fn first_difference(a: &Map, b: &Map) -> Option<String> {
    a.iter().chain(b).find_map(|entry| match (a.get(&entry.key), b.get(&entry.key)) {
        (Some(a), Some(b)) if a.value == b.value => None,
        (Some(Node { value: Value::Map(a), .. }), Some(Node { value: Value::Map(b), .. })) => {
            Some(format!("{}.{}", entry.key, first_difference(a, b)?))
        }
        _ => Some(entry.key.to_string()),
    })
}
