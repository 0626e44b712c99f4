//! Opening a guarded process's memory and stderr for the supervisor.
//!
//! Where Yama restricts tracing, only an ancestor may do that, and the supervisor is none. The
//! keeper is, so the supervisor asks it when its own attempt fails.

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

    fn ask(&self, what: u8, pid: i32) -> io::Result<OwnedFd> {
        let mut keeper = lock(&self.0);
        keeper.write_all(&[&[what], pid.to_le_bytes().as_slice()].concat())?;
        descriptor::receive(&*keeper)?.1.ok_or_else(|| io::ErrorKind::PermissionDenied.into())
    }
}

/// The keeper's side of one request.
pub fn serve(mut supervisor: &UnixStream) -> io::Result<()> {
    let mut request = [0; 5];
    supervisor.read_exact(&mut request)?;
    let [what, pid @ ..] = request;
    descriptor::send(
        supervisor,
        what,
        open(what, i32::from_le_bytes(pid)).ok().as_ref().map(AsFd::as_fd),
    )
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
        std::thread::spawn(move || while serve(&keeper).is_ok() {});
        let memory = File::from(access.ask(MEMORY, std::process::id() as i32).unwrap());
        let (secret, mut copy) = (b"argv", [0; 4]);
        memory.read_exact_at(&mut copy, secret.as_ptr() as u64).unwrap();
        assert_eq!(&copy, secret);
        assert!(access.ask(MEMORY, i32::MAX).is_err());
    }
}
