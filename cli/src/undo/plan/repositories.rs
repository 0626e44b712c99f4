//! Taking back what git did, for each ref only if it still has the value that the steps left.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::retrace::{Attempt, Retracing};
use super::select::Selection;
use super::{Action, Bytes, Expected, Obstacle, Work, units};
use crate::undo::git::Git;
use crate::undo::git::layout::{self, Part};
use crate::undo::git::snapshot::{Snapshot, old_tips};
use crate::undo::model::{
    Change, ChangeId, Content, FileEdit, FileState, Name, RepositoryEdit, RepositoryState, Sum,
};

const MOST_COMMITS_NAMED: usize = 5;
const MOST_PATHS_COMPARED: usize = 20;
const MOST_PATHS_ASKED: usize = 200;

/// The repositories on the disk, as the actions so far would leave them.
#[derive(Default)]
pub struct Repositories {
    states: HashMap<PathBuf, RepositoryState>,
    /// The commits that HEAD has led to, now or on the way back. A linked work tree's branch moves
    /// in a change of its own, a moment before or after its index.
    commits: HashSet<Option<Name>>,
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
        let (edit, phrases) = match origin {
            Some(origin) => {
                self.check_can_change_names_beside(&path.join("HEAD"))?;
                if origin.join("index.lock").exists() {
                    return Err(
                        Obstacle::lasting("git is at work in it, as its index.lock says").into()
                    );
                }
                self.check_work_trees(recorded, &origin)?;
                let edit = self.edit_from_present(recorded, &origin, path)?;
                self.check_objects(&edit, &origin)?;
                let phrases = phrases_for(&edit, &origin, &mut self.remarks);
                (edit, phrases)
            }
            // An earlier action brings it back as the steps left it.
            None => (recorded.clone(), Vec::new()),
        };
        if edit.is_nothing() {
            self.mark_undone(change, path);
            return Ok(());
        }
        let work = Work::Repository { edit: Box::new(edit), phrases };
        self.push(Action {
            reverts: vec![change.id],
            ..Action::of(change, path, Expected::Earlier, work)
        });
        Ok(())
    }

    /// The edit that leads from the recorded state before to the present one.
    fn edit_from_present(
        &mut self,
        recorded: &RepositoryEdit,
        origin: &Path,
        path: &Path,
    ) -> Attempt<RepositoryEdit> {
        let Repositories { states, commits } = &mut self.repositories;
        if !states.contains_key(origin) {
            let snapshot = Snapshot::take(origin).map_err(super::picture::unreadable)?;
            commits.insert(snapshot.state.head_commit.clone());
            states.insert(origin.to_owned(), snapshot.state);
        }
        let present = states.get_mut(origin).expect("it has just been added");
        let RepositoryEdit { before, after, objects } = recorded;
        for (name, value) in &after.refs {
            // A ref that was deleted as a file is brought back by an earlier action.
            let file = self.picture.inode_at(&path.join(&**name))?.map(|id| self.picture.inode(id));
            if file.is_some_and(|file| file.origin.is_none() && file.state.is_file()) {
                present.refs.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        let mut wanted = present.clone();
        for name in recorded.changed_refs() {
            match before.refs.get(name) {
                Some(value) => wanted.refs.insert(name.clone(), value.clone()),
                None => wanted.refs.remove(name),
            };
        }
        if before.head != after.head {
            wanted.head = before.head.clone();
        }
        if recorded.changes_stashes() {
            wanted.stashes = before.stashes.clone();
        }
        if recorded.changes_index() {
            wanted.index = before.index.clone();
            wanted.staged = before.staged;
        }
        let edit = RepositoryEdit {
            objects: objects.clone(),
            ..RepositoryEdit::between(wanted.clone(), present.clone())
        };
        if let Some(cause) =
            later_work(recorded, present, commits).filter(|_| !self.force && !edit.is_nothing())
        {
            return Err(Obstacle::conflict(cause).into());
        }
        commits.extend(
            before.refs.values().cloned().map(Some).chain([before.head_commit.clone(), None]),
        );
        *present = wanted;
        Ok(edit)
    }

    /// A branch that goes must not be in use in a work tree that the steps know nothing of.
    fn check_work_trees(&self, edit: &RepositoryEdit, origin: &Path) -> Attempt {
        for (folder, branch) in layout::branches_of_work_trees(origin) {
            let goes =
                edit.after.refs.contains_key(&branch) && !edit.before.refs.contains_key(&branch);
            let is_theirs = || self.selection.all_selected().any(|it| it.path.starts_with(&folder));
            if goes && !self.force && !is_theirs() {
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
        match memchr::memmem::find(&answers.map_err(super::picture::unreadable)?, b" missing") {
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
    if edit.changes_stashes() && ![&after.stashes, &before.stashes].contains(&&present.stashes) {
        return Some("the stash has been changed since".into());
    }
    let moves_checked_out = present.branch().is_some_and(|branch| changed.contains(&branch));
    if !edit.changes_checkout() && !moves_checked_out {
        return None;
    }
    if ![&after.head, &before.head].contains(&&present.head) {
        Some("another branch has been checked out since".into())
    } else if !commits.contains(&after.head_commit) {
        Some("somebody has committed since".into())
    } else if ![after.staged, before.staged].contains(&present.staged) {
        Some("somebody has staged files since".into())
    } else {
        None
    }
}

/// What taking the edit back does, with the commits that go.
fn phrases_for(edit: &RepositoryEdit, repository: &Path, remarks: &mut Vec<String>) -> Vec<String> {
    let backwards = RepositoryEdit {
        before: edit.after.clone(),
        after: edit.before.clone(),
        objects: edit.objects.clone(),
    };
    let mut phrases = backwards.describe();
    let git = Git::of(repository);
    let direct = |value: &&Name| value.symbolic_target().is_none();
    let going: Vec<String> =
        edit.after.refs.values().filter(direct).map(|it| it.display().to_string()).collect();
    if going.is_empty() {
        return phrases;
    }
    let mut args = vec![
        "log".to_owned(),
        "--format=%H %s".into(),
        format!("--max-count={}", MOST_COMMITS_NAMED + 1),
    ];
    args.extend(going);
    args.push("--not".into());
    args.extend(edit.before.refs.values().filter(direct).map(|it| it.display().to_string()));
    args.extend(edit.changed_refs().iter().map(|name| format!("--exclude={}", name.display())));
    args.extend([
        "--exclude=refs/remotes/*".into(),
        "--exclude=refs/stash".into(),
        "--glob=refs/*".into(),
        "--".into(),
    ]);
    // Without the list, the branches are still named.
    let log = git.output(&args).unwrap_or_default();
    for (position, line) in String::from_utf8_lossy(&log).lines().enumerate() {
        let (commit, subject) = line.split_once(' ').unwrap_or((line, ""));
        let short = commit.get(..8).unwrap_or(commit);
        if position == MOST_COMMITS_NAMED {
            phrases.push("and earlier commits go".into());
            break;
        }
        phrases.push(format!("commit {short} goes: {subject}"));
        let remotes = git.line(&[
            "for-each-ref",
            "--count=1",
            "--format=%(refname:short)",
            "--contains",
            commit,
            "refs/remotes",
        ]);
        if let Some(remote) = remotes.ok().filter(|remote| !remote.is_empty()) {
            remarks.push(format!(
                "commit {short} has been pushed, and {} keeps it",
                String::from_utf8_lossy(&remote)
            ));
        }
    }
    phrases
}

/// A file must not go back without a word while the commit that has its change stays.
pub fn commits_that_stay(selection: &Selection, actions: &[Action]) -> Vec<String> {
    let Some(first) = selection.all_selected().next().filter(|_| selection.undo.is_none()) else {
        return Vec::new();
    };
    let mut work_trees: HashMap<&Path, Option<&Path>> = HashMap::new();
    let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for action in actions.iter().filter(|it| {
        it.unit.is_none() && !matches!(it.work, Work::Nothing | Work::Leave(_) | Work::Discard)
    }) {
        let Some(folder) = action.path.parent() else { continue };
        let work_tree = work_trees
            .entry(folder)
            .or_insert_with(|| folder.ancestors().find(|it| it.join(".git").exists()));
        if let Some(work_tree) = *work_tree {
            by_work_tree.entry(work_tree).or_default().extend(action.path.strip_prefix(work_tree));
        }
    }
    let mut remarks = Vec::new();
    for (work_tree, paths) in by_work_tree {
        let Some(repository) = layout::repository_of_work_tree(work_tree) else { continue };
        let takes_commits_back = |action: &Action| match &action.work {
            Work::Repository { edit, .. } => {
                action.path == layout::shared_folder(&repository) && !edit.changed_refs().is_empty()
                    || action.path == repository && edit.before.head != edit.after.head
            }
            Work::Remove => action.path == repository,
            _ => false,
        };
        if actions.iter().any(takes_commits_back) {
            continue;
        }
        let since = format!("--since=@{}", first.time / 1_000_000);
        let words = ["--literal-pathspecs", "log", "-1", "--format=%h (%s)", &since, "HEAD", "--"];
        let mut args: Vec<&std::ffi::OsStr> = words.iter().map(AsRef::as_ref).collect();
        args.extend(paths.iter().take(MOST_PATHS_ASKED).map(|path| path.as_os_str()));
        // A repository with no commit has none that stays.
        let commit = Git::in_work_tree(work_tree).output(&args).unwrap_or_default();
        if !commit.is_empty() && is_committed(work_tree, &paths, selection, actions) {
            let commit = std::ffi::OsStr::from_bytes(commit.trim_ascii()).display();
            remarks.push(format!(
                "commit {commit} stays, and has changes that are taken back in the files"
            ));
        }
    }
    remarks
}

/// Whether HEAD has one of the files as the steps left it. Commits count in seconds, so their times
/// alone would blame one that was made just before the steps.
fn is_committed(
    work_tree: &Path,
    paths: &[&Path],
    selection: &Selection,
    actions: &[Action],
) -> bool {
    let git = Git::in_work_tree(work_tree);
    paths.iter().take(MOST_PATHS_COMPARED).any(|inner| {
        let path = work_tree.join(inner);
        let mut name = std::ffi::OsString::from("HEAD:");
        name.push(inner);
        // It fails for a file that HEAD does not have.
        let committed =
            git.output(&["cat-file".as_ref(), "blob".as_ref(), &*name]).ok().map(|it| Sum::of(&it));
        let edits =
            || selection.all_selected().filter(|it| it.path == path).filter_map(Change::as_file);
        let is_as_committed =
            |state: &Option<FileState>| state.as_ref().and_then(|it| it.content.key()) == committed;
        let is_merged = |it: &Action| {
            it.path == path && matches!(it.work, Work::Put { bytes: Bytes::Merged(_), .. })
        };
        edits().next().is_some_and(|first| !is_as_committed(&first.before))
            && (edits().any(|edit| is_as_committed(&edit.after)) || actions.iter().any(is_merged))
    })
}
