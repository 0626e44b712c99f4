//! Working out what an undo would do. It only reads.
//!
//! The selected changes are taken back one by one, from the newest to the oldest, in a picture of
//! the disk. That gives a list of actions, which is both the preview and what [`super::apply`] runs.
//! Where something that belongs together turns out not to go back whole, the picture is thrown away,
//! and all is retraced with that left out.

mod action;
mod commits;
mod databases;
mod external;
mod files;
mod folders;
mod links;
mod merged;
mod names;
mod newcomers;
mod picture;
mod replacing;
mod report;
mod repositories;
mod retrace;
mod select;
mod staged;
mod units;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

pub(super) use action::{Action, Bytes, Expected, Method, Obstacle, Work};
pub(super) use external::ExternalWork;
pub use report::{Done, Left, Outcome, Report};
use retrace::Retracing;
use select::Selection;

use super::classify::Classifier;
use super::error::Result;
use super::model::{
    ChangeId, Content, FileState, Name, SessionHeader, StepHeader, StepKind, Sum, Time,
};
use super::store::{History, Index, Step, Store};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The latest step that is not undone, or with paths the latest change of each.
    Latest,
    /// These three need a session.
    Step(u32),
    SinceStep(u32),
    Session,
    SinceTime(Time),
    /// The latest undo.
    Redo,
}

#[derive(Clone, Debug)]
pub struct Request {
    /// The folder in which it is asked, and the workspace that this lies in.
    pub cwd: PathBuf,
    pub workspace: Option<PathBuf>,
    /// The id of a session, or its start. Without one, those scopes that need one take the session
    /// of the workspace's latest change, and the others reach across its sessions.
    pub session: Option<String>,
    pub scope: Scope,
    /// Absolute, with no link in them.
    pub paths: Vec<PathBuf>,
    /// What has been changed since, and cannot be merged, is saved and then replaced.
    pub force: bool,
    /// Databases and remotes go back too.
    pub external: bool,
    /// It is asked inside a session, and not by a person.
    pub by_session: bool,
}

/// While it exists, no other undo can begin.
pub struct Plan {
    pub(super) index: Index,
    /// The session under which it is recorded. `None` if there is nothing to take back.
    pub(super) session: Option<SessionHeader>,
    pub(super) header: StepHeader,
    pub(super) actions: Vec<Action>,
    /// Incomplete steps that it goes past.
    pub(super) passed: Vec<i64>,
    /// The undo that it takes back.
    pub(super) undo: Option<i64>,
    steps: Vec<Step>,
    warnings: Vec<String>,
    /// Something that was asked for is not on record, and so cannot come back.
    has_gaps: bool,
    _lock: Option<File>,
}

impl Plan {
    pub fn new(store: &Store, request: &Request) -> Result<Self> {
        let lock = store.lock()?;
        let History { index, warnings } = store.settled_history(|settings| {
            let is_named =
                request.session.as_ref().is_some_and(|id| settings.run_id.starts_with(id));
            is_named
                || request.cwd.starts_with(settings.workspace.as_ref().unwrap_or(&settings.cwd))
        })?;
        let selection = Selection::new(&index, request)?;
        let session = selection.session.as_ref().map(|session| session.header.clone());
        let workspace = session.as_ref().and_then(|session| session.workspace.as_deref());
        let classifier = Classifier::new(store.paths(), workspace, &store.limits().exclude);
        let (actions, remarks) = retrace_all(&index, &classifier, &selection, request.force)?;
        let is_redo = request.scope == Scope::Redo;
        let header = StepHeader {
            by_session: request.by_session,
            place: Some(Name(selection.place.clone())),
            ..match is_redo {
                true => StepHeader::new(StepKind::Redo, "hermes-shim redo"),
                false => StepHeader::new(StepKind::Undo, "hermes-shim undo"),
            }
        };
        Ok(Self {
            has_gaps: !warnings.is_empty() || !selection.gaps.is_empty(),
            warnings: [warnings, selection.gaps, selection.notes, remarks].concat(),
            index,
            session,
            header,
            actions,
            passed: selection.passed,
            undo: selection.undo,
            steps: selection.reported,
            _lock: lock,
        })
    }

