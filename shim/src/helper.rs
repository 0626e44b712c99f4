//! Getting a verdict on a call that cannot move to the holder: a signal, or a shell's `open`.
//!
//! When the supervisor is out of reach, a copy of the process asks instead. The copy can free
//! descriptors, and can start the binary to judge alone, without the program noticing.

use core::ffi::CStr;

use crate::buffer::{with_array, with_joined};
use crate::channel::{self, Question};
use crate::environment;
use crate::session::Session;
use crate::strings::Strings;
use crate::sys::{self, Errno, Fd};
use crate::wire::{FIRST_BYTE_MS, JUDGE_COMMAND, flag, reply};

/// A cold start of the binary on a busy machine.
const JUDGE_ALONE_MS: i32 = 10_000;
const NO_VERDICT: u8 = 0;

pub fn ask_supervisor(session: &Session, question: Question<'_>) -> sys::Result<bool> {
    let socket = channel::reach(session.ticket.socket)?;
    channel::ask(&socket, question, FIRST_BYTE_MS).map(|verdict| verdict == reply::ALLOW)
}

/// Whether the call may go on, given that [`ask_supervisor`] failed with `cause`.
pub fn ask_elsewhere(session: &Session, mut question: Question<'_>, cause: Errno) -> bool {
    question.header.flags |= flag::FOR_PARENT;
    let helper = sys::fork(|| {
        if cause == Errno(libc::EMFILE) {
            free_descriptors();
            if let Ok(allowed) = ask_supervisor(session, question) {
                return if allowed { reply::ALLOW } else { reply::REFUSE };
            }
        }
        ask_binary(session, question).unwrap_or(NO_VERDICT)
    });
    match helper.ok().and_then(sys::Child::wait) {
        Some(reply::ALLOW) => true,
        Some(reply::REFUSE) => false,
        _ => {
            say_unreachable(session, b"this call");
            false
        }
    }
}

/// Whether the binary, judging alone, lets the call go on. `None` if it cannot be asked.
pub fn ask_alone(session: &Session, question: Question<'_>) -> Option<bool> {
    let helper = sys::fork(|| ask_binary(session, question).unwrap_or(NO_VERDICT));
    let verdict = helper.ok()?.wait().filter(|&verdict| verdict != NO_VERDICT)?;
    Some(verdict != reply::REFUSE)
}

/// Only for a copy of the process.
pub fn free_descriptors() {
    for number in [0, 1, 3, 4, 5, 6, 7, 8] {
        drop(Fd(number));
    }
}

fn ask_binary(session: &Session, question: Question<'_>) -> sys::Result<u8> {
    let (ours, theirs) = Fd::socket_pair()?;
    let judge = sys::fork(|| {
        let args = [c"hermes-shim", JUDGE_COMMAND].into_iter();
        let env = Strings::environment().iter().filter(|entry| !environment::is_ours(entry));
        // Each failure ends in a child that gives no answer.
        let _ = theirs.pass_as_stdin();
        let _ = with_joined(&[session.ticket.holder], |holder| {
            with_array(args, |argv| {
                with_array(env.chain([session.entry]), |envp| exec(holder, argv, envp))
            })
        });
        127
    })?;
    drop(theirs);
    let verdict = channel::ask(&ours, question, JUDGE_ALONE_MS)?;
    judge.wait();
    Ok(verdict)
}

/// Execs one of our own programs, past every hook.
pub fn exec(path: &CStr, argv: Strings<'_>, envp: Strings<'_>) -> Errno {
    let path = path.as_ptr() as usize;
    let argv = argv.as_ptr() as usize;
    let envp = envp.as_ptr() as usize;
    let args = [path, argv, envp, 0, 0, crate::wire::CLEARED as usize];
    // SAFETY: a C string and two string arrays.
    unsafe { sys::call(libc::SYS_execve, args) }.err().unwrap_or(Errno(libc::EINVAL))
}

pub fn say_unreachable(session: &Session, what: &[u8]) {
    sys::say(&[
        b"hermes-shim: refused ",
        what,
        b": it needs a verdict, but the supervisor does not answer and the binary '",
        session.ticket.holder,
        b"' cannot be run. Ask the user to start the session again.\n",
    ]);
}
