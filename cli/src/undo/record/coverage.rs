//! Which paths are saved: what the packs say of a name, checked against the project around it.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hermes_shim_rules::files::{Habits, Place, Places, project_markers};

use crate::base::paths::{Paths, absolute_var};
use crate::undo::git;
use crate::undo::spot::Spot;
use crate::undo::tree_map::TreeMap;

const MOST_REMEMBERED: usize = 20_000;

pub struct Coverage {
    pub places: Places,
    /// Where the session has moved saved things, in places that are otherwise unsaved.
    covered: TreeMap<()>,
    /// Those that the library has not been told of.
    newly_covered: Vec<PathBuf>,
    /// Whether a folder is a work tree, and whether it is a project. `rm -r` takes the signs away
    /// before it is done, so a yes holds for the rest of the step.
    folders: HashMap<PathBuf, (bool, bool)>,
    /// For each work tree, the outputs that git tracks something in. `None` if that is unknown.
    tracked: HashMap<PathBuf, Option<HashSet<PathBuf>>>,
}

impl Coverage {
    pub fn new(paths: &Paths, workspace: Option<&Path>, exclude: &[String]) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let named =
            ["TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"].into_iter().filter_map(absolute_var);
        let unsaved: Vec<PathBuf> = named
            .chain([paths.data_dir(), paths.home.join(".cache")])
            .map(|path| real(&path))
            .collect();
        let workspace = workspace.map(real);
        Self {
            places: Places::new(
                &real(&paths.home),
                &real(&paths.hermes_home),
                workspace.as_deref(),
                &unsaved,
                exclude,
            )
            .with_moved_folders(|variable, usual| {
                real(&absolute_var(variable).unwrap_or(usual.into()))
            }),
            covered: TreeMap::default(),
            newly_covered: Vec::new(),
            folders: HashMap::new(),
            tracked: HashMap::new(),
        }
    }

    /// Whether changes to a path, by a program with these habits, are recorded.
    pub fn covers(&mut self, path: &Path, habits: &Habits) -> bool {
        let is_saved = match self.places.of(path) {
            Place::Saved => true,
            Place::Unsaved => false,
            Place::Output(_) if habits.is_version_control => true,
            Place::Output(output) => !self.is_regenerable(output, path),
        };
        let was_moved_there = || !self.covered.is_empty() && self.covered.nearest(path).is_some();
        is_saved && !habits.is_housekeeping(&self.places, path) || was_moved_there()
    }

    /// Whether it covers the path, or something that was moved into it.
    pub fn covers_any_of(&mut self, path: &Path, habits: &Habits) -> bool {
        self.covers(path, habits)
            || self.covered.below(path).next().is_some()
            || self
                .places
                .folders()
                .iter()
                .any(|(folder, is_saved)| *is_saved && folder.starts_with(path))
    }

    pub fn cover(&mut self, path: &Path) {
        self.covered.insert(path, ());
        self.newly_covered.push(path.to_owned());
    }

    pub fn take_newly_covered(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.newly_covered)
    }

    /// Projects and what they track are looked at anew.
    pub fn refresh(&mut self) {
        self.folders.clear();
        self.tracked.clear();
    }

    fn is_regenerable(&mut self, output: &Path, path: &Path) -> bool {
        if self.folders.len() > MOST_REMEMBERED {
            self.folders.retain(|_, (is_work_tree, is_project)| *is_work_tree || *is_project);
            self.folders.shrink_to(MOST_REMEMBERED);
        }
        let (mut is_in_project, workspace) = (false, self.places.workspace.clone());
        for folder in path.ancestors().skip(1).take_while(|folder| folder.parent().is_some()) {
            let is_inside = folder.as_os_str().len() >= output.as_os_str().len();
            let (is_work_tree, is_project) = self.signs(folder, is_inside);
            if is_work_tree {
                // A repository among the output is somebody's clone, and a home may be one for its dot files.
                let is_project = !self.places.is_home(folder) || is_in_project;
                return !is_inside
                    && is_project
                    && self.tracked_in(folder).is_some_and(|all| !all.contains(output));
            }
            is_in_project |=
                is_project && !self.places.is_home(folder) || workspace.as_deref() == Some(folder);
        }
        is_in_project
    }

    fn signs(&mut self, folder: &Path, is_output: bool) -> (bool, bool) {
        if let Some(&signs) = self.folders.get(folder) {
            return signs;
        }
        let holds = |name: &&str| folder.join(name).symlink_metadata().is_ok();
        let signs = (holds(&".git"), !is_output && project_markers().iter().any(holds));
        self.folders.insert(folder.to_owned(), signs);
        signs
    }

    fn tracked_in(&mut self, work_tree: &Path) -> Option<&HashSet<PathBuf>> {
        let places = &self.places;
        let read = || {
            let index =
                match Spot::open(&git_dir(work_tree)?.join("index")).and_then(|spot| spot.read()) {
                    Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                        return Some(HashSet::new());
                    }
                    index => index.ok()?,
                };
            let mut outputs = HashSet::new();
            git::read_index(&index, &mut |_, name| {
                if let Place::Output(output) = places.of(&work_tree.join(OsStr::from_bytes(name))) {
                    outputs.insert(output.to_owned());
                }
            })?;
            Some(outputs)
        };
        self.tracked.entry(work_tree.to_owned()).or_insert_with(read).as_ref()
    }
}

/// A linked work tree or a submodule has a file that names its folder.
fn git_dir(work_tree: &Path) -> Option<PathBuf> {
    let own = work_tree.join(".git");
    if !own.is_file() {
        return own.canonicalize().ok();
    }
    let text = std::fs::read_to_string(own).ok()?;
    work_tree.join(text.strip_prefix("gitdir:")?.trim()).canonicalize().ok()
}
