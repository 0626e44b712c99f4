//! What can go wrong when the store is read or a plan is made.

use std::io;
use std::path::PathBuf;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the undo store: {0}")]
    Io(io::Error),
    #[error(
        "the disk of the undo store is full; nothing is lost, so free some space and try again"
    )]
    DiskFull,
    #[error("the undo store is damaged ({0}); `hermes-shim forget --all` starts it afresh")]
    Damaged(String),
    #[error("cannot use the undo store's index: {0}")]
    Index(rusqlite::Error),
    #[error(
        "the undo store was written by a newer release of hermes-shim, and is left alone; use that release"
    )]
    NewerFormat,
    #[error("no session has the id `{0}`; `hermes-shim sessions` lists them")]
    UnknownSession(String),
    #[error("several sessions begin with `{id}`: {}; give more of the id", .choices.join(", "))]
    AmbiguousSession { id: String, choices: Vec<String> },
    #[error(
        "session {run_id} has no step {number}; `hermes-shim changes --session {run_id}` lists them"
    )]
    UnknownStep { run_id: String, number: u32 },
    #[error("there is no change of {} on record; `hermes-shim changes` lists them", .0.display())]
    UnknownPath(PathBuf),
    #[error("only the user can redo what the user has undone")]
    PersonsUndo,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Io(error),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, DiskFull, NotADatabase};
        match error.sqlite_error_code() {
            Some(DiskFull) => Self::DiskFull,
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Index(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
