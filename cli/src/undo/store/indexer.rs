//! Taking a journal into the index: its held files become contents, and its events changes. Each
//! batch is one transaction, with the place that it reached, so a kill loses and repeats nothing.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rusqlite::params;

use super::Store;
use super::contents::{ContentId, Intake};
use super::filing::Filing;
use super::index::{Index, json, json_in};
use crate::undo::disk::attributes;
use crate::undo::error::{Error, Result};
use crate::undo::fold::{Fold, Output};
use crate::undo::journal::{self, JournalItem, Position};
use crate::undo::model::{Content, Event, FileState, Name, SessionHeader, Time};
use crate::undo::record::held_path;

const BATCH: usize = 10_000;
const HOLE: &str = "its journal is damaged, so some of its changes may be missing";

pub struct Indexer {
    store: Store,
    name: String,
    index: Option<Index>,
    /// `None` until it has been read from the index, and after a transaction has failed.
    progress: Option<(Position, Fold)>,
}

/// One batch of events on its way in.
struct Batch<'a> {
    index: &'a Index,
    intake: Intake<'a>,
    held_folder: &'a Path,
    taken_files: Vec<PathBuf>,
    contents: HashSet<ContentId>,
}

impl Indexer {
    pub fn new(store: &Store, name: &str) -> Self {
        Self { store: store.clone(), name: name.to_owned(), index: None, progress: None }
    }

    /// Whether an earlier writer has left something to take over.
    pub fn has_more_than_a_header(&self) -> Result<bool> {
        let journal = File::open(self.store.journal_path(&self.name))?;
        Ok(journal::read(journal, &mut Position::default(), 2, Time::MAX)?.len() > 1)
    }

    /// As it stands after the last [`Self::catch_up`].
    pub fn fold(&self) -> Fold {
        self.progress.as_ref().map(|(_, fold)| fold.clone()).unwrap_or_default()
    }

    /// Takes in the lines up to this time, and then keeps the store within its limits.
    pub fn catch_up(&mut self, until: Time) -> Result<()> {
        let store = self.store.clone();
        let mut has_grown = false;
        while store.with_reserve(|| self.take_batch(until))? {
            has_grown = true;
        }
        match &self.index {
            Some(index) if has_grown => index.keep_limits(),
            _ => Ok(()),
        }
    }

