//! Seccomp's user notifications.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::check;

const RECEIVE: libc::Ioctl = 0xc050_2100_u32 as _;
const SEND: libc::Ioctl = 0xc018_2101_u32 as _;
/// The number from before Linux 5.7, which later kernels still take.
const ID_VALID: libc::Ioctl = 0x8008_2102_u32 as _;
const SET_FLAGS: libc::Ioctl = 0x4008_2104_u32 as _;
const SYNC_WAKE_UP: libc::c_ulong = 1;

/// Puts the filter on this process and all its future descendants.
pub fn install(filter: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let attempt = |flags: libc::c_ulong| {
        // Before Linux 5.16 any filter would otherwise switch on slow Spectre mitigations.
        let flags =
            flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
        // SAFETY: the kernel copies the program, and returns a new descriptor.
        unsafe {
            let fd =
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
            Ok::<_, io::Error>(OwnedFd::from_raw_fd(check(fd)? as RawFd))
        }
    };
    let listener = attempt(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| attempt(0))?;
    // SAFETY: takes no pointer. Kernels before 6.6 refuse it, and are only slower.
    unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
    Ok(listener)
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
        // One more, for `was_used`.
        let slots = slots + 1;
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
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
        self.slots[slot].iter().for_each(|word| word.store(0, Relaxed));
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

    /// Lets the call go on, or fails it with `refusal`. Its caller may have died meanwhile.
    pub fn answer(&self, call: &Call, allowed: bool, refusal: i32) {
        let (error, flags) = match allowed {
            true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            false => (-refusal, 0),
        };
        let response = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        // SAFETY: the kernel reads the structure that the request names.
        unsafe { libc::ioctl(self.fd.as_raw_fd(), SEND, &response) };
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}
