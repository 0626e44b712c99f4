//! Converting the sessions of format 1. Each goes into the index in one transaction, and only then
//! is its folder removed, so a kill loses nothing.
//!
//! Format 1 kept only the content before each change, and a digest of what came after. That is
//! looked for among the later copies and on the disk.

pub(in crate::undo) mod format;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use format::{Header, Id, Kept, OldSession, Op, Outcome, Record};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::Store;
use super::contents::Intake;
use super::index::Index;
use crate::undo::disk::{Location, Source, sqlite, state_at};
use crate::undo::error::Result;
use crate::undo::git::{index as git_index, layout};
use crate::undo::model::{
    Change, ChangeId, Content, Edit, FileEdit, FileState, Move, SessionHeader, StepHeader,
    StepKind, Time, Unit, UnitKind,
};
use crate::undo::tree_map::rebase;

const DAMAGED: &str = "its journal was damaged, so some of its changes may be missing";
/// After a kill, a file that changed this many microseconds after the last line is the session's.
const AFTERMATH: Time = 2_000_000;
/// A larger file in its place is known by its size and time.
const LARGEST_READ: u64 = 256 << 20;

/// Contents by the digests that format 1 knew them by.
type Digests = HashMap<u64, Content>;

/// Returns what could not be converted, in words.
pub(super) fn convert_all(store: &Store, index: &Index) -> Vec<String> {
    let entries = fs::read_dir(store.root()).into_iter().flatten().flatten();
    let folders =
        entries.map(|entry| entry.path()).filter(|it| *it != store.folder() && it.is_dir());
    let mut sessions: Vec<(Header, PathBuf)> =
        folders.map(|it| (format::read_header(&it), it)).collect();
    // What an earlier session left is what a later one found.
    sessions.sort_by_key(|(header, _)| std::cmp::Reverse(header.started_ms));
    let mut digests = Digests::new();
    let mut warnings = Vec::new();
    for (header, folder) in sessions {
        let run_id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let cause = match is_in_use(&folder, &run_id) {
            _ if header.version > 1 => {
                "it was recorded by a newer release; use that release".to_owned()
            }
            true => {
                "an older release still records it; it is converted once it has ended".to_owned()
            }
            false => match convert(index, header, &folder, &run_id, &mut digests) {
                Ok(()) => continue,
                Err(error) => error.to_string(),
            },
        };
        warnings.push(format!("session {run_id} is left out: {cause}"));
    }
    warnings
}

fn is_in_use(folder: &Path, run_id: &str) -> bool {
    let is_locked = |name: &str| {
        File::open(folder.join(name))
            .is_ok_and(|it| matches!(it.try_lock_shared(), Err(TryLockError::WouldBlock)))
    };
    is_locked("writing.lock")
        || is_locked("undo.lock")
        || crate::session::membership::has_members(run_id)
}

fn convert(
    index: &Index,
    header: Header,
    folder: &Path,
    run_id: &str,
    digests: &mut Digests,
) -> Result<()> {
    index.transaction(|| {
        // Another process, or one that was killed before it removed the folder, has done it.
        if index.value("SELECT EXISTS (SELECT 1 FROM sessions WHERE run_id = ?)", [run_id])?
            || !folder.exists()
        {
            return Ok(());
        }
        let session = index.add_session(&SessionHeader {
            run_id: run_id.to_owned(),
            command: header.command,
            workspace: header.workspace,
            cwd: header.cwd,
            started: header.started_ms.saturating_mul(1000),
        })?;
        let old = OldSession::read(folder)?;
        let mut conversion = Conversion {
            index,
            session,
            intake: Intake::new(index, session)?,
            old: &old,
            digests,
            copies: HashMap::new(),
        };
        conversion.take_copies()?;
        conversion.add_steps()
    })?;
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

struct Conversion<'a> {
    index: &'a Index,
    session: i64,
    intake: Intake<'a>,
    old: &'a OldSession,
    digests: &'a mut Digests,
    copies: HashMap<Id, Content>,
}

