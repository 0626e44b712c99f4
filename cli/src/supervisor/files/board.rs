//! The supervisor's end of the board.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hermes_shim_preload::board::{
    ALWAYS_WAITS, Board, SLOTS, UNSAVED_FILE, UNSAVED_ROOM, answer, listener,
};
use hermes_shim_preload::wire::{HEADER_LEN, Header, flag};
use hermes_shim_preload::{wait_while, wake};

use super::handling::{Handled, Route};
use super::{Actor, Files, State};
use crate::base::sync::lock;
use crate::protocol::question::Report;

/// After an answer the next question often comes at once, and waking us would cost more than this.
const SPIN: Duration = Duration::from_micros(250);
const NAP_MS: i32 = 2;
/// After this long without a report, every report wakes us.
const DROWSY: Duration = Duration::from_millis(20);
/// On one core, spinning only keeps the other side from running.
static CAN_SPIN: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

#[derive(Default)]
pub struct Mailroom {
    /// The list of unsaved places, as the library has it.
    unsaved: Vec<u8>,
    /// The list has outgrown its room, so the library reports everything.
    is_overflowing: bool,
    answered: u64,
}

struct Posted {
    slot: usize,
    sequence: u32,
    waits: bool,
    report: Option<Report>,
}

impl Files {
    fn board(&self) -> Option<&'static Board> {
        self.board.as_ref().map(|(board, _)| *board)
    }

    /// Invalidates the numbers that a dead supervisor gave out, and says what is not saved.
    pub(super) fn open_board(&self) {
        let (Some(board), Some(state)) = (self.board(), &mut self.state_as_it_is()) else { return };
        let first = board.next_actor.fetch_add(1, SeqCst) + 1;
        board.first_actor.store(first, SeqCst);
        if first > 1 {
            board.unsaved_len.store(0, SeqCst);
            state.mailroom.is_overflowing = true;
            self.open_recorder(state);
        }
        // The gate does not know those paths, so the library must hold nothing back.
        state.mailroom.is_overflowing |= self.examiner.rules().judge(false).protects_more_paths();
        let mut folders = state.coverage.places.folders().to_vec();
        let settings = self.examiner.settings();
        for (_, is_saved) in folders
            .iter_mut()
            .filter(|(folder, _)| Some(folder) == state.coverage.places.workspace.as_ref())
        {
            *is_saved &= settings.saves_files();
        }
        self.publish_places(
            state,
            folders.iter().map(|(folder, is_saved)| (folder.as_path(), *is_saved)),
        );
    }

    pub(super) fn publish_places<'p>(
        &self,
        state: &mut State,
        folders: impl Iterator<Item = (&'p Path, bool)>,
    ) {
        let (Some(board), mailroom) = (self.board(), &mut state.mailroom) else { return };
        let known = mailroom.unsaved.len();
        for (folder, is_saved) in folders.take_while(|_| !mailroom.is_overflowing) {
            mailroom.unsaved.extend(
                [if is_saved { b"+" } else { b"-" }, folder.as_os_str().as_bytes(), b"\0"].concat(),
            );
        }
        let file = self.examiner.settings().sensor_dir().join(UNSAVED_FILE);
        mailroom.is_overflowing |= mailroom.unsaved.len() >= UNSAVED_ROOM;
        if mailroom.is_overflowing {
            mailroom.unsaved.clear();
            board.unsaved_len.store(0, Release);
            let _ = std::fs::remove_file(file);
            return;
        }
        board
            .unsaved
            .iter()
            .zip(&mailroom.unsaved)
            .skip(known)
            .for_each(|(to, &from)| to.store(from, Relaxed));
        board.unsaved_len.store(mailroom.unsaved.len() as u32, Release);
        let draft = file.with_extension("new");
        if std::fs::write(&draft, &mailroom.unsaved)
            .and_then(|()| std::fs::rename(&draft, &file))
            .is_err()
        {
            let _ = std::fs::remove_file(file);
        }
    }

    /// A step may have begun, whose time must be kept. A burst of reports may follow, too.
    pub(super) fn rouse(&self) {
        let is_woken = |board: &&Board| {
            board
                .listener
                .compare_exchange(listener::ASLEEP, listener::NAPPING, SeqCst, Relaxed)
                .is_ok()
        };
        self.board().filter(is_woken).inspect(|board| wake(&board.listener));
    }

    pub(super) fn advance_epoch(&self) {
        if let Some(board) = self.board() {
            board.epoch.fetch_add(1, Relaxed);
        }
    }

    /// Gives a process its number, or 0 if there is no board.
    pub(super) fn enrol(&self, actor: &Arc<Actor>) -> u32 {
        let Some(board) = self.board() else { return 0 };
        let number = (board.next_actor.fetch_add(1, Relaxed) + 1) & !ALWAYS_WAITS;
        lock(&self.actors).add(number, Arc::clone(actor), board.ready.load(Acquire) == 0);
        // What it sees can only be checked while it lives.
        let waits = actor.foreign_view.is_some()
            || self.examiner.rules().judge(false).protects_more_paths();
        number | if waits { ALWAYS_WAITS } else { 0 }
    }

    /// Serves the board, and keeps the steps' time, for as long as the process lives.
    pub fn listen(&self) {
        let (mut last_report, mut next_look) = (Instant::now(), None);
        let Some(board) = self.board() else {
            loop {
                let pause = self.state().and_then(|mut state| self.keep_time(&mut state));
                std::thread::sleep(pause.unwrap_or(Duration::from_secs(1)));
            }
        };
        loop {
            let was_roused = board.listener.swap(listener::AWAKE, SeqCst) == listener::NAPPING
                && last_report.elapsed() >= DROWSY * 2;
            let had_reports = board.ready.load(Acquire) != 0 || was_roused;
            let Some(mut state) = self.state_as_it_is() else { continue };
            let answered = state.mailroom.answered;
            self.empty_board(&mut state);
            let has_answered = state.mailroom.answered != answered;
            if next_look.is_none_or(|next| Instant::now() >= next) {
                next_look = self.keep_time(&mut state).map(|pause| Instant::now() + pause);
            }
            drop(state);
            if had_reports {
                last_report = Instant::now();
            }
            if has_answered && *CAN_SPIN {
                spin_for_report(board, last_report + SPIN);
            }
            let (mode, pause_ms) = match last_report.elapsed() < DROWSY {
                true => (listener::NAPPING, NAP_MS),
                false => (
                    listener::ASLEEP,
                    next_look.map_or(1000, |next| {
                        next.saturating_duration_since(Instant::now()).as_millis() as i32 + 1
                    }),
                ),
            };
            board.listener.store(mode, SeqCst);
            let ready = board.ready.load(SeqCst);
            let is_urgent = || {
                ready.count_ones() as usize >= SLOTS / 3
                    || slots_in(ready).any(|slot| is_awaited(board, slot))
            };
            if ready == 0 || mode == listener::NAPPING && !is_urgent() {
                wait_while(&board.listener, mode, pause_ms);
            }
        }
    }

    pub(super) fn empty_board(&self, state: &mut State) {
        let Some(board) = self.board() else { return };
        let is_all_noted =
            |ready: u64| ready != 0 && !slots_in(ready).any(|slot| is_awaited(board, slot));
        let news = state
            .recorder
            .as_mut()
            .filter(|_| is_all_noted(board.ready.load(Acquire)))
            .map(|recorder| recorder.read_news());
        let mut posted: Vec<Posted> =
            slots_in(board.ready.load(Acquire)).map(|slot| read(board, slot)).collect();
        let newest = board.sequence.load(Relaxed);
        posted.sort_by_key(|one| (one.waits, one.sequence.wrapping_sub(newest) as i32));
        // A process that waits has done nothing that a later note could depend on.
        let (noted, awaited) = posted.split_at(posted.partition_point(|one| !one.waits));
        noted.iter().for_each(|one| drop(self.take_in(state, one)));
        state.recorder.iter_mut().zip(news).for_each(|(recorder, news)| recorder.apply_news(news));
        if !noted.is_empty() {
            self.flush(state);
            release(board, noted.iter().fold(0, |slots, one| slots | 1 << one.slot));
        }
        for one in awaited {
            let (word, is) =
                (board.answer(one.sequence), |state| answer::word(one.sequence, state));
            let is_awaited = |now: u32| now == is(answer::SPINNING) || now == is(answer::SLEEPING);
            let handled =
                is_awaited(word.load(Acquire)).then(|| self.take_in(state, one)).flatten();
            let verdict = if matches!(handled, Some((_, Handled::Done))) {
                answer::GO_ON
            } else {
                answer::USE_SOCKET
            };
            match word.fetch_update(AcqRel, Acquire, |now| is_awaited(now).then_some(is(verdict))) {
                Ok(was) if was == is(answer::SLEEPING) => wake(word),
                Ok(_) => {}
                // It has given up, and will report again.
                Err(_) => handled
                    .zip(one.report.as_ref())
                    .into_iter()
                    .for_each(|((actor, _), report)| state.conclude(&actor, report, true)),
            }
            release(board, 1 << one.slot);
            state.mailroom.answered += 1;
        }
    }

    fn take_in(&self, state: &mut State, posted: &Posted) -> Option<(Arc<Actor>, Handled)> {
        let report = posted.report.as_ref()?;
        let known = lock(&self.actors).numbered(report.summary.actor);
        let actor = match known {
            None if !posted.waits && !self.examiner.settings().is_sandboxed => {
                Arc::new(Actor::unknown(&self.examiner)?)
            }
            known => known?,
        };
        let route = if posted.waits { Route::Board } else { Route::Note };
        let handled = self.handle(state, &actor, report, actor.process.id.pid, route);
        Some((actor, handled))
    }
}

