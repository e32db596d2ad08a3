//! `recipec mtp`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Failure, Outcome, Status, terminal};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{FileId, Files, Sources, Span};
use crate::base::value::Value;
use crate::base::wording::counted;
use crate::disk::transaction::Transaction;
use crate::disk::{self, Disk};
use crate::engine::Method;
use crate::engine::twin::Tuning;
use crate::project::check;
use crate::project::cluster::Clusters;
use crate::project::inputs::{Input, Project};
use crate::rewrite::mtp::source::Subject;
use crate::rewrite::mtp::{self, Request, Twin};

/// Derive the speculative twin of a recipe: X.yaml gives X-mtp.yaml, and a .recipe gains a variant
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec mtp h200/8k1k/bs4-1p7d.yaml
  recipec mtp --steps 2 --batch-divisor 4 --memory 0.75 h200/1k1k/*.yaml
  recipec mtp --method eagle3 --draft my-org/my-eagle3-draft minimax.recipe")]
pub(super) struct Args {
    /// srt-slurm YAML or .recipe files that do not speculate
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The tokens drafted in a step [default: 2, or 3 for TensorRT-LLM]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(i64).range(1..=64))]
    steps: Option<i64>,
    /// How tokens are drafted
    #[arg(long, value_name = "M", default_value = "mtp", value_parser = method_parser())]
    method: Method,
    /// The draft model, for a method that has one
    #[arg(long, value_name = "REPO", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    draft: Option<String>,
    /// Divide the request cap of decode or aggregated workers, and their graph sizes with it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    batch_divisor: Option<i64>,
    /// The memory fraction of decode or aggregated workers
    #[arg(long, value_name = "F", value_parser = fraction)]
    memory: Option<f64>,
    /// Write the YAML twins into this folder, and not beside their baselines
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

fn method_parser() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::ALL.map(Method::name))
        .try_map(|name| Method::ALL.into_iter().find(|method| method.name() == name).ok_or("no such method"))
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| *number > 0.0 && *number <= 1.0).ok_or("give a number above 0 and at most 1")
}

impl Args {
    fn request(&self) -> Result<Request, Failure> {
        let name = self.method.name();
        let wrong_call = match (self.method, &self.draft) {
            (Method::Eagle | Method::Eagle3 | Method::Dflash, None) => {
                Some(format!("`--method {name}` needs `--draft REPO`"))
            }
            (Method::Mtp, Some(_)) => Some("`--draft` needs the draft's `--method`, such as eagle3".to_owned()),
            (Method::Ngram, Some(_)) => Some("`--method ngram` uses no draft model".to_owned()),
            _ if self.output.is_some() && self.files.iter().any(|path| disk::is_source(path)) => {
                Some("`-o` is for YAML: a .recipe file gains its variant in place".to_owned())
            }
            _ => self
                .files
                .iter()
                .find(|path| path.is_dir())
                .map(|it| format!("{} is a folder: name its files", it.display())),
        };
        let tuning = Tuning { batch_divisor: self.batch_divisor, memory: self.memory.map(Value::from_f64) };
        let request = Request { steps: self.steps, method: self.method, draft: self.draft.clone(), tuning };
        wrong_call.map_or(Ok(request), |message| Err(Failure::Message(message)))
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let request = args.request()?;
    let mut sources = Sources::default();
    let project = Project::open(&args.files, &mut sources)?;
    let inputs = project.inputs(|_| true)?;
    let files = inputs.len();
    let mut run = Run {
        project: &project,
        request: &request,
        sources,
        clusters: Clusters::default(),
        taken: BTreeSet::new(),
        transaction: Transaction::default(),
    };
    let (mut report, mut diagnostics, mut refused) = (String::new(), Vec::new(), 0);
    for input in inputs {
        let verdict = match run.sources.add(&input.path, disk::read(&input.path)?) {
            Ok(file) if disk::is_source(&input.path) => run.source(file, input)?,
            Ok(file) => run.yaml(file, &input, args.output.as_deref())?,
            Err(fault) => Err(vec![fault]),
        };
        match verdict {
            Ok(Made { heading, twin, warnings }) => {
                report += &format!("{heading}\n");
                report.extend(twin.changes.iter().map(|change| format!("  {change}\n")));
                report.extend(twin.notes.iter().map(|note| format!("  note: {note}\n")));
                diagnostics.extend(warnings);
            }
            Err(reasons) => {
                refused += 1;
                diagnostics.extend(reasons);
            }
        }
    }
    run.transaction.commit()?;
    terminal::print_lines(&report)?;
    terminal::diagnostics(&diagnostics, &run.sources);
    if refused == 0 {
        return Ok(Status::Success);
    }
    terminal::note(&format!("refused {refused} of {}", counted(files, "file")));
    Ok(Status::Findings)
}

struct Run<'a> {
    project: &'a Project,
    request: &'a Request,
    sources: Sources,
    clusters: Clusters,
    /// The twins of this run, which are not on the disk yet.
    taken: BTreeSet<PathBuf>,
    transaction: Transaction,
}

struct Made {
    heading: String,
    twin: Twin,
    /// The findings that the baseline does not have.
    warnings: Vec<Diagnostic>,
}

/// A twin, or the reasons to refuse it.
type Verdict = Result<Made, Vec<Diagnostic>>;

impl Run<'_> {
    fn source(&mut self, file: FileId, input: Input) -> Result<Verdict, Failure> {
        let path = input.path.clone();

        let subject = Subject { root: input.into(), file, files: &Disk, config: &self.project.config };
        let made = mtp::source::twin(&subject, &mut self.sources, self.request).and_then(|outcome| {
            let warnings = judge(Span::new(file, 0..0), &outcome.before, outcome.after)?;
            Ok(Made {
                heading: format!("added the variant `{}` to {}", mtp::SUFFIX, path.display()),
                twin: outcome.twin,
                warnings,
            })
        });
        if let Ok(made) = &made {
            self.transaction.edit(self.sources.file(file), &made.twin.text)?;
        }
        Ok(made)
    }

    fn yaml(&mut self, file: FileId, input: &Input, folder: Option<&Path>) -> Result<Verdict, Failure> {
        self.clusters.load_for(&input.path, &mut self.sources)?;
        let options = check::Options {
            levels: &self.project.config.levels,
            target: self.project.config.target,
            cluster: self.clusters.of(&input.path),
        };
        let twin = match mtp::yaml::twin(self.sources.file(file), options.for_reading(), self.request) {
            Ok(twin) => twin,
            Err(refusal) => return Ok(Err(vec![refusal])),
        };
        let (path, start) = (twin_path(&input.path, folder), Span::new(file, 0..0));
        if path.symlink_metadata().is_ok() || !self.taken.insert(Disk.identity(&path)) {
            let refusal = mtp::refusal(start, format!("the twin {} exists already", path.display()));
            return Ok(Err(vec![refusal.help("remove it, or write to another folder with `-o`")]));
        }

        let twin_file = self.sources.add_text(&path, twin.text.clone());
        let [before, after] = [file, twin_file].map(|file| check::yaml(self.sources.file(file), options).diagnostics);
        let verdict = judge(start, &before, after);
        if verdict.is_ok() {
            self.transaction.create(&path, &self.sources.file(file).encoding.encode(&twin.text))?;
        }
        Ok(verdict.map(|warnings| Made { heading: format!("wrote {}", path.display()), twin, warnings }))
    }
}

/// The twin's new warnings, or a refusal with its new errors.
fn judge(baseline: Span, before: &[Diagnostic], after: Vec<Diagnostic>) -> Result<Vec<Diagnostic>, Vec<Diagnostic>> {
    let mut new = mtp::new_findings(before, after);
    if !new.iter().any(Diagnostic::is_error) {
        return Ok(new);
    }
    new.retain(Diagnostic::is_error);
    let message = format!("the twin would have {}, shown below, so it is not written", counted(new.len(), "new error"));
    new.iter_mut().for_each(|error| error.fix = None);
    new.insert(0, mtp::refusal(baseline, message));
    Err(new)
}

fn twin_path(baseline: &Path, folder: Option<&Path>) -> PathBuf {
    let mut name = baseline.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{}.", mtp::SUFFIX));
    name.push(baseline.extension().unwrap_or("yaml".as_ref()));
    folder.map_or_else(|| baseline.with_file_name(&name), |folder| folder.join(&name))
}
