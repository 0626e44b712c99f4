//! Signals as events, so that the terminal is restored before one takes effect.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::sys::signal::{SigSet, SigmaskHow, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpid};

/// Those that others send to a process. The rest report the process's own faults and children.
const CAUGHT: [Signal; 12] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGTSTP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGCONT,
    Signal::SIGWINCH,
];

#[derive(Clone, Copy)]
pub struct Caught {
    pub signal: Signal,
    /// As opposed to sent by a process: for SIGINT, SIGQUIT and SIGTSTP, a key was pressed.
    pub from_kernel: bool,
    /// The process that sent it, or 0.
    pub sender: i32,
}

/// Dropping it lets signals through again.
pub struct Signals {
    fd: SignalFd,
    mask_before: SigSet,
}

impl Signals {
    /// Call it before starting threads, which inherit the mask.
    pub fn catch() -> io::Result<Self> {
        let set = SigSet::from_iter(CAUGHT);
        let fd = SignalFd::with_flags(&set, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self { fd, mask_before: set.thread_swap_mask(SigmaskHow::SIG_BLOCK)? })
    }

    pub fn take(&self) -> Vec<Caught> {
        std::iter::from_fn(|| self.fd.read_signal().ok()?)
            .filter_map(|info| {
                let signal = Signal::try_from(info.ssi_signo as i32).ok()?;
                let from_kernel = info.ssi_code == libc::SI_KERNEL;
                Some(Caught { signal, from_kernel, sender: info.ssi_pid as i32 })
            })
            .collect()
    }

    /// Stops this process, or its whole job, and returns when it is continued. Where no shell
    /// could continue it (an orphaned group), the kernel ignores the signal and this returns at once.
    pub fn stop(&self, signal: Signal, whole_job: bool) {
        // These calls fail only for a bad argument.
        let _ = kill(if whole_job { Pid::from_raw(0) } else { getpid() }, signal);
        let pending = SigSet::from(signal);
        let _ = pending.thread_unblock();
        let _ = pending.thread_block();
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        // What came too late to be passed on must not change the exit status.
        self.take();
        // It fails only for a bad argument.
        let _ = self.mask_before.thread_set_mask();
    }
}
