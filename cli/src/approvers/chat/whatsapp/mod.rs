//! WhatsApp: the Cloud API to write, and its webhook to listen.

mod inbox;
mod webhook;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::ensure;
use serde_json::Value;

use super::api::{Api, CALL_TIME, Method, number_in};
use super::message::{Format, Message, length};
use super::platform::{Configured, Failure, Kind, Listener, Moment, Platform, Sent, numeric};
use super::setup::{Setup, exposed, is_token};
use crate::approvers::pairing::now;
use crate::base::sync::lock;

pub const KIND: Kind = Kind {
    name: "whatsapp",
    // Hermes has one list for its own bridge, and one for the Cloud API.
    list_prefixes: &["WHATSAPP", "WHATSAPP_CLOUD"],
    user_id,
    id_form: "phone numbers with their country code",
    hermes_variable: "WHATSAPP_CLOUD_PHONE_NUMBER_ID",
    format: Format {
        longest: 1024,
        length: |message| length(&wire::markup(message)),
        most_buttons: 3,
        can_edit: false,
    },
    settings: |chats| &chats.whatsapp,
    configured,
};

/// In seconds: for how long after a user's last message a business may write to them.
const WINDOW: u64 = 24 * 3600;
const WINDOW_CLOSED: u64 = 131047;
const WRITE_FIRST: &str = "WhatsApp delivers only within 24 hours of their last message; \
    they must write to the bot";
/// WhatsApp lets one user be sent a message about this often, after a burst.
const USUAL_PAUSE_SECONDS: f64 = 6.0;
const USERS_KEPT: usize = 1000;

struct WhatsApp {
    api: Api,
    number_id: String,
    webhook: webhook::Settings,
    /// When each user last wrote. Of one who is not here, only sending can tell.
    last_heard: Mutex<HashMap<String, u64>>,
    /// For each number that differs from its user's id, that id. In Brazil, Mexico and Argentina
    /// many do, and only the reply to a message tells.
    ids: Mutex<HashMap<String, String>>,
}

fn configured(setup: &Setup<'_>) -> anyhow::Result<Configured> {
    let saved = setup.saved;
    let settings = setup.together([
        ("WHATSAPP_TOKEN", exposed(&saved.whatsapp.token)),
        ("WHATSAPP_PHONE_NUMBER_ID", saved.whatsapp_phone_number_id.as_deref()),
        ("WHATSAPP_APP_SECRET", exposed(&saved.whatsapp_app_secret)),
        ("WHATSAPP_VERIFY_TOKEN", exposed(&saved.whatsapp_verify_token)),
    ])?;
    let Some([token, number_id, app_secret, verify_token]) = settings else { return Ok(None) };
    ensure!(is_token(&token), "the WhatsApp token is malformed; copy it again from Meta");
    ensure!(
        number_id.bytes().all(|byte| byte.is_ascii_digit()),
        "WhatsApp's phone number id is digits alone, and not the phone number; \
         copy it from the app's API Setup page"
    );
    let address = setup.text("WHATSAPP_LISTEN", Some(&saved.whatsapp_listen)).unwrap_or_default();
    Ok(Some(Arc::new(WhatsApp {
        api: Api::new(setup.client("WHATSAPP_API_URL", &saved.whatsapp)?, Some("Bearer"), token),
        number_id,
        webhook: webhook::Settings { address, app_secret, verify_token },
        last_heard: Mutex::default(),
        ids: Mutex::default(),
    })))
}

/// A phone number, however it is written, or the id of a user who hides theirs.
fn user_id(entry: &str) -> Option<String> {
    if wire::is_scoped_id(entry) {
        return Some(entry.to_owned());
    }
    // The bridge's other ids, such as `…@lid`, have digits that are no phone number.
    let number = entry.strip_suffix("@s.whatsapp.net").unwrap_or(entry).split(':').next()?;
    numeric(&number.replace([' ', '\u{a0}', '(', ')', '-', '.'], ""))
}

