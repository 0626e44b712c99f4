//! Starting the agent as the keeper's child, and passing signals and job control between it and
//! the front, the process that the user started.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use anyhow::Context;
use hermes_shim_preload::ticket::Ticket;
use nix::sys::signal::SigSet;
use nix::unistd::{self, Pid};

use super::watch::Keeper;
use crate::backstop::{self, Wish};
use crate::base::exit::OWN_FAILURE;
use crate::base::procfs::{Process, Status};
use crate::base::sys::seccomp::{self, Listener};
use crate::base::sys::{descriptor, process};
use crate::base::text::announce;
use crate::launch::holder;
use crate::launch::witness::Witness;
use crate::protocol::question::Program;
use crate::session::environment::Environment;
use crate::session::{Session, Settings, membership};
use crate::supervisor::pool::MOST_THREADS;

/// An order of the front's is a signal to send: with this bit, to the agent's whole process group.
pub(super) const TO_GROUP: u8 = 0x80;
/// Above the wait status of an agent that has ended stand the signals that it ignored.
pub(super) const IGNORED_SHIFT: u32 = 16;

/// What to run.
pub struct Agent {
    pub program: Program,
    pub env: Environment,
    pub backstop: Wish,
    /// The program is only the sandbox's launcher.
    pub is_sandboxed: bool,
}

/// A pty's slave, and which of the standard streams it replaces.
pub(super) struct Terminal {
    pub slave: OwnedFd,
    pub replaces: [bool; 3],
}

/// The keeper's ties to the front.
pub(super) struct Ties {
    pub front: UnixStream,
    /// Gives a byte when the agent may start.
    pub go: UnixStream,
    pub terminal: Option<Terminal>,
    /// The signal mask that the front inherited.
    pub mask: SigSet,
}

/// The keeper's `main` under `exec`.
pub(super) fn keep(mut session: Session, agent: Agent, ties: Ties) -> u8 {
    match start(&mut session, agent, ties) {
        Ok((listener, ward)) => Keeper::new(session, listener, Some(ward)).run(),
        Err(error) => {
            // A folder that stays is cleared away by a later session.
            let _ = std::fs::remove_dir_all(&session.plan.settings.dir);
            announce(format_args!("{error:#}"));
            OWN_FAILURE
        }
    }
}

fn start(
    session: &mut Session,
    agent: Agent,
    ties: Ties,
) -> anyhow::Result<(Option<Listener>, Ward)> {
    let Ties { mut front, go, terminal, mask } = ties;
    let front_pid = unistd::getppid().as_raw();
    nix::sys::prctl::set_child_subreaper(true)?;
    if let Some(terminal) = &terminal {
        unistd::setsid()?;
        descriptor::take_terminal(terminal.slave.as_fd())
            .context("cannot take the agent's terminal")?;
    }
    let (handover, their_handover) = UnixStream::pair()?;
    let is_sandboxed = agent.is_sandboxed;
    let pid = process::fork(|| {
        let settings = &mut session.plan.settings;
        become_agent(settings, agent, terminal.as_ref(), their_handover, go, mask).unwrap_or_else(
            |error| {
                announce(format_args!("{error:#}"));
                OWN_FAILURE
            },
        )
    })
    .context("cannot start the agent")?;
    front.write_all(&pid.to_le_bytes())?;
    super::become_keeper();

    // If this fails the agent is exiting, and has said why.
    let (lost_privileges, listener) = descriptor::receive(&handover).unwrap_or((0, None));
    let settings = &mut session.plan.settings;
    settings.agent = Process::read(pid).context("cannot read /proc; is it mounted?")?.id;
    (settings.backstop, settings.lost_privileges) = (listener.is_some(), lost_privileges == 1);
    super::begin(session);
    let listener = listener.map(|fd| Listener::new(fd, MOST_THREADS)).transpose()?;
    let terminal = terminal.map(|terminal| terminal.slave);
    let ward = Ward {
        pid,
        front: Some(front),
        front_pid,
        terminal,
        is_sandboxed,
        witness: Witness::default(),
        ignored: 0,
    };
    Ok((listener, ward))
}

