//! A small editor: it starts the server in a sandbox, sends it text, and finds places by a `‸` in a quotation.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde_json::{Value, json};

use crate::support::{RECIPEC, Sandbox};

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ');

/// Only keeps a broken server from hanging the suite.
const PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Client {
    pub(super) sandbox: Sandbox,
    server: Child,
    incoming: Receiver<Value>,
    /// Messages that came while another was awaited.
    unread: VecDeque<Value>,
    texts: HashMap<String, String>,
    /// The last request id or document version.
    counter: i64,
}

impl Client {
    /// A server that is not initialized.
    pub(super) fn spawn(files: &[(&str, &str)]) -> Self {
        let sandbox = Sandbox::with(files);
        let mut server =
            sandbox.command(RECIPEC).arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || {
            let mut header = String::new();
            while output.read_line(&mut header).is_ok_and(|read| read > 0) {
                let length: usize = header.strip_prefix("Content-Length: ").unwrap().trim().parse().unwrap();
                let mut body = vec![0; length + "\r\n".len()];
                output.read_exact(&mut body).unwrap();
                let _ = sender.send(serde_json::from_slice(&body).unwrap());
                header.clear();
            }
        });
        Self { sandbox, server, incoming, unread: VecDeque::new(), texts: HashMap::default(), counter: 0 }
    }

    /// A server whose workspace has these files on disk.
    pub(super) fn start(files: &[(&str, &str)]) -> Self {
        let mut client = Self::spawn(files);
        client.request("initialize", json!({ "capabilities": {}, "rootUri": client.uri("") }));
        client.notify("initialized", json!({}));
        client
    }

    pub(super) fn uri(&self, path: &str) -> String {
        format!("file://{}", utf8_percent_encode(&self.sandbox.absolute(path), ESCAPED))
    }

    pub(super) fn path(&self, uri: &str) -> String {
        percent_decode_str(uri.strip_prefix(&self.uri("")).unwrap()).decode_utf8().unwrap().into()
    }

    pub(super) fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub(super) fn send(&mut self, body: &str) {
        self.write(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes());
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// The whole response.
    pub(super) fn call(&mut self, method: &str, params: Value) -> Value {
        self.counter += 1;
        let id = self.counter;
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string());
        self.wait_for(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub(super) fn request(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.call(method, params.clone());
        assert!(response["error"].is_null(), "{method} {params}: {response}");
        response["result"].take()
    }

    /// Takes the oldest such message. The server's report of a panic fails the test.
    pub(super) fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(at) = self.unread.iter().position(&wanted) {
            return self.unread.remove(at).unwrap();
        }
        loop {
            let message = self.incoming.recv_timeout(PATIENCE).expect("the server answers");
            assert!(!message["params"].to_string().contains("which is a bug"), "{message}");
            if wanted(&message) {
                return message;
            }
            self.unread.push_back(message);
        }
    }

    pub(super) fn exit_code(&mut self) -> Option<i32> {
        self.server.wait().unwrap().code()
    }

    /// Opens a file or replaces its text, without saving, and gives its diagnostics.
    pub(super) fn set(&mut self, path: &str, text: &str) -> Vec<Value> {
        self.counter += 1;
        let (uri, version) = (self.uri(path), self.counter);
        self.unread.clear();
        if self.texts.insert(path.into(), text.into()).is_some() {
            let params =
                json!({ "textDocument": { "uri": uri, "version": version }, "contentChanges": [{ "text": text }] });
            self.notify("textDocument/didChange", params);
        } else {
            let document = json!({ "uri": uri, "languageId": "", "version": version, "text": text });
            self.notify("textDocument/didOpen", json!({ "textDocument": document }));
        }
        list(&self.wait_for(|message| message["params"]["version"] == version)["params"]["diagnostics"])
    }

    pub(super) fn open(&mut self, path: &str) -> Vec<Value> {
        self.set(path, &self.sandbox.read(path))
    }

    /// The next diagnostics that are sent for a file.
    pub(super) fn diagnostics(&mut self, path: &str) -> Vec<Value> {
        let uri = self.uri(path);
        list(&self.wait_for(|message| message["params"]["uri"] == uri)["params"]["diagnostics"])
    }

    pub(super) fn text(&self, path: &str) -> String {
        self.texts.get(path).cloned().unwrap_or_else(|| self.sandbox.read(path))
    }

    pub(super) fn document(&self, path: &str) -> Value {
        json!({ "textDocument": { "uri": self.uri(path) } })
    }

    /// The parameters for the place of `‸` in the first occurrence of `quotation`.
    #[track_caller]
    pub(super) fn at(&self, path: &str, quotation: &str) -> Value {
        let text = self.text(path);
        let start = text.find(&quotation.replace('‸', "")).expect("the file has the quotation");
        self.after(path, &text[..start + quotation.find('‸').unwrap()])
    }

    /// The parameters for the place that follows `before`, with all that any request needs.
    pub(super) fn after(&self, path: &str, before: &str) -> Value {
        let line = before.rsplit('\n').next().unwrap();
        let position = json!({ "line": before.matches('\n').count(), "character": line.encode_utf16().count() });
        json!({
            "textDocument": { "uri": self.uri(path) },
            "position": position,
            "range": { "start": position, "end": position },
            "context": { "diagnostics": [], "includeDeclaration": true, "triggerKind": 1 },
            "options": { "tabSize": 2, "insertSpaces": true },
            "newName": "renamed",
        })
    }

    /// `path:line: text` for each location.
    pub(super) fn quote(&self, locations: &Value) -> Vec<String> {
        let quote = |location: &Value| {
            let (path, range) = (self.path(location["uri"].as_str().unwrap()), &location["range"]);
            format!("{path}:{}: {}", range["start"]["line"].as_u64().unwrap() + 1, covered(&self.text(&path), range))
        };
        list(locations).iter().map(quote).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[track_caller]
pub(super) fn list(value: &Value) -> Vec<Value> {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list")).clone()
}

/// One text field of each item.
pub(super) fn each(items: &[Value], field: &str) -> Vec<String> {
    items.iter().map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

fn offset(text: &str, position: &Value) -> usize {
    let start: usize = text.split_inclusive('\n').take(position["line"].as_u64().unwrap() as usize).map(str::len).sum();
    let units: Vec<u16> = text[start..].encode_utf16().take(position["character"].as_u64().unwrap() as usize).collect();
    start + String::from_utf16(&units).unwrap().len()
}

pub(super) fn covered<'t>(text: &'t str, range: &Value) -> &'t str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

pub(super) fn apply(text: &str, edits: &Value) -> String {
    let mut edits = list(edits);
    edits.sort_by_key(|edit| offset(text, &edit["range"]["start"]));
    edits.iter().rfold(text.to_owned(), |mut edited, edit| {
        let range = offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
        edited.replace_range(range, edit["newText"].as_str().unwrap());
        edited
    })
}
