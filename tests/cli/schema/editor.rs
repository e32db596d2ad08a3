//! The real yaml-language-server, with our schema and no other.

use std::io::BufReader;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};

use super::V1;
use crate::support::{Sandbox, available, repository};

const SERVER: &str = "yaml-language-server";

/// Only so that a server that never answers fails the test instead of hanging it.
const PATIENCE: Duration = Duration::from_secs(120);

struct Editor {
    sandbox: Sandbox,
    server: Child,
    messages: Receiver<Message>,
    count: i32,
}

impl Editor {
    fn start() -> Option<Self> {
        available(SERVER, &["--version"]).then_some(())?;
        let sandbox = Sandbox::new();
        sandbox.write("schema.json", std::fs::read(repository("schema/srt-slurm.json")).unwrap());
        let mut server =
            sandbox.command(SERVER).arg("--stdio").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            std::iter::from_fn(|| Message::read(&mut output).ok()?).try_for_each(|it| sender.send(it).ok())
        });
        let mut editor = Self { sandbox, server, messages, count: 0 };
        editor.request("initialize", json!({"capabilities": {"workspace": {"configuration": true}}}));
        editor.send(Notification::new("initialized".into(), json!({})).into());
        Some(editor)
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    /// Answers the server's own requests until a message is `wanted`. Its settings keep the server off the network.
    fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            match self.messages.recv_timeout(PATIENCE).expect("the server answers") {
                Message::Request(request) => {
                    let off = json!({"enable": false});
                    let yaml =
                        json!({"validate": true, "completion": true, "schemaStore": off, "kubernetesCRDStore": off});
                    let section = |item: &Value| if item["section"] == "yaml" { yaml.clone() } else { json!({}) };
                    let settings: Value =
                        request.params["items"].as_array().into_iter().flatten().map(section).collect();
                    self.send(Response::new_ok(request.id, settings).into());
                }
                other => match serde_json::to_value(other).unwrap() {
                    message if wanted(&message) => return message,
                    _ => {}
                },
            }
        }
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.count += 1;
        let id = self.count;
        self.send(Request::new(id.into(), method.into(), params).into());
        self.receive(|message| message["id"] == id)["result"].take()
    }

    /// Opens a new file whose first line names the schema, and gives its address.
    fn open(&mut self, text: &str) -> String {
        self.count += 1;
        let uri = format!("file://{}", self.sandbox.absolute(&format!("{}.yaml", self.count)));
        let text = format!("# {SERVER}: $schema=./schema.json\n{text}");
        let document = json!({"uri": uri, "languageId": "yaml", "version": 1, "text": text});
        self.send(Notification::new("textDocument/didOpen".into(), json!({"textDocument": document})).into());
        uri
    }

    /// Asserts that a word is offered at the end of the text.
    #[track_caller]
    fn offers(&mut self, text: &str, word: &str) {
        let position = json!({"line": text.lines().count(), "character": text.lines().last().unwrap().len()});
        let uri = self.open(text);
        let answer =
            self.request("textDocument/completion", json!({"textDocument": {"uri": uri}, "position": position}));
        let labels: Vec<&Value> = answer["items"].as_array().unwrap().iter().map(|item| &item["label"]).collect();
        assert!(labels.contains(&&json!(word)), "no {word} after\n{text}\nin {labels:?}");
    }

    fn diagnostics(&mut self, text: &str) -> Vec<Value> {
        let uri = self.open(text);
        let message = self.receive(|message| {
            message["method"] == "textDocument/publishDiagnostics" && message["params"]["uri"] == uri
        });
        message["params"]["diagnostics"].as_array().unwrap().clone()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

#[test]
fn yaml_language_server_completes_flags_and_finds_a_misspelt_field() {
    let Some(mut editor) = Editor::start() else { return };
    for flags in [
        format!("{V1}backend:\n  sglang_config:\n    decode:\n      "),
        format!("schema: 2\n{V1}roles:\n  decode:\n    args:\n      "),
        "base:\n  schema: 2\n  engine: sglang\noverride_a:\n  roles:\n    agg:\n      args:\n        ".to_owned(),
    ] {
        editor.offers(&format!("{flags}attention-b"), "attention-backend");
        editor.offers(&format!("{flags}attention-backend: "), "flashinfer");
    }
    editor.offers("schema: 2\nengine: {type: vllm}\nroles:\n  agg:\n    args:\n      max-", "max-num-seqs");
    editor.offers(
        "schema: 2\nengine: trtllm\nroles:\n  agg:\n    args:\n      kv_cache_config:\n        f",
        "free_gpu_memory_fraction",
    );
    editor.offers("resources:\n  gpu_type: ", "gb300");
    editor.offers("schema: 2\nbenchmark:\n  conc", "concurrencies");

    assert_eq!(editor.diagnostics(&format!("{V1}health_check:\n  max_attempts: 9\n")), [] as [Value; 0]);
    let found = editor.diagnostics(&format!("{V1}health_check:\n  max_attemps: 9\n"));
    assert_eq!(found.len(), 1, "{found:?}");
    assert_eq!(found[0]["range"]["start"]["line"], 5);
    assert!(found[0]["message"].as_str().unwrap().contains("max_attemps"), "{found:?}");
}
