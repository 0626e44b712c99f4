//! A connection to the gateway, kept alive by heartbeats.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::approvers::chat::api::CALL_TIME;
use crate::approvers::chat::platform::Failure;
use crate::approvers::chat::socket::{Frame, Socket};

const HEARTBEAT: u64 = 1;
const HELLO: u64 = 10;
const HEARTBEAT_ACK: u64 = 11;

/// However short the interval, an acknowledgement gets this long.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

pub struct Link {
    pub socket: Socket,
    interval: Duration,
    next_beat: Instant,
    /// When the heartbeat that is not yet acknowledged must be.
    ack_due: Option<Instant>,
}

pub enum Heard {
    Payload(Value),
    Closed(Option<u16>),
}

impl Link {
    pub fn open(url: &str, base_url: &str) -> Result<Self, Failure> {
        let slash = if url.matches('/').count() > 2 { "" } else { "/" };
        let joint = if url.contains('?') { '&' } else { '?' };
        let mut socket = Socket::open(&format!("{url}{slash}{joint}v=10&encoding=json"), base_url)?;
        let interval = match socket.read(CALL_TIME)? {
            Frame::Json(hello) if hello["op"] == HELLO => hello["d"]["heartbeat_interval"].as_u64(),
            _ => None,
        };
        let interval =
            interval.ok_or(Failure::Unavailable("the gateway sent no greeting".into()))?;
        let interval = Duration::from_millis(interval.clamp(10, 3_600_000));
        // Discord asks for this, so that clients that reconnect together do not beat together.
        let jitter = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        let next_beat = Instant::now() + interval.mul_f64(jitter);
        Ok(Self { socket, interval, next_beat, ack_due: None })
    }

    /// Waits for anything but a heartbeat. `sequence` is that of the last event.
    pub fn hear(&mut self, sequence: Option<u64>) -> Result<Heard, Failure> {
        loop {
            if self.ack_due.is_none() && self.next_beat <= Instant::now() {
                self.beat(sequence)?;
            }
            let until = self.ack_due.unwrap_or(self.next_beat);
            match self.socket.read(until.saturating_duration_since(Instant::now()))? {
                Frame::Json(payload) => match payload["op"].as_u64() {
                    Some(HEARTBEAT) => self.beat(sequence)?,
                    Some(HEARTBEAT_ACK) => self.ack_due = None,
                    Some(_) => return Ok(Heard::Payload(payload)),
                    None => {}
                },
                Frame::Closed(code) => return Ok(Heard::Closed(code)),
                Frame::Silence if self.ack_due.is_some_and(|due| due <= Instant::now()) => {
                    return Err(Failure::Unavailable("Discord did not answer a heartbeat".into()));
                }
                Frame::Silence => {}
            }
        }
    }

    fn beat(&mut self, sequence: Option<u64>) -> Result<(), Failure> {
        self.next_beat = Instant::now() + self.interval;
        self.ack_due.get_or_insert(Instant::now() + self.interval.max(LEAST_PATIENCE));
        self.socket.send(&json!({ "op": HEARTBEAT, "d": sequence }))
    }
}
