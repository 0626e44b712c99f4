//! The functions that stand in for libc's. Each needs its own hook, since libc's calls to itself
//! bypass a preloaded library.
//!
//! Their safety contracts are those of the C functions of the same names.

mod connect;
mod exec;
mod files;
mod open;
mod redirection;
mod shell;
mod signal;
mod spawn;
mod spawn_actions;
mod syscall;
mod wait;

use core::ffi::{c_char, c_int};

use crate::next;
use crate::session::{self, Session};
use crate::sys::{self, Errno};

/// Without a session nothing can be judged. It is missing only while another thread loads it.
fn session() -> sys::Result<&'static Session> {
    session::get().ok_or(Errno(libc::EAGAIN))
}

#[cfg_attr(preloaded, unsafe(no_mangle))]
unsafe extern "C" fn chroot(path: *const c_char) -> c_int {
    session::note_root_change();
    match session().ok().and(next::CHROOT.get()) {
        // SAFETY: the program's own argument.
        Some(chroot) => unsafe { chroot(path) },
        None => sys::fail(Errno(libc::ENOSYS)),
    }
}

/// AddressSanitizer's shared runtime aborts when another library is ahead of it, unless told not to.
#[cfg_attr(preloaded, unsafe(no_mangle))]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
