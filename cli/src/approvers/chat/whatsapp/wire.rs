//! The Cloud API's JSON, and WhatsApp's markup.

use std::time::Instant;

use serde_json::{Value, json};

use crate::approvers::chat::markup::fenced;
use crate::approvers::chat::message::{Button, Message, Style};
use crate::approvers::chat::platform::{Action, Incoming, Moment, Written};

/// `None` for all but a person's direct message or their press of one of our buttons.
pub fn incoming(message: &Value, contacts: &Value) -> Option<Incoming> {
    let action = match message["type"].as_str()? {
        _ if !message["group_id"].is_null() => return None,
        "reaction" | "system" | "edit" | "revoke" => return None,
        "interactive" => {
            Action::pressed(message["interactive"]["button_reply"]["id"].as_str()?, None)?
        }
        _ => Action::Wrote(Written {
            text: message["text"]["body"].as_str().unwrap_or_default().to_owned(),
            reply_to: message["context"]["id"].as_str().map(str::to_owned),
            at: Moment { platform_seconds: time(message), local: Instant::now() },
        }),
    };
    let mut ids = ["from", "from_user_id"].into_iter().filter_map(|field| message[field].as_str());
    let user = ids.find(|id| !id.is_empty())?;
    let mut contacts = contacts.as_array().into_iter().flatten();
    let contact = contacts.find(|contact| contact["wa_id"] == user || contact["user_id"] == user);
    let name = contact.and_then(|contact| contact["profile"]["name"].as_str()).unwrap_or_default();
    let id = message["id"].as_str()?.to_owned();
    Some(Incoming { id, user: user.to_owned(), name: name.to_owned(), action })
}

/// Seconds since the Unix epoch.
pub fn time(event: &Value) -> u64 {
    event["timestamp"].as_str().and_then(|text| text.parse().ok()).unwrap_or_default()
}

/// Whether this is the id, such as `US.123`, that stands for a user whose number is hidden.
pub fn is_scoped_id(id: &str) -> bool {
    matches!(id.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z', b'.', rest @ ..]
        if !rest.is_empty() && rest.iter().all(u8::is_ascii_alphanumeric))
}

pub fn outgoing(user: &str, message: &Message, quoted: Option<&str>) -> Value {
    let text = markup(message);
    let buttons = message.buttons.iter().map(button).collect::<Vec<_>>();
    let (kind, content) = match buttons.is_empty() {
        // A preview would make WhatsApp fetch a URL from a command that nobody has approved.
        true => ("text", json!({ "body": text, "preview_url": false })),
        false => (
            "interactive",
            json!({ "type": "button", "body": { "text": text }, "action": { "buttons": buttons } }),
        ),
    };
    let address = if is_scoped_id(user) { "recipient" } else { "to" };
    let mut body = json!({
        "messaging_product": "whatsapp",
        "recipient_type": "individual",
        address: user,
        "type": kind,
        kind: content,
    });
    if let Some(id) = quoted {
        body["context"] = json!({ "message_id": id });
    }
    body
}

fn button(button: &Button) -> Value {
    json!({ "type": "reply", "reply": { "id": button.data(), "title": button.label } })
}

/// WhatsApp has no escapes. Only between three backticks is nothing read as markup.
pub fn markup(message: &Message) -> String {
    let code = |text: &str| fenced("```", text, "```");
    let inert = |line: &str| match line.contains(['*', '_', '~', '`']) {
        true => code(line),
        false => line.to_owned(),
    };
    let piece = |(style, text): &(Style, String)| match style {
        Style::Plain => text.split('\n').map(inert).collect::<Vec<_>>().join("\n"),
        Style::Bold => format!("*{}*", inert(text)),
        Style::Code | Style::Block => code(text),
    };
    let mut whole = String::new();
    for piece in message.pieces.iter().map(piece) {
        // Two spans that touch would run into one fence.
        if whole.ends_with('`') && piece.starts_with('`') {
            whole.push(' ');
        }
        whole += &piece;
    }
    whole
}
