//! The keeper: the small process that a session cannot do without.
//!
//! ```text
//! hermes-shim exec ── keeper ─┬─ agent ── tool commands
//!                             └─ supervisor
//! ```
//!
//! It holds the listening sockets and the backstop's listener, whose closing would make every exec
//! fail, and replaces a supervisor that dies. Under `exec` it is also the agent's parent and adopts
//! its orphans, so `exec` can return at once while a daemon stays guarded. It is outside the filter, so
//! it also starts the programs that [need privileges](super::outside). It has one thread, since
//! it forks, and it parses nothing that a guarded program wrote.

mod agent;
pub mod front;
mod watch;

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};

pub use agent::Agent;
use anyhow::Context;
use nix::sys::signal::SigSet;
use nix::unistd::{Pid, setpgid, setsid};

use crate::base::sys;
use crate::base::sys::seccomp::Listener;
use crate::base::text::announce;
use crate::session::Session;
use crate::supervisor::pool::MOST_THREADS;
use crate::undo::Store;

/// Starts the keeper of a session whose agent already runs, and returns its pid. The caller must have
/// only one thread.
pub fn start_beside_agent(session: Session, backstop: Option<OwnedFd>) -> anyhow::Result<i32> {
    begin(&session);
    let listener = backstop.map(|fd| Listener::new(fd, MOST_THREADS)).transpose()?;
    let keep = || {
        become_keeper();
        // A program that it starts outside the backstop can have only its own session's terminal.
        // Neither call fails in a process that has just been forked.
        let _ = match session.plan.settings.withholds_privileges() {
            true => setpgid(Pid::from_raw(0), Pid::from_raw(0)),
            false => setsid().map(drop),
        };
        watch::Keeper::new(session, listener, None).run()
    };
    let (mut report, mut reporter) = std::io::pipe()?;
    // Forked twice, so that it is nobody's child to wait for.
    let middle = sys::process::fork(move || {
        let keeper = sys::process::fork(keep);
        keeper.and_then(|pid| reporter.write_all(&pid.to_le_bytes())).is_err().into()
    });
    sys::process::wait(middle.context("cannot start the supervisor")?, 0);
    let mut pid = [0; 4];
    report.read_exact(&mut pid).context("cannot start the supervisor")?;
    Ok(i32::from_le_bytes(pid))
}

/// Puts the session on record, and says where that fails.
fn begin(session: &Session) {
    let settings = &session.plan.settings;
    if let Some(Err(error)) =
        settings.saves_files().then(|| Store::new(&settings.paths).begin(settings))
    {
        announce(format_args!(
            "this session cannot be undone, as the undo store cannot be written: {error}"
        ));
    }
    if let Err(error) = session.begin() {
        announce(format_args!(
            "this session is guarded, but the audit log cannot be written: {error}"
        ));
    }
}

fn become_keeper() {
    // It fails only for a bad argument.
    let _ = SigSet::all().thread_block();
    sys::start::set_title(c"shim-keeper", "hermes-shim: keeper");
}

/// Lets go of the streams and the folder, which a reader or an `umount` could be waiting on.
fn detach() {
    // What cannot be let go is only held for longer.
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = nix::unistd::dup2_stdin(null.as_fd());
        let _ = nix::unistd::dup2_stdout(null.as_fd());
        let _ = nix::unistd::dup2_stderr(null.as_fd());
    }
    let _ = std::env::set_current_dir("/");
}
