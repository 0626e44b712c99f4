//! Writes that an editor makes for the agent, in its own time.
//!
//! The editor's user saves through the same process, so no watch can tell the two apart. What can
//! is the text that the agent sent, and the editor's answer.

use std::path::{Path, PathBuf};

use super::Recorder;
use super::ledger::OpenPath;
use crate::undo::model::{Content, DelegatedWrite, FileState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Awaited,
    Written,
    /// The editor said that it has written, but the text is only in its buffer.
    Buffered,
    Failed,
}

#[derive(Clone, Debug)]
pub struct Delegation {
    pub write: DelegatedWrite,
    pub answer: Answer,
}

/// What is at the path of a delegated write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    /// What the agent asked for.
    AsAsked,
    Untouched,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// What is there is the agent's doing, if it is a change at all.
    Over,
    /// What is there may be the user's doing.
    Mixed,
    Pending,
    /// It is pending, and nobody will look again: the editor outlives the session.
    Promised,
}

impl Delegation {
    pub fn new(write: DelegatedWrite) -> Self {
        Self { write, answer: Answer::Awaited }
    }

    pub fn progress(&self, sight: Sight, is_last_look: bool) -> Progress {
        match (sight, self.answer) {
            (Sight::AsAsked, _) | (Sight::Untouched, Answer::Failed) => Progress::Over,
            // The editor has formatted the text.
            (Sight::Other, Answer::Written) => Progress::Over,
            (Sight::Other, Answer::Buffered | Answer::Failed) => Progress::Mixed,
            _ if !is_last_look => Progress::Pending,
            (Sight::Other, Answer::Awaited) => Progress::Mixed,
            (Sight::Untouched, _) if self.write.text.is_none() => Progress::Over,
            (Sight::Untouched, _) => Progress::Promised,
        }
    }

    /// What the file will be once the editor has written it.
    pub fn promised_state(&self, present: Option<&FileState>) -> Option<FileState> {
        let (size, sum) = self.write.text?;
        let owner = (nix::unistd::geteuid().as_raw(), nix::unistd::getegid().as_raw());
        let new = FileState { mode: libc::S_IFREG | 0o644, owner, ..FileState::default() };
        let file = present.cloned().unwrap_or(new);
        Some(FileState { size, content: Content::Summed(sum), mtime: 0, ctime: 0, ..file })
    }
}

impl Recorder {
    /// The editor has answered. Its paths are looked at now, before the user can save again.
    pub fn conclude_delegated(&self, id: i32, has_written: bool) {
        let mut ledger = self.ledger();
        let mut paths: Vec<PathBuf> = Vec::new();
        for (path, open) in ledger.paths.iter_mut() {
            if let Some(delegation) = open.delegation.as_mut().filter(|it| it.write.id == id) {
                delegation.answer = if has_written { Answer::Written } else { Answer::Failed };
                paths.push(path.to_owned());
            }
        }
        drop(ledger);
        self.close_now(&paths);
    }

    /// A new write must not take over what has become of an earlier one.
    pub(super) fn close_delegated_at(&self, path: &Path) {
        let is_delegated = |open: &OpenPath| open.delegation.is_some();
        if self.ledger().paths.get(path).is_some_and(is_delegated) {
            self.close_now(&[path.to_owned()]);
        }
    }
}
