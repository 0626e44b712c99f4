//! `hermes-shim sessions`

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;

use super::access::Access;
use super::names::{Namer, brief, count};
use super::output::{Output, WARNING, print_json};
use crate::base::text::{escape, size};
use crate::session::leftovers::{self, Leftover};
use crate::undo::views::SessionView;
use crate::undo::when::Clock;

const INDENT: &str = "          ";
const MOST_LEFTOVERS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// All of them, also those that ended without a change
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    view: SessionView<'a>,
    left_running: Vec<Leftover>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let mut sessions = access.index.sessions()?;
    sessions.retain(|session| access.can_reach(session));
    let running = access.store.running();
    let mut left = BTreeMap::new();
    for session in leftovers::live_sessions(&access.paths) {
        left.insert(session.run_id.clone(), leftovers::of(&session));
    }
    let mut all = Vec::new();
    for session in &sessions {
        let id = &session.header.run_id;
        let view = SessionView::new(session, running.contains(id));
        all.push(Listed { view, left_running: left.remove(id).unwrap_or_default() });
    }
    if args.json {
        print_json(&all)?;
        return Ok(0);
    }
    let mut out = Output::paged(access.own.is_none());
    for (id, processes) in left.iter().filter(|(_, it)| !it.is_empty() && access.own.is_none()) {
        out.line(format_args!("{id}  a session that is not on record"))?;
        print_leftovers(&mut out, id, processes)?;
    }
    let namer = Namer::from_home(&access.paths);
    let clock = Clock::local();
    let mut quiet = 0;
    for (session, Listed { view, left_running }) in sessions.iter().zip(&all) {
        if view.steps == 0 && !view.running && view.warning.is_none() {
            quiet += 1;
            continue;
        }
        let place = namer.name(session.header.place());
        let started = clock.show(session.header.started);
        let state = if view.running && left_running.is_empty() { ", running" } else { "" };
        let kinds: String = view
            .changes
            .iter()
            .map(|(kind, number)| format!(", {number} {}", kind.name()))
            .collect();
        out.line(format_args!("{}  {}", view.run_id, brief(view.command)))?;
        out.line(format_args!("{INDENT}in {place}, started {started}{state}"))?;
        out.line(format_args!(
            "{INDENT}{}{kinds}; holds {}",
            count(view.steps, "step"),
            size(view.bytes)
        ))?;
        if let Some(warning) = view.warning {
            out.line(format_args!("{INDENT}{}", escape(warning)))?;
        }
        print_leftovers(&mut out, view.run_id, left_running)?;
    }
    if sessions.is_empty() {
        out.line("No sessions yet. `hermes-shim exec -- AGENT` starts one.")?;
    } else if quiet > 0 {
        out.line(format_args!("{} changed nothing.", count(quiet, "ended session")))?;
    }
    out.finish()?;
    Ok(0)
}

fn print_leftovers(out: &mut Output, run_id: &str, processes: &[Leftover]) -> io::Result<()> {
    let warning = out.paint(WARNING, "left running:");
    for process in processes.iter().take(MOST_LEFTOVERS) {
        let command = brief(&process.command);
        out.line(format_args!("{INDENT}{warning} {command} (pid {})", process.pid))?;
    }
    if processes.is_empty() {
        return Ok(());
    }
    let all = count(processes.len(), "process");
    out.line(format_args!("{INDENT}`hermes-shim stop --session {run_id}` ends {all}"))
}
