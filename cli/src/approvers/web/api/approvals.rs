//! Listing and answering requests, and what became of earlier ones.

use serde::Deserialize;
use serde_json::json;

use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, client};
use crate::protocol::redact;

const DECISIONS_A_PAGE: usize = 50;

/// Through what an answer came, for the audit log.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Via {
    #[default]
    Http,
    Page,
}

impl Via {
    pub fn name(self) -> String {
        match self {
            Self::Http => "http".into(),
            Self::Page => "web page".into(),
        }
    }
}

pub fn list(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let listing = client::Listing::of_flags(input.flag("expired")?, input.flag("approved")?);
    let requests = client::pending(&server.paths, listing)?;
    Ok(response::json(&requests.iter().map(redact::request).collect::<Vec<_>>()))
}

pub fn resolve(server: &Server, approval_id: &str, input: &Input) -> Result<Response, Problem> {
    #[derive(Deserialize)]
    struct Body {
        choice: Choice,
        reason: Option<String>,
        #[serde(default)]
        via: Via,
    }
    let Body { choice, reason, via } = serde_json::from_slice(&input.body).map_err(|error| {
        Problem::bad_request(format!(
            r#"send {{"choice": "once|session|always|relax|deny"}}: {error}"#
        ))
    })?;
    let note =
        answer(server, Answer { approval_id: approval_id.into(), choice, reason, by: via.name() })?;
    let message = redact::text(&note);
    Ok(response::json(&json!({ "approval_id": approval_id, "choice": choice, "message": message })))
}

/// A session forgets its ids when it ends, and a second answer must still be a conflict.
pub fn answer(server: &Server, answer: Answer) -> Result<String, Rejection> {
    let approval_id = answer.approval_id.clone();
    match client::answer(&server.paths, answer) {
        Ok(note) => {
            server.hub.note_id(&approval_id);
            Ok(note)
        }
        Err(Rejection::Unknown(id)) if server.hub.has_seen(&id) || server.history.knows(&id) => {
            Err(Rejection::AlreadyAnswered(id))
        }
        Err(other) => Err(other),
    }
}

pub fn decisions(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let page = input.page(DECISIONS_A_PAGE)?;
    let mut all = server.history.decisions(|decision| !decision.is_automatic());
    all.sort_by_key(|decision| std::cmp::Reverse(decision.latest_news_ms()));
    Ok(response::page(&page.of(&all).map(|it| &**it).collect::<Vec<_>>(), all.len()))
}
