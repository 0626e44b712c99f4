//! `hermes-shim doctor`

mod checks;
mod file_tools;
mod layers;
mod masking;
mod probe;

use std::ffi::OsString;
use std::io::Write;

use anstyle::AnsiColor;
use anyhow::Context;
pub use probe::{RAW_EXEC, raw_exec};
use serde_json::json;

use crate::base::enforcement::{Level, Status};
use crate::base::paths::{Paths, find_program};
use crate::base::text::escape;
use crate::config::Config;
use crate::session::world;

#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Also say how well this program would be guarded. It is not run
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    program: Vec<OsString>,
}

/// Exits with 1 if a session could not start, or would not guard the program.
pub fn run(args: &Args) -> anyhow::Result<u8> {
    let paths = Paths::from_env();
    let loaded = Config::load(&paths).map_err(anyhow::Error::from).and_then(|mut config| {
        let workspace = world::scene(&paths).workspace;
        let packs = world::load_packs(&paths, workspace.as_deref())?;
        config.warnings.extend(world::pack_warnings(&paths, workspace.as_deref(), &packs));
        config.warnings.extend(config.smart_warning(config.mode, &paths));
        Ok(config)
    });
    let (config, readable) = match loaded {
        Ok(config) => {
            (config, Status::full("config", "the settings and rule packs read without error"))
        }
        Err(error) => (
            Config::default(),
            Status::off("config", format!("{error:#}"), "mend it; until then no session starts"),
        ),
    };
    let mut statuses = checks::sensors(&paths, &config)?;
    if let [name, arguments @ ..] = &args.program[..] {
        let path =
            find_program(name).with_context(|| format!("cannot examine {}", name.display()))?;
        statuses.push(checks::program(&path, &args.program, &statuses));
        statuses.push(file_tools::status(&path, arguments, &statuses));
    }
    statuses.push(masking::status(config.mask, &args.program));
    statuses.extend([readable, checks::approvals(&paths, &config)]);
    statuses.extend(crate::approvers::chat::statuses(&paths, &config));
    statuses.extend(layers::statuses(&paths, &config));
    let broad: Vec<String> = config.allowlist.broad().map(ToString::to_string).collect();

    let mut out = anstream::stdout().lock();
    if args.json {
        let settings: serde_json::Map<_, _> = config
            .describe()
            .into_iter()
            .map(|setting| (setting.key.into(), setting.value))
            .collect();
        let report = json!({"layers": statuses, "config": settings, "broad_allowlist": broad, "warnings": config.warnings});
        writeln!(out, "{report}")?;
    } else {
        print(&mut out, &statuses, &config, &broad)?;
    }
    let is_vital = |status: &Status| ["library", "config", "program"].contains(&status.name);
    Ok(statuses.iter().any(|status| is_vital(status) && status.level == Level::Off).into())
}

fn print(
    out: &mut impl Write,
    statuses: &[Status],
    config: &Config,
    broad: &[String],
) -> std::io::Result<()> {
    for status in statuses {
        let (level, colour) = match status.level {
            Level::Full => ("full", AnsiColor::Green),
            Level::Partial => ("partial", AnsiColor::Yellow),
            Level::Off => ("off", AnsiColor::Red),
        };
        let style = colour.on_default();
        writeln!(
            out,
            "{:<16} {style}{level:<7}{style:#}  {}",
            status.name,
            escape(&status.reason)
        )?;
        if let Some(remedy) = &status.remedy {
            writeln!(out, "{:<26}Remedy: {}", "", escape(remedy))?;
        }
    }
    writeln!(
        out,
        "\nConfig in force (`hermes-shim config show` says where each value comes from):"
    )?;
    for setting in config.describe() {
        writeln!(out, "  {}: {}", setting.key, escape(&setting.value.to_string()))?;
    }
    for entry in broad {
        writeln!(out, "Broad allowlist entry: {}", escape(entry))?;
    }
    for warning in &config.warnings {
        writeln!(out, "Warning: {}", escape(warning))?;
    }
    Ok(())
}
