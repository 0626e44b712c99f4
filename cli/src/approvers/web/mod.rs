//! `hermes-shim serve`: the HTTP API, its event streams and the web page.
//!
//! It is one more approver. Lists and answers go straight to the sessions' supervisors; the
//! [`hub`] only remembers what waits, to replay it, and the [`history`] comes from the audit log.
//! Events are redacted once, as they enter.
//!
//! A request passes [`listener`] (limits), then [`admission`] (Host, Origin, key), then
//! [`routes`]. One thread serves all connections; the handlers in [`api`] run on a small pool.

mod admission;
mod api;
mod frames;
mod history;
mod hub;
mod input;
mod listener;
mod page;
mod response;
mod review;
mod routes;
mod stream;

use std::net::TcpListener;
use std::sync::Arc;

pub use admission::{API_KEY_VARIABLE, Admission, ApiKey};

use crate::approvers::chat::{Chat, Visits};
use crate::base::paths::Paths;
use crate::protocol::approval::{Event, feed};
use crate::protocol::redact;

pub struct Server {
    paths: Paths,
    admission: Admission,
    visits: Visits,
    hub: Arc<hub::Hub>,
    history: Arc<history::History>,
    cache: review::Cache,
}

impl Server {
    /// Starts following the user's sessions, which from now on count it as somebody there.
    pub fn start(paths: Paths, admission: Admission, chat: Chat) -> std::io::Result<Self> {
        let hub = Arc::new(hub::Hub::default());
        let history = Arc::new(history::History::new(&paths));
        let fed = Arc::clone(&hub);
        let told = Arc::clone(&history);
        let visits = chat.visits.clone();
        let late_chat = chat.clone();
        let deliver = move |event| {
            let event = redact::event(&event);
            chat.tell(&event);
            fed.publish(event, &told);
        };
        let amend = move |late| late_chat.tell(&redact::event(&Event::Resolved(late)));
        feed::follow_all_and_late(&paths, deliver, amend)?;
        stream::start_upkeep(paths.clone(), Arc::clone(&hub))?;
        Ok(Self { cache: review::Cache::default(), paths, admission, visits, hub, history })
    }

    /// Serves until the process ends.
    pub fn run(self, socket: TcpListener) -> std::io::Result<()> {
        listener::serve(socket, Arc::new(self))
    }
}
