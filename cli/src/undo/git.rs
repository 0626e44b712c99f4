//! What undo must know of a repository's files. It reads them itself: to run git for each would
//! cost more than all the saving.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3;

use super::spot::Spot;

const LARGEST_INDEX: u64 = 256 << 20;
/// What an entry holds before its object's name: times, device, inode, mode, owner and size.
const STATUS_LEN: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u8 = 0x40;

/// The `.git`, or the bare `NAME.git`, that a path is or lies in.
pub fn repository_of(path: &Path) -> Option<&Path> {
    let bytes = path.as_os_str().as_bytes();
    let end = memchr::memmem::find(bytes, b".git/").map(|at| at + 4);
    let end = end.or(bytes.ends_with(b"/.git").then_some(bytes.len()))?;
    Some(Path::new(OsStr::from_bytes(&bytes[..end])))
}

fn names_inside(path: &Path) -> impl Iterator<Item = &[u8]> {
    let inside = repository_of(path).and_then(|repository| path.strip_prefix(repository).ok());
    inside.into_iter().flatten().map(OsStr::as_bytes)
}

pub fn is_index(path: &Path) -> bool {
    path.ends_with("index")
        && !names_inside(path).any(|name| name == b"refs")
        && repository_of(path).is_some()
}

pub fn is_object(path: &Path) -> bool {
    names_inside(path).take_while(|&name| name != b"refs").any(|name| name == b"objects")
}

/// Whether it is among the refs, HEAD and the index, which must agree with each other.
pub fn is_state(path: &Path) -> bool {
    names_inside(path)
        .any(|name| matches!(name, b"HEAD" | b"index" | b"refs" | b"packed-refs" | b"reftable"))
}

/// The files that change when somebody stages or commits beside this file of [`is_state`].
pub fn witnesses(changed: &Path) -> Vec<PathBuf> {
    let is_own_folder = |folder: &&Path| folder.join("HEAD").is_file() && !folder.ends_with("logs");
    let Some(repository) = repository_of(changed) else { return Vec::new() };
    let folders = changed.ancestors().skip(1).take_while(|folder| folder.starts_with(repository));
    let is_outside_refs = |folder: &&Path| !names_inside(folder).any(|name| name == b"refs");
    let Some(folder) = folders.filter(is_outside_refs).find(is_own_folder) else {
        return Vec::new();
    };
    let mut head = String::new();
    let _ = Spot::open(&folder.join("HEAD"))
        .and_then(|spot| spot.read()?.take(4096).read_to_string(&mut head));
    let branch = head
        .trim_end()
        .strip_prefix("ref: ")
        .filter(|name| name.starts_with("refs/") && !name.contains(".."));
    // A linked work tree has its own HEAD and index, and shares the refs.
    let shared =
        folder.parent().filter(|above| above.ends_with("worktrees")).and_then(Path::parent);
    let branch = branch.map(|name| shared.unwrap_or(folder).join(name));
    [folder.join("HEAD"), folder.join("index")].into_iter().chain(branch).collect()
}

/// Sums up what is staged, without the times and inodes that git keeps for speed.
pub fn index_digest(file: &File) -> Option<u64> {
    let mut sum = Xxh3::new();
    read_index(file, &mut |entry, path| {
        [&entry[MODE], &entry[STATUS_LEN..], path, b"\0"].iter().for_each(|part| sum.update(part));
    })?;
    Some(sum.digest())
}

/// Shows `visit` each entry of an index, up to its path, and that path. `None` if the index is not
/// understood, or has a part of its entries in another file.
pub fn read_index(file: &File, visit: &mut dyn FnMut(&[u8], &[u8])) -> Option<()> {
    let mut index =
        vec![0; Some(file.metadata().ok()?.len()).filter(|&size| size < LARGEST_INDEX)? as usize];
    file.read_exact_at(&mut index, 0).ok()?;
    // Nothing in it says whether objects are named by SHA-1 or SHA-256.
    let name_len =
        [20, 32].into_iter().find(|&length| entries(&index, length, &mut |_, _| {}).is_some())?;
    entries(&index, name_len, visit)
}

fn entries(index: &[u8], name_len: usize, visit: &mut dyn FnMut(&[u8], &[u8])) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version =
        number(4).filter(|version| index.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let (mut rest, mut path) = (index.get(12..)?, Vec::new());
    for _ in 0..number(8)? {
        let flags: [u8; 2] = *rest.get(STATUS_LEN + name_len..)?.first_chunk()?;
        let length = STATUS_LEN + name_len + if flags[0] & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let (entry, mut tail) = rest.split_at_checked(length)?;
        // Version 4 says how much to take off the end of the path before.
        let dropped = if version == 4 { offset(&mut tail)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        let end = memchr::memchr(0, tail)?;
        path.extend(&tail[..end]);
        (usize::from(u16::from_be_bytes(flags) & 0xfff) == path.len().min(0xfff)).then_some(())?;
        visit(entry, &path);
        rest = if version == 4 { &tail[end + 1..] } else { rest.get((length + end + 8) & !7..)? };
    }
    while rest.len() > name_len && !rest.starts_with(b"link") {
        rest = rest.get(8 + u32::from_be_bytes(*rest.get(4..)?.first_chunk()?) as usize..)?;
    }
    (rest.len() == name_len).then_some(())
}

/// Git's own number of variable length.
fn offset(bytes: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let byte = *bytes.split_off_first()?;
        value = value.checked_mul(128)? | usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?;
    }
}
