//! The library's part in masking. The supervisor decides whose output is masked, and does it.
//!
//! A program that may have been started by the agent offers its output, and may get other
//! descriptors for it. It keeps its process, so a process that waits for it must let the supervisor
//! pass on the last of that output before it acts on the exit.

use core::ffi::{CStr, c_int};
use core::mem::ManuallyDrop;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::buffer::{with_joined, with_text};
use crate::channel::{self, Question};
use crate::session::{self, Session};
use crate::strings::Strings;
use crate::sys::{self, Errno, Fd};
use crate::wire::{self, Header, Kind, masking, reply};
use crate::{GATE, files, ticket};

static IS_IN_COMMAND: AtomicBool = AtomicBool::new(false);

fn may_start_commands(session: &Session) -> bool {
    session.ticket.offers_output && !IS_IN_COMMAND.load(Relaxed)
}

/// Called before the program's `main`.
pub fn on_start(session: &Session, argv: Strings<'_>) {
    if !may_start_commands(session) {
        return;
    }
    let env = Strings::environment();
    let held = env.value(ticket::HOLD_VARIABLE).unwrap_or_default();
    match with_joined(&[held], |path| offer(session, path, argv, env)).flatten() {
        Ok(masking::IN_COMMAND) => {
            IS_IN_COMMAND.store(true, Relaxed);
            session::stop_offering_output();
        }
        Err(_) if GATE.is_shell(sys::program_name()) => sys::say(&[
            b"hermes-shim: the supervisor does not answer, so this command's output is not masked.\n",
        ]),
        _ => {}
    }
}

/// For a program in which the library will not load. The caller is about to become it.
pub fn before_exec(session: &Session, path: &CStr, argv: Strings<'_>, env: Strings<'_>) {
    if may_start_commands(session) && files::unseen::is_unseen(path) {
        // Without a supervisor the program runs all the same.
        let _ = offer(session, path, argv, env);
    }
}

/// Called when a child has been waited for.
pub fn after_wait() {
    let Some(session) = session::loaded().filter(|session| may_start_commands(session)) else {
        return;
    };
    let header = Header::new(Kind::Masking, 0, [0, masking::SETTLE, 0]);
    // A supervisor that cannot be reached has no output to pass on.
    let _ = channel::reach(session.ticket.socket).and_then(|socket| {
        channel::ask(&socket, Question { header, paths: &[], lists: &[] }, wire::FIRST_BYTE_MS)
    });
}

/// An empty `path` stands for this process's own program. Returns the supervisor's last word.
fn offer(session: &Session, path: &CStr, argv: Strings<'_>, env: Strings<'_>) -> sys::Result<u8> {
    let socket = channel::reach(session.ticket.socket)?;
    with_text(libc::PATH_MAX as usize, |cwd| {
        // A deleted folder has no name, and no env file.
        let _ = cwd.append(sys::working_dir);
        let header = Header::new(Kind::Masking, 0, [argv.iter().count() as i32, masking::OFFER, 0]);
        let question =
            Question { header, paths: &[cwd.as_c_str(), path, path], lists: &[argv, env] };
        channel::send(&socket, question, wire::FIRST_BYTE_MS)
    })?;
    let mut patience = wire::FIRST_BYTE_MS;
    loop {
        socket.wait(libc::POLLIN, patience)?;
        patience = wire::SILENCE_MS;
        match channel::receive_byte(&socket)? {
            (reply::WAITING, _) => {}
            (order, Some(replacement)) => replace(order, &replacement)?,
            (stream @ (1 | 2), None) => {
                let lent = ManuallyDrop::new(Fd(stream.into()));
                channel::send_descriptor(&socket, 0, Some(&lent))?;
            }
            (last, None) => return Ok(last),
        }
    }
}

/// `streams` has a bit for each standard stream.
fn replace(streams: u8, replacement: &Fd) -> sys::Result<()> {
    for stream in (0..3).filter(|stream| streams & (1 << stream) != 0) {
        if streams & 1 != 0 && stream == 0 {
            move_controlling_terminal(replacement);
        }
        // SAFETY: takes no pointer.
        unsafe { sys::call(libc::SYS_dup3, [replacement.0 as usize, stream, 0]) }?;
    }
    Ok(())
}

/// If the standard input is the terminal of a session that we lead, `/dev/tty` and Ctrl-C move too.
fn move_controlling_terminal(terminal: &Fd) {
    let mut leader: c_int = 0;
    // The kernel's `sigaction`: handler, flags, restorer and mask.
    let ignore = [libc::SIG_IGN, 0, 0, 0];
    let mut previous = [0_usize; 4];
    let hangup = libc::SIGHUP as usize;
    // SAFETY: the kernel writes one integer and one `sigaction`, which outlive the calls.
    let mut attempt = || unsafe {
        sys::call(libc::SYS_ioctl, [0, libc::TIOCGSID as usize, &raw mut leader as usize])?;
        if leader != sys::pid() {
            return Err(Errno(libc::EPERM));
        }
        // To give up a terminal sends a hangup to its foreground group, which is us.
        let actions = [hangup, ignore.as_ptr() as usize, previous.as_mut_ptr() as usize, 8];
        sys::call(libc::SYS_rt_sigaction, actions)?;
        let released = sys::call(libc::SYS_ioctl, [0, libc::TIOCNOTTY as usize]);
        sys::call(libc::SYS_rt_sigaction, [hangup, previous.as_ptr() as usize, 0, 8])?;
        released?;
        sys::call(libc::SYS_ioctl, [terminal.0 as usize, libc::TIOCSCTTY as usize, 0])
    };
    // Any other process keeps the controlling terminal that it has.
    let _ = attempt();
}
