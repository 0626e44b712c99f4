//! What the process inherited, kept so that a guarded program can inherit the same.

use std::ffi::{c_char, c_int};
use std::sync::OnceLock;

/// We need SIGPIPE ignored, to see an error instead, and SIGCHLD not ignored, to wait for children.
const OUR_HANDLERS: [(c_int, libc::sighandler_t); 2] =
    [(libc::SIGPIPE, libc::SIG_IGN), (libc::SIGCHLD, libc::SIG_DFL)];

struct Inherited {
    handlers: [libc::sighandler_t; 2],
    /// The address and length of the command line that `ps` shows.
    title: (usize, usize),
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// # Safety
/// The arguments are those of `main`, and no other thread exists.
pub unsafe fn init(argc: c_int, argv: *const *mut c_char) {
    // SAFETY: the kernel lays the arguments out one after the other; the rest takes constants.
    unsafe {
        let mut streams = [0, 1, 2].map(|fd| libc::pollfd { fd, events: 0, revents: 0 });
        libc::poll(streams.as_mut_ptr(), 3, 0);
        for _ in streams.iter().filter(|stream| stream.revents & libc::POLLNVAL != 0) {
            // Keeps our own files off the closed stream's number, and closes again at an exec.
            libc::open(c"/dev/null".as_ptr(), libc::O_RDWR | libc::O_CLOEXEC);
        }
        let title = match std::slice::from_raw_parts(argv, argc as usize) {
            [] => (0, 0),
            all @ [.., last] => {
                (all[0] as usize, *last as usize + libc::strlen(*last) - all[0] as usize)
            }
        };
        let handlers = OUR_HANDLERS.map(|(signal, handler)| libc::signal(signal, handler));
        // This runs once, so the cell is empty.
        let _ = INHERITED.set(Inherited { handlers, title });
    }
}

/// Runs `work` with the signal dispositions that we inherited.
pub(super) fn as_inherited<T>(work: impl FnOnce() -> T) -> T {
    let Some(inherited) = INHERITED.get() else { return work() };
    for ((signal, _), handler) in OUR_HANDLERS.into_iter().zip(inherited.handlers) {
        // SAFETY: across an exec a disposition can only be `SIG_IGN` or `SIG_DFL`.
        unsafe { libc::signal(signal, handler) };
    }
    let result = work();
    for (signal, handler) in OUR_HANDLERS {
        // SAFETY: `SIG_IGN` or `SIG_DFL`.
        unsafe { libc::signal(signal, handler) };
    }
    result
}

/// Renames a forked process for `ps` and `pkill`. It must not read its arguments afterwards.
pub fn set_title(short: &std::ffi::CStr, title: &str) {
    // It fails only for a bad argument.
    let _ = nix::sys::prctl::set_name(short);
    let Some(&Inherited { title: (start @ 1.., room), .. }) = INHERITED.get() else { return };
    // SAFETY: that memory is the process's own, and nothing holds a reference into it.
    unsafe {
        std::ptr::write_bytes(start as *mut u8, 0, room);
        std::ptr::copy_nonoverlapping(title.as_ptr(), start as *mut u8, title.len().min(room));
    }
}

/// glibc would give each of many short-lived threads a heap of its own, and would grow and shrink
/// the heap for every request.
pub fn share_one_heap() {
    #[cfg(target_env = "gnu")]
    for (setting, value) in [(libc::M_ARENA_MAX, 1), (libc::M_TRIM_THRESHOLD, 1 << 20)] {
        // SAFETY: takes no pointer.
        unsafe { libc::mallopt(setting, value) };
    }
}
