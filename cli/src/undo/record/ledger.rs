//! What the recorder keeps in memory beside its journal. Whoever locks it does no slow work.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::inotify::WatchDescriptor;

use super::delegated::Delegation;
use super::watch::{Notice, Watch};
use crate::base::procfs::ProcessId;
use crate::undo::journal::Writer;
use crate::undo::model::{
    Class, Content, Event, FileState, Intent, Move, RepositoryState, StepHeader, StepKey, Time,
    Unit,
};
use crate::undo::tree_map::{TreeMap, lies_in};

/// A call that has been let through is made long before this. It may have failed unreported.
const LONGEST_CALL: Duration = Duration::from_secs(10);
/// What has been made beyond this many files counts as the user's.
const MOST_MADE: usize = 1 << 20;

pub type Thread = (ProcessId, i32);

pub struct Ledger {
    pub journal: Writer,
    pub watch: Watch,
    pub steps: HashMap<StepKey, StepProgress>,
    /// One for each open span of the fold.
    pub paths: TreeMap<OpenPath>,
    pub repositories: TreeMap<OpenRepository>,
    /// For each repository, the latest step in which git has collected its garbage.
    pub collecting: HashMap<PathBuf, StepKey>,
    pub renames: Vec<PendingRename>,
    pub external: super::external::ExternalSpans,
    /// Each thread's latest call, until its next report shows that the call is over.
    pub calls: HashMap<Thread, LatestCall>,
    /// How many announced renames are still to arrive at each path.
    pub arrivals: HashMap<PathBuf, u32>,
    /// Unsaved places in which something is saved all the same.
    pub followed: TreeMap<Class>,
    /// What the session has made, by its inode, with the time at which the session left it.
    pub made: HashMap<(u64, u64), i64>,
    pub has_gaps: bool,
    /// The last line of the latest complete round of looks. Steps that are taken in a round at a
    /// time get their numbers in order.
    pub round_end: Time,
    serial: u64,
}

pub struct StepProgress {
    pub header: Arc<StepHeader>,
    pub is_in_journal: bool,
    pub is_over: bool,
    pub last_call: Instant,
}

/// What the open span at a path has saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    /// Not enough for any further change of its content.
    Nothing,
    /// The file that was there, provided that it does lose its name.
    ByLink,
    /// Enough for what only adds to its end.
    Start,
    /// All that was there. What is there now, the step has written.
    Whole,
}

#[derive(Clone)]
pub struct OpenPath {
    pub step: StepKey,
    pub before: Option<FileState>,
    pub class: Class,
    pub unit: Option<Box<Unit>>,
    pub saved: Saved,
    /// It changes whenever a call is announced, so that an older look at the path is not believed.
    pub serial: u64,
    /// The mount point, if it may be slow.
    pub mount: Option<Arc<Path>>,
    pub calls: Vec<Call>,
    pub last_call: Instant,
    /// The session's descriptors that can write to it.
    pub writers: u32,
    /// Who opened the first of them.
    pub holder: Option<(ProcessId, Arc<StepHeader>)>,
    /// Its step is only there for what those descriptors write.
    pub is_held_open: bool,
    /// Every write since the span began has been heard of.
    pub is_watched: bool,
    /// The watch on the folder in which the session last touched it.
    pub folder_watch: Option<WatchDescriptor>,
    /// It was written to while the session had no descriptor. Setting a time looks the same.
    pub is_suspect: bool,
    pub is_foreign: bool,
    /// Others may open it meanwhile, and what changes in it is the step's all the same.
    pub may_be_shared: bool,
    /// The last call was to remove it.
    pub is_removed: bool,
    /// Some call was to take its name away, so it may be missing by the session's doing.
    pub may_be_gone: bool,
    pub is_made: bool,
    /// An editor has been asked to write it.
    pub delegation: Option<Box<Delegation>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It changes which file has the name.
    Name,
    Open,
    /// It changes the file without a descriptor.
    Inode,
}

