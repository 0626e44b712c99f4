//! The bot's replies.

use super::message::Style::{Block, Code, Plain};
use super::message::{Format, Message, line};
use crate::approvers::pairing;
use crate::protocol::approval::Request;

const MOST_LISTED: usize = 10;
const LONGEST_LISTED: usize = 150;

const HOW_TO_ANSWER: &str = "Press a button, or reply to a request with yes or no. \
    \"deny REASON\" tells the agent why.";
pub const NOT_ALLOWED: &str = "You are not allowed to answer.";

pub fn which_one(waiting: &[&Request], format: &Format) -> Message {
    let listing = |count: usize| {
        let mut message = Message::plain(format!(
            "{} requests are waiting. Which one? Press its button, reply to its message, \
             or add its id, as in \"yes ID\".\n",
            waiting.len()
        ));
        for request in &waiting[..count] {
            message.add(Plain, "\n").add(Code, &request.approval_id);
            message.add(Plain, "  ").add(Code, line(&request.command, LONGEST_LISTED));
        }
        if count < waiting.len() {
            message.add(Plain, format!("\n…and {} more", waiting.len() - count));
        }
        message
    };
    let mut listings = (1..=waiting.len().min(MOST_LISTED)).rev().map(listing);
    listings.find(|message| format.fits(message)).unwrap_or_else(|| listing(0))
}

pub fn status(waiting: usize) -> Message {
    Message::plain(match waiting {
        0 => "Nothing is waiting. I will write when a command needs your approval.".to_owned(),
        1 => format!("One request is waiting. {HOW_TO_ANSWER}"),
        many => format!("{many} requests are waiting. {HOW_TO_ANSWER}"),
    })
}

pub fn written_too_early() -> Message {
    Message::plain("You wrote that before the waiting request reached you. Please answer again.")
}

pub fn not_a_request() -> Message {
    Message::plain("That message is not a waiting request, so nothing was answered.")
}

pub fn pairing_code(platform: &str, code: &pairing::Code) -> Message {
    let mut message = Message::plain("I don't know you yet. Your pairing code is ");
    message.add(Code, code.reveal());
    message.add(Plain, ". It is valid for an hour. Ask this bot's owner to run:\n");
    message.add(Block, format!("hermes-shim pairing approve {platform} {}", code.reveal()));
    message
}

pub fn pairing_closed() -> Message {
    Message::plain("Pairing is not possible right now. Please try again later.")
}

pub fn paired() -> Message {
    Message::plain(format!(
        "You are paired. Commands that need approval come here. {HOW_TO_ANSWER}"
    ))
}
