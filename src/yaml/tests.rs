//! The reader and the writer against PyYAML itself, and the edits.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value as Json, json};

use super::{Document, edit};
use crate::base::source::{Edit, SourceFile, Sources, Span, apply_edits};
use crate::base::value::{Entry, Map, Node, Value};

/// Writes past the test runner, which would hide the line.
fn skip<T>(reason: &str) -> Option<T> {
    let _ = writeln!(std::io::stderr(), "skipped {}: {reason}", std::thread::current().name().unwrap_or_default());
    None
}

/// The name and text of each YAML file below a folder of the corpus.
pub(crate) fn corpus(folder: &str) -> Option<Vec<(String, String)>> {
    let Some(root) = std::env::var_os("RECIPEC_CORPUS").filter(|root| !root.is_empty()) else {
        return skip("RECIPEC_CORPUS is not set");
    };
    let entries = walkdir::WalkDir::new(Path::new(&root).join(folder)).sort_by_file_name().into_iter();
    let paths =
        entries.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension().is_some_and(|it| it == "yaml"));
    let files: Vec<_> =
        paths.map(|path| (path.display().to_string(), std::fs::read_to_string(&path).unwrap())).collect();
    assert!(!files.is_empty());
    Some(files)
}

fn with_file<T>(text: &str, work: impl FnOnce(&SourceFile) -> T) -> T {
    let mut sources = Sources::default();
    let id = sources.add_text("test.yaml", text.to_owned());
    work(sources.file(id))
}

pub(crate) fn parsed(text: &str) -> Document {
    with_file(text, super::read).unwrap()
}

