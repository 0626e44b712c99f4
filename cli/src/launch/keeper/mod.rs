//! The keeper: the small process that a session cannot do without.
//!
//! ```text
//! hermes-shim exec ── keeper ─┬─ agent ── tool commands
//!                             └─ supervisor
//! ```
//!
//! It holds the listening sockets and the backstop's listener, whose closing would make every exec
//! fail, and replaces a supervisor that dies. Under `exec` it is also the agent's parent and adopts
//! its orphans, so `exec` can return at once while a daemon stays guarded. It has one thread, since
//! it forks, and it parses nothing that a guarded program wrote.

mod agent;
pub mod front;
mod watch;

use std::fs::File;
use std::os::fd::AsFd;

pub use agent::Agent;
use anyhow::Context;
use nix::sys::signal::SigSet;

use crate::base::sys;
use crate::base::text::announce;
use crate::session::Session;
use crate::undo::Store;

/// Starts the keeper of a session whose agent already runs. The caller must have only one thread.
pub fn start_beside_agent(session: Session) -> anyhow::Result<()> {
    begin(&session);
    let keep = || {
        become_keeper();
        let _ = nix::unistd::setsid();
        watch::Keeper::new(session, None, None).run()
    };
    // Forked twice, so that it is nobody's child to wait for.
    let middle = sys::process::fork(|| sys::process::fork(keep).is_err().into());
    let status = sys::process::wait(middle.context("cannot start the supervisor")?, 0);
    anyhow::ensure!(status.is_some_and(|(_, status)| status == 0), "cannot start the supervisor");
    Ok(())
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
    let _ = SigSet::all().thread_block();
    sys::start::set_title(c"shim-keeper", "hermes-shim: keeper");
}

/// Lets go of the streams and the folder, which a reader or an `umount` could be waiting on.
fn detach() {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        let _ = nix::unistd::dup2_stdin(null.as_fd());
        let _ = nix::unistd::dup2_stdout(null.as_fd());
        let _ = nix::unistd::dup2_stderr(null.as_fd());
    }
    let _ = std::env::set_current_dir("/");
}
