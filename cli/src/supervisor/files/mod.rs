//! The supervisor's part in files: each change that a sensor reports is judged, and then saved.
//!
//! Reports come by the [`board`], by the socket and from the backstop. All pass [`Files::handle`],
//! after the reports that nobody waits for have been taken in, so the journal has them in the order
//! in which they happen. No lock is held while a file is read or a person is asked.

mod actor;
mod board;
mod clock;
mod external;
mod guarding;
mod locate;
mod own_work;
mod prospect;
mod recording;
mod reported;
mod serving;
mod steps;
mod unseen;

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

pub use actor::Actor;
use actor::Actors;
use board::UnsavedList;
pub use guarding::concerns_alone;
use hermes_shim_preload::board::Board;
use nix::sys::eventfd::{EfdFlags, EventFd};
pub use prospect::Prospect;
use steps::{RecentCallers, Steps};

use super::Examiner;
use super::grants::Grants;
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::base::sys;
use crate::undo::{Classifier, Host, Recorder, Store};

/// A store that could not be opened is tried again after this long.
const RETRY: Duration = Duration::from_secs(1);

pub struct Files {
    this: Weak<Self>,
    examiner: Arc<Examiner>,
    grants: Arc<Mutex<Grants>>,
    classifier: Arc<Classifier>,
    /// The board, and the descriptor by which a process joins it.
    board: Option<(&'static Board, OwnedFd)>,
    unsaved: Mutex<UnsavedList>,
    /// Held while the reports that nobody waits for are taken in.
    intake: Mutex<()>,
    actors: Mutex<Actors>,
    steps: Mutex<Steps>,
    callers: Mutex<RecentCallers>,
    /// Wakes the thread that keeps the steps' time.
    alarm: Option<EventFd>,
    /// Opened at the first change.
    recorder: OnceLock<Arc<Recorder>>,
    /// When it last could not be opened. It is locked while it is being opened.
    opening: Mutex<Option<Instant>>,
    /// The commands that were let pass because all would be saved.
    promised: Mutex<HashSet<ProcessId>>,
    /// The last trouble with the store, which is logged once.
    trouble: Mutex<String>,
}

impl Host for Weak<Files> {
    fn catch_up(&self) {
        self.upgrade().inspect(|files| files.catch_up());
    }

    fn watches_dropped(&self) {
        self.upgrade().inspect(|files| files.advance_epoch());
    }

    fn trouble(&self, message: String) {
        self.upgrade().inspect(|files| files.note_trouble(message));
    }
}

impl Files {
    pub fn new(
        examiner: Arc<Examiner>,
        grants: Arc<Mutex<Grants>>,
        memory: Option<OwnedFd>,
    ) -> Arc<Self> {
        let settings = examiner.settings();
        let classifier =
            Classifier::new(&settings.paths, settings.workspace.as_deref(), &settings.undo.exclude);
        // Without the board, every report comes by the socket.
        let board = memory.and_then(|memory| Some((sys::board::map(&memory).ok()?, memory)));
        let files = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            examiner,
            grants,
            classifier: Arc::new(classifier),
            board,
            unsaved: Mutex::default(),
            intake: Mutex::default(),
            actors: Mutex::default(),
            steps: Mutex::default(),
            callers: Mutex::default(),
            alarm: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK).ok(),
            recorder: OnceLock::new(),
            opening: Mutex::default(),
            promised: Mutex::default(),
            trouble: Mutex::default(),
        });
        files.open_board();
        files
    }

    /// `None` if the session saves nothing, or its store cannot be written.
    fn recorder(&self) -> Option<&Arc<Recorder>> {
        let settings = self.examiner.settings();
        if self.recorder.get().is_none() && settings.saves_files() {
            let mut failed = lock(&self.opening);
            if self.recorder.get().is_none() && failed.is_none_or(|when| when.elapsed() > RETRY) {
                sys::lease::survive_size_limit();
                match Recorder::open(
                    settings,
                    Arc::clone(&self.classifier),
                    Box::new(self.this.clone()),
                ) {
                    Ok(recorder) => drop(self.recorder.set(recorder)),
                    Err(error) => {
                        self.note_trouble(error.to_string());
                        *failed = Some(Instant::now());
                    }
                }
            }
        }
        self.recorder.get()
    }

    fn note_trouble(&self, message: String) {
        let mut last = lock(&self.trouble);
        if *last != message {
            self.examiner.notice(format!("changes may not be saved: {message}"));
            *last = message;
        }
    }

    /// Whether the session made the path and all in it, if the journal tells.
    pub fn has_made(&self, path: &Path) -> Option<bool> {
        self.catch_up();
        self.recorder()?.has_made(path)
    }

    /// A command runs unasked because all that it destroys is saved. So where a save fails, it is refused.
    pub fn promise_saves(&self, process: ProcessId) {
        let mut promised = lock(&self.promised);
        promised.retain(|process| process.find().is_some());
        promised.insert(process);
    }

    /// The session is over.
    pub fn finish(&self) {
        self.catch_up();
        self.note_unreported();
        if let Some(Err(error)) = self.recorder.get().map(|recorder| recorder.finish()) {
            self.note_trouble(error.to_string());
        }
    }

    /// Now and then: other programs may have filled the disk.
    pub fn mind_the_disk(&self) {
        let settings = self.examiner.settings();
        let store = Store::new(&settings.paths).with_limits(&settings.undo);
        if let Some(Err(error)) = self.recorder.get().map(|_| store.mind_the_disk()) {
            self.note_trouble(error.to_string());
        }
    }
}
