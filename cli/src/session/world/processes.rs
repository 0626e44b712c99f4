//! Processes, in the judge's terms.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use hermes_shim_rules::Process;

use crate::base::procfs;
use crate::session::membership;

/// The processes of the machine, as one process of a session sees them.
pub struct Viewpoint {
    run_id: String,
    caller: procfs::Process,
}

impl Viewpoint {
    pub fn new(run_id: &str, caller: &procfs::Process) -> Self {
        Self { run_id: run_id.to_owned(), caller: caller.clone() }
    }

    /// A path that leads to the caller's standard input.
    pub fn input(&self) -> std::path::PathBuf {
        procfs::path(self.caller.id.pid, "fd/0")
    }

    /// Whether a shell has given the caller an input of its own. Other programs write to a child
    /// only once it runs, and an inherited input may stay silent for ever.
    pub fn is_in_pipeline(&self) -> bool {
        let Some(parent) = self.caller.ancestry().nth(1) else { return false };
        let program = parent.link("exe").unwrap_or_default();
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        hermes_shim_rules::hosts::is_shell(&name) && parent.link("fd/0") != self.caller.link("fd/0")
    }

    pub fn shares_output(&self, pid: u32) -> Option<bool> {
        let output = |pid: i32| {
            fs::metadata(procfs::path(pid, "fd/1")).ok().map(|file| (file.dev(), file.ino()))
        };
        Some(output(self.caller.id.pid)? == output(pid.try_into().ok()?)?)
    }

    pub fn outsiders(&self) -> Vec<u32> {
        let all = procfs::numbers_in("/proc").map(i32::unsigned_abs);
        all.filter(|&pid| self.outsiders_age(pid).is_some()).collect()
    }

    pub fn outsiders_age(&self, pid: u32) -> Option<Duration> {
        // The mark of a process that has changed its user cannot be read, but its ancestors' can.
        let is_marked = |pid: i32| membership::run_id_of(pid).is_some_and(|id| id == self.run_id);
        let pid = i32::try_from(pid).ok().filter(|&pid| !is_marked(pid))?;
        let process = procfs::Process::read(pid)?.id.find()?;
        let is_visible =
            self.caller.shares_our_pids() || process.link("ns/pid") == self.caller.link("ns/pid");
        // The kernel's threads have no arguments, and take no signals.
        let is_outsider = is_visible
            && !process.arguments().concat().is_empty()
            && !process.ancestry().any(|ancestor| is_marked(ancestor.id.pid));
        is_outsider.then(|| process.id.started_at().elapsed().unwrap_or_default())
    }
}

pub fn read(pid: u32) -> Option<Process> {
    let process = procfs::Process::read(pid.try_into().ok()?)?;
    Some(Process {
        pid,
        parent: process.parent.try_into().ok()?,
        group: process.group.try_into().ok()?,
        uid: fs::metadata(procfs::path(process.id.pid, "")).ok()?.uid(),
        exe: process.link("exe").unwrap_or_default(),
        argv: process.arguments(),
        started: Some(process.id.started_at()),
        name: process.name,
    })
}

/// The processes with a socket whose local port this is.
pub fn on_port(port: u16) -> Vec<u32> {
    let local = format!(":{port:04X}");
    let mut sockets = Vec::new();
    for table in ["tcp", "tcp6", "udp", "udp6"] {
        let table = fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
        for fields in table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            if fields.len() > 9 && fields[1].ends_with(&local) {
                sockets.push(format!("socket:[{}]", fields[9]));
            }
        }
    }
    if sockets.is_empty() {
        return Vec::new();
    }
    let holds_one = |&pid: &i32| {
        let descriptors = fs::read_dir(procfs::path(pid, "fd")).into_iter().flatten().flatten();
        let mut targets = descriptors.filter_map(|fd| fs::read_link(fd.path()).ok());
        targets.any(|target| sockets.iter().any(|socket| target.as_os_str() == socket.as_str()))
    };
    procfs::numbers_in("/proc").filter(holds_one).map(i32::unsigned_abs).collect()
}
