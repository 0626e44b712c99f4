//! Reaching a recorded path without following any link, since a link can appear at any time and
//! lead to what a sandbox hides. Paths of any length work.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, OpenHow, ResolveFlag, openat, openat2, readlinkat};
use nix::sys::stat::{FileStat, Mode, fstatat, mkdirat};

use super::format::{Look, Name};

const FOLDER: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY).union(OFlag::O_CLOEXEC);

/// A name in a folder that is held open.
pub struct Spot {
    pub folder: Arc<OwnedFd>,
    pub name: OsString,
}

impl Spot {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (folder, name) = split(path)?;
        let how = OpenHow::new().flags(FOLDER).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        let folder = match openat2(AT_FDCWD, folder, how) {
            Err(Errno::ENAMETOOLONG | Errno::ENOSYS | Errno::EPERM) => descend(folder, None)?,
            opened => opened?,
        };
        Ok(Self { folder: Arc::new(folder), name: name.to_owned() })
    }

    /// Also makes the folders that are missing, and adds them to `made`.
    pub fn make(path: &Path, made: &mut Vec<PathBuf>) -> io::Result<Self> {
        match Self::open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let (folder, name) = split(path)?;
                Ok(Self { folder: Arc::new(descend(folder, Some(made))?), name: name.to_owned() })
            }
            opened => opened,
        }
    }

    pub fn beside(&self, name: impl Into<OsString>) -> Self {
        Self { folder: Arc::clone(&self.folder), name: name.into() }
    }

    pub fn look(&self) -> io::Result<Option<Look>> {
        let status = match fstatat(&self.folder, &*self.name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => return Ok(None),
            status => status?,
        };
        let mut look = look_of(&status);
        if look.kind() == libc::S_IFLNK {
            look.target = Some(Name(readlinkat(&self.folder, &*self.name)?.into()));
        }
        Ok(Some(look))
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

    pub fn born(&self) -> Option<SystemTime> {
        let meta = self.open_with(OFlag::O_PATH).ok()?.metadata().ok()?;
        meta.created().or_else(|_| meta.modified()).ok()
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

fn descend(folder: &Path, mut made: Option<&mut Vec<PathBuf>>) -> nix::Result<OwnedFd> {
    let (mut open, mut reached) =
        (openat(AT_FDCWD, "/", FOLDER, Mode::empty())?, PathBuf::from("/"));
    for name in folder.iter().skip(1) {
        reached.push(name);
        if let Some(made) = &mut made
            && mkdirat(&open, name, Mode::from_bits_truncate(0o777)).is_ok()
        {
            made.push(reached.clone());
        }
        open = openat(&open, name, FOLDER | OFlag::O_NOFOLLOW, Mode::empty())?;
    }
    Ok(open)
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between machines")]
pub fn look_of(status: &FileStat) -> Look {
    let time = |seconds: i64, rest: i64| seconds.saturating_mul(1_000_000_000).saturating_add(rest);
    Look {
        mode: status.st_mode,
        owner: (status.st_uid, status.st_gid),
        device: status.st_dev,
        inode: status.st_ino,
        links: status.st_nlink as u32,
        size: status.st_size as u64,
        mtime: time(status.st_mtime, status.st_mtime_nsec),
        ctime: time(status.st_ctime, status.st_ctime_nsec),
        target: None,
    }
}

/// Looks at many paths, opening each folder once if they come in order.
#[derive(Default)]
pub struct Cursor(Option<(PathBuf, Spot)>);

impl Cursor {
    /// `None` if no folder leads there.
    pub fn find(&mut self, path: &Path) -> io::Result<Option<Spot>> {
        let (folder, name) = split(path)?;
        if self.0.as_ref().is_none_or(|(open, _)| open.as_os_str() != folder.as_os_str()) {
            self.0 = match Spot::open(path) {
                Err(error) if leads_nowhere(&error) => return Ok(None),
                spot => Some((folder.to_owned(), spot?)),
            };
        }
        Ok(self.0.as_ref().map(|(_, spot)| spot.beside(name)))
    }

    pub fn look(&mut self, path: &Path) -> io::Result<Option<Look>> {
        self.find(path)?.map_or(Ok(None), |spot| spot.look())
    }
}

pub fn leads_nowhere(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ENOTDIR | libc::ELOOP))
}

pub fn look(path: &Path) -> io::Result<Option<Look>> {
    Cursor::default().look(path)
}

/// Shows `visit` all below a folder, parents first. Where it returns false, the walk goes no deeper.
pub fn walk(folder: &Path, mut visit: impl FnMut(&Path, &Look) -> bool) -> io::Result<()> {
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        let mut cursor = Cursor::default();
        for path in Spot::open(&folder)?.names()?.into_iter().map(|name| folder.join(name)) {
            if cursor.look(&path)?.is_some_and(|look| visit(&path, &look) && look.is_folder()) {
                folders.push(path);
            }
        }
    }
    Ok(())
}
