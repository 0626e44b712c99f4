//! Approvals in a chat, run by `serve`.
//!
//! A [`platform::Platform`] only moves messages. All else is the same for every platform:
//! [`access`] says who may see and answer, [`words`] reads what they write, [`card`] and
//! [`wording`] compose what they read, and [`bot`] joins these to the approver socket.
//!
//! Each platform has one thread that listens and one that runs its bot, so a service that is slow
//! or down holds up neither a session, nor the HTTP API, nor another platform.

mod access;
mod api;
mod backoff;
mod bot;
mod card;
mod delivery;
mod discord;
mod health;
mod listening;
mod markup;
mod message;
mod platform;
mod reach;
mod requests;
mod setup;
mod slack;
mod socket;
mod strangers;
mod telegram;
mod whatsapp;
mod wording;
mod words;

use std::sync::{Arc, mpsc};
use std::thread;

pub use self::health::statuses;
pub use self::reach::Visits;

use self::bot::{Bot, Input};
use self::platform::Kind;
use self::reach::Reach;
use self::setup::Setup;
use crate::base::paths::Paths;
use crate::base::text::announce;
use crate::config::Config;
use crate::protocol::approval::Event;

const KINDS: [&Kind; 4] = [&telegram::KIND, &slack::KIND, &discord::KIND, &whatsapp::KIND];

/// The platforms' names, as `pairing` takes them.
pub const PLATFORMS: [&str; 4] = [KINDS[0].name, KINDS[1].name, KINDS[2].name, KINDS[3].name];

/// Whether a pairing or a variable admits the user.
pub fn may_answer(paths: &Paths, platform: &str, user: &str) -> bool {
    kind(platform).is_some_and(|kind| access::Access::load(paths, kind).allows(user))
}

/// A user's id as the platform sends it, from the way that a person typed it.
pub fn user_id(platform: &str, typed: &str) -> Option<String> {
    (kind(platform)?.user_id)(typed.trim())
}

fn kind(platform: &str) -> Option<&'static Kind> {
    KINDS.into_iter().find(|kind| kind.name == platform)
}

/// The running bots.
#[derive(Clone)]
pub struct Chat {
    bots: Vec<(&'static str, mpsc::Sender<Input>)>,
    pub visits: Visits,
}

impl Chat {
    /// Starts a bot on each platform that is configured.
    pub fn start(paths: &Paths, config: &Config) -> anyhow::Result<Self> {
        let setup = Setup { paths, saved: &config.chats };
        // A mistake in the last platform's settings must not leave the first half started.
        let mut ready = Vec::new();
        for kind in KINDS {
            if let Some(platform) = (kind.configured)(&setup)? {
                ready.push((kind, Arc::clone(&platform).listen()?, platform));
            }
        }
        let mut chat = Self { bots: Vec::new(), visits: Visits::default() };
        for (kind, listener, platform) in ready {
            if let Some(warning) = setup.shared_bot(kind, &*platform) {
                announce(format_args!("warning: {}: {warning}", kind.name));
            }
            let (inbox, inputs) = mpsc::channel();
            let bot = Bot::new(kind, platform, &setup, chat.visits.clone());
            thread::Builder::new().spawn(move || bot.run(&inputs))?;
            chat.bots.push((kind.name, inbox.clone()));
            thread::Builder::new().spawn(move || listening::run(kind.name, listener, &inbox))?;
        }
        Ok(chat)
    }

    /// Passes on an event, which must already be redacted.
    pub fn tell(&self, event: &Event) {
        let reach = Reach::new(self.bots.iter().map(|(name, _)| *name));
        for (_, inbox) in &self.bots {
            // A bot that has stopped has said why, and needs no more news.
            let _ = inbox.send(match event {
                Event::Required(request) => Input::Required(request.clone(), reach.clone()),
                Event::Resolved(resolution) => Input::Resolved(resolution.clone()),
                Event::Shared { approval_id, commands } => {
                    Input::Shared { approval_id: approval_id.clone(), commands: *commands }
                }
            });
        }
    }
}
