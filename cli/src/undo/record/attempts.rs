//! A change is recorded before its call is made, so the record goes again if the call fails.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::entry::{Entry, State};
use super::{Doer, Recorder};
use crate::base::procfs::ProcessId;
use crate::undo::format::{ChangeId, Content, Look};
use crate::undo::spot;

/// A call that was reported longer ago than this has been made, unless its process is stopped.
const CALL_TIME: Duration = Duration::from_secs(1);

/// A thread's last call.
pub struct Attempt {
    number: u32,
    made: Instant,
    /// Each path with its entry, and the state of that if it was open already.
    touched: Vec<(PathBuf, ChangeId, Option<State>)>,
    probe: Option<Probe>,
    reports_failure: bool,
}

/// A file that a call takes from its path.
struct Probe {
    look: Look,
    from: PathBuf,
    to: Option<PathBuf>,
}

impl Probe {
    /// Both places count, as a later call may have linked the file back.
    fn is_unmoved(&self) -> bool {
        let holds_it = |path: &Path| {
            spot::look(path)
                .is_ok_and(|look| look.is_some_and(|look| look.stamp() == self.look.stamp()))
        };
        holds_it(&self.from) && !self.to.as_deref().is_some_and(holds_it)
    }
}

/// How it is known that a thread's last call is over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The thread has reported another.
    NextCall,
    Failure,
    /// Its process is gone, and may have been killed before it could make the call.
    Exit,
}

impl Recorder {
    pub(super) fn begin_attempt(&mut self, doer: &Doer<'_>) {
        self.last_attempt = self.last_attempt.wrapping_add(1);
        let attempt = Attempt {
            number: self.last_attempt,
            made: Instant::now(),
            touched: Vec::new(),
            probe: None,
            reports_failure: doer.reports_failure,
        };
        self.attempts.insert((doer.process, doer.thread), attempt);
    }

    pub(super) fn note_attempt(
        &mut self,
        doer: &Doer<'_>,
        path: &Path,
        id: ChangeId,
        state: Option<State>,
    ) {
        if let Some(attempt) = self.attempts.get_mut(&(doer.process, doer.thread)) {
            attempt.touched.push((path.to_owned(), id, state));
        }
    }

    pub(super) fn probe(&mut self, doer: &Doer<'_>, look: &Look, from: &Path, to: Option<&Path>) {
        if let Some(attempt) = self.attempts.get_mut(&(doer.process, doer.thread)) {
            attempt.probe = Some(Probe {
                look: look.clone(),
                from: from.to_owned(),
                to: to.map(Path::to_owned),
            });
        }
    }

    /// Lets a removal fall under the entry of one that is reported and not yet made, if there is
    /// such a one. Only one of the two calls will find the file.
    pub(super) fn joins_removal(&mut self, doer: &Doer<'_>, path: &Path, now: &Look) -> bool {
        let Some(entry) = self.entries.get_mut(path).filter(|entry| entry.state.is_gone) else {
            return false;
        };
        let (id, state) = (entry.id, entry.state);
        // The store's own link has changed the file's `ctime`.
        let is_linked = entry.content == Content::Link && entry.is_still_at(Some(now));
        let earlier = self.attempts.values().find(|attempt| attempt.number == state.attempt);
        let is_same_file = earlier
            .and_then(|attempt| attempt.probe.as_ref())
            .is_some_and(|probe| probe.from == path && (is_linked || probe.look.is_untouched(now)));
        if is_same_file {
            entry.state.attempt = self.last_attempt;
            self.note_attempt(doer, path, id, Some(state));
        }
        is_same_file
    }

    /// The thread's last call is over. Call this for every report.
    pub fn conclude(&mut self, process: ProcessId, thread: i32, ending: Ending) {
        let Some(attempt) = self.attempts.remove(&(process, thread)) else { return };
        let has_failed = match ending {
            Ending::Failure => true,
            Ending::NextCall if attempt.reports_failure => false,
            Ending::NextCall | Ending::Exit => {
                attempt.probe.as_ref().is_some_and(Probe::is_unmoved)
            }
        };
        if !has_failed {
            return;
        }
        for (path, id, state) in attempt.touched.into_iter().rev() {
            // A later call that fell under the entry needs its copy, and may have reused the inode.
            let is_last =
                |entry: &&mut Entry| entry.id == id && entry.state.attempt == attempt.number;
            match (self.entries.get_mut(&path).filter(is_last), state) {
                (Some(entry), Some(state)) => entry.state = state,
                (Some(_), None) => self.cancel(&path),
                (None, _) => self.hand_on(attempt.number, id, state),
            }
        }
    }

    /// If the call that followed a failed one under its entry fails too, it takes back both.
    fn hand_on(&mut self, failed: u32, id: ChangeId, state_before: Option<State>) {
        let touched = self.attempts.values_mut().flat_map(|attempt| &mut attempt.touched);
        for (_, entry, state) in touched {
            if *entry == id && state.is_some_and(|state| state.attempt == failed) {
                *state = state_before;
            }
        }
    }

    pub(super) fn conclude_exited(&mut self) {
        let over = self.attempts.keys().filter(|(process, _)| process.find().is_none());
        for (process, thread) in over.copied().collect::<Vec<_>>() {
            self.conclude(process, thread, Ending::Exit);
        }
    }

    pub(super) fn may_be_under_way(&self, entry: &Entry, except: Option<&Doer<'_>>) -> bool {
        let is_recent = entry.is_inherited && self.opened.elapsed() < CALL_TIME;
        is_recent
            || entry.state.foretold_by.is_some_and(|process| process.find().is_some())
            || self.attempts.iter().any(|(&(process, thread), attempt)| {
                attempt.touched.iter().any(|(_, id, _)| *id == entry.id)
                    && except.is_none_or(|doer| (doer.process, doer.thread) != (process, thread))
                    && process.find().is_some_and(|process| {
                        process.is_stopped || attempt.made.elapsed() < CALL_TIME
                    })
            })
    }
}
