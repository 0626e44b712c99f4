//! Several platforms and other approvers at once.

use std::net::TcpListener;

use super::services::Service;
use super::services::discord::{ALOOF, Discord};
use super::services::slack::Slack;
use super::services::whatsapp::WhatsApp;
use crate::harness::{Bench, Run, until};
use crate::remote::support::{BotApi, Serve, TOKEN, delete, text};

#[test]
fn the_first_answer_wins_and_every_platform_shows_it() {
    let bench = Bench::new();
    let telegram = BotApi::start();
    let slack = Slack::start();
    let discord = Discord::start();
    let whatsapp = WhatsApp::start();
    let mut command = telegram.command(&bench);
    whatsapp.configure(discord.configure(slack.configure(&mut command))).envs([
        ("TELEGRAM_ALLOWED_USERS", "7"),
        ("SLACK_ALLOWED_USERS", Slack::OWNER),
        ("DISCORD_ALLOWED_USERS", Discord::OWNER),
        ("WHATSAPP_ALLOWED_USERS", "+1 555-010-0001"),
    ]);
    let serve = whatsapp.serve(&mut command);
    discord.await_connection(&serve);
    slack.await_connection(&serve);

    let session = delete(&bench, "data");
    let prompts = (telegram.next(7), slack.prompt(), discord.prompt(), whatsapp.prompt());
    discord.press(Discord::OWNER, &prompts.2, "Deny");
    session.finish().expect_status(126);
    slack.press(Slack::OWNER, &prompts.1, "Allow once");
    slack.told(Slack::OWNER, "already answered");
    let by = format!("discord:{}", Discord::OWNER);
    telegram.edited(&prompts.0, &by);
    slack.updated(&prompts.1, &by);
    discord.updated(&prompts.2, &by);
    whatsapp.updated(&prompts.3, &by);
    assert!(bench.exists("data"));
}

#[test]
fn a_late_answer_from_elsewhere_is_shown() {
    let (bench, slack, _serve) = Slack::running();
    bench.write("data/precious", "");
    bench.write("agent", format!("rm -r data; {}\n", until("done")));
    let _session = bench.shim(&["exec", "--timeout", "5", "--", "sh", "agent"]).start();
    let prompt = slack.prompt();
    slack.updated(&prompt, "no answer in time");
    let expired = bench.shim(&["pending", "--expired", "--json"]).run().json();
    bench.shim(&["approve", text(&expired[0]["approval_id"])]).run().expect_status(0);
    assert_eq!(slack.updated(&prompt, "Approved once").buttons[0].0, "Withdraw");
}

#[test]
fn a_platform_that_hangs_or_reaches_nobody_holds_up_no_other() {
    let bench = Bench::new();
    let slack = Slack::start();
    let discord = Discord::start();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let telegram = BotApi::start();
    let mut command = telegram.command(&bench);
    command.env("HERMES_SHIM_TELEGRAM_API_URL", format!("http://{}", silent.local_addr().unwrap()));
    discord.configure(slack.configure(&mut command));
    let serve =
        slack.serve(command.env("GATEWAY_ALLOWED_USERS", format!("{ALOOF},{}", Slack::OWNER)));
    let session = delete(&bench, "data");
    let prompt = slack.prompt();
    serve.await_output("discord: cannot write");
    slack.press(Slack::OWNER, &prompt, "Allow once");
    session.finish().expect_status(0);
}

/// Beside a chat that reaches nobody, `other` makes a command wait out its time.
fn is_waited_for<T>(flags: &[&str], other: impl FnOnce(&Bench, &Serve) -> T) {
    let bench = Bench::new();
    let discord = Discord::start();
    let serve = discord.serve(&mut discord.command(&bench, ALOOF));
    let _other = other(&bench, &serve);
    bench.write("data/precious", "");
    let mut exec = bench.shim(&["exec", "--timeout", "6"]);
    exec.args(flags).args(["--", "rm", "-r", "data"]).run().expect_status(126);
    assert_eq!(bench.decisions()[0]["how"], "timeout");
}

#[test]
fn a_client_of_the_api_is_still_somebody_there() {
    is_waited_for(&[], |_, serve| serve.get("/v1/runs"));
}

#[test]
fn another_approver_is_still_somebody_there() {
    is_waited_for(&[], |bench, _| Serve::start(bench));
}

#[test]
fn a_session_that_is_told_to_wait_still_waits() {
    is_waited_for(&["--wait"], |_, _| ());
}

#[test]
fn doctor_names_only_the_configured_platforms() {
    let bench = Bench::new();
    let telegram = BotApi::start();
    let mut doctor = bench.shim(&["doctor"]);
    doctor.env("HERMES_SHIM_TELEGRAM_API_URL", &telegram.mock.url);
    let report = doctor.env("HERMES_SHIM_TELEGRAM_TOKEN", TOKEN).run();
    assert!(!report.expect_stdout("the token works, for @shim_bot").stdout.contains("\nslack "));
}
