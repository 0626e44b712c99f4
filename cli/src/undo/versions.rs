//! The versions of files that the store has, whichever step or undo left them there.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::error::Result;
use super::model::{Change, ChangeId, FileState, Time};
use super::store::{Index, ONLY_SUMMED, Step};
use super::tree_map::rebase;

/// The length of a version's whole name.
const NAME_LENGTH: usize = 12;
const CHANGES_AT_ONCE: i64 = 2000;

#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    pub state: FileState,
    /// What the file was called then.
    pub path: PathBuf,
    pub time: Time,
    pub step: Step,
    /// The step wrote it. Otherwise the step found it there, and saved it.
    pub is_written: bool,
    /// Why the store no longer has it.
    pub unsaved: Option<String>,
}

/// What the start of a version's name stands for.
pub enum Found {
    Nothing,
    /// The names that begin so.
    Several(Vec<String>),
    /// One version, once for each file that has had it, under that file's present name.
    One(Vec<Version>),
}

/// A change's states that have a name, each with whether the change wrote it.
fn named_states(change: &Change) -> impl Iterator<Item = (String, &FileState, bool)> {
    let edit = change.as_file();
    let found = edit.and_then(|edit| edit.before.as_ref()).map(|state| (state, false));
    let left = edit.and_then(|edit| Some((edit.after.as_ref()?, !edit.is_foreign)));
    let states = found.into_iter().chain(left).filter(|(state, _)| state.is_file());
    states.filter_map(|(state, is_written)| Some((state.version()?, state, is_written)))
}

impl Index {
    /// Newest first. With `place`, only what the sessions of that place have kept.
    pub fn versions_of(&self, path: &Path, place: Option<&Path>) -> Result<Vec<Version>> {
        let mut lineage = self.lineage(&[path.to_owned()])?;
        lineage.changes.retain(|change| lineage.names.binary_search(&change.path).is_ok());
        let mut versions: Vec<Version> = Vec::new();
        for change in &lineage.changes {
            for named in named_states(change) {
                if versions.last().is_none_or(|last| last.name != named.0) {
                    versions.extend(self.version_in(change, named, place)?);
                }
            }
        }
        versions.reverse();
        Ok(versions)
    }

    /// `place` is as for [`Self::versions_of`].
    pub fn find_version(&self, start: &str, place: Option<&Path>) -> Result<Found> {
        let mut found = Vec::new();
        for (name, state) in self.states_named(start)? {
            let files = self.files_that_had(&name, &state, place)?;
            if !files.is_empty() {
                found.push(files);
            }
        }
        Ok(match found.len() {
            0 => Found::Nothing,
            1 => Found::One(found.remove(0)),
            _ => Found::Several(found.iter().map(|files| files[0].name.clone()).collect()),
        })
    }

    /// Every path at which these bytes have been, with any mode.
    pub fn paths_with_content_of(&self, state: &FileState) -> Result<Vec<PathBuf>> {
        let Some(key) = state.content.key() else { return Ok(Vec::new()) };
        Ok(self.changes_with(key)?.into_iter().map(|change| change.path).collect())
    }

    fn version_in(
        &self,
        change: &Change,
        (name, state, is_written): (String, &FileState, bool),
        place: Option<&Path>,
    ) -> Result<Option<Version>> {
        let unsaved = self.availability(&state.content)?.err();
        if unsaved.as_deref() == Some(ONLY_SUMMED) {
            return Ok(None);
        }
        Ok(self.step_within(change.step, place)?.map(|step| Version {
            name,
            state: state.clone(),
            path: change.path.clone(),
            time: change.time,
            step,
            is_written,
            unsaved,
        }))
    }

    /// A name is a sum of the content's sum and the mode, so no index finds it. The search goes
    /// from the latest change back.
    fn states_named(&self, start: &str) -> Result<BTreeMap<String, FileState>> {
        let mut states = BTreeMap::new();
        let mut bound = ChangeId::MAX;
        while states.is_empty() || start.len() < NAME_LENGTH {
            let changes = self.changes_up_to(bound, CHANGES_AT_ONCE)?;
            let Some(lowest) = changes.iter().map(|change| change.id).min() else { break };
            bound = lowest;
            for (name, state, _) in changes.iter().flat_map(named_states) {
                if name.starts_with(start) {
                    states.insert(name, state.clone());
                }
            }
        }
        Ok(states)
    }

    fn files_that_had(
        &self,
        name: &str,
        state: &FileState,
        place: Option<&Path>,
    ) -> Result<Vec<Version>> {
        let Some(key) = state.content.key() else { return Ok(Vec::new()) };
        let moves = self.moves()?;
        let mut files = BTreeMap::new();
        for change in &self.changes_with(key)? {
            for named in named_states(change).filter(|(own, ..)| own == name) {
                if let Some(version) = self.version_in(change, named, place)? {
                    let path = present_name(change, &moves);
                    files.insert(path.clone(), Version { path, ..version });
                }
            }
        }
        Ok(files.into_values().collect())
    }
}

/// A file goes with its folder, and what a step has prepared goes where that step put it.
fn present_name(change: &Change, moves: &[Change]) -> PathBuf {
    let is_prepared = change.as_file().is_some_and(|edit| edit.before.is_none());
    let mut path = change.path.clone();
    for later in moves.iter().filter(|later| later.time >= change.time) {
        let Some(moved) = later.as_move() else { continue };
        if moved.moved.is_folder() || is_prepared && later.step == change.step {
            path = rebase(&path, &later.path, &moved.to).unwrap_or(path);
        }
    }
    path
}
