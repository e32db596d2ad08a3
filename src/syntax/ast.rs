//! The syntax tree of a `.recipe` file. It says what was written; `resolve` decides what it means.

use crate::base::source::Span;
use crate::base::value::Text;

/// No declared name has more dotted parts than this, which keeps the search for the longest one short.
pub(crate) const MOST_NAME_PARTS: usize = 8;

/// What could be read of a file. A statement with a syntax error is left out.
#[derive(Debug, Default)]
pub(crate) struct File {
    pub(crate) statements: Vec<Statement>,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) statements: Vec<Statement>,
    /// With the braces.
    pub(crate) span: Span,
}

/// The parser takes any statement in any block. `resolve` says which are out of place.
#[derive(Debug)]
pub(crate) struct Statement {
    pub(crate) kind: StatementKind,
    pub(crate) span: Span,
}

impl Statement {
    /// The length of its text up to the block of a section or a `when`, or else of all its text.
    pub(crate) fn head_len(&self) -> usize {
        let end = match &self.kind {
            StatementKind::Section { body: block, .. }
            | StatementKind::When { then: block, .. }
            | StatementKind::Assign { value: Expr { kind: ExprKind::Map(block), .. }, .. } => block.span.start,
            _ => self.span.end,
        };
        end.saturating_sub(self.span.start) as usize
    }
}

#[derive(Debug)]
pub(crate) enum StatementKind {
    Import(Name),
    Declaration(Declaration),
    Let {
        name: Name,
        value: Expr,
    },
    For {
        variable: Name,
        list: Expr,
        filter: Option<Expr>,
        body: Block,
    },
    /// `else when` is an `otherwise` block that holds one `When`.
    When {
        condition: Expr,
        then: Block,
        otherwise: Option<Block>,
    },
    /// `path = value`
    Assign {
        path: Path,
        value: Expr,
    },
    /// `path { }`, or `path, path { }`
    Section {
        paths: Vec<Path>,
        body: Block,
    },
    Unset(Path),
    /// `unset band N` and `unset variant N`
    UnsetDeclaration {
        kind: DeclarationKind,
        name: Template,
    },
    Require {
        condition: Expr,
        reason: Expr,
    },
    Skip {
        condition: Expr,
        reason: Expr,
    },
    Allow {
        rule: Name,
        reason: Name,
    },
}

#[derive(Debug)]
pub(crate) struct Declaration {
    pub(crate) kind: DeclarationKind,
    /// A dotted word, read whole, or a string.
    pub(crate) name: Template,
    pub(crate) parents: Vec<Template>,
    pub(crate) body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum DeclarationKind {
    Model,
    Hardware,
    Profile,
    Recipe,
    Band,
    Variant,
    Rule,
}

impl DeclarationKind {
    pub(crate) fn named(keyword: &str) -> Option<Self> {
        let all = [Self::Model, Self::Hardware, Self::Profile, Self::Recipe, Self::Band, Self::Variant, Self::Rule];
        all.into_iter().find(|kind| kind.keyword() == keyword)
    }

    pub(crate) fn keyword(self) -> &'static str {
        ["model", "hardware", "profile", "recipe", "band", "variant", "rule"][self as usize]
    }
}

/// A word, or a string without interpolation and with its escapes resolved.
#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub(crate) text: Text,
    pub(crate) quoted: bool,
    pub(crate) span: Span,
}

/// Never empty. In an expression it may turn out to be one dotted name, such as `qwen3.5-397b`.
#[derive(Clone, Debug)]
pub(crate) struct Path {
    pub(crate) segments: Vec<Name>,
    pub(crate) span: Span,
}

/// Text that may interpolate.
#[derive(Debug)]
pub(crate) struct Template {
    pub(crate) parts: Vec<TemplatePart>,
    pub(crate) span: Span,
}

impl Template {
    /// Its text, unless it interpolates.
    pub(crate) fn plain(&self) -> Option<&Text> {
        if let [TemplatePart::Text(text)] = self.parts.as_slice() { Some(text) } else { None }
    }

    pub(crate) fn interpolations(&self) -> impl Iterator<Item = &Expr> {
        self.parts.iter().filter_map(|part| if let TemplatePart::Expr(inner) = part { Some(inner) } else { None })
    }
}

#[derive(Debug)]
pub(crate) enum TemplatePart {
    Text(Text),
    Expr(Expr),
}

/// Its depth is within the expression depth limit, so a walk may recurse.
#[derive(Debug)]
pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    pub(crate) span: Span,
}

impl Expr {
    /// The expressions directly inside this one, from left to right. A map has statements instead.
    pub(crate) fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Str(template) => template.interpolations().collect(),
            ExprKind::List(items) => items.iter().collect(),
            ExprKind::Parenthesized(inner) | ExprKind::Negate(inner) | ExprKind::Not(inner) => vec![inner],
            ExprKind::Binary { left, right, .. } | ExprKind::Index { list: left, index: right } => vec![left, right],
            ExprKind::If { condition, then, otherwise } => vec![condition, then, otherwise],
            ExprKind::Call { arguments, .. } => arguments.iter().map(|argument| &argument.value).collect(),
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Int(_) | ExprKind::Decimal(_) => Vec::new(),
            ExprKind::Path(_) | ExprKind::Map(_) => Vec::new(),
        }
    }
}

#[derive(Debug)]
pub(crate) enum ExprKind {
    Null,
    Bool(bool),
    Int(i64),
    /// Digits, a dot and digits.
    Decimal(Text),
    Str(Template),
    /// Any other word or dotted words: `batch`, `super`, `1p3d`, `flags."a.b"`.
    Path(Path),
    List(Vec<Expr>),
    Map(Block),
    Parenthesized(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary {
        operator: Operator,
        left: Box<Expr>,
        right: Box<Expr>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Index {
        list: Box<Expr>,
        index: Box<Expr>,
    },
    Call {
        function: Name,
        arguments: Vec<Argument>,
    },
}

#[derive(Debug)]
pub(crate) struct Argument {
    pub(crate) name: Option<Name>,
    pub(crate) value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Doubling,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Operator {
    pub(crate) fn symbol(self) -> &'static str {
        ["or", "and", "==", "!=", "<", "<=", ">", ">=", "in", "..", "+", "-", "*", "/", "%"][self as usize]
    }
}
