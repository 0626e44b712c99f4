//! Forking, exec and signals.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{FromRawFd, OwnedFd, RawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use hermes_shim_preload::wire::{CLEARED, PROBE, PROBE_ERRNO};
use hermes_shim_preload::{Errno, raw_call};

use super::check;

/// Runs `child` in a new process, which then exits with the status that it returns.
///
/// The caller must have no other thread, or the child could find a lock held for good.
pub fn fork(child: impl FnOnce() -> u8) -> io::Result<i32> {
    // SAFETY: sessions start, and the keeper forks, while the process has one thread.
    match check(unsafe { libc::fork() })? {
        0 => exit_at_once(catch_unwind(AssertUnwindSafe(child)).unwrap_or(125)),
        pid => Ok(pid),
    }
}

/// Exits without flushing buffers, which after a fork are the parent's too.
pub fn exit_at_once(status: u8) -> ! {
    // SAFETY: takes no pointer.
    unsafe { libc::_exit(status.into()) }
}

/// Execs past the library's hooks. If the command was `judged`, the backstop lets it pass too.
pub fn exec(path: &CStr, argv: &[CString], env: &[CString], judged: bool) -> io::Error {
    let pointers = |strings: &[CString]| -> Vec<usize> {
        strings.iter().map(|string| string.as_ptr() as usize).chain([0]).collect()
    };
    let argv = pointers(argv);
    let env = pointers(env);
    let mark = if judged { CLEARED as usize } else { 0 };
    let args = [path.as_ptr() as usize, argv.as_ptr() as usize, env.as_ptr() as usize, 0, 0, mark];
    // SAFETY: a C string and two null-terminated arrays of them.
    let result = super::start::as_inherited(|| unsafe { raw_call(libc::SYS_execve, args) });
    io::Error::from_raw_os_error(result.err().map_or(libc::EINVAL, |error| error.0))
}

/// The environment exactly as it is, with any entries that are not `name=value`.
pub fn environment() -> Vec<CString> {
    unsafe extern "C" {
        static environ: *const *const libc::c_char;
    }
    let mut entries = Vec::new();
    // SAFETY: a null-terminated array of C strings, which this program never changes.
    unsafe {
        while !environ.is_null() && !(*environ.add(entries.len())).is_null() {
            entries.push(CStr::from_ptr(*environ.add(entries.len())).to_owned());
        }
    }
    entries
}

/// Sends any signal, real-time ones too, past the guard: it is one of our own.
pub fn signal(pid: i32, signal: i32) {
    // SAFETY: takes no pointer.
    let _ = unsafe {
        raw_call(libc::SYS_kill, [pid as usize, signal as usize, 0, 0, 0, CLEARED as usize])
    };
}

/// Takes the default action of `number` now, whatever its disposition and the signal mask.
pub fn suffer(number: i32) {
    // SAFETY: all zeros are valid signal sets, which outlive the calls.
    unsafe {
        let mut only = std::mem::zeroed();
        let mut mask = std::mem::zeroed();
        libc::sigaddset(&mut only, number);
        libc::signal(number, libc::SIG_DFL);
        signal(libc::getpid(), number);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, &mut mask);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, std::ptr::null_mut());
    }
}

/// Whether a backstop's filter is on this process.
pub fn is_under_backstop() -> bool {
    // SAFETY: signal 0 does nothing.
    unsafe { raw_call(libc::SYS_kill, [0, 0, 0, 0, 0, PROBE as usize]) == Err(Errno(PROBE_ERRNO)) }
}

/// A descriptor that becomes readable when the process ends.
pub fn pidfd(pid: i32) -> io::Result<OwnedFd> {
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe {
        Ok(OwnedFd::from_raw_fd(check(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as RawFd))
    }
}

/// `waitpid`, for any signal: the child and its raw status, or `None` if there is no news.
pub fn wait(pid: i32, options: i32) -> Option<(i32, i32)> {
    let mut status = 0;
    // SAFETY: the kernel writes one integer.
    let child = unsafe { libc::waitpid(pid, &mut status, options) };
    (child > 0).then_some((child, status))
}

/// The hard limit on file locks of a process (0 is this one), after setting it to `new` if given.
pub fn lock_limit(pid: i32, new: Option<u64>) -> io::Result<u64> {
    lock_limits(pid, new).map(|limits| limits.rlim_max)
}

pub fn soft_lock_limit(pid: i32) -> io::Result<u64> {
    lock_limits(pid, None).map(|limits| limits.rlim_cur)
}

/// Takes `amount` off both of a process's limits on file locks.
pub fn lower_lock_limits(pid: i32, amount: u64) -> io::Result<()> {
    let old = lock_limits(pid, None)?;
    let new = libc::rlimit {
        rlim_cur: old.rlim_cur.saturating_sub(amount),
        rlim_max: old.rlim_max.saturating_sub(amount),
    };
    // SAFETY: the structure outlives the call.
    check(unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, &new, std::ptr::null_mut()) }).map(drop)
}

fn lock_limits(pid: i32, new: Option<u64>) -> io::Result<libc::rlimit> {
    let new = new.map(|limit| libc::rlimit { rlim_cur: limit, rlim_max: limit });
    let new = new.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both structures outlive the call.
    check(unsafe { libc::prlimit(pid, libc::RLIMIT_LOCKS, new, &mut old) })?;
    Ok(old)
}
