//! `hermes-shim watch`

use std::io::{self, IsTerminal, Write};

use anyhow::Context;

use crate::approvers::terminal::card::{self, Card};
use crate::approvers::terminal::{Console, Inbox, desktop};
use crate::base::paths::Paths;
use crate::base::text::escape;
use crate::protocol::approval::{Event, Request};
use crate::session;

#[derive(clap::Args)]
pub struct Args {
    /// Show no desktop notifications
    #[arg(long)]
    no_notify: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    anyhow::ensure!(
        !session::inside(),
        "a guarded session cannot answer requests; run `hermes-shim watch` in another terminal"
    );
    let console = io::stdin().is_terminal().then(Console::on_stdin).transpose()?;
    let mut inbox = Inbox::of_all_sessions(&Paths::from_env()).context("cannot watch")?;
    let notify = |requests: &[_]| {
        if !args.no_notify {
            desktop::notify(requests);
        }
    };
    writeln!(io::stdout(), "Watching all of your sessions for requests. Ctrl-C ends it.")?;
    match console {
        Some(mut console) => drop(console.attend(&mut inbox, None, notify)?),
        None => report(&mut inbox, notify)?,
    }
    Ok(0)
}

/// Without a keyboard, it prints each request and its end. Answers never come from a pipe.
fn report(inbox: &mut Inbox, notify: impl Fn(&[Request])) -> io::Result<()> {
    loop {
        inbox.wait()?;
        let mut arrived = Vec::new();
        for event in inbox.receive() {
            let text = match event {
                Event::Resolved(resolution) => card::ending(&resolution),
                Event::Shared { approval_id, commands } => {
                    format!("Commands that wait for request {}: {commands}.", escape(&approval_id))
                }
                Event::Required(request) => {
                    let card = Card::new(100, false).request(&request).join("\n");
                    let id = escape(&request.approval_id).into_owned();
                    arrived.push(*request);
                    format!(
                        "\n{card}\nAnswer with `hermes-shim approve {id}` or `hermes-shim deny {id}`."
                    )
                }
            };
            writeln!(io::stdout(), "{text}")?;
        }
        notify(&arrived);
    }
}
