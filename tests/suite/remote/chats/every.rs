//! What holds on Slack, Discord and WhatsApp alike.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::services::{Service, reply};
use crate::harness::{Bench, Run, until};
use crate::remote::support::{SECRET, Serve, delete, guarded, text};

macro_rules! on_each_platform {
    ($($test:ident)*) => {
        on_each_platform!(slack::Slack, $($test)*);
        on_each_platform!(discord::Discord, $($test)*);
        on_each_platform!(whatsapp::WhatsApp, $($test)*);
    };
    ($platform:ident::$service:ident, $($test:ident)*) => {
        mod $platform {
            $(#[test] fn $test() {
                super::$test::<crate::remote::chats::services::$platform::$service>();
            })*
        }
    };
}

on_each_platform! {
    a_button_answers_and_the_outcome_is_shown
    typed_answers_count_only_in_a_direct_chat
    a_reply_stays_with_its_request
    a_late_approval_passes_the_next_try
    a_command_is_redacted_counted_and_stays_in_its_block
    a_stranger_pairs_and_is_revoked
    settings_come_from_the_files_too
    a_repeated_delivery_counts_once
    a_rate_limit_and_an_outage_are_waited_out
    doctor_checks_the_token
}

fn a_button_answers_and_the_outcome_is_shown<S: Service>() {
    let (bench, chat, serve) = S::running();
    let session = delete(&bench, "data");
    let prompt = chat.prompt();
    assert_eq!(prompt.block, "rm -r data");
    for part in ["At stake", "1 file", "on anything in", bench.path("data").to_str().unwrap()] {
        assert!(prompt.text.contains(part), "no {part} in {prompt:?}");
    }
    chat.press(S::OTHER, &prompt, "Allow once");
    chat.told(S::OTHER, "not allowed");
    bench.requests(1);

    chat.press(S::OWNER, &prompt, "This session");
    session.finish().expect_status(0);
    assert!(chat.updated(&prompt, "Approved for the session").buttons.is_empty());
    chat.press(S::OWNER, &prompt, "Deny");
    chat.told(S::OWNER, "already answered");
    assert_eq!(bench.decisions()[0]["by"], format!("{}:{}", S::NAME, S::OWNER));
    assert_eq!(chat.count(S::OTHER, "data"), 0);
    assert!(!serve.output().contains("Real") && !serve.output().contains("-real"));
}

fn typed_answers_count_only_in_a_direct_chat<S: Service>() {
    let (bench, chat, _serve) = S::running();
    for (words, status, told) in
        [("Yes", 0, ""), ("deny a<b & c", 126, "a<b & c"), ("always", 0, "")]
    {
        let session = delete(&bench, "data");
        let prompt = chat.prompt();
        chat.send_in_group(S::OWNER, "yes");
        chat.write(S::OWNER, "yes, but wait");
        chat.told(S::OWNER, "One request is waiting");
        chat.write(S::OWNER, words);
        session.finish().expect_status(status).expect_stderr(told);
        assert_eq!(bench.exists("data"), status != 0);
        assert!(chat.updated(&prompt, "Answered by").text.contains(told));
    }
    bench.shim(&["allowlist", "list"]).run().expect_stdout("data");
}

fn a_reply_stays_with_its_request<S: Service>() {
    let (bench, chat, _serve) = S::running();
    let first = delete(&bench, "one");
    let first_prompt = chat.prompt();
    let second = delete(&bench, "two");
    let _ = chat.prompt();
    chat.write(S::OWNER, "yes");
    assert!(chat.told(S::OWNER, "Which one?").text.contains("rm -r two"));
    chat.send(S::OWNER, "no", Some(&first_prompt));
    first.finish().expect_status(126);
    chat.send(S::OWNER, "yes", Some(&first_prompt));
    chat.told(S::OWNER, "already answered");
    chat.write(S::OWNER, &format!("ok `{}`", text(&bench.requests(1)[0]["approval_id"])));
    second.finish().expect_status(0);
}

fn a_late_approval_passes_the_next_try<S: Service>() {
    let (bench, chat, _serve) = S::running();
    bench.write("data/precious", "");
    bench.write("agent", format!("rm -r data; {}; rm -r data\n", until("again")));
    let session = bench.shim(&["exec", "--timeout", "5", "--", "sh", "agent"]).start();
    let prompt = chat.prompt();
    chat.press(S::OWNER, &chat.updated(&prompt, "no answer in time"), "Allow the next try");
    assert_eq!(chat.updated(&prompt, "Approved once").buttons[0].0, "Withdraw");
    bench.write("again", "");
    session.finish().expect_status(0);
}

fn a_command_is_redacted_counted_and_stays_in_its_block<S: Service>() {
    let (bench, chat, _serve) = S::running();
    let markup = "``` <!channel> <@1> @everyone *a* http://a.test";
    let folders: Vec<String> =
        (0..300).map(|number| format!("{number}-{}", "🦀`".repeat(9))).collect();
    for folder in &folders {
        bench.write(&format!("{folder}/precious"), "");
    }
    let mut command = vec!["rm", "-r", markup, SECRET];
    command.extend(folders.iter().map(String::as_str).chain(["last"]));
    let _session = guarded(&bench, &command);
    let prompt = chat.prompt();
    let block = &prompt.block;
    assert!(
        block.starts_with(&format!("rm -r '{markup}' [REDACTED]")) && block.ends_with("last"),
        "{block}"
    );
    assert!(block.contains("characters left out") && !prompt.body.to_string().contains(SECRET));
    assert!(
        prompt.text.contains("does not fit") && prompt.text.contains("more not shown"),
        "{prompt:?}"
    );
    assert!(prompt.text.contains("recursive"), "{prompt:?}");
    let body = &prompt.body;
    assert!(match S::NAME {
        "slack" => body["unfurl_links"] == false && !text(&body["text"]).contains('<'),
        "discord" => body["allowed_mentions"] == json!({ "parse": [] }) && body["flags"] == 4,
        _ => body["type"] == "interactive",
    });
    chat.write(S::OWNER, "no");
    assert!(chat.updated(&prompt, "Denied").block.ends_with("last"));
}

