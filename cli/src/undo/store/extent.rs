//! Queries that serve one session and a whole workspace alike, and read no change in full.

use std::path::PathBuf;

use rusqlite::params;
use rusqlite::types::Value;

use super::index::{Index, bytes, path_in};
use super::queries::Step;
use crate::undo::error::Result;
use crate::undo::model::{Sum, Time};

/// A change that is neither folded, nor a mere note of a push or a connection.
const IS_UNDOABLE: &str = "is_shown AND class = 'shown'
    AND (edit ->> '$.external' IS NULL OR edit ->> '$.external.changed.after' IS NOT NULL)";

/// A part of the history. One of which nothing is on record has no steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// By its whole id.
    Session(String),
    Place(PathBuf),
}

/// Enough of a step to order it, and to find the page that it is on.
#[derive(Clone, Copy, Debug)]
pub struct StepStub {
    pub id: i64,
    pub time: Time,
    pub is_shown: bool,
}

pub struct Totals {
    pub steps: usize,
    pub steps_with_gaps: usize,
    /// Only those that an undo of everything takes back.
    pub changes: usize,
    pub undone_changes: usize,
    /// It differs once a change has been added, undone or redone, or has lost its copy. What happens
    /// in other sessions and places leaves it alone, so it can key a cache.
    pub revision: String,
}

impl Extent {
    /// A condition on `steps`, and the value for its `?1`.
    fn condition(&self) -> (&'static str, Value) {
        match self {
            Self::Session(run_id) => (
                "steps.session = (SELECT id FROM sessions WHERE run_id = ?1) AND number IS NOT NULL",
                run_id.clone().into(),
            ),
            Self::Place(place) => {
                ("steps.place = ?1 AND number IS NOT NULL", bytes(place).to_vec().into())
            }
        }
    }
}

impl Index {
    /// Newest first.
    pub fn stubs_in(&self, extent: &Extent) -> Result<Vec<StepStub>> {
        let (condition, value) = extent.condition();
        let sql =
            format!("SELECT id, time, is_shown FROM steps WHERE {condition} ORDER BY time DESC");
        self.rows(&sql, [value], |row| {
            Ok(StepStub { id: row.get(0)?, time: row.get(1)?, is_shown: row.get(2)? })
        })
    }

    /// Some of the steps, by session and number.
    pub fn steps_in(&self, extent: &Extent, offset: usize, limit: usize) -> Result<Vec<Step>> {
        let (condition, value) = extent.condition();
        let [offset, limit] = [offset, limit].map(|it| i64::try_from(it).unwrap_or(i64::MAX));
        let rest = format!("{condition} ORDER BY session, number LIMIT ?2 OFFSET ?3");
        self.steps_where(&rest, params![value, limit, offset])
    }

    /// Each path that a step has changed or moved something to, with that step's id.
    pub fn paths_in(&self, extent: &Extent) -> Result<Vec<(i64, PathBuf)>> {
        let (condition, value) = extent.condition();
        let from = format!(
            "FROM steps CROSS JOIN changes ON step = steps.id WHERE {condition} AND class != 'origin'"
        );
        let sql = format!(
            "SELECT step, path {from} UNION ALL SELECT step, destination {from} AND destination IS NOT NULL"
        );
        self.rows(&sql, [value], |row| Ok((row.get(0)?, path_in(row, 1)?)))
    }

    pub fn totals_of(&self, extent: &Extent) -> Result<Totals> {
        let (condition, value) = extent.condition();
        let changes = "steps CROSS JOIN changes ON step = steps.id";
        let sql = format!(
            "SELECT * FROM
             (SELECT count(*), count(*) FILTER (WHERE gaps != '[]' OR delay IS NOT NULL), count(*) FILTER (WHERE is_shown), max(time)
              FROM steps WHERE {condition}),
             (SELECT count(*) FILTER (WHERE {IS_UNDOABLE}), count(undone_by_step) FILTER (WHERE {IS_UNDOABLE}),
                     max(changes.id), sum(undone_by_step), count(undone_by_step)
              FROM {changes} WHERE {condition}),
             (SELECT count(lost) FROM {changes} CROSS JOIN uses ON change = changes.id CROSS JOIN contents ON contents.id = content
              WHERE {condition})"
        );
        let mut rows = self.rows(&sql, [value], |row| {
            let mut numbers = Vec::new();
            for column in 0..row.as_ref().column_count() {
                numbers.push(row.get::<_, Option<i64>>(column)?.unwrap_or(0));
            }
            Ok(numbers)
        })?;
        let numbers = rows.pop().expect("a query of aggregates has one row");
        Ok(Totals {
            steps: numbers[0] as usize,
            steps_with_gaps: numbers[1] as usize,
            changes: numbers[4] as usize,
            undone_changes: numbers[5] as usize,
            revision: format!("{:?}", Sum::of(format!("{numbers:?}").as_bytes())),
        })
    }
}
