//! Moving descriptors between processes.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};

use super::check;

/// Sends one byte, and a descriptor with it.
pub fn send(socket: &UnixStream, byte: u8, fd: Option<BorrowedFd<'_>>) -> io::Result<()> {
    let fds: Vec<RawFd> = fd.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = fd.map(|_| ControlMessage::ScmRights(&fds));
    let data = [byte];
    sendmsg::<()>(
        socket.as_raw_fd(),
        &[IoSlice::new(&data)],
        rights.as_slice(),
        MsgFlags::empty(),
        None,
    )?;
    Ok(())
}

pub fn receive(socket: &impl AsRawFd) -> io::Result<(u8, Option<OwnedFd>)> {
    let mut byte = [0];
    let mut space = nix::cmsg_space!(RawFd);
    let mut data = [IoSliceMut::new(&mut byte)];
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC)?;
    if message.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let fd = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmRights(fds) => {
            // SAFETY: the kernel just made this descriptor for us.
            fds.first().map(|&fd| unsafe { OwnedFd::from_raw_fd(fd) })
        }
        _ => None,
    });
    Ok((byte[0], fd))
}

/// A duplicate of another process's descriptor. It takes the right to trace that process.
pub fn borrow_from(pid: i32, fd: RawFd) -> io::Result<OwnedFd> {
    let process = super::process::pidfd(pid)?;
    // SAFETY: takes no pointer, and returns a new descriptor.
    unsafe {
        let copy = check(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), fd, 0))?;
        Ok(OwnedFd::from_raw_fd(copy as RawFd))
    }
}

/// Closes every descriptor above 2 but `keep`, so that we hold nobody's pipe open.
///
/// For a forked process that never returns to the frames which own the others.
pub fn close_all_but(keep: &[BorrowedFd<'_>]) {
    for fd in open_numbers()
        .into_iter()
        .filter(|&fd| fd > 2 && keep.iter().all(|kept| kept.as_raw_fd() != fd))
    {
        // SAFETY: its owner is never used or dropped again.
        unsafe { libc::close(fd) };
    }
}

/// Puts `/dev/null` in the place of each descriptor that came through an exec, unless `keeps` it.
pub fn release_inherited(keeps: impl Fn(BorrowedFd<'_>) -> bool) {
    let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") else {
        return;
    };
    for fd in open_numbers() {
        // SAFETY: our own descriptors close on exec, so no thread owns this one, and it stays open.
        unsafe {
            if libc::fcntl(fd, libc::F_GETFD) == 0 && !keeps(BorrowedFd::borrow_raw(fd)) {
                libc::dup2(null.as_raw_fd(), fd);
            }
        }
    }
}

pub(super) fn open_numbers() -> Vec<RawFd> {
    crate::base::procfs::numbers_in("/proc/self/fd").collect()
}

/// Makes the terminal the controlling one of this process, which leads a new session.
pub fn take_terminal(terminal: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: takes no pointer.
    check(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSCTTY, 0) }).map(drop)
}
