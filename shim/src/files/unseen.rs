//! Telling the supervisor of a program whose changes the library will not see.

use core::ffi::CStr;

use super::report::{self, Report};
use crate::buffer::{with_joined, with_text};
use crate::change::Action;
use crate::session::Session;
use crate::sys::{self, Fd};

/// Linkers put the program headers, the loader's name and the notes first.
const HEAD: usize = 4088;

/// Call this when the program is about to start, in a session without the backstop.
pub fn note(session: &Session, program: &CStr) {
    if is_unseen(program) {
        report::send(
            session,
            Report { paths: [program, c"", c""], ..Report::bare(Action::Unseen) },
        );
    }
}

/// Whether it is static, setuid, written in Go, or built for another loader.
pub fn is_unseen(program: &CStr) -> bool {
    is_closed(program, true) == Ok(true)
}

fn is_closed(program: &CStr, may_be_script: bool) -> sys::Result<bool> {
    let status = sys::status(libc::AT_FDCWD, program.as_ptr() as usize, 0)?;
    if status.st_mode & libc::S_IFMT != libc::S_IFREG {
        return Ok(false);
    }
    if status.st_mode & libc::S_ISUID != 0 && status.st_uid != sys::user() {
        return Ok(true);
    }
    with_text(HEAD, |head| {
        head.append(|room| Fd::open(program, libc::O_RDONLY)?.read(room))?;
        match head.as_bytes() {
            [b'#', b'!', line @ ..] if may_be_script => {
                let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
                with_joined(&[words.next().unwrap_or_default()], |path| is_closed(path, false))?
            }
            [0x7f, b'E', b'L', b'F', 2, ..] => {
                Ok(has_closed_headers(head.as_bytes()) == Some(true))
            }
            [0x7f, b'E', b'L', b'F', ..] => Ok(true),
            _ => Ok(false),
        }
    })
}

fn has_closed_headers(head: &[u8]) -> Option<bool> {
    let number = |at: usize, size: usize| {
        let bytes = head.get(at..at.checked_add(size)?)?;
        Some(bytes.iter().rfold(0, |all: usize, &byte| all << 8 | usize::from(byte)))
    };
    let table = number(32, 8)?;
    let count = number(56, 2)?;
    let mut has_loader = false;
    for header in (0..count).map(|index| table.wrapping_add(index * 56)) {
        let kind = number(header, 4)? as u32;
        let start = number(header + 8, 8)?;
        let contents = head.get(start..start.saturating_add(number(header + 32, 8)?));
        let holds = |part: &[u8; 4]| contents.map(|all| all.windows(4).any(|some| some == part));
        match kind {
            libc::PT_INTERP => has_loader = holds(b"linu") != Some(false),
            libc::PT_NOTE if holds(b"Go\0\0") == Some(true) => return Some(true),
            _ => {}
        }
    }
    Some(!has_loader)
}
