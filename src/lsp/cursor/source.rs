//! The cursor in a `.recipe` file: which brackets are open, and what stands before each.

use super::{Cursor, Expected, Operand, is_word_character, run_around, unquoted};
use crate::syntax::ast::DeclarationKind::{self, Band, Hardware, Model, Variant};

/// Stands for a group or block that is closed.
const CLOSED: &str = "()";
/// Opens an interpolation that the cursor is in.
const INTERPOLATION: &str = "\\(";

/// A bracket that is open, and the statement or argument that it stands in, up to there.
struct Frame<'t> {
    opener: &'t str,
    header: Vec<&'t str>,
}

pub(super) fn read(text: &str, offset: usize) -> Cursor<'_> {
    let mut word = run_around(text, offset, is_word_character);
    let (mut frames, mut current) = (Vec::<Frame>::new(), Vec::new());
    let mut tokens = Tokens { text: &text[..word.start], at: 0, stop: None };
    let mut start = 0;
    while let Some(token) = tokens.next() {
        let in_block = frames.last().is_none_or(|frame| frame.opener == "{");
        match token {
            "{" | "(" | "[" | INTERPOLATION => {
                frames.push(Frame { opener: token, header: std::mem::take(&mut current) })
            }
            ")" | "]" if in_block => {}
            "}" | ")" | "]" => {
                // A brace also closes the groups that were left open inside it.
                let closed = frames.iter().rposition(|frame| token != "}" || frame.opener == "{").unwrap_or(0);
                current = frames.drain(closed..).next().map(|frame| frame.header).unwrap_or_default();
                current.push(CLOSED);
            }
            "\n" | ";" if !in_block => {}
            "\n" | ";" => current.clear(),
            "," if !in_block || assigned_path(&current).is_some() => current.clear(),
            _ => current.push(token),
        }
        if current.is_empty() && frames.last().is_none_or(|frame| frame.opener == "{") {
            start = tokens.at;
        }
    }

    let (mut path, mut declaration) = (Vec::new(), None);
    for Frame { opener, header } in &frames {
        match (declared(header), header.as_slice()) {
            // Facts are the keys of the setting with the same name.
            (Some(kind @ (Model | Hardware)), _) if *opener == "{" => {
                (declaration, path) = (Some(kind), vec![kind.keyword()])
            }
            (Some(kind), _) if *opener == "{" => (declaration, path) = (Some(kind), Vec::new()),
            (_, ["when" | "for", _, ..] | ["else", ..] | [CLOSED, "else", ..]) => {}
            (_, ["let", _, ..]) => path = vec!["let"],
            _ if *opener == "{" => path.extend(dotted(header)),
            _ => path.extend(assigned_path(header).unwrap_or_default()),
        }
    }
    let mut expected = match frames.last().filter(|frame| frame.opener != "{") {
        Some(group) => in_group(group, &current),
        None => in_statement(&current, &mut path),
    };
    match tokens.stop {
        Some(Stop::Comment) => expected = Expected::Nowhere,
        Some(Stop::String(start)) => {
            word = start..text[offset..].find(['"', '\'', '\r', '\n']).map_or(text.len(), |end| offset + end)
        }
        None if matches!(expected, Expected::Parent(_) | Expected::Removal(_)) => {
            word = run_around(text, offset, |c| is_word_character(c) || c == '.');
        }
        None => {}
    }
    let end = text[word.end..].find(['\r', '\n', ';', '{', '}']).map_or(text.len(), |end| word.end + end);
    // A statement that opens a block stays, or its closing brace would be left over.
    let unfinished = if text[end..].starts_with('{') { offset..offset } else { start..end };
    Cursor { expected, path, word, in_string: matches!(tokens.stop, Some(Stop::String(_))), declaration, unfinished }
}

fn in_statement<'t>(tokens: &[&'t str], path: &mut Vec<&'t str>) -> Expected<'t> {
    if let Some(kind) = declared(tokens) {
        return if tokens.contains(&":") { Expected::Parent(kind) } else { Expected::Nowhere };
    }
    if let Some(keys) = assigned_path(tokens) {
        path.extend(keys);
        let is_whole = matches!(tokens.last(), Some(&("=" | "then" | "else")));
        return Expected::Value(Operand { is_whole, ..operand(tokens) });
    }
    let keys = match tokens {
        ["import"] => return Expected::Import,
        ["allow"] => return Expected::Rule,
        ["unset", "band"] => return Expected::Removal(Band),
        ["unset", "variant"] => return Expected::Removal(Variant),
        ["let" | "for"] | ["let" | "for", _] | ["allow", _, ..] => return Expected::Nowhere,
        ["let" | "for" | "when" | "require" | "skip", ..] | [CLOSED, "else", "when", ..] | ["else" | "then", ..] => {
            return Expected::Value(operand(tokens));
        }
        ["unset", keys @ ..] => keys,
        _ => tokens.rsplit(|token| *token == ",").next().unwrap_or_default(),
    };
    if !matches!(keys.last(), None | Some(&".")) {
        return Expected::Nowhere;
    }
    path.extend(dotted(keys));
    Expected::Key { starts_statement: tokens.is_empty() }
}

