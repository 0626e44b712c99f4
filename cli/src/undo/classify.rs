//! Whether a path is saved, and how its changes are listed: the packs' names, checked against what
//! lies around the path.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hermes_shim_rules::files::names::{self, FolderRole};
use hermes_shim_rules::files::{Place, Places, ProgramPolicy};
use xxhash_rust::xxh3::xxh3_64;

use super::disk::{Location, Source};
use super::git::layout::{self, Part};
use super::git::{Git, index};
use super::model::{Class, FileState, Unit, UnitKind};
use super::tree_map::{TreeMap, lies_in};
use super::{NeedsTime, Pace};
use crate::base::paths::{Paths, absolute_var};
use crate::base::sync::lock;

const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// With one of these, a folder may become a repository or a work tree.
const GIT_MARKERS: [&str; 5] = [".git", "HEAD", "objects", "refs", "commondir"];
const MOST_FOLDERS: usize = 50_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Treatment {
    Saved(Class, Option<Unit>),
    /// A temp folder or a cache.
    Temporary,
    /// A tool can make it again.
    ToolMade,
    /// The user has excluded it, or it is a program's own log, lock or login.
    Excluded,
    /// Git is changing the refs or the index of this repository.
    GitState(PathBuf),
    /// Git is changing this repository's objects.
    GitObject(PathBuf),
}

/// What is at a path, or is about to be.
#[derive(Clone, Copy, Default)]
pub struct Subject {
    pub is_folder: bool,
    pub is_database: bool,
    pub is_being_removed: bool,
    pub is_being_created: bool,
    /// It is written in place, and has hard links that may lie anywhere.
    pub changes_other_names: bool,
}

impl Subject {
    pub fn of(state: &FileState) -> Self {
        Self {
            is_folder: state.is_folder(),
            is_database: state.database.is_some(),
            ..Self::default()
        }
    }
}

/// What a folder and those above it say about all in it.
#[derive(Clone, Default)]
struct Surroundings {
    work_tree: Option<Arc<Path>>,
    repository: Option<Arc<Path>>,
    store: Option<Arc<Path>>,
    is_cache: bool,
    is_tool_made: bool,
    /// The tools' markers. Each speaks only for certain folders below it.
    markers: Vec<PathBuf>,
    /// The outermost folder that may hold a build's output.
    output: Option<Arc<Path>>,
}

/// The hashes of the paths in an index and of the folders above them, sorted. `None` if it cannot be read.
type Tracked = (Option<FileState>, Option<Arc<Vec<u64>>>);

pub struct Classifier {
    pub places: Places,
    /// The temp folders and caches that lie in the workspace, where git may track files.
    scratch: Vec<PathBuf>,
    /// `rm -r` takes the markers away before it is done, so this holds until a step ends.
    folders: Mutex<TreeMap<Arc<Surroundings>>>,
    /// Older folders that the session itself has tagged as caches, which proves nothing of their files.
    wrongly_tagged: Mutex<TreeMap<()>>,
    /// Whether git ignores an output folder, or a work tree's files of one pattern.
    ignored: Mutex<HashMap<PathBuf, bool>>,
    /// By work tree. The flag says that the index has been looked at since the last step ended.
    tracked: Mutex<HashMap<PathBuf, (bool, Tracked)>>,
}

impl Classifier {
    pub fn new(paths: &Paths, workspace: Option<&Path>, exclude: &[String]) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let named =
            ["TMPDIR", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"].into_iter().filter_map(absolute_var);
        let workspace = workspace.map(real);
        let is_in_workspace =
            |path: &PathBuf| workspace.as_ref().is_some_and(|top| path.starts_with(top));
        let named = named.map(|path| real(&path)).filter(|path| Some(path) != workspace.as_ref());
        let (scratch, mut unsaved): (Vec<_>, Vec<_>) = named.partition(is_in_workspace);
        unsaved.extend([real(&paths.data_dir()), real(&paths.home.join(".cache"))]);
        let home = real(&paths.home);
        let places =
            Places::new(&home, &real(&paths.hermes_home), workspace.as_deref(), &unsaved, exclude)
                .with_moved_folders(|variable, usual| {
                    real(&absolute_var(variable).unwrap_or(usual.into()))
                })
                .with_work_trees(workspace.as_deref().map(layout::work_trees).unwrap_or_default());
        Self {
            places,
            scratch,
            folders: Mutex::default(),
            wrongly_tagged: Mutex::default(),
            ignored: Mutex::default(),
            tracked: Mutex::default(),
        }
    }

