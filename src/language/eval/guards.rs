//! `skip`, `require` and `allow`.

use super::{Frame, Point};
use crate::base::diagnostic::RuleId;
use crate::base::source::Span;
use crate::base::value::Text;
use crate::engine::RoleKind;
use crate::expr::{self, Failed, Term};
use crate::language::resolve::{Guard, GuardKind, Layer, Plan};

impl Plan<'_> {
    fn guards(&self) -> impl Iterator<Item = (&Layer, &Guard)> {
        self.layers.iter().flat_map(|layer| layer.body.guards.iter().map(move |guard| (*layer, guard)))
    }

    /// Whether a `skip` or a `require` has to be tested at each point.
    pub(crate) fn tests_points(&self) -> bool {
        self.guards().any(|(_, guard)| !matches!(guard.kind, GuardKind::Allow(_)))
    }
}

impl<'t> Point<'t> {
    /// The reason why this point is dropped, if it is.
    pub(crate) fn skipped(&mut self) -> Result<Option<(Text, Span)>, Failed> {
        for (layer, guard) in self.table.plan.guards() {
            if let GuardKind::Skip { condition, reason } = &guard.kind
                && let Some(reason) = self.reason_in_any_role(layer, guard, condition, true, reason)?
            {
                return Ok(Some((reason, condition.span)));
            }
        }
        Ok(None)
    }

    pub(crate) fn check_requirements(&mut self) {
        for (layer, guard) in self.table.plan.guards() {
            if let GuardKind::Require { condition, reason } = &guard.kind
                && let Ok(Some(reason)) = self.reason_in_any_role(layer, guard, condition, false, reason)
            {
                self.fail(RuleId::Require.error(condition.span, reason));
            }
        }
    }

    /// The rules that are silenced here.
    pub(crate) fn allowed(&mut self) -> Vec<RuleId> {
        let mut allowed = Vec::new();
        for (layer, guard) in self.table.plan.guards() {
            let GuardKind::Allow(rule) = &guard.kind else { continue };
            let everywhere = guard.scope.roles.is_empty() && guard.scope.conditions.is_empty();
            if everywhere || self.in_any_role(layer, guard, |_| Ok(Some(()))).is_ok_and(|found| found.is_some()) {
                allowed.extend(Some(RuleId::declared(&rule.text)).filter(|rule| rule.can_be_silenced()));
            }
        }
        allowed
    }

    fn reason_in_any_role(
        &mut self,
        layer: &'t Layer,
        guard: &Guard,
        condition: &Term,
        wanted: bool,
        reason: &Term,
    ) -> Result<Option<Text>, Failed> {
        self.in_any_role(layer, guard, |frame| {
            if expr::expect_bool(condition, frame)? != wanted {
                return Ok(None);
            }
            // A reason that names `conc` must not make each value a segment of its own.
            let tests = frame.point.ledger.tests.len();
            let datum = expr::evaluate(reason, frame)?;
            frame.point.ledger.tests.truncate(tests);
            expr::expect_text(&datum, reason.span, &mut frame.point.ledger).map(Some)
        })
    }

    /// The first result of `test` among the roles in which the guard applies.
    fn in_any_role<T>(
        &mut self,
        layer: &'t Layer,
        guard: &Guard,
        test: impl Fn(&mut Frame) -> Result<Option<T>, Failed>,
    ) -> Result<Option<T>, Failed> {
        let roles: Vec<RoleKind> = self.topology()?.0.roles().map(|(role, _)| role).collect();
        for role in roles.into_iter().map(Some).filter(|role| guard.scope.includes(*role)) {
            let mut frame = Frame { point: self, bindings: &layer.bindings, role, step: None };
            if frame.satisfies(&guard.scope)?
                && let Some(found) = test(&mut frame)?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
