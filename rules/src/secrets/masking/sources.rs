//! The files from which a session learns its secrets.

use std::path::{Path, PathBuf};

use crate::glob;
use crate::pack::builtin::lists;
use crate::paths::{basename, is_listed};

/// How a file is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Lines of `NAME=value`.
    Env,
    /// A program's logins or settings, in any of the usual formats.
    Settings,
    /// JSON, in which only some parts count.
    State,
}

impl Source {
    /// For a file in a project, if its name says that it may hold secrets.
    pub fn in_project(path: &Path) -> Option<Self> {
        let text = path.to_string_lossy();
        let fits = |pattern: &&str| match pattern.contains('/') {
            true => path.ends_with(pattern),
            false => glob::matches(pattern, basename(&text)),
        };
        project_patterns().any(|pattern| fits(&pattern)).then(|| Self::of(path))
    }

    /// For a file that is known to hold secrets.
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if is_listed(lists::MASKED_ENV_FILES, &name) {
            Self::Env
        } else if is_listed(lists::MASKED_STATE_FILES, &name) {
            Self::State
        } else {
            Self::Settings
        }
    }
}

/// How the paths of a project's env and credential files end.
fn project_patterns() -> impl Iterator<Item = &'static str> {
    lists::MASKED_ENV_FILES.iter().chain(lists::MASKED_PROJECT_FILES).copied()
}

/// How the paths end that a tool must be refused whose results cannot be masked.
pub fn refusable_patterns() -> impl Iterator<Item = &'static str> {
    project_patterns().chain(lists::MASKED_HOME_FILES.iter().filter_map(|it| it.strip_prefix("~/")))
}

/// The exceptions to those.
pub fn public_patterns() -> impl Iterator<Item = &'static str> {
    lists::PUBLIC_FILES.iter().copied()
}

/// The user's own credential files. `variable` gives the folder for `~` or for a variable's name.
pub fn home_files(variable: impl Fn(&str) -> Option<PathBuf>) -> Vec<PathBuf> {
    let expand = |pattern: &&str| {
        let pattern = pattern.trim_start_matches('$');
        match pattern.split_once('/') {
            Some((start, rest)) => Some(variable(start)?.join(rest)),
            None => variable(pattern),
        }
    };
    lists::MASKED_HOME_FILES.iter().filter_map(expand).collect()
}

/// Whether a path, as a command spells it, may name a file with secrets.
pub(super) fn may_name_source(path: &str) -> bool {
    let is_in_home = |pattern: &&str| {
        pattern.strip_prefix('~').is_some_and(|end| glob::matches(&format!("*{end}"), path))
    };
    Source::in_project(Path::new(path)).is_some() || lists::MASKED_HOME_FILES.iter().any(is_in_home)
}

pub fn is_state_part(key: &str) -> bool {
    lists::MASKED_STATE_PARTS.contains(&key)
}

pub fn is_searched_folder(name: &str) -> bool {
    !is_listed(lists::UNSEARCHED_FOLDERS, name)
        && crate::files::names::role_of_folder(name).is_none()
}

/// Whether a file such as `.env.example` is meant for all to see, even before git tracks it.
pub fn may_be_committed(path: &Path) -> bool {
    is_listed(lists::PUBLIC_FILES, &path.file_name().unwrap_or_default().to_string_lossy())
}
