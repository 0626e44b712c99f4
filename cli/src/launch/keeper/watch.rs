//! The keeper's loop.

use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;
use nix::sys::signalfd::{SfdFlags, SignalFd};

use super::agent::Ward;
use crate::audit::Event;
use crate::backstop::{self, Access, access};
use crate::base::sys::seccomp::Listener;
use crate::base::sys::{descriptor, process};
use crate::launch::outside;
use crate::session::Session;
use crate::supervisor::{self, Inheritance};
use crate::undo::Store;

/// A supervisor that dies as it starts must not make the keeper spin.
const RESTART_PAUSE: Duration = Duration::from_millis(20);
/// The first supervisor starts after this long, or when it is called. A short command needs none.
const HEAD_START_MS: u16 = 20;
/// The supervisor still has its last steps to close.
const LAST_WORDS_MS: u16 = 30_000;

pub struct Keeper {
    /// Taken only in a forked supervisor.
    session: Option<Session>,
    backstop: Option<Listener>,
    /// The agent, while it runs as our child.
    ward: Option<Ward>,
    supervisor: Option<Running>,
    /// Readable when an agent that is not our child has ended.
    agent_end: Option<OwnedFd>,
    is_parent: bool,
}

struct Running {
    pid: i32,
    started: Instant,
    lifeline: UnixStream,
    requests: UnixStream,
}

impl Keeper {
    pub fn new(session: Session, backstop: Option<Listener>, ward: Option<Ward>) -> Self {
        super::detach();
        let mut keep = vec![
            session.sensors.as_fd(),
            session.approvers.as_fd(),
            session.runtime_files_lock.as_fd(),
        ];
        keep.extend(
            backstop.iter().map(AsFd::as_fd).chain(ward.iter().flat_map(Ward::descriptors)),
        );
        keep.extend(
            session.board.iter().map(AsFd::as_fd).chain(session.door.iter().map(AsFd::as_fd)),
        );
        descriptor::close_all_but(&keep);
        let is_parent = ward.is_some();
        let agent_end = process::pidfd(session.plan.settings.agent.pid).ok().filter(|_| !is_parent);
        Self { session: Some(session), backstop, ward, supervisor: None, agent_end, is_parent }
    }

