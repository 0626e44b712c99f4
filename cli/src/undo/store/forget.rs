//! Dropping copies on request.

use std::collections::HashSet;
use std::path::PathBuf;

use rusqlite::params;

use super::contents::ContentId;
use super::index::{Index, bytes, range_below};
use super::{SCRATCH, Session, Store};
use crate::undo::error::{Error, Result};
use crate::undo::tree_map::rebase;

const FORGOTTEN: &str = "its copy was forgotten";

#[derive(Clone, Copy, Debug, Default)]
pub struct Forgotten {
    pub sessions: usize,
    pub copies: usize,
    pub bytes: u64,
}

impl Store {
    /// Removes the sessions that `picks` does. A running one loses its copies, and goes on.
    pub fn forget_sessions(&self, picks: impl Fn(&Session) -> bool) -> Result<Forgotten> {
        self.forget(|index| {
            let mut forgotten = Forgotten::default();
            for session in index.sessions()?.into_iter().filter(&picks) {
                forgotten.sessions += 1;
                forgotten.copies += match self.journal_path(&session.header.run_id).exists() {
                    true => index.lose_contents_of(&session)?,
                    false => index.remove_session(session.id)?,
                };
            }
            Ok(forgotten)
        })
    }

    /// Drops every copy of these paths, also under the names that they were moved to or from.
    pub fn forget_paths(&self, paths: &[PathBuf]) -> Result<Forgotten> {
        self.forget(|index| index.lose_contents_at(paths, FORGOTTEN))
    }

    /// Forgets every session, also if the index cannot be read any more.
    pub fn forget_all(&self) -> Result<Forgotten> {
        match self.forget_sessions(|_| true) {
            Err(Error::Damaged(_)) if self.running().is_empty() => {
                std::fs::remove_dir_all(self.folder())?;
                Ok(Forgotten::default())
            }
            forgotten => forgotten,
        }
    }

    fn forget(&self, drop_some: impl Fn(&Index) -> Result<Forgotten>) -> Result<Forgotten> {
        let _lock = self.lock()?;
        let index = self.history()?.index;
        // With no undo and no session at work, only a killed process can have left anything there.
        let scratch = self.folder().join(SCRATCH);
        if scratch.exists() && self.running().is_empty() {
            std::fs::remove_dir_all(scratch)?;
        }
        let size = index.size()?;
        let forgotten = self.with_reserve(|| {
            index.transaction(|| {
                let forgotten = drop_some(&index)?;
                index.sweep_whole_files()?;
                Ok(forgotten)
            })
        })?;
        self.with_reserve(|| index.shrink())?;
        Ok(Forgotten { bytes: size.saturating_sub(index.size()?), ..forgotten })
    }
}

impl Index {
    fn contents_of(&self, session: i64) -> Result<Vec<ContentId>> {
        self.column(
            "SELECT DISTINCT content FROM steps JOIN changes ON step = steps.id JOIN uses ON change = changes.id WHERE session = ?",
            [session],
        )
    }

    /// Returns how many copies go with it.
    pub(super) fn remove_session(&self, session: i64) -> Result<usize> {
        let contents = self.contents_of(session)?;
        self.execute("DELETE FROM sessions WHERE id = ?", [session])?;
        self.drop_unused(contents)
    }

    fn lose_contents_of(&self, session: &Session) -> Result<usize> {
        let mut contents = self.contents_of(session.id)?;
        contents.extend(self.column::<ContentId>(
            "SELECT content FROM claims WHERE journal = ?",
            [&session.header.run_id],
        )?);
        let mut copies = 0;
        for id in contents {
            let is_shared: bool = self.value(
                "SELECT EXISTS (SELECT 1 FROM uses JOIN changes ON changes.id = change JOIN steps ON steps.id = step
                 WHERE content = ?1 AND session != ?2)",
                [id, session.id],
            )?;
            copies += usize::from(!is_shared && self.lose(id, FORGOTTEN)?);
        }
        Ok(copies)
    }

    pub(super) fn lose_contents_at(&self, paths: &[PathBuf], cause: &str) -> Result<Forgotten> {
        let mut contents = HashSet::new();
        let mut sessions = HashSet::new();
        for path in self.all_names_of(paths)? {
            let [from, to] = range_below(&path);
            let values = params![bytes(&path), from, to];
            let used = self.rows(
                "SELECT content, session FROM changes JOIN uses ON change = changes.id JOIN steps ON steps.id = step
                 WHERE path = ? OR (path >= ? AND path < ?)",
                values,
                |row| Ok((row.get::<_, ContentId>(0)?, row.get::<_, i64>(1)?)),
            )?;
            contents.extend(used.iter().map(|(content, _)| content));
            sessions.extend(used.iter().map(|(_, session)| *session));
            let sql = "SELECT content FROM known_files WHERE path = ? OR (path >= ? AND path < ?)";
            contents.extend(self.column::<ContentId>(sql, values)?);
        }
        let mut copies = 0;
        for id in contents {
            copies += usize::from(self.lose(id, cause)?);
        }
        Ok(Forgotten { sessions: sessions.len(), copies, bytes: 0 })
    }

    /// The paths, and every name that a move has given them or taken from them.
    pub fn all_names_of(&self, paths: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let moves = self.moves()?;
        let mut names: HashSet<PathBuf> = paths.iter().cloned().collect();
        // Backwards and forwards once each, as a folder that moves into itself would never end.
        for change in moves.iter().rev().chain(&moves) {
            let Some(moved) = change.as_move() else { continue };
            let mut others = Vec::new();
            for name in &names {
                for (one, other) in [(&*change.path, &*moved.to), (&*moved.to, &*change.path)] {
                    others.extend(rebase(name, one, other));
                    others.extend(one.starts_with(name).then(|| other.to_owned()));
                }
            }
            names.extend(others);
        }
        Ok(names)
    }
}
