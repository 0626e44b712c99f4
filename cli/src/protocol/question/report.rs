//! A sensor's report that a file is about to change.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, Summary, detail};
use hermes_shim_preload::wire::{Header, Kind, flag};

use super::codec::invalid;
use super::{Ruling, converse};

/// In the place of a thread: the agent's editor makes the change, in its own time.
pub const EDITOR: i32 = -1;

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

/// The agent has asked its editor to write this absolute path, with any folders that are missing. It
/// is judged and saved now, as if the agent were about to open it.
pub fn report_editors_write(socket: &[u8], path: &Path) -> io::Result<Ruling> {
    let report = |action, details, path: &Path| {
        send(socket, Summary { action, details, thread: EDITOR, actor: 0 }, flag::FOR_AGENT, path)
    };
    let writes = detail::WRITES | detail::TRUNCATES | detail::CREATES;
    let is_missing = |folder: &&Path| folder.symlink_metadata().is_err();
    let missing: Vec<&Path> = path.ancestors().skip(1).take_while(is_missing).collect();
    let Some(existing) = missing.last().and_then(|topmost| topmost.parent()) else {
        return report(Action::Open, writes | detail::FOLLOWS | detail::UNRESOLVED, path);
    };
    if let Some(up) = missing.iter().rev().find(|folder| folder.ends_with("..")) {
        // It leads back out of a folder that is still to be made.
        let above = up.ancestors().nth(2).unwrap_or(existing);
        return report_editors_write(socket, &above.join(path.strip_prefix(up).unwrap_or(path)));
    }
    // The supervisor cannot resolve a path through folders that are still to be made.
    let real = existing.canonicalize()?;
    let below = |path: &Path| real.join(path.strip_prefix(existing).unwrap_or(path));
    for folder in missing.into_iter().rev() {
        if let refusal @ Ruling::Refuse(_) =
            report(Action::Make, detail::FOLDER | detail::NEW, &below(folder))?
        {
            return Ok(refusal);
        }
    }
    report(Action::Open, writes, &below(path))
}
