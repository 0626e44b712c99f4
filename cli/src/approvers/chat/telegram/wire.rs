//! The Bot API's JSON.

use std::time::Instant;

use serde_json::{Value, json};

use crate::approvers::chat::message::{Button, Message, Style, length};
use crate::approvers::chat::platform::{Action, Failure, Incoming, Moment, Written};

const BUTTONS_PER_ROW: usize = 2;

/// `None` for all but a person's direct message or their press of one of our buttons.
pub fn incoming(update: &Value) -> Option<Incoming> {
    let (from, action) = match update.get("callback_query") {
        Some(press) => (&press["from"], pressed(press)?),
        None => (&update["message"]["from"], wrote(&update["message"])?),
    };
    if from["is_bot"] == true {
        return None;
    }
    let name = match from["username"].as_str() {
        Some(handle) => format!("@{handle}"),
        None => from["first_name"].as_str().unwrap_or_default().to_owned(),
    };
    let id = update["update_id"].to_string();
    Some(Incoming { id, user: from["id"].as_i64()?.to_string(), name, action })
}

fn wrote(message: &Value) -> Option<Action> {
    let written = Written {
        text: message["text"].as_str().unwrap_or_default().to_owned(),
        reply_to: message.get("reply_to_message").map(|quoted| quoted["message_id"].to_string()),
        at: moment(message, Instant::now()),
    };
    // In a group, others would read the commands and the pairing codes.
    (message["chat"]["type"] == "private").then_some(Action::Wrote(written))
}

pub fn moment(message: &Value, local: Instant) -> Moment {
    Moment { platform_seconds: message["date"].as_u64().unwrap_or_default(), local }
}

fn pressed(press: &Value) -> Option<Action> {
    Action::pressed(press["data"].as_str()?, Some(press["id"].as_str()?.to_owned()))
}

/// Styles go beside the text as entities. With no `parse_mode`, nothing in it is read as markup.
pub fn outgoing(user: &str, message: &Message) -> Result<Value, Failure> {
    let mut text = String::new();
    let mut entities = Vec::new();
    for (style, piece) in &message.pieces {
        let kind = match style {
            Style::Plain => None,
            Style::Bold => Some("bold"),
            Style::Code => Some("code"),
            Style::Block => Some("pre"),
        };
        if let Some(kind) = kind {
            entities
                .push(json!({ "type": kind, "offset": length(&text), "length": length(piece) }));
        }
        text.push_str(piece);
    }
    let mut body = json!({
        "chat_id": number(user)?,
        "text": text,
        "entities": entities,
        // A preview would make Telegram fetch a URL from a command that nobody has approved.
        "link_preview_options": { "is_disabled": true },
    });
    if !message.buttons.is_empty() {
        let rows = message.buttons.chunks(BUTTONS_PER_ROW);
        let rows: Vec<Vec<Value>> = rows.map(|row| row.iter().map(key).collect()).collect();
        body["reply_markup"] = json!({ "inline_keyboard": rows });
    }
    Ok(body)
}

fn key(button: &Button) -> Value {
    json!({ "text": button.label, "callback_data": button.data() })
}

/// A user's or a message's id. Groups have negative ids and channels have names; we write to neither.
pub fn number(id: &str) -> Result<u64, Failure> {
    id.parse().map_err(|_| Failure::Refused("a Telegram user id is a positive number".into()))
}
