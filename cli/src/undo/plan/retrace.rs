//! Walking back through the history, and following the renames that stay.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::links::Links;
use super::picture::{Picture, follow};
use super::repositories::Repositories;
use super::select::Selection;
use super::{Action, Exclusions, Expected, Obstacle, Work};
use crate::undo::classify::Classifier;
use crate::undo::error::{Error, Result};
use crate::undo::model::{Change, ChangeId, Class, Edit, FileEdit, FileState, Move};
use crate::undo::store::Index;
use crate::undo::tree_map::{TreeMap, lies_in};

/// What ends the taking back of one change.
pub enum Stop {
    Leave(Obstacle),
    /// The whole plan fails.
    Fault(Error),
}

impl From<Obstacle> for Stop {
    fn from(obstacle: Obstacle) -> Self {
        Self::Leave(obstacle)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(error)
    }
}

pub type Attempt<T = ()> = std::result::Result<T, Stop>;

pub struct Retracing<'a> {
    pub index: &'a Index,
    pub classifier: &'a Classifier,
    pub selection: &'a Selection,
    pub exclusions: &'a Exclusions,
    pub force: bool,
    pub picture: Picture,
    pub actions: Vec<Action>,
    pub remarks: Vec<String>,
    pub links: Links,
    pub repositories: Repositories,
    pub externals: super::external::Externals,
    /// The folders that a selected change has made or given a mode.
    pub own_folders: HashSet<&'a Path>,
    /// The moves after the change at hand that stay, newest first.
    standing_moves: Vec<&'a Change>,
    /// With `--force`: the later changes that stay, unless their file is replaced.
    pub standing: TreeMap<Vec<ChangeId>>,
}

impl<'a> Retracing<'a> {
    pub fn new(
        index: &'a Index,
        classifier: &'a Classifier,
        selection: &'a Selection,
        exclusions: &'a Exclusions,
        force: bool,
    ) -> Self {
        let is_folder = |change: &&Change| {
            change.as_file().and_then(|edit| edit.after.as_ref()).is_some_and(FileState::is_folder)
        };
        Self {
            index,
            classifier,
            selection,
            exclusions,
            force,
            picture: Picture::default(),
            actions: Vec::new(),
            remarks: Vec::new(),
            links: Links::new(selection),
            repositories: Repositories::default(),
            externals: Default::default(),
            own_folders: selection.all_selected().filter(is_folder).map(|it| &*it.path).collect(),
            standing_moves: Vec::new(),
            standing: TreeMap::default(),
        }
    }

    pub fn take_all_back(&mut self) -> Result<()> {
        let mut absorbed = super::units::inside_new_repositories(self.selection);
        let inside: HashSet<ChangeId> = absorbed.values().flatten().copied().collect();
        for change in self.selection.history.iter().rev() {
            if !self.selection.is_selected(change) {
                self.pass(change);
            } else if !inside.contains(&change.id) {
                self.take_back(change, absorbed.remove(&change.id))?;
            }
        }
        Ok(())
    }

    pub fn restore(&mut self, version: &FileState, path: &Path) -> Result<()> {
        let edit = FileEdit { before: Some(version.clone()), after: None, is_foreign: false };
        let change = Change::new(0, path, Edit::File(edit));
        let attempt = match self.index.verify(&version.content)? {
            Ok(()) => self.put_version(&change, path, version),
            Err(cause) => Err(Obstacle::lasting(format!("it is not saved: {cause}")).into()),
        };
        self.conclude(&change, path, attempt.map(drop))
    }

    pub fn finish(mut self) -> (Vec<Action>, Vec<String>) {
        let mut seen = HashSet::new();
        self.remarks.retain(|remark| seen.insert(remark.clone()));
        (self.actions, self.remarks)
    }

