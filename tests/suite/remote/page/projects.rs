//! A project's history across its sessions, and finding a session.

use super::review::{confirm, reviewing};
use super::signed_in;
use crate::harness::{Bench, Run, until, wait_for};
use crate::remote::review::worked;
use crate::remote::support::{Serve, guarded};

#[test]
fn sessions_are_searched_and_filtered_by_project() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let elsewhere = bench.write("~/elsewhere/readme", "");
    let touch = |name| bench.shim(&["exec", "--", "touch", name]);
    touch("apple").run().expect_status(0);
    touch("pear").run().expect_status(0);
    touch("plum").current_dir(elsewhere.parent().unwrap()).run().expect_status(0);
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    browser.click("nav [href='#/sessions']");
    browser.shows(".run:nth-child(3)", "apple");
    browser.click("#project option:nth-child(2)");
    browser.shows(".run:only-child", "plum");
    browser.click("#project option:nth-child(3)");
    browser.click("#run-search");
    browser.type_keys("PEAR");
    browser.shows(".run:only-child", "pear");
    browser.reload();
    browser.shows(".run:only-child", "pear");
    browser.click("#project-timeline a");
    browser.shows(".step", "apple");
    browser.counts(".step", 2);
}

#[test]
fn a_checkpoint_is_set_compared_with_and_gone_back_to_across_sessions() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    worked(&bench, &["echo 1 > early"]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click("#run-facts a");
    browser.shows("#new-checkpoint", "Add a checkpoint");
    browser.click("#checkpoint-name");
    browser.type_keys("before lunch\n");
    browser.shows(".checkpoint", "before lunch");
    worked(&bench, &["echo 2 > later"]);
    worked(&bench, &["echo 3 > last"]);
    browser.reload();
    browser.shows(".checkpoint:nth-child(3)", "before lunch");
    browser.click(".checkpoint summary");
    browser.shows(".checkpoint a", "since");
    browser.click(".checkpoint a");
    browser.shows("#net", "2 created");
    browser.click("#timeline-tab");
    browser.shows(".checkpoint", "before lunch");
    browser.click(".checkpoint summary");
    browser.shows(".checkpoint button", "Undo back");
    browser.click(".checkpoint button");
    confirm(&browser);
    browser.shows("#undone", "removed last, later");
    assert!(bench.exists("early") && !bench.exists("later") && !bench.exists("last"));
}

#[test]
fn what_is_left_running_is_named_folded_and_stopped() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let daemon = format!("{}; echo 1 > beat; {}", until("go"), until("never"));
    bench.write("daemon", daemon);
    bench.write("agent", "sh -c 'echo 1 > work; sh daemon >/dev/null 2>&1 &'\ntrue\n");
    guarded(&bench, &["sh", "agent"]).finish().expect_status(0);
    bench.write("go", "");
    bench.await_file("beat");
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.shows("#left-running", "sh daemon");
    browser.shows(".folded", "1 step");
    browser.click(".folded summary");
    browser.shows(".folded .step", "1 created");
    browser.click("#files-tab");
    browser.shows("#all-files .file:only-child", "work");
    browser.shows(".folded-files", "1 change");
    browser.click("#stop");
    browser.shows("#undone", "has ended");
    let left = || serve.get("/v1/runs?ended=true")[0]["left_running"].as_array().unwrap().len();
    wait_for("the daemon to end", || (left() == 0).then_some(()));
}
