//! Marking a step as perhaps incomplete, for what the backstop cannot see.

use super::{Actor, Files};

impl Files {
    /// `cause` completes "the step is perhaps incomplete, as".
    pub fn mark_incomplete(&self, actor: &Actor, cause: &str) {
        let Some(state) = &mut self.state() else { return };
        let (id, ended) = state.steps.of(actor);
        self.end_steps(state, &ended);
        self.open_recorder(state);
        let state = &mut **state;
        if let Some(recorder) = &mut state.recorder
            && let Some(step) = state.steps.with_id(id)
        {
            recorder.gap(id, &step.command, cause);
        }
        self.flush(state);
        self.rouse();
    }
}
