//! The four formats of `check`.

use serde_json::{Value, json};

use super::{HEALTHY, with_error, with_warning};
use crate::support::{self, Run, Sandbox};

#[test]
fn human_shows_the_lines_that_play_a_part() {
    let run = Sandbox::with(&[("a.yaml", &with_error())]).run(&["check"]).exits(1);
    let expected = "\
error[node-allocation]: agg needs 2 nodes for 2 agg workers of 1 GPU, but has 1
   ╭─[a.yaml:6:14]
 5 │   gpus_per_node: 1
   ·                  ┯
   ·                  ╰── GPUs on each node
 6 │   agg_nodes: 1
   ·              ━
 7 │   agg_workers: 2
   ·                ┯
   ·                ╰── workers
 8 │   gpus_per_agg: 1
   ·                 ┯
   ·                 ╰── GPUs in each worker
   ╰────
  help: give agg 2 nodes, or fewer or smaller workers

checked 1 file (1 job): 1 error; some rules did not run, for lack of facts about the model `my-model`
";
    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("", expected));
}

#[test]
fn human_counts_characters_crops_long_lines_and_spells_out_control_characters() {
    let mounts =
        |items: &str| Sandbox::with(&[("a.yaml", &format!("{HEALTHY}extra_mount: [{items}]\n"))]).run(&["check"]);
    mounts("\"基准:/a\", /b").exits(1).says("[a.yaml:13:24]");

    let long = mounts(&format!("\"{}:/a\", /b, \"{0}:/c\"", "x".repeat(70_000))).exits(1).says("…").says(":13:70022]");
    assert!(long.stderr.len() < 1500, "{}", long.stderr);

    let escape = mounts("\"/b\\e[31m\", \"\u{202E}\"").exits(1).says("\\u{1b}[31m");
    assert!(!escape.stderr.contains(['\u{1b}', '\u{202E}']));
}

#[test]
fn human_points_at_the_end_of_a_file_and_into_an_empty_one() {
    let sandbox = Sandbox::with(&[("open.yaml", "name: demo\nmodel: [a,\n\n"), ("empty.yaml", "")]);
    sandbox.run(&["check", "open.yaml"]).exits(1).says("2 │ model: [a,").says("━");
    sandbox.run(&["check", "empty.yaml"]).exits(1).says("[empty.yaml:1:1]");
}

#[test]
fn json_has_a_fixed_shape() {
    let sandbox = Sandbox::with(&[("a.yaml", &with_warning().replace("demo", "demo-1k1k")), ("b.yaml", HEALTHY)]);
    let expected = json!({
        "rule": "label-mismatch", "severity": "warning",
        "message": "the name says `1k1k`, but the benchmark has 8102 tokens in and 1024 out",
        "file": "a.yaml", "line": 1, "column": 7, "end_line": 1, "end_column": 16, "path": "name",
        "help": "correct whichever is wrong: results are filed under the label",
        "related": [{"file": "a.yaml", "line": 10, "column": 8, "message": "what the job runs"}], "jobs": [],
    });
    assert_eq!(sandbox.findings(&["a.yaml"])[0].to_string(), expected.to_string());
    assert_eq!(sandbox.run(&["check", "--format", "json", "b.yaml"]).stdout, "[]\n");
}

#[test]
fn json_and_sarif_escape_the_characters_that_steer_a_terminal() {
    let sandbox = Sandbox::with(&[("a.yaml", &HEALTHY.replace("\"4x8\"", "\"4\\x9B\\u202E\""))]);
    for format in ["json", "sarif"] {
        let report = sandbox.run(&["check", "--format", format]).exits(1).stdout;
        assert!(report.contains("4\\u009b\\u202e") && !report.contains(['\u{9B}', '\u{202E}']), "{report}");
    }
}

#[test]
fn github_keeps_each_finding_on_one_line() {
    let text = HEALTHY.replace("\"4x8\"", "\"4%\\n::error::x\"");
    let run = Sandbox::with(&[("a,b.yaml", &text)]).run(&["check", "--format", "github"]).exits(1);
    assert_eq!(
        run.stdout,
        "::error file=a%2Cb.yaml,line=12,endLine=12,col=18,endColumn=34,title=recipec concurrencies::the client cannot \
         read `4%25\\n::error::x` as concurrencies%0Ahelp: write a list, or join the numbers with `x`, as in `4x8x16`\n"
    );
}

fn sarif_sample() -> (Sandbox, String) {
    let sandbox = Sandbox::with(&[("my jobs/a.yaml", &with_error().replace("4x8", "4,8"))]);
    let report = sandbox.run(&["check", "--format", "sarif"]).exits(1).stdout;
    (sandbox, report)
}

#[test]
fn sarif_has_rules_places_and_fixes() {
    let report: Value = serde_json::from_str(&sarif_sample().1).unwrap();
    let (rules, results) = (&report["runs"][0]["tool"]["driver"]["rules"], &report["runs"][0]["results"]);
    assert_eq!([&rules[0]["id"], &rules[1]["id"]], ["concurrencies", "node-allocation"]);
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (&place["artifactLocation"]["uri"], &place["region"]["startLine"]),
        (&json!("my%20jobs/a.yaml"), &json!(6))
    );
    assert_eq!(results[0]["relatedLocations"].as_array().unwrap().len(), 3);
    assert_eq!(results[1]["fixes"][0]["artifactChanges"][0]["replacements"][0]["insertedContent"]["text"], "\"4x8\"");
}

#[test]
fn sarif_is_valid_against_its_schema() {
    let Ok(schema) = std::env::var("RECIPEC_SARIF_SCHEMA") else {
        return support::skip("RECIPEC_SARIF_SCHEMA does not name the SARIF 2.1.0 schema");
    };
    if !support::available("python3", &["-c", "import jsonschema"]) {
        return;
    }
    let (sandbox, report) = sarif_sample();
    sandbox.write("report.sarif", report);
    let script = "import json, sys, jsonschema; jsonschema.validate(*(json.load(open(path)) for path in sys.argv[1:]))";
    Run::of(sandbox.command("python3").args(["-c", script, "report.sarif", &schema])).exits(0);
}
