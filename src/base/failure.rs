//! Why a command cannot go on.

use std::io;
use std::path::Path;

use crate::base::diagnostic::Diagnostic;
use crate::base::source::{Sources, Unreadable};

/// A wrong call, or a file that cannot be read or written: exit status 2.
pub(crate) enum Failure {
    Message(String),
    /// The faults of a file that the command cannot do without, and the sources that they point into.
    Faults(Vec<Diagnostic>, Sources),
}

impl Failure {
    /// `action` completes "cannot": read, write, remove.
    pub(crate) fn io(action: &str, path: &Path, error: &io::Error) -> Self {
        Self::Message(format!("cannot {action} {}: {error}", path.display()))
    }
}

impl From<Unreadable> for Failure {
    fn from(Unreadable { path, error }: Unreadable) -> Self {
        Self::io("read", &path, &error)
    }
}
