//! Letting saves go: by age, by size, for the disk's sake, or because a person asks.

use std::fs;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::sys::statvfs::statvfs;

use super::blobs::Blobs;
use super::format::{Change, ChangeId, Line};
use super::journal::{self, Writer};
use super::store::{DROPPED, Session, Store};
use super::tree_map::rebase;
use crate::base::clock::now_ms;
use crate::config::UndoSettings;

/// A file whose time says when the store was last pruned.
const PRUNED: &str = "pruned";
const PRUNE_EVERY: Duration = Duration::from_secs(3600);
const SPARE_BYTES: u64 = 1 << 30;
const SPARE_PERCENT: u64 = 5;
/// Sessions that changed nothing are only a list, and a bare preload can start thousands.
const MOST_EMPTY: usize = 100;
/// How many saves go between two looks at the disk.
const DROPPED_AT_ONCE: usize = 64;

/// What `forget` did.
#[derive(Default)]
pub struct Forgotten {
    pub sessions: usize,
    pub copies: usize,
    pub bytes: u64,
}

impl Store {
    fn own_sessions(&self) -> io::Result<Vec<Session>> {
        let mut all = self.sessions()?;
        all.retain(|session| !session.is_from_newer_release());
        Ok(all)
    }

    /// Removes the ended sessions that are too old, and the oldest while the store is too large.
    pub fn prune(&self, settings: &UndoSettings) {
        let (mut held, mut empty, mut is_newest) = (0, 0, true);
        let _ = fs::File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.root().join(PRUNED))
            .and_then(|file| file.set_modified(SystemTime::now()));
        for session in self.own_sessions().unwrap_or_default() {
            let size = session.size();
            held += size;
            empty += usize::from(size == 0);
            let is_too_much =
                if size == 0 { empty > MOST_EMPTY } else { held > settings.max_size && !is_newest };
            is_newest = is_newest && session.size_of_copies() == 0;
            if (is_too_much || session.is_older_than(settings.max_age)) && !self.is_in_use(&session)
            {
                let _ = fs::remove_dir_all(&session.dir);
            }
        }
    }

    /// As [`Self::prune`], for a session that has added nothing: most often one look at a file.
    pub fn prune_if_due(&self, settings: &UndoSettings) {
        let since = self
            .root()
            .join(PRUNED)
            .metadata()
            .ok()
            .and_then(|meta| meta.modified().ok()?.elapsed().ok());
        if since.is_none_or(|since| since > PRUNE_EVERY.min(settings.max_age)) {
            self.prune(settings);
        }
    }

    fn is_in_use(&self, session: &Session) -> bool {
        session.is_being_written() || self.is_running(session)
    }

    /// How many bytes can still be written before the disk counts as nearly full.
    pub fn spare_room(&self) -> i128 {
        let Some(disk) = statvfs(self.root()).ok().filter(|disk| disk.blocks() > 0) else {
            return i128::MAX;
        };
        let kept = SPARE_BYTES.min(disk.blocks() * disk.fragment_size() / 100 * SPARE_PERCENT);
        i128::from(disk.blocks_available() * disk.fragment_size()) - i128::from(kept)
    }

    /// Drops the oldest saves until so many bytes can be spared, and says whether they can.
    pub fn make_room(&self, bytes: u64) -> bool {
        let has_room = || self.spare_room() >= bytes.into();
        if has_room() {
            return true;
        }
        let sessions = self.own_sessions().unwrap_or_default();
        let held: u64 = sessions.iter().map(Session::size).sum();
        // One copy that can never fit must not cost all the others.
        if bytes > 0 && self.spare_room() + i128::from(held) < bytes.into() {
            return false;
        }
        for session in sessions.iter().rev() {
            for ids in Blobs::of(&session.dir)
                .list()
                .chunk_by(|a, b| a.0 == b.0)
                .flat_map(|ids| ids.chunks(DROPPED_AT_ONCE))
            {
                let count = ids
                    .iter()
                    .take_while(|&&id| !has_room() && Blobs::of(&session.dir).remove(id).is_ok())
                    .count();
                if let [first, ..] = ids[..count] {
                    session.note_dropped(
                        first,
                        ids[count - 1],
                        "its copy was dropped, as the disk was nearly full",
                    );
                }
                if has_room() {
                    return true;
                }
            }
        }
        false
    }

    /// Removes the sessions that `is_meant` picks. A running one loses its copies, and goes on.
    pub fn forget_sessions(&self, is_meant: impl Fn(&Session) -> bool) -> io::Result<Forgotten> {
        let mut forgotten = Forgotten::default();
        for session in self.own_sessions()?.iter().filter(|session| is_meant(session)) {
            let (blobs, size) = (Blobs::of(&session.dir), session.size());
            let ids = blobs.list();
            if self.is_in_use(session) {
                ids.iter().try_for_each(|&id| blobs.remove(id))?;
                for ids in ids.chunk_by(|a, b| a.0 == b.0) {
                    session.note_dropped(ids[0], ids[ids.len() - 1], "its copy was forgotten");
                }
            } else {
                fs::remove_dir_all(&session.dir)?;
            }
            forgotten.sessions += 1;
            forgotten.copies += ids.len();
            forgotten.bytes += size;
        }
        Ok(forgotten)
    }

    /// Drops every copy of what is or was at these paths or below them, under any name that a
    /// session has moved it to or from.
    pub fn forget_paths(&self, paths: &[PathBuf], cause: &str) -> io::Result<Forgotten> {
        let sessions = self.own_sessions()?;
        let each_change = |session: &Session, visit: &mut dyn FnMut(Change)| {
            session.journals().try_for_each(|number| {
                let on_line = |line| {
                    if let Line::Change(change) = line {
                        visit(change)
                    }
                };
                journal::read(&session.journal(number), on_line).map(drop)
            })
        };
        let mut moves = Vec::new();
        for session in sessions.iter().rev() {
            each_change(session, &mut |change| {
                moves.extend(change.from.map(|from| (from.0, change.path.0)))
            })?;
        }
        let names = other_names(paths, &moves);
        let mut forgotten = Forgotten::default();
        for session in &sessions {
            let (blobs, mut ids) = (Blobs::of(&session.dir), Vec::new());
            let is_meant = |change: &Change| {
                change.is_stored() && names.iter().any(|name| change.path.starts_with(name))
            };
            each_change(session, &mut |change| ids.extend(is_meant(&change).then_some(change.id)))?;
            ids.retain(|&id| blobs.path(id).symlink_metadata().is_ok());
            forgotten.sessions += usize::from(!ids.is_empty());
            for id in ids {
                forgotten.bytes += blobs.room_of(id);
                forgotten.copies += 1;
                blobs.remove(id)?;
                session.note_dropped(id, id, cause);
            }
        }
        Ok(forgotten)
    }
}

