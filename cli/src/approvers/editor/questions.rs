//! Our requests as the editor's own permission requests.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::message::{self, CANCEL_REQUEST, Outlet};
use crate::approvers::terminal::card::{self, Card};
use crate::base::id::new_id;
use crate::base::paths::Paths;
use crate::base::sync::lock;
use crate::base::text::spell_out;
use crate::protocol::approval::wire::{Call, Rejection};
use crate::protocol::approval::{
    Answer, Choice, Event, Outcome, Request, Resolution, client, feed,
};
use crate::session::Settings;

/// It starts the ids of our requests, which thus never meet the agent's.
const ID_PREFIX: &str = "hermes-shim:";
/// An editor's panel is narrow.
const CARD_WIDTH: u16 = 80;
const LONGEST_TITLE: usize = 200;

pub struct Questions {
    paths: Paths,
    session_dir: PathBuf,
    editor: Arc<Outlet>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The conversation in which the agent was last prompted or used a tool. `None` before the first
    /// prompt, when the editor has no place for a question.
    conversation: Option<Value>,
    /// What the two have agreed on. Version 2 asks without a tool call.
    version: u64,
    is_editor_gone: bool,
    /// By the id of our request.
    open: HashMap<String, Question>,
}

#[derive(Clone)]
struct Question {
    request: Request,
    conversation: Value,
    /// The id of the permission request, until the editor has replied to it.
    call_id: Option<String>,
}

impl Questions {
    pub fn new(settings: &Settings, editor: Arc<Outlet>) -> Self {
        Self {
            paths: settings.paths.clone(),
            session_dir: settings.dir.clone(),
            editor,
            state: Mutex::default(),
        }
    }

    /// The user has prompted the agent here. From the first time on, the editor is somebody there.
    pub fn turn_to(self: &Arc<Self>, conversation: &Value) {
        if lock(&self.state).conversation.replace(conversation.clone()).is_some() {
            return;
        }
        let questions = Arc::clone(self);
        if feed::follow_one(&self.session_dir, move |event| questions.hear(event)).is_err() {
            // Until the next prompt tries again, a refusal says that nobody is there.
            lock(&self.state).conversation = None;
        }
    }

    /// Learns from a message of the agent's.
    pub fn overhear(&self, message: &Value) {
        let params = &message["params"];
        let method = message["method"].as_str().unwrap_or_default();
        let uses_tool = matches!(method, "fs/write_text_file" | "terminal/create")
            || params["update"]["toolCallId"].is_string()
            || params["toolCall"].is_object();
        let mut state = lock(&self.state);
        if let Some(version) = message["result"]["protocolVersion"].as_u64() {
            state.version = version;
        }
        if uses_tool && params["sessionId"].is_string() && state.conversation.is_some() {
            state.conversation = Some(params["sessionId"].clone());
        }
    }

    /// Returns whether the editor's reply is to a request of ours, which the agent must not see.
    pub fn take_reply(self: &Arc<Self>, reply: &Value) -> bool {
        let ours = reply["id"].as_str().and_then(|id| id.strip_prefix(ID_PREFIX));
        let Some((approval_id, _)) = ours.and_then(|id| id.split_once(':')) else { return false };
        let mut state = lock(&self.state);
        let is_open = state.open.get_mut(approval_id).map(|it| it.call_id = None).is_some();
        drop(state);
        let outcome = &reply["result"]["outcome"];
        let chosen = outcome["optionId"].as_str().and_then(Choice::named);
        let choice = match outcome["outcome"].as_str() {
            // An editor may leave a withdrawn question on the screen. A choice there is a late answer.
            Some("selected") if chosen.is_some() => chosen,
            _ if !is_open => return true,
            Some("cancelled") => Some(Choice::Deny),
            _ => None,
        };
        let questions = Arc::clone(self);
        let approval_id = approval_id.to_owned();
        thread::spawn(move || match choice {
            Some(choice) => questions.answer(approval_id, choice),
            None => questions.leave(approval_id),
        });
        true
    }

    pub fn lose_editor(&self) {
        let mut state = lock(&self.state);
        state.is_editor_gone = true;
        let unanswered = state.open.iter().filter(|(_, question)| question.call_id.is_some());
        let ids: Vec<String> = unanswered.map(|(id, _)| id.clone()).collect();
        drop(state);
        for approval_id in ids {
            self.leave(approval_id);
        }
    }

    fn hear(&self, event: Event) {
        match event {
            Event::Required(request) => self.ask(*request, ""),
            Event::Resolved(resolution) => self.withdraw(&resolution),
            Event::Shared { approval_id, commands } => {
                let mut state = lock(&self.state);
                let Some(question) = state.open.get_mut(&approval_id) else { return };
                question.request.commands = commands;
                let question = question.clone();
                drop(state);
                let content = text_content(&description(&question.request));
                self.update(&question, "tool_call_update", json!({ "content": content }));
            }
        }
    }

