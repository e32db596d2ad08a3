//! What the fuzz targets assert about any input. It is compiled only for them.

use std::path::Path;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::{SourceFile, Sources, apply_edits};
use crate::project::compile::Compiled;
use crate::project::{Edited, InputFile, InputKind, Inputs, Keep, NoFiles, Overlay, Project};
use crate::srt::Target;
use crate::{report, syntax};

fn project(path: &str, kind: InputKind, bytes: &[u8], target: Option<Target>) -> Project {
    let common = include_bytes!("../examples/common.recipe");
    let files = Overlay::from([(path.into(), bytes.to_vec()), ("common.recipe".into(), common.to_vec())]);
    let mut inputs = Inputs { files: vec![InputFile::named(Path::new(path), kind)], ..Inputs::default() };
    inputs.config.target = target;
    Project::read(inputs, &Edited::new(&files, &NoFiles), &Sources::default())
}

fn build(bytes: &[u8]) -> (Compiled, Sources) {
    let target = ["1", "2"][usize::from(bytes.first() == Some(&b'#'))].parse().ok();
    let project = project("a.recipe", InputKind::Source, bytes, target);
    (project.build(Keep::TextAndValues), project.sources)
}

fn show(diagnostics: &[Diagnostic], sources: &Sources) {
    let shown = report::human(diagnostics, sources, false) + &report::github(diagnostics, sources);
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n'));
    serde_json::from_str::<serde_json::Value>(&report::json(diagnostics, sources)).expect("the report is JSON");
    for (fix, span) in diagnostics.iter().filter_map(|diagnostic| Some((diagnostic.fix.as_ref()?, diagnostic.span))) {
        assert!(
            fix.edits.iter().any(|edit| edit.span.file != span.file)
                || apply_edits(&sources.file(span.file).text, &fix.edits).is_some()
        );
    }
}

fn read_back(text: String) -> Result<crate::base::value::Node, Diagnostic> {
    let file = SourceFile::draft("a.yaml", text);
    crate::yaml::read(&file).map(|document| document.root)
}

/// Compiling and reporting end, and each YAML file reads back as the values that were written.
pub fn source(bytes: &[u8]) {
    let (compiled, sources) = build(bytes);
    show(&compiled.diagnostics, &sources);
    let is_sound = !compiled.has_errors();
    for output in compiled.outputs.into_iter().filter(|output| is_sound && output.path.starts_with("srt-slurm")) {
        match read_back(output.text.clone()) {
            Ok(root) => assert!(root.as_map() == output.values.as_ref()),
            Err(fault) => assert_eq!(fault.rule, RuleId::Limit),
        }
    }
}

fn formatted(text: &str) -> Option<String> {
    let file = SourceFile::draft("a.recipe", text.into());
    syntax::format(&file).ok()
}

/// Formatting is idempotent, and does not change what is built.
pub fn format(bytes: &[u8]) {
    // The first byte chooses the schema, so it has to stay.
    let Ok(text) = std::str::from_utf8(bytes).map(|text| format!("#\n{text}")) else { return };
    let Some(once) = formatted(&text) else { return };
    assert_eq!(formatted(&once).as_ref(), Some(&once));
    let built = |text: &str| {
        let (compiled, _) = build(text.as_bytes());
        (!compiled.has_errors())
            .then(|| compiled.outputs.into_iter().map(|output| output.text.clone()).collect::<Vec<_>>())
    };
    assert_eq!(built(&text), built(&once));
}

/// Checking and reporting end, and what is read survives being written and read again.
pub fn yaml(bytes: &[u8]) {
    let project = project("b200/1p1d-8k1k.yaml", InputKind::Yaml, bytes, None);
    show(&project.check().diagnostics, &project.sources);
    if let Some(map) = project.yaml[0].document.as_ref().ok().and_then(|document| document.root.as_map()) {
        let mut text = String::new();
        crate::yaml::write(map, &mut text);
        assert!(read_back(text).is_ok_and(|root| root.as_map() == Some(map)));
    }
}

/// An import is refused with a reason, or gives formatted source. A form feed separates the files of its folder.
pub fn import(bytes: &[u8]) {
    let mut sources = Sources::default();
    let names = ["a.yaml", "a-mtp.yaml", "b.yml"];
    let files = bytes
        .split(|byte| *byte == 0x0C)
        .zip(names)
        .filter_map(|(bytes, name)| Some((sources.add(name, bytes.to_vec()).ok()?, name.into())));
    let files = files.collect();
    match crate::import::import(&sources, files, "tree", None) {
        Ok(imported) => {
            for (_, text) in imported.files.iter().filter(|(path, _)| path.ends_with("tree.recipe")) {
                assert_eq!(formatted(text).as_ref(), Some(text));
            }
        }
        Err(reasons) => {
            assert!(!reasons.is_empty());
            show(&reasons, &sources);
        }
    }
}
