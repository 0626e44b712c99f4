//! `hermes-shim changes`

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::outline::{clip, outline};
use super::{Access, NO_SESSION, Namer, ago, count, recorded_paths};
use crate::base::paths::{Paths, find_program};
use crate::base::text::{announce, escape};
use crate::undo::git::layout::named_repository as repository_of;
use crate::undo::model::Class;
use crate::undo::views::{ChangesView, FileView, StepView};
use crate::undo::{Diff, FileChange, Index, Kind, ListedStep, Session};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const LONGEST_COMMAND: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// The session, instead of the newest from here that changed anything
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this step, with every path
    #[arg(long, value_name = "N")]
    step: Option<u32>,
    /// Show what changed in each file
    #[arg(long)]
    diff: bool,
    #[arg(long)]
    json: bool,
    /// Only what is at or below these, with every path
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let paths = recorded_paths(&args.paths)?;
    let index = access.index()?;
    let Some(session) = access.session(&index, args.session.as_deref())? else {
        match args.json {
            true => writeln!(io::stdout(), "{}", serde_json::json!({"run_id": null, "steps": []}))?,
            false => announce(NO_SESSION),
        }
        return Ok(0);
    };
    session.warning.iter().for_each(announce);
    let steps = match args.step {
        Some(number) => vec![index.step(&session, number)?],
        None => index.steps_of(session.id)?,
    };
    let listed = steps.into_iter().map(|step| index.listed(step)).collect::<Result<Vec<_>, _>>()?;
    let steps: Vec<(&ListedStep, Vec<&FileChange>)> = listed
        .iter()
        .map(|step| {
            (step, step.files.iter().filter(|file| file.is_within(&paths)).collect::<Vec<_>>())
        })
        .filter(|(listed, files)| !files.is_empty() || !listed.step.gaps.is_empty())
        .collect();
    let secrets_of = access.own.as_ref().map(|_| &access.paths);
    if args.json {
        let mut views = Vec::new();
        for (step, files) in &steps {
            let mut changes = Vec::new();
            for &file in files {
                let diff = args.diff.then(|| index.diff(file, secrets_of)).transpose()?;
                changes.push(FileView { diff, ..FileView::from(file) });
            }
            views.push(StepView::new(step, changes));
        }
        let mut out = BufWriter::new(io::stdout().lock());
        serde_json::to_writer(
            &mut out,
            &ChangesView {
                run_id: &session.header.run_id,
                steps: views,
                warning: session.warning.clone(),
            },
        )
        .map_err(io::Error::from)?;
        return Ok(writeln!(out).and_then(|()| out.flush()).map(|()| 0)?);
    }
    let is_whole = args.step.is_some() || !paths.is_empty();
    let printer = Printer {
        index: &index,
        session: &session,
        namer: Namer::new(&access.paths),
        secrets_of,
        is_whole,
        lists_repositories: paths.iter().any(|path| repository_of(path).is_some()),
    };
    paged(args.diff && access.own.is_none(), |out| match args.diff {
        true => printer.diffs(out, &steps),
        false => printer.list(
            out,
            &steps,
            access.store.is_running(&session.header.run_id),
            args.session.is_some(),
        ),
    })?;
    Ok(0)
}

/// Writes to standard output, or on a terminal through the user's pager.
fn paged(
    wants_pager: bool,
    print: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let has_colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
    let pager = std::env::var("PAGER")
        .ok()
        .or_else(|| find_program("less".as_ref()).ok().map(|_| "less".into()));
    let start = |pager: String| {
        let less = std::env::var_os("LESS").unwrap_or("FRX".into());
        Command::new("sh").args(["-c", &pager]).env("LESS", less).stdin(Stdio::piped()).spawn().ok()
    };
    let mut pager = pager
        .filter(|pager| wants_pager && !pager.is_empty() && io::stdout().is_terminal())
        .and_then(start);
    let sink: Box<dyn Write> = match pager.as_mut().and_then(|pager| pager.stdin.take()) {
        Some(input) => Box::new(BufWriter::new(input)),
        None => Box::new(BufWriter::new(io::stdout())),
    };
    let mut out = AutoStream::new(
        sink,
        if has_colour { ColorChoice::AlwaysAnsi } else { ColorChoice::Never },
    );
    let printed = print(&mut out).and_then(|()| out.flush());
    drop(out);
    pager.map(|mut pager| pager.wait()).transpose()?;
    printed
}

struct Printer<'a> {
    index: &'a Index,
    session: &'a Session,
    namer: Namer,
    secrets_of: Option<&'a Paths>,
    is_whole: bool,
    lists_repositories: bool,
}

