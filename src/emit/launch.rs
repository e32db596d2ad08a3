//! A family's launch script: it starts one server itself, and hands anything larger to srtctl.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::dispatch::{self, Arm, Choice, Statement};
use super::server::{self, RunTime};
use super::shell::{Speller, quote};
use super::{header, portable};
use crate::base::source::{normalize, printable};
use crate::language::eval::Script;
use crate::language::matrix::{Family, Launch};
use crate::srt::Workload;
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
    let launches = || segments().map(|(_, segment)| &segment.launch);
    let serves = launches().any(|launch| matches!(launch, Launch::Serve(_)));
    let submits = launches().any(|launch| matches!(launch, Launch::Submit(_)));
    let has_setup = launches().any(|launch| matches!(launch, Launch::Serve(script) if !script.extras.setup.is_empty()));
    let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
    let (mut choices, speller) = (Vec::new(), Speller::default());
    for (band, segment) in segments() {
        let arm = match &segment.launch {
            Launch::Serve(script) => Ok(serving_arm(script, band.workload, has_setup, &speller)),
            Launch::Submit(job) => {
                let recipe = portable(&up.join(yaml_folder).join(normalize(&family.folder().join(&job.file))));
                Ok(Arm { statements: vec![Statement::variable("recipe", &speller.text(&recipe))], arrays: Vec::new() })
            }
            Launch::Refuse(reason) => Err(reason.clone()),
        };
        choices.push(Choice::new(band, segment, arm));
    }
    dispatch::define_everywhere(&mut choices, Statement::variable("recipe", "''"));
    let has_config = dispatch::define_everywhere(&mut choices, Statement::variable("config", "''"));
    let dispatch = dispatch::render(&choices, &speller);
    let view = View {
        header: header(family.source),
        name: printable(&path.file_name().unwrap_or_default().to_string_lossy()),
        lint: speller.lint_directive(),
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

fn serving_arm(script: &Script, workload: Option<Workload>, has_setup: bool, speller: &Speller) -> Arm {
    let mut arm = server::arm(script, RUN_TIME, speller);
    arm.statements.insert(0, Statement::variable("model", &speller.text(&script.model)));
    // An agentic row sets this to 0 for "no limit", which an engine would take at its word.
    if workload == Some(Workload::Agentic) {
        arm.statements.push(Statement {
            name: "MAX_MODEL_LEN",
            text: "unset MAX_MODEL_LEN".into(),
            has_formula: false,
        });
    }
    if has_setup {
        arm.statements.push(server::function("setup", &script.extras.setup));
    }
    arm
}
