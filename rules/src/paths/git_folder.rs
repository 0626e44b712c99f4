//! What lies in `.git`: the repository itself, work in progress, and the files of other tools.

use super::{components, is_listed, join};
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum GitPart {
    /// Objects, refs, HEAD, the index, the config and hooks.
    Core,
    /// What git or an extension keeps while it works, which editors and hooks change.
    State,
    /// A message that git hands to an editor or a hook, or another tool's state.
    Other,
}

impl Eval<'_> {
    /// `None` outside a git folder.
    pub(super) fn git_part(&self, path: &str) -> Option<GitPart> {
        let Some((root, inner)) = path.split_once("/.git/") else {
            return path.ends_with("/.git").then_some(GitPart::Core);
        };
        let mut folder = join(root, ".git");
        let mut names = &components(inner).collect::<Vec<_>>()[..];
        // Each linked work tree and each submodule has a git folder of its own in there.
        while let ["worktrees" | "modules", _, ..] = names {
            let own = |count: usize| join(&folder, &names[..count].join("/"));
            // A submodule's name may hold slashes.
            let has_head = |&count: &usize| self.kind_of(&join(&own(count), "HEAD")).is_some();
            let count = (2..=names.len().min(16)).find(has_head).unwrap_or(2);
            (folder, names) = (own(count), &names[count..]);
        }
        Some(match names.first() {
            _ if names.contains(&".git") => GitPart::Core,
            Some(name) if is_listed(lists::GIT_STATE, name) => GitPart::State,
            Some(name) if !may_be_core(name) => GitPart::Other,
            _ => GitPart::Core,
        })
    }
}

/// The folder that holds the `.git` which a path is, or lies in.
pub(super) fn work_tree_of(path: &str) -> Option<&str> {
    path.split_once("/.git/").map(|(root, _)| root).or(path.strip_suffix("/.git"))
}

fn may_be_core(name: &str) -> bool {
    match value::is_exact(name) {
        true => is_listed(lists::GIT_CORE, name),
        false => {
            let pattern = value::to_glob(name);
            let mut known = lists::GIT_CORE.iter().chain(lists::GIT_STATE);
            known.any(|known| crate::glob::matches(&pattern, known))
        }
    }
}
