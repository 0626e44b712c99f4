//! The message that shows a request, fitted to a platform. What is left out is always counted.

use std::collections::HashSet;

use super::message::Style::{Block, Bold, Code, Plain};
use super::message::{Button, Format, Message, is_within, line, lines, shorten};
use crate::base::text::distinct_name;
use crate::protocol::approval::{Choice, Outcome, Request, Resolution};

const SEE_WHOLE: &str = "\nThe command does not fit here. See it on the web page, or with ";
/// What a cut command keeps even at the cost of saying why it was flagged.
const SHORTEST_COMMAND: usize = 150;

/// How much is shown beside the command.
#[derive(Clone, Copy)]
struct Room {
    /// Findings, and allowlist entries.
    items: usize,
    targets: usize,
    /// Of each.
    length: usize,
}

/// Each gives way to the next for the command's sake. The last fits on any platform.
const LESS: [Room; 4] = [
    Room { items: 3, targets: 10, length: 150 },
    Room { items: 3, targets: 3, length: 150 },
    Room { items: 2, targets: 2, length: 100 },
    Room { items: 1, targets: 1, length: 60 },
];
const LEAST: Room = Room { items: 0, targets: 0, length: 50 };

pub fn prompt(request: &Request, format: &Format) -> Message {
    let mut choices = request.choices.clone();
    let is_crowded = choices.len() > format.most_buttons;
    choices.retain(|choice| !is_crowded || *choice != Choice::Always);
    let words = if is_crowded { "yes, no or always" } else { "yes or no" };

    let mut message = fit("⚠️ Approval needed", request, format, |room| {
        let mut details = details(request, room);
        // Cut any shorter, the sentence would mislead.
        if room.items > 1 && !request.covers.session.is_empty() {
            let covered = line(&request.covers.session.join("; "), 2 * room.length);
            details.add(Plain, "\nThis session allows ").add(Plain, covered);
        }
        for entry in request.always.iter().take(room.items) {
            details.add(Plain, "\nAlways saves: ").add(Code, line(entry, room.length));
        }
        add_rest(&mut details, "\n", request.always.len(), room.items, "saved by Always");
        let left = request.seconds_left();
        details.add(Plain, format!("\n\nReply {words}. Silence denies it in {left} s."));
        details
    });
    let label = |choice| match choice {
        Choice::Once => "Allow once",
        Choice::Session => "This session",
        Choice::Always => "Always",
        Choice::Relax => "Relax",
        Choice::Deny => "Deny",
    };
    message.buttons.extend(choices.iter().map(|&choice| button(request, label(choice), choice)));
    message
}

/// What a prompt becomes when its request has ended.
pub fn ended(request: &Request, resolution: &Resolution, format: &Format) -> Message {
    let heading = match (resolution.outcome, resolution.choice) {
        (Outcome::Approved, Choice::Session) => "✅ Approved for the session",
        (Outcome::Approved, Choice::Always) => "✅ Approved always",
        (Outcome::Approved, _) => "✅ Approved once",
        (Outcome::Denied, _) => "🚫 Denied",
        (Outcome::Timeout, _) => "⌛ Denied: no answer in time",
        (Outcome::Withdrawn, _) => "Withdrawn: the command ended",
    };
    let can_approve_late = resolution.outcome == Outcome::Timeout;
    let mut message = fit(heading, request, format, |room| {
        // A prompt that cannot be edited stays, and need not be repeated.
        let is_whole = format.can_edit || can_approve_late;
        let mut details = if is_whole { details(request, room) } else { Message::default() };
        let by = &resolution.by;
        let reason = &resolution.reason;
        for (label, value) in [("\nAnswered by: ", by), ("\nReason: ", reason)] {
            if let Some(value) = value {
                details.add(Plain, label).add(Code, line(value, room.length));
            }
        }
        details
    });
    message
        .buttons
        .extend(can_approve_late.then(|| button(request, "Allow the next try", Choice::Once)));
    message
}

/// What it becomes when the answer came late. An approval can be withdrawn until the next try.
pub fn answered_late(request: &Request, resolution: &Resolution, format: &Format) -> Message {
    let mut message = ended(request, resolution, format);
    if resolution.choice == Choice::Once {
        message.buttons.push(button(request, "Withdraw", Choice::Deny));
    }
    message
}

