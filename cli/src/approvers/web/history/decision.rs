//! What became of a flagged command, as the API gives it.

use hermes_shim_rules::Finding;
use serde::Serialize;

use crate::audit::{Asked, DecisionRecord, How};
use crate::protocol::approval::{Choice, Damage, Outcome, ProcessLink, Request, Resolution};

/// The event `approval.resolved`, and a row of the history.
#[derive(Clone, Serialize)]
#[serde(tag = "event", rename = "approval.resolved")]
pub struct Decision {
    #[serde(flatten)]
    pub resolution: Resolution,
    pub how: How,
    pub late: Option<Late>,
    pub resolved_at_ms: u64,
    pub command: String,
    script: Option<String>,
    description: String,
    findings: Vec<Finding>,
    /// How many targets the findings have beyond those that the log keeps.
    targets_left_out: usize,
    cwd: String,
    chain: Vec<ProcessLink>,
    damage: Damage,
    /// When the same command next ran, if it was refused for want of an answer.
    #[serde(skip)]
    next_try_ran_at_ms: Option<u64>,
}

/// What the tries of one command have in common: its session, text, directory and targets.
pub type Attempt = (String, String, String, Vec<String>);

/// An answer that came after the command was refused for want of one.
#[derive(Clone, Serialize)]
pub struct Late {
    #[serde(skip)]
    pub choice: Choice,
    #[serde(skip)]
    pub by: String,
    pub answered_at_ms: u64,
    /// When a next try ran, whatever allowed it.
    pub ran_at_ms: Option<u64>,
}

impl Decision {
    /// An event does not tell a model from a person; the log's record will.
    pub fn of_event(resolution: Resolution, request: Request, resolved_at_ms: u64) -> Self {
        let how = match resolution.outcome {
            Outcome::Approved | Outcome::Denied => How::Person,
            Outcome::Timeout => How::Timeout,
            Outcome::Withdrawn => How::Withdrawn,
        };
        let Request { command, script, description, findings, cwd, chain, damage, .. } = request;
        let late = None;
        Self {
            resolution,
            how,
            late,
            resolved_at_ms,
            command,
            script,
            description,
            findings,
            targets_left_out: 0,
            cwd,
            chain,
            damage,
            next_try_ran_at_ms: None,
        }
    }

    pub fn of_record(run_id: String, mut record: DecisionRecord, resolved_at_ms: u64) -> Self {
        let targets_left_out = record.take_targets_left_out();
        let DecisionRecord { command, cwd, findings, how, by, reason, .. } = record;
        let (outcome, choice) = match how {
            _ if record.allowed => (Outcome::Approved, record.choice.unwrap_or(Choice::Once)),
            How::Timeout | How::NobodyThere => (Outcome::Timeout, Choice::Deny),
            How::Withdrawn => (Outcome::Withdrawn, Choice::Deny),
            _ => (Outcome::Denied, Choice::Deny),
        };
        let approval_id = record.approval_id.unwrap_or_default();
        let resolution = Resolution { approval_id, run_id, outcome, choice, by, reason };
        let Asked { script, chain, damage } = record.asked.map(|it| *it).unwrap_or_default();
        let description = Request::describe(&findings);
        let request = Request {
            command,
            script,
            description,
            findings,
            cwd,
            chain,
            damage,
            ..Request::default()
        };
        Self { how, targets_left_out, ..Self::of_event(resolution, request, resolved_at_ms) }
    }

    /// `outcome`, `choice` and `by` become the late answer's; `how` still says what happened then.
    pub fn amend(&mut self, late: Late) {
        self.resolution.amend_with(late.choice, late.by.clone());
        self.late = Some(Late { ran_at_ms: self.next_try_ran_at_ms, ..late });
    }

    pub fn note_next_try_ran(&mut self, at_ms: u64) {
        self.next_try_ran_at_ms = Some(at_ms);
        if let Some(late) = &mut self.late {
            late.ran_at_ms = Some(at_ms);
        }
    }

    pub fn attempt(&self) -> Attempt {
        let targets = self.findings.iter().flat_map(|finding| finding.targets.clone()).collect();
        (self.resolution.run_id.clone(), self.command.clone(), self.cwd.clone(), targets)
    }

    pub fn was_unanswered(&self) -> bool {
        matches!(self.how, How::Timeout | How::NobodyThere)
    }

    /// When it ended, was answered late or had its next try, whichever came last.
    pub fn latest_news_ms(&self) -> u64 {
        match &self.late {
            Some(late) => late.answered_at_ms.max(late.ran_at_ms.unwrap_or_default()),
            None => self.resolved_at_ms,
        }
    }

    /// Allowed by a mode or an earlier answer, with no request made.
    pub fn is_automatic(&self) -> bool {
        matches!(self.how, How::Yolo | How::ModeOff | How::Grant | How::Allowlist)
            && self.resolution.by.is_none()
    }
}
