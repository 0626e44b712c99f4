//! An editor, with `tests/fixtures/acp_agent.py` as its agent.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::{Value, json};

use crate::harness::{Bench, PATIENCE, wait_for};

pub const CONVERSATION: &str = "conversation";
const AGENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/acp_agent.py");

pub struct Editor {
    child: Child,
    input: Option<ChildStdin>,
    lines: Receiver<Vec<u8>>,
    /// The parameters of `initialize`, as the agent got them.
    pub greeting: Value,
}

impl Editor {
    pub fn start(bench: &Bench, flags: &[&str]) -> Self {
        Self::with_version(bench, flags, 1)
    }

    pub fn with_version(bench: &Bench, flags: &[&str], version: u64) -> Self {
        let mut exec = bench.shim(&["exec", "--timeout", "300"]);
        exec.args(flags).args(["--", "python3", "agent.py", "--acp"]);
        std::fs::copy(AGENT, bench.path("agent.py")).unwrap();
        let mut child = exec.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            for line in output.split(b'\n') {
                if sender.send(line.unwrap()).is_err() {
                    break;
                }
            }
        });
        let mut editor = Self { input: child.stdin.take(), child, lines, greeting: Value::Null };
        let offered =
            json!({ "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": true });
        let params = json!({ "protocolVersion": version, "clientCapabilities": offered });
        editor
            .send(&json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params }));
        editor.greeting = editor.next()["result"]["_meta"].take();
        editor
    }

    pub fn send_line(&mut self, line: &[u8]) {
        self.input.as_ref().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    pub fn send(&mut self, message: &Value) {
        self.send_line(message.to_string().as_bytes());
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.send(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }

    pub fn prompt(&mut self, actions: &[Value]) {
        let text = json!([{ "type": "text", "text": json!(actions).to_string() }]);
        let params = json!({ "sessionId": CONVERSATION, "prompt": text });
        self.send(
            &json!({ "jsonrpc": "2.0", "id": 1, "method": "session/prompt", "params": params }),
        );
    }

    #[track_caller]
    pub fn next_line(&self) -> Vec<u8> {
        self.lines.recv_timeout(PATIENCE).expect("a line for the editor")
    }

    /// The next message that is no update of the conversation.
    #[track_caller]
    pub fn next(&self) -> Value {
        loop {
            let message: Value = serde_json::from_slice(&self.next_line()).unwrap();
            if message["method"] != "session/update" {
                return message;
            }
        }
    }

    #[track_caller]
    pub fn expect(&self, method: &str) -> Value {
        let message = self.next();
        assert_eq!(message["method"], method, "{message}");
        message
    }

    /// Waits for the end of the agent's turn, and returns its `results` and `others`.
    #[track_caller]
    pub fn turn(&self) -> Value {
        let mut message = self.next();
        assert_eq!(message["result"]["stopReason"], "end_turn", "{message}");
        message["result"]["_meta"].take()
    }

    #[track_caller]
    pub fn question(&self) -> Value {
        self.expect("session/request_permission")
    }

    pub fn choose(&mut self, question: &Value, option: &str) {
        self.reply(question, json!({ "outcome": { "outcome": "selected", "optionId": option } }));
    }

    /// Does the write that the agent asks for next.
    #[track_caller]
    pub fn write_file(&mut self) {
        let request = self.expect("fs/write_text_file");
        let path = std::path::Path::new(request["params"]["path"].as_str().unwrap());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, request["params"]["content"].as_str().unwrap()).unwrap();
        self.reply(&request, json!({}));
    }

    /// Closes the agent's input, and returns its exit status.
    pub fn close(mut self) -> i32 {
        self.input = None;
        wait_for("the agent to end", || self.child.try_wait().unwrap()).code().unwrap()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn write(bench: &Bench, name: &str, content: &str) -> Value {
    json!({ "method": "fs/write_text_file", "params": { "path": bench.path(name), "content": content } })
}

pub fn run(command: &str) -> Value {
    json!({ "run": command })
}
