//! Telegram, through its Bot API and long polling.

mod wire;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use serde_json::{Value, json};

use super::api::{Api, CALL_TIME, Method};
use super::message::{Format, Message, line};
use super::platform::{Configured, Failure, Incoming, Kind, Listener, Platform, Sent, numeric};
use super::setup::{Setup, exposed, is_token};

pub const KIND: Kind = Kind {
    name: "telegram",
    list_prefixes: &["TELEGRAM"],
    user_id: numeric,
    id_form: "numeric user ids",
    hermes_variable: "TELEGRAM_BOT_TOKEN",
    format: Format { longest: 4096, length: Message::length, most_buttons: 100, can_edit: true },
    settings: |chats| &chats.telegram,
    configured,
};

const POLL_TIME: Duration = Duration::from_secs(25);
/// A server that does not hold an empty poll open must not make us spin.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(200);
/// Telegram keeps an update for a day. After a quiet week it picks the next id at random, and an
/// old offset could then confirm updates that we never saw.
const OFFSET_LIFETIME: Duration = Duration::from_secs(2 * 24 * 3600);
const LONGEST_NOTE: usize = 200;

struct Telegram(Api);

struct Poller {
    telegram: Arc<Telegram>,
    /// The first update that we have not seen, and when we learnt that.
    offset: Option<(i64, Instant)>,
}

fn configured(setup: &Setup<'_>) -> anyhow::Result<Configured> {
    let saved = &setup.saved.telegram;
    let Some(token) = setup.text("TELEGRAM_TOKEN", exposed(&saved.token)) else { return Ok(None) };
    ensure!(is_token(&token), "the Telegram token is malformed; copy it again from @BotFather");
    Ok(Some(Arc::new(Telegram(Api::new(setup.client("TELEGRAM_API_URL", saved)?, None, token)))))
}

impl Telegram {
    fn call(&self, method: &str, body: &Value, timeout: Duration) -> Result<Value, Failure> {
        let path = format!("bot{}/{method}", self.0.token);
        let mut response = self.0.call(Method::POST, &path, Some(body), timeout)?;
        if response.body["ok"] == true {
            return Ok(response.body["result"].take());
        }
        if let Some(seconds) = response.body["parameters"]["retry_after"].as_f64() {
            return Err(Failure::retry_after(seconds));
        }
        let cause = self.0.cause(&response.body["description"], &response);
        let refused = |advice: &str| Failure::Refused(format!("{cause}; {advice}"));
        let advice = "a user must start a chat with the bot, and not block it";
        Err(match response.status {
            401 | 404 => refused("check the bot's token and the base URL"),
            409 => refused("another program uses this bot, so give hermes-shim one of its own"),
            400 => refused(advice),
            403 => Failure::Unreachable(format!("{cause}; {advice}")),
            _ => Failure::Unavailable(cause),
        })
    }
}

impl Platform for Telegram {
    fn identity(&self) -> &str {
        &self.0.token
    }

    fn check(&self) -> Result<String, Failure> {
        let bot = self.call("getMe", &json!({}), CALL_TIME)?;
        Ok(format!("@{}", bot["username"].as_str().unwrap_or_default()))
    }

    fn listen(self: Arc<Self>) -> anyhow::Result<Box<dyn Listener>> {
        Ok(Box::new(Poller { telegram: self, offset: None }))
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure> {
        let started = Instant::now();
        let sent = self.call("sendMessage", &wire::outgoing(user, message)?, CALL_TIME)?;
        let at = wire::moment(&sent, started);
        Ok(Sent { message_id: sent["message_id"].to_string(), at })
    }

    fn edit(&self, user: &str, id: &str, message: &Message) -> Result<Option<String>, Failure> {
        let mut body = wire::outgoing(user, message)?;
        body["message_id"] = wire::number(id)?.into();
        self.call("editMessageText", &body, CALL_TIME).map(|_| None)
    }

    fn acknowledge(&self, press_id: &str, note: &str) {
        let body = json!({ "callback_query_id": press_id, "text": line(note, LONGEST_NOTE) });
        // It is only of use at once, and the edited message says the same.
        let _ = self.call("answerCallbackQuery", &body, CALL_TIME);
    }
}

impl Listener for Poller {
    fn receive(&mut self) -> Result<Vec<Incoming>, Failure> {
        let mut body = json!({
            "timeout": POLL_TIME.as_secs(),
            "allowed_updates": ["message", "callback_query"],
        });
        if let Some((next, _)) = self.offset.filter(|(_, since)| since.elapsed() < OFFSET_LIFETIME)
        {
            body["offset"] = next.into();
        }
        let started = Instant::now();
        let result = self.telegram.call("getUpdates", &body, POLL_TIME + CALL_TIME)?;
        let updates = result.as_array().map_or(&[][..], Vec::as_slice);
        match updates.iter().filter_map(|update| update["update_id"].as_i64()).max() {
            Some(last) => self.offset = Some((last.saturating_add(1), Instant::now())),
            None => std::thread::sleep(SHORTEST_EMPTY_POLL.saturating_sub(started.elapsed())),
        }
        Ok(updates.iter().filter_map(wire::incoming).collect())
    }
}
