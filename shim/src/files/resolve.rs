//! From the operand of a call to an absolute path with no link in it, in few system calls.

use core::ffi::CStr;

use super::report::Verdict;
use crate::GATE;
use crate::buffer::{Text, with_joined, with_text};
use crate::change::Operand;
use crate::program::{self, PATH_ROOM};
use crate::strings::{c_str, is_absolute, split_path};
use crate::sys::{self, Errno, Fd};

/// Past this depth, asking `/proc` for a folder's path is quicker than a look at each level.
const MOST_FOLDERS: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PathKind {
    Absent,
    File,
    Folder,
    Pipe,
    Link,
    Other,
    /// The call will fail, or its file has no name.
    Unreachable,
}

impl PathKind {
    pub fn at(operand: Operand, follows: bool) -> Self {
        Self::with_inode(operand, follows).0
    }

    pub fn with_inode(operand: Operand, follows: bool) -> (Self, u64) {
        let name = operand.name.unwrap_or(c"".as_ptr() as usize);
        let flags = libc::AT_EMPTY_PATH | if follows { 0 } else { libc::AT_SYMLINK_NOFOLLOW };
        let status = sys::status(operand.dir, name, flags);
        let entry = match status {
            // Newer kernels take a null name for an empty one here, but not in the call itself.
            _ if name == 0 => Self::Unreachable,
            Err(Errno(libc::ENOENT)) => Self::Absent,
            Err(_) => Self::Unreachable,
            Ok(status) => match status.st_mode & libc::S_IFMT {
                libc::S_IFREG => Self::File,
                libc::S_IFDIR => Self::Folder,
                libc::S_IFIFO => Self::Pipe,
                libc::S_IFLNK => Self::Link,
                _ => Self::Other,
            },
        };
        (entry, status.map_or(0, |status| status.st_ino ^ status.st_dev << 40))
    }
}

pub struct Target<'a> {
    pub path: &'a CStr,
    /// Else it was too long to work out here, and is left to the supervisor.
    pub is_resolved: bool,
    /// The spelling of it that the gate flags: a protected path may be a link to a plain one.
    pub flagged: Option<&'a CStr>,
}

type Work<'a> = &'a mut dyn FnMut(&Target<'_>) -> Option<Verdict>;

/// `None` if the call will fail by itself.
///
/// # Safety
/// [`PathKind::at`] has not found the operand unreachable, which proves that its name can be read.
pub unsafe fn with_target(operand: Operand, follows: bool, work: Work<'_>) -> Option<Verdict> {
    let name = match operand.name {
        // SAFETY: passed on from the caller.
        Some(address) => unsafe { c_str(address as *const _) }?.to_bytes(),
        None => &[],
    };
    let resolved = with_text(PATH_ROOM, |given| {
        absolute(operand.dir, name, given)?;
        with_text(PATH_ROOM, |real| {
            real.push(given.as_bytes())?;
            if follows {
                follow(real)?;
            }
            if follows || !name.is_empty() && !is_straight(operand.dir, name) {
                straighten(real)?;
            }
            let spellings = [real.as_c_str(), given.as_c_str()];
            let count = if real.as_bytes() == given.as_bytes() { 1 } else { 2 };
            let flagged =
                spellings.into_iter().take(count).rfind(|path| GATE.flags_write(path.to_bytes()));
            Ok(work(&Target { path: real.as_c_str(), is_resolved: true, flagged }))
        })
    });
    match resolved {
        Ok(verdict) => verdict,
        Err(Errno(libc::ENOTDIR | libc::ELOOP)) => None,
        Err(_) => unresolved(operand.dir, name, work),
    }
}

fn unresolved(dir: i32, name: &[u8], work: Work<'_>) -> Option<Verdict> {
    let verdict = with_text(name.len() + 32, |path| {
        match dir {
            _ if is_absolute(name) => {}
            libc::AT_FDCWD => path.push(b"/proc/self/cwd")?,
            _ => path.push_descriptor_path(dir)?,
        }
        path.extend(&[if is_absolute(name) || name.is_empty() { b"" } else { b"/" }, name])?;
        Ok(work(&Target { path: path.as_c_str(), is_resolved: false, flagged: None }))
    });
    verdict.ok()?
}

fn absolute(dir: i32, mut name: &[u8], into: &mut Text<'_>) -> sys::Result<()> {
    if !is_absolute(name) {
        match dir {
            libc::AT_FDCWD => into.append(sys::working_dir)?,
            _ => into.push_path_of(dir)?,
        }
        if !is_absolute(into.as_bytes()) {
            // A pipe, or a folder outside the root.
            return Err(Errno(libc::ENOTDIR));
        }
        name = name.strip_prefix(b"./").unwrap_or(name);
        into.push(if name.is_empty() || into.as_bytes() == b"/" { b"" } else { b"/" })?;
    }
    into.push(name)?;
    while into.as_bytes().len() > 1 && into.as_bytes().ends_with(b"/") {
        into.truncate(into.as_bytes().len() - 1);
    }
    Ok(())
}

/// Follows the links of the last component, even to a file that does not exist yet.
fn follow(path: &mut Text<'_>) -> sys::Result<()> {
    match program::follow_links(path, &mut |_| {}) {
        Err(Errno(libc::ENOENT)) => Ok(()),
        result => result,
    }
}

/// Whether a name leads through real folders alone. No answer may be kept: a folder that has moved
/// and left a link in its place is the same inode under the same path.
fn is_straight(dir: i32, name: &[u8]) -> bool {
    let is_odd = |part: &[u8]| matches!(part, b"" | b"." | b"..");
    let (root, rest): (&[u8], _) = match name {
        [b'/', rest @ ..] => (b"/", rest),
        [b'.', b'/', rest @ ..] | rest => (b"", rest),
    };
    let mut parts = rest.strip_suffix(b"/").unwrap_or(rest).split(|&byte| byte == b'/');
    if parts.next_back().is_some_and(is_odd) || parts.clone().count() > MOST_FOLDERS {
        return false;
    }
    with_text(name.len(), |folder| {
        folder.push(root)?;
        for part in parts {
            folder.push(part)?;
            let name = Some(folder.as_c_str().as_ptr() as usize);
            if is_odd(part) || PathKind::at(Operand { dir, name }, false) != PathKind::Folder {
                return Ok(false);
            }
            folder.push(b"/")?;
        }
        Ok(true)
    }) == Ok(true)
}

/// Takes the links, `.` and `..` out of the path's folders.
fn straighten(path: &mut Text<'_>) -> sys::Result<()> {
    with_text(PATH_ROOM, |real| {
        let (folder, name) = match split_path(path.as_bytes()) {
            (_, b"." | b"..") => (path.as_bytes(), &[][..]),
            parts => parts,
        };
        let opened = with_joined(&[folder], |folder| Fd::open(folder, libc::O_PATH))?;
        let opened = opened.map_err(|error| match error {
            Errno(libc::ENOENT) => Errno(libc::ENOTDIR),
            other => other,
        })?;
        real.push_path_of(opened.0)?;
        real.extend(&[if name.is_empty() || real.as_bytes() == b"/" { b"" } else { b"/" }, name])?;
        path.truncate(0);
        path.push(real.as_bytes())
    })
}
