//! Where PyYAML departs from the YAML specification, and so from our parser.

use std::borrow::Cow;

use foldhash::HashMap;
use granit_parser::ErrorKind;

use super::error::{self, fault};
use crate::base::diagnostic::Diagnostic;
use crate::base::limits;
use crate::base::source::{SourceFile, Span};

/// PyYAML ends a line at these, while editors and our parser do not.
const HIDDEN_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Refuses what only PyYAML refuses.
pub(super) struct Dialect<'a> {
    file: &'a SourceFile,
    anchors: HashMap<&'a str, Span>,
    /// The comments, quoted scalars and block scalars, where a tab is text. Gathered only if the file has a tab.
    free_text: Option<Vec<Span>>,
}

impl<'a> Dialect<'a> {
    pub(super) fn new(file: &'a SourceFile) -> Result<Self, Diagnostic> {
        // Without an early exit the compiler checks many bytes at once.
        let is_usual = |byte: u8| matches!(byte, b' '..=b'~' | b'\n' | b'\r');
        let usual = file.text.bytes().fold(true, |usual, byte| usual & is_usual(byte));
        if !usual {
            check_characters(file)?;
        }
        let free_text = (!usual && file.text.contains('\t')).then(Vec::new);
        Ok(Self { file, anchors: HashMap::default(), free_text })
    }

    pub(super) fn free_text(&mut self, span: Span) {
        if let Some(spans) = &mut self.free_text {
            spans.push(span);
        }
    }

    pub(super) fn anchor(&mut self, span: Span) -> Result<(), Diagnostic> {
        let anchor = self.file.text.get(span.range()).unwrap_or_default();
        if !anchor.bytes().skip(1).all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')) {
            return Err(fault(span, "the name of an anchor may hold only letters, digits, `-` and `_`"));
        }
        if self.after(span).starts_with(['[', '{']) {
            return Err(fault(span, "a space must follow the name of an anchor"));
        }
        match self.anchors.insert(anchor, span) {
            None => Ok(()),
            Some(first) => Err(fault(span, format!("the anchor `{anchor}` is defined twice"))
                .related(first, "first defined here")
                .help("give each anchor a name of its own")),
        }
    }

    pub(super) fn flow_scalar(&self, text: &str, span: Span) -> Result<(), Diagnostic> {
        if text.contains('?') || text.starts_with(':') {
            return Err(fault(span, "inside `[ ]` and `{ }`, text that has a `?` or starts with `:` needs quotes"));
        }
        Ok(())
    }

    /// Without an explicit `?`, a key and its `:` must share a line also inside brackets.
    pub(super) fn flow_key(&self, span: Span) -> Result<(), Diagnostic> {
        let mut rest = self.after(span).trim_start();
        while rest.starts_with('#') {
            rest = rest.trim_start_matches(|character| !matches!(character, '\n' | '\r')).trim_start();
        }
        let Some(value) = rest.strip_prefix(':') else { return Ok(()) };
        let key = self.file.text.get(span.start as usize..self.file.text.len() - value.len()).unwrap_or_default();
        if key.contains(['\n', '\r']) && !self.file.text[..span.start as usize].trim_end().ends_with('?') {
            return Err(fault(span, "this key runs over more than one line").help("check for a missing `:` or `,`"));
        }
        Ok(())
    }

    /// `span` starts at the `|` or `>`.
    pub(super) fn block_header(&self, span: Span) -> Result<(), Diagnostic> {
        let header = self.file.text.get(span.start as usize..).unwrap_or_default();
        let rest = header.trim_start_matches(|character| matches!(character, '|' | '>' | '+' | '-' | '0'..='9'));
        if rest.starts_with('#') {
            let at = self.file.text.len() - rest.len();
            return Err(fault(Span::new(span.file, at..at + 1), "a space must stand between `|` or `>` and a comment"));
        }
        Ok(())
    }

    /// PyYAML takes a `,` or a bracket for a part of the tag before it. The tag is the first after `last`.
    pub(super) fn bare_tag(&self, last: Span) -> Result<(), Diagnostic> {
        let text = self.after(last);
        let Some(tag) = text.find('!').map(|at| &text[at..]) else { return Ok(()) };
        let length = tag.find(|character: char| character.is_whitespace() || ",[]{}".contains(character));
        match length.filter(|length| !tag[*length..].starts_with(char::is_whitespace) && !tag.starts_with("!<")) {
            Some(length) => {
                let start = self.file.text.len() - tag.len();
                Err(fault(Span::new(last.file, start..start + length), "a space must follow a tag"))
            }
            None => Ok(()),
        }
    }

    fn after(&self, span: Span) -> &'a str {
        self.file.text.get(span.end as usize..).unwrap_or_default()
    }

    /// A key may be left out only after an explicit `?`.
    pub(super) fn absent_key(&self, span: Span) -> Result<(), Diagnostic> {
        let before = self.file.text.get(..span.end as usize).unwrap_or_default();
        if before.trim_end().trim_end_matches(':').trim_end().ends_with('?') {
            return Ok(());
        }
        Err(fault(span, "this `:` has no key before it"))
    }

    /// Refuses the first tab before `end` that is not part of a comment or of quoted or block text.
    pub(super) fn check_tabs(self, end: usize) -> Result<(), Diagnostic> {
        let Some(mut spans) = self.free_text else { return Ok(()) };
        spans.sort();
        let mut spans = spans.into_iter().peekable();
        for (at, _) in self.file.text.match_indices('\t').take_while(|(at, _)| *at < end) {
            while spans.next_if(|span| span.end as usize <= at).is_some() {}
            if spans.peek().is_none_or(|span| at < span.start as usize) {
                return Err(error::tab(self.file, at));
            }
        }
        Ok(())
    }
}

