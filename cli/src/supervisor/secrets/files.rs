//! Knowing which env and credential files have changed.
//!
//! The kernel tells of changes in the folders that are watched, which is cheap enough to ask before
//! each piece of output. A link's target is looked at as often, and whatever else it cannot tell
//! when a command starts.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hermes_shim_rules::glob;
use hermes_shim_rules::masking::{Source, home_files, is_searched_folder};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

use crate::base::paths::{Paths, absolute_var};

/// The user's editors need watches too. The folders nearest to the top come first.
const MOST_FOLDERS: usize = 2000;
/// Each costs a system call for each piece of output.
const MOST_UNWATCHED: usize = 64;

/// Device, inode, size and change time.
type Stamp = (u64, u64, u64, i64, i64);

pub struct Files {
    inotify: Option<Inotify>,
    watched: HashMap<WatchDescriptor, PathBuf>,
    /// The folders that have been searched for a project's files.
    searched: BTreeSet<PathBuf>,
    workspace: Option<PathBuf>,
    /// The user's own files, by their folder. A name may have wildcards.
    home: BTreeMap<PathBuf, Vec<String>>,
    home_stamps: HashMap<PathBuf, Option<Stamp>>,
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
    /// Links, and files in a folder that did not exist: no folder's watch tells of them.
    unwatched: BTreeSet<PathBuf>,
    changed: BTreeSet<PathBuf>,
}

impl Files {
    pub fn new(paths: &Paths, workspace: Option<&Path>) -> Self {
        let variable = |name: &str| match name {
            "~" => Some(paths.home.clone()),
            "HERMES_HOME" => Some(paths.hermes_profile().to_owned()),
            _ => absolute_var(name),
        };
        let mut home: BTreeMap<PathBuf, Vec<String>> = BTreeMap::new();
        for file in home_files(variable) {
            if let Some((folder, name)) = file.parent().zip(file.file_name()) {
                home.entry(folder.into()).or_default().push(name.to_string_lossy().into());
            }
        }
        let mut files = Self {
            // Without it, changes are still found when a command starts.
            inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok(),
            watched: HashMap::new(),
            searched: BTreeSet::new(),
            workspace: workspace.map(Path::to_owned),
            home,
            home_stamps: HashMap::new(),
            stamps: BTreeMap::new(),
            unwatched: BTreeSet::new(),
            changed: BTreeSet::new(),
        };
        if let Some(workspace) = workspace {
            files.search(workspace);
        }
        files
    }

    /// Looks at all that may have changed unannounced, and at the folder where a command starts.
    pub fn inspect(&mut self, cwd: &Path) {
        if self.inotify.is_none() {
            self.search_again();
        }
        if cwd.is_absolute() && !self.searched.contains(cwd) {
            self.list(cwd);
        }
        let folders: Vec<PathBuf> = self.home.keys().cloned().collect();
        for folder in folders {
            let stamp = stamp_of(&folder);
            if self.home_stamps.insert(folder.clone(), stamp) != Some(stamp) && stamp.is_some() {
                self.list_in_home(&folder);
            }
        }
        for (path, known) in &self.stamps {
            if stamp_of(path) != *known {
                self.changed.insert(path.clone());
            }
        }
    }

    /// The files that are new or may have changed, since the last call.
    pub fn take_changed(&mut self) -> BTreeSet<PathBuf> {
        while let Some(Ok(events)) = self.inotify.as_ref().map(Inotify::read_events) {
            for event in events {
                self.note(event.wd, event.mask, event.name.as_deref().map(Path::new));
            }
        }
        for path in &self.unwatched {
            if self.stamps.get(path) != Some(&stamp_of(path)) {
                self.changed.insert(path.clone());
            }
        }
        for path in &self.changed {
            self.stamps.insert(path.clone(), stamp_of(path));
            if path.is_symlink() {
                self.unwatched.insert(path.clone());
                // It only wakes whoever waits for events, so it may fail.
                let _ = self
                    .inotify
                    .as_ref()
                    .map(|it| it.add_watch(path, AddWatchFlags::IN_CLOSE_WRITE));
            }
        }
        std::mem::take(&mut self.changed)
    }

