use serde_json::json;

use crate::harness::{Bench, Run, until, wait_for};
use crate::remote::support::{BotApi, SECRET, Serve, TOKEN, delete, guarded, text};

const OWNER: u64 = 7_000_000_001;
const OTHER: u64 = 42;

fn start() -> (Bench, BotApi, Serve) {
    let bench = Bench::new();
    let bot = BotApi::start();
    let serve = bot.serve(&bench, &OWNER.to_string());
    (bench, bot, serve)
}

#[test]
fn a_button_answers_and_the_message_then_shows_the_outcome() {
    let (bench, bot, serve) = start();
    let session = delete(&bench, "data");
    let prompt = bot.next(OWNER);
    for part in ["rm -r data", "At stake", "1 file", bench.project.to_str().unwrap()] {
        assert!(text(&prompt["text"]).contains(part), "no {part} in {prompt}");
    }
    assert!(bot.press(OTHER, &prompt, "Allow once").contains("not allowed"));
    bench.requests(1);

    bot.press(OWNER, &prompt, "This session");
    session.finish().expect_status(0);
    assert!(bot.edited(&prompt, "Approved for the session").get("reply_markup").is_none());
    assert!(bot.press(OWNER, &prompt, "Deny").contains("already answered"));
    bench.shim(&["log", "--json"]).run().expect_stdout(&format!("telegram:{OWNER}"));
    assert!(bot.messages(OTHER).is_empty() && !serve.output().contains(TOKEN));
}

#[test]
fn a_word_answers_the_only_request() {
    let (bench, bot, _serve) = start();
    assert!(bot.ask(OWNER, "yes").contains("Nothing is waiting"));
    for (words, status, told) in [("Yes", 0, ""), ("n", 126, ""), ("deny in use", 126, "in use")] {
        let session = delete(&bench, "data");
        let prompt = bot.next(OWNER);
        assert!(bot.ask(OWNER, "yes, but wait").contains("One request is waiting"));
        bot.ask(OWNER, words);
        session.finish().expect_status(status).expect_stderr(told);
        assert_eq!(bench.exists("data"), status != 0);
        bot.edited(&prompt, "Answered by");
    }
}

#[test]
fn with_several_waiting_a_bare_word_asks_which() {
    let (bench, bot, _serve) = start();
    let first = delete(&bench, "one");
    let first_prompt = bot.next(OWNER);
    let second = delete(&bench, "two");
    let _ = bot.next(OWNER);
    let question = bot.ask(OWNER, "yes");
    assert!(["Which one?", "rm -r one", "rm -r two"].iter().all(|part| question.contains(part)));
    let requests = bench.requests(2);

    let reply = |word| json!({ "text": word, "reply_to_message": first_prompt });
    bot.write_with(OWNER, reply("no"));
    first.finish().expect_status(126);
    bot.next(OWNER);
    // A reply stays with its own request, even when only another one waits.
    bot.write_with(OWNER, reply("yes"));
    assert!(text(&bot.next(OWNER)["text"]).contains("already answered"));
    bench.requests(1);
    bot.write(OWNER, &format!("ok {}", text(&requests[1]["approval_id"])));
    second.finish().expect_status(0);
}

#[test]
fn a_yes_from_before_the_request_or_from_a_group_answers_nothing() {
    let (bench, bot, _serve) = start();
    let _session = delete(&bench, "data");
    bot.next(OWNER);
    bot.write_with(OWNER, json!({ "text": "yes", "chat": { "id": -5, "type": "group" } }));
    bot.write_with(OWNER, json!({ "text": "yes", "date": 0 }));
    assert!(text(&bot.next(OWNER)["text"]).contains("answer again"));
    bench.requests(1);
}

#[test]
fn after_a_timeout_a_button_allows_the_next_try() {
    let (bench, bot, _serve) = start();
    bench.write("agent", format!("rm -r data; {}; rm -r data\n", until("again")));
    let session = bench.shim(&["exec", "--timeout", "5", "--", "sh", "agent"]).start();
    let expired = bot.edited(&bot.next(OWNER), "no answer in time");
    bot.press(OWNER, &expired, "Allow the next try");
    bot.press(OWNER, &bot.edited(&expired, "Approved once"), "Withdraw");
    assert!(bot.edited(&expired, "🚫 Denied").get("reply_markup").is_none());
    bench.write("again", "");
    session.finish().expect_status(126);
}

#[test]
fn a_command_is_redacted_shortened_and_never_markup() {
    let (bench, bot, _serve) = start();
    let long = "🦀".repeat(3000) + "last";
    let _session = guarded(&bench, &["rm", "-r", "data", SECRET, "<b>*x*</b>", &long]);
    let prompt = bot.next(OWNER);
    assert!(prompt.get("parse_mode").is_none() && !prompt.to_string().contains(SECRET));
    assert_eq!(prompt["link_preview_options"]["is_disabled"], true);

    let block =
        prompt["entities"].as_array().unwrap().iter().find(|it| it["type"] == "pre").unwrap();
    let [offset, length] = ["offset", "length"].map(|name| block[name].as_u64().unwrap() as usize);
    let units: Vec<u16> = text(&prompt["text"]).encode_utf16().collect();
    let command = String::from_utf16(&units[offset..offset + length]).unwrap();
    assert!(command.starts_with("rm -r data") && command.ends_with("last'"), "{command}");
    assert!(["[REDACTED]", "<b>*x*</b>", "left out"].iter().all(|part| command.contains(part)));
}

