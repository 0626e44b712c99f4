//! The board: memory that a session's processes share with its supervisor, to report changes of
//! files without a connection for each.
//!
//! A process takes a free slot, writes the bytes that it would have sent, and marks it ready. If
//! it must wait, it watches one of the answers. No process ever waits for another's slot, so one
//! that is stopped or killed halfway costs that slot and no more. The keeper holds the memory, so
//! reports outlast a supervisor. All in it is as trustworthy as the session: not at all.

#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

pub const SLOTS: usize = 64;
pub const SLOT_ROOM: usize = 1020;
pub const UNSAVED_ROOM: usize = 2000;
/// Beside the sensors' socket: the unsaved places, for a process that has not joined.
pub const UNSAVED_FILE: &str = "unsaved";
/// Beside that socket too: made by a process that has gone on without reporting a change.
pub const UNREPORTED_FOLDER: &str = "unreported";
/// In a process's number: it must wait even for a file that it creates.
pub const ALWAYS_WAITS: u32 = 1 << 31;

#[repr(C)]
pub struct Board {
    /// A bit for each slot.
    pub taken: AtomicU64,
    pub ready: AtomicU64,
    /// Orders the reports.
    pub sequence: AtomicU32,
    /// One of [`listener`], and a futex.
    pub listener: AtomicU32,
    /// Lower numbers were given out by a supervisor that has died.
    pub first_actor: AtomicU32,
    pub next_actor: AtomicU32,
    /// Changes whenever what a step made may have stopped being its own.
    pub epoch: AtomicU32,
    pub unsaved_len: AtomicU32,
    /// It only grows, or becomes empty for good. See [`is_unsaved`].
    pub unsaved: [AtomicU8; UNSAVED_ROOM],
    /// Futexes. See [`answer`].
    pub answers: [AtomicU32; 256],
    pub slots: [Slot; SLOTS],
}

#[repr(C)]
pub struct Slot {
    pub sequence: AtomicU32,
    pub bytes: [AtomicU8; SLOT_ROOM],
}

/// What the supervisor's thread is doing.
pub mod listener {
    pub const ASLEEP: u32 = 0;
    /// It will look again in a moment by itself.
    pub const NAPPING: u32 = 1;
    pub const AWAKE: u32 = 2;
}

/// The state of a report that is waited for.
pub mod answer {
    pub const SPINNING: u32 = 1;
    pub const SLEEPING: u32 = 2;
    pub const ABANDONED: u32 = 3;
    pub const GO_ON: u32 = 4;
    /// It takes a person, a message or some time.
    pub const USE_SOCKET: u32 = 5;

    /// A word holds the report's sequence number too, so that no late answer is mistaken.
    pub const fn word(sequence: u32, state: u32) -> u32 {
        sequence << 3 | state
    }
}

impl Board {
    pub fn answer(&self, sequence: u32) -> &AtomicU32 {
        self.answers.get(usize::from(sequence as u8)).unwrap_or(&self.sequence)
    }
}

/// Whether nothing at or below a path is saved. The list holds folders, each after `-` (unsaved) or
/// `+` (saved) and before a NUL, and the deepest decides.
pub fn is_unsaved(list: &[u8], path: &[u8]) -> bool {
    let lies_in = |inner: &[u8], outer: &[u8]| {
        inner.strip_prefix(outer).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
    };
    let mut deepest = (0, false);
    for entry in list.split(|&byte| byte == 0) {
        match entry {
            [b'+', folder @ ..] if lies_in(folder, path) => return false,
            [sign, folder @ ..] if lies_in(path, folder) && folder.len() >= deepest.0 => {
                deepest = (folder.len(), *sign == b'-');
            }
            _ => {}
        }
    }
    deepest.1
}

#[cfg(test)]
mod tests {
    use super::is_unsaved;

    #[test]
    fn the_deepest_folder_decides() {
        let list = b"-/tmp\0+/tmp/a/home\0-/tmp/a/home/.cache\0";
        for unsaved in ["/tmp/x", "/tmp/a/homely", "/tmp/a/home/.cache/pip"] {
            assert!(is_unsaved(list, unsaved.as_bytes()), "{unsaved}");
        }
        for saved in ["/tmpfile", "/tmp/a/home/notes", "/tmp/a", "/etc"] {
            assert!(!is_unsaved(list, saved.as_bytes()), "{saved}");
        }
    }
}
