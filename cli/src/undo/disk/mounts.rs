//! What the table of mounts tells of a path without touching it: whether its file system may be slow,
//! and where else the same file shows.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::base::procfs;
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

fn read(mut source: File) -> io::Result<Table> {
    let mut text = Vec::with_capacity(16 << 10);
    source.rewind()?;
    source.read_to_end(&mut text)?;
    let mut mounts = TreeMap::default();
    for mount in parse(&text) {
        mounts.insert(&mount.point, LOCAL.iter().any(|local| local.as_bytes() == mount.kind));
    }
    Ok(Table { source, mounts })
}

/// A line of `mountinfo`.
struct Mount<'a> {
    device: &'a [u8],
    /// The folder of its file system that it shows.
    root: Name,
    point: Name,
    kind: &'a [u8],
}

fn parse(text: &[u8]) -> impl Iterator<Item = Mount<'_>> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|&byte| byte == b' ');
        let device = fields.nth(2)?;
        let root = unescape(fields.next()?);
        let point = unescape(fields.next()?);
        let kind = fields.skip_while(|field| *field != b"-").nth(1)?;
        Some(Mount { device, root, point, kind })
    })
}

/// The paths at which our mounts may show what a process with other mounts has at this one.
pub fn our_paths_for(pid: i32, path: &Path) -> io::Result<Vec<PathBuf>> {
    let theirs = fs::read(procfs::path(pid, "mountinfo"))?;
    let above = parse(&theirs).filter(|mount| path.starts_with(&*mount.point));
    let Some(mount) = above.max_by_key(|mount| mount.point.bytes().len()) else {
        return Ok(Vec::new());
    };
    let inner = mount.root.join(path.strip_prefix(&*mount.point).unwrap_or(path));
    let ours = fs::read("/proc/self/mountinfo")?;
    let same = parse(&ours).filter(|own| own.device == mount.device);
    Ok(same.filter_map(|own| Some(own.point.join(inner.strip_prefix(&*own.root).ok()?))).collect())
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
