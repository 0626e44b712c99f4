//! Reading sessions, steps and changes from the index.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::{Params, Row, params};

use super::index::{Index, bytes, json_in, path_in, range_below, word_in};
use crate::undo::error::{Error, Result};
use crate::undo::model::{Change, Name, Reversal, SessionHeader, StepKind, Time};
use crate::undo::net::Kind;

#[derive(Clone, Debug)]
pub struct Session {
    pub id: i64,
    pub header: SessionHeader,
    /// When its latest step began.
    pub active: Time,
    pub steps: usize,
    /// How many paths of each kind, without repositories' own files and what is folded.
    pub counts: BTreeMap<Kind, usize>,
    /// The room that it has added to the store.
    pub bytes: u64,
    pub warning: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub id: i64,
    pub session: i64,
    pub run_id: String,
    /// Within its session. An undo and a redo have 0.
    pub number: u32,
    pub kind: StepKind,
    pub command: String,
    pub by_session: bool,
    pub began: Time,
    /// When it last changed something. Steps are ordered by this.
    pub time: Time,
    /// All that it did was done by then.
    pub ended: Time,
    /// Why it may have changed more than is listed.
    pub gaps: Vec<String>,
    /// It is neither in the background, nor all folded.
    pub is_shown: bool,
    /// A person has named it in an undo, so its gaps no longer stop the next.
    pub is_passed: bool,
}

#[derive(Clone, Debug)]
pub struct Checkpoint {
    pub name: String,
    pub time: Time,
}

const SESSION: &str = "SELECT id, run_id, command, workspace, cwd, started, active, step_count, counts, bytes, warning FROM sessions";
const STEP: &str = "SELECT steps.id, session, run_id, number, kind, steps.command, by_session, began, time, ended, gaps, delay, is_shown, is_passed
    FROM steps CROSS JOIN sessions ON sessions.id = session";
const CHANGE: &str =
    "SELECT id, step, time, path, class, unit, edit, undone_by_step, undone_by_change FROM changes";
/// A bare `undo` stops at such a step.
const HAS_WORK: &str = "is_shown AND ((gaps != '[]' AND NOT is_passed) OR delay IS NOT NULL
    OR EXISTS (SELECT 1 FROM changes WHERE step = steps.id AND class = 'shown' AND undone_by_step IS NULL
        AND (edit ->> '$.external' IS NULL OR edit ->> '$.external.changed.after' IS NOT NULL)))";
const CAN_BE_REDONE: &str =
    "kind = 'undo' AND (EXISTS (SELECT 1 FROM changes WHERE undone_by_step = steps.id)
    OR EXISTS (SELECT 1 FROM changes WHERE step = steps.id AND undone_by_step IS NULL))";

fn session_in(row: &Row<'_>) -> Result<Session> {
    let header = SessionHeader {
        run_id: row.get(1)?,
        command: row.get(2)?,
        workspace: row.get::<_, Option<Vec<u8>>>(3)?.map(Name::from_bytes),
        cwd: Name(path_in(row, 4)?),
        started: row.get(5)?,
    };
    Ok(Session {
        id: row.get(0)?,
        header,
        active: row.get(6)?,
        steps: row.get::<_, i64>(7)? as usize,
        counts: json_in(row, 8)?,
        bytes: row.get::<_, i64>(9)? as u64,
        warning: row.get(10)?,
    })
}

fn step_in(row: &Row<'_>) -> Result<Step> {
    let mut gaps: Vec<String> = json_in(row, 10)?;
    let delay: Option<String> = row.get(11)?;
    let is_passed = row.get::<_, bool>(13)? && delay.is_none();
    gaps.extend(delay);
    Ok(Step {
        id: row.get(0)?,
        session: row.get(1)?,
        run_id: row.get(2)?,
        number: row.get::<_, Option<u32>>(3)?.unwrap_or(0),
        kind: word_in(row, 4)?,
        command: row.get(5)?,
        by_session: row.get(6)?,
        began: row.get(7)?,
        time: row.get(8)?,
        ended: row.get(9)?,
        gaps,
        is_shown: row.get(12)?,
        is_passed,
    })
}

fn change_in(row: &Row<'_>) -> Result<Change> {
    let undoing_change = row.get(8)?;
    let change = Change {
        id: row.get(0)?,
        step: row.get(1)?,
        time: row.get(2)?,
        path: path_in(row, 3)?,
        class: word_in(row, 4)?,
        unit: json_in(row, 5)?,
        edit: json_in(row, 6)?,
        undone_by: row
            .get::<_, Option<i64>>(7)?
            .map(|step| Reversal { step, change: undoing_change }),
    };
    let is_plain = |path: &Path| {
        path.is_absolute() && path.file_name().is_some() && path.iter().all(|name| name != "..")
    };
    let is_proper = change.paths().all(is_plain);
    match is_proper {
        true => Ok(change),
        false => Err(Error::Damaged("a change has no proper path".into())),
    }
}

