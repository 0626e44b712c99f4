//! Copying, comparing and summing up what files hold.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{Whence, lseek};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr, ioctl_ficlone};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::format::Name;
use super::git;

const PIECE: usize = 64 << 10;
/// The kernel's limit on a list of attributes, and on each value.
const LARGEST_ATTRIBUTE: usize = 64 << 10;
const TAIL: u64 = 4096;

/// Whether `to` now shares the blocks of `from`, which costs no time or room.
pub fn reflink(from: &File, to: &File) -> bool {
    ioctl_ficlone(to, from).is_ok()
}

/// Copies the first `length` bytes into an empty file. Holes stay holes.
pub fn copy(mut from: &File, mut to: &File, length: u64) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        let start = match lseek(from, done as i64, Whence::SeekData) {
            Err(Errno::ENXIO) => break,
            start => start.map_or(done, |start| start as u64).min(length),
        };
        done = lseek(from, start as i64, Whence::SeekHole)
            .map_or(length, |end| end as u64)
            .min(length);
        from.seek(SeekFrom::Start(start))?;
        to.seek(SeekFrom::Start(start))?;
        if io::copy(&mut from.take(done - start), &mut to)? == 0 {
            break;
        }
    }
    to.set_len(length)
}

/// Sums up the first `length` bytes of what is, or was, at `path`. For git's index only its entries
/// count, since a mere `git status` rewrites it.
pub fn digest(path: &Path, file: &File, length: u64) -> io::Result<u64> {
    if git::is_index(path)
        && let Some(digest) = git::index_digest(file)
    {
        return Ok(digest);
    }
    let (mut sum, mut piece, mut done) = (Xxh3::new(), vec![0; PIECE.min(length as usize)], 0);
    while done < length {
        let piece = &mut piece[..PIECE.min((length - done) as usize)];
        file.read_exact_at(piece, done)?;
        sum.update(piece);
        done += piece.len() as u64;
    }
    Ok(sum.digest())
}

/// Sums up the last few of the first `length` bytes.
pub fn tail_digest(file: &File, length: u64) -> io::Result<u64> {
    let mut tail = vec![0; TAIL.min(length) as usize];
    file.read_exact_at(&mut tail, length.saturating_sub(TAIL))?;
    Ok(xxh3_64(&tail))
}

/// The extended attributes that can be read.
pub fn attributes(file: &File) -> Vec<(Name, Name)> {
    if matches!(flistxattr(file, &mut [0_u8; 1]), Ok(0) | Err(rustix::io::Errno::NOTSUP)) {
        return Vec::new();
    }
    let (mut list, mut value) = (vec![0_u8; LARGEST_ATTRIBUTE], vec![0_u8; LARGEST_ATTRIBUTE]);
    let length = flistxattr(file, &mut list[..]).unwrap_or(0);
    let read = |name: &[u8]| {
        let length = fgetxattr(file, name, &mut value[..]).ok()?;
        Some((Name::from_bytes(name.to_vec()), Name::from_bytes(value[..length].to_vec())))
    };
    list[..length]
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .filter_map(read)
        .collect()
}

/// Sets those that this user may.
pub fn set_attributes(file: &File, attributes: &[(Name, Name)]) {
    for (name, value) in attributes {
        let _ = fsetxattr(file, name.bytes(), value.bytes(), XattrFlags::empty());
    }
}
