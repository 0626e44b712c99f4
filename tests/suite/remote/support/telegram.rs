//! A stand-in for Telegram's Bot API, which enforces its documented limits.

use std::collections::VecDeque;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::{Mock, Serve, text};
use crate::harness::{Bench, wait_for};

pub const TOKEN: &str = "123456:not-a-real-token";

pub struct BotApi {
    pub mock: Mock,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Numbers updates and messages, and is the clock.
    counter: u64,
    updates: Vec<Value>,
    /// What the bot sent, as last edited.
    messages: Vec<Value>,
    /// How many of them a test has taken with `next`, by user.
    taken: std::collections::HashMap<u64, usize>,
    acknowledged: VecDeque<String>,
    faults: Vec<(&'static str, u16, Value)>,
}

impl BotApi {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = Arc::clone(&state);
        let mock = Mock::start(move |call| {
            let (status, body) = match call.path.strip_prefix(&format!("/bot{TOKEN}/")) {
                Some(method) => shared.lock().unwrap().respond(method, &call.body),
                None => (401, json!({ "ok": false, "description": call.path })),
            };
            (status, body.to_string())
        });
        Self { mock, state }
    }

    pub fn command(&self, bench: &Bench) -> Command {
        let mut command = Serve::command(bench, "127.0.0.1:0");
        command.env("HERMES_SHIM_TELEGRAM_TOKEN", TOKEN);
        command.env("HERMES_SHIM_TELEGRAM_API_URL", &self.mock.url);
        command
    }

    pub fn serve(&self, bench: &Bench, allowed_users: &str) -> Serve {
        Serve::from(self.command(bench).env("TELEGRAM_ALLOWED_USERS", allowed_users))
    }

    /// Makes one later call of `method` fail.
    pub fn fail(&self, method: &'static str, status: u16, body: Value) {
        self.state().faults.push((method, status, body));
    }

    pub fn write(&self, user: u64, text: &str) {
        self.write_with(user, json!({ "text": text }));
    }

    /// A direct message, with `fields` in place of the usual ones.
    pub fn write_with(&self, user: u64, fields: Value) {
        let mut state = self.state();
        let number = state.tick();
        let mut message = json!({
            "message_id": number, "date": number, "chat": { "id": user, "type": "private" },
            "from": { "id": user, "is_bot": false, "first_name": format!("User\x1b[2J{user}") },
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        state.updates.push(json!({ "update_id": number, "message": message }));
    }

    /// Writes, and returns the text of the user's next message from the bot.
    pub fn ask(&self, user: u64, words: &str) -> String {
        self.write(user, words);
        text(&self.next(user)["text"]).to_owned()
    }

    /// Presses a button of `message`, and returns the note that the user is shown.
    pub fn press(&self, user: u64, message: &Value, label: &str) -> String {
        let rows = message["reply_markup"]["inline_keyboard"].as_array().unwrap();
        let mut keys = rows.iter().flat_map(|row| row.as_array().unwrap());
        let data = &keys.find(|key| key["text"] == label).unwrap()["callback_data"];
        assert!(text(data).len() <= 64);
        let press = json!({ "id": "press", "from": { "id": user }, "data": data });
        let mut state = self.state();
        let number = state.tick();
        state.updates.push(json!({ "update_id": number, "callback_query": press }));
        drop(state);
        wait_for("the press to be acknowledged", || self.state().acknowledged.pop_front())
    }

    pub fn messages(&self, user: u64) -> Vec<Value> {
        self.state().messages.iter().filter(|it| it["chat_id"] == user).cloned().collect()
    }

    #[track_caller]
    pub fn next(&self, user: u64) -> Value {
        let index = *self.state().taken.entry(user).and_modify(|count| *count += 1).or_default();
        wait_for("a message from the bot", || self.messages(user).get(index).cloned())
    }

    /// Waits until `message` has been edited to hold `part`.
    #[track_caller]
    pub fn edited(&self, message: &Value, part: &str) -> Value {
        let is_it = |it: &&Value| {
            it["message_id"] == message["message_id"] && text(&it["text"]).contains(part)
        };
        wait_for(part, || self.state().messages.iter().find(is_it).cloned())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn tick(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    fn respond(&mut self, method: &str, body: &Value) -> (u16, Value) {
        if let Some(index) = self.faults.iter().position(|fault| fault.0 == method) {
            let (_, status, body) = self.faults.remove(index);
            return (status, body);
        }
        let length = body["text"].as_str().unwrap_or_default().encode_utf16().count();
        let result = match method {
            "getUpdates" => {
                self.updates.retain(|it| it["update_id"].as_u64() >= body["offset"].as_u64());
                json!(self.updates)
            }
            "getMe" => json!({ "username": "shim_bot" }),
            "sendMessage" if (1..=4096).contains(&length) => {
                let number = self.tick();
                let mut message = body.clone();
                message["message_id"] = number.into();
                self.messages.push(message);
                json!({ "message_id": number, "date": number })
            }
            "editMessageText" if (1..=4096).contains(&length) => {
                let is_it = |it: &&mut Value| it["message_id"] == body["message_id"];
                *self.messages.iter_mut().find(is_it).unwrap() = body.clone();
                json!(true)
            }
            "answerCallbackQuery" if length <= 200 => {
                self.acknowledged.push_back(text(&body["text"]).to_owned());
                json!(true)
            }
            _ => return (400, json!({ "ok": false, "description": "Bad Request" })),
        };
        (200, json!({ "ok": true, "result": result }))
    }
}
