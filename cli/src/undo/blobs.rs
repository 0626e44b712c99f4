//! The saved content of one session: a file for each change, named by the change's id.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{AtFlags, OFlag};
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};

use super::bytes;
use super::format::{Change, ChangeId, Content, Look, Op};
use super::spot::Spot;
use crate::base::paths::create_private_dir;
use crate::base::sys::lease;
use crate::base::text::size;

pub const FOLDER: &str = "files";
/// ext4 searches a whole block of names for each new link.
const PER_FOLDER: u32 = 64;

pub struct Blobs {
    root: PathBuf,
    open: Option<(PathBuf, Arc<OwnedFd>)>,
}

/// What a save may use.
pub struct Means<'a> {
    /// The file will lose its name, for sure enough that a hard link cannot stay behind.
    pub may_link: bool,
    pub max_copy: u64,
    /// Makes room for so many bytes, or says that the disk has none to spare.
    pub make_room: &'a mut dyn FnMut(u64) -> bool,
}

impl Blobs {
    pub fn of(session: &Path) -> Self {
        Self { root: session.join(FOLDER), open: None }
    }

    pub fn path(&self, id: ChangeId) -> PathBuf {
        self.root.join(format!("{}.{}/{}", id.0, id.1 / PER_FOLDER, id.1))
    }

    pub fn read(&self, id: ChangeId) -> io::Result<File> {
        File::open(self.path(id))
    }

    pub fn remove(&self, id: ChangeId) -> io::Result<()> {
        fs::remove_file(self.path(id))
    }

    /// All that are there, oldest first.
    pub fn list(&self) -> Vec<ChangeId> {
        let number = |text: &str| text.parse::<u32>().ok();
        let mut all = Vec::new();
        for folder in self.root.read_dir().into_iter().flatten().flatten() {
            let name = folder.file_name();
            let Some(journal) = name.to_str().and_then(|name| number(name.split_once('.')?.0))
            else {
                continue;
            };
            let files = folder.path().read_dir().into_iter().flatten().flatten();
            all.extend(
                files.filter_map(|file| {
                    Some(ChangeId(journal, number(file.file_name().to_str()?)?))
                }),
            );
        }
        all.sort_unstable();
        all
    }

    /// The room that one takes on the disk.
    pub fn room_of(&self, id: ChangeId) -> u64 {
        self.path(id).symlink_metadata().map_or(0, |meta| meta.blocks() * 512)
    }

    /// Saves what is at `spot` for a change that is not written yet, and notes in it how.
    pub fn save(&mut self, change: &mut Change, spot: &Spot, means: Means<'_>) {
        let Some(look) =
            change.before.clone().filter(|_| matches!(change.op, Op::Write | Op::Remove))
        else {
            return;
        };
        if !look.is_file() {
            let folder = look.is_folder().then(|| spot.read().ok()).flatten();
            change.attributes = folder.as_ref().map(bytes::attributes).unwrap_or_default();
            return;
        }
        let saved = self.save_file(change, spot, &look, means);
        change.content = saved.unwrap_or_else(|error| Content::Lost(cause(&error)));
    }

    fn save_file(
        &mut self,
        change: &mut Change,
        spot: &Spot,
        look: &Look,
        means: Means<'_>,
    ) -> io::Result<Content> {
        let full = || io::Error::other("the store's disk is nearly full");
        if !(means.make_room)(0) {
            return Err(full());
        }
        let (blob, file) = (self.place(change.id)?, spot.read());
        let link =
            || linkat(&spot.folder, &*spot.name, &blob.folder, &*blob.name, AtFlags::empty());
        let may_link = means.may_link && change.op == Op::Remove;
        // Through another name or an open descriptor, a linked file could still change.
        let is_still = look.links == 1
            && file.as_ref().map_or(true, |file| lease::has_writer(file) == Some(false));
        if may_link && is_still && link().is_ok() {
            return Ok(Content::Link);
        }
        let copied = file.and_then(|file| {
            change.attributes = bytes::attributes(&file);
            let _ = unlinkat(&blob.folder, &*blob.name, UnlinkatFlags::NoRemoveDir);
            let copy = blob.open_with(OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL)?;
            let used = look.size.min(file.metadata()?.blocks() * 512);
            match () {
                () if look.size == 0 || bytes::reflink(&file, &copy) => Ok(()),
                () if used > means.max_copy => Err(io::Error::other(format!(
                    "it is larger than undo.max_copy ({})",
                    size(means.max_copy)
                ))),
                () if !(means.make_room)(used) => Err(full()),
                () => bytes::copy(&file, &copy, look.size),
            }
        });
        copied.map(|()| Content::Copy).or_else(|error| {
            let _ = unlinkat(&blob.folder, &*blob.name, UnlinkatFlags::NoRemoveDir);
            // Better than nothing: whether it has changed is checked before it is used.
            if may_link && link().is_ok() { Ok(Content::Link) } else { Err(error) }
        })
    }

    /// Where a new one goes.
    pub fn place(&mut self, id: ChangeId) -> io::Result<Spot> {
        let path = self.path(id);
        let (folder, name) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
        // `forget` may have removed the folder.
        let is_open = |(open, fd): &(PathBuf, Arc<OwnedFd>)| {
            open.as_os_str() == folder.as_os_str()
                && nix::sys::stat::fstat(fd).is_ok_and(|status| status.st_nlink > 0)
        };
        let fd = match self.open.take().filter(is_open) {
            Some((_, fd)) => fd,
            None => create_private_dir(folder)
                .and_then(|()| File::open(folder))
                .map(|file| Arc::new(file.into()))?,
        };
        self.open = Some((folder.to_owned(), Arc::clone(&fd)));
        Ok(Spot { folder: fd, name: name.to_owned() })
    }
}

/// An error in words, without its number.
pub fn cause(error: &io::Error) -> String {
    let words =
        error.raw_os_error().map(|number| nix::Error::from_raw(number).desc().to_lowercase());
    words.unwrap_or_else(|| error.to_string())
}
