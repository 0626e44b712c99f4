//! What a chat service must do. Only one-to-one chats count, so a user's id is also an address.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::message::{Format, Message};
use super::setup::Setup;
use crate::config::{ChatBot, Chats};
use crate::protocol::approval::Choice;

/// What is known of a platform before it is set up.
pub struct Kind {
    pub name: &'static str,
    /// What stands before `_ALLOWED_USERS` and `_ALLOW_ALL_USERS` in its variables.
    pub list_prefixes: &'static [&'static str],
    /// The id that an entry of a list stands for. `None` if it can be nobody's.
    pub user_id: fn(&str) -> Option<String>,
    /// What such an entry must be, for a message.
    pub id_form: &'static str,
    /// Where Hermes Agent keeps what identifies its own bot.
    pub hermes_variable: &'static str,
    pub format: Format,
    pub settings: fn(&Chats) -> &ChatBot,
    pub configured: fn(&Setup<'_>) -> anyhow::Result<Configured>,
}

/// `None` if none of the platform's settings is given.
pub type Configured = Option<Arc<dyn Platform>>;

pub trait Platform: Send + Sync {
    /// What [`Kind::hermes_variable`] would hold if Hermes used this same bot.
    fn identity(&self) -> &str;

    /// Tries the tokens, sending and receiving nothing. Returns the bot's name.
    fn check(&self) -> Result<String, Failure>;

    /// Does not wait for the service.
    fn listen(self: Arc<Self>) -> anyhow::Result<Box<dyn Listener>>;

    /// The other names under which we have written to this user, as the platform has told us.
    fn addresses_of(&self, _user: &str) -> Vec<String> {
        Vec::new()
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure>;

    /// Replaces the text and the buttons of a message. A platform that cannot sends `message` as
    /// a reply to it, and returns the reply's id.
    fn edit(&self, user: &str, id: &str, message: &Message) -> Result<Option<String>, Failure>;

    /// Shows a passing note to whoever pressed a button, where presses have an id.
    fn acknowledge(&self, _press_id: &str, _note: &str) {}
}

pub trait Listener: Send {
    /// Waits for what users do. Returning nothing shows that the connection works.
    fn receive(&mut self) -> Result<Vec<Incoming>, Failure>;
}

pub struct Incoming {
    /// The same when the platform delivers this again.
    pub id: String,
    pub user: String,
    /// Chosen by the user, so it proves nothing.
    pub name: String,
    pub action: Action,
}

pub enum Action {
    Wrote(Written),
    Pressed {
        press_id: Option<String>,
        approval_id: String,
        choice: Choice,
    },
    /// The platform took a message of ours, and then could not deliver it.
    Missed {
        message_id: String,
        failure: Failure,
    },
}

impl Action {
    /// `None` unless `data` is that of one of our buttons.
    pub fn pressed(data: &str, press_id: Option<String>) -> Option<Self> {
        let (name, approval_id) = data.split_once(':')?;
        let choice = Choice::ALL.into_iter().find(|choice| choice.name() == name)?;
        Some(Self::Pressed { press_id, approval_id: approval_id.to_owned(), choice })
    }
}

pub struct Written {
    pub text: String,
    /// The message that this one replies to.
    pub reply_to: Option<String>,
    pub at: Moment,
}

pub struct Sent {
    pub message_id: String,
    pub at: Moment,
}

/// The platform's clock dates a message that it kept while we were away. Ours is finer.
pub struct Moment {
    pub platform_seconds: u64,
    pub local: Instant,
}

impl Moment {
    pub fn precedes(&self, other: &Self) -> bool {
        self.platform_seconds <= other.platform_seconds && self.local <= other.local
    }
}

/// Its text holds no secret.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the service asks for a pause of {} s", .0.as_secs_f64().ceil())]
    RetryAfter(Duration),
    /// The same call may work later.
    #[error("{0}")]
    Unavailable(String),
    /// The same call will not work until somebody changes something.
    #[error("{0}")]
    Refused(String),
    /// The platform lets no message through to this user.
    #[error("{0}")]
    Unreachable(String),
    /// No call will work with this token.
    #[error("{0}")]
    Revoked(String),
}

impl Failure {
    /// A pause that the service names, within reason.
    pub fn retry_after(seconds: f64) -> Self {
        const LONGEST: f64 = 24.0 * 3600.0;
        Self::RetryAfter(Duration::try_from_secs_f64(seconds.min(LONGEST)).unwrap_or_default())
    }

    /// Whether the same call should not be made again.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::RetryAfter(_) | Self::Unavailable(_))
    }
}

/// `text`, if it is a number that can stand in a URL as an id.
pub fn numeric(text: &str) -> Option<String> {
    text.parse::<u64>().is_ok().then(|| text.trim_start_matches('+').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_clocks_must_put_a_prompt_before_its_answer() {
        let start = Instant::now();
        let at = |platform_seconds, millis| Moment {
            platform_seconds,
            local: start + Duration::from_millis(millis),
        };
        assert!(at(5, 100).precedes(&at(5, 200)));
        assert!(!at(5, 100).precedes(&at(5, 50)));
        assert!(!at(5, 100).precedes(&at(4, 200)));
    }
}
