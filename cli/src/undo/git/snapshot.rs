//! How a repository stands, and which objects an edit leaves to git's garbage collection.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::path::Path;

use super::{Git, index, layout};
use crate::undo::disk::{Location, Source};
use crate::undo::model::{Name, RepositoryEdit, RepositoryState, Stash};

const STASH: &str = "refs/stash";
/// They say what a remote has, which no undo here changes.
const COPIES_OF_REMOTES: [&str; 2] = ["refs/remotes", "refs/prefetch"];
const OF_ONE_WORK_TREE: [&str; 3] = ["refs/bisect", "refs/rewritten", "refs/worktree"];

pub struct Snapshot {
    /// Its index's content is unread.
    pub state: RepositoryState,
    pub index: Vec<u8>,
    /// The objects that refs, HEAD and the stash name.
    tips: BTreeSet<String>,
}

impl Snapshot {
    pub fn take(repository: &Path) -> io::Result<Self> {
        let git = Git::of(repository);
        let index_file = Location::open(&repository.join("index"))?;
        let index = index::load(&index_file)?;
        let mut objects = BTreeMap::new();
        let mut refs = BTreeMap::new();
        let listing =
            git.output(&["for-each-ref", "--format=%(refname) %(objectname) %(symref)"])?;
        for line in listing.split(|&byte| byte == b'\n') {
            let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
            let [name, object, target] = fields[..] else { continue };
            let value =
                if target.is_empty() { object.to_vec() } else { [b"ref: ", target].concat() };
            objects.insert(Name::from_bytes(name.to_vec()), Name::from_bytes(object.to_vec()));
            refs.insert(Name::from_bytes(name.to_vec()), Name::from_bytes(value));
        }
        objects.retain(|name, _| !COPIES_OF_REMOTES.iter().any(|start| name.starts_with(start)));
        let is_linked = layout::shared_folder(repository) != repository;
        let has_stashes = refs.remove(&Name(STASH.into())).is_some() && !is_linked;
        refs.retain(|name, _| match is_linked {
            true => OF_ONE_WORK_TREE.iter().any(|start| name.starts_with(start)),
            false => objects.contains_key(name),
        });
        let head = read_head(&git, &index_file)?;
        let head_commit = match head.symbolic_target() {
            Some(branch) => objects.get(&branch).cloned(),
            None => Some(head.clone()),
        };
        let stashes = if has_stashes { read_stashes(&git)? } else { Vec::new() };
        let named = objects.values().chain(&head_commit).map(text);
        let tips = named.chain(stashes.iter().map(|stash| stash.commit.clone())).collect();
        let staged = index::staged_digest(&index);
        let state = RepositoryState {
            refs,
            head,
            head_commit,
            stashes,
            index: index_file.status()?,
            staged,
        };
        Ok(Self { state, index, tips })
    }

    /// What to give [`pack`] for the objects that `edit`, which ends in this snapshot, may have made
    /// unreachable. `old_index` is the index before it. Empty if there can be none.
    pub fn revisions_lost_by(
        &self,
        repository: &Path,
        edit: &RepositoryEdit,
        old_index: &[u8],
    ) -> io::Result<Vec<u8>> {
        let mut wanted: BTreeSet<String> = old_tips(edit).into_iter().collect();
        wanted.retain(|tip| !self.tips.contains(tip));
        if edit.changes_index() {
            let still_staged: HashSet<String> =
                index::staged_objects(&self.index).into_iter().collect();
            let mut unstaged: HashSet<String> =
                index::staged_objects(old_index).into_iter().collect();
            unstaged.retain(|object| !still_staged.contains(object));
            if let Some(commit) = edit.before.head_commit.as_ref().filter(|_| !unstaged.is_empty())
            {
                let tree = Git::of(repository).output(&["ls-tree", "-r", &text(commit)])?;
                for line in String::from_utf8_lossy(&tree).lines() {
                    unstaged.remove(line.split([' ', '\t']).nth(2).unwrap_or_default());
                }
            }
            wanted.extend(unstaged);
        }
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let lines = wanted.iter().map(|object| format!("{object}\n"));
        Ok(lines.chain(self.tips.iter().map(|tip| format!("^{tip}\n"))).collect::<String>().into())
    }
}

/// The objects that an edit's refs, HEAD and stash named before it.
pub fn old_tips(edit: &RepositoryEdit) -> Vec<String> {
    let old_head = Some(&edit.before.head).filter(|head| **head != edit.after.head);
    let values = edit.before.refs.values().chain(old_head);
    let stashes = edit.before.stashes.iter().filter(|stash| !edit.after.stashes.contains(stash));
    let direct = values.filter(|value| value.symbolic_target().is_none());
    direct.map(text).chain(stashes.map(|stash| stash.commit.clone())).collect()
}

/// What to give [`pack`] for the commits and tags that no ref and no reflog leads to.
pub fn dangling_revisions(repository: &Path) -> io::Result<Vec<u8>> {
    let git = Git::of(repository);
    let report = git.output(&["fsck", "--connectivity-only", "--dangling", "--no-progress"])?;
    let report = String::from_utf8_lossy(&report);
    let dangling = report.lines().filter_map(|line| {
        line.strip_prefix("dangling commit ").or(line.strip_prefix("dangling tag "))
    });
    let mut revisions: String = dangling.map(|object| format!("{object}\n")).collect();
    if !revisions.is_empty() {
        revisions.extend(Snapshot::take(repository)?.tips.iter().map(|tip| format!("^{tip}\n")));
    }
    Ok(revisions.into())
}

/// Writes a pack to an empty file, and says whether it holds any object.
pub fn pack(repository: &Path, revisions: &[u8], output: &File) -> io::Result<bool> {
    let args = ["pack-objects", "--quiet", "--revs", "--stdout", "--missing=allow-any"];
    Git::of(repository).feed_into(&args, revisions, output)?;
    let mut count = [0; 4];
    std::os::unix::fs::FileExt::read_exact_at(output, &mut count, 8)?;
    Ok(count != [0; 4])
}

fn text(name: &Name) -> String {
    name.to_string_lossy().into_owned()
}

fn read_head(git: &Git, inside: &Location) -> io::Result<Name> {
    if !inside.beside("reftable").exists() {
        let file = Source::open(&inside.beside("HEAD"))?.start(4096).bytes()?;
        return Ok(Name::from_bytes(file.trim_ascii().to_vec()));
    }
    Ok(Name::from_bytes(match git.line(&["symbolic-ref", "--quiet", "HEAD"]) {
        Ok(branch) => [b"ref: ", &branch[..]].concat(),
        // It is detached.
        Err(_) => git.line(&["rev-parse", "HEAD"])?,
    }))
}

fn read_stashes(git: &Git) -> io::Result<Vec<Stash>> {
    let log = git.output(&["log", "--walk-reflogs", "--format=%H %gs", STASH, "--"])?;
    let log = String::from_utf8_lossy(&log);
    let entries = log.lines().rev().filter_map(|line| line.split_once(' '));
    Ok(entries
        .map(|(commit, text)| Stash { commit: commit.into(), message: text.into() })
        .collect())
}
