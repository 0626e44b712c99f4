//! Approvals in a chat, run by `serve`.
//!
//! A [`Platform`] only moves messages. All else is the same for every platform: [`access`] says
//! who may see and answer, [`words`] reads what they write, [`wording`] composes what they read,
//! and [`bot`] joins these to the approver socket.
//!
//! One thread listens to the platform and one runs the bot, so a chat service that is slow or down
//! holds up neither a session nor the HTTP API.

mod access;
mod backoff;
mod board;
mod bot;
mod delivery;
mod message;
mod platform;
mod telegram;
mod wording;
mod words;

use std::sync::{Arc, mpsc};
use std::thread;

use self::backoff::Backoff;
use self::bot::{Bot, Input};
use self::platform::Platform;
use self::telegram::Telegram;
use crate::base::paths::Paths;
use crate::config::{Config, DmBehavior};
use crate::protocol::approval::Event;

/// The platforms' names, as `pairing` takes them.
pub const PLATFORMS: [&str; 1] = [Telegram::NAME];

/// Whether a pairing or a variable admits the user.
pub fn may_answer(paths: &Paths, platform: &str, user: &str) -> bool {
    access::Access::load(paths, platform).allows(user)
}

/// A running bot.
pub struct Chat(mpsc::Sender<Input>);

impl Chat {
    /// Starts the bot, if one is configured.
    pub fn start(paths: &Paths, config: &Config) -> anyhow::Result<Option<Self>> {
        let settings = &config.chats.telegram;
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let saved_token = || Some(settings.token.as_ref()?.expose().to_owned());
        let Some(token) = variable("HERMES_SHIM_TELEGRAM_TOKEN").or_else(saved_token) else {
            return Ok(None);
        };
        let base_url = variable("HERMES_SHIM_TELEGRAM_API_URL");
        let telegram = Telegram::new(base_url.as_ref().unwrap_or(&settings.base_url), &token)?;
        Ok(Some(Self::run(telegram, paths, settings.unauthorized_dm)?))
    }

    /// Passes on an event, which must already be redacted.
    pub fn tell(&self, event: Event) {
        let _ = self.0.send(Input::Event(event));
    }

    fn run<P: Platform>(
        platform: P,
        paths: &Paths,
        strangers: DmBehavior,
    ) -> std::io::Result<Self> {
        let platform = Arc::new(platform);
        let (inbox, inputs) = mpsc::channel();
        let bot = Bot::new(Arc::clone(&platform), paths.clone(), strangers);
        thread::Builder::new().spawn(move || bot.run(&inputs))?;
        let heard = inbox.clone();
        thread::Builder::new().spawn(move || listen(&*platform, &heard))?;
        Ok(Self(inbox))
    }
}

fn listen<P: Platform>(platform: &P, inbox: &mpsc::Sender<Input>) {
    let mut backoff = Backoff::new(format!("{}: receiving", P::NAME));
    loop {
        match platform.receive() {
            Ok(batch) => {
                backoff.succeeded();
                if batch.into_iter().any(|incoming| inbox.send(Input::Chat(incoming)).is_err()) {
                    return;
                }
            }
            Err(failure) => thread::sleep(backoff.failed(&failure)),
        }
    }
}
