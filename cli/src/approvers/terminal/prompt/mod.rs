//! The prompt: keys go in, and text and an answer come out.

pub mod card;
mod dialog;
mod keys;
mod unfinished;
mod view;

pub use dialog::{Dialog, Reaction};
pub use keys::{Key, Keyboard, PASTE_END, PASTE_START, ends_mid_line};
pub use unfinished::UnfinishedLine;
pub use view::{Placement, View, is_dumb, wants_colour};
