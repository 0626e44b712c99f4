use super::signed_in;
use crate::harness::{Bench, Run, until};
use crate::remote::review::{three_steps, worked};
use crate::remote::support::{Browser, Serve, guarded};

pub fn reviewing(bench: &Bench, serve: &Serve) -> Browser {
    let browser = signed_in(bench, serve);
    browser.click("nav [href='#/sessions']");
    browser.shows(".run", "Ended");
    browser.click(".run a");
    browser.shows(".step", "Step");
    browser
}

pub fn confirm(browser: &Browser) {
    browser.click("#confirm");
}

#[test]
fn a_step_is_read_undone_and_redone_by_keyboard() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    three_steps(&bench);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.shows("#timeline .decision", "Allowed by YOLO");
    browser.type_keys("j\n");
    browser.shows(".step .diff .added", "three");
    browser.type_keys("\u{e004}\n");
    browser.shows("#plan", "Removes 1 path");
    assert!(bench.exists("new"));
    browser.settles_on(0);
    browser.type_keys("\u{e004}\n");
    browser.shows("#undone", "Undo: removed new; put back notes.");
    browser.shows(".step.undone", "Step 3");
    assert_eq!((bench.exists("new"), bench.read("notes").as_str()), (false, "first\ntwo\n"));

    browser.shows("#redo", "Redo");
    browser.click("#redo");
    browser.shows("#plan", "Puts back 2 paths");
    confirm(&browser);
    browser.shows("#undone", "Redo:");
    assert!(bench.exists("new"));
}

#[test]
fn one_file_of_a_big_folder_is_undone_and_its_row_says_so() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    for number in 10..40 {
        bench.write(&format!("big/{number}"), "1");
    }
    worked(&bench, &["rm -r big"]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click(".step summary");
    browser.shows(".file", "30 inside");
    browser.click(".file summary");
    browser.shows(".folder .file", "big/10");
    browser.click(".folder .file > button");
    browser.shows("#plan", "big");
    confirm(&browser);
    browser.shows(".folder .file:first-child", "Undone");
    assert!(bench.exists("big/10") && !bench.exists("big/11"));
}

#[test]
fn a_conflict_is_explained_and_overwritten_only_on_request() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    three_steps(&bench);
    bench.write("notes", "the user's own");
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.become_phone();
    browser.click("#undo-all");
    browser.shows("#plan .conflicts", "notes");
    browser.shows("#plan .conflicts", "since");
    confirm(&browser);
    browser.shows("#plan", "Left alone 1 path");
    assert!(bench.exists("data/precious") && bench.read("notes") == "the user's own");

    browser.click("#cancel");
    browser.click("#files-tab");
    browser.shows("#all-files .file:only-child > button", "Undo");
    browser.click("#all-files .file > button");
    browser.shows("#force-choice", "Overwrite");
    browser.awaits("document.querySelector('#confirm').disabled");
    browser.click("#force");
    browser.shows("#plan", "Puts back 1 path");
    confirm(&browser);
    browser.shows("#undone", "put back notes");
    assert_eq!(bench.read("notes"), "one\ntwo\n");
}

#[test]
fn a_file_s_name_and_content_stay_text_on_a_phone() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let markup = "<img src=x onerror=alert(1)>";
    let content =
        format!("{markup}\x1b[2J\n@@ -9 +9 @@\n{}\n{}", "w".repeat(2500), "line\n".repeat(400));
    bench.write(&format!("odd/{markup}\u{202e}{}", "n".repeat(150)), content);
    worked(&bench, &["rm odd/*"]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.become_phone();
    browser.click(".step summary");
    browser.shows(".file summary", markup);
    browser.shows(".file summary .hidden-character", "202e");
    for part in [markup, "\\x1b", "@@ -9 +9 @@", "500 more characters"] {
        browser.shows(".diff .removed", part);
    }
    browser.click(".file .more");
    browser.counts(".diff .removed", 403);
    browser.counts("main img", 0);
    browser.awaits("document.documentElement.scrollWidth == 360");
}