    /// How names alone keep a path from being saved. This does not touch the disk.
    pub fn unsaved_by_name(&self, path: &Path, policy: &ProgramPolicy) -> Option<Treatment> {
        match self.places.of(path) {
            Place::Temporary => Some(Treatment::Temporary),
            Place::Excluded => Some(Treatment::Excluded),
            Place::Saved => {
                policy.is_housekeeping(&self.places, path).then_some(Treatment::Excluded)
            }
        }
    }

    pub fn classify(
        &self,
        path: &Path,
        subject: Subject,
        policy: &ProgramPolicy,
        pace: Pace,
    ) -> Result<Treatment, NeedsTime> {
        if let Some(unsaved) = self.unsaved_by_name(path, policy) {
            return Ok(unsaved);
        }
        let folder = if subject.is_folder { Some(path) } else { path.parent() };
        let around = self.surroundings(folder.unwrap_or(path), pace)?;
        let is_own = policy.is_own_state(&self.places, path);
        let class = if is_own { Class::Own } else { Class::Shown };
        let unit = |kind, root: &Path| Some(Unit { kind, root: root.into() });
        if let Some(store) = &around.store {
            return Ok(match policy.is_store_server {
                true => Treatment::Excluded,
                false => Treatment::Saved(class, unit(UnitKind::Store, store)),
            });
        }
        if let Some(repository) = &around.repository {
            let acts_as_git = policy.is_git_writer
                && !(subject.is_being_removed && policy.may_remove_whole(repository));
            let part = path.strip_prefix(repository).map_or(Part::Plain, layout::part_of);
            let is_own_lock =
                policy.is_git_writer && path.extension().is_some_and(|it| it == "lock");
            return Ok(match if acts_as_git || is_own_lock { part } else { Part::Plain } {
                Part::State => Treatment::GitState(repository.to_path_buf()),
                Part::Object => Treatment::GitObject(repository.to_path_buf()),
                Part::Incidental => Treatment::Excluded,
                // Like objects, these are never taken away by an undo.
                Part::Attachment if !subject.is_being_removed => Treatment::Excluded,
                Part::Attachment | Part::Plain => {
                    Treatment::Saved(class, Some(repository_unit(repository)))
                }
            });
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let pattern = names::output_pattern(&name).filter(|_| !subject.is_folder);
        let is_tools = around.is_cache || around.is_tool_made;
        if !is_tools && around.output.is_none() && pattern.is_none() {
            return Ok(Treatment::Saved(class, None));
        }
        // What a package comes with must not be taken out of it by an undo.
        let is_installed = is_tools && subject.is_being_created;
        let is_precious = !subject.is_folder
            && !is_installed
            && (subject.is_database || names::is_always_saved(&name));
        // Git writes only what it tracks, or is about to.
        let is_checked_out = policy.is_version_control
            && !policy.removes_repositories
            && !self.scratch.iter().any(|scratch| lies_in(path, scratch));
        let tracked = match &around.work_tree {
            Some(work_tree) => self.is_tracked(work_tree, path, pace)?,
            None => Some(false),
        };
        let is_shared = is_tools && subject.changes_other_names;
        if is_precious && !around.is_cache || is_checked_out || is_shared || tracked == Some(true) {
            return Ok(Treatment::Saved(class, None));
        }
        let is_output = match (is_tools, tracked) {
            (true, Some(_)) => return Ok(Treatment::ToolMade),
            (true, None) => true,
            (false, _) => self.is_ignored(&around, path, pattern, pace)?,
        };
        Ok(Treatment::Saved(if is_output && !is_own { Class::Output } else { class }, None))
    }

    /// The same for a caller who can wait, and who is no program that the packs know.
    pub fn treatment_of(&self, path: &Path, state: &FileState) -> Treatment {
        let policy = ProgramPolicy::default();
        self.classify(path, Subject::of(state), &policy, Pace::Patient)
            .unwrap_or(Treatment::Saved(Class::Shown, None))
    }

    /// Something is being made at this path, which may change what its folder is.
    pub fn note_creation(&self, path: &Path, is_folder: bool) {
        let is_marker = path.file_name().and_then(|name| name.to_str()).is_some_and(|name| {
            name == CACHE_TAG
                || GIT_MARKERS.contains(&name)
                || names::store_markers().contains(&name)
                || names::tool_markers().any(|(marker, _)| marker == name)
        });
        match path.parent().filter(|_| is_marker) {
            Some(folder) => self.forget(folder),
            None if is_folder => self.forget(path),
            None => {}
        }
    }

    /// Something gets this name. If it is a cache's tag, it counts only if it `is_proper`.
    pub fn note_possible_tag(&self, path: &Path, is_proper: impl FnOnce() -> bool) {
        lock(&self.wrongly_tagged).remove(path);
        if let Some(folder) = path.parent().filter(|_| path.ends_with(CACHE_TAG))
            && !is_proper()
        {
            lock(&self.wrongly_tagged).insert(folder, ());
        }
    }

    /// A folder has been renamed.
    pub fn note_move(&self, from: &Path, to: &Path, swaps: bool) {
        lock(&self.wrongly_tagged).rename(from, to, swaps);
        self.forget(from);
        self.forget(to);
    }

    fn forget(&self, folder: &Path) {
        lock(&self.folders).take_from(folder);
    }

    /// All is looked at anew.
    pub fn refresh(&self) {
        *lock(&self.folders) = TreeMap::default();
        lock(&self.ignored).clear();
        for (is_fresh, _) in lock(&self.tracked).values_mut() {
            *is_fresh = false;
        }
    }

    fn surroundings(&self, folder: &Path, pace: Pace) -> Result<Arc<Surroundings>, NeedsTime> {
        if let Some(known) = lock(&self.folders).get(folder) {
            return Ok(Arc::clone(known));
        }
        let Some(parent) = folder.parent() else { return Ok(Arc::default()) };
        pace.allows_access_to(folder)?;
        let around = Arc::new(self.look_at(folder, &*self.surroundings(parent, pace)?));
        let mut folders = lock(&self.folders);
        if folders.len() >= MOST_FOLDERS {
            *folders = TreeMap::default();
        }
        folders.insert(folder, Arc::clone(&around));
        Ok(around)
    }

    fn look_at(&self, folder: &Path, above: &Surroundings) -> Surroundings {
        let mut around = above.clone();
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        match names::role_of_folder(&name) {
            Some(FolderRole::Cache) => around.is_cache = true,
            Some(FolderRole::ToolMade) => around.is_tool_made = true,
            Some(FolderRole::Output) => around.output = around.output.or(Some(folder.into())),
            Some(FolderRole::Store) => around.store = around.store.or(Some(folder.into())),
            None => {}
        }
        around.is_tool_made |= names::markers_for(folder).any(|it| above.markers.contains(&it));
        if self.scratch.iter().any(|scratch| lies_in(folder, scratch)) {
            return Surroundings { is_cache: true, ..around };
        }
        // A folder that is still to be made has no markers.
        let Ok(git) = Location::open(&folder.join(".git")) else { return around };
        around.is_tool_made |= has_cache_tag(&git.beside(CACHE_TAG))
            && lock(&self.wrongly_tagged).get(folder).is_none();
        // A project may pin a server's version in a file that has a marker's name.
        let is_pin = |name: &str| {
            let mut signs = names::signs_beside(name).peekable();
            if signs.peek().is_none() || signs.any(|sign| git.beside(sign).exists()) {
                return false;
            }
            let work_tree = if git.exists() { Some(folder) } else { above.work_tree.as_deref() };
            let tracked =
                work_tree.map(|it| self.is_tracked(it, &folder.join(name), Pace::Patient));
            matches!(tracked, Some(Ok(Some(true))))
        };
        let marks_store = |name: &&str| git.beside(name).exists() && !is_pin(name);
        if around.store.is_none() && names::store_markers().iter().any(marks_store) {
            around.store = Some(folder.into());
        }
        if git.exists() {
            around = Surroundings { work_tree: Some(folder.into()), ..Surroundings::default() };
        } else if self.places.is_root(folder) {
            around = Surroundings { work_tree: around.work_tree, ..Surroundings::default() };
        }
        for (marker, _) in names::tool_markers() {
            if !around.markers.contains(&folder.join(marker)) && git.beside(marker).exists() {
                around.markers.push(folder.join(marker));
            }
        }
        if layout::is_repository(&git) {
            around.repository = Some(folder.into());
        }
        around
    }

    /// `None` if the index cannot be read.
    fn is_tracked(
        &self,
        work_tree: &Path,
        path: &Path,
        pace: Pace,
    ) -> Result<Option<bool>, NeedsTime> {
        let known = lock(&self.tracked).get(work_tree).cloned();
        let (_, hashes) = match known {
            Some((true, tracked)) => tracked,
            known => {
                pace.allows_access_to(work_tree)?;
                let tracked = read_tracked(work_tree, known.map(|(_, tracked)| tracked));
                lock(&self.tracked).insert(work_tree.to_owned(), (true, tracked.clone()));
                tracked
            }
        };
        let inner = path.strip_prefix(work_tree).unwrap_or(path).as_os_str().as_bytes();
        Ok(hashes.map(|hashes| hashes.binary_search(&xxh3_64(inner)).is_ok()))
    }

    fn is_ignored(
        &self,
        around: &Surroundings,
        path: &Path,
        pattern: Option<&str>,
        pace: Pace,
    ) -> Result<bool, NeedsTime> {
        let Some(work_tree) = &around.work_tree else { return Ok(false) };
        let folder = around.output.iter().map(|folder| (folder.to_path_buf(), folder.join("")));
        let file = pattern.map(|pattern| (work_tree.join(pattern), path.to_owned()));
        for (key, example) in folder.chain(file) {
            let known = lock(&self.ignored).get(&key).copied();
            let is_ignored = match known {
                Some(known) => known,
                None if pace == Pace::Patient => {
                    let args = ["check-ignore", "--no-index", "-z", "--stdin"];
                    let input = [example.as_os_str().as_bytes(), b"\0"].concat();
                    // It fails for a path that is not ignored.
                    let is_ignored = Git::in_work_tree(work_tree).feed(&args, &input).is_ok();
                    lock(&self.ignored).insert(key, is_ignored);
                    is_ignored
                }
                None => return Err(NeedsTime),
            };
            if is_ignored {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn repository_unit(repository: &Path) -> Unit {
    Unit { kind: UnitKind::Repository, root: layout::shared_folder(repository).into() }
}

fn has_cache_tag(tag: &Location) -> bool {
    let start = Source::open(tag).and_then(|tag| tag.start(CACHE_SIGNATURE.len() as u64).bytes());
    start.is_ok_and(|start| start == CACHE_SIGNATURE)
}

fn read_tracked(work_tree: &Path, known: Option<Tracked>) -> Tracked {
    let repository = layout::repository_of_work_tree(work_tree);
    let Some(Ok(location)) = repository.map(|folder| Location::open(&folder.join("index"))) else {
        return (None, None);
    };
    let state = location.status().unwrap_or_default();
    if let Some(known) = known.filter(|(known_state, _)| state.is_some() && *known_state == state) {
        return known;
    }
    let mut hashes = Vec::new();
    let bytes = index::load(&location).ok();
    let mut last_folder = Vec::new();
    let mut note = |path: &[u8]| {
        hashes.push(xxh3_64(path));
        let folder = &path[..memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)];
        if folder != last_folder {
            hashes.extend(memchr::memchr_iter(b'/', folder).map(|slash| xxh3_64(&folder[..slash])));
            last_folder = folder.to_vec();
        }
    };
    let read = bytes.and_then(|it| index::read(&it, &mut |_, _, path| note(path)));
    hashes.sort_unstable();
    hashes.dedup();
    (state, read.map(|()| Arc::new(hashes)))
}
