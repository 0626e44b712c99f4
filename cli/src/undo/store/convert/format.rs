//! Reading a session's folder of format 1. Nothing else in the program knows that format.
//!
//! It holds `session.json`, and journals whose lines are a checksum and JSON: `journal.0` for the
//! session, and one more for each undo and redo. `files/` has the old content of each change.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::undo::model::{FileState, Name, Time};

/// A journal's number, and a number within it.
pub type Id = (u32, u32);

#[derive(Deserialize)]
pub struct Header {
    pub version: u32,
    pub command: String,
    pub workspace: Option<Name>,
    pub cwd: Name,
    pub started_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Step { step: Time, command: String },
    Listed(Time),
    Change(Box<Record>),
    After(After),
    Gap { step: Time, cause: String },
    Undo { is_redo: bool, by_session: bool, time_ms: i64 },
    Dropped { first: Id, last: Id, cause: String },
}

/// A path's state before it changed.
#[derive(Deserialize)]
pub struct Record {
    pub id: Id,
    pub step: Time,
    pub op: Op,
    pub path: Name,
    /// Where a moved thing was. `before` is then its state there.
    pub from: Option<Name>,
    pub before: Option<FileState>,
    #[serde(default)]
    pub content: Kept,
    #[serde(default)]
    pub attributes: Vec<(Name, Name)>,
    #[serde(default)]
    pub reverts: Vec<Id>,
    #[serde(skip)]
    pub after: Option<After>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Create,
    Write,
    Remove,
    Mode,
    Move,
    Swap,
    Witness,
}

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    #[default]
    Unneeded,
    Copy,
    Link,
    /// The old content is the file's start, whose last 4,096 bytes have this XXH3-64.
    Prefix(u64),
    Lost(String),
}

#[derive(Clone, Deserialize)]
pub struct After {
    id: Id,
    #[serde(default)]
    pub outcome: Outcome,
    pub look: Option<FileState>,
    /// The XXH3-64 of its bytes, or for git's index of its entries.
    pub digest: Option<u64>,
    #[serde(default)]
    pub provisional: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    #[default]
    Changed,
    Same,
    Foreign,
    /// The same step went on to move it, and that record knows its state.
    Continued,
}

pub struct Undo {
    pub is_redo: bool,
    pub by_session: bool,
    pub time: Time,
}

#[derive(Default)]
pub struct OldSession {
    pub folder: PathBuf,
    pub commands: HashMap<Time, String>,
    /// The steps in the order of their numbers.
    pub listed: Vec<Time>,
    pub gaps: Vec<(Time, String)>,
    pub records: Vec<Record>,
    pub undos: HashMap<u32, Undo>,
    dropped: Vec<(Id, Id, String)>,
    pub is_damaged: bool,
    /// When its last line was written.
    pub modified: Time,
}

/// A damaged header costs the session's description, and none of its saves.
pub fn read_header(folder: &Path) -> Header {
    let text = fs::read(folder.join("session.json")).unwrap_or_default();
    serde_json::from_slice(&text).unwrap_or_else(|_| {
        let fields: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
        Header {
            version: fields["version"].as_u64().map_or(1, |version| version as u32),
            command: "(unknown: its description cannot be read)".into(),
            workspace: None,
            cwd: Name::default(),
            started_ms: crate::undo::model::now() / 1000,
        }
    })
}

impl OldSession {
    pub fn read(folder: &Path) -> io::Result<Self> {
        let mut session = Self { folder: folder.to_owned(), ..Self::default() };
        for number in 0.. {
            if !session.read_lines(&format!("journal.{number}"), number)? && number > 0 {
                break;
            }
        }
        session.read_lines("dropped", 0)?;
        Ok(session)
    }

    /// False if there is no such file.
    fn read_lines(&mut self, name: &str, journal: u32) -> io::Result<bool> {
        let path = self.folder.join(name);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
            text => text?,
        };
        self.modified = self
            .modified
            .max(crate::base::clock::epoch_ms(path.metadata()?.modified()?) as i64 * 1000);
        for line in text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
            match line.split_at_checked(9) {
                Some((sum, json))
                    if sum[..8] == *format!("{:08x}", xxh3_64(json) as u32).as_bytes() =>
                {
                    // The kinds of line that are not read here say nothing that format 2 needs.
                    if let Ok(line) = serde_json::from_slice(json) {
                        self.add(line, journal);
                    }
                }
                _ => self.is_damaged = true,
            }
        }
        Ok(true)
    }

    fn add(&mut self, line: Line, journal: u32) {
        match line {
            Line::Step { step, command } => drop(self.commands.insert(step, command)),
            Line::Listed(step) => self.listed.push(step),
            Line::Gap { step, cause } => self.gaps.push((step, cause)),
            Line::Dropped { first, last, cause } => self.dropped.push((first, last, cause)),
            Line::Undo { is_redo, by_session, time_ms } => {
                self.undos.insert(
                    journal,
                    Undo { is_redo, by_session, time: time_ms.saturating_mul(1000) },
                );
            }
            Line::Change(record) => {
                let is_plain = |path: &Path| {
                    path.is_absolute()
                        && path.file_name().is_some()
                        && path.iter().all(|name| name != "..")
                };
                let is_in_order = record.id.0 == journal
                    && self.records.last().is_none_or(|last| last.id < record.id);
                match is_in_order
                    && is_plain(&record.path)
                    && record.from.as_deref().is_none_or(is_plain)
                {
                    true => self.records.push(*record),
                    false => self.is_damaged = true,
                }
            }
            Line::After(after) => {
                if let Ok(at) = self.records.binary_search_by_key(&after.id, |record| record.id) {
                    self.records[at].after = Some(after);
                }
            }
        }
    }

    pub fn copy_of(&self, (journal, number): Id) -> PathBuf {
        self.folder.join(format!("files/{journal}.{}/{number}", number / 64))
    }

    pub fn cause_of_loss(&self, id: Id) -> String {
        let noted = self.dropped.iter().find(|(first, last, _)| (first..=last).contains(&&id));
        noted.map_or("its copy is missing from the store".into(), |(_, _, cause)| cause.clone())
    }
}
