//! What a line of the log holds. Later releases may add fields and events, and change none.

use hermes_shim_rules::Finding;
use serde::{Deserialize, Serialize};

use crate::config::Mode;
use crate::protocol::approval::{Choice, Damage, ProcessLink, RunKind};
use crate::protocol::redact;

pub const VERSION: u32 = 1;
/// A huge command must not push the history out of the log.
const LONGEST_TEXT: usize = 64 << 10;
const MOST_ITEMS: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub version: u32,
    /// RFC 3339, in UTC.
    pub time: String,
    pub run_id: String,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event")]
pub enum Event {
    #[serde(rename = "session.start")]
    SessionStart {
        kind: RunKind,
        command: String,
        cwd: String,
        pid: i32,
        workspace: Option<String>,
        mode: Mode,
        yolo: bool,
    },
    #[serde(rename = "session.end")]
    SessionEnd { status: Option<i32> },
    #[serde(rename = "decision")]
    Decision(DecisionRecord),
    #[serde(rename = "notice")]
    Notice { message: String },
}

/// What became of a command that had findings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DecisionRecord {
    pub approval_id: Option<String>,
    pub command: String,
    pub cwd: String,
    pub pid: Option<i32>,
    pub findings: Vec<Finding>,
    pub allowed: bool,
    pub how: How,
    /// Who answered and through what. `None` if no person or model was asked.
    pub by: Option<String>,
    pub choice: Option<Choice>,
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Box<Asked>>,
}

/// The rest of the request, if there was one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub script: Option<String>,
    pub chain: Vec<ProcessLink>,
    pub damage: Damage,
}

impl DecisionRecord {
    /// Takes out the notes that end long lists of targets in the log, and returns their sum.
    pub fn take_targets_left_out(&mut self) -> usize {
        let mut left_out = 0;
        for finding in self.findings.iter_mut().filter(|it| it.targets.len() > MOST_ITEMS) {
            let note = finding.targets[MOST_ITEMS].strip_prefix('[');
            let count = note.and_then(|note| note.strip_suffix(" more]"));
            if let Some(Ok(count)) = count.map(str::parse::<usize>) {
                left_out += count;
                finding.targets.truncate(MOST_ITEMS);
            }
        }
        left_out
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum How {
    Person,
    Model,
    Yolo,
    ModeOff,
    Grant,
    Allowlist,
    /// All that it destroys is saved, and is the session's own work or passes profile `relaxed`.
    Undoable,
    Timeout,
    NobodyThere,
    Withdrawn,
    Hardline,
    Failure,
}

impl Event {
    /// The event as it may be stored: redacted first, so that no secret is cut in two, then bounded.
    pub(super) fn storable(mut self) -> Self {
        let prose = |text: &mut String| *text = clip(redact::text(text));
        let shell = |text: &mut String| *text = clip(redact::command(text));
        match &mut self {
            Self::SessionStart { command, cwd, workspace, .. } => {
                shell(command);
                for text in workspace.iter_mut().chain([cwd]) {
                    prose(text);
                }
            }
            Self::SessionEnd { .. } => {}
            Self::Decision(DecisionRecord {
                command, cwd, findings, by, reason, asked, ..
            }) => {
                shell(command);
                for text in by.iter_mut().chain(reason).chain([cwd]) {
                    prose(text);
                }
                *findings = findings.iter().map(storable_finding).collect();
                if let Some(Asked { script, chain, damage }) = asked.as_deref_mut() {
                    if let Some(script) = script {
                        shell(script);
                    }
                    let names = chain.iter_mut().map(|link| &mut link.name);
                    for text in names.chain(&mut damage.summary) {
                        prose(text);
                    }
                }
            }
            Self::Notice { message } => prose(message),
        }
        self
    }
}

fn storable_finding(finding: &Finding) -> Finding {
    let mut finding = redact::finding(finding);
    finding.command = clip(finding.command);
    if finding.targets.len() > MOST_ITEMS {
        let more = finding.targets.split_off(MOST_ITEMS).len();
        finding.targets.push(format!("[{more} more]"));
    }
    finding
}

/// Keeps both ends of a long text.
fn clip(text: String) -> String {
    clip_to(text, LONGEST_TEXT)
}

pub(super) fn clip_to(text: String, longest: usize) -> String {
    if text.len() <= longest {
        return text;
    }
    let boundary = |from| (from..).find(|at| text.is_char_boundary(*at)).unwrap_or(from);
    let head = boundary(longest / 2);
    let tail = boundary(text.len() - longest / 2);
    format!("{}[{} bytes left out]{}", &text[..head], tail - head, &text[tail..])
}
