//! Discord's gateway: sessions, heartbeats and resuming.

use std::time::Instant;

use serde_json::{Value, json};

use super::TOKEN;
use super::sockets::{Peer, Signal};

#[derive(Default)]
pub struct Gateway {
    pub url: String,
    /// The path that the newest connection asked for.
    path: String,
    peer: Option<Peer>,
    /// Those of the present session, the first of which is READY. Empty when there is none.
    pub events: Vec<Value>,
    pub sessions: usize,
    pub started_at: Vec<Instant>,
    pub resumes: usize,
    /// The sequence number in each heartbeat.
    pub beats: Vec<Value>,
    /// Until the next connection, it neither acknowledges nor delivers.
    pub is_deaf: bool,
}

impl Gateway {
    pub fn push(&self, signal: Signal) {
        let _ = self.peer.as_ref().unwrap().send(signal);
    }

    pub fn dispatch(&mut self, name: &str, data: Value) {
        let event = json!({ "op": 0, "s": self.events.len() + 1, "t": name, "d": data });
        self.events.push(event.clone());
        if !self.is_deaf {
            self.push(Signal::Json(event));
        }
    }

    pub fn repeat(&mut self) {
        let last = self.events.last().unwrap().clone();
        self.dispatch(last["t"].as_str().unwrap(), last["d"].clone());
    }

    pub fn hear(&mut self, signal: Signal, peer: &Peer) {
        let send = |signal| drop(peer.send(signal));
        let payload = match signal {
            Signal::Open(path) if path.ends_with("/?v=10&encoding=json") => {
                self.path = path;
                return send(Signal::Json(json!({ "op": 10, "d": { "heartbeat_interval": 200 } })));
            }
            Signal::Open(_) => return send(Signal::Close(4012)),
            Signal::Close(1000 | 1001) => return self.events.clear(),
            Signal::Close(_) | Signal::Cut => return,
            Signal::Json(payload) => payload,
        };
        let data = &payload["d"];
        let session = format!("session-{}", self.sessions);
        match payload["op"].as_u64().unwrap() {
            1 if self.is_deaf => {}
            1 => {
                self.beats.push(data.clone());
                send(Signal::Json(json!({ "op": 11 })));
            }
            2 | 6 if data["token"] != TOKEN => send(Signal::Close(4004)),
            // Anything beyond direct messages is more than the bot needs.
            2 if data["intents"] != 4096 => send(Signal::Close(4014)),
            2 => {
                (self.peer, self.is_deaf, self.events) = (Some(peer.clone()), false, Vec::new());
                self.sessions += 1;
                self.started_at.push(Instant::now());
                let id = format!("session-{}", self.sessions);
                let url = format!("{}/resume/", self.url);
                self.dispatch("READY", json!({ "session_id": id, "resume_gateway_url": url }));
            }
            6 if data["session_id"] == session
                && self.path.starts_with("/resume")
                && !self.events.is_empty() =>
            {
                (self.peer, self.is_deaf) = (Some(peer.clone()), false);
                self.resumes += 1;
                let missed = &self.events[data["seq"].as_u64().unwrap() as usize..];
                for event in missed {
                    send(Signal::Json(event.clone()));
                }
                self.dispatch("RESUMED", Value::Null);
            }
            6 => send(Signal::Json(json!({ "op": 9, "d": false }))),
            _ => send(Signal::Close(4001)),
        }
    }
}
