//! Starting a session under a bare `LD_PRELOAD`, where the first process is the agent.

use core::ffi::CStr;

use crate::buffer::{Text, permanent_array, with_array, with_joined, with_text};
use crate::session::Session;
use crate::strings::{Strings, is_absolute, split_path};
use crate::sys::{self, Errno, Fd};
use crate::ticket::{self, Ticket};
use crate::wire::{ADOPT_COMMAND, reply};
use crate::{backstop, channel, environment, program, symbols};

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// Has the binary start a supervisor and judge this very process, then hands the ticket to `keep`.
pub fn start_session(keep: fn(&[u8]) -> Option<&'static Session>) {
    let session = with_text(PATH_MAX, |library| {
        own_path(library)?;
        with_text(ticket::MAX_LEN + 1, |answer| {
            // A failure leaves the answer empty, which is reported below.
            let _ = ask_binary(library.as_bytes(), answer);
            match answer.as_bytes().split_first() {
                Some((&reply::ALLOW, ticket)) => return Ok(keep(ticket)),
                Some((&reply::REFUSE, _)) => sys::exit(126),
                Some((&reply::FAILED, _)) => sys::exit(125),
                _ => {}
            }
            sys::say(&[
                b"hermes-shim: cannot run the hermes-shim binary beside ",
                library.as_bytes(),
                b" or in PATH, so every command that needs a verdict will be refused. \
                  Use LD_PRELOAD=$(hermes-shim lib-path).\n",
            ]);
            let orphan = Ticket { library: library.as_bytes(), ..Ticket::default() };
            with_joined(&orphan.pieces(), |ticket| keep(ticket.to_bytes()))
        })
    });
    if let Ok(Some(session)) = session {
        publish(session);
    }
}

fn own_path(into: &mut Text<'_>) -> sys::Result<()> {
    let path = symbols::own_path().ok_or(Errno(libc::ENOENT))?.to_bytes();
    if !is_absolute(path) {
        into.append(sys::working_dir)?;
        into.push(b"/")?;
    }
    into.push(path)
}

fn ask_binary(library: &[u8], answer: &mut Text<'_>) -> sys::Result<()> {
    let (ours, theirs) = Fd::socket_pair()?;
    let child = sys::fork(|| {
        sys::set_signal_mask(0);
        // Each failure ends in a child that gives no answer.
        let _ = theirs.pass_as_stdin();
        let _ = with_joined(&[split_path(library).0, ticket::HOLDER_NAME.as_bytes()], run_binary);
        program::search(ticket::HOLDER_NAME.as_bytes(), &mut |path| Err(run_binary(path)))
            .map_or(127, |()| 0)
    })?;
    drop(theirs);
    let mut first = [0];
    if let Err(error) = ours.read_exact(&mut first) {
        child.wait();
        return Err(error);
    }
    if first == [reply::INSTALL] {
        // Under a filter that nobody serves, the program could neither write nor start another.
        if install_backstop(&ours).and_then(|()| ours.read_exact(&mut first)).is_err() {
            sys::say(&[b"hermes-shim: the session did not start.\n"]);
            first = [reply::FAILED];
        }
    }
    answer.push(&first)?;
    let mut more = true;
    while more && answer.append(|room| ours.read(room).inspect(|&count| more = count > 0)).is_ok() {
    }
    child.wait();
    Ok(())
}

/// A process can only put a filter on itself, so the binary sends it here.
fn install_backstop(binary: &Fd) -> sys::Result<()> {
    let mut head = [0; 3];
    binary.read_exact(&mut head)?;
    let [sets_no_new_privs, size @ ..] = head;
    let size = usize::from(u16::from_le_bytes(size));
    with_text(size, |filter| {
        filter.append(|room| {
            binary.read_exact(room.get_mut(..size).ok_or(Errno(libc::ERANGE))?).map(|()| size)
        })?;
        match backstop::install_filter(filter.as_bytes(), sets_no_new_privs == 1) {
            Ok(listener) => channel::send_descriptor(binary, 0, Some(&Fd(listener))),
            Err(Errno(number)) => channel::send_descriptor(binary, number as u8, None),
        }
    })
}

/// Without `LD_PRELOAD`, or the binary would try to start a session for itself.
fn run_binary(path: &CStr) -> Errno {
    let args = [c"hermes-shim", ADOPT_COMMAND].into_iter();
    let env = Strings::environment().iter().filter(|entry| !environment::is_ours(entry));
    with_array(args, |argv| with_array(env, |envp| crate::helper::exec(path, argv, envp)))
        .flatten()
        .unwrap_or_else(|error| error)
}

/// Puts the ticket into this process's own environment, for children that no hook sees starting.
fn publish(session: &Session) {
    let _ = environment::with_guard(
        session,
        Strings::environment(),
        environment::Child::Any,
        &mut |repaired| {
            // SAFETY: the library loads before the program starts threads, and the array is permanent.
            permanent_array(repaired).map(|array| unsafe { array.become_environment() })
        },
    );
}
