//! The memory that a session's processes share with its supervisor.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use hermes_shim_preload::board::Board;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// Its size is sealed, so that no process can make another fault on it.
pub fn create() -> io::Result<OwnedFd> {
    let memory = memfd_create(c"hermes-shim", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?;
    nix::unistd::ftruncate(&memory, size_of::<Board>() as i64)?;
    fcntl(
        &memory,
        FcntlArg::F_ADD_SEALS(
            SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL,
        ),
    )?;
    Ok(memory)
}

/// `memory` comes from [`create`].
pub fn map(memory: &OwnedFd) -> io::Result<&'static Board> {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the mapping is aligned, whole and never removed, and a board is all atomics.
    unsafe {
        match libc::mmap(
            std::ptr::null_mut(),
            size_of::<Board>(),
            access,
            libc::MAP_SHARED,
            memory.as_raw_fd(),
            0,
        ) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(&*start.cast()),
        }
    }
}
