//! Looking at what waits in a pipe, without taking it away from its reader.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;

use hermes_shim_rules::FileStart;
use nix::fcntl::{OFlag, SpliceFFlags, tee};
use nix::poll::{PollFd, PollFlags, poll};

use crate::base::encoding;

/// How long a writer that has only just been started may take to begin.
const BEGINNING_MS: u16 = 1000;
/// How long it may then take to end. One that has filled the pipe never does.
const ENDING_MS: u16 = 50;

/// `None` for what is no pipe, is empty, or cannot be opened.
pub fn peek(link: &Path, awaits_writer: bool) -> Option<FileStart> {
    // Merely to open a named pipe or a device can disturb its user.
    let is_unnamed = fs::read_link(link).ok()?.to_str()?.starts_with("pipe:");
    if !is_unnamed || !fs::metadata(link).ok()?.file_type().is_fifo() {
        return None;
    }
    let pipe = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(link).ok()?;
    // A hang-up is reported whatever is waited for.
    let wait = |event: PollFlags, limit: u16| {
        let mut polled = [PollFd::new(pipe.as_fd(), event)];
        poll(&mut polled, if awaits_writer { limit } else { 0 }).ok()?;
        polled[0].revents()
    };
    if !wait(PollFlags::POLLIN, BEGINNING_MS)?.contains(PollFlags::POLLIN) {
        return None;
    }
    let is_whole = wait(PollFlags::empty(), ENDING_MS)?.contains(PollFlags::POLLHUP);
    let (copy, copy_input) = nix::unistd::pipe2(OFlag::O_CLOEXEC).ok()?;
    let length =
        tee(&pipe, &copy_input, i32::MAX as usize, SpliceFFlags::SPLICE_F_NONBLOCK).ok()?;
    let mut bytes = vec![0; length];
    File::from(copy).read_exact(&mut bytes).ok()?;
    let is_whole = is_whole && rustix::io::ioctl_fionread(&pipe) == Ok(length as u64);
    Some(FileStart { text: encoding::decode(&bytes).text, is_whole })
}
