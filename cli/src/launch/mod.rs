//! Starting a session, and standing in for one of its processes.

pub mod adopt;
mod attach;
pub mod editor_command;
pub mod holder;
pub mod keeper;
mod outside;
mod witness;

pub use attach::attach;
