//! Entries that had to give up their path while the session could still write to their file.
//!
//! Writes through a descriptor are not reported. So when such a file is moved or gets another name,
//! its entry follows the inode, and closes with the last descriptor or at the file's next change.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Recorder;
use super::entry::Entry;
use crate::base::sys::lease;
use crate::undo::format::{After, Look, Outcome, StepId};
use crate::undo::spot::{self, Spot, look_of};

/// Each takes one of the supervisor's descriptors.
const MOST_FOLLOWED: usize = 64;

pub struct Followed {
    /// As its record has it.
    path: PathBuf,
    entry: Entry,
    file: File,
    identity: (u64, u64),
}

impl Followed {
    pub fn step(&self) -> StepId {
        self.entry.step
    }
}

impl Recorder {
    /// Whether the file is open for writing, or about to be.
    fn is_written(&self, entry: &Entry, file: &File) -> bool {
        lease::has_writer(file) == Some(true) || self.may_be_under_way(entry, None)
    }

    /// The file at the spot, if the session has it open for writing.
    pub(super) fn still_written(&mut self, entry: &Entry, spot: &Spot) -> Option<File> {
        let state = entry.state;
        if state.writers == 0 || state.is_gone || state.is_foreign {
            return None;
        }
        if self.followed.len() >= MOST_FOLLOWED {
            self.close_followed(false, |_| true);
        }
        let file = spot.read().ok().filter(|file| self.is_written(entry, file))?;
        if self.followed.len() >= MOST_FOLLOWED {
            self.note_gap(
                entry.step,
                "it moved or linked too many files that were open for writing",
            );
            return None;
        }
        Some(file)
    }

    pub(super) fn follow(&mut self, path: &Path, entry: Entry, file: File, look: &Look) {
        let (path, identity) = (path.to_owned(), look.identity());
        self.followed.push(Followed { path, entry, file, identity });
    }

    /// A later supervisor could not find the file again, so a change counts as it stands. One that
    /// has made no difference yet is left open, or a later write would go unlisted.
    pub(super) fn write_followed(&mut self, path: &Path, entry: &Entry, after: After) {
        let provisional = after.outcome == Outcome::Same;
        self.write_after(path, entry, After { provisional, ..after });
    }

    /// How many of the session's descriptors may write to the file that is at the path.
    pub(super) fn writers_of(&self, path: &Path, look: &Look) -> Option<u16> {
        let followed = self.followed.iter().filter(|one| one.identity == look.identity());
        let entries = followed.map(|one| &one.entry).chain(self.entries.get(path));
        entries.map(|entry| entry.state.writers).max()
    }

    /// Another name of a file that is followed.
    pub(super) fn followed_name(&self, look: &Look, except: &Path) -> Option<PathBuf> {
        let holds_it = |path: &Path| {
            spot::look(path)
                .is_ok_and(|now| now.is_some_and(|now| now.identity() == look.identity()))
        };
        let of_it = self.followed.iter().filter(|one| one.identity == look.identity());
        of_it.map(|one| &one.path).find(|path| *path != except && holds_it(path)).cloned()
    }

    /// A new entry takes the file over. Returns how many descriptors may still write to it.
    pub(super) fn stop_following(&mut self, look: &Look) -> u16 {
        let of_it = self.followed.extract_if(.., |one| one.identity == look.identity());
        let mut writers = 0;
        for one in of_it.collect::<Vec<_>>() {
            writers = writers.max(if self.is_written(&one.entry, &one.file) {
                one.entry.state.writers
            } else {
                0
            });
            self.settle_followed(one, false);
        }
        writers
    }

    /// Closes those whose files are idle, unless `stay_open`, and records how the others stand.
    pub(super) fn close_followed(&mut self, stay_open: bool, is_meant: impl Fn(&Entry) -> bool) {
        for one in self.followed.extract_if(.., |one| is_meant(&one.entry)).collect::<Vec<_>>() {
            let stays_open = stay_open || self.is_written(&one.entry, &one.file);
            self.settle_followed(one, stays_open);
        }
    }

    fn settle_followed(&mut self, mut one: Followed, stays_open: bool) {
        let Ok(look) = nix::sys::stat::fstat(&one.file).map(|status| look_of(&status)) else {
            return;
        };
        if !stays_open || one.entry.recorded != Some(look.ctime) {
            let (read, now) = (|| one.file.try_clone().ok(), Some(look.clone()));
            let after = self.outcome(&one.path, &one.entry, &read, now, Outcome::Changed);
            if !stays_open {
                return self.close(&one.path, one.entry, after, Some(&look));
            }
            self.write_followed(&one.path, &one.entry, after);
            one.entry.recorded = Some(look.ctime);
        }
        self.followed.push(one);
    }
}
