//! Finding another name of a file that had several, so that a deleted name comes back as a link.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::tree::Goal;
use crate::undo::bytes;
use crate::undo::format::Look;
use crate::undo::history::{Aliases, History, Record};
use crate::undo::spot::{self, Spot};
use crate::undo::tree_map::TreeMap;

/// No file system lists a file's names, so they are searched for, among at most this many.
const MOST_SEARCHED: usize = 200_000;

pub struct Siblings<'h> {
    history: &'h History,
    pub aliases: Aliases,
    /// The first inodes of the files that had several names.
    wanted: HashSet<u64>,
    /// Where to search, until that is done.
    folders: Vec<PathBuf>,
    /// Names, with the first inode of each.
    found: TreeMap<u64>,
}

impl<'h> Siblings<'h> {
    pub fn new(history: &'h History, chosen: &[&Record]) -> Self {
        let shared = || {
            chosen.iter().filter_map(|record| {
                Some((
                    record.change.path.parent()?,
                    record.change.before.as_ref().filter(|look| look.has_other_names())?,
                ))
            })
        };
        let is_moved_folder = |record: &&Record| {
            record.change.is_move() && record.look_after().is_some_and(Look::is_folder)
        };
        let header = &history.session.header;
        let mut folders: Vec<PathBuf> = shared()
            .map(|(folder, _)| folder)
            .chain([header.workspace.as_deref().unwrap_or(&header.cwd)])
            .chain(
                history.records.iter().filter(is_moved_folder).map(|record| &*record.change.path),
            )
            .map(Path::to_owned)
            .collect();
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        let wanted = shared().map(|(_, look)| history.aliases.first_inode(look)).collect();
        Self {
            history,
            aliases: history.aliases.clone(),
            wanted,
            folders,
            found: TreeMap::default(),
        }
    }

    /// A name under which the goal's very file is, as it was.
    pub fn find(&mut self, goal: &Goal<'_>) -> Option<PathBuf> {
        let (wanted, blob) =
            (goal.look.as_ref().filter(|look| look.has_other_names())?, goal.source?.blob?);
        self.search();
        let digest = |file: std::fs::File| bytes::digest(Path::new(""), &file, wanted.size).ok();
        let is_it = |path: &Path| {
            let spot = Spot::open(path).ok()?;
            let look = spot
                .look()
                .ok()?
                .filter(|look| look.has_form_of(wanted) && look.size == wanted.size)?;
            let is_related = look.identity() == wanted.identity() && look.mtime == wanted.mtime
                || self.aliases.first_inode(&look) == self.aliases.first_inode(wanted);
            (is_related
                && digest(spot.read().ok()?)? == digest(self.history.blobs.read(blob).ok()?)?)
            .then(|| path.to_owned())
        };
        self.found
            .iter()
            .filter(|(_, inode)| **inode == self.aliases.first_inode(wanted))
            .find_map(|(path, _)| is_it(path))
    }

    /// A goal has been reached.
    pub fn note(&mut self, path: &Path, goal: &Goal<'_>) {
        match goal
            .look
            .as_ref()
            .map(|look| self.aliases.first_inode(look))
            .filter(|inode| self.wanted.contains(inode))
        {
            Some(inode) => self.found.insert(path, inode),
            None => drop(self.found.remove(path)),
        }
    }

    pub fn follow_move(&mut self, from: &Path, to: &Path, swaps: bool) {
        let (forth, back) = (self.found.take_moved(from, to), self.found.take_moved(to, from));
        forth
            .into_iter()
            .chain(back.into_iter().filter(|_| swaps))
            .for_each(|(path, inode)| self.found.insert(&path, inode));
    }

    fn search(&mut self) {
        let mut searched = 0;
        for folder in std::mem::take(&mut self.folders) {
            let _ = spot::walk(&folder, |path, look| {
                if look.is_file() && self.wanted.contains(&self.aliases.first_inode(look)) {
                    self.found.insert(path, self.aliases.first_inode(look));
                }
                searched += 1;
                searched < MOST_SEARCHED
            });
        }
    }
}
