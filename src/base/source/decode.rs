//! Bytes to text, with a diagnostic for a file that is too large or is no text.

use std::path::PathBuf;

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::{Encoding, FileId, Sources, Span};

impl Sources {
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
                Err(RuleId::Encoding
                    .error(span, "the file is not UTF-8 or UTF-16 text from here on")
                    .help("save the file as UTF-8"))
            }
        }
    }

    /// The same file as git would commit it. `is_converted` tells whether git turns its CRLF line endings into LF.
    pub(crate) fn as_committed(&mut self, id: FileId, is_converted: impl FnOnce() -> bool) -> FileId {
        let file = self.file(id);
        if file.encoding != Encoding::Utf8 || file.newline() == "\n" {
            return id;
        }
        let text = file.text.replace("\r\n", "\n");
        // An edit could not put mixed line endings back.
        if Encoding::Utf8WithCrlf.encode(&text) != file.text.as_bytes() || !is_converted() {
            return id;
        }
        self.push(file.path.clone(), text, Encoding::Utf8WithCrlf)
    }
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
            Self::Utf8 | Self::Utf8WithCrlf => utf8(bytes),
            Self::Utf8WithMark => utf8(bytes[3..].to_vec()),
            Self::Utf16Le => utf16(&bytes[2..], u16::from_le_bytes),
            Self::Utf16Be => utf16(&bytes[2..], u16::from_be_bytes),
        }
    }
}
