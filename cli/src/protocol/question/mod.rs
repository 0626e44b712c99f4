//! What sensors ask and what they are told, and how to ask over the sensor socket.

mod codec;
mod endpoint;
mod link;
mod report;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use endpoint::Endpoint;
use hermes_shim_gate::Table;
use hermes_shim_preload::ticket::{self, Ticket};
use hermes_shim_preload::wire::{self, flag, reply};
use hermes_shim_rules::GATE;
use hermes_shim_rules::files::Verb;
pub(super) use link::Link;
pub use report::{EditorsWrite, Report, announce_unseen, request};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    pub cwd: PathBuf,
    pub env: Vec<(OsString, OsString)>,
    pub subject: Subject,
    /// Judge by profile `strict`, whatever the session's is.
    pub strict: bool,
    /// The asker can wait for a person.
    pub can_wait: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Exec(Program),
    /// `target` is one of [`wire::target`].
    Signal {
        target: i32,
        id: i32,
        number: i32,
    },
    Write(PathBuf),
    /// What may be an install script reads or writes a file.
    Install {
        path: PathBuf,
        writes: bool,
    },
    /// A connection that may be a database's.
    Connect(Endpoint),
    /// A change by a running program. The supervisor makes this and the next from [`Report`]s.
    File {
        program: String,
        verb: Verb,
        path: PathBuf,
    },
    /// A file is about to be deleted or emptied, and cannot be saved.
    UnsavedDelete {
        program: String,
        command: String,
        path: PathBuf,
        cause: String,
    },
    MassDelete {
        program: String,
        command: String,
        folders: Vec<PathBuf>,
    },
    Text {
        text: Vec<u8>,
        options: TextOptions,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Program {
    pub path: PathBuf,
    /// With the links of its last component followed.
    pub real_path: PathBuf,
    pub argv: Vec<Vec<u8>>,
    /// It will run in a new child of the asker, not in the asker's place.
    pub spawns: bool,
    /// It is the program that the session starts with.
    pub is_agent: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextOptions {
    pub owner_pid: i32,
    pub timeout: Option<Duration>,
    pub mode: TextMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TextMode {
    Ask,
    /// Ask nobody: the agent or the shell has a prompt of its own.
    GrantsOnly,
    /// The owner of a shell session has confirmed the line, hardline findings and all.
    Confirmed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    /// The notice, unless it is empty, is for the command's stderr.
    Allow {
        notice: String,
    },
    /// Allowed without these environment variables.
    AllowWithout(Vec<String>),
    /// It cannot be settled while the asker stands still.
    Hold,
    Refuse(String),
}

impl Subject {
    pub fn program(&self) -> Option<&Program> {
        if let Self::Exec(program) = self { Some(program) } else { None }
    }
}

impl Program {
    /// Whether the gate sends it to the judge, under any of its names.
    pub fn is_flagged(&self, ticket: &Ticket<'_>) -> bool {
        let first = Path::new(OsStr::from_bytes(self.argv.first().map_or(&[], Vec::as_slice)));
        if ticket.masks && self.argv.iter().any(|word| ticket::holds_mask(word)) {
            return true;
        }
        [&self.path, &self.real_path, first].iter().any(|path| {
            let args = self.argv.iter().skip(1).map(Vec::as_slice);
            path.file_name().is_some_and(|name| ticket.adds(name.as_bytes()))
                || Table::new(GATE).flags_program(ticket.strict, path.as_os_str().as_bytes(), args)
        })
    }

    /// The text of `sh -c TEXT`. It only sorts processes and labels prompts: the judge reads options
    /// for itself.
    pub fn shell_text(&self) -> Option<&[u8]> {
        let names =
            [&self.path, &self.real_path].map(|path| path.file_name().and_then(OsStr::to_str));
        names.into_iter().flatten().find(|name| hermes_shim_rules::hosts::is_shell(name))?;
        text_after_dash_c(&self.argv)
    }
}

/// The text in a shell's arguments, if they have `-c`.
pub fn text_after_dash_c(argv: &[Vec<u8>]) -> Option<&[u8]> {
    let mut words = argv.iter().skip(1);
    let mut has_c = false;
    loop {
        match words.next()?.as_slice() {
            [b'-', b'-', ..] => {}
            [b'-' | b'+', letters @ ..] => {
                has_c |= letters.contains(&b'c');
                if letters.ends_with(b"o") || letters.ends_with(b"O") {
                    words.next();
                }
            }
            text => return has_c.then_some(text),
        }
    }
}

impl Ruling {
    pub const ALLOW: Self = Self::Allow { notice: String::new() };
}

/// Asks the supervisor, and waits for as long as it shows signs of life.
pub fn ask(socket: &[u8], question: &Question) -> io::Result<Ruling> {
    converse(socket, &question.encode(0)?)
}

pub fn ask_for_parent(socket: &[u8], question: &Question) -> io::Result<Ruling> {
    converse(socket, &question.encode(flag::FOR_PARENT)?)
}

fn converse(socket: &[u8], question: &[u8]) -> io::Result<Ruling> {
    let mut stream = Link::open(Path::new(OsStr::from_bytes(socket)), wire::FIRST_BYTE_MS)?;
    stream.write_all(question)?;
    let mut verdict = [0];
    stream.read_exact(&mut verdict)?;
    stream.patience_ms = wire::SILENCE_MS;
    while verdict == [reply::WAITING] {
        stream.read_exact(&mut verdict)?;
    }
    let mut message = Vec::new();
    stream.take(wire::MAX_BODY as u64).read_to_end(&mut message)?;
    Ruling::decode(verdict[0], &message)
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Question(Question),
    Report(Report),
    /// A change that the editor is about to make, and that counts as the agent's.
    AgentsReport(Report),
    Masking(Masking),
}

/// See [`wire::masking`].
#[derive(Debug, PartialEq)]
pub enum Masking {
    Offer(Question),
    Settle,
    Text,
    Restore,
    Expect,
}

/// As [`read_message`], where a report is out of place.
#[cfg(any(test, feature = "fuzzing"))]
pub fn read_question(reader: &mut impl Read) -> io::Result<(Question, bool)> {
    match read_message(reader)? {
        (Message::Question(question), for_parent) => Ok((question, for_parent)),
        _ => Err(codec::invalid("it is not a question")),
    }
}

/// Reads one message, and whether it is sent for the sender's parent.
pub fn read_message(reader: &mut impl Read) -> io::Result<(Message, bool)> {
    let mut header = [0; wire::HEADER_LEN];
    reader.read_exact(&mut header)?;
    let header = wire::Header::decode(&header).map_err(|bad| match bad {
        wire::BadHeader::Garbage => codec::invalid("it is not a question"),
        wire::BadHeader::TooLong => codec::invalid("it is too long"),
        wire::BadHeader::Version(_) => {
            codec::invalid("it comes from another release of the library")
        }
    })?;
    // Room is not taken on the header's word alone.
    let mut body = Vec::with_capacity((header.body_len as usize).min(64 << 10));
    if reader.take(header.body_len.into()).read_to_end(&mut body)? < header.body_len as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let message = match header.kind {
        wire::Kind::File if header.has(flag::FOR_AGENT) => {
            Message::AgentsReport(Report::decode(&header, &body)?)
        }
        wire::Kind::File => Message::Report(Report::decode(&header, &body)?),
        wire::Kind::Masking => Message::Masking(match header.numbers[1] {
            wire::masking::SETTLE => Masking::Settle,
            wire::masking::TEXT => Masking::Text,
            wire::masking::RESTORE => Masking::Restore,
            wire::masking::EXPECT => Masking::Expect,
            _ => Masking::Offer(Question::decode(&header, &body)?),
        }),
        _ => Message::Question(Question::decode(&header, &body)?),
    };
    Ok((message, header.has(flag::FOR_PARENT)))
}
