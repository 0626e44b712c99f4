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

    /// The living processes that have connected to a database which is saved.
    pub fn database_users(&self) -> Vec<Process> {
        self.recorder.get().map(|recorder| recorder.database_users()).unwrap_or_default()
    }

    /// A tool command is about to call a server of the session, which may then write.
    pub fn version_held_databases(&self) {
        if let Some(recorder) = self.recorder.get() {
            recorder.version_held_databases();
        }
    }
}
