//! The ways in which a request ends.

use std::time::Duration;

use crate::protocol::approval::{Answer, Choice, Outcome, Request, Resolution};

#[derive(Clone, Debug)]
pub enum Settlement {
    Person(Answer),
    Model(Answer),
    /// An earlier, identical request was answered after it had expired.
    Late(Answer),
    /// While it waited, another request got an answer that covers it too.
    Covered(Answer),
    Timeout(Duration),
    NobodyThere,
    Withdrawn,
}

impl Settlement {
    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Person(it) | Self::Model(it) | Self::Late(it) | Self::Covered(it) => Some(it),
            _ => None,
        }
    }

    /// What approvers are told.
    pub fn resolution(&self, request: &Request) -> Resolution {
        let answer = self.answer();
        let choice = answer.map_or(Choice::Deny, |answer| answer.choice);
        let outcome = match self {
            Self::Timeout(_) | Self::NobodyThere => Outcome::Timeout,
            Self::Withdrawn => Outcome::Withdrawn,
            _ if choice == Choice::Deny => Outcome::Denied,
            _ => Outcome::Approved,
        };
        Resolution {
            approval_id: request.approval_id.clone(),
            run_id: request.run_id.clone(),
            outcome,
            choice,
            by: answer.map(|answer| answer.by.clone()),
            reason: answer.and_then(|answer| answer.reason.clone()),
        }
    }
}
