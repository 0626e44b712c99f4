//! What the packs say about files: which are saved, whose they are, and which changes ask.
//!
//! Paths here are real ones, absolute and with no link in them.

pub mod names;
mod places;
mod policy;

use std::path::{Path, PathBuf};

pub use places::{Place, Places, is_draft};
pub use policy::{ProgramPolicy, is_agent, is_agent_runtime, only_reads};

use crate::eval::Eval;
use crate::pack::builtin::{self, lists};
use crate::{Finding, Judge, Judgement, Scene, Stake, World};

/// Whether a file of this name may be a `.env`, a database or a key, whose emptying asks.
pub fn may_be_precious(path: &Path) -> bool {
    path.file_name().is_some_and(|name| crate::paths::is_precious_name(&name.to_string_lossy()))
}

/// Whether this path from a git folder is surely a part of the repository itself, and not a lock,
/// a message or another tool's file.
pub fn is_repository_core(inner: &Path) -> bool {
    let inner = inner.to_string_lossy();
    let is_core = |name: &str| crate::paths::is_listed(lists::GIT_CORE, name);
    let mut names = inner.split('/');
    let is_own_core = match names.next() {
        // The name of a work tree or a submodule comes next, and may hold slashes.
        Some("worktrees" | "modules") => names.skip(1).any(is_core),
        name => name.is_some_and(is_core),
    };
    inner.is_empty() || is_own_core && !inner.ends_with(".lock")
}

/// One step may delete or overwrite this many of a person's files outside the workspace unasked.
pub const MOST_LOST_OUTSIDE: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Write,
    /// A shell's `>` empties a file.
    Empty,
    Remove,
    /// Takes a file, or a folder with all in it, from its place.
    Move,
    /// Makes a folder, or changes a mode. Only the guard's own files mind.
    Adjust,
}

impl Verb {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Write => "writes",
            Self::Empty => ">",
            Self::Remove => "deletes",
            Self::Move => "moves",
            Self::Adjust => "changes",
        }
    }
}

impl Judge {
    /// Judges what a running program is about to do to a path. It is not asked for a path that
    /// [`ProgramPolicy::owns`].
    pub fn file(
        &self,
        program: &str,
        verb: Verb,
        path: &Path,
        scene: &Scene,
        world: &dyn World,
    ) -> Judgement {
        Eval::new(self, scene, world).judge_file(program, verb, path)
    }

    /// The finding for a step that goes past [`MOST_LOST_OUTSIDE`], with its files in `folders`.
    pub fn mass_delete(&self, command: &str, program: &str, folders: &[PathBuf]) -> Finding {
        let targets = folders.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
        let stakes = folders.iter().map(|folder| Stake::Tree(folder.clone())).collect();
        Finding { stakes, ..self.finding("delete.outside", targets, program, command) }
    }

    /// The finding for a file that is about to be destroyed, and could not be saved.
    pub fn unsaved_delete(
        &self,
        command: &str,
        program: &str,
        path: &Path,
        cause: &str,
    ) -> Finding {
        let target = path.to_string_lossy().into_owned();
        let finding = self.finding("delete.unsaved", vec![target], program, command);
        let description = format!("{} ({cause})", finding.description);
        Finding { description, stakes: vec![Stake::Tree(path.to_owned())], ..finding }
    }

    /// Whether [`Self::file`] could call the path protected, by its name alone.
    pub fn may_protect(&self, places: &Places, path: &Path) -> bool {
        let path = path.to_string_lossy();
        // Where a variable leads, only the judge knows.
        let under_variable = |pattern: &&str| {
            let name = pattern
                .strip_prefix('$')
                .filter(|rest| !rest.starts_with("HERMES_HOME"))
                .and_then(|rest| rest.split('/').nth(1));
            name.is_some_and(|name| path.split('/').any(|own| own == name))
        };
        let is_among = |patterns: &[&str]| {
            places.homes().is_among(&path, patterns) || patterns.iter().any(under_variable)
        };
        !path.contains("/__pycache__")
            && (builtin::PROTECTED.iter().any(|(_, patterns)| is_among(patterns))
                || self.user_rules().any(|rule| places.homes().is_among(&path, &rule.paths)))
    }

    /// Whether [`Self::file`] could call the path the guard's own.
    pub fn may_be_guards(&self, places: &Places, verb: Verb, path: &Path) -> bool {
        let touches = |guarded: &Path| {
            path.starts_with(guarded) || verb == Verb::Move && guarded.starts_with(path)
        };
        self.policy().guard_paths.iter().any(|guarded| touches(guarded))
            || places.guard_paths().iter().any(|guarded| touches(guarded))
    }

    /// Whether a user's rule protects paths, which the gate knows nothing of.
    pub fn protects_more_paths(&self) -> bool {
        self.user_rules().any(|rule| !rule.paths.is_empty())
    }
}

impl Finding {
    /// Whether it is about losing files and nothing else, so that saved copies make up for it.
    pub fn is_only_about_files(&self) -> bool {
        lists::UNDOABLE_RULES.contains(&self.rule.as_str())
    }

    /// Whether undo takes it back, although it is about more than losing the workspace's files.
    pub fn is_about_saved_files(&self) -> bool {
        crate::paths::is_listed(lists::SAVED_RULES, &self.rule)
    }
}

#[cfg(test)]
mod tests;
