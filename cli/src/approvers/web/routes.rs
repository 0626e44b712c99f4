//! Which handler serves which path. docs/openapi.json describes them.

use std::sync::Arc;

use hyper::StatusCode;
use hyper::body::Incoming;

use super::api::{allowlist, approvals, changes, events, hermes, runs, undo};
use super::input::Input;
use super::response::{self, Problem, Response};
use super::{Server, page};

pub type Request = hyper::Request<Incoming>;

/// It gets the id in the path, if there is one, and may block.
type Handler = fn(&Server, &str, &Input) -> Result<Response, Problem>;

const OPENAPI: &str = include_str!("../../../../docs/openapi.json");
const NO_BODY: usize = 0;
const AN_ANSWER: usize = 8 << 10;
const MANY_PATHS: usize = 1 << 20;

struct Route<'a> {
    method: &'static str,
    handler: Handler,
    id: &'a str,
    largest_body: usize,
}

fn find<'a>(path: &'a str) -> Option<Route<'a>> {
    let route = |method, handler, id, largest_body| Route { method, handler, id, largest_body };
    let get = |handler: Handler, id| route("GET", handler, id, NO_BODY);
    Some(match path.split('/').collect::<Vec<_>>()[..] {
        ["approvals"] => get(approvals::list, ""),
        ["approvals", id, "resolve"] => route("POST", approvals::resolve, id, AN_ANSWER),
        ["decisions"] => get(approvals::decisions, ""),
        ["events"] => get(events::of_all, ""),
        ["runs"] => get(runs::list, ""),
        ["runs", id] => get(runs::one, id),
        ["runs", id, "changes"] => get(changes::list, id),
        ["runs", id, "timeline"] => get(changes::timeline, id),
        ["runs", id, "files"] => get(changes::rows, id),
        ["runs", id, "diff"] => get(changes::diff, id),
        ["runs", id, "undo"] => route("POST", undo::undo, id, MANY_PATHS),
        ["runs", id, "redo"] => route("POST", undo::redo, id, MANY_PATHS),
        ["runs", id, "events"] => get(events::of_run, id),
        ["runs", id, "approval"] => route("POST", hermes::respond, id, AN_ANSWER),
        ["allowlist"] => get(allowlist::list, ""),
        ["allowlist", id] => route("DELETE", allowlist::revoke, id, NO_BODY),
        ["openapi.json"] => get(|_, _, _| Ok(response::text(response::JSON, OPENAPI)), ""),
        _ => return None,
    })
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
    let (id, input) = (id.to_owned(), Input::read(head.uri.query(), body, largest_body).await?);
    let outcome = tokio::task::spawn_blocking(move || handler(&server, &id, &input)).await;
    outcome.map_err(Problem::failed)?
}
