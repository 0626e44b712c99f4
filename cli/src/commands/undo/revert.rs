//! `hermes-shim undo` and `redo`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{bail, ensure};

use super::outline::{clip, outline};
use super::{Access, NO_SESSION, Namer, count, progress_bar, recorded_paths};
use crate::base::text::{announce, escape};
use crate::session::world;
use crate::undo::model::UnitKind;
use crate::undo::views::ReportView;
use crate::undo::{Done, Outcome, Plan, Report, Request, Scope};

/// A plan with fewer actions is over before a person wonders.
const MANY_ACTIONS: usize = 2000;
const LEFT_ALONE: u8 = 10;
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const MOST_LEFT_SHOWN: usize = 200;

#[derive(clap::Args)]
pub struct RedoArgs {
    /// The session, instead of the newest from here that changed anything
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also replace what has been changed since. It is saved first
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
    /// This step, instead of the last one that is not undone yet
    #[arg(long, value_name = "N", group = "scope")]
    step: Option<u32>,
    /// This step and all after it
    #[arg(long, value_name = "N", group = "scope")]
    since: Option<u32>,
    /// The whole session
    #[arg(long, group = "scope")]
    all: bool,
    #[command(flatten)]
    shared: RedoArgs,
    /// Only what is at or below these; without a step, their last change
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn undo(args: &UndoArgs) -> anyhow::Result<u8> {
    let named = args.step.map(Scope::Step).or(args.since.map(Scope::SinceStep));
    let scope = named.unwrap_or(if args.all { Scope::Session } else { Scope::Latest });
    revert(&args.shared, "undo", scope, recorded_paths(&args.paths)?)
}

pub fn redo(args: &RedoArgs) -> anyhow::Result<u8> {
    revert(args, "redo", Scope::Redo, Vec::new())
}

fn revert(
    args: &RedoArgs,
    verb: &'static str,
    scope: Scope,
    paths: Vec<PathBuf>,
) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let by_session = access.own.is_some();
    ensure!(
        !(by_session && args.force),
        "--force is refused inside a session, as it replaces other people's work; ask the user"
    );
    ensure!(
        !(by_session && args.external),
        "--external is refused inside a session, as it reaches beyond this machine's files; ask the user"
    );
    // Before anything moves: the folder that we are in may go.
    let namer = Namer::new(&access.paths);
    let request = Request {
        cwd: namer.cwd.clone(),
        workspace: world::workspace_of(&namer.cwd, &access.paths),
        session: access.session_id(args.session.as_deref())?.map(String::from),
        scope,
        paths,
        force: args.force,
        external: args.external,
        by_session,
    };
    let plan = Plan::new(&access.store, &request)?;
    let bar = progress_bar(verb);
    let tell = |done: usize, all: usize| {
        if all > MANY_ACTIONS {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    };
    let report = if args.dry_run { Ok(plan.preview()) } else { plan.apply(&tell) };
    bar.finish_and_clear();
    let report = report?;
    report.warnings.iter().for_each(announce);
    let Some(session) = &report.session else { bail!(NO_SESSION) };
    let mut out = BufWriter::new(anstream::stdout().lock());
    let printed = match args.json {
        true => serde_json::to_writer(&mut out, &ReportView::from(&report))
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out)),
        false => print(&mut out, &report, session, &namer, verb, args, by_session),
    };
    // A reader that has left must not hide that something was left alone.
    match printed.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if report.is_complete() { 0 } else { LEFT_ALONE }),
    }
}

fn print(
    out: &mut dyn Write,
    report: &Report,
    session: &crate::undo::model::SessionHeader,
    namer: &Namer,
    verb: &str,
    args: &RedoArgs,
    by_session: bool,
) -> io::Result<()> {
    let id = &session.run_id;
    let numbers = report.step_numbers();
    let steps = match numbers[..] {
        [] if report.done.is_empty() && report.left.is_empty() => {
            return writeln!(out, "Nothing to {verb} in session {id}.");
        }
        [] => "changes".into(),
        [only] => format!("step {only}"),
        [first, .., last] if (last - first) as usize + 1 == numbers.len() => {
            format!("steps {first} to {last}")
        }
        _ => count(report.steps.len(), "step"),
    };
    let part = if report.is_complete() {
        ""
    } else if report.done.is_empty() {
        "nothing of "
    } else {
        "a part of "
    };
    let did = if report.is_dry_run {
        format!("Would {verb}")
    } else if verb == "undo" {
        "Undid".into()
    } else {
        "Redid".into()
    };
    writeln!(out, "{did} {part}{steps} of session {id}:")?;
    let root = session.place();
    for (outcome, word) in [
        (Outcome::Restored, "restored"),
        (Outcome::Moved, "moved to"),
        (Outcome::Mode, "mode of"),
        (Outcome::Removed, "removed"),
    ] {
        let is_it =
            |done: &&Done| match done.unit.as_ref().filter(|it| it.kind == UnitKind::Repository) {
                Some(unit)
                    if !report
                        .done
                        .iter()
                        .any(|it| it.path == *unit.root && it.outcome != Outcome::Restored) =>
                {
                    outcome == Outcome::Restored
                }
                _ => done.outcome == outcome,
            };
        let paths: Vec<&Path> =
            report.done.iter().filter(is_it).map(|done| done.path.as_path()).collect();
        let lines = outline(&paths, root, false);
        let (shown, left_out) = clip(&lines, false);
        for line in shown {
            let more = if line.is_summary {
                format!("/ ({})", count(line.items.len(), "path"))
            } else {
                String::new()
            };
            writeln!(out, "  {word:<8} {}{more}", namer.name(line.path))?;
        }
        if left_out > 0 {
            writeln!(out, "  and {left_out} more")?;
        }
    }
    for phrase in report.done.iter().flat_map(|done| &done.phrases) {
        writeln!(out, "           {}", escape(phrase))?;
    }
    for left in report.left.iter().take(MOST_LEFT_SHOWN) {
        writeln!(
            out,
            "  {WARNING}left alone{WARNING:#} {}: {}",
            namer.name(&left.path),
            escape(&left.cause)
        )?;
    }
    if report.left.len() > MOST_LEFT_SHOWN {
        writeln!(out, "  and {} more; --json lists all", report.left.len() - MOST_LEFT_SHOWN)?;
    }
    let command = |verb: &str| {
        args.session
            .as_ref()
            .map_or(format!("hermes-shim {verb}"), |_| format!("hermes-shim {verb} --session {id}"))
    };
    if report.is_complete() {
        let other = if verb == "undo" { "redo" } else { "undo" };
        return if report.is_dry_run {
            Ok(())
        } else {
            writeln!(out, "`{}` takes this back.", command(other))
        };
    }
    if !args.force && !by_session && report.left.iter().any(|left| left.yields_to_force) {
        writeln!(out, "With --force, what has been changed since is saved and then replaced.")?;
    }
    match numbers.first().filter(|&&first| verb == "undo" && first > 1) {
        Some(first) => writeln!(
            out,
            "To skip it and go further back, name an earlier step: `{} --step {}`.",
            command(verb),
            first - 1
        ),
        None => Ok(()),
    }
}
