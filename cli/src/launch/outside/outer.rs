//! The caller's terminal, which a stand-in shares with the rest of its job and with other jobs.

use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{
    InputFlags, LocalFlags, OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr,
};
use nix::unistd::{getpgrp, getsid, tcgetpgrp};

use crate::approvers::terminal::device;
use crate::base::procfs;

const ADDS_RETURNS: OutputFlags = OutputFlags::OPOST.union(OutputFlags::ONLCR);

pub struct Outer {
    file: File,
    /// Its own modes, if it was we who made it raw.
    saved: Option<Termios>,
    /// Locked while we are in the middle of a line.
    turn: Option<File>,
}

impl Outer {
    /// `None` if the caller has no terminal.
    pub fn open() -> Option<Self> {
        Some(Self { file: device::open("/dev/tty").ok()?, saved: None, turn: None })
    }

    pub fn is_foreground(&self) -> bool {
        tcgetpgrp(&self.file) == Ok(getpgrp())
    }

    /// Unless it is raw, that takes a whole line or an end of file.
    pub fn has_keys(&self) -> bool {
        device::is_readable(self.as_fd())
    }

    /// `Some(0)` is an end of file.
    pub fn read_keys(&mut self, keys: &mut [u8]) -> Option<usize> {
        if !self.has_keys() || !self.take_turn() {
            return None;
        }
        let count = self.file.read(keys).ok()?;
        if matches!(keys[..count].last(), None | Some(b'\r' | b'\n')) {
            self.turn = None;
        }
        Some(count)
    }

    /// Two stand-ins in a pipeline must not each get a part of a password. They have the terminal's
    /// session in common, so they lock its leader's folder in `/proc`. If that fails, both read.
    fn take_turn(&mut self) -> bool {
        if self.turn.is_none()
            && let Ok(leader) = getsid(None)
            && let Ok(folder) = File::open(procfs::path(leader.as_raw(), ""))
        {
            if matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
                return false;
            }
            self.turn = Some(folder);
        }
        true
    }

    /// Leaves echoing and editing to a pty with the modes `inner`. If another process has made the
    /// terminal raw, its modes are not ours to save or to put back.
    pub fn make_raw(&mut self, inner: &Termios, may_change_output: bool) -> nix::Result<()> {
        let current = tcgetattr(&self.file)?;
        if !is_raw(&current) {
            self.saved = Some(current.clone());
        }
        let Some(saved) = &self.saved else { return Ok(()) };
        let mut raw = saved.clone();
        cfmakeraw(&mut raw);
        raw.local_flags |= inner.local_flags & LocalFlags::ISIG;
        if !may_change_output || inner.output_flags.contains(ADDS_RETURNS) {
            raw.output_flags = saved.output_flags;
        }
        if (raw.local_flags, raw.output_flags) == (current.local_flags, current.output_flags) {
            return Ok(());
        }
        tcsetattr(&self.file, SetArg::TCSANOW, &raw)
    }

    /// For when we read no more keys.
    pub fn release(&mut self) {
        self.turn = None;
        // In the background, the terminal's modes are another job's.
        if let Some(saved) = self.saved.take()
            && self.is_foreground()
            && tcgetattr(&self.file).is_ok_and(|current| is_raw(&current))
        {
            // A terminal that has hung up has no modes.
            let _ = tcsetattr(&self.file, SetArg::TCSANOW, &saved);
        }
    }

    /// For output that has been through a pty. It is dropped if the terminal has hung up.
    pub fn show(&mut self, output: &[u8]) {
        let adds_returns =
            tcgetattr(&self.file).is_ok_and(|modes| modes.output_flags.contains(ADDS_RETURNS));
        let text = if adds_returns { without_returns(output) } else { output.to_vec() };
        let mut rest = text.as_slice();
        while !rest.is_empty() && is_ready(&self.file, PollFlags::POLLOUT, PollTimeout::NONE) {
            match self.file.write(rest) {
                Ok(written) => rest = &rest[written..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(_) => break,
            }
        }
    }
}

impl AsFd for Outer {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

/// Gives raw modes, such as a line editor's, what a program expects to start with.
pub fn cook(modes: &mut Termios) {
    if is_raw(modes) {
        modes.local_flags |=
            LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ISIG | LocalFlags::IEXTEN;
        modes.input_flags |= InputFlags::ICRNL;
        modes.output_flags |= ADDS_RETURNS;
    }
}

/// A terminal that has hung up is ready for anything.
pub fn is_ready(terminal: &File, wanted: PollFlags, patience: PollTimeout) -> bool {
    poll(&mut [PollFd::new(terminal.as_fd(), wanted)], patience) == Ok(1)
}

fn is_raw(modes: &Termios) -> bool {
    !modes.local_flags.intersects(LocalFlags::ICANON | LocalFlags::ECHO)
}

fn without_returns(output: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(output.len());
    for (at, &byte) in output.iter().enumerate() {
        if !output[at..].starts_with(b"\r\n") {
            text.push(byte);
        }
    }
    text
}
