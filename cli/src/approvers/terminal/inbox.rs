//! The requests that wait, in a form that a `poll` loop can use.

use std::collections::VecDeque;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::base::paths::Paths;
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, Event, Request, client, feed};

enum Source {
    Session(PathBuf),
    AllSessions(Paths),
}

/// While it exists, somebody is there to answer. It polls readable when it has events.
pub struct Inbox {
    source: Source,
    events: mpsc::Receiver<Event>,
    bell: Arc<EventFd>,
    waiting: VecDeque<Request>,
}

impl Inbox {
    pub fn of_session(dir: &Path) -> io::Result<Self> {
        let (inbox, deliver) = Self::new(Source::Session(dir.to_owned()))?;
        feed::follow_one(dir, deliver).map(|()| inbox)
    }

    pub fn of_all_sessions(paths: &Paths) -> io::Result<Self> {
        let (inbox, deliver) = Self::new(Source::AllSessions(paths.clone()))?;
        feed::follow_all(paths, deliver).map(|()| inbox)
    }

    fn new(source: Source) -> io::Result<(Self, impl Fn(Event) + Send + Sync + 'static)> {
        let (sender, events) = mpsc::channel();
        let bell = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
        let inbox = Self { source, events, bell: Arc::clone(&bell), waiting: VecDeque::new() };
        let deliver = move |event| {
            if sender.send(event).is_ok() {
                // It is full only if it rings already.
                let _ = bell.write(1);
            }
        };
        Ok((inbox, deliver))
    }

    /// Takes in the events that have come, and returns them.
    pub fn receive(&mut self) -> Vec<Event> {
        // It fails only if it has not rung.
        let _ = self.bell.read();
        let events: Vec<Event> = self.events.try_iter().collect();
        for event in &events {
            match event {
                Event::Required(request) => self.waiting.push_back((**request).clone()),
                Event::Resolved(resolution) => self.forget(&resolution.approval_id),
                Event::Shared { approval_id, commands } => {
                    let mut waiting = self.waiting.iter_mut();
                    if let Some(request) = waiting.find(|it| it.approval_id == *approval_id) {
                        request.commands = *commands;
                    }
                }
            }
        }
        events
    }

    /// Blocks until there are events.
    pub fn wait(&self) -> io::Result<()> {
        super::device::wait([Some((self.as_fd(), nix::poll::PollFlags::POLLIN))], None).map(drop)
    }

    /// Oldest first.
    pub fn waiting(&self) -> &VecDeque<Request> {
        &self.waiting
    }

    /// Returns what the answer did, in a sentence.
    pub fn answer(
        &mut self,
        approval_id: &str,
        choice: Choice,
        reason: Option<String>,
    ) -> Result<String, Rejection> {
        let answer =
            |by: &str| Answer { approval_id: approval_id.into(), choice, reason, by: by.into() };
        let result = match &self.source {
            Source::AllSessions(paths) => client::answer(paths, answer("watch")),
            Source::Session(dir) => client::answer_in(&Paths::from_env(), dir, &answer("terminal")),
        };
        if matches!(result, Ok(_) | Err(Rejection::AlreadyAnswered(_))) {
            self.forget(approval_id);
        }
        result
    }

    fn forget(&mut self, approval_id: &str) {
        self.waiting.retain(|request| request.approval_id != approval_id);
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }
}
