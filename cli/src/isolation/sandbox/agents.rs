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
    Opencode,
}

impl Agent {
    pub fn started_by(argv: &[OsString]) -> Option<Self> {
        let words = argv.iter().map(|word| word.to_string_lossy());
        let program = words
            .filter(|word| !word.starts_with('-') && !word.contains('='))
            .map(|word| word.rsplit('/').next().unwrap_or_default().to_owned())
            .find(|name| !LAUNCHERS.contains(&name.as_str()))?;
        // Without a package's version, or the extension of a program or a module.
        let name = program.split('@').next()?;
        let extensions = [".js", ".mjs", ".cjs", ".exe", ".py", ".sh", ".main"];
        match extensions.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name) {
            "hermes" | "hermes-agent" | "hermes-acp" | "hermes_cli" => Some(Self::Hermes),
            "codex" => Some(Self::Codex),
            "claude" | "claude-code" => Some(Self::Claude),
            "gemini" | "gemini-cli" => Some(Self::Gemini),
            "opencode" | "opencode-ai" => Some(Self::Opencode),
            _ => None,
        }
    }

    /// The folder that the agent must be able to write.
    pub fn state(self, paths: &Paths) -> PathBuf {
        let (variable, name) = match self {
            Self::Hermes => return paths.hermes_home.clone(),
            Self::Codex => ("CODEX_HOME", ".codex"),
            Self::Claude => ("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Gemini => return base_folder("GEMINI_CLI_HOME", "", paths).join(".gemini"),
            Self::Opencode => {
                return base_folder("XDG_DATA_HOME", ".local/share", paths).join("opencode");
            }
        };
        base_folder(variable, name, paths)
    }

    /// Further folders that it must be able to write.
    pub fn other_folders(self, paths: &Paths) -> Vec<PathBuf> {
        let bases: &[(&str, &str)] = match self {
            Self::Opencode => &[
                ("XDG_STATE_HOME", ".local/state"),
                ("XDG_CACHE_HOME", ".cache"),
                ("XDG_CONFIG_HOME", ".config"),
            ],
            _ => &[],
        };
        let own = |&(variable, name)| base_folder(variable, name, paths).join("opencode");
        bases.iter().map(own).collect()
    }

    /// A JSON file of state that lies outside those folders, and may hold keys.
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
            Self::Opencode => &["auth.json", "mcp-auth.json"],
        }
    }

    /// The names in its state that it only reads: the guard's inherited settings, and its own code.
    pub fn fixed(self) -> &'static [&'static str] {
        match self {
            Self::Hermes => &[".env", "config.yaml", "active_profile", "hermes-agent"],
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

fn base_folder(variable: &str, in_home: &str, paths: &Paths) -> PathBuf {
    absolute_var(variable).unwrap_or_else(|| paths.home.join(in_home))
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
            ("bunx opencode-ai@1.19.5", Some(Agent::Opencode)),
            ("node bundle/gemini.js", Some(Agent::Gemini)),
            ("cat hermes", None),
            ("hermes-shim check", None),
        ] {
            let argv: Vec<_> = command.split(' ').map(Into::into).collect();
            assert_eq!(Agent::started_by(&argv), agent, "{command}");
        }
    }
}
