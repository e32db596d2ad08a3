//! YAML as people save it, what the loader refuses, and how override and sweep files expand.

mod fields;
mod limits;
mod published;
mod variants;

use serde_json::Value;

use crate::support::Sandbox;

/// Three lines that are a healthy recipe.
const HEAD: &str = r#"name: demo
model: {path: "hf:Qwen/Qwen3-8B", container: "lmsysorg/sglang:v0.5.8", precision: bf16}
resources: {gpu_type: h200, gpus_per_node: 8, agg_nodes: 1, agg_workers: 8}
"#;

fn findings(text: &str, options: &[&str]) -> Vec<Value> {
    Sandbox::with(&[("job.yaml", text)]).findings(&[options, &["job.yaml"]].concat())
}

/// A finding as `LINE SEVERITY RULE: MESSAGE; HELP`.
fn shown(finding: &Value) -> String {
    let text = |key: &str| finding[key].as_str().unwrap_or_default();
    format!("{} {} {}: {}; {}", finding["line"], text("severity"), text("rule"), text("message"), text("help"))
}

/// Asserts that the only finding starts with `head`, as [`shown`] spells it, and says `words`.
#[track_caller]
fn assert_finds(text: &str, options: &[&str], head: &str, words: &str) {
    let found: Vec<String> = findings(text, options).iter().map(shown).collect();
    let as_expected = matches!(found.as_slice(), [only] if only.starts_with(head) && only.contains(words));
    assert!(as_expected, "{text:.2000}\nexpected {head}: {words}\nfound {found:#?}");
}

#[track_caller]
fn assert_healthy(text: &str, options: &[&str]) {
    assert_eq!(findings(text, options).iter().map(shown).collect::<Vec<_>>(), [""; 0], "{text}");
}

#[test]
fn a_file_gives_the_same_findings_however_it_was_saved() {
    let text = format!(
        "{HEAD}# 说明：预热 😀\nenvironment: {{NOTE: \"中文\", PORT: 8000}}\nhealth_check:\n  max_attemps: 9\n"
    );
    let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{FEFF}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let sandbox = Sandbox::with(&[("clean.yaml", &text)]);
    let places = |path: &str| {
        let found = sandbox.findings(&[path]);
        found.iter().map(|finding| format!("{} at {}", shown(finding), finding["column"])).collect::<Vec<_>>()
    };
    let expected = places("clean.yaml");
    assert!(
        matches!(expected.as_slice(), [first, _] if first.starts_with("5 error wrong-type") && first.ends_with("at 33"))
    );
    for (path, content) in [
        ("crlf.yaml", text.replace('\n', "\r\n").into_bytes()),
        ("cr.yaml", text.replace('\n', "\r").into_bytes()),
        ("mark.yaml", format!("\u{FEFF}{text}").into_bytes()),
        ("little.yaml", utf16(u16::to_le_bytes)),
        ("big.yaml", utf16(u16::to_be_bytes)),
        ("my recipes/短 name.yml", text.clone().into_bytes()),
        ("unended.yaml", text.trim_end().into()),
        ("trailing.yaml", text.replace('\n', "  \n").into_bytes()),
        ("marked.yaml", format!("---\n{}...\n", text.replace("# 说明：预热 😀\n", "")).into_bytes()),
    ] {
        sandbox.write(path, content);
        assert_eq!(places(path), expected, "{path}");
    }
}

