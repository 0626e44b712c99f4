//! Adding the hook to an agent's settings file, and taking it out.
//!
//! The file is the user's: an edit changes our entries and leaves every other byte, comments
//! included. A file that cannot be read or safely edited is left alone.
//!
//! The shell tool and the file tools have an entry each. Codex stops trusting an entry that changes,
//! so adding the second must not touch the first.

mod json;
mod plugin;
mod yaml;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hermes_shim_rules::shell::{self, ast::CommandKind};
use hermes_shim_rules::{is_simple_command, quote_argv};

use super::tools::Content;
use super::{Agent, DEFAULT_TIME_LIMIT};
use crate::base::atomic_file;
use crate::base::paths::{Paths, absolute_var};

/// Our entry in an agent's settings.
pub struct Hook {
    argv: Vec<String>,
    seconds: u32,
}

impl Hook {
    pub fn new(binary: &Path, agent: Agent, seconds: u32) -> anyhow::Result<Self> {
        let binary = binary.to_str().context("the path of the hermes-shim binary is not UTF-8")?;
        let mut argv = [binary, "hook", agent.name()].map(String::from).to_vec();
        if seconds != DEFAULT_TIME_LIMIT {
            argv.extend(["--time-limit".into(), seconds.to_string()]);
        }
        Ok(Self { argv, seconds })
    }

    fn command(&self) -> String {
        quote_argv(&self.argv)
    }
}

/// A settings file, before and after an edit.
pub struct Change {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
    /// The whole file is ours, so it goes when it is empty.
    pub is_own_file: bool,
}

impl Change {
    /// Plans for the file to hold exactly `hook`, or no hook of ours.
    pub fn plan(agent: Agent, paths: &Paths, hook: Option<&Hook>) -> anyhow::Result<Self> {
        let path = settings_file(agent, paths);
        let before = match std::fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            text => text.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = before.trim_start_matches('\u{feff}');
        let edited = match agent {
            Agent::Hermes => yaml::edit(text, hook),
            Agent::Opencode => plugin::edit(text, hook),
            _ => json::edit(text, agent, hook),
        };
        let edited = edited.with_context(|| format!("{} was not changed", path.display()))?;
        let after = before[..before.len() - text.len()].to_owned() + &edited;
        Ok(Self { path, before, after, is_own_file: agent == Agent::Opencode })
    }

    pub fn apply(&self) -> anyhow::Result<()> {
        if self.is_own_file && self.after.is_empty() {
            return std::fs::remove_file(&self.path)
                .with_context(|| format!("cannot remove {}", self.path.display()));
        }
        let permissions = std::fs::metadata(&self.path).map(|metadata| metadata.permissions());
        atomic_file::replace(&self.path, self.after.as_bytes())
            .and_then(|()| {
                permissions.map_or(Ok(()), |old| std::fs::set_permissions(&self.path, old))
            })
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Whether `path` is the agent's own JSON settings, and our entries outlast this change to it.
pub(super) fn stays_hooked(agent: Agent, paths: &Paths, path: &Path, content: &Content) -> bool {
    let outlast = || {
        let before = std::fs::read_to_string(path).ok()?;
        let after = content.applied_to(&before)?;
        Some(json::hooks_of(&before)? == json::hooks_of(&after)?)
    };
    // Hermes's file holds the guard's inherited settings too.
    !matches!(agent, Agent::Hermes | Agent::Opencode)
        && path == settings_file(agent, paths)
        && outlast() == Some(true)
}

fn settings_file(agent: Agent, paths: &Paths) -> PathBuf {
    let folder = |variable, default| absolute_var(variable).unwrap_or(paths.home.join(default));
    match agent {
        Agent::Claude => folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        Agent::Codex => folder("CODEX_HOME", ".codex").join("hooks.json"),
        Agent::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
        Agent::Cursor => paths.home.join(".cursor/hooks.json"),
        Agent::Hermes => paths.hermes_config_file(),
        Agent::Opencode => {
            folder("XDG_CONFIG_HOME", ".config").join("opencode/plugins/hermes-shim.js")
        }
    }
}

/// Whether a hook's command is one that we wrote, wherever the binary was then.
fn is_ours(command: &str, agent: Agent) -> bool {
    let words = || {
        let script = shell::parse(command.as_bytes())
            .ok()
            .filter(|_| is_simple_command(command.as_bytes()))?;
        match &script.statements.first()?.first.commands.first()?.kind {
            CommandKind::Simple { words, .. } => words.iter().map(|word| word.text()).collect(),
            _ => None::<Vec<_>>,
        }
    };
    matches!(words().as_deref(), Some([program, hook, name, ..])
        if program.rsplit(|byte| *byte == b'/').next().is_some_and(|it| it.starts_with(b"hermes-shim"))
            && hook == b"hook"
            && name == agent.name().as_bytes())
}
