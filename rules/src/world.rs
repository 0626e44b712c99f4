//! All that the judge may know of the machine.

use std::ffi::{OsStr, OsString};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The judge's only way to the operating system. No method changes anything.
pub trait World {
    /// What is at a path. A symbolic link at its end is not followed. What may not be looked
    /// at counts as a folder, since `sudo` could still reach it.
    fn entry(&self, path: &Path) -> Option<FileInfo>;

    fn read_link(&self, path: &Path) -> Option<PathBuf>;

    /// The names in a folder, unless it cannot be read or has more than `limit`.
    fn list(&self, folder: &Path, limit: usize) -> Option<Vec<OsString>>;

    /// The contents of a regular file, unless it has more than `limit` bytes.
    fn read(&self, file: &Path, limit: usize) -> Option<Vec<u8>>;

    /// The text in the first `limit` bytes of a regular file.
    fn read_start(&self, _file: &Path, _limit: usize) -> Option<FileStart> {
        None
    }

    /// The same for the command's standard input, if that is a regular file or a pipe. Nothing is
    /// taken out of a pipe.
    fn read_input(&self, _limit: usize) -> Option<FileStart> {
        None
    }

    /// The size and age of what is at a path. A symbolic link at its end is not followed.
    fn measure(&self, _path: &Path) -> Option<Measures> {
        None
    }

    /// The output of a git command that only reads, if it succeeds in time.
    fn git(&self, folder: &Path, args: &[&OsStr]) -> Option<Vec<u8>>;

    fn process(&self, pid: u32) -> Option<Process>;

    /// The processes that have a socket on this local port.
    fn port_users(&self, port: u16) -> Vec<u32>;

    fn home_of(&self, user: &str) -> Option<PathBuf>;

    fn resolve_host(&self, name: &str) -> Option<Vec<IpAddr>>;

    /// Whether the session created this resolved path and all that is in it. `None` if no journal
    /// tells, and then birth times are compared with the start of the running script.
    fn made_by_session(&self, _path: &Path) -> Option<bool> {
        None
    }

    /// The running programs that the command can see and the session did not start. `None` if the
    /// session's own cannot be told from others.
    fn outsiders(&self) -> Option<Vec<u32>> {
        None
    }

    /// For how long a process has run, if it is one of the [`Self::outsiders`].
    fn outsiders_age(&self, _pid: u32) -> Option<Duration> {
        None
    }

    /// The processes that the agent started for its own work, and not for a tool command.
    fn agents_workers(&self) -> Vec<u32> {
        Vec::new()
    }

    /// Whether the session created the container that this name or id stands for.
    fn is_own_container(&self, _engine: &str, _name: &str) -> bool {
        false
    }

    /// Whether the command's standard output is that of this process.
    fn shares_output(&self, _pid: u32) -> Option<bool> {
        None
    }

    /// Whether a process is known to catch, block or ignore a signal.
    fn handles_signal(&self, _pid: u32, _signal: i32) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct FileInfo {
    pub kind: FileKind,
    /// Unknown on a file system that does not record it.
    pub born: Option<SystemTime>,
}

#[derive(Clone, Debug)]
pub struct FileStart {
    pub text: String,
    pub is_whole: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Measures {
    pub size: u64,
    /// The time since its contents changed.
    pub age: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    File,
    Folder,
    Link,
    BlockDevice,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub group: u32,
    pub uid: u32,
    /// The kernel's name for it, which `pkill` and `killall` match.
    pub name: String,
    pub exe: PathBuf,
    pub argv: Vec<Vec<u8>>,
    pub started: Option<SystemTime>,
}

/// The circumstances in which a command runs.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    pub cwd: PathBuf,
    pub home: PathBuf,
    pub hermes_home: PathBuf,
    pub workspace: Option<PathBuf>,
    /// The command's environment. Empty if it is not known.
    pub env: Vec<(OsString, OsString)>,
    pub in_session: bool,
    /// The execs that the command makes will be judged too, so what is uncertain can wait for them.
    pub sensor_follows: bool,
    pub sudo_password_set: bool,
    /// The processes that must not be killed.
    pub hosts: Vec<u32>,
    /// The session's first program. What runs above it has no bearing on a command.
    pub agent: Option<u32>,
    /// The process that will run the command, if it exists yet.
    pub pid: Option<u32>,
    /// The parent of that process.
    pub parent: Option<u32>,
    /// An agent starts this exec itself, so a shell's `-c` in it is the agent's own wrapper.
    pub agent_wrapper: bool,
}

impl Scene {
    pub(crate) fn variable(&self, name: &str) -> Option<&OsStr> {
        self.env.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_os_str())
    }
}

/// A program that is about to be executed.
#[derive(Clone, Copy, Debug)]
pub struct Exec<'a> {
    /// As invoked, made absolute.
    pub path: &'a Path,
    /// With its links resolved.
    pub real_path: &'a Path,
    pub argv: &'a [Vec<u8>],
}

/// A machine of which nothing is known, such as the far end of `ssh`.
pub(crate) struct Elsewhere;

impl World for Elsewhere {
    fn entry(&self, _: &Path) -> Option<FileInfo> {
        None
    }

    fn read_link(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn list(&self, _: &Path, _: usize) -> Option<Vec<OsString>> {
        None
    }

    fn read(&self, _: &Path, _: usize) -> Option<Vec<u8>> {
        None
    }

    fn git(&self, _: &Path, _: &[&OsStr]) -> Option<Vec<u8>> {
        None
    }

    fn process(&self, _: u32) -> Option<Process> {
        None
    }

    fn port_users(&self, _: u16) -> Vec<u32> {
        Vec::new()
    }

    fn home_of(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn resolve_host(&self, _: &str) -> Option<Vec<IpAddr>> {
        None
    }
}
