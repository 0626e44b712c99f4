//! The step of a process that is about to change something outside files.

use super::{Actor, Files};
use crate::base::procfs::Process;
use crate::base::sync::lock;
use crate::undo::Recorder;
use crate::undo::model::StepKey;

impl Files {
    /// The step does not end while `save` runs. `None` if nothing is on record afterwards.
    pub fn with_step<T>(
        &self,
        process: &Process,
        save: impl FnOnce(&Recorder, StepKey) -> T,
    ) -> Option<T> {
        let recorder = self.recorder()?;
        self.catch_up();
        let key = self.step_of(&Actor::of(process, &self.examiner));
        if let Some(step) = lock(&self.steps).with_key(key) {
            step.waiting += 1;
        }
        let saved = save(recorder, key);
        if let Some(step) = lock(&self.steps).with_key(key) {
            step.waiting = step.waiting.saturating_sub(1);
            step.keep_alive();
        }
        recorder.flush().inspect_err(|error| self.note_trouble(error.to_string())).ok()?;
        Some(saved)
    }

    /// A tool command is about to start, which may make a server of the session write.
    pub fn version_held_databases(&self) {
        if let Some(recorder) = self.recorder.get() {
            recorder.version_held_databases();
        }
    }
}
