//! `hermes-shim forget`

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::{count, recorded_paths};
use crate::base::paths::Paths;
use crate::base::text::{announce, size};
use crate::session;
use crate::undo::{Forgotten, Store};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Args {
    /// This session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The sessions that have changed nothing for this long, such as 7d or 12h
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    older_than: Option<Duration>,
    /// Every session
    #[arg(long)]
    all: bool,
    /// Every copy of what is or was at these paths, in all sessions
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

fn parse_age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "expected a time with its unit, such as 7d or 12h")
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    ensure!(
        !session::inside(),
        "forget is refused inside a session, as it destroys the way back; ask the user to run it"
    );
    let store = Store::new(&Paths::from_env());
    let named = args.session.as_deref().map(|id| store.session(id)).transpose()?;
    named.iter().try_for_each(|session| session.check_version())?;
    let forgotten = match &named {
        Some(named) => {
            store.forget_sessions(|session| session.header.run_id == named.header.run_id)
        }
        None if args.paths.is_empty() => store.forget_sessions(|session| {
            args.older_than.is_none_or(|age| session.is_older_than(age))
        }),
        None => store.forget_paths(&recorded_paths(&args.paths)?, "its copy was forgotten"),
    };
    let Forgotten { sessions, copies, bytes } =
        forgotten.with_context(|| format!("cannot remove from {}", store.root().display()))?;
    for session in store.sessions()?.iter().filter(|_| named.is_none()) {
        session.check_version().err().iter().for_each(announce);
    }
    let copies = if copies == 1 { "1 copy".into() } else { format!("{copies} copies") };
    writeln!(
        std::io::stdout(),
        "Forgot {copies} in {}, which frees {}.",
        count(sessions, "session"),
        size(bytes)
    )?;
    Ok(0)
}
