//! A file's versions, and the text of one.

use std::path::{Path, PathBuf};

use hyper::StatusCode;
use serde::Serialize;

use super::changes::redacted_diff;
use crate::approvers::web::Server;
use crate::approvers::web::input::Input;
use crate::approvers::web::response::{self, Problem, Response};
use crate::approvers::web::review::Subject;
use crate::approvers::web::review::files::shown;
use crate::undo::model::{Class, FileEdit, StepKind};
use crate::undo::views::VersionView;
use crate::undo::{Diff, FileChange, Kind, Version};

#[derive(Serialize)]
struct VersionRow<'a> {
    #[serde(flatten)]
    version: VersionView<'a>,
    time_ms: i64,
    kind: StepKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<Diff>,
}

impl<'a> From<&'a Version> for VersionRow<'a> {
    fn from(version: &'a Version) -> Self {
        Self {
            version: VersionView { path: shown(&version.path).into(), ..version.into() },
            time_ms: version.time / 1000,
            kind: version.step.kind,
            diff: None,
        }
    }
}

/// As `versions --json`.
pub fn list(_: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let page = input.page(usize::MAX)?;
    let versions = subject.index.versions_of(&path_asked_for(subject, input)?, None)?;
    let rows: Vec<VersionRow<'_>> = page.of(&versions).map(VersionRow::from).collect();
    Ok(response::page(&rows, versions.len()))
}

/// Its text is given as a diff against nothing, so it is held back and redacted as any diff is.
pub fn one(server: &Server, subject: &Subject, input: &Input) -> Result<Response, Problem> {
    let name = input.text("version").ok_or_else(|| Problem::bad_request("name a `version`"))?;
    let version = find(subject, &path_asked_for(subject, input)?, &name)?;
    let edit = FileEdit { before: None, after: Some(version.state.clone()), is_foreign: false };
    let file = FileChange {
        kind: Kind::Created,
        path: version.path.clone(),
        to: None,
        origin: None,
        is_folder: false,
        class: Class::Shown,
        unit: None,
        edits: vec![edit],
        refs: None,
        external: None,
        unsaved: None,
        is_undone: false,
    };
    let diff = match &version.unsaved {
        Some(cause) => Diff::Note(cause.clone()),
        None if version.state.size == 0 => Diff::Note("an empty file".into()),
        None => redacted_diff(server, subject, &file)?,
    };
    Ok(response::json(&VersionRow { diff: Some(diff), ..VersionRow::from(&version) }))
}

pub fn find(subject: &Subject, path: &Path, name: &str) -> Result<Version, Problem> {
    let versions = subject.index.versions_of(path, None)?;
    versions.into_iter().find(|version| version.name == name).ok_or_else(|| {
        let advice = "this file has no such version on record; choose one from its versions";
        Problem::new(StatusCode::NOT_FOUND, "unknown_version", advice)
    })
}

fn path_asked_for(subject: &Subject, input: &Input) -> Result<PathBuf, Problem> {
    let id = subject.id_named(input.text("path").as_deref(), input.text("id").as_deref())?;
    Ok(subject.recorded_paths(&[id])?.remove(0))
}
