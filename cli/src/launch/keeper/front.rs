//! The front: the process that the user started. It stands in for the agent towards its caller,
//! passing signals on, stopping when the agent stops, and ending as the agent ended.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use anyhow::Context;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::stat::fstat;

use super::agent::{self, IGNORED_SHIFT, TO_GROUP, Terminal, Ties};
use crate::approvers::editor::Editor;
use crate::approvers::terminal::{self, Exit, News, Relay};
use crate::base::exit::OWN_FAILURE;
use crate::base::procfs::Status;
use crate::base::sys::{descriptor, process};
use crate::base::text::announce;
use crate::session::Session;

/// Runs the agent in the session, and returns how it ended.
pub fn run(session: Session, agent: super::Agent, editor: Option<Editor>) -> anyhow::Result<Exit> {
    // An editor shows the prompts itself, and any terminal is the editor's.
    let relay = if editor.is_some() { Ok(None) } else { Relay::prepare() };
    let editor = editor.map(|editor| (editor, session.plan.settings.clone()));
    let mut relay = relay.unwrap_or_else(|error| {
        announce(format_args!(
            "cannot prompt in this terminal ({error}); use `hermes-shim watch` in another"
        ));
        None
    });
    let terminal = match &relay {
        Some(relay) => Some(Terminal {
            slave: relay.slave().try_clone_to_owned()?,
            replaces: relay.replaces(),
        }),
        None => None,
    };
    let (keeper, front) = UnixStream::pair()?;
    let (go, their_go) = UnixStream::pair()?;
    let dir = session.plan.settings.dir.clone();
    // If the keeper is killed, the agent becomes our child and we still learn how it ends.
    nix::sys::prctl::set_child_subreaper(true)?;
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let mut ours = Some((keeper, go));
    let keeper_pid = process::fork(|| {
        drop((ours.take(), relay.take()));
        agent::keep(session, agent, Ties { front, go: their_go, terminal, mask })
    })
    .context("cannot start the session")?;
    let (keeper, go) = ours.context("cannot start the session")?;
    let Ok(agent_pid) = read_number(&keeper) else { return Ok(Exit::Code(OWN_FAILURE)) };
    let mut link = Link { keeper, keeper_pid, agent_pid, go, last_ignored: None };
    let relaying = editor.map(|(editor, settings)| editor.relay(settings)).transpose()?;
    let exit = match relay {
        Some(relay) => {
            mask.thread_set_mask()?;
            relay.run(&dir, &mut link)?
        }
        None => link.stand_in()?,
    };
    if let Some(relaying) = relaying {
        mask.thread_set_mask()?;
        relaying.finish(matches!(exit, Exit::Signal(_)));
    }
    // A container's first process may never reap an orphan, so we wait if the keeper is leaving.
    if !dir.exists() {
        process::wait(keeper_pid, 0);
    }
    Ok(exit)
}

/// Ends this process as the agent ended, or returns the status to exit with.
pub fn imitate(exit: Exit) -> u8 {
    match exit {
        Exit::Code(status) => status,
        Exit::Signal(signal) => {
            // Lowering a limit cannot fail.
            let _ = setrlimit(Resource::RLIMIT_CORE, 0, 0);
            process::suffer(signal);
            128 + signal as u8
        }
    }
}

fn read_number(mut keeper: &UnixStream) -> io::Result<i32> {
    let mut bytes = [0; 4];
    keeper.read_exact(&mut bytes).map(|()| i32::from_le_bytes(bytes))
}

pub(in crate::launch) fn news_of(status: i32) -> News {
    match status {
        _ if libc::WIFSTOPPED(status) => News::Stopped(libc::WSTOPSIG(status)),
        _ if libc::WIFEXITED(status) => News::Exited(libc::WEXITSTATUS(status) as u8),
        _ => News::Killed(libc::WTERMSIG(status)),
    }
}

struct Link {
    keeper: UnixStream,
    keeper_pid: i32,
    agent_pid: i32,
    go: UnixStream,
    /// The signals that the agent ignored when it ended.
    last_ignored: Option<u32>,
}

