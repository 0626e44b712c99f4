//! The steps that are under way: one for each tool command, and one for each burst of a process
//! that lives on.

use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Actor;
use super::actor::Role;
use crate::base::procfs::{ProcessId, current_tick};
use crate::base::sys::process::pidfd;
use crate::undo::model::{StepKey, StepKind};

/// A pause of this long ends a burst.
const PAUSE: Duration = Duration::from_secs(2);
/// Commands that an agent starts within this many ticks of each other run side by side. If it starts
/// one later, it has gone on without those that still run.
const SIDE_BY_SIDE: u64 = 50;
const MOST_VERDICTS: usize = 256;

pub struct OpenStep {
    pub key: StepKey,
    family: ProcessId,
    pub command: Arc<str>,
    /// It ends at a pause, and not with its first process.
    is_burst: bool,
    /// It becomes a background step if the agent goes on without it.
    can_be_left_running: bool,
    last_call: Instant,
    /// Becomes readable when its first process ends.
    exit: Option<Arc<OwnedFd>>,
    /// How many of its calls are being saved, or wait for a verdict.
    pub waiting: usize,
    /// A person's files outside the workspace that it has deleted or overwritten, until it asks.
    pub lost_outside: Vec<PathBuf>,
    /// Whether it may go on with those.
    pub may_lose_more: Option<bool>,
    /// Whether it may destroy what cannot be saved.
    pub may_lose_unsaved: Option<bool>,
    /// The protected paths that it has had a verdict on, each with whether it was allowed.
    verdicts: Vec<(PathBuf, bool)>,
    /// How much of what it has deleted still takes room, until it has been told so.
    pub linked_bytes: Option<u64>,
    pub is_promised: bool,
}

impl OpenStep {
    pub fn verdict_on(&self, path: &Path) -> Option<bool> {
        self.verdicts.iter().find(|(judged, _)| judged == path).map(|(_, is_allowed)| *is_allowed)
    }

    pub fn note_verdict(&mut self, path: PathBuf, is_allowed: bool) {
        self.verdicts.truncate(MOST_VERDICTS);
        self.verdicts.insert(0, (path, is_allowed));
    }

    pub fn keep_alive(&mut self) {
        self.last_call = Instant::now();
    }

    fn has_paused(&self) -> bool {
        self.is_burst && self.waiting == 0 && self.last_call.elapsed() > PAUSE
    }
}

/// When each family last reported, whether or not it has a step.
#[derive(Default)]
pub struct RecentCallers(HashMap<ProcessId, Instant>);

impl RecentCallers {
    /// Whether this is the family's first report, or its first after a pause.
    pub fn is_fresh_start(&mut self, family: ProcessId) -> bool {
        let last_call = self.0.insert(family, Instant::now());
        let is_fresh = last_call.is_none_or(|last_call| last_call.elapsed() > PAUSE);
        if is_fresh {
            self.0.retain(|_, last_call| last_call.elapsed() <= PAUSE);
        }
        is_fresh
    }
}

#[derive(Default)]
pub struct Steps {
    open: Vec<OpenStep>,
    /// The tool commands that the agent has gone on without.
    left_running: Vec<ProcessId>,
    /// Keys for a session that records nothing.
    last_key: StepKey,
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn with_key(&mut self, key: StepKey) -> Option<&mut OpenStep> {
        self.open.iter_mut().find(|step| step.key == key)
    }

    /// The actor's step, if it has one under way.
    pub fn of(&mut self, actor: &Actor) -> Option<&mut OpenStep> {
        self.open.iter_mut().find(|step| step.family == actor.family && !step.has_paused())
    }

    /// What kind of step the actor begins now. `agent_lives` is asked only if that matters.
    pub fn kind_for(&self, actor: &Actor, agent_lives: impl Fn() -> bool) -> StepKind {
        let has_outlived_its_command =
            || actor.family.find().is_none() && actor.process.id.find().is_some();
        match actor.role {
            Role::Agent => StepKind::Agent,
            Role::Orphan => StepKind::Background,
            _ if self.left_running.contains(&actor.family)
                || has_outlived_its_command()
                || !agent_lives() =>
            {
                StepKind::Background
            }
            Role::Program | Role::Listener | Role::Command => StepKind::Command,
        }
    }

    /// `key` is the recorder's, if there is one.
    pub fn begin(&mut self, actor: &Actor, is_burst: bool, key: Option<StepKey>) -> StepKey {
        self.last_key = key.unwrap_or(self.last_key + 1);
        // Without it, the end is noticed a moment later.
        let exit = pidfd(actor.family.pid).ok().filter(|_| actor.family.find().is_some());
        self.open.push(OpenStep {
            key: self.last_key,
            family: actor.family,
            command: Arc::clone(&actor.command),
            is_burst,
            can_be_left_running: !is_burst && actor.is_agents_command,
            last_call: Instant::now(),
            exit: exit.map(Arc::new),
            waiting: 0,
            lost_outside: Vec::new(),
            may_lose_more: None,
            may_lose_unsaved: None,
            verdicts: Vec::new(),
            linked_bytes: Some(0),
            is_promised: false,
        });
        self.last_key
    }

    pub fn exits(&self) -> Vec<Arc<OwnedFd>> {
        self.open
            .iter()
            .filter(|step| step.waiting == 0)
            .filter_map(|step| step.exit.clone())
            .collect()
    }

    /// The first processes of the steps that end with them.
    pub fn families(&self) -> Vec<ProcessId> {
        self.open
            .iter()
            .filter(|step| step.exit.is_some() || !step.is_burst)
            .map(|step| step.family)
            .collect()
    }

    /// Ends the steps of these families, and the bursts that have paused.
    pub fn end_where(&mut self, is_over: impl Fn(ProcessId) -> bool) -> Vec<StepKey> {
        let ends =
            |step: &mut OpenStep| step.has_paused() || step.waiting == 0 && is_over(step.family);
        self.open.extract_if(.., ends).map(|step| step.key).collect()
    }

    /// A tool command begins, which ends the bursts of those who start it, and the commands that they
    /// have left running. `started` is in ticks, and now if it is not known.
    pub fn end_before_command(
        &mut self,
        starters: &[ProcessId],
        started: Option<u64>,
    ) -> Vec<StepKey> {
        let started = started.unwrap_or_else(current_tick);
        let is_left = |step: &OpenStep| {
            step.can_be_left_running && step.family.start + SIDE_BY_SIDE < started
        };
        let left: Vec<ProcessId> =
            self.open.iter().filter(|step| is_left(step)).map(|step| step.family).collect();
        let left = left.into_iter().filter(|family| !starters.contains(family));
        self.left_running.extend(left);
        self.left_running.retain(|family| family.find().is_some());
        let is_over = |step: &mut OpenStep| {
            let is_starters = step.is_burst && starters.contains(&step.family);
            step.waiting == 0
                && (is_starters || !step.is_burst && self.left_running.contains(&step.family))
        };
        self.open.extract_if(.., is_over).map(|step| step.key).collect()
    }
}
