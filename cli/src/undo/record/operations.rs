//! From an operation to the entries that it opens.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hermes_shim_rules::files::is_draft;

use super::entry::{Next, State};
use super::opening::SHREDDED;
use super::{Coverage, Doer, Operation, Recorder};
use crate::undo::format::{Change, Content, Line, Look, Op};
use crate::undo::spot::{self, Spot};
use crate::undo::tree_map::rebase;

/// A draft that no sensor saw being made is the step's own if it is this young.
const DRAFT_LIFE: Duration = Duration::from_secs(10);

/// Why the old content is not saved.
type Failure = Option<String>;

fn was_just_written(look: &Look) -> bool {
    let written = UNIX_EPOCH + Duration::from_nanos(look.mtime.max(0) as u64);
    written.elapsed().is_ok_and(|age| age < DRAFT_LIFE)
}

impl Recorder {
    pub(super) fn record(
        &mut self,
        doer: &Doer<'_>,
        operation: Operation<'_>,
        coverage: &mut Coverage,
    ) -> io::Result<Failure> {
        self.begin_attempt(doer);
        let existing = |path: &Path| {
            let spot = Spot::open(path)?;
            Ok::<_, io::Error>((spot.look()?.ok_or(nix::Error::ENOENT)?, spot))
        };
        let path = match operation {
            Operation::Create { path, is_folder, opens } => {
                let state = self.create(doer, path, is_folder, true);
                state.writers = state.writers.saturating_add(opens.into());
                return Ok(None);
            }
            Operation::Write { path, appends, opens } => {
                let (look, spot) = existing(path)?;
                let is_late = !opens && doer.habits.truncates_late && was_just_written(&look);
                if is_late && self.is_made_unseen(path, &spot) {
                    self.create(doer, path, false, true).writers = 1;
                    return Ok(None);
                }
                let state = self.touch(
                    doer,
                    path,
                    Next { appends, is_late, ..Next::on(Op::Write, &look) },
                    Some((&look, &spot)),
                );
                state.writers = state.writers.saturating_add(opens.into());
                path
            }
            Operation::Mode(path) => {
                let (look, spot) = existing(path)?;
                if !self.is_unrecorded(path, &look, &spot) {
                    self.touch(doer, path, Next::on(Op::Mode, &look), Some((&look, &spot)));
                }
                return Ok(None);
            }
            Operation::Remove(path) => {
                let (look, spot) = existing(path)?;
                self.probe(doer, &look, path, None);
                if !self.joins_removal(doer, path, &look) && !self.is_unrecorded(path, &look, &spot)
                {
                    self.remove(doer, path, &look, &spot);
                }
                path
            }
            Operation::Link { from, to } => {
                let look = spot::look(from).ok().flatten().filter(Look::is_file);
                let is_own = look.as_ref().is_none_or(|look| self.is_own(doer, from, look));
                match &look {
                    Some(look) if is_own => self.note_names(look, &[from, to]),
                    Some(look) => {
                        self.close_early(from, doer);
                        // Its record must follow those of the file's other names.
                        self.close_early(to, doer);
                        self.share(&Look { links: look.links + 1, ..look.clone() }, to, doer);
                    }
                    None => {}
                }
                let writers = look.and_then(|look| self.writers_of(from, &look));
                self.create(doer, to, false, is_own).writers = writers.unwrap_or(0);
                return Ok(None);
            }
            Operation::Rename { from, to, exchanges } => {
                let (look, spot) = existing(from)?;
                self.probe(doer, &look, from, Some(to));
                return self.rename(doer, (from, &look, &spot), to, exchanges, coverage);
            }
        };
        Ok(self.failure_at(path))
    }

    fn failure_at(&self, path: &Path) -> Failure {
        match &self.entries.get(path)?.content {
            Content::Lost(cause) => Some(cause.clone()),
            _ => None,
        }
    }

    fn create(
        &mut self,
        doer: &Doer<'_>,
        path: &Path,
        is_folder: bool,
        is_own: bool,
    ) -> &mut State {
        self.made.set(path, is_own);
        let state = self.touch(doer, path, Next::creation(is_folder), None);
        (state.is_gone, state.is_folder, state.is_own) = (false, is_folder, is_own);
        state
    }

    fn remove(&mut self, doer: &Doer<'_>, path: &Path, look: &Look, spot: &Spot) {
        let state = self.touch(doer, path, Next::on(Op::Remove, look), Some((look, spot)));
        (state.is_gone, state.writers, state.is_suspect) = (true, 0, false);
        // What is written from now on does not show under the removed name, so it is a new change.
        if let Some(other) = self.followed_name(look, path) {
            self.shared.remove(&look.identity());
            self.touch(doer, &other, Next::on(Op::Write, look), Some((look, spot)));
        }
    }

