//! The cursor in block-style YAML: the keys above it that are indented less.

use super::{Cursor, Expected, Operand, is_word_character, run_around, unquoted};

pub(super) fn read(text: &str, offset: usize) -> Cursor<'_> {
    let line = run_around(text, offset, |c| c != '\n' && c != '\r');
    let before = &text[line.start..offset];
    let (mut indent, content) = split_indent(before);
    let mut word = run_around(text, offset, |c| is_word_character(c) || c == '.');
    let mut path = Vec::new();
    let mut in_string = false;
    let mut expected = match (content.split_once('#'), key_and_value(content)) {
        (Some((_, comment)), _) if comment.trim_start().starts_with("recipec: allow ") => Expected::Rule,
        (Some(_), _) => Expected::Nowhere,
        (None, Some((key, value))) => {
            path.push(key);
            in_string = value.matches(['"', '\'']).count() % 2 == 1;
            // A value needs a space after its colon, and nothing is known of the inside of a flow map.
            if content.ends_with(':') || value.contains('{') {
                Expected::Nowhere
            } else {
                Expected::Value(Operand { is_whole: true, ..Operand::default() })
            }
        }
        (None, None) => {
            word = run_around(text, offset, is_word_character);
            Expected::Key { starts_statement: false }
        }
    };
    for above in text[..line.start].rsplit(['\n', '\r']) {
        let (depth, content) = split_indent(above);
        if content.is_empty() || content.starts_with('#') || depth >= indent {
            continue;
        }
        indent = depth;
        match key_and_value(content) {
            Some((key, value)) if value.is_empty() || value.starts_with(['#', '&', '!']) => path.push(key),
            // This is the inside of a scalar that runs over several lines.
            _ if expected != Expected::Rule => expected = Expected::Nowhere,
            _ => {}
        }
    }
    path.reverse();
    Cursor { expected, path, word, in_string, declaration: None, unfinished: line }
}

/// A list's dashes count as indentation.
fn split_indent(line: &str) -> (usize, &str) {
    let mut content = line.trim_start_matches(' ');
    while let Some(item) = content.strip_prefix("- ") {
        content = item.trim_start_matches(' ');
    }
    (line.len() - content.len(), content)
}

fn key_and_value(content: &str) -> Option<(&str, &str)> {
    let (key, value) = content.split_once(": ").or_else(|| Some((content.strip_suffix(':')?, "")))?;
    Some((unquoted(key.trim_end()), value.trim()))
}
