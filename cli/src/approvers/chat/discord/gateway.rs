//! A session on Discord's gateway. It outlasts its connections: resuming replays what was missed.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::heartbeat::{Heard, Link};
use super::{BAD_TOKEN, Discord, wire};
use crate::approvers::chat::api::Method;
use crate::approvers::chat::platform::{Action, Failure, Incoming, Listener};

const DISPATCH: u64 = 0;
const IDENTIFY: u64 = 2;
const RESUME: u64 = 6;
const RECONNECT: u64 = 7;
const INVALID_SESSION: u64 = 9;

/// Not a privileged intent: a direct message comes with its content.
const DIRECT_MESSAGES: u64 = 1 << 12;
/// Closing with 1000 or 1001 would end the session.
const WILL_RESUME: u16 = 4000;
/// After this many tries in a row, the session's own address is given up.
const MOST_RESUMES: u32 = 5;

/// Discord takes one new session in five seconds, and resets a token that starts over 1,000 in a
/// day. Pauses that double up to the longest, and start over only after a calm, stay under that.
const FIRST_START_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_START_PAUSE: Duration = Duration::from_secs(120);
const CALM: Duration = Duration::from_secs(600);

pub struct Gateway {
    discord: Arc<Discord>,
    link: Option<Link>,
    session: Option<Session>,
    sequence: Option<u64>,
    next_start: Instant,
    start_pause: Duration,
}

struct Session {
    id: Value,
    url: String,
    /// Tries to resume since the last event.
    resumes: u32,
}

impl Gateway {
    pub fn new(discord: Arc<Discord>) -> Self {
        let next_start = Instant::now();
        let start_pause = FIRST_START_PAUSE;
        Self { discord, link: None, session: None, sequence: None, next_start, start_pause }
    }

    fn connect(&mut self) -> Result<Link, Failure> {
        self.session.take_if(|session| session.resumes == MOST_RESUMES);
        let Some(session) = &mut self.session else { return self.start_session() };
        session.resumes += 1;
        let mut link = Link::open(&session.url, &self.discord.base_url)?;
        let token = &self.discord.api.token;
        let resume = json!({ "token": token, "session_id": session.id, "seq": self.sequence });
        link.socket.send(&json!({ "op": RESUME, "d": resume }))?;
        Ok(link)
    }

    fn start_session(&mut self) -> Result<Link, Failure> {
        thread::sleep(self.next_start.saturating_duration_since(Instant::now()));
        let gateway = self.discord.call(Method::GET, "gateway/bot", None)?;
        let allowance = &gateway["session_start_limit"];
        if allowance["remaining"] == 0 {
            let milliseconds = allowance["reset_after"].as_f64().unwrap_or_default();
            return Err(Failure::retry_after(milliseconds / 1000.0));
        }
        let mut link =
            Link::open(gateway["url"].as_str().unwrap_or_default(), &self.discord.base_url)?;
        if self.next_start.elapsed() > CALM {
            self.start_pause = FIRST_START_PAUSE;
        }
        (self.next_start, self.sequence) = (Instant::now() + self.start_pause, None);
        self.start_pause = LONGEST_START_PAUSE.min(self.start_pause * 2);
        let identify = json!({
            "token": self.discord.api.token,
            "intents": DIRECT_MESSAGES,
            "properties": { "os": "linux", "browser": "hermes-shim", "device": "hermes-shim" },
        });
        link.socket.send(&json!({ "op": IDENTIFY, "d": identify }))?;
        Ok(link)
    }

    fn take(&mut self, heard: Heard) -> Result<Option<Incoming>, Failure> {
        let payload = match heard {
            Heard::Payload(payload) => payload,
            Heard::Closed(code) => return Err(self.closed(code)),
        };
        let cause = match payload["op"].as_u64() {
            Some(DISPATCH) => return Ok(self.dispatch(payload)),
            Some(RECONNECT) => "Discord asks for a new connection",
            Some(INVALID_SESSION) => {
                self.session.take_if(|_| payload["d"] != true);
                "Discord ended the session"
            }
            _ => return Ok(None),
        };
        Err(Failure::Unavailable(cause.into()))
    }

    fn dispatch(&mut self, mut payload: Value) -> Option<Incoming> {
        self.sequence = payload["s"].as_u64().or(self.sequence);
        if let Some(session) = &mut self.session {
            session.resumes = 0;
        }
        let mut event = payload["d"].take();
        let incoming = match payload["t"].as_str()? {
            "READY" => {
                let url = event["resume_gateway_url"].as_str()?.to_owned();
                self.session = Some(Session { id: event["session_id"].take(), url, resumes: 0 });
                return None;
            }
            "MESSAGE_CREATE" => wire::wrote(&event)?,
            "INTERACTION_CREATE" => wire::pressed(&event)?,
            _ => return None,
        };
        if matches!(incoming.action, Action::Pressed { .. }) {
            // The bot's thread may be in a slow call, and this one must keep beating.
            let discord = Arc::clone(&self.discord);
            let _ = thread::Builder::new().spawn(move || discord.accept_press(&event));
        }
        Some(incoming)
    }

    fn closed(&mut self, code: Option<u16>) -> Failure {
        let cause = format!("Discord closed the connection (code {})", code.unwrap_or(1005));
        match code {
            Some(4004) => return Failure::Revoked(format!("{cause}; {BAD_TOKEN}")),
            // Shards, the version or the intents: trying again cannot help.
            Some(4010..=4014) => {
                return Failure::Revoked(format!("{cause}, for good; upgrade hermes-shim"));
            }
            // The session is gone.
            Some(4003 | 4007 | 4009) => self.session = None,
            _ => {}
        }
        Failure::Unavailable(cause)
    }
}

impl Listener for Gateway {
    fn receive(&mut self) -> Result<Vec<Incoming>, Failure> {
        let mut link = self.link.take().map_or_else(|| self.connect(), Ok)?;
        let result = link.hear(self.sequence).and_then(|heard| self.take(heard));
        match result {
            Ok(_) => self.link = Some(link),
            Err(_) => link.socket.close(WILL_RESUME),
        }
        Ok(result?.into_iter().collect())
    }
}
