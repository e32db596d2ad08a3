//! Frames on standard input and output.
//!
//! The reader is our own because `lsp_server`'s stops for good at the first malformed frame.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{self, Receiver};

use lsp_server::{ErrorCode, Message};
use serde_json::{Value, json};

/// A message, or the error response that a malformed one gets.
pub(super) type Incoming = Result<Message, Value>;

const LENGTH_HEADER: &str = "content-length:";

/// Reads on a thread of its own, so that the server can tell whether more is waiting.
pub(super) fn listen() -> Receiver<Incoming> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        while let Some(body) = read_frame(&mut input) {
            if sender.send(decode(&body)).is_err() {
                break;
            }
        }
    });
    receiver
}

/// Passes over anything before a length header, which puts the stream back in step after a frame without one.
fn read_frame(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|read| *read > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        match (line.rsplit_once(LENGTH_HEADER), length) {
            (Some((_, digits)), _) => length = digits.trim().parse().ok(),
            (None, Some(length)) if line.trim().is_empty() => {
                let mut body = Vec::new();
                return input.take(length).read_to_end(&mut body).ok().map(|_| body);
            }
            _ => {}
        }
    }
}

fn decode(body: &[u8]) -> Incoming {
    let refusal = |id: &Value, code: ErrorCode, message: &str| {
        let error = json!({ "code": code as i32, "message": message });
        json!({ "jsonrpc": "2.0", "id": id, "error": error })
    };
    let value: Value = serde_json::from_slice(body)
        .map_err(|error| refusal(&Value::Null, ErrorCode::ParseError, &error.to_string()))?;
    let id = value["id"].clone();
    match serde_json::from_value(value) {
        // A request whose id cannot be read looks like a notification, and would never be answered.
        Ok(message) if id.is_null() || !matches!(message, Message::Notification(_)) => Ok(message),
        _ => Err(refusal(&id, ErrorCode::InvalidRequest, "this is no request, response or notification")),
    }
}

pub(super) fn send(message: impl Into<Message>) -> io::Result<()> {
    message.into().write(&mut io::stdout().lock())
}

/// Sends what [`Message`] cannot hold: a response without a valid id.
pub(super) fn send_raw(message: &Value) -> io::Result<()> {
    let (body, mut output) = (message.to_string(), io::stdout().lock());
    write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
    output.flush()
}
