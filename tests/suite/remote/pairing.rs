use std::os::unix::fs::PermissionsExt;

use super::support::{BotApi, Serve, delete, guarded, text};
use crate::harness::{Bench, Done, Run};

const FILE: &str = "~/.hermes/shim/pairing.json";
/// As the first release wrote it: user 1 is paired, and user 2 holds the code ABCD2345.
const VERSION_1: &str = r#"{"version": 1, "platforms": {"telegram": {
    "paired": {"1": {"name": "@ann", "paired_at": 1700000000}},
    "pending": {"2": {"name": "@bob", "expires_at": 99999999999,
        "code_hash": "884fc8d54f7fd878dc0c60d347ed16f50b1b183a18bdaa79e92726f5d9e46267"}},
    "asked_at": {"2": 1700000000}, "failures": 0, "locked_until": null}}}"#;

fn start() -> (Bench, BotApi, Serve) {
    let bench = Bench::new();
    let bot = BotApi::start();
    let serve = bot.serve(&bench, "");
    (bench, bot, serve)
}

fn code_for(bot: &BotApi, user: u64) -> String {
    let reply = bot.ask(user, "hello");
    reply.split_once("pairing approve telegram ").expect(&reply).1.to_owned()
}

fn pairing(bench: &Bench, args: &[&str]) -> Done {
    bench.shim(&["pairing"]).args(args).run()
}

#[test]
fn a_stranger_is_paired_answers_and_is_revoked() {
    let (bench, bot, serve) = start();
    assert!(serve.output().contains("nobody may answer"));
    let session = delete(&bench, "data");
    let code = code_for(&bot, 5);
    let listed = pairing(&bench, &["list"]).expect_stdout("telegram  5  pending").stdout;
    for seen in [listed, serve.output(), bench.read(FILE)] {
        assert!(!seen.contains(&code) && !seen.contains('\x1b'), "{seen}");
    }
    assert_eq!(bench.path(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(bot.messages(5).len(), 1);

    pairing(&bench, &["approve", "telegram", &code.to_lowercase()]).expect_status(0);
    assert!(text(&bot.next(5)["text"]).contains("You are paired"));
    bot.press(5, &bot.next(5), "Allow once");
    session.finish().expect_status(0);

    let _session = delete(&bench, "data");
    let prompt = bot.next(5);
    pairing(&bench, &["revoke", "telegram", "5"]).expect_status(0);
    assert!(bot.press(5, &prompt, "Allow once").contains("not allowed"));
    pairing(&bench, &["revoke", "telegram", "5"]).expect_status(1).expect_stderr("pairing list");
    assert!(bench.exists("data/precious"));
}

#[test]
fn requests_are_limited_by_user_and_by_platform() {
    let (bench, bot, _serve) = start();
    let codes = [1, 2, 3].map(|user| code_for(&bot, user));
    bot.write(1, "again");
    assert!(bot.ask(4, "hello").contains("try again later"));
    assert_eq!(bot.messages(1).len(), 1);

    pairing(&bench, &["clear-pending"]).expect_stdout("Cleared 3");
    pairing(&bench, &["approve", "telegram", &codes[0]]).expect_status(1);
    assert_eq!(code_for(&bot, 5).len(), 8);
}

#[test]
fn five_wrong_codes_lock_pairing_even_when_tried_at_once() {
    let (bench, bot, _serve) = start();
    let code = code_for(&bot, 1);
    let tries = [(); 5].map(|()| bench.shim(&["pairing", "approve", "telegram", "0"]).start());
    for attempt in tries {
        attempt.finish().expect_status(1);
    }
    pairing(&bench, &["approve", "telegram", &code]).expect_status(1).expect_stderr("locked");
    pairing(&bench, &["clear-pending"]).expect_status(0);
    pairing(&bench, &["list"]).expect_stdout("locked");
    assert!(bot.ask(2, "hello").contains("try again later"));
}

#[test]
fn strangers_can_be_ignored_and_the_platform_s_setting_wins() {
    let platform = "telegram:\n  unauthorized_dm_behavior";
    for (settings, replies) in [
        ("unauthorized_dm_behavior: ignore".to_owned(), 0),
        (format!("unauthorized_dm_behavior: pair\n{platform}: ignore"), 0),
        (format!("unauthorized_dm_behavior: ignore\n{platform}: pair"), 1),
    ] {
        let bench = Bench::new();
        let bot = BotApi::start();
        bench.write("~/.hermes/shim.yaml", &settings);
        let _serve = bot.serve(&bench, "1");
        bot.write(2, "hello");
        // The second reply to the owner comes after any reply to the stranger.
        bot.ask(1, "hello");
        bot.ask(1, "hello");
        assert_eq!(bot.messages(2).len(), replies, "{settings}");
        assert_eq!(bench.exists(FILE), replies == 1);
    }
}

#[test]
fn a_file_of_the_first_format_opens() {
    let bench = Bench::new();
    bench.write(FILE, VERSION_1);
    pairing(&bench, &["approve", "telegram", "ABCD2345"]).expect_stdout("@bob");
    pairing(&bench, &["list"]).expect_stdout("1  paired  @ann").expect_stdout("2  paired  @bob");
}

#[test]
fn a_damaged_or_newer_file_is_named_and_left_alone() {
    let (bench, bot, serve) = start();
    for (content, advice) in [("{", "damaged"), (r#"{"version": 2}"#, "upgrade")] {
        bench.write(FILE, content);
        let done = pairing(&bench, &["approve", "telegram", "ABCD2345"]).expect_status(1);
        done.expect_stderr("pairing.json").expect_stderr(advice);
        assert_eq!(bench.read(FILE), content);
    }
    bot.write(1, "hello");
    serve.await_output("cannot pair user 1");
    assert!(bot.messages(1).is_empty());
}

#[test]
fn nothing_in_a_session_can_pair() {
    let bench = Bench::new();
    bench.write(FILE, VERSION_1);
    bench.script("pair", "#!/bin/sh\nexec hermes-shim pairing approve telegram ABCD2345\n");
    assert_ne!(guarded(&bench, &["./pair"]).finish().expect_stderr("session").status, 0);
    assert_eq!(bench.read(FILE), VERSION_1);
}
