//! Restoring a SQLite database that a program has open. SQLite's backup takes the locks, and writes
//! in one transaction, so that program sees the old rows or the new ones.

use std::time::Duration;

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use super::{Applying, Attempt};
use crate::undo::disk::{Location, path_of};
use crate::undo::model::FileState;
use crate::undo::plan::Obstacle;

/// How long another program's transaction is waited for.
const PATIENCE: Duration = Duration::from_secs(10);

impl Applying<'_> {
    pub(super) fn restore_database(&self, location: &Location, wanted: &FileState) -> Attempt {
        let folder = self.index.store().held_folder(self.name);
        crate::base::paths::create_private_dir(&folder)?;
        // SQLite may put a log beside the copy.
        let scratch = tempfile::tempdir_in(folder)?;
        let copy = scratch.path().join("copy.db");
        self.write_stored(&wanted.content, &std::fs::File::create(&copy)?)?;
        let live = std::fs::read_link(path_of(&*location.folder))?.join(&location.name);
        let restore = || {
            let source = Connection::open(&copy)?;
            let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NOFOLLOW;
            let mut target = Connection::open_with_flags(&live, flags)?;
            target.busy_timeout(PATIENCE)?;
            let backup = Backup::new(&source, &mut target)?;
            backup.step(-1)
        };
        match restore() {
            Ok(StepResult::Done) => Ok(()),
            Ok(_) => Err(Obstacle::lasting("another program keeps the database locked")),
            Err(error) => Err(Obstacle::lasting(format!("SQLite cannot restore it: {error}"))),
        }
    }
}
