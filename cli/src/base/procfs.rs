//! Processes, as `/proc` shows them.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use nix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

/// The unit of start times in `/proc`, which the kernel's ABI fixes.
const TICK: Duration = Duration::from_millis(10);
/// Bounds a walk up the tree, which reused pids could turn into a loop.
const MAX_DEPTH: usize = 512;

/// Names a process for good, as a pid alone does not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: i32,
    /// In ticks since boot.
    pub start: u64,
}

impl ProcessId {
    /// The process, if it still runs.
    pub fn find(self) -> Option<Process> {
        Process::read(self.pid).filter(|process| process.id == self && !process.is_zombie)
    }

    /// When it started, rounded down to a tick.
    pub fn started_at(self) -> SystemTime {
        SystemTime::now() - since_boot().saturating_sub(Duration::from_millis(self.start * 10))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Process {
    pub id: ProcessId,
    pub parent: i32,
    pub group: i32,
    pub name: String,
    /// It has started no program since it was forked.
    pub is_fork: bool,
    is_zombie: bool,
}

impl Process {
    pub fn read(pid: i32) -> Option<Self> {
        let mut buffer = [0; 1024];
        let length = open(pid, "stat").ok()?.read(&mut buffer).ok()?;
        let stat = String::from_utf8_lossy(&buffer[..length]);
        // The name can hold anything, brackets too.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let fields: Vec<&str> = rest.split(' ').take(20).collect();
        Some(Self {
            id: ProcessId { pid, start: fields.get(19)?.parse().ok()? },
            parent: fields.get(1)?.parse().ok()?,
            group: fields.get(2)?.parse().ok()?,
            name: name.to_owned(),
            is_fork: fields.get(6)?.parse::<u32>().ok()? & libc::PF_FORKNOEXEC as u32 != 0,
            // The first thread shows as a zombie while the others run on.
            is_zombie: fields.first() == Some(&"Z") && fields.get(17) == Some(&"1"),
        })
    }

    pub fn current() -> Option<Self> {
        Self::read(std::process::id() as i32)
    }

    /// The process that a thread belongs to.
    pub fn of_thread(thread: i32) -> Option<Self> {
        Self::read(*Status::read(thread)?.numbers("Tgid").first()?)
    }

    /// This process, its parent, and so on up.
    pub fn ancestry(&self) -> impl Iterator<Item = Self> + use<> {
        // Not `successors`, which would read one parent more than is asked for.
        let mut first = Some(self.clone());
        let mut parent = 0;
        let next = move || {
            first.take().or_else(|| Self::read(parent)).inspect(|process| parent = process.parent)
        };
        std::iter::from_fn(next).take(MAX_DEPTH)
    }

    pub fn arguments(&self) -> Vec<Vec<u8>> {
        let line = fs::read(path(self.id.pid, "cmdline")).unwrap_or_default();
        let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
        words.map(<[u8]>::to_vec).collect()
    }

    pub fn link(&self, name: &str) -> Option<PathBuf> {
        fs::read_link(path(self.id.pid, name)).ok()
    }

    /// If not, it may have rights over files that we lack.
    pub fn shares_our_users(&self) -> bool {
        static OURS: OnceLock<Option<PathBuf>> = OnceLock::new();
        self.shares_namespace("ns/user", &OURS)
    }

    pub fn shares_our_pids(&self) -> bool {
        static OURS: OnceLock<Option<PathBuf>> = OnceLock::new();
        self.shares_namespace("ns/pid", &OURS)
    }

    /// True also if we may not look.
    fn shares_namespace(&self, link: &str, ours: &OnceLock<Option<PathBuf>>) -> bool {
        let theirs = self.link(link);
        theirs.is_none()
            || theirs == *ours.get_or_init(|| fs::read_link(format!("/proc/self/{link}")).ok())
    }

    /// The prefix that makes its paths ours, if it sees other files than we do.
    pub fn foreign_root(&self) -> Option<PathBuf> {
        static OURS: OnceLock<Option<PathBuf>> = OnceLock::new();
        let is_chrooted = self.link("root").is_some_and(|root| root.as_os_str() != "/");
        (is_chrooted || !self.shares_namespace("ns/mnt", &OURS)).then(|| path(self.id.pid, "root"))
    }
}

/// The `name: value` lines of a file such as `/proc/PID/status`.
pub struct Status(String);

impl Status {
    pub fn read(pid: i32) -> Option<Self> {
        Self::read_file(pid, "status")
    }

    pub fn read_file(pid: i32, name: &str) -> Option<Self> {
        // Files in /proc have no size, so `fs::read` would feel its way in many small reads.
        let mut text = Vec::with_capacity(4096);
        open(pid, name).ok()?.read_to_end(&mut text).ok()?;
        Some(Self(String::from_utf8_lossy(&text).into_owned()))
    }

    fn value(&self, name: &str) -> &str {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    pub fn numbers(&self, name: &str) -> Vec<i32> {
        self.value(name).split_whitespace().filter_map(|number| number.parse().ok()).collect()
    }

    /// A hexadecimal mask, such as `SigIgn`.
    pub fn mask(&self, name: &str) -> u64 {
        u64::from_str_radix(self.value(name), 16).unwrap_or(0)
    }

    /// It has given up its memory, so it will run no more of its own code.
    pub fn is_ending(&self) -> bool {
        self.value("VmSize").is_empty()
    }

    pub fn has_bit(&self, name: &str, bit: i32) -> bool {
        self.mask(name).checked_shr(bit as u32).is_some_and(|rest| rest & 1 == 1)
    }
}

/// The name and the value of an environment's entry.
pub fn split_entry(entry: &[u8]) -> Option<(OsString, OsString)> {
    let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
    Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
}

pub fn open(pid: i32, name: &str) -> std::io::Result<File> {
    super::descriptors::patiently(|| File::open(path(pid, name)))
}

pub fn path(pid: i32, name: &str) -> PathBuf {
    format!("/proc/{pid}/{name}").into()
}

/// The numbered entries of a folder: the pids in `/proc`, or the threads in `/proc/PID/task`.
pub fn numbers_in(dir: impl AsRef<std::path::Path>) -> impl Iterator<Item = i32> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The start time that a process forked now would have.
pub fn current_tick() -> u64 {
    (since_boot().as_millis() / TICK.as_millis()) as u64
}

fn since_boot() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(Duration::ZERO, Duration::from)
}
