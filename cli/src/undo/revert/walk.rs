//! Retracing records from the newest to the oldest.
//!
//! To take each back in turn would be right, and would write a file once for every time that it was
//! changed. So a path's records are merged into one pending goal for as long as each begins just
//! where the one before it ended. Goals are reached at the end, or when a move or a file with
//! several names makes the order matter.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use super::checks::{Checks, Trouble};
use super::tree::{Goal, Tree};
use super::{Deed, Options};
use crate::undo::format::{Content, Look, Op, Outcome, StepId};
use crate::undo::history::{History, Record};
use crate::undo::tree_map::TreeMap;

const OWNERS_RIGHTS: u32 = 0o700;

/// What a walk did and did not do.
#[derive(Default)]
pub struct Trail {
    pub done: Vec<(PathBuf, Deed)>,
    pub left: Vec<Left>,
}

pub struct Left {
    pub path: PathBuf,
    pub step: StepId,
    pub cause: String,
}

struct Pending<'h> {
    /// Says what must be at the path now.
    newest: &'h Record,
    goal: Goal<'h>,
}

pub struct Walk<'a, 'h> {
    checks: Checks<'a, 'h>,
    options: Options<'a>,
    pending: TreeMap<Pending<'h>>,
    trail: Trail,
    /// How many records are dealt with, and of how many.
    progress: (usize, usize),
}

impl<'a, 'h> Walk<'a, 'h> {
    pub fn new(history: &'h History, tree: &'a mut dyn Tree<'h>, options: Options<'a>) -> Self {
        Self {
            checks: Checks::new(history, tree),
            options,
            pending: TreeMap::default(),
            trail: Trail::default(),
            progress: (0, 0),
        }
    }