impl Conversion<'_> {
    fn take_copies(&mut self) -> Result<()> {
        for record in
            self.old.records.iter().filter(|it| matches!(it.content, Kept::Copy | Kept::Link))
        {
            let copy = self.old.copy_of(record.id);
            if copy.exists() {
                let content = self.intake.take_file(&copy, record.content == Kept::Link)?;
                // One that is too large or may not be read is known by its stamp.
                if let Ok(digest) = digest_of(&record.path, &copy) {
                    self.digests.insert(digest, content.clone());
                }
                self.copies.insert(record.id, content);
            }
        }
        Ok(())
    }

    fn add_steps(&mut self) -> Result<()> {
        let old = self.old;
        let mut steps: BTreeMap<(u32, Time), Vec<(&Record, Change)>> = BTreeMap::new();
        let mut last_time = 0;
        for (position, record) in old.records.iter().enumerate() {
            let began = old.undos.get(&record.id.0).map_or(record.step, |undo| undo.time);
            last_time = began.max(last_time + 1);
            if let Some(change) = self.change_of(record, &old.records[position + 1..], last_time)? {
                steps.entry((record.id.0, began)).or_default().push((record, change));
            }
        }
        let mut gaps = old.gaps.clone();
        if old.is_damaged {
            self.index.execute(
                "UPDATE sessions SET warning = ? WHERE id = ?",
                rusqlite::params![DAMAGED, self.session],
            )?;
            gaps.push((last_time + 1, DAMAGED.into()));
        }
        for (step, _) in &gaps {
            steps.entry((0, *step)).or_default();
        }
        let mut ordered: Vec<_> = steps.into_iter().collect();
        let numbers: HashMap<Time, usize> = old.listed.iter().copied().zip(0..).collect();
        ordered.sort_by_key(|((journal, began), _)| {
            (*journal, numbers.get(began).copied().unwrap_or(usize::MAX))
        });
        let mut ids: HashMap<Id, ChangeId> = HashMap::new();
        for ((journal, began), changes) in ordered {
            let header = match old.undos.get(&journal) {
                Some(undo) if undo.is_redo => StepHeader {
                    by_session: undo.by_session,
                    ..StepHeader::new(StepKind::Redo, "hermes-shim redo")
                },
                Some(undo) => StepHeader {
                    by_session: undo.by_session,
                    ..StepHeader::new(StepKind::Undo, "hermes-shim undo")
                },
                None => StepHeader::new(
                    StepKind::Command,
                    old.commands.get(&began).map_or("", String::as_str),
                ),
            };
            // Two undos may have run within one millisecond.
            let step = self.index.add_step(self.session, began + i64::from(journal), &header)?;
            for (record, change) in &changes {
                let id = self.index.add_change(step, header.kind, change, change.time)?;
                ids.insert(record.id, id);
                let reverts: Vec<ChangeId> =
                    record.reverts.iter().filter_map(|it| ids.get(it).copied()).collect();
                self.index.mark_undone(&reverts, step, Some(id))?;
            }
            for witness in old
                .records
                .iter()
                .filter(|it| it.id.0 == journal && journal > 0 && !ids.contains_key(&it.id))
            {
                let reverts: Vec<ChangeId> =
                    witness.reverts.iter().filter_map(|it| ids.get(it).copied()).collect();
                if witness.after.as_ref().is_some_and(|after| after.outcome != Outcome::Same) {
                    self.index.mark_undone(&reverts, step, None)?;
                }
            }
            for (_, cause) in gaps.iter().filter(|(of, _)| journal == 0 && *of == began) {
                self.index.add_gap(step, cause)?;
            }
            // Format 1 did not say when a step ended.
            self.index.execute(
                "UPDATE steps SET ended = ?2 WHERE id = ?1",
                [step, old.modified.max(began)],
            )?;
            if !header.kind.is_reversal() {
                let changes: Vec<Change> = changes.into_iter().map(|(_, change)| change).collect();
                self.index.list_step(self.session, step, header.kind, &changes)?;
            }
        }
        self.index.execute(
            "UPDATE sessions SET active = max(active, ?2) WHERE id = ?1",
            [self.session, old.modified],
        )?;
        Ok(())
    }

    /// `None` for a record that made no difference.
    fn change_of(
        &mut self,
        record: &Record,
        later: &[Record],
        time: Time,
    ) -> Result<Option<Change>> {
        let outcome = record.after.as_ref().map(|after| after.outcome);
        let is_final = record.after.as_ref().is_some_and(|after| !after.provisional);
        let repository = layout::named_repository(&record.path);
        let inner = repository.and_then(|it| record.path.strip_prefix(it).ok());
        // Undo removes no object, and SQLite makes its shared memory anew.
        let is_incidental = record.before.is_none()
            && inner.is_some_and(|it| it.starts_with("objects"))
            || record.path.as_os_str().as_encoded_bytes().ends_with(b"-shm")
                && self.unit_of(record).is_some();
        if record.op == Op::Witness || outcome == Some(Outcome::Same) && is_final || is_incidental {
            return Ok(None);
        }
        let mut change = match (&record.from, &record.before) {
            (Some(from), Some(moved)) => {
                let has_happened = is_final
                    || state_at(from).is_ok_and(|it| it.is_none_or(|it| it.inode != moved.inode));
                if !has_happened {
                    return Ok(None);
                }
                Change::new(
                    time,
                    from,
                    Edit::Move(Move {
                        to: record.path.clone(),
                        moved: moved.clone(),
                        swaps: record.op == Op::Swap,
                    }),
                )
            }
            _ => {
                let before = record
                    .before
                    .clone()
                    .map(|it| self.with_old_content(it, record, later))
                    .transpose()?;
                let (after, is_foreign) = self.state_after(record, later)?;
                let edit = FileEdit { before, after, is_foreign };
                if edit.is_nothing() {
                    return Ok(None);
                }
                Change::new(time, &record.path, Edit::File(edit))
            }
        };
        change.unit = self.unit_of(record);
        Ok(Some(change))
    }

    fn unit_of(&self, record: &Record) -> Option<Unit> {
        if let Some(repository) = layout::named_repository(&record.path) {
            return Some(Unit { kind: UnitKind::Repository, root: repository.into() });
        }
        let database =
            sqlite::database_named_by(&record.path).unwrap_or_else(|| record.path.to_path_buf());
        let is_log =
            |other: &Record| sqlite::database_named_by(&other.path).as_ref() == Some(&database);
        let is_database = || {
            database
                .extension()
                .is_some_and(|it| it == "db" || it.as_encoded_bytes().starts_with(b"sqlite"))
        };
        (is_database() && self.old.records.iter().any(is_log))
            .then(|| Unit { kind: UnitKind::Database, root: database.as_path().into() })
    }

    fn with_old_content(
        &mut self,
        state: FileState,
        record: &Record,
        later: &[Record],
    ) -> Result<FileState> {
        let content = match &record.content {
            Kept::Unneeded => Content::Unread,
            Kept::Lost(cause) => Content::Lost(cause.clone()),
            Kept::Prefix(tail) => self.take_start(record, later, state.size, *tail)?,
            Kept::Copy | Kept::Link => {
                // A file that was too large to copy went back itself, and a redo has linked it anew.
                let is_same = |other: &&Record| {
                    other.before.as_ref().is_some_and(|it| it.stamp() == state.stamp())
                };
                let relinked =
                    || later.iter().filter(is_same).find_map(|other| self.copies.get(&other.id));
                let copy = self.copies.get(&record.id).or_else(relinked).cloned();
                copy.unwrap_or_else(|| Content::Lost(self.old.cause_of_loss(record.id)))
            }
        };
        Ok(FileState { content, attributes: record.attributes.clone(), ..state })
    }

    /// The start of a file that has only grown since, in a later copy or in its place.
    fn take_start(
        &mut self,
        record: &Record,
        later: &[Record],
        size: u64,
        tail: u64,
    ) -> Result<Content> {
        let copies = later
            .iter()
            .filter(|other| other.path == record.path)
            .map(|other| self.old.copy_of(other.id));
        for longer in copies.chain([present_name(record, later)]) {
            let mut end = vec![0; size.min(4096) as usize];
            let Ok(file) = File::open(longer) else { continue };
            let is_read = std::os::unix::fs::FileExt::read_exact_at(
                &file,
                &mut end,
                size.saturating_sub(4096),
            )
            .is_ok();
            if is_read && xxh3_64(&end) == tail {
                return self.intake.take_bytes(file.take(size), size).map(Content::Summed);
            }
        }
        Ok(Content::Lost("it has been rewritten since it was added to".into()))
    }

    /// With whether somebody else may have changed it.
    fn state_after(
        &mut self,
        record: &Record,
        later: &[Record],
    ) -> Result<(Option<FileState>, bool)> {
        let next = later
            .iter()
            .find(|other| other.path == record.path || other.from.as_ref() == Some(&record.path));
        let noted = record.after.as_ref().filter(|after| !after.provisional || next.is_some());
        let (state, digest, is_foreign) = match (noted, next) {
            (Some(after), _) if after.outcome != Outcome::Continued => {
                (after.look.clone(), after.digest, after.outcome == Outcome::Foreign)
            }
            (_, Some(moved)) if moved.from.as_ref() == Some(&record.path) => {
                let (state, is_foreign) = self.state_after(
                    moved,
                    &later[later.iter().position(|it| it.id == moved.id).unwrap_or(0) + 1..],
                )?;
                return Ok((state.or(moved.before.clone()), is_foreign));
            }
            (_, Some(next)) if next.from.is_none() => (next.before.clone(), None, false),
            (_, Some(_)) => (None, None, false),
            // Its writer was killed.
            (_, None) => {
                let state = state_at(&present_name(record, later)).unwrap_or_default();
                let is_late = state.as_ref().is_some_and(|it| {
                    !it.is_folder() && it.ctime / 1000 > self.old.modified + AFTERMATH
                });
                (state, None, is_late)
            }
        };
        let Some(mut state) = state else { return Ok((None, is_foreign)) };
        if let Some(digest) = digest.filter(|_| state.is_file()) {
            let present = present_name(record, later);
            if !self.digests.contains_key(&digest)
                && let Ok(bytes) = start_of(&present, &record.path, state.size)
                && digest_of_bytes(&record.path, &bytes) == digest
            {
                let sum = self.intake.take_bytes(&bytes[..], bytes.len() as u64)?;
                self.digests.insert(digest, Content::Summed(sum));
            }
            state.content = self.digests.get(&digest).cloned().unwrap_or_default();
        }
        Ok((Some(state), is_foreign))
    }
}

