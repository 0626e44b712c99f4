//! A session's secrets, and keeping them from the model.
//!
//! [`Vault`] learns the values, and puts them back where an agent has written their masks. A
//! [`Relay`] stands between one output of a tool command and the agent. The command keeps its own
//! process, so signals, groups and exit statuses are as they would be without us.

mod entries;
mod files;
mod learning;
mod quoting;
mod relay;
mod restoring;
mod terminal;
mod tracking;
mod vault;

pub use relay::{Relay, Relays};
pub use restoring::Reach;
pub use vault::Vault;
