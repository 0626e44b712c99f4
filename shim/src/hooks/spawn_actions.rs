//! What `posix_spawn` will do in the child before the exec, where no hook sees it.
//!
//! No function tells, so this reads glibc's own list, whose layout is the same since it gained
//! `chdir` in 2.29.

use core::ffi::{CStr, c_char, c_int};

use libc::posix_spawn_file_actions_t as FileActions;

use crate::buffer::with_joined;
use crate::change::Call;
use crate::files;
use crate::launch::Dir;
use crate::strings::{c_str, is_absolute};
use crate::sys;

const OPEN: c_int = 2;
const CHDIR: c_int = 3;
/// `close`, `dup2`, `open`, `closefrom` and `tcsetpgrp`.
const STAYS: [c_int; 5] = [0, 1, OPEN, 5, 6];

#[repr(C)]
struct List {
    allocated: c_int,
    used: c_int,
    actions: *const Action,
}

/// Only the operands that its tag gives it are initialised.
#[repr(C)]
struct Action {
    tag: c_int,
    /// The path of a `chdir`.
    first: *const c_char,
    /// The path and the flags of an `open`.
    second: *const c_char,
    flags: c_int,
}

/// Shows `visit` each `open`, and returns where the actions leave the child.
unsafe fn walk<'a>(
    actions: *const FileActions,
    visit: &mut dyn FnMut(Dir<'a>, &CStr, c_int),
) -> Dir<'a> {
    // SAFETY: the public structure begins with these fields.
    let Some(list) = (unsafe { actions.cast::<List>().as_ref() }) else { return Dir::Current };
    if !cfg!(target_env = "gnu") {
        return Dir::Unknown;
    }
    (0..list.used as usize).fold(Dir::Current, |dir, index| {
        // SAFETY: the list has `used` actions, and each is read as its tag says.
        unsafe {
            let action = list.actions.add(index);
            if (*action).tag == OPEN {
                visit(dir, c_str((*action).second).unwrap_or_default(), (*action).flags);
            }
            match ((*action).tag, dir) {
                (tag, _) if STAYS.contains(&tag) => dir,
                (CHDIR, Dir::Current) => c_str((*action).first).map_or(Dir::Unknown, Dir::Changed),
                _ => Dir::Unknown,
            }
        }
    })
}

/// # Safety
/// `actions` is null or was set up by libc.
pub unsafe fn directory<'a>(actions: *const FileActions) -> Dir<'a> {
    // SAFETY: passed on from the caller.
    unsafe { walk(actions, &mut |_, _, _| {}) }
}

/// Reports the files that the child will open, as if this process were about to.
///
/// # Safety
/// `actions` is null or was set up by libc.
pub unsafe fn guard_opens(actions: *const FileActions) -> sys::Result<()> {
    let mut verdict = Ok(());
    let mut report = |dir: Dir<'_>, path: &CStr, flags: c_int| {
        let folder: [&[u8]; 2] = match dir {
            Dir::Changed(dir) if !is_absolute(path.to_bytes()) => [dir.to_bytes(), b"/"],
            Dir::Unknown if !is_absolute(path.to_bytes()) => return,
            _ => [&[]; 2],
        };
        let guarded = with_joined(&[folder[0], folder[1], path.to_bytes()], |path| {
            let change = Call::Open.change([path.as_ptr() as usize, flags as usize, 0, 0, 0, 0]);
            change.map_or(Ok(0), |change| files::guard(change, false, &mut |_| Ok(0)))
        });
        verdict = verdict.and(guarded.flatten().map(drop));
    };
    // SAFETY: passed on from the caller.
    unsafe { walk(actions, &mut report) };
    verdict
}
