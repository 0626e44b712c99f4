//! Taking over the output of what a static agent starts. Codex gives its MCP servers an environment
//! without the library, so only the backstop sees them start.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;

use hermes_shim_rules::masking::agent_named;

use super::Streams;
use crate::base::procfs;
use crate::base::sys::seccomp::{Call, Listener};

/// The streams of a process whose exec waits for the backstop's answer.
pub struct Notified<'a> {
    pub listener: &'a Listener,
    pub call: &'a Call,
}

impl Notified<'_> {
    /// Whether the process still runs the agent's program, of which it is a fork.
    pub fn is_from_agent(&self) -> bool {
        let program = std::fs::read_link(procfs::path(self.call.thread, "exe"));
        program.is_ok_and(|program| agent_named(&program.to_string_lossy()).is_some())
    }
}

impl Streams for Notified<'_> {
    /// Opened anew, which needs no right to trace, but serves only for a pipe.
    fn borrow(&self, stream: u8) -> io::Result<OwnedFd> {
        let path = procfs::path(self.call.thread, &format!("fd/{stream}"));
        if !std::fs::read_link(&path)?.to_string_lossy().starts_with("pipe:") {
            return Err(io::Error::other("the library is not in it, and its output is no pipe"));
        }
        Ok(File::options().write(true).custom_flags(libc::O_NONBLOCK).open(path)?.into())
    }

    fn replace(&self, streams: u8, replacement: OwnedFd) -> io::Result<()> {
        for stream in (0..3).filter(|stream| streams & (1 << stream) != 0) {
            self.listener.replace_descriptor(self.call, stream, replacement.as_fd())?;
        }
        Ok(())
    }
}
