//! Turns a `rule` declaration into terms, and reports what is wrong with it.

use super::demands::SharedLet;
use super::names::{self, Name, OfWorker};
use super::releases::Releases;
use super::{Block, Examples, Scope, Step, WrittenRule};
use crate::base::diagnostic::{Diagnostic, RuleId};
use crate::base::source::Span;
use crate::base::value::Text;
use crate::base::version::Version;
use crate::base::wording::listing;
use crate::base::{limits, suggest};
use crate::engine::RoleKind;
use crate::expr::{self, Datum, Failed, Ledger, Lower, Reference, Term, TermKind};
use crate::rules;
use crate::syntax::ast::{self, Argument, Declaration, Expr, MOST_NAME_PARTS, Operator, Statement, StatementKind};

const FIELDS: [&str; 7] = ["summary", "help", "level", "about", "releases", "source", "anchor"];

/// The file around a rule.
pub(crate) trait Surroundings {
    /// A constant, a model or hardware that the file can see.
    fn declared(&mut self, _: &ast::Name) -> Result<Option<Datum>, Failed> {
        Ok(None)
    }

    /// Whether a fault elsewhere may have taken a declaration away.
    fn may_lack_names(&self) -> bool {
        false
    }

    /// Whether a syntax error has taken a statement out of this part of the file.
    fn is_damaged(&self, _: Span) -> bool {
        false
    }

    /// For an engine's demand: a `let` that all its demands share.
    fn shared(&self, _: &str) -> Option<&'static SharedLet> {
        None
    }

    /// Whether a flag or a field that no catalog has deserves a warning.
    fn doubts_names(&self) -> bool {
        true
    }
}

struct Compiler<'a> {
    surroundings: &'a mut dyn Surroundings,
    ledger: &'a mut Ledger,
    scope: Scope,
    /// The `let` names in sight, each with its place in the scope.
    visible: Vec<(Text, usize)>,
    has_failed: bool,
}

