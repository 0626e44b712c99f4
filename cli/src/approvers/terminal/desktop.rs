//! Desktop notifications, through `notify-send`.

use std::process::{Command, Stdio};

use crate::base::text::escape;
use crate::protocol::approval::Request;

const LONGEST_BODY: usize = 300;

/// Announces requests that came together, if there is a desktop. It never waits for it.
///
/// The command itself is left out: it may hold a secret, and notifications are kept, and are shown
/// on a locked screen.
pub fn notify(requests: &[Request]) {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_desktop =
        ["DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"].into_iter().any(is_set);
    let Some(first) = requests.first().filter(|_| has_desktop) else { return };
    let summary = match requests.len() {
        1 => "A command waits for your approval".into(),
        count => format!("{count} commands wait for your approval"),
    };
    let program = first.findings.first().map_or("A command", |finding| &finding.program);
    let body = format!("{program} in {}: {}", first.cwd, first.description);
    let mut command = Command::new("notify-send");
    command.args(["--app-name=hermes-shim", "--icon=dialog-warning"]);
    command.arg(format!("--expire-time={}", first.seconds_left().clamp(1, 3600) * 1000));
    command.args(["--", &summary, &as_plain_text(&body)]);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // The prompt and its bell remain where there is no such program.
    let _ = std::thread::Builder::new().spawn(move || command.status());
}

/// A body is markup, and `notify-send` expands backslash escapes in it.
fn as_plain_text(text: &str) -> String {
    let text: String = escape(text).chars().take(LONGEST_BODY).collect();
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\")
}
