//! The reports whose senders can wait and be told something: by the socket, and from the backstop.

use std::io::IoSlice;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use hermes_shim_preload::change::{Action, detail};
use hermes_shim_preload::wire::reply;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::handling::{Handled, Route};
use super::{Actor, Files};
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::protocol::question::{FORETOLD, Question, Report, Ruling};
use crate::supervisor::Supervisor;
use crate::undo::Recorder;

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
    /// Brings the journal up to date, for a reader who need not be of the session.
    pub fn serve_reader(&self, action: Action) {
        let Some(state) = &mut self.state() else { return };
        let ended =
            state.steps.end_where(|family| action == Action::Settle || family.find().is_none());
        self.end_steps(state, &ended);
        self.advance_epoch();
        state.recorder.iter_mut().for_each(Recorder::checkpoint);
        self.flush(state);
    }

    /// Finds out who reports, and sends one who joins its number and the board.
    pub fn welcome(&self, stream: &UnixStream, process: &Process, report: &Report) -> Arc<Actor> {
        let known = lock(&self.actors)
            .numbered(report.summary.actor)
            .filter(|actor| actor.process.id == process.id);
        let actor = known.unwrap_or_else(|| {
            let actor = Actor::of(process, &self.examiner);
            // What a hook foretells is the model's doing, and not the program's own business.
            let is_foretold = report.summary.thread == FORETOLD;
            Arc::new(if is_foretold {
                Actor { habits: Default::default(), ..actor }
            } else {
                actor
            })
        });
        if report.summary.has(detail::JOINS) {
            let (number, memory) = (
                self.enrol(&actor).to_le_bytes(),
                self.board.as_ref().map(|(_, memory)| [memory.as_raw_fd()]),
            );
            let rights = memory.as_ref().map(|memory| ControlMessage::ScmRights(memory));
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
        let (files, route) =
            (&self.files, if thread.is_some() { Route::Backstop } else { Route::Socket });
        loop {
            let Some(mut state) = files.state() else {
                self.notice(format!(
                    "saving is stuck, so a change by {} went on unsaved",
                    actor.process.name
                ));
                return Answer::GO_ON;
            };
            let (step, concern) = match files.handle(
                &mut state,
                actor,
                report,
                thread.unwrap_or(actor.process.id.pid),
                route,
            ) {
                Handled::Done | Handled::NeedsSocket => {
                    files.rouse();
                    return Answer::GO_ON;
                }
                Handled::Notice(message) => return Answer { is_allowed: true, message },
                Handled::Refused(message) => return Answer { is_allowed: false, message },
                Handled::NeedsVerdict(step, concern) => (step, concern),
            };
            drop(state);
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
            if let Some(step) =
                files.state_as_it_is().as_mut().and_then(|state| state.steps.with_id(step))
            {
                step.waiting -= 1;
                step.keep_alive(false);
                match concern.key {
                    Some(path) => step.note_verdict(path, refusal.is_none()),
                    None => step.may_lose_more = Some(refusal.is_none()),
                }
            }
            if let Some(message) = refusal {
                return Answer { is_allowed: false, message };
            }
        }
    }
}
