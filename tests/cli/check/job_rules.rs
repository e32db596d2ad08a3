//! The rules about a job, a line for each demand.

use serde_json::{Value, json};

use crate::support::Sandbox;

/// A case is `settings => what is reported`. A setting is `dotted.path=JSON`, `@file=PATH` or one of the shorthands
/// below. What is reported is `ok`, or a severity and a part of the message.
fn run_cases(rule: &str, arguments: &[&str], cases: &str) {
    let sandbox = Sandbox::new();
    let cases: Vec<(&str, &str)> =
        cases.trim().lines().map(|line| line.trim().split_once(" => ").expect(line)).collect();
    for (at, (settings, _)) in cases.iter().enumerate() {
        let file = settings.split(' ').find_map(|setting| setting.strip_prefix("@file=")).unwrap_or("job.yaml");
        sandbox.write(&format!("{at}/recipes/{file}"), serde_json::to_string_pretty(&recipe(settings)).unwrap());
    }
    let findings = sandbox.findings(arguments);
    let text = |finding: &Value, field: &str| finding[field].as_str().unwrap().to_owned();
    let wrong = cases.iter().enumerate().filter_map(|(at, (settings, expected))| {
        let own = findings.iter().filter(|it| it["rule"] == rule && text(it, "file").starts_with(&format!("{at}/")));
        let own: Vec<(String, String)> = own.map(|it| (text(it, "severity"), text(it, "message"))).collect();
        let holds = match (expected.split_once(' '), own.as_slice()) {
            (Some((severity, part)), [only]) => only.0 == severity && only.1.contains(part),
            (None, []) => true,
            _ => false,
        };
        (!holds).then(|| format!("{settings} => {expected}, but got {own:?}\n"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

const SHORTHANDS: [(&str, &str); 9] = [
    ("agg", "resources.agg_nodes=1 resources.agg_workers=1"),
    (
        "split",
        "resources.prefill_nodes=1 resources.prefill_workers=1 resources.decode_nodes=1 resources.decode_workers=1",
    ),
    ("agg2", "schema=2 roles.agg.nodes=1 roles.agg.workers=1"),
    ("split2", "schema=2 roles.prefill.nodes=1 roles.prefill.workers=1 roles.decode.nodes=1 roles.decode.workers=1"),
    ("vllm", "backend.type=vllm"),
    ("trtllm", "backend.type=trtllm"),
    ("single", "frontend.enable_multiple_frontends=false"),
    ("bench", "benchmark.type=sa-bench benchmark.isl=8192 benchmark.osl=1024 benchmark.concurrencies=[4]"),
    ("power", "telemetry.enabled=true telemetry.dcgm_exporter.container_image=dcgm telemetry.dcgm_exporter.port=19401"),
];

fn spelt_out(word: &str) -> &str {
    SHORTHANDS.iter().find(|(short, _)| *short == word).map_or(word, |(_, long)| long)
}

fn recipe(settings: &str) -> Value {
    let mut recipe = json!({
        "name": "demo",
        "model": {"path": "my-model", "container": "my-image", "precision": "fp8"},
        "resources": {"gpu_type": "b200", "gpus_per_node": 8},
    });
    for setting in
        settings.split(' ').filter(|setting| !setting.starts_with('@')).flat_map(|word| spelt_out(word).split(' '))
    {
        let (path, value) = setting.split_once('=').expect(setting);
        *path.split('.').fold(&mut recipe, |node, key| &mut node[key]) =
            serde_json::from_str(value).unwrap_or(json!(value));
    }
    recipe
}

#[test]
fn topology() {
    run_cases(
        "topology",
        &[],
        r#"
        split resources.decode_nodes=0 resources.gpus_per_prefill=4 => ok
        name=x => error the job has no workers
        agg split => error both aggregated and split
        split resources.decode_workers=0 => error decode has no workers
        resources.agg_workers=1 => error agg has workers but no nodes
        resources.prefill_workers=1 resources.decode_workers=null resources.prefill_nodes=1 => error decode has no workers
        agg resources.gpus_per_node=0 => error cannot have 0 GPUs
        split resources.decode_nodes=-2 => error cannot have -2 nodes
        agg resources.agg_workers=9 => error 9 workers but only 8 GPUs
        agg backend.sglang_config.decode.tp-size=8 => warning are ignored
        split2 roles.decode.nodes=0 => error refuses `nodes: 0`
        agg2 roles.agg.nodes=colocate => error only decode
        split2 roles.decode.nodes=colocate roles.decode.gpus=4 => error needs `gpus` on both
        split2 roles.decode.nodes=colocate roles.decode.gpus=4 roles.prefill.gpus=4 => ok
        schema=2 frontend.type=none => ok
    "#,
    );
}

#[test]
fn counts_past_a_limit_are_refused_without_being_placed() {
    run_cases(
        "limit",
        &[],
        r#"
        agg resources.agg_workers=9223372036854775807 resources.gpus_per_agg=1 => error worker limit
        agg resources.gpus_per_agg=9223372036854775807 => error worker size limit
        agg resources.agg_nodes=1000000 => error worker size limit
        agg resources.agg_nodes=9223372036854775807 resources.gpus_per_agg=1 => error node limit
        agg bench benchmark.concurrencies=[9223372036854775807] => error concurrency limit
    "#,
    );
}

#[test]
fn node_allocation() {
    run_cases(
        "node-allocation",
        &[],
        r#"
        split resources.decode_workers=2 resources.gpus_per_decode=8 => error decode needs 2 nodes
        split resources.decode_nodes=0 => error do not fit beside prefill
        split resources.prefill_workers=2 resources.spread_workers=true => error prefill needs 2 nodes
        split resources.decode_nodes=0 resources.gpus_per_prefill=4 resources.gpus_per_decode=8 => error 4 GPUs are taken
        split resources.prefill_nodes=2 resources.gpus_per_prefill=4 => warning reserves 3 nodes and uses 2
        agg resources.agg_nodes=2 resources.gpus_per_agg=12 => warning given 2 whole nodes
        split vllm resources.gpus_per_prefill=4 resources.gpus_per_decode=4 backend.allow_prefill_decode_colocation=true => ok
        split resources.prefill_nodes=2 resources.gpus_per_prefill=8 resources.gpus_per_decode=16 => ok
        split resources.prefill_nodes=2 resources.gpus_per_prefill=8 resources.gpus_per_decode=16 resources.het_jobs=true => error decode needs 2 nodes
        split2 roles.decode.nodes=colocate roles.decode.gpus=4 roles.decode.workers=2 roles.prefill.gpus=4 => error do not fit
    "#,
    );
}

#[test]
fn dp_layout() {
    let cases = r#"
        agg vllm backend.vllm_config.aggregated={"data-parallel-size":4,"tensor-parallel-size":2} => ok
        agg vllm backend.vllm_config.aggregated={"data_parallel_size":"8"} => SEVERITY is text
        agg vllm backend.vllm_config.aggregated={"data-parallel-size":4} => SEVERITY do not use all of its 8 GPUs
        agg vllm backend.vllm_config.aggregated={"data-parallel-size":8,"headless":false} => SEVERITY `headless`
        agg vllm resources.agg_nodes=3 backend.vllm_config.aggregated={"data-parallel-size":4,"tensor-parallel-size":6} => SEVERITY neither divides
        agg vllm backend.dp_launch_mode=per_gpu backend.vllm_config.aggregated={"data-parallel-size":4} => ok
        agg vllm frontend.type=vllm backend.vllm_config.aggregated={"data-parallel-size":"8"} => ok
    "#;
    run_cases("dp-layout", &[], &cases.replace("SEVERITY", "warning"));
    run_cases("dp-layout", &["--srt-slurm", "1.0.68"], &cases.replace("SEVERITY", "error"));
    run_cases(
        "dp-layout",
        &["--srt-slurm", "1.0.53"],
        "agg vllm backend.vllm_config.aggregated.data-parallel-size=4 => ok",
    );
}

#[test]
fn placement() {
    run_cases(
        "placement",
        &[],
        r#"
        split frontend.orchestrator_placement=first_decode resources.het_jobs=true => ok
        split benchmark.client_placement=dedicated => error knows no `dedicated`
        agg frontend.orchestrator_placement=first_decode => error no decode workers
        split benchmark.client_placement=last_decode benchmark.client_dedicated_node=true => error must be `head`
        agg resources.het_jobs=true => error needs prefill and decode
        split vllm resources.het_jobs=true => error only on SGLang
        split2 resources.het_jobs=true frontend.placement.node=dedicated => error no node for the frontend
        split2 resources.het_jobs=true services=[{"name":"a","type":"ray","nodes":1}] => error no nodes for services
        agg2 benchmark.placement.node=dedicated => ok
    "#,
    );
}

#[test]
fn frontend() {
    run_cases(
        "frontend",
        &[],
        r#"
        split frontend.type=sglang => ok
        agg frontend.type=sglang-router => error knows no `sglang-router`
        agg2 frontend.type=brand-new => warning knows no
        agg vllm frontend.type=sglang => error works with sglang, not vllm
        agg trtllm frontend.type=trtllm_serve => error behind nginx
        split trtllm single frontend.type=trtllm_serve => ok
        split vllm single frontend.type=vllm => error cannot split
        agg2 single frontend.type=sglang roles.agg.workers=2 => error one aggregated worker, not 2
        agg2 frontend.type=none => error allows no workers
        agg2 frontend.type=sglang-router frontend.worker_selection={} => error needs the `dynamo` frontend
        agg2 engine={"type":"vllm","connector":"moriio"} => error needs the `vllm-router`
    "#,
    );
    run_cases(
        "frontend",
        &["--srt-slurm", "1.0.36"],
        "agg vllm single frontend.type=vllm => error needs srt-slurm 1.0.37",
    );
    run_cases(
        "frontend",
        &["--srt-slurm", "1.0.45"],
        r#"
        agg vllm single frontend.type=vllm => ok
        agg vllm single frontend.type=vllm resources.agg_nodes=2 => error spans nodes from srt-slurm 1.0.49
        agg trtllm single frontend.type=trtllm_serve => error from srt-slurm 1.0.51
    "#,
    );
}

#[test]
fn role_engine() {
    run_cases(
        "role-engine",
        &[],
        r#"
        split2 frontend.type=vllm-router roles.prefill.engine=vllm roles.decode.engine=tilert => ok
        split2 frontend.type=vllm-router roles.prefill.engine=vllm => error decode names no engine
        agg2 engine=vllm roles.agg.engine=sglang => error so does the whole job
        agg2 engine=vllm roles.agg.engine=vllm => warning so does the whole job
        agg2 roles.agg.engine=vllm => error cannot go with the `dynamo` frontend
        agg2 engine=trtllm roles.agg.kv_events=true roles.agg.extra_args=["--x"] => error is for sglang and vllm
        split2 roles.prefill.sidecar=true roles.decode.sidecar=false => error a role that has none
        agg2 roles.agg.sidecar=true frontend.type=sglang-router => error any frontend but
        agg2 engine={"type":"vllm","failover":{}} roles.agg.args.data-parallel-size=8 => error data parallelism
        agg2 engine={"type":"vllm","failover":{}} roles.agg.args.load-format=gms => ok
    "#,
    );
}

#[test]
fn a_role_with_an_engine_of_its_own_gets_that_engines_rules() {
    run_cases(
        "engine-flag",
        &[],
        r#"
        split2 roles.prefill.engine=vllm roles.prefill.args.max-num-seqs=8 roles.decode.engine=sglang roles.decode.args.max-running-requests=8 => ok
        split2 roles.prefill.engine=vllm roles.decode.engine=tilert roles.decode.args.its-own=8 => ok
        split2 roles.prefill.engine=vllm roles.prefill.args.max-running-requests=8 roles.decode.engine=tilert => warning max-running-requests
        split2 roles.prefill.engine=vllm roles.decode.engine=sglang roles.decode.container=lmsysorg/sglang:v0.5.17 roles.decode.args.max-num-seqs=8 => error SGLang 0.5.17 has no flag
        "#,
    );
}

#[test]
fn a_sweep_under_benchmark_is_refused_where_the_loader_refuses_it() {
    run_cases(
        "sweep-values",
        &[],
        r#"
        agg benchmark.sweep.a=[1] benchmark.sweep.mode=grid => warning has no effect
        agg benchmark.sweep.a=1 => error `a` of `benchmark.sweep` must be a list
        agg benchmark.sweep.parameters.a=1 => error must be a list
        agg benchmark.sweep.parameters=[1] => error must be a map
        "#,
    );
}

#[test]
fn dynamo_source() {
    run_cases(
        "dynamo-source",
        &[],
        r#"
        agg dynamo={"version":"0.8.0","hash":"abc","top_of_tree":false,"cargo_patches":["a"]} => ok
        agg dynamo={"hash":"abc","wheel":"1.0"} => error both say
        agg dynamo.wheel=dynamo.whl => error not a file
        agg dynamo.cargo_patches=["a"] => error needs a commit
        agg2 dynamo.source={} => error names no source
        agg2 dynamo.source={"rev":"abc","pypi":"1.0"} => error both say
        agg2 dynamo.source.git=url => error needs `dynamo.source.rev`
        agg2 dynamo.source.rev=main => error branch that moves
        agg2 dynamo.source={"rev":"v1","sha":"ABCD"} => error hexadecimal
        agg2 dynamo.source={"git":"url","rev":"v1","sha":"abcd"} => ok
    "#,
    );
}

#[test]
fn mooncake_store() {
    run_cases(
        "mooncake-store",
        &[],
        r#"
        agg backend.mooncake_kv_store={} => ok
        split vllm backend.mooncake_kv_store={} => error neither
        split vllm backend.mooncake_kv_store={} backend.vllm_config.decode.kv_transfer_config=MooncakeConnector => ok
        split2 services=[{"name":"m","type":"mooncake-master"}] => error neither
    "#,
    );
}

#[test]
fn services() {
    run_cases(
        "services",
        &[],
        r#"
        agg2 services=[{"name":"a","type":"ray"},{"name":"a","type":"ray"}] => error two services
        agg2 services=[{"name":"a"}] => error needs a `command`
        agg2 services=[{"name":"nats","enabled":false}] => ok
        agg2 services=[{"name":"a","type":"mooncake-master"},{"name":"b","type":"mooncake-master"}] => error at most one
        agg2 services=[{"name":"a","type":"ray","placement":{"pool":"a"}}] => error has `nodes`
        agg2 bench services=[{"name":"a","command":["x"],"terminal":true}] => error must be `manual`
        agg2 host_setup.commands=[""] => error blank
        agg2 host_setup.timeout_seconds=0 => error at least 1
        agg2 health_check.extra_fatal_log_patterns=["abort(","[(]x\\("] => error never closed
    "#,
    );
}

#[test]
fn benchmark() {
    run_cases(
        "benchmark",
        &[],
        r#"
        agg bench benchmark.req_rate=inf => ok
        agg benchmark.type=agentperf => error knows no
        agg2 benchmark.type=brand-new => warning knows no
        agg bench benchmark.isl=null => error needs `benchmark.isl`
        agg bench benchmark.isl=null benchmark.dataset_name=custom => error needs `benchmark.dataset_path`
        agg benchmark.type=custom => error needs `benchmark.command`
        agg benchmark={"type":"trace-replay","concurrencies":"4"} => error needs `benchmark.trace_file`
        agg benchmark.type=router => error SGLang's router
        agg benchmark={"type":"gsm8k","repeat":0,"num_shots":0} => error `benchmark.repeat` must be at least 1
        agg benchmark={"type":"mooncake-router","mooncake_workload":"chat"} => error knows no `chat`
        agg bench benchmark.req_rate=0.5 => warning which means no limit
        agg bench benchmark.req_rate="0.5" => ok
        agg bench benchmark.req_rate=fast => error must be a number
        agg bench benchmark.type=sglang-bench benchmark.req_rate=0 => error must be a number
        agg bench benchmark.random_range_ratio=80 => error from 0 to 1
        agg2 benchmark={"type":"custom","command":"x","isl":8,"use_chat_template":true} => error refuses `isl`
    "#,
    );
}

#[test]
fn concurrencies() {
    run_cases(
        "concurrencies",
        &[],
        r#"
        agg bench benchmark.concurrencies=8x4 => ok
        agg bench benchmark.concurrencies=4X8 => error cannot read
        agg bench benchmark.concurrencies=[] => error no concurrency
        agg bench benchmark.concurrencies=[0] => error at least 1
        agg bench benchmark.concurrencies=[2,4,2] => warning 2 comes twice
        agg bench power benchmark.concurrencies=2x2 => error 2 comes twice
    "#,
    );
}

#[test]
fn near_miss_number() {
    run_cases(
        "near-miss-number",
        &[],
        r#"
        agg bench benchmark.isl=8129 => warning from 8192
        agg bench benchmark.osl=1025 => warning from 1024
        agg bench benchmark.isl=8000 benchmark.osl=1000 benchmark.concurrencies=[1025] => ok
        agg bench benchmark.isl=1224 benchmark.osl=1664 => warning input length
    "#,
    );
}

#[test]
fn profiling() {
    run_cases(
        "profiling",
        &[],
        r#"
        split profiling={"type":"torch","prefill":{},"decode":{}} => ok
        split profiling={"type":"torch","prefill":{}} => error needs `profiling.decode`
        agg profiling={"type":"nsys","aggregated":{},"decode":{}} => error does not have
        agg trtllm profiling={"type":"torch","aggregated":{}} => error no `torch` profiler
        agg profiling={"type":"nsys-time","delay_secs":1} => error needs `profiling.duration_secs`
        agg profiling={"type":"nsight","aggregated":{}} => warning knows no
        agg2 engine=vllm profiling={"type":"nsys","aggregated":{}} roles.agg.args.profiler-config=x => error sets `profiler-config`
    "#,
    );
}

#[test]
fn telemetry() {
    let on_fork = "agg bench power telemetry.provider=dcgm-power telemetry.default_frequency=1";
    let cases =
        format!("{on_fork} telemetry.collector_join_timeout_seconds=10 => SEVERITY must be above 10\n{on_fork} => ok");
    run_cases("telemetry", &[], &cases.replace("SEVERITY", "warning"));
    run_cases("telemetry", &["--srt-slurm", "1.0.53"], &cases.replace("SEVERITY", "error"));
    run_cases(
        "telemetry",
        &["--srt-slurm", "1.0.53"],
        r#"
        agg bench power telemetry.provider=dcgm-power => error its default is 5
        agg telemetry.enabled=true => ok
    "#,
    );
    run_cases(
        "telemetry",
        &[],
        r#"
        agg bench telemetry.enabled=true => error is needed to measure power
        agg bench power telemetry.dcgm_exporter.port=70000 => error from 1 to 65535
        agg bench power telemetry.storage_subdir=a/../b => error below the job's logs
        agg bench power telemetry.startup_timeout_seconds=0 => error above 0
        agg power benchmark.type=gsm8k => error must be `sa-bench`
        split bench power benchmark.client_placement=last_decode => error must be `head`
        agg bench power infra.etcd_nats_dedicated_node=true => error does not allow
        agg2 bench power telemetry.collect_interval_ms=3001 => error at most 3000
        agg2 power benchmark={"type":"custom","command":"x","concurrencies":[4]} telemetry.collect_interval_ms=1000 => ok
        agg observability.tachometer.enabled=true => error needs `observability.enabled`
        agg bench power observability={"enabled":true,"tachometer":{"enabled":true,"storage_subdir":"power"}} => error must differ
    "#,
    );
}

#[test]
fn reserved_port() {
    run_cases(
        "reserved-port",
        &[],
        r#"
        agg power telemetry.dcgm_exporter.port=9401 => ok
        agg power telemetry.dcgm_exporter.port=9401 resources.gpu_type=gb300 => warning on some gb300 clusters
        agg power telemetry.dcgm_exporter.port=2379 => error for etcd
        agg power telemetry.dcgm_exporter.port=7500 => warning system servers
        agg2 power observability.tachometer.node_exporter.port=19401 => error are both 19401
        split backend.sglang_config.prefill.disaggregation-bootstrap-port=30001 => ok
        split frontend.type=sglang backend.sglang_config.prefill.disaggregation-bootstrap-port=30001 => warning the router
    "#,
    );
}

#[test]
fn braces_in_variables_and_mounts() {
    run_cases(
        "env-placeholder",
        &[],
        r#"
        agg environment.A=/tmp/{node}-{node_id}-{{x}}-{rank} => ok
        agg environment.A="{\"a\":1}" => error a broken placeholder
        agg backend.aggregated_environment.A=a} => error a broken placeholder
        agg environment.A=x{0} => error a broken placeholder
        agg environment.A=/tmp/{job_id} => warning does not fill in `{job_id}`
        agg trtllm environment.A="{\"a\":1}" => ok
        agg trtllm environment.A=/tmp/{node} => warning does not fill in `{node}`
    "#,
    );
    run_cases(
        "mount",
        &[],
        r#"
        agg container_mounts={"$HOME/{job_id}":"/out"} extra_mount=["/a:/b:ro"] => ok
        agg extra_mount=["/a"] => error no path in the container
        agg container_mounts={"${HOME}/x":"/out"} => error no placeholder `{HOME}`
        agg container_mounts={"/x":"/out{"} => error a broken placeholder
    "#,
    );
}

#[test]
fn hardware_fact() {
    run_cases(
        "hardware-fact",
        &[],
        r#"
        agg resources.gpus_per_node=1 => ok
        agg resources.gpu_type=GB200 => error has 4 GPUs, not 8
        agg resources={"gpu_type":"h100","agg_nodes":1,"agg_workers":1} => warning is 4 when left out
        agg model.container=vllm/vllm-openai:nightly-arm64 => error is for arm64
        agg model.container=lmsysorg/sglang:v0.5.9-rocm700 => error is for rocm
        agg resources.gpu_type=mi355x model.container=lmsysorg/sglang:v0.5.9-rocm700 => ok
        agg environment.TORCH_CUDA_ARCH_LIST="9.0" => warning b200 is 10.0
        agg environment.TORCH_CUDA_ARCH_LIST=8.0;9.0+PTX => ok
        agg resources.gpu_type=b300 environment.TORCH_CUDA_ARCH_LIST="10.0" => ok
        agg resources.gpu_type=b300 environment.TORCH_CUDA_ARCH_LIST=10.0a => warning b300 is 10.3
        agg resources.gpu_type=mi355x environment.PYTORCH_ROCM_ARCH=gfx942 => warning is gfx950
    "#,
    );
}

#[test]
fn label_mismatch() {
    run_cases(
        "label-mismatch",
        &[],
        r#"
        split bench name=sglang-b200-mxfp8-kv-fp4-disagg-1p1d-8k1k-stp-conc4-no-mtp @file=b200/8k1k/job.yaml => ok
        split name=x-1p2d => warning 1 prefill and 1 decode worker
        split name=x-1p2d resources.decode_nodes=2 => ok
        split @file=ctx2dep4_gen1dep8.yaml => warning the file name says `ctx2dep4_gen1dep8`
        agg bench @file=1k1k/job.yaml => warning the folder says `1k1k`
        agg bench @file=1k1k/job-8k1k.yaml => ok
        agg bench name=ISL1K_OSL1K => warning says `ISL1K`
        agg name=H200-x => warning the GPU is b200
        agg @file=b200-fp4/job.yaml => warning the precision is fp8
        agg @file=vllm/job.yaml => warning the engine is sglang
        agg name=disagg => warning the job is aggregated
        agg name=x-mtp => warning does not speculate
        agg name=x-stp backend.sglang_config.aggregated.speculative-algorithm=EAGLE => warning agg speculates
        agg trtllm name=mtp3 backend.trtllm_config.aggregated.speculative_config={"decoding_type":"MTP","max_draft_len":1} => warning drafts 1 token
        agg bench name=conc64 => warning is not measured
        split trtllm name=ctx1_gen1_dep8 backend.trtllm_config.decode.tensor_parallel_size=8 => warning decode is tep8
        agg model.container=nvcr.io#a/b:1 identity.container.image=nvcr.io/a/b:2 => warning records `nvcr.io/a/b:2`
        agg model.container=nvcr.io#a/b:1 identity.container.image=nvcr.io/a/b:1@sha256:00 => ok
        agg identity.container.image=a/b:2 => ok
    "#,
    );
}

#[test]
fn what_a_fork_adds_to_schema_1_is_an_error_only_for_a_release() {
    for (arguments, severity) in [(&[][..], "warning"), (&["--srt-slurm", "1.0.68"], "error")] {
        let case = |rule, settings, part| run_cases(rule, arguments, &format!("agg {settings} => {severity} {part}"));
        case("frontend", "vllm frontend.type=vllm-router", "`vllm-router`");
        case("unknown-key", "vllm backend.set_visible_devices=true", "set_visible_devices`");
        case("unknown-key", "backend.type=atom backend.atom_config={}", "`atom_config`");
        case("wrong-type", "backend.type=atom", "`atom`");
    }
    run_cases("wrong-type", &[], "agg backend.type=vlm => error `vlm`");
}

#[test]
fn telemetry_may_use_the_clusters_exporter_in_schema_2() {
    run_cases(
        "telemetry",
        &[],
        r#"
        agg2 bench telemetry.enabled=true => ok
        agg bench telemetry.enabled=true => error is needed to measure power
        agg2 bench telemetry.enabled=true telemetry.dcgm_exporter=null => error is needed to measure power
        agg2 benchmark.type=gsm8k telemetry={"enabled":true,"dcgm_exporter":null,"cpu_power_exporter":{}} => ok
        agg2 observability.tachometer.node_exporter={"container_image":"","port":9101,"binary":"bin/x"} => ok
    "#,
    );
    let job = serde_json::to_string(&recipe("agg2 bench telemetry.enabled=true")).unwrap();
    let cluster = "launcher: docker\ndocker_args: [--rm]\ndefault_reuse_container: true\n";
    let sandbox = Sandbox::with(&[("job.yaml", &job), ("srtslurm.yaml", cluster)]);
    sandbox.run(&["check", "--deny-warnings", "job.yaml"]).exits(0);
    sandbox.write("srtslurm.yaml", format!("{cluster}default_gpu_exporter: null\n"));
    sandbox.run(&["check", "job.yaml"]).exits(1).says("is needed to measure power");
}

#[test]
fn spread_workers_and_listed_gpus_are_placed_as_in_schema_2() {
    let spread = "split2 resources.spread_workers=true roles.prefill.nodes=2 roles.prefill.workers=2 \
                  roles.decode.nodes=colocate roles.decode.workers=2";
    let listed = "agg2 roles.agg.workers=2 roles.agg.gpus=2";
    let cases = format!(
        "{spread} roles.prefill.gpus=1 roles.decode.gpus=1 => ok
         {spread} roles.prefill.gpus=6 roles.decode.gpus=4 => error node
         {spread} roles.prefill.gpus=1 roles.decode.gpus=1 roles.prefill.workers=3 => error node
         {listed} roles.agg.nodes=2 roles.agg.gpu_indices=[0,2] => ok
         {listed} roles.agg.gpu_indices=[0,2] => error node
         {listed} roles.agg.gpu_indices=[[0,2],[1,3]] => ok"
    );
    run_cases("node-allocation", &[], &cases);
    let cases = format!(
        "{listed} roles.agg.gpu_indices=[[0,2],[1,3]] => ok
         {listed} roles.agg.gpu_indices=[[0,2],[1,2]] => error GPU 2 twice
         {listed} roles.agg.gpu_indices=[0,8] => error GPU 8
         {listed} roles.agg.gpu_indices=[] => error must list 2"
    );
    run_cases("placement", &[], &cases);
}

#[test]
fn what_late_releases_of_schema_2_refuse() {
    run_cases(
        "frontend",
        &[],
        r#"
        agg2 frontend.epp_config={} => error needs the `llm-d` frontend
        agg2 engine=vllm frontend.type=llm-d frontend.epp_config={} => ok
        agg2 frontend.worker_selection={} frontend.args.router-policy-config=p => error cannot go with
        agg2 frontend.worker_selection={} environment.DYN_ROUTER_POLICY_CONFIG=p => error cannot go with
        agg2 frontend.args.router-policy-config=p => ok
    "#,
    );
    let master = r#"services=[{"name":"m","type":"mooncake-master"}]"#;
    let store = "agg2 engine=trtllm roles.agg.args.kv_connector_config.connector=mooncake-store";
    let folder = "roles.agg.args.kv_connector_config.mooncake_store.run_dir=/a";
    let cases = format!(
        "agg2 engine=trtllm {master} => error no worker uses
         {store} {master} => ok
         {store} => error has no settings
         {store} roles.agg.env.MOONCAKE_CONFIG_PATH=/a => ok
         {store} {folder} => error has no settings
         {store} {folder} frontend.type=trtllm_serve => ok
         agg2 engine=vllm roles.agg.mooncake_store_config.a=1 => error needs a Mooncake master
         agg2 {master} roles.agg.mooncake_store_config.a=1 => error not sglang"
    );
    run_cases("mooncake-store", &[], &cases);
    run_cases(
        "role-engine",
        &[],
        "agg2 engine.type=trtllm engine.numa_memory_bind=local => error CPUs to be bound
         agg2 engine.type=trtllm engine.numa_memory_bind=preferred engine.numa_cpu_bind=true => ok
         agg2 engine.type=trtllm engine.numa_memory_bind=true => ok",
    );
    let nsys = "agg2 profiling.type=nsys profiling.aggregated.worker_index=1";
    let cases = format!(
        "{nsys} profiling.aggregated.capture_scope=selected => error no worker 1
         {nsys} profiling.aggregated.capture_scope=selected roles.agg.workers=2 => ok
         {nsys} profiling.aggregated.capture_scope=selected engine=trtllm => ok
         {nsys} => ok"
    );
    run_cases("profiling", &[], &cases);
    run_cases(
        "services",
        &[],
        r#"
        agg2 services=[{"name":"a","type":"lmcache-server"}] => ok
        agg2 services=[{"name":"a","type":"mooncake-mastr"}] => error knows no `mooncake-mastr`
        agg2 services=[{"name":"a","type":"redis"}] => warning knows no `redis`
    "#,
    );
}

#[test]
fn other_engines_and_services_alone_get_no_error() {
    let jobs = [
        "agg2 bench engine=tokenspeed roles.agg.gpus=8 roles.agg.args.attn-tp-size=8 frontend.type=smg",
        "split2 engine.type=tilert engine.served_model_name=m frontend.type=tilert-router",
        "split2 roles.prefill.engine=vllm roles.decode.engine=tilert frontend.type=tilert-router",
        "agg2 single engine.type=llamacpp engine.model_file=m.gguf engine.metrics=true frontend.type=llamacpp",
        "agg2 single engine=llamacpp frontend.type=llamacpp roles.agg.args.ctx-size=4096",
        r#"schema=2 frontend.type=none services=[{"name":"a","command":["run"],"nodes":2,"terminal":true}]"#,
        "agg2 bench benchmark.env.A=b benchmark.endpoint=/v1/x reuse_container=true model.hf_snapshot_path=/a",
    ];
    for settings in jobs {
        Sandbox::with(&[("job.yaml", &recipe(settings).to_string())]).run(&["check"]).exits(0);
    }
}
