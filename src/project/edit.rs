//! What an edit would do to a project, found before it is written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};

use super::{InputFile, InputKind, Inputs, Overlay, Project, Report, Wanted, cluster, tree};
use crate::base::diagnostic::Diagnostic;
use crate::base::line_diff;
use crate::base::source::{Files, SourceFile, Sources, Span, is_yaml, or_current};
use crate::inferencex::layout::MASTERS;
use crate::syntax::{self, ast};

impl Inputs {
    /// The findings that an edit adds anywhere in the project of these inputs, and not only in them.
    pub(crate) fn check_edit(&self, edits: &Overlay, files: &dyn Files, earlier: &Sources) -> Report {
        let before = Project::read(self.affected_by(edits, files), files, earlier);
        let old = before.check();
        before.edited(edits, files).check().new_since(&old, &[])
    }

    /// The source files of the project that are not among these inputs, and import one that is.
    pub(crate) fn other_importers(&self, files: &dyn Files) -> Vec<InputFile> {
        let paths: Vec<&PathBuf> = self.of_kind(InputKind::Source).map(|file| &file.path).collect();
        let given: HashSet<PathBuf> = paths.iter().map(|path| files.identity(path)).collect();
        let mut around = self.search_around(&paths, Wanted::Source, files);
        around.retain(|file| !given.contains(&files.identity(&file.path)));
        importers(around, given, files)
    }

    /// The files and trees whose findings an edit can change.
    fn affected_by(&self, edits: &Overlay, files: &dyn Files) -> Inputs {
        let edited: HashSet<PathBuf> = edits.keys().map(|path| files.identity(path)).collect();
        let is_edited = |file: &&InputFile| edited.contains(&files.identity(&file.path));
        let (yaml, source): (Vec<&PathBuf>, Vec<&PathBuf>) = edits.keys().partition(|path| is_yaml(path));

        let mut affected: Vec<InputFile> = self.files.iter().filter(is_edited).cloned().collect();
        affected.extend(yaml.iter().map(|path| InputFile::found(path, InputKind::Yaml)));
        if !source.is_empty() {
            affected.extend(self.of_kind(InputKind::Source).cloned());
            // Under one recipec.toml all source shares output paths and master keys. Else only imports connect files.
            let around = self.search_around(&source, Wanted::Source, files);
            affected.extend(if self.root.is_some() { around } else { importers(around, edited.clone(), files) });
        }
        let clusters: Vec<&PathBuf> = yaml.iter().copied().filter(|path| cluster::is_cluster_file(path)).collect();
        if !clusters.is_empty() {
            affected.extend(self.of_kind(InputKind::Yaml).cloned());
            affected.extend(self.search_around(&clusters, Wanted::Yaml, files));
        }
        let mut seen = HashSet::default();
        affected.retain(|file| seen.insert(files.identity(&file.path)));

        let mut inputs = self.with_files(affected);
        if !yaml.is_empty() {
            inputs.trees = self.trees.clone();
            let folders: HashMap<_, _> = yaml.iter().map(|path| (path.parent(), path)).collect();
            inputs.add_trees(folders.into_values().filter_map(|path| tree::above(path, files)), files);
        }
        inputs
    }

    /// The files of the whole project. Without a `recipec.toml`, that is the current folder for a path that lies in
    /// it, and the path's own folder for any other.
    fn search_around(&self, paths: &[&PathBuf], wanted: Wanted, files: &dyn Files) -> Vec<InputFile> {
        let here = files.identity(Path::new("."));
        let folder = |path: &&PathBuf| match &self.root {
            Some(root) => or_current(root).to_owned(),
            None if here.parent().is_some() && files.identity(path).starts_with(&here) => ".".into(),
            None => or_current(path.parent().unwrap_or(path)).to_owned(),
        };
        let mut whole = Inputs { paths: paths.iter().map(folder).collect(), ..self.with_files(Vec::new()) };
        whole.paths.sort();
        whole.paths.dedup();
        // A folder that cannot be listed has no findings, before the edit or after it.
        let _ = whole.search(wanted, files);
        whole.files
    }
}

/// The candidates that import one of the files `reached`, which are given by identity, directly or not.
fn importers(candidates: Vec<InputFile>, mut reached: HashSet<PathBuf>, files: &dyn Files) -> Vec<InputFile> {
    let mut waiting: Vec<_> = candidates.into_iter().map(|file| (imports(&file.path, files), file)).collect();
    let mut found = Vec::new();
    while let Some(at) = waiting.iter().position(|(imports, _)| imports.iter().any(|path| reached.contains(path))) {
        let (_, file) = waiting.remove(at);
        reached.insert(files.identity(&file.path));
        found.push(file);
    }
    found
}

