//! Output that a build would make again.

use super::{basename, below, components, is_listed, join, parent};
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::value;
use crate::world::FileKind;

/// How deep an output folder is searched for something that a user put there.
const PRECIOUS_DEPTH: usize = 2;

/// The folder of a project.
struct Project {
    root: String,
    /// It is the workspace, or another work tree of its repository. Elsewhere only caches count.
    is_own: bool,
}

impl Eval<'_> {
    /// Whether a build recipe is at work inside a build folder that lies outside the workspace.
    pub(super) fn is_built_out_of_tree(&self, path: &str) -> bool {
        self.setting.live
            && value::is_exact(path)
            && self.in_workspace(path).is_none()
            && self.lineage().recipe
            && self.has_build_marker("/", below(parent(path), "/").unwrap_or_default())
            && !self.has_build_marker("/", &self.landmarks().home)
            && !self.holds_precious(path, PRECIOUS_DEPTH)
            && !self.is_filled(path)
            && !self.holds_tracked(path)
    }

    pub(super) fn is_regenerable(&self, path: &str) -> bool {
        let Some(Project { root, is_own }) = self.project_of(path) else { return false };
        let Some(inner) = below(path, &root).filter(|inner| !inner.is_empty()) else {
            return false;
        };
        let has_name = |list: &[&str]| components(inner).any(|name| is_listed(list, name));
        let is_cache = has_name(lists::CACHES);
        let is_output = is_cache || is_own && has_name(lists::OUTPUTS);
        // People also put things aside in there, which a name such as `dist` does not invite.
        let is_temp = is_own && has_name(lists::PROJECT_TEMP) && !self.is_filled(path);
        if !value::is_exact(path) {
            let known = components(inner).take_while(|name| value::is_exact(name));
            let folder = known.fold(root.clone(), |path, name| join(&path, name));
            let outputs: Vec<String> = components(inner)
                .filter(|name| is_regenerable_name(name))
                .map(value::to_glob)
                .collect();
            return self.is_regenerable(&folder)
                || is_output && !self.tracks_name(&folder, &outputs);
        }
        let is_built = is_output
            || is_temp
            || is_own && self.has_build_marker(&root, inner)
            || is_own && self.is_ignored_output(&root, inner)
            || is_own && self.lineage().recipe && self.is_ignored(path);
        let is_empty = || match self.kind_of(path) {
            Some(FileKind::Folder) => self.names_in(path).is_some_and(|names| names.is_empty()),
            kind => kind.is_none(),
        };
        is_built
            && (is_cache || !self.holds_precious(path, PRECIOUS_DEPTH))
            && (is_empty() || !self.holds_tracked(path))
    }

    fn project_of(&self, path: &str) -> Option<Project> {
        if self.in_workspace(path).is_some() {
            return Some(Project { root: self.workspace()?.to_owned(), is_own: true });
        }
        let root = self.work_tree(parent(path)).filter(|_| path.starts_with('/'))?;
        // A home may be a repository too, of dotfiles.
        if self.setting.remote.is_some() || below(&self.landmarks().home, &root).is_some() {
            return None;
        }
        let is_own = self
            .workspace()
            .is_some_and(|own| self.repository_of(own) == self.repository_of(&root));
        Some(Project { root: root.to_string(), is_own })
    }

    /// The git folder that all work trees of a repository share.
    fn repository_of(&self, work_tree: &str) -> String {
        let own = join(work_tree, ".git");
        let link = self.world.read(&value::to_path(&own), super::LONGEST_PATH).unwrap_or_default();
        let link = value::import(&link);
        match link.strip_prefix("gitdir: ").and_then(|rest| rest.rsplit_once("/worktrees/")) {
            Some((shared, _)) if shared.starts_with('/') => self.resolve(shared, true),
            Some((shared, _)) => self.resolve(&join(work_tree, shared), true),
            None => own,
        }
    }

    /// Whether a path is, or lies in, a folder that a build system has marked as its own.
    fn has_build_marker(&self, root: &str, inner: &str) -> bool {
        let mut folder = root.to_owned();
        components(inner).any(|name| {
            folder = join(&folder, name);
            let has = |name: &&str| self.kind_of(&join(&folder, name)).is_some();
            lists::BUILD_MARKERS.iter().any(has) && !lists::SOURCE_MARKERS.iter().any(has)
        })
    }

    /// Whether a path is, or lies in, a folder such as `vendor` that git ignores for its own sake, and
    /// not as a part of ignored data.
    fn is_ignored_output(&self, root: &str, inner: &str) -> bool {
        let mut folder = root.to_owned();
        components(inner).any(|name| {
            folder = join(&folder, name);
            is_listed(lists::IGNORED_OUTPUTS, name)
                && self.is_ignored(&folder)
                && (parent(&folder) == root || !self.is_ignored(parent(&folder)))
        })
    }

    /// Whether a path is, or holds near its top, a `.env`, a database or a repository.
    fn holds_precious(&self, path: &str, depth: usize) -> bool {
        if is_listed(lists::PRECIOUS, basename(path)) {
            return !self.is_fresh(path);
        }
        depth > 0
            && !is_listed(lists::CACHES, basename(path))
            && self.kind_of(path) == Some(FileKind::Folder)
            && self
                .names_in(path)
                .into_iter()
                .flatten()
                .any(|name| self.holds_precious(&join(path, &name), depth - 1))
    }
}

/// Whether everything of this name is well-known output. The name may be a pattern.
pub(crate) fn is_regenerable_name(name: &str) -> bool {
    is_listed(lists::OUTPUTS, name) || is_listed(lists::CACHES, name)
}
