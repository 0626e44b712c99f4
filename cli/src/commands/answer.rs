//! `hermes-shim approve` and `hermes-shim deny`

use std::io::Write;

use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::protocol::approval::{Answer, Choice, client};

#[derive(clap::Args)]
pub struct ApproveArgs {
    /// The request, as `pending` lists it
    id: String,
    /// Also allow this rule until the session ends
    #[arg(long, conflicts_with = "always")]
    session: bool,
    /// Also allow this rule on these targets in this workspace from now on
    #[arg(long)]
    always: bool,
    /// Also switch its session to profile relaxed, which asks only about what cannot be undone
    #[arg(long, conflicts_with_all = ["session", "always"])]
    relax: bool,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    /// The request, as `pending` lists it
    id: String,
    /// Tell the agent why
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn approve(args: &ApproveArgs) -> anyhow::Result<u8> {
    let choice = match args {
        ApproveArgs { session: true, .. } => Choice::Session,
        ApproveArgs { always: true, .. } => Choice::Always,
        ApproveArgs { relax: true, .. } => Choice::Relax,
        _ => Choice::Once,
    };
    send(Answer { approval_id: args.id.clone(), choice, reason: None, by: "cli".into() })
}

pub fn deny(args: DenyArgs) -> anyhow::Result<u8> {
    send(Answer {
        approval_id: args.id,
        choice: Choice::Deny,
        reason: args.reason,
        by: "cli".into(),
    })
}

fn send(answer: Answer) -> anyhow::Result<u8> {
    let note = client::answer(&Paths::from_env(), answer)?;
    writeln!(std::io::stdout(), "{}", escape(&note))?;
    Ok(0)
}
