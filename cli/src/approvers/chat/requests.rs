//! The requests that the chat knows of, and the message that shows each to each user.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::platform::{Failure, Sent, Written};
use super::reach::Reach;
use crate::protocol::approval::{Outcome, Request, Resolution};

/// Ended requests stay for a while, so that their messages can be updated and replied to.
const ENDED_KEPT: usize = 200;
/// For how long a supervisor takes a late approval.
const LATE: Duration = Duration::from_secs(600);
/// How many of the requests that timed out unseen a returning user is sent.
const MOST_OWED: usize = 3;

#[derive(Default)]
pub struct KnownRequests {
    /// Oldest first.
    pub entries: Vec<KnownRequest>,
}

pub struct KnownRequest {
    pub request: Request,
    pub resolution: Option<Resolution>,
    /// The resolution is an answer that came after the time had run out.
    pub is_late: bool,
    /// When it came, or when it ended.
    pub since: Instant,
    /// By user.
    pub posts: BTreeMap<String, Post>,
    /// `None` once the supervisor has been told that nobody was reached.
    pub reach: Option<Reach>,
}

pub enum Post {
    Shown(Shown),
    Refused,
    Unreachable,
    /// It timed out unseen, and its user is back in time to approve it late.
    Owed,
}

pub struct Shown {
    pub sent: Sent,
    /// The message that stands in for an edit.
    pub sequel: Option<String>,
    /// It does not show the latest resolution yet.
    pub outdated: bool,
}

/// Which request a word without an id is about.
pub enum Aim {
    At(String),
    NothingWaits,
    Several,
    /// One waits, but the user had not seen it when they wrote.
    Unseen,
    /// They replied to some other message.
    Elsewhere,
}

impl KnownRequests {
    pub fn add(&mut self, request: Request, reach: Reach) {
        self.entries.retain(|entry| entry.request.approval_id != request.approval_id);
        let since = Instant::now();
        let posts = BTreeMap::new();
        self.entries.push(KnownRequest {
            request,
            resolution: None,
            is_late: false,
            since,
            posts,
            reach: Some(reach),
        });
    }

    pub fn resolve(&mut self, resolution: Resolution) {
        let id = &resolution.approval_id;
        let found = self.entries.iter_mut().find(|it| it.request.approval_id == *id);
        let Some(entry) = found else { return };
        entry.is_late = entry.resolution.is_some();
        entry.resolution = Some(resolution);
        entry.since = Instant::now();
        for shown in entry.posts.values_mut().filter_map(Post::shown) {
            shown.outdated = true;
        }
        let ended = self.entries.len() - self.waiting().count();
        let oldest = self.entries.extract_if(.., |entry| entry.resolution.is_some());
        for forgotten in oldest.take(ended.saturating_sub(ENDED_KEPT)) {
            drop(forgotten);
        }
    }

    /// Notes how many identical commands wait for a request.
    pub fn share(&mut self, approval_id: &str, commands: usize) {
        let found = self.entries.iter_mut().find(|it| it.request.approval_id == approval_id);
        if let Some(entry) = found {
            entry.request.commands = commands;
        }
    }

    pub fn waiting(&self) -> impl Iterator<Item = &KnownRequest> {
        self.entries.iter().filter(|entry| entry.resolution.is_none())
    }

    pub fn find(&self, approval_id: &str) -> Option<&KnownRequest> {
        self.entries.iter().find(|entry| entry.request.approval_id == approval_id)
    }

    /// Tries again what could not be sent to `user`, who has now been heard from.
    pub fn retry_missed(&mut self, user: &str) {
        let mut owed = 0;
        for entry in self.entries.iter_mut().rev() {
            if !matches!(entry.posts.get(user), Some(Post::Refused | Post::Unreachable)) {
                continue;
            }
            entry.posts.remove(user);
            let timed_out =
                entry.resolution.as_ref().is_some_and(|it| it.outcome == Outcome::Timeout);
            if timed_out && entry.since.elapsed() < LATE && owed < MOST_OWED {
                entry.posts.insert(user.to_owned(), Post::Owed);
                owed += 1;
            }
        }
    }

    /// Takes back a prompt that the platform had accepted, and returns its request.
    pub fn missed(&mut self, user: &str, message_id: &str, failure: &Failure) -> Option<&Request> {
        let is_it = |shown: &Shown| shown.sent.message_id == message_id;
        let entry =
            self.entries.iter_mut().find(|entry| entry.shown_to(user).is_some_and(is_it))?;
        entry.posts.insert(user.to_owned(), Post::failed(failure));
        Some(&entry.request)
    }

    pub fn aim(&self, user: &str, written: &Written) -> Aim {
        let at = |entry: &KnownRequest| Aim::At(entry.request.approval_id.clone());
        if let Some(quoted) = &written.reply_to {
            let is_quoted =
                |it: &Shown| it.sent.message_id == *quoted || it.sequel.as_ref() == Some(quoted);
            let found = self.entries.iter().find(|it| it.shown_to(user).is_some_and(is_quoted));
            return found.map_or(Aim::Elsewhere, at);
        }
        // A "yes" may be hours old, or a repeat that was meant for the request before.
        let was_seen = |entry: &KnownRequest| {
            entry.shown_to(user).is_some_and(|it| it.sent.at.precedes(&written.at))
        };
        match self.waiting().collect::<Vec<_>>()[..] {
            [] => Aim::NothingWaits,
            [only] if was_seen(only) => at(only),
            [_] => Aim::Unseen,
            _ => Aim::Several,
        }
    }
}

impl KnownRequest {
    pub fn shown_to(&self, user: &str) -> Option<&Shown> {
        match self.posts.get(user)? {
            Post::Shown(shown) => Some(shown),
            _ => None,
        }
    }

    pub fn is_due(&self, user: &str) -> bool {
        self.posts.get(user).map_or(self.resolution.is_none(), |post| matches!(post, Post::Owed))
    }
}

impl Post {
    pub fn failed(failure: &Failure) -> Self {
        if matches!(failure, Failure::Unreachable(_)) { Self::Unreachable } else { Self::Refused }
    }

    pub fn shown(&mut self) -> Option<&mut Shown> {
        match self {
            Self::Shown(shown) => Some(shown),
            _ => None,
        }
    }
}