fn check_characters(file: &SourceFile) -> Result<(), Diagnostic> {
    for (at, character) in file.text.char_indices() {
        let end = at + character.len_utf8();
        let kind = if HIDDEN_BREAKS.contains(&character) {
            if end == file.text.len() || file.text[end..].starts_with(['\n', '\r']) {
                continue;
            }
            "invisible line break"
        } else if matches!(character, '\u{FFFE}' | '\u{FFFF}')
            || (character.is_control() && !matches!(character, '\t' | '\n' | '\r'))
        {
            "control character"
        } else {
            continue;
        };
        let code = u32::from(character);
        return Err(fault(Span::new(file.id, at..end), format!("the file has the {kind} U+{code:04X} here"))
            .help(format!("remove it, or write `\\u{code:04X}` inside double quotes")));
    }
    Ok(())
}

/// A file's text with the spaces that only PyYAML does without, as in `"a"# why` and `{a:[1]}`.
pub(super) struct Spaced<'a> {
    pub(super) text: Cow<'a, str>,
    /// Where each added space stands in `text`, in order.
    added: Vec<usize>,
}

impl<'a> Spaced<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text: text.into(), added: Vec::new() }
    }

    pub(super) fn in_file(&self, offset: usize) -> usize {
        offset - self.added.partition_point(|&space| space < offset)
    }

    /// Adds the space that the parser asks for at an offset, if that is all it lacks.
    pub(super) fn mend(&mut self, fault: &ErrorKind, at: usize) -> bool {
        let signs: &[char] = match fault {
            ErrorKind::CommentNotSeparated => &['#'],
            ErrorKind::FlowMappingValueAdjacentCollection => &['[', '{'],
            _ => return false,
        };
        let Some(sign) = self.text.get(at..).and_then(|rest| Some(at + rest.find(signs)?)) else { return false };
        // The file is parsed again after each space, so the work is bounded as that for one huge file is.
        let is_affordable = self.added.len() * self.text.len() < limits::FILE_BYTES.max;
        if !is_affordable || self.added.last().is_some_and(|&last| sign <= last + 1) {
            return false;
        }
        self.text.to_mut().insert(sign, ' ');
        self.added.push(sign);
        true
    }
}
