//! The approver socket: one JSON object a line.
//!
//! A client sends one [`Envelope`] and reads one [`Reply`]. After [`Call::Subscribe`] it goes on
//! reading events: first the requests that wait, then each change. A late answer resolves its request
//! a second time.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Answer, Request, Run};

pub const VERSION: u32 = 1;
/// The socket's name in a session's folder.
pub const SOCKET: &str = "approver";
/// The longest line that a supervisor reads.
pub const MAX_CALL: u64 = 64 << 10;
/// The longest line that a client reads.
pub const MAX_REPLY: u64 = 256 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Envelope {
    pub version: u32,
    pub call: Call,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Call {
    Describe,
    /// With `expired`, also those that were approved late and await their next try.
    Pending {
        expired: bool,
    },
    Answer(Answer),
    /// A person has answered `always` in another session: put these saved entries into force.
    Adopt {
        entry_ids: Vec<String>,
        by: String,
    },
    /// A subscriber counts as somebody there to answer.
    Subscribe,
    /// For the log: a request could not be shown to this user.
    Undelivered {
        approval_id: String,
        user: String,
        why: String,
    },
    /// A subscriber can show this request to nobody. With no other there, it is denied at once.
    Leave {
        approval_id: String,
    },
    /// Switches YOLO on or off; `None` toggles it.
    Yolo {
        on: Option<bool>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Run(Run),
    Pending(Vec<Request>),
    /// What the answer did, in a sentence.
    Answered(String),
    /// It follows `Answered` for the answer `always`, with the ids of the new allowlist entries.
    Saved(Vec<String>),
    Subscribed,
    Noted,
    Rejected(Rejection),
}

/// Why a supervisor did not do what an approver asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    #[error("no request has the id {0}; `hermes-shim pending` lists those that wait")]
    Unknown(String),
    #[error("request {0} was already answered or withdrawn")]
    AlreadyAnswered(String),
    #[error(
        "request {0} does not offer `relax`, which is for a command that can be undone, under \
         profile balanced; approve it once instead"
    )]
    NotOffered(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Failed(String),
}

pub fn write_line(mut writer: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    writer.write_all(&line)
}

/// Reads one message of at most `limit` bytes.
pub fn read_line<T: DeserializeOwned>(reader: &mut impl BufRead, limit: u64) -> io::Result<T> {
    let mut line = Vec::new();
    reader.take(limit).read_until(b'\n', &mut line)?;
    if line.last() != Some(&b'\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line)?)
}
