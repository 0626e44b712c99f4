//! Which paths the session has made. Birth times cannot tell: other programs make files meanwhile.

use std::collections::HashMap;
use std::path::Path;

use hermes_shim_rules::files::Habits;
use xxhash_rust::xxh3::xxh3_64;

use super::Coverage;
use crate::undo::format::Look;
use crate::undo::spot;
use crate::undo::tree_map::rebase;

const MOST_PATHS: usize = 1 << 20;
/// A larger folder is not searched, and counts as the user's.
const MOST_SEARCHED: usize = 200_000;
const STILL_OPEN: i64 = i64::MAX;

#[derive(Default)]
pub struct Made {
    /// By the hash of its path, the `ctime` up to which a file is as the session left it.
    paths: HashMap<u64, i64>,
    /// Some of the session's programs were unseen.
    pub has_gaps: bool,
}

fn key(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_encoded_bytes())
}

impl Made {
    pub fn has(&self, path: &Path) -> bool {
        self.paths.contains_key(&key(path))
    }

    pub fn set(&mut self, path: &Path, is_made: bool) {
        if is_made && self.paths.len() < MOST_PATHS {
            self.paths.insert(key(path), STILL_OPEN);
        } else {
            self.paths.remove(&key(path));
        }
    }

    /// A step is about to change a path. If it was the session's, it stays so only if it still is.
    pub fn reopen(&mut self, path: &Path, look: &Look) {
        self.set(path, self.is_intact(path, look));
    }

    /// An entry has been closed.
    pub fn settle(&mut self, path: &Path, now: Option<&Look>, is_foreign: bool) {
        match now.filter(|_| !is_foreign) {
            Some(look) => {
                self.paths.get_mut(&key(path)).into_iter().for_each(|until| *until = look.ctime)
            }
            None => self.set(path, false),
        }
    }

    /// Call this before the move.
    pub fn carry(&mut self, from: &Path, to: &Path, is_made: bool, is_folder: bool) {
        self.set(from, false);
        self.set(to, is_made);
        if is_made && is_folder {
            let _ = spot::walk(from, |inner, _| {
                let moved = self.paths.remove(&key(inner)).zip(rebase(inner, from, to));
                moved.map(|(until, path)| self.paths.insert(key(&path), until)).is_some()
            });
        }
    }

    pub fn is_intact(&self, path: &Path, look: &Look) -> bool {
        self.paths.get(&key(path)).is_some_and(|&until| look.is_folder() || look.ctime <= until)
    }

    /// `None` where the journal cannot tell.
    pub fn holds_all(&self, path: &Path, coverage: &mut Coverage) -> Option<bool> {
        let (habits, look) = (Habits::default(), spot::look(path).ok()??);
        if !coverage.covers(path, &habits) && !self.has(path) {
            return None;
        }
        let (mut is_all_made, mut searched) = (self.is_intact(path, &look), 0);
        if is_all_made && look.is_folder() {
            let walked = spot::walk(path, |inner, look| {
                searched += 1;
                // What is not saved is not recorded either, and is nobody's loss.
                let is_covered = coverage.covers(inner, &habits);
                is_all_made &=
                    searched < MOST_SEARCHED && (!is_covered || self.is_intact(inner, look));
                is_all_made
            });
            is_all_made &= walked.is_ok();
        }
        (is_all_made || !self.has_gaps).then_some(is_all_made)
    }
}
