//! A value that many jobs have, with the findings that are the same for all of them.

use std::ops::Deref;
use std::sync::{Arc, OnceLock, Weak};

use super::Diagnostic;

/// The value never changes, and a clone is the same value.
pub(crate) struct Shared<T>(Arc<Checked<T>>);

struct Checked<T> {
    value: T,
    alone: OnceLock<Vec<Diagnostic>>,
    /// The first value that it was checked with, and what was found. The weak link keeps its address from being reused.
    paired: OnceLock<(Weak<Checked<T>>, Vec<Diagnostic>)>,
}

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new(Checked { value, alone: OnceLock::new(), paired: OnceLock::new() }))
    }

    /// Checks the value once. `check` is no closure, so it can read nothing else, and its result holds for every job.
    pub(crate) fn findings(&self, check: fn(&Self) -> Vec<Diagnostic>) -> &[Diagnostic] {
        self.0.alone.get_or_init(|| check(self))
    }

    /// Checks `other` and this value together. The result is kept for the first `other`, which is usually the only one.
    pub(crate) fn findings_with(&self, other: &Self, check: fn(&T, &T) -> Vec<Diagnostic>) -> Vec<Diagnostic> {
        let (first, found) = self.0.paired.get_or_init(|| (Arc::downgrade(&other.0), check(other, self)));
        if first.as_ptr() == Arc::as_ptr(&other.0) { found.clone() } else { check(other, self) }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}
