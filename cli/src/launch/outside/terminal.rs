//! A terminal for a program whose caller has another one than the session's, as under tmux.
//!
//! Only a caller's descendants can share its terminal. So the program gets a pty of its own, and the
//! stand-in relays between the two. It leaves the caller's terminal alone until the program wants keys,
//! and the program is in the foreground of its pty just when the caller's job is in that of its own.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::openpty;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::stat::fstat;
use nix::sys::termios::{LocalFlags, SpecialCharacterIndices, Termios, tcgetattr, tcgetsid};

use super::Place;
use super::outer::{Outer, cook, is_ready};
use crate::approvers::terminal::device;
use crate::base::sys::{descriptor, process, start, tty};

/// A daemon that keeps writing must not keep the stand-in from ending. A pty holds less than this.
const MOST_READS: usize = 64;

pub struct Relay {
    outer: Outer,
    master: File,
    slave: OwnedFd,
    /// The slave once more, not blocking, to see whether the program is reading it.
    probe: File,
    claim: Claim,
    place: Place,
    /// The pty's modes as the program got them.
    first_modes: LocalFlags,
    /// What the program last wrote to the pty does not end its line.
    is_prompting: bool,
    is_passing_keys: bool,
}

/// Whose the keys are that are typed on the caller's terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    /// The program's only while it asks for them. It keeps the caller's descriptors, and has the pty
    /// only as `/dev/tty`, since the rest of a pipeline may be reading.
    Shared,
    /// The program's once it asks. Lines were waiting before it started, most likely for the shell.
    TypedAhead,
    /// The program's once it asks, or once a line stays unread: we cannot see it wait in `poll`.
    Open,
    Taken,
}

impl Relay {
    /// `None` if the caller has no terminal.
    pub fn open() -> io::Result<Option<Self>> {
        let Some(outer) = Outer::open() else { return Ok(None) };
        let place = place_in(&outer);
        // Only the pty can keep a job in the background from reading.
        let is_shared = !is_own_terminal(io::stdin().as_fd())
            || place == Place::Foreground && is_pipe_or_socket(io::stdout().as_fd());
        let claim = match is_shared {
            true => Claim::Shared,
            false if outer.has_keys() => Claim::TypedAhead,
            false => Claim::Open,
        };
        let mut modes = tcgetattr(&outer)?;
        if is_shared || place == Place::Background {
            cook(&mut modes);
        }
        let pty = openpty(&tty::size(&outer)?, &modes)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let probe = device::open(format!("/proc/self/fd/{}", pty.slave.as_raw_fd()))?;
        Ok(Some(Self {
            outer,
            master: pty.master.into(),
            slave: pty.slave,
            probe,
            claim,
            place,
            first_modes: modes.local_flags,
            is_prompting: false,
            is_passing_keys: false,
        }))
    }

    pub fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    pub fn place(&self) -> Place {
        self.place
    }

    /// What the program gets for one of the caller's descriptors.
    pub fn in_place_of<'a>(&'a self, fd: BorrowedFd<'a>) -> BorrowedFd<'a> {
        if self.claim != Claim::Shared && is_own_terminal(fd) { self.slave() } else { fd }
    }

    pub fn descriptors(&self) -> [BorrowedFd<'_>; 4] {
        [self.outer.as_fd(), self.master.as_fd(), self.slave(), self.probe.as_fd()]
    }

