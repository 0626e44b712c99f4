//! Who may have a program started outside the filter: only a process that has nothing to escape from.
//!
//! It must have the session's own namespaces, root and security label, and neither it nor an ancestor
//! may have confined itself. `/proc` does not show that last, and ancestry says nothing of an orphan.
//! So the filter reports each call that confines, and the caller gets a [mark](membership::mark_confined).

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::filter::{START_OUTSIDE, Watched};
use crate::base::procfs;
use crate::session::membership;

const NAMESPACES: [&str; 10] = [
    "user",
    "mnt",
    "pid",
    "pid_for_children",
    "net",
    "ipc",
    "uts",
    "cgroup",
    "time",
    "time_for_children",
];

/// Why nothing is started. Its number is the error with which the request fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Confined = 3_118,
    /// The caller has other namespaces, another root or another security label.
    Elsewhere,
    NoKeeper,
    OldKernel,
}

impl Obstacle {
    pub fn from_number(number: i32) -> Option<Self> {
        let all = [Self::Confined, Self::Elsewhere, Self::NoKeeper, Self::OldKernel];
        all.into_iter().find(|&obstacle| obstacle as i32 == number)
    }
}

pub fn asks_to_start_outside(call: Watched, args: [u64; 6]) -> bool {
    call == Watched::Prctl && args[0] as u32 == START_OUTSIDE
}

/// Whether a reported call can confine its caller. Libraries make others to learn what the kernel has.
pub fn confines(call: Watched, args: [u64; 6]) -> bool {
    match call {
        Watched::Prctl if args[0] as i32 == libc::PR_SET_SECCOMP => {
            args[1] != u64::from(libc::SECCOMP_MODE_FILTER) || args[2] != 0
        }
        Watched::Prctl => args[0] as i32 == libc::PR_SET_NO_NEW_PRIVS,
        Watched::Seccomp => match args[0] as u32 {
            libc::SECCOMP_GET_ACTION_AVAIL | libc::SECCOMP_GET_NOTIF_SIZES => false,
            libc::SECCOMP_SET_MODE_STRICT => args[1] as u32 == 0,
            libc::SECCOMP_SET_MODE_FILTER => args[2] != 0,
            _ => true,
        },
        other => other == Watched::LandlockRestrict,
    }
}

/// For a thread that is under the session's filter. What cannot be read counts against it.
pub fn check(thread: i32, run_id: &str) -> Result<(), Obstacle> {
    if !shares_our_surroundings(thread) {
        return Err(Obstacle::Elsewhere);
    }
    if !membership::is_unconfined_member(thread, run_id) {
        return Err(Obstacle::Confined);
    }
    Ok(())
}

pub fn shares_our_surroundings(thread: i32) -> bool {
    let namespace = |pid, name| fs::read_link(procfs::path(pid, &format!("ns/{name}"))).ok();
    let root = |pid| fs::metadata(procfs::path(pid, "root")).ok().map(|it| (it.dev(), it.ino()));
    let label = |pid| fs::read(procfs::path(pid, "attr/current")).ok();
    let own = std::process::id() as i32;
    NAMESPACES.iter().all(|name| namespace(thread, name) == namespace(own, name))
        && root(thread).is_some_and(|theirs| Some(theirs) == root(own))
        && label(thread) == label(own)
}
