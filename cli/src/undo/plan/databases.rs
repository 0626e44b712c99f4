//! What a SQLite database needs beyond a plain file: its holders, its logs and its counters.

use std::path::{Path, PathBuf};

use super::Obstacle;
use super::picture::{InodeId, unreadable};
use super::retrace::{Attempt, Retracing};
use crate::undo::disk::holders::{self, Holder};
use crate::undo::disk::{Location, sqlite};
use crate::undo::model::{Change, FileState, UnitKind};

impl Retracing<'_> {
    /// A database that SQLite has restored differs from its backup in a few counters.
    pub fn has_rows_of(&self, id: InodeId, recorded: &FileState) -> Attempt<bool> {
        let are_databases =
            self.picture.inode(id).state.database.is_some() && recorded.database.is_some();
        let Some(source) = self.picture.source(id).filter(|_| are_databases) else {
            return Ok(false);
        };
        let source = source.map_err(unreadable)?;
        if self.index.availability(&recorded.content)? != Ok(source.length()) {
            return Ok(false);
        }
        let blank = |hasher: &mut blake3::Hasher, piece: &[u8]| {
            let mut piece = piece.to_vec();
            for field in sqlite::BOOKKEEPING.into_iter().filter(|_| hasher.count() == 0) {
                piece.get_mut(field).unwrap_or_default().fill(0);
            }
            hasher.update(&piece);
            Ok(())
        };
        let mut live = blake3::Hasher::new();
        let mut stored = blake3::Hasher::new();
        source.pieces(|piece, _| blank(&mut live, piece)).map_err(unreadable)?;
        let is_read =
            self.index.stream(&recorded.content, |piece| blank(&mut stored, piece))?.is_ok();
        Ok(is_read && live.finalize() == stored.finalize())
    }

    /// The programs that have the database at a path open. Only SQLite may write to that, and only
    /// into the file that they hold.
    pub fn database_holders(
        &mut self,
        path: &Path,
        present: Option<InodeId>,
        wanted: Option<&FileState>,
    ) -> Attempt<Vec<Holder>> {
        let present = present.map(|id| self.picture.inode(id));
        let is_database = present.is_some_and(|it| it.state.database.is_some());
        let wants_database = wanted.is_some_and(|it| it.database.is_some());
        if !is_database && !wants_database {
            return Ok(Vec::new());
        }
        let origin = present.and_then(|it| it.origin.clone());
        let holders = holders::of_file(origin.as_deref().unwrap_or(path));
        let cause = match holders.iter().any(|holder| holder.holds_deleted) {
            _ if holders.is_empty() => return Ok(holders),
            true => "still has the deleted database open; end it first",
            false if is_database && wants_database && origin.is_some() => return Ok(holders),
            false => "has the database open; end it first",
        };
        Err(Obstacle::lasting(format!("{} {cause}", holders::in_words(&holders))).into())
    }

    /// A database that moves under a program would be parted from its log.
    pub fn check_database_is_free(&mut self, path: &Path) -> Attempt {
        let present = self.picture.inode_at(path)?;
        self.database_holders(path, present, None).map(drop)
    }

    pub fn check_no_stray_log(
        &mut self,
        change: &Change,
        path: &Path,
        wanted: &FileState,
    ) -> Attempt {
        let goes_with_it = change.unit.as_ref().is_some_and(|unit| unit.kind == UnitKind::Database);
        let Some(database) =
            sqlite::database_named_by(path).filter(|_| !goes_with_it && wanted.is_file())
        else {
            return Ok(());
        };
        let inode = self.picture.inode_at(&database)?.map(|id| self.picture.inode(id));
        match inode.is_some_and(|it| it.state.database.is_some() && it.is_as_found) {
            true => Err(Obstacle::lasting(format!(
                "it would not match {}",
                database.file_name().unwrap_or_default().display()
            ))
            .into()),
            false => Ok(()),
        }
    }

    /// SQLite would apply the log of a database that is gone to the one that comes back.
    pub fn remove_stray_logs(&mut self, change: &Change, database: &Path) -> Attempt {
        for suffix in sqlite::COMPANIONS {
            let mut log = database.as_os_str().to_owned();
            log.push(suffix);
            let log = PathBuf::from(log);
            let origin =
                self.picture.inode_at(&log)?.and_then(|id| self.picture.inode(id).origin.clone());
            let location = origin.and_then(|origin| Location::open(&origin).ok());
            if location.is_some_and(|location| sqlite::may_be_companion(&location)) {
                self.remove_file(change, &log)?;
                // The database must not be written before this.
                if let Some(slot) = self.picture.slot_mut(database) {
                    slot.amendable = None;
                }
            }
        }
        Ok(())
    }
}
