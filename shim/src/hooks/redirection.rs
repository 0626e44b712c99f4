//! Redirections: a shell that opens a protected path or a device for writing asks first.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::buffer::{Text, with_joined, with_text};
use crate::channel::Question;
use crate::strings::{Strings, is_absolute, split_path};
use crate::sys::{self, Fd};
use crate::ticket::HOLD_VARIABLE;
use crate::wire::{Header, Kind, flag};
use crate::{GATE, helper, program, session};

const PATH_MAX: usize = libc::PATH_MAX as usize;

pub fn is_shell() -> bool {
    const UNKNOWN: u8 = 2;
    static IS_SHELL: AtomicU8 = AtomicU8::new(UNKNOWN);
    if IS_SHELL.load(Relaxed) == UNKNOWN {
        let name = sys::program_name();
        // A login shell's name begins with a dash.
        let is_named_so = GATE.is_shell(name.strip_prefix(b"-").unwrap_or(name));
        // The holder has the arguments of the program that it stands in for, and writes the log.
        let is_shell = is_named_so && Strings::environment().value(HOLD_VARIABLE).is_none();
        IS_SHELL.store(is_shell.into(), Relaxed);
    }
    IS_SHELL.load(Relaxed) == 1
}

/// Whether the path may be written. `None` if the gate has no question about it.
#[inline(never)]
pub fn verdict_on(path: &CStr) -> Option<bool> {
    let session = session::loaded().filter(|_| path != c"/dev/null")?;
    let asked = with_text(2 * PATH_MAX, |cwd| {
        // In a deleted folder only an absolute path can be opened.
        let _ = cwd.append(sys::working_dir);
        let dir_len = cwd.as_bytes().len();
        cwd.extend(&[b"/", path.to_bytes()])?;
        let given = if is_absolute(path.to_bytes()) { path.to_bytes() } else { cwd.as_bytes() };
        let flagged_as_given = GATE.flags_write(given);
        cwd.truncate(dir_len);
        with_text(2 * PATH_MAX, |real| {
            let resolved = resolve(path, real).is_ok();
            let path = match flagged_as_given {
                true => path,
                false if resolved && GATE.flags_write(real.as_bytes()) => real.as_c_str(),
                false => return Ok(None),
            };
            let header = Header::new(Kind::Write, flag::WAIT, [0; 3]);
            let question = Question { header, paths: &[cwd.as_c_str(), path], lists: &[] };
            Ok(Some(
                helper::ask_supervisor(session, question)
                    .unwrap_or_else(|cause| helper::ask_elsewhere(session, question, cause)),
            ))
        })
    });
    // A path too long for the buffers is too long for the kernel.
    asked.unwrap_or(None)
}

/// Writes the path of the file that would be opened or created, with no link left in it.
fn resolve(path: &CStr, real: &mut Text<'_>) -> sys::Result<()> {
    with_text(PATH_MAX, |last| {
        last.push(path.to_bytes())?;
        // Where a link leads nowhere, the path so far is what would be created.
        let _ = program::follow_links(last, &mut |_| {});
        let (folder, name) = split_path(last.as_bytes());
        let folder = with_joined(&[folder, b"."], |folder| Fd::open(folder, libc::O_PATH))??;
        real.push_path_of(folder.0)?;
        real.extend(&[if real.as_bytes() == b"/" { b"" } else { b"/" }, name])
    })
}
