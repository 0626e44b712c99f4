//! Opening a path's entry: saving what is there, and closing the entries that stand in its way.

use std::path::Path;

use super::entry::{Entry, Next, State};
use super::{Doer, Recorder};
use crate::protocol::question::FORETOLD;
use crate::undo::blobs::Means;
use crate::undo::bytes;
use crate::undo::format::{Change, Content, Line, Look, Op, Outcome};
use crate::undo::spot::Spot;

/// A larger file that is only appended to is saved by its length. A copy outlasts other people's edits.
const LARGEST_COPIED_LOG: u64 = 64 << 10;
const BLOCK: u64 = 4096;
pub(super) const SHREDDED: &str = "it was shredded";
const WRITTEN_UNSEEN: &str = "it was overwritten by a call that only the backstop can see";

impl Recorder {
    /// Makes sure that an open entry covers the change, and returns its state.
    pub(super) fn touch(
        &mut self,
        doer: &Doer<'_>,
        path: &Path,
        next: Next,
        existing: Option<(&Look, &Spot)>,
    ) -> &mut State {
        let look = existing.map(|(look, _)| look);
        let shreds = doer.habits.shreds && next.op == Op::Write;
        let open = self.entries.get(path).map(|entry| {
            let was_foretold = entry.state.foretold_by == Some(doer.process)
                && !entry.state.is_foreign
                && doer.thread != FORETOLD;
            let absorbs = was_foretold
                || entry.step == doer.step && !shreds && entry.absorbs(&next, look, self.barriers);
            (entry.id, entry.state, absorbs)
        });
        match open {
            Some((id, state, true)) => {
                if !state.is_watched && !next.is_folder && next.op == Op::Create {
                    let is_watched = self.watch.add(path);
                    self.entries
                        .get_mut(path)
                        .into_iter()
                        .for_each(|entry| entry.state.is_watched = is_watched);
                }
                self.note_attempt(doer, path, id, Some(state));
            }
            _ => {
                let old = open.map(|(_, state, _)| state).unwrap_or_default();
                // The disk does not show yet what this same call will remove.
                let is_victim = old.is_gone && old.attempt == self.last_attempt;
                let replaced = is_victim.then(|| self.entries.remove(path)).flatten();
                match old.is_gone {
                    true if !is_victim && next.op == Op::Create => self.close_removed(path),
                    true if old.is_folder => self.close_for_move(path, doer),
                    _ => self.close_early(path, doer),
                }
                let mut writers = 0;
                if let Some(look) = look {
                    self.share(look, path, doer);
                    // Under its other names, a removed file can still be written to.
                    if next.op != Op::Remove || !look.has_other_names() {
                        writers = self.stop_following(look);
                    }
                }
                let has_older_writer = writers > 0;
                let op = if next.op == Op::Mode && has_older_writer { Op::Write } else { next.op };
                // Closing may have dropped a link of the store's.
                let fresh =
                    existing.filter(|_| open.is_some()).and_then(|(_, spot)| spot.look().ok()?);
                let mut change =
                    Change::new(self.next_id(), doer.step, op, path, fresh.or(look.cloned()));
                if let Some((look, spot)) = existing {
                    self.made.reopen(path, look);
                    match next.is_late {
                        true => change.content = Content::Lost(WRITTEN_UNSEEN.into()),
                        false => self.save(doer, &mut change, spot, next.appends),
                    }
                }
                let state = State {
                    is_folder: next.is_folder,
                    writers: old.writers.max(writers),
                    has_older_writer: has_older_writer && op == Op::Write,
                    arrivals: old.arrivals,
                    ..State::default()
                };
                self.open_entry(doer, change, state, replaced);
            }
        }
        let entry = self.entries.get_mut(path).expect("it was open, or has just been opened");
        entry.state.attempt = self.last_attempt;
        entry.state.foretold_by = (doer.thread == FORETOLD).then_some(doer.process);
        &mut entry.state
    }

