//! Which handler serves which path. docs/openapi.json describes them.

use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Incoming;

use super::api::{allowlist, approvals, changes, events, hermes, runs, undo, versions, workspaces};
use super::input::Input;
use super::response::{self, Problem, Response};
use super::review::Subject;
use super::{Server, page};

pub type Request = hyper::Request<Incoming>;

/// It gets the id in the path, if there is one. Like the next, it may block.
type PlainHandler = fn(&Server, &str, &Input) -> Result<Response, Problem>;
type ReviewHandler = fn(&Server, &Subject, &Input) -> Result<Response, Problem>;

const OPENAPI: &str = include_str!("../../../../docs/openapi.json");
const NO_BODY: usize = 0;
const AN_ANSWER: usize = 8 << 10;
const MANY_PATHS: usize = 1 << 20;

enum Handler {
    Plain(PlainHandler),
    OfSession(ReviewHandler),
    OfWorkspace(ReviewHandler),
}

struct Route<'a> {
    method: &'static str,
    handler: Handler,
    id: &'a str,
    largest_body: usize,
}

impl Handler {
    fn call(self, server: &Server, id: &str, input: &Input) -> Result<Response, Problem> {
        match self {
            Self::Plain(handler) => handler(server, id, input),
            Self::OfSession(handler) => handler(server, &runs::subject(server, id)?, input),
            Self::OfWorkspace(handler) => handler(server, &workspaces::subject(server, id)?, input),
        }
    }
}

fn find<'a>(path: &'a str) -> Option<Route<'a>> {
    use Handler::{OfSession, OfWorkspace, Plain};
    let route = |method, handler, id, largest_body| Route { method, handler, id, largest_body };
    let get = |handler: PlainHandler, id| route("GET", Plain(handler), id, NO_BODY);
    Some(match path.split('/').collect::<Vec<_>>()[..] {
        ["approvals"] => get(approvals::list, ""),
        ["approvals", id, "resolve"] => route("POST", Plain(approvals::resolve), id, AN_ANSWER),
        ["decisions"] => get(approvals::decisions, ""),
        ["events"] => get(events::of_all, ""),
        ["runs"] => get(runs::list, ""),
        ["runs", id] => get(runs::one, id),
        ["runs", id, "changes"] => route("GET", OfSession(changes::list), id, NO_BODY),
        ["runs", id, "stop"] => route("POST", OfSession(runs::stop), id, AN_ANSWER),
        ["runs", id, "events"] => get(events::of_run, id),
        ["runs", id, "approval"] => route("POST", Plain(hermes::respond), id, AN_ANSWER),
        ["runs", id, part] => review_route(OfSession, id, part)?,
        ["workspaces"] => get(workspaces::list, ""),
        ["workspaces", id] => get(workspaces::one, id),
        ["workspaces", id, "checkpoints"] => {
            route("POST", OfWorkspace(workspaces::add_checkpoint), id, AN_ANSWER)
        }
        ["workspaces", id, part] => review_route(OfWorkspace, id, part)?,
        ["allowlist"] => get(allowlist::list, ""),
        ["allowlist", id] => route("DELETE", Plain(allowlist::revoke), id, NO_BODY),
        ["openapi.json"] => get(|_, _, _| Ok(response::text(response::JSON, OPENAPI)), ""),
        _ => return None,
    })
}

/// Those that a session and a workspace both have.
fn review_route<'a>(
    of_subject: fn(ReviewHandler) -> Handler,
    id: &'a str,
    part: &str,
) -> Option<Route<'a>> {
    let route = |method, handler: ReviewHandler, largest_body| {
        Some(Route { method, handler: of_subject(handler), id, largest_body })
    };
    match part {
        "timeline" => route("GET", changes::timeline, NO_BODY),
        "files" => route("GET", changes::rows, NO_BODY),
        "stat" => route("GET", changes::stat, NO_BODY),
        "diff" => route("GET", changes::diff, NO_BODY),
        "versions" => route("GET", versions::list, NO_BODY),
        "version" => route("GET", versions::one, NO_BODY),
        "undo" => route("POST", undo::undo, MANY_PATHS),
        "redo" => route("POST", undo::redo, MANY_PATHS),
        "restore" => route("POST", undo::restore, AN_ANSWER),
        _ => None,
    }
}

pub async fn respond(server: Arc<Server>, request: Request, has_key: bool) -> Response {
    let is_hermes = hermes::is_own_path(request.uri().path());
    let outcome = serve(server, request, has_key).await;
    outcome.unwrap_or_else(if is_hermes { hermes::refusal } else { Problem::into_response })
}

async fn serve(server: Arc<Server>, request: Request, has_key: bool) -> Result<Response, Problem> {
    server.admission.check_site(request.headers())?;
    let (head, body) = request.into_parts();
    let expect = |method| match head.method == method {
        true => Ok(()),
        false => Err(Problem::wrong_method(method)),
    };
    let unknown = || {
        let advice = "no such route; /v1/openapi.json lists them";
        Problem::new(StatusCode::NOT_FOUND, "unknown_route", advice)
    };
    let Some(path) = head.uri.path().strip_prefix("/v1/") else {
        let (content_type, content) = page::asset(head.uri.path()).ok_or_else(unknown)?;
        return expect("GET").map(|()| response::text(content_type, content));
    };
    if !has_key {
        let advice = "send the API key as `Authorization: Bearer KEY`";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", advice));
    }
    let Route { method, handler, id, largest_body } = find(path).ok_or_else(unknown)?;
    expect(method)?;
    let id = id.to_owned();
    let input = Input::read(head.uri.query(), body, largest_body).await?;
    let outcome = tokio::task::spawn_blocking(move || handler.call(&server, &id, &input)).await;
    outcome.map_err(Problem::failed)?
}
