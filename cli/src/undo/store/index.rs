//! The connection to the index, and how values are written in it.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{FORMAT, Store};
use crate::undo::error::{Error, Result};

/// Another session may be taking in a file of gigabytes. No program waits for this.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Index {
    pub(super) store: Store,
    connection: Connection,
    /// Whole files that go once the open transaction has been committed.
    pub(super) doomed: RefCell<Vec<PathBuf>>,
}

impl Index {
    pub(super) fn open(store: &Store) -> Result<Self> {
        let path = store.folder().join("index.db");
        if !path.exists() {
            create(store, &path)?;
        }
        let index = Self::with(store, Connection::open(&path)?)?;
        match index.value("PRAGMA user_version", [])? {
            FORMAT => Ok(index),
            newer if newer > FORMAT => Err(Error::NewerFormat),
            _ => Err(Error::Damaged("its index is not one of ours".into())),
        }
    }

    /// For a user who has recorded nothing yet, and gets no store by merely asking.
    pub(super) fn empty(store: &Store) -> Result<Self> {
        let connection = Connection::open_in_memory()?;
        connection.execute_batch(include_str!("schema.sql"))?;
        Self::with(store, connection)
    }

    fn with(store: &Store, connection: Connection) -> Result<Self> {
        connection.busy_timeout(PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(64);
        // A forgotten secret must not linger in a page's free space.
        connection.execute_batch(
            "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;
             PRAGMA journal_size_limit = 1048576; PRAGMA wal_autocheckpoint = 256; PRAGMA cache_size = -8000",
        )?;
        Ok(Self { store: store.clone(), connection, doomed: RefCell::default() })
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// All of `work` takes effect, or none.
    pub(super) fn transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.transaction_if(work, |_| true)
    }

    /// The same, but also none unless its result `is_wanted`.
    pub(super) fn transaction_if<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
        is_wanted: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.connection,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let result = work();
        let doomed = self.doomed.take();
        let result = result?;
        if is_wanted(&result) {
            transaction.commit()?;
            for file in doomed {
                // One that stays is swept away later.
                let _ = fs::remove_file(file);
            }
        }
        Ok(result)
    }

    pub(super) fn execute(&self, sql: &str, values: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(values)?)
    }

    /// Returns the new row's id.
    pub(super) fn insert(&self, sql: &str, values: impl Params) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.insert(values)?)
    }

    pub(super) fn value<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<T> {
        Ok(self.connection.prepare_cached(sql)?.query_row(values, |row| row.get(0))?)
    }

    pub(super) fn optional<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(values, |row| row.get(0)).optional()?)
    }

    pub(super) fn column<T: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<T>> {
        self.rows(sql, values, |row| Ok(row.get(0)?))
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        mut read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(values)?;
        let mut all = Vec::new();
        while let Some(row) = rows.next()? {
            all.push(read(row)?);
        }
        Ok(all)
    }

    /// Gives free pages back to the file system, a few at a time, as the disk may be full.
    pub(super) fn shrink(&self) -> Result<()> {
        let mut free = i64::MAX;
        loop {
            let left: i64 = self.value("PRAGMA freelist_count", [])?;
            if left == 0 || left >= free {
                break;
            }
            free = left;
            let pages = (self.store.free_room() / 4 / 8192).clamp(16, 4096);
            self.rows(&format!("PRAGMA incremental_vacuum({pages})"), [], |_| Ok(()))?;
            self.rows("PRAGMA wal_checkpoint(PASSIVE)", [], |_| Ok(()))?;
        }
        // A reader that is in the way only delays this until the next time.
        self.connection.busy_timeout(Duration::from_millis(500))?;
        let truncated = self.rows("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
        self.connection.busy_timeout(PATIENCE)?;
        truncated.map(drop)
    }
}

/// Prepares it under another name, so that nobody meets half an index.
fn create(store: &Store, path: &Path) -> Result<()> {
    let draft = store.folder().join(format!("index.{}.new", crate::base::id::new_id()));
    let prepare = || -> Result<()> {
        File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let connection = Connection::open(&draft)?;
        connection.execute_batch(&format!(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA synchronous = OFF;
             PRAGMA journal_mode = OFF; BEGIN; {} PRAGMA user_version = {FORMAT}; COMMIT;
             PRAGMA journal_mode = WAL",
            include_str!("schema.sql")
        ))?;
        connection.close().map_err(|(_, error)| error)?;
        let placed = nix::fcntl::renameat2(
            nix::fcntl::AT_FDCWD,
            &draft,
            nix::fcntl::AT_FDCWD,
            path,
            nix::fcntl::RenameFlags::RENAME_NOREPLACE,
        );
        match placed.map_err(std::io::Error::from).or_else(|_| fs::hard_link(&draft, path)) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    };
    let prepared = prepare();
    // It is gone already if it was renamed.
    let _ = fs::remove_file(&draft);
    prepared
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub(super) fn path_in(row: &Row<'_>, column: usize) -> Result<PathBuf> {
    Ok(OsStr::from_bytes(&row.get::<_, Vec<u8>>(column)?).into())
}

/// The bounds between which the paths strictly below a folder lie.
pub(super) fn range_below(folder: &Path) -> [Vec<u8>; 2] {
    let folder = bytes(folder).strip_suffix(b"/").unwrap_or(bytes(folder));
    // `0` is the byte after the slash.
    [b"/", b"0"].map(|next| [folder, next].concat())
}

pub(super) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the model has only plain fields")
}

pub(super) fn json_in<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    let text =
        row.get_ref(column)?.as_str_or_null().map_err(|error| Error::Damaged(error.to_string()))?;
    Ok(serde_json::from_str(text.unwrap_or("null"))?)
}

/// The name of an enum's variant.
pub(super) fn word(value: &impl Serialize) -> String {
    json(value).trim_matches('"').to_owned()
}

pub(super) fn word_in<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    Ok(serde_json::from_value(row.get::<_, String>(column)?.into())?)
}
