//! Bringing each user's chat up to date, one message at a time.
//!
//! Only replies are queued. Prompts and edits are worked out from the [`Board`] at the moment of
//! sending, so that after a pause nothing stale goes out, and nothing goes to a revoked user.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backoff::Backoff;
use super::board::{Board, Post};
use super::message::Message;
use super::platform::{Failure, Platform};
use super::wording;
use crate::base::text::announce;

const REPLIES_KEPT: usize = 100;

pub struct Delivery<P> {
    platform: Arc<P>,
    replies: VecDeque<(String, Message)>,
    /// Replies to strangers, which never go ahead of a prompt.
    notices: VecDeque<(String, Message)>,
    backoff: Backoff,
    resume_at: Instant,
    /// Users whose last message was refused, which the owner has been told.
    unreachable: BTreeSet<String>,
}

/// The user who was written to, and how that went.
type Attempt = (String, Result<(), Failure>);

impl<P: Platform> Delivery<P> {
    pub fn new(platform: Arc<P>) -> Self {
        Self {
            platform,
            replies: VecDeque::new(),
            notices: VecDeque::new(),
            backoff: Backoff::new(format!("{}: sending", P::NAME)),
            resume_at: Instant::now(),
            unreachable: BTreeSet::new(),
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
    pub fn step(&mut self, board: &mut Board, audience: &BTreeSet<String>) -> Option<Duration> {
        if let Some(pause) = self.resume_at.checked_duration_since(Instant::now()) {
            return Some(pause);
        }
        let platform = &*self.platform;
        self.replies.retain(|(user, _)| audience.contains(user));
        let (user, result) = send_queued(platform, &mut self.replies)
            .or_else(|| send_prompt(platform, board, audience))
            .or_else(|| send_edit(platform, board, audience))
            .or_else(|| send_queued(platform, &mut self.notices))?;
        match result {
            Ok(()) => {
                self.backoff.succeeded();
                self.unreachable.remove(&user);
            }
            Err(Failure::Refused(cause)) => {
                if self.unreachable.insert(user.clone()) {
                    announce(format_args!("{}: cannot write to user {user}: {cause}", P::NAME));
                }
            }
            Err(failure) => self.resume_at = Instant::now() + self.backoff.failed(&failure),
        }
        Some(Duration::ZERO)
    }
}

fn enqueue(queue: &mut VecDeque<(String, Message)>, user: &str, message: Message) {
    if queue.len() == REPLIES_KEPT {
        queue.pop_front();
    }
    queue.push_back((user.to_owned(), message));
}

/// Whether the same call should not be made again.
fn is_final<T>(result: &Result<T, Failure>) -> bool {
    matches!(result, Ok(_) | Err(Failure::Refused(_)))
}

fn send_queued<P: Platform>(
    platform: &P,
    queue: &mut VecDeque<(String, Message)>,
) -> Option<Attempt> {
    let (user, message) = queue.pop_front()?;
    let result = platform.send(&user, &message).map(drop);
    if !is_final(&result) {
        queue.push_front((user.clone(), message));
    }
    Some((user, result))
}

fn send_prompt<P: Platform>(
    platform: &P,
    board: &mut Board,
    audience: &BTreeSet<String>,
) -> Option<Attempt> {
    let mut waiting = board.entries.iter_mut().filter(|entry| entry.resolution.is_none());
    waiting.find_map(|entry| {
        let user = audience.iter().find(|user| !entry.posts.contains_key(*user))?;
        let result = platform.send(user, &wording::prompt(&entry.request, P::LONGEST_MESSAGE));
        if is_final(&result) {
            entry.posts.insert(user.clone(), None);
        }
        let record = |sent| entry.posts.insert(user.clone(), Some(Post { sent, outdated: false }));
        Some((user.clone(), result.map(record).map(drop)))
    })
}

fn send_edit<P: Platform>(
    platform: &P,
    board: &mut Board,
    audience: &BTreeSet<String>,
) -> Option<Attempt> {
    board.entries.iter_mut().find_map(|entry| {
        let resolution = entry.resolution.as_ref()?;
        let mut posts = entry.posts.iter_mut().filter_map(|(user, it)| Some((user, it.as_mut()?)));
        let (user, post) = posts.find(|(user, post)| post.outdated && audience.contains(*user))?;
        let message = wording::ended(&entry.request, resolution, P::LONGEST_MESSAGE);
        let result = platform.edit(user, &post.sent.message_id, &message);
        post.outdated = !is_final(&result);
        Some((user.clone(), result))
    })
}
