//! Bringing each user's chat up to date, one message at a time.
//!
//! Only replies are queued. Prompts and edits are worked out from the [`KnownRequests`] at the moment of
//! sending, so that after a pause nothing stale goes out, and nothing goes to a revoked user.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::card;
use super::message::Message;
use super::platform::{Failure, Kind, Platform};
use super::requests::{KnownRequests, Post, Shown};
use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::protocol::approval::wire::Call;
use crate::protocol::approval::{Request, client};

const REPLIES_KEPT: usize = 100;
/// Within this time every other approver has found a new session.
const OTHERS_ARRIVE: Duration = Duration::from_secs(2);

pub struct Delivery {
    kind: &'static Kind,
    platform: Arc<dyn Platform>,
    paths: Paths,
    replies: VecDeque<(String, Message)>,
    /// Replies to strangers, which never go ahead of a prompt.
    notices: VecDeque<(String, Message)>,
    backoff: Backoff,
    resume_at: Instant,
    /// The users who cannot be written to, which the owner has been told. `None` is all of them.
    reported: BTreeSet<Option<String>>,
}

/// The user who was written to, and how that went.
type Attempt = (String, Result<(), Failure>);

impl Delivery {
    pub fn new(kind: &'static Kind, platform: Arc<dyn Platform>, paths: Paths) -> Self {
        Self {
            kind,
            platform,
            paths,
            replies: VecDeque::new(),
            notices: VecDeque::new(),
            backoff: Backoff::new(format!("{}: sending", kind.name)),
            resume_at: Instant::now(),
            reported: BTreeSet::new(),
        }
    }

    pub fn reply(&mut self, user: &str, message: Message) {
        enqueue(&mut self.replies, user, message);
    }

    pub fn reply_to_stranger(&mut self, user: &str, message: Message) {
        enqueue(&mut self.notices, user, message);
    }

    /// Sends the most urgent message. Returns how long to wait before the next call, or `None`
    /// when all is up to date.
    pub fn step(
        &mut self,
        requests: &mut KnownRequests,
        audience: &BTreeSet<String>,
    ) -> Option<Duration> {
        if let Some(pause) = self.resume_at.checked_duration_since(Instant::now()) {
            return Some(pause);
        }
        self.replies.retain(|(user, _)| audience.contains(user));
        let (user, result) = send_queued(&*self.platform, &mut self.replies)
            .or_else(|| self.send_prompt(requests, audience))
            .or_else(|| self.send_edit(requests, audience))
            .or_else(|| send_queued(&*self.platform, &mut self.notices))?;
        match result {
            Ok(()) => {
                self.backoff.succeeded();
                self.backoff.reset();
                self.reported.retain(|other| other.as_ref().is_some_and(|other| *other != user));
            }
            Err(failure) if failure.is_final() => self.report(&user, &failure),
            Err(failure) => self.resume_at = Instant::now() + self.backoff.failed(&failure),
        }
        Some(Duration::ZERO)
    }

    /// Takes the platform's later word that a message did not arrive.
    pub fn missed(
        &mut self,
        requests: &mut KnownRequests,
        user: &str,
        message_id: &str,
        failure: &Failure,
    ) {
        if let Some(request) = requests.missed(user, message_id, failure) {
            self.log_miss(request, user, failure);
        }
        self.report(user, failure);
    }

    /// Lets go the requests that no platform can show to anybody; see [`super::reach`].
    pub fn give_up(
        &self,
        requests: &mut KnownRequests,
        audience: &BTreeSet<String>,
        has_visitors: bool,
    ) {
        for entry in requests.entries.iter_mut().filter(|entry| entry.resolution.is_none()) {
            let Some(reach) = &entry.reach else { continue };
            let is_missed = |user| matches!(entry.posts.get(user), Some(Post::Unreachable));
            let may_reach = reach.report(self.kind.name, !audience.iter().all(is_missed));
            // With no user at all, somebody may be pairing for the sake of this very request.
            if may_reach
                || has_visitors
                || audience.is_empty()
                || entry.since.elapsed() < OTHERS_ARRIVE
            {
                continue;
            }
            entry.reach = None;
            let approval_id = entry.request.approval_id.clone();
            client::tell(&self.paths, &entry.request.run_id, Call::Leave { approval_id });
        }
    }

    fn report(&mut self, user: &str, failure: &Failure) {
        let user = Some(user.to_owned()).filter(|_| !matches!(failure, Failure::Revoked(_)));
        let whom = user.as_ref().map_or("anybody".to_owned(), |user| format!("user {user}"));
        if self.reported.insert(user) {
            announce(format_args!("{}: cannot write to {whom}: {failure}", self.kind.name));
        }
    }

    fn log_miss(&self, request: &Request, user: &str, failure: &Failure) {
        let approval_id = request.approval_id.clone();
        let why = failure.to_string();
        let user = format!("{}:{user}", self.kind.name);
        client::tell(&self.paths, &request.run_id, Call::Undelivered { approval_id, user, why });
    }

    fn send_prompt(
        &self,
        requests: &mut KnownRequests,
        audience: &BTreeSet<String>,
    ) -> Option<Attempt> {
        requests.entries.iter_mut().find_map(|entry| {
            let user = audience.iter().find(|user| entry.is_due(user))?;
            let message = match &entry.resolution {
                None => card::prompt(&entry.request, &self.kind.format),
                Some(resolution) => card::ended(&entry.request, resolution, &self.kind.format),
            };
            let result = self.platform.send(user, &message).map(|sent| {
                let shown = Shown { sent, sequel: None, outdated: false };
                entry.posts.insert(user.clone(), Post::Shown(shown));
            });
            if let Some(failure) = result.as_ref().err().filter(|failure| failure.is_final()) {
                entry.posts.insert(user.clone(), Post::failed(failure));
                self.log_miss(&entry.request, user, failure);
            }
            Some((user.clone(), result))
        })
    }

    fn send_edit(
        &self,
        requests: &mut KnownRequests,
        audience: &BTreeSet<String>,
    ) -> Option<Attempt> {
        requests.entries.iter_mut().find_map(|entry| {
            let resolution = entry.resolution.as_ref()?;
            let mut posts =
                entry.posts.iter_mut().filter_map(|(user, it)| Some((user, it.shown()?)));
            let (user, post) =
                posts.find(|(user, post)| post.outdated && audience.contains(*user))?;
            let compose = if entry.is_late { card::answered_late } else { card::ended };
            let message = compose(&entry.request, resolution, &self.kind.format);
            let result = self.platform.edit(user, &post.sent.message_id, &message);
            post.outdated = is_to_be_repeated(&result);
            Some((user.clone(), result.map(|sequel| post.sequel = sequel)))
        })
    }
}

fn enqueue(queue: &mut VecDeque<(String, Message)>, user: &str, message: Message) {
    if queue.len() == REPLIES_KEPT {
        queue.pop_front();
    }
    queue.push_back((user.to_owned(), message));
}

fn is_to_be_repeated<T>(result: &Result<T, Failure>) -> bool {
    result.as_ref().is_err_and(|failure| !failure.is_final())
}

fn send_queued(
    platform: &dyn Platform,
    queue: &mut VecDeque<(String, Message)>,
) -> Option<Attempt> {
    let (user, message) = queue.pop_front()?;
    let result = platform.send(&user, &message).map(drop);
    if is_to_be_repeated(&result) {
        queue.push_front((user.clone(), message));
    }
    Some((user, result))
}
