//! A running `serve`, and stand-ins on loopback for all that it talks to.

mod browser;
mod mock;
mod server;
mod telegram;

pub use browser::Browser;
pub use mock::{Call, Mock, make_certificate, tls_settings};
use serde_json::Value;
pub use server::{KEY, Serve};
pub use telegram::{BotApi, TOKEN};

use crate::harness::{Background, Bench, Run};

pub const SECRET: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyzAB";

/// Starts a session whose one command deletes the folder `name`, which is made first.
pub fn delete(bench: &Bench, name: &str) -> Background {
    bench.write(&format!("{name}/precious"), "a day's work\n");
    guarded(bench, &["rm", "-r", name])
}

/// Without `--wait`, so that it asks only if somebody is there.
pub fn guarded(bench: &Bench, command: &[&str]) -> Background {
    bench.shim(&["exec", "--timeout", "300", "--"]).args(command).start()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// A client that takes every status as an answer, and uses no proxy.
fn http() -> ureq::Agent {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
    config.timeout_global(Some(crate::harness::PATIENCE)).build().into()
}
