//! `hermes-shim changes`

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::access::Access;
use super::list::List;
use super::names::{Namer, brief, count, recorded_paths};
use super::output::{BOLD, DIM, Output, WARNING, print_json};
use super::patch::Patch;
use super::{NO_SESSION, stat};
use crate::base::text::{announce, escape};
use crate::undo::model::{Class, Time};
use crate::undo::views::{CheckpointView, FileView, StepView};
use crate::undo::when::{Clock, When};
use crate::undo::{Checkpoint, FileChange, ListedStep, Session, Step, TimelineItem};

/// How many steps are shown where a longer list would bury the latest.
const LATEST_STEPS: usize = 30;

#[derive(clap::Args)]
pub struct Args {
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this step of the latest session, with every path
    #[arg(long, value_name = "N", conflicts_with = "since")]
    step: Option<u32>,
    /// From a step's number, an age (10m), a time (12:00), a date or a checkpoint on
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Sum the steps up, without what is undone and without other people's edits
    #[arg(long)]
    net: bool,
    /// Count the lines that each file has gained and lost
    #[arg(long)]
    stat: bool,
    /// Show what changed in each file, as `git apply` takes it
    #[arg(long)]
    diff: bool,
    #[arg(long)]
    json: bool,
    /// Only what is at or below these, with every path
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct NetJson<'a> {
    run_id: Option<&'a str>,
    changes: Vec<FileView<'a>>,
    gaps: Vec<String>,
}

#[derive(Serialize)]
struct StepsJson<'a> {
    run_id: Option<&'a str>,
    steps: Vec<StepJson<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checkpoints: Vec<CheckpointView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'a str>,
}

#[derive(Serialize)]
struct StepJson<'a> {
    #[serde(flatten)]
    step: StepView<'a>,
    /// What somebody else had changed before it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    others: Vec<FileView<'a>>,
}

/// The part of the history that was asked for.
struct Changes<'a> {
    args: &'a Args,
    access: &'a Access,
    namer: Namer,
    /// The session that a step's number alone would mean.
    session: Option<Session>,
    root: PathBuf,
    /// The paths that were given, under all their names.
    paths: Vec<PathBuf>,
    steps: Vec<Step>,
    checkpoints: Vec<Checkpoint>,
}

pub fn run(args: &Args) -> anyhow::Result<u8> {
    let access = Access::new()?;
    let changes = Changes::select(args, &access)?;
    if let Some(warning) = changes.session.as_ref().and_then(|it| it.warning.as_ref()) {
        announce(warning);
    }
    if args.json && args.net {
        changes.print_net_json()?;
    } else if args.json {
        changes.print_steps_json()?;
    } else if changes.session.is_none() && changes.steps.is_empty() {
        announce(NO_SESSION);
    } else {
        let mut out = Output::paged(access.own.is_none());
        match args.net {
            true => changes.print_net(&mut out)?,
            false => changes.print_timeline(&mut out)?,
        }
        out.finish()?;
    }
    Ok(0)
}

impl<'a> Changes<'a> {
    fn select(args: &'a Args, access: &'a Access) -> anyhow::Result<Self> {
        let index = &access.index;
        let named = access.named_session(args.session.as_deref())?;
        let root = access.place_for(named.as_ref()).to_owned();
        let since =
            args.since.as_ref().map(|text| access.when(text, named.as_ref())).transpose()?;
        let lineage = index.lineage(&recorded_paths(&args.paths)?)?;
        // Programs take the steps of a bare `--json` for those of its `run_id`.
        let is_bare_json = args.json && !args.net && since.is_none() && args.paths.is_empty();
        let is_one_session = named.is_some()
            || args.step.is_some()
            || matches!(since, Some(When::Step(_)))
            || is_bare_json;
        let session = if named.is_some() { named } else { access.default_session()? };
        let mut from = if let Some(When::Time(time)) = since { time } else { Time::MIN };
        let mut steps = match (&session, args.step) {
            (Some(session), Some(number)) => vec![index.step(session, number)?],
            (Some(session), None) if is_one_session => index.steps_of(session.id)?,
            _ if is_one_session => Vec::new(),
            _ if args.paths.is_empty() => index.steps_since(&root, from)?,
            _ => index.steps_behind(&lineage.changes, access.reach())?,
        };
        steps.retain(|step| step.time >= from);
        if let (Some(When::Step(number)), Some(session)) = (since, &session) {
            index.step(session, number)?;
            steps.retain(|step| step.number >= number);
        }
        if is_one_session {
            from = steps.first().map_or(Time::MAX, |first| first.began);
        }
        let mut checkpoints = index.checkpoints(&root)?;
        checkpoints.retain(|checkpoint| checkpoint.time >= from && args.step.is_none());
        let namer = Namer::new(&access.paths);
        Ok(Self { args, access, namer, session, root, paths: lineage.names, steps, checkpoints })
    }

    fn is_whole(&self) -> bool {
        self.args.step.is_some() || !self.paths.is_empty()
    }

