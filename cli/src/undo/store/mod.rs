//! The store: a journal for each writer, and one index that all of them end up in.
//! `docs/undo-store.md` describes its files.

mod contents;
pub(super) mod convert;
mod eviction;
mod extent;
mod filing;
mod forget;
mod index;
mod indexer;
mod lookups;
mod queries;

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub(super) use contents::ONLY_SUMMED;
pub use extent::{Extent, StepStub};
pub use forget::Forgotten;
use hermes_shim_preload::change::Action;
pub use index::Index;
pub use indexer::Indexer;
use nix::fcntl::{FallocateFlags, fallocate};
pub use queries::{Checkpoint, Session, Step};

use super::error::{Error, Result};
use super::journal::Writer;
use super::model::{Event, Name, SessionHeader};
use super::record::recover;
use crate::base::clock::epoch_ms;
use crate::base::paths::{Paths, create_private_dir};
use crate::config::UndoSettings;
use crate::protocol::question::{self, Ruling};
use crate::protocol::redact;
use crate::session::{Settings, socket_in};

pub const FORMAT: i64 = 2;
/// Room that is given up when the disk is full, so that a link and its record can still be made.
const RESERVE: i64 = 1 << 20;
/// How long a supervisor may take over its last lines once its session has ended.
const LAST_LINES: Duration = Duration::from_secs(120);
/// The journals of undo, redo and restore begin so. A session's is named by its id.
const RESTORING: &str = "restoring-";
const SCRATCH: &str = "scratch";

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    paths: Paths,
    limits: UndoSettings,
}

/// The index, with all that has been recorded so far.
pub struct History {
    pub index: Index,
    /// Why it may lack something all the same.
    pub warnings: Vec<String>,
}

impl Store {
    /// It evicts nothing, as it does not know the user's limits.
    pub fn new(paths: &Paths) -> Self {
        let limits =
            UndoSettings { max_age: Duration::MAX, max_size: u64::MAX, ..UndoSettings::default() };
        Self { root: paths.data_dir().join("undo"), paths: paths.clone(), limits }
    }

    /// With the limits of the user's settings. A slip in those must not stand between a person and
    /// their files, so it is only announced.
    pub fn configured(paths: &Paths) -> Self {
        match crate::config::Config::load(paths) {
            Ok(config) => Self::new(paths).with_limits(&config.undo),
            Err(error) => {
                crate::base::text::announce(error);
                Self::new(paths)
            }
        }
    }

