//! Taking back what git did, for each ref only if it still has the value that the steps left.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::commits::phrases_for;
use super::picture::unreadable;
use super::retrace::{Attempt, Retracing};
use super::{Action, Bytes, Expected, Obstacle, Work, units};
use crate::undo::disk::state_at;
use crate::undo::git::index::staged_digest;
use crate::undo::git::layout::{self, Part};
use crate::undo::git::snapshot::{Snapshot, old_tips};
use crate::undo::git::{Git, lock};
use crate::undo::model::{
    Change, ChangeId, Content, Edit, FileEdit, FileState, Name, RepositoryEdit, RepositoryState,
};

/// Besides these, each ref has a lock of its own.
const LOCKS: [&str; 5] =
    [lock::NAME, "HEAD.lock", "packed-refs.lock", "refs/stash.lock", "reftable/tables.list.lock"];

/// The repositories on the disk, as the actions so far would leave them.
#[derive(Default)]
pub struct Repositories {
    states: HashMap<PathBuf, Checkout>,
    /// The commits that HEAD has led to, now or on the way back. A linked work tree's branch moves
    /// in a change of its own, a moment before or after its index.
    commits: HashSet<Option<Name>>,
}

#[derive(Clone)]
pub struct Checkout {
    pub state: RepositoryState,
    /// The bytes of its index, unless the store has them.
    pub index: Option<Vec<u8>>,
}

