//! Adding the hook to an agent's settings file, and taking it out.
//!
//! The file is the user's: an edit changes our entry and leaves every other byte, comments
//! included. A file that cannot be read or safely edited is left alone.

mod json;
mod yaml;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use hermes_shim_rules::shell::{self, ast::CommandKind};
use hermes_shim_rules::{is_simple_command, quote_argv};

use super::{Agent, DEFAULT_TIME_LIMIT};
use crate::base::atomic_file;
use crate::base::paths::{Paths, absolute_var};

/// Our entry in an agent's settings.
pub struct Hook {
    command: String,
    seconds: u32,
}

impl Hook {
    pub fn new(binary: &Path, agent: Agent, seconds: u32) -> anyhow::Result<Self> {
        let binary = binary.to_str().context("the path of the hermes-shim binary is not UTF-8")?;
        let mut command = quote_argv(&[binary, "hook", agent.name()]);
        if seconds != DEFAULT_TIME_LIMIT {
            command += &format!(" --time-limit {seconds}");
        }
        Ok(Self { command, seconds })
    }
}

/// A settings file, before and after an edit.
pub struct Change {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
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
            _ => json::edit(text, agent, hook),
        };
        let edited = edited.with_context(|| format!("{} was not changed", path.display()))?;
        let after = before[..before.len() - text.len()].to_owned() + &edited;
        Ok(Self { path, before, after })
    }

    pub fn apply(&self) -> anyhow::Result<()> {
        let permissions = std::fs::metadata(&self.path).map(|metadata| metadata.permissions());
        atomic_file::replace(&self.path, self.after.as_bytes())
            .and_then(|()| {
                permissions.map_or(Ok(()), |old| std::fs::set_permissions(&self.path, old))
            })
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

fn settings_file(agent: Agent, paths: &Paths) -> PathBuf {
    let folder = |variable, default| absolute_var(variable).unwrap_or(paths.home.join(default));
    match agent {
        Agent::Claude => folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
        Agent::Codex => folder("CODEX_HOME", ".codex").join("hooks.json"),
        Agent::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
        Agent::Cursor => paths.home.join(".cursor/hooks.json"),
        Agent::Hermes => paths.hermes_config_file(),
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
