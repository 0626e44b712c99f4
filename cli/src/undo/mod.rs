//! Saving what a session destroys, and giving it back. `docs/undo.md` has the format and the limits.
//!
//! The supervisor writes through a [`Recorder`]. Everybody else starts at the [`Store`]:
//!
//! ```text
//! Store::sessions, session ─► Session ─► Store::history ─► History ─► steps ─► Step::files ─► History::diff
//!                                     └► Store::undo, redo ─► Report
//! Store::forget_sessions, forget_paths, prune
//! ```
//!
//! Commands are stored redacted. Paths and content are not, and are neither escaped.

mod blobs;
mod bytes;
mod diff;
mod format;
mod git;
mod history;
mod journal;
mod listing;
mod record;
mod retention;
mod revert;
pub mod spot;
mod store;
mod tree_map;
pub mod views;

use std::path::Path;

pub use diff::Diff;
pub use format::{Look, StepId};
pub use git::repository_of;
pub use history::{History, Step};
pub use listing::{FileChange, Kind};
pub use record::{Coverage, Doer, Ending, Operation, Recorder};
pub use retention::Forgotten;
pub use revert::{Deed, Options, Report, Scope};
pub use store::{Session, Store};

/// Whether a change is too slight to make a step: git's new objects, which undo leaves, and the
/// file in which SQLite keeps its locks.
fn is_incidental(path: &Path, is_new: bool) -> bool {
    is_new && git::is_object(path) || path.as_os_str().as_encoded_bytes().ends_with(b"-shm")
}
