//! The web page, in a real browser.

mod accidents;
mod approvals;
mod history;
mod place;
mod projects;
mod review;
mod truth;

use super::support::{Browser, KEY, Serve};
use crate::harness::Bench;

/// WebDriver's code for the key.
const TAB: &str = "\u{e004}";

fn signed_in(bench: &Bench, serve: &Serve) -> Browser {
    let browser = Browser::start(bench);
    browser.open(&format!("http://{}/#key={KEY}", serve.address));
    browser.shows("#connection", "Live");
    browser
}
