//! The actions that put a wanted file at a path, or remove the one that is there.

use std::path::Path;

use super::picture::InodeId;
use super::retrace::{Attempt, Retracing};
use super::{Action, Bytes, Expected, Method, Obstacle, Work};
use crate::undo::disk::{Location, Source, holders};
use crate::undo::model::{Change, Content, FileState};

impl Retracing<'_> {
    /// Puts a version in the place of whatever is there, but a folder.
    pub fn put_version(
        &mut self,
        change: &Change,
        path: &Path,
        version: &FileState,
    ) -> Attempt<usize> {
        if self.picture.inode_at(path)?.is_some_and(|id| self.picture.inode(id).state.is_folder()) {
            return Err(Obstacle::lasting("a folder is there").into());
        }
        self.replace(
            change,
            path,
            Some(FileState { links: 1, ..version.clone() }),
            Bytes::Stored,
            true,
        )
    }

    /// Returns the action that completes it. `in_place` says that all its names were changed.
    pub fn replace(
        &mut self,
        change: &Change,
        path: &Path,
        wanted: Option<FileState>,
        bytes: Bytes,
        in_place: bool,
    ) -> Attempt<usize> {
        let mut present = self.picture.inode_at(path)?;
        let is_folder = |this: &Self, id: Option<InodeId>| {
            id.is_some_and(|id| this.picture.inode(id).state.is_folder())
        };
        let holders = self.database_holders(path, present, wanted.as_ref())?;
        if is_folder(self, present) {
            let removal = self.remove_folder(change, path)?;
            present = None;
            if wanted.is_none() {
                return Ok(removal);
            }
        }
        let Some(wanted) = wanted else { return self.remove_file(change, path) };
        if wanted.is_folder() && present.is_some() {
            self.remove_file(change, path)?;
            present = None;
        }
        let has_other_names =
            present.is_some_and(|id| self.picture.inode(id).state.has_other_names());
        let method = match present {
            Some(_) if !holders.is_empty() => Method::Backup,
            Some(_) if in_place && has_other_names && wanted.is_file() => Method::InPlace,
            _ => Method::Rename,
        };
        self.check_no_stray_log(change, path, &wanted)?;
        if let Some(id) = present {
            self.check_can_save(id, method == Method::Rename)?;
        }
        match present.filter(|_| method != Method::Rename) {
            Some(id) => self.check_can_change_inode(id, true)?,
            None => self.make_folders_above(change, path)?,
        }
        if method == Method::Backup {
            let holders = holders::in_words(&holders);
            self.remarks.push(format!(
                "{} is open in {holders}, which will see the restored rows",
                path.display()
            ));
        } else if wanted.database.is_some()
            && present.is_none_or(|id| self.picture.inode(id).state.database.is_none())
        {
            self.remove_stray_logs(change, path)?;
        }
        if method == Method::Rename
            && let Some((existing, id)) = self.other_name_of(&wanted, path)?
        {
            return Ok(self.link(change, path, existing, id));
        }
        let bytes = self.best_bytes(present, &wanted, bytes)?;
        self.put(change, path, wanted, bytes, method)
    }

    /// A file that has only been added to can be cut back without a copy.
    fn best_bytes(
        &self,
        present: Option<InodeId>,
        wanted: &FileState,
        bytes: Bytes,
    ) -> Attempt<Bytes> {
        let (Some(id), Bytes::Stored, Content::Summed(sum)) = (present, &bytes, &wanted.content)
        else {
            return Ok(bytes);
        };
        if self.exclusions.lack(self.index, &wanted.content)?.is_none() {
            return Ok(bytes);
        }
        let inode = self.picture.inode(id);
        let origin =
            inode.origin.as_ref().filter(|_| matches!(inode.bytes, None | Some(Bytes::Start)));
        let start = origin.map(|origin| {
            let source = Source::open(&Location::open(origin)?)?;
            source.start(wanted.size).sum()
        });
        Ok(if start.is_some_and(|start| start.is_ok_and(|start| start == *sum)) {
            Bytes::Start
        } else {
            bytes
        })
    }

    fn put(
        &mut self,
        change: &Change,
        path: &Path,
        wanted: FileState,
        bytes: Bytes,
        method: Method,
    ) -> Attempt<usize> {
        let slot = self.picture.slot(path)?;
        let work = Work::Put { wanted: Box::new(wanted.clone()), bytes: bytes.clone(), method };
        let is_alone = slot.inode.is_none_or(|id| !self.picture.inode(id).state.has_other_names());
        let at = match slot.amendable.filter(|_| is_alone && !wanted.is_folder()) {
            Some(at) => {
                self.actions[at].work = work;
                at
            }
            None => self.push(Action::of(change, path, self.picture.expected(slot.inode), work)),
        };
        self.links.note(wanted.identity(), path, self.picture.move_count());
        let amendable = (!wanted.is_folder() && method != Method::InPlace).then_some(at);
        let is_moved = slot.is_moved && slot.amendable == Some(at);
        match slot.inode.filter(|_| method != Method::Rename || bytes == Bytes::Start) {
            Some(id) => {
                let inode = self.picture.inode_mut(id);
                let links = inode.state.links;
                let former = std::mem::replace(&mut inode.state, FileState { links, ..wanted });
                inode.former.extend((method == Method::InPlace).then_some(former));
                inode.bytes = Some(bytes);
                inode.is_as_found = false;
            }
            None => {
                let id = self.picture.add(FileState { links: 1, ..wanted }, None);
                self.picture.inode_mut(id).bytes = Some(bytes);
                self.picture.set(path, Some(id), amendable);
            }
        }
        if let Some(slot) = self.picture.slot_mut(path) {
            slot.amendable = amendable;
            slot.is_moved = is_moved;
        }
        Ok(at)
    }

    pub fn remove_file(&mut self, change: &Change, path: &Path) -> Attempt<usize> {
        let slot = self.picture.slot(path)?;
        if let Some(id) = slot.inode {
            self.check_can_save(id, true)?;
            self.check_can_change_names_beside(path)?;
        }
        // One that has been moved since it was written must still be there for that move.
        let at = match slot.amendable.filter(|_| !slot.is_moved) {
            Some(at) => {
                let was_there = !matches!(self.actions[at].expected, Expected::Nothing);
                self.actions[at].work = if was_there { Work::Remove } else { Work::Nothing };
                at
            }
            _ if slot.inode.is_none() => {
                self.push(Action::of(change, path, Expected::Nothing, Work::Nothing))
            }
            _ => {
                self.push(Action::of(change, path, self.picture.expected(slot.inode), Work::Remove))
            }
        };
        self.picture.set(path, None, Some(at));
        Ok(at)
    }
}
