//! The language server, for `.recipe` files and srt-slurm YAML.
//!
//! Diagnostics come from the same code as `check`, run on the editor's unsaved text (`analysis`), and values from the
//! evaluator (`plans`). What must work on half-typed text comes from the syntax tree (`names`) or from the characters
//! before the cursor (`cursor`). Editor positions exist only here, in `position`.

mod analysis;
mod completion;
mod context;
mod cursor;
mod diagnostics;
mod format;
mod hints;
mod hover;
mod keys;
mod names;
mod outline;
mod plans;
mod position;
mod server;
mod transport;
mod workspace;

use std::io;
use std::ops::ControlFlow;

use gen_lsp_types::{MarkupContent, MarkupKind};

pub(crate) enum Ending {
    ShutDown,
    /// The editor left without asking the server to shut down.
    Abrupt,
}

/// Serves one editor until it leaves.
pub(crate) fn serve() -> io::Result<Ending> {
    let incoming = transport::listen();
    let mut server = server::Server::default();
    while let Ok(first) = incoming.recv() {
        // Edits that arrived during the last check are all applied before the next, so a slow file never falls behind.
        for message in [first].into_iter().chain(incoming.try_iter()) {
            if server.receive(message)? == ControlFlow::Break(()) {
                return Ok(server.ending());
            }
        }
        server.publish()?;
    }
    Ok(server.ending())
}

const CRASHED: &str = "recipec failed here, which is a bug: please report it with the text of this file";

/// A request's result, or the reason for refusing it, which the editor shows.
type Answer<T> = Result<T, String>;

fn markdown(value: String) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value }
}
