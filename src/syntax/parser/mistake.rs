//! Names the cause of a syntax error. Most are habits from YAML, the shell or another language.

use super::Parser;
use super::literal::{is_digits, is_number};
use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Span, printable};
use crate::base::suggest;
use crate::syntax::ast::{ExprKind, Statement, StatementKind};
use crate::syntax::spell;

/// The most bytes of a line that a message looks at.
const LONGEST_QUOTE: usize = 120;

const KEYWORDS: [&str; 14] = [
    "recipe", "profile", "model", "hardware", "band", "variant", "import", "let", "for", "when", "unset", "require",
    "skip", "rule",
];

/// What other languages write, with the message and the help for it.
const HABITS: [(&str, &str, &str); 16] = [
    ("&&", "`&&` is not an operator", "write `and`"),
    ("||", "`||` is not an operator", "write `or`"),
    ("//", "`//` starts no comment and is no operator", "a comment starts with `#`; `/` divides whole numbers"),
    ("/*", "`/*` starts no comment", "a comment starts with `#` and ends with its line"),
    ("**", "`**` is not an operator", "multiply with `*`; `a..b` doubles from a to b"),
    ("+=", "`+=` is not an operator", "write `= super + ...`: `super` is the value that this one replaces"),
    (":=", "`:=` is not an operator", "write `=`"),
    ("not in", "`not in` is not an operator", "write `not (item in list)`"),
    ("!", "`!` is not an operator", "write `not`"),
    ("?", "`?` is not an operator", "write `if condition then a else b`"),
    ("$", "`$` means nothing outside a string", "read a value by its bare name, or put text for the shell in quotes"),
    ("\\", "`\\` does not continue a line", "a statement goes on after `=`, `,` or an operator, and inside brackets"),
    ("\u{201C}", "this is a curly quote", "write a straight `\"`"),
    ("\u{2018}", "this is a curly quote", "write a straight `'`"),
    ("\u{A0}", "this is a no-break space", "write an ordinary space"),
    ("<<<<<<<", "this is the marker of a merge conflict", "resolve the conflict and remove its markers"),
];

impl<'a> Parser<'a> {
    /// `what` is absent at `offset`.
    pub(super) fn expected(&self, offset: usize, what: &str) -> Diagnostic {
        if let Some(habit) = self.habit(offset) {
            return habit;
        }
        let (token, rest) = (self.token(offset), self.rest_of_line(offset));
        if self.text[..offset].ends_with(']')
            && let Some(after) = self.text[offset..].strip_prefix('.')
            && after.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        {
            let key = self.source(self.token(offset + 1));
            let error = self.error(token, "`.` cannot follow an index");
            return error.help(format!("write the key as another index: `[\"{key}\"]`"));
        }
        let error = self.error(token, format!("expected {what}, found {}", self.describe(token)));
        let bare = rest.split([' ', ';', ',', '}', ']', ')']).next().unwrap_or_default();
        match (what, self.source(token)) {
            ("a value", ".") if is_digits(&bare[1..]) => {
                self.error(token, "a decimal needs a digit before its point").help(format!("write `0{}`", bare))
            }
            ("a value", "if" | "then" | "else" | "and" | "or" | "in" | "=") => error,
            ("a value", _) if !bare.is_empty() && !bare.starts_with('#') => {
                error.help(format!("text needs quotes: `{}`", quoted(bare)))
            }
            ("`=`", "==") => error.help("`==` compares; write `=`"),
            ("`{`" | "`then`" | "`)`" | "`,` and a reason in quotes", "=") => {
                self.error(token, "`=` assigns, and cannot compare").help("write `==`")
            }
            ("`,` or `)`", ":") => error.help("a named argument is written `name = value`"),
            ("`then`" | "`else`", _) => error.help("write `if condition then a else b`; for settings, use `when`"),
            ("`{`", "if") => error.help("write `else when condition { }`"),
            ("`{`", "extends" | "(") => error.help("parents follow a colon: `recipe name : parent { }`"),
            ("`,` and a reason in quotes", _) => error.help("say why: `, \"the reason\"`"),
            _ => error,
        }
    }

    fn habit(&self, offset: usize) -> Option<Diagnostic> {
        let rest = self.rest_of_line(offset);
        let (habit, message, help) = HABITS.iter().find(|(habit, ..)| rest.starts_with(habit))?;
        let start = self.token(offset).start as usize;
        Some(self.error(Span::new(self.file, start..start + habit.len()), *message).help(*help))
    }

