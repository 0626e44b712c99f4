//! Showing a command's text to the guard from other programs: agents' hooks and people's shells.

pub mod hooks;
pub mod opencode;
pub mod read_tools;
pub mod shells;
