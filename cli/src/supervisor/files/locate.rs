//! From a path as a process gives it to the same file's path as we see it.

use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2};
use nix::sys::stat::Mode;
use nix::sys::statvfs::{FsFlags, fstatvfs};
use nix::unistd::{AccessFlags, faccessat};

use crate::base::procfs;
use crate::undo::disk::{Location, mounts, path_of};

const MAX_LINKS: usize = 40;
const FOLDER: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY).union(OFlag::O_CLOEXEC);

pub struct Located {
    /// Absolute, with no link in it.
    pub path: PathBuf,
    /// What it was called before the links at its end were followed.
    pub named: PathBuf,
    /// As the process sees it.
    pub location: Location,
}

/// `is_foreign` says that the thread has another root or other mounts than we do.
pub fn locate(thread: i32, is_foreign: bool, given: &Path, follows: bool) -> Option<Located> {
    let mut given = given.to_owned();
    let mut named = None;
    let mut base = None;
    for _ in 0..MAX_LINKS {
        if let Some((link, rest)) = own_link(&given) {
            let link = procfs::path(thread, &link);
            (base, given) = match rest.as_os_str().is_empty() || is_foreign {
                true => (None, inside_root(thread, fs::read_link(link).ok()?)?.join(rest)),
                false => (
                    Some(Arc::new(openat(AT_FDCWD, &link, FOLDER, Mode::empty()).ok()?)),
                    rest.to_owned(),
                ),
            };
        }
        let open = |folder: &Path| match (&base, is_foreign) {
            (_, true) => open_in_root(thread, folder),
            (Some(base), _) => {
                openat(base, &Path::new(".").join(folder), FOLDER, Mode::empty()).ok()
            }
            (None, _) => openat(AT_FDCWD, folder, FOLDER, Mode::empty()).ok(),
        };
        // A folder may be named as `.` or `..`.
        let (folder, name) = match given.parent().zip(given.file_name()) {
            Some((folder, name)) => (open(folder)?, name.to_owned()),
            None => {
                let itself = open(&given)?;
                (
                    openat(&itself, "..", FOLDER, Mode::empty()).ok()?,
                    name_of(&itself)?.file_name()?.to_owned(),
                )
            }
        };
        let path = name_of(&folder)?.join(&name);
        let location = Location { folder: Arc::new(folder), name };
        let named = named.get_or_insert_with(|| path.clone()).clone();
        let Some(target) = follows
            .then(|| nix::fcntl::readlinkat(&location.folder, &*location.name).ok())
            .flatten()
        else {
            return Some(Located { path, named, location });
        };
        given = if is_foreign { given.parent()?.join(target) } else { target.into() };
        base = Some(location.folder);
    }
    None
}

/// The link in `/proc/PID` that a path begins with, and the rest. We would find our own there.
fn own_link(path: &Path) -> Option<(String, &Path)> {
    let within = ["/proc/self", "/proc/thread-self", "/dev"]
        .iter()
        .find_map(|own| path.strip_prefix(own).ok())?;
    let mut names = within.iter();
    let link = match names.next()?.to_str()? {
        "fd" => format!("fd/{}", names.next()?.to_str()?),
        "cwd" => "cwd".into(),
        _ => return None,
    };
    Some((link, names.as_path()))
}

/// Without the prefix that a `chroot` gives it in our eyes. `None` for a pipe or the like.
fn inside_root(thread: i32, path: PathBuf) -> Option<PathBuf> {
    let root = fs::read_link(procfs::path(thread, "root")).ok()?;
    path.is_absolute()
        .then(|| path.strip_prefix(root).map_or(path.clone(), |inner| Path::new("/").join(inner)))
}

fn open_in_root(thread: i32, folder: &Path) -> Option<OwnedFd> {
    let how = OpenHow::new().flags(FOLDER).resolve(ResolveFlag::RESOLVE_IN_ROOT);
    let root = openat(AT_FDCWD, &procfs::path(thread, "root"), FOLDER, Mode::empty()).ok()?;
    // A rename anywhere can make the kernel ask for another try.
    (0..8)
        .map(|_| openat2(&root, folder, how))
        .find(|opened| !matches!(opened, Err(nix::Error::EAGAIN)))?
        .ok()
}