    /// Takes note of a change that stays.
    fn pass(&mut self, change: &'a Change) {
        if change.as_move().is_some() {
            // A move and the undo's move that took it back cancel each other out.
            let undoing = change.undone_by.and_then(|reversal| reversal.change);
            match self.standing_moves.iter().position(|later| Some(later.id) == undoing) {
                Some(at) => drop(self.standing_moves.remove(at)),
                None => self.standing_moves.push(change),
            }
        } else if self.force && !change.is_undone() && !self.selection.is_reversal(change) {
            let path = self.locate(change);
            match self.standing.get_mut(&path) {
                Some(changes) => changes.push(change.id),
                None => drop(self.standing.insert(&path, vec![change.id])),
            }
        }
    }

    /// What a change's path is called now.
    fn locate(&self, change: &Change) -> PathBuf {
        let is_gone = change.as_file().is_some_and(|edit| edit.after.is_none());
        self.locate_path(&change.path, is_gone)
    }

    /// What is gone does not follow a later move of another file with its name.
    fn locate_path(&self, path: &Path, is_gone: bool) -> PathBuf {
        let moves = self.standing_moves.iter().rev();
        let moves =
            moves.filter_map(|it| it.as_move().map(|moved| (&*it.path, &*moved.to, moved.swaps)));
        match path.parent().zip(path.file_name()).filter(|_| is_gone) {
            Some((folder, name)) => follow(folder, moves).join(name),
            None => follow(path, moves),
        }
    }

    fn take_back(&mut self, change: &'a Change, inside: Option<Vec<ChangeId>>) -> Result<()> {
        if let Edit::External(edit) = &change.edit {
            return self.take_back_external(change, edit);
        }
        let mut path = match change.as_move() {
            Some(moved) => self.locate_path(&moved.to, true),
            None => self.locate(change),
        };
        let has_no_folder = |this: &mut Self, path: &Path| {
            path.parent().is_some_and(|folder| this.picture.inode_at(folder) == Ok(None))
        };
        // Its folder was moved and then deleted, and the person knows it by its first name.
        if let Some(given) =
            self.selection.aliases.iter().find_map(|alias| alias.as_given(&change.path))
            && has_no_folder(self, &path)
        {
            path = given;
        }
        let is_stuck = self.picture.slot(&path).is_ok_and(|slot| slot.is_stuck);
        let attempt = match (&change.edit, self.exclusions.changes.get(&change.id)) {
            (_, Some(obstacle)) => Err(obstacle.clone().into()),
            (Edit::Move(moved), _) => self.take_back_move(change, moved, &path),
            _ if is_stuck => Err(Obstacle::conflict("a later change of it is left alone").into()),
            (Edit::External(_), _) => Ok(()),
            (Edit::File(edit), _) => match inside {
                Some(inside) => self.take_back_new_repository(change, edit, &path, inside),
                None => self.take_back_file(change, edit, &path),
            },
            (Edit::Repository(edit), _) => self.take_back_repository(change, edit, &path),
        };
        let is_locked_in = self.picture.slot(&path).is_err()
            && path.ancestors().skip(1).any(|folder| self.own_folders.contains(folder));
        let attempt = attempt.map_err(|stop| match stop {
            Stop::Leave(_) if is_locked_in => Obstacle::lasting(
                "it cannot be read until its folder has its mode back; then run this again",
            )
            .into(),
            stop => stop,
        });
        if attempt.is_err() && change.as_move().is_some() {
            self.standing_moves.push(change);
        }
        self.conclude(change, &path, attempt)
    }

