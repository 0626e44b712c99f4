//! The preloaded library: it interposes libc, runs the gate, and reports a hit to the supervisor.
//!
//! A hook can run after `vfork`, in any thread and in a signal handler. So it takes no lock, uses
//! no heap, cannot panic, and makes raw system calls, which leave `errno` alone and are not
//! cancellation points. It holds no policy: the gate is data, and every verdict is the judge's.
//!
//! `cli/build.rs` builds the shared object with `--cfg preloaded`. Without that nothing is
//! exported, and the crate is an ordinary dependency that shares its formats with the CLI.

#![no_std]
#![cfg_attr(not(preloaded), allow(dead_code))]
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::panic))]

pub mod backstop;
pub mod board;
pub mod change;
pub mod servers;
pub mod ticket;
pub mod wire;

mod adopt;
mod arch;
mod buffer;
mod channel;
mod environment;
mod files;
mod helper;
mod hooks;
mod install_script;
mod launch;
mod masking;
mod next;
mod plain_shell;
mod program;
mod session;
mod strings;
mod symbols;
mod sys;

pub use files::unseen::is_unseen;
use hermes_shim_gate::Table;
pub use sys::{Errno, call as raw_call, wait_while, wake};

#[cfg(preloaded)]
const GATE: Table<'static> = Table::new(include_bytes!(env!("HERMES_SHIM_GATE")));
#[cfg(not(preloaded))]
const GATE: Table<'static> = Table::new(&[]);

/// No code reaches this: a test checks that the linker dropped the message.
#[cfg(preloaded)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    sys::say(&[b"hermes-shim: the library panicked\n"]);
    sys::exit(125)
}

#[cfg(preloaded)]
#[link(name = "c")]
unsafe extern "C" {}
