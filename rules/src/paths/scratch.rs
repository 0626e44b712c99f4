//! What may be deleted without asking.

use super::{basename, below, components, is_listed, join, may_hold};
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::value::{self, FRESH, NUMBER, OWN_PID};
use crate::world::FileKind;

/// How deep an output folder is searched for something that a user put there.
const PRECIOUS_DEPTH: usize = 2;

impl Eval<'_> {
    /// Whether nothing at a resolved path is worth a question.
    pub fn is_scratch(&self, path: &str) -> bool {
        self.is_temporary(path) || self.is_fresh(path) || self.is_regenerable(path)
    }

    /// Whether a path lies strictly inside a temp folder, apart from the workspace and the home.
    pub fn is_temporary(&self, path: &str) -> bool {
        if path.contains(FRESH) {
            return true;
        }
        let landmarks = self.landmarks();
        let is_named = |inner: &str| {
            // `/tmp/$x` is all of /tmp if x is empty.
            components(inner).any(|name| {
                name.chars().any(|c| !value::is_hole(c) || matches!(c, NUMBER | OWN_PID))
            })
        };
        let overlaps = |kept: &str| {
            below(path, kept).is_some_and(|_| kept != "/")
                || may_hold(path, kept) && !path.contains([NUMBER, OWN_PID])
        };
        landmarks.temp_folders.iter().any(|temp| below(path, temp).is_some_and(is_named))
            && !overlaps(&landmarks.home)
            && !self.workspace().is_some_and(overlaps)
    }

    /// Whether the session made a path and all in it.
    pub fn is_fresh(&self, path: &str) -> bool {
        if !self.setting.live || !value::is_exact(path) {
            return false;
        }
        let made = self.world.made_by_session(&value::to_path(path));
        made.unwrap_or_else(|| self.is_younger_than_script(path))
    }

    /// Whether a path, and all in it, was born after the running script began.
    fn is_younger_than_script(&self, path: &str) -> bool {
        let Some(began) = self.lineage().script_began else { return false };
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            // What has gone in the meantime cannot be lost.
            let Some(info) = self.world.entry(&value::to_path(&path)) else { continue };
            if info.born.is_none_or(|born| born < began) {
                return false;
            }
            if info.kind == FileKind::Folder {
                let Some(names) = self.names_in(&path) else { return false };
                pending.extend(names.iter().map(|name| join(&path, name)));
            }
        }
        true
    }

    /// Whether a path in the workspace is output that a build would make again.
    fn is_regenerable(&self, path: &str) -> bool {
        let Some(inner) = self.in_workspace(path).filter(|inner| !inner.is_empty()) else {
            return false;
        };
        let is_cache = components(inner).any(|name| is_listed(lists::CACHES, name));
        let is_output = is_cache || components(inner).any(is_output_name);
        if !value::is_exact(path) {
            let known = components(inner).take_while(|name| value::is_exact(name));
            let folder = known
                .fold(self.workspace().unwrap_or_default().to_owned(), |path, name| {
                    join(&path, name)
                });
            let outputs: Vec<String> = components(inner)
                .filter(|name| is_regenerable_name(name))
                .map(value::to_glob)
                .collect();
            return is_output
                && (self.is_regenerable(&folder)
                    || !value::has_hole(&folder) && !self.tracks_name(&folder, &outputs));
        }
        let is_listed_or_ignored = is_output || self.lineage().recipe && self.is_ignored(path);
        let is_empty = match self.kind_of(path) {
            Some(FileKind::Folder) => self.names_in(path).is_some_and(|names| names.is_empty()),
            kind => kind.is_none(),
        };
        is_listed_or_ignored
            && (is_cache || !self.holds_precious(path, PRECIOUS_DEPTH))
            && (is_empty || !self.holds_tracked(path))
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

fn is_output_name(name: &str) -> bool {
    is_listed(lists::OUTPUTS, name)
}

/// Whether everything of this name is well-known output. The name may be a pattern.
pub(crate) fn is_regenerable_name(name: &str) -> bool {
    is_output_name(name) || is_listed(lists::CACHES, name)
}
