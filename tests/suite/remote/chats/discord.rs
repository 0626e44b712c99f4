use std::time::Duration;

use serde_json::json;

use super::services::discord::{ALOOF, Discord, Signal};
use super::services::{Service, reply};
use crate::harness::{Bench, Run, wait_for};
use crate::remote::network::proxy_to;
use crate::remote::support::{Serve, delete, make_certificate, tls_settings};

const OWNER: &str = Discord::OWNER;

#[test]
fn a_press_is_answered_over_http_even_while_sending_is_paused() {
    let (bench, discord, serve) = Discord::running();
    let session = delete(&bench, "data");
    let prompt = discord.prompt();
    discord.limit_rate(3600);
    discord.message(OWNER, json!({ "content": "no", "author": { "id": OWNER, "bot": true } }));
    discord.write(OWNER, "hello");
    serve.await_output("asks for a pause of 3600 s");
    discord.interact(json!({ "member": { "user": { "id": OWNER } } }), &prompt.buttons[0].1);
    discord.await_state("the response", |state| state.unanswered.is_empty());
    session.finish().expect_status(0);
}

#[test]
fn heartbeats_carry_the_sequence_and_a_silent_gateway_is_resumed_with_nothing_lost() {
    let (bench, discord, serve) = Discord::running();
    let session = delete(&bench, "data");
    let prompt = discord.prompt();
    discord.write(OWNER, "hello");
    discord.await_state("a heartbeat", |state| state.gateway.beats.contains(&json!(2)));
    discord.state().gateway.is_deaf = true;
    discord.press(OWNER, &prompt, "Allow once");
    session.finish().expect_status(0);
    serve.await_output("did not answer a heartbeat");
    assert_eq!(discord.state().gateway.sessions, 1);
}

#[test]
fn a_lost_connection_is_resumed_and_a_lost_session_is_started_anew() {
    let (_bench, discord, _serve) = Discord::running();
    let exchange = || {
        discord.write(OWNER, "hello");
        discord.told(OWNER, "Nothing is waiting");
    };
    let endings = [Signal::Json(json!({ "op": 7 })), Signal::Close(4000), Signal::Cut];
    for (before, ending) in endings.into_iter().enumerate() {
        exchange();
        discord.state().gateway.push(ending);
        discord.await_state("a resume", |state| state.gateway.resumes > before);
    }
    exchange();
    discord.state().gateway.events.clear();
    discord.state().gateway.push(Signal::Cut);
    discord.await_state("a new session", |state| state.gateway.sessions == 2);
    exchange();
}

#[test]
fn new_sessions_are_paced_and_stop_at_the_days_limit() {
    let (_bench, discord, serve) = Discord::running();
    discord.state().gateway.push(Signal::Close(4009));
    discord.await_state("a new session", |state| state.gateway.sessions == 2);
    let started_at = discord.state().gateway.started_at.clone();
    assert!(started_at[1] - started_at[0] > Duration::from_secs(2));
    discord.state().starts_left = 0;
    discord.state().gateway.push(Signal::Json(json!({ "op": 9, "d": false })));
    serve.await_output("asks for a pause of 7200 s");
    assert_eq!(discord.state().gateway.sessions, 2);
}

#[test]
fn a_revoked_or_wrong_token_is_not_tried_again() {
    let (bench, discord, serve) = Discord::running();
    discord.state().gateway.push(Signal::Close(4004));
    serve.await_output(
        "receiving has stopped: Discord closed the connection (code 4004); set a valid",
    );
    let wrong = Serve::from(discord.command(&bench, OWNER).env(Discord::TOKEN, "wrong"));
    wrong.await_output("receiving has stopped: 401: Unauthorized");
    assert_eq!(discord.api.calls().len(), 2);
}

#[test]
fn a_prompt_that_is_sent_again_can_be_told_from_a_new_one() {
    let bench = Bench::new();
    let discord = Discord::start();
    discord.chats().lock().faults.push(("/messages", reply((0, json!(null)), "")));
    let _serve =
        discord.serve(&mut discord.command(&bench, &format!("{OWNER},{}", Discord::OTHER)));
    let _session = delete(&bench, "data");
    discord.told(Discord::OTHER, "Approval needed");
    let calls = discord.api.calls().into_iter().filter(|call| call.body["enforce_nonce"] == true);
    let nonces: Vec<_> = calls.map(|call| call.body["nonce"].clone()).collect();
    assert!(nonces.len() == 3 && nonces[0] == nonces[1] && nonces[1] != nonces[2], "{nonces:?}");
}

#[test]
fn a_user_without_a_shared_server_is_not_somebody_there() {
    let bench = Bench::new();
    let discord = Discord::start();
    let serve = discord.serve(&mut discord.command(&bench, ALOOF));
    delete(&bench, "data").finish().expect_status(126);
    assert_eq!(bench.decisions()[0]["how"], "nobody_there");
    let log = bench.shim(&["log"]).run().expect_stdout(&format!("did not reach discord:{ALOOF}"));
    log.expect_stdout("share a server");
    serve.await_output(&format!("cannot write to user {ALOOF}"));
}

#[test]
fn the_gateway_is_reached_through_the_proxy_and_its_certificate_is_checked() {
    require!("openssl");
    let bench = Bench::new();
    make_certificate(&bench);
    let discord = Discord::with_tls(Some(tls_settings(&bench)));
    let url = std::mem::replace(&mut discord.state().gateway.url, "wss://mock.test".into());
    let (proxy, asked) = proxy_to(&url);
    let mut command = discord.command(&bench, OWNER);
    Serve::from(command.env("HTTPS_PROXY", proxy)).await_output("UnknownIssuer");
    assert!(asked.recv().unwrap().starts_with("CONNECT mock.test:443"));

    let _serve = discord.serve(command.env("SSL_CERT_FILE", bench.path("cert.pem")));
    // Each heartbeat follows a read that ran out of time, which TLS must outlast.
    wait_for("heartbeats", || (discord.state().gateway.beats.len() > 3).then_some(()));
    discord.write(OWNER, "hello");
    discord.told(OWNER, "Nothing is waiting");
    assert_eq!(discord.state().gateway.resumes, 0);
}
