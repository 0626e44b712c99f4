//! `hermes-shim allowlist`

use std::io::Write;

use anyhow::{bail, ensure};
use hermes_shim_rules::Judge;
use serde_json::{Value, json};

use super::config::refuse_inside_session;
use crate::audit::{Event, Log};
use crate::base::paths::Paths;
use crate::base::text::{announce, escape};
use crate::config::Config;
use crate::config::allowlist::{self, AllowlistEntry};
use crate::session::world;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the entries in force, one a line
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Allow something without a question, in sessions that start from now on
    Add {
        /// A command or glob, a program, a rule, or '{rule: ID, targets: [PATH], workspace: DIR}'
        entry: AllowlistEntry,
    },
    /// Take an entry out, in running sessions too
    Remove {
        /// The entry, as `allowlist list` prints it
        entry: AllowlistEntry,
    },
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    let config = Config::load(&paths)?;
    let report = match &args.action {
        Action::List { json } => return list(&config, *json),
        Action::Add { entry } => {
            refuse_inside_session("change the allowlist")?;
            if let Some(flaw) = entry.flaw() {
                bail!("{flaw}; `hermes-shim check COMMAND` prints a command's rule and targets");
            }
            if allowlist::add(&paths, std::slice::from_ref(entry))? == 0 {
                announce(format_args!("`{entry}` is in the allowlist already"));
                return Ok(0);
            }
            match entry.unknown_rule(&judge_here(&config, &paths)) {
                Some(rule) => format!(
                    "Added `{entry}` to the allowlist, but there is no rule `{rule}` here; \
                     `hermes-shim rules` lists them all."
                ),
                None => format!("Added `{entry}` to the allowlist. It allows {}.", entry.reach()),
            }
        }
        Action::Remove { entry } => {
            refuse_inside_session("change the allowlist")?;
            ensure!(
                allowlist::remove(&paths, entry)?,
                "`{entry}` is not in the allowlist; `hermes-shim allowlist list` prints the entries"
            );
            format!("Removed `{entry}` from the allowlist.")
        }
    };
    let log = Log::new(&paths, config.audit_max_bytes);
    log.record("", Event::Notice { message: report.clone() }).unwrap_or_else(announce);
    writeln!(std::io::stdout(), "{}", escape(&report))?;
    Ok(0)
}

/// A pack that does not load is reported by the commands that need it.
fn judge_here(config: &Config, paths: &Paths) -> Judge {
    let workspace = world::scene(paths).workspace;
    Judge::new(world::policy(config, paths, workspace.as_deref()).unwrap_or_default())
}

fn list(config: &Config, json: bool) -> anyhow::Result<u8> {
    for announcement in &config.announcements() {
        announce(announcement);
    }
    let mut out = std::io::stdout().lock();
    if json {
        let origin = config.origin("command_allowlist").to_string();
        let describe = |entry: &AllowlistEntry| json!({ "entry": entry.to_string(), "broad": entry.is_broad(), "origin": origin });
        writeln!(out, "{}", Value::from_iter(config.allowlist.iter().map(describe)))?;
        return Ok(0);
    }
    if config.allowlist.iter().next().is_none() {
        announce("the allowlist is empty");
    }
    for entry in config.allowlist.iter() {
        writeln!(out, "{}", escape(&entry.to_string()))?;
    }
    Ok(0)
}
