//! The requests that the chat knows of, and the message that shows each to each user.

use std::collections::BTreeMap;

use super::platform::{Sent, Written};
use crate::protocol::approval::{Answer, Event, Request, Resolution};

/// Ended requests stay for a while, so that their messages can be updated and replied to.
const ENDED_KEPT: usize = 200;

#[derive(Default)]
pub struct Board {
    /// Oldest first.
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub request: Request,
    pub resolution: Option<Resolution>,
    /// By user. `None` where the platform refused the message.
    pub posts: BTreeMap<String, Option<Post>>,
}

pub struct Post {
    pub sent: Sent,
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

impl Board {
    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Required(request) => {
                self.entries.retain(|entry| entry.request.approval_id != request.approval_id);
                let entry = Entry { request: *request, resolution: None, posts: BTreeMap::new() };
                self.entries.push(entry);
            }
            Event::Resolved(resolution) => {
                let id = &resolution.approval_id;
                let found = self.entries.iter_mut().find(|it| it.request.approval_id == *id);
                let Some(entry) = found else { return };
                entry.resolution = Some(resolution);
                entry.posts.values_mut().flatten().for_each(|post| post.outdated = true);
                let ended = self.entries.len() - self.waiting().count();
                let oldest = self.entries.extract_if(.., |entry| entry.resolution.is_some());
                oldest.take(ended.saturating_sub(ENDED_KEPT)).for_each(drop);
            }
        }
    }

    /// Records an answer that a supervisor took from us. No event tells of a late one.
    pub fn answered(&mut self, answer: &Answer) {
        let mut ended = self.entries.iter().filter_map(|entry| entry.resolution.as_ref());
        if let Some(mut resolution) = ended.find(|it| it.approval_id == answer.approval_id).cloned()
        {
            resolution.amend(answer);
            self.apply(Event::Resolved(resolution));
        }
    }

    pub fn waiting(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.resolution.is_none())
    }

    pub fn knows(&self, approval_id: &str) -> bool {
        self.entries.iter().any(|entry| entry.request.approval_id == approval_id)
    }

    /// Tries again the prompts that could not be sent to `user`, who has now written to the bot.
    pub fn retry_refused(&mut self, user: &str) {
        for entry in &mut self.entries {
            entry.posts.retain(|owner, post| owner != user || post.is_some());
        }
    }

    pub fn aim(&self, user: &str, written: &Written) -> Aim {
        let at = |entry: &Entry| Aim::At(entry.request.approval_id.clone());
        if let Some(quoted) = &written.reply_to {
            let is_quoted =
                |it: &&Entry| it.sent_to(user).is_some_and(|it| it.message_id == *quoted);
            return self.entries.iter().find(is_quoted).map_or(Aim::Elsewhere, at);
        }
        // A "yes" may be hours old, or a repeat that was meant for the request before.
        let was_seen =
            |entry: &Entry| entry.sent_to(user).is_some_and(|it| it.at.precedes(&written.at));
        match self.waiting().collect::<Vec<_>>()[..] {
            [] => Aim::NothingWaits,
            [only] if was_seen(only) => at(only),
            [_] => Aim::Unseen,
            _ => Aim::Several,
        }
    }
}

impl Entry {
    fn sent_to(&self, user: &str) -> Option<&Sent> {
        Some(&self.posts.get(user)?.as_ref()?.sent)
    }
}
