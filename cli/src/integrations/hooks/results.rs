//! The hook that comes after a tool, and masks the secrets in its result.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Context;
use serde_json::{Value, json};

use super::Agent;
use super::decide::read_input;
use super::tools;
use crate::session;

/// Reads one result from standard input, and returns what to print: nothing, if it holds no secret.
pub fn masked_result(agent: Agent, deadline: Instant) -> anyhow::Result<String> {
    let call: Value =
        serde_json::from_slice(&read_input(deadline)?).context("the hook's input is not JSON")?;
    let Some(session) = session::current() else { return Ok(String::new()) };
    let result = call["tool_response"].to_string();
    let masked = session
        .mask_about(result.as_bytes(), subject(&call).as_deref())
        .context("the supervisor does not answer, so this result is not masked")?;
    if masked == result.as_bytes() {
        return Ok(String::new());
    }
    // A mask needs no escape, and takes the place of whole ones.
    let masked: Value = serde_json::from_slice(&masked).context("the masked result is not JSON")?;
    let reply = match agent {
        Agent::Claude => json!({
            "hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": masked}
        }),
        _ => json!({"tool_response": masked}),
    };
    Ok(format!("{reply}\n"))
}

/// The file or folder that the tool was given.
fn subject(call: &Value) -> Option<PathBuf> {
    let named = tools::changes(&call["tool_input"])?.pop()?;
    Some(Path::new(call["cwd"].as_str().unwrap_or_default()).join(named.path))
}
