//! Asking a person at a terminal.
//!
//! [`prompt`] turns a request into text and keys into an answer, and touches no device. Two loops
//! drive it. [`Relay`] stands between an agent and its terminal, and borrows the screen when a
//! request comes. [`Console`] has a terminal to itself: that of `watch`, or of a shell whose line
//! is being checked. Both are ordinary approvers, and hold no policy.

mod console;
pub mod desktop;
pub(crate) mod device;
mod inbox;
mod prompt;
mod relay;
pub(crate) mod sequences;
mod signals;

pub use console::{Console, Parting, tell};
pub use inbox::Inbox;
pub use prompt::card;
pub use relay::{Agent, Exit, News, Relay, bell};
