//! What may be deleted without asking.

use super::git_folder::GitPart;
use super::{basename, below, components, join, may_hold};
use crate::eval::Eval;
use crate::pack::builtin::lists;
use crate::value::{self, FRESH, NUMBER, OWN_PID};
use crate::world::FileKind;

/// Folders that nest deeper than this do not count as empty.
const EMPTY_DEPTH: usize = 16;

impl Eval<'_> {
    /// Whether nothing at a resolved path is worth a question.
    pub fn is_scratch(&self, path: &str) -> bool {
        self.is_temporary(path)
            || self.is_made_by_text(path)
            || self.is_fresh(path)
            || self.is_regenerable(path)
            || self.is_built_out_of_tree(path)
            || self.is_user_cache(path)
            || self.is_tool_cache(path)
            || self.git_part(path) == Some(GitPart::Other)
            || self.setting.live && !self.is_filled(path) && self.is_empty_folder(path, EMPTY_DEPTH)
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

    /// Whether a path is a folder with nothing in it but such folders.
    fn is_empty_folder(&self, path: &str, depth: usize) -> bool {
        let is_empty = |name: &String| self.is_empty_folder(&join(path, name), depth - 1);
        depth > 0
            && self.kind_of(path) == Some(FileKind::Folder)
            && self.names_in(path).is_some_and(|names| names.iter().all(is_empty))
    }

    /// Whether a path is, or lies in, one tool's folder among the user's caches.
    fn is_user_cache(&self, path: &str) -> bool {
        let named = self.variable("XDG_CACHE_HOME");
        let named =
            named.filter(|named| named.starts_with('/') && basename(named).contains("cache"));
        let is_inside = |caches: String| {
            let caches = self.resolve(&caches, true);
            let Some(tool) = below(path, &caches).and_then(|inner| components(inner).next()) else {
                return false;
            };
            let tool = join(&caches, tool);
            let is_kept = |name: &&str| may_hold(&tool, &join(&caches, name));
            let overlaps = |kept: &str| may_hold(&tool, kept) || below(&tool, kept).is_some();
            !lists::KEPT_CACHES.iter().any(is_kept)
                && !may_hold(&tool, &self.landmarks().home)
                && !self.workspace().is_some_and(overlaps)
        };
        named.into_iter().chain([join(&self.landmarks().home, ".cache")]).any(is_inside)
    }

    fn is_tool_cache(&self, path: &str) -> bool {
        let overlaps = |kept: &str| may_hold(path, kept) || below(path, kept).is_some();
        self.homes().is_among(path, lists::TOOL_CACHES) && !self.workspace().is_some_and(overlaps)
    }

    /// Whether a database's file holds nothing that anyone would miss.
    pub fn is_scratch_database(&self, file: &str) -> bool {
        let file = file
            .strip_prefix("file:")
            .map_or(file, |uri| uri.split(['?', value::ANY_ONE]).next().unwrap_or(uri));
        let Some(file) = self.on_host(file) else { return false };
        let path = self.resolve(&file, true);
        let is_new = self.setting.live && value::is_exact(&path) && self.kind_of(&path).is_none();
        (self.is_temporary(&path) || is_new || self.is_fresh(&path)) && !self.is_filled(&path)
    }
}
