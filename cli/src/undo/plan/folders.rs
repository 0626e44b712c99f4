//! Making and removing folders, and knowing beforehand what the disk will refuse.

use std::path::{Path, PathBuf};

use hermes_shim_rules::files::Place;
use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::unistd::{AccessFlags, faccessat, geteuid};

use super::picture::InodeId;
use super::retrace::{Attempt, Retracing};
use super::units::TICK;
use super::{Action, Bytes, Method, Obstacle, Work};
use crate::undo::classify::Treatment;
use crate::undo::disk::{Location, mounts};
use crate::undo::model::{Change, FileEdit, FileState};

impl Retracing<'_> {
    /// It may hold what a tool can make again, and with `--force` anything that can be saved.
    pub fn remove_folder(&mut self, change: &Change, path: &Path) -> Attempt<usize> {
        let inside = self.all_below(path)?;
        let kept = inside.iter().find(|(_, id)| !self.is_tool_made(*id));
        if let Some((kept, _)) = kept {
            let name = kept.strip_prefix(path).ok().and_then(|inner| inner.iter().next());
            let cause = format!("it still holds {}", name.unwrap_or_default().display());
            let is_stuck =
                |this: &mut Self, path: &Path| this.picture.slot(path).is_ok_and(|it| it.is_stuck);
            let can_be_saved = inside
                .iter()
                .all(|(_, id)| self.is_tool_made(*id) || self.check_can_save(*id, true).is_ok());
            // With `--force`, what has been left alone in it could not be replaced.
            if !self.force || inside.iter().any(|(path, _)| is_stuck(self, path)) {
                return Err(Obstacle { cause, yields_to_force: can_be_saved && !self.force }.into());
            }
        }
        self.remove_whole(change, path)
    }

    /// Removes a path with all that is in it, or nothing. Returns the last action.
    pub fn remove_whole(&mut self, change: &Change, path: &Path) -> Attempt<usize> {
        let mut all = self.all_below(path)?;
        all.extend(self.picture.inode_at(path)?.map(|id| (path.to_owned(), id)));
        for (inner, id) in &all {
            if !self.is_tool_made(*id) {
                self.check_can_save(*id, true).map_err(|stop| blame(stop, path, inner))?;
                self.check_database_is_free(inner).map_err(|stop| blame(stop, path, inner))?;
            }
            self.check_can_change_names_beside(inner).map_err(|stop| blame(stop, path, inner))?;
        }
        let wiped = self.wiped_at(path);
        let mut last = 0;
        for (inner, id) in all {
            let work =
                if inner != path && self.is_tool_made(id) { Work::Discard } else { Work::Remove };
            last = match self.picture.slot(&inner)?.amendable {
                Some(_) => self.remove_file(change, &inner)?,
                None => {
                    self.push(Action::of(change, &inner, self.picture.expected(Some(id)), work))
                }
            };
            self.picture.set(&inner, None, None);
        }
        self.actions[last].reverts.extend(wiped);
        Ok(last)
    }

    /// Children before their parents.
    fn all_below(&mut self, path: &Path) -> Attempt<Vec<(PathBuf, InodeId)>> {
        let mut all = Vec::new();
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            if !self
                .picture
                .inode_at(&folder)?
                .is_some_and(|id| self.picture.inode(id).state.is_folder())
            {
                continue;
            }
            for child in self.picture.children(&folder)? {
                all.extend(self.picture.inode_at(&child)?.map(|id| (child.clone(), id)));
                folders.push(child);
            }
        }
        all.reverse();
        Ok(all)
    }

    fn is_tool_made(&self, id: InodeId) -> bool {
        let inode = self.picture.inode(id);
        let origin = inode.origin.as_ref().filter(|_| inode.is_as_found);
        origin.is_some_and(|origin| {
            self.classifier.treatment_of(origin, &inode.state) == Treatment::ToolMade
        })
    }

    /// Makes the folders that are missing, and checks that a name can be added to the last.
    pub fn make_folders_above(&mut self, change: &Change, path: &Path) -> Attempt {
        let mut missing = Vec::new();
        let mut first = path;
        for folder in path.ancestors().skip(1) {
            match self.picture.inode_at(folder)? {
                Some(id) if self.picture.inode(id).state.is_folder() => break,
                Some(_) => {
                    let cause = format!(
                        "a link or a file has taken the place of the folder {}",
                        folder.display()
                    );
                    return Err(Obstacle::lasting(cause).into());
                }
                None => missing.push(folder),
            }
            first = folder;
        }
        self.check_can_change_names_beside(first)?;
        for folder in missing.into_iter().rev() {
            let owner = (geteuid().as_raw(), nix::unistd::getegid().as_raw());
            let wanted = FileState { mode: libc::S_IFDIR | 0o755, owner, ..FileState::default() };
            let work = Work::Put {
                wanted: Box::new(wanted.clone()),
                bytes: Bytes::Stored,
                method: Method::Rename,
            };
            self.push(Action::of(change, folder, self.picture.expected(None), work));
            let id = self.picture.add(wanted, None);
            self.picture.set(folder, Some(id), None);
        }
        Ok(())
    }

    /// A name cannot come or go without moving its folder's time. So if the file was on another
    /// device and is missing from a folder that is older than its change, that is a bare mount point.
    /// The device alone proves nothing, as its number can change at a reboot.
    pub fn check_disk_is_mounted(
        &mut self,
        change: &Change,
        edit: &FileEdit,
        path: &Path,
    ) -> Attempt {
        let Some(recorded) = edit.after.as_ref().or(edit.before.as_ref()) else { return Ok(()) };
        // The picture does not have the root's state.
        for (height, folder) in path.ancestors().filter(|it| it.parent().is_some()).enumerate() {
            // What cannot be read is reported by whoever needs it.
            let Ok(found) = self.picture.inode_at(folder) else { break };
            let Some(inode) = found.map(|id| self.picture.inode(id)) else { continue };
            // A server's clock may be behind ours.
            let is_local = |origin: &PathBuf| !mounts::is_slow(origin);
            if height > 0
                && inode.state.device != recorded.device
                && inode.state.ctime / 1000 < change.time - TICK
                && inode.origin.as_ref().is_some_and(is_local)
            {
                let cause = format!("its disk is no longer mounted in {}", folder.display());
                return Err(Obstacle::lasting(cause).into());
            }
            break;
        }
        Ok(())
    }

    pub fn check_can_change_names_beside(&mut self, path: &Path) -> Attempt {
        let folder = path.parent().unwrap_or(path);
        let Some(inode) = self.picture.inode_at(folder)?.map(|id| self.picture.inode(id)) else {
            return Ok(());
        };
        let Some(origin) = &inode.origin else { return Ok(()) };
        let is_owner = inode.state.owner.0 == geteuid().as_raw();
        match access(&origin.join("_"), ".", AccessFlags::W_OK | AccessFlags::X_OK) {
            // It is opened for the moment, since the steps themselves have closed it.
            Err(Errno::EACCES)
                if is_owner
                    && (!inode.is_as_found
                        || folder.ancestors().any(|it| self.own_folders.contains(it))) =>
            {
                Ok(())
            }
            Err(Errno::EACCES) => Err(Obstacle::lasting(format!(
                "you may not change the folder {}",
                folder.display()
            ))
            .into()),
            result => result.map_err(|errno| Obstacle::from(std::io::Error::from(errno)).into()),
        }
    }

    /// Whether its mode can be set, and with `writes` its content.
    pub fn check_can_change_inode(&self, id: InodeId, writes: bool) -> Attempt {
        let inode = self.picture.inode(id);
        let Some(origin) = &inode.origin else { return Ok(()) };
        let is_owner = inode.state.owner.0 == geteuid().as_raw() || geteuid().is_root();
        let name = origin.file_name().filter(|_| inode.state.target.is_none());
        match access(origin, name.unwrap_or(".".as_ref()), AccessFlags::W_OK) {
            Err(Errno::EROFS) => Err(Obstacle::from(std::io::Error::from(Errno::EROFS)).into()),
            _ if is_owner => Ok(()),
            Ok(()) if writes => Ok(()),
            _ => Err(Obstacle::lasting("it is another user's").into()),
        }
    }

    /// Undo destroys nothing: what it may not save, it leaves.
    pub fn check_can_save(&self, id: InodeId, loses_name: bool) -> Attempt {
        let inode = self.picture.inode(id);
        let Some(origin) = inode.origin.as_ref().filter(|_| inode.bytes.is_none()) else {
            return Ok(());
        };
        let refuse = |cause: &str| {
            Err(Obstacle::lasting(format!("what is there cannot be saved: {cause}")).into())
        };
        if self.classifier.places.of(origin) == Place::Excluded {
            return refuse("it matches undo.exclude");
        }
        if [libc::S_IFBLK, libc::S_IFCHR].contains(&inode.state.kind()) {
            return refuse("it is a device");
        }
        let store = self.index.store();
        let is_owner = inode.state.owner.0 == geteuid().as_raw();
        if !inode.state.is_file()
            || loses_name && is_owner && store.writable_device() == Some(inode.state.device)
        {
            return Ok(());
        }
        match self.picture.source(id).map(|source| source.and_then(|source| source.room())) {
            Some(Err(_)) => refuse("you may not read it"),
            Some(Ok(room)) if room > store.limits().max_copy && !self.is_stored(&inode.state) => {
                refuse("it is larger than undo.max_copy")
            }
            _ => Ok(()),
        }
    }

    fn is_stored(&self, state: &FileState) -> bool {
        self.index.known_content(state).is_ok_and(|known| known.is_some())
    }
}

/// For the file of this name in the folder that `beside` lies in.
fn access(beside: &Path, name: impl AsRef<std::ffi::OsStr>, flags: AccessFlags) -> nix::Result<()> {
    let location = Location::open(beside)
        .map_err(|error| Errno::from_raw(error.raw_os_error().unwrap_or(0)))?;
    faccessat(&location.folder, name.as_ref(), flags, AtFlags::empty())
}

/// Says which file in a folder is in the way.
fn blame(stop: super::retrace::Stop, folder: &Path, inner: &Path) -> super::retrace::Stop {
    match (stop, inner.strip_prefix(folder)) {
        (super::retrace::Stop::Leave(obstacle), Ok(name)) if inner != folder => Obstacle {
            cause: format!("it holds {}, and {}", name.display(), obstacle.cause),
            ..obstacle
        }
        .into(),
        (stop, _) => stop,
    }
}
