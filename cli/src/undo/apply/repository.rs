//! Putting a repository back, under the lock that git takes for its index.

use std::fs::File;
use std::io::{self, Seek};

use nix::fcntl::OFlag;

use super::{Applying, Attempt, writing};
use crate::undo::disk::Location;
use crate::undo::git::snapshot::Snapshot;
use crate::undo::git::{Git, restore};
use crate::undo::model::{Event, RepositoryEdit};
use crate::undo::plan::{Action, Obstacle};
use crate::undo::record::{edit_since, held_state};

impl Applying<'_> {
    pub(super) fn take_back_repository(
        &mut self,
        action: &Action,
        edit: &RepositoryEdit,
    ) -> Attempt {
        let lock = Location::open(&action.path.join("index.lock"))?;
        let file = match lock.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(Obstacle::lasting("git is at work in it, as its index.lock says"));
            }
            file => file?,
        };
        let prepared = self.take_back_refs(action, edit, &file);
        let index = lock.beside("index");
        let placed = match (&prepared, &edit.before.index, index.status()?) {
            (Ok(_), Some(wanted), _) => {
                writing::set_mode(&lock, wanted.mode, lock.status()?.unwrap_or_default().owner)
                    .and_then(|()| writing::rename(&lock, &index, false, true, false))
            }
            (Ok(_), None, Some(present)) if edit.changes_index() => {
                writing::remove(&index, &present)
            }
            _ => Ok(()),
        };
        if let Some(state) = lock.status()?.filter(|state| {
            file.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::ino(&it) == state.inode)
        }) {
            writing::remove(&lock, &state)?;
        }
        let before = prepared?;
        let (state, objects) =
            edit_since(&self.holding, &action.path, &before.state, &before.index)?;
        self.journal.add(&Event::RepositorySeen {
            path: action.path.as_path().into(),
            state: Box::new(state),
            objects,
        });
        Ok(placed?)
    }

    /// Returns the state before.
    fn take_back_refs(
        &mut self,
        action: &Action,
        edit: &RepositoryEdit,
        new_index: &File,
    ) -> Attempt<Snapshot> {
        let before = Snapshot::take(&action.path)?;
        let is_as_planned = before.state.head == edit.after.head
            && (!edit.changes_index() || before.state.staged == edit.after.staged)
            && (!edit.changes_stashes() || before.state.stashes == edit.after.stashes);
        if !is_as_planned {
            return Err(super::changed_meanwhile());
        }
        let git = Git::of(&action.path);
        if let Some(index) = &edit.before.index {
            self.write_stored(&index.content, new_index)?;
        }
        // Git may still have the objects, and says so below if it has not.
        let mut pack = tempfile::tempfile_in(self.index.store().root())?;
        if edit.objects.key().is_some() && self.write_stored(&edit.objects, &pack).is_ok() {
            pack.rewind()?;
            git.feed_file(&["unpack-objects", "-q"], pack)?;
        }
        let state = Box::new(held_state(&self.holding, &before));
        self.write_ahead(&Event::RepositoryIntent { intent: self.intent(action, None), state })?;
        if let Err(error) = restore::take_back_refs(&git, edit) {
            self.journal.add(&Event::Released { path: action.path.as_path().into() });
            return Err(error.into());
        }
        Ok(before)
    }
}
