//! Writing what the fold puts out into the index's steps and changes.

use std::collections::{BTreeMap, HashSet};

use rusqlite::params;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::contents::ContentId;
use super::index::{Index, bytes, json, word};
use crate::undo::error::Result;
use crate::undo::fold::{Fold, Output};
use crate::undo::model::{
    Change, ChangeId, Class, Edit, SessionHeader, StepHeader, StepKey, StepKind, Time,
};
use crate::undo::net::{self, Kind};

/// A step with more changes than this is not searched for whether they cancel each other out.
const MOST_NETTED: i64 = 20_000;

pub(super) struct Filing<'a> {
    index: &'a Index,
    session: i64,
    fold: &'a Fold,
    /// The time of the batch's last line.
    until: Time,
}

impl<'a> Filing<'a> {
    pub fn new(index: &'a Index, session: i64, fold: &'a Fold, until: Time) -> Self {
        Self { index, session, fold, until }
    }

    /// Returns the steps that have ended. Adds to `released` the contents that may have lost their use.
    pub fn file(
        &self,
        outputs: Vec<Output>,
        released: &mut HashSet<ContentId>,
    ) -> Result<Vec<StepKey>> {
        let mut by_step: BTreeMap<StepKey, Vec<Output>> = BTreeMap::new();
        let mut shredded = Vec::new();
        for output in outputs {
            match (output.step(), output) {
                (Some(step), output) => by_step.entry(step).or_default().push(output),
                (None, Output::Shredded(path)) => shredded.push(path),
                (None, _) => {}
            }
        }
        let mut ended = Vec::new();
        for (key, outputs) in by_step {
            if outputs.contains(&Output::End(key)) {
                ended.push(key);
            }
            self.file_step(key, outputs, released)?;
        }
        if !shredded.is_empty() {
            self.index.lose_contents_at(&shredded, "it was shredded")?;
        }
        Ok(ended)
    }

    fn file_step(
        &self,
        key: StepKey,
        outputs: Vec<Output>,
        released: &mut HashSet<ContentId>,
    ) -> Result<()> {
        let index = self.index;
        let header = self.fold.steps.get(&key).cloned().unwrap_or_else(StepHeader::unknown);
        let known = index.optional(
            "SELECT id FROM steps WHERE session = ? AND began = ?",
            [self.session, key],
        )?;
        if known.is_none() && outputs.iter().all(|output| matches!(output, Output::End(_))) {
            return Ok(());
        }
        let step = known.map_or_else(|| index.add_step(self.session, key, &header), Ok)?;
        index.execute(
            "UPDATE steps SET ended = ?2, delay = NULL WHERE id = ?1",
            [step, self.until],
        )?;
        let mut changes = Vec::new();
        let mut has_ended = false;
        for output in outputs {
            match output {
                Output::Change { change, happened, reverts, .. } => {
                    let id = index.add_change(step, header.kind, &change, happened)?;
                    index.mark_undone(&reverts, step, Some(id))?;
                    changes.push(change);
                }
                Output::Gap { cause, .. } => index.add_gap(step, &cause)?,
                Output::Delayed { cause, .. } => {
                    index.execute(
                        "UPDATE steps SET delay = ?2 WHERE id = ?1",
                        params![step, cause],
                    )?;
                }
                Output::Marked { changes, passed, undo, .. } => {
                    index.mark_undone(&changes, step, None)?;
                    for passed in passed {
                        index
                            .execute("UPDATE steps SET is_passed = TRUE WHERE id = ?", [passed])?;
                    }
                    index.execute(
                        "UPDATE changes SET undone_by_step = NULL WHERE undone_by_step = ? AND undone_by_change IS NULL",
                        [undo],
                    )?;
                }
                Output::Promised(_) => {
                    index.execute("UPDATE steps SET is_promised = TRUE WHERE id = ?", [step])?;
                }
                Output::End(_) => has_ended = true,
                Output::Shredded(_) => {}
            }
        }
        if header.kind.is_reversal() {
            return Ok(());
        }
        if has_ended {
            index.execute("UPDATE steps SET delay = NULL WHERE id = ?", [step])?;
            if index.drop_step_if_empty(step, released)? {
                return Ok(());
            }
        }
        changes.sort_by_key(|change| change.time);
        index.list_step(self.session, step, header.kind, &changes)
    }
}

