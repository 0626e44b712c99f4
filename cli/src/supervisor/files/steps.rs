//! The steps that are under way: one for each tool command, and one for the agent's own burst.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use super::Actor;
use crate::base::procfs::ProcessId;
use crate::undo::StepId;

/// A pause of this long ends a step.
const PAUSE: Duration = Duration::from_secs(2);
/// How long a foretold write may take to come. The agent may ask its user first.
const FORETOLD_PAUSE: Duration = Duration::from_secs(3600);
const MOST_VERDICTS: usize = 256;

pub struct Step {
    pub id: StepId,
    family: ProcessId,
    pub command: Arc<str>,
    ends: Instant,
    /// How many of its calls wait for a verdict.
    pub waiting: usize,
    /// A person's files outside the workspace that it has deleted or overwritten, until it asks.
    pub lost_outside: Vec<PathBuf>,
    /// Whether it may go on with those.
    pub may_lose_more: Option<bool>,
    /// The protected paths that it has had a verdict on, each with whether it was allowed.
    verdicts: Vec<(PathBuf, bool)>,
    /// For the stderr of the next of its processes that can be told.
    pub notice: Option<String>,
}

impl Step {
    pub fn verdict_on(&self, path: &Path) -> Option<bool> {
        self.verdicts.iter().find(|(judged, _)| judged == path).map(|(_, is_allowed)| *is_allowed)
    }

    pub fn note_verdict(&mut self, path: PathBuf, is_allowed: bool) {
        self.verdicts.truncate(MOST_VERDICTS);
        self.verdicts.insert(0, (path, is_allowed));
    }

    pub fn keep_alive(&mut self, is_foretold: bool) {
        self.ends = Instant::now() + if is_foretold { FORETOLD_PAUSE } else { PAUSE };
    }

    fn has_paused(&self) -> bool {
        self.waiting == 0 && Instant::now() > self.ends
    }
}

#[derive(Default)]
pub struct Steps {
    open: Vec<Step>,
    last_id: StepId,
}

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn with_id(&mut self, id: StepId) -> Option<&mut Step> {
        self.open.iter_mut().find(|step| step.id == id)
    }

    /// The actor's step, and those that end because it begins.
    pub fn of(&mut self, actor: &Actor) -> (StepId, Vec<StepId>) {
        if let Some(step) =
            self.open.iter().find(|step| step.family == actor.family && !step.has_paused())
        {
            return (step.id, Vec::new());
        }
        let ended = self.end_where(|family| actor.descends_from(family) || family.find().is_none());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        self.last_id = (self.last_id + 1).max(now.as_micros() as u64);
        self.open.push(Step {
            id: self.last_id,
            family: actor.family,
            command: Arc::clone(&actor.command),
            ends: Instant::now() + PAUSE,
            waiting: 0,
            lost_outside: Vec::new(),
            may_lose_more: None,
            verdicts: Vec::new(),
            notice: None,
        });
        (self.last_id, ended)
    }

    /// Ends the steps of these families, and those that have paused.
    pub fn end_where(&mut self, is_over: impl Fn(ProcessId) -> bool) -> Vec<StepId> {
        let ends = |step: &mut Step| step.has_paused() || step.waiting == 0 && is_over(step.family);
        self.open.extract_if(.., ends).map(|step| step.id).collect()
    }
}
