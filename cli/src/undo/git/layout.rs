//! Which folders are repositories, and what the files in one are for. See gitrepository-layout(5).

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::undo::disk::{Location, Source};
use crate::undo::model::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// It holds refs, HEAD, the stash or the index.
    State,
    Object,
    /// The content of a file under Git LFS, or the shared part of a split index. An old state may
    /// need it, and no object of git's holds it.
    Attachment,
    /// A lock, a log or a cache.
    Incidental,
    /// Settings, hooks, and the state of a merge or a rebase.
    Plain,
}

const INCIDENTAL: [&str; 14] = [
    "logs",
    "lfs",
    "rr-cache",
    "FETCH_HEAD",
    "ORIG_HEAD",
    "AUTO_MERGE",
    "COMMIT_EDITMSG",
    "TAG_EDITMSG",
    "gc.pid",
    "gc.log",
    "packed-refs.new",
    "info/refs",
    "refs/remotes",
    "refs/prefetch",
];
const INCIDENTAL_STARTS: [&str; 4] = ["sharedindex", "index.", "fsmonitor--", "info/refs_"];
const STATE: [&str; 5] = ["HEAD", "index", "packed-refs", "refs", "reftable"];

/// `inside` is any location in the folder.
pub fn is_repository(inside: &Location) -> bool {
    let has = |name: &str| inside.beside(name).exists();
    has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

pub fn is_repository_at(folder: &Path) -> bool {
    Location::open(&folder.join("HEAD")).is_ok_and(|inside| is_repository(&inside))
}

/// `inner` is a path from the repository's folder.
pub fn part_of(inner: &Path) -> Part {
    let bytes = inner.as_os_str().as_bytes();
    if bytes.ends_with(b".lock") || bytes == b"info" {
        Part::Incidental
    } else if inner.starts_with("objects") {
        Part::Object
    } else if inner.starts_with("lfs/objects") || bytes.starts_with(b"sharedindex.") {
        Part::Attachment
    } else if inner == Path::new("logs/refs/stash") {
        Part::State
    } else if INCIDENTAL.iter().any(|name| inner.starts_with(name))
        || INCIDENTAL_STARTS.iter().any(|start| bytes.starts_with(start.as_bytes()))
    {
        Part::Incidental
    } else if STATE.iter().any(|name| inner.starts_with(name)) {
        Part::State
    } else {
        Part::Plain
    }
}

/// Whether it is a lock of git's, and not a hook's `yarn.lock`. `inner` is as for [`part_of`].
pub fn is_lock(inner: &Path) -> bool {
    const LOCKED: [&str; 5] = ["refs", "logs", "reftable", "objects", "worktrees"];
    let is_gits = inner.iter().count() == 1 || LOCKED.iter().any(|name| inner.starts_with(name));
    is_gits && inner.extension().is_some_and(|extension| extension == "lock")
}

/// Whether the file is a loose object or a pack, and neither a cache nor still being received.
pub fn holds_objects(repository: &Path, file: &Path) -> bool {
    let Some(folder) = file.parent() else { return false };
    let is_loose = folder.file_name().is_some_and(|name| name.len() == 2);
    folder.parent() == Some(&repository.join("objects")) && (is_loose || folder.ends_with("pack"))
}

/// The repository whose refs and objects a linked work tree's folder shares, or else the same one.
pub fn shared_folder(repository: &Path) -> &Path {
    let above = repository.parent().filter(|above| above.ends_with("worktrees"));
    above.and_then(Path::parent).unwrap_or(repository)
}

/// Each linked work tree's folder in the repository, with the branch that it has checked out.
pub fn branches_of_work_trees(repository: &Path) -> Vec<(PathBuf, Name)> {
    let branch = |folder: PathBuf| {
        let head = Name::from_bytes(pointer_in(&folder.join("HEAD"))?.trim_ascii().to_vec());
        Some((folder, head.symbolic_target()?))
    };
    linked_folders(repository).filter_map(branch).collect()
}

/// The work trees that share their repository with this one, as git has them on record.
pub fn work_trees(work_tree: &Path) -> Vec<PathBuf> {
    let Some(repository) = repository_of_work_tree(work_tree) else { return Vec::new() };
    let shared = shared_folder(&repository);
    let linked = |folder: PathBuf| {
        let link = pointer_in(&folder.join("gitdir"))?;
        let marker = folder.join(std::ffi::OsStr::from_bytes(link.trim_ascii()));
        marker.parent()?.canonicalize().ok()
    };
    let main = shared.parent().filter(|_| shared.ends_with(".git")).map(Path::to_owned);
    linked_folders(shared).filter_map(linked).chain(main).collect()
}

/// The folder that each linked work tree has in the repository.
fn linked_folders(repository: &Path) -> impl Iterator<Item = PathBuf> {
    let all = repository.join("worktrees");
    // Without the folder there are no linked ones.
    let names = Location::open(&all).and_then(|it| it.names()).unwrap_or_default();
    names.into_iter().map(move |name| all.join(name))
}

/// The text of a small file that names a ref or a path. `None` if no such file can be read.
fn pointer_in(file: &Path) -> Option<Vec<u8>> {
    Source::open(&Location::open(file).ok()?).ok()?.start(4096).bytes().ok()
}

/// A linked work tree or a submodule has a file that names its repository.
pub fn repository_of_work_tree(work_tree: &Path) -> Option<PathBuf> {
    let own = work_tree.join(".git");
    let Some(text) = pointer_in(&own) else {
        return own.canonicalize().ok();
    };
    let named = text.strip_prefix(b"gitdir:")?.trim_ascii();
    work_tree.join(std::ffi::OsStr::from_bytes(named)).canonicalize().ok()
}

/// The `.git`, or the bare `NAME.git`, that a path is or lies in, by its name alone.
pub fn named_repository(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let end = memchr::memmem::find(bytes, b".git/").map(|at| at + 4);
    let end = end.or(bytes.ends_with(b"/.git").then_some(bytes.len()))?;
    Some(Path::new(std::ffi::OsStr::from_bytes(&bytes[..end])))
}
