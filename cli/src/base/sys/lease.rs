//! Asking the kernel whether a file is open for writing, and keeping others from opening it.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::Once;

/// Whether any process can write to the file through a descriptor or a mapping. `None` if the file
/// is another user's, or its file system has no leases. `file` must be open for reading only.
pub fn has_writer(file: &File) -> Option<bool> {
    match lease(file, libc::F_RDLCK) {
        Ok(()) => Some(lease(file, libc::F_UNLCK).is_err()),
        Err(error) => (error.raw_os_error() == Some(libc::EAGAIN)).then_some(true),
    }
}

/// Makes whoever opens the file wait until `file` is closed. It fails with `WouldBlock` if the file
/// is open elsewhere, and otherwise where [`has_writer`] cannot tell.
pub fn keep_others_out(file: &File) -> io::Result<()> {
    lease(file, libc::F_WRLCK)
}

fn lease(file: &File, kind: libc::c_int) -> io::Result<()> {
    // Whoever opens the file while we hold the lease sends us this signal.
    static IGNORE: Once = Once::new();
    // SAFETY: takes no pointer.
    IGNORE.call_once(|| unsafe {
        libc::signal(libc::SIGIO, libc::SIG_IGN);
    });
    // SAFETY: takes no pointer.
    super::check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) }).map(drop)
}

/// Past the limit on file sizes, a write must fail instead of ending the process.
pub fn survive_size_limit() {
    // SAFETY: takes no pointer.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
