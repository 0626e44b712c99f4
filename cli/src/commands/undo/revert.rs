//! `hermes-shim undo` and `redo`

use std::io;
use std::path::PathBuf;

use anyhow::{bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::access::Access;
use super::names::{Namer, recorded_paths};
use super::output::{Output, print_json};
use super::report::Telling;
use super::{LEFT_ALONE, NO_SESSION};
use crate::base::text::announce;
use crate::undo::views::ReportView;
use crate::undo::when::When;
use crate::undo::{Plan, Report, Request, Scope};

/// A plan with fewer actions is over before a person wonders.
const MANY_ACTIONS: usize = 2000;

#[derive(clap::Args)]
pub struct RedoArgs {
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace what has been changed since and cannot be merged. It is saved first
    #[arg(long)]
    force: bool,
    /// Also push a remote's branches back, and load a server's database
    #[arg(long)]
    external: bool,
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// This step of the latest session, instead of the last one that is not undone yet
    #[arg(long, value_name = "N", group = "scope")]
    step: Option<u32>,
    /// All from a step's number, an age (10m), a time (12:00), a date or a checkpoint on
    #[arg(long, value_name = "WHEN", group = "scope")]
    since: Option<String>,
    /// The whole of the latest session
    #[arg(long, group = "scope")]
    all: bool,
    #[command(flatten)]
    shared: RedoArgs,
    /// Only what is at or below these; without a step, their last change
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn undo(args: &UndoArgs) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let named = access.named_session(args.shared.session.as_deref())?;
    let scope = match (args.step, &args.since) {
        (Some(number), _) => Scope::Step(number),
        (None, Some(text)) => match access.when(text, named.as_ref())? {
            When::Step(number) => Scope::SinceStep(number),
            When::Time(time) => Scope::SinceTime(time),
        },
        (None, None) if args.all => Scope::Session,
        (None, None) => Scope::Latest,
    };
    revert(&access, &args.shared, scope, recorded_paths(&args.paths)?)
}

pub fn redo(args: &RedoArgs) -> anyhow::Result<u8> {
    revert(&Access::new()?, args, Scope::Redo, Vec::new())
}

fn revert(
    access: &Access,
    args: &RedoArgs,
    scope: Scope,
    paths: Vec<PathBuf>,
) -> anyhow::Result<u8> {
    let by_session = access.own.is_some();
    ensure!(
        !(by_session && args.force),
        "--force is refused inside a session, as it replaces other people's work; ask the user"
    );
    ensure!(
        !(by_session && args.external),
        "--external is refused inside a session, as it reaches beyond this machine's files; ask the user"
    );
    let reaches_across = match scope {
        Scope::Latest => !paths.is_empty(),
        Scope::SinceTime(_) | Scope::Redo => true,
        Scope::Step(_) | Scope::SinceStep(_) | Scope::Session => false,
    };
    let named = access.named_session(args.session.as_deref())?.map(|it| it.header.run_id);
    let own = access.own.as_ref().filter(|_| !reaches_across).map(|own| own.run_id.clone());
    let request = Request {
        cwd: access.place.clone(),
        workspace: Some(access.place.clone()),
        session: named.or(own),
        scope,
        paths,
        force: args.force,
        external: args.external,
        by_session,
    };
    // Before anything moves: the folder that we are in may go.
    let namer = Namer::new(&access.paths);
    let report = carry_out(access, Plan::new(&access.store, &request)?, args.dry_run)?;
    let Some(session) = &report.session else { bail!(NO_SESSION) };
    if args.json {
        return status_of(&report, print_json(&ReportView::from(&report)));
    }
    let is_here = **session.place() == *access.place && args.session.is_none();
    let telling = Telling { report: &report, session, namer: &namer, request: &request, is_here };
    let mut out = Output::direct();
    status_of(&report, telling.print(&mut out).and_then(|()| out.finish()))
}

pub fn carry_out(access: &Access, plan: Plan, is_dry_run: bool) -> anyhow::Result<Report> {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% {elapsed}")?;
    // It shows only on a terminal.
    let bar = ProgressBar::new(1).with_style(style);
    let show_progress = |done: usize, all: usize| {
        if all > MANY_ACTIONS {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    };
    let report = if is_dry_run { Ok(plan.preview()) } else { plan.apply(&show_progress) };
    bar.finish_and_clear();
    let report = report?;
    for warning in report.warnings.iter().filter(|warning| !access.warnings.contains(warning)) {
        announce(warning);
    }
    Ok(report)
}

/// A reader that has left must not hide that something was left alone.
pub fn status_of(report: &Report, printed: io::Result<()>) -> anyhow::Result<u8> {
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if report.is_complete() { 0 } else { LEFT_ALONE }),
    }
}
