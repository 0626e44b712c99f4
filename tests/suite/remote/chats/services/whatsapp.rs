use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex, MutexGuard};

use ring::hmac;
use serde_json::{Value, json};

use super::{Chats, Post, Service, first_block, items, length, now, reply, string};
use crate::harness::{PATIENCE, wait_for};
use crate::remote::support::{Call, Mock, Serve};

const TOKEN: &str = "EAAnotARealToken";
pub const NUMBER_ID: &str = "106540352242922";
pub const APP_SECRET: &str = "not-a-real-app-secret";

pub struct WhatsApp {
    pub api: Mock,
    chats: Chats,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    counter: u64,
    pub webhook: String,
    /// Who has written within 24 hours.
    pub open: BTreeSet<String>,
    /// Whether the call itself fails outside the window, and not only its status later.
    pub refuses_at_once: bool,
    /// The ids of the users whose numbers differ from them.
    pub ids: BTreeMap<String, String>,
    last: String,
}

impl WhatsApp {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The body of a post that tells of one message, which has `fields` in place of the usual ones.
    pub fn message(&self, user: &str, fields: Value) -> String {
        let mut state = self.state();
        let mut message = json!({ "from": user, "id": state.id(), "timestamp": now().to_string(), "type": "text" });
        message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        state.open.insert(user.to_owned());
        let contact = json!({ "wa_id": user, "profile": { "name": "Änn" } });
        state.last = envelope(json!({ "contacts": [contact], "messages": [message] }));
        state.last.clone()
    }

    pub fn post(&self, body: &str) {
        assert_eq!(self.call("POST /whatsapp", &signature(APP_SECRET, body), body).0, 200);
    }

    pub fn call(&self, route: &str, headers: &str, body: &str) -> (u16, String) {
        let webhook = self.state().webhook.clone();
        call(&webhook, route, headers, body).expect("a response")
    }
}

impl Service for WhatsApp {
    const NAME: &str = "whatsapp";
    const OWNER: &str = "15550100001";
    const OTHER: &str = "15550100002";
    const TOKEN: &str = "HERMES_SHIM_WHATSAPP_TOKEN";

    fn start() -> Self {
        let state =
            Arc::new(Mutex::new(State { open: [Self::OWNER.into()].into(), ..State::default() }));
        let chats = Chats::default();
        let for_api = state.clone();
        let record = chats.clone();
        let api = chats.api(move |call| match for_api.lock().unwrap().respond(call, &record) {
            Ok(body) => (200, body),
            Err((code, message)) => (400, json!({ "error": { "code": code, "message": message } })),
        });
        Self { api, chats, state }
    }

    fn chats(&self) -> &Chats {
        &self.chats
    }

    fn settings(&self) -> Vec<(&'static str, &'static str, String)> {
        vec![
            (Self::TOKEN, "token", TOKEN.into()),
            ("HERMES_SHIM_WHATSAPP_PHONE_NUMBER_ID", "phone_number_id", NUMBER_ID.into()),
            ("HERMES_SHIM_WHATSAPP_APP_SECRET", "app_secret", APP_SECRET.into()),
            ("HERMES_SHIM_WHATSAPP_VERIFY_TOKEN", "verify_token", "two words".into()),
            ("HERMES_SHIM_WHATSAPP_API_URL", "base_url", format!("{}/v26.0", self.api.url)),
            ("HERMES_SHIM_WHATSAPP_LISTEN", "listen", "127.0.0.1:0".into()),
        ]
    }

    fn await_connection(&self, serve: &Serve) {
        self.state().webhook = wait_for("the webhook", || {
            Some(serve.output().split_once("webhook is at http://")?.1.split_once('/')?.0.into())
        });
    }

    fn send(&self, user: &str, text: &str, reply_to: Option<&Post>) {
        let context = reply_to.map(|post| json!({ "id": post.id }));
        self.post(&self.message(user, json!({ "text": { "body": text }, "context": context })));
    }

    fn send_in_group(&self, user: &str, text: &str) {
        self.post(&self.message(user, json!({ "text": { "body": text }, "group_id": "g" })));
    }

