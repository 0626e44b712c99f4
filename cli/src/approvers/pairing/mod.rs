//! Pairing: how a chat user whom no list names becomes an approver.
//!
//! The user writes to the bot and gets a code. They hand it to the machine's owner, who runs
//! `hermes-shim pairing approve`. Only the account's holder sees the code, so it proves which
//! account is theirs; it is therefore stored as a hash, and never listed or logged.
//!
//! [`Ledger`] holds the rules and takes the time as an argument. [`Store`] keeps it on disk.

mod code;
mod file;
mod ledger;

pub use code::Code;
pub use file::Store;
pub use ledger::{Ledger, Offer};

/// Seconds since the Unix epoch.
pub fn now() -> u64 {
    crate::base::clock::now_ms() / 1000
}