const IS_IN_PLACE: &str = "(?1 IS NULL OR place = ?1)";
const IS_EVENTFUL: &str = "(step_count > 0 OR warning IS NOT NULL)";

#[derive(Default)]
pub struct SessionCount {
    pub all: usize,
    /// Those that have a step or a warning.
    pub eventful: usize,
}

impl Index {
    fn sessions_where(&self, rest: &str, values: impl Params) -> Result<Vec<Session>> {
        self.rows(&format!("{SESSION} {rest}"), values, session_in)
    }

    pub(super) fn steps_where(&self, rest: &str, values: impl Params) -> Result<Vec<Step>> {
        self.rows(&format!("{STEP} WHERE {rest}"), values, step_in)
    }

    pub(super) fn changes_where(
        &self,
        condition: &str,
        values: impl Params,
    ) -> Result<Vec<Change>> {
        let mut changes = self.rows(&format!("{CHANGE} WHERE {condition}"), values, change_in)?;
        changes.sort_by_key(|change| (change.time, change.id));
        Ok(changes)
    }

    /// Newest first.
    pub fn sessions(&self) -> Result<Vec<Session>> {
        self.sessions_where("ORDER BY started DESC, id DESC", [])
    }

    /// The latest that have a step or a warning, newest first, in one place or in all.
    pub fn latest_eventful_sessions(
        &self,
        place: Option<&Path>,
        most: usize,
    ) -> Result<Vec<Session>> {
        let rest = format!(
            "WHERE {IS_IN_PLACE} AND {IS_EVENTFUL} ORDER BY started DESC, id DESC LIMIT ?2"
        );
        self.sessions_where(&rest, params![place.map(bytes), most as i64])
    }

