//! The fold against a model file system and a fake clock. Several steps make random calls, some of
//! which fail or are never made, while an outsider writes and the recorder crashes.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Fold, Output};
use crate::undo::model::{Change, Content, Edit, Event, FileState, Intent, Move, Sum, Time};
use crate::undo::net::net;
use crate::undo::tree_map::rebase;

const PATHS: [&str; 8] = ["/a", "/b", "/d", "/d/a", "/d/e", "/d/e/a", "/g", "/g/a"];

/// A file's content is a number, and a folder has none.
type Disk = BTreeMap<PathBuf, Option<u32>>;

#[derive(Clone, Debug)]
enum Call {
    Write(PathBuf, u32),
    MakeFolder(PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
}

fn state_of(disk: &Disk, path: &Path) -> Option<FileState> {
    disk.get(path).map(|content| match content {
        Some(number) => FileState {
            mode: libc::S_IFREG,
            size: (*number).into(),
            content: Content::Summed(Sum::of(&number.to_le_bytes())),
            ..FileState::default()
        },
        None => FileState { mode: libc::S_IFDIR, ..FileState::default() },
    })
}

fn content_of(state: &FileState) -> Option<u32> {
    state.is_file().then_some(state.size as u32)
}

/// Whether the kernel would have let it succeed.
fn perform(disk: &mut Disk, call: &Call) -> bool {
    let has_folder = |path: &Path| {
        path.parent().is_some_and(|it| it == Path::new("/") || disk.get(it) == Some(&None))
    };
    let is_leaf = |path: &Path| !disk.keys().any(|other| other.parent() == Some(path));
    match call {
        Call::Write(path, number) if has_folder(path) && disk.get(path) != Some(&None) => {
            disk.insert(path.clone(), Some(*number));
        }
        Call::MakeFolder(path) if has_folder(path) && !disk.contains_key(path) => {
            disk.insert(path.clone(), None);
        }
        Call::Remove(path) if disk.contains_key(path) && is_leaf(path) => {
            disk.remove(path);
        }
        Call::Rename(from, to)
            if disk.contains_key(from)
                && has_folder(to)
                && is_leaf(to)
                && !to.starts_with(from) =>
        {
            disk.remove(to);
            let entries = std::mem::take(disk).into_iter();
            *disk = entries
                .map(|(path, content)| (rebase(&path, from, to).unwrap_or(path), content))
                .collect();
        }
        _ => return false,
    }
    true
}

struct Simulation {
    random: fastrand::Rng,
    clock: Time,
    disk: Disk,
    fold: Fold,
    outputs: Vec<Output>,
    /// All content that the session has destroyed.
    destroyed: HashSet<u32>,
}

impl Simulation {
    fn emit(&mut self, event: Event) -> Time {
        self.clock += 1;
        // A crash leaves only what the index has written down.
        if self.random.u8(..20) == 0 {
            self.fold = serde_json::from_str(&serde_json::to_string(&self.fold).unwrap()).unwrap();
        }
        let event = serde_json::from_str(&serde_json::to_string(&event).unwrap()).unwrap();
        self.fold.feed(self.clock, event, &mut self.outputs);
        self.clock
    }

    fn intend(&mut self, step: Time, path: &Path) {
        self.emit(Event::Intent(Intent::new(step, path.into(), state_of(&self.disk, path))));
    }

    fn look_at(&mut self, path: &Path) {
        self.emit(Event::Seen { path: path.into(), state: state_of(&self.disk, path), unit: None });
    }

    fn random_call(&mut self) -> Call {
        let path = PathBuf::from(self.random.choice(PATHS).unwrap());
        match self.random.u8(..8) {
            0..3 => Call::Write(path, self.clock as u32 + 100),
            3 => Call::MakeFolder(path),
            4 | 5 => Call::Remove(path),
            _ => Call::Rename(path, self.random.choice(PATHS).unwrap().into()),
        }
    }

    fn call_in_session(&mut self) {
        let step = self.random.i64(1..4);
        let call = self.random_call();
        let mut rename = None;
        match &call {
            Call::Write(path, _) | Call::MakeFolder(path) | Call::Remove(path) => {
                self.intend(step, path)
            }
            Call::Rename(from, to) => {
                let Some(moved) = state_of(&self.disk, from) else { return };
                self.intend(step, to);
                let moving = Move { to: to.as_path().into(), moved, swaps: false };
                rename = Some(self.emit(Event::Moving {
                    intent: Intent::new(step, from.as_path().into(), None),
                    moving,
                }));
            }
        }
        let before: HashSet<u32> = self.disk.values().flatten().copied().collect();
        let is_killed_first = self.random.u8(..6) == 0;
        let has_happened = !is_killed_first && perform(&mut self.disk, &call);
        self.destroyed.extend(
            before.into_iter().filter(|it| !self.disk.values().any(|now| *now == Some(*it))),
        );
        if let Some(rename) = rename {
            self.emit(Event::Moved { rename, has_happened });
        }
    }

