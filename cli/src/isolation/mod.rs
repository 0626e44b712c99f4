//! Limiting what a mistake can reach: the environment filter and the sandbox. Neither judges commands.

mod env;
pub mod sandbox;
mod skill;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::base::paths::Paths;
use crate::config::{Config, EnvFilter};
pub use env::EnvPolicy;
use sandbox::Sandbox;
pub use sandbox::{Reach, Wrapped};
use skill::Skill;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "isolation")]
pub struct Args {
    /// Let the command write only to the workspace, and hide credentials (needs bubblewrap)
    #[arg(long)]
    pub sandbox: bool,
    /// Also let the sandbox write here
    #[arg(long, value_name = "PATH", requires = "sandbox")]
    pub allow_write: Vec<PathBuf>,
    /// Cut the sandbox off from the network
    #[arg(long, requires = "sandbox")]
    pub no_network: bool,
    /// Give the sandbox this agent's state and credentials, where the command does not name it
    #[arg(long, value_name = "AGENT", requires = "sandbox")]
    pub sandbox_agent: Option<sandbox::Agent>,
    /// Keep environment variables from the command
    #[arg(long, value_name = "FILTER", ignore_case = true)]
    pub env_filter: Option<EnvFilter>,
    /// Let this variable through the filter
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = env::parse_name)]
    pub pass_env: Vec<String>,
    /// Let through the variables and credential files that this skill requires
    #[arg(long, value_name = "SKILL.md")]
    pub skill: Vec<PathBuf>,
}

/// The isolation of one session.
pub struct Isolation {
    pub env: EnvPolicy,
    sandbox: Option<Sandbox>,
}

impl Isolation {
    pub fn new(args: &Args, config: &Config, paths: &Paths) -> anyhow::Result<Self> {
        let skills = args.skill.iter().map(|file| Skill::read(file));
        let skills = skills.collect::<anyhow::Result<Vec<_>>>()?;
        let required = skills.iter().flat_map(|skill| &skill.variables);
        let passed = config.env_passthrough.iter().chain(&args.pass_env).chain(required);
        let filter = args.env_filter.unwrap_or(config.env_filter);
        let sandbox = args.sandbox.then(|| Sandbox::new(args, &skills, config, paths));
        Ok(Self { env: EnvPolicy::new(filter, passed.cloned()), sandbox: sandbox.transpose()? })
    }

    pub fn is_sandboxed(&self) -> bool {
        self.sandbox.is_some()
    }

    /// What to start in place of `argv`. Without `--sandbox`, that is `argv` itself.
    pub fn wrap(&self, argv: &[OsString], reach: &Reach<'_>) -> anyhow::Result<Wrapped> {
        match &self.sandbox {
            Some(sandbox) => sandbox.wrap(argv, reach),
            None => Ok(Wrapped::unchanged(argv)),
        }
    }
}
