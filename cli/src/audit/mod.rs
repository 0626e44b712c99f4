//! The audit log: JSON Lines in `$HERMES_HOME/shim/audit.jsonl`.
//!
//! All of a user's sessions append to the one file, and none keeps it open, so that any of them
//! can rotate it. Records are not synced to disk: they survive `kill -9`, but not a power cut.

pub mod diagnostics;
mod late;
mod reader;
mod record;
mod rotating_file;
mod writer;

use std::path::PathBuf;
use std::time::SystemTime;

pub use late::LateAnswer;
pub use reader::Reader;
pub use record::{Asked, DecisionRecord, Event, How, Record, VERSION};
pub use writer::Log;

use crate::base::paths::Paths;

/// How many rotated files are kept beside the current one.
const KEPT: usize = 5;

/// The current file for generation 0, and ever older ones after it.
pub fn file(paths: &Paths, generation: usize) -> PathBuf {
    rotating_file::rotated(&paths.data_dir().join("audit.jsonl"), generation)
}

/// The present time in RFC 3339, in UTC.
fn timestamp() -> String {
    humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH)).to_string()
}

#[cfg(test)]
mod tests;