impl WhatsApp {
    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Value, Failure> {
        let response =
            self.api.call(method, &format!("{}{path}", self.number_id), body, CALL_TIME)?;
        if response.status == 200 {
            return Ok(response.body);
        }
        let error = &response.body["error"];
        let cause = self.api.cause(&error["message"], &response);
        Err(match (response.status, error["code"].as_u64()) {
            (429, _) | (_, Some(4 | 80007 | 130429 | 131056)) => Failure::retry_after(
                number_in(&response, "retry-after").unwrap_or(USUAL_PAUSE_SECONDS),
            ),
            (401, _) | (_, Some(0 | 190)) => {
                Failure::Revoked(format!("{cause}; set a valid access token, and restart `serve`"))
            }
            (500.., _) | (_, None | Some(1 | 2 | 131000 | 131016)) => Failure::Unavailable(cause),
            (_, Some(code)) => refusal(code, cause),
        })
    }

    fn post(&self, user: &str, message: &Message, quoted: Option<&str>) -> Result<String, Failure> {
        let id = lock(&self.ids).get(user).cloned().unwrap_or_else(|| user.to_owned());
        if lock(&self.last_heard).get(&id).is_some_and(|at| now().saturating_sub(*at) >= WINDOW) {
            return Err(Failure::Unreachable(WRITE_FIRST.into()));
        }
        let sent =
            self.call(Method::POST, "/messages", Some(&wire::outgoing(user, message, quoted)))?;
        match sent["contacts"][0]["wa_id"].as_str() {
            Some(id) if id != user => lock(&self.ids).insert(user.to_owned(), id.to_owned()),
            _ => lock(&self.ids).remove(user),
        };
        let missing = || Failure::Refused("the reply is not WhatsApp's; check the base URL".into());
        sent["messages"][0]["id"].as_str().map(str::to_owned).ok_or_else(missing)
    }

    /// Records that the user's last message was at `time`, unless a later one is known.
    fn heard(&self, user: &str, time: u64) {
        let mut users = lock(&self.last_heard);
        if users.len() == USERS_KEPT {
            users.clear();
        }
        let last = users.entry(user.to_owned()).or_default();
        *last = time.max(*last);
    }
}

/// Why a message will not arrive, whether the call says so or the webhook later.
fn refusal(code: u64, cause: String) -> Failure {
    match code {
        WINDOW_CLOSED => Failure::Unreachable(WRITE_FIRST.into()),
        131030 => {
            Failure::Unreachable(format!("{cause}; add them to the test number's recipients"))
        }
        131021 | 131026 => Failure::Unreachable(format!("{cause}; check their number")),
        _ => Failure::Refused(format!("{cause}; WhatsApp's error code is {code}")),
    }
}

impl Platform for WhatsApp {
    fn identity(&self) -> &str {
        &self.number_id
    }

    fn check(&self) -> Result<String, Failure> {
        let number = self.call(Method::GET, "", None)?;
        Ok(number["display_phone_number"].as_str().unwrap_or(&self.number_id).to_owned())
    }

    fn listen(self: Arc<Self>) -> anyhow::Result<Box<dyn Listener>> {
        let posts = webhook::start(&self.webhook)?;
        Ok(Box::new(inbox::Inbox::new(self, posts)))
    }

    fn addresses_of(&self, user: &str) -> Vec<String> {
        let ids = lock(&self.ids);
        ids.iter().filter(|(_, id)| *id == user).map(|(number, _)| number.clone()).collect()
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure> {
        // The reply has no time in it, so our clock stands in for Meta's.
        let at = Moment { platform_seconds: now(), local: Instant::now() };
        Ok(Sent { message_id: self.post(user, message, None)?, at })
    }

    fn edit(&self, user: &str, id: &str, message: &Message) -> Result<Option<String>, Failure> {
        self.post(user, message, Some(id)).map(Some)
    }
}
