//! What sessions did to files. The history itself is read by [`crate::undo`], as for the commands.

pub mod files;
mod memo;
pub mod report;
mod subject;
pub mod timeline;

use std::sync::Arc;

use serde::Serialize;

use super::response::Problem;
use crate::undo::model::{Class, StepKind, Time};
use crate::undo::{Error, Extent, FileChange, Index, Session, Step};
use files::Counts;
use memo::Memo;
pub use subject::{Subject, unknown_path, unknown_run};

/// Sums that take long to work out, and are asked for again by every page and every diff.
pub struct Cache {
    nets: Memo<(Extent, Span), Vec<FileChange>>,
    counts: Memo<Extent, [Counts; 2]>,
    step_rows: Memo<(Extent, Vec<i64>), Vec<timeline::StepRows>>,
}

impl Default for Cache {
    fn default() -> Self {
        Self { nets: Memo::new(8), counts: Memo::new(256), step_rows: Memo::new(8) }
    }
}

/// The changes that a list of files sums up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub steps: Steps,
    /// Without what has been undone.
    pub is_standing: bool,
    /// Only what is folded, or only what is not.
    pub folded: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steps {
    All,
    /// By its id.
    One(i64),
    SinceNumber(u32),
    SinceTime(Time),
}

/// A session or a workspace in a few numbers.
#[derive(Serialize)]
pub struct Summary {
    steps: usize,
    counts: Counts,
    standing: Counts,
    bytes: u64,
    undone: bool,
    partly_undone: bool,
    incomplete: bool,
    can_undo: bool,
    can_redo: bool,
    warning: Option<String>,
    revision: String,
}

impl Span {
    pub const WHOLE: Self = Self { steps: Steps::All, is_standing: false, folded: None };

    fn net(self, index: &Index, extent: &Extent) -> Result<Vec<FileChange>, Error> {
        let mut steps = match self.steps {
            Steps::One(id) => vec![index.step_by_id(id)?],
            _ => index.steps_in(extent, 0, usize::MAX)?,
        };
        steps.retain(|step| match self.steps {
            Steps::SinceNumber(number) => step.number >= number,
            Steps::SinceTime(time) => step.time >= time,
            Steps::All | Steps::One(_) => true,
        });
        let Some(wants_folded) = self.folded else {
            return index.net_of(&steps, self.is_standing);
        };
        let (background, others): (Vec<Step>, Vec<Step>) =
            steps.into_iter().partition(|step| step.kind == StepKind::Background);
        let mut files = index.net_of(&others, self.is_standing)?;
        files.retain(|file| (file.class != Class::Shown) == wants_folded);
        if wants_folded {
            files.extend(index.net_of(&background, self.is_standing)?);
        }
        Ok(files)
    }
}

impl Cache {
    pub fn net(&self, subject: &Subject, span: Span) -> Result<Arc<Vec<FileChange>>, Error> {
        let Subject { index, extent, .. } = subject;
        let revision = index.totals_of(extent)?.revision;
        self.nets.get((extent.clone(), span), &revision, || span.net(index, extent))
    }

    /// `sessions` are all that the extent has. With none, nothing is on record.
    pub fn summary(
        &self,
        index: &Index,
        extent: &Extent,
        sessions: &[Session],
    ) -> Result<Option<Summary>, Error> {
        let Some(first) = sessions.first() else { return Ok(None) };
        let place = first.header.place();
        let session = matches!(extent, Extent::Session(_)).then_some(first.id);
        let totals = index.totals_of(extent)?;
        let count = || {
            let standing = Span { is_standing: true, folded: Some(false), ..Span::WHOLE };
            Ok([
                Counts::of(&Span::WHOLE.net(index, extent)?),
                Counts::of(&standing.net(index, extent)?),
            ])
        };
        let mut warning = sessions.iter().find_map(|session| session.warning.clone());
        let [counts, standing] = match self.counts.get(extent.clone(), &totals.revision, count) {
            Ok(counts) => (*counts).clone(),
            // One damaged session must not take the list of all the others with it.
            Err(error) => {
                warning = Some(error.to_string());
                Default::default()
            }
        };
        let is_undone = totals.changes > 0 && totals.undone_changes == totals.changes;
        Ok(Some(Summary {
            steps: totals.steps,
            counts,
            standing,
            bytes: sessions.iter().map(|session| session.bytes).sum(),
            undone: is_undone,
            partly_undone: totals.undone_changes > 0 && !is_undone,
            incomplete: totals.steps_with_gaps > 0,
            can_undo: index.step_to_undo(place, session)?.is_some(),
            can_redo: index.undo_to_redo(place, session)?.is_some(),
            warning,
            revision: totals.revision,
        }))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::UnknownStep { number, .. } => subject::unknown_step(number),
            Error::UnknownPath(_) => unknown_path(),
            Error::UnknownSession(_) => subject::unknown_run(),
            error => Self::failed(error),
        }
    }
}
