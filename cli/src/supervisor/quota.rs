//! Sharing out the supervisor's descriptors, of which a low hard `ulimit -n` leaves few.
//!
//! Without one, a folder would look empty to the judge and a live process gone. So whatever takes
//! descriptors for each command has a quota, and the quotas together leave some over.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use nix::sys::resource::{Resource, getrlimit};

use crate::base::sync::lock;

/// Open connections of sensors, the waiting ones included.
pub static CONNECTIONS: LazyLock<Quota> = LazyLock::new(|| Quota::share(3, 8));
/// Commands that wait for an answer. They are fewer than the connections, so that harmless commands
/// are judged meanwhile.
pub static WAITING: LazyLock<Quota> = LazyLock::new(|| Quota::share(1, 4));
/// Threads that judge or log. One may run git, which takes several descriptors.
pub static WORKING: LazyLock<Quota> = LazyLock::new(|| Quota::share(1, 32));
/// Threads that count a request's damage.
pub static MEASURING: LazyLock<Quota> = LazyLock::new(|| Quota::share(1, 64));

pub struct Quota {
    free: Mutex<Free>,
    returned: Condvar,
}

struct Free {
    places: u64,
    /// Waking nobody would still cost a system call for each question.
    queued: usize,
}

/// One place in a quota, until it is dropped.
pub struct Place<'a>(&'a Quota);

impl Quota {
    fn share(parts: u64, of: u64) -> Self {
        let limit = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
        let free = Free { places: (limit / of * parts).max(1), queued: 0 };
        Self { free: Mutex::new(free), returned: Condvar::new() }
    }

    pub fn take(&self) -> Place<'_> {
        let mut free = lock(&self.free);
        free.queued += 1;
        let waited = self.returned.wait_while(free, |free| free.places == 0);
        let mut free = waited.unwrap_or_else(PoisonError::into_inner);
        free.queued -= 1;
        free.places -= 1;
        Place(self)
    }

    pub fn try_take(&self) -> Option<Place<'_>> {
        let mut free = lock(&self.free);
        free.places = free.places.checked_sub(1)?;
        Some(Place(self))
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut free = lock(&self.0.free);
        free.places += 1;
        if free.queued > 0 {
            self.0.returned.notify_one();
        }
    }
}
