//! The master entry of a twin: a copy of its baseline's, placed right after that.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::source::{Edit, SourceFile, Sources, Span, apply_edits};
use crate::base::value::{Entry, Map, Node, Value};
use crate::emit::portable;
use crate::inferencex::master;
use crate::rewrite::mtp::SUFFIX;
use crate::yaml::{self, Document, edit};

const FOLDER: &str = "srt-recipe-dir";
const RECIPE_FIELDS: [&str; 2] = ["srt-recipe", "eval-srt-recipe"];
const RECIPE_SETTINGS: [&str; 2] = ["CONFIG_FILE=", "EVAL_CONFIG_FILE="];

/// The sibling of a folder of recipes that holds their twins.
pub(in crate::rewrite::mtp) fn twin_folder(folder: &str) -> String {
    let folder = folder.trim_end_matches('/');
    match folder.rsplit_once('/') {
        Some((above, "stp")) => format!("{above}/{SUFFIX}"),
        Some((above, "STP")) => format!("{above}/{}", SUFFIX.to_uppercase()),
        _ => format!("{folder}-{SUFFIX}"),
    }
}

/// `FILE[:SELECTOR]` with `mtp` for the word `stp` in the file's name, which would no longer be true.
fn twin_file(reference: &str) -> String {
    let (file, selector) = reference.split_at(reference.find(':').unwrap_or(reference.len()));
    let rename = |word: &str| match word.strip_prefix("stp") {
        Some(end @ ("" | "-" | "_" | "." | "/")) => format!("{SUFFIX}{end}"),
        _ => word.to_owned(),
    };
    file.split_inclusive(['-', '_', '.', '/']).map(rename).collect::<String>() + selector
}

/// `FOLDER/FILE[:SELECTOR]` in the twin's folder.
pub(in crate::rewrite::mtp) fn twin_reference(reference: &str) -> Option<String> {
    let (folder, file) = reference.rsplit_once('/')?;
    Some(format!("{}/{}", twin_folder(folder), twin_file(file)))
}

/// Where the twin of a recipe lies. `folder` is the entry's `srt-recipe-dir`, from the same root as `recipe`.
pub(super) fn twin_path(recipe: &Path, folder: Option<&Path>) -> Option<PathBuf> {
    let folder = folder.or(recipe.parent())?;
    let file = twin_file(&portable(recipe.strip_prefix(folder).ok()?));
    Some(Path::new(&twin_folder(&portable(folder))).join(file))
}

/// The edit that adds the twin of `key`, whose rows get the `spec-decoding` of `label`.
pub(super) fn addition(file: &SourceFile, master: &Document, key: &str, twin: &str, label: &str) -> Option<Edit> {
    let entry = master.root.as_map()?.entry(key)?;
    let lines = lines(file, entry);
    let copy = Some(&file.text[lines.clone()]).filter(|_| !master.has_anchor_in(entry));
    // Anchors may not be defined twice, and aliases cannot be edited, so such an entry is written out.
    let text = copy.and_then(|copy| edited(copy, twin, label)).or_else(|| {
        let mut text = String::new();
        yaml::write(&Map::from_iter([entry.clone()]), &mut text);
        edited(&text.replace('\n', file.newline()), twin, label)
    })?;
    let gap = file.newline().repeat(if file.text[..lines.end].ends_with('\n') { 1 } else { 2 });
    Some(Edit { span: Span::new(file.id, lines.end..lines.end), text: gap + &text })
}

/// The master with those entries. `None` if it would not read as just that.
pub(super) fn added(file: &SourceFile, master: &Document, additions: &[Edit]) -> Option<String> {
    let mut expected = master.root.as_map()?.clone();
    for addition in additions {
        expected.extend(parsed(&addition.text)?.1.root.value.into_map()?);
    }
    let whole = apply_edits(&file.text, additions)?;
    (parsed(&whole)?.1.root.as_map()? == &expected).then_some(whole)
}

/// The whole lines of a top-level entry, without the comments after it.
pub(super) fn lines(file: &SourceFile, entry: &Entry) -> Range<usize> {
    let text = |line: usize| &file.text[file.line_range(line)];
    let has_content = |line: &usize| !matches!(text(*line).trim_start().as_bytes(), [] | [b'#', ..]);
    let first = file.line(entry.key_span.start as usize);
    let below = (first + 1..=file.line(file.text.len())).filter(has_content);
    let last = below.take_while(|line| text(*line).starts_with(' ')).last().unwrap_or(first);
    file.line_range(first).start..file.line_range(last).end
}

fn parsed(text: &str) -> Option<(Sources, Document)> {
    let mut sources = Sources::default();
    let file = sources.add_text("", text.into());
    let document = yaml::read(sources.file(file)).ok()?;
    Some((sources, document))
}

/// `text` holds one entry.
fn edited(text: &str, twin: &str, label: &str) -> Option<String> {
    let (sources, document) = parsed(text)?;
    let (file, root) = (sources.iter().next()?, document.root.as_map()?);
    let key = master::keys(root).next()?;
    let replace = |node: &Node, text: String| edit::replace_value(file, node, &text.as_str().into());
    let mut edits: Vec<Edit> = vec![edit::rename_key(root.iter().next()?, twin)?];
    let folder = key.fields.get(FOLDER);
    if let Some(folder) = folder {
        edits.push(replace(folder, twin_folder(folder.as_str()?))?);
    }
    for row in key.rows() {
        for recipe in RECIPE_FIELDS.iter().filter_map(|field| row.fields.get(field)) {
            let old = recipe.as_str()?;
            let new = if folder.is_some() { twin_file(old) } else { twin_reference(old)? };
            if new != old {
                edits.push(replace(recipe, new)?);
            }
        }
        for setting in row.settings() {
            let text = setting.as_str().unwrap_or_default();
            if RECIPE_SETTINGS.iter().any(|name| text.starts_with(name)) {
                edits.push(replace(setting, twin_reference(text)?)?);
            }
        }
        edits.push(set_label(file, row, label)?);
    }
    apply_edits(text, &edits)
}

/// A new label goes before the row's recipe or pools, where upstream has it.
fn set_label(file: &SourceFile, row: master::Row, label: &str) -> Option<Edit> {
    const FIELD: &str = "spec-decoding";
    if let Some(stated) = row.fields.map.entry(FIELD) {
        return edit::set_value(file, stated, &Value::from(label));
    }
    let is_later = |entry: &&Entry| ["srt-recipe", "worker", "prefill", "decode"].contains(&entry.key.as_str());
    let next = row.fields.map.iter().find(is_later)?.key_span;
    let is_flow = file.text[..row.fields.span.start as usize].trim_end().ends_with('{');
    let indent = " ".repeat(file.position(next.start as usize).1 - 1);
    let gap = if is_flow { ", ".to_owned() } else { format!("{}{indent}", file.newline()) };
    Some(Edit { span: Span { end: next.start, ..next }, text: format!("{FIELD}: {label}{gap}") })
}
