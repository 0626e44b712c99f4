//! What a plan does, or has done, with one outcome for each path.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Action, Bytes, Expected, Obstacle, Work};
use crate::undo::model::{SessionHeader, Unit};
use crate::undo::store::Step;
use crate::undo::tree_map::TreeMap;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The session of the latest step that it takes back.
    pub session: Option<SessionHeader>,
    pub is_dry_run: bool,
    /// Oldest first. For a redo, they are those that stand again.
    pub steps: Vec<Step>,
    /// Both by path.
    pub done: Vec<Done>,
    pub left: Vec<Left>,
    pub warnings: Vec<String>,
    /// Something that was asked for is not on record. The warnings say what.
    pub has_gaps: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Restored,
    /// Its path is where it went.
    Moved,
    Mode,
    Removed,
}

#[derive(Clone, Debug)]
pub struct Done {
    pub path: PathBuf,
    pub outcome: Outcome,
    /// Later edits of it have been kept.
    pub is_merged: bool,
    /// For a repository, what became of its branches and commits.
    pub phrases: Vec<String>,
    pub unit: Option<Unit>,
}

#[derive(Clone, Debug)]
pub struct Left {
    pub path: PathBuf,
    pub cause: String,
    pub yields_to_force: bool,
}

impl Report {
    /// Whether all that was asked for is back.
    pub fn is_complete(&self) -> bool {
        self.left.is_empty() && !self.has_gaps
    }
}

#[derive(Default)]
struct Fate {
    done: Option<Done>,
    obstacle: Option<Obstacle>,
    /// Nothing was there before the plan.
    is_new: bool,
}

pub fn outcomes(actions: &[Action]) -> (Vec<Done>, Vec<Left>) {
    let mut fates: TreeMap<Fate> = TreeMap::default();
    for action in actions {
        let outcome = match &action.work {
            Work::Put { .. } | Work::Link { .. } | Work::Repository { .. } | Work::External(_) => {
                Outcome::Restored
            }
            Work::Remove => Outcome::Removed,
            Work::SetMode { .. } => Outcome::Mode,
            Work::Move { to, swaps } => {
                fates.rename(&action.path, to, *swaps);
                for path in std::iter::once(to).chain(swaps.then_some(&action.path)) {
                    fate_at(&mut fates, path, false)
                        .done
                        .get_or_insert(done(action, Outcome::Moved));
                }
                continue;
            }
            Work::Leave(obstacle) => {
                fate_at(&mut fates, &action.path, false).obstacle.get_or_insert(obstacle.clone());
                continue;
            }
            Work::Discard | Work::Nothing => continue,
        };
        let fate = fate_at(&mut fates, &action.path, matches!(action.expected, Expected::Nothing));
        let mut now = done(action, outcome);
        match fate.done.take() {
            _ if outcome == Outcome::Removed && fate.is_new => continue,
            Some(earlier) if outcome == Outcome::Mode => now = earlier,
            Some(earlier) => now.phrases = [earlier.phrases, now.phrases].concat(),
            None => {}
        }
        fate.done = Some(now);
    }
    let mut all_done = Vec::new();
    let mut all_left = Vec::new();
    for (path, fate) in fates.take_from(Path::new("/")) {
        match (fate.obstacle, fate.done) {
            (Some(Obstacle { cause, yields_to_force }), done) => {
                let cause = match done.filter(|done| done.outcome != Outcome::Moved) {
                    Some(done) => {
                        all_done.push(Done { path: path.clone(), ..done });
                        format!("it goes back only a part of the way: {cause}")
                    }
                    None => cause,
                };
                all_left.push(Left { path, cause, yields_to_force });
            }
            (None, Some(done)) => all_done.push(Done { path, ..done }),
            (None, None) => {}
        }
    }
    (all_done, all_left)
}

fn fate_at<'f>(fates: &'f mut TreeMap<Fate>, path: &Path, is_new: bool) -> &'f mut Fate {
    if fates.get(path).is_none() {
        fates.insert(path, Fate { is_new, ..Fate::default() });
    }
    fates.get_mut(path).expect("it has just been added")
}

fn done(action: &Action, outcome: Outcome) -> Done {
    Done {
        path: PathBuf::new(),
        outcome,
        is_merged: matches!(action.work, Work::Put { bytes: Bytes::Merged(_), .. }),
        phrases: match &action.work {
            Work::Repository { phrases, .. } => phrases.clone(),
            Work::External(work) => work.phrases(),
            _ => Vec::new(),
        },
        unit: action.unit.clone(),
    }
}