fn imports(path: &Path, files: &dyn Files) -> Vec<PathBuf> {
    let mut sources = Sources::default();
    let Ok(Ok(file)) = files.read(path).map(|bytes| sources.add(path, bytes)) else { return Vec::new() };
    let imported = |statement: &ast::Statement| match &statement.kind {
        ast::StatementKind::Import(name) => Some(files.identity(&path.with_file_name(name.text.as_str()))),
        _ => None,
    };
    syntax::parse(sources.file(file), &mut Vec::new()).statements.iter().filter_map(imported).collect()
}

impl Report {
    /// Keeps the findings that `before` did not have. `copies` names files of `before`, each with its edited copy here.
    ///
    /// An old finding is known again by its file, rule and severity, and by the line that its own line has become.
    pub(crate) fn new_since(mut self, before: &Report, copies: &[[&Path; 2]]) -> Report {
        let now: HashMap<&Path, &SourceFile> = self.sources.iter().map(|file| (file.path.as_path(), file)).collect();
        let (mut moved_lines, mut copies_of) = (HashMap::default(), HashMap::<&Path, Vec<&Path>>::default());
        copies.iter().for_each(|[original, copy]| copies_of.entry(original).or_default().push(copy));
        // The lines of an edited stretch all become the same lines, so the first of those finds an old finding.
        let mut known: HashMap<_, BTreeMap<usize, Vec<(usize, &Diagnostic)>>> = HashMap::default();
        for finding in &before.diagnostics {
            let old = before.sources.file(finding.span.file);
            let of_file = copies_of.get(old.path.as_path()).into_iter().flatten().copied();
            for path in of_file.chain([old.path.as_path()]) {
                let Some(new) = now.get(path) else { continue };
                let moves = moved_lines.entry((old.id, path)).or_insert_with(|| line_moves(old, new));
                let lines = moves.get(old.line(finding.span.start as usize) - 1).cloned();
                let lines = lines.unwrap_or_else(|| new.line(new.text.len()) - 1..usize::MAX);
                if !lines.is_empty() {
                    let alike = known.entry((path, finding.rule, finding.severity)).or_default();
                    alike.entry(lines.start).or_default().push((lines.end, finding));
                }
            }
        }
        // An edit may rename the subject of a finding, so equal subjects are only matched first.
        for needs_subject in [true, false] {
            self.diagnostics.retain(|finding| {
                let file = self.sources.file(finding.span.file);
                let line = file.line(finding.span.start as usize) - 1;
                let alike = known.get_mut(&(file.path.as_path(), finding.rule, finding.severity));
                let Some((_, alike)) = alike.and_then(|alike| alike.range_mut(..=line).next_back()) else {
                    return true;
                };
                let is_same = |(end, old): &(usize, &Diagnostic)| {
                    line < *end
                        && (!needs_subject || old.subject == finding.subject)
                        && rows_broken(finding, &self.sources) <= rows_broken(old, &before.sources)
                };
                alike.iter().position(is_same).map(|at| alike.remove(at)).is_none()
            });
        }
        self
    }
}

/// How many lines of masters an error of a recipe names. It names one more for each further key that it reaches, and is
/// then new for that key.
pub(super) fn rows_broken(finding: &Diagnostic, sources: &Sources) -> usize {
    let is_in_master = |span: Span| MASTERS.iter().any(|master| sources.file(span.file).path.ends_with(master));
    if !finding.is_error() || is_in_master(finding.span) {
        return 0;
    }
    finding.related.iter().filter(|related| is_in_master(related.span)).count()
}

/// For each line of a file, the lines that it has become, all counted from 0.
fn line_moves(old: &SourceFile, new: &SourceFile) -> Vec<Range<usize>> {
    let (old, mut moves, mut next) = (old.lines(), Vec::new(), 0);
    let end = [old.len()..old.len(), 0..0];
    for [removed, added] in line_diff::changes(&old, &new.lines()).into_iter().chain([end]) {
        moves.extend((next..).take(removed.start - moves.len()).map(|line| line..line + 1));
        moves.extend(removed.map(|_| added.clone()));
        next = added.end;
    }
    moves
}
