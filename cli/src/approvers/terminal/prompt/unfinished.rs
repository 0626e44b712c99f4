//! The rest of an answer whose request has ended.
//!
//! Somebody who is typing a reason goes on when the prompt goes. Those keys must reach neither the
//! next prompt nor the agent, which may have a question of its own on the screen.

use std::time::{Duration, Instant};

use super::keys::{Key, Keyboard};

/// After this much quiet, the person has seen that the prompt is gone.
const NOTICED: Duration = Duration::from_secs(3);

pub struct UnfinishedLine {
    keyboard: Keyboard,
    /// `None` once the line has ended.
    last_key: Option<Instant>,
}

impl UnfinishedLine {
    pub fn new(now: Instant) -> Self {
        Self { keyboard: Keyboard::new(), last_key: Some(now) }
    }

    pub fn goes_on(&self, now: Instant) -> bool {
        self.last_key.is_some_and(|last| now.duration_since(last) < NOTICED)
    }

    /// Drops the keys, and returns what is meant for the agent all the same.
    pub fn swallow(&mut self, bytes: &[u8], now: Instant) -> Vec<u8> {
        let mut for_agent = Vec::new();
        for (at, byte) in bytes.iter().enumerate() {
            if self.last_key.is_none() {
                for_agent.extend_from_slice(&bytes[at..]);
                break;
            }
            for key in self.keyboard.decode(&[*byte]) {
                match key {
                    Key::Report(report) => for_agent.extend(report),
                    Key::Interrupt | Key::Suspend => {
                        for_agent.push(*byte);
                        self.last_key = None;
                    }
                    Key::Enter | Key::EraseAll => self.last_key = None,
                    _ => self.last_key = Some(now),
                }
            }
        }
        for_agent
    }
}
