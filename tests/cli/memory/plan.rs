//! `plan`.

use serde_json::Value;

use super::{configs, json_of};
use crate::support::{Run, Sandbox};

fn words(call: &str) -> Vec<&str> {
    let [model, hardware, engine, workload, rest @ ..] = &call.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{call}")
    };
    [&["plan", model, "--hardware", hardware, "--engine", engine, "--workload", workload], rest].concat()
}

/// `call` is the model, the hardware, the engine, the workload and any options.
fn plan(sandbox: &Sandbox, call: &str) -> Run {
    sandbox.run(&words(call))
}

fn names<'j>(entries: &'j Value, role: &str) -> Vec<&'j str> {
    let of_role = entries.as_array().unwrap().iter().filter(|entry| entry["role"] == role);
    of_role.map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn it_lists_what_fits_and_says_why_the_rest_does_not() {
    let json = json_of(&Sandbox::new(), &words("deepseek-r1 h200 sglang 8k1k --nodes 1"));
    assert_eq!(json["model"]["params"], 671_025_397_760_i64);
    for role in ["agg", "decode"] {
        assert_eq!(names(&json["layouts"], role), ["tp(8)", "tep(8)", "tp(8, dp-attention = true)", "dep(8)"]);
        assert!(names(&json["refused"], role).contains(&"tp(4)"));
    }
    assert!(json["refused"].as_array().unwrap().iter().all(|entry| entry["rule"] == "weights-fit"));
    let requests = |at: usize| json["layouts"][at]["memory"]["requests"].as_i64().unwrap();
    assert!(requests(3) > 3 * requests(0));
    assert!(json["layouts"][0]["mtp"]["memory"]["requests"].as_i64().unwrap() < requests(0));
}

#[test]
fn the_written_recipe_has_no_finding_and_caps_that_fit() {
    for (call, has_mtp) in [
        ("zai-org/GLM-5.2-FP8 h200 sglang 8k1k --nodes 2", true),
        ("Qwen/Qwen3.5-397B-A17B-FP8 h200 sglang 1k1k --nodes 1", true),
        ("nvidia/Kimi-K2.5-NVFP4 gb300 vllm 3000/500 --nodes 2", false),
        ("dsr1-fp4 b200 trtllm 8k1k --nodes 1", true),
        ("qwen3-8b mi300x vllm agentic --nodes 1", false),
        ("deepseek-v4-pro mi355x atom 1k1k", true),
    ] {
        let sandbox = Sandbox::new();
        plan(&sandbox, &format!("{call} -o new/a.recipe")).exits(0).says("wrote new/a.recipe");
        assert_eq!(sandbox.read("new/a.recipe").contains("variant mtp"), has_mtp, "{call}");
        sandbox.run(&["check", "--deny-warnings"]).exits(0);
        sandbox.run(&["fmt", "--check"]).exits(0);
        let rows = json_of(&sandbox, &["list"])["rows"].take();
        assert!(rows.as_array().unwrap().len() >= 2 || call.contains("agentic"), "{call}");
        for row in rows.as_array().unwrap() {
            let (job, peak) = (&row["jobs"][0], row["concurrencies"].as_array().unwrap().last().unwrap().as_i64());
            let fit = job["roles"]["agg"]["memory"]["requests"].as_i64().or(Some(i64::MAX));
            assert!(peak <= job["capacity"].as_i64() && job["capacity"].as_i64() <= fit, "{call}: {job:#}");
        }
    }
}

#[test]
fn a_config_is_named_from_the_recipes_folder() {
    let sandbox = Sandbox::with(&[("models/My Model-BF16/config.json", &configs::config().to_string()), ("out/x", "")]);
    for output in ["out/a.recipe", "not/yet/b.recipe"] {
        let options = ["--hardware", "h100", "--engine", "sglang", "-w", "1k1k", "--nodes", "1", "-o", output];
        sandbox.run(&[&["plan", "models/My Model-BF16"], &options[..]].concat()).exits(0);
        sandbox.run(&["check", "--deny-warnings", output]).exits(0);
    }
    assert!(sandbox.read("out/a.recipe").contains("model my-model {\n  config = \"../models/My Model-BF16\"\n"));
}

#[test]
fn nothing_is_written_if_nothing_fits_or_the_file_exists() {
    let sandbox = Sandbox::with(&[("mine.recipe", "# mine\n")]);
    plan(&sandbox, "kimi-k3 h100 vllm 8k1k --nodes 1 -o a.recipe")
        .exits(1)
        .says("nothing fits as a worker on up to 1 node");
    plan(&sandbox, "qwen3-8b h100 vllm 64k1k -o a.recipe").exits(1).says("the model's longest context is 40960");
    plan(&sandbox, "qwen3-8b h100 vllm 1k1k -o mine.recipe").exits(2).says("exists already");
    assert_eq!((sandbox.files("."), sandbox.read("mine.recipe")), (vec!["mine.recipe".to_owned()], "# mine\n".into()));
}

#[test]
fn a_wrong_call_is_told_what_to_write() {
    let sandbox = Sandbox::new();
    for (call, message) in [
        ("deepsek-r1 h200 sglang 8k1k", "the nearest name is `deepseek-r1`"),
        ("zai-org/GLM-5.3-Flash h200 sglang 8k1k", "name the checkpoint's folder"),
        ("gone.json h200 sglang 8k1k", "cannot read gone.json"),
        ("dsr1 h2000 sglang 8k1k", "did you mean `h200`"),
        ("dsr1 gh200 sglang 8k1k", "needs the `memory`"),
        ("dsr1 h200 sgalng 8k1k", "did you mean `sglang`"),
        ("dsr1 mi355x trtllm 8k1k", "does not run on `mi355x`"),
        ("dsr1 h200 sglang long", "is no workload"),
        ("dsr1 h200 sglang 8k1k -o a.yaml", "must end in .recipe"),
    ] {
        plan(&sandbox, call).exits(2).says(message);
    }
    sandbox.run(&["plan", "--models"]).exits(0).says("nvidia/GLM-5.2-NVFP4");
}

#[test]
fn a_sites_rule_refuses_a_layout_unless_it_refuses_them_all() {
    let site = "rule small { require parallel.gpus <= 2, \"only two\" }\n\
                rule account { require has(srt.slurm.account), \"name the account\" }\n";
    let sandbox = Sandbox::with(&[("recipec.toml", "site = \"site.recipe\"\n"), ("site.recipe", site)]);
    let call = "qwen3-8b h100 sglang 1k1k --nodes 1";
    assert_eq!(names(&json_of(&sandbox, &words(call))["layouts"], "agg"), ["tp(1)", "tp(2)"]);
    plan(&sandbox, &format!("{call} -o a.recipe"))
        .exits(1)
        .says("name the account")
        .says("once these errors are mended");
}
