//! Tells the findings that an earlier revision had from those that are new.

use std::hash::{BuildHasher, Hash};
use std::path::{Path, PathBuf};

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::edit::rows_broken;
use super::{Inputs, Project, Report, Search};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::failure::Failure;
use crate::base::line_diff;
use crate::base::source::{FileId, Files, GENERATED_MARK, SourceFile, Sources, is_source, is_yaml};

/// A revision to compare with.
pub(crate) struct Earlier<'a> {
    pub(crate) files: &'a dyn Files,
    /// Its source and YAML files that the work tree no longer has.
    pub(crate) gone: Vec<PathBuf>,
}

/// A finding, with what it can be known by in another revision.
struct Placed<'a> {
    finding: &'a Diagnostic,
    /// The file of the work tree, if there still is one.
    file: Option<FileId>,
    /// Its line in that file, unless the line was edited.
    line: Option<usize>,
    /// The text of its line, without indentation.
    text: &'a str,
    rows_broken: usize,
    is_matched: bool,
}

impl Report {
    /// Drops the findings that a check of the same `paths` had in an earlier revision, and gives their number.
    pub(crate) fn drop_known(
        &mut self,
        paths: &[PathBuf],
        search: Search,
        earlier: &Earlier,
        now: &dyn Files,
    ) -> Result<usize, Failure> {
        let mut with_findings: Vec<FileId> = self.diagnostics.iter().map(|finding| finding.span.file).collect();
        with_findings.sort();
        with_findings.dedup();
        let with_findings: Vec<&SourceFile> = with_findings.into_iter().map(|id| self.sources.file(id)).collect();
        let renames = renames(&with_findings, earlier);

        // A new file may bring the findings of old ones with it: those of its imports, and those of its tree.
        let given: Vec<PathBuf> = paths.iter().map(|path| earlier.files.identity(path)).collect();
        let is_given =
            |path: &Path| earlier.files.identity(path).ancestors().any(|it| given.iter().any(|path| path == it));
        let mut old_paths = paths.to_vec();
        old_paths.extend(with_findings.iter().filter(|file| !is_given(&file.path)).map(|file| file.path.clone()));
        old_paths.retain(|path| earlier.files.kind(path).is_ok());
        old_paths.extend(renames.iter().map(|(old, _)| old.to_path_buf()));
        if old_paths.is_empty() || with_findings.is_empty() {
            return Ok(0);
        }
        let inputs = Inputs::find_each(&old_paths, search, earlier.files)?;
        let before = Report::of(&Project::read_each(inputs, earlier.files, &[]));

        let present = with_findings.iter().map(|file| (file.path.as_path(), file.id));
        let successors = present.chain(renames).map(|(path, id)| (earlier.files.identity(path), id)).collect();
        let mut old = place_old(&before, &self.sources, &successors, earlier.files);
        let mut new: Vec<Placed> = self.diagnostics.iter().map(|finding| Placed::new(finding, &self.sources)).collect();
        match_all(&mut old, &mut new);

        // Several files of YAML may become one line of source, and one such file several lines.
        let was_imported = |old: &&Placed| {
            let path = &before.sources.file(old.finding.span.file).path;
            is_yaml(path) && now.read(path).map_or(true, |text| text.starts_with(GENERATED_MARK.as_bytes()))
        };
        let imported: HashSet<_> = old.iter().filter(|old| !old.is_matched).filter(was_imported).map(gist).collect();
        let is_known = |new: &Placed| {
            new.is_matched || is_source(&self.sources.file(new.finding.span.file).path) && imported.contains(&gist(new))
        };
        let known: Vec<bool> = new.iter().map(is_known).collect();

        let (count, mut known) = (self.diagnostics.len(), known.into_iter());
        self.diagnostics.retain(|_| known.next() != Some(true));
        Ok(count - self.diagnostics.len())
    }
}

impl<'a> Placed<'a> {
    fn new(finding: &'a Diagnostic, sources: &'a Sources) -> Self {
        let file = sources.file(finding.span.file);
        let line = file.line(finding.span.start as usize);
        let text = file.text[file.line_range(line)].trim();
        Self {
            finding,
            file: Some(file.id),
            line: Some(line),
            text,
            rows_broken: rows_broken(finding, sources),
            is_matched: false,
        }
    }

    fn wording(&self) -> (RuleId, &'a str, &'a str) {
        (self.finding.rule, &self.finding.subject, &self.finding.message)
    }
}

/// What a finding says, whether its recipe is YAML or source.
fn gist<'a>(placed: &Placed<'a>) -> (RuleId, bool, &'a str) {
    (placed.finding.rule, placed.finding.is_error(), &placed.finding.message)
}

