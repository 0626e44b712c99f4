//! Which files are a program's own business.

use std::path::Path;

use super::Places;
use crate::glob;
use crate::pack::builtin::{OWNERS, Owner, lists};
use crate::paths::{basename, is_listed};

/// What the packs know of one process.
#[derive(Clone, Default)]
pub struct ProgramPolicy {
    owners: Vec<&'static Owner>,
    /// What it destroys is meant to be gone for good.
    pub shreds: bool,
    pub is_version_control: bool,
    /// It changes a repository as git does.
    pub is_git_writer: bool,
    /// It is git, and may delete a whole repository.
    pub removes_repositories: bool,
    /// It is a database server, whose folder is of no use as loose files.
    pub is_store_server: bool,
}

impl ProgramPolicy {
    /// `names` are its program's path, its title and its script. `above` are those of its ancestors
    /// within the tool command.
    pub fn of(names: &[String], above: &[String]) -> Self {
        let is_named = |patterns: &[&str], names: &[String]| {
            let fits = |pattern: &str, name: &str| {
                glob::matches(pattern, if pattern.contains('/') { name } else { basename(name) })
            };
            patterns.iter().any(|pattern| names.iter().any(|name| fits(pattern, name)))
        };
        let applies = |owner: &&Owner| {
            is_named(owner.programs, names) || owner.children && is_named(owner.programs, above)
        };
        Self {
            owners: OWNERS.iter().filter(applies).collect(),
            is_git_writer: is_named(lists::GIT_WRITERS, names),
            removes_repositories: false,
            is_store_server: is_named(lists::STORE_SERVERS, names),
            shreds: is_named(lists::SHREDDERS, names),
            is_version_control: is_named(lists::VERSION_CONTROL, names),
        }
    }

    /// Takes its arguments into account.
    pub fn with_arguments(self, argv: &[Vec<u8>]) -> Self {
        let is_removal =
            |word: &Vec<u8>| lists::GIT_REMOVALS.iter().any(|it| it.as_bytes() == word);
        Self { removes_repositories: self.is_git_writer && argv.iter().any(is_removal), ..self }
    }

    /// Whether the path is among what an agent keeps for itself, and is not known to matter.
    pub fn is_own_state(&self, places: &Places, path: &Path) -> bool {
        let is_in_folder = |path: &Path| self.lists(places, path, |owner| owner.folder);
        // A session that was started in the agent's folder itself makes no project of it.
        let is_in_project = places.workspace.as_deref().is_some_and(|workspace| {
            path.starts_with(workspace) && workspace.parent().is_some_and(is_in_folder)
        });
        is_in_folder(path)
            && !is_in_project
            && !self.lists(places, path, |owner| owner.shown)
            && !self.has_settings_at(places, path)
    }

    /// Whether it may change this protected path without a question.
    pub fn owns(&self, places: &Places, path: &Path) -> bool {
        self.lists(places, path, |owner| owner.own) || self.is_housekeeping(places, path)
    }

    /// Whether the path holds its settings, and so perhaps our hook.
    pub fn has_settings_at(&self, places: &Places, path: &Path) -> bool {
        self.lists(places, path, |owner| owner.settings)
    }

    /// Whether the path is among its logs, locks and logins, which are not saved.
    pub fn is_housekeeping(&self, places: &Places, path: &Path) -> bool {
        self.lists(places, path, |owner| owner.housekeeping)
    }

    /// Whether it sets the path up for itself: a folder at or below one of its patterns, or a file
    /// that one names.
    pub fn is_scaffolding(&self, places: &Places, path: &Path, is_folder: bool) -> bool {
        let is_among = |path: &Path| self.lists(places, path, |owner| owner.scaffolding);
        let name = path.file_name().unwrap_or_default();
        let mut patterns = self.owners.iter().flat_map(|owner| owner.scaffolding);
        (is_folder || patterns.any(|pattern| name == basename(pattern))) && is_among(path)
    }

    /// Whether it runs this program only to ask it something.
    pub fn probes(&self, program: &str) -> bool {
        self.owners.iter().any(|owner| owner.probes.contains(&program))
    }

    fn lists(&self, places: &Places, path: &Path, list: fn(&Owner) -> &[&str]) -> bool {
        if self.owners.iter().all(|owner| list(owner).is_empty()) {
            return false;
        }
        let is_among = |path: &Path| {
            let path = path.to_string_lossy();
            self.owners.iter().any(|owner| places.homes().is_among(&path, list(owner)))
        };
        is_among(path) || places.usual_names(path).any(|usual| is_among(&usual))
    }
}

/// Whether agents are written for this program, so that each child of it is a tool command.
pub fn is_agent_runtime(program: &str) -> bool {
    is_listed(lists::AGENT_RUNTIMES, program)
}

/// Whether the program is an agent that needs no runtime.
pub fn is_agent(program: &str) -> bool {
    is_listed(lists::NATIVE_AGENTS, program)
}

/// Whether the program is known to change no file.
pub fn only_reads(program: &str) -> bool {
    is_listed(lists::ONLY_READ, program)
}
