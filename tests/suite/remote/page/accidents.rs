//! Nothing is approved by accident, and what a card shows is what it is about.

use serde_json::json;

use super::review::{confirm, reviewing};
use super::{TAB, signed_in};
use crate::harness::{Bench, Run, until};
use crate::remote::review::worked;
use crate::remote::support::{KEY, SECRET, Serve, delete, guarded, text};
use crate::remote::whole::many_folders;

#[test]
fn a_card_with_a_reason_for_denying_approves_nothing() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let waiting = delete(&bench, "one");
    browser.settles_on(1);
    browser.click(".reason");
    browser.type_keys(&format!("No, keep it{TAB}\n"));
    browser.shows(".card .problem", "clear the reason");
    browser.click("[data-choice=deny]");
    waiting.finish().expect_status(126).expect_stderr("No, keep it");
}

#[test]
fn a_reason_that_outlasts_its_request_stays_in_its_field_and_no_letter_approves() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let first = delete(&bench, "one");
    browser.settles_on(1);
    let second = delete(&bench, "two");
    browser.settles_on(2);
    browser.click(".reason");
    browser.type_keys("No, please ");
    serve.resolve(&bench.requests(2)[0], "deny");
    first.finish().expect_status(126);
    browser.shows(".ended", "no longer waits");
    browser.settles_on(2);
    browser.type_keys("keep it as a backup");
    let reason = "document.querySelector('.reason').value";
    assert_eq!(browser.eval(reason), "No, please keep it as a backup");

    browser.click(".ended .close");
    browser.settles_on(1);
    browser.type_keys("keep it as a backup, or so\n");
    // Too far: the focus is on "Allow once".
    browser.type_keys(&format!("{TAB}{TAB}just keep it\n"));
    second.finish().expect_status(126).expect_stderr("just keep it");
    assert!(bench.exists("one/precious") && bench.exists("two/precious"));
}

#[test]
fn a_late_approval_releases_the_retry_and_can_be_withdrawn_before_it() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    bench.write("other/work", "1");
    let script = format!("rm -r data; rm -r other; touch refused; {}", until("again"));
    bench.write("agent", format!("{script}; rm -r data; rm -r other"));
    let session = guarded(&bench, &["sh", "agent"]);
    bench.await_file("refused");
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    browser.shows("#decisions li:first-child", "rm -r other");
    for (button, confirmation) in [("Allow the next try", "Approved"), ("Withdraw", "Withdrew")] {
        browser.shows("#decisions li:first-child button", button);
        browser.click("#decisions li:first-child button");
        browser.shows("#answered", confirmation);
    }
    browser.shows("#decisions li", "Denied afterwards");

    bench.write("again", "");
    browser.shows(".card", "rm -r data");
    browser.settles_on(1);
    browser.click("#decisions li:first-child button");
    browser.shows("#answered", "its next try was waiting");
    browser.shows("#decisions li", "the next try ran");
    browser.shows(".card", "rm -r other");
    browser.settles_on(1);
    browser.click("[data-choice=deny]");
    session.finish().expect_status(126);
    assert!(!bench.exists("data") && bench.exists("other/work"));
}

#[test]
fn with_many_tabs_open_each_shows_the_request_and_an_answer_gets_through() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let session = delete(&bench, "data");
    for _ in 0..6 {
        browser.in_another_tab(|| {
            browser.open(&format!("http://{}/#key={KEY}", serve.address));
            browser.shows(".card", "rm -r data");
        });
    }
    browser.settles_on(1);
    browser.click("[data-choice=once]");
    session.finish().expect_status(0);
}

#[test]
fn names_that_differ_look_different_and_only_a_secret_is_hidden() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let names = [
        ("a b", "a b"),
        ("a b ", r"a b\x20"),
        ("a  b", r"a\x20\x20b"),
        ("a\nb", r"a\nb"),
        ("a\u{a0}b", r"a\u{a0}b"),
        ("é\u{3164}é", r"é\u{3164}é"),
        ("a\u{2800}b", r"a\u{2800}b"),
        ("sk-learn-experiments-archive-2024-q3", "sk-learn-experiments-archive-2024-q3"),
        (SECRET, "[REDACTED]"),
    ];
    let mut command = vec!["rm", "-r"];
    for (name, _) in names {
        bench.write(&format!("{name}/work"), "1");
        command.push(name);
    }
    let _session = guarded(&bench, &command);
    browser.settles_on(1);
    browser.click(".targets .fold");
    let last_names =
        "[...document.querySelectorAll('.targets code')].map(it => it.innerText.split('/').pop())";
    assert_eq!(browser.eval(last_names), json!(names.map(|(_, shown)| shown)));
    browser.shows(".facts", "hermes-shim pending shows it whole");
}

#[test]
fn a_card_counts_the_commands_that_share_it_and_can_relax_their_session() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    bench.write("other/work", "1");
    bench
        .write("agent", format!("rm -rf data & {}; rm -rf data; wait; rm -r other", until("twin")));
    let session = guarded(&bench, &["sh", "agent"]);
    browser.settles_on(1);
    bench.write("twin", "");
    browser.shows(".card", "2 identical commands wait");
    browser.settles_on(1);
    browser.click("[data-choice=relax]");
    session.finish().expect_status(0);
    assert!(!bench.exists("data") && !bench.exists("other"));
    browser.shows("#decisions .outcome", "Allowed, relaxed");
}

#[test]
fn the_history_counts_all_targets_and_knows_a_next_try_that_ran_under_a_grant() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let many = format!("rm -r {}", many_folders(&bench).join(" "));
    bench.write("agent", format!("{many}; touch refused; {}; rm -r data; {many}", until("again")));
    let session = guarded(&bench, &["sh", "agent"]);
    bench.await_file("refused");
    let serve = Serve::start(&bench);
    let expired = serve.get("/v1/approvals?expired=true");
    bench.shim(&["approve", text(&expired[0]["approval_id"])]).run().expect_status(0);
    bench.write("again", "");
    bench.answer_next("approve", &["--session"]);
    session.finish().expect_status(0);

    let browser = signed_in(&bench, &serve);
    browser.shows("#decisions li:first-child", "the next try ran");
    browser.click("#decisions summary");
    browser.shows("#decisions .facts", "300 targets in all. The log keeps 100 of them.");
    browser.click(".targets .fold");
    browser.counts(".targets code", 100);
}

#[test]
fn a_sentence_that_is_typed_at_a_preview_confirms_nothing() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    worked(&bench, &["echo 1 > work"]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click("#undo-all");
    browser.shows("#plan", "Removes 1 path");
    browser.settles_on(0);
    browser.eval("document.querySelector('#confirm').focus()");
    browser.type_keys("no wait");
    browser.awaits("!document.querySelector('dialog').open");

    browser.click("#undo-all");
    browser.shows("#plan", "Removes 1 path");
    assert!(bench.exists("work"));
    confirm(&browser);
    browser.shows("#undone", "removed work");
}