#[test]
fn permission_is_checked_again_at_every_answer() {
    let bench = Bench::new();
    let bot = BotApi::start();
    bench.write("~/.hermes/.env", format!("GATEWAY_ALLOWED_USERS={OWNER},{OTHER}\n"));
    let _serve = Serve::from(&mut bot.command(&bench));
    let session = delete(&bench, "data");
    let prompt = bot.next(OTHER);
    let _ = bot.next(OWNER);

    bench.write("~/.hermes/.env", format!("GATEWAY_ALLOWED_USERS={OWNER}\n"));
    assert!(bot.press(OTHER, &prompt, "Allow once").contains("not allowed"));
    assert!(bot.ask(OTHER, "yes").contains("pairing code"));
    bot.write(OWNER, "no");
    session.finish().expect_status(126);
}

#[test]
fn the_environment_comes_before_the_env_file() {
    let (bench, bot, _serve) = start();
    bench.write("~/.hermes/.env", format!("TELEGRAM_ALLOWED_USERS={OTHER}\n"));
    assert!(bot.ask(OTHER, "hello").contains("pairing code"));
    assert!(bot.ask(OWNER, "hello").contains("Nothing is waiting"));
}

#[test]
fn the_bot_can_be_set_up_in_the_settings_file() {
    let bench = Bench::new();
    let bot = BotApi::start();
    let settings = format!("telegram:\n  token: '{TOKEN}'\n  base_url: {}\n", bot.mock.url);
    bench.write("~/.hermes/shim.yaml", settings);
    let _serve = Serve::start(&bench);
    assert!(bot.ask(OTHER, "hello").contains("pairing code"));
}

#[test]
fn allowing_everybody_is_announced_and_reaches_whoever_writes() {
    let bench = Bench::new();
    let bot = BotApi::start();
    let serve = Serve::from(bot.command(&bench).env("TELEGRAM_ALLOW_ALL_USERS", "true"));
    assert!(serve.output().contains("TELEGRAM_ALLOW_ALL_USERS lets anybody"));
    bot.ask(OTHER, "/start");
    let session = delete(&bench, "data");
    bot.press(OTHER, &bot.next(OTHER), "Allow once");
    session.finish().expect_status(0);
}

#[test]
fn the_bot_outlasts_rate_limits_errors_and_dropped_connections() {
    let bench = Bench::new();
    let bot = BotApi::start();
    for method in ["getUpdates", "sendMessage"] {
        bot.fail(method, 429, json!({ "ok": false, "parameters": { "retry_after": 1 } }));
        bot.fail(method, 502, json!("Bad Gateway"));
        bot.fail(method, 0, json!(null));
    }
    let serve = bot.serve(&bench, &OWNER.to_string());
    let session = delete(&bench, "data");
    bot.press(OWNER, &bot.next(OWNER), "Allow once");
    session.finish().expect_status(0);
    assert_eq!(bot.messages(OWNER).len(), 1);
    serve.await_output("receiving works again");
    assert!(!serve.output().contains(TOKEN));
}

#[test]
fn nothing_is_sent_before_retry_after_has_passed() {
    let (bench, bot, serve) = start();
    bot.fail("sendMessage", 429, json!({ "ok": false, "parameters": { "retry_after": 3600 } }));
    let session = delete(&bench, "data");
    let count = |method| bot.mock.calls().iter().filter(|it| it.path.ends_with(method)).count();
    wait_for("the first try", || (count("sendMessage") == 1).then_some(()));
    bot.write(OWNER, "hello");
    let polls = count("getUpdates");
    wait_for("more polls", || (count("getUpdates") > polls + 10).then_some(()));
    assert_eq!(count("sendMessage"), 1);
    assert_eq!(serve.resolve(&bench.requests(1)[0], "once"), 200);
    session.finish().expect_status(0);
}

#[test]
fn a_user_who_blocked_the_bot_holds_up_no_other() {
    let bench = Bench::new();
    let bot = BotApi::start();
    bot.fail("sendMessage", 403, json!({ "ok": false, "description": "bot was blocked" }));
    let serve = bot.serve(&bench, &format!("{OTHER},{OWNER}"));
    let _session = delete(&bench, "data");
    bot.next(OWNER);
    serve.await_output(&format!("cannot write to user {OTHER}"));
    bot.ask(OTHER, "/start");
    assert!(text(&bot.next(OTHER)["text"]).contains("rm -r data"));
}

#[test]
fn a_wrong_token_and_a_shared_bot_are_explained() {
    let bench = Bench::new();
    let bot = BotApi::start();
    let serve = Serve::from(bot.command(&bench).env("HERMES_SHIM_TELEGRAM_TOKEN", "1:wrong"));
    serve.await_output("check the bot's token");
    assert!(!serve.output().contains("1:wrong"));
    bot.fail("getUpdates", 409, json!({ "ok": false, "description": "Conflict" }));
    bot.serve(&bench, "1").await_output("one of its own");
    let mut malformed = bot.command(&bench);
    malformed
        .env("HERMES_SHIM_TELEGRAM_TOKEN", "1/2")
        .run()
        .expect_status(1)
        .expect_stderr("token");
}