    pub fn with_limits(self, limits: &UndoSettings) -> Self {
        Self { limits: limits.clone(), ..self }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn paths(&self) -> &Paths {
        &self.paths
    }

    pub fn limits(&self) -> &UndoSettings {
        &self.limits
    }

    /// Beside it lie the folders of format 1 that are still to be converted.
    fn folder(&self) -> PathBuf {
        self.root.join(format!("v{FORMAT}"))
    }

    /// Where temporary folders are made. In the root, one would be taken for a session of format 1.
    pub fn scratch_folder(&self) -> io::Result<PathBuf> {
        self.create()?;
        let folder = self.folder().join(SCRATCH);
        create_private_dir(&folder)?;
        Ok(folder)
    }

    fn journal_path(&self, name: &str) -> PathBuf {
        self.folder().join("journals").join(name)
    }

    pub(super) fn held_folder(&self, journal: &str) -> PathBuf {
        self.folder().join("held").join(journal)
    }

    fn create(&self) -> io::Result<()> {
        let marker = self.folder().join("session.json");
        if !marker.exists() {
            create_private_dir(&self.folder().join("journals"))?;
            // Each folder of the store says its format so, and no release removes a later one.
            let mut file =
                File::options().write(true).create(true).truncate(true).mode(0o600).open(marker)?;
            io::Write::write_all(&mut file, format!("{{\"version\":{FORMAT}}}").as_bytes())?;
            self.renew_reserve();
        }
        Ok(())
    }

    /// Opens a session's journal, and begins it if it is new.
    pub fn begin(&self, settings: &Settings) -> io::Result<Writer> {
        let header = SessionHeader {
            run_id: settings.run_id.clone(),
            command: redact::command(&settings.command),
            workspace: settings.workspace.as_deref().map(Name::from),
            cwd: Name(settings.cwd.clone()),
            started: epoch_ms(settings.began) as i64 * 1000,
        };
        self.begin_journal(&settings.run_id, header)
    }

    /// A journal for an undo, a redo or a restore, and its name.
    pub(super) fn begin_restoring(&self, session: SessionHeader) -> io::Result<(String, Writer)> {
        let name = format!("{RESTORING}{}", crate::base::id::new_id());
        let journal = self.begin_journal(&name, session)?;
        Ok((name, journal))
    }

    fn begin_journal(&self, name: &str, header: SessionHeader) -> io::Result<Writer> {
        let mut journal = self.with_reserve(|| {
            self.create()?;
            Writer::create(&self.journal_path(name))
        })?;
        if journal.is_empty()? {
            journal.add(&Event::Session(header));
            self.with_reserve(|| journal.flush())?;
        }
        Ok(journal)
    }

    pub(super) fn index(&self) -> Result<Index> {
        self.create()?;
        Index::open(self)
    }

    /// Whether anything has ever been recorded.
    pub fn exists(&self) -> bool {
        self.root.exists()
    }

    /// Reads the history. What running sessions have done so far is in it.
    pub fn history(&self) -> Result<History> {
        self.history_after(|_| Action::Checkpoint)
    }

    /// The same for an undo: the sessions that `is_affected` picks end their steps first.
    pub(super) fn settled_history(
        &self,
        is_affected: impl Fn(&Settings) -> bool,
    ) -> Result<History> {
        self.history_after(|run_id| {
            match self.running_settings(run_id).is_some_and(|it| is_affected(&it)) {
                true => Action::Settle,
                false => Action::Checkpoint,
            }
        })
    }

    /// Returns once all that the session has changed so far has been looked at.
    pub fn await_record_of(&self, run_id: &str) {
        if self.journal_path(run_id).exists() {
            // Whoever reads the history is told if this cannot be done.
            let _ = self.catch_up_with(run_id, Action::Checkpoint);
        }
    }

    fn history_after(&self, request: impl Fn(&str) -> Action) -> Result<History> {
        if !self.exists() {
            return Ok(History { index: Index::empty(self)?, warnings: Vec::new() });
        }
        let index = self.with_reserve(|| self.index())?;
        let mut warnings = convert::convert_all(self, &index);
        for name in self.journal_names() {
            if let Err(cause) = self.catch_up_with(&name, request(&name)) {
                warnings.push(format!("what session {name} has done last is not known: {cause}"));
            }
        }
        Ok(History { index, warnings })
    }

    fn journal_names(&self) -> Vec<String> {
        // Without the folder there are none.
        let entries = fs::read_dir(self.folder().join("journals")).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// Has the journal's writer bring the index up to date, or does so in its place.
    fn catch_up_with(&self, name: &str, request: Action) -> std::result::Result<(), String> {
        let began = Instant::now();
        loop {
            for runtime in self.paths.runtime_dirs() {
                let socket = socket_in(&runtime.join(name));
                match question::request(socket.as_os_str().as_bytes(), request) {
                    Ok(Ruling::Refuse(cause)) => return Err(cause),
                    Ok(_) => return Ok(()),
                    // It lives elsewhere, or is dead.
                    Err(_) => {}
                }
            }
            if self.recover_if_free(name).map_err(|error| error.to_string())?
                || name.starts_with(RESTORING)
            {
                return Ok(());
            }
            if self.is_running(name) || began.elapsed() > LAST_LINES {
                return Err("its supervisor does not answer".into());
            }
            std::thread::sleep(Duration::from_millis(3));
        }
    }

    /// False if another process writes the journal.
    fn recover_if_free(&self, name: &str) -> Result<bool> {
        match Writer::try_open(&self.journal_path(name))? {
            Some(journal) => recover(self, name, journal, !self.is_running(name)).map(|()| true),
            None => Ok(!self.journal_path(name).exists()),
        }
    }

    /// When a session has ended: takes in what is left of its journal, and lets old saves go.
    pub fn tidy_after(&self, run_id: &str) -> Result<()> {
        if let Some(journal) = Writer::try_open(&self.journal_path(run_id))? {
            recover(self, run_id, journal, true)?;
        }
        Ok(())
    }

    /// The settings of a session that still has a process.
    pub fn running_settings(&self, run_id: &str) -> Option<Settings> {
        let mut all =
            self.paths.runtime_dirs().filter_map(|runtime| Settings::read(&runtime.join(run_id)));
        all.find(Settings::is_in_use)
    }

    pub fn is_running(&self, run_id: &str) -> bool {
        self.running_settings(run_id).is_some()
    }

    /// The ids of the sessions that save files and still have a process.
    pub fn running(&self) -> Vec<String> {
        self.journal_names().into_iter().filter(|name| self.is_running(name)).collect()
    }

    /// Only one undo, redo, restore or forget runs at a time.
    pub(super) fn lock(&self) -> Result<Option<File>> {
        if !self.exists() {
            return Ok(None);
        }
        self.create()?;
        let file = File::options()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(self.folder().join("lock"))?;
        // Some network file systems cannot lock.
        let _ = file.lock();
        Ok(Some(file))
    }

    /// The file system that it lies on, if this process can write there.
    pub fn writable_device(&self) -> Option<u64> {
        nix::unistd::access(&self.root, nix::unistd::AccessFlags::W_OK).ok()?;
        self.root.metadata().ok().filter(fs::Metadata::is_dir).map(|meta| meta.dev())
    }

    /// Tries again with the reserve's room if the disk is full.
    pub(super) fn with_reserve<T, E: IsDiskFull>(
        &self,
        mut write: impl FnMut() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        match write() {
            Err(error)
                if error.is_disk_full()
                    && fs::remove_file(self.folder().join("reserve")).is_ok() =>
            {
                write()
            }
            result => result,
        }
    }

    fn renew_reserve(&self) {
        let path = self.folder().join("reserve");
        if !path.exists() && self.free_room() > 8 * RESERVE as u64 {
            let file = File::options().create(true).append(true).mode(0o600).open(path);
            // Without it, a full disk is met a little sooner.
            let _ = file.map(|file| fallocate(file, FallocateFlags::empty(), 0, RESERVE));
        }
    }
}

pub(super) trait IsDiskFull {
    fn is_disk_full(&self) -> bool;
}

impl IsDiskFull for io::Error {
    fn is_disk_full(&self) -> bool {
        matches!(self.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    }
}

impl IsDiskFull for Error {
    fn is_disk_full(&self) -> bool {
        // SQLite reports a shared-memory file that cannot grow as a fault of the disk.
        matches!(self, Self::DiskFull)
            || matches!(self, Self::Index(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::SystemIoFailure))
    }
}
