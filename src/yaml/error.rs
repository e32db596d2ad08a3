//! Turns the parser's errors into messages that name the cause, which often lies before the place where it stopped.

use granit_parser::{ErrorKind, ScanError};

use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::limits;
use crate::base::source::{SourceFile, Span};
use crate::base::value::Node;

/// How many lines above the fault an open bracket is looked for.
const LOOK_BACK: usize = 16;

/// `at` is where the parser stopped, and `last` the latest token that the parser handed over.
pub(super) fn explain(file: &SourceFile, error: &ScanError, at: usize, last: Span) -> Diagnostic {
    let at = file.text.floor_char_boundary(at);
    let span = token_at(file, at);
    let line = Line::at(file, span.start as usize);
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => return limits::NESTING.exceeded(span),
        ErrorKind::TooManyComments => return too_many_comments(span),
        _ => {}
    }
    if let Some(marker) = conflict_marker(file) {
        return fault(marker, "the file has an unresolved merge conflict").help("keep one side and remove the markers");
    }
    if let Some(quote) = unclosed_quote(file, last, at, matches!(error.kind(), ErrorKind::UnclosedQuotedScalar)) {
        return fault(quote, "this quote is not closed")
            .related(span, "the text runs on to here")
            .help("add the closing quote");
    }
    if let Some(at) = line.text[..line.text.len() - line.text.trim_start().len()].find('\t') {
        return tab(file, line.start + at);
    }
    if let Some(fault) = [&line].into_iter().chain(&line.above(file).next()).find_map(|line| look_alike(file, line)) {
        return fault;
    }
    if let Some(bracket) = unclosed_bracket(file, last, &line) {
        return fault(bracket, format!("this `{}` is not closed", &file.text[bracket.range()]))
            .related(span, "the parser stopped here")
            .help("add the closing bracket");
    }
    match error.kind() {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => {
            tab(file, file.text[line.start..].find('\t').map_or(at, |tab| line.start + tab))
        }
        ErrorKind::MappingValueNotAllowed
        | ErrorKind::InvalidColonPlacement
        | ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::BlockSequenceEntryNotAllowed
        | ErrorKind::CommentInterceptedScalar
        | ErrorKind::ExpectedDocumentStart
        | ErrorKind::InvalidBlockScalarIndent
        | ErrorKind::InvalidIndentation => misplaced(file, &line, span),
        ErrorKind::SimpleKeyExpected | ErrorKind::InvalidSimpleKey => missing_colon(line.content(file)),
        ErrorKind::UnknownAnchor => fault(span, "this alias names no anchor that comes before it")
            .help("define the anchor above with `&`, or put text that starts with `*` in quotes"),
        ErrorKind::UnclosedFlowCollection { open } => fault(span, format!("this `{open}` is not closed")),
        ErrorKind::MismatchedFlowCollectionEnd { open, close } => {
            fault(span, format!("a `{open}` is closed by `{close}`"))
        }
        ErrorKind::ExpectedFlowSequenceSeparator => {
            fault(span, "a `,` or the closing `]` is missing before this").related(last, "the list was read up to here")
        }
        ErrorKind::ExpectedFlowMappingSeparator => {
            fault(span, "a `,` or the closing `}` is missing before this").related(last, "the map was read up to here")
        }
        ErrorKind::InvalidTrailingSingleQuotedScalar | ErrorKind::InvalidTrailingDoubleQuotedScalar => {
            fault(span, "more text follows the closing quote")
                .help("quote the whole value; inside it, write `'` as `''`, or `\"` as `\\\"`")
        }
        ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape => {
            fault(span, "a `\\` in this double-quoted text starts no valid escape")
                .help("write `\\\\`, or use single quotes")
        }
        ErrorKind::UnexpectedCharacter { .. } if line.text.starts_with("```") => {
            fault(span, "this is a Markdown fence, not YAML").help("remove the lines with backticks")
        }
        ErrorKind::UnexpectedCharacter { character } => {
            fault(span, format!("unquoted text cannot start with `{}`", character.escape_default()))
                .help("put it in quotes")
        }
        _ => fault(span, format!("this is not valid YAML: {}", error.info())),
    }
}

pub(super) fn fault(span: Span, message: impl Into<String>) -> Diagnostic {
    RuleId::YamlSyntax.error(span, message)
}

pub(super) fn too_many_comments(span: Span) -> Diagnostic {
    limits::YAML_NODES.exceeded(span).help("each comment counts as a node")
}

