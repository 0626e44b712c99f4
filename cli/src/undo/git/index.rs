//! Reads git's index, as gitformat-index(5) describes it. To run git for that would cost more than
//! all the saving.

use std::io;

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::undo::disk::{Location, Source};

const LARGEST: u64 = 256 << 20;
/// What an entry holds before its object's name: times, device, inode, mode, owner and size.
const STATUS_LEN: usize = 40;
const MODE: std::ops::Range<usize> = 24..28;
const HAS_MORE_FLAGS: u8 = 0x40;

/// Its bytes, which are none if the repository has no index yet.
pub fn load(location: &Location) -> io::Result<Vec<u8>> {
    match Source::open(location) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        Ok(source) if source.length() > LARGEST => Err(io::ErrorKind::FileTooLarge.into()),
        source => source?.bytes(),
    }
}

/// Sums up what is staged. An index that is not understood counts byte for byte.
pub fn staged_digest(index: &[u8]) -> u64 {
    let mut sum = Xxh3::new();
    let understood = read(index, &mut |entry, _, path| {
        for part in [&entry[MODE], &entry[STATUS_LEN..], path, b"\0"] {
            sum.update(part);
        }
    });
    understood.map_or_else(|| xxh3_64(index), |()| sum.digest())
}

/// The names of the staged files' objects, in hexadecimal.
pub fn staged_objects(index: &[u8]) -> Vec<String> {
    const SUBMODULE: [u8; 4] = 0o160000_u32.to_be_bytes();
    let mut objects = Vec::new();
    read(index, &mut |entry, object, _| {
        if entry[MODE] != SUBMODULE {
            objects.push(object.iter().map(|byte| format!("{byte:02x}")).collect());
        }
    });
    objects
}

/// Gets an entry up to its path, its object's name, and that path.
type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8], &[u8]);

/// `None` if the index is not understood, or has a part of its entries in another file.
pub fn read(index: &[u8], visit: Visit<'_>) -> Option<()> {
    if index.is_empty() {
        return Some(());
    }
    // Nothing in it says whether objects are named by SHA-1 or SHA-256.
    let fits = |&length: &usize| entries(index, length, &mut |_, _, _| {}).is_some();
    entries(index, [20, 32].into_iter().find(fits)?, visit)
}

fn entries(index: &[u8], name_len: usize, visit: Visit<'_>) -> Option<()> {
    let number = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    let version =
        number(4).filter(|version| index.starts_with(b"DIRC") && (2..=4).contains(version))?;
    let mut rest = index.get(12..)?;
    let mut path = Vec::new();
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
        visit(entry, &entry[STATUS_LEN..][..name_len], &path);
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
