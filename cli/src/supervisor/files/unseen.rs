//! Marking a step as perhaps incomplete, for what no sensor has seen.

use std::path::Path;

use hermes_shim_rules::files::only_reads;

use super::{Actor, Files};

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

    /// The actor is about to become a program that the library cannot enter. Only a process without
    /// the backstop says so, and an editor's command has none even if its session has.
    pub(super) fn note_unseen(&self, actor: &Actor, program: &Path) {
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if !only_reads(&name) && !actor.policy.probes(&name) {
            self.mark_incomplete(
                actor,
                &format!("it ran {name}, whose changes only the backstop can see"),
            );
        }
    }

    /// A program that could not reach us has gone on, and has left a sign of that.
    pub(super) fn note_unreported(&self) {
        if self.examiner.settings().take_unreported_sign()
            && let Some(recorder) = self.recorder()
        {
            recorder.note_unreported();
        }
    }
}
