//! The commands that show a workspace's history and go back in it. `docs/history.md` describes them.

mod access;
pub mod changes;
pub mod checkpoint;
mod closing;
pub mod forget;
mod list;
mod names;
mod outline;
mod output;
mod patch;
mod report;
pub mod revert;
pub mod sessions;
mod stat;
pub mod stop;
pub mod versions;

pub use closing::sum_up;

/// The exit status when something that was asked for has been left alone.
const LEFT_ALONE: u8 = 10;
const NO_SESSION: &str =
    "no session that was started here has changed anything; `hermes-shim sessions` lists all";
