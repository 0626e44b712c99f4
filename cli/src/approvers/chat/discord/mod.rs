//! Discord: the HTTP API to write, and the gateway to listen.

mod gateway;
mod heartbeat;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::{Value, json};

use super::api::{Api, CALL_TIME, Method, number_in};
use super::message::{Format, Message, length};
use super::platform::{Configured, Failure, Kind, Listener, Platform, Sent, numeric};
use super::setup::{Setup, exposed, is_token};
use crate::base::sync::lock;

pub const KIND: Kind = Kind {
    name: "discord",
    list_prefixes: &["DISCORD"],
    user_id: |entry| numeric(entry.trim_start_matches("user:").trim_matches(['<', '@', '!', '>'])),
    id_form: "numeric user ids, not names",
    hermes_variable: "DISCORD_BOT_TOKEN",
    format: Format {
        longest: 2000,
        length: |message| length(&wire::markdown(message)),
        most_buttons: 5,
        can_edit: true,
    },
    settings: |chats| &chats.discord,
    configured,
};

/// Discord may block a client whose name has another form.
const USER_AGENT: &str = concat!("DiscordBot (hermes-shim, ", env!("CARGO_PKG_VERSION"), ")");
const BAD_TOKEN: &str = "set a valid bot token, and restart `serve`";
const CHANNELS_KEPT: usize = 1000;

const UNKNOWN_USER: u64 = 10013;
const OPENING_TOO_FAST: u64 = 40003;
const CANNOT_MESSAGE_USER: u64 = 50007;
const INVALID_RECIPIENT: u64 = 50033;
const NO_SHARED_SERVER: u64 = 50278;

struct Discord {
    api: Api,
    base_url: String,
    /// Each user's direct channel.
    channels: Mutex<HashMap<String, String>>,
}

fn configured(setup: &Setup<'_>) -> anyhow::Result<Configured> {
    let saved = &setup.saved.discord;
    let Some(token) = setup.text("DISCORD_TOKEN", exposed(&saved.token)) else { return Ok(None) };
    let token = token.strip_prefix("Bot ").unwrap_or(&token);
    ensure!(
        is_token(token),
        "the Discord token is malformed; copy it again from the app's Bot page"
    );
    let client = setup.client("DISCORD_API_URL", saved)?.named(USER_AGENT);
    let api = Api::new(client, Some("Bot"), token.to_owned());
    let base_url = setup.base_url("DISCORD_API_URL", saved);
    Ok(Some(Arc::new(Discord { api, base_url, channels: Mutex::default() })))
}

impl Discord {
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let response = self.api.call(method, path, body, CALL_TIME)?;
        if (200..300).contains(&response.status) {
            // Calls that are refused for their rate count towards a ban, so a short limit is waited out.
            if number_in(&response, "x-ratelimit-remaining") == Some(0.0) {
                let pause = number_in(&response, "x-ratelimit-reset-after").unwrap_or_default();
                let pause = Duration::try_from_secs_f64(pause).unwrap_or_default();
                std::thread::sleep(if pause < CALL_TIME { pause } else { Duration::ZERO });
            }
            return Ok(response.body);
        }
        let cause = self.api.cause(&response.body["message"], &response);
        let unreachable = |advice: &str| Failure::Unreachable(format!("{cause}; {advice}"));
        Err(match (response.status, response.body["code"].as_u64()) {
            (429, _) | (_, Some(OPENING_TOO_FAST)) => {
                let pause = response.body["retry_after"].as_f64();
                Failure::retry_after(pause.or(number_in(&response, "retry-after")).unwrap_or(5.0))
            }
            (401, _) => Failure::Revoked(format!("{cause}; {BAD_TOKEN}")),
            (_, Some(NO_SHARED_SERVER | CANNOT_MESSAGE_USER)) => {
                unreachable("they must share a server with the bot, and allow its direct messages")
            }
            (_, Some(UNKNOWN_USER | INVALID_RECIPIENT)) => unreachable("check the user's id"),
            (400..500, Some(_)) => Failure::Refused(cause),
            _ => Failure::Unavailable(cause),
        })
    }

    /// The path of the messages in the user's direct channel, which is opened if need be.
    fn messages(&self, user: &str) -> Result<String, Failure> {
        if let Some(path) = lock(&self.channels).get(user) {
            return Ok(path.clone());
        }
        let body = json!({ "recipient_id": user });
        let channel = self.call(Method::POST, "users/@me/channels", Some(&body))?;
        let path = format!("channels/{}/messages", id_of(&channel)?);
        let mut channels = lock(&self.channels);
        if channels.len() == CHANNELS_KEPT {
            channels.clear();
        }
        channels.insert(user.to_owned(), path.clone());
        Ok(path)
    }

    /// Says that the message will be updated. Without this, within three seconds, Discord tells
    /// the user that their press failed; the answer counts all the same.
    fn accept_press(&self, interaction: &Value) -> Result<Value, Failure> {
        const DEFERRED_UPDATE: u8 = 6;
        let token = interaction["token"].as_str().unwrap_or_default();
        let path = format!("interactions/{}/{token}/callback", id_of(interaction)?);
        self.call(Method::POST, &path, Some(&json!({ "type": DEFERRED_UPDATE })))
    }
}

fn id_of(object: &Value) -> Result<String, Failure> {
    let missing = || Failure::Refused("the reply is not Discord's; check the base URL".into());
    object["id"].as_str().and_then(numeric).ok_or_else(missing)
}

impl Platform for Discord {
    fn identity(&self) -> &str {
        &self.api.token
    }

    fn check(&self) -> Result<String, Failure> {
        let bot = self.call(Method::GET, "users/@me", None)?;
        id_of(&bot).map(|_| format!("@{}", bot["username"].as_str().unwrap_or_default()))
    }

    fn listen(self: Arc<Self>) -> anyhow::Result<Box<dyn Listener>> {
        Ok(Box::new(gateway::Gateway::new(self)))
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure> {
        let path = self.messages(user)?;
        let started = Instant::now();
        let message_id =
            id_of(&self.call(Method::POST, &path, Some(&wire::post(user, message)))?)?;
        Ok(Sent { at: wire::moment(&message_id, started), message_id })
    }

    fn edit(&self, user: &str, id: &str, message: &Message) -> Result<Option<String>, Failure> {
        let path = format!("{}/{id}", self.messages(user)?);
        self.call(Method::PATCH, &path, Some(&wire::outgoing(message))).map(|_| None)
    }
}
