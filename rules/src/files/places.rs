//! Which paths are saved, as far as their names tell.

use std::path::{Path, PathBuf};

use super::names::role_of_folder;
use crate::glob;
use crate::pack::builtin::lists;
use crate::paths::{Homes, is_listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Saved,
    /// A temp folder or a cache.
    Temporary,
    /// It matches `undo.exclude`.
    Excluded,
}

/// One session's folders, with their links resolved.
#[derive(Clone, Debug, Default)]
pub struct Places {
    home: String,
    hermes_home: String,
    pub workspace: Option<PathBuf>,
    /// Each with whether it is saved. The deepest that holds a path decides.
    folders: Vec<(PathBuf, bool)>,
    exclude: Vec<String>,
    /// Programs' folders that lie elsewhere, each with its usual place.
    moved: Vec<(PathBuf, PathBuf)>,
}

impl Places {
    /// `more_unsaved` are the folders that variables name, such as `$TMPDIR`. `exclude` are globs.
    pub fn new(
        home: &Path,
        hermes_home: &Path,
        workspace: Option<&Path>,
        more_unsaved: &[PathBuf],
        exclude: &[String],
    ) -> Self {
        let expand =
            |path: &str| path.strip_prefix("~/").map_or(path.into(), |rest| home.join(rest));
        let unsaved =
            lists::TEMP_FOLDERS.iter().chain(lists::UNSAVED_PLACES).map(|path| expand(path));
        let unsaved =
            unsaved.chain(more_unsaved.iter().filter(|path| !home.starts_with(path)).cloned());
        let saved = [home, hermes_home].into_iter().chain(workspace).map(Path::to_owned);
        let saved = saved.chain(lists::SAVED_PLACES.iter().map(|path| expand(path)));
        let folders = unsaved.map(|path| (path, false)).chain(saved.map(|path| (path, true)));
        let exclude = exclude.iter().map(|pattern| {
            let pattern = pattern.strip_prefix("./").unwrap_or(pattern).trim_end_matches('/');
            expand(pattern).to_string_lossy().into_owned()
        });
        Self {
            home: home.to_string_lossy().into_owned(),
            hermes_home: hermes_home.to_string_lossy().into_owned(),
            workspace: workspace.map(Path::to_owned),
            folders: folders.filter(|(path, _)| path.parent().is_some()).collect(),
            exclude: exclude.collect(),
            moved: Vec::new(),
        }
    }

    /// Takes note of the programs' folders that a variable or a link has moved. `locate` gives the
    /// real path of the folder that a variable names, or else of the usual one.
    pub fn with_moved_folders(mut self, locate: impl Fn(&str, &Path) -> PathBuf) -> Self {
        for (variable, usual) in lists::MOVABLE_FOLDERS.iter().filter_map(|it| it.split_once('=')) {
            let usual = Path::new(&self.home).join(usual);
            let real = locate(variable, &usual);
            self.moved.extend((real != usual).then_some((real, usual)));
        }
        self
    }

    /// The project's other work trees hold its files too, even those that lie in a temp folder.
    pub fn with_work_trees(mut self, work_trees: Vec<PathBuf>) -> Self {
        for work_tree in work_trees {
            if self.is_temporary(&work_tree) {
                self.folders.push((work_tree, true));
            }
        }
        self
    }

    /// What a path in a moved folder would usually be called.
    pub(super) fn usual_names(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        self.moved
            .iter()
            .filter_map(move |(real, usual)| Some(usual.join(path.strip_prefix(real).ok()?)))
    }

    /// The folders that decide by themselves, each with whether it is saved. Later ones win a tie.
    pub fn folders(&self) -> &[(PathBuf, bool)] {
        &self.folders
    }

    /// The real places of the guard's stored files, whatever links lead there.
    pub(super) fn guard_paths(&self) -> [PathBuf; 2] {
        ["shim", "shim.yaml"].map(|name| Path::new(&self.hermes_home).join(name))
    }

