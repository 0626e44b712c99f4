//! The reports whose senders can wait and be told something: by the socket, and from the backstop.

use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_preload::wire::reply;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::guarding::Matter;
use super::recording::{Handled, Route};
use super::{Actor, Files};
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::protocol::question::{Question, Report, Ruling};
use crate::supervisor::Supervisor;
use crate::undo::{Occasion, Pace};

/// How often a caller is given a sign of life while its file is saved.
const HEARTBEAT: Duration = Duration::from_millis(250);

pub struct Answer {
    pub is_allowed: bool,
    /// For the program's stderr.
    pub message: String,
}

impl Answer {
    const GO_ON: Self = Self { is_allowed: true, message: String::new() };

    pub fn encode(&self) -> Vec<u8> {
        let verdict = match self {
            Self { is_allowed: false, .. } => reply::REFUSE,
            Self { message, .. } if message.is_empty() => reply::ALLOW,
            _ => reply::NOTICE,
        };
        [&[verdict], self.message.as_bytes()].concat()
    }
}

impl Files {
    /// Brings the index up to date, for a reader who need not be of the session.
    pub fn serve_reader(&self, action: Action, keep_waiting: &mut dyn FnMut() -> bool) -> Answer {
        let bring_up_to_date = || {
            self.end_finished_steps(Occasion::Tick);
            if action == Action::Settle {
                let ended = lock(&self.steps).end_where(|_| true);
                self.end_steps(&ended, Occasion::Tick);
            }
            self.note_unreported();
            // What a step has made may be changed by the reader next, and is then no longer its own.
            self.advance_epoch();
            self.recorder().map_or(Ok(()), |recorder| recorder.bring_up_to_date(Occasion::Reader))
        };
        match with_heartbeat(keep_waiting, &bring_up_to_date) {
            Ok(()) => Answer::GO_ON,
            Err(error) => Answer { is_allowed: false, message: error.to_string() },
        }
    }

    /// Finds out who reports, and sends one who joins its number and the board.
    pub fn welcome(&self, stream: &UnixStream, process: &Process, report: &Report) -> Arc<Actor> {
        let known = lock(&self.actors)
            .numbered(report.summary.actor)
            .filter(|actor| actor.process.id == process.id);
        let actor = known.unwrap_or_else(|| Arc::new(Actor::of(process, &self.examiner)));
        if report.summary.has(detail::JOINS) {
            let number = self.enrol(&actor).to_le_bytes();
            let memory = self.board.as_ref().map(|(_, memory)| [memory.as_raw_fd()]);
            let rights = memory.as_ref().map(|memory| ControlMessage::ScmRights(memory));
            // One who has hung up needs no welcome.
            let _ = sendmsg::<()>(
                stream.as_raw_fd(),
                &[IoSlice::new(&number)],
                rights.as_slice(),
                MsgFlags::MSG_NOSIGNAL,
                None,
            );
        }
        actor
    }

    pub fn actor_of_thread(&self, thread: i32) -> Option<Arc<Actor>> {
        let seen = Process::read(thread)?;
        let known = lock(&self.actors).of_thread(&seen);
        known.or_else(|| {
            let actor = Arc::new(Actor::of(&Process::of_thread(thread)?, &self.examiner));
            lock(&self.actors).add_thread(seen, Arc::clone(&actor));
            Some(actor)
        })
    }
}

impl Supervisor {
    /// Judges and saves. `thread` is the caller's, for a report from the backstop.
    pub fn change_file(
        self: &Arc<Self>,
        actor: &Actor,
        report: &Report,
        thread: Option<i32>,
        keep_waiting: &mut dyn FnMut() -> bool,
    ) -> Answer {
        let files = &self.files;
        let route = thread.map_or(Route::Socket, Route::Backstop);
        loop {
            files.catch_up();
            let patiently = || files.handle(actor, report, route, Pace::Patient);
            let handled = match route {
                // The kernel holds the caller for as long as it takes.
                Route::Backstop(_) => patiently(),
                _ => match files.handle(actor, report, route, Pace::Quick) {
                    Handled::NeedsTime => with_heartbeat(keep_waiting, &patiently),
                    handled => handled,
                },
            };
            let (key, concern) = match handled {
                Handled::Done | Handled::NeedsTime => {
                    files.rouse();
                    return Answer::GO_ON;
                }
                Handled::Notice(message) => return Answer { is_allowed: true, message },
                Handled::Refused(message) => return Answer { is_allowed: false, message },
                Handled::NeedsVerdict(key, concern) => (key, concern),
            };
            if let Some(step) = lock(&files.steps).with_key(key) {
                step.waiting += 1;
            }
            let cwd = actor.process.link("cwd").unwrap_or_default();
            // The session's own variables say where agents keep their settings.
            let question = Question {
                cwd,
                env: std::env::vars_os().collect(),
                subject: concern.subject,
                strict: false,
                can_wait: true,
            };
            let refusal = match self.rule(&actor.process, &question, keep_waiting) {
                Ruling::Refuse(message) => Some(message),
                Ruling::Hold => Some(String::new()),
                Ruling::Allow { .. } | Ruling::AllowWithout(_) => None,
            };
            if let Some(step) = lock(&files.steps).with_key(key) {
                step.waiting -= 1;
                step.keep_alive();
                match concern.matter {
                    Matter::Path(path) => step.note_verdict(path, refusal.is_none()),
                    Matter::MassDelete => step.may_lose_more = Some(refusal.is_none()),
                    Matter::Unsaved => step.may_lose_unsaved = Some(refusal.is_none()),
                }
            }
            if let Some(message) = refusal {
                return Answer { is_allowed: false, message };
            }
        }
    }
}

/// Does slow work on another thread, so that whoever waits for it does not give up and go on.
fn with_heartbeat<T: Send>(
    keep_waiting: &mut dyn FnMut() -> bool,
    work: &(dyn Fn() -> T + Sync),
) -> T {
    std::thread::scope(|scope| {
        let (finished, has_finished) = mpsc::channel::<()>();
        let worker = std::thread::Builder::new().spawn_scoped(scope, move || {
            let _finished = finished;
            work()
        });
        let Ok(worker) = worker else { return work() };
        while has_finished.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
            keep_waiting();
        }
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
