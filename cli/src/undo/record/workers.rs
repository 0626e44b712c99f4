//! Background work in lanes, so that a mount that stalls holds up only its own.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::base::sync::lock;

/// A lane has a thread only while it has work. Requests that pile up are served as the greatest.
pub struct Workers<Lane, Request> {
    lanes: Mutex<HashMap<Lane, Progress<Request>>>,
    changed: Condvar,
}

struct Progress<Request> {
    wanted: Option<Request>,
    asked: u64,
    served: u64,
    is_busy: bool,
}

/// Stands for one request.
pub struct Ticket<Lane> {
    pub lane: Lane,
    number: u64,
}

impl<Lane, Request> Workers<Lane, Request>
where
    Lane: Clone + Eq + Hash + Send + Sync + 'static,
    Request: Copy + Ord + Send + 'static,
{
    pub fn new() -> Arc<Self> {
        Arc::new(Self { lanes: Mutex::default(), changed: Condvar::new() })
    }

    pub fn request(
        self: &Arc<Self>,
        lane: Lane,
        request: Request,
        work: impl Fn(Request) + Send + Sync + 'static,
    ) -> Ticket<Lane> {
        let mut lanes = lock(&self.lanes);
        let idle = || Progress { wanted: None, asked: 0, served: 0, is_busy: false };
        let progress = lanes.entry(lane.clone()).or_insert_with(idle);
        progress.wanted = progress.wanted.max(Some(request));
        progress.asked += 1;
        let ticket = Ticket { lane: lane.clone(), number: progress.asked };
        if !std::mem::replace(&mut progress.is_busy, true) {
            drop(lanes);
            let workers = Arc::clone(self);
            let spawned = std::thread::Builder::new().spawn(move || workers.serve(&lane, &work));
            // Without a thread, the work is left for the next request.
            if let (Err(_), Some(progress)) = (spawned, lock(&self.lanes).get_mut(&ticket.lane)) {
                progress.is_busy = false;
                progress.served = progress.asked;
            }
        }
        ticket
    }

    fn serve(&self, lane: &Lane, work: &dyn Fn(Request)) {
        loop {
            let mut lanes = lock(&self.lanes);
            let Some(progress) = lanes.get_mut(lane) else { return };
            let Some(request) = progress.wanted.take() else {
                progress.is_busy = false;
                return;
            };
            let asked = progress.asked;
            drop(lanes);
            // A fault in one piece of work must not leave those who wait for it waiting for good.
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(request)));
            if let Some(progress) = lock(&self.lanes).get_mut(lane) {
                progress.served = asked;
            }
            self.changed.notify_all();
        }
    }

    /// Whether the request has been served within the time.
    pub fn wait(&self, ticket: &Ticket<Lane>, patience: Duration) -> bool {
        let is_open = |lanes: &mut HashMap<Lane, Progress<Request>>| {
            lanes.get(&ticket.lane).is_some_and(|progress| progress.served < ticket.number)
        };
        let waited = self.changed.wait_timeout_while(lock(&self.lanes), patience, is_open);
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }
}
