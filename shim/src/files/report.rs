//! Getting a report to the supervisor: by the board, else by the socket, else not at all.

use core::ffi::CStr;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};

use super::mailbox;
use crate::board::{ALWAYS_WAITS, UNREPORTED_FOLDER};
use crate::buffer::with_joined;
use crate::change::{Action, Summary, detail};
use crate::channel::{self, Question};
use crate::helper;
use crate::session::Session;
use crate::strings::split_path;
use crate::sys::{self, Errno};
use crate::wire::{CLEARED, FIRST_BYTE_MS, Header, Kind, flag, reply};

/// A supervisor that has let a report time out is not waited for again for this long.
const REST_SECONDS: i64 = 10;
/// A supervisor that dies is replaced at once. After this many, the report itself may be the cause.
const MOST_DEATHS: u8 = 4;

static RESTS_UNTIL: AtomicI64 = AtomicI64::new(0);
/// The folder of this process's last report, which the supervisor watches.
static LAST_FOLDER: AtomicU64 = AtomicU64::new(0);
static GAP_ANNOUNCED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Unreported,
    Reported,
    Refused,
    /// The supervisor is out of reach from here, but the kernel can tell it.
    Backstop,
}

#[derive(Clone, Copy)]
pub struct Report<'a> {
    pub action: Action,
    pub details: u16,
    /// The call's two paths, and the spelling that the gate flags. Each may be empty.
    pub paths: [&'a CStr; 3],
}

impl Report<'_> {
    pub fn bare(action: Action) -> Self {
        Self { action, details: 0, paths: [c""; 3] }
    }

    fn header(&self, actor: Option<u32>, flags: u8) -> Header {
        let details = self.details | if actor.is_none() { detail::JOINS } else { 0 };
        let actor = actor.unwrap_or(0) & !ALWAYS_WAITS;
        let summary = Summary { action: self.action, details, thread: sys::thread(), actor };
        Header::new(Kind::File, flags, summary.encode())
    }
}

/// What becomes of a call when the supervisor is out of reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fallback {
    /// If the process has one.
    Backstop,
    /// A flagged call is judged without the supervisor, and any other goes on unsaved.
    Alone,
}

pub fn send(session: &Session, report: Report<'_>) -> Verdict {
    send_or(session, report, Fallback::Backstop)
}

pub fn send_or(session: &Session, report: Report<'_>, fallback: Fallback) -> Verdict {
    let [.., flagged] = report.paths;
    let needs_verdict = !flagged.is_empty() && report.details & detail::JUDGED == 0;
    let actor = mailbox::actor();
    let needs_watch = needs_new_watch(report);
    if let Some(number) = actor.filter(|_| report.details & detail::UNRESOLVED == 0) {
        let waits = report.details & detail::NEW == 0
            || needs_watch
            || needs_verdict
            || number & ALWAYS_WAITS != 0
            || mailbox::is_asleep();
        let header = report.header(actor, if waits { flag::WAIT } else { 0 });
        if mailbox::post(header, &report.paths, waits).is_ok() {
            return Verdict::Reported;
        }
    }
    let question =
        Question { header: report.header(actor, flag::WAIT), paths: &report.paths, lists: &[] };
    let mut deaths = 0;
    let asked = loop {
        match ask(session, question, actor.is_none()) {
            Err(Errno(libc::EMFILE)) => break ask_from_copy(session, question),
            Err(Errno(libc::ECONNRESET | libc::EPIPE)) if deaths < MOST_DEATHS => deaths += 1,
            asked => break asked,
        }
    };
    let cause = match asked {
        Ok(reply::REFUSE) => return Verdict::Refused,
        Ok(_) => return Verdict::Reported,
        Err(cause) => cause,
    };
    mailbox::forget_membership();
    if fallback == Fallback::Backstop && session.has_backstop() {
        return Verdict::Backstop;
    }
    if needs_verdict && helper::ask_alone(session, question) == Some(false) {
        return Verdict::Refused;
    }
    announce_gap(session, report, cause);
    Verdict::Unreported
}

/// The first new file in a folder is waited for, so that nobody can write to it unnoticed.
fn needs_new_watch(report: Report<'_>) -> bool {
    if report.action == Action::Make && report.details & detail::FOLDER != 0 {
        return false;
    }
    let [path, ..] = report.paths;
    let may_move_folders = report.action == Action::Rename
        || report.action == Action::Remove && report.details & detail::FOLDER != 0;
    let folder = super::digest(split_path(path.to_bytes()).0, mailbox::epoch().into());
    LAST_FOLDER.swap(if may_move_folders { 0 } else { folder }, Relaxed) != folder
}

fn ask(session: &Session, question: Question<'_>, joins: bool) -> sys::Result<u8> {
    if RESTS_UNTIL.load(Relaxed) > sys::seconds() {
        return Err(Errno(libc::ETIMEDOUT));
    }
    let converse = || {
        let socket = channel::reach(session.ticket.socket)?;
        channel::send(&socket, question, FIRST_BYTE_MS)?;
        if joins {
            let (actor, memory) = channel::receive_welcome(&socket)?;
            mailbox::join(actor, memory);
        }
        channel::await_verdict(&socket, FIRST_BYTE_MS)
    };
    converse().inspect_err(|&cause| {
        if cause == Errno(libc::ETIMEDOUT) {
            RESTS_UNTIL.store(sys::seconds() + REST_SECONDS, Relaxed);
        }
    })
}

/// A copy of the process can free descriptors without the program noticing.
fn ask_from_copy(session: &Session, mut question: Question<'_>) -> sys::Result<u8> {
    let joins = Summary::decode(question.header.numbers).is_some_and(|all| all.has(detail::JOINS));
    question.header.flags |= flag::FOR_PARENT;
    let copy = sys::fork(|| {
        helper::free_descriptors();
        ask(session, question, joins).unwrap_or(0)
    })?;
    copy.wait().filter(|&verdict| verdict != 0).ok_or(Errno(libc::EMFILE))
}

/// A new file loses nothing, and another user's process was never within reach.
fn announce_gap(session: &Session, report: Report<'_>, cause: Errno) {
    let can_lose =
        matches!(report.action, Action::Open | Action::Remove | Action::Rename | Action::Truncate);
    let matters = can_lose && report.details & detail::NEW == 0 && cause != Errno(libc::EACCES);
    if matters && !loses_only_an_empty_file(report) && !GAP_ANNOUNCED.swap(true, Relaxed) {
        sys::say(&[b"hermes-shim: the supervisor is out of reach, so what this program changes \
                     is not saved and cannot be undone.\n"]);
        let sign = [split_path(session.ticket.socket).0, UNREPORTED_FOLDER.as_bytes()];
        // Where the sign cannot be left, the message has to do.
        let _ = with_joined(&sign, |sign| {
            let args =
                [libc::AT_FDCWD as usize, sign.as_ptr() as usize, 0o700, 0, 0, CLEARED as usize];
            // SAFETY: the path is a valid string.
            unsafe { sys::call(libc::SYS_mkdirat, args) }
        });
    }
}

/// Bubblewrap removes such files of its own while it builds a root in which there is no socket yet.
fn loses_only_an_empty_file(report: Report<'_>) -> bool {
    let [path, ..] = report.paths;
    let is_empty =
        |file: libc::stat| file.st_mode & libc::S_IFMT == libc::S_IFREG && file.st_size == 0;
    report.action != Action::Rename
        && sys::status(libc::AT_FDCWD, path.as_ptr() as usize, 0).is_ok_and(is_empty)
}
