//! What the webhook's signed posts tell, without what is old or replayed.
//!
//! A signature covers no time of sending, so a copy of a post stays valid for ever. A message
//! therefore counts once, and only if it is recent and was written since we began to remember.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use serde_json::Value;

use super::{WINDOW_CLOSED, WhatsApp, refusal, wire};
use crate::approvers::chat::message::line;
use crate::approvers::chat::platform::{Action, Failure, Incoming, Listener};
use crate::approvers::pairing::now;
use crate::base::text::announce;

/// In seconds. Meta tries a post again for days, and by then its request is long gone.
const OLDEST: u64 = 15 * 60;
const IDS_KEPT: usize = 4096;
const LONGEST_CAUSE: usize = 200;

pub struct Inbox {
    whatsapp: Arc<WhatsApp>,
    posts: Receiver<Value>,
    memory: Memory,
}

/// The messages that have come, by their time and id.
struct Memory {
    /// Every message from this time on is in `seen`.
    since: u64,
    seen: BTreeSet<(u64, String)>,
}

impl Inbox {
    pub fn new(whatsapp: Arc<WhatsApp>, posts: Receiver<Value>) -> Self {
        Self { whatsapp, posts, memory: Memory { since: now(), seen: BTreeSet::new() } }
    }

    fn message(&mut self, message: &Value, contacts: &Value) -> Option<Incoming> {
        let incoming = wire::incoming(message, contacts)?;
        let time = wire::time(message);
        self.whatsapp.heard(&incoming.user, time);
        let admitted = self.memory.admit(time, &incoming.id, now());
        admitted
            .inspect_err(|why| announce(format_args!("whatsapp: ignored a message {why}")))
            .ok()?;
        Some(incoming)
    }

    /// The API takes most messages that it cannot deliver, and says so only here.
    fn failure(&mut self, status: &Value) -> Option<Incoming> {
        let id = status["id"].as_str()?;
        let error = &status["errors"][0];
        let user = status["recipient_id"].as_str().or(status["recipient_user_id"].as_str())?;
        if status["status"] != "failed" || self.memory.admit(wire::time(status), id, now()).is_err()
        {
            return None;
        }
        let code = error["code"].as_u64().unwrap_or_default();
        if code == WINDOW_CLOSED {
            self.whatsapp.heard(user, 0);
        }
        let cause = line(error["title"].as_str().unwrap_or("not delivered"), LONGEST_CAUSE);
        let action = Action::Missed { message_id: id.to_owned(), failure: refusal(code, cause) };
        Some(Incoming { id: id.to_owned(), user: user.to_owned(), name: String::new(), action })
    }
}

impl Listener for Inbox {
    fn receive(&mut self) -> Result<Vec<Incoming>, Failure> {
        let ended = |_| Failure::Revoked("the webhook has ended; restart `serve`".into());
        let post = self.posts.recv().map_err(ended)?;
        let mut heard = Vec::new();
        for change in items(&post["entry"]).flat_map(|entry| items(&entry["changes"])) {
            let news = &change["value"];
            // An app's webhook hears of all its numbers.
            if news["metadata"]["phone_number_id"] == self.whatsapp.number_id {
                let contacts = &news["contacts"];
                heard.extend(items(&news["statuses"]).filter_map(|it| self.failure(it)));
                heard.extend(items(&news["messages"]).filter_map(|it| self.message(it, contacts)));
            }
        }
        Ok(heard)
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

impl Memory {
    /// Fails with what is wrong with the message.
    fn admit(&mut self, time: u64, id: &str, now: u64) -> Result<(), &'static str> {
        if now.saturating_sub(time) > OLDEST {
            return Err("that is over 15 minutes old by this machine's clock");
        }
        if time < self.since {
            return Err("from before `serve` could tell whether it is a copy");
        }
        if !self.seen.insert((time, id.to_owned())) {
            return Err("that came twice");
        }
        if self.seen.len() > IDS_KEPT {
            self.since =
                self.seen.pop_first().map_or(self.since, |(time, _)| self.since.max(time + 1));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_copy_is_admitted_even_after_a_flood_has_pushed_it_out() {
        let mut memory = Memory { since: 1000, seen: BTreeSet::new() };
        assert!(memory.admit(999, "before", 1001).is_err());
        assert!(memory.admit(1000, "late", 1001 + OLDEST).is_err());
        assert!(memory.admit(1000, "first", 1001).is_ok());
        for number in 0..IDS_KEPT {
            assert!(memory.admit(1000, "first", 1001).is_err());
            assert!(memory.admit(1001, &number.to_string(), 1001).is_ok());
        }
        assert!(memory.seen.len() == IDS_KEPT && memory.admit(1000, "first", 1001).is_err());
        assert!(memory.admit(1002, "next", 1002).is_ok());
    }
}