    /// Puts a version at a path, as a step of `session` that `undo` takes back. What is there is
    /// saved first. `command` is the step's title.
    pub fn restore(
        store: &Store,
        session: SessionHeader,
        command: &str,
        version: &FileState,
        path: &Path,
    ) -> Result<Self> {
        let lock = store.lock()?;
        let History { index, warnings } = store.settled_history(|settings| {
            path.starts_with(settings.workspace.as_ref().unwrap_or(&settings.cwd))
        })?;
        let classifier =
            Classifier::new(store.paths(), session.workspace.as_deref(), &store.limits().exclude);
        let selection = Selection::default();
        let exclusions = Exclusions::default();
        let mut retracing = Retracing::new(&index, &classifier, &selection, &exclusions, true);
        retracing.restore(version, path)?;
        let (actions, remarks) = retracing.finish();
        Ok(Self {
            index,
            session: Some(session),
            header: StepHeader::new(StepKind::Restore, command),
            actions,
            passed: Vec::new(),
            undo: None,
            steps: Vec::new(),
            warnings: [warnings, remarks].concat(),
            has_gaps: false,
            _lock: lock,
        })
    }

    /// What it would do.
    pub fn preview(&self) -> Report {
        Report { is_dry_run: true, ..self.report() }
    }

    /// It differs for any plan that would do something else, or to other files. So a confirmation
    /// can carry it, and be refused if it is stale.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for action in &self.actions {
            hasher.update(format!("{action:?}").as_bytes());
        }
        hasher.update(format!("{:?}", (&self.passed, self.undo)).as_bytes());
        hasher.finalize().to_hex()[..16].to_owned()
    }

    pub(super) fn report(&self) -> Report {
        let (done, left) = report::outcomes(&self.actions);
        Report {
            session: self.session.clone(),
            is_dry_run: false,
            steps: self.steps.clone(),
            done,
            left,
            warnings: self.warnings.clone(),
            has_gaps: self.has_gaps,
        }
    }
}

/// What earlier rounds have found cannot go back.
#[derive(Default)]
struct Exclusions {
    changes: HashMap<ChangeId, Obstacle>,
    /// The contents that have been read to the end, each with what is wrong with it.
    verified: HashMap<Sum, Option<String>>,
}

impl Exclusions {
    /// Why the store cannot give these bytes, as far as is known without reading them.
    fn lack(&self, index: &Index, content: &Content) -> Result<Option<String>> {
        match content.key().and_then(|key| self.verified.get(&key)) {
            Some(verdict) => Ok(verdict.clone()),
            None => Ok(index.availability(content)?.err()),
        }
    }

    fn verify(&mut self, index: &Index, content: &Content) -> Result<Option<String>> {
        if let Some(key) = content.key().filter(|key| !self.verified.contains_key(key)) {
            self.verified.insert(key, index.verify(content)?.err());
        }
        self.lack(index, content)
    }
}

/// The actions, and what else a person should know of them.
fn retrace_all(
    index: &Index,
    classifier: &Classifier,
    selection: &Selection,
    force: bool,
) -> Result<(Vec<Action>, Vec<String>)> {
    let mut exclusions =
        Exclusions { changes: units::stores_in_the_way(selection), ..Exclusions::default() };
    loop {
        units::exclude_repositories_behind_stores(selection, &mut exclusions.changes);
        let mut retracing = Retracing::new(index, classifier, selection, &exclusions, force);
        retracing.take_all_back()?;
        let (mut actions, mut remarks) = retracing.finish();
        let excluded = exclusions.changes.len();
        exclude_unsaved(index, selection, &actions, &mut exclusions)?;
        if exclusions.changes.len() == excluded {
            units::exclude_broken(selection, &actions, &mut exclusions.changes);
        }
        if exclusions.changes.len() == excluded {
            units::unmark_beside_left_repositories(&mut actions);
            if !force && selection.undo.is_none() {
                commits::leave_what_git_has_put_aside(selection, &mut actions);
            }
            remarks.extend(commits::commits_that_stay(selection, &actions));
            remarks.extend(commits::remotes_to_fetch(index, selection, &actions)?);
            return Ok((actions, remarks));
        }
    }
}

/// Only the version that a file ends up with has to be in the store, so this is checked last.
fn exclude_unsaved(
    index: &Index,
    selection: &Selection,
    actions: &[Action],
    exclusions: &mut Exclusions,
) -> Result<()> {
    let mut checked = HashSet::new();
    for action in actions {
        let Some(content) = action.work.stored_content() else { continue };
        if exclusions.verify(index, content)?.is_none() {
            continue;
        }
        // It goes back as far as the oldest version that is there.
        for id in action.reverts.iter().rev().filter(|id| checked.insert(**id)) {
            let Some(content) = selection.selected(*id).and_then(select::needed_content) else {
                continue;
            };
            let Some(cause) = exclusions.lack(index, content)? else { break };
            exclusions.changes.insert(*id, Obstacle::lasting(format!("it is not saved: {cause}")));
        }
    }
    Ok(())
}