/// `span` is the whole declaration. A rule with a fault is disabled, and one without a usable name is `None`.
pub(crate) fn compile(
    declaration: &Declaration,
    span: Span,
    surroundings: &mut dyn Surroundings,
    ledger: &mut Ledger,
) -> Option<WrittenRule> {
    let (name, id) = identify(declaration).map_err(|fault| ledger.fail(fault)).ok()?;
    let mut rule = WrittenRule {
        name,
        name_span: declaration.name.span,
        span,
        id,
        summary: None,
        source: None,
        anchor: None,
        releases: None,
        examples: Examples::default(),
        about: Vec::new(),
        body: Block::default(),
        scope: Scope::default(),
    };
    let before = ledger.diagnostics.len();
    let mut compiler = Compiler::new(surroundings, ledger);
    rule.body = compiler.block(&declaration.body, Some(&mut rule));
    let Compiler { scope, has_failed, .. } = compiler;
    rule.scope = scope;
    if has_failed || surroundings.is_damaged(span) || ledger.diagnostics[before..].iter().any(Diagnostic::is_error) {
        rule.disable();
    } else if !requires_something(&rule.body) {
        let fault = RuleId::Declaration.error(rule.name_span, format!("the rule `{}` requires nothing", rule.name));
        ledger.fail(fault.help(r#"add a line such as `require batch <= 512, "the reason"`"#));
    }
    Some(rule)
}

/// The value of a shared `let`.
pub(super) fn compile_value(value: &Expr, surroundings: &mut dyn Surroundings, ledger: &mut Ledger) -> (Term, Scope) {
    let mut compiler = Compiler::new(surroundings, ledger);
    (compiler.lower_whole(value), compiler.scope)
}

fn identify(declaration: &Declaration) -> Result<(Text, RuleId), Diagnostic> {
    let is_word = |name: &&Text| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let word = |template: &ast::Template| {
        template.plain().filter(is_word).cloned().ok_or_else(|| {
            RuleId::Declaration.error(template.span, "a rule's name is one word of letters, digits, `-` and `_`")
        })
    };
    let name = word(&declaration.name)?;
    let (id, span) = match declaration.parents.as_slice() {
        [] => (RuleId::declared(&name), declaration.name.span),
        [parent] => (rules::to_silence(&word(parent)?, parent.span, rules::OwnRules::none())?, parent.span),
        [_, second, ..] => return Err(RuleId::Declaration.error(second.span, "a rule is reported under one name")),
    };
    if !id.can_be_silenced() {
        return Err(RuleId::Declaration.error(span, format!("recipec keeps the name `{id}` for its own faults")));
    }
    Ok((name, id))
}

fn requires_something(block: &Block) -> bool {
    block.steps.iter().any(|step| match step {
        Step::When { then, otherwise, .. } => requires_something(then) || requires_something(otherwise),
        Step::Require { .. } => true,
    })
}

impl<'a> Compiler<'a> {
    fn new(surroundings: &'a mut dyn Surroundings, ledger: &'a mut Ledger) -> Self {
        Self { surroundings, ledger, scope: Scope::default(), visible: Vec::new(), has_failed: false }
    }

    /// `rule` is given for its outermost block, which alone may describe it.
    fn block(&mut self, written: &ast::Block, mut rule: Option<&mut WrittenRule>) -> Block {
        let (mut block, outer, mut fields) = (Block::default(), self.visible.len(), Vec::new());
        for statement in &written.statements {
            let done = match &statement.kind {
                StatementKind::Assign { path, value } => {
                    fields.push((path, value));
                    Ok(())
                }
                _ => self.statement(statement, &mut block, rule.as_deref_mut()),
            };
            self.has_failed |= done.is_err();
        }
        // A field may read each `let` of its block, wherever it stands.
        for (path, value) in fields {
            self.has_failed |= self.field(path, value, &mut block, rule.as_deref_mut()).is_err();
        }
        self.visible.truncate(outer);
        block
    }

    fn statement(
        &mut self,
        statement: &Statement,
        block: &mut Block,
        rule: Option<&mut WrittenRule>,
    ) -> Result<(), Failed> {
        match &statement.kind {
            StatementKind::Let { name, value } => {
                let term = self.lower_whole(value);
                self.visible.push((name.text.clone(), self.scope.lets.len()));
                self.scope.lets.push(term);
            }
            StatementKind::When { condition, then, otherwise } => {
                let (condition, then) = (self.condition(condition), self.block(then, None));
                let otherwise = otherwise.as_ref().map(|otherwise| self.block(otherwise, None)).unwrap_or_default();
                block.steps.push(Step::When { condition, then: then.into(), otherwise: otherwise.into() });
            }
            StatementKind::Require { condition, reason } => {
                let (condition, message) = (self.condition(condition), self.text(reason));
                block.steps.push(Step::Require { condition, message });
            }
            StatementKind::Section { paths, body } => match (single(&paths[0]), paths.len(), rule) {
                (Some("bad"), 1, Some(rule)) => rule.examples.bad = Some(body.into()),
                (Some("good"), 1, Some(rule)) => rule.examples.good = Some(body.into()),
                _ => {
                    let (condition, then) = (self.is_one_of_roles(paths)?, self.block(body, None));
                    block.steps.push(Step::When { condition, then: then.into(), otherwise: Box::default() });
                }
            },
            _ => return Err(self.out_of_place(statement.span)),
        }
        Ok(())
    }

    fn out_of_place(&mut self, span: Span) -> Failed {
        let fault = RuleId::Declaration.error(span, "this cannot stand in a rule");
        self.fail(
            fault.help(
                "a rule has `let`, `when`, `require`, blocks such as `decode { }`, and at its top `bad` and `good`",
            ),
        )
    }

    /// The condition that `prefill, agg { }` stands for.
    fn is_one_of_roles(&mut self, paths: &[ast::Path]) -> Result<Term, Failed> {
        let (mut roles, span) = (Vec::new(), paths[0].span);
        for path in paths {
            let role = single(path).and_then(RoleKind::named).ok_or_else(|| self.out_of_place(path.span))?;
            roles.push(Term { kind: TermKind::Constant(Datum::Str(role.name().into())), span });
        }
        let role = Term { kind: self.read(Name::OfWorker(OfWorker::Role)), span };
        let roles = self.fold(Term { kind: TermKind::List(roles), span });
        Ok(Term { kind: TermKind::Binary(Operator::In, role.into(), roles.into()), span })
    }

    fn field(
        &mut self,
        path: &ast::Path,
        value: &Expr,
        block: &mut Block,
        rule: Option<&mut WrittenRule>,
    ) -> Result<(), Failed> {
        match (single(path).unwrap_or_default(), rule) {
            ("help", _) => block.help = Some(self.text(value)),
            ("level", _) => block.level = Some(self.level(value)?),
            ("summary", Some(rule)) => rule.summary = Some(self.fixed_text(value)?),
            ("source", Some(rule)) => rule.source = Some(self.fixed_text(value)?),
            ("anchor", Some(rule)) => rule.anchor = Some(self.fixed_text(value)?),
            ("releases", Some(rule)) => rule.releases = Some(self.releases(value)?),
            ("about", Some(rule)) => rule.about = self.about(value)?,
            (name, _) if FIELDS.contains(&name) => {
                let message = format!("`{name}` describes the whole rule, so it stands at its top");
                return Err(self.fail(RuleId::Declaration.error(path.span, message)));
            }
            (name, _) => {
                let fault = RuleId::Declaration
                    .error(path.span, "a rule checks values, and cannot assign them")
                    .help(format!("write `require` or `let`. The rule's own fields are {}", listing(&FIELDS)));
                return Err(self.fail(fault.suggest(suggest::nearest(name, FIELDS))));
            }
        }
        Ok(())
    }

    fn condition(&mut self, written: &Expr) -> Term {
        use Operator::{Add, Divide, Doubling, Multiply, Remainder, Subtract};
        let term = self.lower_whole(written);
        let is_no_condition = match &term.kind {
            TermKind::Constant(datum) => !matches!(datum, Datum::Bool(_)),
            TermKind::Read(Reference::OfRule(at)) => self.scope.names[*at].is_no_condition(),
            TermKind::Binary(operator, ..) => {
                matches!(operator, Add | Subtract | Multiply | Divide | Remainder | Doubling)
            }
            TermKind::Text(_) | TermKind::List(_) | TermKind::Map(_) | TermKind::Negate(_) => true,
            _ => false,
        };
        if is_no_condition {
            let fault = RuleId::Type.error(term.span, "a condition must be `true` or `false`, and this never is");
            self.fail(fault.help("compare it with something, or test whether it is set with `has(...)`"));
        }
        term
    }

    fn text(&mut self, written: &Expr) -> Term {
        let term = self.lower_whole(written);
        if let TermKind::Constant(datum) = &term.kind {
            self.has_failed |= expr::expect_text(datum, term.span, self.ledger).is_err();
        }
        term
    }

    fn level(&mut self, written: &Expr) -> Result<Term, Failed> {
        let term = self.lower_whole(written);
        match &term.kind {
            TermKind::Constant(level) if super::finding::severity(level).is_none() => {
                Err(self.fail(RuleId::Type.error(term.span, "a level is `error` or `warning`")))
            }
            _ => Ok(term),
        }
    }

    fn fixed(&mut self, written: &Expr) -> Result<Datum, Failed> {
        match self.lower_whole(written).kind {
            TermKind::Constant(datum) => Ok(datum),
            TermKind::Failed => Err(Failed),
            _ => Err(self
                .fail(RuleId::Type.error(written.span, "this is the same for every job, so it reads only constants"))),
        }
    }

    fn fixed_text(&mut self, written: &Expr) -> Result<Text, Failed> {
        expr::expect_text(&self.fixed(written)?, written.span, self.ledger)
    }

    fn releases(&mut self, written: &Expr) -> Result<Releases, Failed> {
        let texts: Vec<Text> = match self.fixed(written)? {
            Datum::List(list) => list.content.iter().map(|item| item.datum.to_text()).collect(),
            one => vec![one.to_text()],
        };
        Releases::parse(texts.iter().map(Text::as_str)).ok_or_else(|| {
            let fault = RuleId::Type.error(written.span, "this is no range of releases");
            self.fail(fault.help(r#"write "0.5.17", "0.5.8..1.0.1" with the older first, or a list of such"#))
        })
    }

    fn about(&mut self, written: &Expr) -> Result<Vec<Name>, Failed> {
        let term = self.lower(written);
        let items = if let TermKind::List(items) = &term.kind { &items[..] } else { std::slice::from_ref(&term) };
        let mut about = Vec::new();
        for item in items {
            let name =
                if let TermKind::Read(Reference::OfRule(at)) = item.kind { self.scope.names.get(at) } else { None };
            match name {
                Some(name @ (Name::Flags(keys) | Name::Env(keys))) if !keys.is_empty() => about.push(name.clone()),
                _ if matches!(item.kind, TermKind::Failed) => return Err(Failed),
                _ => {
                    return Err(self.fail(
                        RuleId::Type
                            .error(item.span, "`about` lists flags and variables, as in `[flags.page-size, env.NAME]`"),
                    ));
                }
            }
        }
        Ok(about)
    }

    fn read(&mut self, name: Name) -> TermKind {
        self.scope.names.push(name);
        TermKind::Read(Reference::OfRule(self.scope.names.len() - 1))
    }

    fn own_let(&mut self, head: &ast::Name) -> Result<Option<Name>, Failed> {
        self.ledger.spend(self.visible.len() * expr::STEP_BYTES, head.span)?;
        Ok(self.visible.iter().rfind(|(name, _)| *name == head.text).map(|(_, at)| Name::Let(*at)))
    }

    /// A name whose value depends on the job, and the segments that are left after it.
    fn changing<'s>(&mut self, segments: &'s [ast::Name]) -> Result<Option<(Name, &'s [ast::Name])>, Failed> {
        let [head, keys @ ..] = segments else { return Ok(None) };
        if let Some(name) = self.own_let(head)?.or_else(|| self.surroundings.shared(&head.text).map(Name::Shared)) {
            return Ok(Some((name, keys)));
        }
        if let (Some(role), [next, ..]) = (RoleKind::named(&head.text), keys) {
            return match self.changing(keys)? {
                Some((name, rest)) if name.is_per_role() || matches!(name, Name::Let(_)) => {
                    Ok(Some((Name::InRole(role, name.into()), rest)))
                }
                _ => Err(self.fail(RuleId::UnknownName.error(next.span, format!("a role has no `{}`", next.text)))),
            };
        }
        let Some((name, taken)) = Name::parse(head, keys).map_err(|fault| self.fail(fault))? else { return Ok(None) };
        if self.surroundings.doubts_names() {
            self.ledger.diagnostics.extend(name.doubt(keys));
        }
        Ok(Some((name, &keys[taken..])))
    }

    /// The longest leading name that is declared or built in, followed by fields.
    fn fixed_path(&mut self, path: &ast::Path) -> Result<Option<TermKind>, Failed> {
        let segments = &path.segments;
        for length in (1..=segments.len().min(MOST_NAME_PARTS)).rev() {
            let words: Vec<&str> = segments[..length].iter().map(|segment| segment.text.as_str()).collect();
            let span = segments[0].span.to(segments[length - 1].span);
            let name = ast::Name { text: words.join(".").into(), quoted: false, span };
            let is_word = matches!(name.text.as_str(), "prefill" | "decode" | "error" | "warning");
            let word = is_word.then(|| Datum::Str(name.text.clone()));
            if let Some(datum) = self.surroundings.declared(&name)?.or(word).or_else(|| expr::built_in(&name.text)) {
                return Ok(Some(expr::fields(Term { kind: TermKind::Constant(datum), span }, &segments[length..])));
            }
        }
        Ok(None)
    }

    fn unknown(&mut self, path: &ast::Path) -> Failed {
        if self.surroundings.may_lack_names() {
            return Failed;
        }
        let words: Vec<&str> = path.segments.iter().map(|segment| segment.text.as_str()).collect();
        let mut known: Vec<&str> = names::words().chain(expr::built_in_names()).collect();
        known.extend(self.visible.iter().rev().take(1000).map(|(name, _)| name.as_str()));
        let fault = RuleId::UnknownName
            .error(path.span, format!("there is nothing named `{}`", words.join(".")))
            .help("a bare word is a name; write text in quotes, and a `let` before it is read")
            .suggest(suggest::nearest(words[0], known));
        self.fail(fault)
    }
}

impl Lower for Compiler<'_> {
    fn ledger(&mut self) -> &mut Ledger {
        self.ledger
    }

    fn path(&mut self, path: &ast::Path) -> Result<TermKind, Failed> {
        limits::NESTING.check(path.segments.len(), path.span).map_err(|fault| self.fail(fault))?;
        let found = self.changing(&path.segments).and_then(|changing| match changing {
            Some((name, rest)) => Ok(expr::fields(Term { kind: self.read(name), span: path.span }, rest)),
            None => self.fixed_path(path)?.ok_or_else(|| self.unknown(path)),
        });
        self.has_failed |= found.is_err();
        found
    }

    fn own_call(&mut self, function: &ast::Name, arguments: &[Argument]) -> Result<Option<TermKind>, Failed> {
        if function.text != "since" {
            return Ok(None);
        }
        let release = match arguments {
            [Argument { name: None, value }] => Version::parse_with_day(&self.fixed(value)?.to_text()),
            _ => None,
        };
        let fault = || RuleId::Type.error(function.span, r#"`since` takes one release, as in `since("0.5.17")`"#);
        let release = release.ok_or_else(|| self.fail(fault()))?;
        Ok(Some(self.read(Name::Since(release))))
    }
}

fn single(path: &ast::Path) -> Option<&str> {
    if let [only] = &path.segments[..] { Some(&only.text) } else { None }
}
