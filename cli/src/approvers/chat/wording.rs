//! The messages that the bot sends.

use super::message::Style::{Block, Bold, Code, Plain};
use super::message::{Button, Message, line, lines};
use crate::approvers::pairing;
use crate::protocol::approval::{Choice, Outcome, Request, Resolution};

/// These keep the details short enough to leave the command a good third of a message.
const MOST_ITEMS: usize = 3;
const LONGEST_DETAIL: usize = 150;
const MOST_LISTED: usize = 10;

const HOW_TO_ANSWER: &str = "Press a button, or reply to a request with yes or no. \
    \"deny REASON\" tells the agent why.";

pub fn prompt(request: &Request, limit: usize) -> Message {
    let mut details = details(request);
    for entry in request.always.iter().take(MOST_ITEMS) {
        details.add(Plain, "\nAlways saves: ").add(Code, detail(entry));
    }
    add_rest(&mut details, request.always.len());
    let left = request.seconds_left();
    details.add(Plain, format!("\n\nReply yes or no. Silence denies it in {left} s."));

    let label = |choice| match choice {
        Choice::Once => "Allow once",
        Choice::Session => "This session",
        Choice::Always => "Always",
        Choice::Deny => "Deny",
    };
    let buttons = request.choices.iter().map(|&choice| button(request, label(choice), choice));
    let message = around_command("⚠️ Approval needed", request, details, limit);
    Message { buttons: buttons.collect(), ..message }
}

/// What a prompt becomes when its request has ended.
pub fn ended(request: &Request, resolution: &Resolution, limit: usize) -> Message {
    let heading = match (resolution.outcome, resolution.choice) {
        (Outcome::Approved, Choice::Session) => "✅ Approved for the session",
        (Outcome::Approved, Choice::Always) => "✅ Approved always",
        (Outcome::Approved, _) => "✅ Approved once",
        (Outcome::Denied, _) => "🚫 Denied",
        (Outcome::Timeout, _) => "⌛ Denied: no answer in time",
        (Outcome::Withdrawn, _) => "Withdrawn: the command ended",
    };
    let mut details = details(request);
    for (label, value) in [("\nAnswered by: ", &resolution.by), ("\nReason: ", &resolution.reason)]
    {
        if let Some(value) = value {
            details.add(Plain, label).add(Code, detail(value));
        }
    }
    let mut message = around_command(heading, request, details, limit);
    if resolution.outcome == Outcome::Timeout {
        message.buttons.push(button(request, "Allow the next try", Choice::Once));
    }
    message
}

fn around_command(heading: &str, request: &Request, details: Message, limit: usize) -> Message {
    let mut message = Message::default();
    message.add(Bold, heading).add(Plain, "\n");
    let room = limit.saturating_sub(message.length() + details.length());
    message.add(Block, lines(&request.command, room)).pieces.extend(details.pieces);
    message
}

fn details(request: &Request) -> Message {
    let mut message = Message::default();
    for finding in request.findings.iter().take(MOST_ITEMS) {
        let what = format!("{} ({})", finding.description, finding.rule);
        message.add(Plain, format!("\n{}", detail(&what)));
        // In a long script, this may be the only place where the part that matters shows.
        if finding.command != request.command {
            message.add(Plain, ": ").add(Code, detail(&finding.command));
        }
    }
    add_rest(&mut message, request.findings.len());
    if !request.damage.summary.is_empty() {
        let damage = line(&request.damage.summary.join("; "), 2 * LONGEST_DETAIL);
        message.add(Bold, "\nAt stake: ").add(Plain, damage);
    }
    let chain: Vec<&str> = request.chain.iter().map(|link| link.name.as_str()).collect();
    message.add(Plain, "\nIn: ").add(Code, detail(&request.cwd));
    if !chain.is_empty() {
        message.add(Plain, "\nFrom: ").add(Code, detail(&chain.join(" → ")));
    }
    message.add(Plain, "\nRequest: ").add(Code, &request.approval_id);
    message
}

fn add_rest(message: &mut Message, count: usize) {
    if count > MOST_ITEMS {
        message.add(Plain, format!("\n…and {} more", count - MOST_ITEMS));
    }
}

fn detail(text: &str) -> String {
    line(text, LONGEST_DETAIL)
}

fn button(request: &Request, label: &'static str, choice: Choice) -> Button {
    Button { label, approval_id: request.approval_id.clone(), choice }
}

pub fn which_one(waiting: &[&Request]) -> Message {
    let mut message = Message::plain(format!(
        "{} requests are waiting. Which one? Press its button, reply to its message, \
         or add its id, as in \"yes ID\".\n",
        waiting.len()
    ));
    for request in waiting.iter().take(MOST_LISTED) {
        message.add(Plain, "\n").add(Code, &request.approval_id);
        message.add(Plain, "  ").add(Code, detail(&request.command));
    }
    message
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_largest_request_fits_and_leaves_room_for_its_command() {
        let long = "🦀\n".repeat(3000);
        let finding = json!({
            "rule": long, "verdict": "ask", "description": long, "alternative": long,
            "targets": [], "program": long, "command": long,
        });
        let damage =
            crate::protocol::approval::Damage { summary: vec![long.clone(); 9], ..<_>::default() };
        let request: Request = serde_json::from_value(json!({
            "approval_id": "0123456789abcdef", "run_id": "r", "command": format!("{long}end"),
            "description": long, "choices": [], "findings": vec![finding; 9], "cwd": long,
            "chain": [{ "pid": 1, "name": long }], "damage": damage, "always": vec![&long; 9],
            "created_at_ms": 0, "expires_at_ms": u64::MAX,
        }))
        .unwrap();
        let resolution = json!({
            "approval_id": "a", "run_id": "r", "outcome": "denied", "choice": "deny",
            "by": long, "reason": long,
        });
        let resolution = serde_json::from_value(resolution).unwrap();
        for message in [prompt(&request, 4096), ended(&request, &resolution, 4096)] {
            assert!(message.length() <= 4096);
            let (_, command) = message.pieces.iter().find(|(style, _)| *style == Block).unwrap();
            assert!(command.ends_with("end") && command.encode_utf16().count() > 4096 / 3);
        }
        assert!(which_one(&[&request; 200]).length() <= 4096);
    }
}
