//! The least text that a job adds to the output, known without writing it.

use super::Job;
use crate::base::value::{Map, Node};
use crate::engine::{self, Word};
use crate::project::config::Outputs;

/// Every launch script has at least this much text of its own.
const SCRIPT_FRAME: usize = 1400;

/// No more bytes than the job's YAML will have. A job for InferenceX is held until all are made, so it always counts.
pub(super) fn least_yaml(job: &Job, outputs: &Outputs) -> usize {
    /// Both layouts indent a role's keys at least so far.
    const ROLE_INDENT: usize = 4;
    if outputs.srt_slurm.is_none() && (outputs.inferencex.is_none() || job.extras.inferencex.is_none()) {
        return 0;
    }
    let roles = job.deployment.roles.iter().flat_map(|role| [&role.flags, &role.env]);
    roles.map(|map| text_of(map) + map.len() * ROLE_INDENT).sum::<usize>() + text_of(&job.deployment.fields)
}

/// Without the YAML, only some families get a script.
pub(super) fn has_scripts(outputs: &Outputs) -> bool {
    outputs.launch.is_some() && outputs.srt_slurm.is_some()
}

/// A quick guess at the script of a job whose YAML has so many bytes.
pub(super) fn about_script(job: &Job, yaml: usize) -> usize {
    let copied = || yaml + job.extras.setup.iter().map(|lines| lines.len()).sum::<usize>();
    SCRIPT_FRAME + if job.is_one_server() { copied() } else { 0 }
}

/// No more bytes than the launch script of the job's family will have.
pub(super) fn least_script(job: &Job) -> usize {
    SCRIPT_FRAME + if job.is_one_server() { copied_text(job) } else { 0 }
}

/// The texts that a script copies as they are to start a server.
fn copied_text(job: &Job) -> usize {
    let (Some(kind), [role]) = (job.deployment.engine, job.deployment.roles.as_slice()) else { return 0 };
    let Some(command) = engine::of(kind).command(&role.flags) else { return 0 };
    let flags = command.rows.iter().flatten().filter_map(|word| match word {
        Word::Value(node) => node.as_str(),
        _ => None,
    });
    let variables = role.env.iter().filter_map(|entry| entry.node.as_str()).filter(|text| !text.contains(['{', '}']));
    let setup = job.extras.setup.iter().map(|lines| lines.trim_start()).filter(|lines| !lines.starts_with('#'));
    flags.chain(variables).chain(setup).map(str::len).sum::<usize>() + command.config.as_ref().map_or(0, text_of)
}

fn text_of(map: &Map) -> usize {
    #[derive(Clone, PartialEq)]
    struct LeastText;
    fn of(node: &Node) -> usize {
        let items = || node.as_list().map(|items| items.iter().map(of).sum());
        node.as_str().map(str::len).or_else(items).or_else(|| node.as_map().map(text_of)).unwrap_or(1)
    }
    let count = || map.iter().map(|entry| entry.key.len() + ": ".len() + of(&entry.node)).sum::<usize>();
    map.note(LeastText, count).copied().unwrap_or_else(count)
}
