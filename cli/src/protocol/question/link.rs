//! A connection to the sensors' socket that also works inside Codex's sandbox.
//!
//! That forbids `connect`, `setsockopt` and `send`. So the connection is made through the door if
//! need be, time limits are kept by `poll`, and only `sendmsg` and `read` touch the socket.

use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;

use hermes_shim_preload::wire::DOOR;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessage, MsgFlags, UnixAddr, sendmsg};

const SENDING: MsgFlags = MsgFlags::MSG_DONTWAIT.union(MsgFlags::MSG_NOSIGNAL);

pub struct Link {
    stream: UnixStream,
    /// How long one read or write may wait.
    pub patience_ms: i32,
}

impl Link {
    pub fn open(socket: &Path, patience_ms: i32) -> io::Result<Self> {
        let stream = UnixStream::connect(socket).or_else(|error| match error.raw_os_error() {
            Some(libc::EPERM) => knock(&socket.with_file_name(DOOR)).map_err(|_| error),
            _ => Err(error),
        })?;
        Ok(Self { stream, patience_ms })
    }

    fn wait_for(&self, event: PollFlags) -> io::Result<()> {
        let limit = PollTimeout::try_from(self.patience_ms).unwrap_or(PollTimeout::MAX);
        match poll(&mut [PollFd::new(self.stream.as_fd(), event)], limit)? {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }
}

/// Gets a connection by sending its other end.
fn knock(door: &Path) -> io::Result<UnixStream> {
    let sender = UnixDatagram::unbound()?;
    let (ours, theirs) = UnixStream::pair()?;
    let rights = [ControlMessage::ScmRights(&[theirs.as_raw_fd()])];
    sendmsg(
        sender.as_raw_fd(),
        &[IoSlice::new(&[0])],
        &rights,
        SENDING,
        Some(&UnixAddr::new(door)?),
    )?;
    Ok(ours)
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait_for(PollFlags::POLLIN)?;
        Ok(nix::unistd::read(&self.stream, buffer)?)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match sendmsg::<()>(self.stream.as_raw_fd(), &[IoSlice::new(bytes)], &[], SENDING, None)
            {
                Err(Errno::EAGAIN) => self.wait_for(PollFlags::POLLOUT)?,
                sent => return Ok(sent?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
