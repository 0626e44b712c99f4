//! The person keeps their place.

use super::review::{confirm, reviewing};
use crate::harness::Bench;
use crate::remote::review::worked;
use crate::remote::support::Serve;

fn thirty_files(bench: &Bench) {
    worked(bench, &["for n in $(seq 10 39); do seq 5 > file-$n; done; echo 1 > other"]);
}

#[test]
fn a_reload_and_back_keep_the_tab_the_search_the_open_rows_and_the_position() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    thirty_files(&bench);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click("#files-tab");
    // Typed letter by letter, it could draw the list twice.
    browser.click("#search");
    browser.paste("file-");
    browser.shows("#net", "30 created");
    browser.counts("#all-files .file", 30);
    browser.click("#open-all");
    let is_whole = "document.querySelectorAll('#all-files .added').length == 150";
    browser.awaits(is_whole);
    browser.eval("scrollTo(0, 2000)");
    browser.awaits("history.state?.scroll == 2000");
    let is_back = format!("{is_whole} && scrollY == 2000 && search.value == 'file-'");

    browser.reload();
    browser.awaits(&is_back);
    browser.eval("document.querySelector('nav [href=\"#/allowed\"]').click()");
    browser.shows("#allowed", "Nothing is always allowed");
    browser.back();
    browser.awaits(&is_back);
}

#[test]
fn an_undo_moves_nothing_and_its_banner_names_the_file() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    thirty_files(&bench);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.click(".step summary");
    browser.shows(".file", "file-35");
    let row = ".file:nth-child(26)";
    browser.click(&format!("{row} > button"));
    let top = format!("Math.round(document.querySelector('{row}').getBoundingClientRect().top)");
    let before = browser.eval(&top);
    confirm(&browser);
    browser.shows("#undone", "Undo: removed file-35.");
    browser.shows(row, "Undone");
    browser.shows(".step", "Partly undone");
    browser.awaits(&format!("Math.abs({top} - ({before})) < 3"));
    browser.awaits("scrollY > 500");
}

#[test]
fn a_search_finds_only_what_is_shown_of_a_path() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let folder = bench.project.file_name().unwrap().to_str().unwrap();
    worked(&bench, &["echo 1 > plain", &format!("echo 1 > {folder}.txt")]);
    let serve = Serve::start(&bench);
    let browser = reviewing(&bench, &serve);
    browser.type_keys(&format!("/{folder}"));
    browser.shows(".step:only-child", "Step 2");
    browser.click("#files-tab");
    browser.shows("#all-files .file:only-child", ".txt");
}
