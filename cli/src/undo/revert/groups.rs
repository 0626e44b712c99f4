//! Files that go back together or not at all: a database with its side files, and a repository's
//! refs, HEAD and index. A rehearsal shows whether any of them would have to stay.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::Options;
use super::rehearsal::Rehearsal;
use super::walk::Walk;
use crate::base::procfs;
use crate::undo::format::{ChangeId, Look, Op, StepId};
use crate::undo::git;
use crate::undo::history::{History, Record};
use crate::undo::spot::{self, Spot};

const SIDE_FILES: [&str; 3] = ["-wal", "-journal", "-shm"];
const SQLITE: &[u8; 16] = b"SQLite format 3\0";
const SMALLEST_PAGE: u64 = 512;

/// The database that a path is or belongs to, then its side files.
pub fn database_files(path: &Path) -> Vec<PathBuf> {
    let main = database_beside(path).unwrap_or(path).as_os_str().as_bytes();
    [""].iter()
        .chain(&SIDE_FILES)
        .map(|end| OsStr::from_bytes(&[main, end.as_bytes()].concat()).into())
        .collect()
}

fn database_beside(path: &Path) -> Option<&Path> {
    let main = SIDE_FILES
        .iter()
        .find_map(|end| path.as_os_str().as_bytes().strip_suffix(end.as_bytes()))?;
    Some(Path::new(OsStr::from_bytes(main)))
}

/// Splits the records into those that can be tried, and the paths that stay, with the cause.
pub fn keep_together<'h>(
    history: &'h History,
    mut chosen: Vec<&'h Record>,
    force: bool,
) -> (Vec<&'h Record>, Vec<(PathBuf, String)>) {
    let groups = Groups::among(history, &chosen);
    let (mut held_back, mut stuck) = (Vec::new(), groups.databases_in_use(history, &chosen));
    while !groups.databases.is_empty()
        || chosen.iter().any(|record| groups.of(&record.change.path).is_some())
    {
        // What a step cannot take back, no earlier step can.
        chosen.retain(|record| {
            let cause = groups
                .of(&record.change.path)
                .and_then(|group| stuck.get(group))
                .filter(|(step, _)| record.change.step <= *step);
            held_back.extend(
                cause
                    .filter(|_| record.counts())
                    .map(|(_, cause)| (record.change.path.0.clone(), cause.clone())),
            );
            cause.is_none()
        });
        stuck.clear();
        let trail = Walk::new(
            history,
            &mut Rehearsal::new(history),
            Options { force, ..Options::default() },
        )
        .retrace(&chosen);
        for left in trail.left {
            let Some(group) = groups.of(&left.path).filter(|group| groups.binds(group, &left.path))
            else {
                continue;
            };
            let name = left
                .path
                .strip_prefix(group.parent().unwrap_or(group))
                .unwrap_or(&left.path)
                .display();
            let cause = format!("it goes back only together with {name}: {}", left.cause);
            held_back.push((left.path.clone(), left.cause));
            stuck.entry(group.to_owned()).or_insert((left.step, cause));
        }
        if stuck.is_empty() {
            break;
        }
    }
    (chosen, held_back)
}

struct Groups {
    databases: HashSet<PathBuf>,
    /// The repositories that are to go altogether.
    created: HashSet<PathBuf>,
}

impl Groups {
    fn among(history: &History, chosen: &[&Record]) -> Self {
        let is_sqlite = |file: Option<File>| {
            let mut start = [0; SQLITE.len()];
            file.is_some_and(|file| file.read_exact_at(&mut start, 0).is_ok()) && &start == SQLITE
        };
        let is_there = |path: &Path| {
            let is_file =
                spot::look(path).is_ok_and(|look| look.is_some_and(|look| look.is_file()));
            is_file && is_sqlite(Spot::open(path).and_then(|spot| spot.read()).ok())
        };
        let may_be = |look: Option<&Look>| {
            look.is_some_and(|look| {
                look.is_file() && look.size > 0 && look.size % SMALLEST_PAGE == 0
            })
        };
        let was =
            |id: Option<ChangeId>| id.is_some_and(|id| is_sqlite(history.blobs.read(id).ok()));
        let (mut databases, mut created) = (HashSet::new(), HashSet::new());
        for record in chosen {
            let path = &*record.change.path;
            if may_be(record.change.before.as_ref()) && was(record.blob)
                || may_be(record.look_after()) && is_there(path)
            {
                databases.insert(path.to_owned());
            }
            databases
                .extend(database_beside(path).filter(|main| is_there(main)).map(Path::to_owned));
            if record.change.op == Op::Create && git::repository_of(path) == Some(path) {
                created.insert(path.to_owned());
            }
        }
        Self { databases, created }
    }

    fn of<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let database = Some(database_beside(path).unwrap_or(path))
            .filter(|main| self.databases.contains(*main));
        // An object that was deleted can always come back.
        database.or_else(|| {
            git::repository_of(path)
                .filter(|repository| !git::is_object(path) || self.created.contains(*repository))
        })
    }

    /// Whether the group stays if this path does.
    fn binds(&self, group: &Path, path: &Path) -> bool {
        self.databases.contains(group) || self.created.contains(group) || git::is_state(path)
    }

    /// The databases that some process has open, or of which a file has changed that is not chosen.
    fn databases_in_use(
        &self,
        history: &History,
        chosen: &[&Record],
    ) -> HashMap<PathBuf, (StepId, String)> {
        let users = if self.databases.is_empty() { HashMap::new() } else { open_files() };
        let trouble = |database: &Path| {
            let own: Vec<&&Record> = chosen
                .iter()
                .filter(|record| self.of(&record.change.path) == Some(database))
                .collect();
            let began = own.iter().map(|record| record.change.step).min()? as i64 * 1000;
            database_files(database).iter().find_map(|file| {
                let (look, name) = (spot::look(file).ok()??, file.file_name()?.display());
                if let Some(pid) = users.get(&look.identity()) {
                    let program =
                        procfs::Process::read(*pid).map(|process| process.name).unwrap_or_default();
                    return Some(format!(
                        "{program} (pid {pid}) has the database open; end it first"
                    ));
                }
                let is_chosen = own.iter().any(|record| *record.change.path == **file);
                let is_newer = look.size > 0
                    && history.aliases.first(look.stamp()).2 > began
                    && !file.to_string_lossy().ends_with("-shm");
                (is_newer && !is_chosen)
                    .then(|| format!("it would not match {name}, which has been changed since"))
            })
        };
        self.databases
            .iter()
            .filter_map(|database| Some((database.clone(), (StepId::MAX, trouble(database)?))))
            .collect()
    }
}

/// A process for each file that is open, by the file's device and inode.
fn open_files() -> HashMap<(u64, u64), i32> {
    let of_process = |pid: i32| {
        let descriptors =
            std::fs::read_dir(procfs::path(pid, "fd")).into_iter().flatten().flatten();
        descriptors
            .filter_map(|fd| fd.path().metadata().ok())
            .map(move |file| ((file.dev(), file.ino()), pid))
    };
    procfs::numbers_in("/proc").flat_map(of_process).collect()
}
