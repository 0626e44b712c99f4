//! The system calls that neither std nor nix offers safely. No other module of the CLI is `unsafe`.

#![allow(unsafe_code)]

pub mod board;
pub mod descriptor;
pub mod inheritance;
pub mod lease;
pub mod process;
pub mod seccomp;
pub mod start;
pub mod tty;

use std::io;

/// Turns a C return value into a result.
fn check<T: PartialOrd + From<i8>>(returned: T) -> io::Result<T> {
    if returned < T::from(0) { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
