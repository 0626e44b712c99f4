//! The judge: a command and a view of the world go in, findings come out.
//!
//! [`shell`] parses text, `eval` runs it in the abstract, `pack` says what each program does, and
//! `paths` says what each path is. The operating system is reached only through [`World`].

#![forbid(unsafe_code)]

mod command_text;
mod coverage;
mod eval;
mod examples;
pub mod files;
mod finding;
pub mod glob;
mod graphql;
pub mod hidden;
pub mod hosts;
pub mod inline;
mod judge;
pub mod net;
mod pack;
mod paths;
pub mod privileged;
mod programs;
mod secrets;
pub mod servers;
pub mod shell;
pub mod signals;
pub mod sql;
pub mod typography;
mod value;
mod world;

pub use command_text::{is_simple_command, quote_argv};
pub use examples::WrongExample;
pub use finding::{Finding, Profile, Stake, Verdict};
pub use judge::{GateExtension, Judge, Judgement, Policy, rules_for_hermes};
pub use pack::{Pack, PackError, Rule};
pub use paths::find_workspace;
pub use programs::ContainerStart;
pub use secrets::{InstallAccess, credential_stores, is_secret_file, masking, package_of_script};
pub use world::{Exec, FileInfo, FileKind, FileStart, Measures, Process, Scene, World};

/// The gate's table for the built-in packs. `hermes_shim_gate::Table` reads it.
pub static GATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/gate.bin"));
