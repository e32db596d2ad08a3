//! Walks the tree and the text side by side, to pair each token with the line breaks and comments before it.

use unicode_width::UnicodeWidthStr;

use super::{COMMENT_GAP, Comment, Group, Piece, Row, Shape};
use crate::base::source::Span;
use crate::syntax::ast::{Argument, Block, Expr, ExprKind, File, Statement, StatementKind};

pub(super) fn file<'a>(tree: &File, text: &'a str) -> Vec<Row<'a>> {
    Walk { text, at: 0, pieces: Vec::new() }.rows(&tree.statements, Walk::statement)
}

struct Walk<'a> {
    text: &'a str,
    at: usize,
    /// The item so far.
    pieces: Vec<Piece<'a>>,
}

enum Trivia<'a> {
    LineBreak,
    Comment(Comment<'a>),
}

impl<'a> Walk<'a> {
    /// The next line break or comment, unless a token comes first. `ignored` are passed over.
    fn trivia(&mut self, ignored: &[char]) -> Option<Trivia<'a>> {
        let rest = self.text[self.at..].trim_start_matches(ignored);
        self.at = self.text.len() - rest.len();
        if let Some(ending) = ["\r\n", "\n", "\r"].into_iter().find(|ending| rest.starts_with(ending)) {
            self.at += ending.len();
            return Some(Trivia::LineBreak);
        }
        let text = rest.starts_with('#').then(|| rest.split(['\n', '\r']).next())??;
        let before = self.text[..self.at].rsplit(['\n', '\r']).next().unwrap_or_default();
        let is_lined_up = before.len() - before.trim_end().len() > COMMENT_GAP;
        self.at += text.len();
        Some(Trivia::Comment(Comment { text: text.trim_end(), column: is_lined_up.then(|| before.width()) }))
    }

    fn rows<T>(&mut self, items: &[T], read: fn(&mut Self, &T)) -> Vec<Row<'a>> {
        let outer = std::mem::take(&mut self.pieces);
        let (mut rows, mut row) = (Vec::new(), Row::default());
        for item in items.iter().map(Some).chain([None]) {
            while let Some(trivia) = self.trivia(&[' ', '\t', ';', ',']) {
                match trivia {
                    Trivia::LineBreak => rows.push(std::mem::take(&mut row)),
                    Trivia::Comment(comment) => row.comment = Some(comment),
                }
            }
            if let Some(item) = item {
                read(self, item);
                row.items.push(std::mem::take(&mut self.pieces));
            }
        }
        rows.push(row);
        self.pieces = outer;
        rows
    }

    /// Moves to the next token. `space` goes before it, unless the author broke the line there.
    fn gap(&mut self, space: &'static str) {
        while let Some(trivia) = self.trivia(&[' ', '\t']) {
            match trivia {
                Trivia::Comment(comment) => self.pieces.push(Piece::Comment(comment)),
                Trivia::LineBreak if matches!(self.pieces.last(), Some(Piece::Break)) => {}
                Trivia::LineBreak => self.pieces.push(Piece::Break),
            }
        }
        if !space.is_empty() && !matches!(self.pieces.last(), Some(Piece::Break)) {
            self.pieces.push(Piece::Text(space));
        }
    }

    /// A keyword or a symbol, which the tree has no span for.
    fn token(&mut self, space: &'static str, token: &'static str) {
        self.gap(space);
        self.at += token.len();
        self.pieces.push(Piece::Text(token));
    }

    fn copy(&mut self, space: &'static str, span: Span) {
        self.gap(space);
        self.at = span.end as usize;
        self.pieces.push(Piece::Text(&self.text[span.range()]));
    }

    fn group<T>(&mut self, space: &'static str, shape: Shape, items: &[T], read: fn(&mut Self, &T)) {
        self.gap(space);
        self.at += 1;
        let rows = self.rows(items, read);
        self.at += 1;
        self.pieces.push(Piece::Group(Group::new(shape, rows)));
    }

    fn block(&mut self, block: &Block) {
        self.group(" ", Shape::Block, &block.statements, Self::statement);
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Import(file) => {
                self.token("", "import");
                self.copy(" ", file.span);
            }
            StatementKind::Declaration(declaration) => {
                self.token("", declaration.kind.keyword());
                self.copy(" ", declaration.name.span);
                for (at, parent) in declaration.parents.iter().enumerate() {
                    if at == 0 {
                        self.token(" ", ":")
                    } else {
                        self.token("", ",")
                    }
                    self.copy(" ", parent.span);
                }
                self.block(&declaration.body);
            }
            StatementKind::Let { name, value } => {
                self.token("", "let");
                self.copy(" ", name.span);
                self.clause("=", value);
            }
            StatementKind::For { variable, list, filter, body } => {
                self.token("", "for");
                self.copy(" ", variable.span);
                self.clause("in", list);
                filter.iter().for_each(|filter| self.clause("if", filter));
                self.block(body);
            }
            StatementKind::When { condition, then, otherwise } => {
                self.token("", "when");
                self.expression(" ", condition);
                self.block(then);
                otherwise.iter().for_each(|otherwise| self.otherwise(otherwise));
            }
            StatementKind::Assign { path, value } => {
                self.copy("", path.span);
                self.clause("=", value);
            }
            StatementKind::Section { paths, body } => {
                for (at, path) in paths.iter().enumerate() {
                    if at > 0 {
                        self.token("", ",");
                    }
                    self.copy(if at > 0 { " " } else { "" }, path.span);
                    // At the start of a line, this key could be taken for the other branch of a `when`.
                    if let Some(Piece::Text(key @ "else")) = self.pieces.last_mut() {
                        *key = "\"else\"";
                    }
                }
                self.block(body);
            }
            StatementKind::Unset(path) => {
                self.token("", "unset");
                self.copy(" ", path.span);
            }
            StatementKind::UnsetDeclaration { kind, name } => {
                self.token("", "unset");
                self.token(" ", kind.keyword());
                self.copy(" ", name.span);
            }
            StatementKind::Require { condition, reason } => self.guard("require", condition, reason),
            StatementKind::Skip { condition, reason } => self.guard("skip", condition, reason),
            StatementKind::Allow { rule, reason } => {
                self.token("", "allow");
                self.copy(" ", rule.span);
                self.token("", ",");
                self.copy(" ", reason.span);
            }
        }
    }

    fn guard(&mut self, keyword: &'static str, condition: &Expr, reason: &Expr) {
        self.token("", keyword);
        self.expression(" ", condition);
        self.token("", ",");
        self.expression(" ", reason);
    }

    fn otherwise(&mut self, otherwise: &Block) {
        self.gap("");
        // `else` joins the `}` before it, unless a comment is in the way.
        if let [.., Piece::Group(_), Piece::Break] = self.pieces.as_slice() {
            self.pieces.pop();
        }
        self.token(" ", "else");
        match otherwise.statements.as_slice() {
            [chained] if chained.span == otherwise.span => {
                self.gap(" ");
                self.statement(chained);
            }
            _ => self.block(otherwise),
        }
    }

    /// A keyword or an operator, and the value after it.
    fn clause(&mut self, token: &'static str, value: &Expr) {
        let space = if token == ".." { "" } else { " " };
        self.token(space, token);
        self.expression(space, value);
    }

    fn item(&mut self, item: &Expr) {
        self.expression("", item);
    }

    fn argument(&mut self, argument: &Argument) {
        match &argument.name {
            Some(name) => {
                self.copy("", name.span);
                self.clause("=", &argument.value);
            }
            None => self.item(&argument.value),
        }
    }

    fn expression(&mut self, space: &'static str, expression: &Expr) {
        match &expression.kind {
            ExprKind::Int(i64::MIN) => {
                self.token(space, "-");
                self.token("", "9223372036854775808");
            }
            ExprKind::Null
            | ExprKind::Bool(_)
            | ExprKind::Int(_)
            | ExprKind::Decimal(_)
            | ExprKind::Str(_)
            | ExprKind::Path(_) => self.copy(space, expression.span),
            ExprKind::List(items) => self.group(space, Shape::List, items, Self::item),
            ExprKind::Map(block) => {
                // Only before an assignment does `,` plainly separate.
                let is_plain = block.statements.iter().all(|entry| matches!(entry.kind, StatementKind::Assign { .. }));
                self.group(space, if is_plain { Shape::Map } else { Shape::Block }, &block.statements, Self::statement);
            }
            ExprKind::Parenthesized(inner) => {
                self.group(space, Shape::Parentheses, std::slice::from_ref(&**inner), Self::item);
            }
            ExprKind::Negate(inner) => {
                self.token(space, "-");
                self.expression(if self.text[inner.span.range()].starts_with('-') { " " } else { "" }, inner);
            }
            ExprKind::Not(inner) => {
                self.token(space, "not");
                self.expression(" ", inner);
            }
            ExprKind::Binary { operator, left, right } => {
                self.expression(space, left);
                self.clause(operator.symbol(), right);
            }
            ExprKind::If { condition, then, otherwise } => {
                self.token(space, "if");
                self.expression(" ", condition);
                self.clause("then", then);
                self.clause("else", otherwise);
            }
            ExprKind::Index { list, index } => {
                self.expression(space, list);
                self.group("", Shape::Index, std::slice::from_ref(&**index), Self::item);
            }
            ExprKind::Call { function, arguments } => {
                self.copy(space, function.span);
                self.group("", Shape::Arguments, arguments, Self::argument);
            }
        }
    }
}
