//! The statuses with which `exec` ends when its command does not run.

pub const OWN_FAILURE: u8 = 125;
pub const REFUSED: u8 = 126;
pub const NOT_FOUND: u8 = 127;
