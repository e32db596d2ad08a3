//! The JSON Schemas of an srt-slurm checkout, which may have fields that the catalog lacks.

use serde_json::json;

use crate::support::Sandbox;

const JOB: &str = "schema: 2
name: demo
model: {path: m, container: c, precision: fp8}
resources: {gpu_type: b200, gpus_per_node: 1}
engine: {type: vllm, warmth: 1}
dynamo: {event_plane: pigeon}
roles: {agg: {nodes: 1, workers: 1, colour: red}}
services: [{name: a, command: [run], patience: 2}]
novelty: {depth: 1}
";

fn add_checkout(sandbox: &Sandbox, folder: &str) {
    let section = |properties| json!({"type": "object", "properties": properties});
    let engine = |name, key: &str| section(json!({"type": {"enum": [name]}, key: {"type": "integer"}}));
    let job = section(json!({
        "novelty": {"$ref": "#/$defs/Loop"},
        "engine": {"anyOf": [engine("vllm", "warmth"), engine("sglang", "chill")]},
        "dynamo": section(json!({"event_plane": {"anyOf": [{"enum": ["pigeon"]}]}})),
        "roles": {"additionalProperties": section(json!({"colour": {}}))},
        "services": {"items": section(json!({"patience": {}}))},
    }));
    let recipe = json!({"else": {"$ref": "#/$defs/Job"}, "$defs": {"Job": job, "Loop": {"$ref": "#/$defs/Loop"}}});
    sandbox.write(&format!("{folder}/docs/schema/recipe.schema.json"), recipe.to_string());
    sandbox.write(&format!("{folder}/docs/schema/cluster.schema.json"), section(json!({"mood": {}})).to_string());
}

#[test]
fn a_field_of_the_checkout_is_never_unknown() {
    let source = "model m { repo = \"a/b\"; precision = fp8 }
        recipe r { model = m; hardware = b200; engine = vllm; image = \"c\"; topology = agg; srt.novelty.depth = 1 }";
    for folder in [".", "utils/srt-slurm", "inferencex-e2e/utils/srt-slurm"] {
        let sandbox = Sandbox::with(&[("a/job.yaml", JOB), ("a/r.recipe", source), ("srtslurm.yaml", "mood: calm\n")]);
        assert_eq!(sandbox.findings(&["a"]).len(), 7);
        add_checkout(&sandbox, folder);
        sandbox.run(&["check", "--deny-warnings", "a"]).exits(0);
    }
}

#[test]
fn what_the_checkout_lacks_is_still_reported() {
    let changes = [
        ("warmth", "chill"),
        ("pigeon", "raven"),
        ("colour", "color"),
        ("{agg:", "{encode: {}, agg:"),
        ("novelty", "news"),
    ];
    for (old, new) in changes {
        let sandbox = Sandbox::with(&[("job.yaml", &JOB.replace(old, new))]);
        add_checkout(&sandbox, ".");
        assert_eq!(sandbox.findings(&[]).len(), 1, "{new}");
    }
}

#[test]
fn a_schema_that_is_no_json_gets_a_warning() {
    let sandbox = Sandbox::with(&[("job.yaml", JOB), ("docs/schema/recipe.schema.json", "{")]);
    sandbox.run(&["check"]).exits(0).says("this is no JSON").says("has no key `novelty`");
}