fn pyyaml(texts: &[&str]) -> Option<Vec<Json>> {
    if !Command::new("python3").args(["-c", "import yaml"]).output().is_ok_and(|output| output.status.success()) {
        assert!(std::env::var_os("RECIPEC_REQUIRE_TOOLS").is_none(), "python3 with PyYAML is missing");
        return skip("python3 with PyYAML is missing");
    }
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/yaml_input/read_with_pyyaml.py");
    let mut python = Command::new("python3").arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(json!(texts).to_string().as_bytes()).unwrap();
    let readings: Vec<Json> = serde_json::from_slice(&python.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(readings.len(), texts.len());
    Some(readings)
}

/// A value as the Python script spells it.
fn typed(value: &Value, non_text_keys: &[Node]) -> Json {
    let pair = |entry: &Entry| {
        let is_text = non_text_keys.iter().all(|key| key.span != entry.key_span);
        json!([is_text.then_some(&entry.key), typed(&entry.node, non_text_keys)])
    };
    match value {
        Value::Map(map) => json!({"map": map.iter().map(pair).collect::<Json>()}),
        Value::List(items) => items.iter().map(|item| typed(item, non_text_keys)).collect(),
        Value::Decimal(_) => json!({"float": value.as_f64().filter(|number| !number.is_nan()).map(f64::to_bits)}),
        Value::Date(_) => json!({"date": null}),
        other => other.to_serde(),
    }
}

fn assert_reads_as_pyyaml(texts: &[&str]) {
    let Some(expected) = pyyaml(texts) else { return };
    let difference = |(text, expected): (&&str, Json)| {
        let ours = with_file(text, super::read);
        let read = ours.as_ref().map_or(Json::Null, |document| json!([typed(&document.root, &document.non_text_keys)]));
        let shown = ours.map_or_else(|fault| fault.message.clone(), |_| read.to_string());
        (read != expected)
            .then(|| format!("{text:.200?}: {shown:.200}, but PyYAML gives {:.200}", expected.to_string()))
    };
    let differences: Vec<String> = texts.iter().zip(expected).filter_map(difference).collect();
    assert!(differences.is_empty(), "{} of {} differ:\n{}", differences.len(), texts.len(), differences.join("\n"));
}

fn short_strings(alphabet: &str, longest: usize) -> Vec<String> {
    let longer = |strings: &Vec<String>| {
        Some(strings.iter().flat_map(|start| alphabet.chars().map(move |c| format!("{start}{c}"))).collect())
    };
    std::iter::successors(Some(vec![String::new()]), longer).take(longest + 1).flatten().collect()
}

const AWKWARD_CHARACTERS: &str = "018_:.-+eExbo~=<# \n";

const AWKWARD_WORDS: &str = "on Off YES yEs y n null Null None true tRue 1e-5 1.0e-5 1.0e5 1.0E+5 12e4567 -.5 +.5 5. \
    1.10 00.5 1_0.5 .inf -.INF +.inf .nan -.nan inf 010 08 0o10 0x1F -0x1f 0x_ 0b11 0b2 1_000 +1 1:30 4:00:00 \
    04:00:00 1:60 1:30.5 -1:30 9223372036854775807 -9223372036854775808 2026-01-01 2026-1-1 2026-13-01 2024-02-29 \
    2026-02-29 2026-01-01T10:00:00Z 2026-01-01t1:00:00.5+01:30 2026-01-01T25:00:00 2026-01-01T10:00 8k1k 4x8 0.5.8 \
    a:b a: a#b a,b a?b /a ./a ../a @a %a `a *a &a !a |a >a 'a a' \"a a\" a\\b {a} [a] 中文 a\u{a0}b 😀";

#[test]
fn scalars_get_the_types_that_pyyaml_gives() {
    let words = short_strings(AWKWARD_CHARACTERS, 3).into_iter().chain(AWKWARD_WORDS.split(' ').map(String::from));
    let texts: Vec<String> = words.map(|word| format!("k: {word}\n")).collect();
    assert_reads_as_pyyaml(&texts.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn structures_are_read_and_refused_as_by_pyyaml() {
    let cases = include_str!("../../tests/cli/yaml_input/structures.json");
    let texts: Vec<String> = serde_json::from_str(cases).unwrap();
    assert_reads_as_pyyaml(&texts.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn real_files_are_read_as_by_pyyaml() {
    let Some(files) = corpus("") else { return };
    assert_reads_as_pyyaml(&files.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>());
}

#[test]
fn pyyaml_reads_back_what_is_written() {
    let node = |value: Value| Node::new(value, Span::default());
    let others =
        ["\t", "\r\n", "\0\u{1b}\u{7f}", "\u{85}\u{2028}\u{feff}", "{\"a\": \"it's\"}", "\"\\\n", &"k".repeat(1100)];
    let mut words = short_strings(AWKWARD_CHARACTERS, 3);
    words.extend(AWKWARD_WORDS.split(' ').chain(others).map(String::from));
    let entry = |word: &String| {
        let text = node(word.as_str().into());
        let nested = Map::from_iter([Entry::new(word, text.clone())]);
        Entry::new(word, node(vec![node(nested.into()), node(vec![text].into())].into()))
    };
    let map: Map = words.iter().map(entry).collect();
    let mut text = String::new();
    super::write(&map, &mut text);
    let expected = typed(&map.into(), &[]);
    assert!(typed(&parsed(&text).root, &[]) == expected);
    let Some(readings) = pyyaml(&[&text]) else { return };
    assert!(readings[0][0] == expected);
}

#[test]
fn the_layout_is_the_one_that_launchers_search_as_text() {
    let text = "name: bs64-2p3d\nimage: lmsysorg/sglang:v0.5.8\ntelemetry:\n  provider: dcgm-power\n  \
                time: \"4:00:00\"\n\
                json: '{\"a\": 1}'\nlist: [1, 0.80, a]\nempty: {}\nservices:\n  - name: etcd\n    args: []\n";
    let mut written = String::new();
    super::write(parsed(text).root.as_map().unwrap(), &mut written);
    assert_eq!(written, text);
}

/// Checks an edit with both kinds of line ending. `None` stands for a refusal.
#[track_caller]
fn assert_edit(before: &str, after: Option<&str>, make: impl Fn(&SourceFile, &Node) -> Option<Edit>) {
    for newline in ["\n", "\r\n"] {
        let before = before.replace('\n', newline);
        let edit = with_file(&before, |file| make(file, &parsed(&before).root));
        let edited = edit.map(|edit| apply_edits(&before, &[edit]).unwrap());
        assert_eq!(edited, after.map(|after| after.replace('\n', newline)));
    }
}

fn entry<'a>(root: &'a Node, path: &[&str]) -> &'a Entry {
    root.as_map().unwrap().entry_at(path).unwrap()
}

#[test]
fn setting_a_value_keeps_its_quotes_and_comment() {
    for (before, after) in [
        ("a: old  # why\n", Some("a: new  # why\n")),
        ("a: 'old' # why\n", Some("a: 'new' # why\n")),
        ("{a: \"old\"}", Some("{a: \"new\"}")),
        ("a: # why\nb: 1\n", Some("a: new # why\nb: 1\n")),
        ("a:\n- 1\n- 2\nb: 1\n", Some("a: new\nb: 1\n")),
        ("a: |\n  x\n  y\n\nb: 1\n", Some("a: new\n\nb: 1\n")),
        ("b: &x old\na: *x\n", None),
    ] {
        assert_edit(before, after, |file, root| edit::set_value(file, entry(root, &["a"]), &"new".into()));
    }
}

#[test]
fn removing_an_entry_leaves_its_neighbours() {
    for (before, after) in [
        ("m:\n  # about\n  a: 1 # why\n  b: 2\n", Some("m:\n  # about\n  b: 2\n")),
        ("m:\n  b: 2\n  a:\n    c: [1]\n# next\nn: 1", Some("m:\n  b: 2\n# next\nn: 1")),
        ("m:\n  b: 2\n  a:\n", Some("m:\n  b: 2\n")),
        ("m:\n  a: 1\nn: 1\n", Some("m:\n  {}\nn: 1\n")),
        ("m: {a: 1, b: 2}\n", Some("m: {b: 2}\n")),
        ("m: {b: 2, a: 1}\n", Some("m: {b: 2}\n")),
        ("m: {a: 1}\n", Some("m: {}\n")),
        ("m: {\n  a: 1,\n}\n", Some("m: {\n}\n")),
        ("x: &x {a: 1}\nm: {<<: *x}\n", None),
    ] {
        assert_edit(before, after, |file, root| edit::remove_entry(file, entry(root, &["m", "a"])));
    }
}

#[test]
fn inserting_makes_the_missing_sections() {
    for (before, after) in [
        (
            "m:\n    s:\n        a: 1 # why\n# next\nz: 1\n",
            Some("m:\n    s:\n        a: 1 # why\n        k: 2\n# next\nz: 1\n"),
        ),
        ("z: 1\ny: |\n  x\n", Some("z: 1\ny: |\n  x\nm:\n  s:\n    k: 2\n")),
        ("z: 1\nm:", Some("z: 1\nm:\n  s:\n    k: 2")),
        ("x: &x 1\nm:\n  a: *x\n", Some("x: &x 1\nm:\n  a: *x\n  s:\n    k: 2\n")),
        ("m: { a: 1 }\n", Some("m: { a: 1, s: {k: 2} }\n")),
        ("m: {s: {}}\n", Some("m: {s: {k: 2}}\n")),
        ("x: &x {a: 1}\nm: *x\n", None),
        ("m: 1\n", None),
    ] {
        assert_edit(before, after, |file, root| {
            edit::insert_entries(file, root, &["m", "s"], parsed("k: 2").root.value.into_map().unwrap())
        });
    }
}