    /// `complaint` says why an earlier answer did not count.
    fn ask(&self, request: Request, complaint: &str) {
        let mut state = lock(&self.state);
        if state.is_editor_gone {
            drop(state);
            return self.leave(request.approval_id);
        }
        let call_id = format!("{ID_PREFIX}{}:{}", request.approval_id, new_id());
        let question = Question {
            conversation: state.conversation.clone().unwrap_or_default(),
            call_id: Some(call_id.clone()),
            request,
        };
        state.open.insert(question.request.approval_id.clone(), question.clone());
        let version = state.version;
        drop(state);

        let request = &question.request;
        let description = format!("{complaint}{}", description(request));
        let options: Vec<Value> = request.offers().into_iter().map(option).collect();
        let mut params = json!({ "sessionId": question.conversation, "options": options });
        if version >= 2 {
            params["title"] = title(request).into();
            params["description"] = description.into();
        } else {
            let tool_call = json!({
                "toolCallId": tool_call_id(request),
                "title": title(request),
                "kind": "execute",
                "status": "pending",
                "content": text_content(&description),
            });
            self.update(&question, "tool_call", tool_call.clone());
            params["toolCall"] = tool_call;
        }
        let method = "session/request_permission";
        self.editor
            .send(&json!({ "jsonrpc": "2.0", "id": call_id, "method": method, "params": params }));
    }

    fn withdraw(&self, resolution: &Resolution) {
        let Some(question) = lock(&self.state).open.remove(&resolution.approval_id) else { return };
        if let Some(call_id) = &question.call_id {
            self.editor
                .send(&message::notification(CANCEL_REQUEST, json!({ "requestId": call_id })));
        }
        let status = if resolution.outcome == Outcome::Approved { "completed" } else { "failed" };
        let text = format!("{}\n\n{}", card::ending(resolution), description(&question.request));
        let ending = json!({ "status": status, "content": text_content(&text) });
        self.update(&question, "tool_call_update", ending);
    }

    /// Shows or changes the entry that stands for a question in its conversation.
    fn update(&self, question: &Question, kind: &str, mut fields: Value) {
        if lock(&self.state).version >= 2 {
            return;
        }
        fields["sessionUpdate"] = kind.into();
        fields["toolCallId"] = tool_call_id(&question.request).into();
        let params = json!({ "sessionId": question.conversation, "update": fields });
        self.editor.send(&message::notification("session/update", params));
    }

    fn answer(&self, approval_id: String, choice: Choice) {
        let answer = Answer { approval_id, choice, reason: None, by: "editor".into() };
        match client::answer_in(&self.paths, &self.session_dir, &answer) {
            Ok(_) | Err(Rejection::AlreadyAnswered(_) | Rejection::Unknown(_)) => {}
            Err(rejection) => {
                let question = lock(&self.state).open.get(&answer.approval_id).cloned();
                if let Some(Question { request, .. }) = question {
                    self.ask(request, &format!("Not answered: {rejection}\n\n"));
                }
            }
        }
    }

    /// No answer can come from the editor, so the request need not wait for one.
    fn leave(&self, approval_id: String) {
        // If this fails, the request times out.
        let _ = client::call(&self.session_dir, Call::Leave { approval_id });
    }
}

fn tool_call_id(request: &Request) -> String {
    format!("{ID_PREFIX}{}", request.approval_id)
}

fn title(request: &Request) -> String {
    let command = spell_out(&request.command);
    let start: String = command.chars().take(LONGEST_TITLE).collect();
    let cut = if start.len() < command.len() { " …" } else { "" };
    format!("hermes-shim: allow {start}{cut}?")
}

/// The terminal's card, in a Markdown block that nothing in it can close.
fn description(request: &Request) -> String {
    let card = Card::new(CARD_WIDTH, false).request(request).join("\n");
    let longest_run = card.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or_default().max(2) + 1);
    format!("{fence}\n{card}\n{fence}")
}

fn text_content(text: &str) -> Value {
    json!([{ "type": "content", "content": { "type": "text", "text": text } }])
}

fn option(choice: Choice) -> Value {
    let (name, kind) = match choice {
        Choice::Once => ("Allow once", "allow_once"),
        Choice::Session => ("Allow for this session", "allow_always"),
        Choice::Always => ("Always allow", "allow_always"),
        Choice::Relax => ("Allow all that can be undone", "allow_always"),
        Choice::Deny => ("Deny", "reject_once"),
    };
    json!({ "optionId": choice.name(), "name": name, "kind": kind })
}
