//! A sensor's report that a file is about to change.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, Summary};
use hermes_shim_preload::wire::{Header, Kind, flag};

use super::codec::invalid;
use super::{Ruling, converse};

/// In the place of a thread: the write is only foretold, and may come much later.
pub const FORETOLD: i32 = -1;

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub summary: Summary,
    pub first: PathBuf,
    /// Empty but for a rename or a link.
    pub second: PathBuf,
    /// The spelling that the gate flags, or empty.
    pub flagged: PathBuf,
}

impl Report {
    pub fn decode(header: &Header, body: &[u8]) -> io::Result<Self> {
        let summary =
            Summary::decode(header.numbers).ok_or_else(|| invalid("it is no known change"))?;
        let mut fields =
            body.split(|&byte| byte == 0).map(|field| PathBuf::from(OsStr::from_bytes(field)));
        let mut next = || fields.next().ok_or_else(|| invalid("a field is missing"));
        Ok(Self { summary, first: next()?, second: next()?, flagged: next()? })
    }
}

fn send(socket: &[u8], summary: Summary, flags: u8, path: &Path) -> io::Result<Ruling> {
    let body = [path.as_os_str().as_bytes(), b"\0\0\0"].concat();
    let header = Header {
        kind: Kind::File,
        flags: flags | flag::WAIT,
        numbers: summary.encode(),
        body_len: body.len() as u32,
    };
    converse(socket, &[header.encode().as_slice(), &body].concat())
}

/// Has the supervisor do a [`Action::Checkpoint`] or a [`Action::Settle`].
pub fn request(socket: &[u8], action: Action) -> io::Result<Ruling> {
    send(socket, Summary { action, details: 0, thread: 0, actor: 0 }, 0, Path::new(""))
}

/// Tells the supervisor that this process is about to become a program that the library cannot enter.
pub fn announce_unseen(socket: &[u8], program: &Path) -> io::Result<Ruling> {
    send(socket, Summary { action: Action::Unseen, details: 0, thread: 0, actor: 0 }, 0, program)
}
