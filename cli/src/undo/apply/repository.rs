//! Putting a repository back, under the lock that git takes for its index.
//!
//! Refs, HEAD, the stash and the index cannot change in one go. So a change counts as taken back
//! only once all of them have, and the next undo goes on from any state in between.

use std::io::{Seek, Write};
use std::path::Path;

use nix::fcntl::OFlag;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};

use super::{Applying, Attempt, writing};
use crate::undo::disk::Location;
use crate::undo::git::lock::{self, IndexLock};
use crate::undo::git::snapshot::Snapshot;
use crate::undo::git::{Git, restore};
use crate::undo::model::{Event, FileState, RepositoryEdit};
use crate::undo::plan::{Action, Bytes, Obstacle};
use crate::undo::record::{edit_since, held_state};

/// The new index is prepared under this name.
const DRAFT: &str = "index.hermes-shim-undo";
const INTERRUPTIONS: [Signal; 4] =
    [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT];

impl Applying<'_> {
    /// A Ctrl-C waits until the repository is whole again.
    pub(super) fn take_back_repository(
        &mut self,
        action: &Action,
        edit: &RepositoryEdit,
        index: &Bytes,
    ) -> Attempt {
        let former = SigSet::from_iter(INTERRUPTIONS).thread_swap_mask(SigmaskHow::SIG_BLOCK);
        let former = former.map_err(std::io::Error::from)?;
        let done = self.change_repository(action, edit, index);
        former.thread_set_mask().map_err(std::io::Error::from)?;
        done
    }

    fn change_repository(
        &mut self,
        action: &Action,
        edit: &RepositoryEdit,
        index: &Bytes,
    ) -> Attempt {
        let lock = IndexLock::take(&action.path)?;
        let lock = lock.ok_or_else(|| Obstacle::git_at_work(Path::new(lock::NAME)))?;
        let before = Snapshot::take(&action.path)?;
        let is_as_planned = before.state.head == edit.after.head
            && (!edit.changes_index() || before.state.staged == edit.after.staged)
            && (!edit.changes_stashes() || before.state.stashes == edit.after.stashes);
        if !is_as_planned {
            return Err(super::changed_meanwhile());
        }
        let git = Git::of(&action.path);
        self.bring_objects_back(&git, edit)?;
        let intent = self.intent(action, None);
        let state = Box::new(held_state(&self.holding, &before));
        self.write_ahead(&Event::RepositoryIntent { intent, state })?;
        let draft = lock.location.beside(DRAFT);
        let done = self.change_refs_and_index(&git, edit, index, &draft);
        remove_if_there(&draft)?;
        let (state, objects) =
            edit_since(&self.holding, &action.path, &before.state, &before.index)?;
        drop(lock);
        if done.is_ok() {
            self.note_completed(action);
        }
        let path = action.path.as_path().into();
        self.write_ahead(&Event::RepositorySeen { path, state: Box::new(state), objects })?;
        done
    }

    fn bring_objects_back(&self, git: &Git, edit: &RepositoryEdit) -> Attempt {
        // Git may still have the objects, and says so below if it has not.
        let mut pack = tempfile::tempfile_in(self.index.store().root())?;
        if edit.objects.key().is_some() && self.write_stored(&edit.objects, &pack).is_ok() {
            pack.rewind()?;
            git.feed_file(&["unpack-objects", "-q"], pack)?;
        }
        restore::check_history(git, edit).map_err(|error| {
            Obstacle::lasting(format!("git has dropped a part of its history since ({error})"))
        })
    }

    fn change_refs_and_index(
        &self,
        git: &Git,
        edit: &RepositoryEdit,
        bytes: &Bytes,
        draft: &Location,
    ) -> Attempt {
        if let Some(wanted) = &edit.before.index {
            self.prepare_index(draft, wanted, bytes)?;
        }
        restore::take_back_refs(git, edit)?;
        let index = draft.beside("index");
        if edit.before.index.is_some() {
            writing::rename(draft, &index, false, true, false)?;
        } else if edit.changes_index() {
            remove_if_there(&index)?;
        }
        Ok(())
    }

    fn prepare_index(&self, draft: &Location, wanted: &FileState, bytes: &Bytes) -> Attempt {
        remove_if_there(draft)?;
        let mut file = draft.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
        match bytes {
            Bytes::Merged(merged) => file.write_all(merged)?,
            _ => self.write_stored(&wanted.content, &file)?,
        }
        file.sync_data()?;
        Ok(writing::set_mode(draft, wanted.mode, draft.status()?.unwrap_or_default().owner)?)
    }
}

fn remove_if_there(location: &Location) -> Attempt {
    match location.status()? {
        Some(present) => Ok(writing::remove(location, &present)?),
        None => Ok(()),
    }
}
