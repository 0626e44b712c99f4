use super::signed_in;
use crate::harness::{Bench, Run, until};
use crate::remote::support::{Serve, delete, guarded};

#[test]
fn a_request_that_found_nobody_there_is_shown_whole_and_allowed_for_the_next_try() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    bench.write("agent", format!("rm -r data; touch refused; {}; rm -r data\n", until("again")));
    let session = guarded(&bench, &["sh", "agent"]);
    bench.await_file("refused");
    bench.write("other/work", "1");
    bench.write("noise", "for n in $(seq 25); do rm -r other; done");
    guarded(&bench, &["sh", "noise"]).finish();

    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    for part in ["rm -r data", "sh in project", "data/precious", "Allow the next try"] {
        browser.shows("#decisions li:first-child", part);
    }
    browser.shows("#decisions li", "cannot be allowed now: its session has ended");
    browser.click("#decisions button");
    browser.shows("#answered", "the next identical try passes");
    browser.shows("#decisions li:first-child .outcome", "Next try allowed");
    bench.write("again", "");
    session.finish().expect_status(0);
    browser.shows("#decisions li:first-child", "the next try ran");
    browser.shows("#decisions li:first-child .outcome", "Allowed once");
    browser.click("#older-decisions");
    browser.shows("#decisions li:nth-child(26)", "rm -r other");
}

#[test]
fn a_row_outlasts_a_restart_and_expands_to_the_whole_request() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let session = delete(&bench, "data");
    browser.settles_on(1);
    browser.click("[data-choice=deny]");
    session.finish().expect_status(126);
    let address = serve.address.clone();
    drop(serve);
    let _serve = Serve::from(&mut Serve::command(&bench, &address));
    browser.reload();
    browser.shows("#decisions .meta", "the web page");
    browser.click("#decisions summary");
    browser.shows("#decisions .facts", &bench.path("data").display().to_string());
    browser.shows("#decisions .damage", "1 file");
}

#[test]
fn an_always_entry_is_said_in_words_and_can_be_revoked_on_a_phone() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    browser.become_phone();
    let session = delete(&bench, "data");
    let project = bench.project.display();
    let allows = format!("the rule delete.recursive on {project}/data, in sessions in {project}");
    browser.shows(".card .covers", &allows);
    browser.shows(".card .covers", &format!("on anything in {project}"));
    browser.settles_on(1);
    browser.click("[data-choice=always]");
    session.finish().expect_status(0);

    browser.click("nav [href='#/allowed']");
    browser.shows(".entry", &allows);
    browser.awaits("document.documentElement.scrollWidth == 360");
    browser.click(".entry button");
    browser.shows("#no-entries", "Nothing is always allowed");
    assert_eq!(bench.shim(&["allowlist", "list"]).run().stdout, "");
}