impl Index {
    pub(super) fn add_session(&self, header: &SessionHeader) -> Result<i64> {
        self.execute(
            "INSERT OR IGNORE INTO sessions (run_id, command, workspace, cwd, place, started, active) VALUES (?, ?, ?, ?, ?, ?6, ?6)",
            params![
                header.run_id,
                header.command,
                header.workspace.as_deref().map(bytes),
                bytes(&header.cwd),
                bytes(header.place()),
                header.started
            ],
        )?;
        self.value("SELECT id FROM sessions WHERE run_id = ?", [&header.run_id])
    }

    pub(super) fn add_step(&self, session: i64, began: Time, header: &StepHeader) -> Result<i64> {
        self.execute(
            "UPDATE sessions SET active = max(active, ?2) WHERE id = ?1",
            [session, began],
        )?;
        self.insert(
            "INSERT INTO steps (session, began, time, ended, place, kind, command, by_session)
             SELECT id, ?2, ?2, ?2, coalesce(?3, place), ?4, ?5, ?6 FROM sessions WHERE id = ?1",
            params![
                session,
                began,
                header.place.as_deref().map(bytes),
                word(&header.kind),
                header.command,
                header.by_session
            ],
        )
    }

    pub(super) fn add_gap(&self, step: i64, cause: &str) -> Result<()> {
        self.execute(
            "UPDATE steps SET gaps = json_insert(gaps, '$[#]', ?2)
             WHERE id = ?1 AND ?2 NOT IN (SELECT value FROM json_each(gaps)) AND json_array_length(gaps) < 20",
            params![step, cause],
        )
        .map(drop)
    }

