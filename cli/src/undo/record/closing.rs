//! Closing entries: recording what became of each path, and dropping the copies that are not needed.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::entry::{Entry, State};
use super::{Doer, Recorder};
use crate::base::sys::lease;
use crate::undo::format::{After, Change, ChangeId, Content, Line, Look, Op, Outcome, StepId};
use crate::undo::spot::{Cursor, Spot};
use crate::undo::{bytes, git, is_incidental};

/// How many bytes a step may read for digests, where each file counts as [`EFFORT_PER_FILE`] more.
/// A digest tells an edit from a mere `touch`. Without one, the size and the time must do.
pub const EFFORT: u64 = 16 << 20;
const EFFORT_PER_FILE: u64 = 128 << 10;
/// Within one tick of the clock, a small file can change and keep its times.
const LARGEST_ALWAYS_COMPARED: u64 = 1 << 20;

/// Opens the file that a look was taken of.
type Read<'a> = &'a dyn Fn() -> Option<File>;

#[derive(Clone, Copy, PartialEq)]
enum Closing {
    /// The entry stays open.
    Provisional,
    /// It stays open only if its file may still change.
    IfIdle,
}

impl Recorder {
    pub fn end_step(&mut self, step: StepId) {
        if !self.steps.contains_key(&step) {
            return;
        }
        // Numbers go by when steps began.
        let earlier = self
            .steps
            .range(..step)
            .filter(|(_, earlier)| !earlier.is_listed && !earlier.has_ended);
        for earlier in earlier.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.close_where(Closing::Provisional, |entry| entry.step == earlier);
        }
        self.step(step).has_ended = true;
        self.tidy();
    }

    /// Makes the journal say how things stand, for a reader.
    pub fn checkpoint(&mut self) {
        self.hear_news();
        self.close_where(Closing::Provisional, |_| true);
        self.list_steps();
    }

    /// Closes what has become idle of the ended steps' entries.
    pub fn tidy(&mut self) {
        self.hear_news();
        self.conclude_exited();
        let ended: Vec<StepId> =
            self.steps.iter().filter(|(_, step)| step.has_ended).map(|(&id, _)| id).collect();
        if !ended.is_empty() {
            self.close_where(Closing::IfIdle, |entry| ended.contains(&entry.step));
            ended.iter().for_each(|&step| self.witness_repositories(step));
        }
        self.list_steps();
        self.steps.retain(|&id, step| {
            !step.has_ended
                || self.entries.iter().any(|(_, entry)| entry.step == id)
                || self.followed.iter().any(|one| one.step() == id)
        });
        if self.entries.is_empty() {
            self.shared.clear();
            self.watch.remove_from(Path::new(""));
        }
    }

    /// Whether [`Self::tidy`] may still find work.
    pub fn has_open_entries(&self) -> bool {
        !self.entries.is_empty() || !self.followed.is_empty()
    }

    /// The session is over.
    pub fn finish(mut self) {
        self.hear_news();
        self.steps.values_mut().for_each(|step| step.has_ended = true);
        self.tidy();
        let _ = self.journal.finish();
        self.held.inspect(|&held| self.session.note_size(held));
    }

    pub(super) fn close_idle_entries(&mut self) {
        self.barriers += 1;
        self.close_where(Closing::IfIdle, |_| true);
        self.shared.retain(|_, names| names.iter().any(|name| self.entries.get(name).is_some()));
        self.watch.remove_from(Path::new(""));
        for path in self.entries.paths_from(Path::new("")) {
            let is_watched = self.watch.add(&path);
            self.entries
                .get_mut(&path)
                .into_iter()
                .for_each(|entry| entry.state.is_watched &= is_watched);
        }
    }

    /// Closes a change that a dead supervisor has left open.
    pub(super) fn take_over(&mut self, change: Change) {
        let (path, is_folder) =
            (change.path.0.clone(), change.before.as_ref().is_some_and(Look::is_folder));
        let step = self.step(change.step);
        (step.has_ended, step.effort) = (true, EFFORT);
        // Its call may still be under way, so its copy stays whatever the path looks like now.
        let mut entry = Entry::new(change, 0, State { is_folder, writers: 1, ..State::default() });
        if let Some(earlier) = self.entries.remove(&path) {
            entry.replaced = Some(Box::new(Entry {
                state: State { is_gone: true, ..earlier.state },
                ..earlier
            }));
        }
        entry.is_inherited = true;
        self.entries.insert(&path, entry);
    }

    fn close_where(&mut self, closing: Closing, is_meant: impl Fn(&Entry) -> bool) {
        self.close_followed(closing == Closing::Provisional, &is_meant);
        let meant = self.entries.iter().filter(|(_, entry)| is_meant(entry));
        let mut cursor = Cursor::default();
        for path in meant.map(|(path, _)| path.to_owned()).collect::<Vec<PathBuf>>() {
            let Some(mut entry) = self.entries.remove(&path) else { continue };
            let Ok(spot) = cursor.find(&path) else { continue };
            let Ok(look) = spot.as_ref().map_or(Ok(None), Spot::look) else { continue };
            let read = || spot.as_ref()?.read().ok();
            let is_written = || {
                let file = look.as_ref().filter(|look| look.is_file()).and_then(|_| read());
                // A writer may also have finished since the look was taken.
                let has_moved_on =
                    || spot.as_ref().is_some_and(|spot| spot.look().is_ok_and(|now| now != look));
                file.is_some_and(|file| lease::has_writer(&file) == Some(true) || has_moved_on())
            };
            let is_open =
                closing == Closing::Provisional || entry.state.writers > 0 && is_written();
            let ctime = Some(look.as_ref().map_or(0, |look| look.ctime));
            if !is_open || entry.recorded != ctime {
                let after = self.outcome(&path, &entry, &read, look.clone(), Outcome::Changed);
                let is_pending =
                    after.outcome == Outcome::Same && self.may_be_under_way(&entry, None);
                if !is_open && !is_pending {
                    self.close(&path, entry, after, look.as_ref());
                    continue;
                }
                // Nothing is said of a call that may yet be made.
                if !is_pending {
                    let provisional = after.outcome != Outcome::Foreign;
                    self.write_after(&path, &entry, After { provisional, ..after });
                    entry.recorded = ctime;
                }
            }
            self.entries.insert(&path, entry);
        }
    }

    /// Closes an entry because another change needs its path. `changed` is the outcome if it differs.
    pub(super) fn close_now(&mut self, path: &Path, changed: Outcome, doer: &Doer<'_>) {
        let Some(entry) = self.entries.remove(path) else { return };
        let Ok(spot) = Cursor::default().find(path) else { return };
        let Ok(look) = spot.as_ref().map_or(Ok(None), Spot::look) else { return };
        let after =
            self.outcome(path, &entry, &|| spot.as_ref()?.read().ok(), look.clone(), changed);
        if let Some((spot, look)) = spot.as_ref().zip(look.as_ref().filter(|look| look.is_file()))
            && (entry.from.is_none() || after.outcome != Outcome::Same)
            && let Some(file) = self.still_written(&entry, spot)
        {
            self.write_followed(path, &entry, after);
            return self.follow(path, entry, file, look);
        }
        // Left without an outcome, the change keeps its copy.
        let is_same_file =
            entry.before.as_deref().map(Look::identity) == look.as_ref().map(Look::identity);
        let is_lost_by_closing =
            entry.is_stored() && is_same_file && (entry.state.is_gone || entry.op == Op::Remove)
                || entry.replaced.is_some();
        if after.outcome != Outcome::Same
            || !is_lost_by_closing
            || !self.may_be_under_way(&entry, Some(doer))
        {
            self.close(path, entry, after, look.as_ref());
        }
    }

    /// The call that opened the entry has failed.
    pub(super) fn cancel(&mut self, path: &Path) {
        if self.entries.get(path).is_some_and(|entry| entry.state.has_older_writer) {
            return;
        }
        let Some(mut entry) = self.entries.remove(path) else { return };
        if let Some(replaced) = entry.replaced.take() {
            self.entries.insert(path, *replaced);
        }
        if entry.op == Op::Create {
            self.made.set(path, false);
        }
        let after = After::new(entry.id, Outcome::Same);
        self.close(path, entry, after, None);
    }

    pub(super) fn close(&mut self, path: &Path, entry: Entry, after: After, now: Option<&Look>) {
        let is_same = after.outcome == Outcome::Same;
        self.made.settle(path, now, after.outcome == Outcome::Foreign);
        self.write_after(path, &entry, after);
        if !is_same {
            return;
        }
        if let Some((was, now)) = entry
            .before
            .as_ref()
            .zip(now)
            .filter(|(was, now)| now.is_file() && was.stamp() != now.stamp())
        {
            self.journal.add(&Line::Same { now: now.stamp(), was: was.stamp() });
        }
        let stored = [Some(&entry), entry.replaced.as_deref()]
            .into_iter()
            .flatten()
            .filter(|entry| entry.is_stored() && entry.op != Op::Create);
        // A move that failed has replaced nothing, but its victim may have changed earlier in the step.
        let unneeded: Vec<ChangeId> = stored
            .filter(|one| one.id == entry.id || one.is_still_at(now))
            .map(|one| one.id)
            .collect();
        if !unneeded.is_empty() && self.journal.flush().is_ok() {
            for id in unneeded {
                self.held = self.held.map(|held| held.saturating_sub(self.blobs.room_of(id)));
                let _ = self.blobs.remove(id);
            }
        }
    }

    pub(super) fn write_after(&mut self, path: &Path, entry: &Entry, after: After) {
        let is_void = after.outcome == Outcome::Same && entry.replaced.is_some();
        let there = is_void.then(|| crate::undo::spot::look(path).ok()?).flatten();
        self.write_with_replaced(path, entry, after, there);
    }

    /// `there` is what the path held once the replaced entry was over.
    fn write_with_replaced(
        &mut self,
        path: &Path,
        entry: &Entry,
        after: After,
        there: Option<Look>,
    ) {
        if after.outcome != Outcome::Same {
            let step = self.step(entry.step);
            step.has_changed |= !is_incidental(path, entry.before.is_none());
            if git::is_state(path) && step.git_state.len() < 256 {
                step.git_state.push(path.to_owned());
            }
        }
        if let Some(replaced) = &entry.replaced {
            let is_same = replaced.is_still_at(there.as_ref())
                || replaced.before.is_none() && there.is_none();
            let outcome = if is_same { Outcome::Same } else { Outcome::Changed };
            let after = After {
                look: there.clone(),
                provisional: after.provisional,
                ..After::new(replaced.id, outcome)
            };
            self.write_with_replaced(path, replaced, after, there.filter(|_| is_same));
        }
        self.journal.add(&Line::After(after));
    }

    pub(super) fn outcome(
        &mut self,
        path: &Path,
        entry: &Entry,
        read: Read<'_>,
        look: Option<Look>,
        changed: Outcome,
    ) -> After {
        let mut after = After::new(entry.id, changed);
        let is_same = match (&entry.from, &entry.before, &look) {
            (Some(from), Some(moved), _) => {
                let holds_it = |look: &Option<Look>| {
                    look.as_ref().is_some_and(|look| look.inode == moved.inode)
                };
                !holds_it(&look) && crate::undo::spot::look(from).is_ok_and(|look| holds_it(&look))
            }
            _ if entry.state.is_foreign => false,
            (_, None, _) => {
                let is_unreplaced = |victim: &Entry| victim.is_still_at(look.as_ref());
                // What has appeared in a removed file's place is not the session's.
                look.is_none()
                    || entry.state.is_gone
                    || entry.replaced.as_deref().is_some_and(is_unreplaced)
            }
            _ if entry.state.is_gone => entry.is_still_at(look.as_ref()),
            (_, Some(before), Some(now)) => self.is_unchanged(path, entry, before, now, read),
            (_, Some(_), None) => false,
        };
        if is_same {
            after.outcome = Outcome::Same;
        } else if !entry.state.is_gone {
            // A sandbox could have moved what it hides to a path that it had reported as new.
            let is_older = self.is_sandboxed
                && look
                    .as_ref()
                    .is_some_and(|look| look.ctime / 1000 < entry.step as i64 - 100_000);
            after.outcome =
                if entry.state.is_foreign || is_older { Outcome::Foreign } else { changed };
            let size = look
                .as_ref()
                .filter(|look| look.is_file() && after.outcome == Outcome::Changed)
                .map(|look| look.size);
            let effort = &mut self.step(entry.step).effort;
            let is_cheap = |size: &u64| {
                effort.checked_sub(size + EFFORT_PER_FILE).map(|left| *effort = left).is_some()
                    || git::is_index(path)
            };
            after.digest =
                size.filter(is_cheap).and_then(|size| bytes::digest(path, &read()?, size).ok());
            after.look = look;
        }
        after
    }

    fn is_unchanged(
        &self,
        path: &Path,
        entry: &Entry,
        before: &Look,
        now: &Look,
        read: Read<'_>,
    ) -> bool {
        if !before.has_form_of(now) || before.owner != now.owner {
            return false;
        }
        if entry.op == Op::Mode || !before.is_file() {
            return true;
        }
        let is_same_file = before.identity() == now.identity();
        match entry.content {
            Content::Link if is_same_file => before.stamp() == now.stamp(),
            Content::Prefix(_) => is_same_file && before.size == now.size,
            _ if before.is_untouched(now)
                && (now.size > LARGEST_ALWAYS_COMPARED || !entry.is_stored()) =>
            {
                true
            }
            _ if !entry.is_stored()
                || !is_same_file && (before.has_other_names() || now.has_other_names()) =>
            {
                false
            }
            _ => {
                let old =
                    || bytes::digest(path, &self.blobs.read(entry.id).ok()?, before.size).ok();
                let new = || bytes::digest(path, &read()?, now.size).ok();
                (before.size == now.size || git::is_index(path))
                    && old().is_some_and(|old| new() == Some(old))
            }
        }
    }

    /// Notes how the rest of a repository stood, so that undo can see a later commit or staging.
    fn witness_repositories(&mut self, step: StepId) {
        let changed = std::mem::take(&mut self.step(step).git_state);
        let mut paths: Vec<PathBuf> =
            changed.iter().flat_map(|path| git::witnesses(path)).collect();
        paths.sort();
        paths.dedup();
        // An open entry means that a later step is at work there.
        for path in paths.iter().filter(|path| !changed.contains(path)) {
            let (Ok(spot), None) = (Spot::open(path), self.entries.get(path)) else { continue };
            let Ok(look) = spot.look() else { continue };
            let digest = look
                .as_ref()
                .and_then(|look| bytes::digest(path, &spot.read().ok()?, look.size).ok());
            let id = self.next_id();
            self.journal.add(&Line::Change(Change::new(id, step, Op::Witness, path, None)));
            self.journal.add(&Line::After(After {
                look,
                digest,
                ..After::new(id, Outcome::Changed)
            }));
        }
    }

    fn list_steps(&mut self) {
        for (&id, step) in
            self.steps.iter_mut().filter(|(_, step)| step.has_changed && !step.is_listed)
        {
            step.is_listed = true;
            self.journal.add(&Line::Listed(id));
        }
    }
}
