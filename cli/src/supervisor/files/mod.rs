//! The supervisor's part in files: each change that a sensor reports is judged, and then saved.
//!
//! Reports come by the [`board`], by the socket and from the backstop. All pass [`Files::handle`],
//! under one lock and after the board has been emptied, so the journal has them in the order in
//! which they happen. What needs a verdict comes back as a [`Concern`], and is put to the judge
//! without that lock.

mod actor;
mod board;
mod guarding;
mod handling;
mod locate;
mod prospect;
mod serving;
mod steps;
mod unseen;

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

pub use actor::Actor;
use actor::Actors;
use board::Mailroom;
pub use guarding::concerns_alone;
use hermes_shim_preload::board::Board;
pub use prospect::Prospect;
use steps::Steps;

use super::Examiner;
use super::grants::Grants;
use crate::base::procfs::ProcessId;
use crate::base::sys;
use crate::undo::{Coverage, Recorder, StepId, Store};

/// A file system that hangs while we save from it must not hang the whole session.
const LOCK_PATIENCE: Duration = Duration::from_secs(20);
/// How often a long session lets old saves go.
const PRUNE_EVERY: Duration = Duration::from_secs(300);

pub struct Files {
    examiner: Arc<Examiner>,
    grants: Arc<Mutex<Grants>>,
    /// The board, and the descriptor by which a process joins it.
    board: Option<(&'static Board, OwnedFd)>,
    actors: Mutex<Actors>,
    state: Mutex<State>,
}

struct State {
    coverage: Coverage,
    /// Opened at the first change.
    recorder: Option<Recorder>,
    steps: Steps,
    mailroom: Mailroom,
    /// The commands that profile `relaxed` let pass because all would be saved.
    promised: HashSet<ProcessId>,
    /// The last trouble with the store, which is logged once.
    trouble: Option<(String, Instant)>,
    pruned: Instant,
}

impl Files {
    pub fn new(
        examiner: Arc<Examiner>,
        grants: Arc<Mutex<Grants>>,
        memory: Option<OwnedFd>,
    ) -> Self {
        let settings = examiner.settings();
        let coverage =
            Coverage::new(&settings.paths, settings.workspace.as_deref(), &settings.undo.exclude);
        let board = memory.and_then(|memory| Some((sys::board::map(&memory).ok()?, memory)));
        let (recorder, steps, mailroom, promised, trouble) = Default::default();
        let state = State {
            coverage,
            recorder,
            steps,
            mailroom,
            promised,
            trouble,
            pruned: Instant::now(),
        };
        let files =
            Self { examiner, grants, board, actors: Mutex::default(), state: Mutex::new(state) };
        files.open_board();
        files
    }

    /// The state, with all that has been posted taken in.
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let mut state = self.state_as_it_is()?;
        self.empty_board(&mut state);
        Some(state)
    }

    fn state_as_it_is(&self) -> Option<MutexGuard<'_, State>> {
        let mut began = None;
        loop {
            match self.state.try_lock() {
                Ok(state) => return Some(state),
                Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
                Err(TryLockError::WouldBlock) => {
                    match began.get_or_insert_with(Instant::now).elapsed() {
                        waited if waited > LOCK_PATIENCE => return None,
                        waited if waited.as_micros() < 100 => std::thread::yield_now(),
                        waited => std::thread::sleep((waited / 4).min(Duration::from_millis(5))),
                    }
                }
            }
        }
    }

    /// Whether the session made the path and all in it, if the journal tells.
    pub fn has_made(&self, path: &Path) -> Option<bool> {
        let state = &mut *self.state()?;
        self.open_recorder(state);
        state.recorder.as_ref()?.has_made(path, &mut state.coverage)
    }

    /// A tool command starts, which ends the bursts of those who start it.
    pub fn end_bursts_of(&self, starters: &[ProcessId]) {
        if let Some(mut state) = self.state() {
            let ended = state
                .steps
                .end_where(|family| starters.contains(&family) || family.find().is_none());
            self.end_steps(&mut state, &ended);
        }
    }

    /// A command runs unasked because all that it destroys is saved. So where a save fails, it is refused.
    pub fn promise_saves(&self, process: ProcessId) {
        if let Some(mut state) = self.state_as_it_is() {
            state.promised.retain(|process| process.find().is_some());
            state.promised.insert(process);
        }
    }

    /// Ends the steps that are over. Returns how soon to call again, if there is reason to.
    fn keep_time(&self, state: &mut State) -> Option<Duration> {
        let ended = state.steps.end_where(|family| family.find().is_none());
        self.end_steps(state, &ended);
        if state.steps.is_empty() {
            state.recorder.iter_mut().for_each(Recorder::tidy);
            self.flush(state);
        }
        if state.pruned.elapsed() > PRUNE_EVERY {
            let (store, settings) = (
                Store::new(&self.examiner.settings().paths),
                self.examiner.settings().undo.clone(),
            );
            state.pruned = Instant::now();
            let _ = std::thread::Builder::new().spawn(move || store.prune(&settings));
        }
        let lingers = state.recorder.as_ref().is_some_and(Recorder::has_open_entries);
        (!state.steps.is_empty())
            .then_some(Duration::from_millis(100))
            .or(lingers.then_some(Duration::from_millis(500)))
    }

    fn end_steps(&self, state: &mut State, ended: &[StepId]) {
        if ended.is_empty() {
            return;
        }
        self.advance_epoch();
        state.coverage.refresh();
        if let Some(recorder) = &mut state.recorder {
            recorder.hear_news();
            ended.iter().for_each(|&step| recorder.end_step(step));
        }
        self.flush(state);
    }

    fn open_recorder(&self, state: &mut State) {
        let settings = self.examiner.settings();
        let has_just_failed =
            state.trouble.as_ref().is_some_and(|(_, when)| when.elapsed() < Duration::from_secs(1));
        if state.recorder.is_none() && settings.saves_files() && !has_just_failed {
            sys::lease::survive_size_limit();
            match Recorder::open(settings, &mut state.coverage) {
                Ok(recorder) => state.recorder = Some(recorder),
                Err(error) => self.note_trouble(state, &error),
            }
        }
    }

    /// Whether the journal has taken all.
    fn flush(&self, state: &mut State) -> bool {
        let flushed = state.recorder.as_mut().map_or(Ok(()), Recorder::flush);
        flushed.inspect_err(|error| self.note_trouble(state, error)).is_ok()
    }

    fn note_trouble(&self, state: &mut State, error: &std::io::Error) {
        let message =
            format!("the undo store cannot be written, so changes are not saved: {error}");
        if state.trouble.as_ref().is_none_or(|(last, _)| *last != message) {
            self.examiner.notice(message.clone());
        }
        state.trouble = Some((message, Instant::now()));
    }

    /// The session is over.
    pub fn finish(&self) {
        let (settings, recorder) =
            (self.examiner.settings(), self.state().and_then(|mut state| state.recorder.take()));
        if let Some(recorder) = recorder {
            recorder.finish();
            Store::new(&settings.paths).prune(&settings.undo);
        }
    }

    /// Now and then: other programs may have filled the disk.
    pub fn mind_the_disk(&self) {
        if self.state_as_it_is().is_some_and(|state| state.recorder.is_some()) {
            Store::new(&self.examiner.settings().paths).make_room(0);
        }
    }
}
