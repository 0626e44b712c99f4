//! `hermes-shim pending`

use std::io::Write;

use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::protocol::approval::client;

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
        writeln!(out, "{}  {}", request.approval_id, escape(&request.command))?;
        for finding in &request.findings {
            writeln!(out, "  {}: {}", escape(&finding.rule), escape(&finding.description))?;
        }
        for line in &request.damage.summary {
            writeln!(out, "  at stake: {}", escape(line))?;
        }
        let (cwd, left) = (escape(&request.cwd), request.seconds_left());
        writeln!(out, "  in {cwd}, session {}, {left} s left", request.run_id)?;
    }
    Ok(0)
}
