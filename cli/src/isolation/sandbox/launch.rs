//! The two hidden subcommands that run just before and just after bubblewrap.
//!
//! Ctrl-C goes to the whole foreground group, and would end bubblewrap and with it an agent that
//! only meant to cancel a step. So the outer step blocks it and the inner one lets it in again.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::IntoRawFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::signal::{SigSet, Signal};

use super::tty_filter;
use crate::base::text::announce;

pub const OUTER: &str = "sandbox-launch";
pub const INNER: &str = "sandbox-enter";
/// Stands in bubblewrap's options for a descriptor, which only the outer step can open.
pub const DESCRIPTOR: &str = "<descriptor>";

#[derive(clap::Args)]
pub struct Args {
    /// A cgroup to move into
    #[arg(long)]
    join: Option<PathBuf>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

/// Returns only on failure, with the exit status.
pub fn outer(mut args: Args) -> u8 {
    let error = prepare(&mut args).map_or_else(|error| error, |()| exec(&args.command).into());
    announce(format_args!("cannot start the sandbox: {error:#}"));
    125
}

/// Returns only on failure, with the exit status.
pub fn inner(args: &Args) -> u8 {
    // It fails only for a bad argument.
    let _ = keyboard_signals().thread_unblock();
    let error = exec(&args.command);
    announce(format_args!("cannot run {} in the sandbox: {error}", args.command[0].display()));
    if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
}

fn prepare(args: &mut Args) -> anyhow::Result<()> {
    if let Some(cgroup) = &args.join {
        std::fs::write(cgroup.join("cgroup.procs"), "0")
            .with_context(|| format!("cannot join the cgroup {}", cgroup.display()))?;
    }
    let options = args.command.iter().position(|word| word == "--").unwrap_or_default();
    for at in 1..options {
        if args.command[at] == DESCRIPTOR {
            let is_filter = args.command[at - 1] == "--seccomp";
            let content = if is_filter { tty_filter::program() } else { Vec::new() };
            args.command[at] = inheritable(&content)?.to_string().into();
        }
    }
    Ok(keyboard_signals().thread_block()?)
}

fn inheritable(content: &[u8]) -> io::Result<i32> {
    let mut file = File::from(memfd_create("hermes-shim", MFdFlags::empty())?);
    file.write_all(content)?;
    file.rewind()?;
    Ok(file.into_raw_fd())
}

fn keyboard_signals() -> SigSet {
    Signal::SIGINT | Signal::SIGQUIT
}

fn exec(command: &[OsString]) -> io::Error {
    Command::new(&command[0]).args(&command[1..]).exec()
}
