//! Raw system calls. None of them touches `errno` or is a cancellation point.

use core::ffi::{CStr, c_int, c_long};
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering::Acquire};

use crate::arch;
use crate::wire::{PROBE, PROBE_ERRNO};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub c_int);

pub type Result<T> = core::result::Result<T, Errno>;

const CWD: usize = libc::AT_FDCWD as usize;

/// Makes a system call, past libc and every hook.
///
/// # Safety
/// The arguments must be valid for that call.
pub unsafe fn call<const N: usize>(number: c_long, given: [usize; N]) -> Result<usize> {
    let args = core::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    // SAFETY: passed on from the caller.
    match unsafe { arch::syscall(number, args) } {
        error @ -4095..0 => Err(Errno(-error as c_int)),
        value => Ok(value as usize),
    }
}

pub fn errno() -> Errno {
    // SAFETY: libc gives each thread a valid location.
    Errno(unsafe { *libc::__errno_location() })
}

/// Sets `errno` and returns -1, as a failing libc call does.
pub fn fail(error: Errno) -> c_int {
    // SAFETY: libc gives each thread a valid location.
    unsafe { *libc::__errno_location() = error.0 };
    -1
}

/// A descriptor that closes when dropped.
pub struct Fd(pub c_int);

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(libc::SYS_close, [self.0 as usize]) };
    }
}

impl Fd {
    pub fn open(path: &CStr, flags: c_int) -> Result<Self> {
        let flags = (flags | libc::O_CLOEXEC) as usize;
        // SAFETY: the path is NUL-terminated.
        unsafe { call(libc::SYS_openat, [CWD, path.as_ptr() as usize, flags]) }
            .map(|fd| Self(fd as c_int))
    }

    pub fn socket_pair() -> Result<(Self, Self)> {
        let mut fds: [c_int; 2] = [0; 2];
        let family = libc::AF_UNIX;
        let kind = libc::SOCK_STREAM | libc::SOCK_CLOEXEC;
        let args = [family as usize, kind as usize, 0, fds.as_mut_ptr() as usize];
        // SAFETY: the kernel writes two descriptors.
        unsafe { call(libc::SYS_socketpair, args) }?;
        Ok((Self(fds[0]), Self(fds[1])))
    }

    pub fn read(&self, into: &mut [u8]) -> Result<usize> {
        let args = [self.0 as usize, into.as_mut_ptr() as usize, into.len()];
        // SAFETY: the kernel writes within the slice.
        retry(|| unsafe { call(libc::SYS_read, args) })
    }

    pub fn read_exact(&self, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            match self.read(into)? {
                0 => return Err(Errno(libc::ECONNRESET)),
                count => into = into.get_mut(count..).unwrap_or_default(),
            }
        }
        Ok(())
    }

    /// Waits until the descriptor is ready for `events`.
    pub fn wait(&self, events: i16, milliseconds: i32) -> Result<()> {
        let mut poll = libc::pollfd { fd: self.0, events, revents: 0 };
        let seconds = i64::from(milliseconds / 1000);
        let rest = i64::from(milliseconds % 1000);
        // The kernel counts this down, so a storm of signals cannot stretch the wait.
        let mut left = libc::timespec { tv_sec: seconds, tv_nsec: rest * 1_000_000 };
        let args = [&raw mut poll as usize, 1, &raw mut left as usize];
        // SAFETY: both structures outlive the call.
        match retry(|| unsafe { call(libc::SYS_ppoll, args) })? {
            0 => Err(Errno(libc::ETIMEDOUT)),
            _ => Ok(()),
        }
    }

    /// Makes this descriptor the standard input of the next program.
    pub fn pass_as_stdin(&self) -> Result<()> {
        match self.0 {
            0 => keep_across_exec(0),
            // SAFETY: takes no pointer.
            fd => unsafe { call(libc::SYS_dup3, [fd as usize, 0, 0]) }.map(drop),
        }
    }
}

