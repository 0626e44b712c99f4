//! The history of one path, under all the names that moves have given it.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::model::{Change, Time};
use super::store::{Index, Step};
use super::tree_map::{TreeMap, lies_in, rebase};

/// Each name of a path, with the times during which it was the path's.
type Names = BTreeMap<PathBuf, Vec<RangeInclusive<Time>>>;

pub struct Lineage {
    pub names: Vec<PathBuf>,
    /// All at or below those names, and the moves between them, in the order of their times.
    pub changes: Vec<Change>,
}

impl Index {
    pub fn lineage(&self, paths: &[PathBuf]) -> Result<Lineage> {
        let moves = self.moves()?;
        let mut names = Names::new();
        let mut changes = Vec::new();
        for path in paths {
            names.entry(path.clone()).or_default().push(Time::MIN..=Time::MAX);
            add_earlier_names(path, &moves, &mut names, &mut changes);
            add_later_names(path, &moves, &mut names, &mut changes);
        }
        for (name, periods) in &names {
            let is_its = |change: &Change| periods.iter().any(|it| it.contains(&change.time));
            changes.extend(self.changes_at(name)?.into_iter().filter(is_its));
        }
        changes.sort_by_key(|change| (change.time, change.id));
        changes.dedup_by_key(|change| change.id);
        Ok(Lineage { names: names.into_keys().collect(), changes })
    }

    /// The numbered steps that made these changes, oldest first. With `place`, only its own.
    pub fn steps_behind(&self, changes: &[Change], place: Option<&Path>) -> Result<Vec<Step>> {
        let ids: HashSet<i64> = changes.iter().map(|change| change.step).collect();
        let mut steps = Vec::new();
        for id in ids {
            steps.extend(self.step_within(id, place)?.filter(|step| step.number > 0));
        }
        steps.sort_by_key(|step| (step.time, step.id));
        Ok(steps)
    }

    pub(super) fn step_within(&self, id: i64, place: Option<&Path>) -> Result<Option<Step>> {
        match place {
            Some(place) => self.step_in_place(id, place),
            None => self.step_by_id(id).map(Some),
        }
    }
}

/// What was moved to the path brings its history along, back to when its name was another file's.
fn add_earlier_names(path: &Path, moves: &[Change], names: &mut Names, found: &mut Vec<Change>) {
    // Each with the time until which it was the path's.
    let mut open: TreeMap<Time> = TreeMap::default();
    for change in moves.iter().rev() {
        let Some(moved) = change.as_move() else { continue };
        let arrived = open.below(&moved.to).map(|(name, _)| name);
        let arrived = arrived.chain(open.get(&moved.to).map(|_| &*moved.to)).chain([path]);
        let sources: Vec<PathBuf> =
            arrived.filter_map(|name| rebase(name, &moved.to, &change.path)).collect();
        for (name, until) in open.take_from(&change.path) {
            names.entry(name).or_default().push(change.time + 1..=until);
        }
        if !sources.is_empty() || lies_in(&moved.to, path) {
            found.push(change.clone());
        }
        for source in sources {
            open.insert(&source, change.time);
        }
    }
    for (name, until) in open.take_from(Path::new("/")) {
        names.entry(name).or_default().push(Time::MIN..=until);
    }
}

/// A file goes with the folder that it lies in.
fn add_later_names(path: &Path, moves: &[Change], names: &mut Names, found: &mut Vec<Change>) {
    let mut name = path.to_owned();
    for change in moves {
        let Some(moved) = change.as_move().filter(|it| it.moved.is_folder()) else { continue };
        if let Some(next) = rebase(&name, &change.path, &moved.to) {
            names.entry(next.clone()).or_default().push(change.time..=Time::MAX);
            found.push(change.clone());
            name = next;
        }
    }
}
