//! Looking at people's files and reading them, without disturbing the programs that use them.

pub mod attributes;
pub mod holders;
mod location;
pub mod mounts;
mod source;
pub mod sqlite;

pub use location::{Cursor, Location, path_of, state_at, walk};
pub use source::{Source, is_settled};
