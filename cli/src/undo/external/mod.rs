//! What lies outside files: a remote's refs, and a database on a local server.
//!
//! These adapters know nothing of the store. Each reads a state, writes the bytes that would bring
//! it back to a file, and puts a state back if the present one is as expected.

mod dump;
mod git;
mod postgres;
mod program;
mod push;
mod remote;

pub use dump::Contents;
pub use git::Git;
pub use postgres::{Client, Database, Probe};
pub use program::Trouble;
pub use push::{Forced, Push, is_ancestor, pushed_to, tracking_refs};
pub use remote::{LostCommits, Remote, Tips, Visit};
