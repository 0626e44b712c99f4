//! Discord's JSON and Markdown.

use std::time::Instant;

use serde_json::{Value, json};

use crate::approvers::chat::markup::fenced;
use crate::approvers::chat::message::{Button, Message, Style};
use crate::approvers::chat::platform::{Action, Incoming, Moment, Written, numeric};
use crate::protocol::approval::Choice;

const ORDINARY_MESSAGE: u64 = 0;
const REPLY: u64 = 19;
const COMPONENT_INTERACTION: u64 = 3;
const ACTION_ROW: u8 = 1;
const BUTTON: u8 = 2;
const GREY: u8 = 2;
const RED: u8 = 4;
const SUPPRESS_EMBEDS: u8 = 1 << 2;
const LONGEST_NONCE: usize = 25;

/// `None` for all but a person's direct message.
pub fn wrote(message: &Value) -> Option<Incoming> {
    let is_text = matches!(message["type"].as_u64(), None | Some(ORDINARY_MESSAGE | REPLY));
    // On a server, others would read the commands and the pairing codes.
    if !is_text || !message["guild_id"].is_null() {
        return None;
    }
    let written = Written {
        text: message["content"].as_str().unwrap_or_default().to_owned(),
        reply_to: message["message_reference"]["message_id"].as_str().map(str::to_owned),
        at: moment(message["id"].as_str()?, Instant::now()),
    };
    from(&message["author"], message, Action::Wrote(written))
}

/// `None` for all but a press of one of our buttons.
pub fn pressed(interaction: &Value) -> Option<Incoming> {
    let data = interaction["data"]["custom_id"].as_str();
    let data = data.filter(|_| interaction["type"] == COMPONENT_INTERACTION)?;
    let user = interaction["member"].get("user").unwrap_or(&interaction["user"]);
    from(user, interaction, Action::pressed(data, None)?)
}

fn from(user: &Value, event: &Value, action: Action) -> Option<Incoming> {
    if user["bot"] == true || user["system"] == true {
        return None;
    }
    let name = format!("@{}", user["username"].as_str().unwrap_or_default());
    Some(Incoming {
        id: event["id"].to_string(),
        user: numeric(user["id"].as_str()?)?,
        name,
        action,
    })
}

/// An id starts with the milliseconds at which it was made.
pub fn moment(id: &str, local: Instant) -> Moment {
    Moment { platform_seconds: (id.parse::<u64>().unwrap_or_default() >> 22) / 1000, local }
}

/// A new message. If a prompt is sent again because the reply was lost, Discord drops the copy.
pub fn post(user: &str, message: &Message) -> Value {
    let mut body = outgoing(message);
    if let Some(button) = message.buttons.first() {
        let named = format!("{user} {} {}", button.approval_id, message.buttons.len());
        let digest = ring::digest::digest(&ring::digest::SHA256, named.as_bytes());
        let bytes = digest.as_ref()[..LONGEST_NONCE / 2].iter();
        body["nonce"] = bytes.map(|byte| format!("{byte:02x}")).collect::<String>().into();
        body["enforce_nonce"] = true.into();
    }
    body
}

pub fn outgoing(message: &Message) -> Value {
    let buttons: Vec<Value> = message.buttons.iter().map(button).collect();
    let row = (!buttons.is_empty()).then(|| json!({ "type": ACTION_ROW, "components": buttons }));
    json!({
        "content": markdown(message),
        "components": row.as_slice(),
        "allowed_mentions": { "parse": [] },
        // A preview would make Discord fetch a URL from a command that nobody has approved.
        "flags": SUPPRESS_EMBEDS,
    })
}

fn button(button: &Button) -> Value {
    let style = if button.choice == Choice::Deny { RED } else { GREY };
    json!({ "type": BUTTON, "style": style, "label": button.label, "custom_id": button.data() })
}

pub fn markdown(message: &Message) -> String {
    let piece = |(style, text): &(Style, String)| match style {
        Style::Plain => escape(text),
        Style::Bold => format!("**{}**", escape(text)),
        Style::Code if text.contains('`') => fenced("``", text, "``"),
        Style::Code => format!("`{text}`"),
        // A word on the first line would be taken for the name of a language, and hidden.
        Style::Block => fenced("```\n", text, "\n```"),
    };
    message.pieces.iter().map(piece).collect()
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut starts_line = false;
    for (at, character) in text.char_indices() {
        let is_markup = match character {
            '\\' | '*' | '_' | '~' | '|' | '`' | '<' | '[' | '@' => true,
            '#' | '-' | '>' => starts_line || at == 0,
            // A link, or an emoji's name.
            ':' => text[at + 1..].starts_with(|next: char| !next.is_whitespace()),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([character]));
        starts_line = character == '\n' || starts_line && character == ' ';
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn only_what_discord_would_read_as_markup_is_escaped() {
        assert_eq!(escape("In: a-b (c.d) #1"), "In: a-b (c.d) #1");
        assert_eq!(escape("[a](http://b) ||c|| <@1>"), r"\[a](http\://b) \|\|c\|\| \<\@1>");
        assert_eq!(escape("a\n # b\n> \\*"), "a\n \\# b\n\\> \\\\\\*");
    }
}
