//! Files that have several names: one that was deleted comes back as a name of the same file.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::picture::InodeId;
use super::retrace::{Attempt, Retracing};
use super::select::Selection;
use super::{Action, Work};
use crate::undo::disk::{state_at, walk};
use crate::undo::model::{Change, FileState};

/// The search for a file's other names gives up after this many, and a copy is restored instead.
const MOST_SEARCHED: usize = 300_000;

type Identity = (u64, u64);

/// What is known of files that have several names.
#[derive(Default)]
pub struct Links {
    /// From an inode that an earlier undo made, to the one that it stands for.
    stands_for: HashMap<Identity, Identity>,
    shared: HashSet<Identity>,
    /// Names that each may have, with how many moves the plan had made by then.
    names: HashMap<Identity, Vec<(PathBuf, usize)>>,
    has_searched: bool,
}

impl Links {
    pub fn new(selection: &Selection) -> Self {
        let mut links = Self::default();
        let edits =
            || selection.history.iter().filter_map(|change| Some((change, change.as_file()?)));
        if !edits()
            .any(|(_, edit)| edit.before.iter().chain(&edit.after).any(FileState::has_other_names))
        {
            return links;
        }
        let by_id: HashMap<_, _> = edits().map(|(change, edit)| (change.id, edit)).collect();
        for (change, edit) in edits() {
            let undoing = change.undone_by.and_then(|reversal| by_id.get(&reversal.change?));
            if let Some((made, former)) =
                undoing.and_then(|it| it.after.as_ref()).zip(edit.before.as_ref())
            {
                let made = links.first(made.identity());
                let former = links.first(former.identity());
                links.stands_for.extend((made != former).then_some((made, former)));
            }
        }
        let states = edits().flat_map(|(_, edit)| edit.before.iter().chain(&edit.after));
        links.shared =
            states.filter(|it| it.has_other_names()).map(|it| links.first(it.identity())).collect();
        links
    }

    fn first(&self, mut identity: Identity) -> Identity {
        while let Some(former) = self.stands_for.get(&identity) {
            identity = *former;
        }
        identity
    }

    pub fn note(&mut self, identity: Identity, path: &Path, move_count: usize) {
        let first = self.first(identity);
        if self.shared.contains(&first) {
            self.names.entry(first).or_default().push((path.to_owned(), move_count));
        }
    }
}

impl Retracing<'_> {
    pub fn link(&mut self, change: &Change, path: &Path, existing: PathBuf, id: InodeId) -> usize {
        // Both names must get what the action before this one writes.
        if let Some(slot) = self.picture.slot_mut(&existing) {
            slot.amendable = None;
        }
        let present = self.picture.slot_mut(path).and_then(|slot| slot.inode);
        let at = self.push(Action::of(
            change,
            path,
            self.picture.expected(present),
            Work::Link { existing },
        ));
        let state = &mut self.picture.inode_mut(id).state;
        state.links += 1;
        let identity = state.identity();
        self.links.note(identity, path, self.picture.move_count());
        self.picture.set(path, Some(id), None);
        at
    }

    /// Another name of the very file that is wanted, if that is still as it was.
    pub fn other_name_of(
        &mut self,
        wanted: &FileState,
        path: &Path,
    ) -> Attempt<Option<(PathBuf, InodeId)>> {
        if !wanted.has_other_names() {
            return Ok(None);
        }
        if !std::mem::replace(&mut self.links.has_searched, true) {
            self.search_for_names(path);
        }
        let names = self.links.names.get(&self.links.first(wanted.identity())).cloned();
        for (name, move_count) in names.unwrap_or_default().into_iter().rev() {
            let name = self.picture.path_since(&name, move_count);
            let Ok(Some(id)) = self.picture.inode_at(&name) else { continue };
            let state = &self.picture.inode(id).state;
            let is_it = self.links.first(state.identity()) == self.links.first(wanted.identity());
            if name != path
                && is_it
                && state.mode == wanted.mode
                && self.picture.has_content_of(id, wanted) == Ok(true)
            {
                return Ok(Some((name, id)));
            }
        }
        Ok(None)
    }

    /// No file system can say where a file's other names are, so the workspace is searched.
    fn search_for_names(&mut self, near: &Path) {
        let place =
            self.selection.session.as_ref().map(|session| session.header.place().to_path_buf());
        let nearby =
            near.parent().filter(|folder| place.as_ref().is_none_or(|it| !folder.starts_with(it)));
        let store = self.index.store().root();
        let mut searched = 0;
        let moved = self.selection.history.iter().filter_map(Change::as_move).map(|it| &*it.to);
        let moved_out = moved.filter(|to| place.as_ref().is_none_or(|it| !to.starts_with(it)));
        let moved_out: HashSet<&Path> = moved_out.collect();
        for file in &moved_out {
            if let Ok(Some(state)) = state_at(file) {
                self.links.note(state.identity(), file, 0);
            }
        }
        for folder in place.as_deref().into_iter().chain(nearby).chain(moved_out) {
            // What cannot be searched gives no name, and a copy is restored.
            let _ = walk(folder, |path, state| {
                searched += 1;
                if state.is_file() {
                    self.links.note(state.identity(), path, 0);
                }
                searched < MOST_SEARCHED && path != store
            });
        }
    }
}
