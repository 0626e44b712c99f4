//! `hermes-shim pairing`

use std::io::Write;

use anyhow::ensure;

use crate::approvers::chat::{self, PLATFORMS};
use crate::approvers::pairing::{self, Code, Store};
use crate::base::paths::Paths;
use crate::base::text::escape;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the paired users, and those who hold a code
    List,
    /// Pair the user who was given this code
    Approve {
        #[arg(value_parser = PLATFORMS)]
        platform: String,
        /// The code that the bot sent them
        code: String,
    },
    /// Take a user's pairing away
    Revoke {
        #[arg(value_parser = PLATFORMS)]
        platform: String,
        /// The user's id, as `pairing list` shows it
        user: String,
    },
    /// Make all pending codes invalid
    ClearPending,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    ensure!(
        matches!(args.action, Action::List) || !crate::session::inside(),
        "pairing decides who may approve, so it cannot be changed inside a guarded session; \
         use a terminal of your own"
    );
    let store = Store::new(&Paths::from_env());
    let lines = match &args.action {
        Action::List => list(&store)?,
        Action::Approve { platform, code } => vec![approve(&store, platform, code)?],
        Action::Revoke { platform, user } => vec![revoke(&store, platform, user)?],
        Action::ClearPending => vec![clear_pending(&store)?],
    };
    for line in lines {
        writeln!(std::io::stdout(), "{}", escape(&line))?;
    }
    Ok(0)
}

fn list(store: &Store) -> anyhow::Result<Vec<String>> {
    let now = pairing::now();
    let minutes_to = |time: u64| (time - now).div_ceil(60);
    let mut lines = Vec::new();
    for platform in PLATFORMS {
        let mut ledger = store.ledger(platform)?;
        ledger.expire(now);
        for (user, paired) in &ledger.paired {
            lines.push(format!("{platform}  {user}  paired  {}", paired.name));
        }
        for (user, pending) in &ledger.pending {
            let left = minutes_to(pending.expires_at);
            lines.push(format!("{platform}  {user}  pending, {left} min left  {}", pending.name));
        }
        if let Some(until) = ledger.locked_until {
            lines.push(format!("{platform}: pairing is locked for {} min", minutes_to(until)));
        }
    }
    if lines.is_empty() {
        lines.push("Nobody is paired, and no code is pending.".to_owned());
    }
    Ok(lines)
}

fn approve(store: &Store, platform: &str, code: &str) -> anyhow::Result<String> {
    let code = Code::typed(code);
    let (user, name) = store.update(platform, |ledger| ledger.approve(&code, pairing::now()))??;
    Ok(format!("Paired {platform} user {user} ({name}). They can now see and answer requests."))
}

fn revoke(store: &Store, platform: &str, user: &str) -> anyhow::Result<String> {
    let user = &chat::user_id(platform, user).unwrap_or(user.to_owned());
    let removed = store.update(platform, |ledger| ledger.paired.remove(user))?;
    ensure!(
        removed.is_some(),
        "{platform} user {user} is not paired; `hermes-shim pairing list` shows who is"
    );
    let mut note = format!("Revoked the pairing of {platform} user {user}.");
    if chat::may_answer(&Paths::from_env(), platform, user) {
        note += " An ALLOWED_USERS or ALLOW_ALL_USERS variable still admits them.";
    }
    Ok(note)
}

fn clear_pending(store: &Store) -> anyhow::Result<String> {
    let mut cleared = 0;
    for platform in PLATFORMS {
        cleared += store.update(platform, |ledger| {
            ledger.expire(pairing::now());
            std::mem::take(&mut ledger.pending).len()
        })?;
    }
    Ok(format!("Cleared {cleared} pending code{}.", if cleared == 1 { "" } else { "s" }))
}
