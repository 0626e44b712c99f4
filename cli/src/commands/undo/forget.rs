//! `hermes-shim forget`

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;

use super::names::{count, recorded_paths};
use crate::base::paths::Paths;
use crate::base::text::{announce, size};
use crate::session;
use crate::undo::model::now;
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
    let named = args.session.as_deref().map(|id| store.history()?.index.session(id)).transpose()?;
    let Forgotten { sessions, copies, bytes } = match (&named, args.older_than) {
        (Some(named), _) => store.forget_sessions(|session| session.id == named.id),
        (_, Some(age)) => {
            let oldest = now().saturating_sub(i64::try_from(age.as_micros()).unwrap_or(i64::MAX));
            store.forget_sessions(|session| session.active < oldest)
        }
        _ if args.all => store.forget_all(),
        _ => store.forget_paths(&recorded_paths(&args.paths)?),
    }?;
    for warning in store.history()?.warnings {
        announce(warning);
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