/// Shows the command whole if fewer details allow that, and else tries to give it a third of the room.
fn fit(
    heading: &str,
    request: &Request,
    format: &Format,
    details: impl Fn(Room) -> Message,
) -> Message {
    let command = lines(&request.command);
    let compose = |details: &Message, limit: usize| {
        let mut message = Message::default();
        message.add(Bold, heading).add(Plain, "\n").add(Block, shorten(&command, limit));
        if !is_within(&command, limit) {
            message.add(Plain, SEE_WHOLE).add(Code, "hermes-shim pending");
        }
        message.pieces.extend_from_slice(&details.pieces);
        message
    };
    let candidates = LESS.map(&details);
    let beside = |limit| candidates.iter().find(|details| format.fits(&compose(details, limit)));
    let whole = is_within(&command, format.longest).then(|| beside(format.longest)).flatten();
    if let Some(details) = whole {
        return compose(details, format.longest);
    }
    let chosen = beside(format.longest / 3).or_else(|| beside(SHORTEST_COMMAND));
    let details = chosen.cloned().unwrap_or_else(|| details(LEAST));
    // Markup makes a text longer by an amount that depends on what is in it.
    let limits: Vec<usize> = (0..=format.longest).collect();
    let too_long = limits.partition_point(|limit| format.fits(&compose(&details, *limit)));
    compose(&details, too_long.saturating_sub(1))
}

fn details(request: &Request, room: Room) -> Message {
    let mut message = Message::default();
    let detail = |text: &str| line(text, room.length);
    if let Some(shared) = request.shared_by() {
        message.add(Plain, format!("\n{shared}."));
    }
    if let Some(script) = &request.script {
        let size = script.chars().count();
        message.add(Plain, format!("\nThis is the flagged part of a script of {size} characters."));
    }
    for finding in request.findings.iter().take(room.items) {
        let what = format!("{} ({})", finding.description, finding.rule);
        message.add(Plain, format!("\n{}", detail(&what)));
        // In a long script, this may be the only place where the part that matters shows.
        if finding.command != request.command {
            message.add(Plain, ": ").add(Code, detail(&finding.command));
        }
    }
    add_rest(&mut message, "\n", request.findings.len(), room.items, "flagged");

    let mut seen = HashSet::new();
    let targets = request.findings.iter().flat_map(|finding| &finding.targets);
    let targets: Vec<&String> = targets.filter(|target| seen.insert(*target)).collect();
    if !targets.is_empty() {
        message.add(Plain, "\nTargets:");
    }
    for target in targets.iter().take(room.targets) {
        message.add(Plain, " ").add(Code, detail(&distinct_name(target)));
    }
    add_rest(&mut message, " ", targets.len(), room.targets, "not shown");

    if !request.damage.summary.is_empty() {
        let damage = line(&request.damage.summary.join("; "), 2 * room.length);
        message.add(Plain, "\n").add(Bold, "At stake:").add(Plain, " ").add(Plain, damage);
    }
    let chain: Vec<&str> = request.chain.iter().map(|link| link.name.as_str()).collect();
    message.add(Plain, "\nIn: ").add(Code, detail(&distinct_name(&request.cwd)));
    if !chain.is_empty() && room.items > 0 {
        message.add(Plain, "\nFrom: ").add(Code, detail(&chain.join(" → ")));
    }
    message.add(Plain, "\nRequest: ").add(Code, &request.approval_id);
    message
}

fn add_rest(message: &mut Message, gap: &str, count: usize, shown: usize, what: &str) {
    match count.saturating_sub(shown) {
        0 => {}
        rest if shown == 0 => _ = message.add(Plain, format!("{gap}{rest} {what}")),
        rest => _ = message.add(Plain, format!("{gap}…and {rest} more {what}")),
    }
}

fn button(request: &Request, label: &'static str, choice: Choice) -> Button {
    Button { label, approval_id: request.approval_id.clone(), choice }
}

#[cfg(test)]
mod tests;
