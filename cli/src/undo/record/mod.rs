//! Writing a session's journal, as the supervisor is told of each change before it happens.
//!
//! A change opens an *entry* for its path, with the path's state and content. Later changes by the
//! same step usually fall under that entry, and cost nothing. When the step ends, or the path is
//! needed otherwise, the entry is *closed*: the path's new state is recorded, so that undo can tell
//! whether anybody has changed it since, and if nothing differs the copy is dropped.

mod attempts;
mod closing;
mod coverage;
mod entry;
mod followed;
mod made;
mod opening;
mod operations;
mod watch;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use attempts::Attempt;
pub use attempts::Ending;
pub use coverage::Coverage;
use entry::Entry;
use followed::Followed;
use hermes_shim_rules::files::Habits;
use made::Made;
use watch::Watch;

use super::blobs::Blobs;
use super::format::{ChangeId, Line, Look, StepId};
use super::journal::{self, Writer};
use super::store::{Session, Store};
use super::tree_map::TreeMap;
use crate::base::procfs::ProcessId;
use crate::config::UndoSettings;
use crate::session::Settings;

/// A step that keeps this much of deleted files on the disk is told so.
const LARGE_DELETE: u64 = 1 << 30;
/// Past this many open entries they are closed, which bounds the memory.
const MOST_ENTRIES: usize = 60_000;
/// How long the last look at the disk's free room is trusted, and for how many bytes.
const ROOM_TRUSTED: (Duration, u64) = (Duration::from_millis(200), 1 << 20);

#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// `opens` says that a descriptor for writing comes of it.
    Create {
        path: &'a Path,
        is_folder: bool,
        opens: bool,
    },
    Write {
        path: &'a Path,
        appends: bool,
        opens: bool,
    },
    Remove(&'a Path),
    Mode(&'a Path),
    Link {
        from: &'a Path,
        to: &'a Path,
    },
    Rename {
        from: &'a Path,
        to: &'a Path,
        exchanges: bool,
    },
}

/// Who is about to change a file.
#[derive(Clone, Copy)]
pub struct Doer<'a> {
    pub step: StepId,
    /// The step's command, redacted.
    pub command: &'a str,
    pub process: ProcessId,
    pub thread: i32,
    pub habits: &'a Habits,
    /// It will say so if the call fails.
    pub reports_failure: bool,
    /// The call is not expected to fail.
    pub looks_possible: bool,
}

/// What came of a save.
#[derive(Default)]
pub struct Receipt {
    /// Why the old content is not saved.
    pub failure: Option<String>,
    /// For the program's stderr.
    pub notice: Option<String>,
}

#[derive(Default)]
struct Step {
    has_changed: bool,
    is_listed: bool,
    has_ended: bool,
    deleted_bytes: u64,
    /// What is left of the effort that may go into digests. See [`closing`].
    effort: u64,
    /// The repositories' own files that it changed.
    git_state: Vec<PathBuf>,
    gaps: Vec<String>,
}

pub struct Recorder {
    store: Store,
    session: Session,
    settings: UndoSettings,
    journal: Writer,
    _writing: File,
    blobs: Blobs,
    opened: Instant,
    last_id: u32,
    steps: BTreeMap<StepId, Step>,
    entries: TreeMap<Entry>,
    followed: Vec<Followed>,
    /// The entries of each file that has several names.
    shared: HashMap<(u64, u64), Vec<PathBuf>>,
    /// The last call of each thread, which may be under way or may fail.
    attempts: HashMap<(ProcessId, i32), Attempt>,
    last_attempt: u32,
    /// Counts the entries that were closed early. Across one, folders' entries must not be merged.
    barriers: u64,
    watch: Watch,
    made: Made,
    room_checked: (Instant, u64),
    /// Paths that were shredded, whose earlier copies are still to be dropped.
    shredded: Vec<PathBuf>,
    /// The room that the copies take, unless another supervisor has made some of them.
    held: Option<u64>,
    /// Its processes may lie.
    is_sandboxed: bool,
}