    pub fn count_sessions(&self, place: Option<&Path>) -> Result<SessionCount> {
        let sql = format!(
            "SELECT count(*), count(*) FILTER (WHERE {IS_EVENTFUL}) FROM sessions WHERE {IS_IN_PLACE}"
        );
        let count = |row: &Row<'_>| {
            Ok(SessionCount {
                all: row.get::<_, u32>(0)? as usize,
                eventful: row.get::<_, u32>(1)? as usize,
            })
        };
        Ok(self.rows(&sql, [place.map(bytes)], count)?.pop().unwrap_or_default())
    }

    /// The session with this id, or the only one whose id begins so.
    pub fn session(&self, id: &str) -> Result<Session> {
        let end = format!("{id}\u{10ffff}");
        let mut found = self.sessions_where(
            "WHERE run_id >= ?1 AND run_id < ?2 AND ?1 != '' LIMIT 10",
            [id, &end],
        )?;
        match found.len() {
            0 => Err(Error::UnknownSession(id.to_owned())),
            1 => Ok(found.remove(0)),
            _ => {
                let choices = found.into_iter().map(|session| session.header.run_id).collect();
                Err(Error::AmbiguousSession { id: id.to_owned(), choices })
            }
        }
    }

    pub fn session_by_id(&self, id: i64) -> Result<Session> {
        let found = self.sessions_where("WHERE id = ?", [id])?.pop();
        found.ok_or_else(|| Error::UnknownSession(id.to_string()))
    }

    /// The folder whose history a person in `cwd` means. Without a repository, a folder inside a
    /// session's workspace would otherwise count as another workspace.
    pub fn place_of(&self, cwd: &Path, workspace: Option<&Path>) -> Result<PathBuf> {
        if let Some(work_tree) = workspace.filter(|workspace| workspace.join(".git").exists()) {
            return Ok(work_tree.to_owned());
        }
        for folder in cwd.ancestors() {
            let sql = "SELECT EXISTS (SELECT 1 FROM sessions WHERE place = ?1 AND step_count > 0 AND (workspace IS NOT NULL OR ?2))";
            if self.value(sql, params![bytes(folder), folder == cwd])? {
                return Ok(folder.to_owned());
            }
        }
        Ok(workspace.unwrap_or(cwd).to_owned())
    }

    /// The session of a place's latest change. One that is folded counts only if there is no other.
    pub fn latest_session(&self, place: &Path) -> Result<Option<Session>> {
        let is_listed = "(is_shown OR kind IN ('command', 'agent')
            AND EXISTS (SELECT 1 FROM changes WHERE step = steps.id AND edit ->> '$.external' IS NOT NULL))";
        for condition in [is_listed, "number IS NOT NULL"] {
            let sql = format!(
                "SELECT session FROM steps WHERE place = ? AND {condition} ORDER BY time DESC LIMIT 1"
            );
            if let Some(session) = self.optional(&sql, [bytes(place)])? {
                return self.session_by_id(session).map(Some);
            }
        }
        Ok(None)
    }

    /// A session's numbered steps, oldest first.
    pub fn steps_of(&self, session: i64) -> Result<Vec<Step>> {
        self.steps_where("session = ? AND number IS NOT NULL ORDER BY number", [session])
    }

    /// A place's numbered steps from a time on, in all its sessions, oldest first.
    pub fn steps_since(&self, place: &Path, time: Time) -> Result<Vec<Step>> {
        self.steps_where(
            "steps.place = ? AND time >= ? AND number IS NOT NULL ORDER BY time",
            params![bytes(place), time],
        )
    }

    pub fn step(&self, session: &Session, number: u32) -> Result<Step> {
        let found =
            self.steps_where("session = ? AND number = ?", params![session.id, number])?.pop();
        found.ok_or_else(|| Error::UnknownStep { run_id: session.header.run_id.clone(), number })
    }

    pub fn step_by_id(&self, id: i64) -> Result<Step> {
        let found = self.steps_where("steps.id = ?", [id])?.pop();
        found.ok_or_else(|| Error::Damaged("a change has lost its step".into()))
    }

    /// The step that a bare `undo` takes back, in a session or else in a place.
    pub fn step_to_undo(&self, place: &Path, session: Option<i64>) -> Result<Option<Step>> {
        self.latest_step(HAS_WORK, place, session)
    }

    /// The undo that `redo` takes back.
    pub fn undo_to_redo(&self, place: &Path, session: Option<i64>) -> Result<Option<Step>> {
        let here = self.latest_step(CAN_BE_REDONE, place, session)?;
        // It may have been run elsewhere, with `--session`.
        match self.latest_session(place)?.filter(|_| here.is_none() && session.is_none()) {
            Some(latest) => self.latest_step(CAN_BE_REDONE, place, Some(latest.id)),
            None => Ok(here),
        }
    }

    /// The numbered steps of which an undo has taken something back.
    pub fn steps_undone_by(&self, undo: i64) -> Result<Vec<Step>> {
        self.steps_where("steps.id IN (SELECT step FROM changes WHERE undone_by_step = ?) AND number IS NOT NULL", [undo])
    }

    fn latest_step(
        &self,
        condition: &str,
        place: &Path,
        session: Option<i64>,
    ) -> Result<Option<Step>> {
        let latest = |scope: &str| format!("{scope} AND {condition} ORDER BY time DESC LIMIT 1");
        let mut found = match session {
            Some(session) => self.steps_where(&latest("session = ?"), [session])?,
            None => self.steps_where(&latest("steps.place = ?"), [bytes(place)])?,
        };
        Ok(found.pop())
    }

    /// Like all lists of changes, in the order of their times.
    pub fn changes_of(&self, step: i64) -> Result<Vec<Change>> {
        self.changes_where("step = ?", [step])
    }

    /// Those of every session and every undo.
    pub fn changes_since(&self, time: Time) -> Result<Vec<Change>> {
        self.changes_where("time >= ?", [time])
    }

    /// Those that were made at or below a path, under that name.
    pub fn changes_at(&self, path: &Path) -> Result<Vec<Change>> {
        let [from, to] = range_below(path);
        self.changes_where("path = ? OR (path >= ? AND path < ?)", params![bytes(path), from, to])
    }

    pub fn moves(&self) -> Result<Vec<Change>> {
        self.changes_where("destination IS NOT NULL", [])
    }

    /// Oldest first.
    pub fn checkpoints(&self, place: &Path) -> Result<Vec<Checkpoint>> {
        let sql = "SELECT name, time FROM checkpoints WHERE place = ? ORDER BY time";
        self.rows(sql, [bytes(place)], |row| {
            Ok(Checkpoint { name: row.get(0)?, time: row.get(1)? })
        })
    }

    /// A name that is in use moves to the new time.
    pub fn set_checkpoint(&self, place: &Path, checkpoint: &Checkpoint) -> Result<()> {
        let values = params![bytes(place), checkpoint.name, checkpoint.time];
        self.store
            .index()?
            .execute("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)", values)
            .map(drop)
    }
}