    fn press_data(&self, user: &str, data: &str) {
        let press = json!({ "type": "button_reply", "button_reply": { "id": data } });
        self.post(&self.message(user, json!({ "type": "interactive", "interactive": press })));
    }

    fn repeat(&self) {
        let last = self.state().last.clone();
        self.post(&last);
    }

    fn limit_rate(&self, seconds: u64) {
        let body = json!({ "error": { "code": 130429, "message": "Rate limit hit" } });
        let limited = reply((400, body), &format!("Retry-After: {seconds}\r\n"));
        self.chats.lock().faults.push(("/messages", limited));
    }
}

impl State {
    fn id(&mut self) -> String {
        self.counter += 1;
        format!("wamid.{}", self.counter)
    }

    fn respond(&mut self, request: &Call, chats: &Chats) -> Result<Value, (u32, &'static str)> {
        if request.header("authorization") != format!("Bearer {TOKEN}") {
            return Err((190, "Error validating access token"));
        }
        match &*request.route().replace(&format!("/v26.0/{NUMBER_ID}"), "") {
            "GET " => return Ok(json!({ "display_phone_number": "shim_bot +1 555-010-0000" })),
            "POST /messages" if request.body["messaging_product"] == "whatsapp" => {}
            _ => return Err((100, "Unsupported request")),
        }
        let post =
            Post { id: self.id(), ..read(&request.body).ok_or((131009, "Invalid parameter"))? };
        let id = self.ids.get(&post.user).unwrap_or(&post.user).clone();
        let contact = json!({ "input": post.user, "wa_id": id });
        let accepted = json!({ "contacts": [contact], "messages": [{ "id": post.id }] });
        if self.open.contains(&id) {
            chats.lock().posts.push(post);
        } else if self.refuses_at_once {
            return Err((131047, "Re-engagement message"));
        } else {
            let body = envelope(json!({ "statuses": [{
                "id": post.id, "status": "failed", "timestamp": now().to_string(), "recipient_id": id,
                "errors": [{ "code": 131047, "title": "Re-engagement message" }],
            }] }));
            call(&self.webhook, "POST /whatsapp", &signature(APP_SECRET, &body), &body);
        }
        Ok(accepted)
    }
}

/// `None` if the message breaks a limit.
fn read(body: &Value) -> Option<Post> {
    let (text, longest) = match body["type"].as_str()? {
        "text" => (string(&body["text"]["body"]), 4096),
        _ => (string(&body["interactive"]["body"]["text"]), 1024),
    };
    let buttons = items(&body["interactive"]["action"]["buttons"]).map(|button| &button["reply"]);
    let buttons: Vec<_> = buttons.map(|it| (string(&it["title"]), string(&it["id"]))).collect();
    let fit = buttons.len() <= 3
        && buttons.iter().all(|(title, id)| title.len() <= 20 && id.len() <= 256);
    let user = body["to"]
        .as_str()
        .filter(|to| !to.contains('.'))
        .or(body["recipient"].as_str())?
        .to_owned();
    let updates = body["context"]["message_id"].as_str().map(String::from);
    let block = first_block(&text);
    (fit && (1..=longest).contains(&length(&text))).then(|| Post {
        id: String::new(),
        user,
        updates,
        text,
        block,
        buttons,
        body: body.clone(),
    })
}

/// Laid out, so that only a signature over the raw bytes is right.
fn envelope(mut value: Value) -> String {
    value["metadata"] = json!({ "phone_number_id": NUMBER_ID });
    let entry = json!({ "changes": [{ "field": "messages", "value": value }] });
    format!("{:#}", json!({ "object": "whatsapp_business_account", "entry": [entry] }))
}

pub fn signature(secret: &str, body: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body.as_bytes());
    let digits: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    format!("X-Hub-Signature-256: sha256={digits}\r\n")
}

fn call(address: &str, route: &str, headers: &str, body: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let is_framed = headers.contains("Content-Length") || headers.contains("chunked");
    let framing =
        if is_framed { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    // A server that refuses early may close before all is written, or read.
    let _ = stream.write_all(
        format!("{route} HTTP/1.1\r\nHost: a.test\r\n{headers}{framing}\r\n{body}").as_bytes(),
    );
    let mut response = String::new();
    let _ = stream.read_to_string(&mut response);
    let (head, body) = response.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}
