//! What a program inherits from the process that starts it: read in one process, and set in another.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd, RawFd};

use serde::{Deserialize, Serialize};

use super::check;
use super::descriptor::open_numbers;
use crate::base::procfs::Status;

const RESOURCES: u32 = 16;
const LAST_SIGNAL: i32 = 64;
const IOPRIO_WHO_PROCESS: i32 = 1;
/// With this argument, `personality` only reads.
const SAME_PERSONALITY: libc::c_ulong = 0xffff_ffff;
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

/// The settings of a process that an exec keeps.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attributes {
    umask: u32,
    blocked_signals: u64,
    ignored_signals: u64,
    /// The soft and the hard limit on each resource.
    limits: Vec<[u64; 2]>,
    niceness: i32,
    io_priority: i64,
    processors: [u64; 16],
    scheduler: i32,
    personality: i32,
    oom_score: String,
}

impl Attributes {
    /// This process's, as it inherited them.
    pub fn own() -> io::Result<Self> {
        let status = super::start::as_inherited(|| Status::read(std::process::id() as i32))
            .ok_or_else(|| io::Error::other("/proc cannot be read"))?;
        let mut limits = vec![[0; 2]; RESOURCES as usize];
        let mut processors = [0; 16];
        // SAFETY: the kernel writes two limits, or at most the given size; the rest take no pointer.
        unsafe {
            for (resource, pair) in (0..).zip(&mut limits) {
                check(libc::getrlimit(resource, pair.as_mut_ptr().cast()))?;
            }
            libc::sched_getaffinity(0, size_of_val(&processors), processors.as_mut_ptr().cast());
            let umask = libc::umask(0);
            libc::umask(umask);
            Ok(Self {
                umask,
                blocked_signals: status.mask("SigBlk"),
                ignored_signals: status.mask("SigIgn"),
                limits,
                niceness: libc::getpriority(libc::PRIO_PROCESS, 0),
                io_priority: libc::syscall(libc::SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0),
                processors,
                scheduler: libc::sched_getscheduler(0),
                personality: libc::personality(SAME_PERSONALITY),
                oom_score: std::fs::read_to_string(OOM_SCORE).unwrap_or_default(),
            })
        }
    }

    /// Gives them to this process, which is about to exec. Scheduling and the score for the
    /// out-of-memory killer are hints, and may be refused.
    pub fn apply(&self) -> io::Result<()> {
        let _ = std::fs::write(OOM_SCORE, &self.oom_score);
        // SAFETY: the kernel reads only what outlives each call, and no handler is installed.
        unsafe {
            libc::umask(self.umask);
            libc::personality(self.personality as libc::c_ulong);
            libc::sched_setscheduler(0, self.scheduler, &libc::sched_param { sched_priority: 0 });
            libc::setpriority(libc::PRIO_PROCESS, 0, self.niceness);
            libc::syscall(libc::SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, self.io_priority);
            let processors = self.processors.as_ptr().cast();
            libc::sched_setaffinity(0, size_of_val(&self.processors), processors);
            for (resource, pair) in (0..).zip(&self.limits) {
                check(libc::setrlimit(resource, pair.as_ptr().cast()))?;
            }
            for signal in 1..=LAST_SIGNAL {
                let is_ignored = self.ignored_signals >> (signal - 1) & 1 == 1;
                libc::signal(signal, if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL });
            }
            let mask = &raw const self.blocked_signals;
            check(libc::syscall(
                libc::SYS_rt_sigprocmask,
                libc::SIG_SETMASK,
                mask,
                0_usize,
                8_usize,
            ))?;
        }
        Ok(())
    }
}

/// The descriptors that came through an exec, and would pass through the next.
pub fn descriptors() -> Vec<BorrowedFd<'static>> {
    // SAFETY: our own descriptors close on exec, so nothing owns these, and they stay open.
    unsafe {
        let inherited =
            open_numbers().into_iter().filter(|&fd| libc::fcntl(fd, libc::F_GETFD) == 0);
        inherited.map(|fd| BorrowedFd::borrow_raw(fd)).collect()
    }
}

/// Gives each descriptor its number, and leaves no other to pass through an exec. Returns `spared`,
/// which may have had to move.
///
/// For a forked process that never returns to the frames which own other descriptors.
pub fn place_descriptors(wanted: Vec<(RawFd, OwnedFd)>, spared: OwnedFd) -> io::Result<OwnedFd> {
    let numbers: Vec<RawFd> = wanted.iter().map(|(number, _)| *number).collect();
    let step_aside = |mut fd: OwnedFd| {
        while numbers.contains(&fd.as_raw_fd()) {
            let copy = fd.try_clone()?;
            // Left open, so that the next copy does not get its number.
            let _ = std::mem::replace(&mut fd, copy).into_raw_fd();
        }
        Ok::<_, io::Error>(fd)
    };
    let spared = step_aside(spared)?;
    let sources: Vec<OwnedFd> =
        wanted.into_iter().map(|(_, fd)| step_aside(fd)).collect::<io::Result<_>>()?;
    // SAFETY: neither call takes a pointer, and whatever had one of these numbers is not used again.
    unsafe {
        for fd in descriptors() {
            check(libc::fcntl(fd.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC))?;
        }
        for (source, &number) in sources.iter().zip(&numbers) {
            check(libc::dup2(source.as_raw_fd(), number))?;
        }
    }
    Ok(spared)
}

/// Execs the very file that is open, past the library's hooks.
pub fn exec_file(program: BorrowedFd<'_>, argv: &[CString], env: &[CString]) -> io::Error {
    let pointers = |strings: &[CString]| -> Vec<usize> {
        strings.iter().map(|string| string.as_ptr() as usize).chain([0]).collect()
    };
    let argv = pointers(argv);
    let env = pointers(env);
    let args = [
        program.as_raw_fd() as usize,
        c"".as_ptr() as usize,
        argv.as_ptr() as usize,
        env.as_ptr() as usize,
        libc::AT_EMPTY_PATH as usize,
    ];
    // SAFETY: a C string and two null-terminated arrays of them.
    let result = unsafe { hermes_shim_preload::raw_call(libc::SYS_execveat, args) };
    io::Error::from_raw_os_error(result.err().map_or(libc::EINVAL, |error| error.0))
}
