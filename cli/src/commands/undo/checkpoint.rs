//! `hermes-shim checkpoint`

use anyhow::ensure;

use super::access::Access;
use super::output::{Output, print_json};
use crate::base::text::escape;
use crate::undo::views::CheckpointView;
use crate::undo::when::{Clock, checkpoint_name};

#[derive(clap::Args)]
pub struct Args {
    /// What to call this moment. Without it, the workspace's checkpoints are listed
    name: Option<String>,
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let known = access.index.checkpoints(&access.place)?;
    let clock = Clock::local();
    let mut out = Output::direct();
    match &args.name {
        None if args.json => {
            print_json(&known.iter().map(CheckpointView::from).collect::<Vec<_>>())?
        }
        None if known.is_empty() => {
            out.line("This workspace has no checkpoint. `hermes-shim checkpoint NAME` sets one.")?;
        }
        None => {
            for checkpoint in known.iter().rev() {
                let time = clock.show(checkpoint.time);
                out.line(format_args!("{} ({time})", escape(&checkpoint.name)))?;
            }
        }
        Some(name) => {
            let name = checkpoint_name(name)?;
            let former = known.iter().find(|checkpoint| checkpoint.name == name);
            ensure!(
                former.is_none() || access.own.is_none(),
                "there is a checkpoint `{name}` already, and only the user can move it; choose another name"
            );
            let checkpoint = access.store.set_checkpoint(&access.place, name)?;
            if args.json {
                print_json(&CheckpointView::from(&checkpoint))?;
            } else {
                let moved = former.map(|former| format!(", and was {}", clock.show(former.time)));
                let is_word = name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
                let typed = if is_word {
                    name.into()
                } else {
                    format!("'{}'", name.replace('\'', r"'\''"))
                };
                out.line(format_args!(
                    "Checkpoint {name} is {}{}. `hermes-shim undo --since {typed}` comes back here.",
                    clock.show(checkpoint.time),
                    moved.unwrap_or_default()
                ))?;
            }
        }
    }
    out.finish()?;
    Ok(0)
}
