//! Which processes have a file open.

use std::collections::HashSet;
use std::fmt;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::procfs::{self, Process, ProcessId};
use crate::undo::tree_map::lies_in;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    pub pid: i32,
    pub name: String,
    /// The file that it holds is no longer the one at the path.
    pub holds_deleted: bool,
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} (pid {})", self.name, self.pid)
    }
}

pub fn in_words(holders: &[Holder]) -> String {
    let names: Vec<String> = holders.iter().map(Holder::to_string).collect();
    crate::base::text::list_some(&names, 3)
}

/// The other processes that we may look at, and that have open what is or was at this path.
pub fn of_file(path: &Path) -> Vec<Holder> {
    let mut deleted = path.as_os_str().to_owned();
    deleted.push(" (deleted)");
    let mut holders = Vec::new();
    for pid in others() {
        if let Some(file) = open_files(pid).find(|file| file == path || *file == deleted) {
            holders.extend(holder(pid, file == deleted));
        }
    }
    holders
}

/// The other processes that have something open in this folder.
pub fn of_folder(folder: &Path) -> Vec<Holder> {
    let uses_it = |pid: &i32| open_files(*pid).any(|file| lies_in(&file, folder));
    others().filter(uses_it).filter_map(|pid| holder(pid, false)).collect()
}

/// The files that a process has open for writing.
pub fn written_by(process: ProcessId) -> HashSet<PathBuf> {
    // The link's own mode says how the file was opened.
    let can_write =
        |link: &PathBuf| link.symlink_metadata().is_ok_and(|it| it.mode() & libc::S_IWUSR != 0);
    let links = process.find().into_iter().flat_map(|_| descriptors(process.pid));
    links.filter(can_write).filter_map(|link| fs::read_link(link).ok()).collect()
}

/// Whether a process serves a file system.
pub fn serves_files(process: ProcessId) -> bool {
    open_files(process.pid).any(|file| file == Path::new("/dev/fuse"))
}

fn others() -> impl Iterator<Item = i32> {
    procfs::numbers_in("/proc").filter(|&pid| pid != std::process::id() as i32)
}

fn holder(pid: i32, holds_deleted: bool) -> Option<Holder> {
    Some(Holder { pid, name: Process::read(pid)?.name, holds_deleted })
}

fn descriptors(pid: i32) -> impl Iterator<Item = PathBuf> {
    let folder = procfs::path(pid, "fd");
    procfs::numbers_in(folder.clone()).map(move |number| folder.join(number.to_string()))
}

fn open_files(pid: i32) -> impl Iterator<Item = PathBuf> {
    // A descriptor that cannot be read has been closed meanwhile.
    descriptors(pid).filter_map(|link| fs::read_link(link).ok())
}
