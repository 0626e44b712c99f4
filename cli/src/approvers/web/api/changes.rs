//! What a session or a workspace's sessions did. Only what their steps changed can be read here.

use std::path::Path;

use serde::Serialize;

use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::files::{self, Counts, Id, Row};
use crate::approvers::web::review::timeline::{self, Slot};
use crate::approvers::web::review::{Span, Steps, Subject, unknown_path};
use crate::protocol::redact;
use crate::undo::lines::LineCounts;
use crate::undo::model::Time;
use crate::undo::views::{ChangesView, FileView, StepView};
use crate::undo::{Diff, FileChange};

const ROWS_A_PAGE: usize = 100;

/// As `changes --json`.
pub fn list(_: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let Subject { index, extent, .. } = subject;
    let page = input.page(usize::MAX)?;
    let number = input.number("step")?;
    let steps = match number {
        Some(number) => page.of([subject.step(number)?]).collect(),
        None => index.steps_in(extent, page.offset, page.limit)?,
    };
    let total = if number.is_some() { 1 } else { index.totals_of(extent)?.steps };
    let listed = steps.into_iter().map(|step| index.listed(step)).collect::<Result<Vec<_>, _>>()?;
    let mut steps = Vec::new();
    for step in &listed {
        let view = StepView::new(step, step.files.iter().map(files::redacted).collect());
        steps.push(StepView { title: redact::text(&view.title), ..view });
    }
    let run_id = subject.run_id().unwrap_or_default();
    let warning = subject.sessions.iter().find_map(|session| session.warning.clone());
    Ok(response::page(&ChangesView { run_id, steps, warning }, total))
}

pub fn timeline(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let page = input.page(ROWS_A_PAGE)?;
    let is_full = input.flag("full")?;
    let search = subject.search(input);
    let mut stubs = subject.index.stubs_in(&subject.extent)?;
    let mut slots = Vec::new();
    if let Some(from) = input.number::<Time>("folded_from")? {
        let to = input.number("folded_to")?.unwrap_or(Time::MAX);
        stubs.retain(|stub| !stub.is_shown && (from..=to).contains(&stub.time));
    } else {
        let finds = |text: &str| search.as_ref().is_none_or(|search| search.finds_text(text));
        let decisions = server.history.decisions(|decision| {
            subject.run_ids.contains(&decision.resolution.run_id) && finds(&decision.command)
        });
        slots.extend(decisions.into_iter().map(Slot::Decision));
        let lifetime = lifetime(subject, stubs.first().map(|latest| latest.time));
        for checkpoint in subject.checkpoints()? {
            if is_full && lifetime.contains(&checkpoint.time) && finds(&checkpoint.name) {
                slots.push(Slot::Checkpoint(checkpoint.into()));
            }
        }
    }
    if let Some(search) = &search {
        let found = timeline::steps_found(subject, search)?;
        stubs.retain(|stub| found.contains(&stub.id));
    }
    slots.extend(stubs.into_iter().map(Slot::Step));
    timeline::sort(&mut slots);
    let is_overview = is_full && search.is_none();
    if is_overview {
        slots = timeline::fold(slots);
    }
    let total = slots.len();
    let rows = server.cache.timeline(subject, page.of(slots).collect(), is_overview)?;
    Ok(response::page(&rows, total))
}

/// A session's timeline has only the checkpoints that were set while it was at work.
fn lifetime(subject: &Subject, latest_step: Option<Time>) -> std::ops::RangeInclusive<Time> {
    match subject.run_id().zip(subject.sessions.first()) {
        Some((run_id, session)) if subject.index.store().is_running(run_id) => {
            session.header.started..=Time::MAX
        }
        Some((_, session)) => session.header.started..=latest_step.unwrap_or(0),
        None => 0..=Time::MAX,
    }
}

/// What a step, or a run of steps, did to each file.
pub fn rows(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let page = input.page(ROWS_A_PAGE)?;
    let wants_lines = input.flag("lines")?;
    let all = server.cache.net(subject, subject.span(input)?)?;
    let rows = match (input.text("within"), subject.search(input)) {
        (Some(id), _) => {
            let id = Id::parse(&id)?;
            let paths = all.iter().flat_map(|file| [Some(&*file.path), file.repository()]);
            let folder = paths.flatten().find(|path| Id::of(path) == id);
            files::rows(&all, folder.ok_or_else(unknown_path)?)
        }
        (None, Some(search)) => {
            all.iter().filter(|file| search.finds_file(file)).map(Row::single).collect()
        }
        (None, None) => files::rows(&all, Path::new("/")),
    };
    let mut views = Vec::new();
    for row in page.of(&rows) {
        let mut view = row.view();
        if let Some(file) = row.only().filter(|_| wants_lines) {
            view.file.lines = subject.index.line_counts(file)?;
        }
        views.push(view);
    }
    Ok(response::page(&views, rows.len()))
}

#[derive(Serialize)]
struct Stat {
    counts: Counts,
    lines: LineCounts,
}

/// The last line of `changes --net --stat`.
pub fn stat(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let all = server.cache.net(subject, subject.span(input)?)?;
    let search = subject.search(input);
    let is_found = |file: &&FileChange| search.as_ref().is_none_or(|it| it.finds_file(file));
    let found: Vec<&FileChange> = all.iter().filter(is_found).collect();
    let mut lines = LineCounts::default();
    for file in found.iter().filter(|file| file.repository().is_none()) {
        lines += subject.index.line_counts(file)?.unwrap_or_default();
    }
    Ok(response::json(&Stat { counts: Counts::of(found), lines }))
}

pub fn diff(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let span = subject.span(input)?;
    let id = subject.id_named(input.text("path").as_deref(), input.text("id").as_deref())?;
    let kind = input.text("kind");
    let is_it = |file: &&FileChange| {
        Id::of(&file.path) == id && kind.as_ref().is_none_or(|kind| kind == file.kind.name())
    };
    let mut file = server.cache.net(subject, span)?.iter().find(is_it).cloned();
    // A file that is as it was in the end has the diff of its last step.
    if file.is_none() && span == Span::WHOLE {
        let paths = subject.index.paths_in(&subject.extent)?;
        let steps = paths.iter().filter(|(_, path)| Id::of(path) == id).map(|(step, _)| *step);
        if let Some(last) = steps.max() {
            let span = Span { steps: Steps::One(last), ..span };
            file = server.cache.net(subject, span)?.iter().find(is_it).cloned();
        }
    }
    let file = file.ok_or_else(unknown_path)?;
    let diff = Some(redacted_diff(server, subject, &file)?);
    Ok(response::json(&FileView { diff, ..files::redacted(&file) }))
}

pub fn redacted_diff(
    server: &Server,
    subject: &Subject,
    file: &FileChange,
) -> Result<Diff, Problem> {
    Ok(match subject.index.diff(file, Some(&server.paths))? {
        Diff::Note(note) => Diff::Note(redact::text(&note)),
        hunks => hunks,
    })
}
