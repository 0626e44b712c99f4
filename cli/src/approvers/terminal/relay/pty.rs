//! The agent's terminal.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::OFlag;
use nix::pty::{PtyMaster, Winsize, grantpt, posix_openpt, ptsname_r, unlockpt};
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios};

use crate::approvers::terminal::device;
use crate::base::sys::tty;

pub struct Pty {
    master: PtyMaster,
    /// The slave, non-blocking, for looking at the agent's input queue.
    queue: File,
}

impl Pty {
    /// Also returns the slave for the agent.
    pub fn open(modes: &Termios, size: &Winsize) -> io::Result<(Self, OwnedFd)> {
        let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK;
        let master = posix_openpt(flags)?;
        grantpt(&master)?;
        unlockpt(&master)?;
        let path = ptsname_r(&master)?;
        let slave =
            OpenOptions::new().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&path)?;
        termios::tcsetattr(&slave, SetArg::TCSANOW, modes)?;
        tty::set_size(&master, size)?;
        // With EXTPROC, a packet then tells of each change that the agent makes to the modes.
        tty::enable_packets(&master)?;
        Ok((Self { master, queue: device::open(path)? }, slave.into()))
    }

    pub fn modes(&self) -> io::Result<Termios> {
        Ok(termios::tcgetattr(&self.master)?)
    }

    pub fn set_modes(&self, modes: &Termios) {
        // A pty that has been closed has no modes.
        let _ = termios::tcsetattr(&self.master, SetArg::TCSANOW, modes);
    }

    /// Appends some of the agent's output. Returns false if there was nothing to read.
    pub fn read_output(&self, output: &mut Vec<u8>) -> bool {
        let mut packet = [0; 8192];
        match (&self.master).read(&mut packet) {
            Ok(length @ 1..) => output.extend_from_slice(&packet[1..length]),
            _ => return false,
        }
        true
    }

    /// Writes as much of `input` as fits, and removes that from it.
    pub fn write_input(&self, input: &mut Vec<u8>) {
        if let Ok(count) = (&self.master).write(input) {
            input.drain(..count);
        }
    }

    /// Queues input that the person's terminal has echoed already. The agent must not run yet.
    pub fn write_echoed_input(&self, input: &mut Vec<u8>) {
        let Ok(modes) = self.modes() else { return };
        let mut silent = modes.clone();
        silent.local_flags.remove(LocalFlags::ECHO);
        self.set_modes(&silent);
        self.write_input(input);
        // The kernel takes input in on another thread, and a poll waits for that.
        self.has_unread_input();
        self.set_modes(&modes);
    }

    pub fn has_unread_input(&self) -> bool {
        device::is_readable(self.queue.as_fd())
    }

    /// Whether the agent is blocked reading.
    pub fn has_reader(&self) -> bool {
        device::has_reader(self.queue.as_fd())
    }

    /// Empties the input queue, an unfinished line included.
    pub fn take_unread_input(&self) -> Vec<u8> {
        let Ok(mut modes) = self.modes() else { return Vec::new() };
        modes.local_flags.remove(LocalFlags::ICANON);
        modes.control_chars[SpecialCharacterIndices::VMIN as usize] = 1;
        self.set_modes(&modes);
        let mut input = vec![0; 4096];
        let length = (&self.queue).read(&mut input).unwrap_or(0);
        input.truncate(length);
        input
    }
}

impl AsFd for Pty {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.master.as_fd()
    }
}