    /// Whether it is the workspace or a home, where the names of the folders above say nothing.
    pub fn is_root(&self, folder: &Path) -> bool {
        self.folders.iter().any(|(root, is_saved)| *is_saved && root.as_os_str() == folder)
    }

    pub(super) fn homes(&self) -> Homes<'_> {
        Homes { user: &self.home, hermes: &self.hermes_home }
    }

    pub fn of(&self, path: &Path) -> Place {
        if self.is_temporary(path) {
            Place::Temporary
        } else if self.is_excluded(path) {
            Place::Excluded
        } else {
            Place::Saved
        }
    }

    fn is_temporary(&self, path: &Path) -> bool {
        let holding = self.folders.iter().filter(|(folder, _)| lies_in(path, folder));
        let deepest = holding.max_by_key(|(folder, _)| folder.as_os_str().len());
        deepest.is_some_and(|(_, is_saved)| !is_saved)
    }

    /// A glob matches a path or a folder above it: whole, from the workspace, or by its name.
    fn is_excluded(&self, path: &Path) -> bool {
        let fits = |pattern: &str, part: &Path| {
            let inner = self.workspace.as_ref().and_then(|root| part.strip_prefix(root).ok());
            let name = part.file_name().map(Path::new).filter(|_| !pattern.contains('/'));
            let whole = Some(part).filter(|_| pattern.starts_with(['/', '*']));
            let mut spellings = [whole, inner, name].into_iter().flatten();
            spellings.any(|spelling| glob::matches(pattern, &spelling.to_string_lossy()))
        };
        self.exclude.iter().any(|pattern| path.ancestors().any(|part| fits(pattern, part)))
    }

    /// Whether a file outside the workspace is one that a person would miss: not hidden, scratch
    /// or installed.
    pub fn is_persons_outside(&self, path: &Path) -> bool {
        if self.workspace.as_ref().is_some_and(|root| lies_in(path, root)) {
            return false;
        }
        let in_home = path.strip_prefix(&self.home).ok().filter(|_| self.home != "/");
        let is_tools = |name: &str| {
            name.starts_with('.')
                || [lists::INSTALLED, lists::CACHES, lists::OUTPUT_FOLDERS, lists::OUTPUT_FILES]
                    .iter()
                    .any(|list| is_named(list, name))
                || role_of_folder(name).is_some()
        };
        let installed = lists::INSTALLED_PLACES
            .iter()
            .filter(|place| in_home.is_none() || place.starts_with('~'));
        !in_home.unwrap_or(path).iter().any(|name| is_tools(&name.to_string_lossy()))
            && !self.homes().is_among(&path.to_string_lossy(), &installed.collect::<Vec<_>>())
            && !self.is_temporary(path)
    }
}

/// As `Path::starts_with`, for plain paths, and much quicker.
fn lies_in(path: &Path, folder: &Path) -> bool {
    let rest =
        path.as_os_str().as_encoded_bytes().strip_prefix(folder.as_os_str().as_encoded_bytes());
    matches!(rest, Some([] | [b'/', ..]))
}

/// As `is_listed`, without matching the many patterns that cannot fit.
pub(super) fn is_named(list: &[&str], name: &str) -> bool {
    let ends = (name.bytes().next(), name.bytes().next_back());
    let may_fit = |pattern: &str| {
        pattern.bytes().next() == ends.0
            || pattern.starts_with('*')
                && (pattern.ends_with('*') || pattern.bytes().next_back() == ends.1)
    };
    list.iter().any(|pattern| may_fit(pattern) && glob::matches(pattern, name))
}

/// Whether programs prepare a file under such a name, and then rename it.
pub fn is_draft(path: &Path) -> bool {
    path.file_name().is_some_and(|name| is_listed(lists::DRAFT_NAMES, &name.to_string_lossy()))
}
