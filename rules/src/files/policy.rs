//! Which files are a program's own business.

use std::path::{Path, PathBuf};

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
    /// It is git, and checks files out in this work tree, whatever is in their way.
    checkout: Option<PathBuf>,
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
            is_store_server: is_named(lists::STORE_SERVERS, names),
            is_version_control: is_named(lists::VERSION_CONTROL, names),
            ..Self::default()
        }
    }

    /// Adds what lets it destroy files without a copy. That goes by the program itself, as anybody
    /// may call a script `wipe` or `git-tidy`.
    pub fn running(
        self,
        program: &Path,
        argv: &[Vec<u8>],
        cwd: impl FnOnce() -> Option<PathBuf>,
    ) -> Self {
        let path = program.to_string_lossy();
        let title = String::from_utf8_lossy(argv.first().map_or(&[], Vec::as_slice));
        let is_named =
            |list: &[&str]| is_listed(list, basename(&path)) || is_listed(list, basename(&title));
        let subcommand = git_subcommand(argv);
        let runs = |list: &[&str]| {
            let mut listed = list.iter().map(|words| words.split(' ').map(str::as_bytes));
            listed.any(|words| words.clone().eq(subcommand.iter().take(words.count())))
        };
        let is_installed = lists::INSTALLED_PLACES.iter().any(|place| program.starts_with(place));
        let is_git_writer = is_named(lists::GIT_WRITERS) && !runs(lists::GIT_REBUILDS);
        let checks_out = is_git_writer && runs(lists::GIT_CHECKOUTS);
        Self {
            shreds: is_installed && is_named(lists::SHREDDERS),
            is_git_writer,
            removes_repositories: is_git_writer && runs(lists::GIT_REMOVALS),
            checkout: checks_out.then(cwd).flatten(),
            ..self
        }
    }

    /// Whether it may be deleting this repository as `rm` would, and not changing it as git does.
    pub fn may_remove_whole(&self, repository: &Path) -> bool {
        let inner = self.checkout.as_ref().and_then(|top| repository.strip_prefix(top).ok());
        let is_nested = inner.is_some_and(|it| it.iter().count() > 1 && !it.starts_with(".git"));
        !self.is_git_writer || self.removes_repositories || is_nested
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

/// Git's arguments from its subcommand on.
fn git_subcommand(argv: &[Vec<u8>]) -> &[Vec<u8>] {
    let mut rest = argv.get(1..).unwrap_or_default();
    while let Some(option) = rest.first().filter(|word| word.starts_with(b"-")) {
        let takes_value = lists::GIT_VALUE_OPTIONS.iter().any(|it| it.as_bytes() == option);
        rest = rest.get(1 + usize::from(takes_value)..).unwrap_or_default();
    }
    rest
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
