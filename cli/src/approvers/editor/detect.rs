//! Whether an editor is on our standard streams.
//!
//! An editor speaks first, without waiting for its agent. So its first line tells, and that is
//! looked at without being read: any other program finds its input and its streams as they were.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::fcntl::{SpliceFFlags, tee};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{MsgFlags, recv};
use nix::sys::stat::fstat;

use super::message;
use crate::base::text::announce;

/// How long a command waits for that line: one that has the word `acp` in it, and any other.
const PATIENCE_IF_NAMED: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_millis(100);
/// A line that is only partly there keeps the stream readable, so `poll` cannot wait for its rest.
const LOOK_AGAIN: Duration = Duration::from_millis(2);
const LONGEST_GREETING: usize = 64 << 10;

pub fn is_editor_there(command: &[OsString]) -> bool {
    let stdin = io::stdin();
    if !is_pipe_or_socket(stdin.as_fd()) || !is_pipe_or_socket(io::stdout().as_fd()) {
        return false;
    }
    let is_named = command.iter().any(|argument| {
        let mut words = argument.as_encoded_bytes().split(|byte| !byte.is_ascii_alphanumeric());
        words.any(|word| word == b"acp")
    });
    let patience = if is_named { PATIENCE_IF_NAMED } else { PATIENCE };
    match await_greeting(stdin.as_fd(), Instant::now() + patience) {
        Ok(is_there) => is_there,
        Err(error) => {
            if is_named {
                announce(format_args!(
                    "no editor has spoken ({error}). If one starts this agent, what it writes for \
                     the agent is neither guarded nor saved."
                ));
            }
            false
        }
    }
}

fn is_pipe_or_socket(stream: BorrowedFd<'_>) -> bool {
    fstat(stream)
        .is_ok_and(|stat| matches!(stat.st_mode & libc::S_IFMT, libc::S_IFIFO | libc::S_IFSOCK))
}

fn await_greeting(input: BorrowedFd<'_>, deadline: Instant) -> io::Result<bool> {
    loop {
        let left =
            deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        let mut watched = [PollFd::new(input, PollFlags::POLLIN)];
        if poll(&mut watched, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX))? == 0 {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let has_ended = watched[0].revents().is_some_and(|it| it.contains(PollFlags::POLLHUP));
        let text = peek(input)?;
        if text.split(|byte| *byte == b'\n').any(is_greeting) {
            return Ok(true);
        }
        let is_unfinished = text.starts_with(b"{") && !text.contains(&b'\n');
        if !is_unfinished || has_ended || text.len() == LONGEST_GREETING {
            return Ok(false);
        }
        std::thread::sleep(LOOK_AGAIN);
    }
}

fn peek(input: BorrowedFd<'_>) -> io::Result<Vec<u8>> {
    let mut text = vec![0; LONGEST_GREETING];
    let length = match recv(input.as_raw_fd(), &mut text, MsgFlags::MSG_PEEK) {
        Err(nix::Error::ENOTSOCK) => {
            let (mut copy, copier) = io::pipe()?;
            let length = tee(input, &copier, text.len(), SpliceFFlags::SPLICE_F_NONBLOCK)?;
            copy.read_exact(&mut text[..length])?;
            length
        }
        received => received?,
    };
    text.truncate(length);
    Ok(text)
}

/// An MCP client says `initialize` too, but its version is a date.
fn is_greeting(line: &[u8]) -> bool {
    let message = message::parse(line);
    message["method"] == "initialize" && message["params"]["protocolVersion"].is_u64()
}
