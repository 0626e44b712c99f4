//! What the bot does about each thing that a user writes or presses.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::access::Access;
use super::board::{Aim, Board};
use super::delivery::Delivery;
use super::message::{Message, line};
use super::platform::{Action, Incoming, Platform, Written};
use super::{wording, words};
use crate::approvers::pairing::{self, Code, Offer, Store};
use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::config::DmBehavior;
use crate::protocol::approval::wire::Rejection;
use crate::protocol::approval::{Answer, Choice, Event, client};
use crate::protocol::redact;

/// How soon a user who was just paired or listed hears from the bot.
const RECHECK: Duration = Duration::from_secs(1);
/// Taken in one go, so that a flood of messages cannot keep prompts from going out.
const INPUTS_PER_TURN: usize = 256;
const LONGEST_NAME: usize = 80;
const LONGEST_NOTE: usize = 1000;

pub enum Input {
    Event(Event),
    Chat(Incoming),
}

pub struct Bot<P> {
    platform: Arc<P>,
    paths: Paths,
    strangers: DmBehavior,
    board: Board,
    delivery: Delivery<P>,
    /// Allowed users who have written. When everybody is allowed, no list says whom to write to.
    visitors: BTreeSet<String>,
    /// Users who were given a code, and are told when it is approved.
    applicants: BTreeSet<String>,
    announced: Vec<String>,
}

impl<P: Platform> Bot<P> {
    pub fn new(platform: Arc<P>, paths: Paths, strangers: DmBehavior) -> Self {
        let mut bot = Self {
            delivery: Delivery::new(Arc::clone(&platform)),
            platform,
            paths,
            strangers,
            board: Board::default(),
            visitors: BTreeSet::new(),
            applicants: BTreeSet::new(),
            announced: Vec::new(),
        };
        bot.access();
        bot
    }

    pub fn run(mut self, inputs: &Receiver<Input>) {
        loop {
            let audience = self.audience();
            for user in self.applicants.intersection(&audience) {
                self.delivery.reply(user, wording::paired());
            }
            self.applicants.retain(|user| !audience.contains(user));

            let pause = self.delivery.step(&mut self.board, &audience).unwrap_or(RECHECK);
            let first = match inputs.recv_timeout(pause) {
                Err(RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for input in first.into_iter().chain(inputs.try_iter()).take(INPUTS_PER_TURN) {
                match input {
                    Input::Event(event) => self.board.apply(event),
                    Input::Chat(incoming) => self.handle(incoming),
                }
            }
        }
    }

    /// Reads who is allowed now, and tells the owner what is newly amiss with that.
    fn access(&mut self) -> Access {
        let access = Access::load(&self.paths, P::NAME);
        let warnings = access.warnings(P::NAME);
        for warning in warnings.iter().filter(|warning| !self.announced.contains(warning)) {
            announce(format_args!("warning: {}: {warning}", P::NAME));
        }
        self.announced = warnings;
        access
    }

    fn audience(&mut self) -> BTreeSet<String> {
        let access = self.access();
        self.visitors.retain(|user| access.allows(user));
        &access.users | &self.visitors
    }

    fn handle(&mut self, Incoming { user, name, action }: Incoming) {
        let allowed = self.access().allows(&user);
        if allowed {
            self.visitors.insert(user.clone());
        }
        match action {
            Action::Wrote(written) if allowed => {
                self.board.retry_refused(&user);
                let reply = self.read(&user, &written);
                self.delivery.reply(&user, reply);
            }
            Action::Wrote(_) if self.strangers == DmBehavior::Ignore => {}
            Action::Wrote(_) => {
                if let Err(error) = self.offer_pairing(&user, &line(&name, LONGEST_NAME)) {
                    announce(format_args!("{}: cannot pair user {user}: {error:#}", P::NAME));
                }
            }
            Action::Pressed { press_id, approval_id, choice } => {
                let note = match allowed {
                    true => self.answer(&user, &approval_id, choice, None),
                    false => "You are not allowed to answer.".to_owned(),
                };
                // It is only of use at once, and the edited message says the same.
                let _ = self.platform.acknowledge(&press_id, &note);
            }
        }
    }

    /// Acts on an allowed user's message, and returns the reply.
    fn read(&mut self, user: &str, written: &Written) -> Message {
        let waiting: Vec<_> = self.board.waiting().map(|entry| &entry.request).collect();
        let Some(typed) = words::read(&written.text, |id| self.board.knows(id)) else {
            return wording::status(waiting.len());
        };
        let named = typed.approval_id.map(|id| Aim::At(id.to_owned()));
        match named.unwrap_or_else(|| self.board.aim(user, written)) {
            Aim::At(id) => Message::plain(self.answer(user, &id, typed.choice, typed.reason)),
            Aim::NothingWaits => wording::status(0),
            Aim::Several => wording::which_one(&waiting),
            Aim::Unseen => wording::written_too_early(),
            Aim::Elsewhere => wording::not_a_request(),
        }
    }

    /// Returns what came of the answer, in a sentence.
    fn answer(&mut self, user: &str, id: &str, choice: Choice, reason: Option<&str>) -> String {
        let (reason, by) = (reason.map(str::to_owned), format!("{}:{user}", P::NAME));
        let answer = Answer { approval_id: id.to_owned(), choice, reason, by };
        let note = match client::answer(&self.paths, answer.clone()) {
            Ok(note) => {
                self.board.answered(&answer);
                note
            }
            Err(Rejection::Unknown(_) | Rejection::AlreadyAnswered(_)) => {
                "That request was already answered, or has ended.".to_owned()
            }
            Err(rejection) => format!("Not answered: {rejection}"),
        };
        line(&redact::text(&note), LONGEST_NOTE)
    }

    fn offer_pairing(&mut self, user: &str, name: &str) -> anyhow::Result<()> {
        let code = Code::random().map_err(anyhow::Error::msg)?;
        let offer = Store::new(&self.paths)
            .update(P::NAME, |ledger| ledger.request(user, name, &code, pairing::now()))?;
        match offer {
            Offer::Code => {
                announce(format_args!(
                    "{0}: user {user} ({name}) asks to pair; if you know them, get their code \
                     and run `hermes-shim pairing approve {0} CODE`",
                    P::NAME
                ));
                self.applicants.insert(user.to_owned());
                self.delivery.reply_to_stranger(user, wording::pairing_code(P::NAME, &code));
            }
            Offer::Closed => self.delivery.reply_to_stranger(user, wording::pairing_closed()),
            Offer::Silence => {}
        }
        Ok(())
    }
}
