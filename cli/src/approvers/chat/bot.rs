//! What the bot does about each thing that a user writes or presses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::access::Access;
use super::delivery::Delivery;
use super::message::{Message, line};
use super::platform::{Action, Incoming, Kind, Platform, Written};
use super::reach::{Reach, Visits};
use super::requests::{Aim, KnownRequests};
use super::setup::Setup;
use super::strangers::Strangers;
use super::{wording, words};
use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, Request, Resolution, client};
use crate::protocol::redact;

/// How soon a user who was just paired or listed hears from the bot.
const RECHECK: Duration = Duration::from_secs(1);
/// Taken in one go, so that a flood of messages cannot keep prompts from going out.
const INPUTS_PER_TURN: usize = 256;
/// It fits on any platform, even if markup doubles it.
const LONGEST_NOTE: usize = 500;

pub enum Input {
    Required(Box<Request>, Reach),
    Resolved(Resolution),
    Shared { approval_id: String, commands: usize },
    Chat(Incoming),
}

pub struct Bot {
    kind: &'static Kind,
    platform: Arc<dyn Platform>,
    paths: Paths,
    strangers: Strangers,
    visits: Visits,
    requests: KnownRequests,
    delivery: Delivery,
    /// Allowed users who have written. When everybody is allowed, no list says whom to write to.
    writers: BTreeSet<String>,
    announced: Vec<String>,
}

impl Bot {
    pub fn new(
        kind: &'static Kind,
        platform: Arc<dyn Platform>,
        setup: &Setup<'_>,
        visits: Visits,
    ) -> Self {
        let mut bot = Self {
            delivery: Delivery::new(kind, Arc::clone(&platform), setup.paths.clone()),
            kind,
            platform,
            paths: setup.paths.clone(),
            strangers: Strangers::new(kind, setup),
            visits,
            requests: KnownRequests::default(),
            writers: BTreeSet::new(),
            announced: Vec::new(),
        };
        bot.access();
        bot
    }

    pub fn run(mut self, inputs: &Receiver<Input>) {
        loop {
            let audience = self.audience();
            for user in self.strangers.newly_paired(&audience) {
                self.delivery.reply(&user, wording::paired());
            }

            let pause = self.delivery.step(&mut self.requests, &audience).unwrap_or(RECHECK);
            self.delivery.give_up(&mut self.requests, &audience, self.visits.is_anybody_there());
            let first = match inputs.recv_timeout(pause.min(RECHECK)) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for input in first.into_iter().chain(inputs.try_iter()).take(INPUTS_PER_TURN) {
                match input {
                    Input::Required(request, reach) => self.requests.add(*request, reach),
                    Input::Resolved(resolution) => self.requests.resolve(resolution),
                    Input::Shared { approval_id, commands } => {
                        self.requests.share(&approval_id, commands)
                    }
                    Input::Chat(incoming) => self.handle(incoming),
                }
            }
        }
    }

    /// Reads who is allowed now, and tells the owner what is newly amiss with that.
    fn access(&mut self) -> Access {
        let access = Access::load(&self.paths, self.kind);
        let warnings = access.warnings(self.kind);
        for warning in warnings.iter().filter(|warning| !self.announced.contains(warning)) {
            announce(format_args!("warning: {}: {warning}", self.kind.name));
        }
        self.announced = warnings;
        access
    }

    fn audience(&mut self) -> BTreeSet<String> {
        let access = self.access();
        self.writers.retain(|user| access.allows(user));
        &access.users | &self.writers
    }

    fn handle(&mut self, Incoming { user, name, action, .. }: Incoming) {
        let access = self.access();
        let user = self.as_listed(user, &access);
        let allowed = access.allows(&user);
        if allowed && !matches!(action, Action::Missed { .. }) {
            self.writers.insert(user.clone());
            self.requests.retry_missed(&user);
        }
        match action {
            Action::Wrote(written) if allowed => {
                if let Some(reply) = self.read(&user, &written) {
                    self.delivery.reply(&user, reply);
                }
            }
            Action::Wrote(_) => {
                if let Some(reply) = self.strangers.greet(&user, &name) {
                    self.delivery.reply_to_stranger(&user, reply);
                }
            }
            Action::Pressed { press_id, approval_id, choice } => {
                let note = match allowed {
                    true => self.answer(&user, &approval_id, choice, None),
                    false => Err(wording::NOT_ALLOWED.to_owned()),
                };
                match (press_id, note) {
                    (Some(id), Ok(note) | Err(note)) => self.platform.acknowledge(&id, &note),
                    (None, Ok(_)) if self.will_show_outcome(&user, &approval_id) => {}
                    (None, Ok(note) | Err(note)) if allowed => {
                        self.delivery.reply(&user, Message::plain(note))
                    }
                    (None, _) if self.strangers.are_ignored => {}
                    (None, Ok(note) | Err(note)) => {
                        self.delivery.reply_to_stranger(&user, Message::plain(note))
                    }
                }
            }
            Action::Missed { message_id, failure } => {
                self.delivery.missed(&mut self.requests, &user, &message_id, &failure);
            }
        }
    }

    /// The name under which the lists know a user, which may not be the id that their messages carry.
    fn as_listed(&self, user: String, access: &Access) -> String {
        if access.users.contains(&user) {
            return user;
        }
        let mut addresses = self.platform.addresses_of(&user).into_iter();
        addresses.find(|address| access.users.contains(address)).unwrap_or(user)
    }

    /// Acts on an allowed user's message, and returns the reply.
    fn read(&self, user: &str, written: &Written) -> Option<Message> {
        let waiting: Vec<_> = self.requests.waiting().map(|entry| &entry.request).collect();
        let Some(typed) = words::read(&written.text, |id| self.requests.find(id).is_some()) else {
            return Some(wording::status(waiting.len()));
        };
        let named = typed.approval_id.map(|id| Aim::At(id.to_owned()));
        Some(match named.unwrap_or_else(|| self.requests.aim(user, written)) {
            Aim::At(id) => match self.answer(user, &id, typed.choice, typed.reason) {
                // There the outcome comes as a new message, and says the same.
                Ok(_) if !self.kind.format.can_edit && self.will_show_outcome(user, &id) => {
                    return None;
                }
                Ok(note) | Err(note) => Message::plain(note),
            },
            Aim::NothingWaits => wording::status(0),
            Aim::Several => wording::which_one(&waiting, &self.kind.format),
            Aim::Unseen => wording::written_too_early(),
            Aim::Elsewhere => wording::not_a_request(),
        })
    }

    fn will_show_outcome(&self, user: &str, approval_id: &str) -> bool {
        self.requests.find(approval_id).is_some_and(|entry| entry.shown_to(user).is_some())
    }

    /// Returns what came of the answer, or why it was not taken, in a sentence.
    fn answer(
        &self,
        user: &str,
        id: &str,
        choice: Choice,
        reason: Option<&str>,
    ) -> Result<String, String> {
        let reason = reason.map(str::to_owned);
        let by = format!("{}:{user}", self.kind.name);
        let shown = |note: &str| line(&redact::text(note), LONGEST_NOTE);
        match client::answer(&self.paths, Answer { approval_id: id.to_owned(), choice, reason, by })
        {
            Ok(note) => Ok(shown(&note)),
            Err(Rejection::Unknown(_) | Rejection::AlreadyAnswered(_)) => {
                Err("That request was already answered, or has ended.".to_owned())
            }
            Err(rejection) => Err(shown(&format!("Not answered: {rejection}"))),
        }
    }
}
