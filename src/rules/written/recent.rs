//! Spares a worker the demands that a recent one met, if the two differ only in numbers that those demands do not read.
//!
//! The points of a band mostly differ in a cap or two, and each of their workers would run the same demands again.

use std::cell::RefCell;
use std::collections::VecDeque;

use foldhash::HashMap;

use super::Scope;
use super::demands::Demand;
use super::names::Name;
use super::names::OfWorker::{Checkpoint, Engine, EngineVersion, Precision, Role, RunsDynamo, Unknown};
use crate::base::diagnostic::Shared;
use crate::catalog::{EngineKind, Flag, FlagCatalog};
use crate::engine::{self, Worker};

/// Enough for the roles, variants and GPUs that one loop goes through.
const MOST_WORKERS: usize = 32;

/// A larger worker is not kept. It would fill memory, and its demands might reach the limit on computed values, which
/// must not depend on how many of them were skipped.
const MOST_BYTES: usize = 64 * 1024;

/// A worker on which every demand has run.
struct Checked {
    worker: Shared<Worker>,
    /// Each demand that applies to it, and whether it was met.
    demands: Vec<(&'static Demand, bool)>,
    /// By a flag's number, the places of the demands to run again where that flag differs. Filled on first use.
    to_repeat: HashMap<u32, Vec<usize>>,
}

thread_local!(static RECENT: RefCell<VecDeque<Checked>> = RefCell::default());

pub(super) fn remember(worker: &Shared<Worker>, demands: Vec<(&'static Demand, bool)>) {
    if worker.bytes() > MOST_BYTES {
        return;
    }
    RECENT.with_borrow_mut(|recent| {
        recent.truncate(MOST_WORKERS - 1);
        recent.push_front(Checked { worker: worker.clone(), demands, to_repeat: HashMap::default() });
    });
}

/// The only demands that a worker may fail, in the order of their files. `None` if no recent worker is like it.
pub(super) fn open_demands(worker: &Worker) -> Option<Vec<&'static Demand>> {
    RECENT.with_borrow_mut(|recent| {
        for Checked { worker: earlier, demands, to_repeat } in recent {
            let Some(changed) = worker.numbers_changed_from(earlier) else { continue };
            // A finding names the places of its own worker, so a demand that was not met runs again.
            let mut places: Vec<usize> = (0..demands.len()).filter(|at| !demands[*at].1).collect();
            for flag in changed {
                let readers = || (0..demands.len()).filter(|at| demands[*at].0.flags_read().has(flag)).collect();
                places.extend_from_slice(to_repeat.entry(flag.number).or_insert_with(readers));
            }
            places.sort_unstable();
            places.dedup();
            return Some(places.into_iter().map(|at| demands[at].0).collect());
        }
        None
    })
}

/// The flags that a demand may read, by their numbers in its engine's catalog.
pub(super) enum FlagsRead {
    Only(Vec<u32>),
    Any,
}

impl FlagsRead {
    pub(super) fn by(scope: &Scope, engine: EngineKind) -> Self {
        let mut numbers = Vec::new();
        match add_flags(scope, engine, &mut numbers) {
            Some(()) => Self::Only(numbers),
            None => Self::Any,
        }
    }

    fn has(&self, flag: &Flag) -> bool {
        match self {
            Self::Only(numbers) => numbers.contains(&flag.number),
            Self::Any => true,
        }
    }
}

/// `None` if some name may read any flag. One that the catalog lacks may, since a key can abbreviate another flag.
fn add_flags(scope: &Scope, engine: EngineKind, numbers: &mut Vec<u32>) -> Option<()> {
    let number = |key: &str| Some(FlagCatalog::of(engine).flags.named(key)?.number);
    for name in &scope.names {
        match name {
            Name::Shared(shared) => add_flags(&shared.compiled().1, engine, numbers)?,
            Name::Flags(keys) => numbers.push(number(keys.first()?)?),
            Name::Cap(cap) => numbers.push(number(engine::of(engine).cap_flag(*cap)?.first()?)?),
            // A `let` reads through the other names of its scope.
            Name::Let(_) => {}
            // These are the same in two workers that are alike.
            Name::Since(_) | Name::Env(_) | Name::Parallel(_) | Name::Speculative(_) => {}
            Name::Model(_) | Name::Hardware(_) => {}
            Name::OfWorker(Role | Engine | EngineVersion | Precision | Checkpoint | RunsDynamo | Unknown) => {}
            _ => return None,
        }
    }
    Some(())
}