/// A call that has been let through, and may not have been made yet.
#[derive(Clone)]
pub struct Call {
    pub thread: Thread,
    pub serial: u64,
    pub effect: Effect,
    /// The inode and the `ctime` that it found.
    pub found: Option<(u64, i64)>,
}

pub struct LatestCall {
    pub serial: u64,
    pub paths: Vec<PathBuf>,
    deadline: Instant,
}

#[derive(Clone)]
pub struct PendingRename {
    pub time: Time,
    pub intent: Intent,
    pub moving: Move,
    /// What was at the target. While it is there, the rename has not happened.
    pub occupant: Option<FileState>,
    pub call: Option<Call>,
    pub mount: Option<Arc<Path>>,
}

#[derive(Clone)]
pub struct OpenRepository {
    pub step: StepKey,
    pub before: Arc<(RepositoryState, Vec<u8>)>,
    pub serial: u64,
    pub mount: Option<Arc<Path>>,
    /// The processes that have announced a change of it.
    pub writers: Vec<ProcessId>,
}

impl Call {
    /// Whether the path shows that the call has been made.
    pub fn shows_in(&self, state: Option<&FileState>, open: &OpenPath) -> bool {
        let is_another = self.found.map(|(inode, _)| inode) != state.map(|state| state.inode);
        let is_touched = self.found.map(|(_, ctime)| ctime) != state.map(|state| state.ctime);
        match self.effect {
            Effect::Name => is_another,
            Effect::Inode => is_another || is_touched,
            // Another call may have touched it, and only the close says that this one is over.
            Effect::Open => is_another || open.writers == 0 || is_touched && !open.is_watched,
        }
    }
}

impl OpenPath {
    pub fn new(intent: &Intent, serial: u64) -> Self {
        let saved = match intent.state.as_ref().map(|state| (state.is_file(), &state.content)) {
            None => Saved::Whole,
            Some((false, _) | (_, Content::Unread)) => Saved::Nothing,
            Some((_, Content::Held(held))) if held.is_link => Saved::ByLink,
            Some((_, Content::Start(_))) => Saved::Start,
            Some(_) => Saved::Whole,
        };
        Self {
            step: intent.step,
            before: intent.state.clone(),
            class: intent.class,
            unit: intent.unit.clone().map(Box::new),
            saved,
            serial,
            mount: mount_of(&intent.path),
            calls: Vec::new(),
            last_call: Instant::now(),
            writers: 0,
            holder: None,
            is_held_open: intent.is_held_open,
            is_watched: false,
            folder_watch: None,
            is_suspect: false,
            is_foreign: false,
            may_be_shared: false,
            is_removed: false,
            may_be_gone: false,
            is_made: intent.state.is_none(),
            delegation: intent.delegated.map(|write| Box::new(Delegation::new(write))),
        }
    }

    /// Whether it is proved that the step itself has written what is there now.
    pub fn has_written(&self, state: &FileState) -> bool {
        let was_replaced = || self.before.as_ref().is_some_and(|it| it.inode != state.inode);
        let is_covered =
            self.saved == Saved::Whole || self.saved == Saved::ByLink && was_replaced();
        is_covered
            && state.is_file()
            && !state.has_other_names()
            && self.is_watched
            && !self.is_suspect
            && !self.is_foreign
    }

    pub fn is_database(&self) -> bool {
        self.before.as_ref().is_some_and(|before| before.database.is_some())
    }
}

impl PendingRename {
    pub fn concerns(&self, path: &Path) -> bool {
        lies_in(path, &self.intent.path) || lies_in(path, &self.moving.to)
    }

    pub fn lies_in(&self, folder: &Path) -> bool {
        lies_in(&self.intent.path, folder) || lies_in(&self.moving.to, folder)
    }
}

pub fn mount_of(path: &Path) -> Option<Arc<Path>> {
    crate::undo::disk::mounts::slow_mount(path).map(Arc::from)
}

