//! `recipec plan`.

use std::path::{Path, PathBuf};

use super::scope::Format;
use super::{Failure, Outcome, Status, catalog_entry, terminal};
use crate::base::source::{Files, is_source, or_current};
use crate::disk::transaction::Transaction;
use crate::disk::{self, Disk};
use crate::emit::{portable, shell::quote};
use crate::plan::{self, Call, ConfigFile, Plan};

/// List the layouts of a model that fit on some GPUs, and write a first recipe
#[derive(clap::Args)]
#[command(after_help = "Examples:
  recipec plan deepseek-r1 --hardware h200 --engine sglang --workload 8k1k
  recipec plan zai-org/GLM-5.2-FP8 --hardware gb300 --engine vllm --workload 1k1k -o glm.recipe
  recipec plan /models/new-model --hardware b200 --engine sglang --workload 3000/500
  recipec plan --models")]
pub(super) struct Args {
    /// A built-in name, a checkpoint's repository, a model of the site file, or a config.json or its folder
    #[arg(required_unless_present = "models")]
    model: Option<String>,
    /// The GPUs, such as h200 or gb300
    #[arg(long, value_name = "NAME", required_unless_present = "models")]
    hardware: Option<String>,
    /// sglang, vllm, trtllm or atom
    #[arg(long, value_name = "NAME", required_unless_present = "models")]
    engine: Option<String>,
    /// Such as 8k1k, 3000/500 or agentic
    #[arg(short, long, value_name = "NAME", required_unless_present = "models")]
    workload: Option<String>,
    /// The container image [default: the engine's newest release that recipec knows]
    #[arg(long)]
    image: Option<String>,
    /// The most nodes for one worker [default: those that hold 32 GPUs]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..=64))]
    nodes: Option<i64>,
    /// Write a recipe to this new .recipe file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the built-in models and their checkpoints instead
    #[arg(long, conflicts_with_all = ["model", "output"])]
    models: bool,
    /// How to print the layouts
    #[arg(long, value_enum, default_value_t = Format::Human)]
    format: Format,
}

pub(super) fn run(args: Args) -> Outcome {
    let as_json = args.format == Format::Json;
    let (Some(model), Some(hardware), Some(engine), Some(workload)) =
        (args.model, args.hardware, args.engine, args.workload)
    else {
        return terminal::print(&plan::model_list(as_json)).map(|()| Status::Success);
    };
    if let Some(output) = &args.output {
        if !is_source(output) {
            return Err(Failure::Message(format!("{} must end in .recipe", output.display())));
        } else if output.symlink_metadata().is_ok() {
            return Err(Failure::Message(format!("{} exists already; nothing was written", output.display())));
        }
    }
    let path = args.output.as_deref().unwrap_or(Path::new("recipec-plan.recipe"));
    let config = config(Path::new(&model), path)?;
    let call = Call { model, config, hardware, engine, workload, image: args.image, nodes: args.nodes };
    let plan = Plan::new(call, path, &Disk)?;
    terminal::print(&if as_json { plan.json() } else { plan.human() })?;
    match &args.output {
        Some(output) => write(&plan, output),
        None if plan.has_layouts() => Ok(Status::Success),
        None => {
            terminal::note(&plan.nothing_fits());
            Ok(Status::Findings)
        }
    }
}

/// Reads MODEL if it is a config or a folder with one. `recipe` is the file that will name it.
fn config(model: &Path, recipe: &Path) -> Result<Option<ConfigFile>, Failure> {
    let is_json = model.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    if !is_json && !model.is_file() && !model.join("config.json").exists() {
        return Ok(None);
    }
    let checkpoint = catalog_entry::read(model)?;
    // A config in Hugging Face's cache is a link to a file with no name, so only its folder is resolved.
    let absolute = match (model.is_dir(), model.parent(), model.file_name()) {
        (false, Some(folder), Some(name)) => Disk.identity(or_current(folder)).join(name),
        _ => Disk.identity(model),
    };
    let folder = Disk.identity(or_current(recipe.parent().unwrap_or(Path::new(""))));
    // A path that climbs is read through the recipe's folder, which may not exist yet.
    let is_near = model.is_relative() && folder.exists() || absolute.starts_with(&folder);
    let relative = if is_near {
        portable(or_current(&disk::relative(&absolute, &folder)))
    } else {
        absolute.display().to_string()
    };
    Ok(Some(ConfigFile { checkpoint, relative, absolute: absolute.display().to_string(), is_folder: model.is_dir() }))
}

fn write(plan: &Plan, output: &Path) -> Outcome {
    let Some((text, report)) = plan.recipe()? else {
        terminal::note(&format!("{}; nothing was written", plan.nothing_fits()));
        return Ok(Status::Findings);
    };
    let mut files = Transaction::default();
    files.create(output, text.as_bytes())?;
    files.commit()?;
    terminal::diagnostics(&report.diagnostics, &report.sources);
    if report.errors().next().is_some() {
        terminal::note(&format!("wrote {}, which builds once these errors are mended", output.display()));
        return Ok(Status::Findings);
    }
    terminal::note(&format!("wrote {}\nnext: recipec build {}", output.display(), quote(&output.to_string_lossy())));
    Ok(Status::Success)
}
