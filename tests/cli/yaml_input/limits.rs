//! Small files that would grow without end are refused before they grow.

use super::{HEAD, findings, variants::with_base};

#[track_caller]
fn assert_refused(text: &str, limit: &str) {
    let found = findings(text, &[]);
    assert!(found.len() == 1 && found[0]["rule"] == "limit", "{found:?}");
    assert!(found[0]["message"].as_str().unwrap().contains(limit), "{found:?}");
}

fn list(item: &str, length: usize) -> String {
    format!("[{}]", vec![item; length].join(", "))
}

#[test]
fn nesting_is_limited_with_aliases_too() {
    let nested = |inner: &str, depth: usize| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(findings(&format!("{HEAD}lock: {}", nested("", 63)), &[]).is_empty());
    assert_refused(&format!("{HEAD}lock: {}", nested("", 64)), "nesting");
    assert_refused(&format!("{HEAD}lock: {}", nested("", 100_000)), "nesting");
    assert_refused(&format!("{HEAD}lock:\n{}", "- ".repeat(100_000)), "nesting");
    assert_refused(&format!("{HEAD}a: &a {}\nb: {}", nested("", 40), nested("*a", 40)), "nesting");
}

#[test]
fn aliases_cannot_multiply_a_file() {
    let levels: String =
        (1..10).map(|level| format!("a{level}: &a{level} {}\n", list(&format!("*a{}", level - 1), 10))).collect();
    assert_refused(&format!("{HEAD}a0: &a0 x\n{levels}"), "YAML size");
    assert_refused(&format!("{HEAD}a: &a {}\nb: {}", list("1", 2000), list("*a", 2000)), "YAML size");
    assert_refused(&format!("{HEAD}a: &a {}\nb: {}", "x".repeat(100_000), list("*a", 200)), "YAML text");
}

#[test]
fn comments_and_anchors_count_as_nodes() {
    let comments = "#\n".repeat(1_000_001);
    assert_refused(&format!("{HEAD}{comments}"), "YAML size");
    assert_refused(&format!("{HEAD}lock:\n{comments}  - 1"), "YAML size");
    let anchors: String = (0..500_001).map(|at| format!("- &a{at} 1\n")).collect();
    assert_refused(&format!("{HEAD}lock:\n{anchors}"), "YAML size");
}

#[test]
fn a_huge_file_is_not_read_again_for_each_comment_without_a_space() {
    let file = |items| format!("{HEAD}lock:\n- {}\n{}", list("1", items), "- 'a'# why\n".repeat(5));
    assert!(findings(&file(1000), &[]).is_empty());
    assert_eq!(findings(&file(400_000), &[])[0]["rule"], "yaml-syntax");
}

#[test]
fn an_integer_has_64_bits() {
    assert_refused(&format!("{HEAD}lock: 9223372036854775808"), "64 bits");
    assert_refused(&format!("{HEAD}lock: {}", "9".repeat(100_000)), "64 bits");
}

#[test]
fn jobs_are_counted_before_they_are_made() {
    let parameters: String = (0..70).map(|number| format!("  p{number}: [1, 2]\n")).collect();
    assert_refused(&format!("{HEAD}sweep:\n{parameters}"), "deployment");
    assert_refused(&with_base(&format!("zip_override_a: {{setup_script: {}}}", list("a", 100_001))), "deployment");
    let large = format!("  setup_script: {}\nzip_override_a: {{name: {}}}", "x".repeat(100_000), list("a", 10_000));
    assert_refused(&with_base(&large), "output size");
}

#[test]
fn placeholders_cannot_multiply_a_value() {
    let parameters: String = (0..40).map(|at| format!("  p{at}: ['{{p{0}}}{{p{0}}}']\n", at + 1)).collect();
    assert_refused(&format!("{HEAD}setup_script: '{{p0}}'\nsweep:\n{parameters}"), "value text");
}
