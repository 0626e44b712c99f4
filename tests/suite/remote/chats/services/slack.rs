use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::sockets::{self, Peer, Signal};
use super::{Chats, Post, Service, items, length, now, reply, string};
use crate::harness::wait_for;
use crate::remote::support::{Call, Mock, Serve};

const BOT_TOKEN: &str = "xoxb-not-a-real-token";
const APP_TOKEN: &str = "xapp-not-a-real-token";

pub struct Slack {
    pub api: Mock,
    chats: Chats,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    counter: u64,
    socket_url: String,
    /// Each opens one connection.
    tickets: BTreeSet<String>,
    pub connections: Vec<Peer>,
    pub unacknowledged: BTreeSet<String>,
    last: Value,
    pub revoked: bool,
}

impl Slack {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn await_connections(&self, count: usize) {
        wait_for("a connection", || (self.state().connections.len() >= count).then_some(()));
    }

    pub fn disconnect(&self, reason: &str) {
        self.state().push(Signal::Json(json!({ "type": "disconnect", "reason": reason })));
    }

    pub fn cut(&self) {
        self.state().push(Signal::Cut);
    }

    /// A direct message, with `fields` in place of the usual ones.
    pub fn event(&self, user: &str, fields: Value) {
        let mut state = self.state();
        let mut event = json!({
            "type": "message", "channel_type": "im", "channel": format!("D{user}"), "user": user,
            "ts": state.ts(),
        });
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        state.deliver(json!({ "type": "events_api", "payload": { "event": event } }));
    }
}

impl Service for Slack {
    const NAME: &str = "slack";
    const OWNER: &str = "U01OWNER";
    const OTHER: &str = "U02OTHER";
    const TOKEN: &str = "HERMES_SHIM_SLACK_BOT_TOKEN";

    fn start() -> Self {
        let chats = Chats::default();
        let state = Arc::<Mutex<State>>::default();
        let for_socket = state.clone();
        let for_api = state.clone();
        let record = chats.clone();
        let url = sockets::listen(None, move |signal, peer| {
            for_socket.lock().unwrap().hear(signal, peer)
        });
        state.lock().unwrap().socket_url = url;
        let api = chats.api(move |call| {
            let result = for_api.lock().unwrap().respond(call, &record);
            (200, result.unwrap_or_else(|error| json!({ "ok": false, "error": error })))
        });
        Self { api, chats, state }
    }

    fn chats(&self) -> &Chats {
        &self.chats
    }

    fn settings(&self) -> Vec<(&'static str, &'static str, String)> {
        vec![
            (Self::TOKEN, "bot_token", BOT_TOKEN.into()),
            ("HERMES_SHIM_SLACK_APP_TOKEN", "app_token", APP_TOKEN.into()),
            ("HERMES_SHIM_SLACK_API_URL", "base_url", format!("{}/api/", self.api.url)),
        ]
    }

    fn await_connection(&self, _: &Serve) {
        self.await_connections(1);
    }

    fn send(&self, user: &str, text: &str, reply_to: Option<&Post>) {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        self.event(user, json!({ "text": text, "thread_ts": reply_to.map(|post| &post.id) }));
    }

    fn send_in_group(&self, user: &str, text: &str) {
        self.event(user, json!({ "text": text, "channel": "G1", "channel_type": "mpim" }));
    }

    fn press_data(&self, user: &str, data: &str) {
        let mut state = self.state();
        let action = json!({ "type": "button", "value": data, "action_ts": state.ts() });
        let payload =
            json!({ "type": "block_actions", "user": { "id": user }, "actions": [action] });
        state.deliver(json!({ "type": "interactive", "payload": payload }));
    }

    fn repeat(&self) {
        let last = self.state().last.clone();
        self.state().deliver(last);
    }

    fn limit_rate(&self, seconds: u64) {
        let body = json!({ "ok": false, "error": "ratelimited" });
        let limited = reply((429, body), &format!("Retry-After: {seconds}\r\n"));
        self.chats.lock().faults.push(("chat.postMessage", limited));
    }
}

impl State {
    fn ts(&mut self) -> String {
        self.counter += 1;
        format!("{}.{:06}", now(), self.counter)
    }

    fn push(&self, signal: Signal) {
        self.connections.last().unwrap().send(signal).unwrap();
    }

    /// A repeat comes in a new envelope.
    fn deliver(&mut self, mut envelope: Value) {
        let id = self.ts();
        envelope["envelope_id"] = id.clone().into();
        self.unacknowledged.insert(id);
        self.last = envelope.clone();
        self.push(Signal::Json(envelope));
    }

    fn hear(&mut self, signal: Signal, peer: &Peer) {
        match signal {
            Signal::Open(path) if self.tickets.remove(&path) => {
                peer.send(Signal::Json(json!({ "type": "hello", "num_connections": 1 }))).unwrap();
                self.connections.push(peer.clone());
            }
            Signal::Open(_) => peer.send(Signal::Cut).unwrap(),
            Signal::Json(ack) => _ = self.unacknowledged.remove(&string(&ack["envelope_id"])),
            Signal::Close(_) | Signal::Cut => {}
        }
    }

    fn respond(&mut self, call: &Call, chats: &Chats) -> Result<Value, &'static str> {
        let method = call.route().strip_prefix("POST /api/").ok_or("unknown_method")?;
        let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
        if self.revoked || call.header("authorization") != format!("Bearer {token}") {
            return Err(if self.revoked { "token_revoked" } else { "invalid_auth" });
        }
        let body = &call.body;
        let ts = self.ts();
        let channel = string(&body["channel"]);
        let post = match method {
            "auth.test" => return Ok(json!({ "ok": true, "user": "shim_bot", "team": "Acme" })),
            "apps.connections.open" => {
                let ticket = format!("/link/?ticket={ts}");
                self.tickets.insert(ticket.clone());
                return Ok(json!({ "ok": true, "url": self.socket_url.clone() + &ticket }));
            }
            "chat.postMessage" if [Slack::OWNER, Slack::OTHER].contains(&&*channel) => {
                Post { id: ts, user: channel, ..read(body)? }
            }
            // Unlike a new message, an update needs the conversation's own id.
            "chat.update" if channel.starts_with('D') => {
                let id = string(&body["ts"]);
                Post { updates: Some(id.clone()), id, user: channel[1..].into(), ..read(body)? }
            }
            _ => return Err("channel_not_found"),
        };
        let sent = json!({ "ok": true, "channel": format!("D{}", post.user), "ts": post.id });
        chats.lock().posts.push(post);
        Ok(sent)
    }
}

fn read(body: &Value) -> Result<Post, &'static str> {
    let mut post = Post { body: body.clone(), ..Post::default() };
    let mut action_ids = BTreeSet::new();
    for element in items(&body["blocks"]).flat_map(|block| items(&block["elements"])) {
        let is_valid = if element["type"] == "button" {
            let label = string(&element["text"]["text"]);
            let value = string(&element["value"]);
            let fits = length(&label) <= 75 && length(&value) <= 2000;
            post.buttons.push((label, value));
            fits && action_ids.insert(string(&element["action_id"]))
        } else {
            let runs: Vec<String> =
                items(&element["elements"]).map(|it| string(&it["text"])).collect();
            if element["type"] == "rich_text_preformatted" {
                post.block = runs.concat();
            }
            post.text += &(runs.concat() + "\n");
            (1..=3000).contains(&length(&runs.concat())) && !runs.iter().any(String::is_empty)
        };
        if !is_valid {
            return Err("invalid_blocks");
        }
    }
    if length(&string(&body["text"])) > 4000 { Err("msg_too_long") } else { Ok(post) }
}
