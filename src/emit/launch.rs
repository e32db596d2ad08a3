//! A family's launch script: it starts one server itself, and hands anything larger to srtctl.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::dispatch::{self, Arm, Choice};
use super::server::{self, RunTime};
use super::shell::{self, quote};
use super::{header, portable};
use crate::base::source::{normalize, printable};
use crate::expr::Workload;
use crate::language::matrix::{Family, Job, Outcome};
use crate::srt::derive::CONCURRENCIES_LINE;

const RUN_TIME: RunTime =
    RunTime { model_path: r#""${MODEL_PATH:-$model}""#, served_name: r#""$model""#, port: r#""${PORT:-8000}""# };

#[derive(Serialize)]
struct View {
    header: String,
    name: String,
    lint: String,
    dispatch: String,
    concurrencies: String,
    needs_conc: bool,
    takes_any: bool,
    serves: bool,
    submits: bool,
    has_config: bool,
    has_setup: bool,
    needs_scratch: bool,
}

/// Both paths are relative to the output folder. `yaml_folder` is that of the srt-slurm output.
pub(crate) fn launch_script(family: &Family, path: &Path, yaml_folder: &Path) -> String {
    let segments = || family.bands.iter().flat_map(|band| band.segments.iter().map(move |segment| (band, segment)));
    let jobs = || {
        segments()
            .filter_map(|(_, segment)| if let Outcome::Run { job, .. } = &segment.outcome { Some(job) } else { None })
    };
    let has_setup = jobs().any(|job| job.is_one_server() && !job.extras.setup.is_empty());
    let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();

    let arm = |job: &Job, dram_tests: &[_]| {
        if !job.is_one_server() {
            let recipe = up.join(yaml_folder).join(normalize(&family.folder().join(&job.file)));
            return Arm { statements: vec![format!("recipe={}", quote(&portable(&recipe)))], arrays: Vec::new() };
        }
        let mut arm = server::arm(job, dram_tests, RUN_TIME);
        arm.statements.insert(0, format!("model={}", quote(&model(job))));
        // An agentic row sets this to 0 for "no limit", which an engine would take at its word.
        arm.statements.extend((job.workload == Some(Workload::Agentic)).then(|| "unset MAX_MODEL_LEN".into()));
        arm.statements.extend(has_setup.then(|| server::function("setup", &job.extras.setup)));
        arm
    };
    let mut choices: Vec<Choice> = segments().map(|(band, segment)| Choice::new(band, segment, arm)).collect();
    let (serves, submits) = (jobs().any(|job| job.is_one_server()), jobs().any(|job| !job.is_one_server()));
    let arms = || choices.iter().filter_map(|choice| choice.arm.as_ref().ok());
    let has_config = arms().flat_map(|arm| &arm.statements).any(|statement| statement.starts_with("config="));
    // An arm that lacks one of these must not find it in the caller's environment.
    for (name, _) in
        [("recipe", serves && submits), ("config", has_config)].into_iter().filter(|(_, optional)| *optional)
    {
        for arm in choices.iter_mut().filter_map(|choice| choice.arm.as_mut().ok()) {
            if !arm.statements.iter().any(|statement| statement.starts_with(&format!("{name}="))) {
                arm.statements.push(format!("{name}=''"));
            }
        }
    }

    let dispatch = dispatch::render(&choices);
    let view = View {
        header: header(family.source),
        name: printable(&path.file_name().unwrap_or_default().to_string_lossy()),
        lint: shell::lint_directive(&dispatch),
        dispatch,
        concurrencies: quote(CONCURRENCIES_LINE),
        needs_conc: choices.iter().any(|choice| choice.range.is_some()),
        takes_any: choices.iter().any(|choice| choice.range.is_none()),
        serves,
        submits,
        has_config,
        has_setup,
        needs_scratch: submits || has_config,
    };
    dispatch::fill("launch", &view)
}

/// What the engine loads when no `MODEL_PATH` is given, and the name that it serves.
fn model(job: &Job) -> String {
    let stated = job.deployment.model.as_ref().and_then(|model| model.stated.get("repo").or(model.stated.get("path")));
    let name = stated.map(|node| node.to_text()).unwrap_or_default();
    name.strip_prefix("hf:").unwrap_or(&name).into()
}