pub fn keep_across_exec(fd: c_int) -> Result<()> {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_fcntl, [fd as usize, libc::F_SETFD as usize, 0]) }.map(drop)
}

pub fn retry(mut attempt: impl FnMut() -> Result<usize>) -> Result<usize> {
    loop {
        match attempt() {
            Err(Errno(libc::EINTR)) => {}
            result => return result,
        }
    }
}

pub fn read_link(path: &CStr, into: &mut [u8]) -> Result<usize> {
    let args = [CWD, path.as_ptr() as usize, into.as_mut_ptr() as usize, into.len()];
    // SAFETY: the path is NUL-terminated, and the kernel writes within the slice.
    match unsafe { call(libc::SYS_readlinkat, args) }? {
        length if length < into.len() => Ok(length),
        _ => Err(Errno(libc::ERANGE)),
    }
}

/// Writes the working directory, and returns its length.
pub fn working_dir(into: &mut [u8]) -> Result<usize> {
    // SAFETY: the kernel writes within the slice.
    unsafe { call(libc::SYS_getcwd, [into.as_mut_ptr() as usize, into.len()]) }
        .map(|with_nul| with_nul.saturating_sub(1))
}

/// `fstatat`. The kernel checks the address of the name.
pub fn status(dir: c_int, name: usize, flags: c_int) -> Result<libc::stat> {
    let mut status = MaybeUninit::<libc::stat>::zeroed();
    let args = [dir as usize, name, status.as_mut_ptr() as usize, flags as usize];
    // SAFETY: all zeros are a valid `stat`, which the kernel fills.
    unsafe { call(libc::SYS_newfstatat, args).map(|_| status.assume_init()) }
}

/// Fails as `execve` would, if the file is missing, not a regular file or not executable.
pub fn check_executable(path: &CStr) -> Result<()> {
    let path = path.as_ptr() as usize;
    let mode = status(libc::AT_FDCWD, path, 0)?.st_mode;
    // SAFETY: the path is NUL-terminated.
    let allowed = unsafe { call(libc::SYS_faccessat, [CWD, path, libc::X_OK as usize]) };
    if mode & libc::S_IFMT != libc::S_IFREG || allowed == Err(Errno(libc::EACCES)) {
        return Err(Errno(libc::EACCES));
    }
    Ok(())
}

pub fn pid() -> c_int {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_getpid, []) }.unwrap_or(0) as c_int
}

pub fn thread() -> c_int {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_gettid, []) }.unwrap_or(0) as c_int
}

/// This process's soft and hard limits on file locks, before they are set to `new`.
pub fn lock_limit(new: Option<[u64; 2]>) -> Result<[u64; 2]> {
    let mut old = [0_u64; 2];
    let new = new.as_ref().map_or(0, |limits| limits.as_ptr() as usize);
    let args = [0, libc::RLIMIT_LOCKS as usize, new, old.as_mut_ptr() as usize];
    // SAFETY: each pointer is null or leads to two limits.
    unsafe { call(libc::SYS_prlimit64, args) }.map(|_| old)
}

pub fn program_name() -> &'static [u8] {
    unsafe extern "C" {
        static program_invocation_short_name: *const core::ffi::c_char;
    }
    // SAFETY: libc points it into `argv[0]` before any constructor runs.
    unsafe { crate::strings::c_str(program_invocation_short_name) }.unwrap_or_default().to_bytes()
}

pub fn user() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_geteuid, []) }.unwrap_or(0) as u32
}

pub fn group() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { call(libc::SYS_getegid, []) }.unwrap_or(0) as u32
}

fn monotonic_time() -> libc::timespec {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel writes one `timespec`.
    let _ = unsafe {
        call(libc::SYS_clock_gettime, [libc::CLOCK_MONOTONIC as usize, &raw mut now as usize])
    };
    now
}

pub fn seconds() -> i64 {
    monotonic_time().tv_sec
}

