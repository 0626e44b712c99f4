//! Judging in a process that cannot reach its supervisor.

use std::io;

use hermes_shim_preload::ticket::Ticket;

use super::Examiner;
use super::files::{Actor, concerns_alone};
use super::refusal::{self, Cause};
use super::showing::Shown;
use crate::audit::How;
use crate::base::id::new_id;
use crate::base::procfs::Process;
use crate::protocol::question::{Question, Report, Ruling};

/// Allows what is harmless and refuses the rest: without the supervisor, nobody can approve.
pub fn judge_alone(
    ticket: &Ticket<'_>,
    caller: &Process,
    question: &Question,
    cause: &io::Error,
) -> Ruling {
    rule(&Examiner::alone(ticket), caller, question, cause)
}

/// Nothing is saved, but what is protected stays so.
pub fn judge_report_alone(
    ticket: &Ticket<'_>,
    caller: &Process,
    report: &Report,
    cause: &io::Error,
) -> Ruling {
    let examiner = Examiner::alone(ticket);
    let subjects = concerns_alone(&examiner, &Actor::of(caller, &examiner), report);
    let cwd = caller.link("cwd").unwrap_or_default();
    let questions = subjects.into_iter().map(|subject| Question {
        cwd: cwd.clone(),
        env: Vec::new(),
        subject,
        strict: false,
        can_wait: true,
    });
    questions
        .map(|question| rule(&examiner, caller, &question, cause))
        .find(|ruling| *ruling != Ruling::ALLOW)
        .unwrap_or(Ruling::ALLOW)
}

fn rule(examiner: &Examiner, caller: &Process, question: &Question, cause: &io::Error) -> Ruling {
    let case = examiner.examine(caller, question);
    if case.findings.is_empty() {
        return case.clearance(examiner.settings());
    }
    let shown = Shown::of(question, &case.findings);
    let id = new_id();
    let cause = Cause::of_blocked(&case.findings).unwrap_or(Cause::Unreachable(cause.to_string()));
    let kind = examiner.settings().kind;
    let message = refusal::message(&shown.command, case.reach, &case.findings, &id, &cause, kind);
    examiner.refuse(shown.decision(&id, &case, false, How::Failure), message)
}
