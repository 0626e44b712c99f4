//! The plain data that all of undo speaks in. Nothing here touches the disk.

mod change;
mod event;
mod external;
mod name;
mod repository;
mod state;

pub use change::{Change, ChangeId, Class, Edit, FileEdit, Move, Reversal, Unit, UnitKind};
pub use event::{DelegatedWrite, Event, Intent, SessionHeader, StepHeader, StepKey, StepKind};
pub use external::{ExternalEdit, ExternalState, ExternalValue, external_path, external_title};
pub use name::Name;
pub use repository::{RepositoryEdit, RepositoryState, Stash};
pub use state::{Content, DatabaseStamp, FileState, Held, Sum};

/// Microseconds since the Unix epoch.
pub type Time = i64;

pub fn now() -> Time {
    let since_epoch = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_epoch.as_micros() as Time
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
