//! Reading, writing and converting keep the job.

use super::{FileKind, ReadOptions, RecipeFile, convert, document, other_spellings, path_of, read, read_cluster};
use crate::base::value::{Map, Node, Text, Value};
use crate::engine::Origin;
use crate::srt::{Deployment, Schema, Target};
use crate::yaml::tests::{corpus, parsed};

const HEAD: &str = "name: demo\nmodel: {path: m, container: c, precision: fp8}\n";

fn recipe(text: &str) -> Option<RecipeFile> {
    read(&parsed(text), ReadOptions::default(), &mut Vec::new())
}

fn job(text: &str) -> Deployment {
    recipe(text).unwrap().variants.remove(0).deployment
}

fn map(text: &str) -> Map {
    parsed(text).root.value.into_map().unwrap()
}

/// The job as source would hand it over for a target, then converted. The error has the messages.
fn converted(mut job: Deployment, target: &str) -> Result<Map, String> {
    if job.frontend() == "sglang-router" {
        job.common.fields.set_at(&["frontend", "type"], Node::derived("sglang-router", job.common.span));
    }
    (job.origin, job.target) = (Origin::Source, target.parse::<Target>().unwrap());
    let mut faults = Vec::new();
    convert(&mut job, &mut faults);
    let messages: Vec<&str> = faults.iter().map(|fault| fault.message.as_str()).collect();
    if faults.is_empty() { Ok(document(job)) } else { Err(messages.join("\n")) }
}

#[track_caller]
fn assert_same(found: Map, expected: Map, name: &str) {
    let (found, expected) = (Value::Map(found), Value::Map(expected));
    assert!(found == expected, "{name}:\n{}\n{}", found.to_json(), expected.to_json());
}

#[test]
fn every_real_recipe_is_written_back_as_it_was() {
    let Some(files) = corpus("") else { return };
    let mut recipes = 0;
    for (name, text) in &files {
        let Some(file) = recipe(text) else { continue };
        recipes += 1;
        for variant in file.variants {
            let job = variant.deployment;
            let written = document(job.clone());
            if file.kind == FileKind::Plain {
                assert_same(written.clone(), map(text), name);
            }
            let own_target = if job.target.schema == Schema::V1 { "1" } else { "2" };
            assert_same(converted(job, own_target).unwrap(), written, name);
        }
    }
    assert_eq!(recipes, 1024 + 4 + 18);
}

#[test]
fn conversion_agrees_with_upstreams_migration() {
    let Some(files) = corpus("schema2/pairs") else { return };
    for [(name, old), (_, new)] in files.as_chunks().0 {
        let (mut old, new) = (job(old), map(new));
        old.common
            .fields
            .set_at(&["engine", "type"], Node::derived(old.common.engine.unwrap().name(), old.common.span));
        // Upstream edited these by hand in the same change.
        old.fields.remove_at(&["telemetry", "collector_join_timeout_seconds"]);
        if let Some(args) = new.get_at(&["frontend", "args"]).filter(|_| name.contains("infra-kv-events")) {
            old.fields.set_at(&["frontend", "args"], args.clone());
        }
        if name.contains("colocated") {
            old.roles[1].nodes.as_mut().unwrap().node.value = "colocate".into();
        }
        assert_same(converted(old, "2").unwrap(), new, name);
    }
}

#[test]
fn real_recipes_convert_to_valid_schema_2_fields() {
    let Some(files) = corpus("") else { return };
    let mut faults = std::collections::BTreeSet::new();
    for variant in files.iter().filter_map(|(_, text)| recipe(text)).flat_map(|file| file.variants) {
        match converted(variant.deployment, "2") {
            Ok(written) => {
                let (mut text, mut found) = (String::new(), Vec::new());
                crate::yaml::write(&written, &mut text);
                super::check_fields(&job(&text), &mut found);
                faults.extend(found.iter().map(|fault| fault.message.clone()));
            }
            Err(message) => faults.extend(message.lines().map(String::from)),
        }
    }
    let lost = ["benchmark.aiperf_server_metrics", "benchmark.tokenizer_mode", "observability.scrape_metrics"];
    assert_eq!(Vec::from_iter(faults), lost.map(|path| format!("srt-slurm 2.x has nothing like `{path}`")));
}

/// A job with one aggregated worker whose `fields` are given.
fn with_fields(fields: &str) -> Deployment {
    let mut deployment = job(&format!("{HEAD}resources: {{agg_workers: 1}}"));
    deployment.fields = map(fields);
    deployment
}

#[test]
fn fields_convert_in_both_directions() {
    for (old, new) in [
        ("backend: {type: vllm, connector: null}", "engine: {type: vllm, connector: null}"),
        ("backend: {type: vllm, set_cuda_visible_devices: true}", "engine: {type: vllm, set_visible_devices: true}"),
        ("backend: {type: trtllm}", "engine: trtllm"),
        ("backend: {kv_events_config: {aggregated: true}}", "roles: {agg: {kv_events: true}}"),
        ("dynamo: {hash: abc, cargo_patches: [p]}", "dynamo: {source: {rev: abc, patches: [p]}}"),
        ("dynamo: {version: 1.0.1}", "dynamo: {source: {pypi: 1.0.1}}"),
        ("frontend: {dedicated_node: true}", "frontend: {placement: {node: dedicated}}"),
        ("benchmark: {client_placement: last_decode}", "benchmark: {placement: {node: last_decode}}"),
        ("telemetry: {default_frequency: 0.5}", "telemetry: {collect_interval_ms: 500}"),
        (
            "observability: {tachometer: {default_frequency: 5.0}}",
            "observability: {tachometer: {collect_interval_ms: 200}}",
        ),
        (
            "infra: {etcd_nats_dedicated_node: true}",
            "services: [{name: etcd, type: etcd, placement: {node: dedicated}}]",
        ),
        ("infra: {nats_max_payload_mb: 8}", "services: [{name: nats, type: nats, options: {max_payload_mb: 8}}]"),
        (
            "backend: {mooncake_kv_store: {master_extra_args: [a]}}",
            "services: [{name: mooncake-master, type: mooncake-master, args: [a]}]",
        ),
    ] {
        for (target, spelling) in [("1", old), ("2", new)] {
            let mut expected = with_fields(spelling);
            expected.target = target.parse().unwrap();
            let expected = document(expected);
            for stated in [old, new] {
                assert_same(converted(with_fields(stated), target).unwrap(), expected.clone(), stated);
            }
        }
    }
}

