//! Slack's JSON.

use std::time::Instant;

use serde_json::{Value, json};

use crate::approvers::chat::message::{Button, Message, Style, shorten};
use crate::approvers::chat::platform::{Action, Incoming, Moment, Written};
use crate::protocol::approval::Choice;

/// Escaping can make it five times as long, and Slack takes 4,000 characters.
const LONGEST_NOTIFICATION: usize = 600;

/// `None` for all but a person's direct message or their press of one of our buttons.
pub fn incoming(envelope: &Value) -> Option<Incoming> {
    let payload = &envelope["payload"];
    match envelope["type"].as_str()? {
        "events_api" => wrote(&payload["event"]),
        "interactive" if payload["type"] == "block_actions" => {
            let user = &payload["user"];
            let press = &payload["actions"][0];
            let id = press.get("action_ts").unwrap_or(&envelope["envelope_id"]);
            Some(Incoming {
                id: format!("{} {} {id}", user["id"], press["value"]),
                user: user["id"].as_str()?.to_owned(),
                name: user["username"].as_str().unwrap_or_default().to_owned(),
                action: Action::pressed(press["value"].as_str()?, None)?,
            })
        }
        _ => None,
    }
}

fn wrote(event: &Value) -> Option<Incoming> {
    // The other subtypes are edits, deletions and notices. Our own messages come back too.
    let is_new =
        matches!(event["subtype"].as_str(), None | Some("thread_broadcast" | "file_share"));
    let is_direct = event["type"] == "message" && event["channel_type"] == "im";
    if !is_new || !is_direct || event["bot_id"].is_string() {
        return None;
    }
    let text = event["text"].as_str().unwrap_or_default();
    let written = Written {
        text: text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
        reply_to: message_id(&event["channel"], &event["thread_ts"]),
        at: moment(&event["ts"], Instant::now()),
    };
    let user = event["user"].as_str()?;
    Some(Incoming {
        id: message_id(&event["channel"], &event["ts"])?,
        user: user.to_owned(),
        // Looking a name up would need the right to read every member's profile.
        name: event["user_profile"]["real_name"].as_str().unwrap_or(user).to_owned(),
        action: Action::Wrote(written),
    })
}

/// A message is known by its channel and its time.
pub fn message_id(channel: &Value, ts: &Value) -> Option<String> {
    Some(format!("{}/{}", channel.as_str()?, ts.as_str()?))
}

pub fn moment(ts: &Value, local: Instant) -> Moment {
    let seconds = ts.as_str().and_then(|ts| ts.split('.').next()?.parse().ok());
    Moment { platform_seconds: seconds.unwrap_or_default(), local }
}

/// With a user's id as the channel, Slack opens the direct conversation.
pub fn post(user: &str, message: &Message) -> Value {
    json!({
        "channel": user,
        "blocks": blocks(message),
        "text": escape(&shorten(&message.text(), LONGEST_NOTIFICATION)),
        "mrkdwn": false,
        "parse": "none",
        // A preview would make Slack fetch a URL from a command that nobody has approved.
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

/// An update cannot switch previews off, so only our own heading goes outside the blocks.
pub fn update(message_id: &str, message: &Message) -> Value {
    let (channel, ts) = message_id.split_once('/').unwrap_or_default();
    let heading = escape(message.text().lines().next().unwrap_or_default());
    json!({ "channel": channel, "ts": ts, "blocks": blocks(message), "text": heading, "parse": "none" })
}

/// Mentions and links are written between angle brackets.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// In rich text, styles go beside the text, and nothing in it is read as markup.
fn blocks(message: &Message) -> Vec<Value> {
    let is_block = |(style, _): &(Style, String)| *style == Style::Block;
    let paragraphs = message.pieces.chunk_by(|a, b| !is_block(a) && !is_block(b));
    let paragraphs: Vec<Value> = paragraphs.filter_map(paragraph).collect();
    let mut blocks = vec![json!({ "type": "rich_text", "elements": paragraphs })];
    if !message.buttons.is_empty() {
        let buttons: Vec<Value> = message.buttons.iter().map(button).collect();
        blocks.push(json!({ "type": "actions", "elements": buttons }));
    }
    blocks
}

fn paragraph(pieces: &[(Style, String)]) -> Option<Value> {
    let elements = pieces.iter().enumerate().filter_map(|(index, (style, text))| {
        // A paragraph starts a line by itself.
        let text = text
            .strip_prefix('\n')
            .filter(|_| index == 0 && *style == Style::Plain)
            .unwrap_or(text);
        let mut element = json!({ "type": "text", "text": text });
        match style {
            Style::Bold => element["style"] = json!({ "bold": true }),
            Style::Code => element["style"] = json!({ "code": true }),
            Style::Plain | Style::Block => {}
        }
        // Slack refuses an empty one.
        (!text.is_empty()).then_some(element)
    });
    let elements: Vec<Value> = elements.collect();
    let kind =
        if pieces[0].0 == Style::Block { "rich_text_preformatted" } else { "rich_text_section" };
    (!elements.is_empty()).then(|| json!({ "type": kind, "elements": elements }))
}

fn button(button: &Button) -> Value {
    let mut element = json!({
        "type": "button",
        "text": { "type": "plain_text", "text": button.label },
        "action_id": button.choice.name(),
        "value": button.data(),
    });
    if button.choice == Choice::Deny {
        element["style"] = "danger".into();
    }
    element
}
