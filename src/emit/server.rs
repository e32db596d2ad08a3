//! The arm of a script that starts one server. Launch and harness scripts share it.

use super::dispatch::Arm;
use super::shell::{self, quote};
use crate::base::value::{Formula, Map, Node, Text};
use crate::engine::{self, Word};
use crate::expr::Test;
use crate::language::matrix::Job;

/// How the statement starts that gives formulas their `dram`.
pub(super) const SETS_DRAM: &str = "dram=";

/// How the surrounding script spells what is known only when it runs. Each is one quoted word.
#[derive(Clone, Copy)]
pub(crate) struct RunTime<'a> {
    pub(crate) model_path: &'a str,
    pub(crate) served_name: &'a str,
    pub(crate) port: &'a str,
}

/// Fills the arrays `variables` (`NAME=value`) and `server` (the command).
///
/// An engine with a config file gets its text in `config`. The script writes that to a file, and adds
/// `config_option` and the file's name to `server`.
pub(crate) fn arm(job: &Job, dram_tests: &[Test], run_time: RunTime) -> Arm {
    let mut arm = Arm::default();
    let (Some(engine), [role]) = (job.deployment.engine, job.deployment.roles.as_slice()) else { return arm };
    let Some(command) = engine::of(engine).command(&role.flags) else { return arm };

    let extras = &job.extras;
    let uses_dram = [&role.flags, &role.env, &extras.client_flags, &extras.client_env].into_iter().any(reads_dram);
    if let Some(gigabytes) = extras.dram.filter(|_| uses_dram || !dram_tests.is_empty()) {
        arm.statements.push(dram(gigabytes, dram_tests));
    }
    let spell = |word: &Word| match word {
        Word::Literal(text) => Some(quote(text)),
        Word::Value(node) => Some(shell::word(node)),
        Word::ModelPath => Some(run_time.model_path.into()),
        Word::ServedName => Some(run_time.served_name.into()),
        Word::Port => Some(run_time.port.into()),
        Word::ConfigFile => None,
    };
    let mut rows = vec![command.program.join(" ")];
    for row in &command.rows {
        let words = row.iter().filter_map(spell).collect::<Vec<_>>().join(" ");
        match (&command.config, row.last()) {
            (Some(config), Some(Word::ConfigFile)) => {
                arm.statements
                    .extend([format!("config_option={words}"), format!("config={}", shell::yaml_word(config))]);
            }
            _ => rows.push(words),
        }
    }
    arm.arrays = vec![("variables", variables(&job.deployment.env_as_started(role))), ("server", rows)];
    arm
}

pub(crate) fn variables(env: &Map) -> Vec<String> {
    env.iter().map(|entry| shell::assignment(&entry.key, &entry.node)).collect()
}

/// Defines a function that runs a recipe's own lines of shell.
pub(crate) fn function(name: &str, lines: &[Text]) -> String {
    let is_command =
        |line: &&Text| line.lines().any(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let body: String = lines.iter().filter(is_command).map(|line| format!("  {line}\n")).collect();
    if body.is_empty() { format!("{name}() {{ :; }}") } else { format!("{name}() {{\n{body}}}") }
}

/// Takes the host memory from the master row if it has one, and refuses an amount that would change the job.
fn dram(gigabytes: i64, tests: &[Test]) -> String {
    let mut statement = format!(
        "{SETS_DRAM}{gigabytes}; [[ ! ${{TOTAL_CPU_DRAM_GB:-}} =~ ^[1-9][0-9]{{0,8}}$ ]] || dram=$TOTAL_CPU_DRAM_GB"
    );
    let comparisons: Vec<String> = tests
        .iter()
        .map(|test| {
            let side = |formula| {
                Some(shell::arithmetic(formula)).map(|text| if text.contains('?') { format!("({text})") } else { text })
            };
            format!(
                "{} {} {}",
                side(&test.left).unwrap_or_default(),
                test.relation.symbol(),
                side(&test.right).unwrap_or_default()
            )
        })
        .collect();
    if !comparisons.is_empty() {
        statement += &format!(
            "\n    (({})) || refuse \"it was built for {gigabytes} GB of host memory, and cannot use $dram\"",
            comparisons.join(" && ")
        );
    }
    statement
}

fn reads_dram(map: &Map) -> bool {
    fn reads(node: &Node) -> bool {
        node.formula.as_ref().is_some_and(|formula| formula.mentions(&Formula::Dram))
            || node.as_list().is_some_and(|items| items.iter().any(reads))
            || node.as_map().is_some_and(reads_dram)
    }
    map.iter().any(|entry| reads(&entry.node))
}
