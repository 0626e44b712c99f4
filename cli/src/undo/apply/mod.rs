//! Running a plan. Each action checks its precondition again, saves what it replaces, and is
//! written to a journal like any step's call. So a second run finishes a killed one, and `redo` is
//! the undo of that step.

mod database;
mod external;
mod repository;
mod writing;

use std::path::Path;

pub(super) use writing::remove_draft_beside;

use super::Pace;
use super::disk::{Cursor, Location, state_at};
use super::error::Result;
use super::journal::Writer;
use super::model::{ChangeId, Content, Event, FileState, Intent, Move, StepKey, Unit};
use super::plan::{Action, Expected, Method, Obstacle, Plan, Report, Work};
use super::record::{Holding, Need};
use super::store::{Index, Indexer};
use super::tree_map::TreeMap;

type Attempt<T = ()> = std::result::Result<T, Obstacle>;

struct Applying<'a> {
    index: &'a Index,
    /// The journal's name, which drafts carry too.
    name: &'a str,
    journal: Writer,
    holding: Holding,
    step: StepKey,
    cursor: Cursor,
    /// Where an action has failed, later ones would build on what is not there.
    failed_paths: TreeMap<()>,
    failed_units: Vec<Unit>,
    /// The changes that needed nothing done.
    marked: Vec<ChangeId>,
}

impl Plan {
    /// `progress` is told how many actions are done, and how many there are.
    pub fn apply(mut self, progress: &dyn Fn(usize, usize)) -> Result<Report> {
        let has_work = self.actions.iter().any(|action| !matches!(action.work, Work::Leave(_)));
        let session = self
            .session
            .clone()
            .filter(|_| has_work || !self.passed.is_empty() || self.undo.is_some());
        let Some(session) = session else { return Ok(self.report()) };
        let store = self.index.store().clone();
        crate::base::sys::lease::survive_size_limit();
        let (name, mut journal) = store.begin_restoring(session)?;
        let step = journal.next_time();
        journal.add(&Event::Begin { step, header: self.header.clone() });
        let mut applying = Applying {
            index: &self.index,
            name: &name,
            journal,
            holding: Holding::new(&store, &name, store.limits().max_copy),
            step,
            cursor: Cursor::default(),
            failed_paths: TreeMap::default(),
            failed_units: Vec::new(),
            marked: Vec::new(),
        };
        let total = self.actions.len();
        for (position, action) in self.actions.iter_mut().enumerate() {
            progress(position, total);
            if let Err(obstacle) = applying.run(action) {
                applying.note_failure(action);
                action.work = Work::Leave(obstacle);
            }
        }
        let Applying { mut journal, marked, .. } = applying;
        journal.add(&Event::Marked {
            step,
            changes: marked,
            passed: self.passed.clone(),
            undo: self.undo,
        });
        journal.add(&Event::End { step });
        let mut report = self.report();
        let mut indexer = Indexer::new(&store, &name);
        if let Err(error) = store
            .with_reserve(|| journal.flush())
            .map_err(Into::into)
            .and_then(|()| indexer.finish())
        {
            report.warnings.push(format!("this is done, but not yet on record: {error}"));
        }
        Ok(report)
    }
}

