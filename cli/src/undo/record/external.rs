//! What the recording of databases and of pushes has in common.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::holding::Holding;
use super::ledger::Ledger;
use super::workers::Ticket;
use super::{Lane, Occasion, Recorder};
use crate::undo::external::{Remote, Tips, Trouble, Visit};
use crate::undo::model::{
    Content, Event, ExternalEdit, ExternalState, ExternalValue, Intent, StepKey,
};

#[derive(Default)]
pub struct ExternalSpans {
    open: HashMap<PathBuf, StepKey>,
    noted: HashSet<(StepKey, PathBuf)>,
}

impl ExternalSpans {
    /// These may not end yet.
    pub fn steps(&self) -> impl Iterator<Item = StepKey> {
        self.open.values().copied()
    }
}

impl Ledger {
    pub fn open_external(&mut self, intent: Intent) {
        self.external.open.insert(intent.path.to_path_buf(), intent.step);
        self.add_for(intent.step, &Event::ExternalIntent(intent));
    }

    /// Unless `is_known`, the journal's last state may be out of date.
    pub fn leave_external(&mut self, path: &Path, is_known: bool) {
        self.external.open.remove(path);
        self.journal.add(&Event::ExternalLeft { path: path.into(), is_known });
    }

    /// Keeps a step from ending, with nothing to journal yet.
    pub fn pin_step(&mut self, path: &Path, step: Option<StepKey>) {
        match step {
            Some(step) => self.external.open.insert(path.to_owned(), step),
            None => self.external.open.remove(path),
        };
    }

    /// A step gets one note for a path, however often it connects.
    pub fn note_external(&mut self, step: StepKey, path: &Path, note: ExternalEdit) {
        let steps = &self.steps;
        self.external.noted.retain(|(step, _)| steps.contains_key(step));
        if self.external.noted.insert((step, path.to_owned())) {
            self.add_for(
                step,
                &Event::ExternalNote { step, path: path.into(), note: Box::new(note) },
            );
        }
    }
}

impl Recorder {
    /// In a lane of their own, so that a slow server holds up no file.
    pub(super) fn start_closing_externals(
        self: &Arc<Self>,
        occasion: Occasion,
    ) -> Option<Ticket<Lane>> {
        if self.ledger().external.open.is_empty() {
            return None;
        }
        let recorder = Arc::clone(self);
        Some(self.workers.request(Lane::External, occasion, move |occasion| {
            recorder.close_pushes(occasion);
            recorder.close_databases(occasion);
            recorder.conclude_round(occasion);
        }))
    }
}

impl Holding {
    /// Holds what an adapter writes to an empty file, if it says that this is needed.
    pub fn hold_external<T>(
        &self,
        write: impl Fn(&File) -> Result<(bool, T), Trouble>,
    ) -> Result<(T, Content), Trouble> {
        let outcome = RefCell::new(None);
        let content = self.hold_output(|file| {
            let written = write(file);
            let is_needed = written.as_ref().is_ok_and(|(is_needed, _)| *is_needed);
            outcome.replace(Some(written));
            Ok::<_, io::Error>(is_needed)
        });
        match (content, outcome.into_inner()) {
            (Content::Lost(cause), _) => Err(Trouble::Failed(cause)),
            (content, Some(written)) => Ok((written?.1, content)),
            (_, None) => Err(Trouble::Failed("the store cannot be written".into())),
        }
    }

    /// The state that a remote's refs have now, with all that is lost once they become `next`.
    pub fn hold_refs(
        &self,
        remote: &Remote,
        visit: &Visit,
        next: &Tips,
    ) -> Result<ExternalState, Trouble> {
        let lost = visit.lost_by(next)?;
        let max_copy = self.max_copy();
        let ((), bytes) = self.hold_external(|file| {
            visit.keep(next, file, max_copy)?;
            Ok((true, ()))
        })?;
        let value = ExternalValue::Refs { remote: remote.clone(), tips: visit.tips(next) };
        Ok(ExternalState { value, bytes, lost })
    }
}
