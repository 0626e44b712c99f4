//! The notice of an answer that came after its request was refused.

use std::fmt;

use crate::protocol::approval::Choice;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LateAnswer {
    pub approval_id: String,
    pub choice: Choice,
    pub by: String,
}

/// Stored logs hold this wording, so it must not change.
impl fmt::Display for LateAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { approval_id, choice, by } = self;
        write!(f, "request {approval_id} was answered late: {} by {by}", choice.name())
    }
}

impl LateAnswer {
    pub fn in_notice(message: &str) -> Option<Self> {
        let (id, rest) = message.strip_prefix("request ")?.split_once(' ')?;
        let (choice, by) = rest.strip_prefix("was answered late: ")?.split_once(" by ")?;
        let choice = Choice::named(choice)?;
        Some(Self { approval_id: id.into(), choice, by: by.into() })
    }
}
