//! Processes, in the judge's terms.

use std::fs;
use std::os::unix::fs::MetadataExt;

use hermes_shim_rules::Process;

use crate::base::procfs;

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
