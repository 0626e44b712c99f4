//! Having a command that the editor runs join the session.
//!
//! Some editors start `command` with `args`, and others join the two for a shell, with or without
//! quotes. So the editor is given two words that mean the same either way, and the real command
//! travels in the environment.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::session::Settings;

/// The first argument with which the editor starts our binary.
pub const WORD: &str = "--for-editor";
/// It holds an [`EditorCommand`] as JSON.
pub const VARIABLE: &str = "HERMES_SHIM_EDITOR_COMMAND";

#[derive(Deserialize)]
pub struct EditorCommand {
    pub session_dir: PathBuf,
    /// A program, or shell text.
    pub command: String,
    pub args: Vec<String>,
}

/// The request `terminal/create` as the editor is to get it.
pub(super) fn guarded(mut request: Value, settings: &Settings) -> Value {
    let Some(Value::Object(params)) = request.get_mut("params") else { return request };
    // No shell would split this path, and it stays this release's binary through an upgrade.
    let binary = format!("/proc/{}/exe", std::process::id());
    let command = json!({
        "session_dir": settings.dir.to_string_lossy(),
        "command": params.insert("command".into(), binary.into()),
        "args": params.insert("args".into(), json!([WORD])).filter(Value::is_array).unwrap_or(json!([])),
    });
    let mut env = params.get("env").and_then(Value::as_array).cloned().unwrap_or_default();
    env.push(json!({ "name": VARIABLE, "value": command.to_string() }));
    params.insert("env".into(), env.into());
    request
}
