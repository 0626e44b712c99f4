//! A sensor's report that a file is about to change.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hermes_shim_preload::change::{Action, Summary, detail};
use hermes_shim_preload::wire::{Header, Kind, flag};

use super::codec::invalid;
use super::{Ruling, converse};

#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub summary: Summary,
    pub first: PathBuf,
    /// The other path of a rename or a link, or what [`Self::editors_text`] reads.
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

    /// Whether it is about an [`EditorsWrite`].
    pub fn is_editors(&self) -> bool {
        self.summary.thread < 0
    }

    /// The size and the sum of the text that an editor is asked to write.
    pub fn editors_text(&self) -> Option<(u64, blake3::Hash)> {
        let text = self.second.to_str().filter(|_| self.is_editors())?;
        let (size, sum) = text.split_once(' ')?;
        Some((size.parse().ok()?, sum.parse().ok()?))
    }
}

fn send(
    socket: &[u8],
    summary: Summary,
    flags: u8,
    first: &Path,
    second: &str,
) -> io::Result<Ruling> {
    let body = [first.as_os_str().as_bytes(), b"\0", second.as_bytes(), b"\0\0"].concat();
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
    send(socket, Summary { action, details: 0, thread: 0, actor: 0 }, 0, Path::new(""), "")
}

/// Tells the supervisor that this process is about to become a program that the library cannot enter.
pub fn announce_unseen(socket: &[u8], program: &Path) -> io::Result<Ruling> {
    send(
        socket,
        Summary { action: Action::Unseen, details: 0, thread: 0, actor: 0 },
        0,
        program,
        "",
    )
}

/// A write that the agent asks of its editor.
#[derive(Clone, Copy)]
pub struct EditorsWrite {
    /// It stands in the place of a thread's number, and is negative.
    id: i32,
}

impl EditorsWrite {
    pub fn numbered(number: u32) -> Self {
        Self { id: number as i32 | i32::MIN }
    }

    /// Has this absolute path, with any folders that are missing, judged and saved now, as if the
    /// agent were about to open it.
    pub fn announce(self, socket: &[u8], path: &Path, text: &str) -> io::Result<Ruling> {
        let open = |details: u16, path: &Path| {
            let details = details | detail::TRUNCATES | detail::CREATES;
            let text = format!("{} {}", text.len(), blake3::hash(text.as_bytes()));
            send(socket, self.summary(Action::Open, details), flag::FOR_AGENT, path, &text)
        };
        let is_missing = |folder: &&Path| folder.symlink_metadata().is_err();
        let missing: Vec<&Path> = path.ancestors().skip(1).take_while(is_missing).collect();
        let Some(existing) = missing.last().and_then(|topmost| topmost.parent()) else {
            return open(detail::FOLLOWS | detail::UNRESOLVED, path);
        };
        if let Some(up) = missing.iter().rev().find(|folder| folder.ends_with("..")) {
            // It leads back out of a folder that is still to be made.
            let above = up.ancestors().nth(2).unwrap_or(existing);
            return self.announce(socket, &above.join(path.strip_prefix(up).unwrap_or(path)), text);
        }
        // The supervisor cannot resolve a path through folders that are still to be made.
        let real = existing.canonicalize()?;
        let below = |path: &Path| real.join(path.strip_prefix(existing).unwrap_or(path));
        for folder in missing.into_iter().rev() {
            let summary = self.summary(Action::Make, detail::FOLDER | detail::NEW);
            let ruling = send(socket, summary, flag::FOR_AGENT, &below(folder), "")?;
            if matches!(ruling, Ruling::Refuse(_)) {
                return Ok(ruling);
            }
        }
        open(0, &below(path))
    }

    /// Passes on the editor's answer, or says that the editor will not be asked after all.
    pub fn conclude(self, socket: &[u8], has_written: bool) -> io::Result<Ruling> {
        let action = if has_written { Action::Written } else { Action::Failed };
        send(socket, self.summary(action, 0), flag::FOR_AGENT, Path::new(""), "")
    }

    fn summary(self, action: Action, details: u16) -> Summary {
        Summary { action, details, thread: self.id, actor: 0 }
    }
}
