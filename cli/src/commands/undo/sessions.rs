//! `hermes-shim sessions`

use std::io::Write;

use super::changes::brief;
use super::{Access, Namer, ago, count};
use crate::base::text::{escape, size};
use crate::undo::Session;
use crate::undo::views::SessionView;

#[derive(clap::Args)]
pub struct Args {
    /// All of them, also those that ended without a change
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let mut sessions = access.index()?.sessions()?;
    sessions.retain(|session| access.own.as_ref().is_none_or(|own| *own == session.header.run_id));
    let running = access.store.running();
    let described =
        sessions.iter().map(|it| (it, SessionView::new(it, running.contains(&it.header.run_id))));
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    if args.json {
        writeln!(
            out,
            "{}",
            serde_json::to_string(&described.map(|(_, view)| view).collect::<Vec<_>>())?
        )?;
        out.flush()?;
        return Ok(0);
    }
    let (home, mut quiet) =
        (Namer { cwd: "/".into(), workspace: None, ..Namer::new(&access.paths) }, 0);
    for (Session { header, .. }, view) in described {
        if view.steps == 0 && !view.running && view.warning.is_none() {
            quiet += 1;
            continue;
        }
        let (place, state) = (
            home.name(header.workspace.as_deref().unwrap_or(&header.cwd)),
            if view.running { ", running" } else { "" },
        );
        writeln!(out, "{}  {}", view.run_id, brief(view.command))?;
        writeln!(out, "          in {place}, started {}{state}", ago(header.started))?;
        let kinds: Vec<String> = view
            .changes
            .iter()
            .map(|(kind, number)| format!(", {number} {}", kind.name()))
            .collect();
        writeln!(
            out,
            "          {}{}; holds {}",
            count(view.steps, "step"),
            kinds.concat(),
            size(view.bytes)
        )?;
        view.warning
            .iter()
            .try_for_each(|warning| writeln!(out, "          {}", escape(warning)))?;
    }
    match (quiet, sessions.len()) {
        (_, 0) => writeln!(out, "No sessions yet. `hermes-shim exec -- AGENT` starts one.")?,
        (0, _) => {}
        _ => writeln!(out, "{} changed nothing.", count(quiet, "ended session"))?,
    }
    out.flush()?;
    Ok(0)
}
