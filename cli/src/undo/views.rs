//! The JSON that the command line and the HTTP API both give.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use serde::Serialize;

use super::format::Name;
use super::{Deed, Diff, FileChange, History, Kind, Report, Session, Step, Store};

#[derive(Serialize)]
pub struct SessionView {
    pub run_id: String,
    pub command: String,
    pub workspace: Option<String>,
    pub cwd: String,
    pub started: String,
    pub running: bool,
    /// The space that it holds.
    pub bytes: u64,
    pub steps: usize,
    /// How many paths of each kind, without repositories' own files.
    pub changes: BTreeMap<Kind, usize>,
    /// Why its journal is not read, or not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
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
    pub command: &'a str,
    pub time: String,
    pub undone: bool,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<Diff>,
}

#[derive(Serialize)]
pub struct ReportView<'a> {
    pub run_id: &'a str,
    pub dry_run: bool,
    pub steps: &'a [u32],
    pub done: Vec<DoneView<'a>>,
    pub left: Vec<LeftView<'a>>,
    pub warnings: &'a [String],
}

#[derive(Serialize)]
pub struct DoneView<'a> {
    pub path: Cow<'a, str>,
    pub action: Deed,
}

#[derive(Serialize)]
pub struct LeftView<'a> {
    pub path: Cow<'a, str>,
    pub cause: &'a str,
}

/// RFC 3339, in UTC.
fn time(milliseconds: u64) -> String {
    humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(milliseconds)).to_string()
}

impl Store {
    /// It reads the journal. [`Session::revision`] tells when a kept view is out of date.
    pub fn describe(&self, session: &Session) -> SessionView {
        let (header, history) = (&session.header, self.history(session));
        let text = |path: &Path| path.to_string_lossy().into_owned();
        SessionView {
            run_id: header.run_id.clone(),
            command: header.command.clone(),
            workspace: header.workspace.as_deref().map(text),
            cwd: text(&header.cwd),
            started: time(header.started_ms),
            running: self.is_running(session),
            bytes: session.size(),
            steps: history.as_ref().map_or(0, |history| history.steps.len()),
            changes: history.as_ref().map(History::counts).unwrap_or_default(),
            warning: history
                .map_or_else(|error| Some(format!("{error:#}")), |history| history.warning()),
        }
    }
}

impl History {
    /// How many different paths each kind of change has met, without repositories' own files.
    pub fn counts(&self) -> BTreeMap<Kind, usize> {
        let files = self.files().filter(|file| super::repository_of(&file.path).is_none());
        let distinct: std::collections::HashSet<_> =
            files.map(|file| (file.kind, file.path.as_os_str())).collect();
        let mut counts = BTreeMap::new();
        distinct.into_iter().for_each(|(kind, _)| *counts.entry(kind).or_default() += 1);
        counts
    }
}

impl<'a> StepView<'a> {
    /// `changes` are those of its files that are to be shown.
    pub fn new(step: &'a Step, changes: Vec<FileView<'a>>) -> Self {
        let (command, gaps) = (&step.command, &step.gaps);
        Self {
            step: step.number,
            command,
            time: time(step.time_ms()),
            undone: step.is_undone(),
            incomplete: !gaps.is_empty(),
            gaps,
            changes,
        }
    }
}

impl<'a> From<&'a FileChange> for FileView<'a> {
    fn from(file: &'a FileChange) -> Self {
        Self {
            path: file.path.to_string_lossy(),
            exact_path: file.path.to_str().is_none().then(|| Name(file.path.clone())),
            kind: file.kind,
            to: file.to.as_deref().map(Path::to_string_lossy),
            folder: file.is_folder,
            saved: file.unsaved.is_none(),
            cause: file.unsaved.as_deref(),
            undone: file.is_undone,
            diff: None,
        }
    }
}

impl<'a> From<&'a Report> for ReportView<'a> {
    fn from(report: &'a Report) -> Self {
        Self {
            run_id: &report.run_id,
            dry_run: report.is_dry_run,
            steps: &report.steps,
            done: report
                .done
                .iter()
                .map(|(path, action)| DoneView { path: path.to_string_lossy(), action: *action })
                .collect(),
            left: report
                .left
                .iter()
                .map(|(path, cause)| LeftView { path: path.to_string_lossy(), cause })
                .collect(),
            warnings: &report.warnings,
        }
    }
}
