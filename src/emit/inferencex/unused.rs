//! The settings of a key that its InferenceX files have no place for.

use indexmap::IndexSet;

use super::entry::has_one_pool;
use super::fragment::Fragment;
use super::key::{KeyJobs, Member};
use crate::inferencex::master::Scenario;
use crate::srt::Schema;

/// Each as the source spells it.
pub(super) fn settings(key: &KeyJobs) -> Vec<String> {
    let of_members = key.members.iter().flat_map(|member| of_member(*member, key));
    of_members.collect::<IndexSet<_>>().into_iter().collect()
}

fn of_member<'a>(member: Member<'a>, key: &KeyJobs<'a>) -> Vec<String> {
    let (extras, multinode, is_newer) = (&member.job.extras, key.multinode, key.generation == Schema::V2);
    let (has_no_script, is_fixed) = (multinode || is_newer, member.scenario() == Scenario::Fixed);
    let states = |name| member.setting(name).is_some();
    let has_sa_bench = multinode && !is_newer && member.job.deployment.benchmark_type() == "sa-bench";
    let has_worker = multinode && has_one_pool(key);
    let named = member.setting(if is_newer { "srt-recipe" } else { "config-file" });
    let is_named_without_selector = named.is_some_and(|name| !name.to_text().contains(':'));
    let unused = [
        ("setup", has_no_script && !extras.setup.is_empty()),
        ("client.setup", has_no_script && !extras.client_setup.is_empty()),
        ("client.flags", has_no_script && !extras.client_flags.is_empty()),
        ("client.env", has_sa_bench && !extras.client_env.is_empty()),
        ("inferencex.additional-settings", !multinode && states("additional-settings")),
        ("inferencex.kv-p2p-transfer", !multinode && states("kv-p2p-transfer")),
        ("inferencex.kv-offload-backend", is_fixed && states("kv-offload-backend")),
        (
            "inferencex.require-power",
            !(is_newer && (multinode && is_fixed || member.names_its_recipe())) && states("require-power"),
        ),
        ("inferencex.cpu-power", !is_newer && states("cpu-power")),
        ("inferencex.power", !(is_newer && multinode) && states("power")),
        ("inferencex.eval-srt-recipe", is_newer && !multinode && states("eval-srt-recipe")),
        ("inferencex.eval-config-file", !is_newer && !multinode && states("eval-config-file")),
        ("inferencex.srt-variant", !is_named_without_selector && states("srt-variant")),
        ("inferencex.dram-utilization", key.tree_has_dropped("dram-utilization") && states("dram-utilization")),
        ("inferencex.spec-decoding", key.speculation_label(member) != member.speculation_label()),
        ("inferencex.kv-offloading", (is_fixed || !multinode) && states("kv-offloading")),
        ("inferencex.disagg", !multinode && states("disagg")),
        ("inferencex.num-nodes", !has_worker && states("num-nodes")),
        ("inferencex.worker", !has_worker && states("worker")),
        ("inferencex.prefill", (has_worker || !multinode) && states("prefill")),
        ("inferencex.decode", (has_worker || !multinode) && states("decode")),
    ];
    let mut names: Vec<String> = unused.iter().filter(|(_, is_unused)| *is_unused).map(|it| it.0.into()).collect();
    if is_newer {
        names.extend(left_to_launcher(member, key));
    } else if !multinode {
        // A harness script runs without srt-slurm. These fields would have changed the server or the client.
        let fields = &member.job.deployment.fields;
        names.extend(fields.get("setup_script").map(|_| "srt.setup_script".to_owned()));
        names.extend(benchmark_options(member).map(|name| format!("srt.benchmark.{name}")));
    }
    names
}

/// What a fragment leaves out although its row does not carry it.
fn left_to_launcher(member: Member, key: &KeyJobs) -> Vec<String> {
    let (kept, multinode) = (Fragment::of(member, key).0.common.fields, key.multinode);
    let lacks = |path: &[&str]| kept.get_at(path).is_none();
    let variables = member.job.extras.client_env.iter().filter(|entry| lacks(&["benchmark", "env", &entry.key]));
    let options = benchmark_options(member).filter(|name| lacks(&["benchmark", name]));
    let refused: &[&[&str]] = if multinode {
        &[&["telemetry", "dcgm_exporter", "port"], &["telemetry", "cpu_power_exporter"]]
    } else {
        &[&["telemetry"]]
    };
    let is_dropped = |path: &[&str]| member.job.fields.get_at(path).is_some() && lacks(path);
    let names = variables.map(|entry| format!("client.env.{}", entry.key));
    names
        .chain(options.map(|name| format!("srt.benchmark.{name}")))
        .chain(refused.iter().filter(|path| is_dropped(path)).map(|path| format!("srt.{}", path.join("."))))
        .collect()
}

/// Those that do not follow from the workload.
fn benchmark_options(member: Member<'_>) -> impl Iterator<Item = &str> {
    let fields = member.job.deployment.fields.get("benchmark").and_then(|node| node.as_map()).into_iter().flatten();
    let names = fields.map(|entry| entry.key.as_str());
    names.filter(|name| !["type", "command", "env", "isl", "osl", "concurrencies"].contains(name))
}