fn a_stranger_pairs_and_is_revoked<S: Service>() {
    let (bench, chat, serve) = S::running();
    chat.write(S::OTHER, "hello");
    let offer = chat.told(S::OTHER, "pairing code").text;
    let code = &offer.split_once(&format!("pairing approve {} ", S::NAME)).unwrap().1[..8];
    bench.shim(&["pairing", "approve", S::NAME, code]).run().expect_status(0);
    chat.told(S::OTHER, "You are paired");
    let session = delete(&bench, "data");
    let prompt = chat.told(S::OTHER, "Approval needed");

    bench.shim(&["pairing", "revoke", S::NAME, S::OTHER]).run().expect_status(0);
    chat.press(S::OTHER, &prompt, "Allow once");
    chat.told(S::OTHER, "not allowed");
    chat.press(S::OWNER, &chat.prompt(), "Deny");
    session.finish().expect_status(126);
    assert!(!serve.output().contains(code));
}

fn settings_come_from_the_files_too<S: Service>() {
    for in_yaml in [true, false] {
        let bench = Bench::new();
        let chat = S::start();
        let mut yaml = format!("{}:\n  unauthorized_dm_behavior: ignore\n", S::NAME);
        let mut env = format!("GATEWAY_ALLOW_ALL_USERS=true\nGATEWAY_ALLOWED_USERS={}\n", S::OWNER);
        for (variable, key, value) in chat.settings() {
            // The address is in both, so that no fault can lead to the real service.
            if in_yaml || key == "base_url" {
                yaml += &format!("  {key}: {value}\n");
            }
            if !in_yaml || key == "base_url" {
                env += &format!("{variable}=\"{value}\"\n");
            }
        }
        bench.write("~/.hermes/shim.yaml", yaml);
        bench.write("~/.hermes/.env", env);
        let serve = chat.serve(&mut Serve::command(&bench, "127.0.0.1:0"));
        serve.await_output("GATEWAY_ALLOW_ALL_USERS has no effect");
        chat.write(S::OTHER, "hello");
        chat.write(S::OWNER, "hello");
        chat.told(S::OWNER, "Nothing is waiting");
        assert_eq!(chat.count(S::OTHER, ""), 0);
        bench.shim(&["pairing", "list"]).run().expect_stdout("no code is pending");
        let shown = bench.shim(&["config", "show"]).run().stdout;
        assert!(!["Real", "-real", "two words"].iter().any(|secret| shown.contains(secret)));
    }
}

fn a_repeated_delivery_counts_once<S: Service>() {
    let (bench, chat, serve) = S::running();
    let first = delete(&bench, "one");
    let prompt = chat.prompt();
    chat.write(S::OWNER, "yes");
    first.finish().expect_status(0);
    chat.updated(&prompt, "Approved once");
    let _second = delete(&bench, "two");
    chat.prompt();
    chat.repeat();
    serve.await_output("came twice");
    chat.write(S::OWNER, "well?");
    chat.told(S::OWNER, "One request is waiting");
}

fn a_rate_limit_and_an_outage_are_waited_out<S: Service>() {
    let (bench, chat, serve) = S::running();
    chat.limit_rate(3);
    for status in [502, 0] {
        chat.chats().lock().faults.push(("essage", reply((status, json!("Bad Gateway")), "")));
    }
    let started = Instant::now();
    let session = delete(&bench, "data");
    chat.press(S::OWNER, &chat.prompt(), "Allow once");
    assert!(started.elapsed() > Duration::from_secs(4), "the pauses were cut short");
    session.finish().expect_status(0);
    serve.await_output("sending works again");
    assert_eq!(serve.output().matches("asks for a pause of 3 s").count(), 1);
    assert_eq!(chat.count(S::OWNER, "Approval needed"), 1);
}

fn doctor_checks_the_token<S: Service>() {
    let bench = Bench::new();
    let chat = S::start();
    let status = |variables: &[(&str, &str)]| -> Value {
        let mut doctor = bench.shim(&["doctor", "--json"]);
        let report = chat.configure(&mut doctor).envs(variables.iter().copied()).run().json();
        assert!(!report.to_string().contains("wrong-token"));
        report["layers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == S::NAME)
            .unwrap()
            .clone()
    };
    let good = status(&[("GATEWAY_ALLOWED_USERS", S::OWNER)]);
    assert!(good["level"] == "full" && text(&good["reason"]).contains("shim_bot"), "{good}");
    assert!(text(&status(&[])["remedy"]).contains("nobody may answer"));
    let bad = status(&[(S::TOKEN, "wrong-token")]);
    assert!(bad["level"] == "off" && text(&bad["reason"]).contains("set a valid"), "{bad}");
    assert!(chat.chats().lock().posts.is_empty());
}
