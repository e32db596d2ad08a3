//! Files, places in them, and edits to their text.

use std::io;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use crate::diagnostic::Diagnostic;
use crate::limits;

/// Where the library gets bytes from: the disk, a git revision, an editor's buffers or a test.
pub(crate) trait Files: Sync {
    /// Reads a file. More than one byte past [`limits::FILE_BYTES`] need not be read.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// A name that is equal for every path to one file.
    fn identity(&self, path: &Path) -> PathBuf {
        normalize(path)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FileId(u32);

/// A range of bytes in a file's decoded text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Span {
    pub(crate) file: FileId,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Span {
    pub(crate) fn new(file: FileId, range: Range<usize>) -> Self {
        Self { file, start: range.start as u32, end: range.end as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The span from the start of this one to the end of `other`.
    pub(crate) fn to(self, other: Span) -> Span {
        Span { end: other.end.max(self.start), ..self }
    }

    pub(crate) fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

/// The files of one run.
#[derive(Default)]
pub(crate) struct Sources {
    files: Vec<SourceFile>,
}

impl Sources {
    pub(crate) fn add_text(&mut self, path: impl Into<PathBuf>, text: String) -> FileId {
        self.push(path.into(), text, Encoding::Utf8)
    }

    /// Decodes and adds a file. The diagnostic of one that is too large or not text points into what could be read.
    pub(crate) fn add(&mut self, path: impl Into<PathBuf>, bytes: Vec<u8>) -> Result<FileId, Diagnostic> {
        let path = path.into();
        if bytes.len() > limits::FILE_BYTES.max {
            let file = self.add_text(path, String::new());
            return Err(limits::FILE_BYTES.exceeded(Span::new(file, 0..0)));
        }
        let encoding = Encoding::of(&bytes);
        match encoding.decode(bytes) {
            Ok(text) => Ok(self.push(path, text, encoding)),
            Err(readable) => {
                let start = readable.len();
                let file = self.add_text(path, format!("{readable}{}", char::REPLACEMENT_CHARACTER));
                let span = Span::new(file, start..start + char::REPLACEMENT_CHARACTER.len_utf8());
                Err(Diagnostic::error("encoding", span, "the file is not UTF-8 or UTF-16 text from here on")
                    .help("save the file as UTF-8"))
            }
        }
    }

    fn push(&mut self, path: PathBuf, text: String, encoding: Encoding) -> FileId {
        let id = FileId(self.files.len() as u32);
        self.files.push(SourceFile { id, path, text, encoding, line_starts: OnceLock::new() });
        id
    }

    pub(crate) fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &SourceFile> {
        self.files.iter()
    }

    pub(crate) fn text(&self, span: Span) -> &str {
        self.file(span.file).text.get(span.range()).unwrap_or_default()
    }

    /// `file:line`, for messages and listings.
    pub(crate) fn place(&self, span: Span) -> String {
        let file = self.file(span.file);
        format!("{}:{}", file.path.display(), file.line(span.start as usize))
    }
}

pub(crate) struct SourceFile {
    pub(crate) id: FileId,
    /// As the user named it, since messages repeat it.
    pub(crate) path: PathBuf,
    /// Without a byte-order mark, and with the line endings as they were.
    pub(crate) text: String,
    pub(crate) encoding: Encoding,
    line_starts: OnceLock<Vec<u32>>,
}

impl SourceFile {
    fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let ends_line =
                |&at: &usize| bytes[at] == b'\n' || (bytes[at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'));
            [0].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at as u32 + 1)).collect()
        })
    }

    /// The line of a byte offset, from 1.
    pub(crate) fn line(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start as usize <= offset)
    }

    /// The line and the column in characters, both from 1.
    pub(crate) fn position(&self, offset: usize) -> (usize, usize) {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line(offset);
        (line, self.text[self.line_range(line).start..offset].chars().count() + 1)
    }

    /// The bytes of a line (from 1) with its line ending. Past the last line the range is empty.
    pub(crate) fn line_range(&self, line: usize) -> Range<usize> {
        let start_of = |index: usize| self.line_starts().get(index).map_or(self.text.len(), |&start| start as usize);
        start_of(line.saturating_sub(1))..start_of(line)
    }

    /// The line ending that new lines in this file should have.
    pub(crate) fn newline(&self) -> &'static str {
        if self.text[self.line_range(1)].ends_with("\r\n") { "\r\n" } else { "\n" }
    }
}

/// How a file was saved, so that an edited file is saved the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    fn of(bytes: &[u8]) -> Self {
        match bytes {
            [0xEF, 0xBB, 0xBF, ..] => Self::Utf8WithMark,
            [0xFF, 0xFE, ..] => Self::Utf16Le,
            [0xFE, 0xFF, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// Gives the text, or else the part before the first fault.
    fn decode(self, bytes: Vec<u8>) -> Result<String, String> {
        let utf8 = |bytes: Vec<u8>| {
            String::from_utf8(bytes)
                .map_err(|error| String::from_utf8_lossy(&error.as_bytes()[..error.utf8_error().valid_up_to()]).into())
        };
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            let (pairs, rest) = bytes.as_chunks::<2>();
            let text: String = char::decode_utf16(pairs.iter().copied().map(unit)).map_while(Result::ok).collect();
            if rest.is_empty() && text.encode_utf16().count() == pairs.len() { Ok(text) } else { Err(text) }
        };
        match self {
            Self::Utf8 => utf8(bytes),
            Self::Utf8WithMark => utf8(bytes[3..].to_vec()),
            Self::Utf16Le => utf16(&bytes[2..], u16::from_le_bytes),
            Self::Utf16Be => utf16(&bytes[2..], u16::from_be_bytes),
        }
    }

    pub(crate) fn encode(self, text: &str) -> Vec<u8> {
        let units = || [0xFEFF].into_iter().chain(text.encode_utf16());
        match self {
            Self::Utf8 => text.into(),
            Self::Utf8WithMark => format!("\u{FEFF}{text}").into(),
            Self::Utf16Le => units().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => units().flat_map(u16::to_be_bytes).collect(),
        }
    }
}

/// Replaces a span with new text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edit {
    pub(crate) span: Span,
    pub(crate) text: String,
}

/// Applies edits to one file's text. Insertions at one place keep their order. Gives `None` if two edits overlap.
pub(crate) fn apply_edits(text: &str, edits: &[Edit]) -> Option<String> {
    let mut edits: Vec<&Edit> = edits.iter().collect();
    edits.sort_by_key(|edit| edit.span);
    let mut edited = String::with_capacity(text.len());
    let mut done = 0;
    for edit in edits {
        edited += text.get(done..edit.span.start as usize)?;
        edited += &edit.text;
        done = edit.span.end as usize;
    }
    Some(edited + text.get(done..)?)
}

/// Removes `.` and resolves `..` without asking the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Spells out control characters, so that text from a file cannot steer a terminal or end a comment.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// A control character, or one that ends or reorders a line without showing.
pub(crate) fn is_hidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FFFE}' | '\u{FFFF}')
}
