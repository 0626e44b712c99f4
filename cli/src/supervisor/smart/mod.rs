//! Smart mode: a model's opinion on a request, before a person is asked.
//!
//! The model can save its owner a question, and nothing more. Whatever is not a plain approval or
//! denial, from a missing setting to a hedged reply, becomes [`Opinion::Escalate`].

mod prompt;

use anyhow::{Context, anyhow, ensure};
use hermes_shim_rules::Verdict;
use serde_json::{Value, json};

use crate::base::paths::Paths;
use crate::config::{Config, Secret, SmartModel};
use crate::protocol::approval::Request;
use crate::protocol::redact;

/// A server may cut a longer prompt short in silence, and approve what the model never read.
const LONGEST_PROMPT: usize = 16 << 10;
/// Stands in a request for a value that the judge does not know, and for text that was cut.
const GAP: char = '…';

#[derive(Debug, PartialEq, Eq)]
pub enum Opinion {
    /// This command, once.
    Approve,
    /// With the reason for the agent.
    Deny(String),
    /// With the reason that a person must answer.
    Escalate(String),
}

/// Asks the model that the settings lead to. Blocks for its `timeout` at most.
pub fn consult(config: &Config, paths: &Paths, request: &Request) -> Opinion {
    match ask(&config.smart, paths, request) {
        Ok(reply) => prompt::read_reply(&redact::text(&reply)),
        Err(error) => Opinion::Escalate(redact::text(&format!("{error:#}"))),
    }
}

/// Who decided, for the audit log.
pub fn decider(config: &Config) -> String {
    format!("model:{}", config.smart.model.as_deref().unwrap_or_default())
}

fn ask(settings: &SmartModel, paths: &Paths, request: &Request) -> anyhow::Result<String> {
    ensure!(
        request.findings.iter().all(|finding| finding.verdict != Verdict::Block),
        "a model is never asked about a hardline finding"
    );
    let (client, model) = settings.connect(paths)?;
    let mut commands = request.findings.iter().map(|finding| &finding.command);
    ensure!(
        !request.command.contains(GAP) && !commands.any(|command| command.contains(GAP)),
        "a part of the command is unknown or too long to show, so the model cannot read it whole"
    );
    let messages = prompt::messages(&redact::request(request));
    ensure!(
        messages.to_string().len() <= LONGEST_PROMPT,
        "the request is too long for the model to read whole"
    );

    // No sampling or length options: each is refused by some models.
    let body = json!({ "model": model, "messages": messages });
    let key = settings.api_key.as_ref().map(Secret::expose);
    let response = client.post("chat/completions", key, &body, settings.timeout);
    let response = response.map_err(|error| match error {
        ureq::Error::Timeout(_) => anyhow!("the model did not answer in time"),
        other => anyhow!("cannot reach the model: {other}"),
    })?;
    // Not the body: it may quote the key.
    let status = response.status;
    ensure!(
        key.is_some() || !matches!(status, 401 | 403),
        "the model's server wants a key, and none is set for it; set auxiliary.approval.api_key"
    );
    ensure!(status == 200, "the model's server answered HTTP {status}; check auxiliary.approval");

    let choice = &response.body["choices"][0];
    let cut_short = matches!(choice["finish_reason"].as_str(), Some("length" | "content_filter"));
    ensure!(!cut_short, "the model's reply was cut short");
    text_of(&choice["message"]["content"]).context("the model's server sent no chat completion")
}

/// Content is a string, or a list of parts of which some are the model's reasoning.
fn text_of(content: &Value) -> Option<String> {
    let text = |part: &Value| match part["type"].as_str() {
        None | Some("text" | "output_text") => {
            part.as_str().or(part["text"].as_str()).map(String::from)
        }
        Some("thinking" | "reasoning" | "redacted_thinking") => Some(String::new()),
        Some(_) => None,
    };
    match content {
        Value::Array(parts) => parts.iter().map(text).collect(),
        other => other.as_str().map(String::from),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hardline_finding_is_never_put_to_the_model() {
        let request = serde_json::from_value(json!({
            "approval_id": "a", "run_id": "r", "command": "x", "description": "", "choices": [],
            "findings": [{
                "rule": "x", "verdict": "block", "description": "", "alternative": "",
                "targets": [], "program": "x", "command": "x",
            }],
            "cwd": "/", "chain": [], "damage": crate::protocol::approval::Damage::default(), "always": [],
            "covers": { "session": [], "always": [] }, "created_at_ms": 0, "expires_at_ms": 0,
        }));
        let opinion = consult(&Config::default(), &Paths::default(), &request.unwrap());
        assert!(matches!(opinion, Opinion::Escalate(why) if why.contains("hardline")));
    }
}
