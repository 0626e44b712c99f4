//! Past sessions and decisions, read from the audit log, so that they outlast this server.
//!
//! Each question first reads what the log has gained. An event is noted too, because it comes a
//! moment before its record, and because a log that cannot be written has none.

mod decision;
mod index;

use std::sync::{Arc, Mutex, MutexGuard};

use serde::Serialize;

use crate::audit::Reader;
use crate::base::paths::Paths;
use crate::base::sync::lock;
use crate::protocol::approval::{Run, RunKind};
pub use decision::Decision;
use index::Index;

/// A session, running or ended. Some of it is unknown once the log has rotated its start away.
#[derive(Clone, Default, Serialize)]
pub struct ListedRun {
    pub run_id: String,
    pub kind: Option<RunKind>,
    pub command: String,
    pub pid: Option<i32>,
    pub workspace: Option<String>,
    pub mode: Option<String>,
    pub yolo: Option<bool>,
    pub started_at_ms: u64,
    pub pending: usize,
    pub running: bool,
    /// Also unknown for a session that was cut off.
    pub ended_at_ms: Option<u64>,
    pub status: Option<i32>,
}

impl ListedRun {
    pub fn running(run: Run) -> Self {
        Self {
            run_id: run.run_id,
            kind: Some(run.kind),
            command: run.command,
            pid: Some(run.pid),
            workspace: run.workspace,
            mode: Some(run.mode),
            yolo: Some(run.yolo),
            started_at_ms: run.started_at_ms,
            pending: run.pending,
            running: true,
            ..Self::default()
        }
    }
}

pub struct History {
    log: Mutex<Reader>,
    /// Locked for a record at a time, so that reading a long log holds up no event.
    index: Mutex<Index>,
}

impl History {
    pub fn new(paths: &Paths) -> Self {
        Self { log: Mutex::new(Reader::new(paths)), index: Mutex::default() }
    }

    pub fn note_event(&self, decision: &Decision) {
        lock(&self.index).add_event(decision);
    }

    /// Newest first.
    pub fn decisions(&self, wanted: impl Fn(&Decision) -> bool) -> Vec<Arc<Decision>> {
        let mut all: Vec<_> = self.current().decisions().filter(|it| wanted(it)).cloned().collect();
        all.sort_by_key(|decision| decision.resolved_at_ms);
        all.reverse();
        all
    }

    pub fn knows(&self, approval_id: &str) -> bool {
        self.current().knows(approval_id)
    }

    /// The log does not tell which of them still run.
    pub fn runs(&self) -> Vec<ListedRun> {
        self.current().runs.iter().cloned().collect()
    }

    pub fn run(&self, run_id: &str) -> Option<ListedRun> {
        self.current().runs.iter().rfind(|it| it.run_id == run_id).cloned()
    }

    fn current(&self) -> MutexGuard<'_, Index> {
        let mut log = lock(&self.log);
        while let Ok(Some(line)) = log.next_line() {
            // A line that is damaged, or from a later release, costs only itself.
            if let Ok(record) = serde_json::from_slice(&line) {
                lock(&self.index).add_record(record, line.len());
            }
        }
        lock(&self.index)
    }
}

#[cfg(test)]
mod tests;
