//! The editor's open documents, laid over the files on disk.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gen_lsp_types::{
    DidChangeTextDocumentParams, Location, TextDocumentContentChangeEvent as Change, TextDocumentItem,
    TextDocumentPositionParams, TextEdit, Uri, WorkspaceEdit,
};
use indexmap::IndexMap;

use super::analysis::Analysis;
use super::position::{path_of, uri_of};
use crate::base::source::{Edit, Files, PathKind, PathTest, SourceFile, Sources, Span, Unreadable, is_source, is_yaml};
use crate::disk::Disk;
use crate::lsp::position::EditorPositions;
use crate::project::find_root;

#[derive(Default)]
pub(super) struct Workspace {
    /// By URI. A file and a link to it may both be open, and the one that was changed last comes last.
    documents: IndexMap<String, Document>,
    folders: Vec<PathBuf>,
    generation: u64,
    indirect_change: bool,
}

pub(super) struct Document {
    pub(super) uri: Uri,
    pub(super) version: i32,
    pub(super) path: PathBuf,
    pub(super) language: Language,
    /// Its [`Files::identity`], by which an import finds the unsaved text by any path.
    identity: PathBuf,
    file: SourceFile,
    analysis: OnceLock<Analysis>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Language {
    Source,
    Yaml,
}

impl Document {
    pub(super) fn file(&self) -> &SourceFile {
        &self.file
    }

    /// What `check` finds in it, worked out on first use.
    pub(super) fn analysis(&self, workspace: &Workspace) -> &Analysis {
        self.analysis.get_or_init(|| Analysis::of(self, workspace))
    }
}

/// An editor may send a byte-order mark, which is no part of the text.
fn buffer(path: &Path, text: &str) -> SourceFile {
    SourceFile::draft(path, text.strip_prefix('\u{FEFF}').unwrap_or(text).to_owned())
}

impl Workspace {
    /// Passes over a document that is neither source nor YAML.
    pub(super) fn open(&mut self, TextDocumentItem { uri, language_id, version, text }: TextDocumentItem) {
        let path = path_for(&uri);
        let language = match serde_json::json!(language_id).as_str() {
            _ if is_source(&path) => Language::Source,
            _ if is_yaml(&path) => Language::Yaml,
            Some("recipe") => Language::Source,
            Some("yaml") => Language::Yaml,
            _ => return,
        };
        let identity = Disk.identity(&path);
        let (file, analysis) = (buffer(&path, &text), OnceLock::new());
        let document = Document { uri, version, file, path, language, identity: identity.clone(), analysis };
        self.documents.insert(document.uri.0.clone(), document);
        self.forget_readers_of(&identity);
    }

    pub(super) fn change(&mut self, params: DidChangeTextDocumentParams) {
        let uri = &params.text_document.text_document_identifier.uri;
        let Some(mut document) = self.documents.shift_remove(&uri.0) else { return };
        for change in params.content_changes {
            let text = match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => whole.text,
                Change::TextDocumentContentChangePartial(part) => {
                    let file = document.file();
                    let start = file.offset_of(part.range.start);
                    [&file.text[..start], &part.text, &file.text[file.offset_of(part.range.end).max(start)..]].concat()
                }
            };
            document.file = buffer(&document.path, &text);
        }
        document.version = params.text_document.version;
        document.analysis.take();
        let identity = document.identity.clone();
        self.documents.insert(document.uri.0.clone(), document);
        self.forget_readers_of(&identity);
    }

    pub(super) fn close(&mut self, uri: &Uri) {
        if let Some(closed) = self.documents.shift_remove(&uri.0) {
            self.forget_readers_of(&closed.identity);
        }
    }

    pub(super) fn disk_changed(&mut self) {
        // A document that is saved for the first time may turn out to lie behind a link.
        self.documents.values_mut().for_each(|document| document.identity = Disk.identity(&document.path));
        self.forget(|_| true);
    }

    fn forget_readers_of(&mut self, identity: &Path) {
        self.forget(|analysis| analysis.depends_on(identity));
    }

    fn forget(&mut self, is_stale: impl Fn(&Analysis) -> bool) {
        self.generation += 1;
        for document in self.documents.values_mut() {
            if document.analysis.get().is_some_and(&is_stale) {
                document.analysis.take();
                self.indirect_change = true;
            }
        }
    }

