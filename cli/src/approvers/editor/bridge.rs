//! The two loops that relay lines, and pick out those that concern the guard.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use serde_json::Value;

use super::command;
use super::files::Files;
use super::message::{self, CANCEL_REQUEST, CANCELLED, INTERNAL_ERROR, Outlet};
use super::questions::Questions;
use crate::base::sync::lock;
use crate::session::Settings;

const OUTSIDE_SANDBOX: &str = "hermes-shim: refused, as the editor is outside this session's \
                               sandbox. Use your own tools for files and commands.";

pub struct Bridge {
    settings: Settings,
    editor: Arc<Outlet>,
    agent: Outlet,
    files: Files,
    questions: Arc<Questions>,
    /// The agent's requests that are not done with, by their ids as JSON.
    requests: Mutex<HashMap<String, Stage>>,
}

enum Stage {
    /// The editor has not seen it yet.
    Held,
    CancelledWhileHeld,
    /// The editor is writing a file, and a thread waits for its reply.
    Writing(Sender<Vec<u8>>),
    /// The editor will reply with text for the model, in this field. It may be a file's.
    Reading(&'static str, Option<PathBuf>),
}

impl Bridge {
    pub fn new(settings: Settings, editor: Outlet, agent: Outlet) -> Self {
        let editor = Arc::new(editor);
        Self {
            files: Files::new(settings.socket()),
            questions: Arc::new(Questions::new(&settings, Arc::clone(&editor))),
            settings,
            editor,
            agent,
            requests: Mutex::default(),
        }
    }

    /// Runs until the editor closes its output.
    pub fn relay_editor(&self, input: impl Read) {
        for line in lines(input) {
            let mut message = message::parse(&line);
            match message["method"].as_str() {
                Some("initialize") if self.settings.is_sandboxed => {
                    hide_editors_tools(&mut message);
                    self.agent.send(&message);
                }
                Some("session/prompt") => {
                    self.questions.turn_to(&message["params"]["sessionId"]);
                    self.agent.pass(&line);
                }
                Some(_) => self.agent.pass(&line),
                None if self.questions.take_reply(&message) => {}
                None => self.pass_reply(message, &line),
            }
        }
        self.agent.close();
        self.questions.lose_editor();
    }

    fn pass_reply(&self, mut reply: Value, line: &[u8]) {
        let stage = lock(&self.requests).remove(&reply["id"].to_string());
        match stage {
            Some(Stage::Writing(waiter)) if waiter.send(line.to_vec()).is_ok() => return,
            Some(Stage::Reading(field, path)) => {
                let text = reply["result"][field].as_str().unwrap_or_default();
                match self.files.mask(text, path.as_deref()) {
                    Ok(masked) if masked == text => {}
                    Ok(masked) => {
                        reply["result"][field] = masked.into();
                        return self.agent.send(&reply);
                    }
                    Err(why) => return self.refuse(&reply, &why),
                }
            }
            _ => {}
        }
        self.agent.pass(line);
    }

    /// Runs until the agent closes its output, or the editor its input.
    pub fn relay_agent(self: &Arc<Self>, output: &UnixStream) {
        let mut latest_by_path: HashMap<String, JoinHandle<()>> = HashMap::new();
        for line in lines(output) {
            let message = message::parse(&line);
            self.questions.overhear(&message);
            let params = &message["params"];
            match message["method"].as_str().unwrap_or_default() {
                "fs/read_text_file" | "fs/write_text_file" | "terminal/create"
                    if self.settings.is_sandboxed =>
                {
                    self.beside(move |bridge| bridge.refuse(&message, OUTSIDE_SANDBOX));
                }
                "fs/read_text_file" | "fs/write_text_file" => {
                    // A write may wait for a person. Only later requests for its file wait with it.
                    let path = params["path"].to_string();
                    latest_by_path.retain(|_, thread| !thread.is_finished());
                    let earlier = latest_by_path.remove(&path);
                    self.note(&message, Stage::Held);
                    let thread = self.beside(move |bridge| {
                        // If that thread panicked, its request is over all the same.
                        let _ = earlier.map(JoinHandle::join);
                        if message["method"] == "fs/read_text_file" {
                            bridge.pass_read(&message, &line);
                        } else {
                            bridge.pass_write(message, &line);
                        }
                    });
                    latest_by_path.insert(path, thread);
                }
                "terminal/create" => self.editor.send(&command::guarded(message, &self.settings)),
                "terminal/output" => {
                    self.note(&message, Stage::Reading("output", None));
                    self.editor.pass(&line);
                }
                CANCEL_REQUEST if self.cancel_held(&params["requestId"]) => {
                    let reply =
                        message::error(&params["requestId"], CANCELLED, "Request cancelled");
                    self.beside(move |bridge| bridge.agent.send(&reply));
                }
                _ => self.editor.pass(&line),
            }
            if self.editor.is_closed() {
                break;
            }
        }
        self.editor.close();
        // So that the agent's next write fails, as it would without us. It may have gone already.
        let _ = output.shutdown(Shutdown::Read);
    }

