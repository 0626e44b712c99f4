//! Which flagged commands pass without a question because undo takes them back: those that lose only
//! the session's own work, and under profile `relaxed` all that stay in the workspace.

use std::path::Path;
use std::time::Duration;

use hermes_shim_rules::{Finding, Profile, Stake};

use super::files::Prospect;
use super::showing::Shown;
use super::{Case, Supervisor};
use crate::protocol::question::{Question, Subject};

/// How long a command's files are searched: in the holder, and while the caller stands still.
const SEARCHING: Duration = Duration::from_secs(10);
const MOMENT: Duration = Duration::from_millis(50);
const NOTICE: &str = "hermes-shim: this runs unasked, as all that it destroys is saved; `hermes-shim undo` takes it back.\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    OwnWork,
    Relaxed,
}

impl Supervisor {
    /// Why these findings need no answer, if they need none.
    pub(super) fn pass_for(
        &self,
        question: &Question,
        case: &Case,
        shown: &Shown,
        open: &[Finding],
    ) -> Option<Pass> {
        let profile = self.examiner.rules().config.profile;
        let workspace = case.workspace.as_deref()?;
        // Only the holder has the time to search, and can pass on the notice.
        let is_held_next = !question.can_wait && matches!(question.subject, Subject::Exec(_));
        let is_local = |it: &Finding| it.is_only_about_files() && lies_in(it, workspace);
        if profile == Profile::Strict
            || question.strict
            || is_held_next
            || open.is_empty()
            || !open.iter().all(is_local)
            || self.broker.was_denied(open)
        {
            return None;
        }
        let pass = if question.can_wait && self.files.is_own_work(open) {
            Pass::OwnWork
        } else {
            (profile == Profile::Relaxed).then_some(Pass::Relaxed)?
        };
        let text = shown.script.as_ref().unwrap_or(&shown.command);
        let limit = if question.can_wait { SEARCHING } else { MOMENT };
        (Prospect::of(self.settings(), text, open, limit) == Prospect::Undoable).then_some(pass)
    }

    /// Holds the command to being saved, and leaves in the case what it may be granted.
    pub(super) fn let_pass(&self, pass: Pass, case: &mut Case, open: &[Finding]) {
        if pass == Pass::Relaxed && !self.files.has_promised(&case.ancestry) {
            case.notice += NOTICE;
        }
        if let Some(caller) = case.ancestry.first() {
            self.files.promise_saves(caller.id);
        }
        // A grant goes by names. Whose work a file holds may change before the command gets to it,
        // and a table's or a branch's name may stand for another one there. So those are judged again.
        let names_paths = |it: &Finding| it.targets.iter().all(|target| target.starts_with('/'));
        case.findings.retain(|it| !open.contains(it) || pass == Pass::Relaxed && names_paths(it));
    }
}

fn lies_in(finding: &Finding, workspace: &Path) -> bool {
    let is_inside = |stake: &Stake| match stake {
        Stake::Tree(path) | Stake::Commits { dir: path, .. } => path.starts_with(workspace),
        Stake::Uncommitted { dir, .. } | Stake::Untracked { dir, .. } => dir.starts_with(workspace),
        Stake::Push { .. } => false,
    };
    let names_no_path = finding.targets.iter().all(|target| !target.starts_with('/'));
    finding.is_within(workspace)
        || names_no_path && !finding.stakes.is_empty() && finding.stakes.iter().all(is_inside)
}
