//! What each agent sends to a hook, and the replies that it heeds.

use std::path::PathBuf;

use anyhow::{Context, bail};
use serde_json::{Value, json};

use super::Agent;
use super::tools::{self, FileChange};

/// A tool that the agent is about to use.
#[derive(Debug, PartialEq)]
pub struct Call {
    /// The text for a shell.
    pub command: Option<String>,
    pub files: Vec<FileChange>,
    /// Where it will run, if the agent says. A relative path starts at the hook's own directory.
    pub cwd: Option<PathBuf>,
    /// Whether the agent would ask its user if the reply said to.
    pub can_prompt: bool,
}

#[derive(Debug, PartialEq)]
pub enum Reply {
    /// No objection. It is never "allow", which would skip the agent's own prompt.
    Pass,
    /// Only for a call that [`Call::can_prompt`].
    Ask(String),
    Refuse(String),
}

impl Agent {
    /// `None` if the call is for another tool.
    pub(super) fn parse(self, input: &[u8]) -> anyhow::Result<Option<Call>> {
        let input = input.strip_prefix("\u{feff}".as_bytes()).unwrap_or(input);
        let call: Value = serde_json::from_slice(input).context("its input is not JSON")?;
        let (arguments, is_shell) = match (self.shell_tool(), call["tool_name"].as_str()) {
            (_, Some(tool)) if self.file_tools().contains(&tool) => (&call["tool_input"], false),
            (Some(shell_tool), Some(tool)) if tool == shell_tool => (&call["tool_input"], true),
            (_, Some(_)) => return Ok(None),
            (None, None) => (&call, true),
            (Some(_), None) => bail!("its input has no `tool_name`"),
        };
        let (command, files) = if is_shell {
            let text = arguments["command"].as_str().context("its input has no `command` text")?;
            // Codex takes this command for a call of its file tool.
            let is_patch = self == Self::Codex && text.trim_start().starts_with("apply_patch");
            (Some(text.to_owned()), if is_patch { tools::in_patch(text) } else { Vec::new() })
        } else {
            (None, tools::changes(arguments).context("its input names no file")?)
        };
        let path = |value: &Value| value.as_str().filter(|it| !it.is_empty()).map(PathBuf::from);
        let base = path(&call["cwd"]).or_else(|| path(&call["workspace_roots"][0]));
        let cwd = match path(&arguments["workdir"]).or_else(|| path(&arguments["dir_path"])) {
            Some(own) if own.starts_with("~") => Some(own),
            Some(own) => Some(base.unwrap_or_default().join(own)),
            None => base,
        };
        let can_prompt = match self {
            // In these modes the user has said that Claude Code is not to ask.
            Self::Claude => {
                !matches!(call["permission_mode"].as_str(), Some("bypassPermissions" | "dontAsk"))
            }
            // Before a file tool it takes "ask" for a yes.
            Self::Cursor => is_shell,
            Self::Opencode => false,
            // These two run the command on "ask".
            Self::Codex | Self::Hermes => false,
            // Its "ask" is undocumented, and overrides the user's own rules that deny a command.
            Self::Gemini => false,
        };
        Ok(Some(Call { command, files, cwd, can_prompt }))
    }

    pub(super) fn encode(self, reply: &Reply) -> String {
        let (decision, reason) = match reply {
            // Cursor takes silence for a failure.
            Reply::Pass if self == Self::Cursor => return "{}\n".into(),
            Reply::Pass => return String::new(),
            Reply::Ask(reason) => ("ask", reason.trim_end()),
            Reply::Refuse(reason) => ("deny", reason.trim_end()),
        };
        let object = match self {
            Self::Claude | Self::Codex => json!({"hookSpecificOutput": {
                "hookEventName": self.event(),
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            }}),
            Self::Cursor => {
                json!({"permission": decision, "user_message": reason, "agent_message": reason})
            }
            Self::Gemini | Self::Opencode => json!({"decision": "deny", "reason": reason}),
            Self::Hermes => json!({"decision": "block", "reason": reason}),
        };
        format!("{object}\n")
    }
}