    fn pass_read(&self, request: &Value, line: &[u8]) {
        let path = request["params"]["path"].as_str().map(PathBuf::from);
        if self.release(request, Stage::Reading("content", path)) {
            self.editor.pass(line);
        }
    }

    /// Returns when the agent has its reply.
    fn pass_write(&self, mut request: Value, line: &[u8]) {
        let path = PathBuf::from(request["params"]["path"].as_str().unwrap_or_default());
        let content = request["params"]["content"].as_str().unwrap_or_default();
        let (write, restored) = match self.files.begin_write(&path, content) {
            Ok(begun) => begun,
            Err(why) => {
                let stage = lock(&self.requests).remove(&request["id"].to_string());
                if !matches!(stage, Some(Stage::CancelledWhileHeld)) {
                    self.refuse(&request, &why);
                }
                return;
            }
        };
        let (waiter, replies) = mpsc::channel();
        if !self.release(&request, Stage::Writing(waiter)) {
            return self.files.end_write(write, false);
        }
        if restored == content {
            self.editor.pass(line);
        } else {
            request["params"]["content"] = restored.into();
            self.editor.send(&request);
        }
        // An editor that says no more may still write, so the write is left open.
        let Ok(reply) = replies.recv() else { return };
        let has_written = message::parse(&reply)["error"].is_null();
        self.files.end_write(write, has_written);
        self.agent.pass(&reply);
    }

    fn note(&self, request: &Value, stage: Stage) {
        lock(&self.requests).insert(request["id"].to_string(), stage);
    }

    /// Returns whether the request was still ours to cancel.
    fn cancel_held(&self, id: &Value) -> bool {
        let mut requests = lock(&self.requests);
        let held = requests.get_mut(&id.to_string()).filter(|stage| matches!(stage, Stage::Held));
        held.map(|stage| *stage = Stage::CancelledWhileHeld).is_some()
    }

    /// Returns whether a request that was held may go to the editor. If not, it has been answered.
    fn release(&self, request: &Value, next: Stage) -> bool {
        let id = request["id"].to_string();
        let before = lock(&self.requests).insert(id.clone(), next);
        if !matches!(before, Some(Stage::CancelledWhileHeld)) {
            return true;
        }
        lock(&self.requests).remove(&id);
        false
    }

    fn refuse(&self, request: &Value, why: &str) {
        self.agent.send(&message::error(&request["id"], INTERNAL_ERROR, why));
    }

    /// The agent's output must be read while we wait, or while we write to its input.
    fn beside(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> JoinHandle<()> {
        let bridge = Arc::clone(self);
        thread::spawn(move || work(&bridge))
    }
}

/// Each line with its end, as bytes. An error ends them, as the stream's end would.
fn lines(input: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut reader = BufReader::new(input);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        reader.read_until(b'\n', &mut line).is_ok_and(|length| length > 0).then_some(line)
    })
}

/// What the editor did for a sandboxed agent would be done outside the sandbox. An agent that is
/// offered no such help uses its own tools.
fn hide_editors_tools(initialize: &mut Value) {
    if let Some(Value::Object(offered)) = initialize.pointer_mut("/params/clientCapabilities") {
        offered.remove("fs");
        offered.remove("terminal");
    }
}
