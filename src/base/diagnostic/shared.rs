//! A value that many jobs have, with the findings that are the same for all of them.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::Diagnostic;

/// The value never changes, and a clone is the same value.
pub(crate) struct Shared<T>(Arc<(T, OnceLock<Vec<Diagnostic>>)>);

impl<T> Shared<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(Arc::new((value, OnceLock::new())))
    }

    /// Checks the value once. `check` is no closure, so it can read nothing else, and its result holds for every job.
    pub(crate) fn findings(&self, check: fn(&T) -> Vec<Diagnostic>) -> &[Diagnostic] {
        self.0.1.get_or_init(|| check(&self.0.0))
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
        &self.0.0
    }
}
