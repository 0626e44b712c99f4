//! Headless Chromium, driven over WebDriver.

use serde_json::{Value, json};

use super::{http, text};
use crate::harness::{Background, Bench, Run, wait_for, which};

/// Gives the element that is to be clicked, or null. Until `aim.end()`, which says whether a click
/// has reached it, no other click reaches the page.
const AIM: &str = "
    const element = document.querySelector(arguments[0]);
    if (!element || element.disabled || element.closest('.resting')) return null;
    // The driver chooses an option by script, and no pointer can miss it.
    const isOption = element.matches('option');
    let hasLanded = false;
    const watch = (event) => {
        hasLanded ||= element.contains(event.target) && !element.closest('.resting');
        if (hasLanded || isOption) return;
        event.preventDefault();
        event.stopImmediatePropagation();
    };
    addEventListener('click', watch, true);
    window.aim = { end() {
        removeEventListener('click', watch, true);
        return isOption ? element.selected : hasLanded;
    } };
    return element;";

pub struct Browser {
    session: String,
    _driver: Background,
}

impl Browser {
    pub fn start(bench: &Bench) -> Self {
        let start_driver = || bench.command("chromedriver").arg("--port=0").start();
        let mut driver = start_driver();
        let port: u16 = wait_for("chromedriver to listen", || {
            // It takes a free IPv6 port, and gives up if that number is in use on IPv4.
            if driver.stdout().contains("port not available") {
                driver = start_driver();
            }
            driver.stdout().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        let mut args = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium's sandbox does not start as root.
        args.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "binary": which("chromium"), "args": args } });
        let url = format!("http://127.0.0.1:{port}/session");
        let created = post(&url, &json!({ "capabilities": { "alwaysMatch": wanted } }));
        Self { session: format!("{url}/{}", text(&created["sessionId"])), _driver: driver }
    }

    pub fn open(&self, url: &str) {
        self.call("url", json!({ "url": url }));
    }

    pub fn reload(&self) {
        self.call("refresh", json!({}));
    }

    pub fn back(&self) {
        self.call("back", json!({}));
    }

    pub fn in_another_tab(&self, act: impl FnOnce()) {
        let mut reply = http().get(format!("{}/window", self.session)).call().unwrap();
        let own: Value = serde_json::from_reader(reply.body_mut().as_reader()).unwrap();
        let other = self.call("window/new", json!({ "type": "tab" }));
        self.call("window", json!({ "handle": other["handle"] }));
        act();
        self.call("window", json!({ "handle": own["value"] }));
    }

    pub fn become_phone(&self) {
        let params = json!({ "width": 360, "height": 740, "deviceScaleFactor": 2, "mobile": true });
        let command = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": params });
        self.call("goog/cdp/execute", command);
    }

    pub fn eval(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// Waits until a visible element that matches `selector` shows `part`.
    #[track_caller]
    pub fn shows(&self, selector: &str, part: &str) {
        let all = json!(selector);
        let wanted = json!(part);
        let test = format!("it => it.checkVisibility() && it.innerText.includes({wanted})");
        let found = format!("[...document.querySelectorAll({all})].some({test})");
        wait_for(&format!("{part:?} in {selector}"), || (self.eval(&found) == true).then_some(()));
    }

    /// Waits until an expression is true.
    #[track_caller]
    pub fn awaits(&self, expression: &str) {
        wait_for(expression, || (self.eval(expression) == true).then_some(()));
    }

    /// Waits until exactly this many elements match `selector`.
    #[track_caller]
    pub fn counts(&self, selector: &str, count: usize) {
        self.awaits(&format!("document.querySelectorAll({}).length == {count}", json!(selector)));
    }

    /// Waits until the page shows this many cards, and takes answers.
    #[track_caller]
    pub fn settles_on(&self, cards: usize) {
        let count =
            "!document.querySelector('.resting') && document.querySelectorAll('.card').length";
        wait_for("the cards", || (self.eval(count) == cards).then_some(()));
    }

    /// Clicks once, as soon as the element is there and takes it. The page may redraw, shift or begin
    /// to rest at any moment, so a click that would be lost is kept from it, and made again.
    #[track_caller]
    pub fn click(&self, selector: &str) {
        wait_for(&format!("a click on {selector}"), || {
            let aim = json!({ "script": AIM, "args": [selector] });
            let element = self.call("execute/sync", aim);
            let id = text(element.as_object()?.values().next()?);
            // The driver refuses an element that has gone or is covered. The page knows what came of it.
            let click = http().post(format!("{}/element/{id}/click", self.session));
            click.send("{}").unwrap();
            (self.eval("aim.end()") == true).then_some(())
        });
    }

    /// Puts the whole text at once into whatever has the focus.
    pub fn paste(&self, text: &str) {
        let command = json!({ "cmd": "Input.insertText", "params": { "text": text } });
        self.call("goog/cdp/execute", command);
    }

    /// Types into whatever has the focus. A newline is Enter.
    pub fn type_keys(&self, keys: &str) {
        let keys = keys.replace('\n', "\u{e007}");
        let stroke = |key| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<Value> = keys.chars().flat_map(stroke).collect();
        self.call(
            "actions",
            json!({ "actions": [{ "type": "key", "id": "k", "actions": actions }] }),
        );
    }

    fn call(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), &body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({ "script": "return document.body.innerText", "args": [] });
            // Not `eval`: a second panic would abort all tests.
            let reply =
                http().post(format!("{}/execute/sync", self.session)).send(script.to_string());
            eprintln!("page: {:?}", reply.and_then(|mut reply| reply.body_mut().read_to_string()));
        }
        let _ = http().delete(&self.session).call();
    }
}

fn post(url: &str, body: &Value) -> Value {
    let mut response = http().post(url).send(body.to_string()).unwrap();
    let mut reply: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
    assert_eq!(response.status(), 200, "{url}: {reply}");
    reply["value"].take()
}
