//! Seeing and revoking what is always allowed.

use hyper::StatusCode;
use serde_json::{Value, json};

use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::audit::{Event, Log};
use crate::base::text::announce;
use crate::config::Config;
use crate::config::allowlist::{self, AllowlistEntry};
use crate::protocol::redact;

pub fn list(server: &Server, _: &str, _: &Input) -> Result<Response, Problem> {
    let config = Config::load(&server.paths).map_err(Problem::failed)?;
    let origin = config.origin("command_allowlist").to_string();
    let describe = |entry: &AllowlistEntry| {
        json!({
            "id": entry.id(),
            "entry": redact::text(&entry.to_string()),
            "allows": redact::text(&entry.in_words()),
            "description": entry.danger(),
            "broad": entry.is_broad(),
            "origin": origin,
        })
    };
    Ok(response::json(&Value::from_iter(config.allowlist.iter().map(describe))))
}

/// Running sessions look at the file before they judge, so it holds for their next command.
pub fn revoke(server: &Server, id: &str, _: &Input) -> Result<Response, Problem> {
    let unknown = || {
        let advice = "no entry has this id; it may have been revoked already";
        Problem::new(StatusCode::NOT_FOUND, "unknown_entry", advice)
    };
    let config = Config::load(&server.paths).map_err(Problem::failed)?;
    let entry = config.allowlist.iter().find(|entry| entry.id() == id).ok_or_else(unknown)?;
    if !allowlist::remove(&server.paths, entry).map_err(Problem::failed)? {
        return Err(unknown());
    }
    let message = redact::text(&format!("Removed `{entry}` from the allowlist."));
    let log = Log::new(&server.paths, config.audit_max_bytes);
    log.record("", Event::Notice { message: message.clone() }).unwrap_or_else(announce);
    Ok(response::json(&json!({ "id": id, "message": message })))
}
