//! Gives each recipe of a `.recipe` file a speculative variant.
//!
//! The variant first states only what was asked for. The file is then compiled, and a flag that should have followed
//! and did not gets a line of its own. A recipe keeps the variant that it inherits only if its own would be the same.

mod follow;
mod matrix;
mod places;

use foldhash::HashMap;

use self::matrix::{Declared, Matrix, label};
use super::{Baseline, Request, SUFFIX, Twin, refusal};
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{Edit, Files, SourceFile, Span, apply_edits};
use crate::project::{Overlay, Project, Report};
use crate::srt::Job;
use crate::syntax;

/// A recipe of the file that has no variant `mtp` yet.
struct Planned<'a> {
    declared: &'a Declared,
    /// Both are empty if it cannot have a twin.
    baselines: Vec<Baseline<'a>>,
    statements: Vec<String>,
}

/// What a recipe's body gains.
#[derive(Clone, Copy)]
struct Addition<'a> {
    declaration: Span,
    /// It removes the variant that it would inherit.
    unsets: bool,
    statements: &'a [String],
}

/// `project` has `file` as its one input. The report has the errors that the twins bring to that file, if any.
pub(super) fn twin(
    project: &Project,
    file: &SourceFile,
    request: &Request,
    files: &dyn Files,
) -> Result<(Twin, Option<Report>), Vec<Diagnostic>> {
    let start = Span::new(file.id, 0..0);
    let compile = |text: &str| Matrix::new(&project.edited(&Overlay::from([(file.path.clone(), text.into())]), files));
    let before = Matrix::new(project);
    if before.report.errors().next().is_some() {
        let reason = refusal(start, "the file does not build, so its twins cannot be checked");
        return Err([reason].into_iter().chain(before.report.errors().cloned()).collect());
    }
    let (mut plans, refusals) = plan(&before, request);
    if plans.iter().all(|plan| plan.baselines.is_empty()) {
        let none = || vec![refusal(start, "the file has no recipe").help("give a file that has one")];
        return Err(if refusals.is_empty() {
            none()
        } else {
            diagnostic::merge(refusals.into_iter().map(|(_, it)| it))
        });
    }

    let draft = compile(&edited(file, &additions(&plans)));
    for plan in &mut plans {
        plan.statements.extend(follow::corrections(&plan.baselines, &draft, request));
    }
    let additions = additions(&plans);
    let text = edited(file, &additions);
    let after = compile(&text);
    if let Some(job) = before.changed_twin(&after).filter(|_| after.report.errors().next().is_none()) {
        let message =
            format!("`{}` has a variant `{SUFFIX}`, which a new one in its parent would change", job.id.recipe);
        return Err(vec![refusal(job.span, message).help("write `unset variant mtp` above its own")]);
    }

    let mut twin = Twin { text, changes: Vec::new(), notes: Vec::new() };
    let written: HashMap<Span, &[String]> = additions.iter().map(|it| (it.declaration, it.statements)).collect();
    for Planned { declared, baselines, .. } in &plans {
        let statements = written.get(&declared.span).copied().unwrap_or_default();
        twin.changes.extend(statements.iter().map(|statement| format!("{}: {statement}", declared.name)));
        for baseline in baselines {
            let notes = after.twin_of(baseline.job).map(|it| baseline.notes(it, request)).unwrap_or_default();
            twin.notes.extend(notes.into_iter().map(|note| format!("{}: {note}", label(baseline.job))));
        }
    }
    twin.notes = twin.notes.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect();
    twin.notes
        .extend(refusals.into_iter().map(|(name, refusal)| format!("{name} is left as it is: {}", refusal.message)));
    let has_errors = after.report.errors().next().is_some();
    Ok((twin, has_errors.then_some(after.report)))
}

/// The recipes without a twin, and the names of those that cannot get one, with the reason.
fn plan<'a>(matrix: &'a Matrix, request: &Request) -> (Vec<Planned<'a>>, Vec<(&'a str, Diagnostic)>) {
    let (mut plans, mut refusals) = (Vec::new(), Vec::new());
    for declared in matrix.declared.iter().filter(|declared| !declared.jobs.is_empty()) {
        let name = declared.name.as_str();
        if let Some(span) = declared.existing_twin {
            refusals.push((name, refusal(span, format!("`{name}` has a variant `{SUFFIX}` already"))));
            continue;
        }
        let mut plan = Planned { declared, baselines: Vec::new(), statements: Vec::new() };
        match declared.jobs.iter().map(|job| baseline(job, request)).collect() {
            Ok(baselines) => {
                plan.baselines = baselines;
                plan.statements = [follow::requested(&plan.baselines, request), declared.places.clone()].concat();
            }
            Err(refusal) => refusals.push((name, refusal)),
        }
        plans.push(plan);
    }
    (plans, refusals)
}

fn baseline<'a>(job: &'a Job, request: &Request) -> Result<Baseline<'a>, Diagnostic> {
    let baseline = Baseline::new(job, request)?;
    for role in job.running_roles() {
        baseline.settings(role.kind)?;
        baseline.adjustments(role, request)?;
    }
    Ok(baseline)
}

/// What each recipe must gain, given what it inherits from the others.
fn additions<'a>(plans: &'a [Planned]) -> Vec<Addition<'a>> {
    let mut parents_first: Vec<&Planned> = plans.iter().collect();
    parents_first.sort_by_key(|plan| plan.declared.ancestors.len());
    let mut made: HashMap<Span, Addition> = HashMap::default();
    for Planned { declared, statements, .. } in parents_first {
        let mut inherited = Vec::new();
        for above in declared.ancestors.iter().filter_map(|ancestor| made.get(ancestor)) {
            if above.unsets {
                inherited.clear();
            }
            inherited.extend_from_slice(above.statements);
        }
        if inherited != *statements {
            let addition = Addition { declaration: declared.span, unsets: !inherited.is_empty(), statements };
            made.insert(declared.span, addition);
        }
    }
    plans.iter().filter_map(|plan| made.get(&plan.declared.span).copied()).collect()
}

/// The file with each addition at the end of its recipe. A formatted file stays formatted.
fn edited(file: &SourceFile, additions: &[Addition]) -> String {
    let edits: Vec<Edit> = additions.iter().map(|addition| edit(file, *addition)).collect();
    syntax::formatted_like(file, apply_edits(&file.text, &edits).unwrap_or_else(|| file.text.clone()))
}

fn edit(file: &SourceFile, Addition { declaration, unsets, statements }: Addition) -> Edit {
    let first_line = &file.text[file.line_range(file.line(declaration.range().start))];
    let indent = &first_line[..first_line.len() - first_line.trim_start().len()];
    let mut text = String::from("\n");
    if unsets {
        text += &format!("\n{indent}  unset variant {SUFFIX}");
    }
    match statements {
        [] => {}
        [only] => text += &format!("\n{indent}  variant {SUFFIX} {{ {only} }}"),
        many => {
            let body: String = many.iter().map(|statement| format!("\n{indent}    {statement}")).collect();
            text += &format!("\n{indent}  variant {SUFFIX} {{{body}\n{indent}  }}");
        }
    }
    let (brace, text) = (declaration.range().end - 1, format!("{text}\n{indent}").replace('\n', file.newline()));
    Edit { span: Span::new(file.id, file.text[..brace].trim_end().len()..brace), text }
}
