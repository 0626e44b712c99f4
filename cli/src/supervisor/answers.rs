//! Putting a person's answer into force, and saying what it did.

use hermes_shim_rules::Finding;

use super::Supervisor;
use super::broker::Answered;
use crate::audit::LateAnswer;
use crate::base::sync::lock;
use crate::config::Config;
use crate::config::allowlist::{self, AllowlistEntry};
use crate::protocol::approval::wire::{Rejection, Reply};
use crate::protocol::approval::{Answer, Choice, Request};

impl Supervisor {
    /// Returns the replies for the approver.
    pub(super) fn answer(&self, answer: &Answer) -> Result<Vec<Reply>, Rejection> {
        let answered = self.broker.answer(answer, |request| self.grant(answer, request))?;
        self.log_late(&answered.late_ids, answer.choice, &answer.by);
        if matches!(answer.choice, Choice::Session | Choice::Always) {
            self.release_granted(answer.choice, &answer.by);
        }
        let mut replies = vec![Reply::Answered(note(answer.choice, &answered))];
        if answer.choice == Choice::Always {
            let entries = self.entries_for(&answered.request.findings, &answered.request.cwd);
            replies.push(Reply::Saved(entries.iter().map(AllowlistEntry::id).collect()));
        }
        Ok(replies)
    }

    /// Takes on the entries that `always` has saved in another session, and none of the file's others.
    pub(super) fn adopt(&self, entry_ids: &[String], by: &str) -> Result<(), Rejection> {
        let saved = Config::load(&self.settings().paths)
            .map_err(|error| Rejection::Failed(error.to_string()))?;
        let entries = saved.allowlist.iter().filter(|entry| entry_ids.contains(&entry.id()));
        self.examiner.allow(entries.cloned().collect());
        self.release_granted(Choice::Always, by);
        Ok(())
    }

    pub(super) fn entries_for(&self, findings: &[Finding], cwd: &str) -> Vec<AllowlistEntry> {
        let workspace = self.settings().workspace_for(cwd.as_ref());
        findings
            .iter()
            .map(|finding| AllowlistEntry::for_finding(finding, workspace.as_deref()))
            .collect()
    }

    /// Puts an answer that reaches beyond its own command into force.
    fn grant(&self, answer: &Answer, request: &Request) -> Result<(), Rejection> {
        match answer.choice {
            Choice::Once | Choice::Deny => {}
            Choice::Session => lock(&self.grants).grant_session(&request.findings),
            Choice::Always => {
                let entries = self.entries_for(&request.findings, &request.cwd);
                allowlist::add(&self.settings().paths, &entries).map_err(|error| {
                    Rejection::Failed(format!(
                        "cannot save this answer ({error:#}); answer once or session instead"
                    ))
                })?;
                self.examiner.allow(entries);
            }
            Choice::Relax if request.can_relax => {
                self.examiner.relax();
                self.notice(format!("the profile was switched to relaxed by {}", answer.by));
            }
            Choice::Relax => return Err(Rejection::NotOffered(request.approval_id.clone())),
        }
        Ok(())
    }

    fn release_granted(&self, choice: Choice, by: &str) {
        // An entry that was revoked since the last command must release nothing.
        if self.examiner.refresh() {
            lock(&self.grants).revoke_automatic();
        }
        let late_ids = self.broker.release(choice, by, |request| self.is_granted(request));
        self.log_late(&late_ids, choice, by);
    }

    /// Whether the answers `session` and `always` have by now covered all of a request.
    fn is_granted(&self, request: &Request) -> bool {
        let rules = self.examiner.rules();
        let workspace = self.settings().workspace_for(request.cwd.as_ref());
        let workspace = workspace.as_deref();
        let grants = lock(&self.grants);
        // Entries of text were tried when the request was made, and no answer adds one.
        let saved =
            rules.config.allowlist.iter().filter(|it| matches!(it, AllowlistEntry::Scoped(_)));
        request.findings.iter().all(|finding| {
            grants.session_covers(finding, workspace)
                || saved.clone().any(|entry| entry.covers(finding, &finding.command, workspace))
        })
    }

    fn log_late(&self, approval_ids: &[String], choice: Choice, by: &str) {
        for approval_id in approval_ids {
            let late = LateAnswer { approval_id: approval_id.clone(), choice, by: by.to_owned() };
            self.notice(late.to_string());
        }
    }
}

fn note(choice: Choice, answered: &Answered) -> String {
    let id = &answered.request.approval_id;
    let is_retry = answered.was_waiting && answered.late_ids.contains(id);
    match choice {
        Choice::Deny if answered.was_approved => {
            format!("Withdrew the approval of {id}: its next try asks again.")
        }
        Choice::Deny if is_retry => format!("Denied {id}, and its next try, which was waiting."),
        Choice::Deny => format!("Denied {id}."),
        Choice::Once if is_retry => {
            format!("Approved {id} late: its next try was waiting, and runs now.")
        }
        Choice::Once if answered.was_waiting => format!("Approved {id} once."),
        Choice::Once => format!(
            "Approved {id} late: the next identical try passes, once. Until then, a denial \
             withdraws this."
        ),
        Choice::Session => format!("Approved {id} until the session ends."),
        Choice::Always => {
            format!("Approved {id} always. Saved: {}", answered.request.always.join("; "))
        }
        Choice::Relax => format!(
            "Approved {id}. Its session now has profile relaxed, and asks only about what \
             cannot be undone."
        ),
    }
}
