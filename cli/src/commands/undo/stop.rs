//! `hermes-shim stop`

use anyhow::{bail, ensure};
use serde_json::json;

use super::LEFT_ALONE;
use super::names::brief;
use super::output::{Output, print_json};
use crate::base::paths::Paths;
use crate::session::leftovers::{self, Ending};
use crate::session::{self, Settings, world};
use crate::undo::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Only what this session has left, in whichever workspace
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    ensure!(!session::inside(), "stop is refused inside a session; ask the user to run it");
    let paths = Paths::from_env();
    let mut sessions = leftovers::live_sessions(&paths);
    match &args.session {
        Some(id) => keep_named(&mut sessions, id, &paths)?,
        None => keep_those_from_here(&mut sessions, &paths),
    }
    let stopped = leftovers::stop(&sessions);
    let mut out = Output::direct();
    if args.json {
        let views = stopped.iter().map(|(process, ending)| {
            json!({"pid": process.pid, "command": process.command, "outcome": ending})
        });
        print_json(&views.collect::<Vec<_>>())?;
    } else if stopped.is_empty() {
        out.line("No agent that has ended has left anything running here.")?;
    } else {
        for (process, ending) in &stopped {
            let outcome = match ending {
                Ending::Ended => "ended",
                Ending::Killed => "killed",
                Ending::Running => "cannot end",
            };
            out.line(format_args!("{outcome} {} (pid {})", brief(&process.command), process.pid))?;
        }
    }
    out.finish()?;
    Ok(if stopped.iter().any(|(_, ending)| *ending == Ending::Running) { LEFT_ALONE } else { 0 })
}

fn keep_named(sessions: &mut Vec<Settings>, id: &str, paths: &Paths) -> anyhow::Result<()> {
    sessions.retain(|session| !id.is_empty() && session.run_id.starts_with(id));
    match &sessions[..] {
        // One that is only on record has nothing left.
        [] => drop(Store::new(paths).history()?.index.session(id)?),
        [only] => ensure!(
            only.agent.find().is_none(),
            "the agent of session {} still runs, as pid {}; end it first",
            only.run_id,
            only.agent.pid
        ),
        several => {
            let ids: Vec<&str> = several.iter().map(|session| &*session.run_id).collect();
            bail!("several sessions begin with `{id}`: {}; give more of the id", ids.join(", "));
        }
    }
    Ok(())
}

fn keep_those_from_here(sessions: &mut Vec<Settings>, paths: &Paths) {
    let scene = world::scene(paths);
    let is_work_tree = scene.workspace.as_ref().is_some_and(|top| top.join(".git").exists());
    sessions.retain(|session| match &session.workspace {
        Some(_) if is_work_tree => session.workspace == scene.workspace,
        Some(workspace) => scene.cwd.starts_with(workspace),
        None => session.cwd == scene.cwd,
    });
}
