//! The queries behind the timeline and a file's versions.

use std::path::Path;

use rusqlite::params;

use super::index::{Index, bytes};
use super::queries::Step;
use crate::undo::error::Result;
use crate::undo::model::{Change, ChangeId, Sum, Time};

impl Index {
    /// The change that was recorded at the same path just before this one. It is quick to find, and
    /// is [`Self::change_before`] unless two sessions were at work there together.
    pub fn change_recorded_before(&self, change: &Change) -> Result<Option<Change>> {
        let condition = "path = ? AND id < ? ORDER BY id DESC LIMIT 1";
        Ok(self.changes_where(condition, params![bytes(&change.path), change.id])?.pop())
    }

    /// The change that happened at the same path just before this one.
    pub fn change_before(&self, change: &Change) -> Result<Option<Change>> {
        let condition = "path = ? AND +time < ? ORDER BY +time DESC LIMIT 1";
        Ok(self.changes_where(condition, params![bytes(&change.path), change.time])?.pop())
    }

    /// The last changes that were recorded before the one with this id.
    pub fn changes_up_to(&self, id: ChangeId, most: i64) -> Result<Vec<Change>> {
        self.changes_where("id < ? ORDER BY id DESC LIMIT ?", [id, most])
    }

    /// Those that have found or left this content.
    pub fn changes_with(&self, key: Sum) -> Result<Vec<Change>> {
        self.changes_where(
            "id IN (SELECT change FROM uses JOIN contents ON contents.id = content WHERE sum = ?)",
            [key.0],
        )
    }

    /// Whether an undo or a redo has taken anything back by this change of its own.
    pub fn has_taken_back(&self, id: ChangeId) -> Result<bool> {
        self.value("SELECT EXISTS (SELECT 1 FROM changes WHERE undone_by_change = ?)", [id])
    }

    /// The changes of steps before a time that a place's undos and redos have taken back since.
    pub fn changes_reversed_across(&self, place: &Path, time: Time) -> Result<Vec<Change>> {
        self.changes_where(
            "undone_by_change IS NOT NULL
             AND undone_by_step IN (SELECT id FROM steps WHERE place = ?1 AND time >= ?2)
             AND (SELECT steps.time FROM steps WHERE steps.id = step) < ?2",
            params![bytes(place), time],
        )
    }

    /// A session's changes, or `None` if it has more than `most`.
    pub fn few_changes_in(&self, session: i64, most: i64) -> Result<Option<Vec<Change>>> {
        let condition = "step IN (SELECT id FROM steps WHERE session = ?1 AND is_shown)";
        let sql =
            format!("SELECT count(*) FROM (SELECT 1 FROM changes WHERE {condition} LIMIT ?2)");
        if self.value::<i64>(&sql, [session, most + 1])? > most {
            return Ok(None);
        }
        self.changes_where(condition, [session]).map(Some)
    }

    /// The step, if a session of this place has made it.
    pub fn step_in_place(&self, id: i64, place: &Path) -> Result<Option<Step>> {
        let condition = "steps.id = ? AND sessions.place = ?";
        Ok(self.steps_where(condition, params![id, bytes(place)])?.pop())
    }
}
