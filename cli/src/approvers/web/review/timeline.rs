//! Steps, decisions, checkpoints and other people's edits in one list, newest first.
//!
//! The order is worked out from times alone. Only the steps on the page are then read.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::files::{Counts, Search, shown};
use super::{Cache, Subject};
use crate::approvers::web::history::Decision;
use crate::protocol::redact;
use crate::undo::model::{StepKind, Time};
use crate::undo::{Checkpoint, Error, ListedStep, OthersEdits, StepStub, TimelineItem};

const MOST_NAMED: usize = 20;

/// A row of which only the time may be known so far.
pub enum Slot {
    Step(StepStub),
    Decision(Arc<Decision>),
    Checkpoint(CheckpointRow),
    Folded(FoldedRow),
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Row {
    Step(StepRow),
    Others(OthersRow),
    Decision(Box<Decision>),
    Checkpoint(CheckpointRow),
    Folded(FoldedRow),
}

#[derive(Clone, Serialize)]
pub struct StepRow {
    step: u32,
    run_id: String,
    kind: StepKind,
    command: String,
    title: String,
    time_ms: i64,
    at: String,
    undone: bool,
    partly_undone: bool,
    folded: bool,
    gaps: Vec<String>,
    counts: Counts,
}

#[derive(Clone, Serialize)]
pub struct OthersRow {
    edited_by_others: Vec<String>,
    path_count: usize,
    time_ms: i64,
}

#[derive(Clone, Serialize)]
pub struct CheckpointRow {
    checkpoint: String,
    time_ms: i64,
    at: String,
    #[serde(skip)]
    time: Time,
}

/// Folded steps that follow each other.
#[derive(Clone, Serialize)]
pub struct FoldedRow {
    folded_steps: usize,
    from: Time,
    to: Time,
    time_ms: i64,
}

/// A step, and what it found that others had edited.
pub struct StepRows {
    step: StepRow,
    others: Option<OthersRow>,
}

impl Slot {
    fn time(&self) -> Time {
        match self {
            Self::Step(stub) => stub.time,
            Self::Decision(decision) => decision.resolved_at_ms as Time * 1000,
            Self::Checkpoint(row) => row.time,
            Self::Folded(row) => row.to,
        }
    }
}

pub fn sort(slots: &mut [Slot]) {
    slots.sort_by_key(|slot| Reverse(slot.time()));
}

/// `slots` are newest first.
pub fn fold(slots: Vec<Slot>) -> Vec<Slot> {
    let mut folded = Vec::new();
    for slot in slots {
        match (slot, folded.last_mut()) {
            (Slot::Step(StepStub { is_shown: false, time, .. }), Some(Slot::Folded(row))) => {
                row.folded_steps += 1;
                row.from = time;
            }
            (Slot::Step(StepStub { is_shown: false, time, .. }), _) => {
                let row = FoldedRow { folded_steps: 1, from: time, to: time, time_ms: time / 1000 };
                folded.push(Slot::Folded(row));
            }
            (slot, _) => folded.push(slot),
        }
    }
    folded
}

/// The ids of the steps whose command or one of whose paths has the text.
pub fn steps_found(subject: &Subject, search: &Search<'_>) -> Result<HashSet<i64>, Error> {
    let mut found = HashSet::new();
    for step in subject.index.steps_in(&subject.extent, 0, usize::MAX)? {
        // An agent's own edits are not shown by its command line.
        if step.kind != StepKind::Agent && search.finds_text(&step.command) {
            found.insert(step.id);
        }
    }
    for (step, path) in subject.index.paths_in(&subject.extent)? {
        if !found.contains(&step) && search.finds_path(&path) {
            found.insert(step);
        }
    }
    Ok(found)
}

impl Cache {
    /// With `has_others`, a step is followed by the edits that it found.
    pub fn timeline(
        &self,
        subject: &Subject,
        page: Vec<Slot>,
        has_others: bool,
    ) -> Result<Vec<Row>, Error> {
        let mut ids = Vec::new();
        for slot in &page {
            if let Slot::Step(stub) = slot {
                ids.push(stub.id);
            }
        }
        let revision = subject.index.totals_of(&subject.extent)?.revision;
        let key = (subject.extent.clone(), ids.clone());
        let steps = self.step_rows.get(key, &revision, || read_steps(subject, &ids))?;
        let mut steps = steps.iter();
        let mut rows = Vec::new();
        for slot in page {
            match slot {
                Slot::Step(_) => {
                    let StepRows { step, others } = steps.next().expect("each id has been read");
                    rows.push(Row::Step(step.clone()));
                    rows.extend(others.clone().filter(|_| has_others).map(Row::Others));
                }
                Slot::Decision(it) => rows.push(Row::Decision(Box::new(Decision::clone(&it)))),
                Slot::Checkpoint(row) => rows.push(Row::Checkpoint(row)),
                Slot::Folded(row) => rows.push(Row::Folded(row)),
            }
        }
        Ok(rows)
    }
}

/// Both lists are newest first.
fn read_steps(subject: &Subject, ids: &[i64]) -> Result<Vec<StepRows>, Error> {
    let steps = ids.iter().rev().map(|&id| subject.index.step_by_id(id));
    let mut rows = Vec::new();
    let mut others = None;
    for entry in subject.index.timeline(steps.collect::<Result<_, _>>()?, Vec::new())? {
        match entry {
            TimelineItem::Others(edits) => others = Some(OthersRow::from(&edits)),
            TimelineItem::Step(listed) => {
                rows.push(StepRows { step: StepRow::from(&listed), others: others.take() });
            }
            TimelineItem::Checkpoint(_) => {}
        }
    }
    rows.reverse();
    Ok(rows)
}

/// To the microsecond, so that as `since` it parts two steps of one millisecond.
fn exact(time: Time) -> String {
    jiff::Timestamp::from_microsecond(time).unwrap_or_default().to_string()
}

impl From<&ListedStep> for StepRow {
    fn from(listed: &ListedStep) -> Self {
        let step = &listed.step;
        Self {
            step: step.number,
            run_id: step.run_id.clone(),
            kind: step.kind,
            command: step.command.clone(),
            title: redact::text(&listed.title()),
            time_ms: step.time / 1000,
            at: exact(step.time),
            undone: listed.is_undone(),
            partly_undone: !listed.is_undone() && listed.files.iter().any(|file| file.is_undone),
            folded: !step.is_shown,
            gaps: step.gaps.iter().map(|gap| redact::text(gap)).collect(),
            counts: Counts::of(&listed.files),
        }
    }
}

impl From<&OthersEdits> for OthersRow {
    fn from(OthersEdits { before, files }: &OthersEdits) -> Self {
        Self {
            edited_by_others: files.iter().take(MOST_NAMED).map(|file| shown(&file.path)).collect(),
            path_count: files.len(),
            time_ms: before / 1000,
        }
    }
}

impl From<Checkpoint> for CheckpointRow {
    fn from(Checkpoint { name, time }: Checkpoint) -> Self {
        Self { checkpoint: name, time_ms: time / 1000, at: exact(time), time }
    }
}
