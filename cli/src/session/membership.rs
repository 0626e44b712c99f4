//! Telling the processes of guarded sessions from all others.
//!
//! `env -i`, `setsid` and a double fork shed a process's environment and ancestry, and a static
//! program has no library. So a session also marks its processes with their hard limit on file
//! locks: Linux has ignored that limit since 2.4, children inherit it, and only root can raise it.

use std::sync::Mutex;
use std::{fs, io};

use hermes_shim_preload::ticket::{self, LIBRARY_NAME};
use memchr::memmem;

use crate::base::descriptors::patiently;
use crate::base::procfs::{self, Process};
use crate::base::sync::lock;
use crate::base::sys::process::{lock_limit, lower_lock_limits};

/// The variable that holds the pid of a command which an editor runs for the agent.
pub const EDITORS_COMMAND: &str = "HERMES_SHIM_EDITOR_PID";
/// The upper half of every mark. The lower half is the run id.
const MARKED: u64 = 0x6873 << 32;
/// The mark of a process that has confined itself, and of its descendants, is lower by this much.
const CONFINED: u64 = 1 << 32;

fn mark_of(run_id: &str) -> u64 {
    MARKED | u64::from(u32::from_str_radix(run_id, 16).unwrap_or(0))
}

/// Marks a process (0 is this one) and its future descendants. The other signs remain if it fails.
pub fn mark(pid: i32, run_id: &str) {
    let _ = lock_limit(pid, Some(mark_of(run_id)));
}

/// Whether it has the session's mark just as the agent got it. No other limit can be raised to that.
pub fn is_unconfined_member(pid: i32, run_id: &str) -> bool {
    lock_limit(pid, None).is_ok_and(|limit| limit == mark_of(run_id))
}

/// Makes sure that the process and its future descendants never count as unconfined.
pub fn mark_confined(pid: i32, run_id: &str) -> io::Result<()> {
    // Two threads of a process must not both lower its mark.
    static MARKING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = lock(&MARKING);
    if is_unconfined_member(pid, run_id) { lower_lock_limits(pid, CONFINED) } else { Ok(()) }
}

/// Whether this process carries the mark of confinement.
pub fn is_confined() -> bool {
    lock_limit(0, None).is_ok_and(|limit| limit >> 32 == (MARKED - CONFINED) >> 32)
}

/// The session whose mark the process carries.
pub fn run_id_of(pid: i32) -> Option<String> {
    let is_mark = |limit: &u64| (MARKED - CONFINED..MARKED + CONFINED).contains(limit);
    let limit = lock_limit(pid, None).ok().filter(is_mark)?;
    Some(format!("{:08x}", limit as u32))
}

/// Whether an editor has started this very process for the session's agent. Such a command is no
/// descendant of the agent, and yet nothing that was left running.
pub fn is_editors_command(pid: i32) -> bool {
    let own = format!("{EDITORS_COMMAND}={pid}");
    fs::read(procfs::path(pid, "environ"))
        .is_ok_and(|all| all.split(|byte| *byte == 0).any(|entry| entry == own.as_bytes()))
}

/// Whether the process is known to lack every session's mark.
pub fn is_unmarked(pid: i32) -> bool {
    lock_limit(pid, None).is_ok_and(|limit| limit >> 32 != MARKED >> 32)
}

/// Whether any running process carries the session's mark.
pub fn has_members(run_id: &str) -> bool {
    procfs::numbers_in("/proc").any(|pid| {
        run_id_of(pid).is_some_and(|marked| marked == run_id)
            && Process::read(pid).is_some_and(|process| process.id.find().is_some())
    })
}

/// Whether this process belongs to a guarded session.
pub fn inside() -> bool {
    Process::current().is_some_and(|process| is_member(&process))
}

/// Whether the process belongs to any guarded session, by its own signs or an ancestor's.
pub fn is_member(process: &Process) -> bool {
    let holds = |pid: i32, file: &str, sign: &str| {
        patiently(|| fs::read(procfs::path(pid, file)))
            .is_ok_and(|text| memmem::find(&text, sign.as_bytes()).is_some())
    };
    let has_ticket = |pid: i32| holds(pid, "environ", &format!("{}=1:", ticket::VARIABLE));
    holds(process.id.pid, "maps", LIBRARY_NAME)
        || process
            .ancestry()
            .any(|next| run_id_of(next.id.pid).is_some() || has_ticket(next.id.pid))
}
