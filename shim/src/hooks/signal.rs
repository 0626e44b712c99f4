//! The calls that send signals.

use core::ffi::{c_int, c_long, c_uint, c_void};

use libc::pid_t;

use crate::channel::Question;
use crate::sys::{self, Errno};
use crate::wire::{CLEARED, HARMLESS_SIGNALS, Header, Kind, flag, target};
use crate::{helper, next, session};

const PIDFD_SIGNAL_PROCESS_GROUP: usize = 4;
const LAST_SIGNAL: c_int = 64;

#[derive(Clone, Copy, PartialEq)]
enum Backstop {
    MayAnswer,
    Gone,
}

/// Fails if the signal may not be sent. Else says whether it was judged, or is left to the backstop.
fn clear(kind: i32, id: c_int, signal: c_int, backstop: Backstop) -> sys::Result<bool> {
    let Some(session) = session::get() else { return Ok(false) };
    let is_harmless = !(0..=LAST_SIGNAL).contains(&signal) || HARMLESS_SIGNALS.contains(&signal);
    // Whatever a process may do to itself, it may do to its own child.
    if is_harmless || (kind == target::PID && id > 0 && (id == sys::pid() || sys::is_child(id))) {
        return Ok(true);
    }
    let header = Header::new(Kind::Signal, flag::WAIT, [kind, id, signal]);
    let question = Question { header, paths: &[], lists: &[] };
    let allowed = match helper::ask_supervisor(session, question) {
        Ok(allowed) => allowed,
        Err(_) if backstop == Backstop::MayAnswer && session.has_backstop() => return Ok(false),
        Err(cause) => helper::ask_elsewhere(session, question, cause),
    };
    if allowed { Ok(true) } else { Err(Errno(libc::EPERM)) }
}

/// Guards one of the system calls that send a signal.
///
/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn on_syscall(number: c_long, mut args: [usize; 6]) -> c_long {
    let mut send = |backstop: Backstop| {
        args[5] = if clear_call(number, args, backstop)? { CLEARED as usize } else { 0 };
        // SAFETY: passed on from the caller. None of these calls reads a sixth argument.
        unsafe { sys::call(number, args) }
    };
    let sent = match send(Backstop::MayAnswer) {
        // What the kernel says when the backstop's listener is closed.
        Err(Errno(libc::ENOSYS)) => send(Backstop::Gone),
        sent => sent,
    };
    sent.map_or_else(|error| sys::fail(error).into(), |_| 0)
}

fn clear_call(number: c_long, args: [usize; 6], backstop: Backstop) -> sys::Result<bool> {
    let [first, second, third, fourth, ..] = args;
    let (kind, signal) = match number {
        libc::SYS_pidfd_send_signal if fourth & PIDFD_SIGNAL_PROCESS_GROUP != 0 => {
            (target::PIDFD_GROUP, second)
        }
        libc::SYS_pidfd_send_signal => (target::PIDFD, second),
        // Only `kill` knows groups. The others fail by themselves.
        _ if number != libc::SYS_kill && first as c_int <= 0 => return Ok(false),
        libc::SYS_tgkill | libc::SYS_rt_tgsigqueueinfo => (target::PID, third),
        _ => (target::PID, second),
    };
    clear(kind, first as c_int, signal as c_int, backstop)
}

fn on_kill(pid: pid_t, signal: c_int) -> c_int {
    let marks_calls = session::get().is_some_and(|session| session.marks(&next::KILL));
    // SAFETY: `kill` takes no pointer.
    unsafe {
        match next::KILL.get().filter(|_| !marks_calls) {
            Some(kill) => clear(target::PID, pid, signal, Backstop::MayAnswer)
                .map_or_else(sys::fail, |_| kill(pid, signal)),
            None => {
                on_syscall(libc::SYS_kill, [pid as usize, signal as usize, 0, 0, 0, 0]) as c_int
            }
        }
    }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn kill(pid: pid_t, signal: c_int) -> c_int {
    on_kill(pid, signal)
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn killpg(group: pid_t, signal: c_int) -> c_int {
    if group < 0 { sys::fail(Errno(libc::EINVAL)) } else { on_kill(-group, signal) }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn sigqueue(pid: pid_t, signal: c_int, value: libc::sigval) -> c_int {
    let cleared =
        if pid > 0 { clear(target::PID, pid, signal, Backstop::MayAnswer) } else { Ok(false) };
    match cleared.and(next::SIGQUEUE.get().ok_or(Errno(libc::ENOSYS))) {
        // SAFETY: the value is passed on, not followed.
        Ok(sigqueue) => unsafe { sigqueue(pid, signal, value) },
        Err(error) => sys::fail(error),
    }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn tgkill(process: pid_t, thread: pid_t, signal: c_int) -> c_int {
    let args = [process as usize, thread as usize, signal as usize, 0, 0, 0];
    // SAFETY: takes no pointer.
    unsafe { on_syscall(libc::SYS_tgkill, args) as c_int }
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn pidfd_send_signal(
    fd: c_int,
    signal: c_int,
    info: *mut c_void,
    flags: c_uint,
) -> c_int {
    let args = [fd as usize, signal as usize, info as usize, flags as usize, 0, 0];
    // SAFETY: the program's own arguments.
    unsafe { on_syscall(libc::SYS_pidfd_send_signal, args) as c_int }
}