impl Recorder {
    /// Opens the session's journal, and closes the entries that a dead supervisor has left in it.
    pub fn open(session: &Settings, coverage: &mut Coverage) -> io::Result<Self> {
        let store = Store::new(&session.paths);
        let is_sandboxed = session.is_sandboxed;
        let (settings, session) = (session.undo.clone(), store.begin(session)?);
        let _writing = session.lock_for_writing()?;
        let (mut left_open, mut last_id) = (BTreeMap::new(), 0);
        journal::read(&session.journal(0), |line| match line {
            Line::Change(change) => {
                last_id = change.id.1;
                left_open.insert(change.id, change);
            }
            Line::After(after) if !after.provisional => drop(left_open.remove(&after.id)),
            Line::Covered(path) => coverage.cover(&path),
            _ => {}
        })?;
        let mut recorder = Self {
            journal: Writer::open(&session.journal(0))?,
            blobs: Blobs::of(&session.dir),
            // The next one may have been saved, but not yet written.
            last_id: if last_id > 0 { last_id + 1 } else { 0 },
            opened: Instant::now(),
            steps: BTreeMap::new(),
            entries: TreeMap::default(),
            followed: Vec::new(),
            shared: HashMap::new(),
            attempts: HashMap::new(),
            last_attempt: 0,
            barriers: 0,
            watch: Watch::new(),
            made: Made::default(),
            room_checked: (Instant::now(), u64::MAX),
            shredded: Vec::new(),
            held: (last_id == 0).then_some(0),
            is_sandboxed,
            store,
            session,
            settings,
            _writing,
        };
        let _ = recorder.blobs.remove(ChangeId(0, last_id + 1));
        left_open.into_values().for_each(|change| recorder.take_over(change));
        Ok(recorder)
    }

    /// Saves what the operation would destroy. Nothing of it is certain until [`Self::flush`].
    pub fn before(
        &mut self,
        doer: &Doer<'_>,
        operation: Operation<'_>,
        coverage: &mut Coverage,
    ) -> Receipt {
        if self.entries.len() >= MOST_ENTRIES || self.watch.is_full() {
            self.close_idle_entries();
        }
        self.begin_step(doer.step, doer.command);
        self.journal.reserve_room();
        let kept_before = self.step(doer.step).deleted_bytes;
        let failure = self.record(doer, operation, coverage).unwrap_or_else(|error| {
            // What is not there, or cannot be reached by us, the call will not destroy.
            let is_harmless = super::spot::leads_nowhere(&error)
                || error.kind() == io::ErrorKind::PermissionDenied;
            let cause = format!("a file could not be looked at: {}", super::blobs::cause(&error));
            (!is_harmless).then(|| self.gap(doer.step, doer.command, &cause)).map(|()| cause)
        });
        let is_large =
            kept_before <= LARGE_DELETE && self.step(doer.step).deleted_bytes > LARGE_DELETE;
        let notice = is_large.then(|| {
            format!(
                "hermes-shim: this deletes more than 1 GB, but frees no space yet: the files are kept so that \
                 it can be undone. Do not delete more to make room. The user can free it with \
                 `hermes-shim forget --session {}`.\n",
                self.session.header.run_id
            )
        });
        Receipt { failure, notice }
    }

    /// Says that a step may have changed more than is recorded.
    pub fn gap(&mut self, step: StepId, command: &str, cause: &str) {
        self.begin_step(step, command);
        self.note_gap(step, cause);
    }

    fn note_gap(&mut self, step: StepId, cause: &str) {
        let known = self.step(step);
        if known.gaps.len() < 8 && !known.gaps.iter().any(|gap| gap == cause) {
            known.gaps.push(cause.into());
            known.has_changed = true;
            self.made.has_gaps = true;
            self.journal.add(&Line::Gap { step, cause: cause.into() });
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.journal.flush()
    }

    /// The paths whose earlier copies are to go. That takes long, so it is left to the caller.
    pub fn take_shredded(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.shredded)
    }

    /// Whether the session made the path and all in it.
    pub fn has_made(&self, path: &Path, coverage: &mut Coverage) -> Option<bool> {
        self.made.holds_all(path, coverage)
    }

    pub fn has_made_file(&self, path: &Path, look: &Look) -> bool {
        self.made.is_intact(path, look)
    }

    fn begin_step(&mut self, step: StepId, command: &str) {
        self.steps.entry(step).or_insert_with(|| {
            self.journal.add(&Line::Step { step, command: command.into() });
            Step { effort: closing::EFFORT, ..Step::default() }
        });
    }

    fn step(&mut self, step: StepId) -> &mut Step {
        self.steps.entry(step).or_default()
    }

    fn next_id(&mut self) -> ChangeId {
        self.last_id += 1;
        ChangeId(0, self.last_id)
    }
}

/// [`Store::make_room`], without asking the kernel for every small file.
fn make_room(store: &Store, checked: &mut (Instant, u64), bytes: u64) -> bool {
    checked.1 = checked.1.saturating_add(bytes);
    if checked.0.elapsed() < ROOM_TRUSTED.0 && checked.1 < ROOM_TRUSTED.1 {
        return true;
    }
    let has_room = store.make_room(bytes);
    let is_ample = has_room && store.spare_room() > i128::from(bytes + ROOM_TRUSTED.1);
    *checked = (Instant::now(), if is_ample { 0 } else { u64::MAX });
    has_room
}
