//! What waits, and who listens.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};

use hyper::body::Bytes;
use tokio::sync::mpsc;

use super::frames::{Dialect, Frames};
use super::history::{Decision, History};
use crate::base::clock::now_ms;
use crate::base::sync::lock;
use crate::protocol::approval::{Event, Request};

/// Half of all connections, so that streams never crowd out an answer.
pub const MOST_STREAMS: usize = 64;
/// A reader that falls this many events behind is cut off. It reconnects, and gets the replay.
const BACKLOG: usize = 1024;
const IDS_KEPT: usize = 10_000;
/// Tells a reader that the replay is complete.
const READY: &[u8] = b": ready\n\n";
const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";

#[derive(Default)]
pub struct Hub(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: Vec<(Request, Frames)>,
    /// Newest first.
    seen_ids: VecDeque<String>,
    readers: Vec<Reader>,
}

struct Reader {
    /// `None` follows all sessions.
    run_id: Option<String>,
    dialect: Dialect,
    queue: mpsc::Sender<Bytes>,
}

impl Reader {
    fn follows(&self, run_id: &str) -> bool {
        self.run_id.as_ref().is_none_or(|own| own == run_id)
    }
}

impl Hub {
    /// Never waits for a reader.
    pub fn publish(&self, event: Event, history: &History) {
        let mut state = self.state();
        let (run_id, frames) = match event {
            Event::Required(request) => {
                let run_id = request.run_id.clone();
                let frames = Frames::required(&request);
                state.note_id(&request.approval_id);
                state.waiting.push((*request, frames.clone()));
                (run_id, frames)
            }
            Event::Resolved(resolution) => {
                let id = &resolution.approval_id;
                let waited = state.waiting.extract_if(.., |(it, _)| it.approval_id == *id).next();
                let request = waited.map(|(request, _)| request).unwrap_or_default();
                let decision = Decision::of_event(resolution, request, now_ms());
                history.note_event(&decision);
                (decision.resolution.run_id.clone(), Frames::resolved(&decision))
            }
            // Streams have two kinds of event. A replay and the list have the new count.
            Event::Shared { approval_id, commands } => {
                for (request, frames) in &mut state.waiting {
                    if request.approval_id == approval_id {
                        request.commands = commands;
                        *frames = Frames::required(request);
                    }
                }
                return;
            }
        };
        state.readers.retain(|reader| {
            !reader.follows(&run_id) || reader.queue.try_send(frames.get(reader.dialect)).is_ok()
        });
    }

    /// A queue that holds what waits now, and then gets each change. `None` if there are too many.
    pub fn subscribe(
        &self,
        run_id: Option<String>,
        dialect: Dialect,
    ) -> Option<mpsc::Receiver<Bytes>> {
        let mut state = self.state();
        state.readers.retain(|reader| !reader.queue.is_closed());
        if state.readers.len() >= MOST_STREAMS {
            return None;
        }
        let (queue, receiver) = mpsc::channel(state.waiting.len() + BACKLOG);
        let reader = Reader { run_id, dialect, queue };
        let replay = state.waiting.iter().filter(|(request, _)| reader.follows(&request.run_id));
        for frame in
            replay.map(|(_, frames)| frames.get(dialect)).chain([Bytes::from_static(READY)])
        {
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

    pub fn note_id(&self, approval_id: &str) {
        self.state().note_id(approval_id);
    }

    pub fn has_seen(&self, approval_id: &str) -> bool {
        self.state().seen_ids.iter().any(|seen| seen == approval_id)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl State {
    fn note_id(&mut self, approval_id: &str) {
        self.seen_ids.push_front(approval_id.to_owned());
        self.seen_ids.truncate(IDS_KEPT);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::paths::Paths;
    use crate::protocol::approval::{Choice, Outcome, Resolution};

    #[test]
    fn a_reader_that_falls_behind_is_cut_off_and_others_miss_nothing() {
        let hub = Hub::default();
        let history = History::new(&Paths::from_env());
        let [stalled, mut reading] = [(); 2].map(|()| hub.subscribe(None, Dialect::Own).unwrap());
        assert_eq!(reading.try_recv().unwrap(), READY);
        for number in 0..2 * BACKLOG {
            let approval_id = format!("id{number}");
            let run_id = "run".to_owned();
            let outcome = Outcome::Denied;
            let choice = Choice::Deny;
            let ended = Resolution { approval_id, run_id, outcome, choice, by: None, reason: None };
            hub.publish(Event::Resolved(ended), &history);
            let frame = reading.try_recv().unwrap();
            assert!(String::from_utf8_lossy(&frame).contains(&format!("\"id{number}\"")));
        }
        assert!(stalled.is_closed() && !reading.is_closed());
    }
}
