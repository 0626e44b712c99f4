//! The hook that comes after a tool, and masks the secrets in its result.

use std::time::Instant;

use anyhow::Context;
use serde_json::{Value, json};

use super::Agent;
use super::decide::read_input;
use crate::session;

/// Reads one result from standard input, and returns what to print: nothing, if it holds no secret.
pub fn masked_result(agent: Agent, deadline: Instant) -> anyhow::Result<String> {
    let call: Value =
        serde_json::from_slice(&read_input(deadline)?).context("the hook's input is not JSON")?;
    let Some(session) = session::current() else { return Ok(String::new()) };
    let result = call["tool_response"].to_string();
    let masked = session
        .mask(result.as_bytes())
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
