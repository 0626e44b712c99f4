//! Reaching a recorded path without following any link, since a link can appear at any time and
//! lead to what a sandbox hides. Paths of any length work.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstat, fstatat};

use super::{mounts, sqlite};
use crate::undo::model::{FileState, Name};

const FOLDER: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY).union(OFlag::O_CLOEXEC);

/// A name in a folder that is held open.
#[derive(Clone)]
pub struct Location {
    pub folder: Arc<OwnedFd>,
    pub name: OsString,
}

impl Location {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (folder, name) = split(path)?;
        let how = OpenHow::new().flags(FOLDER).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        let folder = match openat2(AT_FDCWD, folder, how) {
            Err(Errno::ENAMETOOLONG | Errno::ENOSYS | Errno::EPERM) => descend(folder)?,
            opened => opened?,
        };
        Ok(Self { folder: Arc::new(folder), name: name.to_owned() })
    }

    pub fn beside(&self, name: impl Into<OsString>) -> Self {
        Self { folder: Arc::clone(&self.folder), name: name.into() }
    }

    /// The one beside it whose name goes on with `suffix`.
    pub fn with_suffix(&self, suffix: &str) -> Self {
        let mut name = self.name.clone();
        name.push(suffix);
        self.beside(name)
    }

    /// What `lstat` says.
    pub fn status(&self) -> io::Result<Option<FileState>> {
        let status = match fstatat(&self.folder, &*self.name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT | Errno::ENAMETOOLONG) => return Ok(None),
            status => status?,
        };
        let mut state = state_of(&status);
        if state.kind() == libc::S_IFLNK {
            state.target = Some(Name(readlinkat(&self.folder, &*self.name)?.into()));
        }
        Ok(Some(state))
    }

    /// The same, with the stamp of a SQLite database.
    pub fn state(&self) -> io::Result<Option<FileState>> {
        let Some(mut state) = self.status()? else { return Ok(None) };
        state.database = sqlite::stamp(self, &state);
        Ok(Some(state))
    }

    pub fn exists(&self) -> bool {
        matches!(self.status(), Ok(Some(_)))
    }

    /// Where case is ignored, the name that the folder has for this file, if that is another.
    pub fn other_spelling(&self, path: &Path) -> Option<OsString> {
        if !mounts::may_ignore_case(path) {
            return None;
        }
        let flip = |byte: &u8| if byte.is_ascii_alphabetic() { byte ^ 0x20 } else { *byte };
        let flipped = OsString::from_vec(self.name.as_bytes().iter().map(flip).collect());
        if !self.exists() || !self.beside(flipped).exists() {
            return None;
        }
        // A folder that cannot be listed gives no other name.
        let names = self.beside(".").names().ok()?;
        let wanted = self.name.to_string_lossy().to_lowercase();
        if names.contains(&self.name) {
            return None;
        }
        names.into_iter().find(|name| name.to_string_lossy().to_lowercase() == wanted)
    }

    /// Where case is ignored, the kernel may still remember a name that was removed in another spelling.
    pub fn is_listed(&self, path: &Path) -> bool {
        !mounts::may_ignore_case(path)
            || self.beside(".").names().map_or(true, |names| names.contains(&self.name))
    }

    pub fn open_with(&self, flags: OFlag) -> io::Result<File> {
        let flags =
            flags | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
        Ok(openat(&self.folder, &*self.name, flags, Mode::S_IRUSR | Mode::S_IWUSR)?.into())
    }

    /// Opens it for reading, and leaves its time of access alone where that is allowed.
    pub fn read(&self) -> io::Result<File> {
        self.open_with(OFlag::O_NOATIME).or_else(|_| self.open_with(OFlag::O_RDONLY))
    }

    /// When it was made, or last written where the file system does not tell.
    pub fn born(&self) -> io::Result<SystemTime> {
        let meta = self.open_with(OFlag::O_PATH)?.metadata()?;
        meta.created().or_else(|_| meta.modified())
    }

    /// The names in it, if it is a folder.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let folder = self.open_with(FOLDER)?;
        std::fs::read_dir(path_of(&folder))?.map(|entry| Ok(entry?.file_name())).collect()
    }
}

/// A path that leads to an open file, whatever happens to its name.
pub fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    Ok(path.parent().zip(path.file_name()).ok_or(Errno::EINVAL)?)
}

fn descend(folder: &Path) -> nix::Result<OwnedFd> {
    let mut open = openat(AT_FDCWD, "/", FOLDER, Mode::empty())?;
    for name in folder.iter().skip(1) {
        open = openat(&open, name, FOLDER | OFlag::O_NOFOLLOW, Mode::empty())?;
    }
    Ok(open)
}

pub(super) fn status_of(file: &File) -> io::Result<FileState> {
    Ok(state_of(&fstat(file)?))
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between machines")]
fn state_of(status: &FileStat) -> FileState {
    let time = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    FileState {
        mode: status.st_mode,
        owner: (status.st_uid, status.st_gid),
        device: status.st_dev,
        inode: status.st_ino,
        links: status.st_nlink as u32,
        size: status.st_size as u64,
        mtime: time(status.st_mtime, status.st_mtime_nsec),
        ctime: time(status.st_ctime, status.st_ctime_nsec),
        ..FileState::default()
    }
}

/// Looks at many paths, opening each folder once if they come in order.
#[derive(Default)]
pub struct Cursor(Option<(PathBuf, Location)>);

impl Cursor {
    /// `None` if no folder leads there.
    pub fn find(&mut self, path: &Path) -> io::Result<Option<Location>> {
        let (folder, name) = split(path)?;
        if self.0.as_ref().is_none_or(|(open, _)| open.as_os_str() != folder.as_os_str()) {
            self.0 = match Location::open(path) {
                Err(error) if leads_nowhere(&error) => return Ok(None),
                location => Some((folder.to_owned(), location?)),
            };
        }
        Ok(self.0.as_ref().map(|(_, location)| location.beside(name)))
    }

    /// What is there under exactly this name.
    pub fn observe(&mut self, path: &Path) -> io::Result<Option<(Location, FileState)>> {
        let Some(location) = self.find(path)? else { return Ok(None) };
        let state = location.state()?.filter(|_| location.other_spelling(path).is_none());
        Ok(state.map(|state| (location, state)))
    }
}

fn leads_nowhere(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP))
}

pub fn state_at(path: &Path) -> io::Result<Option<FileState>> {
    Ok(Cursor::default().observe(path)?.map(|(_, state)| state))
}

/// Shows `visit` all below a folder, parents first. Where it returns false, the walk goes no deeper.
pub fn walk(folder: &Path, mut visit: impl FnMut(&Path, &FileState) -> bool) -> io::Result<()> {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut cursor = Cursor::default();
        for name in Location::open(&folder)?.names()? {
            let path = folder.join(name);
            let Some(location) = cursor.find(&path)? else { continue };
            if location.state()?.is_some_and(|state| visit(&path, &state) && state.is_folder()) {
                folders.push(path);
            }
        }
    }
    Ok(())
}
