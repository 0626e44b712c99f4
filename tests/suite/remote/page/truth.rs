//! What the review says of files is so.

use super::review::{confirm, reviewing};
use super::signed_in;
use crate::harness::{Bench, Run};
use crate::remote::review::{three_steps, worked};
use crate::remote::support::Serve;

#[test]
fn no_record_is_never_shown_as_no_change() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let forgotten = three_steps(&bench);
    bench.shim(&["forget", "--all"]).run().expect_status(0);
    bench.shim(&["exec", "--no-undo", "--", "touch", "unrecorded"]).run().expect_status(0);
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let unrecorded = serve.get("/v1/runs?ended=true&search=unrecorded")[0]["run_id"].take();
    for run in [&forgotten, unrecorded.as_str().unwrap()] {
        browser.open(&format!("http://{}/#/sessions/{run}?tab=files", serve.address));
        browser.shows("#run-facts", run);
        browser.shows("#all-files", "Nothing is on record, so files may have changed");
    }
    for (address, words) in
        [("sessions/abc", "No session has this id"), ("projects/abc", "project")]
    {
        browser.open(&format!("http://{}/#/{address}", serve.address));
        browser.shows("#trouble", words);
        browser.awaits("!document.body.innerText.includes('/v1/')");
    }
}

#[test]
fn the_files_tab_has_what_stands_and_an_undone_session_says_so() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    three_steps(&bench);
    bench.shim(&["undo", "notes"]).run().expect_status(0);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.shows(".step:first-child", "Partly undone");
    browser.click("#files-tab");
    browser.shows("#all-files .added", "first");
    browser.shows("#net .lines", "+2 −2");
    browser.awaits("!document.body.innerText.includes('three')");

    browser.click("#undo-all");
    confirm(&browser);
    browser.shows("#all-files", "All that was changed has been undone.");
    browser.click("nav [href='#/sessions']");
    browser.shows(".run .tag", "Undone");
}

#[test]
fn a_diff_is_the_agent_s_alone_outlasts_later_edits_and_shows_modes_and_long_lines() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    bench.write("notes", "one\n2\n3\nfour\n5\n6\nseven\n");
    bench.write("wide", format!("{} old\n", "w".repeat(5000)));
    bench.sh("chmod 644 notes");
    worked(&bench, &["sed -i s/one/first/ notes; sed -i s/old/new/ wide"]);
    bench.sh("sed -i s/four/mine/ notes");
    worked(&bench, &["sed -i s/seven/last/ notes; chmod 755 notes"]);
    bench.sh("echo later >> notes");
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click("#run-facts a");
    browser.shows(".others", "notes");
    browser.click("#files-tab");
    browser.shows("#all-files .file summary", "644 → 755");
    browser.shows("#all-files .added", "last");
    browser.shows("#all-files .added mark", "new");
    let added = "[...document.querySelectorAll('#all-files .file:first-child .added .code')]";
    browser.awaits(&format!("{added}.map(it => it.innerText).join() == 'first,last'"));
}
