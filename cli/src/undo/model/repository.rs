//! A git repository, as git knows it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Content, FileState, Name, is_default};

/// A ref's value is an object's name, or `ref: ` and another ref's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepositoryState {
    /// Without the stash and without copies of remote branches. A linked work tree has none.
    pub refs: BTreeMap<Name, Name>,
    pub head: Name,
    /// The commit that `head` leads to, if its branch has one yet.
    pub head_commit: Option<Name>,
    /// Oldest first.
    pub stashes: Vec<Stash>,
    pub index: Option<FileState>,
    /// Sums up what is staged, without the times and inodes that git keeps for speed.
    pub staged: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stash {
    pub commit: String,
    pub message: String,
}

/// Both states hold only the refs that differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RepositoryEdit {
    pub before: RepositoryState,
    pub after: RepositoryState,
    /// A pack of the objects that only `before` leads to. It is unread if there are none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objects: Content,
}

impl RepositoryEdit {
    pub fn between(mut before: RepositoryState, mut after: RepositoryState) -> Self {
        let is_same = |name: &&Name| before.refs.get(*name) == after.refs.get(*name);
        let same: Vec<Name> = before.refs.keys().filter(is_same).cloned().collect();
        for name in &same {
            before.refs.remove(name);
            after.refs.remove(name);
        }
        if before.staged == after.staged {
            before.index = None;
            after.index = None;
        }
        Self { before, after, objects: Content::Unread }
    }

    pub fn changed_refs(&self) -> BTreeSet<&Name> {
        self.before.refs.keys().chain(self.after.refs.keys()).collect()
    }

    pub fn changes_index(&self) -> bool {
        self.before.staged != self.after.staged
    }

    pub fn changes_stashes(&self) -> bool {
        self.before.stashes != self.after.stashes
    }

    /// Whether it changes HEAD, the commit there or the index, which must agree with each other.
    pub fn changes_checkout(&self) -> bool {
        self.changes_index()
            || self.before.head != self.after.head
            || self.before.branch().is_some_and(|branch| self.changed_refs().contains(&branch))
    }

    pub fn is_nothing(&self) -> bool {
        self.objects.key().is_none()
            && self.changed_refs().is_empty()
            && !self.changes_checkout()
            && !self.changes_stashes()
    }

    /// The edit that has the effect of this one and then `later`.
    pub fn then(&self, later: &Self) -> Self {
        // An edit that only keeps objects knows nothing of the repository's state.
        if later.before == later.after {
            return self.clone();
        }
        if self.before == self.after {
            return later.clone();
        }
        let mut before = self.before.clone();
        let mut after = later.after.clone();
        let own_refs = self.changed_refs();
        let later_refs = later.changed_refs();
        for (name, value) in &later.before.refs {
            if !own_refs.contains(name) {
                before.refs.insert(name.clone(), value.clone());
            }
        }
        for (name, value) in &self.after.refs {
            if !later_refs.contains(name) {
                after.refs.insert(name.clone(), value.clone());
            }
        }
        Self::between(before, after)
    }

    /// The stashes that are `present`, without those that this edit added and with those that it dropped.
    pub fn stashes_without_it(&self, present: &[Stash]) -> Vec<Stash> {
        let was_there = |stash: &&Stash| self.before.stashes.contains(stash);
        let was_left = |stash: &&Stash| self.after.stashes.contains(stash);
        let old = self.before.stashes.iter().filter(|it| present.contains(it) || !was_left(it));
        let mut stashes: Vec<Stash> = old.cloned().collect();
        for later in present.iter().filter(|it| !was_there(it) && !was_left(it)) {
            // An undo that was killed may have left one twice.
            if !stashes.contains(later) {
                stashes.push(later.clone());
            }
        }
        stashes
    }

    pub fn contents(&self) -> Vec<&Content> {
        let indexes = self.before.index.iter().chain(&self.after.index);
        indexes.map(|index| &index.content).chain([&self.objects]).collect()
    }

    /// What happened to branches, tags, HEAD, the stash and the index, a phrase for each.
    pub fn describe(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        for name in self.changed_refs() {
            let title = title_of(name);
            phrases.push(match (self.before.refs.get(name), self.after.refs.get(name)) {
                (Some(old), Some(new)) => format!("{title}: {} → {}", short(old), short(new)),
                (Some(old), None) => format!("{title} deleted (was {})", short(old)),
                (None, Some(new)) => format!("{title} created at {}", short(new)),
                (None, None) => continue,
            });
        }
        if self.before.head != self.after.head {
            phrases.push(format!(
                "HEAD: {} → {}",
                short(&self.before.head),
                short(&self.after.head)
            ));
        }
        for stash in self.before.stashes.iter().filter(|it| !self.after.stashes.contains(it)) {
            phrases.push(format!("stash dropped: {}", stash.message));
        }
        for stash in self.after.stashes.iter().filter(|it| !self.before.stashes.contains(it)) {
            phrases.push(format!("stash added: {}", stash.message));
        }
        if phrases.is_empty() && self.changes_index() {
            phrases.push("what is staged".into());
        }
        if phrases.is_empty() && self.objects != Content::Unread {
            phrases.push("commits that nothing names".into());
        }
        phrases
    }
}

impl RepositoryState {
    /// The ref that HEAD names, unless it is detached.
    pub fn branch(&self) -> Option<Name> {
        self.head.symbolic_target()
    }

    /// Its branch or its commit, as `git switch` takes it.
    pub fn checked_out(&self) -> String {
        short(&self.head)
    }
}

impl Name {
    /// For a ref's value that names another ref.
    pub fn symbolic_target(&self) -> Option<Self> {
        self.bytes().strip_prefix(b"ref: ").map(|name| Self::from_bytes(name.to_vec()))
    }
}

fn title_of(name: &Name) -> String {
    let name = name.to_string_lossy();
    let branch = name.strip_prefix("refs/heads/").map(|branch| format!("branch {branch}"));
    let tag = name.strip_prefix("refs/tags/").map(|tag| format!("tag {tag}"));
    branch.or(tag).unwrap_or_else(|| name.to_string())
}

fn short(value: &Name) -> String {
    let value = value.to_string_lossy();
    match value.strip_prefix("ref: ") {
        Some(name) => name.trim_start_matches("refs/heads/").to_owned(),
        None => value.chars().take(8).collect(),
    }
}
