//! Taking changes back.
//!
//! The chosen records are retraced from the newest to the oldest ([`walk`]), on a [`tree::Tree`]:
//! the [`disk`], or a [`rehearsal`] of it. An undo records its own changes in a journal of its own,
//! just as a step's are recorded. So it saves all that it replaces, a second run finishes what a
//! killed one began, and redo is no more than the undo of that journal.

mod checks;
mod disk;
mod groups;
mod rehearsal;
mod restore;
mod select;
mod siblings;
mod tree;
mod walk;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use disk::Disk;
use hermes_shim_preload::change::Action;
use rehearsal::Rehearsal;
use serde::Serialize;
use walk::Walk;

use super::history::{History, Record};
use super::store::{Session, Store};
use crate::base::atomic_file;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The last step that is not undone yet; with paths, the last change of each.
    Last,
    Step(u32),
    Since(u32),
    All,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    pub force: bool,
    pub dry_run: bool,
    /// The session itself asks, and not a person.
    pub by_session: bool,
    /// Is told how many records are done, and of how many.
    pub progress: Option<&'a dyn Fn(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Deed {
    Restored,
    /// The path is where it is again.
    Moved,
    Mode,
    Removed,
}

#[derive(Debug, Default)]
pub struct Report {
    pub run_id: String,
    pub is_dry_run: bool,
    /// The numbers of the steps concerned. With none, there was nothing to take back.
    pub steps: Vec<u32>,
    pub done: Vec<(PathBuf, Deed)>,
    /// What was left alone, and why.
    pub left: Vec<(PathBuf, String)>,
    pub warnings: Vec<String>,
}

impl Store {
    /// With `paths`, which are absolute and hold no link, only what is at or below them.
    pub fn undo(
        &self,
        session: &Session,
        scope: Scope,
        paths: &[PathBuf],
        options: Options<'_>,
    ) -> anyhow::Result<Report> {
        self.revert(session, false, options, |history| select::for_undo(history, scope, paths))
    }

    pub fn redo(&self, session: &Session, options: Options<'_>) -> anyhow::Result<Report> {
        self.revert(session, true, options, |history| {
            let Some(undo) = history.last_undo() else { return Ok(Vec::new()) };
            ensure!(
                undo.by_session || !options.by_session,
                "the user made that undo, so only the user can redo it; ask them"
            );
            Ok(select::for_redo(history, undo.journal))
        })
    }

    fn revert(
        &self,
        session: &Session,
        is_redo: bool,
        options: Options<'_>,
        select: impl FnOnce(&History) -> anyhow::Result<Vec<&Record>>,
    ) -> anyhow::Result<Report> {
        session.check_version()?;
        let failed = || {
            format!(
                "cannot write to {}; undo saves what it replaces, so make room there or make it writable",
                session.dir.display()
            )
        };
        let _one_at_a_time = (!options.dry_run)
            .then(|| atomic_file::lock(&session.dir.join("undo.lock")))
            .transpose()
            .with_context(failed)?;
        let history = self.history_after(
            session,
            if options.dry_run { Action::Checkpoint } else { Action::Settle },
        )?;
        let chosen = select(&history)?;
        let mut report = Report {
            run_id: session.header.run_id.clone(),
            is_dry_run: options.dry_run,
            ..Report::default()
        };
        report.warnings.extend(history.warning());
        for step in select::steps_of(&history, &chosen) {
            report.steps.push(step.number);
            report.warnings.extend(step.gaps.iter().map(|gap| {
                format!("step {} may have changed more than is recorded: {gap}", step.number)
            }));
        }
        if chosen.is_empty() {
            return Ok(report);
        }
        let (chosen, held_back) = groups::keep_together(&history, chosen, options.force);
        let trail = match options.dry_run {
            true => Walk::new(&history, &mut Rehearsal::new(&history), options).retrace(&chosen),
            false => {
                let mut disk = Disk::open(&history, &chosen, is_redo, options.by_session)
                    .with_context(failed)?;
                let trail = Walk::new(&history, &mut disk, options).retrace(&chosen);
                disk.finish().with_context(failed)?;
                trail
            }
        };
        report.done = trail.done;
        report.left =
            trail.left.into_iter().map(|left| (left.path, left.cause)).chain(held_back).collect();
        // A path that was passed several times is named once, for the first trouble or the last deed.
        report.done.reverse();
        report.done.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        report.done.dedup_by(|a, b| a.0 == b.0);
        report.left.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        report.left.dedup_by(|a, b| a.0 == b.0);
        Ok(report)
    }
}