    pub(super) fn add_change(
        &self,
        step: i64,
        kind: StepKind,
        change: &Change,
        happened: Time,
    ) -> Result<ChangeId> {
        debug_assert!(change.path.is_absolute());
        let id = self.insert(
            "INSERT INTO changes (step, time, path, destination, class, unit, edit) VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                step,
                change.time,
                bytes(&change.path),
                change.as_move().map(|moved| moved.to.bytes()),
                word(&change.class),
                change.unit.as_ref().map(json),
                json(&change.edit)
            ],
        )?;
        self.execute("UPDATE steps SET time = ?2 WHERE id = ?1 AND time < ?2", [step, happened])?;
        let after =
            change.as_file().and_then(|edit| edit.after.as_ref()).map(|after| &after.content);
        for content in change.edit.contents() {
            debug_assert!(!matches!(content, crate::undo::model::Content::Held(_)));
            let Some(key) = content.key() else { continue };
            let is_needed = !after.is_some_and(|after| std::ptr::eq(after, content));
            let rank = match kind {
                StepKind::Undo | StepKind::Redo | StepKind::Restore if is_needed => 2,
                _ if change.class != Class::Shown || kind == StepKind::Background => 0,
                _ => 1,
            };
            let content = self.content_id(key)?;
            self.execute(
                "INSERT OR IGNORE INTO uses VALUES (?, ?, ?)",
                params![id, content, is_needed],
            )?;
            self.execute(
                "UPDATE contents SET rank = max(rank, ?2), used = max(used, ?3) WHERE id = ?1",
                [content, rank, happened],
            )?;
        }
        Ok(id)
    }

    /// What these changes had themselves taken back then stands again.
    pub(super) fn mark_undone(
        &self,
        changes: &[ChangeId],
        step: i64,
        by: Option<ChangeId>,
    ) -> Result<()> {
        for change in changes {
            self.execute(
                "UPDATE changes SET undone_by_step = ?2, undone_by_change = ?3 WHERE id = ?1",
                params![change, step, by],
            )?;
            self.execute(
                "UPDATE changes SET undone_by_step = NULL, undone_by_change = NULL WHERE undone_by_change = ?",
                [change],
            )?;
        }
        Ok(())
    }

    /// Gives a step its number once it has something to list, and counts its new changes.
    pub(super) fn list_step(
        &self,
        session: i64,
        step: i64,
        kind: StepKind,
        changes: &[Change],
    ) -> Result<()> {
        let has_gaps: bool =
            self.value("SELECT gaps != '[]' OR delay IS NOT NULL FROM steps WHERE id = ?", [step])?;
        if changes.is_empty() && !has_gaps {
            return Ok(());
        }
        if self.value("SELECT number IS NULL FROM steps WHERE id = ?", [step])? {
            let number: i64 = self.value(
                "UPDATE sessions SET last_number = last_number + 1, step_count = step_count + 1 WHERE id = ? RETURNING last_number",
                [session],
            )?;
            self.execute("UPDATE steps SET number = ?2 WHERE id = ?1", [step, number])?;
        }
        if kind == StepKind::Background {
            return Ok(());
        }
        let mut files = net::net(changes);
        files.retain(|file| file.class == Class::Shown && !file.is_note());
        if has_gaps || !files.is_empty() {
            self.execute("UPDATE steps SET is_shown = TRUE WHERE id = ?", [step])?;
        }
        let mut counts: BTreeMap<Kind, i64> = BTreeMap::new();
        for file in
            files.iter().filter(|file| file.repository().is_none() && file.external.is_none())
        {
            let hash = xxh3_64_with_seed(bytes(&file.path), file.kind as u64) as i64;
            *counts.entry(file.kind).or_default() += self
                .execute("INSERT OR IGNORE INTO counted VALUES (?, ?)", [session, hash])?
                as i64;
        }
        for (kind, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            self.execute(
                "UPDATE sessions SET counts = json_set(counts, '$.' || ?2, coalesce(counts ->> ?2, 0) + ?3) WHERE id = ?1",
                params![session, kind.name(), count],
            )?;
        }
        Ok(())
    }

    /// A step that has left all as it was is not listed, and keeps no copy.
    fn drop_step_if_empty(&self, step: i64, released: &mut HashSet<ContentId>) -> Result<bool> {
        let may_be_empty = self.value(
            "SELECT gaps = '[]' AND (SELECT count(*) <= ?2 AND count(undone_by_step) = 0 FROM changes WHERE step = ?1)
             FROM steps WHERE id = ?1",
            [step, MOST_NETTED],
        )?;
        let changes = if may_be_empty { self.changes_of(step)? } else { return Ok(false) };
        // Another step may have built on what this one had for a while.
        let is_interleaved = || -> Result<bool> {
            let Some((first, last)) = changes.first().zip(changes.last()) else { return Ok(false) };
            self.value(
                "SELECT EXISTS (SELECT 1 FROM changes WHERE time BETWEEN ?2 AND ?3 AND step != ?1)",
                [step, first.time, last.time],
            )
        };
        let is_foreign =
            |change: &Change| matches!(&change.edit, Edit::File(edit) if edit.is_foreign);
        if !net::net(&changes).is_empty() || changes.iter().any(is_foreign) || is_interleaved()? {
            return Ok(false);
        }
        released.extend(self.column::<ContentId>(
            "SELECT content FROM uses JOIN changes ON id = change WHERE step = ?",
            [step],
        )?);
        self.execute(
            "UPDATE sessions SET step_count = step_count - 1, last_number = last_number - (last_number = steps.number)
             FROM steps WHERE steps.id = ? AND sessions.id = steps.session AND steps.number IS NOT NULL",
            [step],
        )?;
        self.execute("DELETE FROM steps WHERE id = ?", [step])?;
        Ok(true)
    }
}