    fn save(&mut self, doer: &Doer<'_>, change: &mut Change, spot: &Spot, appends: bool) {
        let size = change.before.as_ref().filter(|look| look.is_file()).map(|look| look.size);
        if doer.habits.shreds && size.is_some() && change.op != Op::Mode {
            self.shredded.push(change.path.0.clone());
            change.content = Content::Lost(SHREDDED.into());
            return;
        }
        let log_size = size.filter(|&size| appends && size > LARGEST_COPIED_LOG);
        if let Some(Ok(digest)) = log_size.map(|size| bytes::tail_digest(&spot.read()?, size)) {
            change.content = Content::Prefix(digest);
            return;
        }
        let make_room = &mut |bytes| super::make_room(&self.store, &mut self.room_checked, bytes);
        let may_link = doer.reports_failure || doer.looks_possible;
        self.blobs.save(
            change,
            spot,
            Means { may_link, max_copy: self.settings.max_copy, make_room },
        );
        let room = size.filter(|_| change.is_stored()).map_or(0, |size| {
            if size > LARGEST_COPIED_LOG {
                self.blobs.room_of(change.id)
            } else {
                size.next_multiple_of(BLOCK)
            }
        });
        self.held = self.held.map(|held| held + room);
        if change.op == Op::Remove && change.is_stored() {
            self.step(doer.step).deleted_bytes += size.unwrap_or(0);
        }
    }

    pub(super) fn open_entry(
        &mut self,
        doer: &Doer<'_>,
        change: Change,
        mut state: State,
        replaced: Option<Entry>,
    ) {
        let line = Line::Change(change);
        self.journal.add(&line);
        let Line::Change(change) = line else { return };
        let path = change.path.0.clone();
        // Whatever appears in the place of a removed file is seen to be another.
        state.is_watched = change.op != Op::Remove && !state.is_folder && self.watch.add(&path);
        state.attempt = self.last_attempt;
        self.note_attempt(doer, &path, change.id, None);
        let replaced = replaced.map(Box::new);
        self.entries.insert(&path, Entry { replaced, ..Entry::new(change, self.barriers, state) });
    }

    /// A change through one name of a file changes what its other names show, so their entries close.
    pub(super) fn share(&mut self, look: &Look, path: &Path, doer: &Doer<'_>) {
        for other in self.shared.remove(&look.identity()).into_iter().flatten() {
            if other != path {
                self.close_early(&other, doer);
            }
        }
        if look.has_other_names() {
            self.note_names(look, &[path]);
        }
    }

    pub(super) fn note_names(&mut self, look: &Look, names: &[&Path]) {
        let known = self.shared.entry(look.identity()).or_default();
        known.extend(names.iter().map(|&name| name.to_owned()));
    }

    pub(super) fn close_for_move(&mut self, top: &Path, doer: &Doer<'_>) {
        self.barriers += 1;
        for path in self.entries.paths_from(top) {
            let is_continued = |entry: &Entry| {
                path == top
                    && entry.step == doer.step
                    && !entry.state.is_gone
                    && !entry.state.is_folder
            };
            let outcome = if self.entries.get(&path).is_some_and(is_continued) {
                Outcome::Continued
            } else {
                Outcome::Changed
            };
            self.close_now(&path, outcome, doer);
        }
        self.watch.remove_from(top);
    }

    /// A new thing is heard of late, and may by now look like what was removed, inode and all.
    fn close_removed(&mut self, top: &Path) {
        self.barriers += 1;
        for path in self.entries.paths_from(top) {
            let Some(entry) = self.entries.remove(&path) else { continue };
            let after = self.outcome(&path, &entry, &|| None, None, Outcome::Changed);
            self.close(&path, entry, after, None);
        }
        self.watch.remove_from(top);
    }

    pub(super) fn close_early(&mut self, path: &Path, doer: &Doer<'_>) {
        if self.entries.get(path).is_some() {
            self.barriers += 1;
            self.close_now(path, Outcome::Changed, doer);
        }
    }
}
