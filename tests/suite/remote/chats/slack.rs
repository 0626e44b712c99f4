use serde_json::json;

use super::services::Service;
use super::services::slack::Slack;
use crate::harness::{Bench, Run, wait_for};
use crate::remote::support::delete;

const OWNER: &str = Slack::OWNER;

#[test]
fn every_envelope_is_acknowledged_and_only_a_persons_new_message_is_read() {
    let (bench, slack, _serve) = Slack::running();
    let _session = delete(&bench, "data");
    slack.prompt();
    slack.event(OWNER, json!({ "text": "yes", "bot_id": "B1" }));
    slack.event(OWNER, json!({ "text": "yes", "subtype": "message_changed" }));
    slack.event(OWNER, json!({ "text": "yes", "type": "app_home_opened" }));
    slack.event(OWNER, json!({ "text": "yes", "ts": "1700000000.000100" }));
    slack.told(OWNER, "answer again");
    wait_for("the acknowledgements", || slack.state().unacknowledged.is_empty().then_some(()));
    bench.requests(1);
}

#[test]
fn each_connection_has_a_fresh_address_and_a_renewal_loses_no_press() {
    let (bench, slack, serve) = Slack::running();
    let session = delete(&bench, "data");
    let prompt = slack.prompt();
    slack.cut();
    serve.await_output("the connection was lost");
    serve.await_output("receiving works again");
    slack.disconnect("link_disabled");
    serve.await_output("Socket Mode was switched off");
    slack.await_connections(3);

    slack.disconnect("warning");
    slack.press(OWNER, &prompt, "Allow once");
    session.finish().expect_status(0);
    serve.await_output("reconnecting, as Slack asks (warning)");
    slack.await_connections(4);
    slack.updated(&prompt, "Approved once");
    slack.write(OWNER, "hello");
    slack.told(OWNER, "Nothing is waiting");
}

#[test]
fn a_revoked_token_is_explained_once() {
    let (bench, slack, serve) = Slack::running();
    slack.state().revoked = true;
    slack.cut();
    serve.await_output("receiving has stopped: token_revoked");
    let _sessions = [delete(&bench, "one"), delete(&bench, "two")];
    let misses =
        || bench.audit().iter().filter(|it| it.to_string().contains("did not reach")).count();
    wait_for("both to be logged", || (misses() == 2).then_some(()));
    serve.await_output("set a valid bot token");
    assert_eq!(serve.output().matches("set a valid bot token").count(), 1);
}

#[test]
fn a_channel_in_the_list_is_sent_nothing() {
    let bench = Bench::new();
    let slack = Slack::start();
    let serve = slack.serve(&mut slack.command(&bench, &format!("C0GENERAL,{OWNER}")));
    serve.await_output("`C0GENERAL` in SLACK_ALLOWED_USERS admits nobody");
    let _session = delete(&bench, "data");
    slack.prompt();
    assert!(slack.api.calls().iter().all(|call| call.body["channel"] != "C0GENERAL"));
}

#[test]
fn a_missing_swapped_or_shared_token_is_named() {
    let bench = Bench::new();
    let slack = Slack::start();
    let command = || slack.command(&bench, OWNER);
    let alone = command().env_remove("HERMES_SHIM_SLACK_APP_TOKEN").run();
    alone.expect_status(1).expect_stderr("also set HERMES_SHIM_SLACK_APP_TOKEN");
    command().env(Slack::TOKEN, "xapp-1").run().expect_status(1).expect_stderr("swapped");
    let shared = slack.serve(command().env("SLACK_APP_TOKEN", &slack.settings()[1].2));
    shared.await_output("gives Hermes Agent this same bot");
}

#[test]
fn the_manifest_asks_for_what_the_bot_uses() {
    let manifest = include_str!("../../../../docs/slack-manifest.json");
    let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap();
    assert_eq!(manifest["oauth_config"]["scopes"]["bot"], json!(["chat:write", "im:history"]));
    let settings = &manifest["settings"];
    assert_eq!(settings["event_subscriptions"]["bot_events"], json!(["message.im"]));
    assert!(
        settings["socket_mode_enabled"] == true && settings["interactivity"]["is_enabled"] == true
    );
}
