//! `hermes-shim sessions`

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

use serde::Serialize;

use super::access::Access;
use super::names::{Namer, brief, count};
use super::output::{Output, WARNING, print_json};
use crate::base::text::{escape, size};
use crate::session::leftovers::{self, Leftover};
use crate::undo::{Error, Session};

use crate::undo::views::SessionView;
use crate::undo::when::Clock;

const INDENT: &str = "          ";
const MOST_LEFTOVERS: usize = 10;
const LATEST: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Also those before the latest 100
    #[arg(long)]
    all: bool,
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
    let running = access.store.running();
    let mut left = BTreeMap::new();
    for session in leftovers::live_sessions(&access.paths) {
        left.insert(session.run_id.clone(), leftovers::of(&session));
    }
    let mut sessions = match args.json || args.all {
        true => access.index.sessions()?,
        false => latest_and_live(&access, running.iter().chain(left.keys()))?,
    };
    sessions.retain(|session| access.can_reach(session));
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
    let total = access.index.count_sessions(access.reach())?;
    let mut older = total.eventful;
    let mut quiet = total.all - total.eventful;
    for (session, Listed { view, left_running }) in sessions.iter().zip(&all) {
        if view.steps > 0 || view.warning.is_some() {
            older = older.saturating_sub(1);
        } else if view.running {
            quiet = quiet.saturating_sub(1);
        } else {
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
    if total.all == 0 {
        out.line("No sessions yet. `hermes-shim exec -- AGENT` starts one.")?;
    }
    if older > 0 {
        let older = count(older, "older session");
        out.line(format_args!("`hermes-shim sessions --all` also lists {older}."))?;
    }
    if quiet > 0 {
        out.line(format_args!("{} changed nothing.", count(quiet, "ended session")))?;
    }
    out.finish()?;
    Ok(0)
}

/// A session that still has a process is listed however old it is.
fn latest_and_live<'a>(
    access: &Access,
    live: impl Iterator<Item = &'a String>,
) -> anyhow::Result<Vec<Session>> {
    let mut sessions = access.index.latest_eventful_sessions(access.reach(), LATEST)?;
    for id in live {
        if sessions.iter().any(|session| session.header.run_id == *id) {
            continue;
        }
        match access.index.session(id) {
            Ok(session) => sessions.push(session),
            // It saves nothing, or has been forgotten.
            Err(Error::UnknownSession(_)) => {}
            Err(error) => return Err(error.into()),
        }
    }
    sessions.sort_by_key(|session| Reverse(session.header.started));
    Ok(sessions)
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