    pub fn retrace(mut self, records: &[&'h Record]) -> Trail {
        self.progress.1 = records.len();
        let looks = |record: &&'h Record| record.change.before.iter().chain(record.look_after());
        let shared: HashSet<(u64, u64)> = records
            .iter()
            .flat_map(looks)
            .filter(|look| look.has_other_names())
            .map(Look::identity)
            .collect();
        for record in records.iter().rev() {
            let path = &*record.change.path;
            if let Some(from) = &record.change.from {
                self.reach_around(&[path, from]);
                let moved = self.move_back(record, from);
                self.conclude(path, record, 1, moved);
            } else if record.change.op == Op::Witness {
                let agrees = self.hear_witness(record);
                self.conclude(path, record, 1, agrees);
            } else if looks(record).any(|look| shared.contains(&look.identity())) {
                self.reach_around(&[path]);
                self.defer(record);
                self.reach_around(&[path]);
            } else {
                self.defer(record);
            }
        }
        self.reach_around(&[Path::new("")]);
        self.trail
    }

    fn defer(&mut self, record: &'h Record) {
        let path = &*record.change.path;
        if self.pending.get(path).is_some_and(|pending| !pending.continues_from(record)) {
            self.reach_around(&[path]);
        }
        if self.pending.get(path).is_none() {
            self.pending.insert(path, Pending { newest: record, goal: Goal::default() });
        }
        self.pending.get_mut(path).into_iter().for_each(|pending| pending.goal.extend(record));
    }

    /// Reaches the goals at, below and above the paths: removals from the inside out, then the rest.
    fn reach_around(&mut self, tops: &[&Path]) {
        let mut paths: Vec<PathBuf> =
            tops.iter().flat_map(|top| self.pending.paths_from(top)).collect();
        let above = tops.iter().flat_map(|top| top.ancestors().skip(1));
        paths.extend(above.filter(|folder| self.pending.get(folder).is_some()).map(Path::to_owned));
        paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
        let goals = paths
            .into_iter()
            .filter_map(|path| self.pending.remove(&path).map(|pending| (path, pending)));
        let mut goals: Vec<(u8, PathBuf, Pending<'h>)> =
            goals.map(|(path, pending)| (pending.phase(), path, pending)).collect();
        goals.sort_by_key(|(phase, ..)| *phase);
        goals
            .chunk_by_mut(|a, b| a.0 == b.0)
            .filter(|phase| phase[0].0 % 2 == 1)
            .for_each(<[_]>::reverse);
        for (_, path, Pending { newest, goal }) in goals {
            let reached = self.reach(&path, newest, &goal);
            self.conclude(&path, newest, goal.reverts.len(), reached);
        }
    }

    fn reach(&mut self, path: &Path, newest: &Record, goal: &Goal<'h>) -> Result<(), Trouble> {
        let now = self.checks.tree.look(path)?;
        let is_expected =
            self.checks.is_as_left(path, newest, now.as_ref())? || self.checks.was_cut_off(newest);
        let is_shared = goal.look.iter().chain(&now).any(Look::has_other_names);
        // A folder that somebody has made again serves as well as the old one.
        let is_remade = !is_expected
            && newest.look_after().is_none()
            && [&now, &goal.look].iter().all(|look| look.as_ref().is_some_and(Look::is_folder));
        if !(is_expected && is_shared) && self.checks.is_reached(path, now.as_ref(), goal)
            || is_remade
        {
            self.checks.tree.mark(path, &goal.reverts);
            self.checks.note_equal(now.as_ref(), goal);
            return Ok(());
        }
        self.checks.can_reach(path, now.as_ref(), goal)?;
        if !is_expected && !self.options.force {
            return Err(self.checks.changed_since(newest, now.as_ref()));
        }
        let now = self.clear_the_way(path, now, goal.look.as_ref())?;
        let then = self.checks.tree.put(path, now.as_ref(), goal)?;
        self.checks.note_equal(then.as_ref(), goal);
        let is_only_mode = goal.source.is_none() && goal.tail.is_none();
        let deed = goal
            .look
            .as_ref()
            .map_or(Deed::Removed, |_| if is_only_mode { Deed::Mode } else { Deed::Restored });
        self.trail.done.push((path.to_owned(), deed));
        Ok(())
    }

    /// Empties a folder that is to go, and removes what no rename can replace. Returns what is left.
    fn clear_the_way(
        &mut self,
        path: &Path,
        now: Option<Look>,
        wanted: Option<&Look>,
    ) -> Result<Option<Look>, Trouble> {
        let Some(look) = now
            .as_ref()
            .filter(|now| wanted.is_none_or(|wanted| wanted.is_folder() != now.is_folder()))
        else {
            return Ok(now);
        };
        if look.is_folder() {
            for (inner, look) in self.checks.leftovers(path, self.options.force)? {
                self.checks.tree.put(&inner, Some(&look), &Goal::default())?;
                self.trail.done.push((inner, Deed::Removed));
            }
        }
        match wanted {
            Some(_) => Ok(self.checks.tree.put(path, Some(look), &Goal::default())?),
            None => Ok(now),
        }
    }

    fn move_back(&mut self, record: &Record, from: &Path) -> Result<(), Trouble> {
        let (to, swaps) = (&*record.change.path, record.change.op == Op::Swap);
        let (moved, occupant) = (self.checks.tree.look(to)?, self.checks.tree.look(from)?);
        let is_it = |look: &Option<Look>| {
            look.as_ref().is_some_and(|look| self.checks.is_same_thing(look, record))
        };
        if is_it(&occupant) && !is_it(&moved) {
            self.checks.tree.mark(to, &[record.change.id]);
            return Ok(());
        }
        let is_expected = self.checks.is_as_left(to, record, moved.as_ref())?;
        let Some(moved) = moved.as_ref().filter(|_| is_expected || self.options.force) else {
            return Err(self.checks.changed_since(record, moved.as_ref()));
        };
        if !self.options.force {
            self.checks.has_gained_nothing(to, record, moved)?;
        }
        if let Some(occupant) = occupant.filter(|_| !swaps) {
            if !self.options.force {
                return Err(Trouble(format!("something else is at {} now", from.display())));
            }
            self.clear_the_way(from, Some(occupant.clone()), None)?;
            self.checks.tree.put(from, Some(&occupant), &Goal::default())?;
        }
        self.checks.tree.shift(to, from, moved, swaps, record.change.id)?;
        self.trail.done.push((from.to_owned(), Deed::Moved));
        Ok(())
    }

    fn hear_witness(&mut self, record: &Record) -> Result<(), Trouble> {
        let path = &*record.change.path;
        if !record.change.reverts.is_empty() {
            self.checks.tree.mark(path, &[record.change.id]);
            return Ok(());
        }
        self.reach_around(&[path]);
        let now = self.checks.tree.look(path)?;
        match self.options.force || self.checks.is_as_left(path, record, now.as_ref())? {
            true => Ok(()),
            false => {
                Err(Trouble("somebody has committed, staged or switched branches since".into()))
            }
        }
    }

    fn conclude(
        &mut self,
        path: &Path,
        record: &Record,
        count: usize,
        result: Result<(), Trouble>,
    ) {
        if let Err(Trouble(cause)) = result {
            self.trail.left.push(Left { path: path.to_owned(), step: record.change.step, cause });
        }
        self.progress.0 += count;
        self.options.progress.inspect(|tell| tell(self.progress.0, self.progress.1));
    }
}

impl Pending<'_> {
    /// Whether an older record ended just where this goal begins, and one step still reaches both.
    fn continues_from(&self, older: &Record) -> bool {
        let is_lost = |record: &Record| matches!(record.change.content, Content::Lost(_));
        let kinds =
            [self.newest.look_after(), self.goal.look.as_ref(), older.change.before.as_ref()];
        let is_folder =
            |wanted: bool| kinds.iter().flatten().any(|look| look.is_folder() == wanted);
        let is_seamless = match (older.look_after(), &self.goal.look) {
            (Some(after), Some(before)) => {
                after.has_form_of(before) && (after.is_folder() || after.is_untouched(before))
            }
            (after, before) => after.is_none() && before.is_none(),
        };
        is_seamless
            && older.after.as_ref().is_some_and(|after| after.outcome != Outcome::Foreign)
            && !is_lost(older)
            && !(is_folder(true) && is_folder(false))
    }

    /// Folders are opened up first and closed last. Odd phases go from the inside out.
    fn phase(&self) -> u8 {
        match (&self.goal.look, self.newest.look_after()) {
            (None, _) => 1,
            (Some(goal), Some(_)) if goal.is_folder() => {
                if goal.mode & OWNERS_RIGHTS == OWNERS_RIGHTS { 0 } else { 3 }
            }
            _ => 2,
        }
    }
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self(match error.raw_os_error() {
            Some(libc::ELOOP | libc::ENOTDIR) => {
                "a link or a file has taken the place of a folder above it".into()
            }
            _ => crate::undo::blobs::cause(&error),
        })
    }
}
