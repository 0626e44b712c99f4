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

use super::recording::{Handled, Route};
use super::{Actor, Files};
use crate::base::sync::lock;
use crate::protocol::question::Report;
use crate::undo::Pace;

/// After an answer the next question often comes at once, and waking us would cost more than this.
const SPIN: Duration = Duration::from_micros(250);
/// Each spin in vain doubles the pause before the next, this many times.
const MOST_MISSES: u32 = 7;
const NAP_MS: i32 = 2;
const SLEEP_MS: i32 = 10_000;
/// After this long without a report, every report wakes us.
const DROWSY: Duration = Duration::from_millis(20);
/// On one core, spinning only keeps the other side from running.
static CAN_SPIN: LazyLock<bool> =
    LazyLock::new(|| std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1));

/// The list of unsaved places, as the library has it.
#[derive(Default)]
pub struct UnsavedList {
    bytes: Vec<u8>,
    /// It has outgrown its room, so the library reports everything.
    is_overflowing: bool,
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
        let Some(board) = self.board() else { return };
        let first = board.next_actor.fetch_add(1, SeqCst) + 1;
        board.first_actor.store(first, SeqCst);
        let is_restarted = first > 1;
        if is_restarted {
            board.unsaved_len.store(0, SeqCst);
            self.recorder();
        }
        // The gate does not know the paths of the user's rules, so the library must hold nothing back.
        lock(&self.unsaved).is_overflowing =
            is_restarted || self.examiner.rules().judge(false).protects_more_paths();
        let places = &self.classifier.places;
        let saves_files = self.examiner.settings().saves_files();
        self.publish_places(places.folders().iter().map(|(folder, is_saved)| {
            (
                folder.as_path(),
                *is_saved && (saves_files || Some(folder) != places.workspace.as_ref()),
            )
        }));
    }

    /// Adds folders to the list, each with whether it is saved.
    pub(super) fn publish_places<'p>(&self, folders: impl IntoIterator<Item = (&'p Path, bool)>) {
        let Some(board) = self.board() else { return };
        let mut list = lock(&self.unsaved);
        let known = list.bytes.len();
        for (folder, is_saved) in folders {
            list.bytes.extend(
                [if is_saved { b"+" } else { b"-" }, folder.as_os_str().as_bytes(), b"\0"].concat(),
            );
        }
        let file = self.examiner.settings().sensor_dir().join(UNSAVED_FILE);
        list.is_overflowing |= list.bytes.len() >= UNSAVED_ROOM;
        if list.is_overflowing {
            list.bytes.clear();
        }
        for (to, &from) in board.unsaved.iter().zip(&list.bytes).skip(known) {
            to.store(from, Relaxed);
        }
        board.unsaved_len.store(list.bytes.len() as u32, Release);
        let draft = file.with_extension("new");
        if std::fs::write(&draft, &list.bytes)
            .and_then(|()| std::fs::rename(&draft, &file))
            .is_err()
        {
            // Without the file, everything is reported. If it cannot be removed, it is not there.
            let _ = std::fs::remove_file(file);
        }
    }

    /// A burst of reports may follow.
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

    /// Serves the board for as long as the process lives.
    pub fn listen(&self) {
        let Some(board) = self.board() else {
            loop {
                std::thread::park();
            }
        };
        let mut last_report = Instant::now();
        let mut spinner = Spinner::default();
        loop {
            let was_roused = board.listener.swap(listener::AWAKE, SeqCst) == listener::NAPPING
                && last_report.elapsed() >= DROWSY * 2;
            let intake = lock(&self.intake);
            let ready = board.ready.load(Acquire);
            let awaited = read_in_order(board, ready, true);
            drop(intake);
            // A process that waits has done nothing that a later note could depend on.
            self.catch_up();
            for posted in &awaited {
                self.answer_on_board(board, posted);
            }
            if ready != 0 || was_roused {
                last_report = Instant::now();
            }
            if !awaited.is_empty() && *CAN_SPIN {
                spinner.wait_for_report(board, last_report + SPIN);
            }
            let (mode, pause_ms) = match last_report.elapsed() < DROWSY {
                true => (listener::NAPPING, NAP_MS),
                false => (listener::ASLEEP, SLEEP_MS),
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

    /// Takes in the reports that nobody waits for, and what the kernel has told of writes.
    pub(super) fn catch_up(&self) {
        let _intake = lock(&self.intake);
        let news = self.recorder.get().map(|recorder| recorder.read_news());
        let notes = self
            .board()
            .map(|board| (board, read_in_order(board, board.ready.load(Acquire), false)));
        if let Some((board, notes)) = notes.filter(|(_, notes)| !notes.is_empty()) {
            for note in &notes {
                self.take_in(note);
            }
            // The board outlasts this process, so a report leaves it only once it is in the journal.
            if let Some(Err(error)) = self.recorder.get().map(|recorder| recorder.flush()) {
                self.note_trouble(error.to_string());
            }
            release(board, notes.iter().fold(0, |slots, note| slots | 1 << note.slot));
        }
        if let Some((recorder, news)) = self.recorder.get().zip(news) {
            recorder.hear(news);
        }
    }

    fn answer_on_board(&self, board: &Board, posted: &Posted) {
        let word = board.answer(posted.sequence);
        let is = |state| answer::word(posted.sequence, state);
        let is_awaited = |now: u32| now == is(answer::SPINNING) || now == is(answer::SLEEPING);
        let handled = is_awaited(word.load(Acquire)).then(|| self.take_in(posted)).flatten();
        let verdict =
            if matches!(handled, Some(Handled::Done)) { answer::GO_ON } else { answer::USE_SOCKET };
        // One that has given up reports again by the socket, and a second record does no harm.
        if word.fetch_update(AcqRel, Acquire, |now| is_awaited(now).then_some(is(verdict)))
            == Ok(is(answer::SLEEPING))
        {
            wake(word);
        }
        let _intake = lock(&self.intake);
        release(board, 1 << posted.slot);
    }

    fn take_in(&self, posted: &Posted) -> Option<Handled> {
        let report = posted.report.as_ref()?;
        let known = lock(&self.actors).numbered(report.summary.actor);
        let actor = match known {
            None if !posted.waits && !self.examiner.settings().is_sandboxed => {
                Arc::new(Actor::unknown(&self.examiner)?)
            }
            known => known?,
        };
        Some(match posted.waits {
            true => self.handle(&actor, report, Route::Board, Pace::Quick),
            false => self.handle(&actor, report, Route::Note, Pace::Unwaited),
        })
    }
}

/// The reports among these slots that are waited for, or else those that are not. Slots are read and
/// released only under the intake's lock, or one could be filled anew while it is read.
fn read_in_order(board: &Board, slots: u64, waits: bool) -> Vec<Posted> {
    let slots = slots_in(slots).filter(|&slot| is_awaited(board, slot) == waits);
    let mut posted: Vec<Posted> = slots.map(|slot| read(board, slot)).collect();
    let newest = board.sequence.load(Relaxed);
    posted.sort_by_key(|one| one.sequence.wrapping_sub(newest) as i32);
    posted
}

/// Spins only while that pays. On a busy machine the caller waits for the very core that we spin on.
#[derive(Default)]
struct Spinner {
    /// How many spins in a row have found nothing.
    misses: u32,
    /// How many are left out before the next try.
    to_skip: u32,
}

impl Spinner {
    fn wait_for_report(&mut self, board: &Board, until: Instant) {
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return;
        }
        let is_empty = || board.ready.load(Acquire) == 0;
        // Looks at the clock seldom: on a shared core, that work would slow the program down.
        while is_empty() && Instant::now() < until {
            for _ in (0..256).take_while(|_| is_empty()) {
                std::hint::spin_loop();
            }
        }
        // A report that is found late may have come only because we lost the core.
        let has_paid = !is_empty() && Instant::now() < until;
        self.misses = if has_paid { 0 } else { (self.misses + 1).min(MOST_MISSES) };
        self.to_skip = (1 << self.misses) / 4;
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
