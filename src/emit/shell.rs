//! Words for bash. Users' text is always quoted, and only a formula is ever expanded.

use std::fmt::Write;

use compact_str::format_compact;

use crate::base::value::{Arithmetic, Formula, Map, Node, Value, all_bytes};
use crate::yaml;

/// Brackets a formula within a value's text. No argument or variable can hold it, and the parser refuses it.
const SPLICE: char = '\0';

/// One word that bash reads back as `text`.
pub(crate) fn quote(text: &str) -> String {
    let is_bare =
        |byte: u8| matches!(byte, b'_' | b'-' | b'+' | b'.' | b'/' | b':' | b'@' | b'%') | byte.is_ascii_alphanumeric();
    let is_hidden = |c: char| c != '\n' && crate::base::source::is_hidden(c);
    if !text.is_empty() && all_bytes(text, is_bare) {
        text.into()
    } else if !all_bytes(text, |byte| matches!(byte, b' '..=b'~')) && text.contains(is_hidden) {
        let mut escaped = String::from("$'");
        text.bytes().for_each(|byte| {
            _ = if is_bare(byte) { write!(escaped, "{}", byte as char) } else { write!(escaped, "\\x{byte:02x}") };
        });
        escaped + "'"
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// One word for a scalar's text or a map's JSON, with each formula left for bash to compute.
pub(crate) fn word(node: &Node) -> String {
    spliced(&with_formulas(node).to_text())
}

/// `NAME=value` as an element of an array.
pub(crate) fn assignment(name: &str, node: &Node) -> String {
    spliced(&format!("{name}={}", with_formulas(node).to_text()))
}

/// One word for a whole YAML file.
pub(crate) fn yaml_word(map: &Map) -> String {
    let mut text = String::new();
    let whole = with_formulas(&Node::new(map.clone(), Default::default()));
    whole.as_map().into_iter().for_each(|map| yaml::write(map, &mut text));
    spliced(&text)
}

/// Puts a marked formula in each number's place. The writers copy a decimal's text as it is.
fn with_formulas(node: &Node) -> Node {
    let mut node = node.clone();
    match (&node.formula, &mut node.value) {
        (Some(formula), value) => *value = Value::Decimal(format_compact!("{SPLICE}{}{SPLICE}", arithmetic(formula))),
        (None, Value::List(items)) => items.iter_mut().for_each(|item| *item = with_formulas(item)),
        (None, Value::Map(map)) => map.nodes_mut().for_each(|item| *item = with_formulas(item)),
        (None, _) => {}
    }
    node
}

fn spliced(text: &str) -> String {
    let pieces = text.split(SPLICE).enumerate().filter(|(_, piece)| !piece.is_empty() || text.is_empty());
    pieces.map(|(at, piece)| if at % 2 == 0 { quote(piece) } else { format!("\"$(({piece}))\"") }).collect()
}

/// A formula for `$(( ))`, over the script's `CONC` and `dram`.
pub(crate) fn arithmetic(formula: &Formula) -> String {
    // Zero binds loosest. An operand gets parentheses if it binds more loosely than its place asks.
    let binding = |formula: &Formula| match formula {
        Formula::Apply(Arithmetic::Min | Arithmetic::Max, ..) | Formula::Number(..0) => 0,
        Formula::Apply(Arithmetic::Add | Arithmetic::Subtract, ..) => 1,
        Formula::Apply(..) => 2,
        _ => 3,
    };
    let operand = |operand: &Formula, least| {
        if binding(operand) < least { format!("({})", arithmetic(operand)) } else { arithmetic(operand) }
    };
    match formula {
        Formula::Number(number) => number.to_string(),
        Formula::Conc => "CONC".into(),
        Formula::Dram => "dram".into(),
        Formula::Apply(operator, left, right) => {
            let symbol = ["+", "-", "*", "/", "%", "<", ">"][*operator as usize];
            match binding(formula) {
                0 => format!("{0} {symbol} {1} ? {0} : {1}", operand(left, 1), operand(right, 1)),
                own => format!("{} {symbol} {}", operand(left, own), operand(right, own + 1)),
            }
        }
    }
}

/// Turns off those of ShellCheck's notes that would mistake this script's quoted text or exact arithmetic for a slip.
pub(crate) fn lint_directive(script: &str) -> String {
    let formulas = || script.split("$((").skip(1).filter_map(|rest| rest.lines().next());
    let multiplies_quotient = |formula: &str| formula.split_once(" / ").is_some_and(|(_, rest)| rest.contains(" * "));
    let divides_first = script.contains(" / ") && formulas().any(multiplies_quotient);
    let notes = [
        ("SC2016", quotes_an_expansion(script) || script.contains(r"'\''")),
        ("SC1003", script.contains(r"\'")),
        ("SC1112", !script.is_ascii() && script.contains(['\u{2018}', '\u{2019}'])),
        ("SC2088", script.contains("'~")),
        ("SC2017", divides_first),
    ];
    let needed: Vec<&str> = notes.into_iter().filter(|(_, needed)| *needed).map(|(note, _)| note).collect();
    if needed.is_empty() { String::new() } else { format!("# shellcheck disable={}\n", needed.join(",")) }
}

/// Whether `$` or a backtick stands between single quotes, outside the comments.
fn quotes_an_expansion(script: &str) -> bool {
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut is_quoted = false;
    lines.flat_map(|line| line.split('\'').enumerate()).any(|(at, piece)| {
        is_quoted ^= at > 0;
        is_quoted && (piece.contains('$') || piece.contains('`'))
    })
}
