//! Writes YAML that PyYAML reads back as the same values.

use std::cell::RefCell;
use std::fmt::Write;

use foldhash::HashMap;

use super::scalar;
use crate::base::value::{Map, Node, Value};

/// PyYAML looks for the `:` of a key only this many characters past its start.
const LONGEST_SIMPLE_KEY: usize = 1024;

/// Appends a mapping in block style with two-space indent.
pub(crate) fn write(map: &Map, out: &mut String) {
    if map.is_empty() { out.push_str("{}\n") } else { write_entries(map, 0, out) }
}

/// Writes each entry on a line of its own, `indent` spaces in.
pub(super) fn write_map(map: &Map, indent: usize, out: &mut String) {
    pad(indent, out);
    write_entries(map, indent, out);
}

/// The first entry continues the current line.
fn write_entries(map: &Map, indent: usize, out: &mut String) {
    for (at, entry) in map.iter().enumerate() {
        if at > 0 {
            pad(indent, out);
        }
        if write_key(&entry.key, out) {
            out.push('\n');
            pad(indent, out);
        }
        if is_block(&entry.node) {
            out.push_str(":\n");
            pad(indent + 2, out);
        } else {
            out.push_str(": ");
        }
        write_value(&entry.node, indent + 2, out);
    }
}

fn write_value(value: &Value, indent: usize, out: &mut String) {
    match value {
        Value::Map(map) if is_block(value) => write_section(map, indent, out),
        Value::List(items) if is_block(value) => {
            for (at, item) in items.iter().enumerate() {
                pad(if at > 0 { indent } else { 0 }, out);
                out.push_str("- ");
                write_value(item, indent + 2, out);
            }
        }
        _ => {
            write_flow(value, out);
            out.push('\n');
        }
    }
}

/// The text of the shared maps that this thread wrote last, by their identity and indent.
#[derive(Default)]
struct Written {
    /// Each entry holds its map, so that no other can get that identity.
    texts: HashMap<(usize, usize), (Map, String)>,
    bytes: usize,
}

/// The jobs of a loop share most of their sections, and a shared map never changes, so its text is copied.
fn write_section(map: &Map, indent: usize, out: &mut String) {
    const MOST_BYTES: usize = 512 * 1024;
    thread_local!(static WRITTEN: RefCell<Written> = RefCell::default());
    let Some(identity) = map.identity() else { return write_entries(map, indent, out) };
    let copy = |written: &Written| written.texts.get(&(identity, indent)).map(|(_, text)| out.push_str(text));
    if WRITTEN.with_borrow(copy).is_some() {
        return;
    }
    let start = out.len();
    write_entries(map, indent, out);
    WRITTEN.with_borrow_mut(|written| {
        if written.bytes > MOST_BYTES {
            *written = Written::default();
        }
        written.bytes += out.len() - start;
        written.texts.insert((identity, indent), (map.clone(), out[start..].to_owned()));
    });
}

fn is_block(value: &Value) -> bool {
    match value {
        Value::Map(map) => !map.is_empty(),
        Value::List(items) => items.iter().any(|item: &Node| matches!(item.value, Value::Map(_) | Value::List(_))),
        _ => false,
    }
}

fn pad(indent: usize, out: &mut String) {
    const SPACES: &str = "                ";
    for _ in 0..indent / SPACES.len() {
        out.push_str(SPACES);
    }
    out.push_str(&SPACES[..indent % SPACES.len()]);
}

/// Says whether the key is so long that it needed an explicit `?`.
fn write_key(key: &str, out: &mut String) -> bool {
    let start = out.len();
    write_string(key, out);
    let explicit = out.len() - start >= LONGEST_SIMPLE_KEY;
    if explicit {
        out.insert_str(start, "? ");
    }
    explicit
}

/// Any value on one line. Text is in quotes only if it needs them, and may stand as a key and inside brackets.
pub(crate) fn flow(value: &Value) -> String {
    let mut out = String::new();
    write_flow(value, &mut out);
    out
}

pub(crate) fn quote(text: &str) -> String {
    flow(&text.into())
}

fn write_flow(value: &Value, out: &mut String) {
    match value {
        Value::Null => out.push_str("null"),
        Value::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
        Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
        Value::Decimal(text) | Value::Date(text) => out.push_str(text),
        Value::Str(text) => write_string(text, out),
        Value::List(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { ", " });
                write_flow(item, out);
            }
            out.push(']');
        }
        Value::Map(map) => {
            out.push('{');
            for (at, entry) in map.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { ", " });
                write_key(&entry.key, out);
                out.push_str(": ");
                write_flow(&entry.node, out);
            }
            out.push('}');
        }
    }
}

fn write_string(text: &str, out: &mut String) {
    if is_bare(text) {
        out.push_str(text);
    } else if text.bytes().all(|byte| matches!(byte, b' '..=b'~') & (byte != b'"') & (byte != b'\\')) {
        out.extend(["\"", text, "\""]);
    } else if text.contains(['"', '\\']) && !text.contains(needs_escape) {
        write_single_quoted(text, out);
    } else {
        write_double_quoted(text, out);
    }
}

pub(super) fn write_single_quoted(text: &str, out: &mut String) {
    out.push('\'');
    out.push_str(&text.replace('\'', "''"));
    out.push('\'');
}

pub(super) fn write_double_quoted(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(character) => drop(write!(out, "\\u{:04X}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
}

pub(super) fn needs_escape(character: char) -> bool {
    crate::base::source::is_hidden(character) || character == '\u{FEFF}'
}

/// Words, paths and image names, which every version of YAML reads as text.
fn is_bare(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_well = match bytes {
        [b'a'..=b'z' | b'A'..=b'Z' | b'/', ..] | [b'.', b'/', ..] => true,
        // A letter that no number has, as in `8k1k` or `2p3d-mtp`, makes a word of what starts with a digit.
        [b'1'..=b'9', ..] => bytes.iter().any(|byte| matches!(byte, b'a'..=b'd' | b'f'..=b's' | b'u'..=b'y')),
        _ => false,
    };
    starts_well
        && text.bytes().all(|byte| WORD_BYTES[usize::from(byte)])
        && bytes.last() != Some(&b':')
        && (text.len() > 5
            || (scalar::boolean(text).is_none() && !matches!(text, "null" | "Null" | "NULL" | "y" | "Y" | "n" | "N")))
}

const WORD_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0_u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric()
            || matches!(byte, b'_' | b'-' | b'.' | b'/' | b':' | b'@' | b'+' | b'=' | b'#');
        byte += 1;
    }
    table
};