pub(super) fn tab(file: &SourceFile, at: usize) -> Diagnostic {
    let indents = file.text[Line::at(file, at).start..at].trim().is_empty();
    let message =
        if indents { "this line is indented with a tab" } else { "a tab may stand only in quotes or a comment" };
    fault(Span::new(file.id, at..file.text.ceil_char_boundary(at + 1)), message).help("use spaces")
}

pub(super) fn nested_key(key: &Node) -> Diagnostic {
    fault(key.span, format!("a key cannot be {}", key.kind())).help("put text that starts with `{` or `[` in quotes")
}

fn missing_colon(line: Span) -> Diagnostic {
    fault(line, "this line is no `key: value` entry").help("put `:` and a space after the key")
}

/// An entry that fits no open map or list.
fn misplaced(file: &SourceFile, line: &Line, span: Span) -> Diagnostic {
    let content = line.content(file);
    let mut above = line.above(file);
    let previous = above.next();
    if let Some(previous) =
        previous.as_ref().filter(|previous| previous.indent() <= line.indent() && !previous.is_entry())
    {
        return missing_colon(previous.content(file)).related(content, "so this line cannot follow it");
    }
    if let Some(first) = stray_first_entry(file, line) {
        let (stray, indent) = (first.indent(), line.indent());
        return fault(
            first.content(file),
            format!("this line is indented by {stray} spaces, but the next key of its map by {indent}"),
        )
        .related(content, "so this line has no place")
        .help(format!("indent it by {indent} spaces"));
    }
    if let Some(previous) = previous.filter(|previous| previous.indent() != line.indent()) {
        let (indent, before) = (line.indent(), previous.indent());
        if indent > before && !previous.opens_block() {
            let message = if above.next().is_some_and(|earlier| earlier.indent() == indent) {
                let message = format!("this line is indented by {before} spaces, but its neighbours by {indent}");
                return fault(previous.content(file), message)
                    .related(content, "so this line has no place")
                    .help(format!("indent it by {indent} spaces"));
            } else {
                format!("this line is indented by {indent} spaces, but the entry above it by {before}")
            };
            return fault(content, message)
                .related(previous.content(file), "this entry has a value already")
                .help("indent the keys of one map equally");
        }
        let parent = above.find(|earlier| earlier.indent() <= indent);
        if indent < before && parent.is_none_or(|parent| parent.indent() != indent) {
            return fault(content, format!("this line is indented by {indent} spaces, which matches no key above it"))
                .related(previous.content(file), format!("this is indented by {before}"))
                .help("indent the keys of one map equally");
        }
    }
    if span.start > content.start {
        return fault(span, "this cannot follow the value before it")
            .help("put a value in quotes if it has `: ` in it or starts with a sign such as `-`, `[` or `{`");
    }
    fault(content, "this line does not fit the map or list above it").help("check its indentation and its `-` or `:`")
}

/// A map's first entry that is one space off. It sets the map's indentation, so the parser stops only at the second.
fn stray_first_entry<'a>(file: &'a SourceFile, second: &Line<'a>) -> Option<Line<'a>> {
    let first = second.above(file).find(|earlier| earlier.indent() <= second.indent() + 1)?;
    let parent = first.above(file).next().filter(|parent| parent.opens_block() && parent.indent() < first.indent())?;
    let is_sibling = second.indent() > parent.indent();
    let is_off =
        is_sibling && first.indent().abs_diff(second.indent()) == 1 && (first.indent() - parent.indent()) % 2 == 1;
    is_off.then_some(first)
}

/// The first value since `last` whose quote stays open at the end of its line, if the parser stopped in or after it.
fn unclosed_quote(file: &SourceFile, last: Span, stopped: usize, certain: bool) -> Option<Span> {
    let stopped = file.line(stopped);
    let from = file.line(if file.line(last.end as usize) == stopped { last.start } else { last.end } as usize);
    let after_last = if from == file.line(last.start as usize) { last.start } else { last.end } as usize;
    (from..stopped + usize::from(certain)).find_map(|number| {
        let range = file.line_range(number);
        let text = file.text[range.clone()].trim_end();
        let mut quotes = text.match_indices(['"', '\'']);
        let mut closed_at = 0;
        quotes.find_map(|(at, quote)| {
            let before = text[..at].trim_end();
            let opens = before.is_empty() || before.ends_with([':', '-', '[', '{', ',']);
            if at < closed_at || range.start + at < after_last || !opens || text.trim_start().starts_with('#') {
                return None;
            }
            match closing_quote(&text[at + 1..], quote == "\"") {
                Some(length) => {
                    closed_at = at + length + 2;
                    None
                }
                None => Some(Span::new(file.id, range.start + at..range.start + text.len())),
            }
        })
    })
}

