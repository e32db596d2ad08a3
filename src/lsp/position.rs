//! Converts between our byte offsets and paths, and the protocol's UTF-16 positions and URIs.

use std::path::{Path, PathBuf};

use gen_lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::base::source::SourceFile;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) trait EditorPositions {
    /// A position past the end of a line or of the file means that end, as the protocol says.
    fn offset_of(&self, position: Position) -> usize;

    fn editor_position(&self, offset: usize) -> Position;

    fn editor_range(&self, bytes: std::ops::Range<usize>) -> Range {
        Range { start: self.editor_position(bytes.start), end: self.editor_position(bytes.end) }
    }
}

impl EditorPositions for SourceFile {
    fn offset_of(&self, position: Position) -> usize {
        let range = self.line_range(position.line as usize + 1);
        let line = self.text[range.clone()].trim_end_matches(['\r', '\n']);
        let mut units = 0;
        let reached = line.char_indices().find(|(_, c)| {
            units += c.len_utf16();
            units > position.character as usize
        });
        range.start + reached.map_or(line.len(), |(at, _)| at)
    }

    fn editor_position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let line = self.line(offset);
        let character = self.text[self.line_range(line).start..offset].encode_utf16().count();
        Position { line: line as u32 - 1, character: character as u32 }
    }
}

/// `None` for a buffer that is no file on this machine.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    let rest = uri.strip_prefix("file:")?;
    let rest = rest.strip_prefix("//localhost").or_else(|| rest.strip_prefix("//")).unwrap_or(rest);
    let path = percent_decode_str(rest).decode_utf8().ok().filter(|path| path.starts_with('/'))?;
    // On Windows the drive follows the slash.
    Some(PathBuf::from(if cfg!(windows) { &path[1..] } else { &path }))
}

pub(super) fn uri_of(path: &Path) -> Uri {
    let path = path.to_string_lossy();
    let path = if cfg!(windows) { format!("/{}", path.replace('\\', "/")).into() } else { path };
    format!("file://{}", utf8_percent_encode(&path, ESCAPED)).into()
}