    /// What to wait for before the next [`Self::relay`].
    pub fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let typed = (self.is_passing_keys && self.has_room()).then(|| self.outer.as_fd());
        typed.into_iter().chain([self.master.as_fd()]).collect()
    }

    /// Returns the new place of the caller's job, if it has moved.
    pub fn follow_job(&mut self) -> Option<Place> {
        let place = place_in(&self.outer);
        if place == self.place {
            return None;
        }
        self.place = place;
        // A job in the background is not told of a new size.
        self.repeat(libc::SIGWINCH);
        Some(place)
    }

    /// Passes on what is there, in both directions. A terminal that fails has been hung up, and the
    /// program hears of that by SIGHUP.
    pub fn relay(&mut self) {
        let output = read_output(&mut self.master);
        if let Some(last) = output.last() {
            self.is_prompting = *last != b'\n';
        }
        // The modes come before the prompt, or an answer to it could be echoed.
        self.is_passing_keys = self.pass_keys_if_wanted().unwrap_or(false);
        if !self.is_passing_keys {
            self.outer.release();
        }
        self.outer.show(&output);
    }

    /// Before the stand-in stops or ends.
    pub fn give_back(&mut self) {
        self.outer.show(&read_output(&mut self.master));
        self.outer.release();
    }

    /// For when the program has ended. If it has left something running that has the pty, a child of
    /// ours stays to show its output.
    pub fn finish(mut self) {
        self.give_back();
        let Self { outer, master, slave, probe, .. } = self;
        drop((slave, probe));
        if !is_ready(&master, PollFlags::empty(), PollTimeout::ZERO) {
            // Without that child, it finds its terminal hung up.
            let _ = process::fork(|| show_until_closed(master, outer));
        }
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

    /// Returns whether they are. Keys still send their signals to the caller's whole job.
    fn pass_keys_if_wanted(&mut self) -> nix::Result<bool> {
        let inner = tcgetattr(&self.master)?;
        if !self.outer.is_foreground() || !self.wants_keys(&inner) {
            return Ok(false);
        }
        // In this order, as an end of file that is waiting would become a null byte.
        self.pass_keys(&inner);
        self.outer.make_raw(&inner, self.claim == Claim::Taken)?;
        Ok(true)
    }

    fn wants_keys(&mut self, inner: &Termios) -> bool {
        // A program changes the modes to ask for a password, or to read key by key.
        let asks = self.is_prompting
            || inner.local_flags != self.first_modes
            || device::has_reader(self.probe.as_fd());
        let wants_keys = match self.claim {
            Claim::Shared => return asks,
            Claim::TypedAhead => asks,
            Claim::Open => asks || self.outer.has_keys(),
            Claim::Taken => true,
        };
        if wants_keys {
            self.claim = Claim::Taken;
        }
        wants_keys
    }

    fn pass_keys(&mut self, inner: &Termios) {
        let end_of_file = [inner.control_chars[SpecialCharacterIndices::VEOF as usize]];
        let mut keys = [0; 1024];
        for _ in 0..MOST_READS {
            let read = if self.has_room() { self.outer.read_keys(&mut keys) } else { None };
            let Some(count) = read else { return };
            // A program that has ended takes no more keys.
            let _ = self.master.write_all(if count == 0 { &end_of_file } else { &keys[..count] });
        }
    }

    fn has_room(&self) -> bool {
        is_ready(&self.master, PollFlags::POLLOUT, PollTimeout::ZERO)
    }
}

fn read_output(master: &mut File) -> Vec<u8> {
    let mut output = Vec::new();
    let mut piece = [0; 4096];
    for _ in 0..MOST_READS {
        let Ok(count @ 1..) = master.read(&mut piece) else { break };
        output.extend_from_slice(&piece[..count]);
    }
    output
}

/// Runs in a process of its own, until either terminal is closed.
fn show_until_closed(mut master: File, mut outer: Outer) -> u8 {
    start::set_title(c"shim-output", "hermes-shim: output of what a privileged program has left");
    descriptor::close_all_but(&[master.as_fd(), outer.as_fd()]);
    // Neither can fail in a new child. The keys' signals are not meant for it, and `kill` is.
    let _ = nix::unistd::setsid();
    let _ = SigSet::empty().thread_set_mask();
    loop {
        let mut sources = [
            PollFd::new(master.as_fd(), PollFlags::POLLIN),
            PollFd::new(outer.as_fd(), PollFlags::empty()),
        ];
        let has_failed = poll(&mut sources, PollTimeout::NONE).is_err();
        let is_closed =
            |source: &PollFd<'_>| source.revents().is_none_or(|it| it.contains(PollFlags::POLLHUP));
        let is_over = has_failed || sources.iter().any(is_closed);
        outer.show(&read_output(&mut master));
        if is_over {
            return 0;
        }
    }
}

fn place_in(outer: &Outer) -> Place {
    if outer.is_foreground() { Place::Foreground } else { Place::Background }
}

fn is_own_terminal(fd: BorrowedFd<'_>) -> bool {
    tcgetsid(fd).is_ok_and(|session| Ok(session) == nix::unistd::getsid(None))
}

fn is_pipe_or_socket(fd: BorrowedFd<'_>) -> bool {
    fstat(fd).is_ok_and(|it| matches!(it.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK))
}
