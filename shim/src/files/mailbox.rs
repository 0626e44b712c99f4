//! This process's end of the board.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicU64};

use crate::board::{self, ALWAYS_WAITS, Board, SLOT_ROOM, SLOTS, answer, listener};
use crate::buffer::{with_joined, with_text};
use crate::session::Session;
use crate::strings::{List, split_path};
use crate::sys::{self, Errno, Fd};
use crate::wire::{HEADER_LEN, Header};

/// Most answers come sooner than the kernel could put us to sleep and wake us.
const SPINS: u32 = 6000;
/// After this long the socket is asked instead, where a busy supervisor gives signs of life.
const PATIENCE_MS: i32 = 500;
/// Reading the unsaved places from their file this often costs as much as joining.
const MOST_READINGS: u8 = 32;

static BOARD: AtomicPtr<Board> = AtomicPtr::new(core::ptr::null_mut());
/// The pid above the number that it was given. A forked child has another pid, and joins anew.
static MEMBERSHIP: AtomicU64 = AtomicU64::new(0);
/// One more than the epoch of this process's last report. A forked child keeps it.
static REPORTED_IN: AtomicU32 = AtomicU32::new(0);
static READINGS: AtomicU8 = AtomicU8::new(0);

fn board() -> Option<&'static Board> {
    // SAFETY: null, or a mapping that is never removed, cannot shrink, and is all atomics.
    unsafe { BOARD.load(Acquire).as_ref() }
}

/// This process's number, if it has a valid one.
pub fn actor() -> Option<u32> {
    let membership = MEMBERSHIP.load(Relaxed);
    let is_valid = membership as u32 & !ALWAYS_WAITS >= board()?.first_actor.load(Relaxed);
    (is_valid && (membership >> 32) as i32 == sys::pid()).then_some(membership as u32)
}

/// For when the supervisor must look at this process again.
pub fn forget_membership() {
    MEMBERSHIP.store(0, Relaxed);
}

pub fn join(actor: u32, memory: Option<Fd>) {
    if let Some(memory) = memory.filter(|_| board().is_none()) {
        let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
        let args = [0, size_of::<Board>(), access, libc::MAP_SHARED as usize, memory.0 as usize, 0];
        // SAFETY: makes a new mapping. If another thread makes one too, both stay.
        if let Ok(start) = unsafe { sys::call(libc::SYS_mmap, args) } {
            BOARD.store(start as *mut Board, Release);
        }
    }
    MEMBERSHIP.store((sys::pid() as u64) << 32 | u64::from(actor), Relaxed);
}

/// Waking the supervisor costs as much as waiting for it, which lets it watch a new file from the start.
pub fn is_asleep() -> bool {
    board().is_some_and(|board| board.listener.load(Relaxed) == listener::ASLEEP)
}

pub fn epoch() -> u32 {
    board().map_or(0, |board| board.epoch.load(Relaxed))
}

pub fn note_report() {
    REPORTED_IN.store(epoch().wrapping_add(1), Relaxed);
}

/// Whether this process's last change may belong to a step that is still under way.
pub fn is_in_burst() -> bool {
    REPORTED_IN.load(Relaxed) == epoch().wrapping_add(1)
}

/// Whether the supervisor has said that it saves nothing at these paths. A compiler that writes
/// only to a temp folder thus never has to join.
pub fn are_unsaved(session: &Session, paths: List<'_, '_>) -> bool {
    let mut all_in = |list: &[u8]| {
        let mut paths = &mut *paths;
        Iterator::all(&mut paths, |path| board::is_unsaved(list, path.to_bytes()))
    };
    if let Some(board) = board() {
        let length = (board.unsaved_len.load(Acquire) as usize).min(board::UNSAVED_ROOM);
        // SAFETY: within the array, and bytes below the length are never written again.
        return all_in(unsafe {
            core::slice::from_raw_parts(board.unsaved.as_ptr().cast(), length)
        });
    }
    let file = [split_path(session.ticket.socket).0, board::UNSAVED_FILE.as_bytes()];
    READINGS.fetch_add(1, Relaxed) < MOST_READINGS
        && with_text(board::UNSAVED_ROOM, |list| {
            let file = with_joined(&file, |file| Fd::open(file, libc::O_RDONLY))??;
            list.append(|room| file.read(room))?;
            Ok(all_in(list.as_bytes()))
        }) == Ok(true)
}

/// Posts a report. An error means that the socket must take it.
pub fn post(header: Header, paths: &[&CStr; 3], waits: bool) -> sys::Result<()> {
    let body_len: usize = paths.iter().map(|path| path.count_bytes() + 1).sum();
    let board = board().filter(|_| HEADER_LEN + body_len <= SLOT_ROOM).ok_or(Errno(libc::E2BIG))?;
    let index = take_slot(board).ok_or(Errno(libc::EAGAIN))?;
    let slot = board.slots.get(index).ok_or(Errno(libc::EINVAL))?;
    let header = Header { body_len: body_len as u32, ..header }.encode();
    let mut room = slot.bytes.iter();
    for piece in [header.as_slice()].into_iter().chain(paths.map(CStr::to_bytes_with_nul)) {
        for (&from, to) in piece.iter().zip(&mut room) {
            to.store(from, Relaxed);
        }
    }
    let sequence = board.sequence.fetch_add(1, Relaxed);
    slot.sequence.store(sequence, Relaxed);
    if waits {
        board.answer(sequence).store(answer::word(sequence, answer::SPINNING), Relaxed);
    }
    let backlog = board.ready.fetch_or(1 << index, SeqCst).count_ones() as usize;
    let state = board.listener.load(SeqCst);
    let is_urgent = waits || backlog >= SLOTS / 3;
    if state == listener::ASLEEP || state == listener::NAPPING && is_urgent {
        board.listener.store(listener::AWAKE, SeqCst);
        sys::wake(&board.listener);
    }
    if waits { await_answer(board, sequence) } else { Ok(()) }
}

fn take_slot(board: &Board) -> Option<usize> {
    let with_lowest_free = |taken: u64| (taken != u64::MAX).then(|| taken | (taken + 1));
    let taken = board.taken.fetch_update(AcqRel, Acquire, with_lowest_free).ok()?;
    Some(taken.trailing_ones() as usize)
}

fn await_answer(board: &Board, sequence: u32) -> sys::Result<()> {
    let word = board.answer(sequence);
    let state = |state| answer::word(sequence, state);
    for _ in (0..SPINS).take_while(|_| word.load(Acquire) == state(answer::SPINNING)) {
        core::hint::spin_loop();
    }
    let spinning = state(answer::SPINNING);
    let sleeping = state(answer::SLEEPING);
    if word.compare_exchange(spinning, sleeping, AcqRel, Acquire).is_ok() {
        sys::wait_while(word, sleeping, PATIENCE_MS);
        // It fails if the answer has come after all.
        let _ = word.compare_exchange(sleeping, state(answer::ABANDONED), AcqRel, Acquire);
    }
    if word.load(Acquire) == state(answer::GO_ON) { Ok(()) } else { Err(Errno(libc::EAGAIN)) }
}
