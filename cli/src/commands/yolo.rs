//! `hermes-shim yolo`

use std::io::Write;

use anyhow::{Context, bail};

use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::protocol::approval::wire::{Call, Reply};
use crate::protocol::approval::{Run, client};

#[derive(clap::Args)]
pub struct Args {
    /// The session's id; not needed when only one runs
    session: Option<String>,
    /// Switch it on, whatever it is now
    #[arg(long, conflicts_with = "off")]
    on: bool,
    /// Switch it off, whatever it is now
    #[arg(long)]
    off: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    let runs = client::runs(&paths)?;
    let wanted: Vec<&Run> = runs
        .iter()
        .filter(|run| args.session.as_ref().is_none_or(|id| run.run_id == *id))
        .collect();
    let [run] = wanted[..] else {
        let listed: String = runs
            .iter()
            .map(|run| format!("\n  {}  {}", run.run_id, escape(&run.command)))
            .collect();
        match (&args.session, runs.is_empty()) {
            (_, true) => {
                bail!("no session is running; start one with `hermes-shim exec --yolo -- AGENT`")
            }
            (Some(id), _) => bail!("no session has the id {id}. These are running:{listed}"),
            (None, _) => bail!("several sessions are running; name one:{listed}"),
        }
    };
    let dir = client::session_dirs(&paths).into_iter().find(|dir| dir.ends_with(&run.run_id));
    let on = (args.on || args.off).then_some(args.on);
    let state = match client::call(&dir.context("the session has just ended")?, Call::Yolo { on })?
    {
        Reply::Run(Run { yolo: true, .. }) => {
            "on: commands run without asking. Hardline rules and approvals.deny still block"
        }
        Reply::Run(_) => "off",
        Reply::Rejected(rejection) => bail!(rejection),
        _ => bail!("the session gave an unexpected reply"),
    };
    writeln!(
        std::io::stdout(),
        "YOLO mode for session {} ({}) is {state}.",
        run.run_id,
        escape(&run.command)
    )?;
    Ok(0)
}
