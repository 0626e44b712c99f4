//! Sessions, as their supervisors, the audit log and the store of saved files know them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::approvers::web::history::ListedRun;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::files::{Id, Search, shown};
use crate::approvers::web::review::{Subject, Summary, unknown_run};
use crate::approvers::web::{Server, stream};
use crate::protocol::approval::client;
use crate::protocol::redact;
use crate::session::Settings;
use crate::session::leftovers::{self, Ending, Leftover};
use crate::undo::{Error, Extent, Index, Session, Store};

/// A session, with its record if it has one.
pub struct Known {
    pub run: ListedRun,
    pub session: Option<Session>,
}

#[derive(Serialize)]
struct RunView<'a> {
    #[serde(flatten)]
    run: &'a ListedRun,
    workspace_id: Option<Id>,
    left_running: Vec<LeftRunning>,
    saved: Option<Summary>,
}

#[derive(Serialize)]
pub struct LeftRunning {
    run_id: String,
    #[serde(flatten)]
    process: Leftover,
}

#[derive(Default, Serialize)]
struct Stopped {
    ended: Vec<Leftover>,
    left: Vec<Leftover>,
}

impl Known {
    /// The folder whose history it adds to.
    pub fn place(&self) -> Option<&Path> {
        match &self.session {
            Some(session) => Some(session.header.place()),
            None => self.run.workspace.as_deref().map(Path::new),
        }
    }

    fn is_found_by(&self, search: &Search<'_>) -> bool {
        let ListedRun { command, workspace, run_id, .. } = &self.run;
        [command, run_id].into_iter().chain(workspace).any(|text| search.finds_text(text))
    }

    /// With an index, it has the sum of its changes.
    fn view(
        &self,
        server: &Server,
        index: Option<&Index>,
        live: &[Settings],
    ) -> Result<RunView<'_>, Problem> {
        let extent = Extent::Session(self.run.run_id.clone());
        let saved = match index {
            Some(index) => server.cache.summary(index, &extent, self.session.as_slice())?,
            None => None,
        };
        Ok(RunView {
            run: &self.run,
            workspace_id: self.place().map(Id::of),
            left_running: left_running(live, std::slice::from_ref(&self.run.run_id)),
            saved,
        })
    }
}

pub fn list(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let page = input.page(usize::MAX)?;
    let wants_ended = input.flag("ended")?;
    let wants_saved = input.flag("saved")?;
    // Approvals must not wait for the store, nor fail with it.
    let index = (wants_ended || wants_saved).then(|| open_index(server)).transpose()?;
    let mut runs = match &index {
        Some(index) => all(server, index)?,
        None => running(server)?.into_iter().map(|run| Known { run, session: None }).collect(),
    };
    runs.retain(|known| wants_ended || known.run.running);
    if let Some(id) = input.text("workspace") {
        // What is no id is that of no workspace.
        let id = Id::parse(&id).ok();
        runs.retain(|known| id.is_some() && known.place().map(Id::of) == id);
    }
    if let Some(search) = input.text("search").and_then(|text| Search::new(&text, None)) {
        runs.retain(|known| known.is_found_by(&search));
    }
    runs.sort_by_cached_key(|known| (known.run.started_at_ms, known.run.run_id.clone()));
    if input.flag("newest")? {
        runs.reverse();
    }
    let live = leftovers::live_sessions(&server.paths);
    let mut views = Vec::new();
    for known in page.of(&runs) {
        views.push(known.view(server, index.as_ref().filter(|_| wants_saved), &live)?);
    }
    Ok(response::page(&views, runs.len()))
}

pub fn one(server: &Server, run_id: &str, _: &Input) -> Result<Response, Problem> {
    let index = open_index(server)?;
    let runs = all(server, &index)?;
    let known = runs.iter().find(|known| known.run.run_id == run_id).ok_or_else(unknown_run)?;
    let live = leftovers::live_sessions(&server.paths);
    Ok(response::json(&known.view(server, Some(&index), &live)?))
}

/// As `stop --session`. An agent that still runs is left alone.
pub fn stop(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    input.allow_only(&[])?;
    if !input.object::<serde_json::Map<_, _>>()?.is_empty() {
        return Err(Problem::bad_request("stop takes no fields; send no body"));
    }
    let mut sessions = leftovers::live_sessions(&server.paths);
    sessions.retain(|session| subject.run_ids.contains(&session.run_id));
    let mut stopped = Stopped::default();
    for (process, ending) in leftovers::stop(&sessions) {
        match ending {
            Ending::Ended | Ending::Killed => stopped.ended.push(process),
            Ending::Running => stopped.left.push(process),
        }
    }
    Ok(response::json(&stopped))
}

pub fn subject(server: &Server, run_id: &str) -> Result<Subject, Problem> {
    let index = open_index(server)?;
    let session = match index.session(run_id) {
        Ok(session) => Some(session).filter(|session| session.header.run_id == run_id),
        Err(Error::UnknownSession(_) | Error::AmbiguousSession { .. }) => None,
        Err(error) => return Err(error.into()),
    };
    let is_known = session.is_some()
        || server.history.run(run_id).is_some()
        || stream::is_running(&server.paths, run_id);
    if !is_known {
        return Err(unknown_run());
    }
    Ok(Subject {
        index,
        extent: Extent::Session(run_id.to_owned()),
        root: session.as_ref().and_then(|it| it.header.workspace.as_deref()).map(PathBuf::from),
        sessions: Vec::from_iter(session),
        run_ids: vec![run_id.to_owned()],
    })
}

pub fn left_running(live: &[Settings], run_ids: &[String]) -> Vec<LeftRunning> {
    let mut all = Vec::new();
    for session in live.iter().filter(|session| run_ids.contains(&session.run_id)) {
        for process in leftovers::of(session) {
            all.push(LeftRunning { run_id: session.run_id.clone(), process });
        }
    }
    all
}

pub fn open_index(server: &Server) -> Result<Index, Problem> {
    let store = Store::new(&server.paths);
    match store.history() {
        Ok(history) => Ok(history.index),
        Err(error) => {
            Err(Problem::failed(format!("cannot read {}: {error}", store.root().display())))
        }
    }
}

fn running(server: &Server) -> Result<Vec<ListedRun>, Problem> {
    Ok(client::runs(&server.paths)?.iter().map(redact::run).map(ListedRun::running).collect())
}

/// In no order.
pub fn all(server: &Server, index: &Index) -> Result<Vec<Known>, Problem> {
    let mut by_id = HashMap::new();
    for session in index.sessions()? {
        let header = &session.header;
        let run = ListedRun {
            run_id: header.run_id.clone(),
            command: header.command.clone(),
            workspace: header.workspace.as_deref().map(shown),
            started_at_ms: header.started as u64 / 1000,
            ..ListedRun::default()
        };
        by_id.insert(run.run_id.clone(), Known { run, session: Some(session) });
    }
    // Each source knows more of a session than the one before it.
    for run in server.history.runs().into_iter().chain(running(server)?) {
        let session = by_id.remove(&run.run_id).and_then(|known| known.session);
        by_id.insert(run.run_id.clone(), Known { run, session });
    }
    Ok(by_id.into_values().collect())
}