/// `successors` has the files of `now`, each under the identity that it had before.
fn place_old<'a>(
    before: &'a Report,
    now: &Sources,
    successors: &HashMap<PathBuf, FileId>,
    files: &dyn Files,
) -> Vec<Placed<'a>> {
    let mut placed = Vec::new();
    for findings in before.diagnostics.chunk_by(|a, b| a.span.file == b.span.file) {
        let old = before.sources.file(findings[0].span.file);
        let file = successors.get(&files.identity(&old.path)).copied();
        let lines = file.map(|file| unedited_lines(old, now.file(file))).unwrap_or_default();
        for finding in findings {
            let as_it_was = Placed::new(finding, &before.sources);
            let line = as_it_was.line.and_then(|line| lines.get(&line).copied());
            placed.push(Placed { file, line, ..as_it_was });
        }
    }
    placed
}

/// The new number of each line that stayed as it was.
fn unedited_lines(old: &SourceFile, new: &SourceFile) -> HashMap<usize, usize> {
    let (old, mut lines, mut done) = (old.lines(), HashMap::default(), [0, 0]);
    let end = [old.len()..old.len(), 0..0];
    for [removed, added] in line_diff::changes(&old, &new.lines()).into_iter().chain([end]) {
        lines.extend((done[0] + 1..=removed.start).zip(done[1] + 1..));
        done = [removed.end, added.end];
    }
    lines
}

/// Each old finding accounts for one new one, so a second copy of a fault is new. The surest signs come first.
fn match_all<'a>(old: &mut [Placed<'a>], new: &mut [Placed<'a>]) {
    match_by(old, new, |it| Some((it.file?, it.line?, it.wording())));
    // A message may name what changed around its line, such as the image's release.
    match_by(old, new, |it| Some((it.file?, it.line?, it.finding.rule, it.finding.subject.clone())));
    match_by(old, new, |it| Some((it.file?, it.text, it.wording())));
    match_by(old, new, |it| Some((it.file?, it.wording())));
    match_by(old, new, |it| Some((it.text, it.wording())));
}

/// A warning that has become an error is new, and so is an error that reaches a further key.
fn match_by<'a, K: Hash + Eq>(old: &mut [Placed<'a>], new: &mut [Placed<'a>], key: impl Fn(&Placed<'a>) -> Option<K>) {
    let mut waiting: HashMap<K, Vec<&mut Placed>> = HashMap::default();
    for old in old.iter_mut().filter(|old| !old.is_matched) {
        if let Some(key) = key(old) {
            waiting.entry(key).or_default().push(old);
        }
    }
    for new in new.iter_mut().filter(|new| !new.is_matched) {
        let Some(alike) = key(new).and_then(|key| waiting.get_mut(&key)) else { continue };
        let is_as_bad =
            |old: &&mut Placed| old.finding.severity >= new.finding.severity && old.rows_broken >= new.rows_broken;
        if let Some(at) = alike.iter().rposition(is_as_bad) {
            (alike.swap_remove(at).is_matched, new.is_matched) = (true, true);
        }
    }
}

/// Pairs each file that the revision lacks with one that is gone and has at least half of its lines.
///
/// git's own search would miss a file that was moved and not yet added.
fn renames<'a>(files: &[&SourceFile], earlier: &'a Earlier) -> Vec<(&'a Path, FileId)> {
    let added: Vec<&SourceFile> = files.iter().copied().filter(|file| !earlier.files.is_file(&file.path)).collect();
    if added.is_empty() {
        return Vec::new();
    }
    let read = |path: &'a PathBuf| Some((path, line_hashes(&String::from_utf8_lossy(&earlier.files.read(path).ok()?))));
    let gone: Vec<(&PathBuf, HashSet<u64>)> = earlier.gone.iter().filter_map(read).collect();
    let mut candidates = Vec::new();
    for file in added {
        let lines = line_hashes(&file.text);
        for (path, old_lines) in gone.iter().filter(|(path, _)| is_source(path) == is_source(&file.path)) {
            let percent = 100 * lines.intersection(old_lines).count() / lines.len().max(old_lines.len()).max(1);
            let same_ending = path.iter().rev().zip(file.path.iter().rev()).take_while(|(a, b)| a == b).count();
            if percent >= 50 {
                candidates.push((std::cmp::Reverse((percent, same_ending)), path.as_path(), file.id));
            }
        }
    }
    candidates.sort();
    let (mut renames, mut old_taken, mut new_taken) = (Vec::new(), HashSet::default(), HashSet::default());
    for (_, old, new) in candidates {
        if !old_taken.contains(old) && new_taken.insert(new) {
            old_taken.insert(old);
            renames.push((old, new));
        }
    }
    renames
}

fn line_hashes(text: &str) -> HashSet<u64> {
    text.lines().map(|line| FixedState::default().hash_one(line.trim())).collect()
}