    fn conclude(&mut self, change: &Change, path: &Path, attempt: Attempt) -> Result<()> {
        match attempt {
            Ok(()) => {}
            Err(Stop::Fault(error)) => return Err(error),
            // Its content stays within reach as a version, and nobody misses a temp file's name.
            Err(Stop::Leave(_)) if change.class == Class::Origin => self.mark_undone(change, path),
            Err(Stop::Leave(obstacle)) => {
                // The picture has no slot for a path that cannot be read, and needs none.
                if let Some(slot) =
                    self.picture.slot_mut(path).filter(|_| change.as_file().is_some())
                {
                    slot.is_stuck = true;
                }
                // A unit that is left out whole is named once.
                let is_excluded = self.exclusions.changes.contains_key(&change.id);
                let root = change
                    .unit
                    .as_ref()
                    .filter(|_| is_excluded)
                    .map(|it| self.locate_path(&it.root, false));
                let path = root.as_deref().unwrap_or(path);
                let action = Action::of(change, path, Expected::Earlier, Work::Leave(obstacle));
                self.actions.push(Action { reverts: vec![change.id], ..action });
            }
        }
        Ok(())
    }

    /// The change needs nothing done.
    pub fn mark_undone(&mut self, change: &Change, path: &Path) {
        // What an action is still to bring about is taken back only once that has been done.
        let pending = self.picture.slot_mut(path).and_then(|slot| slot.amendable);
        let at = pending.unwrap_or_else(|| {
            self.push(Action::of(change, path, Expected::Earlier, Work::Nothing))
        });
        self.actions[at].reverts.push(change.id);
    }

    pub fn push(&mut self, action: Action) -> usize {
        self.actions.push(action);
        self.actions.len() - 1
    }

    /// The later changes at and below a path, which replacing it takes back in passing.
    pub fn wiped_at(&mut self, path: &Path) -> Vec<ChangeId> {
        self.standing.take_from(path).into_iter().flat_map(|(_, changes)| changes).collect()
    }

    fn take_back_move(&mut self, change: &Change, moved: &Move, at: &Path) -> Attempt {
        let home = self.locate_path(&change.path, true);
        let moved_on = self.standing_moves.iter().rev().find(|later| later.path == *moved.to);
        if let Some(step) = moved_on.and_then(|later| self.selection.steps.get(&later.step)) {
            let who = if step.number == 0 {
                "an undo".to_owned()
            } else {
                format!("step {}", step.number)
            };
            return Err(Obstacle::lasting(format!("{who} has moved it on")).into());
        }
        let is_like_it = |this: &mut Self, path: &Path| -> Attempt<Option<bool>> {
            let inode = this.picture.inode_at(path)?;
            Ok(inode.map(|id| this.picture.inode(id).state.kind() == moved.moved.kind()))
        };
        let occupant = is_like_it(self, &home)?;
        match is_like_it(self, at)? {
            Some(true) => {}
            None if occupant == Some(true) && !moved.swaps => {
                self.mark_undone(change, &home);
                return Ok(());
            }
            None => return Err(Obstacle::lasting("it has been deleted or moved since").into()),
            Some(false) => {
                return Err(Obstacle::lasting("something else has taken its place").into());
            }
        }
        if lies_in(&home, at) || moved.swaps && occupant.is_none() {
            return Err(
                Obstacle::lasting(format!("{} is no longer as it was", home.display())).into()
            );
        }
        self.check_nothing_is_gained(change, at)?;
        self.check_database_is_free(at)?;
        self.check_can_change_names_beside(at)?;
        if occupant.is_some() && !moved.swaps {
            if !self.force {
                return Err(Obstacle::conflict(format!(
                    "its old name, {}, is in use",
                    home.display()
                ))
                .into());
            }
            self.remove_whole(change, &home)?;
        }
        self.make_folders_above(change, &home)?;
        let inode = self.picture.inode_at(at)?;
        let work = Work::Move { to: home.clone(), swaps: moved.swaps };
        let action = Action::of(change, at, self.picture.expected(inode), work);
        self.push(Action { reverts: vec![change.id], ..action });
        self.picture.rename(at, &home, moved.swaps);
        self.standing.rename(at, &home, moved.swaps);
        Ok(())
    }
}

/// By the change that made each, the changes that go with it.
pub type Absorbed = HashMap<ChangeId, Vec<ChangeId>>;