    fn wanted<'f>(&self, files: &'f [FileChange]) -> Vec<&'f FileChange> {
        files.iter().filter(|file| file.is_within(&self.paths)).collect()
    }

    fn net(&self) -> anyhow::Result<Vec<FileChange>> {
        let mut steps = self.steps.clone();
        steps.retain(|step| step.is_shown || self.is_whole());
        let mut files = self.access.index.net_of(&steps, true)?;
        files.retain(|file| file.is_within(&self.paths) && (self.is_whole() || !is_folded(file)));
        Ok(files)
    }

    fn gaps(&self) -> Vec<String> {
        let describe = |step: &Step, gap| {
            format!("step {} of session {} may have changed more: {gap}", step.number, step.run_id)
        };
        let steps = self.steps.iter();
        steps.flat_map(|step| step.gaps.iter().map(move |gap| describe(step, gap))).collect()
    }

    fn run_id(&self) -> Option<&str> {
        self.session.as_ref().map(|session| session.header.run_id.as_str())
    }

    fn views<'f>(&self, files: &'f [FileChange]) -> anyhow::Result<Vec<FileView<'f>>> {
        let mut views = Vec::new();
        for file in self.wanted(files) {
            let mut view = FileView::from(file);
            if self.args.diff {
                view.diff = Some(self.access.index.diff(file, self.access.secrets_of())?);
            }
            if self.args.stat {
                view.lines = self.access.index.line_counts(file)?;
            }
            views.push(view);
        }
        Ok(views)
    }

    fn print_net_json(&self) -> anyhow::Result<()> {
        let files = self.net()?;
        let changes = self.views(&files)?;
        Ok(print_json(&NetJson { run_id: self.run_id(), changes, gaps: self.gaps() })?)
    }

    fn print_steps_json(&self) -> anyhow::Result<()> {
        let entries = self.access.index.timeline(self.steps.clone(), Vec::new())?;
        let mut steps = Vec::new();
        let mut found = Vec::new();
        for entry in &entries {
            match entry {
                TimelineItem::Checkpoint(_) => {}
                TimelineItem::Others(edits) => found = self.wanted(&edits.files),
                TimelineItem::Step(listed) => {
                    let others = found.drain(..).map(FileView::from).collect();
                    let changes = self.views(&listed.files)?;
                    if !changes.is_empty() || !listed.step.gaps.is_empty() {
                        steps.push(StepJson { step: StepView::new(listed, changes), others });
                    }
                }
            }
        }
        Ok(print_json(&StepsJson {
            run_id: self.run_id(),
            steps,
            checkpoints: self.checkpoints.iter().map(CheckpointView::from).collect(),
            warning: self.session.as_ref().and_then(|session| session.warning.as_deref()),
        })?)
    }

    fn list<'l>(&'l self, root: &'l Path, flags_for_all: String) -> List<'l> {
        List {
            namer: &self.namer,
            root,
            paths: &self.paths,
            is_whole: self.is_whole(),
            flags_for_all,
        }
    }

    fn print_files(
        &self,
        out: &mut Output,
        list: &List<'_>,
        files: &[&FileChange],
    ) -> anyhow::Result<()> {
        if !self.args.stat && !self.args.diff {
            return Ok(list.print(out, files)?);
        }
        list.print_units(out, files)?;
        let plain = list.plain(files);
        if self.args.stat {
            stat::print(out, &self.access.index, &self.namer, &plain)?;
        }
        if self.args.diff {
            let is_net = self.args.net;
            Patch { access: self.access, namer: &self.namer, root: list.root, is_net }
                .print(out, &plain)?;
        }
        Ok(())
    }

    fn print_net(&self, out: &mut Output) -> anyhow::Result<()> {
        for gap in self.gaps() {
            out.styled_line(WARNING, escape(&gap))?;
        }
        let files = self.net()?;
        if files.is_empty() && !self.args.diff {
            return Ok(out.line("On balance, nothing has changed.")?);
        }
        let list = self.list(&self.root, "--net --stat".into());
        self.print_files(out, &list, &self.wanted(&files))
    }

    fn print_timeline(&self, out: &mut Output) -> anyhow::Result<()> {
        let clock = Clock::local();
        let is_bounded = self.args.since.is_some() || self.args.session.is_some();
        let is_cut = match out.is_terminal {
            true => !is_bounded || !out.has_pager(),
            false => !is_bounded && self.access.own.is_some(),
        };
        let earlier = if is_cut { self.steps.len().saturating_sub(LATEST_STEPS) } else { 0 };
        let mut checkpoints = self.checkpoints.clone();
        if earlier > 0 {
            checkpoints.retain(|checkpoint| checkpoint.time > self.steps[earlier - 1].time);
            let start = clock.show(self.steps[0].time);
            let hint = format!("`hermes-shim changes --since '{start}' | less` lists all");
            out.styled_line(DIM, format!("{} not shown; {hint}.", count(earlier, "earlier step")))?;
        }
        let mut current: Option<Session> = None;
        for entry in self.access.index.timeline(self.steps[earlier..].to_vec(), checkpoints)? {
            match entry {
                TimelineItem::Checkpoint(checkpoint) => {
                    let name = out.paint(BOLD, format!("Checkpoint {}", escape(&checkpoint.name)));
                    let time = out.paint(DIM, format!("({})", clock.show(checkpoint.time)));
                    out.line(format_args!("\n{name} {time}"))?;
                }
                TimelineItem::Others(edits) => {
                    let files = self.wanted(&edits.files);
                    if !files.is_empty() {
                        let title = out.paint(BOLD, "Edited by somebody else");
                        let time = out.paint(DIM, format!("(before {})", clock.show(edits.before)));
                        out.line(format_args!("\n{title} {time}"))?;
                        self.list(&self.root, ".".into()).print(out, &files)?;
                    }
                }
                TimelineItem::Step(listed) => {
                    if self.wanted(&listed.files).is_empty() && listed.step.gaps.is_empty() {
                        continue;
                    }
                    let session = match current.take() {
                        Some(session) if session.id == listed.step.session => session,
                        former => {
                            if former.is_some() {
                                out.line("")?;
                            }
                            self.print_session(out, &clock, listed.step.session)?
                        }
                    };
                    self.print_step(out, &clock, &session, &listed)?;
                    current = Some(session);
                }
            }
        }
        match current {
            None => Ok(out.line(self.nothing())?),
            Some(_) if self.args.diff => Ok(()),
            Some(_) => self.print_hint(out),
        }
    }

    fn nothing(&self) -> &'static str {
        match (self.paths.is_empty(), &self.args.since) {
            (true, None) => "Nothing has changed.",
            (true, Some(_)) => "Nothing has changed since then.",
            (false, _) => "Nothing has changed there.",
        }
    }

    fn print_session(&self, out: &mut Output, clock: &Clock, id: i64) -> anyhow::Result<Session> {
        let session = self.access.index.session_by_id(id)?;
        let header = &session.header;
        let mut facts = format!("started {}", clock.show(header.started));
        if **header.place() != *self.access.place {
            facts += &format!(" in {}", Namer::from_home(&self.access.paths).name(header.place()));
        }
        if self.access.store.is_running(&header.run_id) {
            facts += ", still running";
        }
        let name = out.paint(BOLD, format!("Session {}", header.run_id));
        let facts = out.paint(DIM, format!("({facts})"));
        out.line(format_args!("{name}: {} {facts}", brief(&header.command)))?;
        Ok(session)
    }

    fn print_step(
        &self,
        out: &mut Output,
        clock: &Clock,
        session: &Session,
        listed: &ListedStep,
    ) -> anyhow::Result<()> {
        let step = &listed.step;
        let mut facts = clock.show(step.time);
        if listed.is_undone() {
            facts += ", undone";
        } else if listed.files.iter().any(|file| file.is_undone) {
            facts += ", partly undone";
        }
        let name = out.paint(BOLD, format!("Step {}", step.number));
        let facts = out.paint(DIM, format!("({facts})"));
        out.line(format_args!("\n{name}: {} {facts}", brief(&listed.title())))?;
        for gap in &step.gaps {
            let warning = out.paint(WARNING, "perhaps incomplete:");
            out.line(format_args!("  {warning} {}", escape(gap)))?;
        }
        let mut flags = format!("--step {}", step.number);
        if self.args.session.is_some() || self.run_id() != Some(&step.run_id) {
            flags += &format!(" --session {}", step.run_id);
        }
        let (folded, files): (Vec<_>, Vec<_>) =
            self.wanted(&listed.files).into_iter().partition(|file| {
                !self.is_whole() && (is_folded(file) || !step.is_shown && file.external.is_none())
            });
        if !folded.is_empty() {
            let changes = count(folded.len(), "change");
            let hint = format!("  {changes} folded; `hermes-shim changes {flags}` lists them");
            out.styled_line(DIM, hint)?;
        }
        self.print_files(out, &self.list(session.header.place(), flags), &files)
    }

    fn print_hint(&self, out: &mut Output) -> anyhow::Result<()> {
        let is_one_session = self.args.session.is_some() || self.access.own.is_some();
        let session = self.session.as_ref().filter(|_| is_one_session).map(|it| it.id);
        let Some(step) = self.access.index.step_to_undo(&self.root, session)? else {
            return Ok(());
        };
        let flag = self.args.session.as_ref().map(|_| format!(" --session {}", step.run_id));
        out.line("")?;
        let hint = format!(
            "`hermes-shim undo{}` takes back step {} of session {}; add --since WHEN to go further back, or a path for one file.",
            flag.unwrap_or_default(),
            step.number,
            step.run_id
        );
        Ok(out.styled_line(DIM, hint)?)
    }
}

fn is_folded(file: &FileChange) -> bool {
    file.class != Class::Shown && file.external.is_none()
}
