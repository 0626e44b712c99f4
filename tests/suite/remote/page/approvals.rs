use serde_json::json;

use super::{TAB, signed_in};
use crate::harness::{Bench, Run};
use crate::remote::support::{Browser, KEY, Serve, delete, guarded, text};
use crate::remote::whole::many_folders;

#[test]
fn a_card_shows_hostile_text_as_text_and_is_answered_on_a_phone() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    assert_eq!(browser.eval("location.hash"), "");
    browser.become_phone();

    let name = format!("<img src=x onerror=alert(1)>\u{202e}{}", "w".repeat(150));
    let session = delete(&bench, &name);
    browser.shows(".card .command", "<img src=x onerror=alert(1)>");
    browser.shows(".card .hidden-character", "202e");
    browser.shows(".card .damage", "1 file");
    browser.awaits(r"/^[1-5]:\d\d left$/.test(document.querySelector('.countdown').innerText)");
    browser.counts("main img", 0);
    browser.awaits("document.documentElement.scrollWidth == 360");
    let loaded = "performance.getEntriesByType('resource')";
    assert_eq!(browser.eval(&format!("{loaded}.every(it => it.name.startsWith(origin))")), true);

    browser.settles_on(1);
    browser.click("[data-choice=once]");
    session.finish().expect_status(0);
    assert!(!bench.exists(&name));
    browser.shows("#decisions li", "Allowed once");
    browser.shows("#empty", "Nothing is waiting");
}

#[test]
fn the_keyboard_alone_signs_in_and_answers() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = Browser::start(&bench);
    browser.open(&format!("http://{}/", serve.address));
    browser.awaits("document.activeElement.id == 'key'");
    browser.type_keys("wrong\n");
    browser.shows("#sign-in-problem", "does not accept");
    browser.type_keys(&format!("{KEY}\n"));
    browser.shows("#connection", "Live");
    let first = delete(&bench, "one");
    browser.settles_on(1);
    let second = delete(&bench, "two");
    browser.settles_on(2);

    // The reason, "Allow once" and "Deny" come before "This session". The last Enter hits nothing.
    browser.type_keys(&format!("jj{}\n\n", TAB.repeat(4)));
    second.finish().expect_status(0);
    browser.shows("#decisions li", "Allowed for session");
    browser.settles_on(1);
    browser.type_keys(&format!("j{TAB}so sad\n"));
    first.finish().expect_status(126).expect_stderr("so sad");
    assert!(bench.exists("one/precious") && !bench.exists("two"));
}

#[test]
fn a_long_command_is_folded_with_a_count_and_unfolds_whole() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let whole = format!("rm -r {}", many_folders(&bench).join(" "));
    let _session = guarded(&bench, &whole.split(' ').collect::<Vec<_>>());
    browser.shows(".command .fold", "Show 19,805 more characters");
    browser.shows(".facts .fold", "Show 295 more targets");
    browser.click(".command .fold");
    browser.click(".facts .fold");
    browser.awaits(&format!("document.querySelector('.command').textContent == {}", json!(whole)));
    browser.counts(".facts .unfolded code", 300);
}

#[test]
fn right_to_left_names_read_in_their_direction_and_keep_their_order() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let names = ["אב/גד", "هو"];
    for name in names {
        bench.write(&format!("{name}/work"), "1");
    }
    let _session = guarded(&bench, &["rm", "-r", names[0], names[1]]);
    browser.settles_on(1);
    let letters_from_the_left = "[...document.querySelectorAll('.command bdi')]
        .flatMap(({ firstChild: text }) => [...text.data].map((letter, at) => {
            const range = new Range();
            range.setStart(text, at), range.setEnd(text, at + 1);
            return [range.getBoundingClientRect().x, letter];
        })).sort((a, b) => a[0] - b[0]).map(it => it[1])";
    assert_eq!(browser.eval(letters_from_the_left), json!(["ב", "א", "ד", "ג", "و", "ه"]));
}

#[test]
fn signing_out_signs_out_every_tab() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let _session = delete(&bench, "data");
    browser.settles_on(1);
    browser.in_another_tab(|| {
        browser.open(&format!("http://{}/#key={KEY}", serve.address));
        browser.settles_on(1);
        browser.click("#sign-out");
    });
    browser.shows("#sign-in", "Enter the API key");
    browser.awaits("!document.body.textContent.includes('rm -r')");
    browser.reload();
    browser.shows("#sign-in", "Enter the API key");
}

#[test]
fn the_complaint_about_a_server_that_is_away_goes_when_it_is_back() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let _session = delete(&bench, "data");
    browser.settles_on(1);
    let address = serve.address.clone();
    drop(serve);
    browser.click("[data-choice=once]");
    browser.shows(".card .problem", "Cannot reach the server");
    browser.shows("#connection", "Reconnecting");
    let _serve = Serve::from(&mut Serve::command(&bench, &address));
    browser.shows("#connection", "Live");
    browser.awaits("!document.body.innerText.includes('Cannot reach')");
}

#[test]
fn the_page_reconnects_and_catches_up() {
    require!("chromium", "chromedriver");
    let bench = Bench::new();
    let serve = Serve::start(&bench);
    let browser = signed_in(&bench, &serve);
    let _answered_meanwhile = delete(&bench, "data");
    browser.shows(".card", "rm -r data");

    let address = serve.address.clone();
    drop(serve);
    browser.shows("#connection", "Reconnecting");
    bench.shim(&["deny", text(&bench.requests(1)[0]["approval_id"])]).run().expect_status(0);
    let _serve = Serve::from(&mut Serve::command(&bench, &address));
    let session = delete(&bench, "other");
    browser.shows(".card", "rm -r other");
    browser.shows("#connection", "Live");
    browser.settles_on(1);
    browser.click("[data-choice=deny]");
    session.finish().expect_status(126);
}
