//! Slack: the Web API to write, and Socket Mode to listen.

mod socket_mode;
mod wire;

use std::sync::Arc;
use std::time::Instant;

use anyhow::ensure;
use serde_json::{Value, json};

use super::api::{Api, CALL_TIME, Method, number_in};
use super::message::{Format, Message};
use super::platform::{Configured, Failure, Kind, Listener, Platform, Sent};
use super::setup::{Setup, exposed, is_token};

pub const KIND: Kind = Kind {
    name: "slack",
    list_prefixes: &["SLACK"],
    user_id,
    id_form: "member ids such as U01ABC2DEF",
    hermes_variable: "SLACK_APP_TOKEN",
    format: Format { longest: 3000, length: Message::length, most_buttons: 25, can_edit: true },
    settings: |chats| &chats.slack,
    configured,
};

const OPEN_CONNECTION: &str = "apps.connections.open";

struct Slack {
    bot: Api,
    app: Api,
    base_url: String,
}

fn configured(setup: &Setup<'_>) -> anyhow::Result<Configured> {
    let saved = &setup.saved.slack;
    let tokens = setup.together([
        ("SLACK_BOT_TOKEN", exposed(&saved.token)),
        ("SLACK_APP_TOKEN", exposed(&setup.saved.slack_app_token)),
    ])?;
    let Some([bot, app]) = tokens else { return Ok(None) };
    ensure!(
        is_token(&bot) && is_token(&app) && !bot.starts_with("xapp-") && !app.starts_with("xoxb-"),
        "the Slack tokens are malformed or swapped; \
         the bot token starts with xoxb-, and the app token with xapp-"
    );
    let api =
        |token| setup.client("SLACK_API_URL", saved).map(|it| Api::new(it, Some("Bearer"), token));
    let base_url = setup.base_url("SLACK_API_URL", saved);
    Ok(Some(Arc::new(Slack { bot: api(bot)?, app: api(app)?, base_url })))
}

/// Slack would take a channel's id or name as an address too, and show the commands to all in it.
fn user_id(entry: &str) -> Option<String> {
    let id = entry.trim_start_matches(['<', '@']).trim_end_matches('>');
    let is_plain = id.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    (is_plain && id.starts_with(['U', 'W'])).then(|| id.to_owned())
}

impl Slack {
    fn call(&self, method: &str, body: &Value) -> Result<Value, Failure> {
        let (api, token) =
            if method == OPEN_CONNECTION { (&self.app, "app") } else { (&self.bot, "bot") };
        let response = api.call(Method::POST, method, Some(body), CALL_TIME)?;
        if response.body["ok"] == true {
            return Ok(response.body);
        }
        let error = response.body["error"].as_str().unwrap_or_default();
        if response.status == 429 || matches!(error, "ratelimited" | "rate_limited") {
            return Err(Failure::retry_after(number_in(&response, "retry-after").unwrap_or(1.0)));
        }
        let cause = api.cause(&response.body["error"], &response);
        Err(match error {
            "invalid_auth"
            | "not_authed"
            | "token_revoked"
            | "token_expired"
            | "account_inactive"
            | "not_allowed_token_type"
            | "team_disabled" => {
                Failure::Revoked(format!("{cause}; set a valid {token} token, and restart `serve`"))
            }
            "missing_scope" | "messages_tab_disabled" => Failure::Refused(format!(
                "{cause}; make the app from the manifest, and its app token with connections:write"
            )),
            "channel_not_found" | "user_not_found" | "user_disabled" | "is_archived" => {
                Failure::Unreachable(format!(
                    "{cause}; they must be a member of the app's workspace"
                ))
            }
            "" | "internal_error" | "fatal_error" | "service_unavailable" | "request_timeout" => {
                Failure::Unavailable(cause)
            }
            _ => Failure::Refused(cause),
        })
    }
}

impl Platform for Slack {
    fn identity(&self) -> &str {
        &self.app.token
    }

    fn check(&self) -> Result<String, Failure> {
        let bot = self.call("auth.test", &json!({}))?;
        // An address that is never opened takes no event away from `serve`.
        self.call(OPEN_CONNECTION, &json!({}))?;
        let [user, team] = ["user", "team"].map(|field| bot[field].as_str().unwrap_or_default());
        Ok(format!("@{user} in {team}"))
    }

    fn listen(self: Arc<Self>) -> anyhow::Result<Box<dyn Listener>> {
        Ok(Box::new(socket_mode::SocketMode::new(self)))
    }

    fn send(&self, user: &str, message: &Message) -> Result<Sent, Failure> {
        let started = Instant::now();
        let sent = self.call("chat.postMessage", &wire::post(user, message))?;
        let message_id = wire::message_id(&sent["channel"], &sent["ts"]).unwrap_or_default();
        Ok(Sent { message_id, at: wire::moment(&sent["ts"], started) })
    }

    fn edit(&self, _: &str, id: &str, message: &Message) -> Result<Option<String>, Failure> {
        self.call("chat.update", &wire::update(id, message)).map(|_| None)
    }
}
