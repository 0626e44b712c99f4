//! `hermes-shim pending`

use std::io::Write;

use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::protocol::approval::{Request, client};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// List instead the unanswered requests that can still be approved for the next try
    #[arg(long)]
    expired: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let requests = client::pending(&Paths::from_env(), args.expired)?;
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&requests)?)?;
        return Ok(0);
    }
    if requests.is_empty() {
        writeln!(out, "No request {}.", if args.expired { "has expired" } else { "is waiting" })?;
    }
    for request in &requests {
        print_whole(&mut out, request)?;
    }
    Ok(0)
}

/// Prompts and chats send people here for what they had no room for, so nothing is cut.
fn print_whole(out: &mut impl Write, request: &Request) -> std::io::Result<()> {
    writeln!(out, "{}  {}", request.approval_id, escape(&request.command))?;
    if let Some(script) = &request.script {
        writeln!(out, "  part of this script:")?;
        script.lines().try_for_each(|line| writeln!(out, "    | {}", escape(line)))?;
    }
    for finding in &request.findings {
        writeln!(out, "  {}: {}", escape(&finding.rule), escape(&finding.description))?;
        if !finding.stands_for(&request.command) {
            writeln!(out, "    because of {}", escape(&finding.command))?;
        }
        finding.targets.iter().try_for_each(|target| writeln!(out, "    on {}", escape(target)))?;
    }
    for (label, lines) in [
        ("at stake:", &request.damage.summary),
        ("--session allows", &request.covers.session),
        ("--always allows", &request.covers.always),
    ] {
        lines.iter().try_for_each(|line| writeln!(out, "  {label} {}", escape(line)))?;
    }
    let (cwd, left) = (escape(&request.cwd), request.seconds_left());
    writeln!(out, "  in {cwd}, session {}, {left} s left", request.run_id)
}
