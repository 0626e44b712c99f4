//! Telegram, through its Bot API and long polling.

mod wire;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::message::{Message, line};
use super::platform::{Failure, Incoming, Platform, Sent};
use crate::base::http_client::Client;
use crate::protocol::redact;

const POLL_TIME: Duration = Duration::from_secs(25);
const CALL_TIME: Duration = Duration::from_secs(10);
/// A server that does not hold an empty poll open must not make us spin.
const SHORTEST_EMPTY_POLL: Duration = Duration::from_millis(200);
/// Telegram keeps an update for a day. After a quiet week it picks the next id at random, and an
/// old offset could then confirm updates that we never saw.
const OFFSET_LIFETIME: Duration = Duration::from_secs(2 * 24 * 3600);
const LONGEST_PAUSE_SECONDS: u64 = 24 * 3600;
const LONGEST_NOTE: usize = 200;

pub struct Telegram {
    client: Client,
    token: String,
    /// The first update that we have not seen, and when we learnt that.
    offset: Mutex<Option<(i64, Instant)>>,
}

impl Telegram {
    pub fn new(base_url: &str, token: &str) -> anyhow::Result<Self> {
        let token = token.trim().to_owned();
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b":_-".contains(&byte);
        ensure!(
            !token.is_empty() && token.bytes().all(is_plain),
            "the Telegram token is malformed; copy it again from @BotFather"
        );
        let client = Client::new(base_url).context("cannot use the Telegram API's base URL")?;
        Ok(Self { client, token, offset: Mutex::new(None) })
    }

    fn call(&self, method: &str, body: &Value, timeout: Duration) -> Result<Value, Failure> {
        // The token is part of the URL, which an error may quote.
        let shown = |text: &str| line(&text.replace(&self.token, redact::MARK), LONGEST_NOTE);
        let mut response = self
            .client
            .post(&format!("bot{}/{method}", self.token), None, body, timeout)
            .map_err(|error| Failure::Unavailable(shown(&error.to_string())))?;
        if response.body["ok"] == true {
            return Ok(response.body["result"].take());
        }
        if let Some(seconds) = response.body["parameters"]["retry_after"].as_u64() {
            let pause = Duration::from_secs(seconds.min(LONGEST_PAUSE_SECONDS));
            return Err(Failure::RetryAfter(pause));
        }
        let description = response.body["description"].as_str().unwrap_or("no Bot API reply");
        let cause = format!("{} (HTTP {})", shown(description), response.status);
        let refused = |advice: &str| Failure::Refused(format!("{cause}; {advice}"));
        Err(match response.status {
            401 | 404 => refused("check the bot's token and the base URL"),
            409 => refused("another program uses this bot, so give hermes-shim one of its own"),
            400 | 403 => refused("a user must start a chat with the bot, and not block it"),
            _ => Failure::Unavailable(cause),
        })
    }
}

impl Platform for Telegram {
    const NAME: &'static str = "telegram";
    const LONGEST_MESSAGE: usize = 4096;

    fn receive(&self) -> Result<Vec<Incoming>, Failure> {
        let mut offset = self.offset.lock().unwrap_or_else(PoisonError::into_inner);
        let mut body = json!({
            "timeout": POLL_TIME.as_secs(),
            "allowed_updates": ["message", "callback_query"],
        });
        if let Some((next, _)) = offset.filter(|(_, since)| since.elapsed() < OFFSET_LIFETIME) {
            body["offset"] = next.into();
        }
        let started = Instant::now();
        let result = self.call("getUpdates", &body, POLL_TIME + CALL_TIME)?;
        let updates = result.as_array().map_or(&[][..], Vec::as_slice);
        match updates.iter().filter_map(|update| update["update_id"].as_i64()).max() {
            Some(last) => *offset = Some((last.saturating_add(1), Instant::now())),
            None => std::thread::sleep(SHORTEST_EMPTY_POLL.saturating_sub(started.elapsed())),
        }
        Ok(updates.iter().filter_map(wire::incoming).collect())
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure> {
        let started = Instant::now();
        let sent = self.call("sendMessage", &wire::outgoing(user, message)?, CALL_TIME)?;
        let at = wire::moment(&sent, started);
        Ok(Sent { message_id: sent["message_id"].to_string(), at })
    }

    fn edit(&self, user: &str, message_id: &str, message: &Message) -> Result<(), Failure> {
        let mut body = wire::outgoing(user, message)?;
        body["message_id"] = wire::number(message_id)?.into();
        self.call("editMessageText", &body, CALL_TIME).map(drop)
    }

    fn acknowledge(&self, press_id: &str, note: &str) -> Result<(), Failure> {
        let body = json!({ "callback_query_id": press_id, "text": line(note, LONGEST_NOTE) });
        self.call("answerCallbackQuery", &body, CALL_TIME).map(drop)
    }
}