impl Retracing<'_> {
    pub fn take_back_repository(
        &mut self,
        change: &Change,
        recorded: &RepositoryEdit,
        path: &Path,
    ) -> Attempt {
        let Some(id) = self.picture.inode_at(path)? else {
            return Err(Obstacle::lasting("the repository has been deleted since").into());
        };
        let origin =
            self.picture.inode(id).origin.clone().filter(|it| layout::is_repository_at(it));
        // An earlier action brings it back as the steps left it.
        let Some(origin) = origin else {
            let edit = Box::new(recorded.clone());
            let work = Work::Repository { edit, index: Bytes::Stored, phrases: Vec::new() };
            self.push_repository(change, path, work, Vec::new());
            return Ok(());
        };
        self.check_can_change_names_beside(&path.join("HEAD"))?;
        self.check_locks(recorded, &origin, path)?;
        self.check_work_trees(change, recorded, &origin)?;
        let present = self.present_checkout(recorded, &origin, path)?;
        let wanted = self.wanted_checkout(recorded, &present, &origin, path)?;
        let edit = Box::new(RepositoryEdit {
            objects: recorded.objects.clone(),
            ..RepositoryEdit::between(wanted.state.clone(), present.state)
        });
        self.check_objects(&edit, &origin)?;
        let index = wanted.index.clone().filter(|_| edit.changes_index());
        // What an earlier action has put there is no longer the last word.
        for name in ["HEAD", "index"] {
            if let Some(slot) = self.picture.slot_mut(&path.join(name)) {
                slot.amendable = None;
            }
        }
        if edit.changes_index() {
            self.note_index(&edit, index.clone(), path)?;
        }
        let before = &recorded.before;
        let commits = before.refs.values().cloned().map(Some);
        self.repositories.commits.extend(commits.chain([before.head_commit.clone(), None]));
        self.repositories.states.insert(origin.clone(), wanted);
        if edit.is_nothing() && !lock::is_abandoned(&origin) {
            self.mark_undone(change, path);
            return Ok(());
        }
        let wiped = self.wiped_by(&edit, path);
        let phrases = phrases_for(&edit, &origin, &mut self.remarks);
        let index = index.map_or(Bytes::Stored, Bytes::Merged);
        self.push_repository(change, path, Work::Repository { edit, index, phrases }, wiped);
        Ok(())
    }

    fn push_repository(&mut self, change: &Change, path: &Path, work: Work, wiped: Vec<ChangeId>) {
        let reverts = wiped.into_iter().chain([change.id]).collect();
        self.push(Action { reverts, ..Action::of(change, path, Expected::Earlier, work) });
    }

    /// The later changes that did no more than move refs which `--force` now puts back.
    fn wiped_by(&mut self, edit: &RepositoryEdit, path: &Path) -> Vec<ChangeId> {
        let refs = edit.changed_refs();
        let is_wiped = |later: &RepositoryEdit| {
            let moved = later.changed_refs();
            !moved.is_empty()
                && moved.is_subset(&refs)
                && later.before.head == later.after.head
                && !later.changes_stashes()
        };
        let Some(standing) = self.standing.get_mut(path) else { return Vec::new() };
        let mut wiped = Vec::new();
        for later in self.selection.history.iter().rev() {
            if matches!(&later.edit, Edit::Repository(it) if is_wiped(it))
                && standing.contains(&later.id)
            {
                wiped.push(later.id);
            }
        }
        standing.retain(|id| !wiped.contains(id));
        wiped
    }

    fn check_locks(&mut self, edit: &RepositoryEdit, origin: &Path, path: &Path) -> Attempt {
        let mut locks = Vec::from(LOCKS.map(PathBuf::from));
        for name in edit.changed_refs() {
            locks.push(Name::from_bytes([name.bytes(), b".lock"].concat()).0);
        }
        for name in locks {
            let is_ours = || name == Path::new(lock::NAME) && lock::is_abandoned(origin);
            if self.picture.inode_at(&path.join(&name))?.is_some() && !is_ours() {
                return Err(Obstacle::git_at_work(&name).into());
            }
        }
        Ok(())
    }

    fn present_checkout(
        &mut self,
        recorded: &RepositoryEdit,
        origin: &Path,
        path: &Path,
    ) -> Attempt<Checkout> {
        let mut present = match self.repositories.states.get(origin) {
            Some(known) => known.clone(),
            None => {
                let Snapshot { state, index, .. } = Snapshot::take(origin).map_err(unreadable)?;
                self.repositories.commits.insert(state.head_commit.clone());
                Checkout { state, index: Some(index) }
            }
        };
        if let Some((_, head)) = self.restored_file(&path.join("HEAD"))? {
            present.state.head = Name::from_bytes(head.trim_ascii().to_vec());
        }
        for (name, value) in &recorded.after.refs {
            // A ref that was deleted as a file is brought back by an earlier action.
            let file = self.picture.inode_at(&path.join(&**name))?.map(|id| self.picture.inode(id));
            if file.is_some_and(|file| file.origin.is_none() && file.state.is_file()) {
                present.state.refs.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        if self.picture.inode_at(&path.join("index"))?.is_none() {
            present.state.index = None;
            present.state.staged = staged_digest(&[]);
            present.index = Some(Vec::new());
        } else if let Some((file, bytes)) = self.restored_file(&path.join("index"))? {
            present.state.index = Some(file);
            present.state.staged = staged_digest(&bytes);
            present.index = None;
        }
        Ok(present)
    }

    /// The state and the bytes that an earlier action has put at a path as a file.
    fn restored_file(&mut self, path: &Path) -> Attempt<Option<(FileState, Vec<u8>)>> {
        let slot = self.picture.slot(path)?;
        let inode = slot.inode.filter(|_| slot.amendable.is_some());
        let Some(state) = inode.map(|id| self.picture.inode(id).state.clone()) else {
            return Ok(None);
        };
        Ok(self.index.read(&state.content)?.ok().map(|bytes| (state, bytes)))
    }

    /// A step may also have changed the index as a file, as `rm .git/index` does.
    fn note_index(
        &mut self,
        edit: &RepositoryEdit,
        merged: Option<Vec<u8>>,
        path: &Path,
    ) -> Attempt {
        let path = path.join("index");
        self.picture.slot(&path)?;
        let id = edit.before.index.clone().map(|state| self.picture.add(state, None));
        if let Some(id) = id {
            self.picture.inode_mut(id).bytes = Some(merged.map_or(Bytes::Stored, Bytes::Merged));
        }
        self.picture.set(&path, id, None);
        Ok(())
    }

    /// The present state without the recorded edit.
    fn wanted_checkout(
        &mut self,
        recorded: &RepositoryEdit,
        present: &Checkout,
        origin: &Path,
        path: &Path,
    ) -> Attempt<Checkout> {
        let before = &recorded.before;
        let mut wanted = present.state.clone();
        for name in recorded.changed_refs() {
            match before.refs.get(name) {
                Some(value) => wanted.refs.insert(name.clone(), value.clone()),
                None => wanted.refs.remove(name),
            };
        }
        if before.head != recorded.after.head {
            wanted.head = before.head.clone();
        }
        if recorded.changes_stashes() {
            wanted.stashes = recorded.stashes_without_it(&present.state.stashes);
        }
        let is_back = wanted == present.state
            && (!recorded.changes_index() || present.state.staged == before.staged);
        if !is_back
            && !self.force
            && let Some(cause) = later_work(recorded, &present.state, &self.repositories.commits)
        {
            return Err(Obstacle::conflict(cause).into());
        }
        let wanted = Checkout { state: wanted, index: present.index.clone() };
        self.with_index_taken_back(recorded, &present.state, wanted, origin, path)
    }

    /// A branch must not go or move under a work tree that the record knows nothing of.
    fn check_work_trees(&self, change: &Change, edit: &RepositoryEdit, origin: &Path) -> Attempt {
        for (folder, branch) in layout::branches_of_work_trees(origin) {
            if self.force || !edit.after.refs.contains_key(&branch) {
                continue;
            }
            let is_in_folder = |it: &Change| it.path.starts_with(&folder);
            let is_in_the_way = if edit.before.refs.contains_key(&branch) {
                // The step may have run there, and a commit can leave that folder as it is.
                let head = state_at(&folder.join("HEAD")).map_err(unreadable)?;
                head.is_some_and(|head| head.mtime / 1000 > change.time)
                    && !self.selection.history.iter().any(is_in_folder)
            } else {
                !self.selection.all_selected().any(is_in_folder)
            };
            if is_in_the_way {
                let cause = format!("{} is checked out in another work tree", branch.display());
                return Err(Obstacle::conflict(cause).into());
            }
        }
        Ok(())
    }

    fn check_objects(&self, edit: &RepositoryEdit, origin: &Path) -> Attempt {
        let tips = old_tips(edit);
        if tips.is_empty() || edit.objects == Content::Unread {
            return Ok(());
        }
        let Err(lack) = self.index.verify(&edit.objects)? else { return Ok(()) };
        let answers = Git::of(origin)
            .feed(&["cat-file", "--batch-check"], (tips.join("\n") + "\n").as_bytes());
        match memchr::memmem::find(&answers.map_err(unreadable)?, b" missing") {
            Some(_) => Err(Obstacle::lasting(format!(
                "git has dropped its old commits, which are not saved: {lack}"
            ))
            .into()),
            None => Ok(()),
        }
    }

    /// `inside` are the changes in it, which go with it.
    pub fn take_back_new_repository(
        &mut self,
        change: &Change,
        edit: &FileEdit,
        path: &Path,
        inside: Vec<ChangeId>,
    ) -> Attempt {
        let present = self.picture.inode_at(path)?;
        let folder = present.map(|id| self.picture.inode(id)).filter(|it| it.state.is_folder());
        let Some(folder) = folder else {
            self.take_back_file(change, edit, path)?;
            let action = Action::of(change, path, Expected::Earlier, Work::Nothing);
            self.push(Action { reverts: inside, ..action });
            return Ok(());
        };
        let matters = |inner: &Path| {
            layout::part_of(inner) != Part::Incidental && inner != Path::new("index")
        };
        let touched = folder.origin.as_ref().filter(|_| !self.force).and_then(|origin| {
            units::foreign_file(self.selection, change, &change.path, origin, matters)
        });
        if let Some(name) = touched {
            return Err(Obstacle::conflict(format!(
                "somebody has worked in this repository since ({name})"
            ))
            .into());
        }
        let whole =
            Change { unit: Some(crate::undo::classify::repository_unit(path)), ..change.clone() };
        let mut last = self.remove_whole(&whole, path)?;
        if edit.before.is_some() {
            last = self.replace(change, path, edit.before.clone(), Bytes::Stored, false)?;
        }
        self.actions[last].reverts.extend(inside.into_iter().chain([change.id]));
        Ok(())
    }
}

/// What somebody has done since the edit that taking it back would undo too.
fn later_work(
    edit: &RepositoryEdit,
    present: &RepositoryState,
    commits: &HashSet<Option<Name>>,
) -> Option<String> {
    let RepositoryEdit { before, after, .. } = edit;
    let changed = edit.changed_refs();
    for &name in &changed {
        if ![after.refs.get(name), before.refs.get(name)].contains(&present.refs.get(name)) {
            return Some(format!("{} has been moved since", name.display()));
        }
    }
    let moves_checked_out = present.branch().is_some_and(|branch| changed.contains(&branch));
    if !edit.changes_checkout() && !moves_checked_out {
        return None;
    }
    // An undo that was killed has taken the branch back already, and not yet the index.
    let is_known = moves_checked_out
        || [after, before].iter().any(|state| commits.contains(&state.head_commit));
    if ![&after.head, &before.head].contains(&&present.head) {
        let former = after.checked_out();
        Some(format!("another branch has been checked out since; switch back to {former} first"))
    } else if !is_known {
        Some("somebody has committed since".into())
    } else {
        None
    }
}