impl Ledger {
    pub fn new(journal: Writer) -> Self {
        Self {
            journal,
            watch: Watch::default(),
            steps: HashMap::new(),
            paths: TreeMap::default(),
            repositories: TreeMap::default(),
            collecting: HashMap::new(),
            renames: Vec::new(),
            external: Default::default(),
            calls: HashMap::new(),
            arrivals: HashMap::new(),
            followed: TreeMap::default(),
            made: HashMap::new(),
            has_gaps: false,
            round_end: 0,
            serial: 0,
        }
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn begin_step(&mut self, header: Arc<StepHeader>, is_over: bool) -> StepKey {
        let step = self.journal.next_time();
        let progress =
            StepProgress { header, is_in_journal: false, is_over, last_call: Instant::now() };
        self.steps.insert(step, progress);
        step
    }

    /// Adds an event that names a step. A step that has none is never written down.
    pub fn add_for(&mut self, step: StepKey, event: &Event) -> Time {
        if let Some(progress) = self.steps.get_mut(&step).filter(|step| !step.is_in_journal) {
            progress.is_in_journal = true;
            self.journal.add(&Event::Begin { step, header: (*progress.header).clone() });
        }
        self.journal.add(event)
    }

    /// Makes a call its thread's latest.
    pub fn announce(&mut self, thread: Thread, step: StepKey) -> u64 {
        let serial = self.next_serial();
        let since = Instant::now();
        self.calls.insert(
            thread,
            LatestCall { serial, paths: Vec::new(), deadline: since + LONGEST_CALL },
        );
        if let Some(progress) = self.steps.get_mut(&step) {
            progress.last_call = since;
        }
        serial
    }

    /// The last supervisor may have let a call through that is still to be made, on any open path.
    pub fn await_lost_calls(&mut self, own: ProcessId) {
        let thread = (own, 0);
        let serial = self.next_serial();
        let deadline = Instant::now() + LONGEST_CALL;
        self.calls.insert(thread, LatestCall { serial, paths: Vec::new(), deadline });
        for (_, open) in self.paths.iter_mut() {
            let found = open.before.as_ref().map(|state| (state.inode, state.ctime));
            // Our own link has moved its `ctime`.
            let is_linked = open
                .before
                .as_ref()
                .is_some_and(|it| matches!(it.content, Content::Held(held) if held.is_link));
            let effect = if is_linked { Effect::Name } else { Effect::Inode };
            open.calls.push(Call { thread, serial, effect, found });
        }
    }

    /// Whether the call may be still to come.
    pub fn is_in_flight(&self, call: &Call) -> bool {
        let latest = self.calls.get(&call.thread);
        latest
            .is_some_and(|latest| latest.serial == call.serial && Instant::now() < latest.deadline)
    }

    /// Keeps the path open until the call is over.
    pub fn attach(&mut self, path: &Path, call: &Call) {
        let serial = self.next_serial();
        let calls = &mut self.calls;
        if let Some(latest) = calls.get_mut(&call.thread) {
            latest.paths.push(path.to_owned());
        }
        if let Some(open) = self.paths.get_mut(path) {
            open.serial = serial;
            open.last_call = Instant::now();
            open.calls.retain(|earlier| {
                earlier.thread != call.thread
                    && calls.get(&earlier.thread).is_some_and(|it| it.serial == earlier.serial)
            });
            open.calls.push(call.clone());
        }
    }

    /// Forgets the calls of these threads, and those that are too old to be still coming.
    pub fn conclude_calls(&mut self, of_ended: &[Thread]) {
        for thread in of_ended {
            self.calls.remove(thread);
        }
        self.calls.retain(|_, latest| Instant::now() < latest.deadline);
    }

    pub fn hear(&mut self, notices: Vec<Notice>) {
        for notice in notices {
            match notice {
                Notice::Arrived(path) | Notice::Written(path) | Notice::Closed(path)
                    if self.paths.get(&path).is_some_and(|open| open.delegation.is_some()) => {}
                Notice::Overflow => {
                    self.arrivals.clear();
                    for (_, open) in self.paths.iter_mut() {
                        open.is_watched = false;
                    }
                }
                Notice::Arrived(path) => {
                    if !self.take_arrival(&path) {
                        self.mark_foreign(&path);
                    }
                }
                Notice::Written(path) => {
                    if let Some(open) = self.paths.get_mut(&path) {
                        open.is_suspect |= open.writers == 0;
                    }
                }
                Notice::Closed(path) => match self.paths.get_mut(&path) {
                    Some(open) if open.writers > 0 => open.writers -= 1,
                    Some(open) if !open.is_database() || !is_command(&self.steps, open.step) => {
                        self.mark_foreign(&path);
                    }
                    _ => {}
                },
            }
        }
    }

    /// Something is at an open path. If its folder is not the one in which the session touched it,
    /// somebody else has put both there.
    pub fn check_folder(&mut self, path: &Path) {
        let present = self.watch.of(path);
        if let Some(open) = self.paths.get_mut(path)
            && open.folder_watch.is_some_and(|watch| Some(watch) != present)
        {
            open.is_foreign = true;
            open.is_watched = false;
        }
    }

    /// Whether a rename to this path was announced.
    pub fn take_arrival(&mut self, path: &Path) -> bool {
        match self.arrivals.get_mut(path) {
            Some(count) if *count > 1 => *count -= 1,
            Some(_) => drop(self.arrivals.remove(path)),
            None => return false,
        }
        true
    }

    fn mark_foreign(&mut self, path: &Path) {
        if let Some(open) = self.paths.get_mut(path) {
            open.is_foreign = true;
        }
    }

    /// Tells the fold, before a span is closed, what of the path's present state is not the step's.
    pub fn note_foreign(&mut self, path: &Path, open: &OpenPath) {
        let path = path.into();
        let event = match open.is_removed {
            // The step took it away, and somebody else has put another in its place.
            true => Event::Seen { path, state: None, unit: None },
            false => Event::Foreign { path },
        };
        self.journal.add(&event);
    }

    /// Whether the session made this file or folder, and nobody else has changed it.
    pub fn has_made(&self, path: &Path, state: &FileState) -> bool {
        match self.paths.get(path) {
            Some(open) => open.is_made && !open.is_foreign,
            None => self.made.get(&state.identity()).is_some_and(|&mtime| {
                state.is_folder() && mtime == i64::MAX || mtime == state.mtime
            }),
        }
    }

    pub fn note_made(&mut self, state: &FileState) {
        if self.made.len() < MOST_MADE {
            self.made
                .insert(state.identity(), if state.is_folder() { i64::MAX } else { state.mtime });
        }
    }
}

/// What changes in a database while a tool command has it open is that command's.
pub fn is_command(steps: &HashMap<StepKey, StepProgress>, step: StepKey) -> bool {
    steps.get(&step).is_some_and(|step| step.header.kind == crate::undo::model::StepKind::Command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_watch_that_has_heard_everything_proves_who_wrote() {
        let path = Path::new("/a");
        let file = FileState { mode: libc::S_IFREG, links: 1, ..FileState::default() };
        let closed = || Notice::Closed(path.into());
        for (notices, is_proved) in [
            (vec![Notice::Written(path.into()), closed()], true),
            (vec![closed(), closed()], false),
            (vec![closed(), Notice::Written(path.into())], false),
            (vec![Notice::Arrived(path.into())], false),
            (vec![Notice::Overflow], false),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let mut ledger = Ledger::new(Writer::create(&folder.path().join("journal")).unwrap());
            let open = OpenPath::new(&Intent::new(1, path.into(), None), 1);
            ledger.paths.insert(path, OpenPath { writers: 1, is_watched: true, ..open });
            ledger.hear(notices);
            assert_eq!(ledger.paths.get(path).unwrap().has_written(&file), is_proved);
        }
    }
}