    /// A line that starts with no key and no keyword.
    pub(super) fn not_a_statement(&self, junk: Span) -> Diagnostic {
        let start = junk.start as usize;
        let (token, line) = (self.token(start), self.rest_of_line(start));
        if let Some(flag) = line.strip_prefix("--").filter(|flag| flag.starts_with(char::is_alphabetic)) {
            let (name, value) = flag.split_once([' ', '=']).unwrap_or((flag, ""));
            let value = value.trim_matches([' ', '=', '\\']);
            let value = if value.is_empty() { "true".into() } else { as_value(value) };
            let span = Span::new(self.file, start..start + 2 + name.len());
            let error = self.error(span, "a flag is written without `--`");
            return error.help(format!("write `{} = {value}` inside `flags {{ }}`", printable(name)));
        }
        let error = self.expected(start, "a setting or a declaration");
        match self.source(token) {
            "\"" | "'" => self.unclosed_string(token),
            "-" => error.help("this is not YAML: a list is written `key = [a, b]`"),
            _ if error.help.is_none() && line.contains('=') && !line.is_ascii() => {
                error.help("put a key in quotes unless it is ASCII letters, digits, `_` and `-`")
            }
            _ => error,
        }
    }

    /// A path that neither `=` nor `{` follows.
    pub(super) fn lone_path(&self, path: Span) -> Diagnostic {
        let end = path.end as usize;
        let (next, rest) = (self.token(end), self.rest_of_line(end));
        let key = shortened(self.source(path));
        if let Some(habit) = self.habit(end) {
            return habit;
        }
        if let Some(value) = rest.strip_prefix(':') {
            let error = self.error(next, format!("`{key}` is followed by `:`, as in YAML"));
            // In JSON, a comma ends the value.
            let ends: &[char] = if key.starts_with('"') { &[',', '}'] } else { &[';', '#', '}'] };
            return match value.split(ends).next().unwrap_or_default().trim() {
                "" | "{" => error.help(format!("write `{key} {{ ... }}`")),
                _ if KEYWORDS[..6].contains(&key.as_str()) && rest.contains('{') => {
                    error.help(format!("a declaration needs a name: `{key} NAME : parent {{ }}`"))
                }
                value => error.help(format!("write `{key} = {}`", as_value(value))),
            };
        }
        let opens_block = rest.contains('{') && !rest.starts_with(['"', '\'', '{']);
        let keyword = if opens_block || rest.contains('=') { suggest::nearest(&key, KEYWORDS) } else { None };
        let unknown = |help: &str| self.error(path, format!("`{key}` is not a keyword")).help(help);
        match (key.as_str(), self.source(next)) {
            (_, "==") => self.error(next, "`==` compares, and cannot assign").help(format!("write `{key} = ...`")),
            (_, ".") => self.expected(next.end as usize, "a key after `.`"),
            ("if", _) => unknown("for settings that hold only sometimes, write `when condition { }`"),
            ("else", _) => self.error(path, "this `else` follows no `when` block"),
            ("export", _) => unknown("write `env.NAME = value`"),
            ("include" | "use" | "from", _) => unknown("write `import \"file.recipe\"`"),
            ("const" | "var" | "local", _) => unknown("write `let name = value`"),
            _ if next.start == path.end && rest.contains('=') && !rest.starts_with([';', '}']) => {
                let error = self.error(next, format!("a bare key cannot hold {}", self.describe(next)));
                let whole = self.rest_of_line(path.start as usize).split(['=', ' ']).next().unwrap_or_default();
                error.help(format!("put the key in quotes: `{}`", quoted(whole)))
            }
            _ if keyword.is_some() || opens_block && !rest.starts_with([';', '}']) => {
                unknown("a block follows a key, `when`, `for` or a declaration such as `recipe NAME`").suggest(keyword)
            }
            _ => {
                let value = rest.split([';', '#', '}']).next().unwrap_or_default().trim();
                let error = self.error(path, format!("expected `=` or `{{` after `{key}`"));
                match value {
                    "" => error.help(format!("give it a value; a switch is written `{key} = true`")),
                    value => error.help(format!("write `{key} = {}`", as_value(value))),
                }
            }
        }
    }