/// A folder's path. The kernel tells none of 4 KB or more, so those are found by climbing.
fn name_of(folder: &OwnedFd) -> Option<PathBuf> {
    let mut names = Vec::new();
    let mut reached = None;
    loop {
        let current = reached.as_ref().unwrap_or(folder);
        match fs::read_link(path_of(current)) {
            Ok(path) => {
                return path
                    .is_absolute()
                    .then(|| names.iter().rfold(path, |path, name| path.join(name)));
            }
            Err(error) if error.raw_os_error() == Some(libc::ENAMETOOLONG) => {
                let own = nix::sys::stat::fstat(current).ok()?;
                let parent = openat(current, "..", FOLDER, Mode::empty()).ok()?;
                let is_it = |entry: &fs::DirEntry| {
                    entry
                        .metadata()
                        .is_ok_and(|meta| (meta.dev(), meta.ino()) == (own.st_dev, own.st_ino))
                };
                names.push(fs::read_dir(path_of(&parent)).ok()?.flatten().find(is_it)?.file_name());
                reached = Some(parent);
            }
            Err(_) => return None,
        }
    }
}

impl Located {
    /// With the path at which we see it, which differs behind a bind mount. `None` if the process's
    /// mounts show it something of its own.
    pub fn in_our_view(self, thread: i32) -> Option<Self> {
        if self.is_seen_at(&self.path) {
            return Some(self);
        }
        // A process whose mounts cannot be read has ended.
        let paths = mounts::our_paths_for(thread, &self.path).ok()?;
        let path = paths.into_iter().find(|path| self.is_seen_at(path))?;
        Some(Self { named: path.clone(), path, ..self })
    }

    fn is_seen_at(&self, path: &Path) -> bool {
        let identities = |location: &Location| {
            let folder = nix::sys::stat::fstat(&location.folder).ok()?;
            Some((
                (folder.st_dev, folder.st_ino),
                location.status().ok()?.map(|state| state.identity()),
            ))
        };
        Location::open(path)
            .ok()
            .and_then(|ours| identities(&ours))
            .is_some_and(|ours| Some(ours) == identities(&self.location))
    }

    /// Whether the process's mounts let it change the file, and with `or_its_name` the folder too.
    pub fn is_writable(&self, or_its_name: bool) -> bool {
        let is_open = |file: &dyn std::os::fd::AsFd| {
            fstatvfs(file.as_fd()).is_ok_and(|mount| !mount.flags().contains(FsFlags::ST_RDONLY))
        };
        let entry: Option<File> = self.location.open_with(OFlag::O_PATH).ok();
        entry.as_ref().is_none_or(|entry| is_open(entry))
            && (entry.is_some() && !or_its_name || is_open(&self.location.folder))
    }

    /// Whether it is there, and its mode keeps this user from writing to it.
    pub fn is_write_protected(&self) -> bool {
        let Location { folder, name } = &self.location;
        faccessat(folder, &**name, AccessFlags::W_OK, nix::fcntl::AtFlags::empty())
            == Err(nix::errno::Errno::EACCES)
    }

    /// Whether its folder lets this user change names.
    pub fn is_in_open_folder(&self) -> bool {
        faccessat(
            &self.location.folder,
            ".",
            AccessFlags::W_OK | AccessFlags::X_OK,
            nix::fcntl::AtFlags::empty(),
        )
        .is_ok()
    }

    /// Whether a rename to there would fail, even between two mounts of one file system.
    pub fn is_on_another_mount(&self, other: &Self) -> bool {
        use rustix::fs::{AtFlags, StatxFlags, statx};
        let mount = |one: &Self| {
            statx(&one.location.folder, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)
                .ok()
                .map(|it| (it.stx_mnt_id, it.stx_dev_major, it.stx_dev_minor))
        };
        mount(self) != mount(other)
    }
}
