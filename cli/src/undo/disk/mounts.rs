//! Which paths lie on a file system that may be slow, told without touching it.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::base::sync::lock;
use crate::undo::model::Name;
use crate::undo::tree_map::TreeMap;

/// The kernel serves these by itself, from a disk or from memory, and they tell case apart.
const LOCAL: [&str; 12] = [
    "ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs", "ramfs", "overlay",
    "devtmpfs",
];

struct Table {
    source: File,
    /// Whether each mount is local.
    mounts: TreeMap<bool>,
}

static TABLE: Mutex<Option<Table>> = Mutex::new(None);

/// Reads the mounts again if they have changed.
pub fn refresh() {
    let mut table = lock(&TABLE);
    let source = match table.take() {
        Some(known) if !has_changed(&known.source) => {
            *table = Some(known);
            return;
        }
        Some(known) => Ok(known.source),
        None => File::open("/proc/self/mountinfo"),
    };
    // Without a table, every path counts as slow.
    *table = source.and_then(read).ok();
}

/// The mount point of a path that is served over a network, by a program, or from a slow medium.
pub fn slow_mount(path: &Path) -> Option<PathBuf> {
    if lock(&TABLE).is_none() {
        refresh();
    }
    match lock(&TABLE).as_ref().and_then(|table| table.mounts.nearest(path)) {
        Some((_, true)) => None,
        Some((mount, false)) => Some(mount.to_owned()),
        None => Some("/".into()),
    }
}

pub fn is_slow(path: &Path) -> bool {
    slow_mount(path).is_some()
}

pub fn may_ignore_case(path: &Path) -> bool {
    is_slow(path)
}

fn has_changed(source: &File) -> bool {
    poll(&mut [PollFd::new(source.as_fd(), PollFlags::POLLPRI)], PollTimeout::ZERO) == Ok(1)
}

fn read(mut source: File) -> std::io::Result<Table> {
    let mut text = Vec::with_capacity(16 << 10);
    source.rewind()?;
    source.read_to_end(&mut text)?;
    let mut mounts = TreeMap::default();
    for line in text.split(|&byte| byte == b'\n') {
        let mut fields = line.split(|&byte| byte == b' ');
        let point = fields.nth(4);
        let kind = fields.skip_while(|field| *field != b"-").nth(1);
        if let Some((point, kind)) = point.zip(kind) {
            mounts.insert(&unescape(point), LOCAL.iter().any(|local| local.as_bytes() == kind));
        }
    }
    Ok(Table { source, mounts })
}

/// The kernel writes a space, a tab, a newline and a backslash in octal.
fn unescape(mut field: &[u8]) -> Name {
    let mut bytes = Vec::new();
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return Name::from_bytes(bytes),
        };
    }
}
