//! The settings of a key that its InferenceX files have no place for.

use indexmap::IndexSet;

use super::key::{KeyJobs, Member};
use super::recipes;
use crate::inferencex::master::Scenario;
use crate::srt::Schema;

/// Each as the source spells it.
pub(super) fn settings(key: &KeyJobs, generation: Schema) -> Vec<String> {
    let of_members = key.members.iter().flat_map(|member| of_member(*member, key.multinode, generation));
    of_members.collect::<IndexSet<_>>().into_iter().collect()
}

fn of_member(member: Member, multinode: bool, generation: Schema) -> Vec<String> {
    let (extras, is_newer) = (&member.job.extras, generation == Schema::V2);
    let (has_no_script, is_fixed) = (multinode || is_newer, member.scenario() == Scenario::Fixed);
    let states = |name| member.setting(name).is_some();
    let has_sa_bench = multinode && !is_newer && member.job.deployment.benchmark_type() == "sa-bench";
    let unused = [
        ("setup", has_no_script && !extras.setup.is_empty()),
        ("client.setup", has_no_script && !extras.client_setup.is_empty()),
        ("client.flags", has_no_script && !extras.client_flags.is_empty()),
        ("client.env", has_sa_bench && !extras.client_env.is_empty()),
        ("inferencex.additional-settings", !multinode && states("additional-settings")),
        ("inferencex.kv-p2p-transfer", !multinode && states("kv-p2p-transfer")),
        ("inferencex.kv-offload-backend", is_fixed && states("kv-offload-backend")),
        ("inferencex.require-power", !(is_newer && multinode && is_fixed) && states("require-power")),
    ];
    let mut names: Vec<String> = unused.iter().filter(|(_, is_unused)| *is_unused).map(|it| it.0.into()).collect();
    if is_newer {
        names.extend(left_to_launcher(member, multinode));
    } else if !multinode {
        // A harness script runs without srt-slurm. These fields would have changed the server or the client.
        let fields = &member.job.deployment.fields;
        names.extend(fields.get("setup_script").map(|_| "srt.setup_script".to_owned()));
        names.extend(benchmark_options(member).map(|name| format!("srt.benchmark.{name}")));
    }
    names
}

/// What a fragment leaves out although its row does not carry it.
fn left_to_launcher(member: Member, multinode: bool) -> Vec<String> {
    let kept = recipes::fragment_of(member, (!multinode).then_some(1)).common.fields;
    let lacks = |path: &[&str]| kept.get_at(path).is_none();
    let variables = member.job.extras.client_env.iter().filter(|entry| lacks(&["benchmark", "env", &entry.key]));
    let options = benchmark_options(member).filter(|name| lacks(&["benchmark", name]));
    let telemetry: &[&str] = if multinode { &["telemetry", "dcgm_exporter", "port"] } else { &["telemetry"] };
    let names = variables.map(|entry| format!("client.env.{}", entry.key));
    names
        .chain(options.map(|name| format!("srt.benchmark.{name}")))
        .chain(member.job.deployment.fields.get_at(telemetry).map(|_| format!("srt.{}", telemetry.join("."))))
        .collect()
}

/// Those that do not follow from the workload.
fn benchmark_options(member: Member<'_>) -> impl Iterator<Item = &str> {
    let fields = member.job.deployment.fields.get("benchmark").and_then(|node| node.as_map()).into_iter().flatten();
    let names = fields.map(|entry| entry.key.as_str());
    names.filter(|name| !["type", "command", "env", "isl", "osl", "concurrencies"].contains(name))
}
