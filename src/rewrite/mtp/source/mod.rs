//! Gives each recipe of a `.recipe` file a speculative variant.
//!
//! The variant first states only what was asked for. The file is then compiled, and a flag that should have followed
//! and did not gets a line of its own.

mod follow;
mod matrix;
mod places;

use std::ops::Range;

use self::matrix::{Declared, Matrix, label};
use super::{Baseline, Request, SUFFIX, Twin, refusal};
use crate::base::diagnostic::{self, Diagnostic};
use crate::base::source::{Edit, Files, SourceFile, Span, apply_edits};
use crate::engine::{RoleKind, Speculative};
use crate::project::{Overlay, Project};
use crate::srt::Job;
use crate::srt::deployment::key;
use crate::syntax::{self, spell};

/// A recipe that gets the variant.
struct Planned<'a> {
    declared: &'a Declared,
    baselines: Vec<Baseline<'a>>,
    /// How many of the recipes above it get the variant too, which it then inherits.
    depth: usize,
    statements: Vec<String>,
}

/// `project` has `file` as its one input.
pub(super) fn twin(
    project: &Project,
    file: &SourceFile,
    request: &Request,
    files: &dyn Files,
) -> Result<Twin, Vec<Diagnostic>> {
    let start = Span::new(file.id, 0..0);
    let compile = |text: &str| Matrix::new(&project.edited(&Overlay::from([(file.path.clone(), text.into())]), files));
    let before = Matrix::new(project);
    if before.report.errors().next().is_some() {
        let reason = refusal(start, "the file does not build, so its twins cannot be checked");
        return Err([reason].into_iter().chain(before.report.errors().cloned()).collect());
    }
    let (mut plans, refusals) = plan(&before, request);
    if plans.is_empty() {
        let none = || vec![refusal(start, "the file has no recipe").help("give a file that has one")];
        return Err(if refusals.is_empty() {
            none()
        } else {
            diagnostic::merge(refusals.into_iter().map(|(_, it)| it))
        });
    }

    for depth in 0..=plans.iter().map(|plan| plan.depth).max().unwrap_or(0) {
        let draft = compile(&edited(file, &plans));
        for plan in plans.iter_mut().filter(|plan| plan.depth == depth) {
            plan.statements.extend(follow::statements(plan.declared, &plan.baselines, &draft, request));
        }
    }
    let text = edited(file, &plans);
    let after = compile(&text);

    let mut twin = Twin { text, changes: Vec::new(), notes: Vec::new() };
    for Planned { declared, baselines, statements, .. } in &plans {
        twin.changes.extend(statements.iter().map(|statement| format!("{}: {statement}", declared.name)));
        for (job, baseline) in declared.jobs.iter().zip(baselines) {
            let note = after.twin_of(job).and_then(|it| baseline.note(it));
            twin.notes.extend(note.map(|note| format!("{}: {note}", label(job))));
        }
    }
    twin.notes.dedup();
    twin.notes
        .extend(refusals.into_iter().map(|(name, refusal)| format!("{name} is left as it is: {}", refusal.message)));
    Ok(twin)
}

/// The recipes that can have a twin, and the names of the others with the reason.
fn plan<'a>(matrix: &'a Matrix, request: &Request) -> (Vec<Planned<'a>>, Vec<(&'a str, Diagnostic)>) {
    let (mut plans, mut refusals) = (Vec::new(), Vec::new());
    for declared in matrix.declared.iter().filter(|declared| !declared.jobs.is_empty()) {
        let baselines = match declared.existing_twin {
            Some(span) => Err(refusal(span, format!("`{}` has a variant `{SUFFIX}` already", declared.name))),
            None => declared.jobs.iter().map(|job| baseline(job, request)).collect(),
        };
        match baselines {
            Ok(baselines) => plans.push(Planned { declared, baselines, depth: 0, statements: Vec::new() }),
            Err(refusal) => refusals.push((declared.name.as_str(), refusal)),
        }
    }
    let places: Vec<Span> = plans.iter().map(|plan| plan.declared.span).collect();
    for plan in &mut plans {
        plan.depth = plan.declared.ancestors.iter().filter(|ancestor| places.contains(ancestor)).count();
        if plan.depth == 0 {
            plan.statements = requested(&plan.baselines, request);
            plan.statements.extend(plan.declared.places.iter().cloned());
        }
    }
    (plans, refusals)
}

fn baseline<'a>(job: &'a Job, request: &Request) -> Result<Baseline<'a>, Diagnostic> {
    let baseline = Baseline::new(job, request)?;
    job.running_roles().try_for_each(|role| baseline.adjustments(role, request).map(drop))?;
    Ok(baseline)
}

/// The statements for what the command line asks.
fn requested(baselines: &[Baseline], request: &Request) -> Vec<String> {
    let Speculative { method, tokens, draft, .. } = &baselines[0].speculative;
    let draft = draft.as_ref().map(|draft| format!(", draft = {}", spell::string(draft))).unwrap_or_default();
    let mut statements = vec![format!("speculative = {}({tokens}{draft})", method.name())];

    let batch = request
        .tuning
        .batch_divisor
        .filter(|divisor| *divisor > 1)
        .map(|it| format!("batch = {}", follow::divided(it)));
    let memory = request.tuning.memory.as_ref().map(|memory| format!("memory = {}", memory.to_text()));
    let tuning: Vec<String> = batch.into_iter().chain(memory).collect();
    if !tuning.is_empty() {
        let runs = |kind: &RoleKind| baselines.iter().any(|baseline| baseline.job.workers_of(*kind) > 0);
        let roles: Vec<&str> = [RoleKind::Decode, RoleKind::Agg].into_iter().filter(runs).map(RoleKind::name).collect();
        statements.push(format!("{} {{ {} }}", roles.join(", "), tuning.join("; ")));
    }
    if let Some(baseline) = baselines.iter().find(|baseline| baseline.lacks_chat_template()) {
        statements.push(format!("srt.{} = true", baseline.job.get(key::USE_CHAT_TEMPLATE).path().join(".")));
    }
    statements
}

/// The file with a variant at the end of each planned recipe. A formatted file stays formatted.
fn edited(file: &SourceFile, plans: &[Planned]) -> String {
    let plans = plans.iter().filter(|plan| !plan.statements.is_empty());
    let edits: Vec<Edit> = plans.map(|plan| variant(file, plan.declared.span.range(), &plan.statements)).collect();
    let text = apply_edits(&file.text, &edits).unwrap_or_else(|| file.text.clone());

    let draft = SourceFile::draft("", text.clone());
    let was_formatted = syntax::format(file).is_ok_and(|formatted| formatted == file.text);
    was_formatted.then(|| syntax::format(&draft).ok()).flatten().unwrap_or(text)
}

fn variant(file: &SourceFile, declaration: Range<usize>, statements: &[String]) -> Edit {
    let first_line = &file.text[file.line_range(file.line(declaration.start))];
    let indent = &first_line[..first_line.len() - first_line.trim_start().len()];
    let body = match statements {
        [only] => format!(" {only} "),
        many => many.iter().map(|it| format!("\n{indent}    {it}")).collect::<String>() + &format!("\n{indent}  "),
    };
    let brace = declaration.end - 1;
    let text = format!("\n\n{indent}  variant {SUFFIX} {{{body}}}\n{indent}").replace('\n', file.newline());
    Edit { span: Span::new(file.id, file.text[..brace].trim_end().len()..brace), text }
}
