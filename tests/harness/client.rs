//! An LSP client that drives the real server and records its requests and notifications.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::LazyLock;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use regex::Regex;
use serde_json::{Value, json};
use url::Url;

use crate::wait::Watchdog;
use crate::{Project, decode_utf8, find_hotlens_binary, get_timeout, wait_until};

/// Matches an estimated frequency, which changes whenever the model is retrained.
static ESTIMATE_PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\S ~[\d.]+×").unwrap());

pub struct Client {
    root: PathBuf,
    log_path: PathBuf,
    server: Child,
    input: Option<ChildStdin>,
    messages: Receiver<Value>,
    last_id: u64,
    /// The server's requests and notifications, in order.
    pub received: Vec<Value>,
    pub capabilities: Value,
    /// The title of the action that answers `window/showMessageRequest`.
    pub prompt_response: Option<&'static str>,
    /// A request of the server that gets the error `MethodNotFound`.
    pub unsupported_method: Option<&'static str>,
}

impl Client {
    /// Returns the `initialize` parameters of a full-featured editor that trusts the project.
    pub fn create_initialize_parameters(project: &Project) -> Value {
        let root_uri = Url::from_file_path(&project.root).unwrap();
        let code_action_literals = json!({"codeActionKind": {"valueSet": ["quickfix"]}});
        json!({
            "workspaceFolders": [{"uri": root_uri.as_str(), "name": "project"}],
            "initializationOptions": {"trusted": true},
            "capabilities": {
                "workspace": {"inlayHint": {"refreshSupport": true}},
                "textDocument": {
                    "hover": {"contentFormat": ["markdown", "plaintext"]},
                    "codeAction": {"codeActionLiteralSupport": code_action_literals},
                },
                "window": {"workDoneProgress": true},
                "experimental": {"hotlensStatus": true},
            },
        })
    }

    pub fn start(project: &Project) -> Client {
        Client::start_with_parameters(project, Client::create_initialize_parameters(project))
    }

    pub fn start_with_parameters(project: &Project, parameters: Value) -> Client {
        Client::start_with_command(
            project,
            project.create_isolated_command(find_hotlens_binary()),
            parameters,
        )
    }

    /// Starts and initializes the server. `command` must run Hotlens with the arguments that are
    /// appended to it.
    pub fn start_with_command(project: &Project, command: Command, parameters: Value) -> Client {
        let mut client = Client::spawn(project, command);
        client.initialize(parameters);
        client
    }

