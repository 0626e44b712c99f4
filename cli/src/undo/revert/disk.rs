//! The real files. Each change is saved and written to the undo's own journal before it is made.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use nix::fcntl::{RenameFlags, renameat, renameat2};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::restore::{self, Restorer};
use super::siblings::Siblings;
use super::tree::{Goal, Tree};
use crate::base::clock::now_ms;
use crate::undo::blobs::{Blobs, Means};
use crate::undo::bytes;
use crate::undo::format::{
    After, Change, ChangeId, Content, Line, Look, Op, Outcome, Stamp, StepId,
};
use crate::undo::history::{History, Record};
use crate::undo::journal::Writer;
use crate::undo::spot::{self, Spot};

/// Up to this size, a restored file's digest is recorded, for redo to tell an edit from a `touch`.
const LARGEST_DIGESTED: u64 = 1 << 20;

pub struct Disk<'h> {
    history: &'h History,
    journal: Writer,
    last_id: ChangeId,
    step: StepId,
    blobs: Blobs,
    siblings: Siblings<'h>,
    /// Folders that no record speaks of, made so that something could go back into them.
    implied: Vec<PathBuf>,
}

impl<'h> Disk<'h> {
    pub fn open(
        history: &'h History,
        chosen: &[&Record],
        is_redo: bool,
        by_session: bool,
    ) -> io::Result<Self> {
        let (session, time_ms) = (&history.session, now_ms());
        let number = session.journals().count() as u32;
        let mut journal = Writer::open(&session.journal(number))?;
        journal.add(&Line::Undo { is_redo, by_session, time_ms });
        journal.flush()?;
        session.forget_size();
        let (blobs, siblings) = (Blobs::of(&session.dir), Siblings::new(history, chosen));
        Ok(Self {
            history,
            journal,
            last_id: ChangeId(number, 0),
            step: time_ms * 1000,
            blobs,
            siblings,
            implied: Vec::new(),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        for spot in self.implied.iter().rev().filter_map(|folder| Spot::open(folder).ok()) {
            // It stays if anything is in it.
            let _ = unlinkat(&spot.folder, &*spot.name, UnlinkatFlags::RemoveDir);
        }
        self.history.session.forget_size();
        self.journal.flush()
    }

    fn change(
        &mut self,
        op: Op,
        path: &Path,
        before: Option<&Look>,
        reverts: &[ChangeId],
    ) -> Change {
        self.last_id.1 += 1;
        Change {
            reverts: reverts.to_vec(),
            ..Change::new(self.last_id, self.step, op, path, before.cloned())
        }
    }

    /// Writes the change, does `work`, and writes what came of it.
    fn perform(
        &mut self,
        change: Change,
        spot: &Spot,
        work: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<Option<Look>> {
        let (id, path, is_atomic) = (change.id, change.path.0.clone(), change.op != Op::Write);
        self.journal.add(&Line::Change(change));
        match self.journal.flush().and_then(|()| work(self)) {
            // Half written, it keeps its copy, and counts as cut off.
            Err(error) if !is_atomic => return Err(error),
            Err(error) => {
                self.journal.add(&Line::After(After::new(id, Outcome::Same)));
                let _ = self.blobs.remove(id);
                return Err(error);
            }
            Ok(()) => {}
        }
        let look = spot.look()?;
        let small = look.as_ref().filter(|look| {
            look.is_file() && (look.size <= LARGEST_DIGESTED || crate::undo::git::is_index(&path))
        });
        let digest =
            small.and_then(|look| bytes::digest(&path, &spot.read().ok()?, look.size).ok());
        self.journal.add(&Line::After(After {
            look: look.clone(),
            digest,
            ..After::new(id, Outcome::Changed)
        }));
        Ok(look)
    }
}

impl<'h> Tree<'h> for Disk<'h> {
    fn look(&mut self, path: &Path) -> io::Result<Option<Look>> {
        spot::look(path)
    }

    fn read(&mut self, path: &Path) -> io::Result<File> {
        Spot::open(path)?.read()
    }

    fn names(&mut self, folder: &Path) -> io::Result<Vec<OsString>> {
        Spot::open(folder)?.names()
    }

    fn put(
        &mut self,
        path: &Path,
        now: Option<&Look>,
        goal: &Goal<'h>,
    ) -> io::Result<Option<Look>> {
        let spot = Spot::make(path, &mut self.implied)?;
        let op = match (now, &goal.look) {
            (None, _) => Op::Create,
            (Some(_), None) => Op::Remove,
            (Some(now), Some(_))
                if now.is_folder() || goal.source.is_none() && goal.tail.is_none() =>
            {
                Op::Mode
            }
            _ if goal.source.is_none() || goal.is_in_place(now) => Op::Write,
            _ => Op::Remove,
        };
        let mut change = self.change(op, path, now, &goal.reverts);
        self.blobs.save(
            &mut change,
            &spot,
            Means { may_link: true, max_copy: u64::MAX, make_room: &mut |_| true },
        );
        if let Content::Lost(cause) = &change.content {
            return Err(io::Error::other(format!("what is there now cannot be saved: {cause}")));
        }
        let then = self.perform(change, &spot, |disk| {
            let sibling = disk.siblings.find(goal).filter(|_| op != Op::Write);
            let restorer = Restorer { history: disk.history, spot: &spot, now, goal };
            restore::with_rights(&[&spot], || restorer.apply(op, sibling.as_deref()))
        })?;
        self.siblings.note(path, goal);
        Ok(then)
    }

    fn shift(
        &mut self,
        from: &Path,
        to: &Path,
        look: &Look,
        swaps: bool,
        reverts: ChangeId,
    ) -> io::Result<()> {
        let (source, target) = (Spot::open(from)?, Spot::make(to, &mut self.implied)?);
        let mut change =
            self.change(if swaps { Op::Swap } else { Op::Move }, to, Some(look), &[reverts]);
        change.from = Some(from.into());
        let flags =
            if swaps { RenameFlags::RENAME_EXCHANGE } else { RenameFlags::RENAME_NOREPLACE };
        self.perform(change, &target, |_| {
            restore::with_rights(&[&source, &target], || rename(&source, &target, flags))
        })?;
        self.siblings.follow_move(from, to, swaps);
        Ok(())
    }

    fn mark(&mut self, path: &Path, reverts: &[ChangeId]) {
        let change = self.change(Op::Witness, path, None, reverts);
        let after = After::new(change.id, Outcome::Changed);
        self.journal.add(&Line::Change(change));
        self.journal.add(&Line::After(after));
    }

    fn note_same(&mut self, now: Stamp, was: Stamp) {
        self.siblings.aliases.add(now, was);
        self.journal.add(&Line::Same { now, was });
    }
}

/// Some file systems take no flags. That nothing is in the way was checked a moment ago.
pub(super) fn rename(from: &Spot, to: &Spot, flags: RenameFlags) -> io::Result<()> {
    match renameat2(&from.folder, &*from.name, &to.folder, &*to.name, flags) {
        Err(nix::Error::EINVAL) if flags == RenameFlags::RENAME_NOREPLACE => {
            Ok(renameat(&from.folder, &*from.name, &to.folder, &*to.name)?)
        }
        renamed => Ok(renamed?),
    }
}
