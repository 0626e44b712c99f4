use std::net::TcpStream;

use serde_json::json;

use super::services::whatsapp::{APP_SECRET, NUMBER_ID, WhatsApp, signature};
use super::services::{Service, now};
use crate::harness::{Bench, Run, until};
use crate::remote::support::{KEY, delete, guarded};

const OWNER: &str = WhatsApp::OWNER;

#[test]
fn the_webhook_verifies_itself_and_serves_nothing_else() {
    let (_bench, chat, serve) = WhatsApp::running();
    let verify = |token| {
        let query = format!("hub.mode=subscribe&hub.challenge=1158&hub.verify_token={token}");
        chat.call(&format!("GET /whatsapp?{query}"), "", "")
    };
    assert_eq!(verify("two%20words"), (200, "1158".into()));
    assert_eq!([verify("two"), verify("")], [(403, String::new()), (403, String::new())]);
    serve.await_output("wrong verify token");
    assert_eq!(serve.output().matches("wrong verify token").count(), 1);
    for route in ["GET /", "GET /v1/approvals", "GET /health", "POST /whatsapp/x"] {
        assert_eq!(chat.call(route, &format!("Authorization: Bearer {KEY}\r\n"), "").0, 404);
    }
    assert_eq!(serve.call("POST /whatsapp", "").0, 404);
}

#[test]
fn unsigned_old_foreign_and_oversized_posts_do_nothing() {
    let (bench, chat, serve) = WhatsApp::running();
    let _session = delete(&bench, "data");
    let press = json!({ "button_reply": { "id": chat.prompt().buttons[0].1 } });
    let at = |time: u64| {
        let fields =
            json!({ "type": "interactive", "interactive": press, "timestamp": time.to_string() });
        chat.message(OWNER, fields)
    };
    let body = at(now());
    let status = |headers: &str, body: &str| chat.call("POST /whatsapp", headers, body).0;
    assert_eq!(status("", &body), 401);
    assert_eq!(status(&signature("another secret", &body), &body), 401);
    assert_eq!(status(&signature(APP_SECRET, &body), &format!("{body} ")), 401);
    assert_eq!(status(&signature(APP_SECRET, "{"), "{"), 400);
    assert_eq!(status("Content-Length: 9000000000\r\n", ""), 413);
    let padded = body.clone() + &" ".repeat(1 << 20);
    let chunked = format!("{:x}\r\n{padded}\r\n0\r\n\r\n", padded.len());
    assert_eq!(
        status(&(signature(APP_SECRET, &padded) + "Transfer-Encoding: chunked\r\n"), &chunked),
        413
    );
    for ignored in [at(now() - 3600), at(now() - 600), body.replace(NUMBER_ID, "1"), "[]".into()] {
        chat.post(&ignored);
    }
    chat.write(OWNER, "well?");
    chat.told(OWNER, "One request is waiting");
    for line in ["check the app secret", "over 15 minutes old", "from before `serve`"] {
        serve.await_output(line);
        assert_eq!(serve.output().matches(line).count(), 1, "{line}");
    }
}

#[test]
fn idle_connections_do_not_keep_meta_out() {
    let (_bench, chat, _serve) = WhatsApp::running();
    let webhook = chat.state().webhook.clone();
    let _idle: Vec<_> = (0..100).map(|_| TcpStream::connect(&webhook).unwrap()).collect();
    chat.write(OWNER, "hello");
    assert_eq!(chat.told(OWNER, "Nothing is waiting").body["text"]["preview_url"], false);
}

#[test]
fn outside_the_24_hours_nobody_is_there_until_the_user_writes() {
    for refuses_at_once in [false, true] {
        let (bench, chat, serve) = WhatsApp::running();
        chat.state().open.clear();
        chat.state().refuses_at_once = refuses_at_once;
        bench.write("data/precious", "");
        bench.write("agent", format!("rm -r data; : > refused; {}; rm -r data\n", until("again")));
        let session = guarded(&bench, &["sh", "agent"]);
        bench.await_file("refused");
        assert_eq!(bench.decisions()[0]["how"], "nobody_there");
        bench
            .shim(&["log"])
            .run()
            .expect_stdout("did not reach whatsapp")
            .expect_stdout("24 hours");
        serve.await_output("within 24 hours");

        chat.write(OWNER, "hello");
        let missed = chat.told(OWNER, "no answer in time");
        chat.send(OWNER, "yes", Some(&missed));
        chat.updated(&missed, "Approved once");
        bench.write("again", "");
        session.finish().expect_status(0);
    }
}

#[test]
fn a_window_that_is_known_to_be_closed_is_not_written_to() {
    let (bench, chat, serve) = WhatsApp::running();
    chat.post(&chat.message(OWNER, json!({ "timestamp": (now() - 25 * 3600).to_string() })));
    serve.await_output("ignored a message");
    delete(&bench, "data").finish().expect_status(126);
    assert!(chat.api.calls().is_empty());
}

#[test]
fn a_user_who_hides_their_number_is_known_by_their_id() {
    let bench = Bench::new();
    let chat = WhatsApp::start();
    let _serve = chat.serve(&mut chat.command(&bench, "US.1349"));
    chat.post(&chat.message("US.1349", json!({ "from": null, "from_user_id": "US.1349" })));
    chat.told("US.1349", "Nothing is waiting");
}

#[test]
fn a_user_whose_id_differs_from_their_number_may_answer() {
    const ID: &str = "5550100001";
    let (bench, chat, _serve) = WhatsApp::running();
    chat.state().ids.insert(OWNER.into(), ID.into());
    chat.state().open.insert(ID.into());
    let session = delete(&bench, "data");
    let prompt = chat.prompt();
    chat.send(ID, "yes", Some(&prompt));
    session.finish().expect_status(0);
    chat.updated(&prompt, "Approved once");
}

#[test]
fn missing_settings_and_a_taken_port_are_named() {
    let (bench, chat, _serve) = WhatsApp::running();
    let mut unsigned = chat.command(&bench, OWNER);
    let refused = unsigned.env_remove("HERMES_SHIM_WHATSAPP_APP_SECRET").run().expect_status(1);
    refused.expect_stderr("also set HERMES_SHIM_WHATSAPP_APP_SECRET");
    let mut second = chat.command(&bench, OWNER);
    let taken = chat.state().webhook.clone();
    let refused = second.env("HERMES_SHIM_WHATSAPP_LISTEN", taken).run().expect_status(1);
    refused.expect_stderr("set HERMES_SHIM_WHATSAPP_LISTEN");
}
