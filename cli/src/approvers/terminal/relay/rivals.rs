//! The other programs of a pipeline, when one of them reads the keyboard.
//!
//! In `exec -- agent | less` the pager would get the keys that are meant for a prompt. It is sent
//! what Ctrl-Z would send it: it then leaves the screen, and redraws when it is continued. The shell
//! does not notice, because a job counts as running while any of its processes runs.

use std::fs;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgrp};

use crate::base::procfs::{self, Process};

/// How long a program gets to tidy the screen and stop.
const PATIENCE: Duration = Duration::from_secs(1);

/// Dropping it continues them.
pub struct PausedRivals(Vec<Pid>);

impl PausedRivals {
    pub fn pause() -> Self {
        // A script that runs the pipeline is in our group too, and its shell would notice it stop.
        let lineage = Process::current().map(|own| own.ancestry().collect());
        let lineage: Vec<Process> = lineage.unwrap_or_default();
        let paused: Vec<Pid> = procfs::numbers_in("/proc")
            .filter_map(Process::read)
            .filter(|process| process.group == getpgrp().as_raw())
            .filter(|process| lineage.iter().all(|own| own.id != process.id))
            .map(|process| Pid::from_raw(process.id.pid))
            .filter(|pid| is_running(pid) && kill(*pid, Signal::SIGTSTP).is_ok())
            .collect();
        let start = Instant::now();
        while paused.iter().any(is_running) && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(5));
        }
        Self(paused)
    }
}

impl Drop for PausedRivals {
    fn drop(&mut self) {
        for pid in &self.0 {
            // One that has ended need not be continued.
            let _ = kill(*pid, Signal::SIGCONT);
        }
    }
}

fn is_running(pid: &Pid) -> bool {
    let stat = fs::read(procfs::path(pid.as_raw(), "stat")).unwrap_or_default();
    let state = memchr::memrchr(b')', &stat).and_then(|name_end| stat.get(name_end + 2));
    state.is_some_and(|state| !b"TtZ".contains(state))
}
