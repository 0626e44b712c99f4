//! What the keeper does for the supervisor.
//!
//! Where Yama restricts tracing, only an ancestor may open a process's memory and stderr. The
//! supervisor is none and the keeper is, so the supervisor asks it when its own attempt fails. And
//! only the keeper can fork, and shares the agent's terminal, so it starts what must run outside the filter.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;

use crate::base::procfs;
use crate::base::sync::lock;
use crate::base::sys::descriptor;

const MEMORY: u8 = 0;
const STDERR: u8 = 1;
const START_OUTSIDE: u8 = 2;

pub struct Access(Mutex<UnixStream>);

impl Access {
    /// The supervisor's end, and the keeper's.
    pub fn pair() -> io::Result<(Self, UnixStream)> {
        UnixStream::pair().map(|(ours, theirs)| (Self(Mutex::new(ours)), theirs))
    }

    pub fn memory(&self, pid: i32) -> io::Result<File> {
        open(MEMORY, pid).or_else(|_| self.ask(MEMORY, pid)).map(File::from)
    }

    pub fn stderr(&self, pid: i32) -> io::Result<File> {
        open(STDERR, pid).or_else(|_| self.ask(STDERR, pid)).map(File::from)
    }

    /// Has a process forked that serves a stand-in at the other end of `channel`. Returns its pid.
    pub fn start_outside(&self, stand_in: i32, channel: UnixStream) -> io::Result<i32> {
        let mut keeper = lock(&self.0);
        keeper.write_all(&[&[START_OUTSIDE], stand_in.to_le_bytes().as_slice()].concat())?;
        descriptor::send(&keeper, 0, Some(channel.as_fd()))?;
        let mut pid = [0; 4];
        keeper.read_exact(&mut pid)?;
        match i32::from_le_bytes(pid) {
            0 => Err(io::Error::other("the keeper cannot fork")),
            pid => Ok(pid),
        }
    }

    fn ask(&self, what: u8, pid: i32) -> io::Result<OwnedFd> {
        let mut keeper = lock(&self.0);
        keeper.write_all(&[&[what], pid.to_le_bytes().as_slice()].concat())?;
        descriptor::receive(&*keeper)?.1.ok_or_else(|| io::ErrorKind::PermissionDenied.into())
    }
}

/// The keeper's side of one request.
pub fn serve(
    mut supervisor: &UnixStream,
    start_outside: impl FnOnce(i32, UnixStream) -> io::Result<i32>,
) -> io::Result<()> {
    let mut request = [0; 5];
    supervisor.read_exact(&mut request)?;
    let [what, pid @ ..] = request;
    let pid = i32::from_le_bytes(pid);
    if what == START_OUTSIDE {
        let (_, channel) = descriptor::receive(supervisor)?;
        let started = channel.and_then(|channel| start_outside(pid, channel.into()).ok());
        return supervisor.write_all(&started.unwrap_or(0).to_le_bytes());
    }
    descriptor::send(supervisor, what, open(what, pid).ok().as_ref().map(AsFd::as_fd))
}

fn open(what: u8, pid: i32) -> io::Result<OwnedFd> {
    match what {
        MEMORY => procfs::open(pid, "mem").map(OwnedFd::from),
        _ => descriptor::borrow_from(pid, 2),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    #[test]
    fn the_keeper_hands_over_memory_or_says_that_it_cannot() {
        let (access, keeper) = Access::pair().unwrap();
        std::thread::spawn(move || while serve(&keeper, |_, _| Ok(0)).is_ok() {});
        let memory = File::from(access.ask(MEMORY, std::process::id() as i32).unwrap());
        let secret = b"argv";
        let mut copy = [0; 4];
        memory.read_exact_at(&mut copy, secret.as_ptr() as u64).unwrap();
        assert_eq!(&copy, secret);
        assert!(access.ask(MEMORY, i32::MAX).is_err());
    }
}
