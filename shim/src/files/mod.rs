//! The file sensor: before a call changes a path, the supervisor judges the change and saves what
//! is there.
//!
//! The library only filters. It opens no file of the program's, since closing one would drop the
//! program's locks, and it copies nothing, since the program's limits and sandbox would apply.
//! Reads, calls that will fail and unsaved places pass at once. A new file is noted without waiting.

mod mailbox;
mod report;
mod resolve;
pub mod unseen;

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

pub use mailbox::{forget_membership, is_in_burst};
use report::{Fallback, Report, Verdict};
use resolve::{PathKind, Target};

use crate::change::{Action, Change, Operand, detail};
use crate::session::{self, Session};
use crate::sys::{self, Errno};

/// Makes the call: directly and marked for the backstop, or else through the next function.
pub type Perform<'a> = &'a mut dyn FnMut(bool) -> sys::Result<usize>;

/// What this process made last. Archivers go on to set its owner and mode.
static LAST_MADE: AtomicU64 = AtomicU64::new(0);
/// The same by its inode, if it is a file, so that those calls need no path worked out.
static LAST_CREATED: AtomicU64 = AtomicU64::new(0);

/// This process moves something between file systems, so it may delete in an unsaved place what it
/// has copied to a saved one.
static REPORTS_ALL: AtomicBool = AtomicBool::new(false);

/// `can_mark` says that nothing is lost by making the system call in libc's place.
#[inline(never)]
pub fn guard(mut change: Change, can_mark: bool, perform: Perform<'_>) -> sys::Result<usize> {
    let Some(session) = session::loaded() else { return perform(false) };
    if !crate::install_script::may_change(change) {
        return Err(Errno(libc::EACCES));
    }
    let (first, inode) = match PathKind::with_inode(change.first, false) {
        (PathKind::Link, _) if change.details & detail::FOLLOWS != 0 => {
            PathKind::with_inode(change.first, true)
        }
        entry => {
            change.details &= !detail::FOLLOWS;
            entry
        }
    };
    if first == PathKind::Pipe && change.action == Action::Open {
        // Its wait must stay open to signals and to the thread's cancellation.
        return perform(false);
    }
    let marks = session.ticket.backstop && can_mark;
    if !marks && session.has_backstop() {
        return leave_to_backstop(perform);
    }
    let is_own = change.action == Action::Mode && LAST_CREATED.load(Relaxed) == in_epoch(inode);
    let verdict = match !is_own && will_change(change, first) {
        true => consider(session, change, first, Fallback::Backstop),
        false => Verdict::Unreported,
    };
    let result = match verdict {
        Verdict::Refused => return Err(Errno(libc::EACCES)),
        Verdict::Backstop => match leave_to_backstop(perform) {
            // What the kernel says when the backstop's listener is closed.
            Err(Errno(libc::ENOSYS)) => match consider(session, change, first, Fallback::Alone) {
                Verdict::Refused => return Err(Errno(libc::EACCES)),
                _ => perform(marks),
            },
            result => result,
        },
        Verdict::Unreported | Verdict::Reported => perform(marks),
    };
    match result {
        _ if verdict != Verdict::Reported => {}
        Err(_) => drop(report::send(session, Report::bare(Action::Failed))),
        // Without `O_EXCL`, a file that appeared meanwhile would be opened.
        Ok(fd) if change.action == Action::Open && change.details & detail::EXCLUSIVE != 0 => {
            let (entry, inode) =
                PathKind::with_inode(Operand { dir: fd as i32, name: None }, false);
            LAST_CREATED.store(if entry == PathKind::File { in_epoch(inode) } else { 0 }, Relaxed);
        }
        Ok(_) => LAST_CREATED.store(0, Relaxed),
    }
    if change.action == Action::Rename
        && first != PathKind::Absent
        && result == Err(Errno(libc::EXDEV))
    {
        change.details |= detail::CROSSES;
        let verdict = consider(session, change, first, Fallback::Backstop);
        REPORTS_ALL.fetch_or(verdict == Verdict::Reported, Relaxed);
    }
    result
}

fn in_epoch(inode: u64) -> u64 {
    inode ^ u64::from(mailbox::epoch()).rotate_right(16) | 1 << 63
}

