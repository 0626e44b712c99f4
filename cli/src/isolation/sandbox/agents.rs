//! Where the known agents keep their state and their credentials.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::paths::{Paths, absolute_var};

/// Programs that start the agent which their first operand names.
const LAUNCHERS: &[&str] =
    &["env", "npx", "bunx", "pnpx", "node", "bun", "uvx", "python", "python3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Hermes,
    Codex,
    Claude,
    Gemini,
}

impl Agent {
    pub fn started_by(argv: &[OsString]) -> Option<Self> {
        let words = argv.iter().map(|word| word.to_string_lossy());
        let program = words
            .filter(|word| !word.starts_with('-') && !word.contains('='))
            .map(|word| word.rsplit('/').next().unwrap_or_default().to_owned())
            .find(|name| !LAUNCHERS.contains(&name.as_str()))?;
        // Without a package's version or a script's extension.
        match program.split(['@', '.']).next()? {
            "hermes" | "hermes-agent" | "hermes-acp" | "hermes_cli" => Some(Self::Hermes),
            "codex" => Some(Self::Codex),
            "claude" | "claude-code" => Some(Self::Claude),
            "gemini" | "gemini-cli" => Some(Self::Gemini),
            _ => None,
        }
    }

    /// The folder that the agent must be able to write.
    pub fn state(self, paths: &Paths) -> PathBuf {
        let (variable, name) = match self {
            Self::Hermes => return paths.hermes_home.clone(),
            Self::Codex => (Some("CODEX_HOME"), ".codex"),
            Self::Claude => (Some("CLAUDE_CONFIG_DIR"), ".claude"),
            Self::Gemini => (None, ".gemini"),
        };
        variable.and_then(absolute_var).unwrap_or_else(|| paths.home.join(name))
    }

    /// State that lies outside that folder, and may hold keys.
    pub fn other_state(self, home: &Path) -> Option<PathBuf> {
        (self == Self::Claude).then(|| home.join(".claude.json"))
    }

    /// The names in its state that no other program gets to see.
    pub fn credentials(self) -> &'static [&'static str] {
        match self {
            Self::Hermes => &[".env", "auth.json", "config.yaml", "mcp-tokens"],
            Self::Codex => &["auth.json", ".credentials.json"],
            Self::Claude => &[".credentials.json"],
            Self::Gemini => &[".env", "oauth_creds.json", "mcp-oauth-tokens.json"],
        }
    }

    /// The names in its state that it only reads: the guard's inherited settings, and its own code.
    pub fn fixed(self) -> &'static [&'static str] {
        match self {
            Self::Hermes => &[".env", "config.yaml", "hermes-agent"],
            _ => &[],
        }
    }

    /// The names in its state through which a daemon outside the sandbox takes commands.
    pub fn sockets(self) -> &'static [&'static str] {
        match self {
            Self::Codex => &["app-server-control"],
            _ => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Agent;

    #[test]
    fn an_agent_is_known_behind_launchers_but_not_as_an_argument() {
        for (command, agent) in [
            ("/opt/bin/hermes chat", Some(Agent::Hermes)),
            ("env A=1 python3 -m hermes_cli.main", Some(Agent::Hermes)),
            ("npx -y @openai/codex@latest", Some(Agent::Codex)),
            ("cat hermes", None),
            ("hermes-shim check", None),
        ] {
            let argv: Vec<_> = command.split(' ').map(Into::into).collect();
            assert_eq!(Agent::started_by(&argv), agent, "{command}");
        }
    }
}