impl Applying<'_> {
    fn run(&mut self, action: &Action) -> Attempt {
        let depends_on_failure = paths_of(action)
            .any(|path| self.failed_paths.nearest(path).is_some())
            || action.unit.as_ref().is_some_and(|unit| self.failed_units.contains(unit));
        match &action.work {
            Work::Leave(_) => return Ok(()),
            _ if depends_on_failure => {
                return Err(Obstacle::lasting("what had to come first has failed"));
            }
            Work::Nothing => {
                self.marked.extend(&action.reverts);
                return Ok(());
            }
            Work::External(work) => return self.take_back_external(action, work),
            Work::Repository { edit, index, .. } => {
                return self.take_back_repository(action, edit, index);
            }
            _ => {}
        }
        let location = self.cursor.find(&action.path)?.ok_or_else(changed_meanwhile)?;
        let present = location.state()?;
        if !is_as_expected(&action.expected, present.as_ref()) {
            return Err(changed_meanwhile());
        }
        if present.as_ref().is_some_and(FileState::is_folder) {
            // The folder that the cursor holds may be about to go, or to move.
            self.cursor = Cursor::default();
        }
        match (&action.work, present) {
            (Work::Move { to, swaps }, Some(moved)) => self.rename(
                action,
                &location,
                Move { to: to.as_path().into(), moved, swaps: *swaps },
            ),
            (Work::Discard, Some(present)) => Ok(writing::remove(&location, &present)?),
            (_, present) => self.change(action, &location, present),
        }
    }

    fn note_failure(&mut self, action: &Action) {
        for path in paths_of(action) {
            self.failed_paths.insert(path, ());
        }
        self.failed_units.extend(action.unit.clone());
    }

    fn intent(&self, action: &Action, state: Option<FileState>) -> Intent {
        Intent {
            class: action.class,
            unit: action.unit.clone(),
            reverts: if action.work.is_atomic() { action.reverts.clone() } else { Vec::new() },
            ..Intent::new(self.step, action.path.as_path().into(), state)
        }
    }

    fn note_completed(&mut self, action: &Action) {
        let path = action.path.as_path().into();
        self.journal.add(&Event::Completed { path, reverts: action.reverts.clone() });
    }

    /// Nothing may be destroyed before its record has been written.
    fn write_ahead(&mut self, event: &Event) -> Attempt<i64> {
        let time = self.journal.add(event);
        let written = self.index.store().with_reserve(|| self.journal.flush());
        written.map_err(|error| {
            Obstacle::lasting(format!("the undo store cannot be written: {error}"))
        })?;
        Ok(time)
    }

    fn change(
        &mut self,
        action: &Action,
        location: &Location,
        present: Option<FileState>,
    ) -> Attempt {
        let need = match &action.work {
            Work::SetMode { .. } => None,
            Work::Put { method: Method::InPlace | Method::Backup, .. } => Some(Need::Copy),
            _ => Some(Need::Link),
        };
        let before = present.map(|present| self.save(location, present, need)).transpose()?;
        self.write_ahead(&Event::Intent(self.intent(action, before.clone())))?;
        let done = self.perform(action, location, before.as_ref());
        let mut after = location.state()?;
        if let Some(after) = &mut after {
            after.content = match (&done, &action.work) {
                (Ok(()), Work::Put { wanted, bytes, method }) => {
                    self.content_after(location, after, wanted, bytes, *method)
                }
                _ => Content::Unread,
            };
        }
        if done.is_err()
            && after.as_ref().map(FileState::stamp) == before.as_ref().map(FileState::stamp)
        {
            self.journal.add(&Event::Released { path: action.path.as_path().into() });
            return done;
        }
        let done = match done {
            Ok(()) if !action.work.is_atomic() => {
                self.note_completed(action);
                Ok(())
            }
            Err(Obstacle { cause, .. }) if !action.work.is_atomic() => Err(Obstacle::lasting(
                format!("it is only half written, as {cause}; run this again to finish"),
            )),
            done => done,
        };
        self.journal.add(&Event::Seen {
            path: action.path.as_path().into(),
            state: after,
            unit: None,
        });
        done
    }

    fn save(
        &self,
        location: &Location,
        present: FileState,
        need: Option<Need>,
    ) -> Attempt<FileState> {
        let Some(need) = need else { return Ok(present) };
        let held = self.holding.hold(location, present, need, Pace::Patient);
        match held.map_err(|_| changed_meanwhile())? {
            FileState { content: Content::Lost(cause), .. } => {
                Err(Obstacle::lasting(format!("what is there cannot be saved: {cause}")))
            }
            held => Ok(held),
        }
    }

    fn content_after(
        &self,
        location: &Location,
        after: &FileState,
        wanted: &FileState,
        bytes: &super::plan::Bytes,
        method: Method,
    ) -> Content {
        match bytes {
            // SQLite has changed a few counters.
            _ if method == Method::Backup => self
                .holding
                .hold(location, after.clone(), Need::FreshCopy, Pace::Patient)
                .map(|it| it.content)
                .unwrap_or_default(),
            super::plan::Bytes::Merged(merged) => self.holding.hold_bytes(merged),
            _ if matches!(wanted.content, Content::Summed(_)) => wanted.content.clone(),
            _ => Content::Unread,
        }
    }

    fn perform(
        &self,
        action: &Action,
        location: &Location,
        present: Option<&FileState>,
    ) -> Attempt {
        match (&action.work, present) {
            (Work::Put { wanted, method: Method::Backup, .. }, _) => {
                self.restore_database(location, wanted)
            }
            (Work::Put { wanted, bytes, method: Method::InPlace }, _) => {
                self.write_in_place(location, wanted, bytes)
            }
            (Work::Put { wanted, bytes, .. }, _) => self.put(location, present, wanted, bytes),
            (Work::Link { existing }, _) => {
                self.link(&Location::open(existing)?, location, present)
            }
            (Work::SetMode { mode, owner }, _) => Ok(writing::set_mode(location, *mode, *owner)?),
            (Work::Remove, Some(present)) => Ok(writing::remove(location, present)?),
            _ => Err(changed_meanwhile()),
        }
    }

    fn rename(&mut self, action: &Action, location: &Location, moving: Move) -> Attempt {
        let target = Location::open(&moving.to)?;
        let is_only_case = target.exists() && state_at(&moving.to)?.is_none();
        let swaps = moving.swaps;
        let is_database = moving.moved.database.is_some();
        let rename =
            self.write_ahead(&Event::Moving { intent: self.intent(action, None), moving })?;
        let done = writing::rename(location, &target, swaps, is_only_case, is_database);
        self.journal.add(&Event::Moved { rename, has_happened: done.is_ok() });
        Ok(done?)
    }
}

fn paths_of(action: &Action) -> impl Iterator<Item = &Path> {
    let other = match &action.work {
        Work::Move { to: other, .. } => Some(other.as_path()),
        _ => None,
    };
    std::iter::once(action.path.as_path()).chain(other)
}

fn is_as_expected(expected: &Expected, present: Option<&FileState>) -> bool {
    match (expected, present) {
        (Expected::Nothing, None) | (Expected::Earlier, Some(_)) => true,
        (Expected::Found(found), Some(present)) if found.is_folder() => present.is_folder(),
        // Where a program serves the file system, inodes do not last.
        (Expected::Found(found), Some(present)) => {
            // An earlier action may have moved a database back beside the log that it had left.
            let has_moved = found.ctime != present.ctime;
            (found.mode, found.size, found.mtime) == (present.mode, present.size, present.mtime)
                && (has_moved || found.database == present.database)
        }
        _ => false,
    }
}

fn changed_meanwhile() -> Obstacle {
    Obstacle::lasting("it has changed just now; try again")
}
