//! The life of a connection, and which function answers which message.

use std::io;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gen_lsp_types::{DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams};
use lsp_server::{ErrorCode, Message, Notification, Request, Response, ResponseError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::diagnostics::{self, Publisher};
use super::transport::{self, Incoming};
use super::workspace::Workspace;
use super::{Answer, CRASHED, Ending, completion, format, hints, hover, names, outline};

#[derive(Default)]
pub(super) struct Server {
    phase: Phase,
    /// What the editor said that it can do.
    abilities: Value,
    workspace: Workspace,
    publisher: Publisher,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Running,
    ShutDown,
}

impl Server {
    /// Breaks when the editor says `exit`. A panic costs one message, and not the user's session.
    pub(super) fn receive(&mut self, incoming: Incoming) -> io::Result<ControlFlow<()>> {
        match incoming {
            Err(refusal) => transport::send_raw(&refusal)?,
            Ok(Message::Request(Request { id, method, params })) => {
                let result = catch_unwind(AssertUnwindSafe(|| self.request(&method, params)));
                let response_result = result.unwrap_or_else(|_| Err(error(ErrorCode::InternalError, CRASHED)));
                transport::send(Response { id, response_result })?;
            }
            Ok(Message::Notification(Notification { method, .. })) if method == "exit" => {
                return Ok(ControlFlow::Break(()));
            }
            Ok(Message::Notification(Notification { method, .. })) if method == "initialized" => self.watch_files()?,
            Ok(Message::Notification(Notification { method, params })) if self.phase == Phase::Running => {
                match catch_unwind(AssertUnwindSafe(|| self.notification(&method, params))) {
                    Ok(Ok(())) => {}
                    Ok(Err(fault)) => log_error(&format!("`{method}` is malformed: {fault}"))?,
                    Err(_) => log_error(CRASHED)?,
                }
            }
            Ok(Message::Notification(_) | Message::Response(_)) => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Checks what has changed, and sends the diagnostics.
    pub(super) fn publish(&mut self) -> io::Result<()> {
        if self.phase != Phase::Running {
            return Ok(());
        }
        let Ok(changes) = catch_unwind(AssertUnwindSafe(|| self.publisher.changes(&self.workspace))) else {
            return log_error(CRASHED);
        };
        let send = |change| transport::send(Notification::new("textDocument/publishDiagnostics".into(), change));
        changes.into_iter().try_for_each(send)?;
        // An editor asks again by itself only for the hints of the file that was edited.
        if self.workspace.take_indirect_change() && self.can("/workspace/inlayHint/refreshSupport") {
            let id = format!("refresh-{}", self.workspace.generation());
            transport::send(Request::new(id.into(), "workspace/inlayHint/refresh".into(), ()))?;
        }
        Ok(())
    }

    pub(super) fn ending(&self) -> Ending {
        if self.phase == Phase::ShutDown { Ending::ShutDown } else { Ending::Abrupt }
    }

    fn request(&mut self, method: &str, params: Value) -> Result<Value, ResponseError> {
        match (self.phase, method) {
            (Phase::Starting, "initialize") => Ok(self.initialize(params)),
            (Phase::Starting, _) => Err(error(ErrorCode::ServerNotInitialized, "`initialize` must come first")),
            (Phase::ShutDown, _) => Err(error(ErrorCode::InvalidRequest, "the server is shut down")),
            (_, "initialize") => Err(error(ErrorCode::InvalidRequest, "the server is already initialized")),
            (_, "shutdown") => {
                self.phase = Phase::ShutDown;
                Ok(Value::Null)
            }
            (_, "textDocument/codeAction") => self.answer(params, diagnostics::code_actions),
            (_, "textDocument/completion") => self.answer(params, completion::complete),
            (_, "textDocument/definition") => self.answer(params, names::definition),
            (_, "textDocument/documentSymbol") => self.answer(params, outline::symbols),
            (_, "textDocument/formatting") => self.answer(params, format::format),
            (_, "textDocument/hover") => self.answer(params, hover::hover),
            (_, "textDocument/inlayHint") => self.answer(params, hints::hints),
            (_, "textDocument/prepareRename") => self.answer(params, names::prepare_rename),
            (_, "textDocument/references") => self.answer(params, names::references),
            (_, "textDocument/rename") => self.answer(params, names::rename),
            _ => Err(error(ErrorCode::MethodNotFound, &format!("there is no method `{method}`"))),
        }
    }

    fn answer<P: DeserializeOwned, R: Serialize>(
        &self,
        params: Value,
        handler: fn(&Workspace, P) -> Answer<R>,
    ) -> Result<Value, ResponseError> {
        let params = from_value(params).map_err(|fault| error(ErrorCode::InvalidParams, &fault.to_string()))?;
        let result = handler(&self.workspace, params).map_err(|why| error(ErrorCode::RequestFailed, &why))?;
        Ok(json!(result))
    }

    fn notification(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        match method {
            "textDocument/didOpen" => {
                self.workspace.open(from_value::<DidOpenTextDocumentParams>(params)?.text_document)
            }
            "textDocument/didChange" => self.workspace.change(from_value::<DidChangeTextDocumentParams>(params)?),
            "textDocument/didClose" => {
                self.workspace.close(&from_value::<DidCloseTextDocumentParams>(params)?.text_document.uri);
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.workspace.disk_changed(),
            "workspace/didChangeWorkspaceFolders" => {
                uris(&params["event"]["removed"]).for_each(|uri| self.workspace.remove_folder(uri));
                uris(&params["event"]["added"]).for_each(|uri| self.workspace.add_folder(uri));
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads only the fields that it needs, since editors differ in the rest.
    fn initialize(&mut self, params: Value) -> Value {
        self.phase = Phase::Running;
        uris(&params["workspaceFolders"])
            .chain(params["rootUri"].as_str())
            .for_each(|uri| self.workspace.add_folder(uri));
        self.abilities = params["capabilities"].clone();
        json!({
            "serverInfo": { "name": "recipec", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": { "openClose": true, "change": 1, "save": true },
                "codeActionProvider": { "codeActionKinds": ["quickfix"] },
                "completionProvider": { "triggerCharacters": [".", "\""] },
                "definitionProvider": true,
                "documentFormattingProvider": true,
                "documentSymbolProvider": true,
                "hoverProvider": true,
                "inlayHintProvider": true,
                "referencesProvider": true,
                "renameProvider": { "prepareProvider": true },
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
            },
        })
    }

    /// Asks to hear of files that change outside the editor, as in a checkout.
    fn watch_files(&self) -> io::Result<()> {
        if !self.can("/workspace/didChangeWatchedFiles/dynamicRegistration") {
            return Ok(());
        }
        let watchers = ["**/*.recipe", "**/recipec.toml", "**/srtslurm.yaml", "**/configs/**/*.yaml"]
            .map(|glob| json!({ "globPattern": glob }));
        let watch = json!({
            "id": "files",
            "method": "workspace/didChangeWatchedFiles",
            "registerOptions": { "watchers": watchers },
        });
        transport::send(Request::new(0.into(), "client/registerCapability".into(), json!({ "registrations": [watch] })))
    }

    fn can(&self, ability: &str) -> bool {
        self.abilities.pointer(ability) == Some(&Value::Bool(true))
    }
}

fn uris(folders: &Value) -> impl Iterator<Item = &str> {
    folders.as_array().into_iter().flatten().filter_map(|folder| folder["uri"].as_str())
}

fn error(code: ErrorCode, message: &str) -> ResponseError {
    ResponseError { code: code as i32, message: message.into(), data: None }
}

fn log_error(message: &str) -> io::Result<()> {
    transport::send(Notification::new("window/logMessage".into(), json!({ "type": 1, "message": message })))
}
