//! A terminal for a program whose caller has another one than the session's, as under tmux.
//!
//! Only a caller's descendants can share its terminal. So the program gets a pty of its own, and the
//! stand-in relays between the two.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::openpty;
use nix::sys::signal::Signal;
use nix::sys::termios::{LocalFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcgetsid, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp};

use crate::base::sys::tty;

/// A daemon that keeps writing must not keep the stand-in from ending. A pty holds less than this.
const MOST_READS: usize = 64;

pub struct Relay {
    /// The caller's terminal.
    outer: File,
    master: File,
    slave: OwnedFd,
    /// The caller's input and output are both the terminal, so nothing else in a pipeline reads it.
    is_interactive: bool,
    /// The pty's modes as the program got them.
    first_modes: LocalFlags,
    /// What the program last wrote to the pty does not end its line.
    is_prompting: bool,
    /// The outer terminal's own modes, while we read it.
    saved: Option<Termios>,
}

impl Relay {
    /// `None` if the caller has no terminal.
    pub fn open() -> io::Result<Option<Self>> {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        let Ok(outer) = options.open("/dev/tty") else { return Ok(None) };
        let modes = tcgetattr(&outer)?;
        let pty = openpty(&tty::size(&outer)?, &modes)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Some(Self {
            is_interactive: is_own_terminal(io::stdin().as_fd())
                && is_own_terminal(io::stdout().as_fd()),
            outer,
            master: pty.master.into(),
            slave: pty.slave,
            first_modes: modes.local_flags,
            is_prompting: false,
            saved: None,
        }))
    }

    pub fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    /// What the program gets for one of the caller's descriptors.
    pub fn in_place_of<'a>(&'a self, fd: BorrowedFd<'a>) -> BorrowedFd<'a> {
        if self.is_interactive && is_own_terminal(fd) { self.slave() } else { fd }
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 3] {
        [self.outer.as_fd(), self.master.as_fd(), self.slave()]
    }

    /// What to wait for before the next [`Self::relay`].
    pub fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let typed = self.saved.as_ref().map(|_| self.outer.as_fd());
        typed.into_iter().chain([self.master.as_fd()]).collect()
    }

    /// Passes on what is there, in both directions. A terminal that fails has been hung up, and the
    /// program hears of that by SIGHUP.
    pub fn relay(&mut self) {
        // The modes come first, or an answer to a password prompt could be echoed.
        if self.follow_modes().is_err() {
            self.saved = None;
        }
        self.pass_output();
        let mut typed = [0; 1024];
        if self.saved.is_some()
            && has_room(&self.master, PollTimeout::ZERO)
            && let Ok(count) = self.outer.read(&mut typed)
        {
            // A program that has ended takes no more keys.
            let _ = self.master.write_all(&typed[..count]);
        }
    }

    /// Before the stand-in stops or ends.
    pub fn give_back(&mut self) {
        self.pass_output();
        self.restore_modes();
    }

    /// Gives the pty a signal that the outer terminal has sent. Returns whether it could.
    pub fn repeat(&self, number: i32) -> bool {
        match Signal::try_from(number) {
            Ok(Signal::SIGWINCH) => {
                tty::size(&self.outer).and_then(|size| tty::set_size(&self.master, &size)).is_ok()
            }
            Ok(signal) => tty::signal_foreground(&self.master, signal).is_ok(),
            Err(_) => false,
        }
    }

    /// In a pipeline we read the terminal only while the program shows a prompt there, or has changed its
    /// modes, as it does to ask for a password. Keys still send their signals to the caller's whole job.
    fn follow_modes(&mut self) -> nix::Result<()> {
        let inner = tcgetattr(&self.master)?.local_flags;
        let is_wanted = self.is_interactive || self.is_prompting || inner != self.first_modes;
        if !is_wanted || tcgetpgrp(&self.outer)? != getpgrp() {
            self.restore_modes();
            return Ok(());
        }
        let current = tcgetattr(&self.outer)?;
        let mut raw = self.saved.get_or_insert_with(|| current.clone()).clone();
        let output_flags = raw.output_flags;
        cfmakeraw(&mut raw);
        raw.local_flags |= inner & LocalFlags::ISIG;
        if !self.is_interactive {
            raw.output_flags = output_flags;
        }
        if raw.local_flags == current.local_flags {
            return Ok(());
        }
        tcsetattr(&self.outer, SetArg::TCSANOW, &raw)
    }

    fn restore_modes(&mut self) {
        // In the background, the terminal's modes are another job's.
        if let Some(saved) = self.saved.take()
            && tcgetpgrp(&self.outer) == Ok(getpgrp())
        {
            // A terminal that has hung up has no modes.
            let _ = tcsetattr(&self.outer, SetArg::TCSANOW, &saved);
        }
    }

    fn pass_output(&mut self) {
        let mut output = [0; 4096];
        for _ in 0..MOST_READS {
            let Ok(count @ 1..) = self.master.read(&mut output) else { return };
            let mut rest = &output[..count];
            self.is_prompting = !rest.ends_with(b"\n");
            while !rest.is_empty() && has_room(&self.outer, PollTimeout::NONE) {
                match self.outer.write(rest) {
                    Ok(written) => rest = &rest[written..],
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(_) => break,
                }
            }
        }
    }
}

fn is_own_terminal(fd: BorrowedFd<'_>) -> bool {
    tcgetsid(fd).is_ok_and(|session| Ok(session) == nix::unistd::getsid(None))
}

fn has_room(terminal: &File, patience: PollTimeout) -> bool {
    poll(&mut [PollFd::new(terminal.as_fd(), PollFlags::POLLOUT)], patience) == Ok(1)
}
