//! This process's copy of the ticket, taken when the library loads.

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_int};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8};

use crate::strings::{Strings, c_str, value_of};
use crate::ticket::{self, Ticket};
use crate::{adopt, backstop, masking, next, plain_shell, sys};

pub struct Session {
    pub ticket: Ticket<'static>,
    /// The ticket as an entry of the environment.
    pub entry: &'static CStr,
}

const ENTRY_SIZE: usize = ticket::VARIABLE.len() + ticket::MAX_LEN + 2;
const UNTOUCHED: u8 = 0;
const LOADING: u8 = 1;
const READY: u8 = 2;

/// The entry is a copy, since programs that set their title write over their environment.
struct Store {
    entry: UnsafeCell<[u8; ENTRY_SIZE]>,
    session: UnsafeCell<Option<Session>>,
}

// SAFETY: only the thread that moves `STATE` to `LOADING` writes, and others read after `READY`.
unsafe impl Sync for Store {}

static STORE: Store =
    Store { entry: UnsafeCell::new([0; ENTRY_SIZE]), session: UnsafeCell::new(None) };
static STATE: AtomicU8 = AtomicU8::new(UNTOUCHED);
static ROOT_CHANGED: AtomicBool = AtomicBool::new(false);

#[cfg_attr(preloaded, used, unsafe(link_section = ".init_array"))]
static ON_LOAD: extern "C" fn(c_int, Strings<'_>) = {
    // Only glibc passes the arguments.
    extern "C" fn on_load(_: c_int, argv: Strings<'_>) {
        let Some(session) = get() else { return };
        backstop::admit_tracer(&session.ticket);
        if session.ticket.offers_output && next::is_glibc() {
            masking::on_start(session, argv);
        }
        if session.ticket.lost_privileges && next::is_glibc() {
            backstop::hand_over_if_setuid(session, argv);
        }
        if plain_shell::is_known_name(sys::program_name()) && next::is_glibc() {
            plain_shell::mark_self(argv);
        }
    }
    on_load
};

/// The session. Another library's constructor can reach a hook before ours has run, so the first
/// caller loads it. `None` means that loading is under way or has failed.
pub fn get() -> Option<&'static Session> {
    if STATE.load(Acquire) != READY {
        STATE.compare_exchange(UNTOUCHED, LOADING, Acquire, Relaxed).ok()?;
        let errno = sys::errno();
        next::find_first();
        load();
        sys::fail(errno);
        STATE.store(READY, Release);
    }
    // SAFETY: nothing writes after `READY`.
    unsafe { &*STORE.session.get() }.as_ref()
}

/// The session, if it has been loaded. An allocator may open files while it starts, and loading
/// would deadlock with it.
pub fn loaded() -> Option<&'static Session> {
    (STATE.load(Acquire) == READY).then(get)?
}

fn load() {
    let inherited = Strings::environment().value(ticket::VARIABLE);
    match inherited.filter(|text| Ticket::parse(text).is_some()) {
        Some(text) => drop(keep(text)),
        None => adopt::start_session(keep),
    }
}

/// Stores the ticket. Called only by [`load`], once.
fn keep(text: &[u8]) -> Option<&'static Session> {
    // SAFETY: we are the loading thread, and no reference to the store exists yet.
    let (memory, slot) = unsafe { (&mut *STORE.entry.get(), &mut *STORE.session.get()) };
    let bytes = ticket::VARIABLE.as_bytes().iter().chain(b"=").chain(text);
    for (to, from) in memory.iter_mut().take(ENTRY_SIZE - 1).zip(bytes) {
        *to = *from;
    }
    // SAFETY: the last byte is still NUL, and the memory is static.
    let entry = unsafe { c_str(memory.as_ptr().cast()) }?;
    let ticket = Ticket::parse(value_of(entry, ticket::VARIABLE)?)?;
    Some(slot.insert(Session { ticket, entry }))
}

/// Turns the flag in our copy of the ticket and in the environment, from which children get theirs.
/// Only for the library's constructor.
pub fn stop_offering_output() {
    const FLAGS_START: usize = ticket::VARIABLE.len() + "=1:".len();
    let Some(session) = loaded() else { return };
    let flags = session.entry.to_bytes().iter().skip(FLAGS_START).take_while(|&&byte| byte != b':');
    let Some(at) = flags.into_iter().position(|&flag| flag == ticket::OFFERS_OUTPUT) else {
        return;
    };
    let inherited = Strings::environment().iter().find(|entry| *entry == session.entry);
    let copies = [Some(STORE.entry.get().cast()), inherited.map(|it| it.as_ptr() as *mut u8)];
    for copy in copies.into_iter().flatten() {
        // SAFETY: both are writable and hold that byte, and the program has started no thread yet.
        unsafe { copy.add(FLAGS_START + at).write_volatile(ticket::IN_COMMAND) };
    }
}

/// The process entered another root, where the guard's files may be missing.
pub fn note_root_change() {
    ROOT_CHANGED.store(true, Relaxed);
    crate::files::forget_membership();
}

pub fn root_changed() -> bool {
    ROOT_CHANGED.load(Relaxed)
}

impl Session {
    /// Whether a call that we cleared is made directly, with a mark that the backstop lets pass. That
    /// must take nothing from another library.
    pub fn marks<F: Copy>(&self, next: &next::Next<F>) -> bool {
        self.ticket.backstop && next.is_libcs()
    }

    pub fn with_holder(&self, work: &mut dyn FnMut(&CStr) -> sys::Result<()>) -> sys::Result<()> {
        crate::buffer::with_joined(&[self.ticket.holder], work)?
    }

    /// Whether somebody has deleted the library, so that the next program would start without it.
    pub fn has_lost_library(&self) -> bool {
        let look = |path: &CStr| sys::status(libc::AT_FDCWD, path.as_ptr() as usize, 0).map(drop);
        crate::buffer::with_joined(&self.ticket.preload(true), look).flatten()
            == Err(sys::Errno(libc::ENOENT))
    }

    /// Whether a call that we do not mark will be judged all the same.
    pub fn has_backstop(&self) -> bool {
        self.ticket.backstop && sys::backstop_is_listening()
    }
}
