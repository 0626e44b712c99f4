//! Hermes Agent 0.19's own approval route, for clients that were written for its API server.

use hyper::StatusCode;
use serde_json::{Map, Value, json};

use super::approvals::{self, Via};
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::{Server, stream};
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, client};

pub fn is_own_path(path: &str) -> bool {
    path.strip_prefix("/v1/runs/").is_some_and(|rest| rest.ends_with("/approval"))
}

/// Answers the session's oldest request, or all that wait.
pub fn respond(server: &Server, run_id: &str, input: &Input) -> Result<Response, Problem> {
    let is_running = stream::is_running(&server.paths, run_id);
    if !is_running && server.history.run(run_id).is_none() {
        let advice = "no session has this id; /v1/runs lists them";
        return Err(Problem::new(StatusCode::NOT_FOUND, "run_not_found", advice));
    }
    let body: Map<String, Value> = serde_json::from_slice(&input.body)
        .map_err(|error| Problem::bad_request(format!("send a JSON object: {error}")))?;
    let choice = body.get("choice").and_then(choice_in).ok_or_else(|| {
        let advice = "`choice` is once, session, always or deny";
        Problem::new(StatusCode::BAD_REQUEST, "invalid_approval_choice", advice)
    })?;
    if !is_running {
        let advice = "this session has ended";
        return Err(Problem::new(StatusCode::CONFLICT, "approval_not_active", advice));
    }
    let all = ["all", "resolve_all"].iter().any(|key| body.get(*key).is_some_and(is_yes));
    let reason = body.get("reason").and_then(Value::as_str).map(String::from);
    let mut waiting = client::pending(&server.paths, client::Listing::Waiting)?;
    waiting.retain(|request| request.run_id == run_id);
    // If the oldest is answered elsewhere meanwhile, this answer must not pass to the next.
    waiting.truncate(if all { usize::MAX } else { 1 });
    let mut resolved = 0;
    for request in waiting {
        let approval_id = request.approval_id;
        let by = Via::Http.name();
        match approvals::answer(server, Answer { approval_id, choice, reason: reason.clone(), by })
        {
            Ok(_) => resolved += 1,
            // The answer to an earlier one has released it.
            Err(Rejection::AlreadyAnswered(_) | Rejection::Unknown(_)) => {
                resolved +=
                    usize::from(resolved > 0 && matches!(choice, Choice::Session | Choice::Always));
            }
            Err(other) => return Err(other.into()),
        }
    }
    if resolved == 0 {
        let advice = "no request of this session is waiting";
        return Err(Problem::new(StatusCode::CONFLICT, "approval_not_pending", advice));
    }
    Ok(response::json(&json!({
        "object": "hermes.run.approval_response",
        "run_id": run_id,
        "choice": choice,
        "resolved": resolved,
    })))
}

/// A problem in the envelope that Hermes has from OpenAI's API.
pub fn refusal(problem: Problem) -> Response {
    problem.into_response_as(|code, message| {
        let code = if code == "unauthorized" { "invalid_api_key" } else { code };
        let kind = "invalid_request_error";
        json!({ "error": { "message": message, "type": kind, "param": null, "code": code } })
    })
}

fn choice_in(value: &Value) -> Option<Choice> {
    match value.as_str()?.trim().to_lowercase().as_str() {
        "approve" | "approved" | "allow" => Some(Choice::Once),
        name => Choice::ALL.into_iter().find(|choice| choice.name() == name),
    }
}

fn is_yes(value: &Value) -> bool {
    match value {
        Value::Bool(yes) => *yes,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => ["1", "true", "yes", "on"].contains(&&*text.trim().to_lowercase()),
        _ => false,
    }
}
