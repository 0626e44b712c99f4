//! Before a call: which path it touches, how, and whether that is recorded.

use std::path::{Path, PathBuf};

use super::ledger::{Call, Effect, OpenPath, Saved};
use super::{Caller, Operation, Receipt, Recorder};
use crate::base::procfs::ProcessId;
use crate::undo::classify::{Subject, Treatment};
use crate::undo::disk::{Cursor, Location, mounts, sqlite, state_at};
use crate::undo::model::{Class, FileState, StepKey};
use crate::undo::{NeedsTime, Pace};

/// What a call does to one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Touch {
    Create {
        opens: bool,
    },
    Open {
        appends: bool,
        truncates: bool,
        opens: bool,
    },
    Truncate,
    Mode,
    Remove,
    /// It is renamed, and lives on under its new name.
    Leave,
    /// Another file takes its name.
    Replace,
    /// SQLite writes or removes one of the files beside this database.
    Log,
}

/// A path, and what is there.
pub(super) struct Target {
    pub path: PathBuf,
    pub found: Option<(Location, FileState)>,
}

/// One call, once it is known to be recorded.
pub(super) struct Recording<'a> {
    pub caller: &'a Caller<'a>,
    pub step: StepKey,
    pub serial: u64,
    pub pace: Pace,
}

impl Target {
    pub fn state(&self) -> Option<&FileState> {
        self.found.as_ref().map(|(_, state)| state)
    }

    pub fn subject(&self) -> Subject {
        self.state().map(Subject::of).unwrap_or_default()
    }

    /// Where case is ignored, it has the name that the folder has for the file.
    pub fn at(path: &Path, pace: Pace) -> Result<Self, NeedsTime> {
        pace.allows_access_to(path)?;
        // What we cannot reach, the caller cannot either, and its call will fail.
        let mut location = Cursor::default().find(path).unwrap_or_default();
        let mut path = path.to_owned();
        if let Some(location) = &mut location
            && let Some(name) = location.other_spelling(&path)
        {
            path.set_file_name(&name);
            location.name = name;
        }
        let state = location.as_ref().and_then(|location| location.state().unwrap_or_default());
        Ok(Self { path, found: location.zip(state) })
    }
}

impl Recorder {
    /// With [`NeedsTime`], nothing has been recorded, and the caller must come back patiently.
    pub fn record(
        &self,
        caller: &Caller<'_>,
        operation: Operation<'_>,
        pace: Pace,
    ) -> Result<Receipt, NeedsTime> {
        if let Operation::Create { path, .. }
        | Operation::Link { to: path, .. }
        | Operation::Rename { to: path, .. } = operation
        {
            self.classifier.note_possible_tag(path, || self.may_be_tagged(path));
        }
        // It may have a span although this call is not recorded.
        if let Operation::Remove(path) | Operation::Rename { from: path, .. } = operation
            && let Some(open) = self.ledger().paths.get_mut(path)
        {
            open.may_be_gone = true;
        }
        let (path, touch) = match operation {
            Operation::Rename { from, to, swaps } => {
                return self.rename(caller, from, to, swaps, pace);
            }
            Operation::Cross { from, to } => return self.cross(caller, from, to, pace),
            Operation::Create { path, opens, .. } => (path, Touch::Create { opens }),
            Operation::Link { to, .. } => (to, Touch::Create { opens: false }),
            Operation::Open { path, appends, truncates, opens } => {
                (path, Touch::Open { appends, truncates, opens })
            }
            Operation::Truncate(path) => (path, Touch::Truncate),
            Operation::Remove(path) => (path, Touch::Remove),
            Operation::Mode(path) => (path, Touch::Mode),
        };
        self.resolve_renames_before(path, pace)?;
        if let Operation::Link { from, to } = operation
            && let Some(receipt) = self.follow_link(caller, from, to, pace)?
        {
            return Ok(receipt);
        }
        if self.is_out_of_sight(path, caller) {
            return Ok(Receipt::default());
        }
        let makes_folder = matches!(operation, Operation::Create { is_folder: true, .. });
        let creates = matches!(touch, Touch::Create { .. });
        let mut target = match creates {
            true => Target { path: path.to_owned(), found: None },
            false => Target::at(path, pace)?,
        };
        // A socket that came back would only block its server.
        let special = [libc::S_IFSOCK, libc::S_IFBLK, libc::S_IFCHR];
        if target.state().is_some_and(|state| special.contains(&state.kind())) {
            return Ok(Receipt::default());
        }
        let mut touch = touch;
        if let Some(database) = self.database_beside(&target, pace)?.filter(|_| !makes_folder) {
            // Nobody waits for a new log, so the database could change while it is read.
            if database.found.is_none() || pace == Pace::Unwaited {
                return Ok(Receipt::default());
            }
            target = database;
            touch = Touch::Log;
        }
        let mut subject = Subject { is_being_removed: touch == Touch::Remove, ..target.subject() };
        subject.is_folder |= makes_folder;
        subject.is_being_created = matches!(touch, Touch::Create { .. });
        subject.changes_other_names = matches!(touch, Touch::Open { .. } | Touch::Truncate)
            && target.state().is_some_and(FileState::has_other_names);
        let treatment = self.treatment(&target.path, subject, caller, pace);
        if creates {
            self.classifier.note_creation(path, makes_folder);
        }
        let treatment = self.attend_repository(treatment?, &target, touch, caller, pace)?;
        let Treatment::Saved(class, unit) = treatment else { return Ok(Receipt::default()) };
        // Shredders end by emptying the file and renaming it to zeros.
        if caller.policy.shreds && target.state().is_some_and(|state| state.size == 0) {
            return Ok(Receipt::default());
        }
        let recording = self.recording(caller, pace);
        if touch == Touch::Mode && subject.is_folder {
            self.close_modes_below(&target.path);
        }
        if caller.delegated.is_some() {
            self.close_delegated_at(&target.path);
        }
        let links_own_file = matches!(operation, Operation::Link { from, .. }
            if !mounts::is_slow(from)
                && matches!(state_at(from), Ok(Some(state)) if self.has_made_file(from, &state)));
        let prepared = self.prepare(&recording, target, touch, (class, unit))?;
        let mut ledger = self.ledger();
        let receipt = self.commit(&mut ledger, &recording, prepared);
        if let Operation::Link { to, .. } = operation
            && let Some(open) = ledger.paths.get_mut(to)
        {
            // It is another name of a file that the step need not have written.
            open.saved = Saved::Nothing;
            open.is_made = links_own_file;
        }
        Ok(receipt)
    }

