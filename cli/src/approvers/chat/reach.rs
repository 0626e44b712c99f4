//! Whether `serve` is somebody there for a request.
//!
//! It is, unless the chats turn out to reach none of their users and nobody uses the page or the
//! API. The command should then not wait for an answer that cannot come.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::sync::lock;

/// For how long a client that has left may be expected back, as one that polls is.
const VISIT_LINGERS: Duration = Duration::from_secs(600);

/// For one request, by platform: whether it has reached a user, or still may.
#[derive(Clone)]
pub struct Reach(Arc<Mutex<BTreeMap<&'static str, bool>>>);

impl Reach {
    pub fn new(platforms: impl Iterator<Item = &'static str>) -> Self {
        Self(Arc::new(Mutex::new(platforms.map(|name| (name, true)).collect())))
    }

    /// Records how one platform stands, and returns whether any may reach a user.
    pub fn report(&self, platform: &'static str, may_reach: bool) -> bool {
        let mut platforms = lock(&self.0);
        platforms.insert(platform, may_reach);
        platforms.values().any(|may_reach| *may_reach)
    }
}

/// The clients of the page and the API that have shown the key.
#[derive(Clone, Default)]
pub struct Visits(Arc<Mutex<Visitors>>);

#[derive(Default)]
struct Visitors {
    connected: usize,
    last_left: Option<Instant>,
}

/// Lasts until it is dropped.
pub struct Visit(Visits);

impl Visits {
    pub fn begin(&self) -> Visit {
        lock(&self.0).connected += 1;
        Visit(self.clone())
    }

    pub fn is_anybody_there(&self) -> bool {
        let visitors = lock(&self.0);
        visitors.connected > 0 || visitors.last_left.is_some_and(|at| at.elapsed() < VISIT_LINGERS)
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let mut visitors = lock(&self.0.0);
        visitors.connected -= 1;
        visitors.last_left = Some(Instant::now());
    }
}