    /// For a file that a command names, and may be about to read or make.
    pub fn expect(&mut self, path: &Path) {
        let Some(folder) = path.parent().filter(|_| Source::in_project(path).is_some()) else {
            return;
        };
        match folder.canonicalize() {
            Ok(folder) if self.searched.contains(&folder) => {}
            Ok(folder) => drop(self.list(&folder)),
            Err(_) if self.unwatched.len() < MOST_UNWATCHED => {
                self.unwatched.insert(path.to_owned());
            }
            Err(_) => {}
        }
    }

    /// For a folder that a command enters or a tool searches.
    pub fn expect_in(&mut self, folder: &Path) {
        if let Ok(folder) = folder.canonicalize()
            && !self.searched.contains(&folder)
            && folder.is_dir()
        {
            self.list(&folder);
        }
    }

    /// It is readable when [`Self::take_changed`] may have something.
    pub fn events(&self) -> Option<OwnedFd> {
        self.inotify.as_ref()?.as_fd().try_clone_to_owned().ok()
    }

    pub fn is_known(&self, path: &Path) -> bool {
        self.stamps.contains_key(path)
    }

    fn note(&mut self, watch: WatchDescriptor, what: AddWatchFlags, name: Option<&Path>) {
        if what.contains(AddWatchFlags::IN_Q_OVERFLOW) {
            return self.search_again();
        }
        let Some(folder) = self.watched.get(&watch).cloned() else { return };
        if what.contains(AddWatchFlags::IN_IGNORED) {
            self.watched.remove(&watch);
            self.searched.remove(&folder);
        }
        let Some(name) = name else { return };
        let path = folder.join(name);
        if what.contains(AddWatchFlags::IN_ISDIR) {
            if self.home.contains_key(&path) {
                self.list_in_home(&path);
            }
            if self.is_to_be_searched(&path) {
                self.search(&path);
            }
        } else if self.is_home_file(&path)
            || self.searched.contains(&folder) && Source::in_project(&path).is_some()
        {
            self.changed.insert(path);
        }
    }

    fn search_again(&mut self) {
        self.searched.clear();
        self.home_stamps.clear();
        if let Some(workspace) = self.workspace.clone() {
            self.search(&workspace);
        }
    }

    fn search(&mut self, top: &Path) {
        let mut queue = VecDeque::from([top.to_owned()]);
        while let Some(folder) = queue.pop_front().filter(|_| self.searched.len() < MOST_FOLDERS) {
            let below = self.list(&folder);
            queue.extend(below.into_iter().filter(|folder| self.is_to_be_searched(folder)));
        }
    }

    fn is_to_be_searched(&self, folder: &Path) -> bool {
        self.workspace.as_ref().is_some_and(|workspace| folder.starts_with(workspace))
            && is_searched_folder(&folder.file_name().unwrap_or_default().to_string_lossy())
    }

    /// Notes a project's files in one folder, and returns the folders in it.
    fn list(&mut self, folder: &Path) -> Vec<PathBuf> {
        self.searched.insert(folder.to_owned());
        let mut folders = Vec::new();
        for entry in self.watch_and_read(folder) {
            let path = entry.path();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if Source::in_project(&path).is_some() {
                self.meet(path);
            }
        }
        folders
    }

    fn list_in_home(&mut self, folder: &Path) {
        for entry in self.watch_and_read(folder) {
            if self.is_home_file(&entry.path()) {
                self.meet(entry.path());
            }
        }
    }

    fn meet(&mut self, path: PathBuf) {
        if self.stamps.get(&path) != Some(&stamp_of(&path)) {
            self.changed.insert(path);
        }
    }

    fn is_home_file(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let patterns = path.parent().and_then(|folder| self.home.get(folder));
        patterns.into_iter().flatten().any(|pattern| glob::matches(pattern, &name))
    }

    /// In this order, so that no file slips in between. A folder that cannot be read is empty.
    fn watch_and_read(&mut self, folder: &Path) -> Vec<fs::DirEntry> {
        let events =
            AddWatchFlags::IN_CLOSE_WRITE | AddWatchFlags::IN_MOVED_TO | AddWatchFlags::IN_CREATE;
        if let Some(Ok(watch)) = self.inotify.as_ref().map(|it| it.add_watch(folder, events)) {
            self.watched.insert(watch, folder.to_owned());
        }
        fs::read_dir(folder).into_iter().flatten().flatten().collect()
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    Some((file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}
