//! `hermes-shim undo` and `redo`

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use anyhow::{bail, ensure};

use super::outline::{clip, outline};
use super::{Access, NO_SESSION, Namer, count, progress_bar, recorded_paths};
use crate::base::sys;
use crate::base::text::{announce, escape};
use crate::undo::views::ReportView;
use crate::undo::{Deed, Options, Report, Scope, Session, repository_of};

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
    let scope = args
        .step
        .map(Scope::Step)
        .or(args.since.map(Scope::Since))
        .unwrap_or(if args.all { Scope::All } else { Scope::Last });
    let paths = recorded_paths(&args.paths)?;
    revert(&args.shared, "undo", |access, session, options| {
        let report = access.store.undo(session, scope, &paths, options)?;
        if let (Some(path), true) = (args.paths.first(), report.steps.is_empty()) {
            let history = access.store.history(session)?;
            let id = &session.header.run_id;
            ensure!(
                history.files().any(|file| file.is_within(&paths)),
                "session {id} has no change of {}; `hermes-shim changes` lists them",
                path.display()
            );
        }
        Ok(report)
    })
}

pub fn redo(args: &RedoArgs) -> anyhow::Result<u8> {
    revert(args, "redo", |access, session, options| access.store.redo(session, options))
}

fn revert(
    args: &RedoArgs,
    verb: &'static str,
    work: impl FnOnce(&Access, &Session, Options<'_>) -> anyhow::Result<Report>,
) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let by_session = access.own.is_some();
    ensure!(
        !(by_session && args.force),
        "--force is refused inside a session, as it replaces other people's work; ask the user"
    );
    let Some(session) = access.session(args.session.as_deref())? else { bail!(NO_SESSION) };
    // Before anything moves: the folder that we are in may go.
    let namer = Namer::new(&access.paths);
    sys::lease::survive_size_limit();
    let bar = progress_bar(&session, verb);
    let tell = |done: usize, all: usize| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    };
    let report = work(
        &access,
        &session,
        Options { force: args.force, dry_run: args.dry_run, by_session, progress: Some(&tell) },
    );
    bar.finish_and_clear();
    let report = report?;
    report.warnings.iter().for_each(announce);
    let mut out = BufWriter::new(anstream::stdout().lock());
    let printed = match args.json {
        true => serde_json::to_writer(&mut out, &ReportView::from(&report))
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out)),
        false => print(&mut out, &report, &session, &namer, verb, args, by_session),
    };
    // A reader that has left must not hide that something was left alone.
    match printed.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if report.left.is_empty() { 0 } else { LEFT_ALONE }),
    }
}

fn print(
    out: &mut dyn Write,
    report: &Report,
    session: &Session,
    namer: &Namer,
    verb: &str,
    args: &RedoArgs,
    by_session: bool,
) -> io::Result<()> {
    let id = &report.run_id;
    let steps = match report.steps[..] {
        [] if report.done.is_empty() && report.left.is_empty() => {
            return writeln!(out, "Nothing to {verb} in session {id}.");
        }
        [] => "changes".into(),
        [only] => format!("step {only}"),
        [first, .., last] if (last - first) as usize + 1 == report.steps.len() => {
            format!("steps {first} to {last}")
        }
        _ => count(report.steps.len(), "step"),
    };
    let part = if report.left.is_empty() {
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
    let root = session.header.workspace.as_deref().unwrap_or(&session.header.cwd);
    for (deed, word) in [
        (Deed::Restored, "restored"),
        (Deed::Moved, "moved to"),
        (Deed::Mode, "mode of"),
        (Deed::Removed, "removed"),
    ] {
        let is_it = |(path, done): &&(PathBuf, Deed)| match repository_of(path) {
            Some(repository)
                if report
                    .done
                    .binary_search_by(|(other, _)| other.as_os_str().cmp(repository.as_os_str()))
                    .is_err() =>
            {
                deed == Deed::Restored
            }
            _ => *done == deed,
        };
        let paths: Vec<&Path> =
            report.done.iter().filter(is_it).map(|(path, _)| path.as_path()).collect();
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
    for (path, cause) in report.left.iter().take(MOST_LEFT_SHOWN) {
        writeln!(out, "  {WARNING}left alone{WARNING:#} {}: {}", namer.name(path), escape(cause))?;
    }
    if report.left.len() > MOST_LEFT_SHOWN {
        writeln!(out, "  and {} more; --json lists all", report.left.len() - MOST_LEFT_SHOWN)?;
    }
    let command = |verb: &str| {
        args.session
            .as_ref()
            .map_or(format!("hermes-shim {verb}"), |_| format!("hermes-shim {verb} --session {id}"))
    };
    if report.left.is_empty() {
        let other = if verb == "undo" { "redo" } else { "undo" };
        return if report.is_dry_run {
            Ok(())
        } else {
            writeln!(out, "`{}` takes this back.", command(other))
        };
    }
    if !args.force && !by_session {
        writeln!(out, "With --force, what has been changed since is saved and then replaced.")?;
    }
    match report.steps.first().filter(|&&first| verb == "undo" && first > 1) {
        Some(first) => writeln!(
            out,
            "To skip it and go further back, name an earlier step: `{} --step {}`.",
            command(verb),
            first - 1
        ),
        None => Ok(()),
    }
}
