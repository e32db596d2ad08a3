//! Finds the lines of a profile that a later line of the same profile replaces, whoever uses it.
//!
//! A line that merely loses in the recipes at hand is no fault, since a profile is there to be overridden.

use std::sync::Arc;

use foldhash::HashMap;

use crate::base::value::Text;
use crate::catalog::EngineKind;
use crate::engine::{self, FlagPath, RoleKind};
use crate::expr::{Reference, Setting, Term, TermKind};
use crate::language::resolve::{Action, Assignment, Body};

/// A setting and the keys below it.
type Slot = (Setting, Vec<Text>);

/// The innermost condition around a line, which stands for all of them, and the result that it must have.
type Branch = Option<(*const Term, bool)>;

/// Each such line, with the one that replaces it.
pub(super) fn in_body(body: &Body) -> Vec<(&Assignment, &Assignment)> {
    if body.assignments.iter().all(Assignment::has_won) {
        return Vec::new();
    }
    // Which spellings share a slot depends on the engine, so that counts only where the profile has run on one alone.
    let has_run = |kind: &EngineKind| body.assignments.iter().any(|it| it.slots[*kind as usize].get().is_some());
    let mut engines = EngineKind::ALL.into_iter().filter(has_run);
    let engine = engines.next().filter(|_| engines.next().is_none());

    let mut later: HashMap<(Slot, Branch, RoleKind), &Assignment> = HashMap::default();
    let mut found = Vec::new();
    for line in body.assignments.iter().rev() {
        let (own, roles) = (slot(line, engine), RoleKind::ALL.into_iter().filter(|it| line.scope.includes(Some(*it))));
        let branches = line.scope.conditions.iter().map(|(test, result)| Some((Arc::as_ptr(test), *result)));
        let branches: Vec<Branch> = [None].into_iter().chain(branches).collect();
        let replacement = |role: RoleKind| {
            let above = (0..=own.1.len()).map(|depth| (own.0, own.1[..depth].to_vec()));
            above.into_iter().find_map(|slot| branches.iter().find_map(|it| later.get(&(slot.clone(), *it, role))))
        };
        if !line.has_won() && !matches!(line.action, Action::Respelt) {
            let all: Option<Vec<_>> = roles.clone().map(replacement).collect();
            found.extend(all.and_then(|all| Some((line, **all.first()?))));
        }
        if matches!(&line.action, Action::Set { value, .. } if reads_super(value)) {
            // It reads the earlier lines, so they have an effect unless it is replaced itself.
            continue;
        }
        if !matches!(line.action, Action::MakeMap) {
            for slot in [own].into_iter().chain(group(line, engine)) {
                later.extend(roles.clone().map(|role| ((slot.clone(), branches[branches.len() - 1], role), line)));
            }
        }
    }
    found
}

fn slot(line: &Assignment, engine: Option<EngineKind>) -> Slot {
    let mut keys: Vec<Text> = line.keys.iter().map(|key| key.text.clone()).collect();
    let Some(engine) = engine else { return (line.setting, keys) };
    if let Some(path) = line.setting.cap().and_then(|cap| engine::of(engine).cap_flag(cap)) {
        return flag_slot(engine, path);
    }
    if let (Setting::Flags, Some(first)) = (line.setting, keys.first_mut()) {
        *first = engine::of(engine).slot(first).name;
    }
    (line.setting, keys)
}

/// The flags that `parallel` or `speculative` assigns or unsets.
fn group(line: &Assignment, engine: Option<EngineKind>) -> Vec<Slot> {
    let Some(engine) = engine else { return Vec::new() };
    let paths = match line.setting {
        Setting::Parallel => engine::of(engine).parallel_slots(),
        Setting::Speculative => engine::of(engine).speculative_slots(),
        _ => &[],
    };
    paths.iter().map(|path| flag_slot(engine, path)).collect()
}

fn flag_slot(engine: EngineKind, path: FlagPath) -> Slot {
    let inner = path[1..].iter().map(|key| Text::from(*key));
    (Setting::Flags, [engine::of(engine).slot(path[0]).name].into_iter().chain(inner).collect())
}

fn reads_super(term: &Term) -> bool {
    matches!(term.kind, TermKind::Read(Reference::Super)) || term.operands().into_iter().any(reads_super)
}
