//! The JSON that the command line and the HTTP API both give.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::lines::LineCounts;
use super::model::{Class, Name, StepKind, Time};
use super::{Checkpoint, Diff, FileChange, Kind, ListedStep, Outcome, Report, Session, Version};

#[derive(Serialize)]
pub struct SessionView<'a> {
    pub run_id: &'a str,
    pub command: &'a str,
    pub workspace: Option<Cow<'a, str>>,
    pub cwd: Cow<'a, str>,
    pub started: String,
    pub running: bool,
    /// The space that it holds.
    pub bytes: u64,
    pub steps: usize,
    /// How many paths of each kind, without repositories' own files.
    pub changes: &'a BTreeMap<Kind, usize>,
    /// Why its record is not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'a str>,
}

#[derive(Serialize)]
pub struct ChangesView<'a> {
    pub run_id: &'a str,
    pub steps: Vec<StepView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Serialize)]
pub struct StepView<'a> {
    pub step: u32,
    pub run_id: &'a str,
    pub kind: StepKind,
    pub command: &'a str,
    /// Its command, or what an agent's own file operations changed.
    pub title: String,
    pub time: String,
    pub undone: bool,
    /// It is in the background, or has changed only what is folded.
    pub folded: bool,
    /// It may have changed more than is listed, for the causes in `gaps`.
    pub incomplete: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub gaps: &'a [String],
    pub changes: Vec<FileView<'a>>,
}

#[derive(Serialize)]
pub struct FileView<'a> {
    pub path: Cow<'a, str>,
    /// For a path that is not UTF-8: its exact bytes, with `%XX` escapes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exact_path: Option<Name>,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Cow<'a, str>>,
    pub folder: bool,
    pub saved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'a str>,
    pub undone: bool,
    pub folded: bool,
    /// For a repository, what became of its branches, tags, HEAD and stash.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refs: Vec<String>,
    /// For a database or a remote, what was done to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub external: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineCounts>,
}

#[derive(Serialize)]
pub struct CheckpointView<'a> {
    pub name: &'a str,
    pub time: String,
}

#[derive(Serialize)]
pub struct VersionView<'a> {
    pub version: &'a str,
    pub time: String,
    pub size: u64,
    /// In octal.
    pub mode: String,
    pub path: Cow<'a, str>,
    pub run_id: &'a str,
    /// An undo and a redo have no number.
    pub step: Option<u32>,
    pub command: &'a str,
    /// The step wrote it. Otherwise the step found it there.
    pub written: bool,
    pub saved: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<&'a str>,
}

#[derive(Serialize)]
pub struct ReportView<'a> {
    pub run_id: Option<&'a str>,
    pub dry_run: bool,
    /// The steps of the session `run_id`.
    pub steps: Vec<u32>,
    pub done: Vec<DoneView<'a>>,
    pub left: Vec<LeftView<'a>>,
    pub warnings: &'a [String],
    /// All that was asked for is back.
    pub complete: bool,
}

#[derive(Serialize)]
pub struct DoneView<'a> {
    pub path: Cow<'a, str>,
    pub action: Outcome,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub merged: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub refs: &'a [String],
}

#[derive(Serialize)]
pub struct LeftView<'a> {
    pub path: Cow<'a, str>,
    pub cause: &'a str,
    pub force_helps: bool,
}

/// RFC 3339, in UTC.
pub fn time(time: Time) -> String {
    let since_epoch = Duration::from_micros(time.max(0) as u64);
    humantime::format_rfc3339_millis(UNIX_EPOCH + since_epoch).to_string()
}

impl<'a> SessionView<'a> {
    pub fn new(session: &'a Session, running: bool) -> Self {
        let header = &session.header;
        Self {
            run_id: &header.run_id,
            command: &header.command,
            workspace: header.workspace.as_deref().map(Path::to_string_lossy),
            cwd: header.cwd.to_string_lossy(),
            started: time(header.started),
            running,
            bytes: session.bytes,
            steps: session.steps,
            changes: &session.counts,
            warning: session.warning.as_deref(),
        }
    }
}

impl<'a> StepView<'a> {
    /// `changes` are those of its files that are to be shown.
    pub fn new(listed: &'a ListedStep, changes: Vec<FileView<'a>>) -> Self {
        let step = &listed.step;
        Self {
            step: step.number,
            run_id: &step.run_id,
            kind: step.kind,
            command: &step.command,
            title: listed.title(),
            time: time(step.time),
            undone: listed.is_undone(),
            folded: !step.is_shown,
            incomplete: !step.gaps.is_empty(),
            gaps: &step.gaps,
            changes,
        }
    }
}

impl<'a> From<&'a FileChange> for FileView<'a> {
    fn from(file: &'a FileChange) -> Self {
        Self {
            path: path_or_title(&file.path),
            exact_path: file.path.to_str().is_none().then(|| Name(file.path.clone())),
            kind: file.kind,
            to: file.to.as_deref().map(Path::to_string_lossy),
            folder: file.is_folder,
            saved: file.unsaved.is_none(),
            cause: file.unsaved.as_deref(),
            undone: file.is_undone,
            folded: file.class != Class::Shown,
            refs: file.refs.as_ref().map(|refs| refs.describe()).unwrap_or_default(),
            external: file.external.as_ref().map(|edit| edit.describe()),
            diff: None,
            lines: None,
        }
    }
}

impl<'a> From<&'a Checkpoint> for CheckpointView<'a> {
    fn from(checkpoint: &'a Checkpoint) -> Self {
        Self { name: &checkpoint.name, time: time(checkpoint.time) }
    }
}

impl<'a> From<&'a Version> for VersionView<'a> {
    fn from(version: &'a Version) -> Self {
        Self {
            version: &version.name,
            time: time(version.time),
            size: version.state.size,
            mode: format!("{:o}", version.state.permissions()),
            path: version.path.to_string_lossy(),
            run_id: &version.step.run_id,
            step: Some(version.step.number).filter(|&number| number > 0),
            command: &version.step.command,
            written: version.is_written,
            saved: version.unsaved.is_none(),
            cause: version.unsaved.as_deref(),
        }
    }
}

/// A database or a remote has a title in the place of a path.
fn path_or_title(path: &Path) -> Cow<'_, str> {
    super::model::external_title(path).map_or_else(|| path.to_string_lossy(), Cow::Owned)
}

impl Report {
    /// The numbers of the steps that belong to its own session.
    pub fn step_numbers(&self) -> Vec<u32> {
        let run_id = self.session.as_ref().map(|session| &session.run_id);
        let mut numbers: Vec<u32> = self
            .steps
            .iter()
            .filter(|step| Some(&step.run_id) == run_id)
            .map(|step| step.number)
            .collect();
        numbers.sort_unstable();
        numbers
    }
}

impl<'a> From<&'a Report> for ReportView<'a> {
    fn from(report: &'a Report) -> Self {
        let done = report.done.iter().map(|done| DoneView {
            path: path_or_title(&done.path),
            action: done.outcome,
            merged: done.is_merged,
            refs: &done.phrases,
        });
        let left = report.left.iter().map(|left| LeftView {
            path: path_or_title(&left.path),
            cause: &left.cause,
            force_helps: left.yields_to_force,
        });
        Self {
            run_id: report.session.as_ref().map(|session| session.run_id.as_str()),
            dry_run: report.is_dry_run,
            steps: report.step_numbers(),
            done: done.collect(),
            left: left.collect(),
            warnings: &report.warnings,
            complete: report.is_complete(),
        }
    }
}
