//! Socket Mode: Slack's events over a WebSocket that we open.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{OPEN_CONNECTION, Slack, wire};
use crate::approvers::chat::message::line;
use crate::approvers::chat::platform::{Failure, Incoming, Listener};
use crate::approvers::chat::socket::{Frame, Socket};
use crate::base::text::announce;

/// After this much silence we ping, and after as much again the connection counts as lost.
const QUIET: Duration = Duration::from_secs(15);
/// A service that ends each connection at once must not make us spin.
const SHORTEST_CONNECTION: Duration = Duration::from_secs(1);
const NORMAL_CLOSURE: u16 = 1000;

pub struct SocketMode {
    slack: Arc<Slack>,
    socket: Option<Socket>,
    next_opening: Instant,
}

impl SocketMode {
    pub fn new(slack: Arc<Slack>) -> Self {
        Self { slack, socket: None, next_opening: Instant::now() }
    }

    /// Each address works once.
    fn open(&mut self) -> Result<Socket, Failure> {
        thread::sleep(self.next_opening.saturating_duration_since(Instant::now()));
        self.next_opening = Instant::now() + SHORTEST_CONNECTION;
        let reply = self.slack.call(OPEN_CONNECTION, &json!({}))?;
        Socket::open(reply["url"].as_str().unwrap_or_default(), &self.slack.base_url)
    }

    /// Slack renews connections every few hours, and never repeats a press that finds none. So
    /// the new one opens first, and what came over the old one meanwhile is still read.
    fn renew(&mut self, mut old: Socket, reason: &str) -> Result<Vec<Incoming>, Failure> {
        if reason == "link_disabled" {
            let cause = "Socket Mode was switched off; switch it on in the app's settings";
            return Err(Failure::Refused(cause.into()));
        }
        announce(format_args!("slack: reconnecting, as Slack asks ({})", line(reason, 80)));
        // If this fails, the next call tries again and reports it.
        self.socket = self.open().ok();
        let mut heard = Vec::new();
        while let Ok(Frame::Json(envelope)) = old.read(Duration::ZERO) {
            heard.extend(take(&mut old, &envelope));
        }
        old.close(NORMAL_CLOSURE);
        Ok(heard)
    }
}

impl Listener for SocketMode {
    fn receive(&mut self) -> Result<Vec<Incoming>, Failure> {
        let mut socket = self.socket.take().map_or_else(|| self.open(), Ok)?;
        let mut frame = socket.read(QUIET)?;
        if matches!(frame, Frame::Silence) {
            socket.ping()?;
            frame = socket.read(QUIET)?;
        }
        let envelope = match frame {
            Frame::Json(envelope) => envelope,
            Frame::Closed(_) => {
                return Err(Failure::Unavailable("Slack closed the connection".into()));
            }
            Frame::Silence => {
                return Err(Failure::Unavailable("Slack did not answer a ping".into()));
            }
        };
        if envelope["type"] == "disconnect" {
            return self.renew(socket, envelope["reason"].as_str().unwrap_or_default());
        }
        let heard = take(&mut socket, &envelope);
        self.socket = Some(socket);
        Ok(heard.into_iter().collect())
    }
}

/// Acknowledges first: Slack sends again what is not acknowledged within three seconds.
fn take(socket: &mut Socket, envelope: &Value) -> Option<Incoming> {
    // What was heard counts even if the connection has just broken, as the next read will show.
    let _ = socket.send(&json!({ "envelope_id": envelope.get("envelope_id")? }));
    wire::incoming(envelope)
}