    fn write_outside(&mut self) {
        let path = PathBuf::from(self.random.choice(PATHS).unwrap());
        self.clock += 1;
        if perform(&mut self.disk, &Call::Write(path.clone(), self.clock as u32 + 1_000_000)) {
            self.emit(Event::Foreign { path: path.as_path().into() });
        }
    }

    fn look_at_open_paths(&mut self, one_in: u8) {
        let open: Vec<PathBuf> =
            self.fold.spans.iter().rev().map(|(path, _)| path.to_owned()).collect();
        for path in open {
            if self.random.u8(..one_in) == 0 {
                self.look_at(&path);
            }
        }
    }
}

/// The disk at the start, and the simulation at its end with its changes in order.
fn simulate(seed: u64, has_outsider: bool) -> (Disk, Simulation, Vec<Change>) {
    let start =
        [("/a", Some(1)), ("/d", None), ("/d/a", Some(2)), ("/d/e", None), ("/d/e/a", Some(3))];
    let disk: Disk = start.into_iter().map(|(path, content)| (path.into(), content)).collect();
    let mut simulation = Simulation {
        random: fastrand::Rng::with_seed(seed),
        clock: 0,
        disk: disk.clone(),
        fold: Fold::default(),
        outputs: Vec::new(),
        destroyed: HashSet::new(),
    };
    for _ in 0..40 {
        match simulation.random.u8(..10) {
            0 => simulation.look_at_open_paths(2),
            1 if has_outsider => simulation.write_outside(),
            _ => simulation.call_in_session(),
        }
    }
    simulation.look_at_open_paths(1);
    assert!(simulation.fold.spans.is_empty() && simulation.fold.renames.is_empty(), "seed {seed}");
    let changes = simulation.outputs.iter().filter_map(|output| match output {
        Output::Change { change, .. } => Some(change.clone()),
        _ => None,
    });
    let mut changes: Vec<Change> = changes.collect();
    changes.sort_by_key(|change| change.time);
    (disk, simulation, changes)
}

#[test]
fn the_changes_lead_back_to_the_start_and_each_finds_what_it_left() {
    for seed in 0..400 {
        let (start, Simulation { mut disk, .. }, changes) = simulate(seed, false);
        for change in changes.iter().rev() {
            let path = &change.path;
            let calls = match &change.edit {
                Edit::Move(moved) => vec![Call::Rename(moved.to.to_path_buf(), path.clone())],
                Edit::File(edit) => {
                    assert_eq!(state_of(&disk, path), edit.after, "seed {seed}: {change:?}");
                    let removal = edit.after.as_ref().map(|_| Call::Remove(path.clone()));
                    let making = edit.before.as_ref().map(|before| match content_of(before) {
                        Some(number) => Call::Write(path.clone(), number),
                        None => Call::MakeFolder(path.clone()),
                    });
                    removal.into_iter().chain(making).collect()
                }
                _ => Vec::new(),
            };
            assert!(calls.iter().all(|call| perform(&mut disk, call)), "seed {seed}: {change:?}");
        }
        assert_eq!(disk, start, "seed {seed}");
    }
}

#[test]
fn all_that_was_destroyed_is_kept_and_no_outsiders_write_is_taken_for_a_steps() {
    for seed in 0..400 {
        let (_, simulation, changes) = simulate(seed, true);
        let edits = || changes.iter().filter_map(Change::as_file);
        let kept: HashSet<u32> =
            edits().filter_map(|edit| content_of(edit.before.as_ref()?)).collect();
        assert!(simulation.destroyed.is_subset(&kept), "seed {seed}");
        let left = edits()
            .filter(|edit| !edit.is_foreign)
            .filter_map(|edit| content_of(edit.after.as_ref()?));
        assert!(left.max() < Some(1_000_000), "seed {seed}");
    }
}

#[test]
fn on_balance_there_is_a_change_whenever_the_disk_differs() {
    for seed in 0..400 {
        let (start, simulation, changes) = simulate(seed, false);
        assert!(start == simulation.disk || !net(&changes).is_empty(), "seed {seed}");
    }
}
