//! Asking before what may be a dependency's install script reads a credential file, or writes
//! settings that run commands. Any other process pays one look at its environment.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::buffer::with_text;
use crate::change::{Action, Change, Operand};
use crate::channel::Question;
use crate::strings::{Strings, base_name, c_str, is_absolute};
use crate::wire::{Header, Kind, flag};
use crate::{GATE, helper, session, sys};

/// From the packs, one to a line: how the variables begin that package managers give their scripts,
/// and after an empty line the names of the settings.
#[cfg(preloaded)]
const SIGNS: &[u8] = include_bytes!(concat!(env!("HERMES_SHIM_GATE"), ".install"));
#[cfg(not(preloaded))]
const SIGNS: &[u8] = &[];

const UNKNOWN: u8 = 2;
static HAS_MARK: AtomicU8 = AtomicU8::new(UNKNOWN);

fn signs() -> impl Iterator<Item = &'static [u8]> {
    SIGNS.split(|&byte| byte == b'\n')
}

#[inline(always)]
fn may_be_script() -> bool {
    match HAS_MARK.load(Relaxed) {
        UNKNOWN => look_for_mark(),
        known => known == 1,
    }
}

#[inline(never)]
fn look_for_mark() -> bool {
    if session::loaded().is_none() {
        return false;
    }
    let env = Strings::environment();
    let is_set = |mark: &[u8]| {
        // SAFETY: each entry is a C string, so it has a first byte.
        let starts_alike =
            |entry: &&CStr| mark.first() == Some(&(unsafe { *entry.as_ptr() } as u8));
        env.iter().filter(starts_alike).any(|entry| entry.to_bytes().starts_with(mark))
    };
    let has_mark = signs().take_while(|mark| !mark.is_empty()).any(is_set);
    HAS_MARK.store(has_mark.into(), Relaxed);
    has_mark
}

/// Call it for a file that has just been opened, so that its name is known to be readable.
#[inline(always)]
pub fn may_read(file: Operand) -> bool {
    !may_be_script() || is_allowed(file, false)
}

pub fn may_change(change: Change) -> bool {
    let writes =
        matches!(change.action, Action::Open | Action::Rename | Action::Link | Action::Make);
    !writes || !may_be_script() || is_allowed(change.second.unwrap_or(change.first), true)
}

#[inline(never)]
fn is_allowed(file: Operand, writes: bool) -> bool {
    let Some((session, address)) = session::loaded().zip(file.name) else { return true };
    if writes && sys::status(file.dir, address, 0).err() == Some(sys::Errno(libc::EFAULT)) {
        return true;
    }
    // SAFETY: the kernel has read the name.
    let name = unsafe { c_str(address as *const c_char) }.unwrap_or_default();
    let is_flagged = match writes {
        true => {
            signs().skip_while(|line| !line.is_empty()).any(|it| it == base_name(name.to_bytes()))
        }
        false => GATE.names_secret(name.to_bytes()),
    };
    if !is_flagged {
        return true;
    }
    let asked = with_text(libc::PATH_MAX as usize, |folder| {
        match file.dir {
            _ if is_absolute(name.to_bytes()) => folder.push(b"/")?,
            libc::AT_FDCWD => folder.append(sys::working_dir)?,
            dir => folder.push_path_of(dir)?,
        }
        let header = Header::new(Kind::Install, flag::WAIT, [writes.into(), 0, 0]);
        let question = Question { header, paths: &[folder.as_c_str(), name], lists: &[] };
        Ok(helper::ask_supervisor(session, question)
            .unwrap_or_else(|cause| helper::ask_elsewhere(session, question, cause)))
    });
    // A folder that has no name holds neither.
    asked.unwrap_or(true)
}
