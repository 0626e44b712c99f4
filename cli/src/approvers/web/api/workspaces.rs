//! Workspaces, each of which has one history across its sessions.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};

use super::runs::{self, Known, LeftRunning};
use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::files::{Id, shown};
use crate::approvers::web::review::timeline::CheckpointRow;
use crate::approvers::web::review::{Subject, Summary};
use crate::session::leftovers;
use crate::undo::Extent;
use crate::undo::when::checkpoint_name;

#[derive(Serialize)]
struct Listed {
    workspace_id: Id,
    workspace: String,
    sessions: usize,
    running: bool,
    /// When its latest session began.
    started_at_ms: u64,
}

#[derive(Serialize)]
struct Whole {
    #[serde(flatten)]
    listed: Listed,
    checkpoints: Vec<CheckpointRow>,
    left_running: Vec<LeftRunning>,
    saved: Option<Summary>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewCheckpoint {
    name: String,
}

/// The one with the latest session first.
fn listed(runs: &[Known]) -> Vec<Listed> {
    let mut by_place: HashMap<&Path, Listed> = HashMap::new();
    for known in runs {
        let Some(place) = known.place() else { continue };
        let listed = by_place.entry(place).or_insert_with(|| Listed {
            workspace_id: Id::of(place),
            workspace: shown(place),
            sessions: 0,
            running: false,
            started_at_ms: 0,
        });
        listed.sessions += 1;
        listed.running |= known.run.running;
        listed.started_at_ms = listed.started_at_ms.max(known.run.started_at_ms);
    }
    let mut all: Vec<Listed> = by_place.into_values().collect();
    all.sort_by_key(|listed| Reverse(listed.started_at_ms));
    all
}

pub fn list(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let page = input.page(usize::MAX)?;
    let all = listed(&runs::all(server, &runs::open_index(server)?)?);
    Ok(response::page(&page.of(&all).collect::<Vec<_>>(), all.len()))
}

pub fn one(server: &Server, id: &str, _: &Input) -> Result<Response, Problem> {
    let (subject, listed) = find(server, id)?;
    let live = leftovers::live_sessions(&server.paths);
    Ok(response::json(&Whole {
        listed,
        checkpoints: subject.checkpoints()?.into_iter().rev().map(Into::into).collect(),
        left_running: runs::left_running(&live, &subject.run_ids),
        saved: server.cache.summary(&subject.index, &subject.extent, &subject.sessions)?,
    }))
}

/// As `checkpoint NAME`.
pub fn add_checkpoint(_: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let NewCheckpoint { name } = input.object()?;
    let name = checkpoint_name(&name).map_err(|error| Problem::bad_request(error.to_string()))?;
    let place = subject.place().ok_or_else(|| {
        Problem::bad_request("nothing is on record here yet; run a session with undo on first")
    })?;
    let checkpoint = subject.index.store().set_checkpoint(place, name)?;
    Ok(response::json(&CheckpointRow::from(checkpoint)))
}

pub fn subject(server: &Server, id: &str) -> Result<Subject, Problem> {
    find(server, id).map(|(subject, _)| subject)
}

fn find(server: &Server, id: &str) -> Result<(Subject, Listed), Problem> {
    let unknown = || {
        let advice = "no session on record has worked in this project; choose one from the list";
        Problem::new(StatusCode::NOT_FOUND, "unknown_workspace", advice)
    };
    let id = Id::parse(id).map_err(|_| unknown())?;
    let index = runs::open_index(server)?;
    let mut runs = runs::all(server, &index)?;
    runs.retain(|known| known.place().map(Id::of) == Some(id));
    runs.sort_by_key(|known| Reverse(known.run.started_at_ms));
    let place = runs.first().and_then(Known::place).ok_or_else(unknown)?.to_owned();
    let listed = listed(&runs).remove(0);
    let subject = Subject {
        index,
        extent: Extent::Place(place.clone()),
        run_ids: runs.iter().map(|known| known.run.run_id.clone()).collect(),
        sessions: runs.into_iter().filter_map(|known| known.session).collect(),
        root: Some(place),
    };
    Ok((subject, listed))
}