    fn rename(
        &mut self,
        doer: &Doer<'_>,
        source: (&Path, &Look, &Spot),
        to: &Path,
        exchanges: bool,
        coverage: &mut Coverage,
    ) -> io::Result<Failure> {
        let ((from, look, spot), target) = (source, Spot::open(to)?);
        let victim = target.look()?;
        if victim.as_ref().is_some_and(|victim| victim.identity() == look.identity())
            || to.starts_with(from)
        {
            return Ok(None);
        }
        if doer.habits.shreds
            && self
                .entries
                .get(from)
                .is_some_and(|entry| entry.content == Content::Lost(SHREDDED.into()))
        {
            self.remove(doer, from, look, spot);
            self.arrive(doer, from, to, look, 0, None);
            return Ok(None);
        }
        let (was_covered, is_covered) =
            (coverage.covers_any_of(from, doer.habits), coverage.covers(to, doer.habits));
        let began = UNIX_EPOCH + Duration::from_micros(doer.step);
        let is_new = !exchanges
            && match was_covered {
                true => {
                    !look.is_folder() && self.is_own(doer, from, look)
                        || self.is_unrecorded(from, look, spot)
                }
                false => {
                    spot.born().is_some_and(|born| born + DRAFT_LIFE > began && born > self.began())
                }
            };
        let is_made = self.made.is_intact(from, look);
        let writers = self.writers_of(from, look).unwrap_or(is_new.into());
        if let Some(victim) = victim.as_ref().filter(|_| is_covered && !exchanges) {
            self.remove(doer, to, victim, &target);
        }
        let failure = self.failure_at(to).filter(|_| victim.is_some());
        if is_new {
            if was_covered && self.entries.get(from).is_some() {
                self.remove(doer, from, look, spot);
            }
            if is_covered {
                self.arrive(doer, from, to, look, writers, victim.is_none().then_some(coverage));
            }
            return Ok(failure);
        }
        let replaced =
            self.entries.get(to).is_some_and(|entry| entry.state.is_gone) && victim.is_some();
        let replaced = replaced.then(|| self.entries.remove(to)).flatten();
        for place in [from, to] {
            self.close_for_move(place, doer);
            if (place == to || exchanges) && !coverage.covers(place, doer.habits) {
                coverage.cover(place);
                self.journal.add(&Line::Covered(place.into()));
            }
        }
        self.share(look, to, doer);
        let writers = self.writers_of(from, look).unwrap_or(writers);
        self.made.carry(from, to, is_made && !exchanges, look.is_folder());
        let op = if exchanges { Op::Swap } else { Op::Move };
        let mut change = Change::new(self.next_id(), doer.step, op, to, Some(look.clone()));
        change.from = Some(from.into());
        let state = State { is_folder: look.is_folder(), writers, arrivals: 1, ..State::default() };
        self.open_entry(doer, change, state, replaced);
        Ok(failure)
    }

    /// Records a thing that the step has prepared elsewhere as made at `to`, and with `coverage`
    /// all that is in it.
    fn arrive(
        &mut self,
        doer: &Doer<'_>,
        from: &Path,
        to: &Path,
        look: &Look,
        writers: u16,
        coverage: Option<&mut Coverage>,
    ) {
        if look.has_other_names() {
            self.note_names(look, &[to]);
        }
        let state = self.create(doer, to, look.is_folder(), true);
        (state.writers, state.arrivals) = (writers, state.arrivals.saturating_add(1));
        let _ = coverage.filter(|_| look.is_folder()).map(|coverage| {
            spot::walk(from, |inner, look| {
                let path =
                    rebase(inner, from, to).filter(|path| coverage.covers(path, doer.habits));
                path.map(|path| self.create(doer, &path, look.is_folder(), true)).is_some()
            })
        });
    }

    fn began(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(self.session.header.started_ms)
    }

    fn is_own(&self, doer: &Doer<'_>, path: &Path, look: &Look) -> bool {
        self.entries.get(path).is_some_and(|entry| {
            let removal = Next::on(Op::Remove, look);
            entry.step == doer.step
                && entry.state.is_own
                && entry.absorbs(&removal, Some(look), self.barriers)
        })
    }

    /// Some agents make their drafts with calls that the library cannot see, and no sensor sees `bind`.
    fn is_unrecorded(&self, path: &Path, look: &Look, spot: &Spot) -> bool {
        if look.kind() == libc::S_IFSOCK {
            return !self.made.has(path) && spot.born().is_some_and(|born| born > self.began());
        }
        path.as_os_str().as_encoded_bytes().windows(4).any(|part| part == b".tmp")
            && is_draft(path)
            && self.is_made_unseen(path, spot)
    }

    fn is_made_unseen(&self, path: &Path, spot: &Spot) -> bool {
        let is_young = |born: SystemTime| {
            born > self.began() && born.elapsed().is_ok_and(|age| age < DRAFT_LIFE)
        };
        self.entries.get(path).is_none()
            && !self.made.has(path)
            && spot.born().is_some_and(is_young)
    }
}
