//! What a chat service must do. Only one-to-one chats count, so a user's id is also an address.

use std::time::{Duration, Instant};

use super::message::Message;
use crate::protocol::approval::Choice;

pub trait Platform: Send + Sync + 'static {
    /// In lower case. In upper case it starts the platform's variables: `NAME_ALLOWED_USERS`.
    const NAME: &'static str;
    /// In UTF-16 code units.
    const LONGEST_MESSAGE: usize;

    /// Waits a while for what users do. Each thing is returned once.
    fn receive(&self) -> Result<Vec<Incoming>, Failure>;

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure>;

    /// Replaces the text and the buttons of a message.
    fn edit(&self, user: &str, message_id: &str, message: &Message) -> Result<(), Failure>;

    /// Shows a short note to whoever pressed a button.
    fn acknowledge(&self, press_id: &str, note: &str) -> Result<(), Failure>;
}

pub struct Incoming {
    pub user: String,
    /// Chosen by the user, so it proves nothing.
    pub name: String,
    pub action: Action,
}

pub enum Action {
    Wrote(Written),
    Pressed { press_id: String, approval_id: String, choice: Choice },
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
    #[error("the service asks for a pause of {} s", .0.as_secs())]
    RetryAfter(Duration),
    /// The same call may work later.
    #[error("{0}")]
    Unavailable(String),
    /// The same call will not work until somebody changes something.
    #[error("{0}")]
    Refused(String),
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
