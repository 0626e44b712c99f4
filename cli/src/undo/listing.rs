//! What one step did to each file, on balance: a draft that was renamed over a file changed that
//! file, and a file that was moved and then deleted was deleted where it stood at first.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::bytes;
use super::format::{Content, Look, Op, Outcome};
use super::history::{History, Record};
use super::tree_map::{TreeMap, rebase};

/// In the order in which people are shown them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Deleted,
    Changed,
    Moved,
    Mode,
    Created,
}

#[derive(Clone, Debug)]
pub struct FileChange {
    pub kind: Kind,
    /// For a move, where it was.
    pub path: PathBuf,
    /// For a move, where it went.
    pub to: Option<PathBuf>,
    pub is_folder: bool,
    /// Why its old content cannot be put back.
    pub unsaved: Option<String>,
    pub is_undone: bool,
    /// The records that hold its state before and after the step.
    pub(super) before: Option<usize>,
    pub(super) after: Option<usize>,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::Changed => "changed",
            Self::Moved => "moved",
            Self::Mode => "mode",
            Self::Created => "created",
        }
    }
}

impl FileChange {
    /// Whether it concerns something at or below one of the paths. With no path, all do.
    pub fn is_within(&self, paths: &[PathBuf]) -> bool {
        let names = || std::iter::once(&self.path).chain(&self.to);
        paths.is_empty() || paths.iter().any(|path| names().any(|name| name.starts_with(path)))
    }
}

/// A file or folder, followed through the step.
#[derive(Default)]
struct Thing {
    /// Where it stood at first; `None` if the step made it.
    origin: Option<PathBuf>,
    /// The first record that changed it in place while it had several names.
    shared_change: Option<usize>,
    is_gone: bool,
    is_moved: bool,
    /// Somebody else has changed it, so it is theirs from then on.
    is_foreign: bool,
    is_undone: bool,
    /// The first record about it, the first about its content, and the last.
    first: usize,
    content: Option<usize>,
    last: usize,
}

#[derive(Default)]
struct Following {
    things: Vec<Thing>,
    places: TreeMap<usize>,
}

impl Following {
    /// The thing at a path, which has stood there since before the step unless it is known.
    fn thing_at(&mut self, path: &Path, index: usize, existed: bool) -> usize {
        let is_known = |known: &&usize| {
            existed && !(self.things[**known].is_foreign && self.things[**known].origin.is_none())
        };
        if let Some(&known) = self.places.get(path).filter(is_known) {
            return known;
        }
        let moved_along = self
            .places
            .nearest(path)
            .and_then(|(folder, &above)| rebase(path, folder, self.things[above].origin.as_ref()?));
        let origin = existed.then(|| moved_along.unwrap_or_else(|| path.to_owned()));
        self.things.push(Thing { origin, first: index, is_undone: true, ..Thing::default() });
        self.places.insert(path, self.things.len() - 1);
        self.things.len() - 1
    }

    fn follow(&mut self, index: usize, record: &Record) {
        let (change, mut touched) = (&record.change, Vec::new());
        if let Some(from) = &change.from {
            touched.push(self.thing_at(from, index, true));
            touched
                .extend((change.op == Op::Swap).then(|| self.thing_at(&change.path, index, true)));
            let (forth, back) = (
                self.places.take_moved(from, &change.path),
                self.places.take_moved(&change.path, from),
            );
            let back = back.into_iter().filter(|_| change.op == Op::Swap);
            forth
                .into_iter()
                .chain(back)
                .for_each(|(path, thing)| self.places.insert(&path, thing));
        } else {
            touched.push(self.thing_at(&change.path, index, change.before.is_some()));
        }
        for thing in touched {
            let thing = &mut self.things[thing];
            thing.is_undone &= record.is_undone;
            thing.is_moved |= change.is_move();
            thing.is_gone = !change.is_move() && record.look_after().is_none();
            thing.content =
                thing.content.or(matches!(change.op, Op::Write | Op::Remove).then_some(index));
            thing.last = index;
            let is_shared = change.before.as_ref().is_some_and(Look::has_other_names);
            if is_shared && matches!(change.op, Op::Write | Op::Mode) {
                thing.shared_change.get_or_insert(index);
            }
            thing.is_foreign =
                record.after.as_ref().is_some_and(|after| after.outcome == Outcome::Foreign);
            if thing.is_gone {
                self.places.remove(&change.path);
            }
        }
    }
}