impl Link {
    /// The front's loop when there is no terminal to relay.
    fn stand_in(&mut self) -> io::Result<Exit> {
        let signals =
            SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        terminal::Agent::start(self);
        let mut has_keeper = true;
        loop {
            let mut sources =
                [signals.as_fd(), self.keeper.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            // Whatever has woken it, both sources are looked at.
            let _ = poll(&mut sources[..1 + usize::from(has_keeper)], PollTimeout::NONE);
            let mut status = None;
            if sources[1].any() == Some(true) {
                // An error means that the keeper has gone.
                status = read_number(&self.keeper).ok();
                has_keeper = status.is_some();
                if !has_keeper {
                    process::wait(self.keeper_pid, 0);
                }
            }
            while let Some(signal) = signals.read_signal()? {
                match signal.ssi_signo as i32 {
                    number
                        if number == libc::SIGCHLD || signal.ssi_pid as i32 == self.keeper_pid => {}
                    number if has_keeper => terminal::Agent::signal(self, number),
                    number => process::signal(self.agent_pid, number),
                }
            }
            if !has_keeper {
                status = self.wait_for_orphan(libc::WNOHANG | libc::WUNTRACED)?;
            }
            match status.map(news_of) {
                Some(News::Stopped(signal)) => process::suffer(signal),
                Some(News::Exited(status)) => return Ok(Exit::Code(status)),
                Some(News::Killed(signal)) => return Ok(Exit::Signal(signal)),
                None => {}
            }
        }
    }

    /// The agent's wait status, now that the keeper is dead.
    fn wait_for_orphan(&self, options: i32) -> io::Result<Option<i32>> {
        match process::wait(self.agent_pid, options) {
            None if crate::base::procfs::Process::read(self.agent_pid).is_none() => {
                Err(io::Error::other(
                    "the session's keeper was killed, and the agent's exit status with it",
                ))
            }
            news => Ok(news.map(|(_, status)| status)),
        }
    }
}

impl terminal::Agent for Link {
    fn fd(&self) -> BorrowedFd<'_> {
        self.keeper.as_fd()
    }

    fn news(&mut self) -> io::Result<News> {
        let status = read_number(&self.keeper);
        self.last_ignored = (status.as_ref().ok())
            .filter(|status| !libc::WIFSTOPPED(**status))
            .map(|status| *status as u32 >> IGNORED_SHIFT);
        status.map(news_of).or_else(|error| {
            // The keeper led the terminal's session, so its death has hung the agent up.
            process::wait(self.keeper_pid, 0);
            self.wait_for_orphan(libc::WNOHANG)?
                .map(news_of)
                .ok_or(error)
                .or(Ok(News::Killed(libc::SIGHUP)))
        })
    }

    fn start(&mut self) {
        release_streams();
        // The death of the agent or the keeper is noticed by waiting, here and below.
        let _ = self.go.write_all(&[0]);
    }

    fn signal(&mut self, signal: i32) {
        let _ = self.keeper.write_all(&[signal as u8]);
    }

    fn signal_group(&mut self, signal: i32) {
        let _ = self.keeper.write_all(&[signal as u8 | TO_GROUP]);
    }

    fn heeds(&self, signal: i32) -> bool {
        if let Some(ignored) = self.last_ignored {
            return ignored >> (signal - 1) & 1 == 1;
        }
        Status::read(self.agent_pid).filter(|status| !status.is_ending()).is_some_and(|status| {
            ["SigCgt", "SigIgn", "SigBlk"].iter().any(|mask| status.has_bit(mask, signal - 1))
        })
    }

    fn parent(&self) -> i32 {
        self.keeper_pid
    }
}

/// A pipe, a socket or a lock that the agent closes must be closed for the other side too. Only a
/// stderr that nobody can be waiting on stays, for our own last words.
pub(in crate::launch) fn release_streams() {
    descriptor::release_inherited(|fd| {
        let kind = fstat(fd).map(|stat| stat.st_mode & libc::S_IFMT);
        fd.as_raw_fd() == libc::STDERR_FILENO && !matches!(kind, Ok(libc::S_IFIFO | libc::S_IFSOCK))
    });
}