    pub fn run(mut self) -> u8 {
        let Ok(signals) =
            SignalFd::with_flags(&SigSet::all(), SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
        else {
            return 125;
        };
        let mut ended = None;
        let mut is_wanted = false;
        let began = Instant::now();
        loop {
            if self.supervisor.is_none() && is_wanted {
                self.supervisor = self
                    .start_supervisor()
                    .inspect_err(|error| log::error!("cannot start a supervisor: {error}"))
                    .ok();
            }
            let [_, asked, ordered, agent_ended, called @ ..] =
                self.wait_for_news(&signals, is_wanted);
            is_wanted |=
                called.contains(&true) || began.elapsed().as_millis() >= HEAD_START_MS.into();
            // Drained before orders are read, as the front's order may be about the same signal.
            while let Ok(Some(signal)) = signals.read_signal() {
                if let Some(ward) = &mut self.ward {
                    ward.witness(signal.ssi_signo as i32);
                }
            }
            if let Some(running) = self.supervisor.as_ref().filter(|_| asked) {
                // It fails when the supervisor has died, which `reap` sees to.
                let _ = access::serve(&running.requests, outside::fork_parent);
            }
            if let Some(ward) = self.ward.as_mut().filter(|_| ordered) {
                ward.obey();
            }
            if agent_ended {
                self.agent_end = None;
            }
            if let Some(status) = self.reap() {
                self.log(Event::SessionEnd { status: Some(super::agent::shell_status(status)) });
                ended = self.ward.take().map(|ward| (ward, status));
            }
            if self.is_over() {
                break;
            }
            // Daemons remain. The front need not wait for them.
            if let Some((ward, status)) = ended.take() {
                ward.report_end(status);
            }
        }
        if !self.is_parent {
            self.log(Event::SessionEnd { status: None });
        }
        self.end_session();
        if let Some((ward, status)) = ended {
            ward.report_end(status);
        }
        0
    }

    /// Waits, and says which are ready: a signal, the supervisor, the front, the agent's end, and
    /// until a supervisor `is_wanted`, the three listeners.
    fn wait_for_news(&self, signals: &SignalFd, is_wanted: bool) -> [bool; 7] {
        let unserved = self.session.as_ref().filter(|_| !is_wanted);
        let sources: [Option<BorrowedFd<'_>>; 7] = [
            Some(signals.as_fd()),
            self.supervisor.as_ref().map(|running| running.requests.as_fd()),
            self.ward.as_ref().and_then(Ward::front),
            self.agent_end.as_ref().map(AsFd::as_fd),
            unserved.map(|session| session.sensors.as_fd()),
            unserved.map(|session| session.approvers.as_fd()),
            unserved.and(self.backstop.as_ref()).map(AsFd::as_fd),
        ];
        let mut polled: Vec<PollFd<'_>> =
            sources.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let is_told = self.supervisor.is_some() && (self.is_parent || self.agent_end.is_some());
        let pause = if is_wanted { 1000 } else { HEAD_START_MS };
        // An interrupted wait finds nothing ready.
        let _ = poll(&mut polled, if is_told { PollTimeout::NONE } else { pause.into() });
        let mut ready = polled
            .iter()
            .map(|fd| fd.revents().is_some_and(|events| events.contains(PollFlags::POLLIN)));
        sources.map(|source| source.is_some() && ready.next() == Some(true))
    }

    /// Looks after every child with news. Returns the agent's wait status once it has ended.
    fn reap(&mut self) -> Option<i32> {
        let mut agent_status = None;
        if let Some(ward) = &mut self.ward {
            ward.note_ignored_signals();
        }
        while let Some((pid, status)) =
            process::wait(-1, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED)
        {
            let has_ended = libc::WIFEXITED(status) || libc::WIFSIGNALED(status);
            if let Some(ward) = self.ward.as_mut().filter(|ward| ward.pid == pid) {
                match has_ended {
                    true => agent_status = Some(status),
                    false => ward.report_pause(status),
                }
            } else if let Some(running) =
                self.supervisor.take_if(|running| running.pid == pid && has_ended)
            {
                let status = super::agent::shell_status(status);
                log::warn!("supervisor {pid} ended with status {status}");
                std::thread::sleep(RESTART_PAUSE.saturating_sub(running.started.elapsed()));
                let message = "the supervisor died and was restarted; its requests and session grants are gone";
                self.log(Event::Notice { message: message.into() });
            } else if libc::WIFSTOPPED(status)
                && self.supervisor.as_ref().is_some_and(|running| running.pid == pid)
            {
                // Stopped, it would hang every call that the backstop reports.
                process::signal(pid, libc::SIGCONT);
            }
        }
        agent_status
    }

    fn is_over(&self) -> bool {
        let Some(session) =
            self.session.as_ref().filter(|_| self.ward.is_none() && self.agent_end.is_none())
        else {
            return false;
        };
        let children = format!("/proc/self/task/{}/children", std::process::id());
        let supervisor = self.supervisor.as_ref().map(|running| running.pid.to_string());
        match std::fs::read_to_string(children) {
            Ok(children) if self.is_parent => {
                children.split_whitespace().all(|pid| Some(pid) == supervisor.as_deref())
            }
            _ => !session.plan.settings.is_in_use() && !self.is_filter_in_use(),
        }
    }

    /// A process that has lost the session's mark still cannot do without the listener.
    fn is_filter_in_use(&self) -> bool {
        self.backstop.as_ref().is_some_and(Listener::has_users)
            && !backstop::is_kernel_before([5, 8])
    }

    fn start_supervisor(&mut self) -> std::io::Result<Running> {
        let (lifeline, their_lifeline) = UnixStream::pair()?;
        let (access, requests) = Access::pair()?;
        let mut ours = Some((lifeline, requests));
        let pid = process::fork(|| {
            drop((ours.take(), self.ward.take(), self.agent_end.take()));
            let Some(session) = self.session.take() else { return 125 };
            // So that `kill` ends it like any process. The keeper then starts another.
            let _ = SigSet::empty().thread_set_mask();
            supervisor::run(Inheritance {
                session,
                backstop: self.backstop.take(),
                access,
                lifeline: their_lifeline,
            })
        })?;
        let (lifeline, requests) = ours.ok_or(std::io::ErrorKind::Other)?;
        Ok(Running { pid, started: Instant::now(), lifeline, requests })
    }

    fn end_session(&mut self) {
        let mut supervisor = self.supervisor.take();
        if let Some(running) = &mut supervisor {
            // A supervisor that has died has no last words.
            let _ = running.lifeline.write_all(&[0]);
        }
        if let Some(session) = &self.session {
            // A folder that stays is cleared away by a later session.
            let _ = std::fs::remove_dir_all(&session.plan.settings.dir);
        }
        if let Some(running) = supervisor {
            // An interrupted wait only cuts its last words short.
            let _ = poll(
                &mut [PollFd::new(running.lifeline.as_fd(), PollFlags::POLLIN)],
                LAST_WORDS_MS,
            );
            process::signal(running.pid, libc::SIGKILL);
            process::wait(running.pid, 0);
        }
        if let Some(settings) = self
            .session
            .as_ref()
            .map(|session| &session.plan.settings)
            .filter(|settings| settings.saves_files())
        {
            // If this fails, whoever reads the history next does it, and says why it fails.
            let _ = Store::new(&settings.paths)
                .with_limits(&settings.undo)
                .tidy_after(&settings.run_id);
        }
    }

    fn log(&self, event: Event) {
        if let Some(Session { plan, .. }) = &self.session {
            // The keeper has no stream on which to complain of the log.
            let _ = plan.log().record(&plan.settings.run_id, event);
        }
    }
}
