//! `hermes-shim hook`

use std::io::{self, Write};
use std::time::{Duration, Instant};

use similar::TextDiff;

use crate::base::own_path::own_path;
use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::integrations::hooks::settings::{Change, Hook};
use crate::integrations::hooks::{self, Agent, DEFAULT_TIME_LIMIT};
use crate::protocol::redact;
use crate::session;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    edit: Option<Edit>,
    /// Answer one call of this agent, read from standard input
    #[arg(required = true)]
    agent: Option<Agent>,
    /// Mask the secrets in a tool's result. `exec` adds this hook by itself
    #[arg(long, hide = true)]
    results: bool,
    #[command(flatten)]
    limit: TimeLimit,
}

#[derive(clap::Args)]
struct TimeLimit {
    /// How long the agent waits for the hook
    // Hermes Agent waits no longer than 300 s, whatever its settings say.
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIME_LIMIT,
          value_parser = clap::value_parser!(u32).range(1..=300))]
    time_limit: u32,
}

#[derive(clap::Subcommand)]
enum Edit {
    /// Add the hook to the agent's settings
    Install {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        limit: TimeLimit,
    },
    /// Take the hook out of the agent's settings
    Uninstall(Target),
}

#[derive(clap::Args)]
struct Target {
    agent: Agent,
    /// Edit the settings of this Hermes profile, not those of the active one
    #[arg(short = 'p', long, value_name = "NAME")]
    hermes_profile: Option<String>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    match (&args.edit, args.agent) {
        (Some(Edit::Install { target, limit }), _) => {
            edit(target, Some(&Hook::new(&own_path()?, target.agent, limit.time_limit)?))?;
        }
        (Some(Edit::Uninstall(target)), _) => {
            anyhow::ensure!(!session::inside(), "a guarded session cannot remove the guard's hook");
            edit(target, None)?;
        }
        (None, Some(agent)) if args.results => {
            let deadline = Instant::now() + Duration::from_secs(args.limit.time_limit.into());
            io::stdout().write_all(hooks::masked_result(agent, deadline)?.as_bytes())?;
        }
        (None, Some(agent)) => {
            let reply = hooks::reply(agent, Duration::from_secs(args.limit.time_limit.into()));
            io::stdout().write_all(reply.as_bytes())?;
        }
        (None, None) => unreachable!("clap requires one of them"),
    }
    Ok(0)
}

fn edit(target: &Target, hook: Option<&Hook>) -> anyhow::Result<()> {
    let agent = target.agent;
    let mut paths = Paths::from_env();
    if let Some(name) = &target.hermes_profile {
        anyhow::ensure!(matches!(agent, Agent::Hermes), "--hermes-profile is for Hermes alone");
        anyhow::ensure!(
            paths.choose_hermes_profile(name),
            "Hermes has no profile `{name}`; `hermes profile list` shows them"
        );
    }
    let change = Change::plan(agent, &paths, hook)?;
    let path = change.path.to_string_lossy();
    let path = escape(&path);
    let mut out = io::stdout().lock();
    if change.after == change.before {
        let state = if hook.is_some() { "already in" } else { "not in" };
        return Ok(writeln!(out, "The hook is {state} {path}. Nothing was changed.")?);
    }
    change.apply()?;
    match (change.is_own_file, hook) {
        (true, Some(_)) => writeln!(out, "Wrote the plugin {path}.")?,
        (true, None) => writeln!(out, "Removed the plugin {path}.")?,
        (false, _) => writeln!(out, "Changed {path}:\n{}", diff(&change))?,
    }
    let next_step = match agent {
        _ if hook.is_none() => "Restart the agent for this to take effect.",
        Agent::Codex => {
            "Codex skips a hook until you trust it: start Codex, type /hooks and trust both entries."
        }
        Agent::Hermes => {
            "Hermes skips a hook until you accept it: start `hermes` in a terminal and answer yes, \
             or pass --accept-hooks once."
        }
        _ => "Restart the agent for this to take effect.",
    };
    Ok(writeln!(out, "{next_step}")?)
}

/// With few lines of context, and redacted: these files hold keys.
fn diff(change: &Change) -> String {
    let diff = TextDiff::from_lines(&change.before, &change.after);
    let text = diff.unified_diff().context_radius(1).missing_newline_hint(false).to_string();
    let shown = |line: &str| escape(&redact::text(&line.replace('\t', "    "))).into_owned();
    text.lines().map(shown).collect::<Vec<_>>().join("\n")
}
