//! Agents' pre-tool hooks, for people who cannot start their agent under `exec`.
//!
//! The agent runs `hermes-shim hook AGENT` before each shell command and each use of a file tool,
//! with a JSON object on standard input, and reads a JSON reply. Every one of these agents runs the command when a hook
//! crashes, exits 1 or takes too long. So each failure here becomes a refusal in the agent's own
//! format, the exit status is always 0, and the reply comes before the agent's time limit.

mod decide;
mod protocol;
mod results;
pub mod settings;
mod tools;

pub use decide::reply;
pub use results::masked_result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
    /// Cursor
    Cursor,
    /// Hermes Agent
    Hermes,
    /// OpenCode
    Opencode,
}

/// The shortest of the agents' own defaults, in seconds.
pub const DEFAULT_TIME_LIMIT: u32 = 60;

impl Agent {
    /// As on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Hermes => "hermes",
            Self::Opencode => "opencode",
        }
    }

    /// The event that comes before a shell command runs.
    fn event(self) -> &'static str {
        match self {
            Self::Claude | Self::Codex => "PreToolUse",
            Self::Gemini => "BeforeTool",
            Self::Cursor => "beforeShellExecution",
            Self::Hermes => "pre_tool_call",
            Self::Opencode => "tool.execute.before",
        }
    }

    /// The event that comes before a file tool runs.
    fn file_event(self) -> &'static str {
        if self == Self::Cursor { "preToolUse" } else { self.event() }
    }

    /// The tool that runs shell commands. Cursor has an event for them instead.
    fn shell_tool(self) -> Option<&'static str> {
        match self {
            Self::Claude | Self::Codex => Some("Bash"),
            Self::Gemini => Some("run_shell_command"),
            Self::Cursor => None,
            Self::Hermes => Some("terminal"),
            Self::Opencode => Some("bash"),
        }
    }
}
