//! The real machine, as the judge sees it.

mod containers;
mod git;
mod output;
mod packs;
mod pipe;
mod processes;
mod setup;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{ErrorKind, Read};
use std::net::{IpAddr, ToSocketAddrs};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use containers::Containers;
pub use git::{disable_filters, git, git_command};
use hermes_shim_rules::{FileInfo, FileKind, FileStart, Measures, Process, World};
use nix::unistd::User;
pub use packs::{load_packs, pack_warnings};
use processes::Viewpoint;
pub use setup::{policy, policy_without_packs, scene, workspace_of};

use crate::base::{encoding, procfs};

/// How long the judge waits for one answer from git.
const GIT_PATIENCE: Duration = Duration::from_secs(5);

/// Adds what a supervisor knows of a process better than `/proc` does.
pub type Corrections = Box<dyn Fn(&mut Process) + Send + Sync>;

/// Answers [`World::made_by_session`], for a path as the command names it.
pub type Journal = Box<dyn Fn(&Path) -> Option<bool> + Send + Sync>;

/// Answers [`World::agents_workers`].
pub type Workers = Box<dyn Fn() -> Vec<u32> + Send + Sync>;

#[derive(Default)]
pub struct Os {
    root: Option<PathBuf>,
    corrections: Option<Corrections>,
    journal: Option<Journal>,
    workers: Option<Workers>,
    viewpoint: Option<Viewpoint>,
    containers: Option<Arc<Containers>>,
}

impl Os {
    pub fn new() -> Self {
        Self::default()
    }

    /// Looks at files through a prefix such as `/proc/PID/root`, to see another mount namespace.
    pub fn through(self, root: impl Into<PathBuf>) -> Self {
        Self { root: Some(root.into()), ..self }
    }

    pub fn with_corrections(self, corrections: Corrections) -> Self {
        Self { corrections: Some(corrections), ..self }
    }

    pub fn with_journal(self, journal: Journal) -> Self {
        Self { journal: Some(journal), ..self }
    }

    pub fn with_workers(self, workers: Workers) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// Tells the processes of a session from others, as its process `caller` sees them.
    pub fn in_session(self, run_id: &str, caller: &procfs::Process) -> Self {
        Self { viewpoint: Some(Viewpoint::new(run_id, caller)), ..self }
    }

    pub fn with_containers(self, containers: Option<Arc<Containers>>) -> Self {
        Self { containers, ..self }
    }

    fn locate<'p>(&self, path: &'p Path) -> std::borrow::Cow<'p, Path> {
        match (&self.root, path.strip_prefix("/")) {
            (Some(root), Ok(inner)) => root.join(inner).into(),
            _ => path.into(),
        }
    }
}

impl World for Os {
    fn entry(&self, path: &Path) -> Option<FileInfo> {
        let meta = match fs::symlink_metadata(self.locate(path)) {
            Ok(meta) => meta,
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound
                        | ErrorKind::NotADirectory
                        | ErrorKind::InvalidFilename
                        | ErrorKind::InvalidInput
                ) =>
            {
                return None;
            }
            Err(_) => return Some(FileInfo { kind: FileKind::Folder, born: None }),
        };
        let kind = match meta.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Folder,
            kind if kind.is_symlink() => FileKind::Link,
            kind if kind.is_block_device() => FileKind::BlockDevice,
            _ => FileKind::Other,
        };
        Some(FileInfo { kind, born: meta.created().ok() })
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(self.locate(path)).ok()
    }

    fn list(&self, folder: &Path, limit: usize) -> Option<Vec<OsString>> {
        let entries = fs::read_dir(self.locate(folder)).ok()?.take(limit + 1);
        let names: Option<Vec<_>> = entries.map(|entry| Some(entry.ok()?.file_name())).collect();
        names.filter(|names| names.len() <= limit)
    }

    fn read(&self, file: &Path, limit: usize) -> Option<Vec<u8>> {
        read_regular(&self.locate(file), limit).ok()
    }

    fn read_start(&self, file: &Path, limit: usize) -> Option<FileStart> {
        read_start(&self.locate(file), limit)
    }

    fn read_input(&self, limit: usize) -> Option<FileStart> {
        let viewpoint = self.viewpoint.as_ref()?;
        let input = viewpoint.input();
        read_start(&input, limit).or_else(|| pipe::peek(&input, viewpoint.is_in_pipeline()))
    }

    fn measure(&self, path: &Path) -> Option<Measures> {
        let meta = fs::symlink_metadata(self.locate(path)).ok()?;
        // A time in the future is no age.
        let age = meta.modified().ok()?.elapsed().unwrap_or_default();
        Some(Measures { size: meta.len(), age })
    }

    fn agents_workers(&self) -> Vec<u32> {
        self.workers.as_ref().map_or_else(Vec::new, |workers| workers())
    }

    fn git(&self, folder: &Path, args: &[&OsStr]) -> Option<Vec<u8>> {
        git(&self.locate(folder), args, GIT_PATIENCE)
    }

    fn process(&self, pid: u32) -> Option<Process> {
        let mut process = processes::read(pid)?;
        if let Some(correct) = &self.corrections {
            correct(&mut process);
        }
        Some(process)
    }

    fn port_users(&self, port: u16) -> Vec<u32> {
        processes::on_port(port)
    }

    fn home_of(&self, user: &str) -> Option<PathBuf> {
        Some(User::from_name(user).ok()??.dir)
    }

    fn resolve_host(&self, name: &str) -> Option<Vec<IpAddr>> {
        Some((name, 0).to_socket_addrs().ok()?.map(|address| address.ip()).collect())
    }

    fn made_by_session(&self, path: &Path) -> Option<bool> {
        self.journal.as_ref()?(path)
    }

    fn outsiders(&self) -> Option<Vec<u32>> {
        self.viewpoint.as_ref().map(Viewpoint::outsiders)
    }

    fn outsiders_age(&self, pid: u32) -> Option<Duration> {
        self.viewpoint.as_ref()?.outsiders_age(pid)
    }

    fn is_own_container(&self, engine: &str, name: &str) -> bool {
        self.containers.as_ref().is_some_and(|containers| containers.is_own(engine, name))
    }

    fn shares_output(&self, pid: u32) -> Option<bool> {
        self.viewpoint.as_ref()?.shares_output(pid)
    }

    fn handles_signal(&self, pid: u32, signal: i32) -> bool {
        let handles = |status: procfs::Status| {
            ["SigCgt", "SigBlk", "SigIgn"].iter().any(|mask| status.has_bit(mask, signal - 1))
        };
        procfs::Status::read(pid as i32).is_some_and(handles)
    }
}

/// Reads a regular file of at most `limit` bytes. A pipe or a device is not waited for.
fn read_regular(file: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let file = fs::File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
        .open(file)?;
    let meta = file.metadata()?;
    if !meta.is_file() || meta.len() > limit as u64 {
        return Err(std::io::Error::other(format!("it is not a file of at most {limit} bytes")));
    }
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `None` for what cannot be read, of which the judge then knows nothing.
fn read_start(file: &Path, limit: usize) -> Option<FileStart> {
    // Merely to open a pipe or a device can disturb its user.
    let size = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len();
    let mut options = fs::File::options();
    let file =
        options.read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(file).ok()?;
    let mut bytes = Vec::new();
    // Files under /proc claim to be empty, and reading some of them takes the data away.
    file.take(size.min(limit as u64)).read_to_end(&mut bytes).ok()?;
    Some(FileStart { text: encoding::decode(&bytes).text, is_whole: size <= limit as u64 })
}
