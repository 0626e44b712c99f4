//! Stands between an agent and the person's terminal, so that a prompt can appear there.
//!
//! Agents keep their terminal raw and start commands without one, so a command cannot ask by
//! itself. The agent therefore runs on a pty, and this process copies bytes both ways. To the shell
//! it stands for the agent: it passes signals on, and stops and ends when the agent does.

pub mod bell;
mod event_loop;
mod job;
mod line;
mod modes;
mod overlay;
mod picture;
mod pty;
mod rivals;
mod screen;

use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use nix::sys::stat::fstat;
use nix::unistd::tcgetpgrp;

use super::device::Terminal;
use event_loop::EventLoop;
use line::Line;

/// The program on the pty, which another process starts and waits for.
pub trait Agent {
    /// Polls readable when there is news.
    fn fd(&self) -> BorrowedFd<'_>;
    fn news(&mut self) -> io::Result<News>;
    /// Called once somebody is there to answer requests.
    fn start(&mut self);
    /// Passes on a signal that was sent to this process.
    fn signal(&mut self, signal: i32);
    fn signal_group(&mut self, signal: i32);
    /// Whether it catches, ignores or blocks the signal, or ignored it when it ended.
    fn heeds(&self, signal: i32) -> bool;
    /// The process that waits for it, and sends us SIGCONT when it has continued.
    fn parent(&self) -> i32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    Stopped(i32),
    Exited(u8),
    Killed(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(u8),
    Signal(i32),
}

pub struct Relay {
    line: Line,
    slave: OwnedFd,
}

impl Relay {
    /// Opens a pty like the terminal, if a standard stream is one. It starts no thread and changes
    /// nothing, so the caller may fork, and the child may drop the result.
    pub fn prepare() -> io::Result<Option<Self>> {
        let stdin = io::stdin();
        let stdout = io::stdout();
        let stderr = io::stderr();
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        let controlling = streams.into_iter().find(|stream| tcgetpgrp(stream).is_ok());
        let Some(first) = controlling.or(streams.into_iter().find(IsTerminal::is_terminal)) else {
            return Ok(None);
        };
        let device = |stream: BorrowedFd<'_>| fstat(stream).map(|stat| stat.st_rdev).ok();
        // A stream opened as /dev/tty has that device's number, not the terminal's.
        let leads_there = |stream: BorrowedFd<'_>| {
            stream.is_terminal() && (tcgetpgrp(stream).is_ok() || device(stream) == device(first))
        };
        let (line, slave) = Line::open(Terminal::behind(first)?, streams.map(leads_there))?;
        Ok(Some(Self { line, slave }))
    }

    /// The agent's terminal.
    pub fn slave(&self) -> BorrowedFd<'_> {
        self.slave.as_fd()
    }

    /// Which of the agent's standard input, output and error are to be [`Self::slave`].
    pub fn replaces(&self) -> [bool; 3] {
        self.line.streams
    }

    /// Starts the agent and relays until it ends, prompting for the requests of the session in
    /// `session_dir`. The process must have no other thread.
    pub fn run(self, session_dir: &Path, agent: &mut dyn Agent) -> io::Result<Exit> {
        EventLoop::new(self.line, session_dir)?.run(agent)
    }
}
