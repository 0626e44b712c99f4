//! Saving what a session destroys, and giving it back. `docs/undo.md` has the promises and the
//! limits, and `docs/undo-store.md` the format.
//!
//! ```text
//! a call ─► record ─► journal ─► fold ─► store ─┬─► net, listing, diff    changes, the web page
//!                        ▲                      └─► plan ─► apply ─┐      undo, redo, restore
//!                        └─────────────────────────────────────────┘
//! ```
//!
//! Take `unlink("notes.md")`. The [`Recorder`] links the file into its journal's folder, appends an
//! intent with the file's state, and lets the call go on. When the step ends, it appends that the
//! path is empty. The [`store::Indexer`] takes the link's bytes into the store, and feeds both events
//! to the [`fold`], which makes one change of them. A [`Plan`] retraces changes in a picture of the
//! disk, and finds that the file has to be written again. [`apply`] does that, and journals it as
//! a step of its own, which is all that `redo` needs.
//!
//! Commands are stored redacted. Paths and content are not, and are neither escaped.

mod apply;
mod classify;
mod diff;
pub mod disk;
mod error;
pub mod external;
mod fold;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod git;
mod journal;
mod lineage;
pub mod lines;
mod listing;
mod merge;
pub mod model;
mod net;
mod plan;
mod record;
pub mod redaction;
mod store;
mod timeline;
mod tree_map;
mod versions;
pub mod views;
pub mod when;

use std::path::Path;

pub use classify::{Classifier, Treatment};
pub use diff::{Diff, Text, Texts};
pub use error::Error;
pub use listing::ListedStep;
pub use net::{FileChange, Kind};
pub use plan::{Done, Left, Outcome, Plan, Report, Request, Scope};
pub use record::{Caller, Host, Occasion, Operation, Receipt, Recorder, Unsaved};
pub use store::{Checkpoint, Extent, Forgotten, History, Index, Session, Step, StepStub, Store};
pub use timeline::{OthersEdits, TimelineItem};
pub use versions::{Found, Version};

/// How long the thread that records a call may take over it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The call has not been held back, and makes something new.
    Unwaited,
    /// The thread serves other programs too.
    Quick,
    /// The thread serves only this call.
    Patient,
}

/// The call takes a thread of its own.
#[derive(Debug)]
pub struct NeedsTime;

impl Pace {
    /// A mount that stalls must hold up only the program that touches it.
    pub fn allows_access_to(self, path: &Path) -> Result<(), NeedsTime> {
        if self != Self::Patient && disk::mounts::is_slow(path) { Err(NeedsTime) } else { Ok(()) }
    }
}