impl Printer<'_> {
    fn list(
        &self,
        out: &mut dyn Write,
        steps: &[(&ListedStep, Vec<&FileChange>)],
        is_running: bool,
        is_named: bool,
    ) -> io::Result<()> {
        let header = &self.session.header;
        let state = if is_running { ", still running" } else { "" };
        writeln!(
            out,
            "{BOLD}Session {}{BOLD:#}: {} {DIM}(started {}{state}){DIM:#}",
            header.run_id,
            brief(&header.command),
            ago(header.started)
        )?;
        for (step, files) in steps {
            writeln!(out)?;
            self.heading(out, step)?;
            let is_folded = |file: &&FileChange| {
                !self.is_whole
                    && file.external.is_none()
                    && (file.class != Class::Shown || !step.step.is_shown)
            };
            let (folded, files): (Vec<&FileChange>, Vec<&FileChange>) =
                files.iter().partition(|it| is_folded(it));
            if !folded.is_empty() {
                writeln!(
                    out,
                    "  {DIM}{} folded; `hermes-shim changes --step {}` lists them{DIM:#}",
                    count(folded.len(), "change"),
                    step.step.number
                )?;
            }
            let (in_repository, plain): (Vec<&FileChange>, Vec<&FileChange>) = files
                .iter()
                .partition(|file| !self.lists_repositories && file.repository().is_some());
            plain
                .chunk_by(|a, b| a.kind == b.kind)
                .try_for_each(|files| self.files(out, step, files, self.is_whole))?;
            self.files(out, step, &in_repository, false)?;
        }
        let session =
            if is_named { format!(" --session {}", header.run_id) } else { String::new() };
        match self
            .index
            .step_to_undo(header.place(), Some(self.session.id))
            .map_err(io::Error::other)?
        {
            _ if steps.is_empty() => {
                writeln!(out, "\nNothing has changed{}.", if self.is_whole { " there" } else { "" })
            }
            Some(last) => writeln!(
                out,
                "\n{DIM}`hermes-shim undo{session}` takes back step {}; add --all for everything, or a path for one file.{DIM:#}",
                last.number
            ),
            None => Ok(()),
        }
    }

    fn heading(&self, out: &mut dyn Write, step: &ListedStep) -> io::Result<()> {
        let state = match () {
            () if step.is_undone() => ", undone",
            () if step.files.iter().any(|file| file.is_undone) => ", partly undone",
            () => "",
        };
        writeln!(
            out,
            "{BOLD}Step {}{BOLD:#}: {} {DIM}({}{state}){DIM:#}",
            step.step.number,
            brief(&step.step.command),
            ago(step.step.time)
        )?;
        step.step.gaps.iter().try_for_each(|gap| {
            writeln!(out, "  {WARNING}perhaps incomplete:{WARNING:#} {}", escape(gap))
        })
    }

    fn files(
        &self,
        out: &mut dyn Write,
        step: &ListedStep,
        files: &[&FileChange],
        is_whole: bool,
    ) -> io::Result<()> {
        let header = &self.session.header;
        let paths: Vec<&Path> = files.iter().map(|file| file.path.as_path()).collect();
        let lines = outline(&paths, header.workspace.as_deref().unwrap_or(&header.cwd), is_whole);
        let (shown, left_out) = clip(&lines, is_whole);
        for line in shown {
            let files = || line.items.iter().map(|&index| files[index]);
            let Some(first) = files().find(|file| file.path == line.path).or(files().next()) else {
                continue;
            };
            let is_repository = line.is_summary && repository_of(line.path).is_some();
            let kind =
                if is_repository && first.path != line.path { Kind::Changed } else { first.kind };
            let (style, slash) =
                (colour(kind), if line.is_summary || first.is_folder { "/" } else { "" });
            write!(
                out,
                "  {style}{:<8} {}{slash}{style:#}",
                if first.is_note() { "note" } else { kind.name() },
                self.namer.name(line.path)
            )?;
            match &first.to {
                _ if first.external.is_some() => {
                    let phrases: Vec<String> = files()
                        .filter_map(|it| it.external.as_ref())
                        .flat_map(|it| it.describe())
                        .collect();
                    write!(out, " {DIM}({}){DIM:#}", escape(&phrases.join("; ")))?;
                }
                _ if files().any(|file| file.refs.is_some()) => {
                    let phrases: Vec<String> = files()
                        .filter_map(|it| it.refs.as_ref())
                        .flat_map(|it| it.describe())
                        .collect();
                    write!(out, " {DIM}({}){DIM:#}", escape(&phrases.join("; ")))?;
                }
                _ if is_repository => write!(out, " {DIM}(the repository){DIM:#}")?,
                _ if line.is_summary => write!(out, " {DIM}({}){DIM:#}", in_words(files()))?,
                Some(to) => write!(out, " → {}{slash}", self.namer.name(to))?,
                None => {}
            }
            self.remarks(out, step, files(), line.is_summary)?;
        }
        if left_out > 0 {
            write!(
                out,
                "  {DIM}and {left_out} more; `hermes-shim changes --step {}` lists all{DIM:#}",
                step.step.number
            )?;
            self.remarks(
                out,
                step,
                lines[shown.len()..].iter().flat_map(|line| &line.items).map(|&index| files[index]),
                true,
            )?;
        }
        Ok(())
    }

    /// Ends a line with what is not saved, or undone, of its files.
    fn remarks<'f>(
        &self,
        out: &mut dyn Write,
        step: &ListedStep,
        files: impl Iterator<Item = &'f FileChange> + Clone,
        are_many: bool,
    ) -> io::Result<()> {
        let mut causes = files.clone().filter_map(|file| file.unsaved.as_deref());
        if let Some(cause) = causes.next() {
            let number = if are_many { format!("{} ", causes.count() + 1) } else { String::new() };
            write!(out, "  {WARNING}{number}not saved:{WARNING:#} {}", escape(cause))?;
        }
        if !step.is_undone() && files.clone().all(|file| file.is_undone) {
            write!(out, " {DIM}(undone){DIM:#}")?;
        }
        writeln!(out)
    }

    fn diffs(
        &self,
        out: &mut dyn Write,
        steps: &[(&ListedStep, Vec<&FileChange>)],
    ) -> io::Result<()> {
        for (step, files) in steps {
            self.heading(out, step)?;
            let (in_repository, plain): (Vec<&FileChange>, Vec<&FileChange>) = files
                .iter()
                .partition(|file| !self.lists_repositories && repository_of(&file.path).is_some());
            self.files(out, step, &in_repository, false)?;
            for file in plain {
                let name = self.namer.name(&file.path);
                let hunks = match (
                    self.index.diff(file, self.secrets_of).map_err(io::Error::other)?,
                    &file.to,
                ) {
                    (Diff::Hunks(hunks), _) => hunks,
                    (Diff::Note(note), to) => {
                        let note = to.as_ref().map_or(format!("({})", escape(&note)), |to| {
                            format!("→ {}", self.namer.name(to))
                        });
                        writeln!(out, "{BOLD}{} {name}{BOLD:#} {note}", file.kind.name())?;
                        continue;
                    }
                };
                let side = |letter: char, is_absent: bool| {
                    if is_absent {
                        "/dev/null".into()
                    } else {
                        format!("{letter}/{}", name.trim_start_matches('/'))
                    }
                };
                writeln!(
                    out,
                    "{BOLD}--- {}{BOLD:#}\n{BOLD}+++ {}{BOLD:#}",
                    side('a', file.kind == Kind::Created),
                    side('b', file.kind == Kind::Deleted)
                )?;
                for line in hunks.split_terminator('\n') {
                    let style = match line.as_bytes().first() {
                        Some(b'-') => colour(Kind::Deleted),
                        Some(b'+') => colour(Kind::Created),
                        Some(b'@') => colour(Kind::Moved),
                        _ => Style::new(),
                    };
                    // Tabs and the return of a Windows line do no harm, and `patch` needs them.
                    let (text, end) =
                        line.strip_suffix('\r').map_or((line, ""), |text| (text, "\r"));
                    writeln!(
                        out,
                        "{style}{}{style:#}{end}",
                        text.split('\t').map(escape).collect::<Vec<_>>().join("\t")
                    )?;
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }
}

fn colour(kind: Kind) -> Style {
    match kind {
        Kind::Deleted => AnsiColor::Red,
        Kind::Changed | Kind::Mode => AnsiColor::Yellow,
        Kind::Moved => AnsiColor::Cyan,
        Kind::Created => AnsiColor::Green,
    }
    .on_default()
}

fn in_words<'f>(files: impl Iterator<Item = &'f FileChange> + Clone) -> String {
    match files.clone().filter(|file| !file.is_folder).count() {
        0 => count(files.count(), "folder"),
        number => count(number, "file"),
    }
}

/// A command on one line.
pub(super) fn brief(command: &str) -> String {
    let (command, more) =
        (command.trim(), command.trim().chars().count().saturating_sub(LONGEST_COMMAND));
    let start: String = command.chars().take(LONGEST_COMMAND).collect();
    if more == 0 {
        escape(&start).into_owned()
    } else {
        format!("{}… ({more} more characters)", escape(&start))
    }
}
