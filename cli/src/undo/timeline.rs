//! A workspace's history in the order in which it happened: steps of any session, checkpoints, and
//! what other people did to the same files in between.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::listing::ListedStep;
use super::model::{Change, Class, Content, Edit, FileEdit, FileState, Time, now};
use super::net::{FileChange, net};
use super::store::{Checkpoint, Index, Step, Store};
use crate::session::Settings;

/// Of a step with more changes, nobody reads who else had touched each file.
const MOST_COMPARED: usize = 10_000;

pub enum TimelineItem {
    Step(ListedStep),
    Checkpoint(Checkpoint),
    Others(OthersEdits),
}

/// What a step found changed since the record last had it. It stands just before that step.
pub struct OthersEdits {
    /// They were made at some time before this.
    pub before: Time,
    pub files: Vec<FileChange>,
}

/// When something was moved from or to each path, oldest first.
type MoveTimes = HashMap<PathBuf, Vec<Time>>;

impl Store {
    /// Names this moment. The steps that are under way end first, so that none lies on both sides.
    pub fn set_checkpoint(&self, place: &Path, name: &str) -> Result<Checkpoint> {
        let is_here =
            |session: &Settings| session.workspace.as_ref().unwrap_or(&session.cwd) == place;
        let index = self.settled_history(is_here)?.index;
        let checkpoint = Checkpoint { name: name.to_owned(), time: now() };
        index.set_checkpoint(place, &checkpoint)?;
        Ok(checkpoint)
    }
}

impl Index {
    /// All three lists are oldest first. Only the steps given are read, so a page of them is cheap.
    pub fn timeline(
        &self,
        steps: Vec<Step>,
        checkpoints: Vec<Checkpoint>,
    ) -> Result<Vec<TimelineItem>> {
        let mut moves = MoveTimes::new();
        for change in self.moves()? {
            for path in change.paths() {
                moves.entry(path.to_owned()).or_default().push(change.time);
            }
        }
        let mut entries = Vec::new();
        let mut checkpoints = checkpoints.into_iter().peekable();
        for step in steps {
            while let Some(checkpoint) = checkpoints.next_if(|it| it.time <= step.time) {
                entries.push(TimelineItem::Checkpoint(checkpoint));
            }
            let changes = self.changes_of(step.id)?;
            let mut others = Vec::new();
            if changes.len() <= MOST_COMPARED {
                for change in &changes {
                    others.extend(self.edit_found_by(change, &moves)?);
                }
            }
            let files = net(&others);
            if !files.is_empty() {
                entries.push(TimelineItem::Others(OthersEdits { before: step.time, files }));
            }
            entries.push(TimelineItem::Step(ListedStep { files: self.listing(changes)?, step }));
        }
        entries.extend(checkpoints.map(TimelineItem::Checkpoint));
        Ok(entries)
    }

    fn edit_found_by(&self, change: &Change, moves: &MoveTimes) -> Result<Option<Change>> {
        if change.class != Class::Shown || change.unit.is_some() || change.as_file().is_none() {
            return Ok(None);
        }
        let since = |earlier: Option<Change>| edit_between(&earlier?, change, moves);
        if since(self.change_recorded_before(change)?).is_none() {
            return Ok(None);
        }
        Ok(since(self.change_before(change)?))
    }
}

/// What has happened to a path between two of its changes, if that is certain.
fn edit_between(earlier: &Change, later: &Change, moves: &MoveTimes) -> Option<Change> {
    let left = earlier.as_file()?.after.as_ref();
    let found = later.as_file()?.before.as_ref();
    let was_moved = later.path.ancestors().filter_map(|path| moves.get(path)).any(|times| {
        let next = times.partition_point(|&time| time < earlier.time);
        times.get(next).is_some_and(|&time| time <= later.time)
    });
    let differs = match left.zip(found) {
        Some((left, found)) => is_known_to_differ(left, found),
        None => left.or(found).is_some_and(|state| !state.is_folder()),
    };
    let edit = || FileEdit { before: left.cloned(), after: found.cloned(), is_foreign: false };
    (differs && !was_moved).then(|| Change::new(later.time, &later.path, Edit::File(edit())))
}

/// Without both sums, another time alone may be a mere `touch`.
fn is_known_to_differ(left: &FileState, found: &FileState) -> bool {
    let contents_differ = match (&left.content, &found.content) {
        (Content::Summed(one), Content::Summed(other)) => one != other,
        _ => left.is_file() && left.size != found.size,
    };
    contents_differ || left.mode != found.mode || left.target != found.target
}