fn in_group<'t>(group: &Frame<'t>, tokens: &[&'t str]) -> Expected<'t> {
    let before = group.header.last().copied().filter(|_| tokens.is_empty());
    Expected::Value(Operand {
        is_whole: group.opener == "[" && before == Some("="),
        argument_of: before.filter(|_| group.opener == "("),
        ..operand(tokens)
    })
}

fn operand<'t>(tokens: &[&'t str]) -> Operand<'t> {
    let pairs = tokens.rchunks_exact(2).take_while(|pair| pair[1] == ".");
    let mut qualifiers: Vec<&str> = pairs.map(|pair| unquoted(pair[0])).collect();
    qualifiers.reverse();
    Operand { qualifiers, ..Operand::default() }
}

/// Keys are never keywords, so `model.path` and `model {` declare nothing.
fn declared(tokens: &[&str]) -> Option<DeclarationKind> {
    let kind = DeclarationKind::named(tokens.first()?)?;
    tokens.get(1).filter(|next| !matches!(**next, "=" | "." | ",")).map(|_| kind)
}

/// The keys of `a.b = ...`.
fn assigned_path<'t>(tokens: &[&'t str]) -> Option<Vec<&'t str>> {
    let keys = dotted(tokens);
    (tokens.get((keys.len() * 2).checked_sub(1)?) == Some(&"=")).then_some(keys)
}

/// The keys of the path that `tokens` start with.
fn dotted<'t>(tokens: &[&'t str]) -> Vec<&'t str> {
    let dots = tokens.iter().skip(1).step_by(2).take_while(|token| **token == ".").count();
    tokens.iter().step_by(2).take(dots + 1).map(|key| unquoted(key)).collect()
}

/// Words, strings, line breaks and punctuation.
struct Tokens<'t> {
    text: &'t str,
    at: usize,
    stop: Option<Stop>,
}

/// What the text ends inside of.
enum Stop {
    Comment,
    /// With the offset after its opening quote.
    String(usize),
}

impl<'t> Iterator for Tokens<'t> {
    type Item = &'t str;

    fn next(&mut self) -> Option<&'t str> {
        let mut rest = self.text[self.at..].trim_start_matches([' ', '\t']);
        if rest.starts_with('#') {
            let Some(end) = rest.find(['\r', '\n']) else { return self.end_in(Stop::Comment) };
            rest = &rest[end..];
        }
        let start = self.text.len() - rest.len();
        let length = match rest.chars().next()? {
            '"' | '\'' => match string_end(rest) {
                Ok(length) => length,
                Err(None) => return self.end_in(Stop::String(start + 1)),
                Err(Some(interpolation)) => {
                    self.at = start + interpolation;
                    return Some(INTERPOLATION);
                }
            },
            c if is_word_character(c) => run_around(rest, 0, is_word_character).end,
            _ if ["==", "!=", "<=", ">=", ".."].iter().any(|operator| rest.starts_with(operator)) => 2,
            c => c.len_utf8(),
        };
        self.at = start + length;
        Some(if rest.starts_with('\r') { "\n" } else { &rest[..length] })
    }
}

impl Tokens<'_> {
    fn end_in<T>(&mut self, stop: Stop) -> Option<T> {
        self.stop = Some(stop);
        None
    }
}

/// The length of the string that `text` starts with. If the text ends first, where its open interpolation starts.
fn string_end(text: &str) -> Result<usize, Option<usize>> {
    let bytes = text.as_bytes();
    let (mut depth, mut interpolation, mut at) = (0, 0, 1);
    while let Some(&byte) = bytes.get(at) {
        match (byte, bytes.get(at + 1)) {
            (b'\r' | b'\n', _) => return Ok(at),
            _ if byte == bytes[0] && depth == 0 => return Ok(at + 1),
            (b'\\', Some(b'(')) if bytes[0] == b'"' && depth == 0 => (depth, interpolation, at) = (1, at + 2, at + 1),
            (b'\\', Some(b'"' | b'\\')) if bytes[0] == b'"' => at += 1,
            (b'(', _) if depth > 0 => depth += 1,
            (b')', _) if depth > 0 => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Err((depth > 0).then_some(interpolation))
}