/// For a call of libc's that picks a free name by itself, which `create` leaves in `name`.
pub fn guard_temporary(name: usize, details: u16, create: Perform<'_>) -> sys::Result<usize> {
    let Some(session) = session::loaded() else { return create(false) };
    if session.has_backstop() {
        return leave_to_backstop(create);
    }
    let made = create(false)?;
    let action = if details & detail::FOLDER == 0 { Action::Open } else { Action::Make };
    let first = Operand { dir: libc::AT_FDCWD, name: Some(name) };
    let details = details | detail::CREATES | detail::JUDGED;
    consider(
        session,
        Change { action, details, first, second: None },
        PathKind::Absent,
        Fallback::Backstop,
    );
    Ok(made)
}

/// A signal can interrupt the wait for the backstop, in a call that otherwise never fails so.
fn leave_to_backstop(perform: Perform<'_>) -> sys::Result<usize> {
    sys::retry(|| perform(false))
}

fn will_change(change: Change, first: PathKind) -> bool {
    let has = |bits: u16| change.details & bits != 0;
    let second = change.second.map(|second| PathKind::at(second, false));
    let fails = |to: PathKind| {
        to == PathKind::Unreachable || to != PathKind::Absent && has(detail::EXCLUSIVE)
    };
    match (change.action, first) {
        (_, PathKind::Unreachable) => false,
        _ if second.is_some_and(fails) => false,
        (Action::Open, PathKind::Absent) => has(detail::CREATES),
        (Action::Open, PathKind::File) => {
            !has(detail::EXCLUSIVE) && has(detail::WRITES | detail::TRUNCATES)
        }
        (Action::Make, entry) => entry == PathKind::Absent,
        (Action::Truncate, entry) => entry == PathKind::File,
        (Action::Open, _) | (_, PathKind::Absent) => false,
        (Action::Remove, entry) => (entry == PathKind::Folder) == has(detail::FOLDER),
        _ => true,
    }
}

fn consider(session: &Session, change: Change, first: PathKind, fallback: Fallback) -> Verdict {
    let follows = change.details & detail::FOLLOWS != 0;
    let details = change.details | if first == PathKind::Absent { detail::NEW } else { 0 };
    let report = |first: &Target<'_>, second: Option<&Target<'_>>| {
        let targets = || [second, Some(first)].into_iter().flatten();
        let flagged = targets().find_map(|target| target.flagged);
        let is_resolved = targets().all(|target| target.is_resolved);
        let is_unsaved = || mailbox::are_unsaved(session, &mut targets().map(|target| target.path));
        if flagged.is_none() && is_resolved && !REPORTS_ALL.load(Relaxed) && is_unsaved() {
            return Verdict::Unreported;
        }
        let stamp = digest(first.path.to_bytes(), mailbox::epoch().into());
        match change.action {
            _ if first.is_resolved && details & detail::NEW != 0 => LAST_MADE.store(stamp, Relaxed),
            Action::Mode if LAST_MADE.load(Relaxed) == stamp => return Verdict::Unreported,
            _ => LAST_MADE.store(0, Relaxed),
        }
        // A descriptor is named by a link in `/proc`.
        let is_link = change.first.name.is_none() && !first.is_resolved;
        let details = details
            | (u16::from(!is_resolved) * detail::UNRESOLVED)
            | (u16::from(is_link) * detail::FOLLOWS);
        let second = second.map_or(c"", |target| target.path);
        let paths = [first.path, second, flagged.unwrap_or_default()];
        let verdict =
            report::send_or(session, Report { action: change.action, details, paths }, fallback);
        mailbox::note_report();
        verdict
    };
    // SAFETY: the kernel has read both names.
    let verdict = unsafe {
        resolve::with_target(change.first, follows, &mut |first| match change.second {
            Some(to) => resolve::with_target(to, false, &mut |to| Some(report(first, Some(to)))),
            None => Some(report(first, None)),
        })
    };
    verdict.unwrap_or(Verdict::Unreported)
}

/// FNV-1a.
fn digest(text: &[u8], seed: u64) -> u64 {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    seed.to_le_bytes().iter().chain(text).copied().fold(0xcbf2_9ce4_8422_2325, step)
}
