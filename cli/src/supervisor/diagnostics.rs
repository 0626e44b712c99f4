//! The diagnostic log's line for each judged call.

use hermes_shim_rules::Finding;

use super::{Supervisor, showing};
use crate::audit::diagnostics::judged;
use crate::base::procfs::Process;
use crate::protocol::question::{Question, Subject};

impl Supervisor {
    pub(super) fn log_judged(&self, caller: &Process, question: &Question, findings: &[Finding]) {
        if !log::log_enabled!(log::Level::Debug) {
            return;
        }
        // The command may hold a secret that was written a moment ago.
        self.masking.catch_up();
        let verdict = judged(&describe(&question.subject), findings);
        log::debug!("call of {}[{}]: {verdict}", caller.name, caller.id.pid);
    }
}

fn describe(subject: &Subject) -> String {
    match subject {
        Subject::Exec(program) => showing::meant(&program.argv),
        Subject::Text { text, .. } => String::from_utf8_lossy(text).into_owned(),
        Subject::Signal { id, number, .. } => format!("signal {number} to {id}"),
        Subject::Write(path) | Subject::Install { path, writes: true } => {
            format!("write to {}", path.display())
        }
        Subject::Install { path, writes: false } => format!("read of {}", path.display()),
        Subject::Connect(endpoint) => format!("connection to {endpoint}"),
        Subject::File { verb, path, .. } => {
            format!("{} of {}", format!("{verb:?}").to_lowercase(), path.display())
        }
        Subject::UnsavedDelete { path, cause, .. } => {
            format!("unsaved delete of {} ({cause})", path.display())
        }
        Subject::MassDelete { command, .. } => format!("mass delete by {command}"),
    }
}
