//! `hermes-shim init`, and `hermes-shim check-line`, which its scripts call.

use std::io::{self, Read, Write};

use anyhow::Context;

use crate::base::own_path::own_path;
use crate::integrations::shells::{self, Line, Shell};

/// The scripts cancel a line on this status. They take other failures for a broken guard.
const CANCEL: u8 = 10;

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

#[derive(clap::Args)]
pub struct InitArgs {
    shell: Shell,
    /// Also start claude, codex, gemini, opencode and hermes under `exec`
    #[arg(long)]
    agents: bool,
}

pub fn init(args: &InitArgs) -> anyhow::Result<u8> {
    io::stdout().write_all(&args.shell.script(&own_path()?, args.agents))?;
    Ok(0)
}

pub fn check_line(args: &Args) -> anyhow::Result<u8> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let line = Line::decode(args.shell, &input).context(
        "this command is for the scripts of `hermes-shim init`; use `hermes-shim check`",
    )?;
    Ok(if shells::may_run(&line) { 0 } else { CANCEL })
}
