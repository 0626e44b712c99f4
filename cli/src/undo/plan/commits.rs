//! What a person should know of commits, branches and remotes when files or refs go back.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::select::Selection;
use super::{Action, Bytes, Obstacle, Work};
use crate::undo::error::Result;
use crate::undo::git::{Git, layout};
use crate::undo::model::{Change, FileState, Name, RepositoryEdit, Sum, UnitKind};
use crate::undo::store::Index;

const MOST_COMMITS_NAMED: usize = 5;
const MOST_PATHS_COMPARED: usize = 20;
const MOST_REFS_COMPARED: usize = 3;
const MOST_PATHS_ASKED: usize = 200;

/// What taking the edit back does, with the commits that go.
pub fn phrases_for(
    edit: &RepositoryEdit,
    repository: &Path,
    remarks: &mut Vec<String>,
) -> Vec<String> {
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
    let is_done = |work: &Work| !matches!(work, Work::Nothing | Work::Leave(_) | Work::Discard);
    let mut remarks = Vec::new();
    for (work_tree, paths) in by_work_tree(actions, is_done) {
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
        let mut args: Vec<&OsStr> = words.iter().map(AsRef::as_ref).collect();
        args.extend(paths.iter().take(MOST_PATHS_ASKED).map(|path| path.as_os_str()));
        // A repository with no commit has none that stays.
        let commit = Git::in_work_tree(work_tree).output(&args).unwrap_or_default();
        if !commit.is_empty() && is_committed(work_tree, &paths, selection, actions) {
            let commit = OsStr::from_bytes(commit.trim_ascii()).display();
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
        let committed = sum_in(&git, b"HEAD", inner);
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

/// `None` for a file that the commit does not have.
fn sum_in(git: &Git, commit: &[u8], inner: &Path) -> Option<Sum> {
    let name = [commit, b":", inner.as_os_str().as_bytes()].concat();
    let bytes = git.output(&["cat-file".as_ref(), "blob".as_ref(), OsStr::from_bytes(&name)]);
    bytes.ok().map(|bytes| Sum::of(&bytes))
}

/// The plain files that such work is done to, with their paths from their work tree.
fn by_work_tree(
    actions: &[Action],
    is_meant: impl Fn(&Work) -> bool,
) -> BTreeMap<&Path, Vec<&Path>> {
    let mut work_trees: HashMap<&Path, Option<&Path>> = HashMap::new();
    let mut by_work_tree: BTreeMap<&Path, Vec<&Path>> = BTreeMap::new();
    for action in actions.iter().filter(|it| it.unit.is_none() && is_meant(&it.work)) {
        let Some(folder) = action.path.parent() else { continue };
        let work_tree = work_trees
            .entry(folder)
            .or_insert_with(|| folder.ancestors().find(|it| it.join(".git").exists()));
        if let Some(work_tree) = *work_tree {
            by_work_tree.entry(work_tree).or_default().extend(action.path.strip_prefix(work_tree));
        }
    }
    by_work_tree
}

/// A file may look as it did before only because its change is in a stash, or on a branch that is
/// not checked out. It would come back from there, and so must not count as taken back.
pub fn leave_what_git_has_put_aside(selection: &Selection, actions: &mut [Action]) {
    let mut causes: HashMap<PathBuf, String> = HashMap::new();
    for (work_tree, paths) in by_work_tree(actions, |work| matches!(work, Work::Nothing)) {
        let repository = layout::repository_of_work_tree(work_tree);
        // Then the steps themselves have switched or stashed, and that goes back too.
        if selection.all_selected().any(|change| Some(&change.path) == repository.as_ref()) {
            continue;
        }
        let Some(holder) = holder_of(work_tree, &paths, selection) else { continue };
        let cause = match holder.strip_prefix("refs/heads/") {
            Some(branch) => format!("its change is on branch {branch}; switch to that first"),
            None => "its change is in the stash; apply that first".to_owned(),
        };
        causes.extend(paths.iter().map(|inner| (work_tree.join(inner), cause.clone())));
    }
    for action in actions.iter_mut().filter(|action| matches!(action.work, Work::Nothing)) {
        if let Some(cause) = causes.get(&action.path) {
            action.work = Work::Leave(Obstacle::conflict(cause));
        }
    }
}

/// A ref beside HEAD that has been committed to since, and has one of the files as a step left it.
fn holder_of(work_tree: &Path, paths: &[&Path], selection: &Selection) -> Option<String> {
    let git = Git::in_work_tree(work_tree);
    let count = format!("--count={MOST_REFS_COMPARED}");
    let format = "--format=%(committerdate:unix) %(refname)";
    let args = ["for-each-ref", "--no-merged=HEAD", "--sort=-committerdate", &count, format];
    // A repository with no commit has put nothing aside.
    let listing = git.output(&[&args[..], &["refs/heads", "refs/stash"]].concat()).ok()?;
    let listing = String::from_utf8_lossy(&listing);
    let refs: Vec<(i64, &str)> = (listing.lines().filter_map(|line| line.split_once(' ')))
        .filter_map(|(seconds, name)| Some((seconds.parse().ok()?, name)))
        .collect();
    for inner in paths.iter().take(MOST_PATHS_COMPARED) {
        let path = work_tree.join(inner);
        let mut changes = selection.all_selected().filter(|change| change.path == path);
        let Some(first) = changes.next() else { continue };
        let last = changes.next_back().unwrap_or(first);
        let Some((first_edit, last_edit)) = first.as_file().zip(last.as_file()) else { continue };
        let key = |state: &Option<FileState>| state.as_ref().and_then(|it| it.content.key());
        let left = key(&last_edit.after);
        if left == key(&first_edit.before) || left.is_none() && last_edit.after.is_some() {
            continue;
        }
        for (_, name) in refs.iter().filter(|(seconds, _)| *seconds >= last.time / 1_000_000) {
            if sum_in(&git, name.as_bytes(), inner) == left && sum_in(&git, b"HEAD", inner) != left
            {
                return Some((*name).to_owned());
            }
        }
    }
    None
}

/// Git deletes a remote's branches with the remote, and they are not saved.
pub fn remotes_to_fetch(
    index: &Index,
    selection: &Selection,
    actions: &[Action],
) -> Result<Vec<String>> {
    let mut remarks = Vec::new();
    for action in actions.iter().filter(|it| matches!(it.work, Work::Put { .. })) {
        let repository = action.unit.as_ref().filter(|unit| unit.kind == UnitKind::Repository);
        if repository.is_none_or(|unit| action.path != unit.root.join("config")) {
            continue;
        }
        let edits = || action.reverts.iter().filter_map(|id| selection.selected(*id)?.as_file());
        let left = edits().next().and_then(|edit| edit.after.as_ref());
        let found = edits().next_back().and_then(|edit| edit.before.as_ref());
        let Some((left, found)) = left.zip(found) else { continue };
        let (Ok(left), Ok(found)) = (index.read(&left.content)?, index.read(&found.content)?)
        else {
            continue;
        };
        let left = remotes_in(&left);
        for remote in remotes_in(&found).iter().filter(|remote| !left.contains(remote)) {
            remarks.push(format!(
                "remote-tracking branches do not go back; `git fetch {remote}` gets those of {remote}"
            ));
        }
    }
    Ok(remarks)
}

/// Git writes each remote's heading in this form.
fn remotes_in(config: &[u8]) -> Vec<String> {
    let config = String::from_utf8_lossy(config);
    let names = config.lines().filter_map(|it| it.strip_prefix("[remote \"")?.strip_suffix("\"]"));
    names.map(str::to_owned).collect()
}
