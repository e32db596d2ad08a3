//! The arm of a script that starts one server. Launch and harness scripts share it.

use super::dispatch::{Arm, Statement};
use super::shell::Speller;
use crate::base::value::{Arithmetic, Formula, Map, Node, Text};
use crate::engine::Word;
use crate::expr::Test;
use crate::language::eval::Script;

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
pub(crate) fn arm(script: &Script, run_time: RunTime, speller: &Speller) -> Arm {
    let (Script { command, extras, dram_tests, .. }, mut arm) = (script, Arm::default());
    let maps = [&script.flags, &script.env, &extras.client_flags, &extras.client_env];
    let uses_dram = maps.into_iter().any(|map| has_formula(map, &|formula| formula.mentions(&Formula::Dram)));
    if let Some(gigabytes) = extras.dram
        && (uses_dram || !dram_tests.is_empty())
    {
        arm.statements.push(dram(gigabytes, dram_tests, speller));
    }
    let spell = |word: &Word| match word {
        Word::Literal(text) => Some(speller.text(text)),
        Word::Value(node) => Some(speller.word(node)),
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
                let text = Statement::variable("config", &speller.yaml_word(config));
                arm.statements.push(Statement::variable("config_option", &words));
                arm.statements.push(Statement { has_formula: has_formula(config, &|_| true), ..text });
            }
            _ => rows.push(words),
        }
    }
    arm.arrays = vec![("variables", speller.assignments(&script.env)), ("server", rows)];
    arm
}

/// Defines a function that runs a recipe's own lines of shell.
pub(crate) fn function(name: &'static str, lines: &[Text]) -> Statement {
    let is_command =
        |line: &&Text| line.lines().any(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let body: String = lines.iter().filter(is_command).map(|line| format!("  {line}\n")).collect();
    let text = if body.is_empty() { format!("{name}() {{ :; }}") } else { format!("{name}() {{\n{body}}}") };
    Statement { name, text, has_formula: false }
}

/// Takes the host memory from the master row if it has one, and refuses an amount that would change the job.
fn dram(gigabytes: i64, tests: &[Test], speller: &Speller) -> Statement {
    let mut statement = Statement::variable(Statement::DRAM, &gigabytes.to_string());
    statement.text += "; [[ ! ${TOTAL_CPU_DRAM_GB:-} =~ ^[1-9][0-9]{0,8}$ ]] || dram=$TOTAL_CPU_DRAM_GB";
    let side = |formula: &Formula| match formula.uses(Arithmetic::Min) || formula.uses(Arithmetic::Max) {
        true => format!("({})", speller.arithmetic(formula)),
        false => speller.arithmetic(formula),
    };
    let comparison = |test: &Test| format!("{} {} {}", side(&test.left), test.relation.symbol(), side(&test.right));
    if !tests.is_empty() {
        statement.text += &format!(
            "\n    (({})) || refuse \"it was built for {gigabytes} GB of host memory, and cannot use $dram\"",
            tests.iter().map(comparison).collect::<Vec<_>>().join(" && ")
        );
    }
    statement
}

fn has_formula(map: &Map, test: &dyn Fn(&Formula) -> bool) -> bool {
    fn has(node: &Node, test: &dyn Fn(&Formula) -> bool) -> bool {
        node.formula.as_deref().is_some_and(test)
            || node.as_list().is_some_and(|items| items.iter().any(|item| has(item, test)))
            || node.as_map().is_some_and(|map| has_formula(map, test))
    }
    map.iter().any(|entry| has(&entry.node, test))
}
