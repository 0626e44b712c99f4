//! Listing sessions.

use crate::approvers::web::Server;
use crate::approvers::web::history::ListedRun;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::protocol::approval::client;
use crate::protocol::redact;

pub fn list(server: &Server, _: &str, input: &Input) -> Result<Response, Problem> {
    let page = input.page(usize::MAX)?;
    let running = client::runs(&server.paths)?;
    let mut runs = if input.flag("ended")? { server.history.runs() } else { Vec::new() };
    runs.retain(|old| running.iter().all(|run| run.run_id != old.run.run_id));
    runs.extend(running.iter().map(redact::run).map(ListedRun::running));
    runs.sort_by_key(|it| it.run.started_at_ms);
    Ok(response::page(&page.of(&runs).collect::<Vec<_>>(), runs.len()))
}