pub(super) fn of(history: &History, records: &[usize]) -> Vec<FileChange> {
    let mut following = Following::default();
    records.iter().for_each(|&index| following.follow(index, &history.records[index]));
    let Following { things, places } = following;
    let mut gone: HashMap<&Path, &Thing> = things
        .iter()
        .filter(|thing| thing.is_gone)
        .filter_map(|thing| Some((thing.origin.as_deref()?, thing)))
        .collect();
    let mut files = Vec::new();
    for (place, thing) in places.iter().map(|(place, &thing)| (place, &things[thing])) {
        // What took a deleted thing's place has changed that path.
        let (replaced, origin) = (gone.remove(place), thing.origin.as_deref());
        if let Some(origin) = origin.filter(|&origin| thing.is_moved && origin != place) {
            files.push(FileChange {
                to: Some(place.into()),
                ..file(history, Kind::Moved, origin, None, Some(thing))
            });
        }
        let old = replaced.or(origin.map(|_| thing));
        let kind = old.map_or(Some(Kind::Created), |old| difference(history, old, thing));
        files.extend(kind.map(|kind| file(history, kind, place, old, Some(thing))));
    }
    files.extend(
        gone.into_iter().map(|(path, thing)| file(history, Kind::Deleted, path, Some(thing), None)),
    );
    // A name that came and went has still changed the file's other names.
    let passing = things.iter().filter(|thing| thing.is_gone && thing.origin.is_none());
    for (index, is_undone) in
        passing.filter_map(|thing| Some((thing.shared_change?, thing.is_undone)))
    {
        let change = &history.records[index].change;
        let kind = if change.op == Op::Mode { Kind::Mode } else { Kind::Changed };
        let thing = Thing { first: index, last: index, is_undone, ..Thing::default() };
        files.push(file(history, kind, &change.path, Some(&thing), Some(&thing)));
    }
    files.sort_by(|a, b| (a.kind, a.path.as_os_str()).cmp(&(b.kind, b.path.as_os_str())));
    files
}

fn difference(history: &History, old: &Thing, new: &Thing) -> Option<Kind> {
    let (first, last) = (&history.records[old.first], &history.records[new.last]);
    let (Some(before), Some(after)) = (&first.change.before, last.look_after()) else {
        return Some(Kind::Changed);
    };
    let has_same_bytes = |record: &Record| {
        let old = || {
            bytes::digest(&record.change.path, &history.blobs.read(record.blob?).ok()?, before.size)
                .ok()
        };
        before.size == after.size
            && last
                .after
                .as_ref()
                .and_then(|after| after.digest)
                .is_some_and(|new| old() == Some(new))
    };
    let is_rewritten = |index: usize| {
        before.kind() != after.kind()
            || before.target != after.target
            || before.is_file() && !has_same_bytes(&history.records[index])
    };
    // Of a swap, only one side's state is recorded.
    let is_adjusted = first.change.op != Op::Swap
        && last.change.op != Op::Swap
        && (before.mode, before.owner) != (after.mode, after.owner);
    match old.content {
        Some(index)
            if is_rewritten(index) || before.has_other_names() || after.has_other_names() =>
        {
            Some(Kind::Changed)
        }
        _ => is_adjusted.then_some(Kind::Mode),
    }
}

fn file(
    history: &History,
    kind: Kind,
    path: &Path,
    old: Option<&Thing>,
    new: Option<&Thing>,
) -> FileChange {
    let (before, after) = (
        old.map(|old| old.content.filter(|_| kind != Kind::Mode).unwrap_or(old.first)),
        new.map(|new| new.last),
    );
    let record = |index: usize| &history.records[index];
    let look = after
        .and_then(|index| record(index).look_after())
        .or(before.and_then(|index| record(index).change.before.as_ref()));
    let unsaved = before.and_then(|index| match &record(index).change.content {
        Content::Lost(cause) => Some(cause.clone()),
        _ => None,
    });
    let is_undone = old.into_iter().chain(new).all(|thing| thing.is_undone);
    FileChange {
        kind,
        path: path.into(),
        to: None,
        is_folder: look.is_some_and(Look::is_folder),
        unsaved,
        is_undone,
        before,
        after,
    }
}