#[test]
fn conversion_drops_or_moves_what_schema_2_has_no_place_for() {
    let stated = "backend: {mooncake_kv_store: {env: {A: 1}}}\ndynamo: {version: '1', wheel: '2'}\n\
                  benchmark: {type: custom, isl: 8, env: {B: true}}";
    let expected = "schema: 2\nservices: [{name: mooncake-master, type: mooncake-master}]\ndynamo: {source: {wheel: \
        '2'}}\n\
                    benchmark: {type: custom, env: {B: 'true'}}\nroles: {agg: {workers: 1, env: {A: '1'}}}";
    assert_same(converted(with_fields(stated), "2").unwrap(), map(expected), stated);
}

#[test]
fn what_a_target_cannot_express_is_named() {
    for (target, stated, named) in [
        ("1", "host_setup: {commands: [a]}", "`host_setup`"),
        ("1", "telemetry: {dcgm_exporter: {binary: a}}", "`telemetry.dcgm_exporter.binary`"),
        ("1", "engine: {type: trtllm, publish_metrics: false}", "`engine.publish_metrics`"),
        ("1", "roles: {agg: {sidecar: true}}", "`roles.agg.sidecar`"),
        ("1", "dynamo: {source: {git: fork, rev: a}}", "`dynamo.source.git`"),
        ("1", "services: [{name: head, type: ray}]", "head"),
        ("1", "frontend: {type: vllm-router}", "vllm-router"),
        ("2", "observability: {scrape_metrics: true}", "`observability.scrape_metrics`"),
        ("2", "infra: {etcd_nats_dedicated_node: true}\nfrontend: {type: vllm}", "Dynamo frontend"),
        ("2", "roles: {agg: {args: {a: 1}}}", "cannot set `roles.agg.args`"),
    ] {
        let message = converted(with_fields(stated), target).unwrap_err();
        assert!(message.contains(named), "{stated}: {message}");
    }
}

#[test]
fn each_spelling_names_the_others() {
    let others = |path: &str| {
        let path: Vec<Text> = path.split('.').map(Text::from).collect();
        other_spellings(&path).iter().map(|other| other.join(".")).collect::<Vec<_>>()
    };
    assert_eq!(others("dynamo.hash"), ["dynamo.source.rev"]);
    assert_eq!(others("engine.connector"), ["backend.connector"]);
    assert_eq!(others("frontend.placement.node"), ["frontend.orchestrator_placement", "frontend.dedicated_node"]);
    assert!(others("frontend.type").is_empty());
}

#[test]
fn selectors_pick_variants_as_srtctl_does() {
    let base = HEAD.replace("\nm", ", m");
    let file =
        recipe(&format!("base: {{{base}}}\nzip_override_g: {{setup_script: [a, b]}}\noverride_x: {{}}")).unwrap();
    let names = |selector| {
        file.selected(selector).iter().map(|job| job.deployment.name().unwrap().to_text()).collect::<Vec<_>>()
    };
    assert_eq!(names(""), ["demo_x", "demo_g_0", "demo_g_1"]);
    assert_eq!(names("base"), ["demo"]);
    assert_eq!(names("zip_override_g[1]"), ["demo_g_1"]);
    assert_eq!(names("zip_*"), ["demo_g_0", "demo_g_1"]);
    assert_eq!(names("override_?"), ["demo_x"]);
    assert!(names("x").is_empty());
}

#[test]
fn swept_values_become_text_in_pythons_spelling() {
    let sweep = "sweep: {a: [0.00001, true], b: [[1, 2]]}\nenvironment: {A: '{a} {b} {node}'}\nextra_mount: '{b}'";
    let jobs = recipe(&format!("{HEAD}{sweep}")).unwrap().variants;
    let expected = "name: demo_a1e-05_b[1, 2]\nenvironment: {A: '1e-05 1,2 {node}'}\nextra_mount: [1, 2]";
    assert_same(jobs[0].deployment.fields.clone(), map(&format!("{HEAD}{expected}")), "first job");
    assert_eq!(jobs[1].selector(), "a=True, b=[1, 2]");
}

#[test]
fn a_cluster_resolves_aliases_and_fills_defaults() {
    let cluster =
        read_cluster(parsed("containers: {c: 'lmsysorg/sglang:v0.5.8'}\ndefault_account: lab"), None).unwrap();
    let options = ReadOptions { cluster: Some(&cluster), ..ReadOptions::default() };
    let job = read(&parsed(HEAD), options, &mut Vec::new()).unwrap().variants.remove(0).deployment;
    assert_eq!(job.release.version().unwrap().to_string(), "0.5.8");
    assert_eq!(job.fields.get_at(&["slurm", "account"]).unwrap().as_str(), Some("lab"));
    assert_eq!(path_of(&job, job.container().unwrap().span).unwrap(), "model.container");
    assert!(read_cluster(parsed("default_acount: lab"), None).unwrap_err().message.contains("ignores this whole file"));
}
