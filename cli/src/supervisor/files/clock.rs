//! Beginning and ending steps. A step's files are looked at as soon as its command has ended, since
//! a person's next edit can be merged only with what has been seen.

use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::actor::Role;
use super::{Actor, Files};
use crate::base::procfs::ProcessId;
use crate::base::sync::lock;
use crate::undo::Occasion;
use crate::undo::model::{StepHeader, StepKey, StepKind};

const TICK_MS: u16 = 50;
/// While only descriptors are left open.
const SLOW_TICK_MS: u16 = 250;

impl Files {
    /// The actor's step, which begins if need be.
    pub(super) fn step_of(&self, actor: &Actor) -> StepKey {
        let recorder = self.recorder();
        let mut steps = lock(&self.steps);
        if let Some(step) = steps.of(actor) {
            step.keep_alive();
            return step.key;
        }
        let kind = steps.kind_for(actor, || self.examiner.settings().agent.find().is_some());
        let mut ended = steps.end_where(|_| false);
        if kind == StepKind::Command && actor.role != Role::Program {
            let starters: Vec<ProcessId> =
                actor.ancestry.iter().map(|process| process.id).collect();
            ended.extend(steps.end_before_command(&starters, Some(actor.family.start)));
        }
        let is_burst = actor.role != Role::Command || kind != StepKind::Command;
        let header = StepHeader { is_burst, ..StepHeader::new(kind, &actor.command) };
        let key =
            steps.begin(actor, is_burst, recorder.map(|recorder| recorder.begin_step(header)));
        drop(steps);
        self.end_steps(&ended, Occasion::Boundary);
        if let Some(alarm) = &self.alarm {
            // It is full only if it rings already.
            let _ = alarm.write(1);
        }
        key
    }

    /// A command that touches only unsaved files makes no step, so no step's end renews what was
    /// learnt of its folders. A person may have changed those before the next command.
    pub(super) fn refresh_folders_for(&self, actor: &Actor) {
        if lock(&self.callers).is_fresh_start(actor.family) {
            self.classifier.refresh();
        }
    }

    /// A tool command starts, which ends the bursts of those who start it.
    pub fn end_bursts_of(&self, starters: &[ProcessId]) {
        self.catch_up();
        let ended = lock(&self.steps).end_before_command(starters, None);
        self.end_steps(&ended, Occasion::Boundary);
    }

    /// Ends the steps whose commands have ended, and those that have paused.
    pub(super) fn end_finished_steps(&self, occasion: Occasion) {
        // They are looked for first: a process that has ended has posted all its reports.
        let mut finished = lock(&self.steps).families();
        finished.retain(|family| family.find().is_none());
        self.catch_up();
        let ended = lock(&self.steps).end_where(|family| finished.contains(&family));
        self.end_steps(&ended, if ended.is_empty() { occasion } else { Occasion::Boundary });
    }

    pub(super) fn end_steps(&self, ended: &[StepKey], occasion: Occasion) {
        if !ended.is_empty() {
            self.advance_epoch();
            self.classifier.refresh();
        }
        if let Some(recorder) = self.recorder.get() {
            for &step in ended {
                recorder.end_step(step);
            }
            recorder.close(occasion);
        }
    }

    /// Keeps the steps' time for as long as the process lives.
    pub fn keep_time(&self) {
        loop {
            let steps = lock(&self.steps);
            let exits = steps.exits();
            let has_steps = !steps.is_empty();
            drop(steps);
            let is_busy = self.recorder.get().is_some_and(|recorder| recorder.is_busy());
            let timeout = match (has_steps, is_busy || self.alarm.is_none()) {
                (true, _) => TICK_MS.into(),
                (false, true) => SLOW_TICK_MS.into(),
                (false, false) => PollTimeout::NONE,
            };
            let sources = exits.iter().map(AsFd::as_fd).chain(self.alarm.iter().map(AsFd::as_fd));
            let mut sources: Vec<PollFd> =
                sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            // Whatever has woken it, all steps are looked at.
            let _ = poll(&mut sources, timeout);
            let has_begun = self.alarm.as_ref().is_some_and(|alarm| alarm.read().is_ok());
            if !has_begun {
                self.end_finished_steps(Occasion::Tick);
            }
        }
    }
}
