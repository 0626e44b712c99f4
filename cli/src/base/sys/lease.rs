//! Asking the kernel whether a file is open for writing.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Once;

/// Whether any process can write to the file through a descriptor or a mapping. `None` if the file
/// is another user's, or its file system has no leases. `file` must be open for reading only.
pub fn has_writer(file: &File) -> Option<bool> {
    // Whoever opens the file while we hold the lease sends us this signal.
    static IGNORE: Once = Once::new();
    // SAFETY: takes no pointer.
    IGNORE.call_once(|| unsafe {
        libc::signal(libc::SIGIO, libc::SIG_IGN);
    });
    let lease = |kind: libc::c_int| {
        // SAFETY: takes no pointer.
        super::check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, kind) })
    };
    match lease(libc::F_RDLCK) {
        Ok(_) => Some(lease(libc::F_UNLCK).is_err()),
        Err(error) => (error.raw_os_error() == Some(libc::EAGAIN)).then_some(true),
    }
}

/// Past the limit on file sizes, a write must fail instead of ending the process.
pub fn survive_size_limit() {
    // SAFETY: takes no pointer.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}