    /// The journal has been taken in whole, and gets no more lines.
    pub fn finish(&mut self) -> Result<()> {
        self.catch_up(Time::MAX)?;
        let Some(index) = &self.index else { return Ok(()) };
        // In this order, since a journal without its place would be taken in again.
        for removed in [
            fs::remove_dir_all(self.store.held_folder(&self.name)),
            fs::remove_file(self.store.journal_path(&self.name)),
        ] {
            match removed {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        index.transaction(|| index.forget_journal(&self.name))?;
        index.expire()
    }

    /// False if there was nothing to take.
    fn take_batch(&mut self, until: Time) -> Result<bool> {
        let journal = match File::open(self.store.journal_path(&self.name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            journal => journal?,
        };
        if self.index.is_none() {
            self.index = Some(self.store.index()?);
        }
        let index = self.index.as_ref().expect("it has just been opened");
        let (mut position, mut fold) = match self.progress.take() {
            Some(progress) => progress,
            None => index.progress_of(&self.name)?,
        };
        let entries = journal::read(journal, &mut position, BATCH, until)?;
        let has_entries = !entries.is_empty();
        if has_entries {
            let held_folder = self.store.held_folder(&self.name);
            let taken = index.transaction(|| {
                let taken = take_in(index, &self.name, &held_folder, &mut fold, entries)?;
                let values = params![self.name, json(&position), json(&fold)];
                index.execute("INSERT OR REPLACE INTO journals VALUES (?, ?, ?)", values)?;
                Ok(taken)
            })?;
            for file in taken {
                // The folder goes with the journal, with all that is left in it.
                let _ = fs::remove_file(file);
            }
        }
        self.progress = Some((position, fold));
        Ok(has_entries)
    }
}

/// Returns the held files that are no longer needed.
fn take_in(
    index: &Index,
    name: &str,
    held_folder: &Path,
    fold: &mut Fold,
    entries: Vec<JournalItem>,
) -> Result<Vec<PathBuf>> {
    let first_header = entries.iter().find_map(|entry| match entry {
        JournalItem::Event(_, Event::Session(header)) => Some(header.clone()),
        _ => None,
    });
    let header = fold.session.clone().or(first_header).unwrap_or_else(|| unknown_session(name));
    let session = index.add_session(&header)?;
    let intake = Intake::new(index, session)?;
    let mut batch =
        Batch { index, intake, held_folder, taken_files: Vec::new(), contents: HashSet::new() };
    let mut outputs = Vec::new();
    let mut last_time = header.started;
    for entry in entries {
        match entry {
            JournalItem::Event(time, mut event) => {
                batch.take_held_files(&mut event)?;
                fold.feed(time, event, &mut outputs);
                last_time = time;
            }
            JournalItem::Hole => {
                index.execute(
                    "UPDATE sessions SET warning = ? WHERE id = ?",
                    params![HOLE, session],
                )?;
                // Whole steps may be missing, so the hole gets a step of its own too.
                for step in fold.steps.keys().copied().chain([last_time + 1]) {
                    outputs.push(Output::Gap { step, cause: HOLE.into() });
                }
            }
        }
    }
    fold.session.get_or_insert(header);
    let ended = Filing::new(index, session, fold, last_time).file(outputs, &mut batch.contents)?;
    for step in ended {
        fold.forget_step(step);
    }
    index.renew_claims(name, fold, batch.contents)?;
    Ok(batch.taken_files)
}

fn unknown_session(name: &str) -> SessionHeader {
    SessionHeader {
        run_id: name.to_owned(),
        command: "(unknown: its description cannot be read)".into(),
        workspace: None,
        cwd: Name::default(),
        started: crate::undo::model::now(),
    }
}

impl Batch<'_> {
    fn take_held_files(&mut self, event: &mut Event) -> Result<()> {
        match event {
            Event::Intent(intent) => self.take_state(&intent.path, intent.state.as_mut()),
            Event::Seen { path, state, .. } => self.take_state(path, state.as_mut()),
            Event::ExternalState { state, .. } => self.take(&mut state.bytes),
            Event::RepositoryIntent { intent, state } => {
                self.take_state(&intent.path, state.index.as_mut())
            }
            Event::StartRead { content, .. }
            | Event::RepositoryObjects { objects: content, .. } => self.take(content),
            Event::RepositorySeen { path, state, objects } => {
                self.take_state(path, state.index.as_mut())?;
                self.take(objects)
            }
            _ => Ok(()),
        }
    }

    fn take_state(&mut self, path: &Path, state: Option<&mut FileState>) -> Result<()> {
        let Some(state) = state else { return Ok(()) };
        let Content::Held(held) = state.content else { return self.take(&mut state.content) };
        let file = held_path(self.held_folder, held.number);
        if held.is_link {
            let is_intact = |meta: fs::Metadata| {
                meta.len() == state.size
                    && meta.mtime() * 1_000_000_000 + meta.mtime_nsec() == state.mtime
            };
            // It is missing if its call failed. Without the content, the file is known by its stamp.
            if !file.symlink_metadata().is_ok_and(is_intact) {
                state.content = Content::Unread;
                self.taken_files.push(file);
                return Ok(());
            }
            state.attributes =
                File::open(&file).map(|file| attributes::read(&file)).unwrap_or_default();
        }
        // A copy with a second name is one that was held for two events.
        let is_repeated =
            held.is_settled && file.symlink_metadata().is_ok_and(|meta| meta.nlink() > 1);
        if let Some(known) =
            self.index.known_content(state)?.filter(|_| is_repeated && state.database.is_some())
        {
            state.content = Content::Summed(known);
            self.taken_files.push(file);
        }
        self.take(&mut state.content)?;
        match state.content {
            Content::Summed(sum) if held.is_settled => self.index.remember_file(path, state, sum),
            _ => Ok(()),
        }
    }

    fn take(&mut self, content: &mut Content) -> Result<()> {
        if let Content::Held(held) = *content {
            let file = held_path(self.held_folder, held.number);
            *content = match self.intake.take_file(&file, held.is_link) {
                Err(Error::Io(error)) => Content::Lost(format!("its copy cannot be read: {error}")),
                taken => taken?,
            };
            self.taken_files.push(file);
            if let Some(key) = content.key() {
                self.contents.insert(self.index.content_id(key)?);
            }
        }
        Ok(())
    }
}

impl Index {
    fn progress_of(&self, journal: &str) -> Result<(Position, Fold)> {
        let sql = "SELECT position, fold FROM journals WHERE name = ?";
        let mut rows = self.rows(sql, [journal], |row| Ok((json_in(row, 0)?, json_in(row, 1)?)))?;
        Ok(rows.pop().unwrap_or_default())
    }

    /// Claims what the fold's open spans need, and lets go of what nothing does.
    fn renew_claims(
        &self,
        journal: &str,
        fold: &Fold,
        mut candidates: HashSet<ContentId>,
    ) -> Result<()> {
        let released: Vec<ContentId> =
            self.column("DELETE FROM claims WHERE journal = ? RETURNING content", [journal])?;
        candidates.extend(released);
        for key in fold.contents().filter_map(Content::key) {
            self.execute(
                "INSERT OR IGNORE INTO claims VALUES (?, ?, TRUE)",
                params![journal, self.content_id(key)?],
            )?;
        }
        for id in &candidates {
            // A large database that was only read would be copied again by the next command.
            self.execute(
                "INSERT OR IGNORE INTO claims SELECT ?1, ?2, FALSE WHERE EXISTS (SELECT 1 FROM known_files WHERE content = ?2)",
                params![journal, id],
            )?;
        }
        self.drop_unused(candidates).map(drop)
    }

    pub(super) fn forget_journal(&self, journal: &str) -> Result<()> {
        self.execute("DELETE FROM journals WHERE name = ?", [journal])?;
        let released: Vec<ContentId> =
            self.column("DELETE FROM claims WHERE journal = ? RETURNING content", [journal])?;
        self.drop_unused(released).map(drop)
    }
}
