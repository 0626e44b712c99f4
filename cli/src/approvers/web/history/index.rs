//! The log's records, joined: one row for each request, and one for each session.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use super::ListedRun;
use super::decision::{Attempt, Decision, Late};
use crate::approvers::web::response::to_json;
use crate::audit::{Event, How, LateAnswer, Record};
use crate::base::clock::epoch_ms;
use crate::protocol::approval::{Outcome, Run};

/// About what the log holds by default. A server that runs for months keeps no more.
const MOST_BYTES: usize = 64 << 20;
const MOST_RUNS: usize = 10_000;

#[derive(Default)]
pub struct Index {
    rows: HashMap<String, Row>,
    /// The ids, oldest first, each with the bytes that it is counted for.
    order: VecDeque<(String, usize)>,
    bytes: usize,
    /// Late answers that were logged before the refusal that they answer.
    early: HashMap<String, Late>,
    /// The ids of the commands that were refused for want of an answer, and have not run since.
    unanswered: HashMap<Attempt, Vec<String>>,
    pub runs: VecDeque<ListedRun>,
}

struct Row {
    decision: Arc<Decision>,
    is_logged: bool,
}

impl Index {
    pub fn decisions(&self) -> impl Iterator<Item = &Arc<Decision>> {
        self.order.iter().filter_map(|(id, _)| self.rows.get(id)).map(|row| &row.decision)
    }

    pub fn knows(&self, approval_id: &str) -> bool {
        self.rows.contains_key(approval_id)
    }

    /// A row has its event's time, whichever of the two comes first.
    pub fn add_event(&mut self, event: &Decision) {
        match self.rows.get_mut(&event.resolution.approval_id) {
            Some(row) => Arc::make_mut(&mut row.decision).resolved_at_ms = event.resolved_at_ms,
            None => self.insert(event.clone(), false, to_json(event).len()),
        }
    }

    pub fn add_record(&mut self, Record { time, run_id, event, .. }: Record, bytes: usize) {
        let at_ms = humantime::parse_rfc3339(&time).map_or(0, epoch_ms);
        match event {
            Event::SessionStart { kind, command, pid, workspace, mode, yolo, .. } => {
                let mode = mode.name().into();
                let started_at_ms = at_ms;
                let pending = 0;
                let run = Run {
                    run_id,
                    kind,
                    command,
                    pid,
                    workspace,
                    mode,
                    yolo,
                    started_at_ms,
                    pending,
                };
                self.runs.push_back(ListedRun { running: false, ..ListedRun::running(run) });
                self.runs.drain(..self.runs.len().saturating_sub(MOST_RUNS));
            }
            Event::SessionEnd { status } => {
                self.unanswered.retain(|(its_run_id, ..), _| *its_run_id != run_id);
                if let Some(listed) = self.runs.iter_mut().rfind(|it| it.run_id == run_id) {
                    (listed.ended_at_ms, listed.status) = (Some(at_ms), status);
                }
            }
            Event::Decision(record) if record.approval_id.is_some() => {
                let decision = Decision::of_record(run_id, record, at_ms);
                self.link_tries(&decision);
                self.add_decision(decision, bytes);
            }
            Event::Notice { message } => {
                if let Some(LateAnswer { approval_id, choice, by }) =
                    LateAnswer::in_notice(&message)
                {
                    let late = Late { choice, by, answered_at_ms: at_ms, ran_at_ms: None };
                    match self.rows.get_mut(&approval_id) {
                        Some(row) => Arc::make_mut(&mut row.decision).amend(late),
                        None => drop(self.early.insert(approval_id, late)),
                    }
                }
            }
            _ => {}
        }
    }

    /// A next try has an id of its own, unless a late approval was waiting for it.
    fn link_tries(&mut self, new: &Decision) {
        if new.was_unanswered() {
            let id = new.resolution.approval_id.clone();
            self.unanswered.entry(new.attempt()).or_default().push(id);
        } else if new.resolution.outcome == Outcome::Approved {
            for id in self.unanswered.remove(&new.attempt()).unwrap_or_default() {
                if let Some(row) = self.rows.get_mut(&id) {
                    Arc::make_mut(&mut row.decision).note_next_try_ran(new.resolved_at_ms);
                }
            }
        }
    }

    /// Identical commands share a request, and so does the next try after a late answer. Each of
    /// them has a record of its own.
    fn add_decision(&mut self, mut new: Decision, bytes: usize) {
        let Some(row) = self.rows.get_mut(&new.resolution.approval_id) else {
            return self.insert(new, true, bytes);
        };
        let old = Arc::make_mut(&mut row.decision);
        if old.how == How::Withdrawn || !row.is_logged && new.how != How::Withdrawn {
            if !row.is_logged {
                new.resolved_at_ms = old.resolved_at_ms;
            }
            if let Some(late) = old.late.take() {
                new.amend(late);
            }
            (*old, row.is_logged) = (new, true);
        }
    }

    fn insert(&mut self, mut decision: Decision, is_logged: bool, bytes: usize) {
        let id = decision.resolution.approval_id.clone();
        if let Some(late) = self.early.remove(&id) {
            decision.amend(late);
        }
        self.rows.insert(id.clone(), Row { decision: Arc::new(decision), is_logged });
        self.order.push_back((id, bytes));
        self.bytes += bytes;
        while self.bytes > MOST_BYTES
            && let Some((oldest, bytes)) = self.order.pop_front()
        {
            if let Some(row) = self.rows.remove(&oldest) {
                self.unanswered.remove(&row.decision.attempt());
            }
            self.bytes -= bytes;
        }
    }
}
