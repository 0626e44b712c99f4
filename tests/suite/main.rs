//! Black-box tests of the built binary and library.
//!
//! Each is harmless even if the guard fails: commands aim only at what the test made.

#[macro_use]
pub mod harness;

mod allowlist;
mod architecture;
mod audit_log;
mod check;
mod command_line;
mod config;
mod desktop_kernel;
mod diagnostics;
mod editors;
mod env_filter;
mod external;
mod guard;
mod hermes_config;
mod hooks;
mod judging;
mod own_harness;
mod packaging;
mod released;
mod remote;
mod sandbox;
mod scan;
mod secrets;
mod shell_grammar;
mod shells;
mod slips;
mod terminal;
mod undo;
