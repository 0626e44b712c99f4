//! Taking a session's changes back, and taking that back.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::changes::{journal, step, unknown_path};
use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::report::Reply;
use crate::approvers::web::review::{Journal, files};
use crate::undo::{Plan, Report, Request, Scope, Session};

/// A misspelt `dry_run` must not undo anything, so no other field is taken.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Body {
    all: bool,
    step: Option<u32>,
    since: Option<u32>,
    paths: Vec<String>,
    ids: Vec<String>,
    force: bool,
    dry_run: bool,
}

pub fn undo(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    revert(server, run_id, input, |journal, body| {
        let session = &journal.session;
        let scope = body.scope()?;
        if let Scope::Step(number) | Scope::SinceStep(number) = scope {
            step(Some(journal), number)?;
        }
        let named = body.paths.iter().map(|path| absolute(session, path));
        let by_id = body.ids.iter().map(|id| {
            let recorded =
                journal.files.iter().chain(journal.steps.iter().flat_map(|step| &step.files));
            files::path_with_id(recorded, id).map(Path::to_owned).ok_or_else(unknown_path)
        });
        let paths = named.chain(by_id).collect::<Result<Vec<_>, _>>()?;
        body.run(server, session, scope, paths)
    })
}

pub fn redo(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    revert(server, run_id, input, |journal, body| {
        if body.scope()? != Scope::Latest || !body.paths.is_empty() || !body.ids.is_empty() {
            let advice =
                "redo takes back the whole of the last undo; send only `force` and `dry_run`";
            return Err(Problem::bad_request(advice));
        }
        body.run(server, &journal.session, Scope::Redo, Vec::new())
    })
}

fn revert(
    server: &Server,
    run_id: &str,
    input: &Input,
    act: impl FnOnce(&Journal, &Body) -> Result<Report, Problem>,
) -> Result<Response, Problem> {
    let text = if input.body.is_empty() { b"{}" } else { &input.body[..] };
    // By way of a map, or an array would be taken for the fields in order.
    let body: Body = serde_json::from_slice::<serde_json::Map<_, _>>(text)
        .and_then(|fields| serde_json::from_value(fields.into()))
        .map_err(|error| Problem::bad_request(format!("cannot read the body: {error}")))?;
    let limit = input.number("limit")?;
    let report = match journal(server, run_id)? {
        Some(journal) => act(&journal, &body),
        None => Ok(Report { is_dry_run: body.dry_run, ..Report::default() }),
    };
    Ok(response::json(&Reply::new(run_id, &report?, limit)))
}

impl Body {
    fn scope(&self) -> Result<Scope, Problem> {
        match (self.all, self.step, self.since) {
            (false, None, None) => Ok(Scope::Latest),
            (true, None, None) => Ok(Scope::Session),
            (false, Some(number), None) => Ok(Scope::Step(number)),
            (false, None, Some(number)) => Ok(Scope::SinceStep(number)),
            _ => Err(Problem::bad_request("send only one of `all`, `step` and `since`")),
        }
    }

    fn run(
        &self,
        server: &Server,
        session: &Session,
        scope: Scope,
        paths: Vec<PathBuf>,
    ) -> Result<Report, Problem> {
        let request = Request {
            external: false,
            cwd: session.header.place().to_path_buf(),
            workspace: session.header.workspace.as_deref().map(Path::to_owned),
            session: Some(session.header.run_id.clone()),
            scope,
            paths,
            force: self.force,
            by_session: false,
        };
        let plan = match Plan::new(&crate::undo::Store::configured(&server.paths), &request) {
            Err(crate::undo::Error::UnknownPath(_)) => {
                return Ok(Report { is_dry_run: self.dry_run, ..Report::default() });
            }
            plan => plan.map_err(Problem::failed)?,
        };
        if self.dry_run {
            Ok(plan.preview())
        } else {
            plan.apply(&|_, _| {}).map_err(Problem::failed)
        }
    }
}

/// A relative path starts at the session's workspace. It is only compared with recorded ones.
pub fn absolute(session: &Session, path: &str) -> Result<PathBuf, Problem> {
    if path.is_empty() || Path::new(path).components().any(|it| it == Component::ParentDir) {
        return Err(Problem::bad_request("give a path as /changes does, without `..`"));
    }
    let base = session.header.workspace.as_ref().unwrap_or(&session.header.cwd);
    Ok(base.join(path).components().collect())
}
