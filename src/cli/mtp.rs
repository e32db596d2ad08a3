//! `recipec mtp`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Failure, Outcome, Status, terminal};
use crate::base::source::{is_script, is_source};
use crate::base::value::Value;
use crate::base::wording::counted;
use crate::disk::Disk;
use crate::disk::transaction::Transaction;
use crate::engine::Method;
use crate::engine::twin::Tuning;
use crate::project::{Inputs, Search, Wanted};
use crate::rewrite::mtp::{self, Accepted, KeyPlan, Plan, Request, Twin};

/// Derive the speculative twin of a recipe: X.yaml gives X-mtp.yaml, and a .recipe gains a variant
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec mtp h200/8k1k/bs4-1p7d.yaml
  recipec mtp --key dsr1-fp4-b300-sglang InferenceX
  recipec mtp --steps 2 --batch-divisor 4 --memory 0.75 h200/1k1k/*.yaml
  recipec mtp --method eagle3 --draft my-org/my-eagle3-draft minimax.recipe")]
pub(super) struct Args {
    /// srt-slurm YAML or .recipe files that do not speculate. With --key, the InferenceX tree
    /// [default: the current folder]
    #[arg(value_name = "FILE", required_unless_present = "keys")]
    files: Vec<PathBuf>,
    /// Add the key KEY-mtp to its master, with its recipes; `*` stands for any text. May be repeated
    #[arg(long = "key", value_name = "KEY", conflicts_with = "output")]
    keys: Vec<String>,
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
        let wrong_call =
            match (self.method, &self.draft) {
                (Method::Eagle | Method::Eagle3 | Method::Dflash, None) => {
                    Some(format!("`--method {name}` needs `--draft REPO`"))
                }
                (Method::Mtp, Some(_)) => Some("`--draft` needs the draft's `--method`, such as eagle3".to_owned()),
                (Method::Ngram, Some(_)) => Some("`--method ngram` uses no draft model".to_owned()),
                _ if !self.keys.is_empty() => match self.files.as_slice() {
                    [file] if is_source(file) || is_script(file) => Some(
                        "`--key` takes an InferenceX tree: recipec reads no shell script, and source needs no `--key`"
                            .to_owned(),
                    ),
                    [] | [_] => None,
                    _ => Some("with `--key`, name one InferenceX tree".to_owned()),
                },
                _ if self.output.is_some() && self.files.iter().any(|path| is_source(path)) => {
                    Some("`-o` is for YAML: a .recipe file gains its variant in place".to_owned())
                }
                _ => self.files.iter().find(|path| path.is_dir()).map(|it| {
                    format!("{} is a folder: name its files, or a key of its tree with `--key`", it.display())
                }),
            };
        let tuning = Tuning { batch_divisor: self.batch_divisor, memory: self.memory.map(Value::from_f64) };
        let request = Request { steps: self.steps, method: self.method, draft: self.draft.clone(), tuning };
        wrong_call.map_or(Ok(request), |message| Err(Failure::Message(message)))
    }
}

pub(super) fn run(args: Args) -> Outcome {
    let request = args.request()?;
    if !args.keys.is_empty() {
        return by_key(&args, &request);
    }
    let inputs = Inputs::find(&args.files, Search::of(Wanted::Source, None), &Disk)?;
    let plan = Plan::new(&inputs, &request, args.output.as_deref(), &exists, &Disk)?;

    let (mut transaction, mut report) = (Transaction::default(), String::new());
    for Accepted { baseline, path, twin } in &plan.accepted {
        let baseline = plan.sources.file(*baseline);
        if let Some(path) = path {
            transaction.create(path, &baseline.encoding.encode(&twin.text))?;
            report += &format!("wrote {}\n", path.display());
        } else {
            transaction.edit(baseline, &twin.text)?;
            report += &format!("added the variant `{}` to {}\n", mtp::SUFFIX, baseline.path.display());
        }
        report += &details(twin);
    }
    transaction.commit()?;
    terminal::print_lines(&report)?;
    terminal::diagnostics(&plan.diagnostics, &plan.sources);
    let refused = inputs.files.len() - plan.accepted.len();
    if refused == 0 {
        return Ok(Status::Success);
    }
    terminal::note(&format!("refused {refused} of {}", counted(inputs.files.len(), "file")));
    Ok(Status::Findings)
}

fn by_key(args: &Args, request: &Request) -> Outcome {
    let place = args.files.first().map_or(Path::new("."), PathBuf::as_path);
    let mut plan = KeyPlan::new(place, &args.keys, request, &exists, &Disk)?;
    let (mut transaction, mut report) = (Transaction::default(), String::new());
    for (path, bytes) in plan.files {
        match plan.originals.remove(&path) {
            Some(original) => transaction.edit_bytes(&path, original, bytes)?,
            None => transaction.create(&path, &bytes)?,
        }
    }
    transaction.commit()?;
    for key in &plan.accepted {
        report += &format!("added the key `{}` to {}\n", key.key, key.master.display());
        report.extend(key.notes.iter().map(|note| format!("  note: {note}\n")));
        for recipe in &key.recipes {
            report += &format!("wrote {}\n{}", recipe.path.display(), details(&recipe.twin));
        }
    }
    terminal::print_lines(&report)?;
    for report in &plan.reports {
        terminal::diagnostics(&report.diagnostics, &report.sources);
    }
    if !plan.accepted.is_empty() {
        terminal::note("note: a new key runs once the changelog names it; `recipec changelog` adds that entry");
    }
    let refused = plan.refused;
    if refused == 0 {
        return Ok(Status::Success);
    }
    terminal::note(&format!("refused {refused} of {}", counted(refused + plan.accepted.len(), "key")));
    Ok(Status::Findings)
}

fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

fn details(twin: &Twin) -> String {
    let notes = twin.notes.iter().map(|note| format!("  note: {note}\n"));
    twin.changes.iter().map(|change| format!("  {change}\n")).chain(notes).collect()
}
