//! Taking back the change of one file: exactly if it is as the change left it, else by a merge.

use std::path::Path;

use super::picture::{InodeId, unreadable};
use super::retrace::{Attempt, Retracing};
use super::{Action, Bytes, Expected, Obstacle, Work};
use crate::undo::git::layout;
use crate::undo::merge::{self, Failure, LARGEST_TEXT};
use crate::undo::model::{Change, Content, FileEdit, FileState, Sum, UnitKind};

impl Retracing<'_> {
    pub fn take_back_file(&mut self, change: &Change, edit: &FileEdit, path: &Path) -> Attempt {
        // Whoever held it is gone, so it would only stop git.
        if edit.before.is_some() && is_lock_of_git(change) {
            self.mark_undone(change, path);
            return Ok(());
        }
        self.check_disk_is_mounted(change, edit, path)?;
        if let Some((before, after)) = edit.before.as_ref().zip(edit.after.as_ref()) {
            let is_relinked = before.identity() != after.identity()
                && (before.has_other_names() || after.has_other_names());
            if before.has_content_of(after) && !is_relinked {
                return self.take_back_mode(change, before, after, path);
            }
        }
        let present = self.picture.inode_at(path)?;
        if !edit.is_foreign && self.is_as_left(present, edit.after.as_ref())? {
            let wanted = self.with_later_mode(edit, present);
            let at = self.replace(change, path, wanted, Bytes::Stored, edit.is_shared())?;
            self.actions[at].reverts.push(change.id);
            return Ok(());
        }
        if self.is_same(present, edit.before.as_ref())? {
            return match edit.before.as_ref().zip(edit.after.as_ref().or(edit.before.as_ref())) {
                Some((before, after)) => self.take_back_mode(change, before, after, path),
                None => {
                    self.mark_undone(change, path);
                    Ok(())
                }
            };
        }
        let (wanted, bytes, wiped) = match self.merged(edit, present)? {
            Ok(merged) => {
                let content = Content::Summed(Sum::of(&merged));
                let size = merged.len() as u64;
                let wanted =
                    self.with_later_mode(edit, present).map(|it| FileState { content, size, ..it });
                (wanted, Bytes::Merged(merged), Vec::new())
            }
            Err(_) if self.force => {
                if present.is_some_and(|id| self.picture.inode(id).state.is_folder()) {
                    self.remove_whole(change, path)?;
                }
                (edit.before.clone(), Bytes::Stored, self.wiped_at(path))
            }
            Err(cause) => return Err(self.conflict(edit, cause)?.into()),
        };
        let at = self.replace(change, path, wanted, bytes, edit.is_shared())?;
        self.actions[at].reverts.extend(wiped.into_iter().chain([change.id]));
        Ok(())
    }

    /// `--force` is suggested only where it would help.
    fn conflict(&self, edit: &FileEdit, cause: String) -> Attempt<Obstacle> {
        let content = edit.before.as_ref().filter(|before| before.is_file()).map(|it| &it.content);
        Ok(
            match content
                .map(|content| self.exclusions.lack(self.index, content))
                .transpose()?
                .flatten()
            {
                Some(lack) => Obstacle::lasting(format!("it is not saved: {lack}")),
                None => Obstacle::conflict(cause),
            },
        )
    }

    fn is_as_left(&mut self, present: Option<InodeId>, after: Option<&FileState>) -> Attempt<bool> {
        let was_so = present.zip(after).is_some_and(|(id, after)| {
            self.picture.inode(id).former.iter().any(|former| former.has_content_of(after))
        });
        Ok(was_so || self.is_same(present, after)?)
    }

    fn is_same(&mut self, present: Option<InodeId>, recorded: Option<&FileState>) -> Attempt<bool> {
        let Some((id, recorded)) = present.zip(recorded) else {
            return Ok(present.is_none() && recorded.is_none());
        };
        Ok(self.picture.has_content_of(id, recorded)? || self.has_rows_of(id, recorded)?)
    }

    /// The state before the edit. A mode that somebody has set since stays.
    fn with_later_mode(&self, edit: &FileEdit, present: Option<InodeId>) -> Option<FileState> {
        let mut wanted = edit.before.clone()?;
        if let Some((inode, after)) =
            present.map(|id| self.picture.inode(id)).zip(edit.after.as_ref())
            && after.kind() == wanted.kind()
            && inode.state.mode != after.mode
            && inode.former.is_empty()
        {
            wanted.mode = inode.state.mode;
        }
        Some(wanted)
    }

    /// The file as it would be without the edit, or why that cannot be said.
    fn merged(
        &self,
        edit: &FileEdit,
        present: Option<InodeId>,
    ) -> Attempt<Result<Vec<u8>, String>> {
        let refuse = |cause: &str| Ok(Err(cause.to_owned()));
        let (before, after, id) = match (&edit.before, &edit.after, present) {
            _ if edit.is_foreign => return refuse("somebody else changed it while the step ran"),
            (_, _, None) => return refuse("it has been deleted since"),
            (_, None, _) => return refuse("something else has its name now"),
            (None, ..) => return refuse("it has been changed since"),
            (Some(before), Some(after), Some(id)) => (before, after, id),
        };
        let is_text = |state: &FileState| {
            state.is_file() && state.size <= LARGEST_TEXT && state.database.is_none()
        };
        let inode = self.picture.inode(id);
        if ![before, after, &inode.state].into_iter().all(is_text) {
            return refuse("it has been changed since");
        }
        let now = match (self.picture.source(id), &inode.bytes) {
            (Some(source), _) => {
                Ok(source.and_then(|source| source.bytes()).map_err(unreadable)?)
            }
            (_, Some(Bytes::Merged(merged))) => Ok(merged.clone()),
            _ => self.index.read(&inode.state.content)?,
        };
        let (Ok(before), Ok(after), Ok(now)) =
            (self.index.read(&before.content)?, self.index.read(&after.content)?, now)
        else {
            return refuse("it has been changed since");
        };
        match merge::carry_over(&after, &before, &now) {
            Ok(merged) => Ok(Ok(merged)),
            Err(Failure::NoText) => refuse("it has been changed since"),
            Err(Failure::Clash) => refuse("the same lines have been changed since"),
        }
    }

    fn take_back_mode(
        &mut self,
        change: &Change,
        before: &FileState,
        after: &FileState,
        path: &Path,
    ) -> Attempt {
        let id = match self.picture.inode_at(path) {
            Ok(Some(id)) => id,
            Ok(None) if self.force => {
                self.mark_undone(change, path);
                return Ok(());
            }
            Ok(None) => return Err(Obstacle::conflict("it has been deleted since").into()),
            // It lies in a folder that can be searched again only once that has its mode back.
            Err(_) if path.ancestors().skip(1).any(|folder| self.own_folders.contains(folder)) => {
                let work = Work::SetMode { mode: before.mode, owner: before.owner };
                self.push(Action {
                    reverts: vec![change.id],
                    ..Action::of(change, path, Expected::Earlier, work)
                });
                return Ok(());
            }
            Err(obstacle) => return Err(obstacle.into()),
        };
        let inode = self.picture.inode(id);
        // A folder that was made only to hold something gets its own mode back.
        let is_stand_in = inode.origin.is_none() && inode.state.is_folder();
        if inode.state.has_mode_of(before) || before.has_mode_of(after) && !is_stand_in {
            self.mark_undone(change, path);
            return Ok(());
        }
        if inode.state.kind() != before.kind() {
            return Err(Obstacle::lasting("something else has taken its place").into());
        }
        let was_so =
            inode.state.mode == after.mode || inode.former.iter().any(|it| it.mode == after.mode);
        if !was_so && inode.state.mode != before.mode && !is_stand_in && !self.force {
            return Err(Obstacle::conflict("its mode has been changed since").into());
        }
        self.check_can_change_inode(id, false)?;
        let work = Work::SetMode { mode: before.mode, owner: before.owner };
        // Git writes a ref's file and its log anew when an earlier action puts that ref back.
        let is_gits = change.unit.as_ref().is_some_and(|unit| unit.kind == UnitKind::Repository);
        let expected = if is_gits { Expected::Earlier } else { self.picture.expected(Some(id)) };
        let action = Action::of(change, path, expected, work);
        self.push(Action { reverts: vec![change.id], ..action });
        let inode = self.picture.inode_mut(id);
        if inode.state.has_other_names() {
            inode.former.push(inode.state.clone());
        }
        inode.state.mode = before.mode;
        inode.state.owner = before.owner;
        inode.is_as_found = false;
        // An action that came before this one must not have the last word on the mode.
        if let Some(slot) = self.picture.slot_mut(path) {
            slot.amendable = None;
        }
        Ok(())
    }
}

fn is_lock_of_git(change: &Change) -> bool {
    let repository = change.unit.as_ref().filter(|unit| unit.kind == UnitKind::Repository);
    repository.is_some_and(|unit| change.path.strip_prefix(&*unit.root).is_ok_and(layout::is_lock))
}