/// Runs in the agent's process, and returns only if the agent does not start.
fn become_agent(
    settings: &mut Settings,
    Agent { program, env, backstop, is_sandboxed }: Agent,
    terminal: Option<&Terminal>,
    handover: UnixStream,
    mut go: UnixStream,
    mask: SigSet,
) -> anyhow::Result<u8> {
    settings.agent = Process::current().context("cannot read /proc; is it mounted?")?.id;
    crate::audit::diagnostics::stop();
    membership::mark(0, &settings.run_id);
    let installed = backstop::install(&backstop, is_sandboxed, |setup| {
        seccomp::install(&setup.filter, setup.sets_no_new_privs)
    })?;
    settings.backstop = installed.is_some();
    settings.lost_privileges =
        installed.as_ref().is_some_and(|installed| installed.lost_privileges);
    let listener = installed.map(|installed| installed.listener);
    descriptor::send(
        &handover,
        settings.lost_privileges.into(),
        listener.as_ref().map(AsFd::as_fd),
    )?;
    drop(listener);
    if let Some(terminal) = terminal {
        enter(terminal).context("cannot give the agent its terminal")?;
    }
    if go.read_exact(&mut [0]).is_err() {
        return Ok(OWN_FAILURE);
    }
    mask.thread_set_mask()?;

    let text = settings.ticket();
    let ticket =
        Ticket::parse(&text).context("the session's paths are too long; shorten XDG_CACHE_HOME")?;
    Ok(holder::run_guarded(&ticket, &program, env))
}

/// Becomes the terminal's foreground job. As the session's leader, the agent could not be stopped.
fn enter(terminal: &Terminal) -> nix::Result<()> {
    unistd::setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
    unistd::tcsetpgrp(&terminal.slave, unistd::getpgrp())?;
    let replace: [fn(&OwnedFd) -> nix::Result<()>; 3] =
        [|fd| unistd::dup2_stdin(fd), |fd| unistd::dup2_stdout(fd), |fd| unistd::dup2_stderr(fd)];
    for (replace, is_replaced) in replace.iter().zip(terminal.replaces) {
        if is_replaced {
            replace(&terminal.slave)?;
        }
    }
    Ok(())
}

/// The running agent, as the keeper sees it.
pub struct Ward {
    pub pid: i32,
    front: Option<UnixStream>,
    front_pid: i32,
    terminal: Option<OwnedFd>,
    is_sandboxed: bool,
    witness: Witness,
    ignored: u32,
}

impl Ward {
    pub fn front(&self) -> Option<BorrowedFd<'_>> {
        self.front.as_ref().map(AsFd::as_fd)
    }

    pub fn descriptors(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.front().into_iter().chain(self.terminal.as_ref().map(AsFd::as_fd))
    }

    /// Without a terminal, the front, the keeper and the agent share a process group.
    pub fn witness(&mut self, signal: i32) {
        self.witness.note(signal);
    }

    /// Carries out the front's next order.
    pub fn obey(&mut self) {
        let mut order = [0];
        if self.front.as_ref().is_none_or(|mut front| front.read_exact(&mut order).is_err()) {
            // Only SIGKILL ends the front without a word, and it was meant for the agent.
            self.front = None;
            return process::signal(self.pid, libc::SIGKILL);
        }
        let group =
            unistd::getpgid(Some(Pid::from_raw(self.pid))).unwrap_or(Pid::from_raw(self.pid));
        let signal = i32::from(order[0]);
        match self.witness.take(signal) {
            _ if order[0] & TO_GROUP != 0 => {
                process::signal(-group.as_raw(), (order[0] & !TO_GROUP).into())
            }
            true if group == unistd::getpgrp() => {}
            _ => {
                let inner =
                    self.is_sandboxed.then(|| crate::isolation::sandbox::agent_pid(self.pid));
                process::signal(inner.flatten().unwrap_or(self.pid), signal);
            }
        }
    }

    /// Call it before waiting for the agent, after which `/proc` no longer tells.
    pub fn note_ignored_signals(&mut self) {
        if let Some(status) = self.terminal.as_ref().and_then(|_| Status::read(self.pid)) {
            self.ignored = status.mask("SigIgn") as u32;
        }
    }

    /// Tells the front that the agent has stopped or continued.
    pub fn report_pause(&mut self, status: i32) {
        if libc::WIFSTOPPED(status) {
            // A front that has gone needs no news.
            let _ = self.tell(status);
        } else {
            self.wake_front();
        }
    }

    pub fn report_end(mut self, status: i32) {
        match &self.terminal {
            // When we exit, the terminal's foreground group gets SIGHUP. That must not be a daemon's.
            Some(terminal) => drop(unistd::tcsetpgrp(terminal, unistd::getpgrp())),
            // Out of reach of what is sent to the finished job.
            None => drop(unistd::setsid()),
        }
        // A front that has gone needs no news.
        let _ = self.tell(status | (self.ignored << IGNORED_SHIFT) as i32);
        self.wake_front();
    }

    fn tell(&mut self, status: i32) -> io::Result<()> {
        self.front.as_mut().map_or(Ok(()), |front| front.write_all(&status.to_le_bytes()))
    }

    /// The front stops itself when the agent stops.
    fn wake_front(&self) {
        if unistd::getppid().as_raw() == self.front_pid {
            process::signal(self.front_pid, libc::SIGCONT);
        }
    }
}

/// A wait status as a shell would show it.
pub fn shell_status(status: i32) -> i32 {
    if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { 128 + libc::WTERMSIG(status) }
}
