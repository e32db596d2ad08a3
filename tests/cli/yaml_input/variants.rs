//! The traps of override and sweep files.

use super::{HEAD, assert_finds, assert_healthy, findings};

/// An override file whose `base` fills lines 1 to 4.
pub(super) fn with_base(rest: &str) -> String {
    format!("base:\n  {}\n{rest}", HEAD.trim_end().replace('\n', "\n  "))
}

#[test]
fn what_an_override_file_loses_is_reported() {
    let nulled = "  backend: {type: vllm, connector: null}\nzip_override_a: {model: {container: [a, b]}}";
    for (rest, head, words) in [
        ("override_a: {}\nzip_overide_b: {}", "6 warning ignored-override", "did you mean `zip_override_b`"),
        ("override_a: {}\nslurm: {}", "6 warning ignored-override", "move it under `base`"),
        ("override_base: {slurm: {}}", "5 warning ignored-override", "unchanged base"),
        ("zip_override_a: {name: a, setup_script: [a]}", "5 warning ignored-override", "unless it is a list"),
        ("zip_override_a: {setup_script: [a]}\noverride_a_0: {}", "6 warning ignored-override", "item 0"),
        ("override_a:", "5 error wrong-type", "must be a map"),
        ("override_a: {name: null}", "5 error missing-key", "no `name`"),
        ("zip_override_a: {setup_script: a}", "5 error zip-length", "no list"),
        ("zip_override_a: {setup_script: []}", "5 error zip-length", "empty"),
        (
            "zip_override_a:\n  name: [a, b, c]\n  slurm: {account: [a, b], partition: [a, b]}",
            "6 error zip-length",
            "3 values",
        ),
        ("  setup_script: a\nzip_override_a: {setup_script: [b, null]}", "6 warning zip-null", "base's value stays"),
        (nulled, "5 warning zip-null", "`connector`"),
        ("  environment: {A: 'on'}\nzip_override_a: {setup_script: [a, b]}", "5 error zip-quotes", "becomes true"),
    ] {
        assert_finds(&with_base(rest), &[], head, words);
    }
    assert_finds(&with_base("override_a: {}").replace("base", "bsae"), &[], "1 error missing-key", "no `base`");
}

#[test]
fn healthy_override_files_have_no_findings() {
    assert_healthy(&with_base("parked: &wait {max_attempts: 9}\noverride_a: {health_check: *wait}"), &[]);
    assert_healthy(&with_base("  environment: {A: 'on'}\n  setup_script: a\noverride_a: {setup_script: null}"), &[]);
    assert_healthy(&with_base("zip_override_a: {extra_mount: [['/a:/b']], setup_script: [a, b]}"), &[]);
}

#[test]
fn a_fault_in_the_base_is_reported_once() {
    let rest = "  environment: {A: 1}\nzip_override_a: {setup_script: [a, b]}\noverride_b: {}";
    assert_finds(&with_base(rest), &[], "5 error wrong-type", "`A`");
    assert_finds(&with_base("  environment: {A: 1}"), &[], "5 error wrong-type", "`A`");
}

#[test]
fn what_a_sweep_does_not_fill_in_is_reported() {
    let switch = "sweep: {a: [true, false]}\nbackend: {sglang_config: {aggregated: {disable-radix-cache: '{a}'}}}";
    for (rest, head, words) in [
        ("sweep: {a: 1}", "4 error sweep-values", "must be a list"),
        ("benchmark: {sweep: {a: [1]}}", "4 warning sweep-values", "no effect"),
        ("sweep: {a: []}", "4 warning sweep-values", "no jobs"),
        ("sweep: {mode: zip}", "4 warning sweep-values", "no modes"),
        ("sweep: {a: [1, 2]}", "4 warning sweep-placeholder", "runs 2 times"),
        ("sweep: {level: [1, 2]}\nsetup_script: '{levl}'", "5 warning sweep-placeholder", "did you mean `level`"),
        ("sweep: {a: [1]}\nfrontend: {env: {'{a}': b}}", "5 warning sweep-placeholder", "in keys"),
        (switch, "5 error swept-switch", "--disable-radix-cache True"),
        ("sweep: {a: [1, x]}\nhealth_check: {max_attempts: '{a}'}", "5 error wrong-type", "the text `x`"),
    ] {
        assert_finds(&format!("{HEAD}{rest}"), &[], head, words);
    }
    let unquoted = findings(&format!("{HEAD}sweep: {{a: [1]}}\nsetup_script: {{a}}"), &[]);
    assert!(unquoted.iter().any(|finding| finding["help"] == "write `\"{a}\"`"), "{unquoted:?}");
    assert_healthy(
        &format!("{HEAD}sweep: {{a: [1, 2]}}\nenvironment: {{A: '{{a}} {{node}}'}}\nsetup_script: '${{HOME}}'"),
        &[],
    );
}