#[test]
fn a_syntax_error_names_its_cause_and_its_line() {
    for (rest, line, cause) in [
        ("slurm:\n\taccount: a\n", 5, "indented with a tab"),
        ("slurm:\n  account: a\n\tpartition: b\n", 6, "indented with a tab"),
        ("slurm:\n  account: a\n  \tpartition: b\n", 6, "indented with a tab"),
        ("slurm:\n  \taccount: a\n  partition: b\n", 5, "indented with a tab"),
        ("slurm:\n  account:\ta\n", 5, "a tab may stand only"),
        ("slurm:\n  account: \"a\n  partition: b\n", 5, "quote is not closed"),
        ("slurm:\n  account: \"a\n  partition: \"b\"\n  time_limit: \"c\"\n", 5, "quote is not closed"),
        ("slurm:\n  account: 'a\nenvironment:\n  A: 'b'\n", 5, "quote is not closed"),
        ("slurm:\n    account: a\n  partition: b\n", 6, "2 spaces, which matches no key above"),
        ("slurm:\n account: a\n  partition: b\n", 5, "by 1 spaces, but the next key of its map by 2"),
        ("backend:\n   sglang_config:\n    decode: {}\n  type: sglang\n", 5, "the next key of its map by 2"),
        ("slurm:\n  account: a\npartition: b\n  time_limit: c\n", 6, "but its neighbours by 2"),
        ("slurm:\n  account: a\n    partition: b\n", 6, "indented by 4 spaces, but the entry above it by 2"),
        ("slurm:\n  account: a\n  partition:b\n  time_limit: c\n", 6, "no `key: value` entry"),
        ("slurm:\n  account a\n  partition: b\n", 5, "no `key: value` entry"),
        ("slurm:\n  account： a\n  partition: b\n", 5, "full-width colon"),
        ("slurm:\n  account: a\n\u{a0} partition: b\n  time_limit: c\n", 6, "U+00A0"),
        ("setup_script:\u{a0}a\nslurm: {}\n", 4, "U+00A0"),
        ("```\n", 4, "Markdown fence"),
        ("setup_script: echo a: b\n", 4, "in quotes"),
        ("extra_mount: [a, b\nslurm: {}\n", 4, "`[` is not closed"),
        ("---\nname: other\n", 4, "second YAML document"),
        ("slurm: &a {}\nenvironment: &a {}\n", 5, "`&a` is defined twice"),
        ("slurm: *a\n", 4, "names no anchor"),
        ("slurm: &a {account: *a}\n", 4, "inside the value that it stands for"),
        ("setup_script: a\u{1b}[2J\n", 4, "control character U+001B"),
        ("setup_script: !include a\n", 4, "`!include`"),
        ("<<<<<<< HEAD\nslurm: {}\n=======\n>>>>>>> main\n", 4, "merge conflict"),
    ] {
        assert_finds(&format!("{HEAD}{rest}"), &[], &format!("{line} error yaml-syntax"), cause);
    }
}

#[test]
fn a_repeated_key_warns_and_in_an_override_file_is_an_error() {
    let repeat = "slurm: {account: a, account: b}\n";
    assert_finds(&format!("{HEAD}{repeat}"), &[], "4 warning duplicate-key", "replaces the first");
    assert_finds(&variants::with_base(&format!("override_a:\n  {repeat}")), &[], "6 error duplicate-key", "refuses");
    assert_healthy(&format!("{HEAD}environment: &all {{A: a}}\nfrontend: {{env: {{<<: *all, A: b}}}}\n"), &[]);
}

#[test]
fn fixes_change_only_what_is_safe() {
    let before = "environment:\r\n  A: 1.10  # keep\r\n  B: on\r\n  C: x\r\n  C: x\r\n  D: x\r\n  D: z\r\nslurm:\r\n  acount: a\r\n  time_limit: 4:00:00\r\n";
    let after = "environment:\r\n  A: \"1.10\"  # keep\r\n  B: \"on\"\r\n  C: x\r\n  D: x\r\n  D: z\r\nslurm:\r\n  account: a\r\n  time_limit: \"4:00:00\"\r\n";
    let sandbox = Sandbox::with(&[("job.yaml", &format!("{HEAD}{before}"))]);
    sandbox.run(&["check", "--fix", "job.yaml"]).exits(0);
    assert_eq!(sandbox.read("job.yaml"), format!("{HEAD}{after}"));
}
