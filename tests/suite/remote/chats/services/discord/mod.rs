mod gateway;

use std::sync::{Arc, Mutex, MutexGuard};

use rustls::ServerConfig;
use serde_json::{Value, json};

use super::sockets;
pub use super::sockets::Signal;
use super::{Chats, Post, Service, first_block, items, length, now, reply, string};
use crate::harness::wait_for;
use crate::remote::support::{Call, Mock, Serve};

const TOKEN: &str = "not.a-real.token";
/// A user who shares no server with the bot.
pub const ALOOF: &str = "300000000000000003";

pub struct Discord {
    pub api: Mock,
    chats: Chats,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    counter: u64,
    pub gateway: gateway::Gateway,
    /// The interactions that have had no response.
    pub unanswered: Vec<String>,
    pub starts_left: u64,
}

impl Discord {
    pub fn with_tls(tls: Option<Arc<ServerConfig>>) -> Self {
        let state = Arc::new(Mutex::new(State { starts_left: 1000, ..State::default() }));
        let chats = Chats::default();
        let for_socket = state.clone();
        let for_api = state.clone();
        let hear = move |signal, peer: &_| for_socket.lock().unwrap().gateway.hear(signal, peer);
        state.lock().unwrap().gateway.url = sockets::listen(tls, hear);
        let record = chats.clone();
        let api = chats.api(move |call| match for_api.lock().unwrap().respond(call, &record) {
            Ok(body) => (200, body),
            Err((status, code, message)) => (status, json!({ "code": code, "message": message })),
        });
        Self { api, chats, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    #[track_caller]
    pub fn await_state(&self, what: &str, holds: impl Fn(&State) -> bool) {
        wait_for(what, || holds(&self.state()).then_some(()));
    }

    /// A direct message, with `fields` in place of the usual ones.
    pub fn message(&self, user: &str, fields: Value) {
        let mut state = self.state();
        let mut message = json!({
            "id": state.snowflake(), "type": 0, "channel_id": format!("1{user}"),
            "author": { "id": user, "username": "ann" },
        });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        state.gateway.dispatch("MESSAGE_CREATE", message);
    }

    /// `who` is the interaction's `user` or its `member`.
    pub fn interact(&self, mut who: Value, data: &str) {
        let mut state = self.state();
        let id = state.snowflake();
        let press = json!({ "id": id, "token": "t", "type": 3, "data": { "custom_id": data } });
        who.as_object_mut().unwrap().extend(press.as_object().unwrap().clone());
        state.unanswered.push(id);
        state.gateway.dispatch("INTERACTION_CREATE", who);
    }
}

impl Service for Discord {
    const NAME: &str = "discord";
    const OWNER: &str = "100000000000000001";
    const OTHER: &str = "200000000000000002";
    const TOKEN: &str = "HERMES_SHIM_DISCORD_TOKEN";

    fn start() -> Self {
        Self::with_tls(None)
    }

    fn chats(&self) -> &Chats {
        &self.chats
    }

    fn settings(&self) -> Vec<(&'static str, &'static str, String)> {
        let url = format!("{}/api/v10", self.api.url);
        vec![(Self::TOKEN, "token", TOKEN.into()), ("HERMES_SHIM_DISCORD_API_URL", "base_url", url)]
    }

    fn await_connection(&self, _: &Serve) {
        self.await_state("a session", |state| state.gateway.sessions > 0);
    }

    fn send(&self, user: &str, text: &str, reply_to: Option<&Post>) {
        let reference = reply_to.map(|post| json!({ "message_id": post.id }));
        let kind = if reference.is_some() { 19 } else { 0 };
        self.message(
            user,
            json!({ "content": text, "type": kind, "message_reference": reference }),
        );
    }

    fn send_in_group(&self, user: &str, text: &str) {
        self.message(user, json!({ "content": text, "guild_id": "5" }));
    }

    fn press_data(&self, user: &str, data: &str) {
        self.interact(json!({ "user": { "id": user } }), data);
    }

    fn repeat(&self) {
        self.state().gateway.repeat();
    }

    fn limit_rate(&self, seconds: u64) {
        let body = json!({ "message": "Slow down", "retry_after": seconds as f64 - 0.25, "global": false });
        self.chats.lock().faults.push(("/messages", reply((429, body), "")));
    }
}

impl State {
    fn snowflake(&mut self) -> String {
        self.counter += 1;
        (((now() - 1_420_070_400) * 1000) << 22 | self.counter).to_string()
    }

    fn respond(&mut self, call: &Call, chats: &Chats) -> Result<Value, (u16, u32, &'static str)> {
        if !call.header("user-agent").starts_with("DiscordBot (") {
            return Err((403, 40333, "Cloudflare is blocking your request"));
        }
        if call.header("authorization") != format!("Bot {TOKEN}") {
            return Err((401, 0, "401: Unauthorized"));
        }
        let route = call.route().replace(" /api/v10", "");
        let body = &call.body;
        let (channel, updates) = match route.split('/').collect::<Vec<_>>()[..] {
            ["GET", "users", "@me"] => return Ok(json!({ "id": "9", "username": "shim_bot" })),
            ["GET", "gateway", "bot"] => {
                let limit = json!({ "remaining": self.starts_left, "reset_after": 7_200_000 });
                return Ok(json!({ "url": self.gateway.url, "session_start_limit": limit }));
            }
            ["POST", "users", "@me", "channels"] => {
                return Ok(json!({ "id": format!("1{}", string(&body["recipient_id"])) }));
            }
            ["POST", "interactions", id, "t", "callback"] if body["type"] == 6 => {
                let open = self.unanswered.extract_if(.., |own| own == id).next();
                return open.map(|_| Value::Null).ok_or((400, 40060, "Already acknowledged"));
            }
            ["POST", "channels", channel, "messages"] => (channel, None),
            ["PATCH", "channels", channel, "messages", id] => (channel, Some(id.to_owned())),
            _ => return Err((404, 0, "404: Not Found")),
        };
        let user = channel[1..].to_owned();
        let text = string(&body["content"]);
        if user == ALOOF {
            return Err((
                403,
                50278,
                "Cannot send messages to this user due to having no mutual guilds",
            ));
        }
        let buttons = items(&body["components"]).flat_map(|row| items(&row["components"]));
        let buttons: Vec<_> =
            buttons.map(|it| (string(&it["label"]), string(&it["custom_id"]))).collect();
        let fit = buttons.len() <= 5
            && buttons.iter().all(|(label, id)| label.len() <= 80 && id.len() <= 100);
        // An edit that leaves the buttons out keeps them.
        let is_whole = body["components"].is_array() && string(&body["nonce"]).len() <= 25;
        if !fit || !is_whole || !(1..=2000).contains(&length(&text)) {
            return Err((400, 50035, "Invalid Form Body"));
        }
        let id = updates.clone().unwrap_or_else(|| self.snowflake());
        let block = first_block(&text);
        let body = body.clone();
        chats.lock().posts.push(Post { id: id.clone(), user, updates, text, block, buttons, body });
        Ok(json!({ "id": id }))
    }
}