/// Looks at the clock seldom: on a shared core, that work would slow the program down.
fn spin_for_report(board: &Board, until: Instant) {
    let is_empty = || board.ready.load(Acquire) == 0;
    while is_empty() && Instant::now() < until {
        (0..256).take_while(|_| is_empty()).for_each(|_| std::hint::spin_loop());
    }
}

fn slots_in(bits: u64) -> impl Iterator<Item = usize> {
    (0..SLOTS).filter(move |slot| bits >> slot & 1 == 1)
}

fn header_in(board: &Board, slot: usize) -> Option<Header> {
    Header::decode(&std::array::from_fn(|at| board.slots[slot].bytes[at].load(Relaxed))).ok()
}

fn is_awaited(board: &Board, slot: usize) -> bool {
    header_in(board, slot).is_some_and(|header| header.has(flag::WAIT))
}

fn read(board: &Board, slot: usize) -> Posted {
    let header = header_in(board, slot);
    let report = header.and_then(|header| {
        let body =
            board.slots[slot].bytes.get(HEADER_LEN..HEADER_LEN + header.body_len as usize)?;
        Report::decode(&header, &body.iter().map(|byte| byte.load(Relaxed)).collect::<Vec<u8>>())
            .ok()
    });
    let waits = header.is_some_and(|header| header.has(flag::WAIT));
    Posted { slot, sequence: board.slots[slot].sequence.load(Relaxed), waits, report }
}

fn release(board: &Board, slots: u64) {
    board.ready.fetch_and(!slots, AcqRel);
    board.taken.fetch_and(!slots, AcqRel);
}
