//! The store's folders: one for each session.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::blobs::Blobs;
use super::format::{Header, Name, VERSION};
use crate::base::clock::epoch_ms;
use crate::base::paths::{Paths, create_private_dir};
use crate::protocol::redact;
use crate::session::Settings;

const HEADER: &str = "session.json";
/// A supervisor holds its lock for as long as it may add to the journal.
const WRITING: &str = "writing.lock";
/// Derived from the rest, for a session that has ended. Whoever changes the rest removes it.
const SIZE: &str = "size.cache";
pub const DROPPED: &str = "dropped";

#[derive(Clone)]
pub struct Store {
    root: PathBuf,
    pub(super) paths: Paths,
}

/// A session's folder.
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) dir: PathBuf,
    pub header: Header,
}

impl Store {
    pub fn new(paths: &Paths) -> Self {
        Self { root: paths.data_dir().join("undo"), paths: paths.clone() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes a session's folder, unless it is there.
    pub fn begin(&self, settings: &Settings) -> io::Result<Session> {
        let header = Header {
            version: VERSION,
            run_id: settings.run_id.clone(),
            command: redact::command(&settings.command),
            workspace: settings.workspace.as_deref().map(Name::from),
            cwd: Name(settings.cwd.clone()),
            started_ms: epoch_ms(settings.began),
        };
        let dir = self.root.join(&settings.run_id);
        create_private_dir(&dir)?;
        let file = File::options().write(true).create_new(true).mode(0o600).open(dir.join(HEADER));
        match file {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            file => io::Write::write_all(&mut file?, &serde_json::to_vec(&header)?)?,
        }
        Ok(Session { dir, header })
    }

    /// Newest first, with those of a newer release.
    pub fn sessions(&self) -> io::Result<Vec<Session>> {
        let entries = match self.root.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut all: Vec<Session> =
            entries.flatten().filter_map(|entry| Session::read(entry.path())).collect();
        all.sort_by_key(|session| std::cmp::Reverse(session.header.started_ms));
        Ok(all)
    }

    /// The session with this id, or the only one whose id begins so.
    pub fn session(&self, id: &str) -> anyhow::Result<Session> {
        let mut all =
            self.sessions().with_context(|| format!("cannot read {}", self.root.display()))?;
        all.retain(|session| !id.is_empty() && session.header.run_id.starts_with(id));
        match all.len() {
            1 => Ok(all.remove(0)),
            0 => bail!("no session has the id `{id}`; `hermes-shim sessions` lists them"),
            _ => bail!("several sessions begin with `{id}`; give more of the id"),
        }
    }

    /// The folder of the session's sockets, while it runs.
    pub(super) fn runtime_dir(&self, session: &Session) -> Option<PathBuf> {
        let mut dirs =
            self.paths.runtime_dirs().map(|runtime| runtime.join(&session.header.run_id));
        dirs.find(|dir| Settings::read(dir).is_some_and(|settings| settings.is_in_use()))
    }

    /// The file system that it lies on, if this process can write there.
    pub fn writable_device(&self) -> Option<u64> {
        nix::unistd::access(&self.root, nix::unistd::AccessFlags::W_OK).ok()?;
        Some(self.root.metadata().ok()?.dev())
    }

    pub fn is_running(&self, session: &Session) -> bool {
        self.runtime_dir(session).is_some()
    }
}

impl Session {
    /// A damaged header costs the session's description, and none of its saves.
    fn read(dir: PathBuf) -> Option<Self> {
        let (meta, run_id) = (
            dir.metadata().ok().filter(fs::Metadata::is_dir)?,
            dir.file_name()?.to_str()?.to_owned(),
        );
        let text = fs::read(dir.join(HEADER)).unwrap_or_default();
        let header = serde_json::from_slice(&text).unwrap_or_else(|_| {
            let fields: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
            Header {
                version: fields["version"].as_u64().map_or(VERSION, |version| version as u32),
                run_id: String::new(),
                command: "(unknown: its description cannot be read)".into(),
                workspace: None,
                cwd: Name::default(),
                started_ms: meta.modified().map_or(0, epoch_ms),
            }
        });
        Some(Self { header: Header { run_id, ..header }, dir })
    }

    /// Such a session is neither read nor removed.
    pub fn is_from_newer_release(&self) -> bool {
        self.header.version > VERSION
    }

    pub fn check_version(&self) -> anyhow::Result<()> {
        let id = &self.header.run_id;
        anyhow::ensure!(
            !self.is_from_newer_release(),
            "session {id} was recorded by a newer release of hermes-shim, and is left alone; use that release"
        );
        Ok(())
    }

    /// 0 is the session's own, and each undo and redo has the next.
    pub(super) fn journal(&self, number: u32) -> PathBuf {
        self.dir.join(format!("journal.{number}"))
    }

    pub(super) fn journals(&self) -> impl Iterator<Item = u32> {
        (0..).take_while(|&number| number == 0 || self.journal(number).exists())
    }

    /// It differs whenever anything has been added or dropped, so it can key a cache.
    pub fn revision(&self) -> u64 {
        let files =
            self.journals().map(|number| self.journal(number)).chain([self.dir.join(DROPPED)]);
        files.filter_map(|file| Some(file.metadata().ok()?.len())).sum()
    }

    /// When it last recorded anything, in milliseconds since the Unix epoch.
    pub(super) fn last_active_ms(&self) -> u64 {
        let written = self
            .journals()
            .filter_map(|number| self.journal(number).metadata().ok()?.modified().ok());
        written.map(epoch_ms).max().unwrap_or(self.header.started_ms)
    }

    pub(super) fn lock_for_writing(&self) -> io::Result<File> {
        let file =
            File::options().create(true).append(true).mode(0o600).open(self.dir.join(WRITING))?;
        // Some network file systems cannot lock.
        let _ = file.lock();
        self.forget_size();
        Ok(file)
    }

    pub(super) fn is_being_written(&self) -> bool {
        let file = File::open(self.dir.join(WRITING));
        file.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The room that it takes on the disk.
    pub fn size(&self) -> u64 {
        let journals = self.journals().filter_map(|number| self.journal(number).metadata().ok());
        self.size_of_copies() + journals.map(|meta| meta.size()).sum::<u64>()
    }

    pub(super) fn size_of_copies(&self) -> u64 {
        let cached =
            fs::read_to_string(self.dir.join(SIZE)).ok().and_then(|text| text.parse().ok());
        cached.unwrap_or_else(|| {
            let (blobs, is_final) = (Blobs::of(&self.dir), !self.is_being_written());
            let size = blobs.list().into_iter().map(|id| blobs.room_of(id)).sum();
            if is_final && size > 0 && !self.is_from_newer_release() {
                self.write_size(size);
            }
            size
        })
    }

    /// Takes the recorder's count, unless somebody else has added or dropped copies meanwhile.
    pub(super) fn note_size(&self, bytes: u64) {
        if self.journals().count() == 1 && !self.dir.join(DROPPED).exists() {
            self.write_size(bytes);
        }
    }

    fn write_size(&self, bytes: u64) {
        let cache = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(0o600)
            .open(self.dir.join(SIZE));
        let _ = cache
            .and_then(|mut cache| io::Write::write_all(&mut cache, bytes.to_string().as_bytes()));
    }

    pub(super) fn forget_size(&self) {
        let _ = fs::remove_file(self.dir.join(SIZE));
    }
}
