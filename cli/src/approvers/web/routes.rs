//! The API's routes. docs/openapi.json describes them.

use std::sync::Arc;

use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::StatusCode;
use hyper::body::{Bytes, Incoming};
use serde::Deserialize;
use serde_json::json;

use super::listener::IDLE_LIMIT;
use super::response::{self, Problem, Response};
use super::stream::{self, EventStream};
use super::{Server, page};
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, client};
use crate::protocol::redact;

pub type Request = hyper::Request<Incoming>;

const OPENAPI: &str = include_str!("../../../../docs/openapi.json");
const LARGEST_BODY: usize = 8 << 10;

pub async fn respond(server: Arc<Server>, request: Request, has_key: bool) -> Response {
    route(server, request, has_key).await.unwrap_or_else(Problem::into_response)
}

async fn route(server: Arc<Server>, request: Request, has_key: bool) -> Result<Response, Problem> {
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
    match path.split('/').collect::<Vec<_>>()[..] {
        ["approvals", approval_id, "resolve"] => {
            expect("POST")?;
            let answer = parse_answer(approval_id, &read_body(body).await?)?;
            off_thread(server, move |server| resolve(server, &answer)).await
        }
        ["approvals"] => {
            expect("GET")?;
            let expired = wants_expired(head.uri.query().unwrap_or_default())?;
            off_thread(server, move |server| list_approvals(server, expired)).await
        }
        ["runs"] => {
            expect("GET")?;
            off_thread(server, list_runs).await
        }
        ["runs", run_id, "events"] => {
            expect("GET")?;
            let run_id = run_id.to_owned();
            off_thread(server, move |server| events_of_run(server, run_id)).await
        }
        ["events"] => expect("GET").and_then(|()| events(&server, None)),
        ["decisions"] => expect("GET").map(|()| response::json(&server.hub.decisions())),
        ["openapi.json"] => expect("GET").map(|()| response::text(response::JSON, OPENAPI)),
        _ => Err(unknown()),
    }
}

/// Runs a handler that talks to supervisors, which blocks.
async fn off_thread(
    server: Arc<Server>,
    handler: impl FnOnce(&Server) -> Result<Response, Problem> + Send + 'static,
) -> Result<Response, Problem> {
    let outcome = tokio::task::spawn_blocking(move || handler(&server)).await;
    outcome.map_err(|error| Rejection::Failed(error.to_string()))?
}

fn list_approvals(server: &Server, expired: bool) -> Result<Response, Problem> {
    let requests = client::pending(&server.paths, expired)?;
    Ok(response::json(&requests.iter().map(redact::request).collect::<Vec<_>>()))
}

fn list_runs(server: &Server) -> Result<Response, Problem> {
    let runs = client::runs(&server.paths)?;
    Ok(response::json(&runs.iter().map(redact::run).collect::<Vec<_>>()))
}

fn events_of_run(server: &Server, run_id: String) -> Result<Response, Problem> {
    if !stream::is_running(&server.paths, &run_id) {
        let advice = "no running session has this id; /v1/runs lists them";
        return Err(Problem::new(StatusCode::NOT_FOUND, "unknown_run", advice));
    }
    events(server, Some(run_id))
}

fn events(server: &Server, run_id: Option<String>) -> Result<Response, Problem> {
    let queue = server.hub.subscribe(run_id).ok_or_else(|| {
        let advice = "too many event streams are open; close one and try again";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too_many_streams", advice)
    })?;
    Ok(response::with_body("text/event-stream", EventStream(queue)))
}

fn resolve(server: &Server, answer: &Answer) -> Result<Response, Problem> {
    let note =
        client::answer(&server.paths, answer.clone()).map_err(|rejection| match rejection {
            Rejection::Unknown(id) if server.hub.has_seen(&id) => Rejection::AlreadyAnswered(id),
            other => other,
        })?;
    server.hub.answered(answer);
    Ok(response::json(&json!({
        "approval_id": answer.approval_id,
        "choice": answer.choice,
        "message": redact::text(&note),
    })))
}

async fn read_body(body: Incoming) -> Result<Bytes, Problem> {
    match tokio::time::timeout(IDLE_LIMIT, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let advice = format!("a body may have {LARGEST_BODY} bytes at most");
            Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", advice))
        }
        Ok(Err(error)) => Err(bad_request(format!("cannot read the body: {error}"))),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "too_slow", "no body arrived")),
    }
}

fn parse_answer(approval_id: &str, body: &[u8]) -> Result<Answer, Problem> {
    #[derive(Deserialize)]
    struct Body {
        choice: Choice,
        reason: Option<String>,
    }
    let Body { choice, reason } = serde_json::from_slice(body).map_err(|error| {
        bad_request(format!(r#"send {{"choice": "once|session|always|deny"}}: {error}"#))
    })?;
    Ok(Answer { approval_id: approval_id.to_owned(), choice, reason, by: "http".into() })
}

fn wants_expired(query: &str) -> Result<bool, Problem> {
    let value = query.split('&').find_map(|pair| pair.strip_prefix("expired="));
    value.unwrap_or("false").parse().map_err(|_| bad_request("`expired` is true or false"))
}

fn bad_request(message: impl Into<String>) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, "bad_request", message)
}
