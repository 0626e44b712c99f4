//! The types of the settings' values.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use hermes_shim_rules::Profile;
use serde::{Deserialize, Serialize};

/// Who answers a request. Ordered by strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Allow and log all but hardline rules and `approvals.deny`
    Off,
    /// Let a model answer first
    Smart,
    /// Ask a person
    Manual,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Smart => "smart",
            Self::Manual => "manual",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backstop {
    /// Rely on the preloaded library alone
    Off,
    /// Use it, or say what stays unseen if the kernel refuses
    Auto,
    /// Use it, or fail
    On,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mask {
    /// Mask for the agents that the guard knows, and leave any other program alone
    Auto,
    /// Mask for any program
    #[value(alias = "true")]
    On,
    /// Mask nothing
    #[default]
    #[value(alias = "false")]
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EnvFilter {
    /// Pass the whole environment on
    #[value(alias = "off")]
    None,
    /// Leave the agent its secrets, and remove them from its tool commands
    Tools,
    /// Remove the variables whose names suggest a secret
    Secrets,
    /// Keep only a few harmless variables, for an MCP server
    Mcp,
}

/// What `exec` does about a suspicious context file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContextScan {
    Off,
    #[value(alias = "on")]
    Warn,
    Refuse,
}

/// What a stranger's direct message gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DmBehavior {
    Pair,
    Ignore,
}

pub fn parse_profile(name: &str) -> Result<Profile, String> {
    match name.to_ascii_lowercase().as_str() {
        "relaxed" => Ok(Profile::Relaxed),
        "balanced" => Ok(Profile::Balanced),
        "strict" => Ok(Profile::Strict),
        _ => Err("the profiles are relaxed, balanced and strict".into()),
    }
}

/// What is saved, and for how long.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UndoSettings {
    pub enabled: bool,
    pub max_age: Duration,
    pub max_size: u64,
    /// The largest file that is copied.
    pub max_copy: u64,
    pub exclude: Vec<String>,
    /// A database on a local server is dumped before a step connects to it.
    pub databases: bool,
}

impl Default for UndoSettings {
    fn default() -> Self {
        let max_age = Duration::from_secs(14 * 86_400);
        Self {
            enabled: true,
            max_age,
            max_size: 5 << 30,
            max_copy: 2 << 30,
            exclude: Vec::new(),
            databases: true,
        }
    }
}

/// For processes, memory and CPU, zero means no limit.
#[derive(Clone, Debug, PartialEq)]
pub struct SandboxLimits {
    pub processes: u64,
    pub memory_bytes: u64,
    pub cpus: f64,
    pub tmp_bytes: u64,
    pub var_tmp_bytes: u64,
    pub run_bytes: u64,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            processes: 256,
            memory_bytes: 5 << 30,
            cpus: 0.0,
            tmp_bytes: 512 << 20,
            var_tmp_bytes: 256 << 20,
            run_bytes: 64 << 20,
        }
    }
}

/// The endpoint that `mode: smart` asks.
#[derive(Clone, Debug)]
pub struct SmartModel {
    /// As `shim.yaml` has these two. The next three are the values in force.
    pub provider: Option<String>,
    pub key_env: Option<String>,
    pub base_url: Option<String>,
    pub model: Option<String>,
    pub api_key: Option<Secret>,
    pub timeout: Duration,
    /// Why no model can be asked.
    pub obstacle: Option<String>,
}

impl Default for SmartModel {
    fn default() -> Self {
        Self {
            provider: None,
            key_env: None,
            base_url: None,
            model: None,
            api_key: None,
            timeout: Duration::from_secs(30),
            obstacle: None,
        }
    }
}

/// `security.website_blocklist` as it is written.
#[derive(Clone, Debug, Default)]
pub(super) struct Blocklist {
    pub enabled: bool,
    pub domains: Vec<String>,
    pub shared_files: Vec<PathBuf>,
}

/// A value that no formatting shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[REDACTED]")
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
