//! What waits, what was decided, and who listens.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hyper::body::Bytes;
use serde::Serialize;
use tokio::sync::mpsc;

use super::response::to_json;
use crate::base::clock::now_ms;
use crate::protocol::approval::{Answer, Event, Request, Resolution};

/// Half of all connections, so that streams never crowd out an answer.
pub const MOST_STREAMS: usize = 64;
/// A reader that falls this many events behind is cut off. It reconnects, and gets the replay.
const BACKLOG: usize = 1024;
const DECISIONS_KEPT: usize = 50;
const IDS_KEPT: usize = 10_000;
/// Tells a reader that the replay is complete.
const READY: &[u8] = b": ready\n\n";
const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

/// How a request ended, with enough of the request to recognise it.
#[derive(Clone, Serialize)]
#[serde(tag = "event", rename = "approval.resolved")]
pub struct SettledRequest {
    #[serde(flatten)]
    resolution: Resolution,
    command: String,
    description: String,
    resolved_at_ms: u64,
}

#[derive(Default)]
pub struct Hub(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each request with its event, encoded once for all readers.
    waiting: Vec<(Request, Bytes)>,
    /// Newest first.
    decisions: VecDeque<SettledRequest>,
    /// A session forgets its ids when it ends, and a second answer must still be a conflict.
    seen_ids: VecDeque<String>,
    readers: Vec<Reader>,
}

struct Reader {
    /// `None` follows all sessions.
    run_id: Option<String>,
    queue: mpsc::Sender<Bytes>,
}

impl Reader {
    fn follows(&self, run_id: &str) -> bool {
        self.run_id.as_ref().is_none_or(|own| own == run_id)
    }
}

impl Hub {
    /// Never waits for a reader.
    pub fn publish(&self, event: Event) {
        let mut state = self.state();
        let (run_id, frame) = match event {
            Event::Required(request) => {
                let frame = encode(&Event::Required(request.clone()));
                let run_id = request.run_id.clone();
                state.note_id(&request.approval_id);
                state.waiting.push((*request, frame.clone()));
                (run_id, frame)
            }
            Event::Resolved(resolution) => {
                let decision = state.decide(resolution);
                (decision.resolution.run_id.clone(), encode(decision))
            }
        };
        state.readers.retain(|it| !it.follows(&run_id) || it.queue.try_send(frame.clone()).is_ok());
    }

    /// A queue that holds what waits now, and then gets each change. `None` if there are too many.
    pub fn subscribe(&self, run_id: Option<String>) -> Option<mpsc::Receiver<Bytes>> {
        let mut state = self.state();
        state.readers.retain(|reader| !reader.queue.is_closed());
        if state.readers.len() >= MOST_STREAMS {
            return None;
        }
        let (queue, receiver) = mpsc::channel(state.waiting.len() + BACKLOG);
        let reader = Reader { run_id, queue };
        let replay = state.waiting.iter().filter(|(request, _)| reader.follows(&request.run_id));
        for frame in replay.map(|(_, frame)| frame.clone()).chain([Bytes::from_static(READY)]) {
            reader.queue.try_send(frame).ok()?;
        }
        state.readers.push(reader);
        Some(receiver)
    }

    pub fn keep_alive(&self) {
        self.state().readers.retain(|it| it.queue.try_send(Bytes::from_static(KEEP_ALIVE)).is_ok());
    }

    /// The sessions that have a stream of their own.
    pub fn followed_runs(&self) -> Vec<String> {
        self.state().readers.iter().filter_map(|reader| reader.run_id.clone()).collect()
    }

    /// Ends a session's own streams, unless its last resolutions are still on their way.
    pub fn end_run(&self, run_id: &str) {
        let mut state = self.state();
        if !state.waiting.iter().any(|(request, _)| request.run_id == run_id) {
            state.readers.retain(|reader| reader.run_id.as_deref() != Some(run_id));
        }
    }

    pub fn decisions(&self) -> Vec<SettledRequest> {
        self.state().decisions.iter().cloned().collect()
    }

    /// Records an answer that a supervisor took from us. No event tells of a late one.
    pub fn answered(&self, answer: &Answer) {
        let mut state = self.state();
        state.note_id(&answer.approval_id);
        let mut resolutions = state.decisions.iter_mut().map(|decision| &mut decision.resolution);
        if let Some(resolution) = resolutions.find(|it| it.approval_id == answer.approval_id) {
            resolution.amend(answer);
        }
    }

    pub fn has_seen(&self, approval_id: &str) -> bool {
        self.state().seen_ids.iter().any(|seen| seen == approval_id)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn note_id(&mut self, approval_id: &str) {
        self.seen_ids.push_front(approval_id.to_owned());
        self.seen_ids.truncate(IDS_KEPT);
    }

    fn decide(&mut self, resolution: Resolution) -> &SettledRequest {
        let id = &resolution.approval_id;
        let waiting = self.waiting.extract_if(.., |(it, _)| it.approval_id == *id).next();
        let (command, description) =
            waiting.map(|(request, _)| (request.command, request.description)).unwrap_or_default();
        let resolved_at_ms = now_ms();
        self.decisions.push_front(SettledRequest {
            resolution,
            command,
            description,
            resolved_at_ms,
        });
        self.decisions.truncate(DECISIONS_KEPT);
        &self.decisions[0]
    }
}

/// JSON escapes line breaks, so no text in it can start a field or an event of its own.
fn encode(event: &impl Serialize) -> Bytes {
    format!("data: {}\n\n", to_json(event)).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::approval::{Choice, Outcome};

    #[test]
    fn a_reader_that_falls_behind_is_cut_off_and_others_miss_nothing() {
        let hub = Hub::default();
        let (stalled, mut reading) = (hub.subscribe(None).unwrap(), hub.subscribe(None).unwrap());
        assert_eq!(reading.try_recv().unwrap(), READY);
        for number in 0..2 * BACKLOG {
            let (approval_id, run_id) = (format!("id{number}"), "run".to_owned());
            let (outcome, choice) = (Outcome::Denied, Choice::Deny);
            let ended = Resolution { approval_id, run_id, outcome, choice, by: None, reason: None };
            hub.publish(Event::Resolved(ended));
            let frame = reading.try_recv().unwrap();
            assert!(String::from_utf8_lossy(&frame).contains(&format!("\"id{number}\"")));
        }
        assert!(stalled.is_closed() && !reading.is_closed());
        assert_eq!(hub.decisions().len(), DECISIONS_KEPT);
    }
}
