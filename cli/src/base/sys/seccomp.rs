//! Seccomp's user notifications.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::check;

const RECEIVE: libc::Ioctl = 0xc050_2100_u32 as _;
const SEND: libc::Ioctl = 0xc018_2101_u32 as _;
/// The number from before Linux 5.7, which later kernels still take.
const ID_VALID: libc::Ioctl = 0x8008_2102_u32 as _;
const ADD_FD: libc::Ioctl = 0x4018_2103_u32 as _;
const SET_FLAGS: libc::Ioctl = 0x4008_2104_u32 as _;
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Puts the filter on this process and all its future descendants.
pub fn install(filter: &[u8], sets_no_new_privs: bool) -> io::Result<OwnedFd> {
    match hermes_shim_preload::backstop::install_filter(filter, sets_no_new_privs) {
        // SAFETY: the kernel just made this descriptor for us.
        Ok(listener) => Ok(unsafe { OwnedFd::from_raw_fd(listener) }),
        Err(error) => Err(io::Error::from_raw_os_error(error.0)),
    }
}

/// Makes a `prctl` that only the backstop knows, and that it answers with a descriptor.
pub fn ask_for_descriptor(option: u32) -> io::Result<OwnedFd> {
    // SAFETY: the kernel knows no such option, so a result is a descriptor that was added for us.
    unsafe { Ok(OwnedFd::from_raw_fd(check(libc::prctl(option as i32, 0, 0, 0, 0))?)) }
}

/// A system call that waits for our answer.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub id: u64,
    pub thread: i32,
    pub number: u32,
    pub arch: u32,
    pub args: [u64; 6],
}

/// Holds one `struct seccomp_notif`.
type Slot = [AtomicU64; 10];

/// The listener, with room for the calls that were received and not yet answered.
///
/// The kernel hands a call out once. So that room is shared across forks, and the kernel writes
/// straight into it: whenever a supervisor dies, the next one finds the calls that it left.
pub struct Listener {
    fd: OwnedFd,
    slots: &'static [Slot],
}

impl Listener {
    pub fn new(fd: OwnedFd, slots: usize) -> io::Result<Self> {
        // SAFETY: takes no pointer. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(fd.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        // One more, for `was_used`.
        let slots = slots + 1;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: a new mapping is aligned and zeroed, and this one is never unmapped.
        unsafe {
            let start =
                libc::mmap(std::ptr::null_mut(), slots * size_of::<Slot>(), access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            Ok(Self { fd, slots: std::slice::from_raw_parts(start.cast(), slots) })
        }
    }

    /// Waits for a call, and keeps it in `slot` until the next one.
    pub fn receive(&self, slot: usize) -> io::Result<Call> {
        for word in &self.slots[slot] {
            word.store(0, Relaxed);
        }
        // SAFETY: the slot has the size that the request names, and is all atomics.
        check(unsafe { libc::ioctl(self.fd.as_raw_fd(), RECEIVE, self.slots[slot].as_ptr()) })?;
        Ok(self.call_in(slot))
    }

    /// Whether a supervisor has had the listener before. Looking at every slot would fill pages.
    pub fn was_used(&self) -> bool {
        self.slots[self.slots.len() - 1][0].swap(1, Relaxed) == 1
    }

    /// The call in `slot`, if it still waits.
    pub fn unanswered(&self, slot: usize) -> Option<Call> {
        Some(self.call_in(slot)).filter(|call| call.arch != 0 && self.still_waits(call))
    }

    fn call_in(&self, slot: usize) -> Call {
        let [id, thread, what, _, args @ ..] =
            self.slots[slot].each_ref().map(|word| word.load(Relaxed));
        Call { id, thread: thread as i32, number: what as u32, arch: (what >> 32) as u32, args }
    }

    pub fn still_waits(&self, call: &Call) -> bool {
        // SAFETY: the kernel reads one integer.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), ID_VALID, &call.id) == 0 }
    }

    /// Puts a copy of `fd` in the place of the caller's descriptor `number`. The call goes on waiting.
    pub fn replace_descriptor(
        &self,
        call: &Call,
        number: u32,
        fd: BorrowedFd<'_>,
    ) -> io::Result<()> {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SETFD as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: number,
            newfd_flags: 0,
        };
        // SAFETY: the kernel reads the structure that the request names.
        check(unsafe { libc::ioctl(self.fd.as_raw_fd(), ADD_FD, &request) }).map(drop)
    }

    /// Lets the call go on, or fails it with `refusal`. Its caller may have died meanwhile.
    pub fn answer(&self, call: &Call, allowed: bool, refusal: i32) {
        let (error, flags) = match allowed {
            true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            false => (-refusal, 0),
        };
        self.send(libc::seccomp_notif_resp { id: call.id, val: 0, error, flags });
    }

    /// Has the call return a copy of `fd`. It needs Linux 5.9, and on failure the call still waits.
    pub fn answer_with(&self, call: &Call, fd: BorrowedFd<'_>) -> io::Result<()> {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: 0,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        // SAFETY: the kernel reads the structure that the request names.
        let number = check(unsafe { libc::ioctl(self.fd.as_raw_fd(), ADD_FD, &request) })?;
        self.send(libc::seccomp_notif_resp { id: call.id, val: number.into(), error: 0, flags: 0 });
        Ok(())
    }

    fn send(&self, response: libc::seccomp_notif_resp) {
        // SAFETY: the kernel reads the structure that the request names.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), SEND, &response) };
    }

    /// Whether a process still has the filter. Before Linux 5.8 the answer is always yes.
    pub fn has_users(&self) -> bool {
        let mut hang_up = [PollFd::new(self.fd.as_fd(), PollFlags::empty())];
        poll(&mut hang_up, PollTimeout::ZERO) == Ok(0)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
