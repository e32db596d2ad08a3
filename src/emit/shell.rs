//! Words for bash. Users' text is always quoted, and only a formula is ever expanded.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use compact_str::format_compact;

use crate::base::value::{Arithmetic, Formula, Map, Node, Value};
use crate::yaml;

/// Brackets a formula within a value's text. No argument or variable can hold it, and the parser refuses it.
const SPLICE: char = '\0';

/// One word that bash reads back as `text`.
pub(crate) fn quote(text: &str) -> String {
    let is_bare =
        |byte: u8| matches!(byte, b'_' | b'-' | b'+' | b'.' | b'/' | b':' | b'@' | b'%') | byte.is_ascii_alphanumeric();
    let is_hidden = |c: char| c != '\n' && crate::base::source::is_hidden(c);
    if !text.is_empty() && text.bytes().all(is_bare) {
        text.into()
    } else if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.contains(is_hidden) {
        let mut escaped = String::from("$'");
        text.bytes().for_each(|byte| {
            _ = if is_bare(byte) { write!(escaped, "{}", byte as char) } else { write!(escaped, "\\x{byte:02x}") };
        });
        escaped + "'"
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// Spells the words of one script, and keeps track of what ShellCheck would mistake for a slip in them.
#[derive(Default)]
pub(crate) struct Speller(RefCell<BTreeSet<FalseAlarm>>);

/// In the order in which a script names them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum FalseAlarm {
    QuotedExpansion,
    BackslashBeforeQuote,
    CurlyQuote,
    QuotedTilde,
    DivisionFirst,
}

impl Speller {
    /// The same as [`quote`].
    pub(crate) fn text(&self, text: &str) -> String {
        let word = quote(text);
        if word.len() > text.len() {
            self.note(FalseAlarm::QuotedExpansion, text.contains(['$', '`', '\'']));
            self.note(FalseAlarm::BackslashBeforeQuote, text.contains('\'') || text.ends_with('\\'));
            self.note(FalseAlarm::CurlyQuote, text.contains(['\u{2018}', '\u{2019}']));
            self.note(FalseAlarm::QuotedTilde, text.starts_with('~') || text.contains("'~"));
        }
        word
    }

    /// One word for a scalar's text or a map's JSON, with each formula left for bash to compute.
    pub(crate) fn word(&self, node: &Node) -> String {
        self.spliced(&self.with_formulas(node).to_text())
    }

    /// Each variable as `NAME=value`, an element of an array.
    pub(crate) fn assignments(&self, env: &Map) -> Vec<String> {
        env.iter().map(|it| self.spliced(&format!("{}={}", it.key, self.with_formulas(&it.node).to_text()))).collect()
    }

    /// One word for a whole YAML file.
    pub(crate) fn yaml_word(&self, map: &Map) -> String {
        let mut text = String::new();
        if let Value::Map(map) = self.with_formulas(&Node::new(map.clone(), Default::default())).value {
            yaml::write(&map, &mut text);
        }
        self.spliced(&text)
    }

    /// The comment that turns the false alarms off, or nothing.
    pub(crate) fn lint_directive(&self) -> String {
        let number = |alarm: &FalseAlarm| match alarm {
            FalseAlarm::QuotedExpansion => "SC2016",
            FalseAlarm::BackslashBeforeQuote => "SC1003",
            FalseAlarm::CurlyQuote => "SC1112",
            FalseAlarm::QuotedTilde => "SC2088",
            FalseAlarm::DivisionFirst => "SC2017",
        };
        let numbers: Vec<&str> = self.0.borrow().iter().map(number).collect();
        if numbers.is_empty() { String::new() } else { format!("# shellcheck disable={}\n", numbers.join(",")) }
    }

    fn note(&self, alarm: FalseAlarm, is_raised: bool) {
        if is_raised {
            self.0.borrow_mut().insert(alarm);
        }
    }

    /// Puts a marked formula in each number's place. The writers copy a decimal's text as it is.
    fn with_formulas(&self, node: &Node) -> Node {
        let mut node = node.clone();
        match (&node.formula, &mut node.value) {
            (Some(formula), value) => {
                *value = Value::Decimal(format_compact!("{SPLICE}{}{SPLICE}", self.arithmetic(formula)))
            }
            (None, Value::List(items)) => items.iter_mut().for_each(|item| *item = self.with_formulas(item)),
            (None, Value::Map(map)) => map.nodes_mut().for_each(|item| *item = self.with_formulas(item)),
            (None, _) => {}
        }
        node
    }

    fn spliced(&self, text: &str) -> String {
        let pieces = text.split(SPLICE).enumerate().filter(|(_, piece)| !piece.is_empty() || text.is_empty());
        pieces.map(|(at, piece)| if at % 2 == 0 { self.text(piece) } else { format!("\"$(({piece}))\"") }).collect()
    }

    /// A formula for `$(( ))`, over the script's `CONC` and `dram`.
    pub(crate) fn arithmetic(&self, formula: &Formula) -> String {
        // Zero binds loosest. An operand gets parentheses if it binds more loosely than its place asks.
        let binding = |formula: &Formula| match formula {
            Formula::Apply(Arithmetic::Min | Arithmetic::Max, ..) | Formula::Number(..0) => 0,
            Formula::Apply(Arithmetic::Add | Arithmetic::Subtract, ..) => 1,
            Formula::Apply(..) => 2,
            _ => 3,
        };
        let operand = |operand: &Formula, least| {
            if binding(operand) < least { format!("({})", self.arithmetic(operand)) } else { self.arithmetic(operand) }
        };
        match formula {
            Formula::Number(number) => number.to_string(),
            Formula::Conc => "CONC".into(),
            Formula::Dram => "dram".into(),
            Formula::Apply(operator, left, right) => {
                let symbol = match operator {
                    Arithmetic::Add => "+",
                    Arithmetic::Subtract => "-",
                    Arithmetic::Multiply => "*",
                    Arithmetic::Divide => "/",
                    Arithmetic::Remainder => "%",
                    Arithmetic::Min => "<",
                    Arithmetic::Max => ">",
                };
                // `min` and `max` spell their operands twice, so there any product follows any quotient.
                let repeats =
                    binding(formula) == 0 && formula.uses(Arithmetic::Divide) && formula.uses(Arithmetic::Multiply);
                let follows = *operator == Arithmetic::Multiply && left.uses(Arithmetic::Divide);
                self.note(FalseAlarm::DivisionFirst, repeats || follows);
                match binding(formula) {
                    0 => format!("{0} {symbol} {1} ? {0} : {1}", operand(left, 1), operand(right, 1)),
                    own => format!("{} {symbol} {}", operand(left, own), operand(right, own + 1)),
                }
            }
        }
    }
}