    /// The thread's latest call is over.
    pub fn conclude(&self, process: ProcessId, thread: i32) {
        self.ledger().calls.remove(&(process, thread));
    }

    /// The thread's latest call has failed, or is not going to be made.
    pub fn conclude_failed(&self, process: ProcessId, thread: i32) {
        let mut ledger = self.ledger();
        let Some(latest) = ledger.calls.remove(&(process, thread)) else { return };
        let is_it = |call: &Call| call.serial == latest.serial;
        if let Some(at) = ledger.renames.iter().position(|it| it.call.as_ref().is_some_and(is_it)) {
            self.settle_rename(&mut ledger, at, false);
        }
        for path in &latest.paths {
            ledger.take_arrival(path);
            let Some(open) = ledger.paths.get(path) else { continue };
            let has_other_calls = open.calls.iter().any(|call| ledger.is_in_flight(call));
            let Some(open) = ledger.paths.get_mut(path) else { continue };
            if open.calls.iter().any(|call| is_it(call) && call.effect == Effect::Open) {
                open.writers = open.writers.saturating_sub(1);
            }
            let is_still_there = open.mount.is_none()
                && open.before.as_ref().is_some_and(|before| {
                    let now = state_at(path).unwrap_or_default();
                    now.is_some_and(|now| now.stamp() == before.stamp())
                });
            if is_still_there && !has_other_calls {
                open.is_removed = false;
                // The program may count the file's names next, as gzip does.
                if let Some(before) = open.before.as_mut().filter(|_| open.saved == Saved::ByLink) {
                    self.holding.release(&std::mem::take(&mut before.content));
                    open.saved = Saved::Nothing;
                }
            }
        }
    }

    pub(super) fn recording<'a>(&self, caller: &'a Caller<'a>, pace: Pace) -> Recording<'a> {
        let step = (caller.step)();
        let serial = self.ledger().announce((caller.process, caller.thread), step);
        Recording { caller, step, serial, pace }
    }

    /// Whether names alone show that nothing at the path is saved.
    pub(super) fn is_out_of_sight(&self, path: &Path, caller: &Caller<'_>) -> bool {
        self.classifier.unsaved_by_name(path, caller.policy).is_some()
            && self.ledger().followed.nearest(path).is_none()
    }

    pub(super) fn treatment(
        &self,
        path: &Path,
        subject: Subject,
        caller: &Caller<'_>,
        pace: Pace,
    ) -> Result<Treatment, NeedsTime> {
        let treatment = match self.classifier.classify(path, subject, caller.policy, pace) {
            // It cannot be sent back, and a new file that is recorded needlessly costs nothing.
            Err(NeedsTime) if pace == Pace::Unwaited => Treatment::Saved(Class::Shown, None),
            treatment => treatment?,
        };
        let is_unsaved = matches!(treatment, Treatment::Temporary | Treatment::ToolMade);
        let followed = is_unsaved.then(|| self.ledger().followed.nearest(path).map(|(_, it)| *it));
        Ok(followed.flatten().map_or(treatment, |class| Treatment::Saved(class, None)))
    }

    /// The SQLite database whose log or shared memory this is. It may have just been removed.
    pub(super) fn database_beside(
        &self,
        target: &Target,
        pace: Pace,
    ) -> Result<Option<Target>, NeedsTime> {
        let Some(path) = sqlite::database_named_by(&target.path) else { return Ok(None) };
        self.resolve_renames_before(&path, pace)?;
        let was_database = self.ledger().paths.get(&path).is_some_and(OpenPath::is_database);
        let database = match Target::at(&path, pace) {
            Err(NeedsTime) if pace == Pace::Unwaited => Target { path, found: None },
            database => database?,
        };
        let filled = database.state().filter(|state| state.size > 0);
        let is_database = filled.map_or(was_database, |state| state.database.is_some());
        let belongs_to_it = |(location, state): &(Location, FileState)| {
            state.is_file() && sqlite::may_be_companion(location)
        };
        Ok((is_database && target.found.as_ref().is_none_or(belongs_to_it)).then_some(database))
    }
}
