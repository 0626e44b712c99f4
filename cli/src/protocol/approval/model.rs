//! What approvers see and say. These types are also the JSON of `pending` and of the HTTP API.

use hermes_shim_rules::Finding;
use serde::{Deserialize, Serialize};

use crate::base::clock::now_ms;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    Once,
    Session,
    Always,
    /// As `Once`, and the session goes on with profile `relaxed`.
    Relax,
    Deny,
}

impl Choice {
    /// The answers that every request takes. [`Request::offers`] may add to them.
    pub const ALL: [Self; 4] = [Self::Once, Self::Session, Self::Always, Self::Deny];

    pub fn name(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Session => "session",
            Self::Always => "always",
            Self::Relax => "relax",
            Self::Deny => "deny",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().chain([Self::Relax]).find(|choice| choice.name() == name)
    }
}

/// A command that waits for an answer. Its text is neither redacted nor escaped.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub approval_id: String,
    /// The session.
    pub run_id: String,
    /// Never cut. Of a long script it is the flagged commands.
    pub command: String,
    /// The script, when `command` is only a part of it.
    pub script: Option<String>,
    /// The descriptions of the findings, joined.
    pub description: String,
    pub choices: Vec<Choice>,
    /// It also takes the answer `relax`.
    #[serde(default)]
    pub can_relax: bool,
    /// How many identical commands wait for this one answer.
    #[serde(default)]
    pub commands: usize,
    /// Who has approved it late, for as long as the next try is still to come.
    #[serde(default)]
    pub approved_by: Option<String>,
    pub findings: Vec<Finding>,
    pub cwd: String,
    /// The processes that led to the command, the agent first.
    pub chain: Vec<ProcessLink>,
    pub damage: Damage,
    /// The allowlist entries that `always` would save, as they would stand in the file.
    pub always: Vec<String>,
    pub covers: Covers,
    /// Milliseconds since the Unix epoch.
    pub created_at_ms: u64,
    /// When silence denies it; for an expired request, when a late approval stops being possible.
    pub expires_at_ms: u64,
}

impl Request {
    /// The `description` of a request with these findings.
    pub fn describe(findings: &[Finding]) -> String {
        let mut seen = std::collections::HashSet::new();
        let texts = findings.iter().map(|finding| finding.description.as_str());
        texts.filter(|text| seen.insert(*text)).collect::<Vec<_>>().join("; ")
    }

    /// Every answer that it takes, with `deny` last.
    pub fn offers(&self) -> Vec<Choice> {
        let mut offers = self.choices.clone();
        if self.can_relax {
            offers.insert(offers.len().saturating_sub(1), Choice::Relax);
        }
        offers
    }

    /// What to tell an approver if one answer would settle several commands.
    pub fn shared_by(&self) -> Option<String> {
        let commands = self.commands;
        (commands > 1).then(|| format!("{commands} identical commands wait for this one answer"))
    }

    pub fn seconds_left(&self) -> u64 {
        self.expires_at_ms.saturating_sub(now_ms()).div_ceil(1000)
    }
}

/// What the answers that outlast the command would allow, as phrases that follow "Allows".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covers {
    pub session: Vec<String>,
    pub always: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProcessLink {
    pub pid: i32,
    pub name: String,
}

/// What a command would destroy, as far as it could be counted in time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    pub files: u64,
    pub bytes: u64,
    /// Tracked files with changes that are in no commit.
    pub uncommitted: u64,
    pub untracked: u64,
    pub commits: u64,
    /// Time ran out, so the counts are lower bounds.
    pub partial: bool,
    /// The same in words, a line for each kind of loss. Empty when nothing could be counted.
    pub summary: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub approval_id: String,
    pub choice: Choice,
    /// Passed on to the agent with a denial.
    pub reason: Option<String>,
    /// Who answered and through what, for the audit log: `terminal`, `telegram:1234`, …
    pub by: String,
}

/// How a request ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Approved,
    Denied,
    Timeout,
    /// Its process died.
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub approval_id: String,
    pub run_id: String,
    pub outcome: Outcome,
    /// `deny` for a timeout and a withdrawal too.
    pub choice: Choice,
    pub by: Option<String>,
    pub reason: Option<String>,
}

impl Resolution {
    /// Puts a late answer in the place of a timeout.
    pub fn amend_with(&mut self, choice: Choice, by: String) {
        self.outcome = if choice == Choice::Deny { Outcome::Denied } else { Outcome::Approved };
        (self.choice, self.by) = (choice, Some(by));
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event")]
pub enum Event {
    #[serde(rename = "approval.required")]
    Required(Box<Request>),
    #[serde(rename = "approval.resolved")]
    Resolved(Resolution),
    /// An identical command has joined a request that waits, or has left it.
    #[serde(rename = "approval.shared")]
    Shared { approval_id: String, commands: usize },
}

/// How a session began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunKind {
    Exec,
    Preload,
    /// A person's shell with the shell integration.
    Shell,
    /// An agent that calls our pre-tool hook.
    Hook,
}

/// A running session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub run_id: String,
    pub kind: RunKind,
    pub command: String,
    pub pid: i32,
    pub workspace: Option<String>,
    pub mode: String,
    pub yolo: bool,
    pub started_at_ms: u64,
    /// How many requests wait.
    pub pending: usize,
}
