//! What a session did. Only what its journal names can be read through these routes.

use std::path::Path;

use hyper::StatusCode;
use serde::Serialize;

use super::runs;
use crate::approvers::web::Server;
use crate::approvers::web::history::Decision;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::Journal;
use crate::approvers::web::review::files::{self, Counts, Row};
use crate::protocol::redact;
use crate::undo::views::{ChangesView, FileView, StepView};
use crate::undo::{Diff, FileChange, ListedStep};

const ROWS_A_PAGE: usize = 100;

/// As `changes --json`.
pub fn list(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    let (journal, page) = (journal(server, run_id)?, input.page(usize::MAX)?);
    let steps = match (input.number("step")?, &journal) {
        (Some(number), _) => std::slice::from_ref(step(journal.as_ref(), number)?),
        (None, Some(journal)) => &journal.steps[..],
        (None, None) => &[],
    };
    let views =
        page.of(steps).map(|it| StepView::new(it, it.files.iter().map(files::redacted).collect()));
    let warning = journal.as_ref().and_then(|journal| journal.session.warning.clone());
    Ok(response::page(&ChangesView { run_id, steps: views.collect(), warning }, steps.len()))
}

#[derive(Serialize)]
#[serde(untagged)]
enum Moment<'a> {
    Step {
        step: u32,
        command: &'a str,
        time_ms: u64,
        undone: bool,
        gaps: &'a [String],
        counts: Counts,
    },
    Decision(&'a Decision),
}

/// Steps and decisions, newest first.
pub fn timeline(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    let (journal, page) = (journal(server, run_id)?, input.page(ROWS_A_PAGE)?);
    let needle = needle(input);
    let has_it = |text: &str| needle.is_empty() || text.to_lowercase().contains(&needle);
    let decisions =
        server.history.decisions(|it| it.resolution.run_id == run_id && has_it(&it.command));
    let steps = journal.iter().flat_map(|journal| journal.steps.iter().rev());
    let steps = steps.filter(|it| {
        has_it(&it.step.command) || it.files.iter().any(|it| files::mentions(it, &needle))
    });
    let mut moments: Vec<Result<&ListedStep, &Decision>> =
        steps.map(Ok).chain(decisions.iter().map(|it| Err(&**it))).collect();
    moments.sort_by_key(|it| {
        std::cmp::Reverse(it.map_or_else(|it| it.resolved_at_ms, |it| it.step.time as u64 / 1000))
    });
    let views =
        page.of(&moments).map(|moment| moment.map_or_else(Moment::Decision, Moment::of_step));
    Ok(response::page(&views.collect::<Vec<_>>(), moments.len()))
}

/// The files of a step, or what the whole session did to each.
pub fn rows(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    let (journal, page) = (journal(server, run_id)?, input.page(ROWS_A_PAGE)?);
    let (all, needle) = (files_asked_for(journal.as_ref(), input)?, needle(input));
    let rows = match input.text("within") {
        Some(id) => {
            files::rows(all, files::path_with_id(all.iter(), &id).ok_or_else(unknown_path)?)
        }
        None if needle.is_empty() => files::rows(all, Path::new("/")),
        None => all.iter().filter(|file| files::mentions(file, &needle)).map(Row::single).collect(),
    };
    Ok(response::page(&page.of(&rows).map(Row::view).collect::<Vec<_>>(), rows.len()))
}

pub fn diff(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    let journal = journal(server, run_id)?;
    let asked_for = files_asked_for(journal.as_ref(), input)?;
    let journal = journal.as_ref().ok_or_else(unknown_path)?;
    // A file that is as it was in the end has the diff of its last step.
    let steps = journal.steps.iter().rev().filter(|_| input.text("step").is_none());
    let candidates = asked_for.iter().chain(steps.flat_map(|step| &step.files));
    let path = match (input.text("id"), input.text("path")) {
        (Some(id), None) => {
            files::path_with_id(candidates.clone(), &id).ok_or_else(unknown_path)?.into()
        }
        (None, Some(path)) => super::undo::absolute(&journal.session, &path)?,
        _ => return Err(Problem::bad_request("name one file, by `path` or by `id`")),
    };
    let kind = input.text("kind");
    let is_it = |file: &&FileChange| {
        file.path == path && kind.as_ref().is_none_or(|it| it == file.kind.name())
    };
    let file = candidates.clone().find(is_it).ok_or_else(unknown_path)?;
    let diff = match journal.index.diff(file, Some(&server.paths)).map_err(Problem::failed)? {
        Diff::Note(note) => Diff::Note(redact::text(&note)),
        hunks => hunks,
    };
    Ok(response::json(&FileView { diff: Some(diff), ..files::redacted(file) }))
}

impl<'a> Moment<'a> {
    fn of_step(step: &'a ListedStep) -> Self {
        let (time_ms, undone, counts) =
            (step.step.time as u64 / 1000, step.is_undone(), Counts::of(&step.files));
        Self::Step {
            step: step.step.number,
            command: &step.step.command,
            time_ms,
            undone,
            gaps: &step.step.gaps,
            counts,
        }
    }
}

pub fn journal(server: &Server, run_id: &str) -> Result<Option<Journal>, Problem> {
    let session = runs::session(server, run_id)?;
    session.map(|session| server.journals.read(session)).transpose().map_err(Problem::failed)
}

pub fn step(journal: Option<&Journal>, number: u32) -> Result<&ListedStep, Problem> {
    journal.and_then(|journal| journal.steps.iter().find(|it| it.step.number == number)).ok_or_else(
        || {
            let advice = format!("this session has no step {number}; its /changes lists them");
            Problem::new(StatusCode::NOT_FOUND, "unknown_step", advice)
        },
    )
}

pub fn unknown_path() -> Problem {
    let advice = "no such change is recorded; the session's /changes lists them";
    Problem::new(StatusCode::NOT_FOUND, "unknown_path", advice)
}

fn files_asked_for<'a>(
    journal: Option<&'a Journal>,
    input: &Input,
) -> Result<&'a [FileChange], Problem> {
    Ok(match input.number("step")? {
        Some(number) => &step(journal, number)?.files,
        None => journal.map_or(&[], |journal| &journal.files),
    })
}

fn needle(input: &Input) -> String {
    input.text("search").unwrap_or_default().trim().to_lowercase()
}
