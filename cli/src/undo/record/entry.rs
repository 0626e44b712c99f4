//! An open entry, and when a further change falls under it.

use std::path::PathBuf;

use crate::base::procfs::ProcessId;
use crate::undo::format::{Change, ChangeId, Content, Look, Op, StepId};

pub struct Entry {
    pub id: ChangeId,
    pub step: StepId,
    pub op: Op,
    pub before: Option<Box<Look>>,
    pub from: Option<PathBuf>,
    pub content: Content,
    /// The recorder's count of barriers when it opened.
    pub barrier: u64,
    pub state: State,
    /// The `ctime` that was last recorded for it while it was open; 0 if it was absent.
    pub recorded: Option<i64>,
    /// For a rename, the entry of what it replaces. Both succeed or fail together.
    pub replaced: Option<Box<Entry>>,
    /// A dead supervisor opened it.
    pub is_inherited: bool,
}

/// What the session has done to the path since.
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    pub is_gone: bool,
    pub is_folder: bool,
    /// This step made the inode that is there now.
    pub is_own: bool,
    /// How many of the session's descriptors for writing are open, or about to be.
    pub writers: u16,
    /// It has taken over a file that was open for writing, so it is needed even if its call fails.
    pub has_older_writer: bool,
    /// How many of the session's renames onto it are still to be seen.
    pub arrivals: u16,
    /// Somebody else's change would be noticed.
    pub is_watched: bool,
    /// It was modified while the session had it closed.
    pub is_suspect: bool,
    pub is_foreign: bool,
    /// This process has said that it will change the path, and has not yet been seen to. It may be
    /// asking its user, so the entry outlasts its step.
    pub foretold_by: Option<ProcessId>,
    /// The number of the last attempt that fell under it.
    pub attempt: u32,
}

impl Entry {
    pub fn new(change: Change, barrier: u64, state: State) -> Self {
        let Change { id, step, op, before, from, content, .. } = change;
        let (before, from) = (before.map(Box::new), from.map(|from| from.0));
        Self {
            id,
            step,
            op,
            before,
            from,
            content,
            barrier,
            state,
            recorded: None,
            replaced: None,
            is_inherited: false,
        }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self.content, Content::Copy | Content::Link)
    }

    /// Whether the very thing that it saved is at the path, unchanged.
    pub fn is_still_at(&self, now: Option<&Look>) -> bool {
        self.before.as_ref().zip(now).is_some_and(|(before, now)| {
            let is_linked = self.content == Content::Link && before.stamp() == now.stamp();
            let is_same_folder = before.is_folder() && before.inode == now.inode;
            before.has_form_of(now) && (is_linked || is_same_folder || before.is_untouched(now))
        })
    }

    /// Whether all that was at the path can be put back from this entry alone.
    fn is_whole(&self) -> bool {
        match (self.op, &self.before) {
            (Op::Create, _) => true,
            (Op::Write | Op::Remove, Some(before)) => self.is_stored() || !before.is_file(),
            _ => false,
        }
    }

    /// Whether the same step's next change needs no record. `now` is what is at the path.
    pub fn absorbs(&self, next: &Next, now: Option<&Look>, barrier: u64) -> bool {
        let state = self.state;
        if state.is_foreign || self.from.is_some() || state.is_gone && now.is_some() {
            return false;
        }
        if state.is_folder || next.is_folder {
            // Undo retraces moves one by one, and needs each folder to exist just when it did.
            let is_unseen = self.op == Op::Create && self.barrier == barrier;
            return match next.op {
                Op::Mode => matches!(self.op, Op::Mode | Op::Create),
                _ => is_unseen,
            };
        }
        let was_shared = self.before.as_ref().is_some_and(|before| before.has_other_names());
        let is_shared =
            now.is_some_and(Look::has_other_names) && !(state.is_own && next.op == Op::Remove);
        let is_same_file = self.before.as_deref().map(Look::identity) == now.map(Look::identity);
        match (next.op, &self.content) {
            (Op::Create, _) => self.is_whole() && !was_shared,
            (Op::Mode, _) if self.op == Op::Mode => true,
            (Op::Write | Op::Mode, Content::Lost(_)) => true,
            _ if !state.is_watched => false,
            (Op::Write, Content::Prefix(_)) => next.appends,
            (Op::Write, _) if self.op == Op::Write && is_same_file => self.is_whole(),
            _ => self.is_whole() && !is_shared,
        }
    }
}

/// A change of one path.
#[derive(Clone, Copy)]
pub struct Next {
    pub op: Op,
    pub is_folder: bool,
    pub appends: bool,
    /// It is heard of after the content has changed, so a copy would be a false one.
    pub is_late: bool,
}

impl Next {
    pub fn on(op: Op, look: &Look) -> Self {
        Self { op, is_folder: look.is_folder(), appends: false, is_late: false }
    }

    pub fn creation(is_folder: bool) -> Self {
        Self { op: Op::Create, is_folder, appends: false, is_late: false }
    }
}
