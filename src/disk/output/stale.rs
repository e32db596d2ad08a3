//! `build --check`: says which files on disk differ from a build, and which source line is behind each difference.

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::destination::{Destination, OnDisk};
use super::masters::Masters;
use crate::base::diagnostic::{self, Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::source::{Sources, Span};
use crate::base::value::{Map, Node};
use crate::emit::Output;
use crate::yaml;

const RULE: RuleId = RuleId::StaleOutput;

/// How the files on disk differ from a build.
pub(crate) struct Staleness {
    pub(crate) diagnostics: Vec<Diagnostic>,
    /// The files that no source gives any more.
    pub(crate) obsolete: Vec<PathBuf>,
    /// How many scripts differ only by their CRLF line endings. They are not stale.
    pub(crate) with_crlf: usize,
    /// How many files a build would write or remove.
    pub(crate) files: usize,
}

pub(crate) fn find(
    destination: &Destination,
    outputs: &[Output],
    masters: &Masters,
    sources: &mut Sources,
) -> Result<Staleness, Failure> {
    let changes = destination.compare(outputs)?;
    let (mut diagnostics, mut with_crlf) = (masters.stale.clone(), 0);
    for (output, found) in &changes.stale {
        let path = destination.folder.join(&output.path);
        let mut faults = match found {
            OnDisk::Missing => vec![RULE.error(output.span, "this has not been built")],
            OnDisk::Different(bytes) => differences(output, &path, bytes, sources),
            OnDisk::WithCrlf => {
                with_crlf += 1;
                continue;
            }
        };
        faults.iter_mut().for_each(|fault| fault.jobs = vec![path.display().to_string()]);
        diagnostics.extend(faults);
    }
    Ok(Staleness {
        diagnostics: diagnostic::merge(diagnostics),
        obsolete: changes.obsolete.iter().map(|path| destination.folder.join(path)).collect(),
        with_crlf,
        files: changes.stale.len() - with_crlf + changes.obsolete.len() + masters.changed.len(),
    })
}

fn differences(output: &Output, path: &Path, bytes: &[u8], sources: &mut Sources) -> Vec<Diagnostic> {
    let mut faults = Vec::new();
    if let (Some(values), Ok(file)) = (&output.values, sources.add(path, bytes.to_vec())) {
        let file = sources.file(file);
        if output.is_script() {
            compare_lines(&file.text, output, values, &mut faults);
        } else if let Some(old) = yaml::read(file).ok().and_then(|document| document.root.value.into_map()) {
            compare_values(&old, values, "", output.span, &mut faults);
        }
    }
    if faults.is_empty() {
        let is_same_text = String::from_utf8_lossy(bytes).lines().eq(output.text.lines());
        let how = if is_same_text { ": its line endings differ" } else { "" };
        faults.push(RULE.error(output.span, format!("the text on disk is not what this builds{how}")));
    }
    faults
}

fn compare_values(old: &Map, new: &Map, prefix: &str, whole: Span, faults: &mut Vec<Diagnostic>) {
    for entry in new {
        let path = format!("{prefix}{}", entry.key);
        let span = Some(entry.node.span).filter(|span| span.end > span.start).unwrap_or(whole);
        let fault =
            |on_disk: &str| RULE.error(span, format!("this gives `{path}: {}`, but {on_disk}", brief(&entry.node)));
        match (old.get(&entry.key), entry.node.as_map()) {
            (Some(before), _) if before.value == entry.node.value => {}
            (before, Some(section)) if !section.is_empty() => {
                let before = before.and_then(|node| node.as_map());
                compare_values(before.unwrap_or(&Map::default()), section, &format!("{path}."), whole, faults);
            }
            (Some(before), _) => {
                faults.push(fault(&format!("the file on disk has `{}`", brief(before))).related(before.span, "on disk"))
            }
            (None, _) => faults.push(fault("the file on disk lacks it")),
        }
    }
    for entry in old.iter().filter(|entry| new.get(&entry.key).is_none()) {
        let fault =
            RULE.error(whole, format!("the file on disk has `{prefix}{}`, which this does not give", entry.key));
        faults.push(fault.related(entry.key_span, "on disk").subject(entry.key.as_str()));
    }
}

/// Traces each new line of a script to the flag or variable that it spells.
fn compare_lines(old: &str, output: &Output, values: &Map, faults: &mut Vec<Diagnostic>) {
    let on_disk: HashSet<&str> = old.lines().collect();
    for line in output.text.lines().filter(|line| !on_disk.contains(line)).map(str::trim) {
        let names = |key: &str| line.split([' ', '=', ':', '\'', '(']).any(|word| word.trim_start_matches('-') == key);
        let entries =
            || values.iter().filter_map(|entry| entry.node.as_map()).flatten().filter(|entry| names(&entry.key));
        let entry = entries().find(|entry| line.contains(entry.node.to_text().as_str())).or_else(|| entries().next());
        let span = entry.map_or(output.span, |entry| entry.node.span);
        faults.push(RULE.error(span, format!("this gives the line `{line}`, which the script on disk lacks")));
    }
}

fn brief(node: &Node) -> String {
    let text = node.to_text();
    if text.chars().count() > 80 { text.chars().take(77).chain("...".chars()).collect() } else { text.into() }
}