/// The last bracket, up to the line where the parser stopped, that opens a value and is never closed.
fn unclosed_bracket(file: &SourceFile, last: Span, stopped: &Line) -> Option<Span> {
    let near = (file.line(last.start as usize).saturating_sub(LOOK_BACK).max(1)..=stopped.number).rev().take(LOOK_BACK);
    near.map(|number| Line::numbered(file, number)).find_map(|line| {
        let (before, value) = line.code().split_once(": ")?;
        let start = line.start + line.indent() + before.len() + 2 + value.len() - value.trim_start().len();
        let pair = [('[', ']'), ('{', '}')].into_iter().find(|(open, _)| file.text[start..].starts_with(*open))?;
        let mut depths = file.text[start..].chars().scan(0, |depth, c| {
            *depth += i32::from(c == pair.0) - i32::from(c == pair.1);
            Some(*depth)
        });
        depths.all(|depth| depth > 0).then(|| Span::new(file.id, start..start + 1))
    })
}

fn closing_quote(text: &str, double: bool) -> Option<usize> {
    let mut bytes = text.bytes().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' if double => drop(bytes.next()),
            b'"' if double => return Some(at),
            b'\'' if !double && bytes.next_if(|(_, next)| *next == b'\'').is_none() => return Some(at),
            _ => {}
        }
    }
    None
}

/// A space or colon that a web page or an input method has put in place of the plain one.
fn look_alike(file: &SourceFile, line: &Line) -> Option<Diagnostic> {
    let code = line.code();
    let key = &code[..code.find([':', '"', '\'']).map_or(code.len(), |at| code.ceil_char_boundary(at + 2))];
    let (at, sign) = key.char_indices().find(|(_, c)| *c == '：' || (c.is_whitespace() && !c.is_ascii()))?;
    let start = line.start + line.indent() + at;
    let span = Span::new(file.id, start..start + sign.len_utf8());
    Some(match sign {
        '：' => fault(span, "this is a full-width colon, which does not end a key").help("write `:` and a space"),
        _ => fault(span, format!("this is the special space U+{:04X}, which YAML reads as text", u32::from(sign)))
            .help("use plain spaces"),
    })
}

fn conflict_marker(file: &SourceFile) -> Option<Span> {
    let mut markers = file.text.match_indices("<<<<<<< ");
    let (at, _) = markers.find(|(at, _)| *at == 0 || file.text[..*at].ends_with('\n'))?;
    Some(Line::at(file, at).content(file))
}

/// The word at an offset, or the last one of the file if nothing follows.
fn token_at(file: &SourceFile, at: usize) -> Span {
    let text = file.text.trim_end();
    let start = if at < text.len() { at } else { text.floor_char_boundary(text.len().saturating_sub(1)) };
    let length = text[start..].find(char::is_whitespace).unwrap_or(text.len() - start);
    Span::new(file.id, start..start + length)
}

struct Line<'a> {
    number: usize,
    start: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn at(file: &'a SourceFile, offset: usize) -> Self {
        Self::numbered(file, file.line(offset))
    }

    fn numbered(file: &'a SourceFile, number: usize) -> Self {
        let range = file.line_range(number);
        Self { number, start: range.start, text: file.text[range].trim_end_matches(['\r', '\n']) }
    }

    /// The lines above this one that are neither blank nor comments, nearest first.
    fn above(&self, file: &'a SourceFile) -> impl Iterator<Item = Line<'a>> {
        (1..self.number).rev().map(|number| Self::numbered(file, number)).filter(|line| !line.code().is_empty())
    }

    fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }

    fn code(&self) -> &str {
        let text = self.text.trim_matches(' ');
        if text.starts_with('#') { "" } else { text.split_once(" #").map_or(text, |(code, _)| code.trim_end()) }
    }

    fn is_entry(&self) -> bool {
        let code = self.code();
        code.contains(": ") || code.ends_with([':', ']', '}']) || code.starts_with("- ") || code == "---"
    }

    fn opens_block(&self) -> bool {
        self.code().ends_with([':', '-'])
    }

    fn content(&self, file: &SourceFile) -> Span {
        let start = self.start + self.indent();
        Span::new(file.id, start..start + self.code().len())
    }
}
