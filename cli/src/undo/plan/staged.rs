//! Taking an edit out of git's index. What somebody has staged since stays staged.

use std::path::Path;

use super::Obstacle;
use super::picture::unreadable;
use super::repositories::Checkout;
use super::retrace::{Attempt, Retracing};
use crate::base::text::list_some;
use crate::undo::git::index;
use crate::undo::git::staging::Staging;
use crate::undo::model::{Content, FileState, Name, RepositoryEdit, RepositoryState};

const MOST_NAMED: usize = 5;
/// Git keeps these while the index holds the result of a merge that is not committed yet.
const SIGNS_OF_MERGE: [&str; 3] = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

impl Retracing<'_> {
    /// `wanted` has its refs and its HEAD already, and still the present index.
    pub fn with_index_taken_back(
        &mut self,
        recorded: &RepositoryEdit,
        present: &RepositoryState,
        wanted: Checkout,
        origin: &Path,
        path: &Path,
    ) -> Attempt<Checkout> {
        let RepositoryEdit { before, after, .. } = recorded;
        let is_another_branchs =
            wanted.state.head != before.head && present.head_commit != before.head_commit;
        let dropped = dropped_commits(recorded, present);
        let is_staged_since = ![before.staged, after.staged].contains(&present.staged);
        if is_another_branchs {
            return Ok(wanted);
        }
        if is_staged_since && recorded.changes_checkout() && !self.force {
            self.check_no_merge(path)?;
            self.check_commits_leave_staged_alone(recorded, present, &wanted, origin)?;
        }
        if dropped.is_none() && (!recorded.changes_index() || present.staged == before.staged) {
            return Ok(wanted);
        }
        if dropped.is_none() && !is_staged_since {
            return Ok(with_stored_index(wanted, before));
        }
        let bytes = self.present_index(present, &wanted)?;
        let (Some(bytes), Some(left), Some(found)) =
            (bytes, self.stored_index(after)?, self.stored_index(before)?)
        else {
            if !self.force {
                return Err(staged_since("files").into());
            }
            self.remark_on_replaced("files");
            return Ok(with_stored_index(wanted, before));
        };
        let of_index = |bytes: &[u8]| Staging::of_index(origin, bytes).map_err(unreadable);
        let of_commit = |commit: &Name| Staging::of_commit(origin, commit).map_err(unreadable);
        let old = of_index(&bytes)?;
        let mut new = old.clone();
        if let Some((last, base)) = dropped {
            // What is staged on top of them is nobody's commit, and stays.
            new.carry_over(&of_commit(last)?, &of_commit(base)?);
        }
        self.take_entries_back(&mut new, &of_index(&left)?, &of_index(&found)?)?;
        if new == old {
            return Ok(wanted);
        }
        let merged = new.write_over(origin, &bytes, &old).map_err(unreadable)?;
        let file = present.index.clone().or_else(|| before.index.clone());
        let state = RepositoryState {
            index: file.map(|file| FileState { content: Content::Unread, ..file }),
            staged: index::staged_digest(&merged),
            ..wanted.state
        };
        Ok(Checkout { state, index: Some(merged) })
    }

    fn take_entries_back(&mut self, now: &mut Staging, left: &Staging, found: &Staging) -> Attempt {
        let clashes = now.carry_over(left, found);
        if clashes.is_empty() {
            return Ok(());
        }
        let names = names_of(&clashes);
        if !self.force {
            return Err(staged_since(&names).into());
        }
        for path in &clashes {
            now.adopt(path, found);
        }
        self.remark_on_replaced(&names);
        Ok(())
    }

    fn remark_on_replaced(&mut self, names: &str) {
        let opposite = if self.selection.undo.is_some() { "undo" } else { "redo" };
        self.remarks.push(format!(
            "what somebody has staged since is replaced ({names}); `hermes-shim {opposite}` stages it again"
        ));
    }

    /// A file that is staged since builds on HEAD's, which must then stay the same.
    fn check_commits_leave_staged_alone(
        &self,
        recorded: &RepositoryEdit,
        present: &RepositoryState,
        wanted: &Checkout,
        origin: &Path,
    ) -> Attempt {
        let commits = recorded.after.head_commit.as_ref().zip(recorded.before.head_commit.as_ref());
        let Some((left, found)) = commits.filter(|_| !recorded.changes_index()) else {
            return Ok(());
        };
        let Some(bytes) = self.present_index(present, wanted)? else { return Ok(()) };
        let mut staged = Staging::of_index(origin, &bytes).map_err(unreadable)?;
        // If git has dropped a commit, it comes back only as the plan runs.
        let [Ok(left), Ok(found)] = [left, found].map(|it| Staging::of_commit(origin, it)) else {
            return Err(staged_since("files").into());
        };
        match &staged.carry_over(&left, &found)[..] {
            [] => Ok(()),
            clashes => Err(staged_since(&names_of(clashes)).into()),
        }
    }

    fn present_index(
        &self,
        present: &RepositoryState,
        wanted: &Checkout,
    ) -> Attempt<Option<Vec<u8>>> {
        match &wanted.index {
            Some(bytes) => Ok(Some(bytes.clone())),
            None => self.stored_index(present),
        }
    }

    /// `None` if the store does not have it. A repository with no index has no bytes.
    fn stored_index(&self, state: &RepositoryState) -> Attempt<Option<Vec<u8>>> {
        match &state.index {
            Some(file) => Ok(self.index.read(&file.content)?.ok()),
            None => Ok(Some(Vec::new())),
        }
    }

    fn check_no_merge(&mut self, repository: &Path) -> Attempt {
        for sign in SIGNS_OF_MERGE.map(|name| repository.join(name)) {
            let is_of_steps = || self.selection.all_selected().any(|change| change.path == sign);
            if !is_of_steps() && self.picture.inode_at(&sign)?.is_some() {
                return Err(Obstacle::conflict("somebody has begun a merge since").into());
            }
        }
        Ok(())
    }
}

fn staged_since(names: &str) -> Obstacle {
    Obstacle::conflict(format!("somebody has staged {names} since"))
}

fn names_of(paths: &[Vec<u8>]) -> String {
    let names: Vec<_> = paths.iter().map(|path| String::from_utf8_lossy(path)).collect();
    list_some(&names, MOST_NAMED)
}

fn with_stored_index(wanted: Checkout, before: &RepositoryState) -> Checkout {
    let state =
        RepositoryState { index: before.index.clone(), staged: before.staged, ..wanted.state };
    Checkout { index: state.index.is_none().then(Vec::new), state }
}

/// If the branch that is checked out has been moved since the edit: where it is, and where that left it.
fn dropped_commits<'s>(
    recorded: &'s RepositoryEdit,
    present: &'s RepositoryState,
) -> Option<(&'s Name, &'s Name)> {
    let branch = present.branch()?;
    let last = present.refs.get(&branch)?;
    let base = recorded.after.refs.get(&branch)?;
    (last != base && recorded.before.refs.get(&branch) != Some(last)).then_some((last, base))
}
