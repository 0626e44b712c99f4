//! The events of one session or of all, as one stream that outlasts a supervisor's restart.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::client::{self, Subscription};
use super::{Choice, Event, Outcome, Resolution};
use crate::base::paths::Paths;

const RESCAN: Duration = Duration::from_millis(100);
/// Whoever follows all sessions holds a shared lock on this file in the runtime folder. A new
/// session thus knows that somebody is there before they have found it.
const PRESENCE: &str = "approvers.lock";

/// Follows all of the user's sessions, present and future, until the process ends. `deliver` is
/// called from other threads, and each `Required` is followed by its `Resolved`.
pub fn follow_all(
    paths: &Paths,
    deliver: impl Fn(Event) + Send + Sync + 'static,
) -> io::Result<()> {
    follow_all_and_late(paths, deliver, drop)
}

/// The same, and gives `amend` each late answer to a request that has timed out.
pub fn follow_all_and_late(
    paths: &Paths,
    deliver: impl Fn(Event) + Send + Sync + 'static,
    amend: impl Fn(Resolution) + Send + Sync + 'static,
) -> io::Result<()> {
    let presence = File::create(paths.make_runtime_dir()?.join(PRESENCE))?;
    presence.lock_shared()?;
    let paths = paths.clone();
    let takers = Arc::new((deliver, amend));
    thread::Builder::new().spawn(move || {
        let _presence = presence;
        let mut followed: HashMap<PathBuf, JoinHandle<()>> = HashMap::new();
        loop {
            followed.retain(|_, thread| !thread.is_finished());
            for dir in client::session_dirs(&paths) {
                if followed.contains_key(&dir) {
                    continue;
                }
                let takers = Arc::clone(&takers);
                let own_dir = dir.clone();
                let relay = move || drop(relay(&own_dir, &takers.0, &takers.1));
                followed.extend(thread::Builder::new().spawn(relay).map(|thread| (dir, thread)));
            }
            thread::sleep(RESCAN);
        }
    })?;
    Ok(())
}

/// Follows the session in `dir` until it ends, as [`follow_all`] does. It counts as somebody there
/// from the moment that this returns.
pub fn follow_one(dir: &Path, deliver: impl Fn(Event) + Send + 'static) -> io::Result<()> {
    let first = Subscription::open(dir)?;
    let dir = dir.to_owned();
    thread::Builder::new().spawn(move || {
        drain(first, &deliver, &drop);
        while relay(&dir, &deliver, &drop).is_ok() {}
    })?;
    Ok(())
}

/// Whether anything follows all sessions.
pub fn somebody_follows_all(paths: &Paths) -> bool {
    paths.runtime_dirs().any(|dir| {
        File::open(dir.join(PRESENCE))
            .is_ok_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
    })
}

fn relay(dir: &Path, deliver: &impl Fn(Event), amend: &impl Fn(Resolution)) -> io::Result<()> {
    Subscription::open(dir).map(|events| drain(events, deliver, amend))
}

fn drain(events: Subscription, deliver: &impl Fn(Event), amend: &impl Fn(Resolution)) {
    let mut open: HashSet<(String, String)> = HashSet::new();
    for event in events {
        let is_in_time = match &event {
            Event::Required(new) => open.insert((new.approval_id.clone(), new.run_id.clone())),
            Event::Resolved(old) => open.remove(&(old.approval_id.clone(), old.run_id.clone())),
            Event::Shared { .. } => true,
        };
        match event {
            Event::Resolved(late) if !is_in_time => amend(late),
            event => deliver(event),
        }
    }
    // Requests die with their supervisor.
    for (approval_id, run_id) in open {
        let outcome = Outcome::Withdrawn;
        let choice = Choice::Deny;
        let gone = Resolution { approval_id, run_id, outcome, choice, by: None, reason: None };
        deliver(Event::Resolved(gone));
    }
}