    /// Starts the server without sending `initialize`.
    pub fn spawn(project: &Project, mut command: Command) -> Client {
        let (log_file, log_path) =
            tempfile::NamedTempFile::new_in(&project.home).unwrap().keep().unwrap();

        let mut server = command
            .arg("lsp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log_file)
            .spawn()
            .unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            std::iter::from_fn(|| read_message(&mut output))
                .try_for_each(|message| sender.send(message))
        });
        let input = server.stdin.take();
        Client {
            root: project.root.clone(),
            log_path,
            server,
            input,
            messages,
            last_id: 0,
            received: Vec::new(),
            capabilities: Value::Null,
            prompt_response: None,
            unsupported_method: None,
        }
    }

    pub fn initialize(&mut self, parameters: Value) {
        self.capabilities = self.request_result("initialize", parameters)["capabilities"].take();
        self.send_notification("initialized", json!({}));
    }

    pub fn get_process_id(&self) -> u32 {
        self.server.id()
    }

    pub fn read_log(&self) -> String {
        decode_utf8(&std::fs::read(&self.log_path).unwrap())
    }

    fn send_message(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        message.as_object_mut().unwrap().retain(|key, value| key != "params" || !value.is_null());
        self.send_body(message.to_string().as_bytes());
    }

    /// Sends `body` with a correct header, whether or not it is valid JSON.
    pub fn send_body(&mut self, body: &[u8]) {
        let header = format!("Content-Length: {}\r\n\r\n", body.len());
        self.send_bytes(&[header.as_bytes(), body].concat());
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) {
        self.input.as_mut().unwrap().write_all(bytes).unwrap();
    }

    pub fn send_notification(&mut self, method: &str, parameters: Value) {
        self.send_message(json!({"method": method, "params": parameters}));
    }

    /// Sends a request, and returns its id.
    pub fn send_request(&mut self, method: &str, parameters: Value) -> u64 {
        self.last_id += 1;
        self.send_message(json!({"id": self.last_id, "method": method, "params": parameters}));
        self.last_id
    }

    /// Returns the next message that satisfies `predicate`. Responds to the server's requests while
    /// waiting.
    #[track_caller]
    pub fn wait_for_message(&mut self, predicate: impl Fn(&Value) -> bool) -> Value {
        let mut watchdog = Watchdog::start();
        loop {
            let interval = watchdog.get_poll_interval();
            let message = match self.messages.recv_timeout(interval) {
                Ok(message) => message,
                Err(RecvTimeoutError::Disconnected) => {
                    panic!("the server closed its output\n{}", self.read_log())
                }
                Err(RecvTimeoutError::Timeout) => {
                    if let Err(cause) = watchdog.check_expiry(interval) {
                        panic!("{cause}: no matching message\n{}", self.read_log());
                    }
                    continue;
                }
            };
            if message["method"].is_string() {
                if !message["id"].is_null() {
                    self.send_response(&message);
                }
                self.received.push(message.clone());
            }
            if predicate(&message) {
                return message;
            }
        }
    }

    fn send_response(&mut self, request: &Value) {
        let method = request["method"].as_str().unwrap();
        if self.unsupported_method == Some(method) {
            let error = json!({"code": -32601, "message": "Method not found"});
            return self.send_message(json!({"id": request["id"], "error": error}));
        }
        let result = match method {
            "window/showMessageRequest" => {
                json!(self.prompt_response.map(|title| json!({"title": title})))
            }
            "workspace/applyEdit" => json!({"applied": true}),
            _ => Value::Null,
        };
        self.send_message(json!({"id": request["id"], "result": result}));
    }

    pub fn wait_for_response(&mut self, id: u64) -> Value {
        self.wait_for_message(|message| message["id"] == id && message["method"].is_null())
    }

    /// Sends a request and returns its result. Panics on an error response.
    pub fn request_result(&mut self, method: &str, parameters: Value) -> Value {
        let id = self.send_request(method, parameters);
        let mut response = self.wait_for_response(id);
        assert!(response["error"].is_null(), "{method}: {response}");
        response["result"].take()
    }

    /// Returns the parameters of every message with `method` that was received so far.
    pub fn get_received_parameters(&self, method: &str) -> Vec<&Value> {
        self.received
            .iter()
            .filter(|message| message["method"] == method)
            .map(|message| &message["params"])
            .collect()
    }

    pub fn get_status(&mut self) -> Value {
        self.request_result("hotlens/status", Value::Null)
    }

    /// Waits until there is at least one unit and no pending job. Returns the status.
    #[track_caller]
    pub fn wait_until_idle(&mut self) -> Value {
        wait_until(|| match self.get_status() {
            status if status["units"] != 0 && status["jobsLeft"] == 0 => Ok(status),
            status => Err(format!("expected a unit and no pending job, got {status}")),
        })
    }

    pub fn get_document_id(&self, file: impl AsRef<Path>) -> Value {
        json!({"uri": Url::from_file_path(self.root.join(file)).unwrap().as_str()})
    }

    pub fn open_document(&mut self, file: &str) {
        self.open_document_with_text(
            file,
            &decode_utf8(&std::fs::read(self.root.join(file)).unwrap()),
        );
    }

    pub fn open_document_with_text(&mut self, file: &str, content: &str) {
        let document = json!({
            "uri": self.get_document_id(file)["uri"],
            "languageId": "c",
            "version": 1,
            "text": content,
        });
        self.send_notification("textDocument/didOpen", json!({"textDocument": document}));
    }

    pub fn close_document(&mut self, file: &str) {
        self.send_notification(
            "textDocument/didClose",
            json!({"textDocument": self.get_document_id(file)}),
        );
    }

    pub fn create_hint_parameters(&self, file: &str, lines: std::ops::Range<u64>) -> Value {
        let [start, end] =
            [lines.start, lines.end].map(|line| json!({"line": line, "character": 0}));
        json!({"textDocument": self.get_document_id(file), "range": {"start": start, "end": end}})
    }

    pub fn get_hints_in_range(&mut self, file: &str, lines: std::ops::Range<u64>) -> Vec<Value> {
        serde_json::from_value(
            self.request_result("textDocument/inlayHint", self.create_hint_parameters(file, lines)),
        )
        .unwrap()
    }

    pub fn get_hints(&mut self, file: &str) -> Vec<Value> {
        self.get_hints_in_range(file, 0..1_000_000)
    }

    /// Returns the hint labels on the 1-based `line`, joined by spaces.
    pub fn get_labels(&mut self, file: &str, line: u64) -> String {
        let hints = self.get_hints_in_range(file, line - 1..line);
        let labels = hints.iter().map(|hint| &hint["label"]);
        let labels = labels.map(|label| label.as_str().or(label[0]["value"].as_str()).unwrap());
        ESTIMATE_PATTERN.replace(&labels.collect::<Vec<_>>().join(" "), "~×").into()
    }

    #[track_caller]
    pub fn wait_for_labels(&mut self, file: &str, line: u64, expected: &str) {
        wait_until(|| match self.get_labels(file, line) {
            labels if labels == expected => Ok(()),
            labels => Err(format!(
                "{file}:{line}: expected {expected:?}, got {labels:?}\n{}",
                self.read_log()
            )),
        });
    }

    /// Returns `TextDocumentPositionParams`. `line` is 1-based and `character` is 0-based.
    pub fn create_position_parameters(&self, file: &str, line: u64, character: usize) -> Value {
        let position = json!({"line": line - 1, "character": character});
        json!({"textDocument": self.get_document_id(file), "position": position})
    }

    pub fn get_hover(&mut self, file: &str, line: u64, character: usize) -> Value {
        self.request_result(
            "textDocument/hover",
            self.create_position_parameters(file, line, character),
        )
    }

    /// Replaces the half-open range `lines` of 1-based line numbers with `text`.
    pub fn replace_lines(&mut self, file: &str, lines: std::ops::Range<u64>, text: &str) {
        let [start, end] =
            [lines.start, lines.end].map(|line| json!({"line": line - 1, "character": 0}));
        let document = json!({"uri": self.get_document_id(file)["uri"], "version": 2});
        let changes = json!([{"range": {"start": start, "end": end}, "text": text}]);
        self.send_notification(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": changes}),
        );
    }

    /// Waits for the server to exit. Returns its exit code, or `None` if a signal terminated it.
    pub fn wait_for_exit_code(&mut self) -> Option<i32> {
        wait_until(|| self.server.try_wait().unwrap().ok_or("the server is still running".into()))
            .code()
    }

    /// Waits until every process that has the server's standard output has exited.
    pub fn wait_for_end_of_output(&mut self) {
        loop {
            if let Err(error) = self.messages.recv_timeout(get_timeout()) {
                return assert!(
                    error.is_disconnected(),
                    "the server is still running\n{}",
                    self.read_log()
                );
            }
        }
    }

    pub fn close_stdin(&mut self) {
        self.input = None;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.close_stdin();
        self.server.wait().unwrap();
    }
}

fn read_message(output: &mut BufReader<impl Read>) -> Option<Value> {
    let mut headers = output.lines().map_while(Result::ok).take_while(|header| !header.is_empty());
    let first_header = headers.next()?;
    let length = first_header.strip_prefix("Content-Length: ");
    let length = length.unwrap_or_else(|| panic!("expected a header, got {first_header:?}"));
    let mut body = vec![0; length.parse().unwrap()];
    headers.for_each(drop);
    output.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}