    /// Text after a statement that was complete.
    pub(super) fn trailing(&self, statement: &Statement, junk: Span) -> Diagnostic {
        let start = junk.start as usize;
        let error = self.expected(start, "the end of the statement");
        let (token, rest) = (self.token(start), self.rest_of_line(start));
        let (StatementKind::Assign { value, .. } | StatementKind::Let { value, .. }) = &statement.kind else {
            return if error.help.is_some() { error } else { error.help("put `;` or a line break between statements") };
        };
        let written = self.rest_of_line(value.span.start as usize).split([';', '}']).next().unwrap_or_default();
        let written = written.split(" #").next().unwrap_or_default().trim_end();
        let is_glued = token.start == value.span.end;
        let is_bare = !written.contains(['"', '\'', '(', '[', '{']);
        match (&value.kind, self.source(token)) {
            _ if error.help.is_some() && !(is_glued && is_bare && rest.starts_with("//")) => error,
            (_, ",") => error.help(format!("a list needs brackets: `[{}]`", printable(written))),
            (_, "=") => error.help("to compare, write `==`; put `;` or a line break between statements"),
            (_, ")" | "]") => self.error(token, format!("this `{}` closes nothing", self.source(token))),
            (ExprKind::Int(_), ".") if is_glued && written.ends_with('.') => {
                self.error(token, "a decimal needs a digit after its point").help(format!("write `{written}0`"))
            }
            (ExprKind::Path(_), ".") if written.ends_with('.') => self.expected(token.end as usize, "a key after `.`"),
            (ExprKind::Path(_), "(") if !is_glued => error.help("write no space between a function and its `(`"),
            (_, "if") => error.help("write `if condition then a else b`"),
            (ExprKind::Str(_), _) if is_glued => error.help("write `\\\"` for a quote inside a string, or use `'...'`"),
            _ if !is_glued && rest.contains('=') => error.help("put `;` or a line break between statements"),
            _ if is_bare => error.help(format!("text needs quotes: `{}`", quoted(written))),
            _ => error,
        }
    }

    /// A word that another language would read as a number.
    pub(super) fn foreign_number(&self, word: &str, span: Span) -> Option<Diagnostic> {
        if !word.starts_with(|first: char| first.is_ascii_digit()) || word.len() > LONGEST_QUOTE {
            return None;
        }
        if let Some((digits, exponent)) = word.split_once(['e', 'E'])
            && is_number(digits)
            && is_digits(exponent.strip_prefix('-').unwrap_or(exponent))
        {
            let plain = word.parse::<f64>().map(|number| number.to_string()).ok().filter(|plain| plain.len() <= 20);
            let help =
                plain.map_or_else(|| format!("put it in quotes: `\"{word}\"`"), |plain| format!("write `{plain}`"));
            return Some(self.error(span, "a number cannot have an exponent").help(help));
        }
        if is_number(&word.replace('_', "")) {
            return Some(
                self.error(span, "a number cannot hold `_`").help(format!("write `{}`", word.replace('_', ""))),
            );
        }
        let error = || self.error(span, format!("`{word}` is not a number")).help(format!("write `\"{word}\"`"));
        word.split('.').all(is_digits).then(error)
    }

    /// The start of what is left of a line, without the space before it.
    pub(super) fn rest_of_line(&self, offset: usize) -> &'a str {
        let rest = self.text[offset..].trim_start_matches([' ', '\t']);
        rest[..rest.floor_char_boundary(LONGEST_QUOTE)].split(['\n', '\r']).next().unwrap_or_default()
    }

    /// The next word or symbol on the line. It is empty at the end of the line.
    fn token(&self, offset: usize) -> Span {
        let rest = self.rest_of_line(offset);
        let is_inner = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let length = match rest.chars().next() {
            None | Some('#') => return Span::new(self.file, offset..offset),
            Some('=') if rest.starts_with("==") => 2,
            Some(first) if first != '-' && is_inner(first) => rest.find(|c| !is_inner(c)).unwrap_or(rest.len()),
            Some(first) => first.len_utf8(),
        };
        let start = self.text.len() - self.text[offset..].trim_start_matches([' ', '\t']).len();
        Span::new(self.file, start..start + length)
    }

    fn describe(&self, token: Span) -> String {
        match self.source(token) {
            "" if token.end as usize == self.text.len() => "the end of the file".into(),
            "" => "the end of the line".into(),
            "\"" | "'" => "a string".into(),
            text => format!("`{}`", shortened(text)),
        }
    }
}

fn shortened(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_QUOTE / 2);
    printable(&text[..end]) + if end < text.len() { "..." } else { "" }
}

fn quoted(text: &str) -> String {
    printable(&spell::string(text))
}

/// What YAML or the shell would mean by `text`, as source.
fn as_value(text: &str) -> String {
    let is_source = is_number(text.trim_start_matches('-'))
        || matches!(text, "true" | "false" | "null")
        || text.starts_with(['"', '\'', '[', '{'])
        || text.ends_with(')');
    if is_source {
        printable(text)
    } else if spell::is_word(text) {
        "...".into()
    } else {
        quoted(text)
    }
}
