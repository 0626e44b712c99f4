//! `hermes-shim pending`

use std::io::Write;

use crate::base::paths::Paths;
use crate::base::text::{distinct_name, spell_out};
use crate::protocol::approval::Request;
use crate::protocol::approval::client::{self, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    /// List instead the unanswered requests that can still be approved for the next try
    #[arg(long)]
    expired: bool,
    /// List instead the late approvals whose next try has not come; `deny` withdraws one
    #[arg(long, conflicts_with = "expired")]
    approved: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let listing = Listing::of_flags(args.expired, args.approved);
    let requests = client::pending(&Paths::from_env(), listing)?;
    let mut out = std::io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&requests)?)?;
        return Ok(0);
    }
    if requests.is_empty() {
        let state = match listing {
            Listing::Waiting => "is waiting",
            Listing::Expired => "has expired",
            Listing::Approved => "is approved for its next try",
        };
        writeln!(out, "No request {state}.")?;
    }
    for request in &requests {
        print_whole(&mut out, request)?;
    }
    Ok(0)
}

/// Prompts and chats send people here for what they had no room for, so nothing is cut.
fn print_whole(out: &mut impl Write, request: &Request) -> std::io::Result<()> {
    writeln!(out, "{}  {}", request.approval_id, spell_out(&request.command))?;
    if let Some(shared) = request.shared_by() {
        writeln!(out, "  {shared}")?;
    }
    if let Some(by) = &request.approved_by {
        writeln!(out, "  approved for the next try by {}", spell_out(by))?;
    }
    if let Some(script) = &request.script {
        writeln!(out, "  part of this script:")?;
        for line in script.lines() {
            writeln!(out, "    | {}", spell_out(line))?;
        }
    }
    for finding in &request.findings {
        writeln!(out, "  {}: {}", spell_out(&finding.rule), spell_out(&finding.description))?;
        if !finding.stands_for(&request.command) {
            writeln!(out, "    because of {}", spell_out(&finding.command))?;
        }
        for target in &finding.targets {
            writeln!(out, "    on {}", distinct_name(target))?;
        }
    }
    for (label, lines) in [
        ("at stake:", &request.damage.summary),
        ("--session allows", &request.covers.session),
        ("--always allows", &request.covers.always),
    ] {
        for line in lines {
            writeln!(out, "  {label} {}", spell_out(line))?;
        }
    }
    if request.can_relax {
        writeln!(out, "  --relax also stops this session's questions about what can be undone")?;
    }
    let cwd = distinct_name(&request.cwd);
    let left = request.seconds_left();
    writeln!(out, "  in {cwd}, session {}, {left} s left", request.run_id)
}
