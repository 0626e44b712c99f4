//! Starting a session, and standing in for one of its processes.

pub mod adopt;
mod attach;
pub mod holder;
pub mod keeper;

pub use attach::attach;