/// The paths, with where `moves` took them and where they came from.
fn other_names(paths: &[PathBuf], moves: &[(PathBuf, PathBuf)]) -> Vec<PathBuf> {
    let mut names = paths.to_vec();
    let mut follow = |from: &Path, to: &Path| {
        let moved = |name: &PathBuf| {
            rebase(name, from, to).or_else(|| from.starts_with(name).then(|| to.to_owned()))
        };
        let mut more: Vec<PathBuf> = names.iter().filter_map(moved).collect();
        more.retain(|new| !names.iter().any(|name| new.starts_with(name)));
        names.extend(more);
    };
    moves.iter().rev().for_each(|(from, to)| follow(to, from));
    moves.iter().for_each(|(from, to)| follow(from, to));
    names
}

impl Session {
    pub fn is_older_than(&self, age: Duration) -> bool {
        u128::from(now_ms().saturating_sub(self.last_active_ms())) >= age.as_millis()
    }

    /// Only the cause depends on this: that a copy is gone is seen from its absence.
    fn note_dropped(&self, first: ChangeId, last: ChangeId, cause: &str) {
        self.forget_size();
        if let Ok(mut notes) = Writer::open(&self.dir.join(DROPPED)) {
            notes.add(&Line::Dropped { first, last, cause: cause.into() });
            let _ = notes.flush();
        }
    }
}