/// What a record's path is called after the later moves.
fn present_name(record: &Record, later: &[Record]) -> PathBuf {
    let mut path = record.path.to_path_buf();
    for (moved, from) in later.iter().filter_map(|other| Some((other, other.from.as_ref()?))) {
        path = rebase(&path, from, &moved.path).unwrap_or(path);
    }
    path
}

fn is_index(path: &Path) -> bool {
    path.ends_with("index") && layout::named_repository(path).is_some()
}

/// All of an index, which `git status` may have rewritten.
fn start_of(path: &Path, recorded: &Path, size: u64) -> io::Result<Vec<u8>> {
    let source = Source::open(&Location::open(path)?)?;
    let source = if is_index(recorded) { source } else { source.start(size) };
    if source.length() > LARGEST_READ {
        Err(io::ErrorKind::FileTooLarge.into())
    } else {
        source.bytes()
    }
}

fn digest_of_bytes(recorded: &Path, bytes: &[u8]) -> u64 {
    if is_index(recorded) { git_index::staged_digest(bytes) } else { xxh3_64(bytes) }
}

fn digest_of(recorded: &Path, copy: &Path) -> io::Result<u64> {
    if is_index(recorded) {
        return Ok(git_index::staged_digest(&fs::read(copy)?));
    }
    if copy.metadata()?.len() > LARGEST_READ {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut digest = Xxh3::new();
    let source = Source::open(&Location::open(&copy.canonicalize()?)?)?;
    source.pieces(|piece, _| {
        digest.update(piece);
        Ok(())
    })?;
    Ok(digest.digest())
}
