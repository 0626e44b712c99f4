//! Which environment variables a guarded program gets. Only names are looked at.

use std::ffi::OsStr;

use serde::{Deserialize, Serialize};

use crate::config::EnvFilter;

const SECRET_WORDS: &[&str] =
    &["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL", "PASSWD", "AUTH"];
const MCP_BASICS: &[&str] = &["PATH", "HOME", "USER", "LANG", "LC_ALL", "TERM", "SHELL", "TMPDIR"];
/// With one of these a program could answer its own requests.
const APPROVER_SECRETS: &[&str] = &[
    "HERMES_SHIM_API_KEY",
    "HERMES_SHIM_TELEGRAM_TOKEN",
    "HERMES_SHIM_SLACK_BOT_TOKEN",
    "HERMES_SHIM_SLACK_APP_TOKEN",
    "HERMES_SHIM_DISCORD_TOKEN",
    "HERMES_SHIM_WHATSAPP_TOKEN",
    "HERMES_SHIM_WHATSAPP_APP_SECRET",
    "HERMES_SHIM_WHATSAPP_VERIFY_TOKEN",
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EnvPolicy {
    filter: EnvFilter,
    passed: Vec<String>,
}

impl Default for EnvPolicy {
    fn default() -> Self {
        Self::new(EnvFilter::None, [])
    }
}

impl EnvPolicy {
    pub fn new(filter: EnvFilter, passed: impl IntoIterator<Item = String>) -> Self {
        Self { filter, passed: passed.into_iter().collect() }
    }

    pub fn passes_to_agent(&self, name: &OsStr) -> bool {
        self.passes(name, if self.filters_tools() { EnvFilter::None } else { self.filter })
    }

    /// Whether tool commands get less than the agent does.
    pub fn filters_tools(&self) -> bool {
        self.filter == EnvFilter::Tools
    }

    pub fn passes_to_tool(&self, name: &OsStr) -> bool {
        self.passes(name, self.filter)
    }

    fn passes(&self, name: &OsStr, filter: EnvFilter) -> bool {
        let name = &*name.to_string_lossy();
        let by_filter = match filter {
            EnvFilter::None => true,
            EnvFilter::Tools | EnvFilter::Secrets => !is_secret(name),
            EnvFilter::Mcp => MCP_BASICS.contains(&name) || name.starts_with("XDG_"),
        };
        !APPROVER_SECRETS.contains(&name) && (by_filter || self.passed.iter().any(|p| p == name))
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // These go with GIT_CONFIG_KEY_n: git fails if it finds the count without the keys.
    let is_git_setting = name == "GIT_CONFIG_COUNT" || name.starts_with("GIT_CONFIG_VALUE_");
    is_git_setting || SECRET_WORDS.iter().any(|word| name.contains(word))
}

pub fn parse_name(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains('=') {
        return Err("give a variable's name alone, and set its value in the environment");
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::{EnvFilter, EnvPolicy};

    const ALL: &str = "PATH XDG_X EDITOR api_key GIT_CONFIG_COUNT MY_TOKEN HERMES_SHIM_API_KEY";

    #[test]
    fn each_filter_passes_its_own_set() {
        let open = "PATH XDG_X EDITOR api_key GIT_CONFIG_COUNT MY_TOKEN";
        let plain = "PATH XDG_X EDITOR MY_TOKEN";
        let basic = "PATH XDG_X MY_TOKEN";
        for (filter, to_agent, to_tool) in [
            (EnvFilter::None, open, open),
            (EnvFilter::Tools, open, plain),
            (EnvFilter::Secrets, plain, plain),
            (EnvFilter::Mcp, basic, basic),
        ] {
            let policy = EnvPolicy::new(filter, ["MY_TOKEN".into(), "HERMES_SHIM_API_KEY".into()]);
            let names = || ALL.split(' ');
            assert!(names().filter(|n| policy.passes_to_agent(n.as_ref())).eq(to_agent.split(' ')));
            assert!(names().filter(|n| policy.passes_to_tool(n.as_ref())).eq(to_tool.split(' ')));
        }
    }
}