#[test]
fn an_open_diff_follows_a_running_session() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    bench.write("notes", "one\n");
    let add = |word| format!("sh -c 'echo {word} >> notes'");
    bench.write("agent", [add("two"), until("go"), add("three"), until("end")].join("\n"));
    let _session = guarded(&bench, &["sh", "agent"]);
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    browser.click("nav [href='#/sessions']");
    browser.shows(".run", "Running");
    browser.click(".run a");
    browser.shows("#run-facts", "1 changed");
    browser.click("#files-tab");
    browser.shows("#all-files .added", "two");
    bench.write("go", "");
    browser.shows("#all-files .added", "three");
}

#[test]
fn long_lists_are_paged_and_searched() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let commands: Vec<String> = (1..=60).map(|n| format!("echo {n} > file-{n:02}")).collect();
    worked(&bench, &commands.iter().map(String::as_str).collect::<Vec<_>>());
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.shows("#timeline-part .pager", "1–50 of 60");
    browser.click("#timeline-part [aria-label='Next page']");
    browser.shows(".step:first-child", "Step 10");
    browser.type_keys("/file-33");
    browser.shows(".step:only-child", "Step 33");
    browser.click("#files-tab");
    browser.shows("#all-files .file:only-child .added", "33");
}

#[test]
fn a_confirmation_that_another_undo_has_overtaken_does_nothing() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    three_steps(&bench);
    bench.shim(&["undo"]).run().expect_status(0);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click("#redo");
    browser.shows("#plan", "new");
    // Redo now means to delete `data` again, which the preview has not shown.
    bench.shim(&["undo"]).run().expect_status(0);
    confirm(&browser);
    browser.shows("#plan .stale", "Nothing was done");
    browser.shows("#plan", "data");
    assert!(bench.exists("data/precious") && !bench.exists("new"));
    confirm(&browser);
    browser.shows("#undone", "Redo: removed data.");
}

#[test]
fn a_merge_is_shown_before_it_is_made_and_a_version_is_restored() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let lines = |first: &str, last: &str| format!("{first}\n2\n3\n4\n5\n6\n7\n8\n{last}\n");
    bench.write("notes", lines("one", "nine"));
    worked(&bench, &["sed -i s/one/agent/ notes"]);
    bench.write("notes", lines("agent", "mine"));
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click(".step summary");
    browser.shows(".file .added", "agent");
    browser.click(".file > button");
    browser.shows("#plan", "later edits stay");
    browser.shows("#plan .removed", "agent");
    confirm(&browser);
    browser.shows("#undone", "put back notes");
    assert_eq!(bench.read("notes"), lines("one", "mine"));

    browser.click("#dismiss");
    browser.click(".versions summary");
    browser.shows(".version:nth-child(2)", "As it was before an undo");
    browser.click(".version:nth-child(2) summary");
    browser.shows(".version .diff", "mine");
    browser.click(".version:nth-child(2) > button");
    browser.shows("#plan", "Puts back 1 path");
    confirm(&browser);
    browser.shows("#undone", "Restore: put back notes.");
    assert_eq!(bench.read("notes"), lines("agent", "mine"));
}

#[test]
fn a_remote_goes_back_only_when_its_box_is_ticked() {
    require!("chromium", "chromedriver", "git");
    let bench = Bench::new();
    bench.sh("git init -q --bare ~/app.git; git init -qb main; git add .; git commit -qm one");
    bench.sh("git remote add origin ~/app.git; git push -q origin main main:work");
    worked(&bench, &["git push -q origin :work"]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click(".step summary");
    browser.shows(".file", "work deleted");
    browser.click("#undo-all");
    browser.shows("#plan .conflicts", "tick the box");
    browser.click("#external");
    browser.shows("#plan", "work created");
    confirm(&browser);
    browser.shows("#undone", "put back remote");
    assert!(bench.sh("git -C ~/app.git branch").stdout.contains("work"));
}
