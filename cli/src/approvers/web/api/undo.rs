//! Taking changes back, taking that back, and restoring a version.

use std::path::{Path, PathBuf};

use hyper::StatusCode;
use serde::Deserialize;

use super::versions;
use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::Subject;
use crate::approvers::web::review::files::Id;
use crate::approvers::web::review::report::Reply;
use crate::undo::when::When;
use crate::undo::{Error, Plan, Report, Request, Scope, Store};

/// A misspelt `dry_run` must not undo anything, so no body takes a field that it does not know.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct UndoBody {
    all: bool,
    step: Option<u32>,
    since: Option<Since>,
    paths: Option<Vec<String>>,
    ids: Option<Vec<String>>,
    force: bool,
    external: bool,
    dry_run: bool,
    plan: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Since {
    Step(u32),
    When(String),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RestoreBody {
    path: Option<String>,
    id: Option<String>,
    version: String,
    dry_run: bool,
    plan: Option<String>,
}

/// How a plan is to be run and reported.
struct Terms {
    is_dry_run: bool,
    /// The fingerprint of the plan that the person has seen.
    previewed: Option<String>,
    limit: Option<usize>,
}

pub fn undo(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let body: UndoBody = input.object()?;
    let scope = body.scope(subject)?;
    let ids = body.ids.iter().flatten().map(|id| Id::parse(id)).collect::<Result<Vec<_>, _>>()?;
    let mut paths = subject.recorded_paths(&ids)?;
    for path in body.paths.iter().flatten() {
        paths.push(subject.absolute(path)?);
    }
    if paths.is_empty() && (body.paths.is_some() || body.ids.is_some()) {
        let advice =
            "no path is selected; name one, or leave out `paths` and `ids` to undo every path";
        return Err(Problem::bad_request(advice));
    }
    let terms = body.terms(input)?;
    terms.run(server, subject, plan(server, subject, scope, paths, &body)?)
}

pub fn redo(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let body: UndoBody = input.object()?;
    let has_scope = body.all || body.step.is_some() || body.since.is_some();
    if has_scope || body.paths.is_some() || body.ids.is_some() {
        let advice = "redo takes back the whole of the last undo; send only `force`, `external`, `dry_run` and `plan`";
        return Err(Problem::bad_request(advice));
    }
    let terms = body.terms(input)?;
    terms.run(server, subject, plan(server, subject, Scope::Redo, Vec::new(), &body)?)
}

pub fn restore(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    input.allow_only(&["limit"])?;
    let body: RestoreBody = input.object()?;
    let id = subject.id_named(body.path.as_deref(), body.id.as_deref())?;
    let path = subject.recorded_paths(&[id])?.remove(0);
    let version = versions::find(subject, &path, &body.version)?;
    let terms =
        Terms { is_dry_run: body.dry_run, previewed: body.plan, limit: input.number("limit")? };
    // A path is on record, so a session is.
    let session = subject.sessions[0].header.clone();
    let command = format!("hermes-shim restore {}", version.name);
    let store = Store::configured(&server.paths);
    let plan = Plan::restore(&store, session, &command, &version.state, &path)?;
    terms.run(server, subject, Some(plan))
}

/// `None` if nothing is on record that it could take back.
fn plan(
    server: &Server,
    subject: &Subject,
    scope: Scope,
    paths: Vec<PathBuf>,
    body: &UndoBody,
) -> Result<Option<Plan>, Problem> {
    // A folder without steps would be taken for a part of the workspace around it.
    let Some(session) = subject.sessions.iter().find(|session| session.steps > 0) else {
        return Ok(None);
    };
    let request = Request {
        cwd: session.header.place().to_path_buf(),
        workspace: session.header.workspace.as_deref().map(Path::to_owned),
        session: subject.run_id().map(str::to_owned),
        scope,
        paths,
        force: body.force,
        external: body.external,
        by_session: false,
    };
    match Plan::new(&Store::configured(&server.paths), &request) {
        Err(Error::UnknownPath(_)) => Ok(None),
        plan => Ok(Some(plan?)),
    }
}

impl UndoBody {
    fn scope(&self, subject: &Subject) -> Result<Scope, Problem> {
        Ok(match (self.all, self.step, &self.since) {
            (false, None, None) => Scope::Latest,
            (true, None, None) if subject.run_id().is_some() => Scope::Session,
            (true, None, None) => Scope::SinceTime(0),
            (false, Some(number), None) => Scope::Step(subject.step(number)?.number),
            (false, None, Some(Since::Step(number))) => {
                Scope::SinceStep(subject.step(*number)?.number)
            }
            (false, None, Some(Since::When(text))) => match subject.when(text)? {
                When::Step(number) => Scope::SinceStep(number),
                When::Time(time) => Scope::SinceTime(time),
            },
            _ => return Err(Problem::bad_request("send only one of `all`, `step` and `since`")),
        })
    }

    fn terms(&self, input: &Input) -> Result<Terms, Problem> {
        input.allow_only(&["limit"])?;
        let limit = input.number("limit")?;
        Ok(Terms { is_dry_run: self.dry_run, previewed: self.plan.clone(), limit })
    }
}

impl Terms {
    /// A plan holds the store's lock, so no other undo comes between the comparison and the deed.
    fn run(
        self,
        server: &Server,
        subject: &Subject,
        plan: Option<Plan>,
    ) -> Result<Response, Problem> {
        let fingerprint = plan.as_ref().map(Plan::fingerprint).unwrap_or_default();
        if self.previewed.is_some_and(|previewed| previewed != fingerprint) {
            let advice =
                "nothing was done, as things have changed since the preview; look at a new one";
            return Err(Problem::new(StatusCode::CONFLICT, "stale_plan", advice));
        }
        let reply_of =
            |report: &Report| Reply::new(subject.run_id(), report, fingerprint, self.limit);
        let reply = match plan {
            None => reply_of(&Report { is_dry_run: self.is_dry_run, ..Report::default() }),
            Some(plan) if self.is_dry_run => {
                let mut reply = reply_of(&plan.preview());
                reply.add_diffs_of_merges(&plan, &server.paths)?;
                reply
            }
            Some(plan) => reply_of(&plan.apply(&|_, _| {})?),
        };
        Ok(response::json(&reply))
    }
}
