//! Sessions, as their supervisors, the audit log and the store of saved files know them.

use std::collections::HashMap;

use hyper::StatusCode;
use serde::Serialize;

use crate::approvers::web::Server;
use crate::approvers::web::history::ListedRun;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::Summary;
use crate::protocol::approval::client;
use crate::protocol::redact;
use crate::undo::Session;

#[derive(Serialize)]
struct RunView<'a> {
    #[serde(flatten)]
    run: &'a ListedRun,
    saved: Option<Summary>,
}

pub fn list(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let (page, ended, saved) =
        (input.page(usize::MAX)?, input.flag("ended")?, input.flag("saved")?);
    let stored = if ended || saved { stored(server)? } else { HashMap::new() };
    let mut runs = if ended { all(server, &stored)? } else { running(server)? };
    runs.sort_by(|a, b| (a.started_at_ms, &a.run_id).cmp(&(b.started_at_ms, &b.run_id)));
    if input.flag("newest")? {
        runs.reverse();
    }
    let views = page.of(&runs).map(|run| {
        let session = stored.get(&run.run_id).filter(|_| saved);
        RunView { run, saved: session.map(|session| server.journals.summary(session)) }
    });
    Ok(response::page(&views.collect::<Vec<_>>(), runs.len()))
}

pub fn one(server: &Server, run_id: &str, _: &Input) -> Result<Response, Problem> {
    let stored = stored(server)?;
    let runs = all(server, &stored)?;
    let run = runs.iter().find(|run| run.run_id == run_id).ok_or_else(unknown)?;
    let saved = stored.get(run_id).map(|session| server.journals.summary(session));
    Ok(response::json(&RunView { run, saved }))
}

/// `None` for a session of which nothing is stored.
pub fn session(server: &Server, run_id: &str) -> Result<Option<Session>, Problem> {
    let is_known = || {
        server.history.run(run_id).is_some()
            || crate::approvers::web::stream::is_running(&server.paths, run_id)
    };
    match stored(server)?.remove(run_id) {
        None if !is_known() => Err(unknown()),
        session => Ok(session),
    }
}

fn stored(server: &Server) -> Result<HashMap<String, Session>, Problem> {
    server.journals.sessions().map_err(|error| {
        Problem::failed(format!("cannot read {}: {error}", server.journals.store.root().display()))
    })
}

fn running(server: &Server) -> Result<Vec<ListedRun>, Problem> {
    Ok(client::runs(&server.paths)?.iter().map(redact::run).map(ListedRun::running).collect())
}

fn all(server: &Server, stored: &HashMap<String, Session>) -> Result<Vec<ListedRun>, Problem> {
    // Each source knows more than the one before it.
    let from_store = stored.values().map(|Session { header, .. }| ListedRun {
        run_id: header.run_id.clone(),
        command: header.command.clone(),
        workspace: header.workspace.as_ref().map(|it| redact::text(&it.to_string_lossy())),
        started_at_ms: header.started as u64 / 1000,
        ..ListedRun::default()
    });
    let known = from_store.chain(server.history.runs()).chain(running(server)?);
    let by_id: HashMap<_, _> = known.map(|run| (run.run_id.clone(), run)).collect();
    Ok(by_id.into_values().collect())
}

fn unknown() -> Problem {
    let advice = "no session has this id; /v1/runs?ended=true lists them";
    Problem::new(StatusCode::NOT_FOUND, "unknown_run", advice)
}
