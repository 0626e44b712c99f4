//! Finding the program that an exec really runs, and asking the gate about it.

use core::ffi::CStr;

use crate::GATE;
use crate::buffer::{Text, with_joined, with_text};
use crate::strings::{Strings, base_name, is_absolute, split_path};
use crate::sys::{self, Errno};
use crate::ticket::{self, Ticket};

/// Room for a path and its links. What needs more goes to the holder, which has a heap.
pub const PATH_ROOM: usize = 1000;
const MAX_LINKS: usize = 40;
const DEFAULT_PATH: &[u8] = b"/bin:/usr/bin";

pub enum Screening {
    /// The exec will fail by itself.
    Missing,
    Cleared,
    Flagged,
    /// The program could not be worked out here.
    Unknown,
}

/// Runs the gate on every name that the program goes by. `path` ends up with its links followed.
pub fn screen(ticket: &Ticket<'_>, path: &mut Text<'_>, argv: Strings<'_>) -> Screening {
    let flags = |path: &[u8]| {
        let args = argv.iter().skip(1).map(CStr::to_bytes);
        ticket.adds(base_name(path)) || GATE.flags_program(ticket.strict, path, args)
    };
    // A multi-call program such as busybox goes by its first argument.
    let first = argv.iter().next().unwrap_or_default().to_bytes();
    let mut flagged = base_name(first) != base_name(path.as_bytes()) && flags(first);
    flagged |= ticket.masks && argv.iter().any(|word| ticket::holds_mask(word.to_bytes()));
    match follow_links(path, &mut |name| flagged = flagged || flags(name)) {
        Err(Errno(libc::ENOENT | libc::ENOTDIR | libc::ELOOP)) => Screening::Missing,
        Err(_) => Screening::Unknown,
        Ok(()) if flagged => Screening::Flagged,
        Ok(()) => Screening::Cleared,
    }
}

/// Whether the program is one of the system's own, which 32-bit and musl programs hardly ever are.
pub fn is_native(path: &[u8]) -> bool {
    matches!(split_path(path).0, b"/usr/bin/" | b"/bin/" | b"/usr/sbin/" | b"/sbin/")
}

/// Follows the last component of `path` to what is not a link, with one system call a step, and
/// shows `visit` each path that exists.
pub fn follow_links(path: &mut Text<'_>, visit: &mut dyn FnMut(&[u8])) -> sys::Result<()> {
    with_text(PATH_ROOM, |target| {
        let mut through_proc = false;
        for _ in 0..=MAX_LINKS {
            target.truncate(0);
            let is_link = match target.append(|room| sys::read_link(path.as_c_str(), room)) {
                Ok(()) => true,
                // A link in /proc leads to its file even after that has lost its name.
                Err(Errno(libc::ENOENT)) if through_proc => false,
                Err(error @ Errno(libc::ENOENT | libc::ENOTDIR | libc::ERANGE)) => {
                    return Err(error);
                }
                Err(_) => false,
            };
            visit(path.as_bytes());
            if !is_link {
                return Ok(());
            }
            let nameless = target.as_bytes().strip_suffix(b" (deleted)");
            through_proc = nameless.is_some();
            let target = nameless.unwrap_or(target.as_bytes());
            path.truncate(if is_absolute(target) {
                0
            } else {
                split_path(path.as_bytes()).0.len()
            });
            path.push(target)?;
        }
        Err(Errno(libc::ELOOP))
    })
}

/// Tries `file` in each folder of `PATH`, by the rules of glibc's `execvp`.
pub fn search(file: &[u8], attempt: &mut dyn FnMut(&CStr) -> sys::Result<()>) -> sys::Result<()> {
    if file.is_empty() {
        return Err(Errno(libc::ENOENT));
    }
    if base_name(file) != file {
        return with_joined(&[file], attempt)?;
    }
    let mut denied = false;
    let mut last = Errno(libc::ENOENT);
    let folders = Strings::environment().value("PATH").unwrap_or(DEFAULT_PATH);
    for folder in folders.split(|&byte| byte == b':') {
        if folder.len() >= libc::PATH_MAX as usize {
            continue;
        }
        let slash: &[u8] = if folder.is_empty() { b"" } else { b"/" };
        match with_joined(&[folder, slash, file], &mut *attempt)? {
            Err(Errno(libc::EACCES)) => denied = true,
            Err(
                error @ Errno(
                    libc::ENOENT | libc::ENOTDIR | libc::ESTALE | libc::ENODEV | libc::ETIMEDOUT,
                ),
            ) => last = error,
            result => return result,
        }
    }
    Err(if denied { Errno(libc::EACCES) } else { last })
}
