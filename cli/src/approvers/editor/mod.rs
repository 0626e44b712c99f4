//! Standing between an agent and its editor, when they speak the Agent Client Protocol.
//!
//! ```text
//! editor ── hermes-shim exec ── keeper ── agent
//!   └────── a command that the agent has asked for
//! ```
//!
//! Under that protocol the editor reads and writes files and runs commands for the agent, where no
//! sensor sees it. So `exec` relays their lines ([`bridge`]), and steps in for those requests
//! ([`files`], [`command`]). The editor is also an approver ([`questions`]). Every other line passes
//! byte for byte. The messages are those of the protocol's JSON schema.

mod bridge;
pub mod command;
mod detect;
mod files;
mod message;
mod questions;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeWriter};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use bridge::Bridge;
use message::Outlet;
use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::session::Settings;

const LAST_WORDS: Duration = Duration::from_secs(1);

/// The editor's streams and the agent's, before anything is relayed.
pub struct Editor {
    from_editor: File,
    to_editor: File,
    /// A socket, as that can be read to its end while a daemon of the agent's still holds it.
    from_agent: UnixStream,
    to_agent: PipeWriter,
}

pub struct Relaying {
    from_agent: UnixStream,
    ended: Receiver<()>,
}

impl Editor {
    /// If an editor has started us, takes its streams, and leaves the agent's in their place.
    pub fn intercept(command: &[OsString]) -> io::Result<Option<Self>> {
        if !detect::is_editor_there(command) {
            return Ok(None);
        }
        let from_editor = blocking_copy(io::stdin().as_fd())?;
        let to_editor = blocking_copy(io::stdout().as_fd())?;
        let (agents_input, to_agent) = io::pipe()?;
        let (from_agent, agents_output) = UnixStream::pair()?;
        nix::unistd::dup2_stdin(agents_input)?;
        nix::unistd::dup2_stdout(agents_output)?;
        Ok(Some(Self { from_editor, to_editor, from_agent, to_agent }))
    }

    /// It starts threads, so the keeper must have been forked.
    pub fn relay(self, settings: Settings) -> io::Result<Relaying> {
        let Self { from_editor, to_editor, from_agent, to_agent } = self;
        let bridge = Arc::new(Bridge::new(settings, Outlet::new(to_editor), Outlet::new(to_agent)));
        let inward = Arc::clone(&bridge);
        thread::Builder::new().spawn(move || inward.relay_editor(from_editor))?;
        let output = from_agent.try_clone()?;
        let (running, ended) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            bridge.relay_agent(&output);
            drop(running);
        })?;
        Ok(Relaying { from_agent, ended })
    }
}

impl Relaying {
    /// Passes on the last words of an agent that has ended. Whoever has killed one may never read them.
    pub fn finish(self, was_killed: bool) {
        let patience = if was_killed { LAST_WORDS } else { Duration::MAX };
        if self.from_agent.shutdown(Shutdown::Read).is_ok() {
            // Nothing is ever sent: the thread's end closes the channel.
            let _ = self.ended.recv_timeout(patience);
        }
    }
}

fn blocking_copy(stream: BorrowedFd<'_>) -> io::Result<File> {
    let flags = OFlag::from_bits_retain(fcntl(stream, FcntlArg::F_GETFL)?);
    fcntl(stream, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK))?;
    Ok(stream.try_clone_to_owned()?.into())
}
