//! What agents that have ended have left running, and ending it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::{Settings, membership};
use crate::base::paths::Paths;
use crate::base::procfs::{self, Process, ProcessId};
use crate::base::sys;
use crate::protocol::redact;

/// How long a process may take to end by itself.
const GRACE: Duration = Duration::from_secs(5);
/// How long a killed one may take to go.
const DYING: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Serialize)]
pub struct Leftover {
    pub pid: i32,
    /// Redacted.
    pub command: String,
    #[serde(skip)]
    start: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    /// It went when it was asked to.
    Ended,
    Killed,
    /// It is another user's, or is stuck in the kernel.
    Running,
}

impl Leftover {
    fn of(process: &Process) -> Self {
        let words = process.arguments().join(&b' ');
        let words = String::from_utf8_lossy(&words);
        let command = Some(words.trim()).filter(|words| !words.is_empty());
        Self {
            pid: process.id.pid,
            command: redact::command(command.unwrap_or(&process.name)),
            start: process.id.start,
        }
    }

    fn id(&self) -> ProcessId {
        ProcessId { pid: self.pid, start: self.start }
    }

    fn signal(&self, signal: i32) {
        // Its pid may be another's by now.
        if self.id().find().is_some() {
            sys::process::signal(self.pid, signal);
        }
    }
}

/// The sessions that have processes of their own, and have not been cleared away yet.
pub fn live_sessions(paths: &Paths) -> Vec<Settings> {
    // A runtime folder that cannot be read holds no session of this user.
    let folders = paths.runtime_dirs().flat_map(fs::read_dir).flatten().flatten();
    let mut sessions: Vec<Settings> = folders
        .filter_map(|folder| {
            Settings::read(&folder.path()).filter(|it| folder.file_name() == *it.run_id)
        })
        .filter(Settings::has_members)
        .collect();
    sessions.sort_by(|one, other| (one.began, &one.run_id).cmp(&(other.began, &other.run_id)));
    sessions.dedup_by(|one, other| one.run_id == other.run_id);
    sessions
}

/// Oldest first. While the agent runs, nothing is left over.
pub fn of(session: &Settings) -> Vec<Leftover> {
    if !session.has_members() || session.agent.find().is_some() {
        return Vec::new();
    }
    members(&session.run_id).iter().map(Leftover::of).collect()
}

fn members(run_id: &str) -> Vec<Process> {
    let mut marked = Vec::new();
    let mut unmarked = Vec::new();
    for pid in procfs::numbers_in("/proc") {
        match membership::run_id_of(pid) {
            Some(own) if own == run_id => marked.push(pid),
            Some(_) => {}
            None => unmarked.push(pid),
        }
    }
    let mut members: Vec<Process> = marked.into_iter().filter_map(Process::read).collect();
    if members.is_empty() {
        return members;
    }
    // The mark of a process that has changed its user cannot be read, but its parent's can.
    let mut children: HashMap<i32, Vec<Process>> = HashMap::new();
    for process in unmarked.into_iter().filter_map(Process::read) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut next = 0;
    while let Some(pid) = members.get(next).map(|member| member.id.pid) {
        members.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    members.retain(|process| process.id.find().is_some());
    members.sort_by_key(|process| (process.id.start, process.id.pid));
    members
}

/// Asks what these sessions have left to end, and kills what has not after a few seconds.
pub fn stop(sessions: &[Settings]) -> Vec<(Leftover, Ending)> {
    let look = || -> Vec<Leftover> { sessions.iter().flat_map(of).collect() };
    let mut met: Vec<(Leftover, Ending)> = Vec::new();
    let began = Instant::now();
    let mut left = look();
    while !left.is_empty() && began.elapsed() < GRACE {
        // What they start as they clean up is not disturbed while they wait for it.
        if met.iter().all(|(asked, _)| asked.id().find().is_none()) {
            for process in left {
                process.signal(libc::SIGTERM);
                process.signal(libc::SIGCONT);
                met.push((process, Ending::Ended));
            }
        }
        std::thread::sleep(GLANCE);
        left = look();
    }
    while !left.is_empty() && began.elapsed() < GRACE + DYING {
        for process in &left {
            process.signal(libc::SIGKILL);
        }
        note(&mut met, left, Ending::Killed);
        std::thread::sleep(GLANCE);
        left = look();
    }
    note(&mut met, left, Ending::Running);
    // One that we may not signal is no longer found once its parent has gone.
    for (process, ending) in &mut met {
        if process.id().find().is_some() {
            *ending = Ending::Running;
        }
    }
    met
}

fn note(met: &mut Vec<(Leftover, Ending)>, processes: Vec<Leftover>, ending: Ending) {
    let ids: HashSet<ProcessId> = processes.iter().map(Leftover::id).collect();
    met.retain(|(process, _)| !ids.contains(&process.id()));
    met.extend(processes.into_iter().map(|process| (process, ending)));
}
