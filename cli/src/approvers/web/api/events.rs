//! Opening event streams.

use hyper::StatusCode;

use crate::approvers::web::Server;
use crate::approvers::web::frames::Dialect;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::stream::{self, EventStream};

pub fn of_all(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    open(server, None, input)
}

pub fn of_run(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    if !stream::is_running(&server.paths, run_id) {
        let advice = "no running session has this id; /v1/runs lists them";
        return Err(Problem::new(StatusCode::NOT_FOUND, "unknown_run", advice));
    }
    open(server, Some(run_id.into()), input)
}

fn open(server: &Server, run_id: Option<String>, input: &Input) -> Result<Response, Problem> {
    let dialect = match input.text("events").as_deref() {
        None => Dialect::Own,
        Some("hermes") => Dialect::Hermes,
        Some(_) => return Err(Problem::bad_request("`events` is hermes, or is left out")),
    };
    let queue = server.hub.subscribe(run_id, dialect).ok_or_else(|| {
        let advice = "too many event streams are open; close one and try again";
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too_many_streams", advice)
    })?;
    Ok(response::with_body("text/event-stream", EventStream(queue)))
}