/// Wakes whoever waits on a word of shared memory.
pub fn wake(word: &AtomicU32) {
    // SAFETY: the kernel does not write to the word.
    let _ =
        unsafe { call(libc::SYS_futex, [word.as_ptr() as usize, libc::FUTEX_WAKE as usize, 1]) };
}

/// Waits while a word of shared memory has this value, for at most so long.
pub fn wait_while(word: &AtomicU32, value: u32, milliseconds: i32) {
    let now = monotonic_time();
    let nanoseconds = now.tv_nsec + i64::from(milliseconds) * 1_000_000;
    let seconds = nanoseconds / 1_000_000_000;
    let rest = nanoseconds % 1_000_000_000;
    // A deadline, so that a storm of signals cannot stretch the wait.
    let deadline = libc::timespec { tv_sec: now.tv_sec + seconds, tv_nsec: rest };
    let address = word.as_ptr() as usize;
    let kind = libc::FUTEX_WAIT_BITSET as usize;
    let args = [address, kind, value as usize, &raw const deadline as usize, 0, u32::MAX as usize];
    while word.load(Acquire) == value {
        // SAFETY: the kernel reads the word and the deadline.
        if !matches!(unsafe { call(libc::SYS_futex, args) }, Ok(_) | Err(Errno(libc::EINTR))) {
            break;
        }
    }
}

/// Whether the process is our child. It is not reaped.
pub fn is_child(pid: c_int) -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    let args = [libc::P_PID as usize, pid as usize, 0, options as usize];
    // SAFETY: the result pointer may be null.
    unsafe { call(libc::SYS_waitid, args) }.is_ok()
}

/// Whether the backstop's filter is really on this process. A ticket can be copied to a process
/// outside the session's tree.
pub fn backstop_is_listening() -> bool {
    // SAFETY: signal 0 does nothing.
    unsafe { call(libc::SYS_kill, [0, 0, 0, 0, 0, PROBE as usize]) == Err(Errno(PROBE_ERRNO)) }
}

/// Runs `work` in a copy of this process, with all signals blocked so that none of the program's
/// handlers runs there. Unless it execs, its end raises no SIGCHLD and the program's own `wait`
/// cannot see it.
pub fn fork(work: impl FnOnce() -> u8) -> Result<Child> {
    let previous = set_signal_mask(u64::MAX);
    // SAFETY: without flags the child gets its own copy of our memory, and it never returns.
    let forked = unsafe { call(libc::SYS_clone, []) };
    if forked == Ok(0) {
        exit(work());
    }
    set_signal_mask(previous);
    forked.map(Child)
}

pub struct Child(usize);

impl Child {
    /// The exit status, if it exited by itself.
    pub fn wait(self) -> Option<u8> {
        let mut status: c_int = 0;
        let args = [self.0, &raw mut status as usize, libc::__WALL as usize];
        // SAFETY: the kernel writes one integer.
        retry(|| unsafe { call(libc::SYS_wait4, args) }).ok()?;
        libc::WIFEXITED(status).then(|| libc::WEXITSTATUS(status) as u8)
    }
}

/// Returns the previous mask.
pub fn set_signal_mask(mask: u64) -> u64 {
    let mut previous = 0_u64;
    let how = libc::SIG_SETMASK as usize;
    let args = [how, &raw const mask as usize, &raw mut previous as usize, size_of::<u64>()];
    // SAFETY: both masks outlive the call.
    let _ = unsafe { call(libc::SYS_rt_sigprocmask, args) };
    previous
}

pub fn exit(status: u8) -> ! {
    loop {
        // SAFETY: takes no pointer.
        let _ = unsafe { call(libc::SYS_exit_group, [usize::from(status)]) };
    }
}

/// Writes to stderr, if that works.
pub fn say(pieces: &[&[u8]]) {
    for piece in pieces {
        // SAFETY: the kernel reads within the slice.
        let _ =
            retry(|| unsafe { call(libc::SYS_write, [2, piece.as_ptr() as usize, piece.len()]) });
    }
}
