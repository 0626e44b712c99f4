//! Marking a step as perhaps incomplete, for what no sensor has seen.

use std::path::Path;

use hermes_shim_preload::board::UNREPORTED_FOLDER;
use hermes_shim_rules::files::only_reads;

use super::{Actor, Files};
use crate::undo::model::{StepHeader, StepKind};

impl Files {
    /// `cause` completes "the step is perhaps incomplete, as".
    pub fn mark_incomplete(&self, actor: &Actor, cause: &str) {
        if let Some(recorder) = self.recorder() {
            recorder.gap(self.step_of(actor), cause);
            if let Err(error) = recorder.flush() {
                self.note_trouble(error.to_string());
            }
        }
    }

    /// The actor is about to become a program that the library cannot enter.
    pub(super) fn note_unseen(&self, actor: &Actor, program: &Path) {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if !only_reads(&name) && !actor.policy.probes(&name) && !self.examiner.settings().backstop {
            self.mark_incomplete(
                actor,
                &format!("it ran {name}, whose changes only the backstop can see"),
            );
        }
    }

    /// A program that could not reach us has gone on, and has left a sign of that.
    pub(super) fn note_unreported(&self) {
        let sign = self.examiner.settings().sensor_dir().join(UNREPORTED_FOLDER);
        if std::fs::remove_dir(sign).is_ok()
            && let Some(recorder) = self.recorder()
        {
            let step = recorder.begin_step(StepHeader::new(StepKind::Command, "(unknown)"));
            recorder.gap(step, "a program could not reach the supervisor, and went on unsaved");
            recorder.end_step(step);
        }
    }
}