    /// Grows with every change.
    pub(super) fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether a change reached a document other than the edited one, since the last call.
    pub(super) fn take_indirect_change(&mut self) -> bool {
        std::mem::take(&mut self.indirect_change)
    }

    pub(super) fn add_folder(&mut self, uri: &str) {
        self.folders.extend(path_of(uri).filter(|folder| !self.folders.contains(folder)));
    }

    pub(super) fn remove_folder(&mut self, uri: &str) {
        self.folders.retain(|folder| Some(folder) != path_of(uri).as_ref());
    }

    pub(super) fn documents(&self) -> impl Iterator<Item = &Document> {
        self.documents.values()
    }

    pub(super) fn document(&self, uri: &Uri) -> Option<&Document> {
        self.documents.get(&uri.0)
    }

    /// The document with this very path, or else the latest of those that are the same file.
    fn document_at(&self, path: &Path) -> Option<&Document> {
        self.documents().find(|open| open.path == path).or_else(|| {
            let identity = Disk.identity(path);
            self.documents.values().rfind(|open| open.identity == identity)
        })
    }

    pub(super) fn source_document(&self, uri: &Uri) -> Option<&Document> {
        self.document(uri).filter(|document| document.language == Language::Source)
    }

    /// The document and the offset that a request is about.
    pub(super) fn locate(&self, params: &TextDocumentPositionParams) -> Option<(&Document, usize)> {
        let document = self.document(&params.text_document.uri)?;
        Some((document, document.file().offset_of(params.position)))
    }

    /// Every `.recipe` file that may use this one: those that are open, and those of the editor's folders and of
    /// its project. A file outside them all gets those beside it.
    pub(super) fn sources_around(&self, document: &Document) -> Vec<PathBuf> {
        let mut folders = self.folders.clone();
        folders
            .extend(find_root(&document.path, self).filter(|root| !self.folders.iter().any(|it| root.starts_with(it))));
        let is_foreign = |path: &Path| path.ends_with("node_modules") || path.join("CACHEDIR.TAG").exists();
        let mut walks: Vec<_> = folders.iter().map(|folder| Disk.walk(folder, &is_source, &is_foreign)).collect();
        if document.path.is_absolute() && !folders.iter().any(|folder| document.path.starts_with(folder)) {
            walks.extend(document.path.parent().map(|folder| Disk.walk(folder, &is_source, &Path::is_dir)));
        }
        let open = self.documents().filter(|open| open.language == Language::Source).map(|open| open.path.clone());
        open.chain(walks.into_iter().flatten().flatten()).collect()
    }

    /// The URI by which the editor knows a file.
    pub(super) fn uri(&self, path: &Path) -> Uri {
        self.document_at(path).map_or_else(|| uri_of(path), |document| document.uri.clone())
    }

    pub(super) fn location(&self, sources: &Sources, span: Span) -> Location {
        let file = sources.file(span.file);
        Location { uri: self.uri(&file.path), range: file.editor_range(span.range()) }
    }

    pub(super) fn edit(&self, sources: &Sources, edits: &[Edit]) -> WorkspaceEdit {
        let mut changes = std::collections::HashMap::<Uri, Vec<TextEdit>>::new();
        for edit in edits {
            let Location { uri, range } = self.location(sources, edit.span);
            changes.entry(uri).or_default().push(TextEdit { range, new_text: edit.text.clone() });
        }
        WorkspaceEdit { changes: Some(changes), ..WorkspaceEdit::default() }
    }
}

/// A buffer that was never saved goes by its URI.
fn path_for(uri: &Uri) -> PathBuf {
    path_of(&uri.0).unwrap_or_else(|| uri.0.replace(['/', '\\'], "_").into())
}

impl Files for Workspace {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let open = self.document_at(path);
        open.map_or_else(|| Disk.read(path), |document| Ok(document.file().text.clone().into_bytes()))
    }

    fn kind(&self, path: &Path) -> io::Result<PathKind> {
        Disk.kind(path)
    }

    fn walk(&self, folder: &Path, wanted: PathTest, excluded: PathTest) -> Result<Vec<PathBuf>, Unreadable> {
        Disk.walk(folder, wanted, excluded)
    }

    fn is_committed_with_lf(&self, path: &Path) -> bool {
        Disk.is_committed_with_lf(path)
    }

    fn identity(&self, path: &Path) -> PathBuf {
        Disk.identity(path)
    }
}
